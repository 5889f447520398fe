"""What is particular to `criterion="poisson"` and `"absolute_error"`."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.tree import DecisionTreeRegressor

import hunt_rs
from support.oracle import LOSS, compute_median
from support.random_cases import get_tree_structure

parametrize_criteria = pytest.mark.parametrize("criterion", ["poisson", "absolute_error"])


def make_counts(row_count, seed=0):
    """The mean count is 8 where `x0` exceeds 0.5, and 1 elsewhere."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 3))
    return X, rng.poisson(np.where(X[:, 0] > 0.5, 8, 1)), rng.uniform(0.5, 2, row_count)


def test_negative_target_is_rejected_under_poisson():
    X, y, _ = make_counts(50)
    tree, negative = hunt_rs.fit(X, y, criterion="poisson"), np.append(y[1:], -2.5)
    for call in (
        lambda: hunt_rs.fit(X, negative, criterion="poisson"),
        lambda: hunt_rs.fit(X, negative, criterion="poisson", prune="auto"),
        lambda: hunt_rs.rank_splits(X, negative, criterion="poisson"),
        lambda: tree.refit_nodes(X, negative),
        lambda: tree.prune(validation=(X, negative)),
    ):
        with pytest.raises(ValueError, match=r'negative, such as -2\.5.*criterion="poisson"'):
            call()


@pytest.mark.parametrize(
    "options",
    [{}, {"splitter": "random"}, {"max_intervals": 5}, {"search": "lookahead", "max_depth": 3}],
    ids=str,
)
def test_poisson_never_predicts_zero(options):
    X, y, _ = make_counts(400)
    tree = hunt_rs.fit(X, y * (X[:, 1] > 0.5), criterion="poisson", **options)
    assert tree.n_leaves > 4
    assert tree.predict(X).min() > 0


def test_poisson_on_only_zeros_is_one_leaf():
    tree = hunt_rs.fit({"x": [1.0, 2.0, 3.0]}, [0, 0, 0], criterion="poisson")
    assert (tree.n_leaves, tree.root.prediction, tree.root.impurity) == (1, 0, 0)


def test_impurities_equal_sklearns_metrics():
    X, y, weights = make_counts(500)
    for criterion, compute_metric, factor in [
        ("poisson", metrics.mean_poisson_deviance, 0.5),
        ("absolute_error", metrics.mean_absolute_error, 1),
    ]:
        root = hunt_rs.fit(X, y, criterion=criterion, sample_weight=weights, max_depth=1).root
        expected = compute_metric(y, np.full(len(y), root.prediction), sample_weight=weights)
        assert root.impurity == pytest.approx(factor * expected)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [(None, 3), ([0.3, 0.1, 0.2, 0.2], 3), ([1, 1, 1, 4], 100), ([3, 1, 1, 1], 1.5)],
)
def test_median_of_an_exact_half_is_a_midpoint(weights, expected):
    X, y = np.zeros((4, 1)), [1.0, 2.0, 4.0, 100.0]
    tree = hunt_rs.fit(X, y, criterion="absolute_error", sample_weight=weights)
    assert tree.root.prediction == expected


@pytest.mark.parametrize("is_weighted", [False, True])
def test_size_of_outliers_does_not_change_the_median_splits(is_weighted):
    X, y, weights = make_counts(3000)
    y = y + X[:, 1]
    options = {"max_depth": 3, "min_samples_leaf": 50, "criterion": "absolute_error"}
    options["sample_weight"] = weights if is_weighted else None
    trees = [
        hunt_rs.fit(X, np.where(np.arange(len(y)) % 500, y, outlier), **options)
        for outlier in (100, 1e15)
    ]
    assert get_tree_structure(trees[0]) == get_tree_structure(trees[1])


def test_poisson_keeps_its_precision_under_a_large_offset():
    X, y, _ = make_counts(1000)
    y = y + X[:, 1]
    expected = hunt_rs.fit(X, y, max_depth=4)
    tree = hunt_rs.fit(X, y + 1e10, criterion="poisson", max_depth=4)
    assert get_tree_structure(tree) == get_tree_structure(expected)


