"""The fast path for one row of built-in values, where building columns would dominate the time."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import date, datetime, timedelta
from math import nan
from operator import call
from typing import Any

import numpy as np

from hunt_rs._schema import FeatureSpec, Schema
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT, to_nanoseconds

from .encoding import ColumnEncoder

_BUILTIN_CLASSES = frozenset((str, int, float, bool))
_FLOAT_CLASSES = frozenset((float, np.float64))
_EXACT_DTYPES = frozenset(map(np.dtype, "fdbhiBHI"))
_MAX_EXACT_INTEGER = 2**53

type ValueEncoder = Callable[[Any], float]


class _SlowPathError(Exception):
    """The row needs `TableEncoder`, which also produces the errors and warnings."""


class RowEncoder:
    """Encodes the used features of a dict, a list or a 1 x n array. Any other input gives None."""

    def __init__(self, schema: Schema, encoders: dict[int, ColumnEncoder]) -> None:
        """`encoders` has the encoder of each used feature, by index."""
        self._shape = (1, len(schema.features))
        self._used_features = list(encoders)
        self._used_indices = np.array(self._used_features, np.intp)
        self._used_names = [encoder.feature.name for encoder in encoders.values()]
        self._generated_names = None if schema.has_names else {f.name for f in schema.features}
        self._value_encoders = list(map(_build_value_encoder, encoders.values()))
        self._is_numeric = all(encode is _encode_number for encode in self._value_encoders)

    def encode_row(self, X: Any) -> list[float] | None:
        """The row as `route_row` takes it."""
        try:
            values = self.get_values(X)
            if values is None or (self._is_numeric and _has_exact_floats(X, values)):
                return values
            return list(map(call, self._value_encoders, values, strict=True))
        except KeyError, _SlowPathError:
            return None

    def get_values(self, X: Any) -> list[Any] | None:
        """The row's values of the used features. Raises KeyError if a dict lacks one."""
        if type(X) is np.ndarray and X.shape == self._shape and X.dtype.kind in "iufbOU":
            values: list[Any] = X.take(self._used_indices).tolist()
            return values
        if type(X) not in (dict, list) or not self._used_features:
            return None
        if type(X) is dict:
            if self._generated_names is None or self._generated_names.issubset(X):
                return list(map(X.__getitem__, self._used_names))
            X = list(X.values())
        return list(map(X.__getitem__, self._used_features)) if len(X) == self._shape[1] else None


def _has_exact_floats(X: Any, values: list[Any]) -> bool:
    """Whether `values`, which are from the row `X`, convert to floats without rounding."""
    return (
        X.dtype in _EXACT_DTYPES
        if type(X) is np.ndarray
        else _FLOAT_CLASSES.issuperset(map(type, values))
    )


def _build_value_encoder(encoder: ColumnEncoder) -> ValueEncoder:
    feature = encoder.feature
    if feature.kind == "continuous":
        return _encode_number if feature.thresholds is None else _build_rank_encoder(feature)
    codes = {} if feature.unit else encoder.level_codes
    return lambda value: (
        codes[value] if type(value) in _BUILTIN_CLASSES and value == value else _encode_null(value)
    )


def _build_rank_encoder(feature: FeatureSpec) -> ValueEncoder:
    thresholds = feature.thresholds or ()
    if not feature.unit:
        return lambda v: bisect_left(thresholds, v) if type(v) is int else _encode_null(v)
    nanoseconds = [ticks * NANOSECONDS_PER_UNIT[feature.unit] for ticks in thresholds]
    classes = (timedelta,) if feature.value_type == "duration" else (date, datetime)
    is_naive = feature.timezone is None

    def encode_time(value: Any) -> float:
        if type(value) in classes and (getattr(value, "tzinfo", None) is None) == is_naive:
            return bisect_left(nanoseconds, to_nanoseconds(value))
        return _encode_null(value)

    return encode_time


def _encode_number(value: Any) -> float:
    if isinstance(value, float):
        return value
    return value if type(value) is int and abs(value) <= _MAX_EXACT_INTEGER else _encode_null(value)


def _encode_null(value: Any) -> float:
    if value is None or (type(value) is float and value != value):
        return nan
    raise _SlowPathError
