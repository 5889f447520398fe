"""The interface for reading many numeric columns at once, without a `Column` for each."""

from collections.abc import Callable, Sequence
from typing import Any

from ..column import Array, is_plain_array

#: For each column, an array for which `is_plain_array` is true, with NaN for null; or None if it
#: needs a `Column`, as integers with nulls do. Arrays of one dtype may be the rows of a 2-D array.
type NumberArrays = Array | list[Array | None]
#: Reads the columns at some indices.
type NumberReader = Callable[[Sequence[int]], NumberArrays]

# A `NumberReader` copies columns into one array only if that is faster than reading each in place.
MAX_COPIED_ROWS = 2048


def select_plain_arrays(get_source: Callable[[int], Any], indices: Sequence[int]) -> NumberArrays:
    """The `NumberReader` of a table whose columns may be NumPy arrays."""
    return [a if is_plain_array(a) and a.ndim == 1 else None for a in map(get_source, indices)]