def test_splits_without_gain_keep_the_tree_shallow():
    x = np.arange(20_000)
    assert hunt_rs.fit({"x": x}, x % 10 == 5, criterion="absolute_error").depth < 25


def test_many_categories_are_grouped_by_median():
    rng = np.random.default_rng(0)
    codes, is_high = rng.integers(0, 200, 10_000), rng.random(200) < 0.4
    y = 10 * is_high[codes] + rng.standard_cauchy(len(codes))
    options = {"types": {"x": "nominal"}, "criterion": "absolute_error", "max_depth": 1}
    predictions = hunt_rs.fit({"x": codes}, y, **options).predict({"x": np.arange(200)})
    np.testing.assert_array_equal(predictions > 5, is_high)


@parametrize_criteria
@pytest.mark.parametrize(
    "options",
    [{}, {"splitter": "random"}, {"max_features": 1}, {"max_intervals": 4}, {"max_leaf_nodes": 9}],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_input_gives_the_tree_of_dense_input(criterion, options, is_weighted):
    rng = np.random.default_rng(0)
    values = rng.choice([-2, -1, 1, 2.5, 3, np.nan], (300, 20))
    X = values * np.where(rng.random(values.shape) < 0.08, 1, 0)
    X[np.isnan(X) & (rng.random(X.shape) < 0.9)] = 0
    y = rng.poisson(np.exp(np.nan_to_num(X[:, :4]).sum(axis=1) / 2))
    weights = rng.uniform(0.5, 2, len(y)) if is_weighted else None
    options = {"criterion": criterion, "sample_weight": weights, "random_state": 0, **options}
    tree, expected = (hunt_rs.fit(data, y, **options) for data in (sparse.csr_array(X), X))
    assert expected.n_leaves > 4
    assert get_tree_structure(tree) == get_tree_structure(expected)


@parametrize_criteria
@pytest.mark.parametrize("prune", ["auto", "cv"])
def test_cross_validation_finds_the_step(criterion, prune):
    X, y, _ = make_counts(1500)
    tree = hunt_rs.fit(X, y, criterion=criterion, prune=prune)
    assert tree.criterion == criterion
    assert tree.n_leaves <= 4
    predictions = tree.predict([[0.25, 0.5, 0.5], [0.75, 0.5, 0.5]])
    np.testing.assert_allclose(predictions, [1, 8], atol=0.4)


@parametrize_criteria
def test_edited_and_refitted_leaves_have_the_criterions_value(criterion):
    (X, y, _), (new_X, new_y, weights) = make_counts(300), make_counts(300, seed=1)
    tree = hunt_rs.fit(X, y, criterion=criterion, max_depth=1)
    tree = tree.split_node(X, y, 1, "x1", threshold=0.5).grow_node(X, y, 2, max_depth=1)
    tree = pickle.loads(pickle.dumps(tree.refit_nodes(new_X, new_y, sample_weight=weights)))
    leaves, predictions = tree.apply(new_X), tree.predict(new_X)
    assert tree.n_leaves == 4
    for rows in (leaves == leaf for leaf in np.unique(leaves)):
        mean = np.average(new_y[rows], weights=weights[rows])
        expected = mean if criterion == "poisson" else compute_median(new_y[rows], weights[rows])
        np.testing.assert_allclose(predictions[rows], expected)


@parametrize_criteria
def test_unweighted_stump_has_the_loss_of_sklearns(criterion):
    X, y, _ = make_counts(5000)
    X[::7, 0], y = np.nan, y + X[:, 1]
    X = X.astype(np.float32)
    tree = hunt_rs.fit(X, y, criterion=criterion, max_depth=1)
    reference = DecisionTreeRegressor(criterion=criterion, max_depth=1).fit(X, y)
    loss, expected = (LOSS[criterion](y, model.predict(X)).sum() for model in (tree, reference))
    assert loss == pytest.approx(expected, rel=1e-12)
