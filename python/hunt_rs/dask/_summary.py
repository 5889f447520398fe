"""The first pass: each partition's size, types and extreme values."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from hunt_rs._data.column import Array, Column, Floats
from hunt_rs._data.diagnostics import find_summary_rows
from hunt_rs._data.target import read_as_floats
from hunt_rs._messages import (
    emit_warning,
    format_column_label,
    format_count,
    format_target_label,
    format_values,
)

from ._columns import concatenate_columns, make_table
from ._partitions import RawPartition
from ._scheduler import Scheduler, make_task

MAX_ROW_COUNT = 2**31 - 1
_SUMMABLE_TYPES = ("integer", "float", "decimal")
_FILLER_ROW_COUNT = 8
_END_FRACTION = 0.15


class _PartitionSummary(NamedTuple):
    #: The partition with only its first and last rows.
    ends: RawPartition
    row_count: int
    prototypes: list[Column]
    missing_counts: Array
    sums: Floats
    max_weight: float


class TableSummary(NamedTuple):
    """Lists by column have the features, and then the target."""

    names: list[str] | None
    input_names: list[str] | None
    target_name: str
    labels: list[str]
    #: By partition.
    row_counts: list[int]
    #: A few rows of each column, which have its type and its extreme values.
    prototypes: list[Column]
    missing_counts: list[int]
    max_weight: float


def summarize_table(
    scheduler: Scheduler, partitions: list[Delayed]
) -> tuple[TableSummary, list[Delayed]]:
    """Also returns `partitions`, without a first or last row that totals all the others."""
    tasks = [make_task(_summarize_partition, partition) for partition in partitions]
    summaries = scheduler.compute_tasks(tasks, _END_FRACTION)
    nonempty = [index for index, summary in enumerate(summaries) if summary.row_count]
    if not nonempty:
        raise ValueError("X has 0 rows, apart from any wholly empty ones. Pass at least one.")
    first = summaries[nonempty[0]].ends
    for index in nonempty:
        if (names := summaries[index].ends.names) != first.names:
            raise ValueError(
                f"Partition {index} of X has the columns {format_values(names, 12)}, but partition "
                f"{nonempty[0]} has {format_values(first.names, 12)}. Give every partition the "
                "same columns, in the same order."
            )
    if len(first.columns) < 2:
        raise ValueError(
            "X has no columns, apart from the target. Check the separator of its files."
        )
    if (row_count := sum(summary.row_count for summary in summaries)) > MAX_ROW_COUNT:
        raise ValueError(
            f"X has {row_count:,} rows, and the limit is {MAX_ROW_COUNT:,}. Pass a sample."
        )
    names = first.names or [f"x{index}" for index in range(len(first.columns) - 1)]
    labels = [*map(format_column_label, names), format_target_label(first.target_name)]
    end = _find_grand_total([summaries[index] for index in nonempty], labels)
    if end is not None:
        index, partitions = nonempty[end], list(partitions)
        rows = np.array([end % summaries[index].row_count])
        partitions[index] = make_task(RawPartition.drop_summary_rows, partitions[index], rows)
        task = make_task(_summarize_partition, partitions[index])
        [summaries[index]] = scheduler.compute_tasks([task], _END_FRACTION)
    _report_excluded_rows(summaries, labels[-1])
    parts = [summaries[index] for index in nonempty]
    by_column = zip(*(summary.prototypes for summary in parts), strict=True)
    summary = TableSummary(
        first.names,
        first.input_names,
        first.target_name,
        labels,
        [summary.row_count for summary in summaries],
        list(map(concatenate_columns, by_column, labels, strict=True)),
        np.sum([summary.missing_counts for summary in parts], axis=0).tolist(),
        max(summary.max_weight for summary in parts),
    )
    return summary, partitions


def _summarize_partition(partition: RawPartition) -> _PartitionSummary:
    columns, weights = partition.columns, partition.weights
    return _PartitionSummary(
        partition.take_rows(np.array([0, -1] if partition.row_count else [], np.intp)),
        partition.row_count,
        list(map(_select_prototype, columns)),
        np.array([c.compute_null_mask().sum() if c.has_missing() else 0 for c in columns]),
        np.array(list(map(_sum_column, columns))),
        1.0 if weights is None else float(weights.max(initial=0)),
    )


def _select_prototype(column: Column) -> Column:
    if not column.row_count:
        return column
    rows, values = [0], column.values
    if column.has_missing():
        null_mask = column.compute_null_mask()
        rows = [int(null_mask.argmax()), int(null_mask.argmin())]
        if column.codes is None and not null_mask.all():
            present = np.flatnonzero(~null_mask)
            rows += present[[values[present].argmin(), values[present].argmax()]].tolist()
            return column.take_rows(np.array(rows))
    indices = []
    if column.value_type == "mixed":
        is_text = np.array([isinstance(value, str) for value in values])
        indices = [is_text.argmin(), is_text.argmax()]
    elif column.value_type != "text" and len(values):
        indices = [values.argmin(), values.argmax()]
    if column.value_type == "decimal" and len(values):
        indices.append(np.argmax(list(map(count_decimal_places, values))))
    codes = column.codes
    rows += [int(index if codes is None else (codes == index).argmax()) for index in indices]
    return column.take_rows(np.array(rows))


def count_decimal_places(value: Decimal | int) -> int:
    """The digits after the decimal point, without trailing zeros."""
    return len(f"{Decimal(value):f}".partition(".")[2].rstrip("0"))


@np.errstate(all="ignore")
def _sum_column(column: Column) -> float:
    if column.value_type not in _SUMMABLE_TYPES:
        return np.nan
    if column.codes is None and not column.has_missing():
        return float(column.values.sum(dtype=np.float64))
    return float(np.nansum(read_as_floats(column)))


@np.errstate(all="ignore")
def _find_grand_total(summaries: Sequence[_PartitionSummary], labels: list[str]) -> int | None:
    """0 or -1 if the first or last row totals the table. Equal filler rows replace the others."""
    if len(summaries) < 2 or sum(summary.row_count for summary in summaries) < _FILLER_ROW_COUNT:
        return None
    sums, columns = np.nansum([summary.sums for summary in summaries], axis=0), []
    rows = np.array([0] * (_FILLER_ROW_COUNT + 1) + [3])
    for index, label in enumerate(labels):
        ends = [summary.ends.columns[index] for summary in (summaries[0], summaries[-1])]
        column = concatenate_columns(ends, label).take_rows(rows)
        if column.value_type in _SUMMABLE_TYPES:
            values = read_as_floats(column).copy()
            values[1:-1] = (sums[index] - np.nansum(values[[0, -1]])) / _FILLER_ROW_COUNT
            column = Column(values, "float")
        columns.append(column)
    found = find_summary_rows(columns[-1], make_table(None, columns[:-1]))
    return None if found is None or len(found) > 1 else -int(found[0] > 0)


def _report_excluded_rows(summaries: Sequence[_PartitionSummary], target_label: str) -> None:
    counts = np.array([summary.ends.summary_row_count for summary in summaries])
    if counts.any():
        emit_warning(
            f"X contains totals of its other rows: {format_count(int(counts.sum()), 'row')}, first "
            f"in partition {np.argmax(counts > 0)}. Such rows are excluded. Drop them to avoid "
            "this warning."
        )
    counts = np.array([summary.missing_counts[-1] for summary in summaries])
    if counts.any():
        raise ValueError(
            f"{target_label} is missing (null or NaN) in {format_count(int(counts.sum()), 'row')}, "
            f"first in partition {np.argmax(counts > 0)}. Drop those rows, or fill them in."
        )
