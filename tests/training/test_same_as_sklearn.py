"""On numbers without tied scores, the training rows are split as scikit-learn splits them.

Random weights prevent ties, except between splits that give the same partition."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hunt_rs
from support.oracle import LOSS

TARGETS = [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 4)]
TARGETS += [(name, 0) for name in LOSS]
LIMITS = [
    {},
    {"max_depth": 4},
    {"min_samples_split": 30},
    {"min_samples_leaf": 7},
    {"min_impurity_decrease": 0.003},
    {"max_leaf_nodes": 25},
    {"ccp_alpha": 0.004},
]


def make_numeric_data(class_count, row_count=1200):
    rng = np.random.default_rng(class_count)
    X = np.column_stack([rng.permutation(row_count) / 256 for _ in range(5)]).astype(np.float32)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 8 + rng.normal(0, 0.5, row_count)
    if class_count:
        y = np.digitize(y, np.quantile(y, np.arange(1, class_count) / class_count))
    else:
        y -= y.min() - 0.1
    # Sums of these weights are exact. With others, rounding makes scikit-learn split pure nodes.
    return X, y, rng.integers(2**19, 2**21, row_count) / 2**20


def get_partition(leaves):
    return sorted(np.flatnonzero(leaves == leaf).tolist() for leaf in np.unique(leaves))


def fit_both(X, y, weights, **options):
    is_regression = options["criterion"] in LOSS
    reference = (DecisionTreeRegressor if is_regression else DecisionTreeClassifier)(
        random_state=0, **options
    )
    return hunt_rs.fit(X, y, sample_weight=weights, **options), reference.fit(X, y, weights)


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_same_partition(criterion, class_count, limit):
    X, y, weights = make_numeric_data(class_count)
    tree, reference = fit_both(X, y, weights, criterion=criterion, **limit)
    assert get_partition(tree.apply(X)) == get_partition(reference.apply(X))
    assert tree.depth == reference.get_depth()
    np.testing.assert_allclose(tree.predict(X), reference.predict(X))
    if class_count:
        np.testing.assert_allclose(tree.predict_proba(X), reference.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_same_without_weights_where_nodes_are_too_large_to_tie(criterion, class_count):
    X, y, _ = make_numeric_data(class_count, row_count=20_000)
    tree, reference = fit_both(X, y, None, criterion=criterion, max_depth=4, min_samples_leaf=200)
    assert get_partition(tree.apply(X)) == get_partition(reference.apply(X))
    np.testing.assert_allclose(
        list(tree.feature_importances.values()), reference.feature_importances_
    )


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5, 2: 1, 3: 2}], ids=str)
def test_same_under_class_weights(class_weight):
    X, y, weights = make_numeric_data(4)
    y = np.where(X[:, 4] > 3, 0, y)
    tree, reference = fit_both(
        X, y, weights, criterion="gini", class_weight=class_weight, max_depth=3
    )
    assert get_partition(tree.apply(X)) == get_partition(reference.apply(X))
    np.testing.assert_allclose(tree.predict_proba(X), reference.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_same_pruning_path(criterion, class_count):
    X, y, weights = make_numeric_data(class_count)
    tree, reference = fit_both(X, y, weights, criterion=criterion, max_depth=6)
    path, expected = tree.pruning_path(), reference.cost_complexity_pruning_path(X, y, weights)
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities, atol=1e-12)
