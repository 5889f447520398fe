"""Encodes one column as the numbers that its `FeatureSpec` prescribes for the core."""

from collections.abc import Callable
from functools import cached_property
from itertools import repeat, takewhile
from typing import Any

import numpy as np

from hunt_rs._messages import format_count, format_value, format_values
from hunt_rs._schema import NUMBER_TYPES, FeatureSpec

from .column import Array, Column, align_array, encode_booleans
from .diagnostics import check_new_spellings
from .rank_encoding import (
    build_threshold_counter,
    convert_to_floats,
    encode_ranks,
    is_exact_in_float64,
)
from .readers.columns import list_labels
from .text_patterns import is_null_marker, is_number_or_date, parse_interval

_MAX_LISTED_VALUES = 3


def encode_training_column(feature: FeatureSpec, column: Column) -> tuple[Array, Array | None]:
    """Encodes a column whose values `feature` was inferred from.

    Also returns the value of each rank if the feature is rank-encoded, and otherwise None.
    """
    if feature.kind == "continuous":
        if feature.thresholds is not None:
            return encode_ranks(column)
        return column.expand_to_rows(_view_as_numbers(column.values)), None
    if not feature.levels:  # An identifier is constant, so that no split uses it.
        return np.zeros(column.row_count, np.uint8), None
    return encode_levels(feature, column.dictionary_encode()), None


def encode_levels(feature: FeatureSpec, column: Column) -> Array:
    """Each row's code. `column` must have codes, and all its values must be in `feature.levels`."""
    keys = column.get_comparison_keys()
    if _has_same_codes(feature, column, keys):
        return _narrow_codes(column.codes, len(keys))
    codes = list(map(feature.build_level_codes().__getitem__, keys))
    return column.expand_to_rows(_narrow_codes(codes, len(feature.levels)))


