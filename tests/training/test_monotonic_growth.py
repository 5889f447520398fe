"""Growth under `monotonic_cst`, against scikit-learn."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from support.fast_paths import FAST_PATHS, fit_on_path
from support.oracle import LOSS


@pytest.mark.parametrize("criterion", ["gini", "entropy", *LOSS])
@pytest.mark.parametrize("path", ["presorted", "histograms"])
@pytest.mark.parametrize("limits", [{"max_depth": 5}, {"max_leaf_nodes": 20}], ids=str)
def test_monotonic_tree_equals_sklearns(criterion, path, limits):
    rng = np.random.default_rng(len(criterion))
    X = rng.integers(0, 500, (4000, 4)).astype(float)
    signal = np.sin(X[:, 0] / 50) + X[:, 0] / 200 - X[:, 1] / 300 + np.cos(X[:, 2] / 70)
    y = signal + rng.normal(size=len(X))
    weights = rng.uniform(0.5, 2, len(X))
    options = {
        "criterion": criterion,
        "monotonic_cst": [1, -1, 0, 1],
        "min_samples_leaf": 20,
        **limits,
    }
    if criterion in LOSS:
        y -= y.min()
        expected = DecisionTreeRegressor(**options).fit(X, y, weights).predict(X)
    else:
        y = y > 0.5
        reference = DecisionTreeClassifier(**options).fit(X, y, weights)
        expected = reference.predict_proba(X)
    types = {f"x{index}": "continuous" for index in range(4)}
    tree = fit_on_path(
        X, y, {"types": types, "sample_weight": weights, **options}, FAST_PATHS[path]
    )
    actual = tree.predict(X) if tree.classes is None else tree.predict_proba(X)
    if tree.classes is None:
        np.testing.assert_allclose(actual, expected, atol=1e-9)
        return
    # The leaves are the same, but their probabilities are clipped only where that is necessary.
    leaf_pairs = set(zip(tree.apply(X), reference.apply(X), strict=True))
    assert len(leaf_pairs) == tree.n_leaves == reference.get_n_leaves()
    losses = [weights @ (proba[:, 1] - y) ** 2 for proba in (actual, expected)]
    assert losses[0] <= losses[1] + 1e-9
