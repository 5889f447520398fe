"""Merges columns, and counts of their values, across partitions whose types may differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pandas.util import hash_array

from hunt_rs._data.column import Array, Column, factorize_values, normalize_mask
from hunt_rs._data.readers.objects import read_sequence
from hunt_rs._data.readers.table import Table
from hunt_rs._messages import format_values
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT

#: The maximum number of distinct values that is counted in one column.
MAX_COUNTED_VALUES = 250_000


def concatenate_columns(columns: Sequence[Column], label: str) -> Column:
    """The rows of all `columns`. One that has only missing values doesn't affect the type."""
    typed = [column for column in columns if not column.compute_null_mask().all()]
    first = typed[0] if typed else next((c for c in columns if c.row_count), columns[0])
    if all(column.codes is None and has_equal_type(column, first) for column in columns):
        values, null_mask = np.concatenate([column.values for column in columns]), None
        if first.values.dtype.kind != "f":
            null_mask = normalize_mask(np.concatenate([c.compute_null_mask() for c in columns]))
        return first._replace(values=values, null_mask=null_mask)
    encoded = [column.dictionary_encode() for column in columns]
    typed = [column for column in encoded if len(column.values)]
    distinct = _concatenate_values(typed, label) if typed else first.dictionary_encode()
    assert distinct.codes is not None
    codes, start = [], 0
    for column in encoded:
        assert column.codes is not None
        new_codes = np.append(distinct.codes[start : start + len(column.values)], np.intp(-1))
        codes.append(new_codes.take(column.codes))
        start += len(column.values)
    return distinct._replace(
        codes=np.concatenate(codes),
        is_categorical=any(column.is_categorical for column in typed or columns),
        is_period=any(column.is_period for column in typed),
        ordered_levels=_merge_ordered_levels(typed or columns, label),
    )


def make_table(names: list[str] | None, columns: list[Column]) -> Table:
    row_count = columns[0].row_count if columns else 0
    return Table(row_count, len(columns), names, columns.__getitem__, columns=columns)


def has_equal_type(a: Column, b: Column) -> bool:
    return a.values.dtype == b.values.dtype and _get_type_key(a) == _get_type_key(b)


def _get_type_key(column: Column) -> tuple[str, str | None, str | None]:
    return column.value_type, column.unit, column.timezone


def _concatenate_values(columns: Sequence[Column], label: str) -> Column:
    """A column with codes, whose rows are the `values` of each of `columns`."""
    types, arrays = {c.value_type for c in columns}, [c.values for c in columns]
    timezones = {column.timezone for column in columns}
    is_uniform = len(timezones) == 1 and (len(types) == 1 or types == {"integer", "float"})
    if not is_uniform or any(array.dtype.kind == "O" for array in arrays):
        values = [c.decode_key(key) for c in columns for key in c.get_comparison_keys()]
        return read_sequence(values, label).dictionary_encode()
    unit = min(
        (c.unit for c in columns if c.unit), key=NANOSECONDS_PER_UNIT.__getitem__, default=None
    )
    if unit:
        tick = NANOSECONDS_PER_UNIT[unit]
        arrays = [c.values * (NANOSECONDS_PER_UNIT[c.unit or unit] // tick) for c in columns]
    distinct, codes = factorize_values(np.concatenate(arrays))
    value_type = "float" if distinct.dtype.kind == "f" else columns[0].value_type
    return Column(distinct, value_type, codes, None, unit, columns[0].timezone)


def _merge_ordered_levels(columns: Sequence[Column], label: str) -> Column | None:
    """The longest list of ordered levels, of which each other list must be a subsequence."""
    candidates = [c.ordered_levels for c in columns if c.ordered_levels is not None]
    if not candidates:
        return None
    longest = max(candidates, key=lambda levels: levels.row_count)
    all_levels = longest.to_list()
    for levels in map(Column.to_list, candidates):
        remaining = iter(all_levels)
        if not all(level in remaining for level in levels):
            raise ValueError(
                f"{label} has the ordered categories {format_values(all_levels, 8)} in one "
                f"partition, and {format_values(levels, 8)} in another. Give every partition the "
                "same categories, with .cat.set_categories."
            )
    return longest


class ValueCounts(NamedTuple):
    """The distinct values of a column, and the number of rows that have each."""

    #: Has one row for each of its values, in their order.
    distinct: Column
    counts: Array
    #: Only the values with the lowest hashes remain. They are a uniform sample of all values.
    is_truncated: bool = False

    def to_column(self, row_count: int, missing_count: int) -> Column:
        """A column for inference, which has the values and counts of one of `row_count` rows."""
        codes = np.arange(-int(missing_count > 0), len(self.counts))
        column = _CountedColumn(*self.distinct._replace(codes=codes))
        column.counts = self.counts
        column.total_count = row_count
        if self.is_truncated:
            column.total_count = int(self.counts.sum()) * row_count // (row_count - missing_count)
        return column


class _CountedColumn(Column):
    counts: Array
    total_count: int

    @property
    def row_count(self) -> int:
        return getattr(self, "total_count", len(self.values))  # `_replace` drops the attributes.

    def count_values(self) -> Array:
        return self.counts


def count_values(column: Column) -> ValueCounts:
    column = column.dictionary_encode()
    return _make_value_counts(column, column.count_values(), False)


def merge_value_counts(parts: Sequence[ValueCounts], label: str) -> ValueCounts:
    column = concatenate_columns([part.distinct for part in parts], label)
    assert column.codes is not None
    weights = np.concatenate([part.counts for part in parts])
    counts = np.bincount(column.codes, weights, len(column.values)).astype(np.int64)
    return _make_value_counts(column, counts, any(part.is_truncated for part in parts))


def _make_value_counts(column: Column, counts: Array, is_truncated: bool) -> ValueCounts:
    values: Any = column.values
    if len(values) > MAX_COUNTED_VALUES:
        hashes = hash_array(values, categorize=False)
        indices = np.argpartition(hashes, MAX_COUNTED_VALUES)[:MAX_COUNTED_VALUES]
        values, counts, is_truncated = values[indices], counts[indices], True
    distinct = column._replace(values=values, codes=np.arange(len(values)))
    return ValueCounts(distinct, counts, is_truncated)
