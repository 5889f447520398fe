"""The editing methods of `Tree`, against fits on the same rows and against pandas."""

import pickle
import sqlite3
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hunt_rs
from support.constrained import assert_monotonic, make_constrained_table

DIRECTIONS = {"debt": 1, "grade": -1}


def list_nodes(tree):
    return list(map(tree.node, range(tree._core.n_nodes)))


def compute_outputs(tree, X):
    return tree.predict(X) if tree.classes is None else tree.predict_proba(X)


def assert_counts_match(tree, X):
    leaves = np.bincount(tree.apply(X), minlength=tree._core.n_nodes)
    assert leaves.tolist() == [node.n_samples * node.is_leaf for node in list_nodes(tree)]


def assert_is_ordinary(tree, X, directory):
    """An edited tree saves, explains and exports."""
    tree.save(directory / "tree.json")
    outputs = compute_outputs(tree, X)
    for copy in hunt_rs.load(directory / "tree.json"), pickle.loads(pickle.dumps(tree)):
        np.testing.assert_array_equal(compute_outputs(copy, X), outputs)
        assert copy.to_text() == tree.to_text()
    np.testing.assert_allclose(tree.shap_values(X).sum(1) + tree.expected_value, outputs, atol=1e-9)
    assert all([str(tree.rules()), str(tree.explain(X.iloc[0])), tree.to_svg(), tree.to_html()])
    assert tree.prune(max_leaf_nodes=2).n_leaves <= 2
    connection = sqlite3.connect(":memory:")
    X.astype({"grade": str}).to_sql("data", connection)
    leaves = pd.read_sql(tree.to_sql("data", "sqlite", "leaf"), connection).leaf
    connection.close()
    np.testing.assert_array_equal(leaves, tree.apply(X))


@pytest.mark.parametrize(
    "options",
    [{}, {"prune": "auto"}, {"split": "multiway", "max_depth": 3}, {"monotonic_cst": DIRECTIONS}],
)
@pytest.mark.parametrize("class_count", [0, 2])
def test_refitting_on_the_training_rows_changes_nothing(class_count, options):
    X, y = make_constrained_table(0, class_count)
    if class_count:
        options = {**options, "class_weight": {0: 2}, "cost_matrix": {(1, 0): 3}}
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    tree = hunt_rs.fit(X, y, sample_weight=weights, **options)
    refitted = tree.refit_nodes(X.assign(target=y), "target", weights)
    for old, new in zip(list_nodes(tree), list_nodes(refitted), strict=True):
        assert (new.n_samples, new.class_counts) == (old.n_samples, old.class_counts)
        fields = [(node.weight, node.impurity, node.prediction) for node in (old, new)]
        np.testing.assert_allclose(*fields, atol=1e-12)
    np.testing.assert_allclose(compute_outputs(refitted, X), compute_outputs(tree, X), atol=1e-12)


@pytest.mark.parametrize("split", ["binary", "multiway"])
@pytest.mark.parametrize(("class_count", "row_count"), [(0, 40), (2, 40), (100, 100)])
def test_refitted_values_are_those_of_the_new_rows(class_count, row_count, split, tmp_path):
    X, y = make_constrained_table(0, class_count)
    tree = hunt_rs.fit(X, y, split=split, task="classification" if class_count else None)
    X_new, y_new = make_constrained_table(1, class_count, row_count)
    refitted = tree.refit_nodes(X_new, y_new)
    np.testing.assert_array_equal(refitted.apply(X), tree.apply(X))
    assert_counts_match(refitted, X_new)
    targets = pd.DataFrame(np.eye(class_count)[y_new]) if class_count else pd.Series(y_new)
    expected = targets.groupby(tree.apply(X_new)).transform("mean")
    np.testing.assert_allclose(compute_outputs(refitted, X_new), expected, atol=1e-12)
    values = refitted._core.compute_values(range(tree._core.n_nodes))
    empty_nodes = [node for node in list_nodes(refitted) if not node.n_samples]
    assert any(not node.is_leaf for node in empty_nodes)
    for node in empty_nodes:
        np.testing.assert_array_equal(values[node.id], values[refitted._view.parents[node.id]])
    assert_is_ordinary(refitted, X, tmp_path)


