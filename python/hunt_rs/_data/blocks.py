"""Reads and replaces parts of an encoded table: a list of dense blocks, or of one CSC matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .column import Array


def read_block_column(blocks: list[Any], index: int) -> Array:
    if not isinstance(blocks[0], np.ndarray):
        return np.ravel(blocks[0][:, [index]].toarray())
    block_index, offset = _find_block(blocks, index)
    block: Array = blocks[block_index]
    return block if block.ndim == 1 else block[:, offset]


def map_block_column(
    blocks: list[Any], index: int, function: Callable[[Array], Array]
) -> list[Any]:
    """`blocks` with `function` applied to one column. Other dense columns aren't copied."""
    column = function(read_block_column(blocks, index))
    if not isinstance(blocks[0], np.ndarray):
        from .readers.sparse import replace_columns, to_core_block

        return [to_core_block(replace_columns(blocks[0], {index: column}))]
    block_index, offset = _find_block(blocks, index)
    matrix = blocks[block_index].reshape(len(column), -1)
    parts = [part for part in (matrix[:, :offset], column, matrix[:, offset + 1 :]) if part.size]
    return [*blocks[:block_index], *parts, *blocks[block_index + 1 :]]


def take_block_rows(blocks: list[Any], row_indices: Array) -> list[Any]:
    if isinstance(blocks[0], np.ndarray):
        return [block.take(row_indices, axis=0) for block in blocks]
    return [blocks[0][row_indices].sorted_indices()]


def to_prediction_blocks(blocks: list[Any]) -> list[Any]:
    """Fitting takes a sparse matrix by columns, and prediction by rows."""
    return blocks if isinstance(blocks[0], np.ndarray) else [blocks[0].tocsr()]


def _find_block(blocks: list[Array], index: int) -> tuple[int, int]:
    """The block that has column `index`, and the column's index within it."""
    for block_index, block in enumerate(blocks):
        width = block.shape[1] if block.ndim == 2 else 1
        if index < width:
            return block_index, index
        index -= width
    raise IndexError(index)
