"""Reads pandas' array types. pandas' own Arrow export isn't used, because it needs pyarrow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hunt_rs._core import ArrowColumn
from hunt_rs._schema.times import get_timezone_name

from ..column import Column, align_array, is_plain_array, make_categorical_column
from .arrow import read_arrow_column, read_string_columns
from .numbers import MAX_COPIED_ROWS, NumberArrays, select_plain_arrays
from .numpy import read_array

_MASKED_ARRAY_CLASSES = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
# `DataFrame.take` has the overhead of reading many columns, and more for each internal block.
_MIN_SELECTED_COLUMNS = 128
_MAX_BLOCK_COUNT = 16


def read_pandas_numbers(
    frame: Any, get_source: Callable[[int], Any], indices: Sequence[int]
) -> NumberArrays:
    """The `NumberReader` of a frame."""
    if len(indices) >= _MIN_SELECTED_COLUMNS and len(frame) <= MAX_COPIED_ROWS:
        block_count = getattr(getattr(frame, "_mgr", None), "nblocks", frame.shape[1])
        if block_count <= _MAX_BLOCK_COUNT and is_plain_array(first := get_source(indices[0])):
            selected = frame.take(indices, axis=1)
            if selected.dtypes.tolist().count(first.dtype) == len(indices):
                arrays: NumberArrays = align_array(selected.to_numpy().T)
                return arrays
    return select_plain_arrays(get_source, indices)


def read_pandas_column(source: Any, label: str) -> Column | ArrowColumn:
    """Reads a Series, Index or extension array. The result is as for `read_arrow_column`."""
    dtype = source.dtype
    if isinstance(dtype, np.dtype):
        return read_array(np.asarray(source), label)
    array = getattr(source, "array", source)
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _read_categories(dtype.categories, label)
        return make_categorical_column(
            categories, array.codes, categories if dtype.ordered else None
        )
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return read_arrow_column(array.__arrow_array__(), label)
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants = read_array(array.tz_convert(None).to_numpy(), label)
        return instants._replace(timezone=get_timezone_name(dtype.tz))
    if isinstance(array, _MASKED_ARRAY_CLASSES):
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return read_array(values, label, array.isna())
    return read_array(np.asarray(array), label)


def _read_categories(categories: Any, label: str) -> Column:
    if isinstance(categories.dtype, (pd.IntervalDtype, pd.PeriodDtype)):
        categories = categories.astype(str)
    column = read_pandas_column(categories, label)
    return column if isinstance(column, Column) else read_string_columns([column])[0]
