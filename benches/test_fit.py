"""Fitting

![Speedup of fit over scikit-learn](benchmarks.svg)

A frame keeps its strings. scikit-learn's time then includes one-hot encoding, and only the
training scores are compared.
"""

from functools import partial
from statistics import geometric_mean

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

import hunt_rs
import inputs
from baselines import fit_sklearn, make_fit_calls
from chart import save_chart
from report import DOCS_DIRECTORY, format_ratio

TABLES = {"classification": inputs.CLASSIFICATION_TABLES, "regression": inputs.REGRESSION_TABLES}


@pytest.fixture(scope="module")
def speedups(report, pytestconfig):
    """By short workload name. They give the geometric means and the chart."""
    speedups = {}
    yield speedups
    for task, names in TABLES.items():
        if speedups.keys() >= set(names):
            mean = format_ratio(geometric_mean(speedups[name] for name in names))
            report.add_value(f"Geometric mean speedup, {len(names)} real {task} tables", mean)
    if pytestconfig.getoption("write_docs"):
        save_chart(speedups, DOCS_DIRECTORY / "benchmarks.svg")


@pytest.fixture
def compare_fits(compare_with_baseline, speedups):
    def compare_on_array(name, X, y, **options):
        calls = make_fit_calls(X, y, **options)
        seconds, baseline_seconds = compare_with_baseline(inputs.format_shape(name, X), *calls)
        speedups[name] = baseline_seconds / seconds

    return compare_on_array


@pytest.mark.parametrize("depth", [None, 8, 3])
def test_synthetic(depth, compare_fits):
    name = f"synthetic, depth {depth}" if depth else "synthetic"
    compare_fits(name, *inputs.make_synthetic(), max_depth=depth)


@pytest.mark.parametrize(
    "variant",
    ["entropy", "float64 in C order", "10 classes", "regression", "row weights", "10% missing"],
)
def test_synthetic_variant(variant, compare_fits):
    (X, y), options = inputs.make_synthetic(), {}
    match variant:
        case "entropy":
            options = {"criterion": "entropy"}
        case "float64 in C order":
            X = np.ascontiguousarray(X, np.float64)
        case "10 classes":
            X, y = inputs.make_synthetic(class_count=10)
        case "regression":
            (X, y), options = inputs.make_synthetic_regression(), {"criterion": "squared_error"}
        case "row weights":
            options = {"sample_weight": inputs.make_weights(len(y))}
        case "10% missing":
            is_missing = np.random.default_rng(0).random(X.shape) < 0.1
            X = np.asfortranarray(np.where(is_missing, np.float32("nan"), X))
    compare_fits(f"synthetic, {variant}", X, y, **options)


def test_many_columns(compare_fits):
    compare_fits("synthetic, wide", *inputs.make_synthetic(2000, 5000))


@pytest.mark.slow
def test_many_rows(compare_fits):
    compare_fits("synthetic, tall", *inputs.make_synthetic(2_000_000))


def test_iris(compare_fits):
    compare_fits("iris", *load_iris(return_X_y=True))


@pytest.mark.parametrize("name", inputs.CLASSIFICATION_TABLES)
def test_classification_table(name, compare_fits):
    compare_fits(name, *inputs.load_array(name))


@pytest.mark.parametrize("name", inputs.REGRESSION_TABLES)
def test_regression_table(name, compare_fits):
    X, y = inputs.load_array(name)[0], inputs.load_frame(name)[1].to_numpy(float)
    compare_fits(name, X, y, criterion="squared_error")


@pytest.mark.parametrize(
    ("name", "library"),
    [("adult", "pandas"), ("adult", "polars"), ("bank-marketing", "polars"), ("flights", "pandas")],
)
def test_frame(name, library, compare_with_baseline):
    frame, target = inputs.load_frame(name)
    X, y = (frame, target) if library == "pandas" else map(pl.from_pandas, (frame, target))

    def encode_and_fit():
        if library == "pandas":
            encoded = inputs.encode_one_hot(X)
        else:
            encoded = X.to_dummies(pl.selectors.string()).cast(pl.Float32).to_numpy()
        return fit_sklearn(encoded, y), encoded

    def check_scores(tree, baseline_result):
        reference, encoded = baseline_result
        assert tree.score(X, y) == pytest.approx(reference.score(encoded, y), abs=1e-3)

    workload = f"{name}, {library} frame"
    compare_with_baseline(workload, partial(hunt_rs.fit, X, y), encode_and_fit, check_scores)
