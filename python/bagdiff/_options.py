"""The types of arguments, for editors and type checkers. The options themselves are the command's."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


class ArrowStream(Protocol):
    """A table or a series from pandas, Polars, PyArrow, DuckDB or the like."""

    def __arrow_c_stream__(self) -> object: ...


Path: TypeAlias = str | PathLike[str]
Data: TypeAlias = Path | ArrowStream | Iterable[Any]
Columns: TypeAlias = str | int | Sequence[str | int] | None
"""Columns by name or, where they have none, by number from 1."""
Metric: TypeAlias = Literal["bag", "levenshtein", "osa"]
Unit: TypeAlias = Literal["letter", "jamo"]
Several: TypeAlias = str | Sequence[str] | None
Tolerance: TypeAlias = float | Decimal | timedelta | str
Tolerances: TypeAlias = Tolerance | Sequence[Tolerance] | Mapping[str, Tolerance] | None
"""A tolerance for all columns, or for single columns by name."""


class ResourceOptions(TypedDict, total=False):
    """What a job may use."""

    memory: int | str | None
    threads: int | None
    temp_dir: Path | None


class ReadOptions(ResourceOptions, total=False):
    """How to read a path."""

    input: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    escape: str | None
    null: str | None
    sheet: str | int | None
    header_row: int | None
    no_header: bool
    skip_footer: int | None
    json_path: str | None
    decimal_mark: str | None
    keep_blank: bool
    table_version: int | None
    shards: bool


class SidedReadOptions(ReadOptions, total=False):
    """How to read one of two paths."""

    left_input: str | None
    left_encoding: str | None
    left_delimiter: str | None
    left_quote: str | None
    left_escape: str | None
    left_null: str | None
    left_sheet: str | int | None
    left_header_row: int | None
    left_no_header: bool
    left_skip_footer: int | None
    left_json_path: str | None
    left_decimal_mark: str | None
    left_keep_blank: bool
    left_table_version: int | None
    left_shards: bool
    right_input: str | None
    right_encoding: str | None
    right_delimiter: str | None
    right_quote: str | None
    right_escape: str | None
    right_null: str | None
    right_sheet: str | int | None
    right_header_row: int | None
    right_no_header: bool
    right_skip_footer: int | None
    right_json_path: str | None
    right_decimal_mark: str | None
    right_keep_blank: bool
    right_table_version: int | None
    right_shards: bool


class Options(SidedReadOptions, total=False):
    """The keywords of `diff`. `bagdiff --help` describes each: `left_key` is `--left-key`."""

    key: Columns
    left_key: Columns
    right_key: Columns
    unique: bool
    left_unique: bool
    right_unique: bool
    where: Several
    left_where: Several
    right_where: Several
    columns: Columns
    ignore: Columns
    loose: Mapping[str, Several] | Several
    abs_tol: Tolerances
    rel_tol: Tolerances
    rename: Mapping[str, str] | Several
    strict_types: bool
    max_differences: int | str | None
    summary: bool
    limit: int | None
    table: str | None
    left_table: str | None
    right_table: str | None
    query: str | None
    left_query: str | None
    right_query: str | None
    derive: Mapping[str, str] | Several
    left_derive: Mapping[str, str] | Several
    right_derive: Mapping[str, str] | Several
    accept: Path | None
    total: Columns
    labels: Several
    lang: Literal["en", "ko"] | None
    config: Path | None
    all_sheets: bool
    export: Path | None
    only: Literal["left", "right", "both"] | None
    suggest: bool
    verify: bool
    bytes: bool
    zero_terminated: bool
    report: Path | None


class ListOptions(ReadOptions, total=False):
    """The keywords of `anagrams`."""

    key: str | int | None
    unit: Unit | None
    loose: Several


class NearOptions(ListOptions, SidedReadOptions, total=False):
    """The keywords of `similar`, `pairs` and `Index`. `bagdiff pairs --help` describes each."""

    distance: int | None
    metric: Metric | None
    left_key: str | int | None
    right_key: str | int | None
