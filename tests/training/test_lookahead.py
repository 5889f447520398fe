"""`search="lookahead"` against an exhaustive search and greedy growth, and with each option."""

import itertools
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hunt_rs
from hunt_rs import _core
from hunt_rs._fit import fit_with_kernels
from hunt_rs._options import check_options
from hunt_rs._training import encode_training_input
from hunt_rs.sklearn import DecisionTreeClassifier
from support import oracle
from support.random_cases import (
    FORMS,
    TARGETS,
    fit_dataset,
    get_nodes_by_path,
    make_case,
)


def fit_lookahead(X, y, **options):
    return hunt_rs.fit(X, y, search="lookahead", **options)


def list_leaves(tree):
    return [node for node in get_nodes_by_path(tree).values() if node.is_leaf and node.n_samples]


def compute_total_impurity(tree):
    return sum(leaf.weight * leaf.impurity for leaf in list_leaves(tree))


def find_min_impurity(X, y, weights, criterion, max_depth, max_leaves):
    """The least total impurity of all trees of threshold splits within the limits."""

    @cache
    def compute_leaf_cost(rows):
        row_weights, targets = weights[list(rows)], y[list(rows)]
        if criterion == "squared_error":
            return row_weights @ (targets - np.average(targets, weights=row_weights)) ** 2
        return row_weights.sum() * oracle.IMPURITY[criterion](np.bincount(targets, row_weights))

    @cache
    def list_partitions(rows):
        rows = np.array(rows)
        masks = (column <= value for column in X[rows].T for value in np.unique(column)[:-1])
        return [(tuple(rows[mask].tolist()), tuple(rows[~mask].tolist())) for mask in masks]

    @cache
    def solve_subtree(rows, depth, leaf_count):
        costs = [compute_leaf_cost(rows)]
        for left, right in list_partitions(rows) if depth and leaf_count > 1 else ():
            costs += [
                solve_subtree(left, depth - 1, count)
                + solve_subtree(right, depth - 1, leaf_count - count)
                for count in range(1, leaf_count)
            ]
        return min(costs)

    return solve_subtree(tuple(range(len(y))), max_depth, max_leaves)


def make_small_input(seed, criterion):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (60, 3)).astype(float)
    y = rng.normal(size=60) if criterion == "squared_error" else rng.integers(0, 2 + seed % 2, 60)
    return X, y, rng.uniform(0.5, 2, 60) if seed % 3 == 0 else np.ones(60)


def make_checkerboard(row_count, column_count, cell_count, seed=0):
    """The class depends on the last two columns, and neither says anything alone."""
    X = np.random.default_rng(seed).random((row_count, column_count))
    return X, (X[:, -2:] * cell_count).astype(int).sum(axis=1) % 2


EXHAUSTIVE_CRITERIA = ["gini", "entropy", "misclassification", "squared_error"]


@pytest.mark.parametrize("criterion", EXHAUSTIVE_CRITERIA)
def test_depth_2_is_optimal_on_small_inputs(criterion):
    greedy_miss_count = 0
    for seed in range(8):
        X, y, weights = make_small_input(seed, criterion)
        options = {"criterion": criterion, "sample_weight": weights, "max_depth": 2}
        expected = find_min_impurity(X, y, weights, criterion, 2, 4)
        assert compute_total_impurity(fit_lookahead(X, y, **options)) == pytest.approx(expected)
        greedy_miss_count += compute_total_impurity(hunt_rs.fit(X, y, **options)) > expected + 1e-9
    assert greedy_miss_count >= 2


@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"max_leaf_nodes": 5}], ids=str)
@pytest.mark.parametrize("criterion", EXHAUSTIVE_CRITERIA)
def test_larger_trees_close_most_of_the_gap_to_the_optimum(criterion, limits):
    excess = greedy_excess = 0
    for seed in range(4):
        X, y, weights = make_small_input(seed, criterion)
        options = {"criterion": criterion, "sample_weight": weights, **limits}
        size = limits.get("max_depth", 4), limits.get("max_leaf_nodes", 8)
        optimum = find_min_impurity(X, y, weights, criterion, *size)
        actual = compute_total_impurity(fit_lookahead(X, y, **options))
        assert actual >= optimum - 1e-9
        excess += actual - optimum
        greedy_excess += compute_total_impurity(hunt_rs.fit(X, y, **options)) - optimum
    assert excess < 0.2 * greedy_excess


