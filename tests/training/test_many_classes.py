"""A nominal column of many values with many classes is searched by rows, and not by histograms."""

import numpy as np
import pytest

from support.fast_paths import FastPath, fit_on_path
from support.random_cases import get_tree_structure

ROWS = FastPath({}, required=("row_scan",))
HISTOGRAMS = FastPath({"max_slots_per_row": 10**9}, forbidden=("row_scan",))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "misclassification"])
@pytest.mark.parametrize("split", ["binary", "multiway"])
@pytest.mark.parametrize("weighting", ["none", "random", "wide", "dominant class"])
def test_rows_give_the_tree_of_histograms(criterion, split, weighting):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 1500, 2000)
    y = np.where(rng.random(len(codes)) < 0.7, codes % 250, rng.integers(0, 250, len(codes)))
    weights = {
        "none": None,
        "random": rng.uniform(0.5, 2, len(y)),
        "wide": 10 ** rng.uniform(-4, 0, len(y)),
        "dominant class": np.where(y == 0, 1e4, rng.uniform(0.5, 2, len(y))),
    }[weighting]
    X = {"code": np.where(rng.random(len(y)) < 0.02, np.nan, codes)}
    options = {"criterion": criterion, "split": split, "max_depth": 3, "sample_weight": weights}
    options |= {"types": {"code": "nominal"}, "task": "classification"}
    tree, expected = (fit_on_path(X, y, options, path) for path in (ROWS, HISTOGRAMS))
    assert expected.n_leaves > 2
    assert get_tree_structure(tree) == get_tree_structure(expected)
