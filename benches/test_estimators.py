"""scikit-learn estimators

Ensembles have 50 trees and run with scikit-learn's defaults: Bagging's trees grow to full depth,
and AdaBoost's to depth 1 for classes and 3 for regression. A time is that of the ensemble's whole
`fit`. Binary columns are those of `synthetic`, compared with 0.
"""

from functools import partial

import numpy as np
import pytest
import sklearn.tree
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier

import hunt_rs
import hunt_rs.sklearn
import inputs
from timing import time_call

ENSEMBLES = {
    BaggingClassifier: ("DecisionTreeClassifier", None),
    AdaBoostClassifier: ("DecisionTreeClassifier", 1),
    AdaBoostRegressor: ("DecisionTreeRegressor", 3),
}


@pytest.mark.parametrize(("row_count", "is_binary"), [(500, False), (5000, False), (5000, True)])
@pytest.mark.parametrize("ensemble_class", ENSEMBLES)
def test_ensemble(ensemble_class, row_count, is_binary, compare_with_baseline):
    class_name, depth = ENSEMBLES[ensemble_class]
    is_regression = class_name == "DecisionTreeRegressor"
    X, y = (inputs.make_synthetic_regression if is_regression else inputs.make_synthetic)(row_count)
    X = (X > 0).astype(np.float32) if is_binary else X

    def fit_ensemble(module):
        estimator = getattr(module, class_name)(max_depth=depth)
        return ensemble_class(estimator, n_estimators=50, random_state=0).fit(X, y)

    def check_scores(ensemble, reference):
        assert ensemble.score(X, y) == pytest.approx(reference.score(X, y), abs=0.03)

    name = f"`{ensemble_class.__name__}`, {'binary' if is_binary else 'continuous'}"
    calls = partial(fit_ensemble, hunt_rs.sklearn), partial(fit_ensemble, sklearn.tree)
    compare_with_baseline(inputs.format_shape(name, X), *calls, check_scores)


@pytest.mark.parametrize("name", ["synthetic", "adult"])
def test_estimator_overhead(name, report):
    """The calls alternate, since their difference is smaller than the machine's drift."""
    X, y = inputs.make_synthetic(10_000) if name == "synthetic" else inputs.load_frame(name)
    calls = partial(hunt_rs.fit, X, y), partial(hunt_rs.sklearn.DecisionTreeClassifier().fit, X, y)
    direct, wrapped = np.median([[time_call(call)[0] for call in calls] for _ in range(40)], axis=0)
    quantity = f"Overhead of an estimator over `hunt_rs.fit`, {inputs.format_shape(name, X)}"
    report.add_value(quantity, f"{wrapped / direct - 1:.0%}")
