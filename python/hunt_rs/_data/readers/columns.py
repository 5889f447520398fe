"""Dispatches a one-dimensional source of any type to its reader."""

from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np

from hunt_rs._core import ArrowColumn

from ..column import Column
from .arrow import has_arrow_interface, read_arrow_column, read_string_columns
from .numpy import read_array
from .objects import read_sequence

_LIBRARIES = ("pandas", "polars", "pyarrow", "scipy")

type Reader = Callable[[Any, str], Column | ArrowColumn]


def get_library(value: object) -> str | None:
    """pandas, polars, pyarrow or scipy, if the class of `value` is or extends one of theirs."""
    cls: type = type(value)
    return get_class_library(cls)


def is_column(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return hasattr(value, "__len__") and not isinstance(value, (str, bytes, Mapping, Set))


def list_labels(index: Any) -> list[Any]:
    """`index.tolist()`, which is several times slower for pandas' Arrow-backed strings."""
    strings = getattr(getattr(index, "_data", None), "_pa_array", None)
    labels: list[Any] = (
        index.tolist() if strings is None or strings.null_count else strings.to_pylist()
    )
    return labels


def read_column(source: Any, label: str) -> Column:
    column = _select_reader(source.__class__)(source, label)
    return column if isinstance(column, Column) else read_string_columns([column])[0]


def read_columns(sources: Iterable[tuple[Any, str]]) -> list[Column]:
    """Reads each (source, label) pair."""
    columns: list[Any] = [
        _select_reader(source.__class__)(source, label) for source, label in sources
    ]
    unread = [index for index, column in enumerate(columns) if type(column) is ArrowColumn]
    if unread:
        strings = read_string_columns([columns[index] for index in unread])
        for index, column in zip(unread, strings, strict=True):
            columns[index] = column
    return columns


@lru_cache
def get_class_library(cls: type) -> str | None:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((name for name in packages if name in _LIBRARIES), None)


@lru_cache
def _select_reader(cls: type) -> Reader:
    if get_class_library(cls) == "pandas":
        from .pandas import read_pandas_column

        return read_pandas_column
    if has_arrow_interface(cls):
        return read_arrow_column
    return _read_array_like if hasattr(cls, "__array__") else read_sequence


def _read_array_like(source: Any, label: str) -> Column:
    array = np.asanyarray(source)
    if array.ndim != 1:
        raise ValueError(f"{label} has the shape {array.shape}. It must have one dimension.")
    return read_array(array, label)
