"""The options `cost_matrix`, `monotonic_cst` and `threshold_step`."""

import pickle
import warnings
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hunt_rs
from support.constrained import assert_monotonic, make_constrained_table

PRUNING = [{}, {"prune": "auto"}, {"prune": "cv"}, {"ccp_alpha": 0.002}, {"max_leaf_nodes": 9}]


@pytest.mark.parametrize("options", [*PRUNING, {"prune": "pessimistic"}, {"split": "multiway"}])
@pytest.mark.parametrize("class_count", [2, 3])
def test_prediction_has_the_least_expected_cost(class_count, options):
    X, y = make_constrained_table(0, class_count)
    costs = np.array([[0, 1.1, 0.7], [11.3, 0, 1], [2.9, 1, 0.1]])[:class_count, :class_count]
    cost_matrix = {pair: cost for pair, cost in np.ndenumerate(costs) if cost not in (0, 1)}
    fitted = hunt_rs.fit(X, y, cost_matrix=cost_matrix, min_samples_leaf=15, **options)
    for tree in fitted, pickle.loads(pickle.dumps(fitted)), fitted.prune(max_leaf_nodes=3):
        expected = (tree.predict_proba(X) @ costs).argmin(axis=1)
        np.testing.assert_array_equal(tree.predict(X), expected)


def test_costs_change_the_splits_as_class_weights_do_but_not_the_probabilities():
    X, y = make_constrained_table(0, 2)
    options = {"min_samples_leaf": 10, "ccp_alpha": 0.003}
    tree = hunt_rs.fit(X, y, cost_matrix={(1, 0): 12}, **options)
    weighted = hunt_rs.fit(X, y, class_weight={1: 12}, **options)
    leaves = tree.apply(X)
    np.testing.assert_array_equal(leaves, weighted.apply(X))
    assert not np.array_equal(leaves, hunt_rs.fit(X, y, **options).apply(X))
    np.testing.assert_allclose(tree.pruning_path().ccp_alphas, weighted.pruning_path().ccp_alphas)
    rates = pd.Series(y).groupby(leaves).transform("mean")
    np.testing.assert_array_equal(tree.predict_proba(X)[:, 1], rates)
    assert tree.root.weight == len(y)


def test_a_class_whose_errors_cost_nothing_is_still_counted():
    tree = hunt_rs.fit([[0], [0], [0], [1]], list("aaba"), cost_matrix={("a", "b"): 0})
    assert tree.root.class_counts == {"a": 3, "b": 1}
    assert tree.predict([[0]]) == ["b"]


@pytest.mark.parametrize(
    "options", [*PRUNING, {"split": "multiway", "max_intervals": 4, "min_samples_leaf": 5}]
)
@pytest.mark.parametrize("class_count", [0, 2])
def test_values_are_monotonic(class_count, options):
    X, y = make_constrained_table(1, class_count)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    directions = {"debt": 1, "grade": -1}
    tree = hunt_rs.fit(X, y, monotonic_cst=directions, sample_weight=weights, **options)
    assert tree.n_leaves > 1
    X_new, y_new = make_constrained_table(2, class_count)
    pruned = tree.prune(max_leaf_nodes=5), tree.prune(validation=(X_new, y_new))
    for derived_tree in tree, pickle.loads(pickle.dumps(tree)), *pruned:
        assert_monotonic(derived_tree, directions)


def test_rates_that_are_monotonic_are_not_adjusted():
    # The rate rises with x in each group, but group b's lower rate exceeds group a's higher one.
    rates = {(0, "a"): 1, (0, "b"): 6, (1, "a"): 3, (1, "b"): 9}
    X = pd.DataFrame([key for key in rates for _ in range(10)], columns=["x", "group"])
    y = [index < count for count in rates.values() for index in range(10)]
    tree = hunt_rs.fit(X, y, monotonic_cst={"x": 1}).split_node(X, y, 0, "x", 0.5)
    tree = tree.split_node(X, y, 2, "group", values="a").split_node(X, y, 1, "group", values="a")
    assert tree.predict_proba(X[::10])[:, 1].tolist() == [0.1, 0.6, 0.3, 0.9]


@pytest.mark.parametrize("seed", range(6))
def test_small_classifiers_are_monotonic_for_missing_and_unseen_values(seed):
    X, y = make_constrained_table(seed, 2, 300)
    directions = {"debt": 1, "grade": -1}
    tree = hunt_rs.fit(X, y, monotonic_cst=directions, split=["binary", "multiway"][seed % 2])
    grid = pd.MultiIndex.from_product(
        [
            [*np.linspace(0, 1, 25), None],
            ["north", "south", "east", "west", "new", None],
            list("ABCDE"),
            np.linspace(0, 1, 40),
        ],
        names=["age", "region", "grade", "debt"],
    ).to_frame(index=False)
    with warnings.catch_warnings(action="ignore"):
        probabilities = tree.predict_proba(grid)[:, 1].reshape(-1, 5, 40)
    assert (np.diff(probabilities, axis=2) >= 0).all()
    assert (np.diff(probabilities, axis=1) <= 0).all()


