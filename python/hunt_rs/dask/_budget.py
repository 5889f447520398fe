"""Converts `memory_budget` to the sizes of a fit's tasks. No size affects the tree."""

import math
from typing import Any, NamedTuple

from dask.utils import format_bytes, parse_bytes

from hunt_rs._messages import format_value

from ._scheduler import MERGE_WIDTH

_MIN_MEMORY_BUDGET = 2**20
_MIN_BIN_COUNT, _MAX_BIN_COUNT = 16, 4096
#: Finer bins leave fewer values to fetch, but each large node of a level has its own histograms.
#: This is the limit for a table of more than `_MAX_FINE_BIN_SUBTREES` subtrees.
_MAX_COARSE_BIN_COUNT, _MAX_FINE_BIN_SUBTREES = 1024, 16
#: The in-memory builder is faster on a node this small than another level of passes.
_MIN_SUBTREE_ROWS = 100_000
#: Besides its rows, which it holds twice, the builder needs an index and scratch memory.
_INDEX_BYTES_PER_VALUE, _SCRATCH_BYTES_PER_ROW = 4, 64
_REGRESSION_STATS_WIDTH = 5


class TaskSizes(NamedTuple):
    #: Of each continuous feature.
    bin_count: int
    max_subtree_rows: int
    #: Of all the subtrees that one task builds.
    max_task_rows: int
    max_histogram_bytes: int
    max_value_bytes: int


class TableShape(NamedTuple):
    row_count: int
    #: The size of one encoded row.
    row_bytes: int
    #: By feature. None for a continuous one.
    level_counts: list[int | None]
    class_count: int


def check_memory_budget(memory_budget: Any) -> int:
    remedy = "Use a number of bytes or a size such as '2GB', of 1 MiB or more."
    message = f"memory_budget is {format_value(memory_budget)}. {remedy}"
    try:
        size: int = parse_bytes(memory_budget)
    except (AttributeError, OverflowError, ValueError) as error:
        raise ValueError(message) from error
    if size < _MIN_MEMORY_BUDGET:
        raise ValueError(message)
    return size


def count_rows_in_budget(shape: TableShape, memory_budget: int) -> int:
    """The number of rows on which the in-memory builder stays within `memory_budget`."""
    index_bytes = _INDEX_BYTES_PER_VALUE * len(shape.level_counts)
    return memory_budget // (2 * shape.row_bytes + index_bytes + _SCRATCH_BYTES_PER_ROW)


def compute_task_sizes(shape: TableShape, memory_budget: int, thread_count: int) -> TaskSizes:
    # Besides its inputs, a merge holds one of them decoded, the sum, and its encoding.
    max_histogram_bytes = memory_budget // (MERGE_WIDTH + 3)
    bin_bytes = 8 * (shape.class_count + 1 if shape.class_count else _REGRESSION_STATS_WIDTH)
    level_count, continuous_count = (
        sum(filter(None, shape.level_counts)),
        shape.level_counts.count(None),
    )
    bin_count = (max_histogram_bytes // bin_bytes - level_count) // max(1, continuous_count)
    # Each thread should get some subtrees, even if one worker could hold the whole table.
    balanced_rows = max(_MIN_SUBTREE_ROWS, shape.row_count // (2 * thread_count))
    max_task_rows = count_rows_in_budget(shape, memory_budget)
    max_subtree_rows = min(max_task_rows, balanced_rows)
    has_few_subtrees = shape.row_count <= _MAX_FINE_BIN_SUBTREES * max_subtree_rows
    max_bin_count = _MAX_BIN_COUNT if has_few_subtrees else _MAX_COARSE_BIN_COUNT
    bin_count = max(_MIN_BIN_COUNT, min(bin_count, max_bin_count, math.isqrt(shape.row_count)))
    histogram_bytes = bin_bytes * (level_count + bin_count * continuous_count)
    if shape.row_count > max_subtree_rows and histogram_bytes > memory_budget:
        raise ValueError(
            f"memory_budget is {format_bytes(memory_budget)}, but one node's histograms take "
            f"{format_bytes(histogram_bytes)}. Raise it, or use fewer features, categories or "
            "classes."
        )
    return TaskSizes(bin_count, max_subtree_rows, max_task_rows, max_histogram_bytes, memory_budget)
