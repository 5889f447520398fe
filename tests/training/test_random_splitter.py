"""`splitter="random"`."""

import numpy as np
import pytest
from scipy.stats import kstest

import hunt_rs
from support.fast_paths import FAST_PATHS
from support.random_cases import KINDS, TARGETS, fit_dataset, get_tree_structure, make_dataset


def test_thresholds_are_uniform_between_the_extreme_values():
    x = np.geomspace(1, 101, 200)
    trees = (
        hunt_rs.fit({"x": x}, x > 3, splitter="random", max_depth=1, random_state=seed)
        for seed in range(300)
    )
    assert kstest([tree.root.threshold for tree in trees], "uniform", (1, 100)).pvalue > 0.01


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_seed_determines_the_tree_on_every_path(criterion, class_count):
    dataset = make_dataset(np.random.default_rng(class_count), 300, KINDS, class_count, 6)
    options = {"criterion": criterion, "splitter": "random", "random_state": 3}
    first, *others = (fit_dataset(dataset, options, path) for path in FAST_PATHS.values())
    assert all(get_tree_structure(other) == get_tree_structure(first) for other in others)
    reseeded = fit_dataset(dataset, {**options, "random_state": 4})
    assert get_tree_structure(reseeded) != get_tree_structure(first)
    X = dataset.get_columns()
    assert first.score(X, dataset.y) == pytest.approx(
        fit_dataset(dataset, {"criterion": criterion}).score(X, dataset.y), abs=0.02
    )


def test_infinite_values_are_separated():
    x = np.array([-np.inf, -1e308, 0, 1e308, np.inf])
    assert (
        hunt_rs.fit({"x": x}, list("abcde"), splitter="random").score({"x": x}, list("abcde")) == 1
    )


def test_several_intervals_are_rejected():
    with pytest.raises(ValueError, match=r"splitter='random'.*max_intervals=3"):
        hunt_rs.fit({"x": [1, 2]}, ["a", "b"], splitter="random", max_intervals=3)
