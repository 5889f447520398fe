"""Drives the core's coordinator, and then gathers the rows of each small node on one worker."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from hunt_rs import _core
from hunt_rs._data.column import Array

from ._budget import TaskSizes
from ._encoding import EncodedPartition
from ._scheduler import Scheduler, make_cancellation_check, make_task

#: The progress bar approaches this during the merged search, whose number of passes is unknown.
_SEARCH_END_FRACTION = 0.6
_SEARCH_STEP_FRACTION = 0.15
MAX_DIRECT_PIECES = 4096

#: The indices of some small nodes.
type NodeGroup = list[int]


@dataclass
class GrowthReport:
    """What one fit did, for tests and benchmarks."""

    pass_count: int = 0
    #: The requests of the merged search, and the total size of their merged responses.
    request_count: int = 0
    response_bytes: int = 0
    #: The nodes that the in-memory builder finished, and their rows.
    subtree_count: int = 0
    gathered_row_count: int = 0


class SubtreeSettings(NamedTuple):
    kinds: str
    core_options: dict[str, Any]
    sizes: TaskSizes
    #: No later pass reads the partitions.
    is_last_pass: bool


class _GatheredRows(NamedTuple):
    """One partition's rows of a `NodeGroup`."""

    #: The partition without its rows.
    template: EncodedPartition
    #: As in `list_arrays`. They are only concatenated, so they needn't be aligned after a transfer.
    arrays: list[Array]
    #: The index at which each node's rows start, and the end of the last.
    bounds: Array


def search_large_nodes(
    scheduler: Scheduler,
    partitions: list[Delayed],
    coordinator: _core.Coordinator,
    report: GrowthReport,
) -> None:
    while (request := coordinator.make_request()) is not None:
        start = scheduler.completed_fraction
        tasks = [make_task(_core.answer_request, p, request) for p in partitions]
        end = start + _SEARCH_STEP_FRACTION * (_SEARCH_END_FRACTION - start)
        if coordinator.expects_histograms():
            response = scheduler.reduce_tasks(tasks, _core.merge_responses, request, end=end)
        else:  # Merging hardly shrinks these responses, so the workers would only add transfers.
            response = _core.merge_responses(scheduler.compute_tasks(tasks, end), request)
        coordinator.add_response(response)
        report.request_count += 1
        report.response_bytes += len(response)


def build_small_nodes(
    scheduler: Scheduler,
    partitions: list[Delayed],
    coordinator: _core.Coordinator,
    settings: SubtreeSettings,
    report: GrowthReport,
) -> list[bytes]:
    """The subtree of each small node."""
    router, nodes = coordinator.plan_subtrees()
    if not nodes:
        return []
    row_counts, roots = zip(*nodes, strict=True)
    report.subtree_count, report.gathered_row_count = len(nodes), sum(row_counts)
    groups = group_nodes(row_counts, settings.sizes, scheduler.get_thread_count())
    calls = [
        (partial(_build_subtrees, [roots[index] for index in group], settings), parts)
        for group, parts in zip(groups, _gather_rows(partitions, router, groups), strict=True)
    ]
    results = scheduler.spread_tasks(calls, settings.is_last_pass)
    subtrees = dict(zip(chain(*groups), chain(*results), strict=True))
    return [subtrees[index] for index in range(len(nodes))]


def group_nodes(row_counts: Sequence[int], sizes: TaskSizes, thread_count: int) -> list[NodeGroup]:
    """The nodes of each task, largest task first. The task count is a multiple of `thread_count`.

    In descending order of size, each node joins the smallest task, unless that has no room for it.
    """
    task_count = thread_count * math.ceil(sum(row_counts) / sizes.max_subtree_rows / thread_count)
    tasks: list[tuple[int, NodeGroup]] = [(0, []) for _ in range(task_count)]
    for index in sorted(range(len(row_counts)), key=row_counts.__getitem__, reverse=True):
        has_room = tasks[0][0] + row_counts[index] <= sizes.max_task_rows
        row_count, group = heapq.heappop(tasks) if has_room else (0, [])
        heapq.heappush(tasks, (row_count + row_counts[index], [*group, index]))
    return [group for _, group in sorted(tasks, reverse=True) if group]


def _gather_rows(
    partitions: list[Delayed], router: bytes, groups: list[NodeGroup]
) -> list[list[Delayed]]:
    """For each of `groups`, tasks that return its `_GatheredRows`.

    Each piece costs the scheduler a task. If they would be many, the rows first go to batches of
    groups, which takes about the square root as many pieces for each partition.
    """
    if len(partitions) * len(groups) <= MAX_DIRECT_PIECES:
        return _split_partitions(partitions, router, groups)
    batches = list(batched(groups, math.isqrt(len(groups)), strict=False))
    batch_pieces = _split_partitions(partitions, router, [list(chain(*b)) for b in batches])
    stride, pieces = math.ceil(len(partitions) / len(batches)), []
    for batch, parts in zip(batches, batch_pieces, strict=True):
        # A stride keeps the size of a partition even if a batch's rows are adjacent in the table.
        merged = [make_task(_concatenate_pieces, parts[start::stride]) for start in range(stride)]
        pieces += _split_partitions(merged, router, list(batch))
    return pieces


def _split_partitions(
    partitions: list[Delayed], router: bytes, groups: list[NodeGroup]
) -> list[list[Delayed]]:
    # A task whose only dependency is its partition runs on the worker that has the partition.
    split_rows = partial(_split_rows, router=router, groups=groups)
    tasks = [make_task(split_rows, partition, nout=len(groups)) for partition in partitions]
    return list(map(list, zip(*tasks, strict=True)))


def _concatenate_pieces(
    parts: Sequence[_GatheredRows], node_index: int | None = None
) -> EncodedPartition:
    """The rows of one node, or of all."""
    arrays = [part.arrays for part in parts]
    if node_index is not None:
        slices = [slice(*part.bounds[node_index : node_index + 2]) for part in parts]
        arrays = [[a[rows] for a in part] for part, rows in zip(arrays, slices, strict=True)]
    by_column = zip(*arrays, strict=True)
    return parts[0].template.replace_arrays(list(map(np.concatenate, by_column)))


def _split_rows(
    partition: EncodedPartition, router: bytes, groups: list[NodeGroup]
) -> tuple[_GatheredRows, ...]:
    rows_by_node = _core.route_partition(partition, router)
    rows_by_group = [[rows_by_node[index] for index in group] for group in groups]
    indices = [np.concatenate(rows, dtype=np.intp) for rows in rows_by_group]
    # Column by column, so that each is read from memory once. The indices need no bounds check.
    by_column = [[a.take(rows, mode="clip") for rows in indices] for a in partition.list_arrays()]
    template = partition.take_rows(np.empty(0, np.intp))
    return tuple(
        _GatheredRows(template, list(arrays), np.cumsum([0, *map(len, rows)]))
        for arrays, rows in zip(zip(*by_column, strict=True), rows_by_group, strict=True)
    )


def _build_subtrees(
    roots: list[bytes], settings: SubtreeSettings, parts: Sequence[_GatheredRows]
) -> list[bytes]:
    kinds, options, check_cancelled = (
        settings.kinds,
        settings.core_options,
        make_cancellation_check(),
    )
    return [
        _core.build_subtree(
            _concatenate_pieces(parts, index), kinds, options, root, check_cancelled
        )
        for index, root in enumerate(roots)
    ]
