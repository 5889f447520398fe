"""SHAP values, against their definition and against the shap package."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest

import hunt_rs


def make_table(seed, classes, rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "colour": rng.choice(list("abcde"), rows),
            "constant": 1.0,
            "size": pd.Categorical(rng.integers(0, 4, rows), range(4), ordered=True),
            "x": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "z": rng.normal(size=rows),
        }
    )
    y = 2 * (X.colour < "c") + X["size"].astype(int) * X.x.fillna(1) + rng.normal(size=rows)
    return X, pd.qcut(y, classes, labels=False) if classes else y


def compute_outputs(tree, X):
    return tree.predict(X) if tree.classes is None else tree.predict_proba(X)


def list_nodes(tree):
    nodes = [tree.root]
    for node in nodes:
        nodes.extend(node.children)
    return sorted(nodes, key=lambda node: node.id)


def find_branch(split, value):
    if np.isnan(value):
        return split.missing_branch
    if split.kind == "subset":
        return split.subset_branch if value in split.categories else 1 - split.subset_branch
    if split.kind == "values":
        return [*split.categories, value].index(value)
    return sum(value > threshold for threshold in split.thresholds)


def compute_shapley_values(tree, row):
    """By the definition: average over the branches of every feature outside a coalition."""
    node_ids, count = range(tree._core.n_nodes), len(row)
    nodes, node_values = (
        list(map(tree._core.get_node, node_ids)),
        tree._core.compute_values(node_ids),
    )

    def compute_expectation(known, node_id=0):
        node = nodes[node_id]
        if node.split is None:
            return node_values[node_id]
        if node.split.feature in known:
            branch = find_branch(node.split, row[node.split.feature])
            return compute_expectation(known, node.first_child + branch)
        return sum(
            nodes[child].weight / node.weight * compute_expectation(known, child)
            for child in range(node.first_child, node.first_child + node.child_count)
            if nodes[child].weight
        )

    expectations = {
        frozenset(known): compute_expectation(known)
        for size in range(count + 1)
        for known in combinations(range(count), size)
    }
    return [
        sum(
            (expectations[known | {feature}] - value) / (count * comb(count - 1, len(known)))
            for known, value in expectations.items()
            if feature not in known
        )
        for feature in range(count)
    ]


@pytest.mark.filterwarnings("ignore:.*(seen|training)")
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split": "multiway", "max_intervals": 3},
        {"sample_weight": np.geomspace(0.01, 100, 120), "max_depth": 5},
        {"prune": "auto"},
        {"prune": "auto", "split": "multiway"},
    ],
    ids=["binary", "multiway", "weights", "smoothed", "smoothed multiway"],
)
def test_values_equal_brute_force_shapley_values(classes, options):
    tree = hunt_rs.fit(*make_table(0, classes, 120), **options)
    X, _ = make_table(1, classes, 19)
    X.loc[:2, "colour"] = ["new", "new", None]
    values = tree.shap_values(X)
    assert tree.n_leaves > 1
    assert values.shape == ((19, 5, classes) if classes else (19, 5))
    np.testing.assert_allclose(
        values.sum(1) + tree.expected_value, compute_outputs(tree, X), atol=1e-12
    )
    codes = {"new": 5, **tree._schema.features[0].build_level_codes()}
    rows = X.assign(colour=X.colour.map(codes)).astype(float).to_numpy()
    expected = np.reshape([compute_shapley_values(tree, row) for row in rows], values.shape)
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("classes", [0, 3])
def test_values_equal_the_shap_package(classes):
    shap = pytest.importorskip("shap")
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (900, 12)).astype(float)
    y = X[:, 0] * X[:, 1] / 50 + X[:, 2] + rng.normal(0, 10, 900)
    y = np.digitize(y, [25, 45]) if classes else y
    tree = hunt_rs.fit(X[:800], y[:800], sample_weight=rng.uniform(0.5, 2, 800))
    nodes = list_nodes(tree)
    left = np.array([-1 if node.is_leaf else node.children[0].id for node in nodes])
    node_values = [
        np.array(list(node.class_weights.values())) / node.weight if classes else [node.prediction]
        for node in nodes
    ]
    model = {
        "children_left": left,
        "children_right": np.where(left < 0, -1, left + 1),
        "children_default": left,
        "features": np.array([-1 if node.is_leaf else int(node.feature[1:]) for node in nodes]),
        "thresholds": np.array([node.threshold or 0.0 for node in nodes]),
        "values": np.array(node_values),
        "node_sample_weight": np.array([node.weight for node in nodes]),
    }
    explainer = shap.TreeExplainer({"trees": [model]}, feature_perturbation="tree_path_dependent")
    np.testing.assert_allclose(tree.shap_values(X[800:]), explainer.shap_values(X[800:]), atol=1e-9)
    np.testing.assert_allclose(tree.expected_value, explainer.expected_value)


def test_hundreds_of_features_on_one_path():
    X = np.vstack([np.eye(300), np.zeros((2, 300))])
    tree = hunt_rs.fit(X, np.minimum(np.arange(302), 300))
    values = tree.shap_values(X[-20:])
    assert tree.depth == 300
    expected = tree.predict_proba(X[-20:])
    np.testing.assert_allclose(values.sum(1) + tree.expected_value, expected, atol=1e-12)


def test_a_large_offset_changes_only_the_expected_value():
    X, y = make_table(0, 0, 200)
    plain, shifted = (hunt_rs.fit(X, y + offset, max_depth=4) for offset in (0, 1e9))
    np.testing.assert_allclose(shifted.shap_values(X), plain.shap_values(X), atol=5e-7)
    assert shifted.expected_value == pytest.approx(1e9 + y.mean(), abs=1e-6)


def test_a_row_gets_the_same_values_in_any_batch():
    X, y = make_table(0, 3, 3000)
    tree = hunt_rs.fit(X, y)
    values = tree.shap_values(X)
    for rows in (slice(0, 1), slice(1234, 1251), slice(2999, None)):
        np.testing.assert_array_equal(tree.shap_values(X[rows]), values[rows])
    assert tree.shap_values(X[:0]).shape == (0, 5, 3)


def test_a_root_only_tree_has_zero_values():
    tree = hunt_rs.fit([[1], [1], [1], [1]], list("abbb"))
    assert tree.shap_values([[5]]).tolist() == [[[0, 0]]]
    assert list(tree.expected_value) == [0.25, 0.75]


def test_depth_19999():
    X = np.arange(20_000.0)[:, None]
    tree = hunt_rs.fit(X, np.arange(20_000) % 2)
    rows = X[::399]
    assert tree.depth == 19_999
    np.testing.assert_allclose(
        tree.shap_values(rows)[:, 0], compute_outputs(tree, rows) - 0.5, atol=1e-9
    )
