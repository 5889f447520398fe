"""Reads sequences of Python objects. The column's type is inferred from the values."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._messages import format_value
from hunt_rs._schema.times import (
    NANOSECONDS_PER_UNIT,
    TIME_TYPES,
    get_supported_unit,
    get_timezone_name,
    to_nanoseconds,
)

from ..column import (
    Array,
    Column,
    align_array,
    has_nan,
    make_empty_column,
    make_object_array,
    make_object_column,
    normalize_mask,
    take_by_code,
)
from .numbers import NumberArrays

_VALUE_TYPE_BY_CLASS: list[tuple[Any, str]] = [
    (str, "text"),
    (bool | np.bool_, "boolean"),
    (timedelta | np.timedelta64, "duration"),  # np.timedelta64 is a subclass of np.integer.
    (int | np.integer, "integer"),
    (float | np.floating, "float"),
    (Decimal, "decimal"),
    (datetime | np.datetime64, "datetime"),
    (date, "date"),
]
_NULL_CLASS_NAMES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


def read_object_numbers(rows: Any, indices: Sequence[int]) -> NumberArrays:
    """The `NumberReader` of an aligned 2-D object array, or of a sequence of lists and tuples."""
    numbers, value_types = _core.convert_number_columns(rows, indices)
    if set(value_types) == {"float"}:
        return numbers
    if set(value_types) == {"integer"} and not has_nan(numbers):
        return numbers.astype(np.int64)
    arrays: list[Array | None] = list(numbers)
    for position, value_type in enumerate(value_types):
        if value_type != "float":
            is_complete = value_type == "integer" and not has_nan(numbers[position])
            arrays[position] = numbers[position].astype(np.int64) if is_complete else None
    return arrays


def read_sequence(values: Collection[Any], label: str) -> Column:
    return read_objects(make_object_array(values), label)


def read_objects(objects: Array, label: str) -> Column:
    objects = align_array(objects)
    numbers = _read_builtin_numbers(objects)
    if numbers is not None:
        return numbers
    try:
        codes, values = _core.factorize_objects(objects)
    except TypeError as error:
        for value in objects:
            _get_value_type(value, label)
        raise TypeError(f"{label} can't be read: {error}. Replace that value.") from error
    classes = set(map(type, values))
    if classes == {str}:
        return make_object_column(values, "text", codes)
    types = [_get_value_type(value, label) for value in values]
    if "datetime" in types and any(map(_is_in_repeated_hour, objects)):
        instants = [v.astimezone(UTC) if _is_in_repeated_hour(v) else v for v in objects]
        return read_sequence(instants, label)
    present = [value for value, value_type in zip(values, types, strict=True) if value_type]
    if not present:
        return make_empty_column(len(objects))
    if len(present) < len(values):
        is_present = np.array([value_type is not None for value_type in types])
        codes = take_by_code(
            np.where(is_present, np.cumsum(is_present, dtype=np.int32) - 1, -1), codes
        )
    is_period = any(cls.__name__ == "Period" for cls in classes)
    column = _unify_types(present, set(filter(None, types)), label)
    return column._replace(codes=codes, is_period=is_period)


def get_time_type(dtype: np.dtype[Any], label: str) -> tuple[str, str]:
    """The value type and unit of a datetime64 or timedelta64 dtype."""
    unit = get_supported_unit(dtype)
    if unit is None:
        raise TypeError(f"{label} has the dtype {dtype}. Use a unit from days to ns.")
    return "duration" if dtype.kind == "m" else "date" if unit == "D" else "datetime", unit


def _make_integer_array(integers: list[int]) -> Array:
    try:
        return np.array(integers, np.int64)
    except OverflowError:
        return make_object_array(integers)


def _is_in_repeated_hour(value: Any) -> bool:
    """Python compares two datetimes that differ only in `fold` as equal."""
    return isinstance(value, datetime) and value.fold == 1 and value.tzinfo not in (None, UTC)


def _read_builtin_numbers(objects: Array) -> Column | None:
    """Converts int, float and None without factorizing, since most values may be distinct."""
    numbers, [value_type] = _core.convert_number_columns(objects[:, np.newaxis], [0])
    if value_type != "integer":
        return Column(numbers[0], "float") if value_type else None
    null_mask = normalize_mask(np.isnan(numbers[0]))
    integers = numbers[0] if null_mask is None else np.where(null_mask, 0, numbers[0])
    return Column(integers.astype(np.int64), "integer", None, null_mask)


@lru_cache
def _get_class_value_type(cls: type) -> str | None:
    if cls.__name__ in _NULL_CLASS_NAMES:
        return "null"
    if cls.__module__.startswith("pandas") and cls.__name__ in ("Interval", "Period"):
        return "text"  # As in a categorical of them, so that one of its rows matches.
    return next((name for bases, name in _VALUE_TYPE_BY_CLASS if issubclass(cls, bases)), None)


def _get_value_type(value: Any, label: str) -> str | None:
    """One of `VALUE_TYPES`, or None if `value` is missing."""
    cls: type = type(value)
    value_type = _get_class_value_type(cls)
    if value_type is None:
        raise TypeError(
            f"{label} contains {format_value(value)}, of type {cls.__name__}. Each value of that "
            "argument must be a string, number, boolean, date, datetime or duration: "
            "convert or drop the column."
        )
    if value_type == "null" or (value.is_nan() if value_type == "decimal" else value != value):
        return None
    if cls in (np.datetime64, np.timedelta64):
        return get_time_type(value.dtype, label)[0]
    return value_type


def _unify_types(values: list[Any], types: set[str], label: str) -> Column:
    """Converts `values`, none of which is missing, to one type."""
    if not types.isdisjoint(TIME_TYPES):
        return _unify_times(values, types, label)
    if "text" not in types:
        return _unify_numbers(values, types)
    values = [_to_text(v) if _get_value_type(v, label) == "text" else v for v in values]
    non_strings = [value for value in values if not isinstance(value, str)]
    numbers = iter(_unify_numbers(non_strings, types - {"text"}).get_comparison_keys())
    builtins = [value if isinstance(value, str) else next(numbers) for value in values]
    return Column(make_object_array(builtins), "mixed" if non_strings else "text")


def _to_text(value: Any) -> str:
    return str.__str__(value) if isinstance(value, str) else str(value)


def _unify_numbers(values: list[Any], types: set[str]) -> Column:
    if types == {"boolean"}:
        return Column(np.array(values, bool), "boolean")
    if types <= {"boolean", "integer"}:
        return Column(_make_integer_array(list(map(int, values))), "integer")
    if "decimal" not in types and all(map(_is_exact_float, values)):
        return Column(np.array(values, np.float64), "float")
    return Column(make_object_array(list(map(_to_decimal, values))), "decimal")


def _is_exact_float(number: Any) -> bool:
    if isinstance(number, float | np.floating):
        return bool(float(number) == number)
    return abs(int(number)) <= 2**53


def _to_decimal(number: Any) -> Decimal:
    if isinstance(number, Decimal):
        return number
    if isinstance(number, float | np.floating) and not (np.isfinite(number) and number % 1 == 0):
        return Decimal(str(number))
    return Decimal(int(number))


def _unify_times(values: list[Any], types: set[str], label: str) -> Column:
    if len(types) > 1 and types != {"date", "datetime"}:
        examples = {_get_value_type(value, label): value for value in reversed(values)}
        listed = " and ".join(f"{name} ({format_value(value)})" for name, value in examples.items())
        raise TypeError(
            f"{label} mixes {listed}. Convert it to one type, and encode missing values as null."
        )
    zones = [getattr(value, "tzinfo", None) for value in values]
    if 0 < zones.count(None) < len(zones):
        raise TypeError(f"{label} mixes naive and aware datetimes. Give them all a time zone.")
    zone_names = {get_timezone_name(zone) for zone in zones if zone is not None}
    timezone = "UTC" if len(zone_names) > 1 else next(iter(zone_names), None)
    nanoseconds = list(map(to_nanoseconds, values))
    value_type = "datetime" if len(types) > 1 else next(iter(types))
    unit = "D" if value_type == "date" else "ns" if any(ns % 1000 for ns in nanoseconds) else "us"
    ticks = _make_integer_array([ns // NANOSECONDS_PER_UNIT[unit] for ns in nanoseconds])
    return Column(ticks, value_type, unit=unit, timezone=timezone)
