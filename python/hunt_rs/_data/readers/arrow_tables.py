"""Reads many numeric columns of a polars or pyarrow table, with one export if it is short."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hunt_rs._core import ArrowColumn

from .numbers import MAX_COPIED_ROWS, NumberArrays

# Selecting columns has the overhead of exporting about this many on their own.
_MIN_SELECTED_COLUMNS = 4
# Of other dtypes, some take time for each row to export, and some can't be exported.
_POLARS_NUMBER_DTYPES = frozenset(
    ["Boolean", "Float32", "Float64"]
    + [f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)]
)


def read_pyarrow_numbers(table: Any, indices: Sequence[int]) -> NumberArrays:
    """The `NumberReader` of a Table or RecordBatch."""
    if len(indices) >= _MIN_SELECTED_COLUMNS and table.num_rows <= MAX_COPIED_ROWS:
        # After an error, `read_arrow_column` reads each column, and reports any that it can't.
        with suppress(TypeError, ValueError):
            return _read_struct(ArrowColumn(table.select(indices)))
    return [None] * len(indices)


def read_polars_numbers(frame: Any, names: list[str], indices: Sequence[int]) -> NumberArrays:
    """The `NumberReader` of a polars frame whose columns are `names`."""
    dtypes = frame.dtypes
    numeric = [index for index in indices if type(dtypes[index]).__name__ in _POLARS_NUMBER_DTYPES]
    arrays = _read_polars_columns(frame, names, numeric)
    if len(numeric) == len(indices):
        return arrays
    return list(map(dict(zip(numeric, arrays, strict=True)).get, indices))


def _read_polars_columns(frame: Any, names: list[str], indices: list[int]) -> NumberArrays:
    if len(indices) >= _MIN_SELECTED_COLUMNS and frame.height <= MAX_COPIED_ROWS:
        selected = frame[:, list(map(names.__getitem__, indices))]
        # Several chunks, like `to_numpy`, need polars' thread pool, which hangs after a fork.
        if max(selected.n_chunks("all")) == 1:
            return _read_struct(ArrowColumn(selected))
    return [ArrowColumn(frame.to_series(index)).read_numbers() for index in indices]


def _read_struct(struct: ArrowColumn) -> NumberArrays:
    matrix = struct.read_matrix()
    if matrix is not None:
        return matrix
    # The type of a column that has only nulls depends on its source.
    return [c.read_numbers() if c.null_count < len(c) else None for c in struct.split_fields()]
