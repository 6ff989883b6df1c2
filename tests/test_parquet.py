"""Parquet types and metadata, as PyArrow, DuckDB and pandas write them."""

import random
import struct
import uuid
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bagdiff

SPARK_4 = {"org.apache.spark.version": "4.0.0"}
NESTINGS = {
    "top level": lambda array: array,
    "list": lambda array: pa.ListArray.from_arrays([0, len(array)], array),
    "struct": lambda array: pa.StructArray.from_arrays([pa.array([1] * len(array)), array], ["a", "b"]),
    "map": lambda array: pa.MapArray.from_arrays([0, len(array)], list("abc"[: len(array)]), array),
}


@pytest.fixture
def write(tmp_path):
    """Returns a function that saves a table, an array, a SQL expression or CSV text under a new name."""

    def write_file(data, metadata=None, suffix="parquet", **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{suffix}"
        if suffix != "parquet":
            path.write_text(data)
        elif isinstance(data, str):
            duckdb.sql(f"COPY (SELECT {data} AS x) TO '{path}'")
        elif isinstance(data, pd.DataFrame):
            data.to_parquet(path)
        else:
            table = data if isinstance(data, pa.Table) else pa.table({"x": data})
            with pq.ParquetWriter(path, table.schema, **options) as writer:
                writer.write_table(table)
                writer.add_key_value_metadata(metadata or {})
        return path

    return write_file


def is_equal(left, right, **options):
    return bagdiff.diff(left, right, **options).equal


def assert_all_distinct(paths):
    """Each file equals itself and none of the others."""
    for index, path in enumerate(paths):
        for other_index, other in enumerate(paths[: index + 1]):
            assert is_equal(path, other) == (index == other_index), (index, other_index)


def flip_each_byte(value):
    return [value] + [value[:i] + bytes([value[i] ^ 1]) + value[i + 1 :] for i in range(len(value))]


def generate_mutations(rng):
    """Returns, for each type, single values that differ in one component or type parameter."""
    n, large = rng.randrange(1, 50), rng.randrange(2**60, 2**61)

    def make(data_type, *values):
        return [pa.array([value], data_type) for value in values]

    def make_floats(data_type, float_format, bits):
        byte_strings = flip_each_byte(bits.to_bytes(struct.calcsize(float_format), "little"))
        return [pa.Array.from_buffers(data_type, 1, [None, pa.py_buffer(value)]) for value in byte_strings]

    def make_decimal(units, precision, scale):
        data_type = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
        return pa.array([Decimal(f"{units}e-{scale}")], data_type)

    def make_uuid(value):
        return pa.ExtensionArray.from_storage(pa.uuid(), pa.array([value], pa.binary(16)))

    def make_json(text):
        return pa.ExtensionArray.from_storage(pa.json_(), pa.array([text]))

    units = ["s", "ms", "us", "ns"]
    return {
        "boolean": make(pa.bool_(), True, False, None),
        "integer": make(pa.int8(), -n, n, None)
        + make(pa.uint8(), 256 - n)
        + make(pa.uint16(), 2**16 - n)
        + make(pa.uint32(), 2**32 - n)
        + make(pa.uint64(), 2**64 - n)
        + make(pa.int64(), large, large + 1),
        "float16": make_floats(pa.float16(), "e", 0x3C00 + n),
        "float32": make_floats(pa.float32(), "f", 0x3F800000 + n),
        "float64": make_floats(pa.float64(), "d", 0x3FF0000000000000 + n),
        "decimal": [make_decimal(n, 9, 2), make_decimal(n, 9, 3), make_decimal(-n, 18, 2)]
        + [make_decimal(n + high, 70, 2) for high in (1, 2**64, 2**128, 2**200)],
        "string": make(pa.string(), "", " ", None, "a", "A", "a" * 13, "a" * 12 + "b"),
        "binary": make(pa.binary(), b"", b"\0", None) + make(pa.binary(3), *flip_each_byte(rng.randbytes(3))),
        "date": make(pa.date32(), n, n + 1, -n, 2**31 - 1),
        "time": make(pa.time32("s"), n, n + 1)
        + make(pa.time32("ms"), n)
        + make(pa.time64("us"), n)
        + make(pa.time64("ns"), n, n + 1)
        + make(pa.duration("us"), n),
        "duration": [pa.array([n], pa.duration(unit)) for unit in units] + make(pa.duration("ns"), -n, n + 1),
        "timestamp": [pa.array([n], pa.timestamp(unit)) for unit in units]
        + make(pa.timestamp("ns"), large, large + 1),
        "uuid": [make_uuid(value) for value in flip_each_byte(rng.randbytes(16))[::3]],
        "json": [make_json(text) for text in ['{"a":1}', '{"a":2}', '{"b":1}', '{"a":"1"}', "[1]", "1"]],
        "list": make(pa.list_(pa.int32()), None, [], [None], [n], [n, n], [n, 0], [0, n]),
    }


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize("type_name", generate_mutations(random.Random(0)))
def test_changing_a_component_or_type_parameter_is_a_difference(write, type_name, nesting):
    arrays = generate_mutations(random.Random(f"{type_name} {nesting}"))[type_name]
    assert_all_distinct([write(NESTINGS[nesting](array)) for array in arrays])


@pytest.mark.parametrize("template", ["{}", "[{}]", "{{'a': 1, 'b': {}}}", "MAP {{'k': {}}}"])
@pytest.mark.parametrize(
    "expressions",
    [
        [f"INTERVAL '{text}'" for text in ["1 month", "5 years", "30 days", "1 day", "1 ms", "1000 hours"]],
        [f"{text}::VARIANT" for text in ["1", "2", "'1'", "[1]", "{'a': 1}", "{'a': 2}", "{'b': 1}"]],
        ["'a'::ENUM('a', 'b')", "'b'::ENUM('b', 'a')"],
    ],
    ids=["interval", "variant", "enum"],
)
def test_changing_a_duckdb_value_is_a_difference_or_an_error(write, template, expressions):
    try:
        assert_all_distinct([write(template.format(expression)) for expression in expressions])
    except (bagdiff.Error, duckdb.Error) as error:
        assert "VARIANT" in expressions[0] and "VARIANT" in str(error)


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_int96_keeps_every_year_and_nanosecond(write, nesting, use_dictionary):
    nest = NESTINGS[nesting]
    options = {"use_deprecated_int96_timestamps": True, "use_dictionary": use_dictionary}
    far_dates = pa.array([datetime(9999, 12, 31, 23, 59, 59, 999999), None, datetime(1, 1, 1)])
    # The second value is 2**64 nanoseconds after the first, to the microsecond.
    arrays = [far_dates] + [pa.array([micros], pa.timestamp("us")) for micros in (0, 2**64 // 1000)]
    arrays += [pa.array([nanos], pa.timestamp("ns")) for nanos in (-616, 1, 2)]
    paths = [write(nest(array), store_schema=False, **options) for array in arrays]
    assert_all_distinct(paths)
    assert all(is_equal(path, write(nest(array))) for path, array in zip(paths, arrays, strict=True))
    from_spark = write(nest(far_dates), SPARK_4, store_schema=False, **options)
    assert is_equal(from_spark, write(nest(far_dates.cast(pa.timestamp("us", "UTC")))))


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize(
    ("metadata", "is_int96"),
    [
        ({**SPARK_4, "org.apache.spark.legacyDateTime": ""}, False),
        ({**SPARK_4, "org.apache.spark.legacyINT96": ""}, True),
        ({"org.apache.spark.version": "2.4.8"}, False),
        ({"org.apache.spark.version": "3.0.1"}, True),
        ({"writer.date.proleptic": "false"}, False),
    ],
)
def test_hybrid_calendar_is_rejected_only_where_it_differs(write, nesting, metadata, is_int96):
    def write_value(value, data_type, metadata):
        array = NESTINGS[nesting](pa.array([value, None], data_type))
        return write(array, metadata, store_schema=False, use_deprecated_int96_timestamps=is_int96)

    cases = [(pa.timestamp("us", "UTC"), datetime(1899, 12, 31), datetime(1900, 1, 1))]
    cases += [] if is_int96 else [(pa.date32(), date(1582, 10, 14), date(1582, 10, 15))]
    for data_type, shifted, unshifted in cases:
        with pytest.raises(bagdiff.Error, match="hybrid calendar"):
            is_equal(write_value(shifted, data_type, metadata), write_value(shifted, data_type, SPARK_4))
        assert is_equal(
            write_value(unshifted, data_type, metadata), write_value(unshifted, data_type, SPARK_4)
        )


def test_uuid_and_json_columns_equal_their_text_forms(write):
    text = str(uuid.UUID(int=random.Random(1).getrandbits(128)))
    assert is_equal(write(f"'{text}'::UUID"), write(f"x\n{text}\n", suffix="csv"))
    assert is_equal(write("""'{"b": 2, "a": 1}'::JSON"""), write('{"x":{"a":1,"b":2}}\n', suffix="jsonl"))


def test_nested_values_compare_as_at_the_top_level(write):
    def write_list(value, data_type):
        return write(pa.array([[value]], pa.list_(data_type)))

    widened = struct.unpack("f", struct.pack("f", 0.1))[0]
    assert is_equal(write_list(0.1, pa.float32()), write_list(widened, pa.float64()))
    assert not is_equal(write_list(0.1, pa.float32()), write_list(0.1, pa.float64()))
    assert not is_equal(write_list(date(2024, 3, 9), pa.date32()), write_list("2024-03-09", pa.string()))


def test_geometry_is_rejected_by_name(tmp_path):
    path = tmp_path / "points.parquet"
    duckdb.sql(f"COPY (SELECT 'POINT(1 2)'::GEOMETRY AS x) TO '{path}' (GEOPARQUET_VERSION 'V2')")
    with pytest.raises(bagdiff.Error, match=r'"x".*GEOMETRY'):
        is_equal(path, path)


def test_pandas_periods_with_the_same_ordinal_differ(write):
    periods = [pd.Period("2024-01", "M"), pd.Period("1971-10-11", "D")]
    assert periods[0].ordinal == periods[1].ordinal
    assert_all_distinct([write(pd.DataFrame({"x": [period]})) for period in periods])


def test_named_range_index_is_a_column(write):
    ranges = [(1, 4, 1), (101, 104, 1), (1, 6, 2), (3, 0, -1)]
    frames = [pd.DataFrame({"v": list("abc")}, pd.RangeIndex(*bounds, name="id")) for bounds in ranges]
    frames[0].attrs = {"bounds": [float("nan")]}
    paths = [write(frame) for frame in frames]
    assert_all_distinct(paths)
    assert is_equal(paths[3], write("id,v\n3,a\n2,b\n1,c\n", suffix="csv"), key="id")


def test_range_index_continues_across_row_groups(tmp_path, write):
    frame = pd.DataFrame({"v": range(40_000)}, pd.RangeIndex(10, 80_010, 2, name="id"))
    frame.to_parquet(tmp_path / "groups.parquet", row_group_size=3000)
    frame.loc[70_000, "v"] = -1
    result = bagdiff.diff(tmp_path / "groups.parquet", write(frame.reset_index()), key="id")
    assert (result.summary.matched, result.summary.changed) == (39_999, 1)


def test_unnamed_index_is_skipped_only_if_it_numbers_the_rows(write):
    assert is_equal(write(pd.DataFrame({"v": [1, 2, 5]}, [0, 1, 4])), write("v\n1\n2\n5\n", suffix="csv"))
    for index in [["a", "b"], pd.to_datetime(["2024-01-01", "2024-03-09"])]:
        assert_all_distinct([write(pd.DataFrame({"v": values}, index)) for values in ([1, 2], [2, 1])])


@pytest.mark.parametrize("nesting", ["top level", "list"])
def test_files_with_different_types_do_not_hide_a_difference(tmp_path, nesting):
    arrays = [pa.array([1], data_type) for data_type in (pa.int64(), pa.date32(), pa.time64("us"))]
    arrays += [pa.array([1], pa.duration("us")), pa.array([1], pa.timestamp("us")), pa.array([True])]
    arrays += [pa.array([text]) for text in ("1", "true", "1970-01-02")]
    arrays += [pa.array([0.1], pa.float32()), pa.array([0.1]), pa.array([2**53 + 1]), pa.array([2.0**53])]
    for common_index, common in enumerate([pa.array([7.5]), pa.array(["seven"])]):
        directories = [tmp_path / f"{common_index}-{index}" for index in range(len(arrays))]
        for directory, array in zip(directories, arrays, strict=True):
            directory.mkdir()
            for number, part in enumerate([common, array]):
                pq.write_table(pa.table({"x": NESTINGS[nesting](part)}), directory / f"part-{number}.parquet")
        assert_all_distinct(directories)
