"""One column of any table, independent of the library that it came from."""

from collections.abc import Collection
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hunt_rs import _core
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT, decode_ticks

Array = NDArray[Any]
Floats = NDArray[np.float64]
# Integers are factorized by counting, not sorting, if their range is below this or the row count.
_MAX_COUNTING_RANGE = 1 << 16
_SMALL_SIZE = 1 << 11
_FLOAT32_NAN = np.full(1, np.nan, np.float32)


class Column(NamedTuple):
    """Either a value for each row, or the distinct values and a code for each row.

    Times are integer ticks of `unit`. Text, decimals and integers beyond 64 bits are objects, and
    always have codes, so that Python code runs once for each distinct value.
    """

    values: Array
    value_type: str
    #: Each row's index into `values`, or -1 if it is missing. Every value occurs in some row.
    codes: Array | None = None
    #: Without codes: True for each missing row, or None if there is none. Floats use NaN instead.
    null_mask: Array | None = None
    unit: str | None = None
    timezone: str | None = None
    is_categorical: bool = False
    #: All levels of an ordered categorical, in order, including those that don't occur.
    ordered_levels: Column | None = None
    #: Whether the values are the text of pandas periods.
    is_period: bool = False

    @property
    def row_count(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def has_missing(self) -> bool:
        if self.codes is not None:
            return len(self.codes) > 0 and find_minimum(self.codes) < 0
        return self.null_mask is not None or has_nan(self.values)

    def compute_null_mask(self) -> NDArray[np.bool_]:
        if self.codes is not None:
            return self.codes < 0
        return np.isnan(self.values) if self.null_mask is None else self.null_mask

    def take_rows(self, row_indices: Array) -> Column:
        if self.codes is not None:
            return self._replace(codes=self.codes[row_indices]).drop_unused_values()
        null_mask = None if self.null_mask is None else self.null_mask[row_indices]
        return self._replace(values=self.values[row_indices], null_mask=normalize_mask(null_mask))

    def count_values(self) -> Array:
        """The row count of each of `values`. The column must have codes."""
        assert self.codes is not None
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.values) + 1)[1:]

    def drop_unused_values(self) -> Column:
        assert self.codes is not None
        indices, codes = _compact_codes(self.codes, len(self.values))
        return self if indices is None else self._replace(values=self.values[indices], codes=codes)

    def dictionary_encode(self) -> Column:
        """The same column with codes."""
        if self.codes is not None:
            return self
        if self.has_missing():
            is_present = ~self.compute_null_mask()
            codes = np.full(self.row_count, -1)
            values, codes[is_present] = factorize_values(self.values[is_present])
        else:
            values, codes = factorize_values(self.values)
        return Column(values, self.value_type, codes, None, *self[4:])

    def expand_to_rows(self, numbers: Array) -> Array:
        """Maps `numbers`, one for each of `values`, to one for each row. Missing rows get NaN."""
        if self.codes is None and self.null_mask is None:
            return numbers
        if self.codes is not None and not self.has_missing():
            return take_by_code(numbers, self.codes)
        if self.codes is not None:
            return take_by_code(np.concatenate((numbers, _FLOAT32_NAN)), self.codes)
        floats = numbers.astype(np.promote_types(numbers.dtype, np.float32))
        floats[self.null_mask] = np.nan
        return floats

    def get_comparison_keys(self) -> list[Any]:
        """`values` as objects that are equal when the values are, whatever their type or unit."""
        values: list[Any] = self.values.tolist()
        return [tick * NANOSECONDS_PER_UNIT[self.unit] for tick in values] if self.unit else values

    def decode_key(self, key: Any) -> Any:
        """The Python value of one of `get_comparison_keys`."""
        if not self.unit:
            return key
        ticks = key // NANOSECONDS_PER_UNIT[self.unit]
        return decode_ticks(ticks, self.value_type, self.unit, self.timezone)

    def to_list(self) -> list[Any]:
        """Each row's value as a Python object, or None if it is missing."""
        column = self.dictionary_encode()
        assert column.codes is not None
        values = [*map(column.decode_key, column.get_comparison_keys()), None]
        return [values[code] for code in column.codes.tolist()]


def make_empty_column(row_count: int) -> Column:
    return Column(np.empty(0), "empty", np.full(row_count, -1, np.int8))


