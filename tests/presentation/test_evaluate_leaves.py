"""The leaf table, compared with SciPy, scikit-learn and NumPy on each leaf's rows."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import hunt_rs
from hunt_rs._evaluation import evaluator
from support.export_data import call_without_warnings, fit_special_text_tree, make_random_case

BASE_FIELDS = ("leaf", "rule", "prediction", "n_samples", "share", "train_share", "psi")
RATE_FIELDS = ("rate", "rate_low", "rate_high", "train_rate", "lift")


def make_table(seed, row_count, class_count):
    """Features, a target (numeric if `class_count` is 0) and weights, some of which are 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3)) + 0.1 * seed
    y = X[:, 0] + rng.normal(size=row_count)
    if class_count:
        y = np.digitize(y, np.linspace(1, -1, class_count - 1)[::-1])
    return X, y, rng.choice([0, 0.5, 1, 3.25], row_count)


@pytest.mark.parametrize("options", [{"max_leaf_nodes": 12}, {"prune": "auto"}])
@pytest.mark.parametrize("class_count", [2, 4])
def test_rates_and_wilson_intervals_equal_scipys(class_count, options):
    train_X, train_y, _ = make_table(0, 1000, class_count)
    X, y, _ = make_table(1, 2000, class_count)
    tree = hunt_rs.fit(train_X, train_y, **options)
    table, leaf_ids, train_leaf_ids = tree.evaluate_leaves(X, y), tree.apply(X), tree.apply(train_X)
    assert table[0]._fields == BASE_FIELDS + RATE_FIELDS
    assert [row.leaf for row in table] == [rule.leaf for rule in tree.rules()]
    for row in table:
        label = 1 if class_count == 2 else row.prediction
        is_event = y[leaf_ids == row.leaf] == label
        interval = stats.binomtest(is_event.sum(), len(is_event)).proportion_ci(method="wilson")
        share, train_share = np.mean(leaf_ids == row.leaf), np.mean(train_leaf_ids == row.leaf)
        assert row[3:] == pytest.approx(
            (
                len(is_event),
                share,
                train_share,
                (share - train_share) * np.log(share / train_share),
                is_event.mean(),
                *interval,
                np.mean(train_y[train_leaf_ids == row.leaf] == label),
                is_event.mean() / np.mean(y == label),
            )
        )
    assert table.summary["psi"] == pytest.approx(sum(row.psi for row in table))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("options", [{}, {"prune": "auto"}, {"cost_matrix": {(1, 0): 6}}])
@pytest.mark.parametrize("class_count", [2, 4])
def test_the_classification_summary_equals_scikit_learns(class_count, options, is_weighted):
    tree = hunt_rs.fit(*make_table(0, 600, class_count)[:2], min_samples_leaf=5, **options)
    X, y, weights = make_table(1, 900, class_count)
    weights = weights if is_weighted else None
    predicted, probabilities = tree.predict(X), tree.predict_proba(X)
    scores = probabilities[:, 1] if class_count == 2 else probabilities
    costs = [
        options.get("cost_matrix", {}).get(p, p[0] != p[1]) for p in zip(y, predicted, strict=True)
    ]
    summary = tree.evaluate_leaves(X, y, weights).summary
    assert summary == pytest.approx(
        {
            "psi": tree.evaluate_leaves(X, sample_weight=weights).summary["psi"],
            "accuracy": metrics.accuracy_score(y, predicted, sample_weight=weights),
            "log_loss": metrics.log_loss(y, probabilities, sample_weight=weights),
            "auc": metrics.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr"),
            "cost": np.average(costs, weights=weights),
        }
    )


@pytest.mark.parametrize(("row_count", "leaf_count"), [(300, 90), (3000, 20), (150_000, 5)])
def test_means_intervals_and_quantiles_equal_scipys(row_count, leaf_count):
    train_X, train_y, _ = make_table(0, 400, 0)
    tree = hunt_rs.fit(train_X, train_y, max_leaf_nodes=leaf_count)
    X, y, _ = make_table(1, row_count, 0)
    table, leaf_ids, train_leaf_ids = tree.evaluate_leaves(X, y), tree.apply(X), tree.apply(train_X)
    assert table[0]._fields == (*BASE_FIELDS, *RATE_FIELDS, "quantile_05", "quantile_95")
    for row in table:
        values = y[leaf_ids == row.leaf]
        assert row.n_samples == len(values)
        assert row.train_rate == pytest.approx(train_y[train_leaf_ids == row.leaf].mean())
        if len(values) < 2:
            assert np.isnan([row.rate_low, row.rate_high]).all()
            assert np.isnan(row.rate) == (len(values) == 0)
            continue
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        assert (row.rate, row.rate_low, row.rate_high) == pytest.approx((values.mean(), *interval))
        assert row[-2:] == pytest.approx(np.quantile(values, [0.05, 0.95]))
        assert row.lift == pytest.approx(values.mean() / y.mean())


