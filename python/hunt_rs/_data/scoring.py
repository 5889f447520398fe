"""Accuracy and R², with optional row weights."""

import numpy as np

from .column import Array, Floats


def compute_accuracy(predicted: Array, target: Floats, weights: Floats | None) -> float:
    return float(np.average(predicted == target, weights=_scale_weights(weights)))


def compute_r2(predicted: Array, target: Floats, weights: Floats | None) -> float:
    """For a constant target, 1 if it is predicted exactly, and otherwise 0."""
    if weights is not None:
        predicted, target, weights = (array[weights > 0] for array in (predicted, target, weights))
    if target.min() == target.max():
        return float(np.array_equal(predicted, target))
    weights = _scale_weights(weights)
    deviations = target - np.average(target, weights=weights)
    scale = np.abs(deviations).max()  # Squares of the raw values could overflow or vanish.
    error = np.average(((target - predicted) / scale) ** 2, weights=weights)
    return float(1 - error / np.average((deviations / scale) ** 2, weights=weights))


def _scale_weights(weights: Floats | None) -> Floats | None:
    return None if weights is None else weights / weights.max()
