"""Arrow streams: pandas, Polars, PyArrow and DuckDB."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bagdiff

SCHEMA = pa.schema({"bib": pa.int64(), "name": pa.string()})
ROWS = st.lists(st.tuples(st.sampled_from([None, 0, 1]), st.sampled_from([None, "", "a", "thirteen bytes"])))
LAYOUTS: list[Callable[[pa.Table], Any]] = [
    lambda table: table,
    lambda table: table.to_reader(max_chunksize=2),
    lambda table: pa.concat_tables([table, table]).combine_chunks().slice(len(table)),
    lambda table: pa.array(table.to_pylist() * 2, pa.struct(SCHEMA)).slice(len(table)),
    lambda table: table.cast(pa.schema({"bib": pa.uint8(), "name": pa.string_view()})),
    lambda table: pa.table({"NAME": table["name"].dictionary_encode(), "bib": table["bib"]}),
    lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    lambda table: pl.DataFrame(table).with_columns(pl.col("name").cast(pl.Categorical)),
    lambda table: duckdb.from_arrow(table),
]

VALUES_BY_TYPE: dict[str, list[Any]] = {
    "id": [1, 2, 3],
    "price": [Decimal("1.50"), None, Decimal("-0.25")],
    "speed": [float("nan"), -0.0, 0.1],
    "day": [date(2024, 3, 9), None, date(1, 1, 1)],
    "at": [datetime(2024, 3, 9, 1, 2, 3, 4, timezone.utc), None, None],
    "took": [timedelta(days=-1, microseconds=1), None, timedelta(0)],
    "laps": [[1, None], None, []],
    "club": [{"name": "A", "since": date(2000, 1, 1)}, None, {"name": None, "since": None}],
    "chip": [b"\xff", b"", None],
    "done": [True, False, None],
    "gaps": [[None], [], None],
    "none": [None, None, None],
}


def make_table(rows: list[tuple[int | None, str | None]]) -> pa.Table:
    return pa.table([[row[0] for row in rows], [row[1] for row in rows]], schema=SCHEMA)


def count_rows(table: pa.Table) -> Counter[tuple[Any, ...]]:
    table = table.rename_columns([name.lower() for name in table.column_names])
    return Counter((row["bib"], row["name"]) for row in table.to_pylist())


@given(ROWS, ROWS, st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS))
def test_frames_match_counter_in_any_layout(
    left: Any, right: Any, left_layout: Any, right_layout: Any
) -> None:
    result = bagdiff.diff(left_layout(make_table(left)), right_layout(make_table(right)))
    assert count_rows(result.only_left) == Counter(left) - Counter(right)
    assert count_rows(result.only_right) == Counter(right) - Counter(left)
    assert count_rows(result.both) == Counter(left) & Counter(right)


def test_every_type_is_equal_across_libraries_and_round_trips() -> None:
    arrow = pa.table(VALUES_BY_TYPE)
    for other in [pl.DataFrame(arrow).reverse(), arrow.to_pylist(), duckdb.from_arrow(arrow)]:
        bagdiff.assert_equal(arrow, other)
    assert bagdiff.diff(arrow, arrow.slice(0, 1)).only_left.equals(arrow.slice(1))
    assert bagdiff.diff(arrow, arrow).only_left.schema == arrow.schema


@pytest.mark.parametrize("column", list(VALUES_BY_TYPE)[:-1])
def test_swapped_cells_differ_in_every_type(column: str) -> None:
    first, second, third = VALUES_BY_TYPE[column]
    result = bagdiff.diff(
        pa.table(VALUES_BY_TYPE), pa.table(VALUES_BY_TYPE | {column: [second, first, third]})
    )
    assert result.summary.matched == 1


def test_changed_rows_are_in_left_order_across_chunks() -> None:
    left = pl.DataFrame({"bib": range(50_000), "time": range(50_000)})
    right = left.with_columns(pl.col("time") + (pl.col("bib") % 20_000 == 7)).reverse().to_arrow()
    changed = bagdiff.diff(left, right.to_reader(max_chunksize=999), key="bib").changed
    assert changed.to_pylist() == [
        {"left": {"bib": bib, "time": bib}, "right": {"bib": bib, "time": bib + 1}, "columns": ["time"]}
        for bib in (7, 20_007, 40_007)
    ]


def test_series_is_a_list() -> None:
    for series in [
        pl.Series("x", ["a", "b"]),
        pd.Series(["a", "b"]),
        pa.chunked_array([["a"], ["b"]]),
        pa.array(["a", "b"]),
    ]:
        result = bagdiff.diff(series, ["a", "c"])
        assert (result.only_left.to_pylist(), result.only_right) == (["b"], ["c"])


def test_null_struct_is_not_a_row_of_nulls() -> None:
    nulls = pa.chunked_array([[{"a": 1}, None]])
    assert bagdiff.diff(nulls, nulls).equal
    with pytest.raises(bagdiff.Error, match="is a list"):
        bagdiff.diff(nulls, pa.chunked_array([[{"a": 1}, {"a": None}]]))


def test_integer_index_is_compared_only_if_named() -> None:
    frame = pd.DataFrame({"bib": [1, 2, 3], "name": ["a", "b", "c"]})
    for equivalent in [
        frame.iloc[[2, 0, 1]],
        frame.set_index("bib"),
        frame.set_index("bib", drop=False),
        frame.set_index(["bib", "name"]),
    ]:
        bagdiff.assert_equal(equivalent, frame)
    frames = [frame.set_index(pd.RangeIndex(start, start + 3, name="id")) for start in (0, 1)]
    assert bagdiff.diff(*frames).summary.matched == 0


def test_numbers_are_not_strings_and_null_is_not_empty() -> None:
    assert not bagdiff.diff(pa.table({"a": [1]}), pa.table({"a": ["1"]})).equal
    assert not bagdiff.diff(pa.table({"a": [None, "x"]}), pa.table({"a": ["", "x"]})).equal
    assert not bagdiff.diff(pa.table({"a": [1], "b": [2]}), pa.table({"a": [1]})).equal


def test_arrow_input_is_not_copied_and_is_released() -> None:
    initial_bytes = pa.total_allocated_bytes()
    result = bagdiff.diff(pa.table({"a": range(100_000)}), [(1,)])
    assert pa.total_allocated_bytes() - initial_bytes >= 800_000
    del result
    assert pa.total_allocated_bytes() <= initial_bytes


def test_results_do_not_require_pyarrow(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = bagdiff.diff(pl.DataFrame({"a": [1, 2]}), pl.DataFrame({"a": [1]})).only_left
    assert (len(result), pl.DataFrame(result).rows()) == (1, [(2,)])


def test_unsupported_column_error_names_it() -> None:
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(TypeError, match='right: column "variant"'):
        bagdiff.diff([], pa.table({"variant": union}))


def test_stream_error_is_raised() -> None:
    def generate_batches() -> Iterator[pa.RecordBatch]:
        yield from make_table([(1, "a")]).to_batches()
        raise OSError("disk failure")

    with pytest.raises(bagdiff.Error, match=r"left: .*disk failure"):
        bagdiff.diff(pa.RecordBatchReader.from_batches(SCHEMA, generate_batches()), make_table([(1, "a")]))


CELLS = st.sampled_from([None, "", " ", "a", "é", "e\u0301", "b" * 33, "c" * 239, "c" * 240, "d" * 70_000])
WIDE_ROWS = st.lists(st.tuples(CELLS, CELLS, st.none() | st.integers(0, 2)), max_size=8)


@given(WIDE_ROWS, WIDE_ROWS, st.sampled_from([None, "a", ["a", "b", "n"]]), st.booleans())
def test_columnar_and_row_inputs_give_the_same_result(left, right, key, unique):
    """Arrow is encoded by column, with a row stride that long cells exceed. Lists are encoded by row."""
    schema = pa.schema({"a": pa.string(), "b": pa.string_view(), "n": pa.int64()})
    padding_rows = [(str(number), "x", 0) for number in range(300)]
    sides = [
        [dict(zip(schema.names, row, strict=True)) for row in padding_rows + item + padding_rows]
        for item in (left, right)
    ]
    by_row = bagdiff.diff(*sides, key=key, unique=unique)
    by_column = bagdiff.diff(*(pa.Table.from_pylist(side, schema) for side in sides), key=key, unique=unique)
    assert by_column.summary == by_row.summary
    assert by_column.only_left.to_pylist() == by_row.only_left


@pytest.mark.parametrize("extension", ["csv", "parquet", "jsonl"])
def test_where_matches_filtering_the_input(extension, tmp_path):
    ids = pl.int_range(40_000, eager=True)
    left = pl.DataFrame({"id": ids, "size": ids % 7, "kind": "k" + (ids % 3).cast(pl.String)})
    sides, paths = (
        (left, left.filter(pl.col("id") % 11 > 0)),
        [tmp_path / f"{item}.{extension}" for item in "ab"],
    )
    for side, path in zip(sides, paths, strict=True):
        getattr(side, f"write_{extension}".replace("jsonl", "ndjson"))(path)
    result = bagdiff.diff(*paths, where=["size!=3", "kind=k0", "kind=k2"])
    selected_ids = left.filter(pl.col("size") != 3, pl.col("kind") != "k1")["id"]
    assert [int(item) for item in result.only_left["id"].to_pylist()] == [
        item for item in selected_ids if item % 11 == 0
    ]
    assert result.summary.left == len(selected_ids)
    assert result.to_dict()["notes"]["left"] == [
        f"skipped {len(left) - len(selected_ids)} rows that --where excludes"
    ]
