"""Reads NumPy arrays of any dtype."""

import numpy as np

from hunt_rs import _core

from ..column import (
    Array,
    Column,
    is_core_readable,
    make_empty_column,
    make_object_column,
    normalize_mask,
)
from .objects import get_time_type, read_objects


def read_array(array: Array, label: str, null_mask: Array | None = None) -> Column:
    """Reads a 1-D array. `null_mask` marks further rows as missing."""
    if null_mask is None and type(array) is np.ndarray and is_core_readable(array):
        return Column(array, "float" if array.dtype.kind == "f" else "integer")
    if type(array) is not np.ndarray:
        null_mask = np.ma.getmaskarray(array) if hasattr(array, "mask") else null_mask
        array = np.asarray(array)
    kind, null_mask = array.dtype.kind, normalize_mask(null_mask)
    if kind in "iuf" and array.itemsize <= 8:
        if not is_core_readable(array):
            array = array.astype(np.float32 if array.dtype.char == "e" else array.dtype.type)
        if kind != "f":
            return Column(array, "integer", None, null_mask)
        return Column(array if null_mask is None else np.where(null_mask, np.nan, array), "float")
    if kind == "b":
        return Column(array, "boolean", None, null_mask)
    if kind in "Mm":
        return _read_times(array, label, null_mask)
    if kind not in "OUSTf":
        raise TypeError(f"{label} has the dtype {array.dtype}. Convert it to numbers or text.")
    if kind in "US":
        return _read_strings(array, null_mask)
    objects = array.astype(object, copy=False)
    if null_mask is not None:
        objects = np.where(null_mask, np.array(None), objects)
    return read_objects(objects, label)


def _read_strings(array: Array, null_mask: Array | None) -> Column:
    array = np.ascontiguousarray(array, None if array.itemsize else "U1")
    codes, items = _core.factorize_fixed_width(array.view(np.uint8), array.itemsize)
    values = np.frombuffer(b"".join(items), array.dtype).tolist()
    if array.dtype.kind == "S":
        values = [value.decode("utf-8", "backslashreplace") for value in values]
    if null_mask is None:
        return make_object_column(values, "text", codes)
    column = make_object_column(values, "text", np.where(null_mask, -1, codes))
    return make_empty_column(len(array)) if null_mask.all() else column.drop_unused_values()


def _read_times(array: Array, label: str, null_mask: Array | None) -> Column:
    value_type, unit = get_time_type(array.dtype, label)
    array = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False)
    null_mask = np.isnat(array) if null_mask is None else null_mask | np.isnat(array)
    return Column(array.view(np.int64), value_type, None, normalize_mask(null_mask), unit)