@pytest.mark.parametrize(
    "options", [{}, {"prune": "auto"}, {"split": "multiway", "max_intervals": 4}]
)
@pytest.mark.parametrize("class_count", [0, 2])
def test_edits_keep_monotonic_constraints(class_count, options, tmp_path):
    X, y = make_constrained_table(0, class_count)
    tree = hunt_rs.fit(X, y, monotonic_cst=DIRECTIONS, min_samples_leaf=5, **options)
    for seed, row_count in enumerate([12, 40, 400], 1):
        X_new, y_new = make_constrained_table(seed, class_count, row_count)
        for target in y_new, 1 - y_new:
            refitted = tree.refit_nodes(X_new, target)
            assert_counts_match(refitted, X_new)
            assert_monotonic(refitted, DIRECTIONS)
            assert_monotonic(refitted.prune(max_leaf_nodes=4), DIRECTIONS)
    assert_is_ordinary(tree.refit_nodes(X[:12], y[:12]), X, tmp_path)
    for node_id in 1, 2:
        assert_monotonic(tree.grow_node(X, y, node_id), DIRECTIONS)
        assert_monotonic(tree.split_node(X, y, node_id, "age", 0.5), DIRECTIONS)


def test_a_node_without_rows_does_not_bound_its_sibling():
    X = pd.DataFrame({"x": [0, 0, 1, 1], "z": [0, 1, 0, 1]})
    tree = hunt_rs.fit(X, [0.5, 1.5, 10.5, 11.5], monotonic_cst={"x": 1})
    assert tree.refit_nodes(X[2:], [2.0, 4.0]).predict(X).tolist() == [2, 2, 2, 4]


@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 4}, {"min_samples_leaf": 0.1}])
@pytest.mark.parametrize("class_count", [0, 3])
def test_a_grown_subtree_is_the_fit_on_its_rows(class_count, options, tmp_path):
    X, y = make_constrained_table(0, class_count)
    criterion = "entropy" if class_count else None
    tree = hunt_rs.fit(X, y, max_depth=1, criterion=criterion)
    is_inside = tree.apply(X) == 2
    grown = tree.grow_node(X, y, 2, max_depth=3, **options)
    expected = hunt_rs.fit(X[is_inside], y[is_inside], criterion=criterion, max_depth=3, **options)
    for rows, reference in (is_inside, expected), (~is_inside, tree):
        actual = compute_outputs(grown, X[rows])
        np.testing.assert_allclose(actual, compute_outputs(reference, X[rows]), atol=1e-12)
    actual, expected = (
        tree.rank_splits(X, y, 2),
        hunt_rs.rank_splits(X[is_inside], y[is_inside], criterion=criterion),
    )
    assert actual == expected
    assert_is_ordinary(grown, X, tmp_path)
    assert grown.collapse_node(2).to_text() == tree.to_text()


def test_a_node_is_cross_validated_with_the_groups_of_its_rows():
    X, y = make_constrained_table(0, 2)
    tree, groups = hunt_rs.fit(X, y, max_depth=1), np.arange(len(y)) % 7
    rows = tree.apply(X) == 2
    grown = tree.grow_node(X.assign(group=groups), y, 2, prune="cv", groups="group", cv=3)
    expected = hunt_rs.fit(X[rows], y[rows], prune="cv", groups=groups[rows], cv=3)
    np.testing.assert_allclose(grown.predict_proba(X[rows]), expected.predict_proba(X[rows]))
    with pytest.raises(ValueError, match="group"):
        tree.grow_node(X, y, 2, prune="cv", groups=np.arange(len(y)) % 2, cv=3)


