"""The allowlist of inputs and values: each is read exactly or rejected by name."""

import enum
import itertools
import re
from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bagdiff

Point = namedtuple("Point", "x y")
SwappedPoint = namedtuple("SwappedPoint", "y x")


class ColumnIterable:
    """Iterates over its column names, as a Dask frame does."""

    columns = ("id",)

    def __iter__(self):
        return iter(self.columns)


class UnknownIterable:
    def __iter__(self):
        return iter([1])


class PandasLookalike:
    iloc = None

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table({"id": [1]}).__arrow_c_stream__()


class Color(enum.Enum):
    RED = 1


class Unit(str, enum.Enum):
    KM = "km"


class Money(float):
    def __init__(self, _):
        self.currency = "EUR"


class CaseInsensitive(str):
    def __eq__(self, other):
        return self.lower() == other.lower()


class Label(str):
    def __str__(self):
        return "constant"


class SlottedId(int):
    __slots__ = ()

    def __index__(self):
        return 0


class Indexable:
    def __index__(self):
        return 1


@dataclass
class Runner:
    bib: int


@pytest.mark.parametrize(
    "data",
    [ColumnIterable(), UnknownIterable(), PandasLookalike(), np.ma.array([1], mask=[1]), np.array(1)],
    ids=lambda data: type(data).__name__,
)
def test_unknown_input_is_rejected_by_name(data):
    with pytest.raises(TypeError, match=rf"^left must be .* got [\w.]*{type(data).__name__}"):
        bagdiff.diff(data, [])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Color.RED, "Color, which cannot be compared; pass its .name or .value"),
        (Runner(1), "Runner, which cannot be compared; pass dataclasses.asdict"),
        (Money(1), "Money, which cannot be compared; it has attributes"),
        (CaseInsensitive("a"), "CaseInsensitive, which cannot be compared; it overrides __eq__"),
        (OrderedDict(a=1), "OrderedDict"),
        (Indexable(), "Indexable"),
        (Fraction(1, 3), "Fraction"),
        (frozenset([1]), "frozenset"),
        (np.longdouble(1), "numpy.longdouble"),
        (np.timedelta64(1, "M"), "its unit is 'M'"),
        (time(1, tzinfo=timezone.utc), "datetime.time with a tzinfo"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_unknown_value_is_rejected_with_its_location(value, message):
    frame = pd.DataFrame({"a": pd.Series(["text", value], dtype=object)})
    for data, location in [
        (["text", value], "left[1] "),
        ([{"a": [value]}], "left[0]['a'][0] "),
        (frame, 'left["a"][1] '),
    ]:
        with pytest.raises(TypeError, match=f"^{re.escape(location)}.*{re.escape(message)}"):
            bagdiff.diff(data, [])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Unit.KM, "km"),
        (Label("a"), "a"),
        (SlottedId(7), 7),
        (defaultdict(int, a=1), {"a": 1}),
        (Point(1, 2), {"y": 2, "x": 1}),
        (np.array([[1, 2]]), [[1, 2]]),
        (np.datetime64("2024-03-09"), date(2024, 3, 9)),
        (np.datetime64("NaT"), None),
        (np.timedelta64(-1500, "ms"), timedelta(seconds=-1.5)),
        (pd.Timestamp("2024-03-09 09:00", tz="Asia/Seoul"), datetime(2024, 3, 9, tzinfo=timezone.utc)),
        (datetime(2024, 10, 27, 2, fold=1), datetime(2024, 10, 27, 2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_value_equals_its_builtin_equivalent(value, expected):
    bagdiff.assert_equal([{"a": value, "b": [value]}], [{"a": expected, "b": [expected]}])


@pytest.mark.parametrize(
    "rows",
    [
        [Point(1, 2), SwappedPoint(4, 3)],
        [OrderedDict(y=2, x=1), {"x": 3, "y": 4}],
        deque([(1, 2), Point(3, 4)]),
        np.array([[1, 2], [3, 4]]),
        np.array([(2, 1), (4, 3)], dtype=[("y", "i4"), ("x", "f4")]),
        pl.LazyFrame({"x": [1, 3], "y": [2, 4]}),
        pd.MultiIndex.from_tuples([(1, 2), (3, 4)], names=["x", "y"]),
    ],
    ids=["namedtuples", "ordered-dicts", "deque", "matrix", "structured-array", "lazy-frame", "multi-index"],
)
def test_rows_are_read_by_column(rows):
    assert bagdiff.diff(rows, [{"x": 1, "y": 2}, {"x": 3, "y": 5}]).summary == (2, 2, 1, 0, 1, 1)


def test_pandas_frame_needs_no_arrow_stream_method(monkeypatch):
    monkeypatch.delattr(pd.DataFrame, "__arrow_c_stream__")
    assert bagdiff.diff(pd.DataFrame({"id": [1, 2]}), [{"id": 2}]).only_left.to_pylist() == [{"id": 1}]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index([7, 8], name="id"), {"id": 7}),
        (pd.Index(["Ana", "Li"]), {"index": "Ana"}),
        (pd.Index([1, "1"], name="id"), {"id": "1"}),
        (pd.MultiIndex.from_tuples([("a", 0), ("a", 1)], names=["team", None]), {"team": "a", "level_1": 0}),
    ],
    ids=["named", "labels", "objects", "multi-index"],
)
def test_index_that_holds_data_is_compared(index, expected):
    left, right = pd.Series([1, 2], index, name="total"), pd.Series([2, 1], index, name="total")
    for result in bagdiff.diff(left, right), bagdiff.diff(left.to_frame(), right.to_frame()):
        assert result.summary.matched == 0
        assert result.only_left.to_pylist()[0] == expected | {"total": 1}


