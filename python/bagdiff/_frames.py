"""The allowlist of inputs, and their conversion to the forms that the native module reads.

No data frame library is required, so each is looked up in `sys.modules`. The native module imports this one.
"""

import re
import sys
from collections import UserString, deque
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any, NamedTuple

from bagdiff._values import convert_numpy_array, get_type_name

_FRAME_ATTRIBUTES = ("__dataframe__", "columns", "dtypes", "iloc")
_WRAPPER_ATTRIBUTES = ("iloc", "to_native")
"""Identify pandas look-alikes and wrappers, whose Arrow export coerces objects or omits the index."""


class PreparedFrame(NamedTuple):
    """Arrow data, and the columns that have no lossless Arrow export."""

    stream: Any
    """An object with `__arrow_c_stream__`. It has a null column in place of each of `object_columns`."""
    object_columns: Sequence[tuple[int, list[Any]]] = ()
    """The index and the cells of each column of Python objects."""
    is_series: bool = False
    """The single column of `stream` is a list rather than a table."""
    nan_is_null: bool = False
    """NaN marks a missing value in `object_columns`."""
    snapshot: Any = None
    """Must outlive `stream`: while it exists, pandas copies the shared buffers before it writes to them."""


def prepare_input(name: str, data: Any, include_series_index: bool) -> PreparedFrame | Any:
    """Returns `data` as a `PreparedFrame`, a list of records or an iterator over records.

    Raises a `TypeError` that begins with `name` if the type of `data` is not supported.
    """
    if _is_instance(data, "pandas", "DataFrame", "Series", "Index"):
        return _prepare_pandas(data, include_series_index)
    if _is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        return _prepare_pandas(sys.modules["pandas"].Series(data, copy=True), False)
    if _is_instance(data, "polars", "DataFrame", "LazyFrame", "Series"):
        return _prepare_polars(name, data)
    if _is_instance(data, "pyarrow", "Array"):
        return PreparedFrame(sys.modules["pyarrow"].chunked_array([data]))
    if _is_instance(data, "duckdb", "DuckDBPyRelation"):
        return _prepare_duckdb(name, data)

    numpy, cls = sys.modules.get("numpy"), type(data)
    if numpy and cls in (numpy.ndarray, numpy.recarray, numpy.memmap) and data.ndim > 0:
        return convert_numpy_array(data)
    if hasattr(data, "__arrow_c_stream__") and not any(hasattr(cls, it) for it in _WRAPPER_ATTRIBUTES):
        return PreparedFrame(data)
    if isinstance(data, Mapping):
        hint = ", whose values would be lost; pass its .items(), .keys() or .elements()"
    elif isinstance(data, bytes | bytearray | memoryview | UserString):
        hint = ""
    elif any(hasattr(cls, it) for it in (*_FRAME_ATTRIBUTES, *_WRAPPER_ATTRIBUTES)):
        hint = "; convert it to a pandas, Polars or PyArrow table, or to a list of rows"
    elif isinstance(data, Set | ValuesView | range | list | tuple | deque):
        return list(data)
    elif isinstance(data, Sequence | Iterator):
        return iter(data)
    else:
        hint = "; if iterating over it yields its records, pass iter(...)" if hasattr(cls, "__iter__") else ""
    raise TypeError(
        f"{name} must be a path, a sequence, set or iterator of records, a pandas or Polars frame, a NumPy "
        f"array or an Arrow stream, got {get_type_name(cls)}{hint}"
    )


def _is_instance(data: Any, module_name: str, *class_names: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in class_names))


def _prepare_pandas(data: Any, include_series_index: bool) -> PreparedFrame:
    """Converts column by column, because the export of a whole frame coerces object columns."""
    import pandas
    import pyarrow

    if isinstance(data, pandas.Index):
        is_multi_index = isinstance(data, pandas.MultiIndex)
        data = data.to_frame(index=False, allow_duplicates=True) if is_multi_index else pandas.Series(data)
    # Copy-on-write, which makes a shallow copy a snapshot, is unconditional from pandas 3.
    snapshot = data.copy(deep=int(pandas.__version__.split(".")[0]) < 3)
    if isinstance(snapshot, pandas.DataFrame):
        columns = list(snapshot.items())
        columns = _list_index_columns(snapshot.index, columns) + columns
        is_series = False
    else:
        columns = _list_index_columns(snapshot.index, []) if include_series_index else []
        is_series = not columns
        columns.append(("value" if snapshot.name is None else snapshot.name, snapshot))

    arrays, object_columns = [], []
    for index, (_, column) in enumerate(columns):
        array = _convert_pandas_column(column)
        if isinstance(array, list):
            object_columns.append((index, array))
            array = pyarrow.nulls(len(snapshot))
        arrays.append(array)
    # The extra column preserves the row count of a frame that has no columns.
    names = [*(str(name) for name, _ in columns), ""]
    table = pyarrow.Table.from_arrays([*arrays, pyarrow.nulls(len(snapshot))], names)
    return PreparedFrame(table.remove_column(len(arrays)), object_columns, is_series, True, snapshot)


