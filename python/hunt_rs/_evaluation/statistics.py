"""Intervals, drift and AUC, computed from per-leaf totals."""

import math
from statistics import NormalDist

import numpy as np

from hunt_rs._model.view import Floats

_COVERAGE = 0.95
_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + _COVERAGE) / 2)
# Above this, Student's quantile is the normal one to six digits.
_MAX_DEGREES_OF_FREEDOM = 10**7
_QUADRATURE_POINT_COUNT = 24
_NEWTON_STEP_COUNT = 6


def compute_effective_sizes(weights: Floats, squared_weights: Floats) -> Floats:
    """Kish's effective sample size, which is the row count if all weights are equal."""
    return weights * (weights / squared_weights)


def compute_wilson_intervals(rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    ratios = _NORMAL_QUANTILE**2 / sizes
    centers = (rates + ratios / 2) / (1 + ratios)
    margins = np.sqrt(ratios * (rates * (1 - rates) + ratios / 4)) / (1 + ratios)
    # At a rate of 0 or 1 the bound is exact, but the formula can round past it.
    return np.where(rates == 0, 0, centers - margins), np.where(rates == 1, 1, centers + margins)


def compute_mean_intervals(
    means: Floats, variances: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Student's intervals, or NaN below two rows. `variances` have no Bessel correction."""
    is_defined = sizes > 2 - 1e-9
    degrees = np.minimum(np.floor(sizes[is_defined] - 1 + 1e-9), _MAX_DEGREES_OF_FREEDOM)
    distinct_degrees, indices = np.unique(degrees, return_inverse=True)
    margins = np.full(len(means), np.nan)
    standard_errors = np.sqrt(variances[is_defined] / (sizes[is_defined] - 1))
    margins[is_defined] = _compute_student_quantiles(distinct_degrees)[indices] * standard_errors
    return means - margins, means + margins


def _compute_student_quantiles(degrees: Floats) -> Floats:
    """The t for which P(|T| < t) is `_COVERAGE`, for each whole number of degrees of freedom.

    With t = sqrt(degrees) * tan(angle), that probability is proportional to the integral of
    cos^(degrees - 1) up to the angle. The integral is concave, so Newton's method converges from
    the normal quantile, which is a lower bound.
    """
    points, point_weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINT_COUNT)
    log_ratios = [math.lgamma(n / 2) - math.lgamma((n + 1) / 2) for n in degrees.tolist()]
    target_integrals = _COVERAGE * math.sqrt(math.pi) / 2 * np.exp(log_ratios)
    angles = np.arctan(_NORMAL_QUANTILE / np.sqrt(degrees))
    for _ in range(_NEWTON_STEP_COUNT):
        integrands = np.cos(np.outer(angles, (points + 1) / 2)) ** (degrees - 1)[:, None]
        integrals = (integrands * point_weights).sum(axis=1) * angles / 2
        angles += (target_integrals - integrals) / np.cos(angles) ** (degrees - 1)
    quantiles: Floats = np.sqrt(degrees) * np.tan(angles)
    return quantiles


def compute_psi_terms(
    shares: Floats, row_count: int, train_shares: Floats, train_row_count: int
) -> Floats:
    """Each leaf's term of the population stability index.

    A share of zero would give infinity, so it counts as half a row, or as the other share if less.
    """
    actual = np.where(shares > 0, shares, np.minimum(0.5 / row_count, train_shares))
    expected = np.where(train_shares > 0, train_shares, np.minimum(0.5 / train_row_count, shares))
    return np.where(actual == expected, 0, (actual - expected) * np.log(actual / expected))


def compute_auc(scores: Floats, positive_weights: Floats, negative_weights: Floats) -> float:
    """The area under the ROC curve of groups of rows that share a score. NaN with one class."""
    _, ranks = np.unique(scores, return_inverse=True)
    positives = np.bincount(ranks, positive_weights)
    negatives = np.bincount(ranks, negative_weights)
    concordant_weight = np.sum(positives * (np.cumsum(negatives) - negatives / 2))
    return float(concordant_weight / (positives.sum() * negatives.sum()))