@pytest.mark.parametrize(
    ("shape", "cell_count", "limits"),
    [
        ((2000, 20), 2, {"max_depth": 2}),
        ((2000, 20), 2, {"max_leaf_nodes": 4}),
        ((5000, 50), 2, {"max_depth": 3}),
        ((1000, 150), 2, {"max_depth": 2}),  # Features are selected.
        ((60_000, 4), 2, {"max_depth": 2}),  # Rows are sampled.
        ((2000, 10), 3, {"max_leaf_nodes": 9}),
        ((2000, 10), 4, {"max_leaf_nodes": 16}),
        ((2000, 10), 4, {"max_depth": 4}),
    ],
    ids=str,
)
def test_a_checkerboard_is_found_among_noise_columns(shape, cell_count, limits):
    X, y = make_checkerboard(*shape, cell_count)
    tree = fit_lookahead(X, y, **limits)
    assert tree.score(X, y) == 1
    assert tree.score(*make_checkerboard(*shape, cell_count, seed=1)) > 0.97
    assert hunt_rs.fit(X, y, **limits).score(X, y) < 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_xor_of_a_category_and_a_missing_value_is_found(task):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((1000, 8))).add_prefix("x")
    frame["region"] = rng.choice(list("abcd"), 1000)
    frame.loc[rng.random(1000) < 0.5, "x7"] = np.nan
    y = (frame["region"].isin(["a", "c"]) ^ frame["x7"].isna()).astype(int)
    assert fit_lookahead(frame, y, max_depth=2, task=task).score(frame, y) == 1
    assert hunt_rs.fit(frame, y, max_depth=2, task=task).score(frame, y) < 0.9


def assert_satisfies_limits(tree, options):
    assert tree.n_leaves <= options.get("max_leaf_nodes", np.inf)
    for node in get_nodes_by_path(tree).values():
        if not node.is_leaf:
            gain = node.weight * node.impurity - sum(c.weight * c.impurity for c in node.children)
            assert gain / tree.root.weight >= options.get("min_impurity_decrease", 0) - 1e-9
            assert node.n_samples >= options.get("min_samples_split", 2)
    for leaf in list_leaves(tree):
        assert leaf.depth <= options.get("max_depth", np.inf)
        assert leaf is tree.root or leaf.n_samples >= options.get("min_samples_leaf", 1)
        assert leaf.weight / tree.root.weight >= options.get("min_weight_fraction_leaf", 0) - 1e-9


def assert_matches_training_rows(tree, dataset):
    """Each leaf's statistics are those of the training rows that `apply` routes to it."""
    dataset = dataset.take_rows(dataset.weights > 0)
    leaf_ids = tree.apply(dataset.get_columns())
    for leaf in list_leaves(tree):
        weights, y = dataset.weights[leaf_ids == leaf.id], dataset.y[leaf_ids == leaf.id]
        assert (leaf.n_samples, leaf.weight) == (len(y), pytest.approx(weights.sum()))
        if tree.classes is not None:
            class_weights = np.bincount(y, weights)
            assert class_weights[leaf.prediction] == pytest.approx(class_weights.max())
        elif tree.criterion == "squared_error":
            assert leaf.prediction == pytest.approx(np.average(y, weights=weights))


@pytest.mark.parametrize("form", FORMS)
def test_random_cases_satisfy_their_limits_and_are_never_worse_than_greedy(form):
    improved_count = 0
    for seed, target in enumerate(TARGETS * 2):
        dataset, options = make_case(seed, 150, target, form, column_count=4)
        if "max_depth" not in options and "max_leaf_nodes" not in options:
            options |= {"max_depth": 3} if seed % 2 else {"max_leaf_nodes": 7}
        tree = fit_dataset(dataset, {**options, "search": "lookahead"})
        assert_satisfies_limits(tree, options)
        assert_matches_training_rows(tree, dataset)
        actual, greedy = map(compute_total_impurity, [tree, fit_dataset(dataset, options)])
        assert actual <= greedy + 1e-9
        improved_count += actual < greedy - 1e-9
        assert tree.criterion == target[0]
    assert improved_count >= 3