def test_repeated_and_non_string_column_names_are_compared_in_order():
    left, right = (pd.DataFrame([row], columns=["a", "a", 0]) for row in ([1, 2, 3], [2, 1, 3]))
    bagdiff.assert_equal(left, left)
    assert bagdiff.diff(left, right).only_left.column_names == ["a", "a", "0"]
    assert not bagdiff.diff(left, right).equal


def test_frame_attrs_are_ignored():
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M").astype(str)})
    frame.attrs["source"] = object()
    bagdiff.assert_equal(frame, [{"month": "2024-01"}, {"month": "2024-02"}])


@pytest.mark.parametrize(
    "value", ["a", 1, Decimal("1.5"), date(2024, 3, 9), UUID(int=1), [1], {"a": 1}], ids=repr
)
def test_missing_values_of_an_object_column_are_null(value):
    frame = pd.DataFrame({"a": pd.Series([value, None, np.nan, pd.NA, pd.NaT], dtype=object)})
    expected = [{"a": value}] + [{"a": None}] * 4
    result = bagdiff.diff(frame, expected)
    assert (result.equal, result.both.to_pylist()) == (True, expected)


def test_object_categories_are_not_coerced():
    left, right = (
        pd.Series(pd.Categorical(pd.Index([date(2024, 1, 1), datetime(2024, 1, 2, hour)], dtype=object)))
        for hour in (10, 11)
    )
    assert bagdiff.diff(left, right).summary.matched == 1


def test_mixed_object_column_stays_aligned_across_chunks():
    ids = pa.chunked_array([range(20_000), range(20_000, 20_010)])
    left = pd.DataFrame({"id": pd.arrays.ArrowExtensionArray(ids), "cell": [[it] for it in range(20_010)]})
    right = [{"id": it, "cell": [it + (it == 20_005)]} for it in range(20_009, 0, -1)]
    result = bagdiff.diff(left, right, key="id")
    assert result.only_left.to_pylist() == [{"id": 0, "cell": [0]}]
    assert result.changed["left"].to_pylist() == [{"id": 20_005, "cell": [20_005]}]


def test_polars_objects_are_compared_by_value():
    bagdiff.assert_equal(pl.Series([UUID(int=1)], dtype=pl.Object), [UUID(int=1)])


def test_nested_128_bit_integers_are_rejected_by_name():
    with pytest.raises(TypeError, match=r"left: column 'ids' has the type List\(Int128\)"):
        bagdiff.diff(pl.DataFrame({"ids": pl.Series([[1]], dtype=pl.List(pl.Int128))}), [])


@pytest.mark.parametrize("expression", ["'10:00:00+02'::timetz", "[1::uhugeint]", "'101'::bit"])
def test_duckdb_type_with_a_lossy_export_is_rejected(expression):
    with pytest.raises(TypeError, match="left: column 'value' has the type"):
        bagdiff.diff(duckdb.sql(f"select {expression} as value"), [])


@pytest.mark.parametrize("make_row", [dict, OrderedDict])
def test_iterator_that_reuses_a_row_is_compared_by_the_yielded_values(make_row):
    def generate_rows():
        row = make_row(laps=[], buffer=np.zeros(1, int))
        for lap in 1, 2:
            row["id"] = row["buffer"][0] = lap
            row["laps"].append(lap)
            yield row

    expected = [{"id": 1, "laps": [1], "buffer": [1]}, {"id": 2, "laps": [1, 2], "buffer": [2]}]
    result = bagdiff.diff(generate_rows(), expected)
    assert result.equal
    assert [row["laps"] for row in result.both] == [[1], [1, 2]]


