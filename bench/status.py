"""`bagdiff status` on three lists of names. Each later list is shuffled and lacks 1% more of the first."""

import hashlib
from functools import cache, partial
from pathlib import Path

import polars as pl

from generators import drop_records, generate_names, write_lines
from harness import MB, Case, Config, FunctionCall, Implementation, Target, ensure_input
from markdown_tables import format_count

TITLE = "Status"
NAME_COUNT = 10_000_000


def ensure_lists(name_count: int) -> list[Path]:
    get_names = cache(partial(generate_names, name_count))

    def write_list(percent: int, path: Path) -> None:
        names = drop_records(get_names(), name_count * percent // 100) if percent else get_names()
        write_lines(names.shuffle(seed=percent), path)

    return [
        ensure_input(f"status-{name_count}-{percent}.txt", partial(write_list, percent))
        for percent in range(3)
    ]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def group_with_polars(paths: list[Path], output_path: Path) -> None:
    lists = [
        pl.scan_csv(path, has_header=False, schema={"value": pl.String}, quote_char=None).with_columns(
            list_index=pl.lit(index, pl.UInt8)
        )
        for index, path in enumerate(paths)
    ]
    counts = [(pl.col("list_index") == index).sum().alias(path.stem) for index, path in enumerate(paths)]
    pl.concat(lists).group_by("value", maintain_order=True).agg(counts).sink_csv(output_path)


def prepare(config: Config, *options: str) -> list[Implementation]:
    paths = ensure_lists(config.scale_count(NAME_COUNT))
    return [
        config.create_command("status", *paths, *options, read_answer=hash_file),
        FunctionCall("Polars", partial(group_with_polars, paths), read_answer=hash_file),
    ]


def list_cases(config: Config) -> list[Case]:
    title = f"Three lists of {format_count(config.scale_count(NAME_COUNT))} names"
    return [
        Case("status", title, partial(prepare, config), Target(3, "Polars")),
        Case(
            "status-capped",
            f"{title}, `--memory 256M`",
            partial(prepare, config, "--memory", "256M"),
            Target(max_bytes=256 * MB),
            is_slow=True,
        ),
    ]
