"""Pairs the partitions of X, y and the weights, and reads each one into columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import dask.array
import dask.dataframe
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed
from dask.sizeof import sizeof

from hunt_rs._data.alignment import LabeledTable, read_row_argument
from hunt_rs._data.column import Array, Column, Floats, make_empty_column
from hunt_rs._data.diagnostics import find_summary_rows
from hunt_rs._data.readers.open import open_table
from hunt_rs._data.weights import read_sample_weights
from hunt_rs._messages import format_missing_column_error

from ._columns import make_table
from ._scheduler import make_task


@dataclass(frozen=True)
class RawPartition:
    #: Of the features. None if X is an array.
    names: list[str] | None
    #: Those of X, which may include the target.
    input_names: list[str] | None
    target_name: str
    #: The features, and then the target.
    columns: list[Column]
    weights: Floats | None
    #: The number of rows that were excluded because they contain totals.
    summary_row_count: int = 0

    @property
    def row_count(self) -> int:
        return self.columns[-1].row_count

    def take_rows(self, row_indices: Array) -> RawPartition:
        columns = [column.take_rows(row_indices) for column in self.columns]
        weights = None if self.weights is None else self.weights[row_indices]
        return replace(self, columns=columns, weights=weights)

    def drop_summary_rows(self, row_indices: Array) -> RawPartition:
        partition = self.take_rows(np.delete(np.arange(self.row_count), row_indices))
        return replace(partition, summary_row_count=self.summary_row_count + len(row_indices))

    def __sizeof__(self) -> int:
        """Dask decides from this size when to spill."""
        arrays = [array for c in self.columns for array in (c.values, c.codes, c.null_mask)]
        strings = [c.values.tolist() for c in self.columns if c.values.dtype.kind == "O"]
        return sum(map(sizeof, [*arrays, *strings, self.weights]))


def check_table(X: Any) -> Any:
    """`X`, with all its columns in each partition."""
    if isinstance(X, dask.dataframe.DataFrame):
        return X
    if not isinstance(X, dask.array.Array):
        raise TypeError(
            f"X has the type {type(X).__name__}. Pass a Dask DataFrame or array. For a table in "
            "memory, use hunt_rs.fit and the tree's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D (rows, features), but has the shape {X.shape}.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def plan_partitions(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    """Tasks that return each `RawPartition`. No data is read here."""
    X = check_table(X)
    # Separately optimized graphs share no tasks, so after a shuffle their rows could be misaligned.
    is_alone = not is_dask_collection(y) and not is_dask_collection(sample_weight)
    tables = list(np.ravel(X.to_delayed(is_alone)) if _is_array(X) else X.to_delayed(is_alone))
    targets = _split_row_argument(X, y, "y", len(tables))
    if sample_weight is None or isinstance(sample_weight, float | int | np.number):
        weights = [sample_weight] * len(tables)
    else:
        weights = _split_row_argument(X, sample_weight, "sample_weight", len(tables))
    arguments = enumerate(zip(tables, targets, weights, strict=True))
    return [make_task(read_partition, *parts, index) for index, parts in arguments]


def _is_array(collection: Any) -> bool:
    return isinstance(collection, dask.array.Array)


def _split_row_argument(X: Any, argument: Any, label: str, partition_count: int) -> list[Any]:
    if not is_dask_collection(argument):
        if _is_array(X) or not isinstance(argument, str | int | np.integer):
            raise TypeError(
                f"{label} has the type {type(argument).__name__}. Pass a Dask Series or array "
                "that is partitioned like X, or the name of a column of a Dask DataFrame."
            )
        names = list(map(str, X.columns))
        if str(argument) not in names:
            raise ValueError(format_missing_column_error(f"{label} names", [str(argument)], names))
        return [str(argument)] * partition_count
    if _is_array(X) and _is_array(argument) and not np.isnan(len_x := X.shape[0]):
        if argument.shape[0] == len_x:
            argument = argument.rechunk({0: X.chunks[0]})
        elif not np.isnan(argument.shape[0]):
            raise ValueError(
                f"X has {len_x:,} rows, but {label} has {argument.shape[0]:,}. "
                "Their lengths must be the same."
            )
    parts = argument.to_delayed(optimize_graph=False)
    parts = list(np.ravel(parts) if _is_array(argument) else parts)
    if len(parts) != partition_count:
        raise ValueError(
            f"X has {partition_count} partitions, but {label} has {len(parts)}. Partition them "
            "alike, or make it a column of X and pass its name."
        )
    return parts


@contextmanager
def name_partition(index: int) -> Iterator[None]:
    """Adds the partition's index to an error about its data."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"The error is in partition {index} of X.")
        raise


def read_partition(X: Any, y: Any, sample_weight: Any, index: int) -> RawPartition:
    """Excludes wholly empty rows, and rows that total the partition's other rows."""
    with name_partition(index):
        table = open_table(X)
        data = LabeledTable(table, make_empty_column(table.row_count), "", table)
        target, data = read_row_argument(data, y, "y")
        if isinstance(sample_weight, str):
            _, data = read_row_argument(data, sample_weight, "sample_weight")
            sample_weight = table.get_source((table.names or []).index(sample_weight))
        features = data.table.read_columns(range(data.table.column_count))
        columns = [c._replace(values=np.ascontiguousarray(c.values)) for c in (*features, target)]
        name = y if isinstance(y, str) else getattr(y, "name", None)
        target_name = "" if name is None else str(name)
        partition = RawPartition(data.table.names, table.names, target_name, columns, None)
        row_indices = np.arange(table.row_count)
        if target.has_missing():
            is_empty = np.logical_and.reduce([column.compute_null_mask() for column in columns])
            row_indices = np.flatnonzero(~is_empty)
            partition = partition.take_rows(row_indices)
        *features, target = partition.columns
        summary_rows = find_summary_rows(target, make_table(partition.names, features))
        if summary_rows is not None:
            partition = partition.drop_summary_rows(summary_rows)
            row_indices = np.delete(row_indices, summary_rows)
        if sample_weight is None:
            return partition
        data = data._replace(table=data.table.select_rows(row_indices))
        return replace(partition, weights=read_sample_weights(data, sample_weight))


def draw_sample(row_counts: Sequence[int], size: int, seed: int) -> list[Array]:
    """For each partition, its ascending row indices in a uniform sample of at most `size` rows."""
    starts = np.cumsum([0, *row_counts])
    size = min(size, starts[-1])
    rows = np.sort(np.random.default_rng(seed).choice(starts[-1], size, replace=False))
    bounds = pairwise(rows.searchsorted(starts))
    return [rows[low:high] - start for start, (low, high) in zip(starts, bounds, strict=False)]