def test_limits_hold_when_rows_are_sampled():
    X, y = make_checkerboard(50_000, 3, 2)
    y[X[:, 0] > 0.99] = 2
    options = {"max_leaf_nodes": 6, "min_samples_leaf": 2000}
    tree = fit_lookahead(X, y, **options)
    assert_satisfies_limits(tree, options)
    assert tree.score(X, y) > 0.95


def test_a_large_leaf_limit_holds_beside_a_depth_limit():
    rng = np.random.default_rng(0)
    X = {name: rng.choice(list("abcdefghij"), 2000) for name in "uvw"}
    options = {"max_depth": 3, "max_leaf_nodes": 150, "split": "multiway"}
    assert_satisfies_limits(fit_lookahead(X, rng.integers(0, 2, 2000), **options), options)


def test_thresholds_are_midpoints_and_unseen_values_take_the_heavier_branch():
    X, y = make_checkerboard(3000, 6, 3)
    tree = fit_lookahead(X, y, max_leaf_nodes=9)
    stack = [(tree.root, X)]
    while stack:
        node, rows = stack.pop()
        if not node.is_leaf:
            values = rows[:, tree.feature_names.index(node.feature)]
            is_left = values <= node.threshold
            midpoint = (values[is_left].max() + values[~is_left].min()) / 2
            assert node.threshold == pytest.approx(midpoint, abs=1e-12)
            stack += zip(node.children, [rows[is_left], rows[~is_left]], strict=True)
    expected = tree.root
    while not expected.is_leaf:
        expected = max(reversed(expected.children), key=lambda child: child.weight)
    assert tree.apply(np.full((1, 6), np.nan))[0] == expected.id


@pytest.mark.parametrize("class_count", [0, 3])
def test_the_tree_is_the_same_for_any_thread_count(class_count):
    criterion = "entropy" if class_count else "squared_error"
    dataset, _ = make_case(1, 3000, (criterion, class_count), "mixed-binary", column_count=8)
    types = dict(zip(dataset.get_columns(), dataset.kinds, strict=True))
    options = {"search": "lookahead", "max_leaf_nodes": 10, "criterion": criterion, "types": types}
    pickles = set()
    for thread_count in [1, 2, 5]:
        config = _core.KernelConfig()
        tree = fit_with_kernels(
            dataset.get_columns(), dataset.y, {**options, "n_jobs": thread_count}, config
        )
        assert config.has_run("parallel_rollouts") == (thread_count > 1)
        pickles.add(pickle.dumps(tree))
    assert len(pickles) == 1


def test_a_sparse_matrix_gives_the_same_tree():
    X, y = make_checkerboard(1500, 12, 2)
    X[X < 0.5] = 0
    tree = fit_lookahead(sparse.csr_array(X), y, max_depth=3)
    assert tree.to_text() == fit_lookahead(X, y, max_depth=3).to_text()
    assert tree.score(X, y) == 1


def test_mostly_zero_columns_get_exact_thresholds():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 5))
    X[rng.random(6000) < 0.96, :2] = 0
    y = (X[:, 0] > 0.37) ^ (X[:, 1] > 0.61)
    X[:, 2] = y * rng.random(6000) * (rng.random(6000) < 0.6)  # Greedy growth starts here.
    assert fit_lookahead(sparse.csc_array(X), y, max_depth=2).score(X, y) == 1
    assert hunt_rs.fit(X, y, max_depth=2).score(X, y) < 1


