"""Benchmark inputs: generated arrays, and the corpus of public tables."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

CORPUS_DIRECTORY = Path(os.environ.get("HUNT_RS_DATA", "corpus"))
CLASSIFICATION_TABLES = [
    "magic",
    "electricity",
    "adult",
    "letter",
    "connect-4",
    "flights",
    "kddcup99",
    "mnist",
]
REGRESSION_TABLES = ["concrete", "ames", "abalone", "bike", "california", "diamonds"]
# Divides the row count of every large input, for a quick trial of the benchmarks.
SHRINK_FACTOR = int(os.environ.get("HUNT_RS_SHRINK", "1"))


def shrink_row_count(row_count):
    return min(row_count, max(row_count // SHRINK_FACTOR, 300))


@lru_cache(maxsize=2)
def make_synthetic(row_count=200_000, column_count=28, class_count=2):
    """As float32 in Fortran order, which scikit-learn reads fastest."""
    X, y = make_classification(
        shrink_row_count(row_count),
        column_count,
        n_informative=14,
        n_redundant=4,
        n_classes=class_count,
        n_clusters_per_class=4,
        flip_y=0.05,
        random_state=0,
    )
    return np.asfortranarray(X, np.float32), y


def make_synthetic_regression(row_count=200_000):
    X, labels = make_synthetic(row_count)
    rng = np.random.default_rng(0)
    return X, X @ rng.normal(size=X.shape[1]) + 5 * labels + rng.normal(size=len(labels))


def make_weights(row_count):
    """Their sums are exact. With other weights, rounding makes scikit-learn split pure nodes."""
    return np.random.default_rng(0).integers(2**19, 2**21, row_count) / 2**20


def get_corpus_path(file_name):
    path = CORPUS_DIRECTORY / file_name
    if not path.is_file():
        pytest.skip(f"{path} does not exist: set HUNT_RS_DATA to the corpus directory")
    return path


def load_frame(name):
    """A corpus table with its strings and missing values, and its target."""
    frame = pd.read_parquet(get_corpus_path(f"{name}.parquet"))
    if SHRINK_FACTOR > 1:
        frame = frame.sample(shrink_row_count(len(frame)), random_state=0, ignore_index=True)
    return frame, frame.pop("target")


@lru_cache(maxsize=1)
def load_array(name):
    """An input for every baseline: categories are codes, and missing is the lowest value."""
    if name == "synthetic":
        return make_synthetic()
    frame, target = load_frame(name)
    X = np.empty(frame.shape, np.float32, order="F")
    for index, (_, column) in enumerate(frame.items()):
        is_numeric = pd.api.types.is_numeric_dtype(column)
        X[:, index] = column if is_numeric else pd.factorize(column, sort=True)[0]
        X[np.isnan(X[:, index]), index] = np.nanmin(X[:, index]) - 1
    return X, pd.factorize(target, sort=True)[0]


def encode_one_hot(frame):
    """The encoding that scikit-learn needs. `get_dummies` is the fastest common method."""
    return pd.get_dummies(frame).to_numpy(np.float32)


def format_shape(name, X):
    return f"{name} ({X.shape[0]:,} x {X.shape[1]:,})"
