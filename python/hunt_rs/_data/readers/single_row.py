"""Reads a table that has one row as plain Python values, which is faster than reading columns."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .columns import get_class_library, list_labels

# A frame's row includes its unused columns, so a wider one is read by column.
_MAX_FRAME_COLUMNS = 256


def read_single_row(X: Any) -> Any:
    """The only row of `X` as a dict, a list or a 1 x n array, or None if `X` needs a `Table`."""
    cls: type = type(X)
    if cls is dict:
        return X
    if cls is np.ndarray:
        return X if X.shape[:1] == (1,) else None
    return _select_row_reader(cls)(X)


@lru_cache
def _select_row_reader(cls: type) -> Callable[[Any], Any]:
    library = get_class_library(cls)
    if library == "polars" and hasattr(cls, "to_series"):
        return _read_polars_row
    if library == "pandas" and hasattr(cls, "iloc"):
        return _read_pandas_row
    return _read_listed_row if cls is list else lambda _: None


def _read_listed_row(rows: list[Any]) -> Any:
    if len(rows) != 1:
        return None
    [row] = rows
    if type(row) in (list, tuple):
        return list(row)
    return row if type(row) is dict else None


def _read_pandas_row(X: Any) -> dict[str, Any] | None:
    """`X` is a frame, or a Series such as `frame.iloc[0]`."""
    *row_counts, column_count = X.shape
    if row_counts not in ([], [1]) or column_count > _MAX_FRAME_COLUMNS:
        return None
    names = map(str, list_labels(X.axes[-1]))
    row = dict(zip(names, X.to_numpy(object).ravel().tolist(), strict=True))
    return row if len(row) == column_count else None


def _read_polars_row(frame: Any) -> dict[str, Any] | None:
    row_count, column_count = frame.shape
    if row_count != 1 or column_count > _MAX_FRAME_COLUMNS:
        return None
    if not _has_builtin_values(frozenset(map(type, frame.dtypes))):
        return None
    return dict(zip(frame.columns, frame.row(0), strict=True))


@lru_cache
def _has_builtin_values(polars_dtypes: frozenset[type]) -> bool:
    """False for times: polars truncates nanoseconds, and panics on a year beyond Python's range."""
    prefixes = "Float", "Int", "UInt", "Boolean", "String", "Categorical", "Enum", "Null"
    return all(dtype.__name__.startswith(prefixes) for dtype in polars_dtypes)
