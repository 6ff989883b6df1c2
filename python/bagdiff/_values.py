"""The allowlist of cell types, beyond the built-in ones that the native module reads directly.

The native module imports this one, and calls `get_converter` once for each class in an input.
"""

import operator
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias
from uuid import UUID

Converter: TypeAlias = Callable[[Any], Any]


class UnsupportedValueError(Exception):
    """A value cannot be compared. The message is a predicate whose subject is the value's location."""


class TemporalValue(NamedTuple):
    """A value whose range or precision may exceed that of the `datetime` module."""

    kind: Literal["date", "datetime", "instant", "duration"]
    seconds: int
    nanoseconds: int


_NANOSECONDS_PER_UNIT = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
    "D": 86_400 * 10**9,
    "W": 7 * 86_400 * 10**9,
}

_BASE_CONVERTERS: dict[type, Converter] = {
    str: str.__str__,
    int: int.__index__,
    float: float.__float__,
    bytes: lambda value: bytes(memoryview(value)),
    bytearray: lambda value: bytes(memoryview(value)),
    Decimal: Decimal,
    UUID: lambda value: UUID(int=value.int),
    datetime: lambda value: datetime.combine(datetime.date(value), datetime.timetz(value)),
    date: lambda value: date.fromordinal(date.toordinal(value)),
    time: lambda value: datetime.combine(date.min, value).timetz(),
    timedelta: timedelta.__pos__,
    tuple: lambda value: tuple(tuple.__iter__(value)),
    list: list.copy,
    dict: lambda value: dict(dict.items(value)),
}
"""Copy an instance of a subclass into its base class, bypassing the methods that the subclass overrides."""


def get_type_name(cls: type) -> str:
    """Returns the qualified name of `cls`."""
    return cls.__qualname__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__qualname__}"


def get_converter(cls: type, is_row: bool) -> Converter:
    """Returns a function from an instance of `cls` to a built-in value or a `TemporalValue`.

    The function raises `UnsupportedValueError` rather than discard information. With `is_row`, the instance
    is a row of a table, whose column order is irrelevant.
    """
    if converter := _get_numpy_converter(cls) or _get_pandas_converter(cls):
        return converter
    if cls is Counter or (is_row and cls is OrderedDict):
        return dict
    if cls is OrderedDict:
        return partial(
            _reject_value, "pass dict(...) to ignore its order, or list(....items()) to compare it"
        )
    if get_type_name(cls) == "pyspark.sql.types.Row":
        return _convert_spark_row
    base = next((base for base in _BASE_CONVERTERS if issubclass(cls, base)), None)
    if base is None:
        if issubclass(cls, Enum):
            return partial(_reject_value, "pass its .name or .value")
        if hasattr(cls, "__dataclass_fields__"):
            return partial(_reject_value, "pass dataclasses.asdict(...)")
        supported = "str, bytes, numbers, None, dates, times, UUIDs, tuples, lists and dicts"
        return partial(_reject_value, f"the supported types are {supported}")

    subclasses = [it for it in cls.__mro__ if it not in base.__mro__]
    if cls.__eq__ is not base.__eq__:
        return partial(_reject_value, f"it overrides __eq__, so convert it to {base.__name__}")
    if issubclass(cls, Enum):
        return _BASE_CONVERTERS[base]
    if any({*vars(it).get("__slots__", ())} - {"__dict__", "__weakref__"} for it in subclasses):
        return partial(_reject_value, f"it has attributes of its own, so convert it to {base.__name__}")
    converter = _convert_named_tuple if base is tuple and hasattr(cls, "_fields") else _BASE_CONVERTERS[base]
    return partial(_convert_stateless, base, converter) if cls.__dictoffset__ else converter


def _reject_value(hint: str, value: object) -> NoReturn:
    raise UnsupportedValueError(
        f"has the type {get_type_name(type(value))}, which cannot be compared; {hint}"
    )


def _convert_stateless(base: type, converter: Converter, value: Any) -> Any:
    # A dict that exposes its items as attributes is its own `__dict__`.
    if value.__dict__ and value.__dict__ is not value:
        _reject_value(f"it has attributes of its own, so convert it to {base.__name__}", value)
    return converter(value)


def _convert_named_tuple(value: Any, names: Any = None) -> dict[str, Any]:
    fields = dict(zip(names or value._fields, value, strict=False))
    if len(fields) != len(value):
        _reject_value("it does not have a distinct name for each field, so convert it to tuple", value)
    return fields


def _convert_spark_row(row: Any) -> Any:
    names = vars(row).get("__fields__")
    return _convert_named_tuple(row, names) if names else tuple(row)


def convert_numpy_array(array: Any) -> list[Any]:
    """Returns the items along the first axis of `array`, copied without loss of precision."""
    if array.ndim > 1:
        return [convert_numpy_array(row) for row in array]
    if names := array.dtype.names:
        columns = [convert_numpy_array(array[name]) for name in names]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    # `tolist` turns a float32 into a float64, and a nanosecond timestamp into an int.
    items: list[Any] = (
        array.tolist() if array.dtype.kind in "biuOSTU" or array.dtype == float else list(array)
    )
    return items


def _get_numpy_converter(cls: type) -> Converter | None:
    numpy = sys.modules.get("numpy")
    if numpy is None or cls.__module__ != "numpy":
        return None
    if cls is numpy.ndarray:
        return lambda array: convert_numpy_array(array) if array.ndim else convert_numpy_array(array[None])[0]
    if cls in (numpy.datetime64, numpy.timedelta64):
        return _convert_numpy_temporal
    if issubclass(cls, numpy.integer):
        return operator.index
    converters: dict[type, Converter] = {
        numpy.bool_: bool,
        numpy.float16: numpy.float32,
        numpy.float64: float,
        numpy.str_: str.__str__,
        numpy.bytes_: _BASE_CONVERTERS[bytes],
    }
    return converters.get(cls)


def _convert_numpy_temporal(value: Any) -> TemporalValue | None:
    numpy = sys.modules["numpy"]
    if numpy.isnat(value):
        return None
    unit, multiplier = numpy.datetime_data(value.dtype)
    if unit not in _NANOSECONDS_PER_UNIT:
        _reject_value(f"its unit is {unit!r}, so cast it to one of {', '.join(_NANOSECONDS_PER_UNIT)}", value)
    seconds, nanoseconds = divmod(int(value.view("i8")) * multiplier * _NANOSECONDS_PER_UNIT[unit], 10**9)
    if abs(seconds) >= 2**63:
        _reject_value("it exceeds 2**63 seconds", value)
    if value.dtype.kind == "m":
        return TemporalValue("duration", seconds, nanoseconds)
    return TemporalValue("date" if unit in "DW" else "datetime", seconds, nanoseconds)


def _get_pandas_converter(cls: type) -> Converter | None:
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return None
    if cls in (type(pandas.NA), type(pandas.NaT)):
        return lambda _: None
    return _convert_pandas_temporal if cls in (pandas.Timestamp, pandas.Timedelta) else None


def _convert_pandas_temporal(value: Any) -> TemporalValue:
    seconds, nanoseconds = divmod(value.asm8.view("i8").item() * _NANOSECONDS_PER_UNIT[value.unit], 10**9)
    if isinstance(value, timedelta):
        return TemporalValue("duration", seconds, nanoseconds)
    return TemporalValue("datetime" if value.tzinfo is None else "instant", seconds, nanoseconds)
