"""Invariance to threads, code paths, row order and rescaling, and the effect of `random_state`."""

from dataclasses import replace

import numpy as np
import pytest

import hunt_rs
from support.fast_paths import FAST_PATHS, QUANTIZED_PATH, THREAD_POOL_PATH, FastPath
from support.random_cases import (
    KINDS,
    TARGETS,
    Dataset,
    fit_dataset,
    get_tree_structure,
    make_dataset,
)

FORMS = [{}, {"split": "multiway", "max_intervals": 3}, {"max_leaf_nodes": 40}]


@pytest.fixture(params=[(target, form) for target in TARGETS for form in FORMS], ids=str)
def random_case(request):
    (criterion, class_count), form = request.param
    rng = np.random.default_rng([len(criterion), class_count, len(form)])
    return make_dataset(rng, 700, KINDS, class_count, column_count=6), {
        "criterion": criterion,
        **form,
    }


def test_tree_is_invariant_to_thread_count_row_order_and_weight_scale(random_case):
    dataset, options = random_case
    expected = get_tree_structure(fit_dataset(dataset, {**options, "n_jobs": 1}))
    for thread_count in (2, 8):
        assert (
            get_tree_structure(
                fit_dataset(dataset, {**options, "n_jobs": thread_count}, THREAD_POOL_PATH)
            )
            == expected
        )
    assert (
        get_tree_structure(
            fit_dataset(dataset.take_rows(np.random.default_rng(0).permutation(700)), options)
        )
        == expected
    )
    for factor in (3, 1e-7 / 3, 7e11):
        assert (
            get_tree_structure(
                fit_dataset(replace(dataset, weights=dataset.weights * factor), options)
            )
            == expected
        )


@pytest.mark.parametrize("class_count", [0, 2, 5])
@pytest.mark.parametrize(
    "options",
    [{}, {"prune": "cv"}, {"prune": "auto"}, {"max_features": 3, "random_state": 1}],
    ids=str,
)
def test_large_fit_is_bit_identical_across_thread_counts(class_count, options):
    dataset = make_dataset(
        np.random.default_rng(class_count), 6000, KINDS, class_count, column_count=8
    )
    options = {"task": "classification" if class_count else "regression", **options}
    path = FastPath({}, required=("thread_pool",))
    trees = [
        fit_dataset(dataset, {**options, "n_jobs": thread_count}, path)
        for thread_count in (1, 2, 8)
    ]
    assert len({tree._core.to_json("null") for tree in trees}) == 1


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_fast_paths_agree_on_a_table_too_large_for_the_oracle(criterion, class_count):
    rng = np.random.default_rng([len(criterion), class_count])
    dataset = make_dataset(rng, 70_000, ["continuous"], class_count, column_count=4)
    options = {"criterion": criterion, "max_depth": 7}
    first, *others = (
        get_tree_structure(fit_dataset(dataset, options, path)) for path in FAST_PATHS.values()
    )
    assert all(other == first for other in others)


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_integer_weights_equal_repeated_rows(criterion, class_count):
    rng = np.random.default_rng(class_count)
    dataset = replace(
        make_dataset(rng, 300, KINDS, class_count, column_count=4), weights=np.ones(300)
    )
    counts = rng.integers(0, 4, 300)
    weighted = fit_dataset(replace(dataset, weights=counts.astype(float)), {"criterion": criterion})
    repeated = fit_dataset(
        dataset.take_rows(np.repeat(np.arange(300), counts)), {"criterion": criterion}
    )
    assert weighted.n_leaves == repeated.n_leaves
    rows = dataset.take_rows(counts > 0).get_columns()
    np.testing.assert_allclose(weighted.predict(rows), repeated.predict(rows), atol=1e-9)


RESCALINGS = {
    "float32": lambda ranks: (ranks / 7 - 100).astype(np.float32),
    "int16": lambda ranks: (ranks - 2000).astype(np.int16),
    "neighbouring floats": lambda ranks: 1 + ranks * 2.0**-52,
    "neighbours and outliers": lambda ranks: np.where(ranks < 3990, 1 + ranks * 2.0**-52, ranks),
    "every magnitude": lambda ranks: np.sinh((ranks - 2000) / 3),
    "subnormal": lambda ranks: (ranks - 2000) * 5e-324,
    "infinite ends": lambda ranks: np.select([ranks == 0, ranks == 3999], [-np.inf, np.inf], ranks),
    "beyond 2**53": lambda ranks: ranks + 2**62,
}


