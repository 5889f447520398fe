"""The scikit-learn estimators, against that library's own checks, trees and meta-estimators."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.tree
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.validation import check_is_fitted

import hunt_rs
from hunt_rs.sklearn import DecisionTreeClassifier, DecisionTreeRegressor

ESTIMATORS = [DecisionTreeClassifier, DecisionTreeRegressor]


@parametrize_with_checks([estimator_class() for estimator_class in ESTIMATORS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_column_names_are_checked(estimator_class):
    check_dataframe_column_names_consistency(estimator_class.__name__, estimator_class())


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_takes_every_parameter_of_scikit_learn(estimator_class):
    assert (
        getattr(sklearn.tree, estimator_class.__name__)().get_params().keys()
        <= estimator_class().get_params().keys()
    )


@pytest.mark.parametrize(
    ("convert", "selection"),
    [
        (np.asarray, [1]),
        (np.asarray, [False, True]),
        (lambda X: pd.DataFrame(X, columns=[1, 0]), [1]),
        (lambda X: pl.DataFrame(X, ["size", "shop"]), [1]),
        (lambda X: pd.DataFrame(X, columns=["size", "shop"]), ["shop"]),
        (lambda X: pd.DataFrame(X).astype({1: "category"}), "from_dtype"),
    ],
)
def test_categorical_features_split_as_in_scikit_learn(convert, selection):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(50, size=400), rng.integers(8, size=400)].astype(float)
    y = rng.normal(size=8)[X[:, 1].astype(int)] + X[:, 0] / 50 + rng.normal(size=400)
    fitted, reference = (
        estimator_class(max_depth=2, categorical_features=selection).fit(convert(X), y)
        for estimator_class in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    assert fitted.is_categorical_.tolist() == reference.is_categorical_.tolist()
    np.testing.assert_allclose(fitted.predict(convert(X)), reference.predict(convert(X)))


@pytest.mark.parametrize("selection", ["all", [2], [-1], [True], [0.5], [[0]]])
def test_invalid_categorical_features_raise(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        DecisionTreeClassifier(categorical_features=selection).fit([[0, 1], [1, 0]], [0, 1])


def make_numeric_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32)
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=600), rng.uniform(1, 2, 600)


@pytest.mark.parametrize(
    ("estimator_class", "options"),
    [
        (DecisionTreeClassifier, {"criterion": "log_loss", "min_samples_leaf": 0.071}),
        (DecisionTreeClassifier, {"min_samples_split": 0.301, "max_depth": 3}),
        (DecisionTreeClassifier, {"max_leaf_nodes": 6, "class_weight": {0: 1, 1: 3}}),
        (DecisionTreeRegressor, {"min_weight_fraction_leaf": 0.06}),
        (DecisionTreeRegressor, {"min_samples_leaf": 15, "ccp_alpha": 0.02}),
    ],
)
def test_equals_scikit_learn(estimator_class, options):
    X, y, weights = make_numeric_data()
    if estimator_class is DecisionTreeClassifier:
        y = (y > 0).astype(int)
    pair = estimator_class(**options), getattr(sklearn.tree, estimator_class.__name__)(**options)
    fitted, reference = (estimator.fit(X, y, weights) for estimator in pair)
    assert (fitted.get_depth(), fitted.get_n_leaves()) == (
        reference.get_depth(),
        reference.get_n_leaves(),
    )
    np.testing.assert_allclose(fitted.predict(X), reference.predict(X))
    np.testing.assert_allclose(
        fitted.feature_importances_, reference.feature_importances_, atol=1e-12
    )
    # Node ids differ, so compare how many nodes each pair of rows shares.
    paths, reference_paths = fitted.decision_path(X), reference.decision_path(X)
    assert (paths @ paths.T != reference_paths @ reference_paths.T).nnz == 0
    assert paths[np.arange(len(X)), fitted.apply(X)].all()
    path, reference_path = (one.cost_complexity_pruning_path(X, y, weights) for one in pair)
    for key in reference_path:
        np.testing.assert_allclose(path[key], reference_path[key], atol=1e-12)


def make_mixed_frame(seed, missing_fraction=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "region": rng.choice(
                ["north", "south", "east", None if missing_fraction else "west"], 400
            ),
            "income": np.where(rng.random(400) < missing_fraction, np.nan, rng.normal(size=400)),
            "member": rng.random(400) < 0.5,
        }
    )
    return X, np.where((X.region == "north") | (X.income > 0.5), "stay", "leave")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: make_pipeline(FunctionTransformer(), tree),
        lambda tree: GridSearchCV(tree, {"max_depth": [1, 3]}, cv=2, n_jobs=2),
        lambda tree: BaggingClassifier(tree, random_state=0),
        CalibratedClassifierCV,
    ],
    ids=["pipeline", "grid search", "bagging", "calibration"],
)
def test_classifies_mixed_frames_inside(wrap):
    assert (
        wrap(DecisionTreeClassifier()).fit(*make_mixed_frame(0)).score(*make_mixed_frame(1)) > 0.95
    )


def test_boosts_stumps_on_mixed_frames():
    """AdaBoost itself rejects missing values."""
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=0)
    assert (
        model.fit(*make_mixed_frame(0, missing_fraction=0)).score(
            *make_mixed_frame(1, missing_fraction=0)
        )
        > 0.95
    )


@pytest.mark.parametrize(
    ("wrap", "missing_fraction"), [(BaggingRegressor, 0.1), (AdaBoostRegressor, 0)]
)
def test_regresses_mixed_frames_inside(wrap, missing_fraction):
    (X, y), (new_X, new_y) = (
        make_mixed_frame(0, missing_fraction),
        make_mixed_frame(1, missing_fraction),
    )
    model = wrap(DecisionTreeRegressor(), random_state=0).fit(X, 1.0 * (y == "stay"))
    assert model.score(new_X, 1.0 * (new_y == "stay")) > 0.9


@pytest.mark.parametrize("options", [{"prune": "auto"}, {"split": "multiway", "max_intervals": 3}])
def test_grows_the_tree_that_fit_does(options):
    X, y = make_mixed_frame(0)
    estimator = DecisionTreeClassifier(**options).fit(pl.from_pandas(X), pl.Series(y))
    assert estimator.model_.to_text() == hunt_rs.fit(X, y, **options).to_text()
    assert list(estimator.feature_names_in_) == list(X)


def test_numbers_in_a_list_of_rows_stay_numbers():
    estimator = DecisionTreeClassifier().fit([["a", 1], ["a", 2], ["a", 10]], [0, 0, 1])
    assert estimator.model_.root.threshold == 6


def test_a_tie_goes_to_the_first_class():
    estimator = DecisionTreeClassifier().fit([[0], [0], [1], [1]], ["no", "yes", "yes", "yes"])
    assert list(estimator.predict([[0], [1]])) == ["no", "yes"]
    assert estimator.predict_log_proba([[1]]).tolist() == [[-np.inf, 0]]


def test_a_random_state_object_seeds_the_draw_of_features():
    X, y, _ = make_numeric_data()

    def fit_text(seed):
        estimator = DecisionTreeRegressor(max_features="sqrt", max_depth=3)
        estimator.set_params(random_state=np.random.RandomState(seed))
        return estimator.fit(X, y).model_.to_text()

    assert fit_text(1) == fit_text(1) != fit_text(2)


@pytest.mark.parametrize(
    "options",
    [
        {"splitter": "fast"},
        {"criterion": "gini"},
        {"criterion": "log_loss"},
        {"min_samples_leaf": 1.5},
        {"min_samples_leaf": 1.0},
    ],
    ids=str,
)
def test_invalid_parameters_raise(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        DecisionTreeRegressor(**options).fit([[0], [1]], [0, 1])


def test_several_outputs_need_the_wrapper_that_the_error_names():
    with pytest.raises(ValueError, match="MultiOutputClassifier"):
        DecisionTreeClassifier().fit(np.eye(2), np.eye(2))
    model = MultiOutputClassifier(DecisionTreeClassifier()).fit(np.eye(2), np.eye(2))
    assert model.predict(np.eye(2)).tolist() == np.eye(2).tolist()


def test_continuous_labels_raise():
    with pytest.raises(ValueError, match=r"continuous \(for example 0.5"):
        DecisionTreeClassifier().fit(np.eye(2), pd.Series([0.5, 1]))


@pytest.mark.parametrize(("max_features", "expected"), [(None, 10), ("sqrt", 3), (0.5, 5), (4, 4)])
def test_max_features_is_reported_as_a_count(max_features, expected):
    model = DecisionTreeClassifier(max_features=max_features).fit(np.eye(10), np.arange(10) % 2)
    assert model.max_features_ == expected


@pytest.mark.filterwarnings("ignore:X has feature names", "ignore:X does not have valid")
@pytest.mark.parametrize("training_labels", [[1, 2, 3, 4], [3, 2, 1, 0], list("abcd")], ids=str)
@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [4, 3, 2, 1], [0.5, 1.5, 2.5, 3.5]], ids=str)
def test_non_string_column_labels_match_by_position(training_labels, labels):
    X, y, _ = make_numeric_data()
    model = DecisionTreeRegressor().fit(pd.DataFrame(X, columns=training_labels), y)
    np.testing.assert_array_equal(model.predict(pd.DataFrame(X, columns=labels)), y)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_names_are_ignored_after_a_fit_without_names(convert):
    X, y, _ = make_numeric_data()
    model = DecisionTreeRegressor().fit(pd.DataFrame(X, columns=[1, 2, 3, 4]), y)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        np.testing.assert_array_equal(
            model.predict(convert(dict(zip("4321", X.T, strict=True)))), y
        )


def test_a_refit_on_an_array_removes_the_feature_names():
    model = DecisionTreeClassifier().fit(*make_mixed_frame(0)).fit(np.eye(2), [0, 1])
    assert (hasattr(model, "feature_names_in_"), model.n_features_in_) == (False, 2)


@pytest.mark.parametrize(
    ("interface", "expected"), [("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix)]
)
def test_decision_path_follows_sparse_interface(interface, expected):
    model = DecisionTreeClassifier().fit(np.eye(2), [0, 1])
    with sklearn.config_context(sparse_interface=interface):
        assert type(model.decision_path(np.eye(2))) is expected


def test_predict_builds_no_probability_matrix():
    X, y = np.arange(10_000.0)[:, None], np.arange(10_000) // 2
    model = DecisionTreeClassifier().fit(X // 4, y)
    tracemalloc.start()
    labels = model.predict(X // 4)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, y // 2 * 2)
    assert peak_bytes < 10e6  # The matrix takes 400 MB.


def test_check_input_is_accepted_and_is_not_routed():
    X, y = np.eye(2), [0, 1]
    model = DecisionTreeClassifier().fit(X, y, None, False)
    for method in model.predict, model.predict_proba, model.apply, model.decision_path:
        assert (method(X, check_input=False) != method(X)).sum() == 0
    routing = model.get_metadata_routing()
    assert routing.fit.requests.keys() == {"sample_weight", "groups"}
    assert routing.predict.requests == routing.predict_proba.requests == {}


def test_friedman_mse_is_a_deprecated_name_of_squared_error():
    with pytest.warns(FutureWarning, match="friedman_mse") as caught:
        assert DecisionTreeRegressor(criterion="friedman_mse").criterion == "squared_error"
    assert caught[0].filename == __file__


def test_a_subclass_may_add_parameters():
    class ShiftedRegressor(DecisionTreeRegressor):
        def __init__(self, shift=0, max_depth=None):
            super().__init__(max_depth=max_depth)
            self.shift = shift

    model = sklearn.clone(ShiftedRegressor(shift=2, max_depth=1)).fit(np.eye(3), [0, 1, 5])
    assert (model.get_params(), model.get_depth()) == ({"shift": 2, "max_depth": 1}, 1)


@pytest.mark.parametrize("features", [[0], [1, 2]])
def test_partial_dependence_equals_scikit_learn(features):
    X, y, weights = make_numeric_data()
    X = X.round(3)
    actual, expected = (
        partial_dependence(
            estimator_class(max_depth=4, min_samples_leaf=10).fit(X, y, weights),
            X,
            features,
            grid_resolution=7,
        )
        for estimator_class in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    np.testing.assert_allclose(actual.average, expected.average)


@pytest.mark.parametrize("feature", ["income", "region"])
def test_partial_dependence_on_a_mixed_frame(feature):
    """The target is additive in independent columns, so both methods give nearly one curve."""
    X, _ = make_mixed_frame(0, missing_fraction=0)
    y = 1.0 * (X.region == "north") + 3.0 * (X.income > 0)
    model = DecisionTreeRegressor(split="multiway").fit(X, y)
    actual, expected = (
        partial_dependence(
            model, X, [feature], categorical_features=["region"], method=method, grid_resolution=4
        )
        for method in ("auto", "brute")
    )
    np.testing.assert_allclose(actual.average, expected.average, atol=0.1)


def test_a_failed_fit_leaves_the_estimator_unfitted():
    estimator = DecisionTreeClassifier(max_depth=-1)
    with pytest.raises(ValueError, match="max_depth"):
        estimator.fit(np.eye(2), [0, 1])
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