def test_later_assignments_to_a_frame_do_not_change_the_result():
    pandas_frame, polars_frame = pd.DataFrame({"a": np.arange(3)}), pl.DataFrame({"a": range(3)})
    results = [bagdiff.diff(frame, [{"a": 1}, {"a": 2}]) for frame in (pandas_frame, polars_frame)]
    pandas_frame.loc[0, "a"] = polars_frame[0, "a"] = 777
    assert [result.only_left.to_pylist() for result in results] == [[{"a": 0}]] * 2


@pytest.mark.parametrize(
    ("make_row", "modify"),
    [
        (lambda id: {"id": id}, lambda row: row.update(id=9)),
        (lambda id: {"id": id}, lambda row: row.update(extra=None)),
        (lambda id: [id, 0], lambda row: row.append(None)),
        (lambda id: Point(id, []), lambda row: row.y.append(1)),
        (lambda id: bytearray([id]), lambda row: row.clear()),
    ],
)
def test_fetching_a_modified_row_is_an_error(make_row, modify):
    left = [make_row(id) for id in range(3)]
    result = bagdiff.diff(left, [make_row(0)])
    modify(left[2])
    assert result.both == [left[0]]
    with pytest.raises(bagdiff.Error, match=r"left\[2\] was modified after the comparison"):
        _ = result.only_left


@pytest.mark.parametrize("is_nested", [False, True])
def test_results_span_chunks_whose_dictionaries_do_not_fit_one_key_type(is_nested):
    def make_chunk(first_id):
        ids = range(first_id, first_id + 100)
        names = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [str(it) for it in ids])
        return pa.table(
            {"id": ids, "name": pa.ListArray.from_arrays(range(101), names) if is_nested else names}
        )

    left = pa.concat_tables([make_chunk(0), make_chunk(100)])
    right = pa.table({"id": range(199, -1, -1), "name": pa.nulls(200)})
    assert bagdiff.diff(left, right).only_left.to_pylist() == left.to_pylist()
    assert bagdiff.diff(right, left, key="id").changed["right"].to_pylist() == left.to_pylist()[::-1]


def make_object_frame(*cells):
    return pd.DataFrame({"value": pd.Series(cells, dtype=object)})


@pytest.mark.parametrize(
    ("first", "left", "right"),
    [
        (date(2020, 5, 1), datetime(2020, 5, 2, 8), datetime(2020, 5, 2, 9)),
        (date(2020, 5, 1), 2, date(1970, 1, 3)),
        (datetime(2020, 5, 1), datetime(2020, 5, 2), datetime(2020, 5, 2, tzinfo=timezone.utc)),
        (0.5, 0.0, False),
        (b"", b"x", "x"),
    ],
)
def test_object_cell_is_not_coerced_to_the_type_of_the_first(first, left, right):
    assert bagdiff.diff(make_object_frame(first, left), make_object_frame(first, right)).summary.matched == 1


def test_nested_values_compare_as_top_level_values():
    values = [date(2020, 5, 1), "2020-05-01", b"a", "a", "b'a'", np.float32(0.3), 0.3, Decimal("0.3")]
    values += [2.0**64, 2**64, 18446744073709552000, time(2), timedelta(hours=2), None, "", True, 1]
    for left, right in itertools.combinations(values, 2):
        expected = bagdiff.diff([{"a": left}], [{"a": right}]).equal
        for wrap in lambda value: [value], lambda value: {"b": value}:
            assert bagdiff.diff([{"a": wrap(left)}], [{"a": wrap(right)}]).equal == expected, (left, right)


def test_arrow_extension_types_are_compared_by_value():
    uuid = UUID(int=2**100)
    table = pa.table(
        {"id": pa.array([uuid.bytes], pa.uuid()), "flag": pa.array([2], pa.int8()).cast(pa.bool8())}
    )
    bagdiff.assert_equal(table, [{"id": uuid, "flag": True}])
    bagdiff.assert_equal(table["id"], [uuid])
    bagdiff.assert_equal(table, duckdb.sql(f"select '{uuid}'::uuid as id, true as flag"))


def test_tensor_shape_is_compared():
    tensors = [np.zeros((1, *shape)) for shape in [(1, 4), (4, 1)]]
    assert not bagdiff.diff(*map(pa.FixedShapeTensorArray.from_numpy_ndarray, tensors)).equal


def test_renamed_value_columns_are_a_difference():
    assert not bagdiff.diff([{"id": 1, "price": 1}], [{"id": 1, "cost": 2}], key="id").equal
