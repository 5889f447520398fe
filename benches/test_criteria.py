"""Regression criteria and monotonic constraints

Fits of `synthetic`. The regression target is a noisy linear function of its columns, and the
Poisson counts are drawn with a log-linear mean. Four columns are constrained, each in the direction
of its correlation with the target.
"""

import numpy as np
import pytest

import inputs
from baselines import make_fit_calls


def test_poisson(compare_with_baseline):
    X, signal = inputs.make_synthetic_regression(100_000)
    y = np.random.default_rng(0).poisson(np.exp(signal / signal.std())).astype(float)
    calls = make_fit_calls(X, y, criterion="poisson")
    compare_with_baseline(inputs.format_shape("Poisson", X), *calls)


def test_absolute_error(compare_with_baseline):
    X, y = inputs.make_synthetic_regression(30_000)
    calls = make_fit_calls(X, y, criterion="absolute_error")
    compare_with_baseline(inputs.format_shape("Absolute error", X), *calls)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_monotonic(criterion, compare_with_baseline):
    make_input = inputs.make_synthetic if criterion == "gini" else inputs.make_synthetic_regression
    X, y = make_input(100_000)
    correlations = np.corrcoef(X.T, y)[-1, :-1]
    is_constrained = np.abs(correlations) >= np.sort(np.abs(correlations))[-4]
    directions = (np.sign(correlations) * is_constrained).astype(int)
    calls = make_fit_calls(X, y, criterion=criterion, monotonic_cst=directions)
    name = f"Monotonic, {'two classes' if criterion == 'gini' else 'regression'}"
    compare_with_baseline(inputs.format_shape(name, X), *calls)
