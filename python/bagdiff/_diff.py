"""The comparison of two inputs, and its result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from bagdiff._native import CollectionComparison, Comparison, Frame, compare

if TYPE_CHECKING:
    from decimal import Decimal

    from typing_extensions import Unpack

    from bagdiff._options import Data, Options, Path

_DISPLAY_LIMIT = 10
"""The maximum number of differences of each kind in a `repr` or a notebook."""


class _Counts(NamedTuple):
    left: int
    right: int
    matched: int
    changed: int
    only_left: int
    only_right: int


class Summary(_Counts):
    """The record count of each kind: `left == matched + changed + only_left`."""

    within_tolerance: int = 0
    """How many of the matched pairs are equal only within a tolerance. It is not an item of the tuple."""


class Change(NamedTuple):
    """Two records that share a key, and the names of the columns in which they differ."""

    left: Any
    right: Any
    columns: list[str]


class Suggestion(NamedTuple):
    """Two unmatched records that are likely misspellings of each other, and their bag distance.

    A row of a table is a dict of its values as written. `ambiguous` means that another pair scores equally.
    """

    left: Any
    right: Any
    distance: int
    ambiguous: bool


class Hint(NamedTuple):
    """`loose` rules that would match more pairs. With `at_least`, `would_match` is a lower bound."""

    loose: str
    would_match: int
    at_least: bool


class Diff:
    """The result of `diff`.

    Records are fetched on first access, which raises `Error` if their file or objects were modified.
    From a list they are a list of the caller's own objects, and from a file of lines a list of strings.
    From a table they are a `pyarrow.Table`, and from a series a `pyarrow.ChunkedArray`; without PyArrow,
    an object with `__arrow_c_stream__`. Of several equal records, the last ones are unmatched.
    """

    __slots__ = ("_comparison", "_cache")

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._cache: dict[str, Any] = {}

    @property
    def equal(self) -> bool:
        """Whether every record matched and no column is on one side only."""
        return self._comparison.equal

    @property
    def acceptable(self) -> bool:
        """Whether the inputs are equal, or differ in no more rows than `max_differences`."""
        return self._comparison.is_acceptable

    @property
    def summary(self) -> Summary:
        """The record counts."""
        summary = Summary(*self._comparison.counts)
        summary.within_tolerance = self._comparison.within_tolerance
        return summary

    @property
    def only_left(self) -> Any:
        """The records that only the left has, in its order."""
        return self._get_records("left")

    @property
    def only_right(self) -> Any:
        """The records that only the right has, in its order."""
        return self._get_records("right")

    @property
    def both(self) -> Any:
        """The records that matched, as the left has them."""
        return self._get_records("both")

    def _get_records(self, kind: str) -> Any:
        if kind not in self._cache:
            self._cache[kind] = _to_pyarrow(self._comparison.fetch_records(kind))
        return self._cache[kind]

    @property
    def changed(self) -> Any:
        """The pairs that share a key and differ otherwise, in the left's order.

        From two lists, a list of `Change`. Otherwise an Arrow table with the same three columns.
        """
        if "changed" not in self._cache:
            pairs = self._comparison.fetch_changed()
            self._cache["changed"] = (
                [Change(*pair) for pair in pairs] if isinstance(pairs, list) else _to_pyarrow(pairs)
            )
        return self._cache["changed"]

    @property
    def differences(self) -> Any:
        """Every difference as one Arrow table: `status`, the key, and `left.COL` and `right.COL`."""
        if "differences" not in self._cache:
            self._cache["differences"] = _to_pyarrow(self._comparison.fetch_differences())
        return self._cache["differences"]

    @property
    def suggestions(self) -> list[Suggestion]:
        """With `suggest=True`, the unmatched records that are likely misspellings, best first."""
        return [Suggestion(*fields) for fields in self._comparison.find_suggestions()]

    @property
    def hints(self) -> list[Hint]:
        """The `loose` rules that would match more records."""
        return [Hint(*fields) for fields in self._comparison.find_hints()]

    @property
    def type_changes(self) -> Any:
        """The columns whose declared types differ, as a list of dicts."""
        return _parse_json(self._comparison.render_findings())["type_changes"]

    @property
    def recommendations(self) -> Any:
        """The options that would match more records, as a list of dicts."""
        return _parse_json(self._comparison.render_findings())["recommendations"]

    @property
    def column_changes(self) -> Any:
        """Each changed column with its row count and causes, as a list of dicts, largest first."""
        return self._get_explanation()["column_changes"]

    @property
    def segments(self) -> Any:
        """The column values in which the differences concentrate, as a list of dicts."""
        return self._get_explanation()["segments"]

    @property
    def extra_copies(self) -> Any:
        """For `"left"` and `"right"`, how many of its unmatched records are copies of a matched one."""
        return self._get_explanation()["extra_copies"]

    def _get_explanation(self) -> Any:
        if "explanation" not in self._cache:
            self._cache["explanation"] = _parse_json(self._comparison.render_explanation())
        return self._cache["explanation"]

    @property
    def totals(self) -> dict[str, dict[str, Decimal]]:
        """For each `total` column, its exact sums: `left`, `only_left`, `matched_left`, `changed_left`, and
        the same for the right."""
        from decimal import Decimal

        totals = _parse_json(self._comparison.render_totals())
        return {
            name: {status: Decimal(text) for status, text in sums.items()} for name, sums in totals.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Returns what the command prints with `--format json`."""
        return _parse_json(self._comparison.render_json())

    def to_markdown(self) -> str:
        """Returns what the command prints with `--format markdown`."""
        return self._comparison.render_markdown()

    def to_sql(self) -> str:
        """Returns the statements that make the right table, which is in a database, equal the left."""
        return self._comparison.render_sql()

    def report(self, path: Path) -> None:
        """Writes a report to `path`: a web page (`.html`) or a workbook (`.xlsx`)."""
        self._comparison.write_report(path)

    def export(self, path: Path) -> None:
        """Writes `differences` to `path`, as `.parquet` or `.csv`."""
        self._comparison.write_export(path)

    def __bool__(self) -> NoReturn:
        raise TypeError("the truth value of a Diff is ambiguous; use its .equal")

    def __repr__(self) -> str:
        return self._comparison.render_text(_DISPLAY_LIMIT)

    def _repr_html_(self) -> str:
        return self._comparison.render_html(_DISPLAY_LIMIT)


