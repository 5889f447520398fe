"""The second pass: infers one schema for all partitions, from value counts and a row sample."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from hunt_rs._data.alignment import LabeledTable
from hunt_rs._data.column import Array, Column
from hunt_rs._data.diagnostics import check_target_leak
from hunt_rs._data.inference import (
    Declaration,
    infer_continuous_feature,
    infer_feature,
    is_continuous,
    parse_types,
)
from hunt_rs._data.target import EncodedTarget, encode_training_target
from hunt_rs._data.text_patterns import is_identifier_name
from hunt_rs._schema import FeatureSpec

from ._columns import (
    MAX_COUNTED_VALUES,
    ValueCounts,
    concatenate_columns,
    count_values,
    make_table,
    merge_value_counts,
)
from ._partitions import RawPartition, draw_sample
from ._scheduler import Scheduler, make_task, share_value
from ._summary import TableSummary

_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 256, 32_768, 2_000_000
_END_FRACTION = 0.2


class _Statistics(NamedTuple):
    sample: list[Column]
    #: By the index of each counted column.
    counts: dict[int, ValueCounts]


class InferredSchema(NamedTuple):
    features: tuple[FeatureSpec, ...]
    #: Its `values` aren't those of the rows.
    target: EncodedTarget
    #: The number of rows of each class. Empty for regression.
    class_counts: Array
    #: A uniform sample of the rows of each feature.
    sample: list[Column]


def infer_schema(
    scheduler: Scheduler,
    partitions: list[Delayed],
    summary: TableSummary,
    options: Mapping[str, Any],
    y: Any,
) -> InferredSchema:
    table, feature_count = (
        make_table(summary.names, summary.prototypes[:-1]),
        len(summary.labels) - 1,
    )
    input_names = summary.input_names
    input_table = table._replace(
        names=input_names, column_count=len(input_names or summary.labels[1:])
    )
    data = LabeledTable(table, summary.prototypes[-1], summary.target_name, input_table)
    declarations = parse_types(data, options.get("types"))
    names = list(map(table.get_name, range(feature_count)))
    counted_indices = [
        index
        for index, (name, prototype) in enumerate(zip(names, summary.prototypes, strict=False))
        if not is_continuous(prototype, declarations.get(name))
        or (name not in declarations and is_identifier_name(name))
    ]
    if _may_have_classes(data.target, options.get("task")):
        counted_indices.append(feature_count)
    sample, counts = _collect_statistics(scheduler, partitions, summary, counted_indices)

    # The diagnostics see a column's counts if they depend on them, and otherwise its sample.
    columns = list(sample)
    for index, value_counts in counts.items():
        columns[index] = value_counts.to_column(
            sum(summary.row_counts), summary.missing_counts[index]
        )
    if summary.target_name:
        check_target_leak(make_table(summary.names, sample[:-1]), sample[-1], summary.target_name)
    dtype_example = np.empty(0, y.dtype) if hasattr(y, "chunks") else None
    target = encode_training_target(
        data._replace(target=columns[-1]), options.get("task"), dtype_example
    )
    class_counts = np.empty(0)
    if target.classes is not None:
        class_counts = np.bincount(target.values, counts[feature_count].counts)
    features = []
    for index, name in enumerate(names):
        feature = _infer_feature(name, columns[index], declarations.get(name), summary, index)
        if feature.levels and counts[index].is_truncated:
            raise ValueError(
                f"{summary.labels[index]} has over {MAX_COUNTED_VALUES:,} categories, which is the "
                "limit of hunt_rs.dask.fit. Group the rare ones, or drop the column."
            )
        features.append(feature)
    return InferredSchema(tuple(features), target, class_counts, sample[:-1])


def _infer_feature(
    name: str, column: Column, declaration: Declaration, summary: TableSummary, index: int
) -> FeatureSpec:
    prototype = summary.prototypes[index]
    if is_continuous(prototype, declaration) and (summary.names is None or declaration):
        return infer_continuous_feature(name, prototype)
    feature = infer_feature(name, column, declaration)
    return infer_continuous_feature(name, prototype) if feature.kind == "continuous" else feature


def _may_have_classes(prototype: Column, task: str | None) -> bool:
    if task is not None or prototype.value_type != "float" or prototype.is_categorical:
        return task != "regression"
    return bool((prototype.values == np.floor(prototype.values)).all())


def _collect_statistics(
    scheduler: Scheduler,
    partitions: list[Delayed],
    summary: TableSummary,
    counted_indices: list[int],
) -> _Statistics:
    size = max(_MIN_SAMPLE_ROWS, min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(summary.labels)))
    samples = draw_sample(summary.row_counts, size, 0)
    compute_statistics = partial(_compute_statistics, indices=counted_indices)
    tasks = [
        make_task(compute_statistics, partition, rows)
        for partition, rows, row_count in zip(partitions, samples, summary.row_counts, strict=True)
        if row_count
    ]
    labels = share_value(summary.labels)
    sample, counts = scheduler.reduce_tasks(tasks, _merge_statistics, labels, end=_END_FRACTION)
    # The prototypes give the sample the type of the whole column.
    pairs = zip(sample, summary.prototypes, strict=True)
    rows = np.arange(sample[0].row_count)
    sample = [
        c.take_rows(rows) for c in map(concatenate_columns, pairs, summary.labels, strict=True)
    ]
    return _Statistics(sample, counts)


def _compute_statistics(partition: RawPartition, rows: Array, indices: list[int]) -> _Statistics:
    counts = {index: count_values(partition.columns[index]) for index in indices}
    return _Statistics(partition.take_rows(rows).columns, counts)


def _merge_statistics(parts: Sequence[_Statistics], labels: list[str]) -> _Statistics:
    by_column = zip(*(part.sample for part in parts), strict=True)
    counts = {
        index: merge_value_counts([part.counts[index] for part in parts], labels[index])
        for index in parts[0].counts
    }
    return _Statistics(list(map(concatenate_columns, by_column, labels, strict=True)), counts)