def test_growing_the_root_is_a_fit():
    X, y = make_constrained_table(0, 2)
    options = {"cost_matrix": {(1, 0): 4}, "threshold_step": {"age": 0.1}, "criterion": "entropy"}
    grown = hunt_rs.fit(X, y, max_depth=1, **options).grow_node(X, y, 0, prune="auto")
    assert grown.to_text() == hunt_rs.fit(X, y, prune="auto", **options).to_text()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_editing_on_a_matrix(convert):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.7, (300, 6)).astype(float), rng.integers(0, 2, 300)
    options = {"threshold_step": {2: 2}}
    tree = hunt_rs.fit(convert(X), y, max_depth=1, **options).refit_nodes(convert(X), y)
    grown = tree.grow_node(convert(X), y, 2, max_depth=3).grow_node(convert(X), y, 1, max_depth=3)
    np.testing.assert_array_equal(
        grown.apply(X), hunt_rs.fit(X, y, max_depth=4, **options).apply(X)
    )
    assert tree.split_node(convert(X), y, 1, 2).node(1).threshold % 2 == 0
    assert tree.rank_splits(convert(X), y, 1) == tree.rank_splits(X, y, 1)


@pytest.mark.parametrize(
    ("arguments", "get_mask"),
    [
        ({"feature": "age", "threshold": 0.25}, lambda X: X.age <= 0.25),
        ({"feature": "grade", "threshold": "B"}, lambda X: X.grade <= "B"),
        ({"feature": "grade", "values": ["D", "E"]}, lambda X: X.grade <= "C"),
        ({"feature": "region", "values": {"west", "east"}}, lambda X: X.region.str.endswith("st")),
        ({"feature": "region", "values": "west"}, lambda X: X.region == "west"),
        ({"feature": "debt", "values": [None]}, lambda X: X.debt.notna()),
    ],
)
def test_a_given_split_replaces_the_subtree(arguments, get_mask, tmp_path):
    X, y = make_constrained_table(0, 2)
    tree = hunt_rs.fit(X, y, max_depth=3)
    edited = tree.split_node(X, y, 0, **arguments)
    np.testing.assert_array_equal(edited.apply(X), np.where(get_mask(X), 1, 2))
    assert edited.node(1).class_counts[1] == y[get_mask(X)].sum()
    assert_is_ordinary(edited, X, tmp_path)
    assert tree.depth == 3


def test_the_best_split_of_a_feature_is_the_ranked_one():
    X, y = make_constrained_table(0, 0)
    tree = hunt_rs.fit(X, y, max_depth=2)
    for split in tree.rank_splits(X, y, node_id=1):
        node = tree.split_node(X, y, 1, split.feature).node(1)
        impurity = sum(child.weight * child.impurity for child in node.children) / node.weight
        assert (node.feature, node.threshold) == (split.feature, split.threshold)
        assert impurity == pytest.approx(split.impurity)


def test_missing_values_take_the_better_or_the_heavier_branch():
    X, y = {"x": [1, 2, 3, 4, None]}, list("abbba")
    tree = hunt_rs.fit(X, y)
    assert tree.split_node(X, y, 0, "x", 1.5).apply({"x": [None]}) == [1]
    for threshold, leaf in (1.5, 2), (2.5, 2), (3.5, 1):
        edited = tree.split_node({"x": [1, 2, 3, 4]}, y[:4], 0, "x", threshold)
        assert edited.apply({"x": [None]}) == [leaf]


@pytest.mark.parametrize(
    "levels", [["m", "n", "a", "z"], [5, 6, 1, 9], [date(2020, 1, day) for day in (5, 6, 1, 9)]]
)
def test_new_categories_become_levels(levels, tmp_path):
    old = {"x": [0, 0, 1, 1], "kind": levels[:2] * 2}
    tree = hunt_rs.fit(old, list("aabb"), types={"kind": "nominal"})
    X, y = {"x": [0] * 4 + [1], "kind": [*levels, levels[0]]}, list("abbab")
    tree.grow_node(X, y, 1).save(tmp_path / "tree.json")
    assert hunt_rs.load(tmp_path / "tree.json").predict(X).tolist() == y
    assert tree.split_node(X, y, 1, "kind", values=levels[2:]).apply(X).tolist() == [4, 4, 3, 3, 2]