class TableDiff(NamedTuple):
    """One table of a `CollectionDiff`. `diff` is `None` unless `status` is `equal` or `different`."""

    status: str
    diff: Diff | None


class CollectionDiff:
    """The result of `diff` for two databases, directories of separate tables, or whole workbooks."""

    __slots__ = ("_comparison", "tables")

    def __init__(self, comparison: CollectionComparison) -> None:
        self._comparison = comparison
        self.tables: dict[str, TableDiff] = {
            name: TableDiff(status, None if table is None else Diff(table))
            for name, status, table in comparison.list_tables()
        }
        """The result for each name, in name order."""

    @property
    def equal(self) -> bool:
        """Whether every table is on both sides and equal."""
        return self._comparison.equal

    @property
    def acceptable(self) -> bool:
        """Whether every table is on both sides and within its `max_differences`."""
        return self._comparison.is_acceptable

    def to_dict(self) -> dict[str, Any]:
        """Returns what the command prints with `--format json`, which has each table's error."""
        return _parse_json(self._comparison.render_json())

    def report(self, path: Path) -> None:
        """Writes a report to `path`: a web page (`.html`) or a workbook (`.xlsx`)."""
        self._comparison.write_report(path)

    def __bool__(self) -> NoReturn:
        raise TypeError("the truth value of a CollectionDiff is ambiguous; use its .equal")

    def __repr__(self) -> str:
        return self._comparison.render_text()


def _parse_json(text: str | bytes) -> dict[str, Any]:
    import json

    document: dict[str, Any] = json.loads(text)
    return document


def _to_pyarrow(records: list[Any] | Frame) -> Any:
    """Converts a `Frame` to a PyArrow table or chunked array, if PyArrow is installed."""
    if isinstance(records, list):
        return records
    try:
        import pyarrow
    except ImportError:
        return records
    table = pyarrow.table(records)
    return table.column(0) if records.is_series else table


def diff(left: Data, right: Data, **options: Unpack[Options]) -> Diff | Any:
    """Compares two lists or tables, ignoring order and counting duplicates.

    An input is a path; a sequence, set or iterator of strings, bytes, numbers, dates, `None`, tuples or
    dicts; a pandas or Polars frame; a NumPy array; or an object with `__arrow_c_stream__`. Keywords are the
    command's options, such as `key="bib"` and `loose="case"`.

    >>> diff([(5, "Li Wei"), (7, "Ana")], [(7, "ANA"), (5, "Li Wey")], key=1, loose="case").changed
    [Change(left=(5, 'Li Wei'), right=(5, 'Li Wey'), columns=['2'])]

    Returns a `CollectionDiff` if both inputs are collections of tables.

    Raises `TypeError` for an unsupported input or value, `OSError` for a file that cannot be read,
    and `bagdiff.Error` for any other error.
    """
    result = compare(left, right, options)
    return Diff(result) if isinstance(result, Comparison) else CollectionDiff(result)


def assert_equal(got: Data, expected: Data, **options: Unpack[Options]) -> None:
    """Raises an `AssertionError` that shows the difference, unless it is within `max_differences`."""
    __tracebackhide__ = True  # pytest then points at the caller.
    result = diff(got, expected, **options)
    if not result.acceptable:
        raise AssertionError(f"got (left, -) is not as expected (right, +): {result!r}")
