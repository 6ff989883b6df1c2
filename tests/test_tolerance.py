"""Tolerances, renamed columns and type changes, on typed data and with Python's own values as keywords."""

import json
import math
import subprocess
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bagdiff

NOON = datetime(2025, 6, 1, 12)


def compare_values(left, right, data_type=None, **options):
    return bagdiff.diff(
        *(pa.table({"x": pa.array([value], data_type)}) for value in (left, right)), **options
    )


@pytest.mark.parametrize(
    ("left", "right", "options", "is_match"),
    [
        (0.1 + 0.2, 0.3, {"rel_tol": 1e-9}, True),
        (2.2, 2.21, {"abs_tol": 0.01}, True),
        (2.2, math.nextafter(2.21, 3), {"abs_tol": 0.01}, False),
        (90.0, 100.0, {"rel_tol": 0.1}, True),
        (5.0, 6.0, {"abs_tol": 1}, True),
        (5, 6, {"abs_tol": 1}, False),
        (5, 6, {"abs_tol": {"x": 1}}, True),
        (2**62, 2**62 + 2, {"abs_tol": {"x": 1}}, False),
        (Decimal("5.00"), Decimal("6.00"), {"abs_tol": Decimal(1)}, True),
        (Decimal("1" * 30 + ".01"), Decimal("1" * 30 + ".03"), {"abs_tol": 0.02}, True),
        (Decimal("1" * 30 + ".01"), Decimal("1" * 30 + ".04"), {"abs_tol": 0.02}, False),
        (5, 5.001, {"abs_tol": 0.01}, True),
        (math.nan, math.nan, {"abs_tol": 1}, True),
        (math.nan, 0.0, {"abs_tol": 1e300}, False),
        (math.inf, 1e308, {"rel_tol": 2}, False),
        (math.inf, -math.inf, {"rel_tol": 2}, False),
        (None, 0.0, {"abs_tol": 1}, False),
        (NOON, NOON + timedelta(microseconds=1), {"abs_tol": timedelta(microseconds=1)}, True),
        (NOON, NOON + timedelta(microseconds=2), {"abs_tol": timedelta(microseconds=1)}, False),
        (NOON, NOON + timedelta(seconds=1), {"abs_tol": 5, "rel_tol": 0.5}, False),
        (NOON, NOON.replace(tzinfo=UTC), {"abs_tol": "1d"}, False),
        (date(2025, 6, 1), date(2025, 6, 4), {"abs_tol": {"x": timedelta(days=3)}}, True),
        (time(9), time(9, 30), {"abs_tol": [0.5, "30min"]}, True),
        (timedelta(seconds=-1), timedelta(seconds=1), {"abs_tol": "2s"}, True),
        ([1.5, 2.5], [1.51, 2.49], {"abs_tol": 0.01}, True),
        ([1.5, 2.5], [1.5], {"abs_tol": 9}, False),
        ({"id": 1, "at": [{"y": 0.5}]}, {"id": 1, "at": [{"y": 0.6}]}, {"abs_tol": 1}, True),
        ({"id": 1, "at": [{"y": 0.5}]}, {"id": 2, "at": [{"y": 0.5}]}, {"abs_tol": 1}, False),
    ],
)
def test_values_match_only_within_the_tolerance(left, right, options, is_match):
    assert compare_values(left, right, **options).equal == is_match


def test_the_keys_of_a_map_are_exact():
    map_type = pa.map_(pa.float64(), pa.float64())
    assert compare_values([(1.5, 2.5)], [(1.5, 2.6)], map_type, abs_tol=1).equal
    assert not compare_values([(1.5, 2.5)], [(1.6, 2.5)], map_type, abs_tol=1).equal


def test_a_value_with_a_tolerance_is_found_after_cells_of_every_type():
    cells = [
        None,
        True,
        "é" * 300,
        b"\xf7\xf9",
        Decimal("9" * 30),
        NOON,
        time(9),
        timedelta(1),
        [[], [{"a": ""}]],
    ]
    cells += [pa.MonthDayNano([1, 2, 3]), UUID(int=0xF9), 7]
    left, right = (
        pa.table({str(index): [cell] * 2 for index, cell in enumerate(cells)} | {"x": values})
        for values in ([1.5, 7.5], [7.6, 1.4])
    )
    assert bagdiff.diff(left, right, abs_tol=0.1).summary.within_tolerance == 2


def test_lists_of_numbers_need_no_key():
    result = bagdiff.diff([0.1 + 0.2, 1.5, 4.0], [1.5, 4.5, 0.3], rel_tol=1e-9)
    assert (result.only_left, result.only_right, result.both) == ([4.0], [4.5], [0.1 + 0.2, 1.5])
    assert (result.summary.matched, result.summary.within_tolerance) == (2, 1)


def test_a_tolerance_may_use_either_name_of_a_renamed_column():
    left, right = [{"id": 1, "fee": 2.0}], [{"id": 1, "cost": 2.004}]
    for name in "fee", "cost":
        assert bagdiff.diff(left, right, key="id", rename={"fee": "cost"}, abs_tol={name: 0.005}).equal


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (1.5, {"abs_tol": -0.5}, "`abs_tol` must be a number of at least 0"),
        (1.5, {"rel_tol": math.inf}, "`rel_tol` must be a number"),
        (NOON, {"abs_tol": timedelta(seconds=-1)}, "at least 0"),
        (1.5, {"abs_tol": {"x": timedelta(1)}}, "dates or times, but its type is float64"),
        (NOON, {"rel_tol": {"x": 0.1}}, "numbers, but its type is timestamp"),
        (True, {"abs_tol": {"x": 1}}, "numbers, but its type is bool"),
        (["a"], {"abs_tol": {"x": 1}}, "numbers, but it has none"),
    ],
)
def test_an_invalid_tolerance_is_an_error(value, options, message):
    with pytest.raises(bagdiff.Error, match=message):
        compare_values(value, value, **options)


def test_a_type_change_is_a_difference_only_under_strict_types(tmp_path):
    left = pa.table({"id": [1], "fee": pa.array([Decimal("2.50")], pa.decimal128(12, 2))})
    right = pa.table({"id": [1], "fee": pa.array([2.5], pa.float32())})
    assert bagdiff.diff(left, right).equal
    assert not bagdiff.diff(left, right, strict_types=True, max_differences=9).acceptable
    assert bagdiff.diff(left, right, strict_types=True, ignore="fee").equal
    assert bagdiff.diff([{"id": 1}], left.select(["id"]), strict_types=True).equal

    pq.write_table(left, tmp_path / "a.parquet")
    pq.write_table(right, tmp_path / "b.parquet")
    (tmp_path / "c.csv").write_text("id,fee\n1,2.5\n")
    assert bagdiff.diff(tmp_path / "a.parquet", tmp_path / "c.csv", strict_types=True).equal
    command = ["bagdiff", "a.parquet", "b.parquet", "--strict-types", "--format", "json"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert process.returncode == 1
    expected_change = {"column": "fee", "left": "decimal(12,2)", "right": "float32"}
    assert json.loads(process.stdout)["type_changes"] == [expected_change]
