"""Pruning, against scikit-learn and against brute-force implementations."""

import math
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hunt_rs

SPLIT_OPTIONS = [{}, {"split": "multiway", "max_intervals": 3}]


def make_table(seed, regression=False, rows=200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "colour": rng.choice(list("abcde"), rows),
            "size": pd.Categorical(rng.integers(0, 4, rows), ordered=True),
            "x": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(1)),
        }
    )
    y = (X.colour < "c") + X["size"].astype(int) / 2 + X.x.fillna(1) + rng.normal(0, 0.7, rows)
    return X, y.to_numpy() if regression else np.digitize(y, [0.5, 1.8])


def get_tree_structure(node):
    """A subtree as nested (rows, children), which doesn't depend on node ids."""
    return node.n_samples, [get_tree_structure(child) for child in node.children]


def find_best_subtree(node, loss, margin=1e-10):
    """The least total `loss` of any pruning's leaves, and the smallest pruning that has it."""
    parts = [find_best_subtree(child, loss, margin) for child in node.children]
    subtree_loss = sum(part[0] for part in parts)
    if node.is_leaf or loss(node) <= subtree_loss + margin:
        return loss(node), (node.n_samples, [])
    return subtree_loss, (node.n_samples, [part[1] for part in parts])


def list_leaf_ids(node):
    return (
        [node.id] if node.is_leaf else [i for child in node.children for i in list_leaf_ids(child)]
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(4))
def test_path_equals_scikit_learns(criterion, seed):
    rng = np.random.default_rng(seed)
    # Whole, uneven weights add exactly and tie no scores, so both grow the same tree.
    X, weights = rng.permutation(300)[:, None].astype(float), rng.integers(500, 2000, 300)
    y = np.sin(X[:, 0] / 30) + rng.normal(size=300)
    baseline = DecisionTreeRegressor()
    if criterion != "squared_error":
        y, baseline = np.digitize(y, [-0.5, 0.5]), DecisionTreeClassifier(criterion=criterion)
    reference = baseline.cost_complexity_pruning_path(X, y, weights)
    tree = hunt_rs.fit(X, y, criterion=criterion, sample_weight=weights)
    actual = tree.pruning_path()
    np.testing.assert_allclose(actual.ccp_alphas, reference.ccp_alphas, rtol=1e-7, atol=1e-13)
    np.testing.assert_allclose(actual.impurities, reference.impurities, rtol=1e-7, atol=1e-12)
    for low, high in list(pairwise(reference.ccp_alphas))[::8]:
        alpha = (low + high) / 2
        expected = baseline.set_params(ccp_alpha=alpha).fit(X, y, weights).predict(X)
        refit = hunt_rs.fit(X, y, criterion=criterion, sample_weight=weights, ccp_alpha=alpha)
        np.testing.assert_allclose(tree.prune(ccp_alpha=alpha).predict(X), expected)
        np.testing.assert_allclose(refit.predict(X), expected)


@pytest.mark.parametrize("options", SPLIT_OPTIONS)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "misclassification", "squared_error"])
def test_every_alpha_on_the_path_gives_the_best_subtree(criterion, options):
    X, y = make_table(0, criterion == "squared_error")
    tree = hunt_rs.fit(X, y, criterion=criterion, **options)
    path = tree.pruning_path()
    assert (path.ccp_alphas[0], path.n_leaves[0], path.n_leaves[-1]) == (0, tree.n_leaves, 1)
    assert all(np.diff(path.ccp_alphas) > 0)
    steps = zip(path.ccp_alphas, path.impurities, path.n_leaves, strict=True)
    for alpha, impurity, leaves in list(steps)[1:]:
        cost, expected = find_best_subtree(
            tree.root, lambda n, a=alpha: n.weight * n.impurity / len(y) + a * (n.n_samples > 0)
        )
        pruned = tree.prune(ccp_alpha=alpha)
        assert (pruned.n_leaves, get_tree_structure(pruned.root)) == (leaves, expected)
        assert impurity + alpha * leaves == pytest.approx(cost)