@pytest.mark.parametrize("rescaling", RESCALINGS)
@pytest.mark.parametrize("rows", [50, 900, 20_000])
def test_only_the_order_of_values_matters(rescaling, rows):
    rng = np.random.default_rng(rows)
    ranks, y = rng.integers(0, 4000, (rows, 3)), rng.integers(0, 2, rows)
    ranks[:, 2] = ranks[:, 2] // 1333 * 1333
    X = RESCALINGS[rescaling](ranks)
    np.testing.assert_array_equal(hunt_rs.fit(X, y).apply(X), hunt_rs.fit(ranks, y).apply(ranks))


@pytest.fixture(scope="module")
def one_informative_feature():
    X = np.random.default_rng(0).normal(size=(200, 5))
    return X, X[:, 3] > 0


def test_fit_is_deterministic_with_and_without_a_seed(one_informative_feature):
    def fit_structure(**seed):
        return get_tree_structure(hunt_rs.fit(*one_informative_feature, max_features=1, **seed))

    assert (
        fit_structure(random_state=1)
        == fit_structure(random_state=1)
        != fit_structure(random_state=2)
    )
    assert fit_structure() == fit_structure()


def test_max_features_samples_features_uniformly(one_informative_feature):
    def fit_root_features(max_features):
        options = {"max_features": max_features, "max_depth": 1}
        trees = (
            hunt_rs.fit(*one_informative_feature, random_state=s, **options) for s in range(300)
        )
        return [tree.root.feature for tree in trees]

    assert set(fit_root_features(1)) == {"x0", "x1", "x2", "x3", "x4"}
    assert fit_root_features(2).count("x3") / 300 == pytest.approx(2 / 5, abs=0.1)
    assert set(fit_root_features(5)) == {"x3"}


def test_max_features_skips_constant_features():
    X = np.zeros((50, 10))
    X[:, 7] = np.arange(50)
    y = np.arange(50) % 3
    for seed in range(5):
        assert hunt_rs.fit(X, y, max_features=1, random_state=seed).score(X, y) == 1


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
@pytest.mark.parametrize("options", [*FORMS, {"splitter": "random"}], ids=str)
def test_feature_sampling_gives_one_tree_for_every_encoding(criterion, class_count, options):
    rng = np.random.default_rng([len(criterion), class_count, len(options)])
    dataset = make_dataset(rng, 600, ["continuous", *KINDS], class_count, 8)
    options = {"criterion": criterion, "max_features": 3, "random_state": 1, **options}
    on_demand = FastPath({"max_on_demand_fraction": 1.0}, ("on_demand_scan",), ("presorted_scan",))
    expected = get_tree_structure(
        fit_dataset(dataset, options, FastPath({"max_on_demand_fraction": 0}))
    )
    for path in (on_demand, FAST_PATHS["sparse"]):
        assert get_tree_structure(fit_dataset(dataset, options, path)) == expected


@pytest.mark.parametrize(("criterion", "class_count"), [("gini", 2), ("gini", 5), ("entropy", 2)])
@pytest.mark.parametrize("seed", range(8))
def test_quantized_columns_give_the_presorted_tree(criterion, class_count, seed):
    rng = np.random.default_rng([seed, class_count])
    dataset = make_dataset(rng, 6000, KINDS, class_count, column_count=6)
    X = dataset.X.copy()
    X[:, :3] += rng.normal(size=(len(X), 3)).round(int(rng.integers(2, 9)))
    X[:, 2] = X[:, seed % 3]
    weights = dataset.weights * 10.0 ** (-8 * rng.random(len(X)) * (seed == 7))
    dataset = replace(dataset, X=X, kinds=["continuous"] * 3 + dataset.kinds[3:], weights=weights)
    limits = [{}, {"min_samples_leaf": 40}, {"max_leaf_nodes": 20}, {"split": "multiway"}][seed % 4]
    if seed == 4 and class_count <= 2:
        limits = {"monotonic_cst": {"x0": 1}}
    options = {"criterion": criterion, "max_depth": 9, **limits}
    expected = get_tree_structure(fit_dataset(dataset, options, FAST_PATHS["presorted"]))
    assert get_tree_structure(fit_dataset(dataset, options, QUANTIZED_PATH)) == expected


@pytest.mark.parametrize(("criterion", "class_count"), [("gini", 2), ("gini", 5), ("entropy", 2)])
def test_quantized_columns_are_sorted_below_a_node_of_noise(criterion, class_count):
    rng = np.random.default_rng(class_count)
    X, y = rng.normal(size=(6000, 5)), rng.integers(0, class_count, 6000)
    dataset = Dataset(X, ["continuous"] * 5, np.where(X[:, 0] > 1, 0, y), np.ones(6000))
    options = {"criterion": criterion, "max_depth": 9}
    path = QUANTIZED_PATH._replace(required=("quantized_scan", "reindex"))
    expected = get_tree_structure(fit_dataset(dataset, options, FAST_PATHS["presorted"]))
    assert get_tree_structure(fit_dataset(dataset, options, path)) == expected
