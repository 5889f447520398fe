"""`hunt_rs.dask.fit` equals `hunt_rs.fit` under every option. These use Dask's local scheduler."""

from datetime import timedelta

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import hunt_rs
import hunt_rs.dask
from hunt_rs._core import CRITERIA
from hunt_rs._options import OPTIONS
from hunt_rs.dask import _fit, _growth
from hunt_rs.dask._budget import TaskSizes
from support.partitioned import (
    SMALL_SIZES,
    assert_equal_trees,
    fit_in_memory,
    fit_partitions,
    list_splits,
    make_table,
    split_table,
)

LIMITS = [
    {},
    {"max_depth": 2},
    {"min_samples_leaf": 0.08},
    {"min_samples_split": 300},
    {"min_weight_fraction_leaf": 0.04, "sample_weight": "weight"},
    {"min_impurity_decrease": 0.002},
    {"max_leaf_nodes": 5},
    {"max_leaf_nodes": 150},
    {"ccp_alpha": 0.003},
    {"split": "multiway"},
    {"sample_weight": "weight"},
    {"threshold_step": {"normal": 0.25, "time": timedelta(days=7)}},
]
MONOTONIC = {"monotonic_cst": {"normal": 1, "mirror": -1, "single": -1, "nullable": 1, "size": 1}}
CASES = [
    *((class_count, limits) for class_count in (0, 2, 4) for limits in LIMITS),
    *((0, {"criterion": name}) for name, _ in CRITERIA if name == "poisson"),
    *(
        (n, {"criterion": c})
        for n in (2, 5)
        for c in ("entropy", "gain_ratio", "misclassification")
    ),
    (0, MONOTONIC),
    (2, MONOTONIC),
    (2, MONOTONIC | {"cost_matrix": {(1, 0): 4}}),
    (3, {"cost_matrix": {(1, 0): 4, (2, 1): 0.5}, "ccp_alpha": 0.001}),
    (3, {"class_weight": {0: 0, 1: 2.5}}),
    (3, {"class_weight": "balanced", "sample_weight": "weight"}),
    (3, {"prune": "pessimistic"}),
    (2, {"types": {"count": "nominal", "city": "ordinal"}}),
]


@pytest.fixture(autouse=True)
def use_local_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def check_case(seed, class_count, options, sizes=SMALL_SIZES):
    table = make_table(seed, class_count)
    if "sample_weight" in options:
        rng = np.random.default_rng(seed)
        table["weight"] = 1e6 * rng.exponential(size=len(table)) * (rng.random(len(table)) < 0.9)
    if options.get("criterion") == "poisson":
        table["y"] = (table["y"] - table["y"].median()).clip(lower=0)
    actual = fit_partitions(split_table(table, 3), sizes=sizes, **options)
    assert_equal_trees(actual, fit_in_memory(table, **options))


@pytest.mark.parametrize("index", range(len(CASES)), ids=lambda index: str(CASES[index]))
def test_tree_equals_the_in_memory_tree(index):
    check_case(index, *CASES[index])


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_merged_search_alone_breaks_ties_like_the_in_memory_builder(class_count):
    table = make_table(1, class_count, row_count=300)
    tree = fit_partitions(split_table(table, 2), sizes={"max_subtree_rows": 0, "bin_count": 4})
    assert_equal_trees(tree, fit_in_memory(table))


def test_small_responses_take_more_requests_and_give_the_same_tree():
    table = make_table(2, 2)
    X, options = split_table(table, 2), {"max_depth": 3}
    _, report = _fit.fit_with_report(X, "y", None, None, options, SMALL_SIZES)
    sizes = SMALL_SIZES | {"max_histogram_bytes": 4000, "max_value_bytes": 4000}
    tree, limited_report = _fit.fit_with_report(X, "y", None, None, options, sizes)
    assert limited_report.request_count > 2 * report.request_count
    assert_equal_trees(tree, fit_in_memory(table, **options))


def test_rows_that_are_gathered_in_two_stages_give_the_same_tree(monkeypatch):
    monkeypatch.setattr(_growth, "MAX_DIRECT_PIECES", 4)
    table = make_table(2, 3).sort_values("normal")
    tree = fit_partitions(split_table(table, 7), sizes={"max_subtree_rows": 200})
    assert_equal_trees(tree, fit_in_memory(table))


def test_subtree_tasks_are_balanced_and_within_the_row_limit():
    sizes = TaskSizes(16, 100, 120, 0, 0)
    for row_counts, expected in [
        ([30, 100, 50, 70, 50, 90, 10], [100] * 4),
        ([70] * 5, [70] * 5),
        ([5], [5]),
    ]:
        groups = _growth.group_nodes(row_counts, sizes, thread_count=2)
        assert sorted(np.concatenate(groups)) == list(range(len(row_counts)))
        assert [sum(row_counts[index] for index in group) for group in groups] == expected


