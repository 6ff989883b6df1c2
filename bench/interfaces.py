"""Runs the job of a bagdiff command through the Python package and the Rust library."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import reference_queries as queries
from harness import Command, Config, FunctionCall, Implementation
from package import bagdiff
from rust_examples import SelfTimedCommand, build_example


def list_sizes(config: Config) -> Iterator[tuple[str, int]]:
    """The label and the record count of each column of an interface matrix."""
    for label, record_count in ("small", 100), ("medium", 100_000), ("large", 10_000_000):
        yield label, config.scale_count(record_count)


def create_rust_command(command: Command, *subcommand: str) -> Implementation:
    """`subcommand` is needed if the arguments of `command` do not start with one."""
    arguments = [build_example("library"), "/dev/stdout", *subcommand, *command.arguments[1:]]
    return SelfTimedCommand(
        "Rust",
        arguments,
        read_answer=command.read_answer,
        answer_options=command.answer_options,
        is_bagdiff=True,
    )


def convert_to_keywords(options: Sequence[str]) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for option in options:
        if option.startswith("--"):
            keywords[name := option[2:].replace("-", "_")] = True
        else:
            keywords[name] = option
    keywords.pop("format", None)
    return keywords


def run_python_diff(_: Path, left: str, right: str, keywords: dict[str, Any]) -> object:
    result = bagdiff.diff(Path(left), Path(right), **keywords)
    if keywords.get("only") == "both":
        return result.both, [], []
    return result.only_left, result.only_right, result.changed


def digest_python_result(result: tuple[Any, Any, Any], column: str | None) -> queries.Digest:
    def select_values(records: Any, side: str | None = None) -> pl.Series:
        if not len(records):
            return pl.Series("value", [], pl.String)
        if column is None:
            return pl.Series("value", records).cast(pl.String)
        table = pl.DataFrame(records)
        ids = table[side].struct[column] if side else table[column]
        return ids.cast(pl.Int64).cast(pl.String).alias("value")

    only_left, only_right, changed = result
    sides = (
        pl.concat([select_values(records), select_values(changed, side)]).to_frame().lazy()
        for side, records in (("left", only_left), ("right", only_right))
    )
    return queries.digest_sides(*sides, "value")


def create_interfaces(command: Command, column: str | None = None) -> list[Implementation]:
    """`command`, and the same job in Python and Rust. For a table, the answer is a digest of `column`."""
    _, left, right, *options = command.get_argv()
    function = partial(run_python_diff, left=left, right=right, keywords=convert_to_keywords(options))
    python = FunctionCall(
        "Python", function, read_answer=partial(digest_python_result, column=column), is_bagdiff=True
    )
    return [command, python, create_rust_command(command, "diff")]
