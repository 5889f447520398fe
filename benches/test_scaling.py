"""Ten times the rows

Fits of ten columns. The work of a fit is proportional to the sum of the rows' depths. The larger
inputs exceed the processor's caches.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import hunt_rs
import inputs
from report import format_duration, format_ratio
from timing import measure_median


def make_input(shape, row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 10)).astype(np.float32)
    if shape == "95% zeros":
        X[rng.random(X.shape) < 0.95] = 0
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3]) + rng.normal(0, 0.5, row_count)
    quantiles = {"1% positives": [0.99], "1,000 classes": np.arange(1, 1000) / 1000}
    y = np.digitize(signal, np.quantile(signal, quantiles.get(shape, [0.5])))
    match shape:
        case "sorted columns":
            X = np.sort(X, axis=0)
            y = np.sin(np.arange(row_count) / row_count * 40) + rng.normal(0, 0.5, row_count) > 0
        case "nominal" | "ordinal":
            dtype = pd.CategoricalDtype(range(-4, 5), ordered=shape == "ordinal")
            X = pd.DataFrame(np.clip(X * 2, -4, 4).round().astype(int)).astype(dtype)
        case "nominal of 10,000 values":
            X = pd.DataFrame(X)
            X[9] = pd.Categorical(rng.integers(0, min(10_000, row_count // 3), row_count))
    return X, y


def sum_row_depths(tree):
    total, stack = 0, [tree.root]
    while stack:
        children = stack.pop().children
        total += sum(child.n_samples for child in children)
        stack += children
    return total


@pytest.mark.parametrize(
    "shape",
    [
        "continuous",
        "sorted columns",
        "95% zeros",
        "1% positives",
        "1,000 classes",
        "nominal of 10,000 values",
        "nominal",
        "ordinal",
    ],
)
def test_ten_times_the_rows(shape, time_hunt_rs, report):
    fit_small, fit_large = (
        partial(
            hunt_rs.fit,
            *make_input(shape, inputs.shrink_row_count(row_count)),
            task="classification",
        )
        for row_count in (20_000, 200_000)
    )
    small_seconds, small_tree = measure_median(fit_small)
    large_seconds, large_tree = time_hunt_rs(fit_large)
    report.add_row(
        {
            "Input": shape,
            "20,000 rows": format_duration(small_seconds),
            "200,000 rows": format_duration(large_seconds),
            "Time ratio": format_ratio(large_seconds / small_seconds),
            "Work ratio": format_ratio(sum_row_depths(large_tree) / sum_row_depths(small_tree)),
        }
    )
