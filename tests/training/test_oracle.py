"""The engine equals the brute-force oracle. HUNT_RS_SOAK sets the number of small tables."""

import os
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from support.fast_paths import DEFAULT_PATH, FAST_PATHS
from support.random_cases import (
    FORMS,
    KINDS,
    TARGETS,
    assert_equals_oracle,
    fit_dataset,
    get_tree_structure,
    make_case,
    make_dataset,
)

SOAK = int(os.environ.get("HUNT_RS_SOAK", "3000"))
CASES = list(product(TARGETS, FORMS))
parametrize_cases = pytest.mark.parametrize(
    "case", range(len(CASES)), ids=[f"{name}-{k}-{form}" for (name, k), form in CASES]
)


def check_against_oracle(dataset, options, paths, seed):
    try:
        first, *others = (fit_dataset(dataset, options, path) for path in paths)
        assert_equals_oracle(first, dataset, options)
        for other in others:
            assert get_tree_structure(other) == get_tree_structure(first)
    except BaseException as error:
        error.add_note(f"seed {seed}, {len(dataset.y)} rows, {dataset.kinds}, {options}")
        raise


@parametrize_cases
def test_small_tables(case):
    """Few rows make many ties. Each iteration forces the next fast path."""
    paths = [DEFAULT_PATH, *FAST_PATHS.values()]
    for iteration, seed in enumerate(range(case, SOAK, len(CASES))):
        dataset, options = make_case(
            seed, 3 + iteration % 13, *CASES[case], column_count=2 + iteration % 3 // 2
        )
        check_against_oracle(dataset, options, [paths[iteration % len(paths)]], seed)


@parametrize_cases
def test_large_tables_on_every_fast_path(case):
    """Nodes of over 64 rows are searched a block at a time."""
    for iteration in range(1 + SOAK // 20_000):
        for row_count, depth_limit in [(100, {}), (450, {"max_depth": 3})]:
            seed = [case, iteration, row_count]
            dataset, options = make_case(seed, row_count, *CASES[case])
            check_against_oracle(
                dataset, {**depth_limit, **options}, [DEFAULT_PATH, *FAST_PATHS.values()], seed
            )


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 2},
        {"min_samples_split": 25},
        {"min_samples_leaf": 9},
        {"min_weight_fraction_leaf": 0.107},
        {"min_impurity_decrease": 0.013},
        {"max_leaf_nodes": 7},
    ],
    ids=str,
)
def test_each_stopping_rule(target, limit):
    criterion, class_count = target
    for seed, (kinds, form) in enumerate([FORMS["mixed-binary"], FORMS["mixed-multiway"]]):
        dataset = make_dataset(
            np.random.default_rng([seed, class_count]), 80, kinds, class_count, column_count=4
        )
        paths = [FAST_PATHS["presorted"], FAST_PATHS["histograms"]]
        check_against_oracle(dataset, {"criterion": criterion, **form, **limit}, paths, seed)


@pytest.mark.parametrize(("class_count", "level_count"), [(2, 12), (0, 12), (4, 10)])
def test_subsets_of_many_values_are_exact(class_count, level_count):
    rng = np.random.default_rng(class_count)
    dataset = make_dataset(rng, 120, ["nominal"], class_count, column_count=1)
    dataset = replace(dataset, X=rng.integers(0, level_count, (120, 1)).astype(float))
    check_against_oracle(
        dataset,
        {"criterion": "entropy" if class_count else "squared_error"},
        [DEFAULT_PATH],
        class_count,
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "misclassification"])
@pytest.mark.parametrize(("row_count", "class_count", "column_count"), [(300, 90, 3), (40, 3, 140)])
def test_many_classes_or_columns(criterion, row_count, class_count, column_count):
    dataset = make_dataset(
        np.random.default_rng(len(criterion)), row_count, KINDS, class_count, column_count
    )
    check_against_oracle(
        dataset,
        {"criterion": criterion, "max_depth": 3},
        [DEFAULT_PATH, *FAST_PATHS.values()],
        len(criterion),
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_large_offset_in_the_target_costs_no_accuracy(form):
    rng = np.random.default_rng(9)
    kinds, options = FORMS[form]
    dataset = make_dataset(rng, 150, kinds, 0)
    dataset = replace(dataset, y=1e9 + dataset.y + rng.normal(0, 0.01, 150))
    options = {"criterion": "squared_error", "max_depth": 5, **options}
    check_against_oracle(dataset, options, [FAST_PATHS["presorted"], FAST_PATHS["histograms"]], 9)


def test_oracle_comparison_fails_for_a_different_tree():
    dataset = make_dataset(np.random.default_rng(1), 100, ["continuous"], 5)
    with pytest.raises(AssertionError):
        assert_equals_oracle(
            fit_dataset(dataset, {"criterion": "gini"}), dataset, {"criterion": "entropy"}
        )


@pytest.mark.parametrize("criterion", ["gini", "entropy", "misclassification"])
@pytest.mark.parametrize("seed", range(4))
def test_bounds_on_subsets_keep_the_best_one(criterion, seed):
    """From seven categories, blocks of subsets are skipped by the best score of earlier columns."""
    rng = np.random.default_rng([seed, len(criterion)])
    dataset = make_dataset(rng, 90, ["nominal"], 4, column_count=4)
    X = np.where(np.isnan(dataset.X), np.nan, rng.integers(0, 7 + seed, dataset.X.shape))
    options = {"criterion": criterion, "max_depth": 3}
    paths = [DEFAULT_PATH, FAST_PATHS["class rows"]]
    check_against_oracle(replace(dataset, X=X), options, paths, seed)
