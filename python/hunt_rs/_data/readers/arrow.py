"""Reads any object with the Arrow PyCapsule interface. The core imports the buffers."""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._core import ArrowColumn

from ..column import Column, make_categorical_column, make_empty_column, make_object_column
from .objects import read_sequence

_EXPORT_METHODS = ("__arrow_c_stream__", "__arrow_c_array__")


@lru_cache
def has_arrow_interface(cls: type) -> bool:
    return cls is ArrowColumn or any(hasattr(cls, method) for method in _EXPORT_METHODS)


def read_arrow_column(source: Any, label: str) -> Column | ArrowColumn:
    """Returns a string column unread, so that `read_string_columns` can read many in parallel."""
    column = _import_column(source)
    if column is None:
        return _read_as_objects(source, source.dtype, label)
    value_type = column.value_type
    if value_type == "text":
        return column
    # A polars column keeps its dtype in the schema when all its values are null.
    if column.null_count == len(column) and (value_type == "other" or not hasattr(source, "dtype")):
        return make_empty_column(len(column))
    match value_type:
        case "float":
            return Column(column.read_values(), "float")
        case "decimal":
            codes, numbers = column.factorize_decimals()
            return make_object_column(list(map(Decimal, numbers)), "decimal", codes)
        case "dictionary":
            return _read_dictionary(column, label)
        case "struct" | "other":
            return _read_as_objects(source, column.type_name, label)
    values, null_mask = column.read_values(), column.read_null_mask()
    return Column(values, value_type, None, null_mask, column.unit, column.timezone)


def read_string_columns(columns: Sequence[ArrowColumn]) -> list[Column]:
    factorized = _core.factorize_strings(columns)
    return [make_object_column(values, "text", codes) for codes, values in factorized]


def _import_column(source: Any) -> ArrowColumn | None:
    """None for a polars dtype whose export is outside the Arrow specification: Int128 or Null."""
    try:
        return source if type(source) is ArrowColumn else ArrowColumn(source)
    except TypeError, ValueError:
        if hasattr(source, "dtype"):
            return None
        raise


def _read_as_objects(source: Any, type_name: object, label: str) -> Column:
    """Reads a type that only the source's own library can convert."""
    to_list = getattr(source, "to_pylist", None) or getattr(source, "to_list", None)
    if to_list is None:
        raise TypeError(
            f"{label} has the Arrow type {type_name}. Cast it to a numeric, string, boolean, "
            "date, timestamp or duration type, or drop the column."
        )
    return read_sequence(to_list(), label)


def _read_dictionary(column: ArrowColumn, label: str) -> Column:
    codes, dictionaries, lengths = column.read_dictionary()
    categories = read_arrow_column(dictionaries, label)
    if not isinstance(categories, Column):
        [categories] = read_string_columns([categories])
    categories = categories.dictionary_encode()
    ordered_levels = _find_common_order(categories, lengths) if column.is_ordered else None
    return make_categorical_column(categories, codes, ordered_levels)


def _find_common_order(categories: Column, lengths: list[int]) -> Column | None:
    """The longest of the concatenated dictionaries, if every other one is a subsequence of it.

    Otherwise the dictionaries don't define one order, and the column is nominal.
    """
    assert categories.codes is not None
    dictionaries = np.split(categories.codes, list(accumulate(lengths[:-1])))
    orders = [dict.fromkeys(codes[codes >= 0].tolist()) for codes in dictionaries]
    longest = max(orders, key=len)
    if any([code for code in longest if code in order] != list(order) for order in orders):
        return None
    return categories._replace(codes=np.fromiter(longest, np.intp))
