"""Unusual lists of lines, through each interface and at three sizes. 1% of the lines are missing."""

import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import interfaces
import line_peers
from generators import (
    drop_records,
    generate_korean_names,
    generate_names,
    generate_urls,
    generate_uuids,
    generate_words,
    write_lines,
)
from harness import Case, Config, Implementation, Target, ensure_input
from line_peers import LineInput
from markdown_tables import format_interface_matrix

TITLE = "Lines through each interface"
format_results = format_interface_matrix


def generate_skewed(count: int) -> pl.Series:
    return drop_records(generate_names(count).scatter(np.arange(count // 2), "anonymous"), 0)


def encode_lines(records: pl.Series, encoding: str = "utf-8") -> bytes:
    return (records.str.join("\n").item() + "\n").encode(encoding)


def write_shards(records: pl.Series, directory: Path) -> None:
    directory.mkdir()
    for index, shard in enumerate(records.to_frame().iter_slices(max(10, len(records) // 4000))):
        write_lines(shard.to_series(), directory / f"part-{index:05}.txt")


@dataclass(frozen=True)
class EdgeCase:
    """How the lines of each side are generated, written and compared."""

    title: str
    generate: Callable[[int], pl.Series] = generate_names
    derive_right: Callable[[pl.Series], pl.Series] = lambda left: drop_records(left, len(left) // 100)
    write: Callable[[pl.Series, Path], object] = write_lines
    suffix: str = ".txt"
    encoding: str | None = None
    is_right_nfd: bool = False
    options: tuple[str, ...] = ()

    def prepare(self, config: Config, name: str, line_count: int) -> list[Implementation]:
        get_records = cache(lambda: self.generate(line_count))

        def write_right(path: Path) -> None:
            right = self.derive_right(get_records())
            self.write(right.str.normalize("NFD") if self.is_right_nfd else right, path)

        left = ensure_input(
            f"{name}-{line_count}-left{self.suffix}", lambda path: self.write(get_records(), path)
        )
        right = ensure_input(f"{name}-{line_count}-right{self.suffix}", write_right)
        inputs = LineInput(left, self.encoding), LineInput(right, self.encoding, self.is_right_nfd)
        command, *peers = line_peers.create_implementations(config, *inputs, *self.options)
        return [*interfaces.create_interfaces(command), *peers]


def create_encoding_case(title: str, encoding: str, *options: str) -> EdgeCase:
    def write_encoded(records: pl.Series, path: Path) -> None:
        path.write_bytes(encode_lines(records, encoding))

    return EdgeCase(title, generate_korean_names, write=write_encoded, encoding=encoding, options=options)


EDGE_CASES = {
    "sorted": EdgeCase("Sorted", write=lambda records, path: write_lines(records.sort(), path)),
    "uuids": EdgeCase("UUIDs", generate_uuids),
    "urls": EdgeCase("URLs with a long common prefix", generate_urls),
    "hot-line": EdgeCase("One value in half of the lines", generate_skewed),
    "decomposed": EdgeCase("Korean, NFD on one side", generate_korean_names, is_right_nfd=True),
    "utf-16": create_encoding_case("Korean in UTF-16", "utf-16"),
    "cp949": create_encoding_case("Korean in cp949", "cp949", "--encoding", "cp949"),
    "gzip": EdgeCase(
        "gzip",
        write=lambda records, path: path.write_bytes(gzip.compress(encode_lines(records), 1)),
        suffix=".txt.gz",
    ),
    "shards": EdgeCase("Up to 4,000 shards", write=write_shards, suffix=""),
    "bytes": EdgeCase("`--bytes`", options=("--bytes",)),
    "disjoint": EdgeCase(
        "All different, JSON output",
        derive_right=lambda left: generate_words(len(left), 9),
        options=("--format", "json"),
    ),
}


def list_cases(config: Config) -> Iterator[Case]:
    for label, line_count in interfaces.list_sizes(config):
        for name, case in EDGE_CASES.items():
            yield Case(
                f"{name}-{label}", case.title, partial(case.prepare, config, name, line_count), Target(2)
            )
