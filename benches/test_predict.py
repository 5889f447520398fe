"""Predicting

Both trees are fitted on 50,000 rows of `synthetic`, and predict 200,000 unless a row says
otherwise. Arrays are in C order. scikit-learn takes no dict, so it gets an array there. The deep
tree is fitted on random labels and 500 binary columns that are 0.2% ones, and predicts 20,000 rows.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import hunt_rs
import inputs
from baselines import fit_sklearn

COLUMN_NAMES = [f"x{index}" for index in range(28)]
CONTAINERS = {
    "array": np.ascontiguousarray,
    "pandas frame": lambda X: pd.DataFrame(X, columns=COLUMN_NAMES),
    "polars frame": lambda X: pl.DataFrame(X, schema=COLUMN_NAMES, orient="row"),
}


@cache
def fit_trees(depth, has_names):
    """scikit-learn requires column names in both `fit` and `predict`, or in neither."""
    X, y = inputs.make_synthetic()
    X, y = CONTAINERS["pandas frame" if has_names else "array"](X[::4]), y[::4]
    return hunt_rs.fit(X, y, max_depth=depth), fit_sklearn(X, y, max_depth=depth)


def assert_mostly_equal(actual, expected):
    assert actual.shape == expected.shape
    assert np.isclose(actual, expected).mean() > 0.85


@pytest.mark.parametrize("depth", [None, 5])
@pytest.mark.parametrize(
    ("method", "container"),
    [*(("predict", name) for name in CONTAINERS), ("predict_proba", "array")],
)
def test_many_rows(method, container, depth, compare_with_baseline):
    X = CONTAINERS[container](inputs.make_synthetic()[0])
    calls = (partial(getattr(tree, method), X) for tree in fit_trees(depth, container != "array"))
    workload = f"`{method}`, {f'depth {depth}' if depth else 'full depth'}, {container}"
    compare_with_baseline(workload, *calls, assert_mostly_equal)


@pytest.mark.parametrize("container", ["dict", *CONTAINERS])
def test_one_row(container, compare_with_baseline):
    values = inputs.make_synthetic()[0][:1]
    tree, reference = (
        fit_trees(None, container != "array")[0],
        fit_trees(None, "frame" in container)[1],
    )
    row = baseline_row = CONTAINERS.get(container, np.ascontiguousarray)(values)
    if container == "dict":
        row = dict(zip(COLUMN_NAMES, values[0].tolist(), strict=True))
    calls = partial(tree.predict, row), partial(reference.predict, baseline_row)
    compare_with_baseline(f"`predict`, one row, {container}", *calls, assert_mostly_equal)


@cache
def fit_deep_trees():
    rng = np.random.default_rng(0)
    X = (rng.random((inputs.shrink_row_count(20_000), 500)) < 0.002).astype(np.float32)
    y = rng.integers(0, 2, len(X))
    return X, hunt_rs.fit(X, y), fit_sklearn(sparse.csc_array(X), y)


@pytest.mark.parametrize(
    ("layout", "convert"),
    [("C order", np.asarray), ("Fortran order", np.asfortranarray), ("CSR", sparse.csr_array)],
)
def test_predict_with_a_deep_tree(layout, convert, compare_with_baseline):
    X, *trees = fit_deep_trees()
    calls = (partial(tree.predict, convert(X)) for tree in trees)
    compare_with_baseline(f"`predict`, depth {trees[0].depth}, {layout}", *calls)


def test_predict_with_missing_values(compare_with_baseline):
    X, y = inputs.make_synthetic()
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.25, np.nan, X)
    trees = hunt_rs.fit(X[::10], y[::10]), fit_sklearn(X[::10], y[::10])
    calls = (partial(tree.predict, X) for tree in trees)
    compare_with_baseline("`predict`, 25% missing, fitted on 20,000 rows", *calls)
