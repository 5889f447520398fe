"""The task, the labels, the weights, the options and the progress bar."""

import pickle
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import hunt_rs
from hunt_rs import _progress, impurity

pytestmark = pytest.mark.filterwarnings("error")


def fit_target(y, **options):
    return hunt_rs.fit(np.arange(len(y))[:, None], y, **options)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a"], 2),
        (np.arange(40) // 2 * 7, 20),
        (np.arange(40) // 2 * 7.0, 20),
        (np.arange(9), 9),
        (pd.Categorical(np.arange(30) * 0.5), 30),
        ([Decimal(1), Decimal(2)], 2),
        (np.arange(21) * 7.0, None),
        (np.r_[np.zeros(300), np.arange(21)], None),
        ([0.5, 1.0], None),
        ([Decimal("0.5"), Decimal(2)], None),
    ],
)
def test_the_task_is_inferred(y, classes):
    tree = fit_target(y)
    assert (tree.classes if classes is None else len(tree.classes)) == classes
    assert tree.predict(np.arange(len(y))[:, None]).tolist() == list(y)


def test_ambiguous_integers_need_a_task_or_a_criterion():
    y = np.arange(1, 22)
    with pytest.raises(ValueError, match=r"21 distinct integers.*task="):
        fit_target(y)
    assert (
        fit_target(y, task="regression").classes
        is fit_target(y, criterion="squared_error").classes
        is None
    )
    assert (
        len(fit_target(y, task="classification").classes)
        == len(fit_target(y, criterion="gini").classes)
        == 21
    )


@pytest.mark.parametrize(
    ("y", "dtype"),
    [
        (pd.Series([True, False], dtype="boolean"), bool),
        (np.array([True, False], object), bool),
        (np.array([127, -128], np.int8), np.int8),
        (np.array([2**64 - 1, 2**64 - 2], np.uint64), np.uint64),
        (np.array([2, 1], np.float32), np.float32),
        (pd.Series([2, 1], dtype="Int32"), np.int32),
        (pd.Categorical([2, 1], [2, 9, 1], ordered=True), np.int64),
        (np.array(["b", "a"]), "U1"),
        (np.array([b"b", b"a"]), "S1"),
        (pl.Series(["b", "a"]), object),
        ([10**30, 1], object),
        ([date(2024, 1, 2), date(2024, 1, 1)], object),
        (np.array([2, 1], "datetime64[ns]"), "datetime64[ns]"),
        (np.array([2000, 1000], "datetime64[ns]"), "datetime64[ns]"),
    ],
)
def test_labels_keep_their_type(y, dtype):
    fitted = fit_target(y, task="classification")
    for tree in fitted, pickle.loads(pickle.dumps(fitted)):
        predicted = tree.predict([[0], [1]])
        assert predicted.dtype == dtype
        assert list(predicted) == list(y) == list(tree.classes[::-1])
        assert tree.score([[0], [1]], y) == 1
        assert not tree.classes.flags.writeable