@pytest.mark.parametrize("seed", range(3))
def test_weighted_regression_figures_equal_numpys(seed):
    tree = hunt_rs.fit(*make_table(0, 400, 0)[:2], max_leaf_nodes=8, min_samples_leaf=20)
    X, y, weights = make_table(seed, 1500, 0)
    weights *= np.random.default_rng(seed).lognormal(size=len(y))
    table, leaf_ids = tree.evaluate_leaves(X, y, weights * 1e200), tree.apply(X)
    for row in table:
        values, leaf_weights = y[leaf_ids == row.leaf], weights[leaf_ids == row.leaf]
        assert row.share == pytest.approx(leaf_weights.sum() / weights.sum())
        assert row.rate == pytest.approx(np.average(values, weights=leaf_weights))
        expected = np.quantile(values, [0.05, 0.95], weights=leaf_weights, method="inverted_cdf")
        assert row[-2:] == tuple(expected)
    arguments = {"y_true": y, "y_pred": tree.predict(X), "sample_weight": weights}
    assert table.summary["r2"] == pytest.approx(metrics.r2_score(**arguments))
    assert table.summary["rmse"] == pytest.approx(metrics.root_mean_squared_error(**arguments))


def test_a_weighted_interval_uses_the_effective_sample_size():
    tree = hunt_rs.fit({"x": [0] * 3}, [0, 0, 1])
    # Weights 1, 1, 4 have an effective size of 36 / 18 = 2, and ten such triples 20.
    [row] = tree.evaluate_leaves({"x": [0] * 30}, [0] * 15 + [1] * 15, [1, 1, 4] * 10)
    expected = stats.binomtest(10, 20).proportion_ci(method="wilson")
    assert (row.rate_low, row.rate_high) == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_the_training_rows_show_no_drift(class_count, is_weighted):
    X, y, weights = make_table(0, 800, class_count)
    weights = weights if is_weighted else None
    options = {"class_weight": "balanced"} if class_count else {}
    tree = hunt_rs.fit(X, y, sample_weight=weights, prune="auto", **options)
    table = tree.evaluate_leaves(X, y, weights)
    assert len(table) > 1
    assert table.summary["psi"] == pytest.approx(0, abs=1e-12)
    assert [row.rate for row in table] == pytest.approx([row.train_rate for row in table])


@pytest.mark.parametrize(
    "labels",
    [[False, True], [0, 1], [1, 2], [-1, 1], [0.0, 1.0], ["a", "b"], np.array([0, 1], np.uint64),
     np.array(["2024-01-01", "2025-01-01"], "M8[D]")],
)  # fmt: skip
def test_every_label_type_gives_the_same_rates(labels):
    X, y = {"x": [0, 0, 0, 1, 1]}, np.array(labels)[[0, 0, 1, 0, 1]]
    tree = hunt_rs.fit(X, y, task="classification")
    assert [row.rate for row in tree.evaluate_leaves(X, y)] == [1 / 3, 1 / 2]
    assert [row.rate for row in tree.evaluate_leaves({"x": [0, 1]}, y[[2, 2]])] == [1, 1]


def test_an_unseen_label_counts_as_an_error():
    tree = hunt_rs.fit({"x": [0, 0, 1]}, ["good", "good", "bad"])
    with pytest.warns(UserWarning, match="unknown"):
        table = tree.evaluate_leaves({"x": [0, 1, 1], "y": ["good", "bad", "unknown"]}, "y")
    assert [row.rate for row in table] == [0, 0.5]
    assert table.summary["accuracy"] == pytest.approx(2 / 3)


def test_a_leaf_that_empties_has_a_finite_psi():
    tree = hunt_rs.fit({"x": [0, 1]}, [0, 1])
    emptied, _ = tree.evaluate_leaves({"x": [1] * 100}, [1] * 100)
    assert emptied.psi == pytest.approx((0.005 - 0.5) * np.log(0.005 / 0.5))
    assert np.isnan(emptied.rate)


