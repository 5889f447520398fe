"""`prune="auto"` on inputs whose right tree is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import hunt_rs

PENGUINS_PATH = Path(__file__).parents[2] / "examples/penguins.csv"


def fit_auto(X, y, **options):
    return hunt_rs.fit(X, y, prune="auto", **options)


def list_leaves(tree):
    leaves, stack = [], [tree.root]
    while stack:
        node = stack.pop()
        stack.extend(node.children)
        if node.is_leaf:
            leaves.append(node)
    return leaves


@pytest.mark.parametrize("group_size", [10_000, 500_000])
@pytest.mark.parametrize("has_noise_feature", [False, True])
def test_rare_events_keep_their_rates(group_size, has_noise_feature):
    group = np.repeat([0, 1], group_size)
    y = np.tile(np.arange(group_size), 2) < group_size * np.where(group, 0.02, 0.002)
    X = {
        "group": group,
        "noise": np.random.default_rng(0).integers(0, 5, len(y)) * has_noise_feature,
    }
    tree = fit_auto(X, y)
    assert tree.n_leaves == 2
    rates = tree.predict_proba({"group": [0, 1], "noise": [0, 0]})[:, 1]
    assert rates == pytest.approx([0.002, 0.02], rel=0.1)


def test_rare_effect_is_kept_beside_a_strong_one():
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 4))
    y = rng.random(len(X)) < np.where(X[:, 0] < 0.3, 0.5, np.where(X[:, 1] < 0.5, 0.002, 0.02))
    rates = fit_auto(X, y).predict_proba([[0.6, 0.2, 0.5, 0.5], [0.6, 0.8, 0.5, 0.5]])[:, 1]
    assert rates == pytest.approx([0.002, 0.02], abs=0.004)


def test_thinned_bank_marketing_is_ranked_well(corpus):
    frame = pd.read_parquet(corpus / "bank-marketing.parquet").drop(columns="duration")
    frame = frame.sample(frac=1, random_state=0)
    is_positive = frame.pop("target").pipe(lambda y: y == y.value_counts().index[-1]).to_numpy()
    is_training = np.arange(len(frame)) < 35_000
    is_retained = is_training & (~is_positive | (is_positive.cumsum() <= 800))
    tree = fit_auto(frame[is_retained], is_positive[is_retained])
    scores = tree.predict_proba(frame[~is_training])[:, 1]
    assert roc_auc_score(is_positive[~is_training], scores) >= 0.73


@pytest.mark.parametrize("target", ["balanced", "rare", "five classes", "normal", "skewed"])
def test_pure_noise_gives_one_leaf(target):
    leaf_counts = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y = {
            "balanced": rng.random(1000) < 0.5,
            "rare": rng.random(1000) < 0.03,
            "five classes": rng.integers(0, 5, 1000),
            "normal": rng.normal(size=1000),
            "skewed": rng.lognormal(size=1000),
        }[target]
        leaf_counts.append(fit_auto(rng.normal(size=(1000, 5)), y).n_leaves)
    assert leaf_counts.count(1) >= 4  # One sample in about thirty has a pattern by chance.
    assert max(leaf_counts) <= 3


def test_more_rows_give_a_finer_tree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    y = rng.random(len(X)) < 1 / (1 + np.exp(2 - X[:, 0] - X[:, 1]))
    small, medium, large = (
        fit_auto(X[:count], y[:count]).n_leaves for count in (200, 2000, 20_000)
    )
    assert small < medium < large


@pytest.mark.parametrize("prune", ["auto", "cv"])
@pytest.mark.parametrize("sizes", [[120, 50, 25, 5], [120, 50, 25, 2], [500, 3, 400, 1]])
def test_noise_free_prices_are_exact(sizes, prune):
    plans, prices = list("abcd"), [0.0, 10.0, 50.0, 5000.0]
    X, y = {"plan": np.repeat(plans, sizes)}, np.repeat(prices, sizes)
    tree = hunt_rs.fit(X, y, prune=prune, task="regression")
    assert tree.predict({"plan": plans}).tolist() == prices


def test_noise_free_classes_are_exact():
    X = np.random.default_rng(0).integers(0, 4, (2000, 4))
    y = (X[:, 0] + X[:, 1] * X[:, 2]) % 3
    assert fit_auto(X, y).score(X, y) == 1


@pytest.mark.parametrize("prune", ["auto", "cv"])
@pytest.mark.parametrize("scale", [1e7, 1e10])
def test_small_effect_is_kept_beside_a_huge_one(scale, prune):
    rng = np.random.default_rng(0)
    flag, x = rng.integers(0, 2, 2000), rng.random(2000)
    y = scale * flag + (x > 0.5) + rng.normal(0, 0.01, 2000)
    assert hunt_rs.fit({"flag": flag, "x": x}, y, prune=prune).n_leaves == 4


def assert_leaves_match_their_rows(tree, X, y):
    targets = pd.Series(np.asarray(y)).groupby(tree.apply(X))
    for leaf in list_leaves(tree):
        rows = targets.get_group(leaf.id)
        assert len(rows) > 1
        if tree.classes is None:
            assert rows.min() <= leaf.prediction <= rows.max()
        else:
            assert (rows == leaf.prediction).sum() == rows.value_counts().max()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_no_leaf_contradicts_its_rows(task, is_weighted):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = rng.poisson(np.exp(4 * X[:, 0] * X[:, 1]) * (X[:, 2] > 0.2))
    if task == "classification":
        y = y.clip(max=4)
    weights = rng.lognormal(size=3000) if is_weighted and task == "regression" else None
    tree = fit_auto(X, y, task=task, sample_weight=weights, random_state=int(is_weighted))
    assert tree.n_leaves > 10
    assert_leaves_match_their_rows(tree, X, y)


def test_no_leaf_contradicts_its_rows_on_bike(corpus):
    X = pd.read_parquet(corpus / "bike.parquet")
    y = X.pop("target")
    assert_leaves_match_their_rows(fit_auto(X, y, task="regression"), X, y)


@pytest.mark.parametrize("seed", range(4))
def test_no_penguin_leaf_has_one_row(seed):
    penguins = pd.read_csv(PENGUINS_PATH)
    X = penguins.drop(penguins.index[::4])
    y = X.pop("species")
    assert_leaves_match_their_rows(fit_auto(X, y, random_state=seed), X, y)


def test_accuracy_is_continuous_in_the_category_count():
    accuracies = []
    for category_count in 1020, 1030:
        rng = np.random.default_rng(0)
        code, x = rng.integers(0, category_count, 60_000), rng.normal(size=60_000)
        y = rng.random(60_000) < 1 / (1 + np.exp(-x - 3 * (code % 2 - 0.5)))
        X = pd.DataFrame({"code": code, "x": x})
        tree = fit_auto(X[:30_000], y[:30_000], types={"code": "nominal"})
        accuracies.append(tree.score(X[30_000:], y[30_000:]))
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.01)


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_target_scale_does_not_change_the_tree(scale):
    rng = np.random.default_rng(0)
    X = rng.random((500, 3))
    y = X[:, 0] + X[:, 1] + rng.normal(0, 0.3, 500)
    np.testing.assert_allclose(fit_auto(X, y * scale).predict(X), fit_auto(X, y).predict(X) * scale)


@pytest.mark.parametrize("prune", ["auto", "cv"])
@pytest.mark.parametrize("y", [[1], [0, 1], [1, 1, 1], [0.5], [0.5, 0.5, 0.5], [0, 1, 2]])
def test_tiny_tables_give_one_leaf(y, prune):
    assert hunt_rs.fit([[row] for row in range(len(y))], y, prune=prune).n_leaves == 1


@pytest.mark.parametrize("prune", ["auto", "cv"])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_constraints_hold_after_selection(task, prune):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 2)), columns=["debt", "age"])
    y = X.debt + 0.3 * np.sin(15 * X.debt) + X.age + rng.normal(0, 0.4, 2000)
    options = {"monotonic_cst": {"debt": 1}, "threshold_step": {"age": 0.125}}
    if task == "classification":
        y, options["cost_matrix"] = y > 1.5, {(True, False): 4}
    tree = hunt_rs.fit(X, y, prune=prune, **options)
    grid = pd.DataFrame(np.mgrid[0:1:200j, 0:1:20j].reshape(2, -1).T, columns=X.columns)
    values = tree.predict(grid) if task == "regression" else tree.predict_proba(grid)[:, 1]
    assert tree.n_leaves > 4
    assert np.diff(values.reshape(200, 20), axis=0).min() >= 0
    on_steps = grid.assign(age=np.ceil(grid.age * 8) / 8)
    assert np.array_equal(tree.apply(grid), tree.apply(on_steps))


def test_cv_loss_is_the_brier_score_of_the_fold_tree():
    rng = np.random.default_rng(0)
    X = rng.random((900, 2))
    y = (4 * X[:, 0] + rng.normal(0, 0.3, 900)).round().clip(0, 4).astype(int)
    tree = hunt_rs.fit(X, y, prune="cv", cv=[(range(600), range(600, 900))], max_depth=3)
    errors = hunt_rs.fit(X[:600], y[:600], max_depth=3).predict_proba(X[600:]) - np.eye(5)[y[600:]]
    assert tree.cv_table[0].loss == pytest.approx((errors**2).sum(axis=1).mean())
