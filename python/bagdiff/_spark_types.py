"""Converts Spark DataFrames to and from the columns that `mapInArrow` can transfer."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import (
    ArrayType,
    BinaryType,
    DataType,
    MapType,
    StringType,
    StructField,
    StructType,
    YearMonthIntervalType,
)

# PyArrow has no array class for year-month intervals, so they are transferred as the bytes of their canonical
# literal. Unlike a number or a string, those equal no count of months and are changed by no loose rule.
_INTERVAL_CASTS = (YearMonthIntervalType(), StringType(), BinaryType())


def _replace_intervals(data_type: DataType, replacement: DataType) -> DataType:
    if isinstance(data_type, ArrayType):
        return ArrayType(_replace_intervals(data_type.elementType, replacement), data_type.containsNull)
    if isinstance(data_type, MapType):
        key, value = (_replace_intervals(it, replacement) for it in (data_type.keyType, data_type.valueType))
        return MapType(key, value, data_type.valueContainsNull)
    if isinstance(data_type, StructType):
        return StructType([_copy_field(it, it.name, replacement) for it in data_type])
    return replacement if isinstance(data_type, YearMonthIntervalType) else data_type


def _copy_field(field: StructField, name: str, interval_type: DataType) -> StructField:
    return StructField(
        name, _replace_intervals(field.dataType, interval_type), field.nullable, field.metadata
    )


def _cast_intervals(column: Column, data_type: DataType, steps: Sequence[DataType | None]) -> Column:
    """Casts the intervals of `data_type` to each of `steps` in turn. `None` stands for their own types."""
    if _replace_intervals(data_type, BinaryType()) != data_type:
        for step in steps:
            target = StructField("target", _replace_intervals(data_type, step) if step else data_type)
            # Outside ANSI mode, Spark refuses a cast from strings to elements that are not nullable.
            column = column.cast(StructType([target]).toNullable()[0].dataType)
    return column


def make_transfer_schema(fields: Sequence[StructField]) -> StructType:
    """Returns the transferred form of `fields`. Its names are unique and need no quoting."""
    return StructType([_copy_field(field, f"c{index}", BinaryType()) for index, field in enumerate(fields)])


def encode_columns(frame: DataFrame) -> DataFrame:
    """Converts `frame` to its `make_transfer_schema`."""
    names = make_transfer_schema(frame.schema.fields).names
    renamed = frame.toDF(*names)
    columns = [_cast_intervals(renamed[it.name], it.dataType, _INTERVAL_CASTS) for it in renamed.schema]
    return renamed.select(columns).toDF(*names)


def decode_columns(frame: DataFrame, fields: Sequence[StructField]) -> list[Column]:
    """Returns the columns of the transferred `frame`, with the names and types of `fields`."""
    steps = (StringType(), YearMonthIntervalType(), None)
    return [
        _cast_intervals(frame[index], it.dataType, steps).alias(it.name) for index, it in enumerate(fields)
    ]
