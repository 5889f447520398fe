"""Each option of `hunt_rs.fit` works from the estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import hunt_rs
from hunt_rs._options import Options
from hunt_rs.sklearn import DecisionTreeClassifier, DecisionTreeRegressor


def make_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    return X, (X.a + np.sin(4 * X.a) + X.b * X.c + rng.normal(size=400) > 1).astype(int)


def make_grouped_data():
    """A group's rows are near copies with one random label, so ungrouped folds leak it."""
    rng, groups = np.random.default_rng(0), np.tile(np.arange(100), 6)
    values = rng.normal(size=(100, 2))[groups] + rng.normal(0, 1e-4, (600, 2))
    return pd.DataFrame(values, columns=["a", "b"]), rng.integers(2, size=100)[groups], groups


def test_every_option_is_a_parameter():
    arguments = {"task", "sample_weight", "groups"}
    parameters = DecisionTreeClassifier().get_params().keys() - {"categorical_features"}
    assert parameters == Options.__annotations__.keys() - arguments


@pytest.mark.parametrize(
    ("estimator_class", "options"),
    [
        (DecisionTreeClassifier, {"prune": "cv", "cv": 3}),
        (DecisionTreeRegressor, {"prune": "auto", "cv": TimeSeriesSplit(3)}),
        (DecisionTreeClassifier, {"max_leaf_nodes": 6, "search": "lookahead"}),
        (DecisionTreeClassifier, {"max_depth": 2, "positive_class": 0}),
        (DecisionTreeClassifier, {"max_depth": 2, "cost_matrix": {(1, 0): 12}}),
        (DecisionTreeClassifier, {"max_depth": 5, "monotonic_cst": [1, 0, 0]}),
        (DecisionTreeRegressor, {"max_depth": 5, "monotonic_cst": {"a": 1}}),
        (DecisionTreeClassifier, {"max_depth": 2, "threshold_step": {"a": 0.5}}),
        (DecisionTreeClassifier, {"random_state": 3, "splitter": "random"}),
        (DecisionTreeRegressor, {"max_depth": 3, "criterion": "poisson"}),
        (DecisionTreeRegressor, {"max_depth": 3, "criterion": "absolute_error"}),
    ],
    ids=lambda value: list(value)[-1] if isinstance(value, dict) else value.__name__,
)
def test_an_option_gives_the_tree_of_fit(estimator_class, options):
    """The last option is under test, and must change the tree."""
    X, y = make_data()
    task = "classification" if estimator_class is DecisionTreeClassifier else "regression"
    actual = pickle.dumps(sklearn.clone(estimator_class(**options)).fit(X, y).model_)
    assert actual == pickle.dumps(hunt_rs.fit(X, y, task=task, **options))
    assert actual != pickle.dumps(hunt_rs.fit(X, y, task=task, **dict(list(options.items())[:-1])))


def test_predict_gives_the_class_of_least_cost():
    X, y = np.repeat([[0], [1]], 100, axis=0), [1] * 2 + [0] * 98 + [1] * 30 + [0] * 70
    estimator = DecisionTreeClassifier(cost_matrix={(1, 0): 12}).fit(X, y)
    assert estimator.predict([[0], [1]]).tolist() == [0, 1]
    assert estimator.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.02, 0.3])
    with pytest.raises(AttributeError, match=r"cost_matrix.*model_\.to_text"):
        sklearn.tree.export_text(estimator)


def test_groups_are_routed():
    X, y, groups = make_grouped_data()
    expected = hunt_rs.fit(X, y, prune="cv", groups=groups)
    assert expected.n_leaves < 10
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = DecisionTreeClassifier(prune="cv").set_fit_request(groups=True)
        search = GridSearchCV(estimator, {"criterion": ["gini"]}, cv=2, error_score="raise")
        assert search.fit(X, y, groups=groups).best_estimator_.model_.cv_table == expected.cv_table


def test_a_groups_column_keeps_its_index_in_attributes():
    X, _, groups = make_grouped_data()
    X.insert(0, "customer", groups)
    estimator = DecisionTreeClassifier(prune="cv").fit(X, X.b > 0, groups="customer")
    assert estimator.feature_importances_.tolist() == [0, 0, 1]
    assert estimator.tree_.feature[0] == 2
    assert estimator.score(X, X.b > 0) == 1


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.dok_array])
def test_sparse_equals_dense(container):
    X, y = make_data()
    X = np.where(X > 0.5, X, 0)
    estimator = DecisionTreeClassifier().fit(container(X), y)
    expected = DecisionTreeClassifier().fit(X, y)
    assert estimator.model_.to_text() == expected.model_.to_text()
    for method in "predict", "predict_proba", "apply", "decision_path":
        assert (getattr(estimator, method)(container(X)) != getattr(expected, method)(X)).sum() == 0


def test_a_text_pipeline():
    pipeline = make_pipeline(TfidfVectorizer(), DecisionTreeClassifier())
    pipeline.fit(
        ["win money", "money back", "see you", "thank you"], ["spam", "spam", "ham", "ham"]
    )
    assert pipeline.predict(["free money", "miss you"]).tolist() == ["spam", "ham"]