def test_directions_by_position_and_on_a_boolean():
    X, y = pd.DataFrame({"x": [0, 0, 1, 1], "flag": [False, True] * 2}), [0.5, 0.25, 1.5, 1.25]
    tree = hunt_rs.fit(X, y, monotonic_cst=np.array([1, 1]))
    assert tree.predict(X).tolist() == [0.375, 0.375, 1.375, 1.375]
    assert hunt_rs.fit(X, y, monotonic_cst={1: -1}).predict(X).tolist() == y


def list_thresholds(tree):
    nodes = map(tree.node, range(tree._core.n_nodes))
    return [node.threshold for node in nodes if node.threshold is not None]


@pytest.mark.parametrize("step", [0.1, 0.25, 3, 0.07])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_threshold_is_the_best_multiple(step, dtype):
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = (rng.integers(-60, 60, 40) * step / 4).round(10).astype(dtype)
        y = np.sin(x / step / 3) + rng.normal(size=40)
        tree = hunt_rs.fit(x[:, None], y.astype(float), max_depth=1, threshold_step={0: step})
        multiples = [float(k * Fraction(str(step))) for k in range(-16, 16)]
        sides = {t: x.astype(float) <= t for t in multiples}
        losses = {
            t: sum(y[side].var() * side.sum() for side in (left, ~left))
            for t, left in sides.items()
            if 0 < left.sum() < 40
        }
        assert losses[tree.root.threshold] == pytest.approx(min(losses.values()))
        assert np.bincount(tree.apply(x[:, None]))[1] == tree.node(1).n_samples


@pytest.mark.parametrize(
    ("origin", "unit", "step"),
    [
        (date(1970, 1, 1), timedelta(days=1), timedelta(days=7)),
        (Decimal(0), Decimal("0.01"), Decimal("0.05")),
        (Decimal(0), Decimal("0.01"), 0.05),
        (10**18, 1, 10),
        (10**30, 1, 10),
        (0, 1, 10),
    ],
)
def test_steps_on_exact_types(origin, unit, step, tmp_path):
    rng = np.random.default_rng(0)
    offsets = rng.integers(-100, 100, 200).tolist()
    X = {"x": [origin + offset * unit for offset in offsets] + [None], "z": [0.5] * 201}
    tree = hunt_rs.fit(X, rng.integers(0, 2, 201), threshold_step={"x": step})
    tree.save(tmp_path / "tree.json")
    loaded = hunt_rs.load(tmp_path / "tree.json")
    exact_step = Decimal(str(step)) if isinstance(step, float) else step
    assert len(list_thresholds(loaded)) > 10
    assert not any((threshold - origin) % exact_step for threshold in list_thresholds(loaded))
    leaves, counts = np.unique(loaded.apply(X), return_counts=True)
    assert [loaded.node(leaf).n_samples for leaf in leaves] == counts.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost_matrix": {("a", "z"): 2}}, r"key \('a', 'z'\).*classes are 'a', 'b', 'c'"),
        ({"cost_matrix": {"a": 2}}, "Use pairs"),
        ({"cost_matrix": {("a", "b"): -1}}, "is -1"),
        ({"cost_matrix": {("a", "b"): np.nan}}, "is nan"),
        ({"cost_matrix": {("a", "b"): "2"}}, "is '2'"),
        ({"cost_matrix": 3}, "cost_matrix is 3"),
        ({"monotonic_cst": {"x": 1}}, "3 classes"),
        ({"monotonic_cst": {"x": 2}}, "is 2 for 'x'"),
        ({"monotonic_cst": {"xx": 1}}, "'xx'"),
        ({"monotonic_cst": {"color": 1}}, "'color', which is nominal"),
        ({"monotonic_cst": [1]}, "3 features"),
        ({"monotonic_cst": {0: 1, "x": 1}}, "twice"),
        ({"threshold_step": 5}, "Pass a dict"),
        ({"threshold_step": {"x": 0}}, "is 0 for 'x'"),
        ({"threshold_step": {"x": np.inf}}, "is inf for 'x'"),
        ({"threshold_step": {"x": 1e-20}}, "too small"),
        ({"threshold_step": {"x": timedelta(1)}}, "positive number"),
        ({"threshold_step": {"color": 1}}, "nominal"),
        ({"threshold_step": {"day": 7}}, "Use a duration"),
        ({"threshold_step": {"day": timedelta(hours=36)}}, "whole number"),
        ({"threshold_step": {"day": np.timedelta64(1, "M")}}, "fixed length"),
    ],
)
def test_invalid_constraints(options, message):
    X = {"x": [1.0, 2.0, 3.0], "color": list("rgb"), "day": [date(2020, 1, 1)] * 3}
    with pytest.raises((ValueError, TypeError), match=message):
        hunt_rs.fit(X, list("abc"), **options)


def test_costs_need_classes():
    with pytest.raises(ValueError, match=r"cost_matrix.*regression"):
        hunt_rs.fit([[0], [1]], [0.5, 1.5], cost_matrix={})