@pytest.mark.parametrize("max_histogram_bytes", [4000, 12_000, 10**6])
def test_subtracted_histograms_give_the_same_tree_in_any_batches(max_histogram_bytes):
    sizes = SMALL_SIZES | {"max_subtree_rows": 60, "max_histogram_bytes": max_histogram_bytes}
    check_case(0, 3, {}, sizes)


def test_subtrees_with_quantized_columns_equal_the_in_memory_tree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > X[:, 2]
    collections, sizes = (da.from_array(X, 30_000), da.from_array(y)), {"max_subtree_rows": 70_000}
    tree = fit_partitions(*collections, sizes=sizes, max_depth=6)
    assert_equal_trees(tree, hunt_rs.fit(X, y, max_depth=6))


def test_bounds_exclude_most_values_from_the_responses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 5))
    y = X[:, 0] + X[:, 1] + rng.normal(size=len(X)) > 0
    collections = da.from_array(X, (50_000, 2)), da.from_array(y, 70_000)
    tree, report = _fit.fit_with_report(*collections, None, "4MB", {"max_depth": 2})
    assert report.subtree_count == 0
    assert report.response_bytes < X.nbytes / 5
    assert_equal_trees(tree, hunt_rs.fit(X, y, max_depth=2))


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-165), (0, 1e130)])
def test_target_of_any_offset_and_scale(offset, scale):
    table = make_table(3, 0)
    table["y"] = offset + scale * table["y"]
    options = {"task": "regression", "max_depth": 5}
    actual = fit_partitions(split_table(table, 3), **options)
    assert list_splits(actual) == list_splits(fit_in_memory(table, **options))


def test_infinite_and_signed_zero_values():
    rng = np.random.default_rng(0)
    x = rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1.5, np.inf, np.nan], 1000)
    table = pd.DataFrame({"x": x, "y": rng.normal(size=len(x))})
    tree = fit_partitions(split_table(table, 3), sizes={"max_subtree_rows": 0, "bin_count": 3})
    assert_equal_trees(tree, fit_in_memory(table))


@pytest.mark.parametrize("prune", ["auto", "cv"])
def test_model_selection_equals_the_in_memory_one_if_the_sample_is_the_table(prune):
    table = make_table(4, 2, row_count=600)
    tree = hunt_rs.dask.fit(split_table(table, 3), "y", prune=prune)
    expected = fit_in_memory(table, prune=prune)
    assert_equal_trees(tree, expected)
    assert list(tree.cv_table) == list(expected.cv_table)


@pytest.mark.parametrize("class_count", [0, 2])
def test_model_selection_on_a_sample_counts_all_rows(class_count, monkeypatch):
    table = make_table(5, class_count, row_count=8000)
    training, held_out = table[:4000], table[4000:]
    monkeypatch.setattr(_fit, "MAX_SELECTION_ROWS", 1000)
    tree = fit_partitions(split_table(training, 3), prune="auto")
    sample_tree = fit_in_memory(training[:1000], prune="auto")
    assert tree.root.n_samples == 4000
    assert tree.n_leaves < 3 * sample_tree.n_leaves
    assert tree.score(held_out, "y") > sample_tree.score(held_out, "y") - 0.01


def read_nothing(_):
    raise AssertionError("No partition may be read.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_features": 2}, "max_features"),
        ({"max_intervals": 3}, "max_intervals=3"),
        ({"splitter": "random"}, "splitter='random'"),
        ({"split": "multiway", "max_leaf_nodes": 4}, "multiway.*max_leaf_nodes"),
        ({"memory_budget": "plenty"}, "memory_budget is 'plenty'"),
        ({"memory_budget": 100}, "memory_budget is 100"),
    ],
)
def test_unsupported_option_is_rejected_before_any_data_is_read(options, message):
    table = make_table(0, 2, row_count=10)
    X = split_table(table, 2).map_partitions(read_nothing, meta=table[:0])
    with pytest.raises(ValueError, match=message):
        hunt_rs.dask.fit(X, "y", **options)


def test_new_option_is_rejected(monkeypatch):
    monkeypatch.setitem(OPTIONS, "new_option", OPTIONS["max_depth"])
    with pytest.raises(ValueError, match="doesn't support new_option"):
        hunt_rs.dask.fit(split_table(make_table(0, 2, row_count=10), 2), "y", new_option=1)
