"""`tree_` describes the model that predicts, or raises."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
import shap
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hunt_rs.sklearn import DecisionTreeClassifier, DecisionTreeRegressor

ESTIMATORS = [DecisionTreeClassifier, DecisionTreeRegressor]


def make_data(seed=0):
    """Floats, a missing indicator, an integer and a boolean all affect the three classes."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(-500, 500, (400, 2)) / 128, columns=["a", "b"])
    X = X.assign(count=rng.integers(9, size=400), member=rng.random(400) < 0.5)
    X.loc[rng.random(400) < 0.2, "b"] = np.nan
    signal = X.a + 4 * X.b.isna() + X["count"] / 3 + np.where(X.member, 2, -2) * np.sign(X.a)
    return X, np.digitize(signal + rng.normal(size=400), [0, 3])


def find_leaf(tree, row):
    node = 0
    while tree.children_left[node] != -1:
        value = row[tree.feature[node]]
        is_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        node = (tree.children_left if is_left else tree.children_right)[node]
    return node


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_leaf_nodes": 9},
        {"prune": "auto"},
        {"max_depth": 0},
        {"threshold_step": {"a": 0.1, "count": 2}},
    ],
    ids=str,
)
def test_traversal_gives_the_predictions(estimator_class, options):
    estimator = estimator_class(**options).fit(*make_data())
    X, tree = make_data(1)[0], estimator.tree_
    X.loc[::7, "a"] = np.nan
    leaf_ids = [find_leaf(tree, row) for row in X.to_numpy(float)]
    assert leaf_ids == estimator.apply(X).tolist()
    expected = getattr(estimator, "predict_proba", estimator.predict)(X)
    np.testing.assert_array_equal(tree.value[leaf_ids].reshape(expected.shape), expected)
    assert (tree.decision_path(X.to_numpy(np.float32)) != estimator.decision_path(X)).nnz == 0
    assert (tree.n_leaves, tree.max_depth) == (estimator.get_n_leaves(), estimator.get_depth())


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_exports_equal_scikit_learn(estimator_class):
    name = estimator_class.__name__
    X, y = make_data()
    X = X.drop(columns="b")
    options = {"max_depth": 3, "criterion": "gini" if "Classifier" in name else "squared_error"}
    estimator = estimator_class(**options).fit(X, y)
    reference = getattr(sklearn.tree, name)(**options).fit(X, y)

    def get_plot_labels(model):
        axes = FigureCanvasAgg(Figure()).figure.subplots()
        boxes = sklearn.tree.plot_tree(model, filled=True, ax=axes)
        return [box.get_text() for box in boxes]

    def get_dot_labels(model):
        lines = sklearn.tree.export_graphviz(model).splitlines()
        return sorted(line.partition("[label=")[2] for line in lines)

    assert sklearn.tree.export_text(estimator) == sklearn.tree.export_text(reference)
    assert get_plot_labels(estimator) == get_plot_labels(reference)
    assert get_dot_labels(estimator) == get_dot_labels(reference)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_tree_explainer_equals_shap_values(estimator_class):
    X, y = make_data()
    estimator = estimator_class(max_depth=5).fit(X, y)
    actual = shap.TreeExplainer(estimator).shap_values(X)
    np.testing.assert_allclose(actual, estimator.model_.shap_values(X), atol=1e-9)


@pytest.mark.parametrize(
    ("x", "options", "reason"),
    [
        (list("abc"), {}, "nominal split on 'x'"),
        ([1, 2, 3], {"categorical_features": ["x"]}, "nominal split on 'x'"),
        (pd.Categorical(list("abc"), ordered=True), {}, "ordinal split on 'x'"),
        ([1, 2, 3], {"max_intervals": 3}, "multi-way split on 'x'"),
        ([date(2026, month, 1) for month in (1, 2, 3)], {}, "not float64"),
        ([2**60, 2**60 + 1, 2**60 + 2], {}, "not float64"),
    ],
)
def test_a_tree_without_an_equivalent_raises(x, options, reason):
    estimator = DecisionTreeClassifier(**options).fit(pd.DataFrame({"x": x}), [0, 1, 0])
    assert not hasattr(estimator, "tree_")
    for function in sklearn.tree.export_text, sklearn.tree.export_graphviz, shap.TreeExplainer:
        with pytest.raises(AttributeError, match=rf"{reason}.*model_\.to_text"):
            function(estimator)


def test_writes_raise():
    tree = DecisionTreeClassifier().fit(*make_data()).tree_
    for array in tree.children_left, tree.threshold, tree.value:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = -1
    with pytest.raises(AttributeError, match="read-only"):
        tree.node_count = 1
    with pytest.raises(AttributeError, match="read-only"):
        tree.__setstate__(tree.__getstate__())


def test_it_follows_the_model_and_stays_out_of_pickles():
    estimator = DecisionTreeClassifier().fit(*make_data())
    content = pickle.dumps(estimator)
    assert estimator.tree_.n_leaves > 3
    assert pickle.dumps(estimator) == content
    estimator.model_ = estimator.model_.prune(max_leaf_nodes=3)
    assert estimator.tree_.n_leaves == 3