def _list_index_columns(index: Any, columns: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Returns the name and values of each level of `index` that holds data and is not one of `columns`."""
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        return []  # Row numbers.
    levels = []
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name is None:
            levels.append(("index" if index.nlevels == 1 else f"level_{level}", values))
        elif not any(name == other and _is_same_column(values, column) for other, column in columns):
            levels.append((name, values))
    return levels


def _is_same_column(level: Any, column: Any) -> bool:
    """Returns whether `level` repeats `column`, as it does after `set_index(drop=False)`."""
    if level.dtype != column.dtype:
        return False
    if level.dtype == object:
        # `equals` would accept `1` for `True`.
        return all(type(a) is type(b) for a, b in zip(level, column, strict=True)) and level.equals(
            type(level)(column, dtype=object)
        )
    return bool(level.array.equals(column.array))


def _convert_pandas_column(column: Any) -> Any:
    """Converts a Series or Index to an Arrow array if that is lossless, and otherwise to a list."""
    import numpy
    import pandas
    import pyarrow

    dtype = column.dtype
    if isinstance(dtype, pandas.SparseDtype):
        return _convert_pandas_column(pandas.Series(column.array.to_dense()))
    if isinstance(dtype, pandas.CategoricalDtype):
        categories, codes = _convert_pandas_column(dtype.categories), column.array.codes
        if isinstance(categories, list):
            if not all(type(category) is str for category in categories):
                return numpy.asarray(column, dtype=object).tolist()
            categories = pyarrow.array(categories, pyarrow.large_string())
        elif isinstance(categories, pyarrow.ChunkedArray):
            categories = categories.combine_chunks()
        if isinstance(categories.type, pyarrow.BaseExtensionType):
            return categories.take(pyarrow.array(codes, mask=codes < 0))
        indices = pyarrow.array(codes, mask=codes < 0)
        return pyarrow.DictionaryArray.from_arrays(indices, categories, ordered=bool(dtype.ordered))
    if not isinstance(dtype, numpy.dtype):
        has_export = isinstance(dtype, pandas.DatetimeTZDtype) or hasattr(column.array, "__arrow_array__")
        return pyarrow.array(column) if has_export else list(column)
    if dtype.kind in "biufmM" and dtype.itemsize <= 8 and dtype.isnative:
        return pyarrow.array(column)
    cells = convert_numpy_array(column.to_numpy())
    return pyarrow.array(cells) if _is_vector_column(cells) else cells


def _is_vector_column(cells: list[Any]) -> bool:
    """Returns whether `cells` are numeric vectors of one dtype, which PyArrow copies without coercion."""
    ndarray = sys.modules["numpy"].ndarray
    vectors = (cell for cell in cells if cell is not None)
    first = next(vectors, None)
    if first is None or type(first) is not ndarray or first.ndim != 1:
        return False
    dtype = first.dtype
    is_numeric = dtype.kind in "iuf" and dtype.itemsize <= 8 and dtype.isnative
    return is_numeric and all(type(it) is ndarray and it.ndim == 1 and it.dtype == dtype for it in vectors)


def _prepare_polars(name: str, data: Any) -> PreparedFrame:
    import polars

    if isinstance(data, polars.LazyFrame):
        data = data.collect()
    is_series = isinstance(data, polars.Series)
    frame = data.to_frame() if is_series else data
    object_columns = []
    for index, (column_name, dtype) in enumerate(frame.schema.items()):
        if _has_arrow_type(dtype):
            continue
        if dtype.is_nested():
            raise TypeError(
                f"{name}: column {column_name!r} has the type {dtype}, which cannot be compared; "
                "cast its 128-bit integers to Decimal or String"
            )
        object_columns.append((index, frame.to_series(index).to_list()))
        frame = frame.with_columns(polars.repeat(None, frame.height, eager=True).alias(column_name))
    return PreparedFrame(frame, object_columns, is_series) if object_columns else PreparedFrame(data)


def _has_arrow_type(dtype: Any) -> bool:
    """Polars exports an `Object` as its address, and 128-bit integers in a format of its own."""
    children = [field.dtype for field in getattr(dtype, "fields", ())]
    children += [getattr(dtype, it) for it in ("inner", "key", "value") if hasattr(dtype, it)]
    is_private = dtype.base_type().__name__ in ("Object", "Int128", "UInt128")
    return not is_private and all(map(_has_arrow_type, children))


def _prepare_duckdb(name: str, relation: Any) -> PreparedFrame:
    for column_name, column_type in zip(relation.columns, relation.types, strict=True):
        # The Arrow export omits a time's offset, wraps UHUGEINT to a signed integer and makes BIT a blob.
        if re.search(r"\b(TIME WITH TIME ZONE|UHUGEINT|BIT)\b", str(column_type)):
            raise TypeError(
                f"{name}: column {column_name!r} has the type {column_type}, which cannot be compared; "
                "cast it to VARCHAR"
            )
    return PreparedFrame(relation)
