"""Checks that time is linear in the input size. The baseline is bagdiff on fewer columns.

The right side lacks exactly `MISSING_COUNT` rows, which is the expected answer.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from generators import drop_records, write_lines
from harness import BenchmarkError, Case, Config, Implementation, Target, ensure_input
from markdown_tables import format_count

TITLE = "Scaling with the number of columns"
MISSING_COUNT = 2


def write_ambiguous_dates(row_count: int, column_count: int, is_right: bool, path: Path) -> None:
    """No day exceeds 12, so every column parses both day first and month first."""
    rng = np.random.default_rng(1)
    columns = {
        f"date{index}": pl.date(2024, *map(pl.Series, rng.integers(1, 13, (2, row_count))))
        for index in range(column_count)
    }
    table = drop_records(pl.select(id=pl.int_range(row_count), **columns), MISSING_COUNT * is_right)
    table.write_csv(path, date_format="%m/%d/%Y")


def write_sparse_json(row_count: int, key_count: int, is_right: bool, path: Path) -> None:
    """Each object has `id` and 5 of `key_count` keys."""
    first_keys = np.random.default_rng(1).integers(0, key_count, row_count).tolist()
    objects = (
        {"id": index} | {f"key{(first_key + offset) % key_count:05}": index % 1000 for offset in range(5)}
        for index, first_key in enumerate(first_keys)
    )
    write_lines(drop_records(pl.Series(map(json.dumps, objects)), MISSING_COUNT * is_right), path)


def check_counts(*output_paths: Path) -> str:
    for path in output_paths:
        summary = json.loads(path.read_bytes())["summary"]
        if (actual := (summary["only_left"], summary["only_right"])) != (MISSING_COUNT, 0):
            raise BenchmarkError(f"(only_left, only_right) is {actual}, expected {(MISSING_COUNT, 0)}")
    return "scaled to the same input size"


def prepare_case(
    config: Config,
    write: Callable[[int, int, bool, Path], None],
    extension: str,
    row_count: int,
    column_counts: tuple[int, int],
    *options: str,
) -> list[Implementation]:
    def ensure_files(column_count: int) -> list[Path]:
        stem = f"{write.__name__.removeprefix('write_')}-{row_count}-{column_count}"
        return [
            ensure_input(
                f"{stem}-{side}.{extension}", partial(write, row_count, column_count, side == "right")
            )
            for side in ("left", "right")
        ]

    large, small = map(ensure_files, column_counts)
    baseline = config.create_command(
        *small,
        *options,
        "--format=json",
        name=f"bagdiff on {column_counts[1]} columns",
        check_output=check_counts,
        sample_fraction=small[0].stat().st_size / large[0].stat().st_size,
    )
    return [config.create_command(*large, *options, "--format=json"), baseline]


def list_cases(config: Config) -> Iterator[Case]:
    row_count = config.scale_count(2000)
    prepare = partial(
        prepare_case, config, write_ambiguous_dates, "csv", row_count, (300, 30), "--loose=dates"
    )
    yield Case(
        "ambiguous-dates",
        f"{format_count(row_count)} rows of 300 ambiguous date columns",
        prepare,
        Target(0.5),
    )
    row_count = config.scale_count(50_000)
    prepare = partial(prepare_case, config, write_sparse_json, "jsonl", row_count, (16_000, 160))
    yield Case(
        "sparse-json",
        f"{format_count(row_count)} JSON objects with 5 of 16,000 keys each",
        prepare,
        Target(0.5),
    )
