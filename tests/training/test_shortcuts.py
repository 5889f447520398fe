"""Gain bounds and bitsets give the tree of the general search, on tables with many columns."""

from dataclasses import replace

import numpy as np
import pytest

from support.fast_paths import PARALLEL, PRESORTED, FastPath
from support.random_cases import (
    KINDS,
    assert_equals_oracle,
    fit_dataset,
    get_tree_structure,
    make_dataset,
    make_limits,
)

GENERAL_PATH = FastPath(
    {**PRESORTED, "use_gain_bounds": False, "use_bitsets": False},
    forbidden=("gain_bounds", "bitset"),
)
BOUNDED = {**PRESORTED, "use_bitsets": False}
BOUNDED_PATHS = [
    FastPath(config, ("gain_bounds",))
    for config in (BOUNDED, {**BOUNDED, "use_simd": False}, {**BOUNDED, **PARALLEL})
]
parametrize_quadratic_targets = pytest.mark.parametrize(
    ("criterion", "class_count"), [("gini", 2), ("gini", 3), ("gini", 20), ("squared_error", 0)]
)


def assert_equal_trees(dataset, options, paths):
    expected = get_tree_structure(fit_dataset(dataset, options, GENERAL_PATH))
    for path in paths:
        assert get_tree_structure(fit_dataset(dataset, options, path)) == expected


@parametrize_quadratic_targets
@pytest.mark.parametrize("seed", range(12))
def test_gain_bounds_keep_the_best_split(criterion, class_count, seed):
    rng = np.random.default_rng([seed, class_count])
    row_count = int(rng.integers(66, 700))
    dataset = make_dataset(rng, row_count, ["continuous"], class_count, int(rng.integers(6, 20)))
    options = {"criterion": criterion, **make_limits(rng, row_count)}
    if seed % 4 == 0 and class_count <= 2:
        options["monotonic_cst"] = {"x0": 1, "x1": -1}
    assert_equal_trees(dataset, options, BOUNDED_PATHS)


@parametrize_quadratic_targets
def test_gain_bounds_match_the_oracle(criterion, class_count):
    dataset = make_dataset(np.random.default_rng(class_count), 70, ["continuous"], class_count, 10)
    options = {"criterion": criterion}
    assert_equals_oracle(fit_dataset(dataset, options, BOUNDED_PATHS[0]), dataset, options)


@parametrize_quadratic_targets
@pytest.mark.parametrize("max_exponent", [1, 4, 9, 30])
def test_weights_of_any_ratio(criterion, class_count, max_exponent):
    rng = np.random.default_rng([max_exponent, class_count])
    dataset = make_dataset(rng, 400, ["continuous", *KINDS], class_count, 12)
    dataset = replace(dataset, weights=10.0 ** -rng.uniform(0, max_exponent, 400))
    assert_equal_trees(dataset, {"criterion": criterion}, [FastPath(BOUNDED), FastPath(PRESORTED)])


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-140), (-1e100, 1e90)])
def test_targets_of_any_offset_and_scale(offset, scale):
    rng = np.random.default_rng(1)
    dataset = make_dataset(rng, 500, ["continuous"], 0, 9)
    dataset = replace(dataset, y=offset + scale * (dataset.y + rng.normal(size=500)))
    assert_equal_trees(dataset, {"criterion": "squared_error"}, [FastPath(PRESORTED)])


@pytest.mark.parametrize("class_count", [2, 3, 0])
@pytest.mark.parametrize("seed", range(8))
def test_bitsets_with_missing_values_and_tied_columns(class_count, seed):
    """Binary columns tie with each other's missing-indicator splits in most small nodes."""
    rng = np.random.default_rng([seed, class_count])
    dataset = make_dataset(rng, 250, KINDS, class_count, 10)
    dataset = replace(dataset, X=np.where(rng.random((250, 10)) < 0.3, np.nan, dataset.X // 1 % 2))
    criterion = "gini" if class_count else "squared_error"
    assert_equal_trees(dataset, {"criterion": criterion}, [FastPath({})])