def test_costs_are_minimized_like_class_weights():
    X, y = make_checkerboard(2000, 6, 2)
    y &= np.random.default_rng(1).random(2000) < 0.3
    costs = {(1, 0): 8, (0, 1): 1}
    tree = fit_lookahead(X, y, max_depth=2, cost_matrix=costs)
    weighted = fit_lookahead(X, y, max_depth=2, class_weight={1: 8})
    assert (tree.predict(X) == weighted.predict(X)).all()
    assert (tree.predict(X) >= y).all()
    assert tree.predict(X).mean() < 0.55
    assert tree.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_monotonic_constraints_hold_and_lower_the_actual_loss(task):
    rng = np.random.default_rng(0)
    X, xor = make_checkerboard(2000, 4, 2)
    signal = np.sin(7 * X[:, 0]) / 2 + X[:, 0] - X[:, 1] + xor + rng.normal(0, 0.3, 2000)
    y = signal if task == "regression" else (signal > 0.5).astype(int)
    options = {"monotonic_cst": [1, -1, 0, 0], "max_leaf_nodes": 12}
    trees = [fit_lookahead(X, y, **options), hunt_rs.fit(X, y, **options)]

    def predict_values(tree, X):
        return tree.predict(X) if task == "regression" else tree.predict_proba(X)[:, 1]

    grid = np.array(list(itertools.product(np.linspace(0, 1, 15), repeat=4)))
    values = predict_values(trees[0], grid).reshape((15,) * 4)
    assert (np.diff(values, axis=0) >= 0).all()
    assert (np.diff(values, axis=1) <= 0).all()
    actual, greedy = (np.mean((predict_values(tree, X) - y) ** 2) for tree in trees)
    assert actual < 0.8 * greedy


def test_thresholds_are_multiples_of_their_steps():
    X, y = make_checkerboard(2000, 6, 2)
    frame = pd.DataFrame(X * 1000).add_prefix("x")
    tree = fit_lookahead(frame, y, max_depth=2, threshold_step={"x4": 40, "x5": 250})
    splits = {(n.feature, n.threshold) for n in get_nodes_by_path(tree).values() if not n.is_leaf}
    assert {("x5", 500)} < splits <= {("x5", 500), ("x4", 480), ("x4", 520)}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_auto_pruning_tries_the_search_unless_search_is_set(task):
    X, y = make_checkerboard(1000, 30, 2)
    X_test, y_test = make_checkerboard(1000, 30, 2, seed=1)

    def score_options(**options):
        return hunt_rs.fit(X, y, task=task, **options).score(X_test, y_test)

    assert score_options(prune="auto", max_leaf_nodes=4) > 0.95
    assert score_options(prune="auto", max_depth=2) > 0.95
    assert score_options(prune="cv", max_depth=2, search="lookahead") > 0.95
    assert score_options(prune="auto", max_leaf_nodes=4, search="greedy") < 0.7
    assert score_options(prune="cv", max_leaf_nodes=4) < 0.7
    assert score_options(max_leaf_nodes=4) < 0.7


def test_cross_validation_declines_a_search_that_fits_noise():
    rng = np.random.default_rng(0)
    X = rng.random((300, 15))
    y = rng.random(300) < np.where(X[:, 0] > 0.5, 0.85, 0.15)
    assert fit_lookahead(X, y, max_leaf_nodes=8).n_leaves == 8
    tree = hunt_rs.fit(X, y, prune="auto", max_leaf_nodes=8)
    assert (tree.n_leaves, tree.root.feature) == (2, "x0")


def test_the_estimator_passes_the_option():
    X, y = make_checkerboard(500, 6, 2)
    assert DecisionTreeClassifier(search="lookahead", max_depth=2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no limit on its size; set max_leaf_nodes to at most 64 or max_depth to at most 6"),
        ({"max_depth": 7}, "got max_depth=7;"),
        ({"max_depth": 9, "max_leaf_nodes": 65}, "got max_leaf_nodes=65 and max_depth=9;"),
        ({"max_depth": 3, "max_features": 1}, "combined with max_features"),
        ({"max_depth": 3, "splitter": "random"}, "combined with splitter='random'"),
    ],
)
def test_unsupported_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=f"search='lookahead' .*{message}"):
        fit_lookahead([[0, 1], [1, 0]], ["a", "b"], **options)


def test_progress_is_reported_and_an_interrupt_ends_the_search():
    X, y = make_checkerboard(20_000, 50, 5)
    options = check_options({"search": "lookahead", "max_depth": 6, "n_jobs": 2})
    fractions = []

    def interrupt_search(fraction):
        fractions.append(fraction)
        if fraction >= 0.5:  # Greedy growth and sampling are complete.
            raise KeyboardInterrupt

    core_input = encode_training_input(X, y, options).to_core_input()
    with pytest.raises(KeyboardInterrupt):
        _core.fit(core_input, interrupt_search, None)
    assert fractions == sorted(fractions)
    assert 0.5 <= fractions[-1] < 0.75