def test_zero_gain_splits_are_pruned_at_any_positive_alpha_unless_they_lead_to_gain():
    useless = hunt_rs.fit([[0], [0], [1], [1]], [0, 1, 0, 1])
    assert [useless.prune(ccp_alpha=alpha).n_leaves for alpha in (0, 1e-300)] == [2, 1]
    xor = hunt_rs.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).pruning_path()
    assert list(xor.n_leaves) == [4, 1]
    assert list(xor.ccp_alphas) == pytest.approx([0, 0.5 / 3])


@pytest.mark.parametrize("options", SPLIT_OPTIONS)
def test_max_leaf_nodes_is_respected_and_reached(options):
    tree = hunt_rs.fit(*make_table(1), **options)
    path = tree.pruning_path()
    on_path = dict(zip(path.n_leaves, path.ccp_alphas, strict=True))
    for max_leaf_nodes in range(2, tree.n_leaves + 2):
        pruned = tree.prune(max_leaf_nodes=max_leaf_nodes)
        # A five-way split may not fit in what is left.
        assert (
            min(max_leaf_nodes, tree.n_leaves) - (3 if options else 0)
            <= pruned.n_leaves
            <= max_leaf_nodes
        )
        if max_leaf_nodes in on_path:
            assert get_tree_structure(pruned.root) == get_tree_structure(
                tree.prune(ccp_alpha=on_path[max_leaf_nodes]).root
            )


def compute_error_margin(row_count, errors):
    """C4.5's estimate at confidence 0.25, as a limit on the error rate."""
    if errors < 1:
        none = row_count * (1 - 0.25 ** (1 / row_count))
        return none + errors * (compute_error_margin(row_count, 1) - none)
    if errors + 0.5 >= row_count:
        return max(0.67 * (row_count - errors), 0)
    z, f = NormalDist().inv_cdf(0.75), (errors + 0.5) / row_count
    top = (
        f
        + z**2 / (2 * row_count)
        + z * math.sqrt(f * (1 - f) / row_count + z**2 / (4 * row_count**2))
    )
    return row_count * top / (1 + z**2 / row_count) - errors


@pytest.mark.parametrize("options", SPLIT_OPTIONS)
@pytest.mark.parametrize("seed", range(6))
def test_pessimistic_equals_brute_force(seed, options):
    X, y = make_table(seed)
    weights = np.random.default_rng(seed).uniform(10, 900, len(y)) if seed % 2 else np.ones(len(y))

    def compute_bound(node):
        row_count = node.weight / weights.mean()
        errors = row_count - max(node.class_weights.values()) / weights.mean()
        return errors + compute_error_margin(row_count, errors) if row_count else 0

    full = hunt_rs.fit(X, y, sample_weight=weights, **options)
    pruned = hunt_rs.fit(X, y, sample_weight=weights, prune="pessimistic", **options)
    assert 1 < pruned.n_leaves < full.n_leaves
    assert (
        get_tree_structure(pruned.root)
        == find_best_subtree(full.root, compute_bound, margin=0.1)[1]
    )


def test_pessimistic_rejects_regression():
    with pytest.raises(ValueError, match="pessimistic"):
        hunt_rs.fit(*make_table(0, regression=True), prune="pessimistic")


@pytest.mark.parametrize("options", SPLIT_OPTIONS)
@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:Some labels were never seen")
def test_validation_gives_the_smallest_subtree_with_the_least_error(seed, regression, options):
    tree = hunt_rs.fit(*make_table(seed, regression), **options)
    X, y = make_table(seed + 100, regression)
    y = np.append([7] * 5, y[5:])  # For classes, a label that the tree has never seen.
    leaves = tree.apply(X)

    def compute_error(node):
        node_targets = y[np.isin(leaves, list_leaf_ids(node))]
        return (
            (node_targets - node.prediction) ** 2 if regression else node_targets != node.prediction
        ).sum()

    pruned = tree.prune(validation=(X, y))
    assert 1 < pruned.n_leaves < tree.n_leaves
    assert get_tree_structure(pruned.root) == find_best_subtree(tree.root, compute_error)[1]


