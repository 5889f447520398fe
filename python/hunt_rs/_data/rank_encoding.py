"""Continuous columns that float64 can't represent: large integers, decimals and times.

The core fits them on dense ranks. Each threshold is then computed exactly from the two neighboring
values, and the core stores only its index into the sorted `FeatureSpec.thresholds`.
"""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._schema import FeatureSpec
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT

from .blocks import read_block_column, to_prediction_blocks
from .column import Array, Column, factorize_values, find_maximum, find_minimum

_DECIMAL_CONTEXT = Context(prec=200, traps=[])


def is_exact_in_float64(values: Array) -> bool:
    """Whether float64 represents `values`, and a threshold between any two of them."""
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
        return values.dtype.kind != "O"
    return bool(max(-find_minimum(values), find_maximum(values)) <= _core.MAX_EXACT_INTEGER)


def encode_ranks(column: Column) -> tuple[Array, Array]:
    """Each row's dense rank, and the value of each rank."""
    if column.codes is None:
        column = column.dictionary_encode()
        values, ranks = column.values, np.arange(len(column.values))
    else:
        values, ranks = factorize_values(column.values)
    return column.expand_to_rows(ranks.astype(np.int32)), values


def decode_rank_thresholds(
    core: _core.Tree,
    features: tuple[FeatureSpec, ...],
    values_by_rank: dict[int, Array],
    blocks: list[Any],
    weights: Array | None,
) -> tuple[_core.Tree, tuple[FeatureSpec, ...]]:
    """Replaces the thresholds between ranks of a newly fitted tree with exact ones.

    `blocks`, one for each feature or one CSC matrix, and `weights` are those of the fit.
    """
    indices = values_by_rank.keys() & core.used_features if values_by_rank else ()
    if not indices:
        return core, features
    rows = slice(None) if weights is None else weights > 0
    leaf_ids = core.apply(to_prediction_blocks(blocks), blocks[0].shape[0], None)[rows]
    neighbors = {}
    for index in indices:
        get_value = values_by_rank[index].item
        ranks = read_block_column(blocks, index)[rows].astype(np.float64)
        neighbors[index] = [
            (get_value(int(low)), get_value(int(high)))
            for low, high in core.find_threshold_neighbors(index, leaf_ids, ranks)
        ]
    return store_exact_thresholds(core, features, neighbors)


def store_exact_thresholds(
    core: _core.Tree, features: tuple[FeatureSpec, ...], neighbors: dict[int, list[tuple[Any, Any]]]
) -> tuple[_core.Tree, tuple[FeatureSpec, ...]]:
    """`neighbors` has, by feature index, the values on both sides of each of its thresholds."""
    decoded_features, threshold_indices = list(features), {}
    for index, pairs in neighbors.items():
        node_thresholds = [_compute_midpoint(low, high) for low, high in pairs]
        thresholds = tuple(sorted(set(node_thresholds)))
        decoded_features[index] = features[index]._replace(thresholds=thresholds)
        threshold_indices[index] = [float(bisect_left(thresholds, t)) for t in node_thresholds]
    return core.with_thresholds(threshold_indices), tuple(decoded_features)


def build_threshold_counter(
    feature: FeatureSpec, dtype: np.dtype[Any], unit: str | None
) -> Callable[[Array], Array]:
    """A function that counts the feature's thresholds below each value of this dtype and unit.

    Thresholds are rounded down to the values' type, which preserves every `value <= threshold`.
    """
    thresholds: Sequence[Any] = feature.thresholds or ()
    if feature.unit and unit:
        fitted_tick, new_tick = NANOSECONDS_PER_UNIT[feature.unit], NANOSECONDS_PER_UNIT[unit]
        thresholds = [threshold * fitted_tick // new_tick for threshold in thresholds]
    if dtype.kind == "f":
        floats = np.array([_convert_threshold(threshold) for threshold in thresholds], np.float64)
        return lambda values: np.where(np.isnan(values), np.nan, floats.searchsorted(values))
    if dtype.kind == "O":
        return np.array(thresholds, object).searchsorted
    start = bisect_left(thresholds, np.iinfo(dtype).min)
    end = bisect_right(thresholds, np.iinfo(dtype).max)
    integers = np.array([math.floor(threshold) for threshold in thresholds[start:end]], dtype)
    return lambda values: integers.searchsorted(values) + start


def convert_to_floats(values: Array) -> Array:
    """Decimals and integers as floats that compare with a float threshold as they do."""
    return np.array(
        [_round_up_to_float(v) if isinstance(v, int) else float(v) for v in values.tolist()]
    )


def _compute_midpoint(low: Any, high: Any) -> Any:
    if isinstance(low, int):
        return (low + high) // 2
    midpoint = _DECIMAL_CONTEXT.divide(_DECIMAL_CONTEXT.add(low, high), 2)
    return midpoint if midpoint.is_finite() and low <= midpoint < high else low


def _convert_threshold(threshold: int | Decimal) -> float:
    # The float 0.1 denotes the decimal 0.1, so a decimal rounds to the nearest float, not down.
    return -_round_up_to_float(-threshold) if isinstance(threshold, int) else float(threshold)


def _round_up_to_float(integer: int) -> float:
    if abs(integer) > sys.float_info.max:
        return math.inf if integer > 0 else -sys.float_info.max
    nearest = float(integer)
    return math.nextafter(nearest, math.inf) if nearest < integer else nearest