def make_object_column(values: Collection[Any], value_type: str, codes: Array) -> Column:
    if not values:
        return make_empty_column(len(codes))
    return Column(make_object_array(values), value_type, codes)


def make_categorical_column(
    categories: Column, codes: Array, ordered_levels: Column | None
) -> Column:
    """The column whose rows are the rows `codes` of `categories`, and missing for the code -1."""
    if categories.codes is not None or categories.has_missing():
        categories = categories.dictionary_encode()
        assert categories.codes is not None
        codes = take_by_code(np.append(categories.codes, np.int32(-1)), codes)
    values, value_type, _, _, unit, timezone, _, _, is_period = categories
    column = Column(
        values, value_type, codes, None, unit, timezone, True, ordered_levels, is_period
    )
    return column.drop_unused_values()


def make_object_array(values: Collection[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def factorize_values(values: Array) -> tuple[Array, Array]:
    """The distinct values, ascending, and each element's index among them."""
    if values.dtype.kind == "b":
        distinct, codes = factorize_values(encode_booleans(values).view(np.int8))
        return distinct.astype(bool), codes
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            integers = values.astype(np.int32)
        if (integers == values).all():
            distinct, codes = factorize_values(integers)
            return distinct.astype(values.dtype), codes
    if values.dtype.kind in "iu" and len(values):
        low, high = find_minimum(values), find_maximum(values)
        if high - low < max(_MAX_COUNTING_RANGE, len(values)) and high < 2**63:
            is_zero_based = low == 0 and values.dtype.kind == "i"
            offsets = values if is_zero_based else np.subtract(values, low, dtype=np.intp)
            indices, codes = _compact_codes(offsets, high - low + 1)
            distinct = np.arange(high - low + 1) if indices is None else indices
            return (distinct + low if low else distinct).astype(values.dtype, copy=False), codes
    return np.unique(values, return_inverse=True)


def _compact_codes(codes: Array, value_count: int) -> tuple[Array | None, Array]:
    """The codes that occur, or None if all do, and `codes` renumbered to index those."""
    is_used = _core.find_used_codes(align_array(codes), value_count)
    if is_used is None:
        return None, codes
    indices = is_used.nonzero()[0]
    new_codes = np.full(value_count + 1, -1, np.int32)
    new_codes[indices] = np.arange(len(indices))
    return indices, take_by_code(new_codes, codes)


def take_by_code(numbers: Array, codes: Array) -> Array:
    """`numbers.take(codes)`, without a copy of `codes` as `intp`. -1 takes the last number."""
    if len(codes) < _SMALL_SIZE:
        return numbers.take(codes)
    items = np.ascontiguousarray(align_array(numbers)).view(f"u{numbers.itemsize}")
    return _core.take_items(items, align_array(codes)).view(numbers.dtype)


def encode_booleans(values: Array) -> Array:
    """`values` as 0 and 1. NumPy reads any non-zero byte as True, and Pillow writes 255."""
    numbers = values.view(np.uint8)
    return np.minimum(numbers, 1) if numbers.size and find_maximum(numbers) > 1 else numbers


def align_array(array: Array) -> Array:
    return array if array.flags.aligned else array.copy()


def has_nan(values: Array) -> bool:
    if values.dtype.kind != "f" or not values.size:
        return False
    return isnan(find_minimum(values))


def find_minimum(values: Array) -> Any:
    """As a Python number, and NaN if there is any. `argmin` has a quarter of the call overhead."""
    return values.item(values.argmin()) if values.size < _SMALL_SIZE else values.min().item()


def find_maximum(values: Array) -> Any:
    return values.item(values.argmax()) if values.size < _SMALL_SIZE else values.max().item()


def normalize_mask(mask: Array | None) -> Array | None:
    """None in place of a mask that is all False."""
    return mask if mask is not None and mask.any() else None


def is_core_readable(array: Array) -> bool:
    """Whether the core can read `array` without a copy."""
    dtype = array.dtype
    return dtype.char in "fdbhilqBHILQ" and dtype.isnative and array.flags.aligned


def is_plain_array(source: Any) -> bool:
    """Whether `source` is an unmasked array of booleans, or of numbers that the core can read."""
    return type(source) is np.ndarray and (is_core_readable(source) or source.dtype.kind == "b")