class ColumnEncoder:
    """Encodes new columns for one fitted feature. Caches its lookup tables between calls."""

    def __init__(self, feature: FeatureSpec, label: str) -> None:
        self.feature = feature
        self._label = label
        self._type_family = _get_type_family(feature.value_type, feature.timezone)
        self._threshold_counters: dict[Any, Callable[[Array], Array]] = {}

    @cached_property
    def level_codes(self) -> dict[Any, int]:
        return self.feature.build_level_codes()

    def reuse_codes(self, categorical: Any) -> Array | None:
        """The codes of a pandas Categorical of exactly the feature's levels, if none is missing."""
        codes = align_array(categorical.codes)
        if not len(codes) or not self._is_level_index(categorical.dtype.categories):
            return None
        # Unsigned, as the codes from `encode_column` are, so that the columns have one type.
        return None if codes.item(codes.argmin()) < 0 else codes.view(codes.dtype.char.upper())

    def _is_level_index(self, categories: Any) -> bool:
        if len(categories) != len(self.feature.levels):
            return False
        if self.feature.value_type == "text":
            return tuple(list_labels(categories)) == self.feature.levels
        values, levels = np.asarray(categories), self._numeric_levels
        if levels is None or values.dtype.kind != levels.dtype.kind:
            return False
        return values.astype(levels.dtype, copy=False).tobytes() == levels.tobytes()

    @cached_property
    def _numeric_levels(self) -> Array | None:
        """The levels, if they are int64 or float64."""
        levels = np.array(self.feature.levels)
        kind = {"integer": "i", "float": "f"}.get(self.feature.value_type)
        return levels if levels.dtype.kind == kind else None

    def encode_column(self, column: Column, unseen_notes: list[str]) -> Array:
        """The column for the core. Appends to `unseen_notes` if it has unseen categories."""
        if not self._check_type(column):
            return np.full(column.row_count, np.nan)
        if self.feature.kind != "continuous":
            return self._encode_categories(column.dictionary_encode(), unseen_notes)
        values = _view_as_numbers(column.values)
        if self.feature.thresholds is not None:
            key = values.dtype, column.unit
            if key not in self._threshold_counters:
                self._threshold_counters[key] = build_threshold_counter(self.feature, *key)
            values = self._threshold_counters[key](values)
        elif values.dtype.kind == "O" or (
            # Missing values need floats, and rounding to nearest could cross a threshold.
            column.value_type == "integer"
            and column.has_missing()
            and not is_exact_in_float64(values)
        ):
            values = convert_to_floats(values)
        return column.expand_to_rows(values)

    def _check_type(self, column: Column) -> bool:
        """Raises if the column's type is incompatible, but returns False if it is all missing."""
        family = _get_type_family(column.value_type, column.timezone)
        if family == self._type_family:
            return True
        if self._type_family == "text and numbers" and family in ("text", "numbers"):
            return True
        if column.compute_null_mask().all():
            return False
        if self._type_family == "empty":
            return True
        column = column.dictionary_encode()
        keys = column.get_comparison_keys()
        if family == "text and numbers":
            keys = [key for key in keys if isinstance(key, str) != (self._type_family == "text")]
        elif family == "text":
            keys.sort(key=is_number_or_date)
        examples = ", ".join(format_value(column.decode_key(key)) for key in keys[:3])
        expected = "booleans" if self.feature.value_type == "boolean" else self._type_family
        raise TypeError(
            f"{self._label} contains {family} (for example {examples}), but the tree was fitted "
            f"on {expected}. Convert it to {expected}, and encode missing values as null."
        )

    def _encode_categories(self, column: Column, unseen_notes: list[str]) -> Array:
        keys, unseen_code = column.get_comparison_keys(), len(self.feature.levels)
        if _has_same_codes(self.feature, column, keys):
            return _narrow_codes(column.codes, unseen_code)
        codes = list(map(self.level_codes.get, keys, repeat(unseen_code)))
        if unseen_code in codes and self._interval_codes:
            pairs = zip(keys, codes, strict=True)
            codes = [self._interval_codes.get(parse_interval(key), code) for key, code in pairs]
        numbers = _narrow_codes(codes, unseen_code)
        if unseen_code in codes:
            is_unseen = numbers == unseen_code
            unseen_notes.append(self._format_unseen(column, np.flatnonzero(is_unseen)))
            if self.feature.kind == "ordinal":
                numbers = np.where(is_unseen, np.nan, numbers)
        markers = self._null_marker_levels
        if markers and codes and markers.isdisjoint(keys) and column.has_missing():
            rows = format_count(int(column.compute_null_mask().sum()), "row")
            unseen_notes.append(
                f"{self.feature.name!r} in {rows} (nulls, where training had the text "
                f"{format_values(sorted(markers))}: read both files with the same null values)"
            )
        return column.expand_to_rows(numbers)

    @cached_property
    def _interval_codes(self) -> dict[Any, int]:
        """Codes by the bounds of interval levels, so that "(0, 5]" matches "(0.0, 5.0]"."""
        intervals = list(takewhile(bool, map(parse_interval, self.feature.levels)))
        return {interval: code for code, interval in enumerate(intervals)}

    @cached_property
    def _null_marker_levels(self) -> frozenset[str]:
        """Levels such as "None", which pandas' CSV reader converts to null and polars' doesn't."""
        levels = () if self.feature.had_missing else self.feature.levels
        return frozenset(filter(is_null_marker, levels))

    def _format_unseen(self, column: Column, value_indices: Array) -> str:
        keys, row_count = column.get_comparison_keys(), column.count_values()[value_indices].sum()
        values = [column.decode_key(keys[index]) for index in value_indices]
        spelling_notes = check_new_spellings(self.feature, values, self._label)
        notes = [format_values(values, _MAX_LISTED_VALUES), *spelling_notes]
        effect = ", treated as missing" if self.feature.kind == "ordinal" else ""
        rows = format_count(int(row_count), "row")
        return f"{self.feature.name!r} in {rows}{effect} ({'; '.join(notes)})"


def _view_as_numbers(values: Array) -> Array:
    return encode_booleans(values) if values.dtype.kind == "b" else values


def _has_same_codes(feature: FeatureSpec, column: Column, keys: list[Any]) -> bool:
    """Whether the codes of `column`, whose comparison keys are `keys`, are those of `feature`."""
    return not feature.unit and tuple(keys) == feature.levels and not column.has_missing()


def _narrow_codes(codes: Any, max_code: int) -> Array:
    """`codes` in the narrowest dtype that converts exactly to float32, as missing values need."""
    dtype = np.uint8 if max_code < 1 << 8 else np.uint16 if max_code < 1 << 16 else np.float32
    return np.array(codes, dtype)


def _get_type_family(value_type: str, timezone: str | None) -> str:
    """Values are comparable within a family, and not across families."""
    if value_type in NUMBER_TYPES:
        return "numbers"
    if value_type in ("date", "datetime"):
        return "aware datetimes (with a time zone)" if timezone else "dates or naive datetimes"
    return {"duration": "durations", "mixed": "text and numbers"}.get(value_type, value_type)
