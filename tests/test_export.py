"""The table of differences: `export` and `Diff.differences`."""

import json
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bagdiff


def test_parquet_export_has_the_types_of_the_inputs(tmp_path):
    columns = {
        "small": pa.array([1, 2], pa.uint8()),
        "fee": pa.array([Decimal("1.50"), Decimal("2.00")], pa.decimal128(12, 2)),
        "ratio": pa.array([0.1, 0.2], pa.float32()),
        "day": pa.array([date(2024, 3, 9), None]),
        "at": pa.array([datetime(2024, 3, 9, tzinfo=timezone.utc), None], pa.timestamp("ms", "Asia/Seoul")),
        "clock": pa.array([time(9, 5), None], pa.time32("ms")),
        "elapsed": pa.array([timedelta(seconds=3), None], pa.duration("ns")),
        "flag": pa.array([True, False]),
        "point": pa.array([{"x": 1}, None], pa.struct([("x", pa.int16())])),
    }
    left = pa.table({"id": pa.array([1, 2], pa.int32()), **columns})
    pq.write_table(left, tmp_path / "left.parquet")
    right = left.set_column(0, "id", pa.array([2, 3], pa.int32()))
    result = bagdiff.diff(tmp_path / "left.parquet", right, key="id", export=tmp_path / "out.parquet")

    exported = pq.read_table(tmp_path / "out.parquet")
    assert exported.column_names[:4] == ["status", "id", "left.small", "right.small"]
    assert exported["status"].to_pylist() == ["only_left", "only_right", "changed"]
    assert exported["id"].combine_chunks() == pa.array([1, 3, 2], pa.int32())
    for name, values in columns.items():
        assert exported[f"left.{name}"].combine_chunks() == values.take([0, None, 1])
        assert exported[f"right.{name}"].combine_chunks() == values.take([None, 1, 0])
    assert result.differences.to_pylist() == exported.to_pylist()


@pytest.mark.parametrize(
    ("last_value", "expected_type"),
    [("0.5", pa.float64()), ("0.12345678901234567890", pa.decimal128(38, 20)), ("1e400", pa.large_string())],
)
def test_a_type_that_no_input_declares_covers_every_batch(tmp_path, last_value, expected_type):
    lines = [json.dumps({"n": number}) for number in range(30_000)]
    (tmp_path / "left.jsonl").write_text("\n".join([*lines, f'{{"n": {last_value}}}']))
    bagdiff.diff(tmp_path / "left.jsonl", [{"n": -1}]).export(tmp_path / "out.parquet")
    column = pq.read_table(tmp_path / "out.parquet")["left.n"]
    assert (column.type, len(column)) == (expected_type, 30_002)
    assert [Decimal(column[index].as_py()) for index in (7, 30_000)] == [7, Decimal(last_value)]


def test_csv_export_has_lists_unshared_columns_and_nulls(tmp_path):
    path = tmp_path / "out.csv"
    bagdiff.diff(["a", "b,c"], ["a", ""], export=path)
    assert path.read_text() == 'status,left.value,right.value\nonly_left,"b,c",\nonly_right,,""\n'
    bagdiff.diff([{"status": 1, "v": None, "old": 5}], [{"status": 1, "v": ""}], key="status", export=path)
    assert path.read_text() == 'status,key.status,left.v,right.v,left.old\nchanged,1,,"",5\n'


def test_equal_inputs_export_an_empty_table(tmp_path):
    bagdiff.diff([{"id": 1, "v": "x"}], [{"id": 1, "v": "x"}], key="id", export=tmp_path / "out.parquet")
    exported = pq.read_table(tmp_path / "out.parquet")
    assert (exported.column_names, exported.num_rows) == (["status", "id", "left.v", "right.v"], 0)


def test_an_export_never_overwrites_an_input(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("id\n1\n")
    with pytest.raises(bagdiff.Error, match="would overwrite the input"):
        bagdiff.diff(path, [{"id": 2}], export=path)
    with pytest.raises(bagdiff.Error, match="must end in .parquet or .csv"):
        bagdiff.diff(path, [{"id": 2}], export=tmp_path / "out.txt")
    assert path.read_text() == "id\n1\n"


def test_max_differences_makes_a_result_acceptable_but_not_equal():
    result = bagdiff.diff(range(100), range(1, 100), max_differences="1%")
    assert (result.equal, result.acceptable) == (False, True)
    bagdiff.assert_equal(range(100), range(1, 100), max_differences=1)
    with pytest.raises(AssertionError):
        bagdiff.assert_equal(range(100), range(2, 100), max_differences=1)
