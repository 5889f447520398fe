"""scikit-learn's trees, and the check that a comparison is between equivalent fits."""

from functools import partial

import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hunt_rs

REGRESSION_CRITERIA = ("squared_error", "absolute_error", "poisson")


def fit_sklearn(X, y, sample_weight=None, **options):
    is_regression = options.get("criterion") in REGRESSION_CRITERIA
    estimator_class = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    return estimator_class(**{"random_state": 0, **options}).fit(X, y, sample_weight)


def assert_similar_trees(tree, reference, X, y):
    """scikit-learn breaks ties at random, so the trees are not identical."""
    assert tree.n_leaves == pytest.approx(reference.get_n_leaves(), rel=0.05, abs=10)
    assert tree.score(X, y) == pytest.approx(reference.score(X, y), abs=max(0.01, 5 / len(y)))


def make_fit_calls(X, y, **options):
    """The `call`, `baseline_call` and `check` of `compare_with_baseline`."""
    return (
        partial(hunt_rs.fit, X, y, **options),
        partial(fit_sklearn, X, y, **options),
        partial(assert_similar_trees, X=X, y=y),
    )