def test_validation_ignores_a_large_offset():
    (X, y), (X_new, y_new) = make_table(0, regression=True), make_table(1, regression=True)
    plain, shifted = (
        hunt_rs.fit(X, y + offset, max_depth=5).prune(validation=(X_new, y_new + offset))
        for offset in (0, 1e9)
    )
    assert get_tree_structure(plain.root) == get_tree_structure(shifted.root)


def test_depth_19999():
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) % 2
    tree = hunt_rs.fit(X, y)
    path = tree.pruning_path()
    assert (tree.depth, path.n_leaves[0], path.n_leaves[-1]) == (19_999, 20_000, 1)
    for step in (1, len(path.n_leaves) // 2):
        assert tree.prune(ccp_alpha=path.ccp_alphas[step]).n_leaves == path.n_leaves[step]
    assert tree.prune(max_leaf_nodes=15_000).depth == 14_999
    assert tree.prune(validation=(X, y)).depth == 19_999
    assert tree.prune(validation=(X, 1 - y)).n_leaves == 1
    assert hunt_rs.fit(X, y, prune="pessimistic").n_leaves < 20_000


def make_flag_table():
    """Flag 0 has 2 positives in 100 rows, and flag 1 has 30."""
    return {"flag": np.repeat([0, 1], 100)}, np.tile(np.arange(100), 2) < np.repeat([2, 30], 100)


COST_OPTIONS = [{"class_weight": "balanced"}, {"cost_matrix": {(True, False): 12}}]


@pytest.mark.parametrize("options", COST_OPTIONS)
def test_validation_uses_the_fits_class_weights_and_costs(options, tmp_path):
    X, y = make_flag_table()
    hunt_rs.fit(X, y, **options).save(tmp_path / "tree.json")
    assert hunt_rs.load(tmp_path / "tree.json").prune(validation=(X, y)).n_leaves == 2
    assert hunt_rs.fit(X, y).prune(validation=(X, y)).n_leaves == 1


@pytest.mark.parametrize("options", COST_OPTIONS)
@pytest.mark.parametrize("prune", ["auto", "cv", "pessimistic"])
def test_pruning_keeps_a_split_that_changes_the_decision(prune, options):
    tree = hunt_rs.fit(*make_flag_table(), prune=prune, **options)
    assert tree.predict({"flag": [0, 1]}).tolist() == [False, True]
    if "cost_matrix" in options:
        assert tree.predict_proba({"flag": [0, 1]})[:, 1] == pytest.approx([0.02, 0.3], abs=0.025)


def test_pruning_path_with_costs_equals_that_with_class_weights():
    X, y = make_table(0)
    with_costs = hunt_rs.fit(X, y > 1, cost_matrix={(True, False): 12}).pruning_path()
    with_weights = hunt_rs.fit(X, y > 1, class_weight={True: 12}).pruning_path()
    np.testing.assert_allclose(with_costs.ccp_alphas, with_weights.ccp_alphas, atol=1e-12)


@pytest.mark.parametrize("regression", [False, True])
def test_weights_equal_repeated_rows_in_validation_and_score(regression):
    tree = hunt_rs.fit(*make_table(0, regression))
    X, y = make_table(1, regression)
    weights = np.random.default_rng(0).integers(0, 5, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = tree.prune(validation=(X, y), sample_weight=weights / 7)
    expected = get_tree_structure(tree.prune(validation=(X.iloc[rows], y[rows])).root)
    assert get_tree_structure(weighted.root) == expected
    assert get_tree_structure(tree.prune(validation=(X, y)).root) != expected
    assert tree.score(X, y, weights) == pytest.approx(tree.score(X.iloc[rows], y[rows]))


def test_invalid_validation_weights_are_rejected():
    X, y = make_table(0)
    tree = hunt_rs.fit(X, y)
    for weights in np.zeros(len(y)), -np.ones(len(y)), [1, 2]:
        with pytest.raises(ValueError, match="sample_weight"):
            tree.prune(validation=(X, y), sample_weight=weights)
    with pytest.raises(ValueError, match=r"sample_weight.*validation"):
        tree.prune(ccp_alpha=0.1, sample_weight=np.ones(len(y)))
