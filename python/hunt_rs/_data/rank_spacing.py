"""Spaces the ranks of a rank-encoded column as its values are spaced.

A threshold lies midway between two training values. Between ranks, that would send some held-out
rows to the other side than `predict` does, and a random threshold would be uniform in the ranks.
"""

from decimal import Decimal
from fractions import Fraction
from functools import partial
from math import lcm

import numpy as np

from hunt_rs import _core

from .blocks import map_block_column
from .column import Array, Floats
from .training_table import EncodedTable

_MAX_POSITION = 2**51  # Up to twice this, float64 represents every midpoint of two integers.
_MAX_DECIMAL_EXPONENT = 100


def space_ranks(table: EncodedTable) -> tuple[list[Array], dict[int, Floats]]:
    """The blocks with each rank replaced by its position, and each such feature's positions."""
    if not table.values_by_rank:
        return table.blocks, {}
    blocks = table.blocks
    positions = {
        index: _compute_positions(values) for index, values in table.values_by_rank.items()
    }
    for index, by_rank in positions.items():
        blocks = map_block_column(blocks, index, partial(_take_positions, by_rank))
    return blocks, positions


def _take_positions(positions: Floats, ranks: Array) -> Floats:
    padded: Floats = np.append(positions, np.nan)
    return padded.take(np.nan_to_num(ranks, nan=-1).astype(np.intp))


def restore_rank_thresholds(core: _core.Tree, positions: dict[int, Floats]) -> _core.Tree:
    """Converts the thresholds of a tree that was fitted on positions to thresholds on ranks."""
    if not positions:
        return core
    thresholds: dict[int, list[float]] = {index: [] for index in positions}
    for split in core.get_splits():
        if split is not None and split.feature in positions:
            thresholds[split.feature].extend(split.thresholds)
    return core.with_thresholds(
        {
            index: (positions[index].searchsorted(values, "right") - 0.5).tolist()
            for index, values in thresholds.items()
        }
    )


def _compute_positions(values: Array) -> Floats:
    """Ascending whole numbers that are an affine function of `values`, exactly if they can be."""
    ranks = np.arange(len(values))
    if len(values) < 2:
        return ranks.astype(np.float64)
    if values.dtype.kind == "O":
        decimals = [value for value in values.tolist() if isinstance(value, Decimal)]
        if any(not d.is_finite() or abs(d.adjusted()) > _MAX_DECIMAL_EXPONENT for d in decimals):
            return ranks.astype(np.float64)
        fractions = [Fraction(value) for value in values.tolist()]
        scale = lcm(*{fraction.denominator for fraction in fractions})
        offsets = np.array([int((value - fractions[0]) * scale) for value in fractions], object)
    else:
        # Unsigned subtraction wraps around, so it is exact for any two 64-bit integers.
        offsets = values.astype(np.uint64) - values[:1].astype(np.uint64)
    divisor = -(-int(offsets[-1]) // _MAX_POSITION)
    positions: Floats = (offsets // divisor).astype(np.float64)
    return positions if divisor == 1 else positions + ranks
