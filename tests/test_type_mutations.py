"""For every supported type, a change to one component of a value or of its type is a difference.

Each mutator returns a random value followed by its mutations. Every container is applied to each of them.
Set BAGDIFF_TRIALS for more seeds.
"""

import math
import os
from collections import namedtuple
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bagdiff

TRIAL_COUNT = int(os.environ.get("BAGDIFF_TRIALS", 1))
TIME_FIELDS = {"hour": 22, "minute": 58, "second": 58, "microsecond": 999_998}
DATE_FIELDS = {"year": 2200, "month": 11, "day": 27}
Point = namedtuple("Point", "x y")
SwappedPoint = namedtuple("SwappedPoint", "y x")


def mutate_fields(rng, make_value, maximums):
    fields = {name: rng.randint(1700 if name == "year" else 1, maximum) for name, maximum in maximums.items()}
    return [make_value(**fields), *(make_value(**fields | {name: fields[name] + 1}) for name in fields)]


def mutate_integer(rng, bit_count, make_value=int):
    """Flips the lowest bit of every byte, and the highest bit."""
    value = rng.getrandbits(bit_count)
    bits = {*range(0, bit_count, 8), bit_count - 1}
    return [make_value(value), *(make_value(value ^ 1 << bit) for bit in sorted(bits))]


def mutate_float(rng, float_type):
    value = float_type(rng.uniform(1, 2))
    neighbors = [float_type(np.nextafter(value, float_type(limit))) for limit in (0, 3)]
    return [value, *neighbors, -value, value + value, float_type(math.inf), float_type(math.nan)]


def mutate_text(rng):
    text = "".join(rng.choices("abcé김", k=rng.randint(2, 40))) + "z"
    return [text, text[1:], text[:-1], text.upper(), text + " ", text + "\0", f"\0{text}", ""]


def mutate_decimal(rng):
    units = rng.randrange(10**20, 10**21)
    return [Decimal(text) for text in (f"{units}e-4", f"{units + 1}e-4", f"-{units}e-4", f"{units}e-3")]


def mutate_datetime(rng, zone=None):
    return mutate_fields(rng, lambda **fields: datetime(**fields, tzinfo=zone), DATE_FIELDS | TIME_FIELDS)


def mutate_zone(rng):
    value = mutate_datetime(rng, timezone.utc)[0]
    offsets = [timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1), timedelta(microseconds=1)]
    return [value, value.replace(tzinfo=None), *(value.replace(tzinfo=timezone(it)) for it in offsets)]


def mutate_fold(rng):
    value = datetime(2024, 10, 27, 2, rng.randrange(60), tzinfo=ZoneInfo("Europe/Berlin"))
    return [value, value.replace(fold=1)]


def mutate_timedelta(rng):
    values = mutate_fields(rng, timedelta, {"days": 9999, "seconds": 86_398, "microseconds": 999_998})
    return [*values, -values[0]]


def mutate_numpy_temporal(rng, make_value):
    count = rng.randrange(1, 10**4)
    units = ["us", "ms", "s", "m", "h", "D", "W", "10ns"]
    return [make_value(count, "ns"), make_value(count + 1, "ns"), *(make_value(count, it) for it in units)]


def mutate_type(rng):
    """The same count as each type. Whole floats and decimals are omitted, because they equal the integer."""
    count = rng.randrange(1, 10)
    values = [count, str(count), str(count).encode(), [count], {"1": count}, UUID(int=count), None, True]
    values += [timedelta(seconds=count), time(second=count), datetime(1970, 1, 1, 0, 0, count)]
    values += [date(1970, 1, 1 + count), f"00:00:0{count}", f"1970-01-{1 + count:02}", f"[{count}]"]
    rng.shuffle(values)
    return values


def mutate_list(rng):
    a, b = rng.sample(range(100), 2)
    return [[a, [b]], [[b], a], [[a], b], [a, b], [[a, b]], [a, [b], None], [a, [b, b]], [a, [b], []], [a]]


def mutate_dict(rng):
    a, b = rng.sample(range(100), 2)
    return [
        {"x": a, "y": b},
        {"x": b, "y": a},
        {"x": a, "z": b},
        {"x": a},
        {"x": a, "y": None},
        {"x": {"y": b}},
    ]


def mutate_array(rng):
    array = np.array(rng.sample(range(100), 6))
    return [array.reshape(2, 3), array.reshape(3, 2), array, array.reshape(2, 3) + np.eye(2, 3, dtype=int)]


def make_mutator(function, *arguments):
    return lambda rng: function(rng, *arguments)