@pytest.mark.parametrize("seed", range(6))
def test_the_table_converts_prints_and_pickles(seed):
    tree, X = make_random_case(seed)
    y = call_without_warnings(tree.predict, X)
    for table in (call_without_warnings(tree.evaluate_leaves, X, target) for target in (None, y)):
        assert sum(row.n_samples for row in table) == len(X)
        for frame in pd.DataFrame(table), pl.DataFrame(table):
            assert tuple(frame.columns) == table[0]._fields
        text = str(table)
        assert ("*" in text) == ("\n* also covers" in text)
        assert "nan" not in text.partition("Overall")[0]
        assert str(pickle.loads(pickle.dumps(table))) == text


def test_terminal_display():
    tree = hunt_rs.fit({"x": [0] * 200 + [1] * 100}, ["bad"] * 4 + ["good"] * 266 + ["bad"] * 30)
    table = tree.evaluate_leaves({"x": [0] * 10 + [1] * 30}, ["good"] * 25 + ["bad"] * 15)
    assert str(table).splitlines() == [
        "leaf  prediction  n_samples  share  train_share     psi   rate    95% interval  train_rate"
        "  lift  rule",
        "   1        good         10  25.0%        66.7%  0.4087   0.0%   0.0% to 27.8%        2.0%"
        "  0.00  x <= 0.5 *",
        "   2        good         30  75.0%        33.3%  0.3379  50.0%  33.2% to 66.8%       30.0%"
        "  1.33  x > 0.5",
        "Overall: psi 0.7466, accuracy 0.625, log_loss 0.5903, auc 0.7, cost 0.375.",
        "rate is the observed rate of bad.",
        "* also covers any missing or unseen value that no other rule names.",
    ]


def test_special_text_is_escaped_in_the_notebook_display():
    tree = fit_special_text_tree()
    table = tree.evaluate_leaves({name: [None] for name in tree.feature_names})
    root = ElementTree.fromstring(table._repr_html_().replace("<br>", "<br/>"))
    assert root.findall(".//img") + root.findall(".//b") == []
    assert "<img src=x onerror=alert(1)>" in "".join(root.itertext())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"x": []},), "0 rows"),
        (({"x": [0, 1]}, [0]), "y has 1"),
        (({"x": [0, 1]}, None, [0, 0]), "sample_weight is zero"),
        (({"x": [0, 1]}, None, [1, -1]), "sample_weight"),
        (({"x": [0, 1]}, ["a", "b"]), "fitted on numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hunt_rs.fit({"x": [0, 1]}, [0, 1]).evaluate_leaves(*arguments)


def test_the_limit_on_leaves_times_classes(monkeypatch):
    monkeypatch.setattr(evaluator, "MAX_LEAF_CLASS_PAIRS", 3)
    with pytest.raises(ValueError, match="2 leaves and 2 classes"):
        hunt_rs.fit({"x": [0, 1]}, [0, 1]).evaluate_leaves({"x": [0, 1]}, [0, 1])


@pytest.mark.parametrize("distribution", ["normal", "constant", "rare", "sorted", "periodic"])
def test_quantiles_of_a_large_leaf_equal_numpys(distribution):
    """A large leaf is partitioned at a sampled pivot, which ties and patterns can misplace."""
    rng, row_count = np.random.default_rng(0), 5120
    y = {
        "normal": rng.normal(size=row_count),
        "constant": np.full(row_count, 0.1),
        "rare": rng.choice([-1.0, 0.0, 1.0], row_count, p=[0.05, 0.9, 0.05]),
        "sorted": np.arange(row_count) / 7,
        "periodic": np.arange(row_count) % 20 + rng.random(row_count),
    }[distribution]
    tree, X = hunt_rs.fit([[0], [0]], [0.5, 1.5]), np.zeros((row_count, 1))
    assert tree.evaluate_leaves(X, y)[0][-2:] == pytest.approx(np.quantile(y, [0.05, 0.95]))
    weights = rng.lognormal(size=row_count)
    expected = np.quantile(y, [0.05, 0.95], weights=weights, method="inverted_cdf")
    assert tree.evaluate_leaves(X, y, weights)[0][-2:] == tuple(expected)