@pytest.mark.parametrize(
    ("make_old", "make_new"),
    [
        (lambda k: date(2020, 1, 1) + timedelta(k),) * 2,
        (
            lambda k: date(2020, 1, 1) + timedelta(k),
            lambda k: datetime(2020, 1, 1) + timedelta(k - 0.5),
        ),
        (lambda k: datetime(2020, 1, 1) + timedelta(k), lambda k: date(2020, 1, 1) + timedelta(k)),
        (lambda k: Decimal(k) / 10, lambda k: k / 10),
        (lambda k: 2**60 + k,) * 2,
    ],
)
def test_exact_thresholds_are_merged(make_old, make_new, tmp_path):
    old, new = {"x": list(map(make_old, range(0, 40, 4)))}, {"x": list(map(make_new, range(40)))}
    tree = hunt_rs.fit(old, [0] * 5 + [1] * 5)
    y = (np.arange(40) // 3 % 2).tolist()
    grown = tree.grow_node(new, y, 2).grow_node(new, y, 1)
    grown.save(tmp_path / "tree.json")
    loaded = hunt_rs.load(tmp_path / "tree.json")
    assert loaded.root.threshold == tree.root.threshold
    assert loaded.predict(new).tolist() == y
    edited = grown.split_node(new, y, 1, "x", make_old(7))
    assert (edited.node(1).threshold, edited.node(1).children[0].n_samples) == (make_old(7), 8)
    for tree in grown, edited, grown.split_node(new, y, 2, "x"):
        assert_counts_match(tree, new)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prune": "auto"},
        {"cost_matrix": {(1, 0): 5}},
        {"monotonic_cst": DIRECTIONS},
        {"monotonic_cst": DIRECTIONS, "cost_matrix": {(1, 0): 3}, "min_samples_leaf": 10},
    ],
)
def test_merging_leaves_changes_no_prediction(options):
    X, y = make_constrained_table(0, 2, 3000)
    tree = hunt_rs.fit(X, y, max_depth=6, **options)
    merged = tree.merge_leaves()
    assert merged.n_leaves < tree.n_leaves
    assert_monotonic(merged, options.get("monotonic_cst", {}))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(merged)).predict_proba(X), merged.predict_proba(X)
    )
    np.testing.assert_array_equal(merged.predict(X), tree.predict(X))
    for node in list_nodes(merged):
        if node.children and all(child.is_leaf for child in node.children):
            assert len({child.prediction for child in node.children}) > 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda tree, X, y: tree.collapse_node(99), "node_id is 99"),
        (lambda tree, X, y: tree.grow_node(X, y, -1), "node_id is -1"),
        (lambda tree, X, y: tree.rank_splits(X, y, 99), "node_id is 99"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "agee"), "Did you mean 'age'"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", 0.5, ["a"]), "both"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", 0.55), "threshold_step"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", 2), "one branch"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", np.nan), "finite"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", "old"), "finite"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "age", values=[1]), "Pass threshold"),
        (lambda tree, X, y: tree.split_node(X, 1 - y, 0, "debt", 0.5), "break monotonic_cst"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "region", 1), "Pass values"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "region", values=["mars"]), "'mars'"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "region", values=[]), "List the"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "grade", "E"), "'A', 'B', 'C', 'D'"),
        (lambda tree, X, y: tree.split_node(X, y, 0, "grade", values=["B"]), "is ordinal"),
        (lambda tree, X, y: tree.split_node(X.assign(age=1), y, 0, "age"), "constant"),
        (lambda tree, X, y: tree.grow_node(X, y, 1, criterion="gini"), "comes from the tree"),
        (lambda tree, X, y: tree.grow_node(X, y, 1, max_dept=1), "max_depth"),
        (lambda tree, X, y: tree.grow_node(X, y, 1, sample_weight=tree.apply(X) - 1), "no row"),
        (lambda tree, X, y: tree.refit_nodes(X, y * 2), "labels that the tree doesn't have"),
        (lambda tree, X, y: tree.refit_nodes(X, y, y * 0), "zero for every row"),
        (lambda tree, X, y: tree.refit_nodes(X[:0], y[:0]), "0 rows"),
        (lambda tree, X, y: hunt_rs.fit(X, y + 0.5, max_depth=1).merge_leaves(), "regression"),
    ],
)
def test_invalid_edits(edit, message):
    X, y = make_constrained_table(0, 2)
    tree = hunt_rs.fit(X, y, max_depth=1, monotonic_cst=DIRECTIONS, threshold_step={"age": 0.1})
    with pytest.raises((ValueError, TypeError), match=message):
        edit(tree, X, y)