SCALAR_MUTATORS = {
    "bool": lambda rng: rng.sample([True, False], 2),
    "int": make_mutator(mutate_integer, 63),
    "float": make_mutator(mutate_float, float),
    "decimal": mutate_decimal,
    "str": mutate_text,
    "bytes": lambda rng: [text.encode() for text in mutate_text(rng)],
    "date": make_mutator(mutate_fields, date, DATE_FIELDS),
    "time": make_mutator(mutate_fields, time, TIME_FIELDS),
    "datetime": mutate_datetime,
    "aware-datetime": make_mutator(mutate_datetime, timezone.utc),
    "timedelta": mutate_timedelta,
}
OBJECT_MUTATORS = SCALAR_MUTATORS | {
    "big-int": make_mutator(mutate_integer, 136),
    "bytearray": lambda rng: [bytearray(text.encode()) for text in mutate_text(rng)],
    "uuid": make_mutator(mutate_integer, 128, lambda value: UUID(int=value)),
    "zone": mutate_zone,
    "fold": mutate_fold,
    "type": mutate_type,
    "list": mutate_list,
    "dict": mutate_dict,
    "namedtuple": lambda rng: [Point(1, 2), Point(1, 3), Point(3, 2), SwappedPoint(1, 2)],
    "numpy.bool": lambda rng: [np.True_, np.False_, np.int8(1)],
    "numpy.uint64": make_mutator(mutate_integer, 64, np.uint64),
    "numpy.float16": make_mutator(mutate_float, np.float16),
    "numpy.float32": make_mutator(mutate_float, np.float32),
    "numpy.float64": make_mutator(mutate_float, np.float64),
    "numpy.str": lambda rng: [np.str_(text + ".") for text in mutate_text(rng)],
    "numpy.datetime64": make_mutator(mutate_numpy_temporal, np.datetime64),
    "numpy.timedelta64": make_mutator(mutate_numpy_temporal, np.timedelta64),
    "numpy.ndarray": mutate_array,
    "pandas.Timestamp": make_mutator(mutate_integer, 62, pd.Timestamp),
    "pandas.Timedelta": make_mutator(mutate_integer, 62, pd.Timedelta),
}


def make_object_series(*cells):
    array = np.empty(len(cells), dtype=object)
    for index, cell in enumerate(cells):
        array[index] = cell
    return pd.Series(array, dtype=object)


OBJECT_CONTAINERS = {
    "list": lambda value: [value, "other"],
    "iterator": lambda value: iter([(0, value)]),
    "dict-row": lambda value: [{"id": 0, "value": value}],
    "nested-list": lambda value: [{"value": [value]}],
    "nested-dict": lambda value: [{"value": {"a": [{"b": value}]}}],
    "pandas-column": lambda value: pd.DataFrame({"id": [0], "value": make_object_series(value)}),
    "pandas-mixed-column": lambda value: make_object_series(date(2024, 1, 1), 1.5, value),
    "pandas-nested": lambda value: make_object_series([value]),
    "polars-object": lambda value: pl.Series([object(), value], dtype=pl.Object)[1:],
}


def assert_mutations_differ(mutator, make_input):
    for trial in range(TRIAL_COUNT):
        value, *mutations = mutator(Random(trial))
        expected = make_input(value)
        if isinstance(expected, Iterator):
            expected = list(expected)
        bagdiff.assert_equal(make_input(value), expected)
        for mutation in mutations:
            assert not bagdiff.diff(make_input(mutation), expected).equal, (value, mutation)


@pytest.mark.parametrize("container", OBJECT_CONTAINERS)
@pytest.mark.parametrize("type_name", OBJECT_MUTATORS)
def test_mutated_object_differs(type_name, container):
    assert_mutations_differ(OBJECT_MUTATORS[type_name], OBJECT_CONTAINERS[container])


INTEGER_TYPES = [
    (f"{prefix}Int{bits}", bits - (not prefix)) for prefix in ("", "U") for bits in (8, 16, 32, 64)
]
PANDAS_MUTATORS = {
    **{name: make_mutator(mutate_integer, bits) for name, bits in INTEGER_TYPES},
    **{name.lower(): make_mutator(mutate_integer, bits) for name, bits in INTEGER_TYPES},
    **{
        name: OBJECT_MUTATORS[f"numpy.{name.lower()}"]
        for name in ["float32", "float64", "Float32", "Float64"]
    },
    **dict.fromkeys(["bool", "boolean"], SCALAR_MUTATORS["bool"]),
    **dict.fromkeys(["string[python]", "string[pyarrow]"], mutate_text),
    "Sparse[int64]": SCALAR_MUTATORS["int"],
    "datetime64[ns]": OBJECT_MUTATORS["pandas.Timestamp"],
    "datetime64[us, Asia/Seoul]": SCALAR_MUTATORS["aware-datetime"],
    "timedelta64[ns]": OBJECT_MUTATORS["pandas.Timedelta"],
}
PANDAS_CONTAINERS = {
    "series": lambda series: series,
    "frame": lambda series: series.to_frame("value"),
    "mixed-frame": lambda series: pd.DataFrame({"value": series, "other": make_object_series([])}),
    "index": lambda series: pd.Series([0], index=pd.Index(series, name="value")),
    "categories": lambda series: series.astype("category"),
}


