"""Reads SciPy's sparse arrays and matrices. The input is never modified or made dense."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hunt_rs import _core

from ..column import Array

_COMPRESSED_CLASSES = {"csr": sparse.csr_array, "csc": sparse.csc_array}
# The core predicts from CSC by expanding the used columns. Transposing one entry takes as long as
# expanding this many values.
_VALUES_PER_TRANSPOSED_ENTRY = 16


class SparseMatrix:
    """A sparse X. Its index arrays are validated before SciPy's kernels, which trust them, run."""

    def __init__(self, X: Any) -> None:
        if X.dtype.kind not in "biuf":
            raise TypeError(f"X is sparse, with the dtype {X.dtype}. Convert it to real numbers.")
        self._source = X
        self.dtype: np.dtype[Any] = X.dtype

    @cached_property
    def csc(self) -> Any:
        """The matrix by columns, in its own dtype, with sorted indices and no duplicates."""
        return self._convert_format("csc")

    def get_prediction_block(self, used_column_count: int) -> Any:
        """The matrix in the format from which the core predicts fastest."""
        X, row_count = self._source, self._source.shape[0]
        if X.format == "csr" and _is_core_block(X):
            return X  # That kernel validates the indices and sums duplicates.
        is_by_column = X.format == "csc" and (
            used_column_count * row_count
            <= _VALUES_PER_TRANSPOSED_ENTRY * (len(X.data) + row_count)
        )
        return to_core_block(self.csc if is_by_column else self._convert_format("csr"))

    def read_column(self, index: int) -> Array:
        csc = self.csc
        entries = slice(csc.indptr[index], csc.indptr[index + 1])
        values = np.zeros(csc.shape[0], csc.dtype)
        values[csc.indices[entries]] = csc.data[entries]
        return values

    def _convert_format(self, format: str) -> Any:
        X = self._source
        if _is_canonical(X):
            X = copy(X)
            X.has_canonical_format = True
            return X.asformat(format)
        if X.format in ("lil", "dok"):
            X = X.tocoo() if X.format == "dok" else X.tocsr()
        _check_indices(X)
        converted = X.asformat(format)
        # A new object over the same arrays, whose cached flags can't be stale.
        arrays = converted.data, converted.indices, converted.indptr
        matrix = _COMPRESSED_CLASSES[format](arrays, shape=X.shape)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix


def to_core_block(matrix: Any) -> Any:
    """A CSR or CSC matrix with contiguous arrays and float values."""
    if _is_core_block(matrix):
        return matrix
    dtype = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
    index_dtype = np.result_type(matrix.indices, matrix.indptr)
    block = copy(matrix)
    block.data = np.require(matrix.data, dtype, ("C", "A"))
    block.indices = np.require(matrix.indices, index_dtype, ("C", "A"))
    block.indptr = np.require(matrix.indptr, index_dtype, ("C", "A"))
    return block


def replace_columns(csc: Any, columns: dict[int, Array]) -> Any:
    """`csc` with other values in the columns whose indices are the keys of `columns`."""
    if not columns:
        return csc
    values, rows, entry_counts, start = [], [], np.diff(csc.indptr, prepend=0), 0
    for index, column in sorted(columns.items()):
        retained, nonzero_rows = slice(start, csc.indptr[index]), np.flatnonzero(column)
        values += [csc.data[retained], column[nonzero_rows]]
        rows += [csc.indices[retained], nonzero_rows]
        entry_counts[index + 1], start = len(nonzero_rows), csc.indptr[index + 1]
    data = np.concatenate([*values, csc.data[start:]], dtype=np.float64)
    indices = np.concatenate([*rows, csc.indices[start:]])
    return sparse.csc_array((data, indices, entry_counts.cumsum()), shape=csc.shape)


def find_columns_with(csc: Any, is_selected: Array) -> list[int]:
    """The indices of the columns that have an entry for which `is_selected` is True."""
    columns = np.searchsorted(csc.indptr, np.flatnonzero(is_selected), "right") - 1
    indices: list[int] = np.unique(columns).tolist()
    return indices


def _is_core_block(X: Any) -> bool:
    return X.data.dtype in (np.float32, np.float64) and _has_core_layout(X)


def _has_core_layout(X: Any) -> bool:
    arrays = X.data, X.indices, X.indptr
    return (
        X.indices.dtype in (np.int32, np.int64)
        and X.indices.dtype == X.indptr.dtype
        and all(a.ndim == 1 and a.flags.c_contiguous and a.flags.aligned for a in arrays)
    )


def _is_canonical(X: Any) -> bool:
    """Whether `X` is a valid CSR or CSC matrix with sorted indices and no duplicates."""
    if X.format not in _COMPRESSED_CLASSES or not _has_core_layout(X):
        return False
    major_size, minor_size = X.shape if X.format == "csr" else X.shape[::-1]
    has_valid_lengths = len(X.indptr) == major_size + 1 and len(X.data) == len(X.indices)
    return has_valid_lengths and _core.has_canonical_indices(X.indices, X.indptr, minor_size)


def _check_indices(X: Any) -> None:
    if X.format == "coo":
        for name, indices, size in zip(("row", "col"), X.coords, X.shape, strict=True):
            _check_array(indices.shape == X.data.shape, name, "as many elements as X.data")
            _check_range(name, indices, size)
    elif X.format in ("csr", "csc", "bsr"):
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1)).tolist()
        major_size, minor_size = shape[::-1] if X.format == "csc" else shape
        indptr, capacity = X.indptr, min(len(X.indices), len(X.data))
        _check_array(indptr.shape == (major_size + 1,), "indptr", f"{major_size + 1:,} elements")
        _check_range("indptr", indptr, capacity + 1)
        is_ascending = indptr[0] == 0 and (indptr[:-1] <= indptr[1:]).all()
        _check_array(is_ascending, "indptr", "offsets that start at 0 and never decrease")
        _check_range("indices", X.indices[: indptr[-1]], minor_size)


def _check_range(name: str, indices: Array, size: int) -> None:
    _check_array(indices.dtype.kind == "i" and indices.ndim == 1, name, "signed integers")
    low, high = (indices.min(), indices.max()) if indices.size else (0, -1)
    expected = f"values from 0 to {size - 1:,}, but has {low if low < 0 else high:,}"
    _check_array(low >= 0 and high < size, name, expected)


def _check_array(is_valid: Any, name: str, expected: str) -> None:
    if not is_valid:
        raise ValueError(f"The sparse X is corrupt: X.{name} must have {expected}. Rebuild it.")