def test_y_by_name_or_as_one_column():
    columns = {"label": ["p", "q"], "x": [1, 2]}
    for X in columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns):
        tree = hunt_rs.fit(X, "label")
        assert (tree.feature_names, tree.predict(X).tolist()) == (["x"], ["p", "q"])
    for y in [[5], [6]], np.array([[5], [6]]), pd.DataFrame({"y": [5, 6]}), range(5, 7):
        assert fit_target(y).classes.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ("Label", {}, "Did you mean 'label' for 'Label'"),
        (None, {}, "y is None"),
        ({0, 1}, {}, "y is {0, 1}"),
        ([0, np.inf], {}, "infinite"),
        ([0, np.inf], {"task": "classification"}, "infinite"),
        ([0.5, 1e141], {}, "beyond 1e"),
        ([0, None], {}, "missing .* 1 row of 2"),
        (["a", 1], {}, "mixes text and numbers"),
        (["a", "b"], {"task": "regression"}, "'a', but regression needs numbers"),
        ([date.min, date.max], {}, "contains dates"),
        (np.eye(2), {}, "y has 2 columns"),
        ("label", {"types": {"label": "nominal"}}, "set task"),
        ([0.5, 1], {"class_weight": "balanced"}, "class_weight is for classification"),
        ([0.5, 1], {"prune": "pessimistic"}, "is for classification"),
        ("label", {"criterion": "gini", "task": "regression"}, "criterion='gini'.*task"),
        ("label", {"max_dept": 3}, "Did you mean max_depth"),
        ("label", {"class_weight": {"0": 2}}, "has '0', but the classes are 0, 1"),
    ],
)
def test_bad_targets_and_combinations(y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hunt_rs.fit({"x": [1, 2], "label": [0, 1]}, y, **options)


def test_amounts_as_text_are_no_classes():
    with pytest.raises(ValueError, match=r"target y is text.*task='classification'"):
        fit_target([f"{number},5" for number in range(30)])


BAD_OPTIONS = {
    "criterion": ["Gini", 1, ["gini"]],
    "split": ["best"],
    "task": ["classify"],
    "prune": [True, "yes"],
    "max_intervals": [1, 2.0],
    "max_depth": [-1, 2.5, True, "3"],
    "max_leaf_nodes": [0],
    "min_samples_split": [1, 1.5],
    "min_samples_leaf": [0, 0.0],
    "min_weight_fraction_leaf": [0.6],
    "min_impurity_decrease": [-1, np.nan, "0"],
    "ccp_alpha": [-0.1, np.nan],
    "max_features": [0, 1.5, "auto"],
    "random_state": [-1, 0.5],
    "n_jobs": [0, -2, 1.0],
    "progress": ["yes"],
    "sample_weight": [[1], [1, -1], [0, 0], [1, None], [1, np.inf], ["a", "b"], "w", np.eye(2)],
    "class_weight": ["even", [1, 2], {0: -1}, {0: 0, 1: 0}, {0: "a"}],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD_OPTIONS.items() for value in values]
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fit_target([0, 1], **{name: value})


def test_extreme_and_numpy_options_are_fine():
    huge = dict.fromkeys(["max_depth", "max_leaf_nodes", "max_intervals", "random_state"], 10**30)
    assert fit_target([0, 1, 0], **huge, max_features=99, n_jobs=-1).n_leaves == 3
    assert fit_target([0, 1, 0], max_depth=np.int64(1), ccp_alpha=np.float32(0)).n_leaves == 2
    for option in {"min_samples_leaf": 10**30}, {"ccp_alpha": 10**400}, {"max_depth": 0}:
        assert fit_target([0, 1, 0], **option).n_leaves == 1
    assert fit_target([0, 1, 0], **dict.fromkeys(BAD_OPTIONS)).n_leaves == 3


@pytest.mark.parametrize(
    ("name", "value_form", "expected_count"),
    [
        ("max_features", "sqrt", 6),
        ("max_features", "log2", 5),
        ("max_features", 0.26, 10),
        ("max_features", 0.001, 1),
        ("min_samples_leaf", 0.042, 5),
        ("min_samples_split", 0.2, 20),
    ],
)
def test_fractions_mean_what_they_do_in_scikit_learn(name, value_form, expected_count):
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 40)), rng.integers(0, 2, 100)
    trees = [
        hunt_rs.fit(X, y, **{name: value}).to_text() for value in (value_form, expected_count, None)
    ]
    assert trees[0] == trees[1] != trees[2]


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3}, {"a": 2, "b": 0.5, "c": 0}])
def test_class_weights_are_scikit_learns_times_the_sample_weights(class_weight):
    y, weights = np.array(list("abbccc")), np.arange(1.0, 7.0)
    expected = compute_sample_weight(class_weight, y) * weights
    tree = fit_target(y, class_weight=class_weight, sample_weight=weights)
    assert tree.to_text() == fit_target(y, sample_weight=expected).to_text()
    assert tree.root.weight == pytest.approx(expected.sum())


def test_scoring_matches_labels_by_value():
    tree = fit_target([1, 2])
    assert tree.score([[0], [1]], [1.0, 1.0]) == 0.5
    with pytest.warns(UserWarning, match="labels were never seen.*1 row"):
        assert tree.score([[0], [1]], [1, 3]) == 0.5
    with pytest.raises(TypeError, match=r"contains text .*fitted on numbers"):
        tree.score([[0], [1]], ["1", "2"])


def test_the_ranking_prints_as_a_table():
    X = {"same": [1] * 4, "noise": list("abab"), "x": [1, 2, 6, 9]}
    assert str(hunt_rs.rank_splits(X, [0, 0, 1, 1])).splitlines() == [
        "feature    impurity        gain  split_info  gain_ratio  test",
        "x            0.0000      0.5000      1.0000      0.5000  x <= 4 | x > 4",
        "noise        0.5000      0.0000      1.0000      0.0000  noise = a | noise = b",
    ]


@pytest.mark.parametrize("counts", [[], [1, -1], [np.nan], [[1, 2]], ["a"], [[1], [1, 2]], 3])
def test_bad_counts(counts):
    with pytest.raises(ValueError, match="counts"):
        impurity.gini(counts)


def test_measures_of_splits_with_empty_branches():
    assert impurity.gain([[2, 0], [0, 0], [0, 2]], "gini") == 0.5
    assert impurity.gain_ratio([[2, 2], [0, 0]]) == impurity.gain([[0, 0]]) == 0


@pytest.mark.parametrize(
    ("progress", "delay_seconds", "is_terminal", "is_drawn"),
    [
        (True, 1e9, False, True),
        (False, 0, True, False),
        (None, 0, True, True),
        (None, 0, False, False),
        (None, 1e9, True, False),
    ],
)
def test_when_the_bar_shows(progress, delay_seconds, is_terminal, is_drawn, monkeypatch, capsys):
    def fit_with_progress(*arguments, core_fit=hunt_rs._core.fit):
        if arguments[1] is not None:
            arguments[1](0.5)
        return core_fit(*arguments)

    monkeypatch.setattr(hunt_rs._core, "fit", fit_with_progress)
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", delay_seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    fit_target([0, 1], progress=progress)
    assert ("Fitting" in capsys.readouterr().err) == is_drawn