@pytest.mark.parametrize("container", PANDAS_CONTAINERS)
@pytest.mark.parametrize("dtype", PANDAS_MUTATORS)
def test_mutated_pandas_value_differs(dtype, container):
    wrap = PANDAS_CONTAINERS[container]
    assert_mutations_differ(PANDAS_MUTATORS[dtype], lambda value: wrap(pd.Series([value], dtype=dtype)))


POLARS_MUTATORS = {
    **{getattr(pl, name): make_mutator(mutate_integer, bits) for name, bits in INTEGER_TYPES},
    pl.Boolean: SCALAR_MUTATORS["bool"],
    pl.Float32: OBJECT_MUTATORS["numpy.float32"],
    pl.Float64: SCALAR_MUTATORS["float"],
    pl.Decimal(38, 4): mutate_decimal,
    pl.String: mutate_text,
    pl.Categorical: mutate_text,
    pl.Enum(["a", "b"]): lambda rng: ["a", "b", None],
    pl.Binary: SCALAR_MUTATORS["bytes"],
    pl.Date: SCALAR_MUTATORS["date"],
    pl.Time: SCALAR_MUTATORS["time"],
    pl.Datetime("us"): mutate_datetime,
    pl.Datetime("ns", "UTC"): make_mutator(mutate_integer, 62),
    pl.Duration("ns"): make_mutator(mutate_integer, 62),
}
POLARS_CONTAINERS = {
    "series": lambda series: series,
    "lazy-frame": lambda series: series.to_frame().lazy(),
    "list": lambda series: series.implode(),
    "array": lambda series: series.reshape((1, 1)),
    "struct": lambda series: series.to_frame().select(pl.struct("value")),
}


@pytest.mark.parametrize("container", POLARS_CONTAINERS)
@pytest.mark.parametrize("dtype", POLARS_MUTATORS, ids=str)
def test_mutated_polars_value_differs(dtype, container):
    wrap = POLARS_CONTAINERS[container]
    assert_mutations_differ(POLARS_MUTATORS[dtype], lambda value: wrap(pl.Series("value", [value], dtype)))


@pytest.mark.parametrize(("dtype", "bit_count"), [(pl.Int128, 127), (pl.UInt128, 128)], ids=str)
def test_mutated_128_bit_integer_differs(dtype, bit_count):
    mutator = make_mutator(mutate_integer, bit_count)
    assert_mutations_differ(mutator, lambda value: pl.DataFrame({"value": pl.Series([value], dtype=dtype)}))


def make_pandas_variants():
    """The stored count 7 under each type parameter."""
    count, units = np.array([7]), ["s", "ms", "us", "ns"]
    variants = [pd.Series(count.astype(f"{kind}8[{unit}]")) for kind in "Mm" for unit in units]
    variants += [variants[0].dt.tz_localize(zone) for zone in ("UTC", "Asia/Seoul")]
    variants += [
        pd.Series(pd.PeriodIndex.from_ordinals(count, freq=it)) for it in ("D", "M", "Q", "Q-JAN", "2D")
    ]
    variants += [pd.Series([pd.Interval(0, 7, closed)]) for closed in ("left", "right", "both", "neither")]
    variants += [pd.Series([pd.Interval(1, 7)]), pd.Series([pd.Interval(0, 8)]), pd.Series(count)]
    return variants


def make_polars_variants():
    dtypes = [make_type(unit) for make_type in (pl.Datetime, pl.Duration) for unit in ("ms", "us", "ns")]
    dtypes += [pl.Datetime("ms", "UTC"), pl.Date, pl.Time, pl.String, pl.Int64]
    return [pl.Series("value", [7]).cast(dtype) for dtype in dtypes]


def is_equal_or_none(left, right):
    """Returns `None` if a type is rejected."""
    try:
        return bagdiff.diff(left, right).equal
    except TypeError:
        return None


@pytest.mark.parametrize(
    ("make_variants", "wrap"),
    [
        *(
            pytest.param(make_pandas_variants, it, id=f"pandas-{name}")
            for name, it in PANDAS_CONTAINERS.items()
        ),
        *(
            pytest.param(make_polars_variants, it, id=f"polars-{name}")
            for name, it in POLARS_CONTAINERS.items()
        ),
    ],
)
def test_mutated_type_parameter_differs_or_is_rejected(make_variants, wrap):
    inputs = [wrap(variant) for variant in make_variants()]
    for index, left in enumerate(inputs):
        assert is_equal_or_none(left, left) is not False, left
        for right in inputs[:index]:
            assert not is_equal_or_none(left, right), (left, right)


@pytest.mark.parametrize("type_name", SCALAR_MUTATORS)
def test_object_equals_its_arrow_value_at_any_depth(type_name):
    value = SCALAR_MUTATORS[type_name](Random(0))[0]
    for cell in value, [value], {"a": [value]}:
        table = pa.table({"value": [cell]})
        bagdiff.assert_equal([{"value": cell}], table)
        result = bagdiff.diff(pd.DataFrame({"value": make_object_series(cell)}), table)
        assert result.both.to_pylist() == [{"value": cell}]
