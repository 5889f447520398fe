"""Estimators through pickle and skops. `release_0_1/` has pickles and results of release 0.1."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import clone

from hunt_rs.sklearn import DecisionTreeClassifier, DecisionTreeRegressor

SAMPLE_DIRECTORY = Path(__file__).with_name("release_0_1")


def load_penguins(name):
    X = pd.read_csv(Path(__file__).parents[2] / "examples/penguins.csv").dropna(
        subset="body_mass_g"
    )
    species, mass = X.pop("species"), X.pop("body_mass_g")
    if name == "classifier":
        return X, species
    return X[["bill_length_mm", "bill_depth_mm"]].to_numpy(), mass


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_pickle_of_release_0_1_loads_whole(name):
    estimator = pickle.loads((SAMPLE_DIRECTORY / f"{name}.pickle").read_bytes())
    expected = json.loads((SAMPLE_DIRECTORY / "expected.json").read_text())[name]
    X, y = load_penguins(name)
    assert estimator.get_params() == type(estimator)().get_params() | expected.pop("parameters")
    np.testing.assert_allclose(estimator.feature_importances_, expected.pop("feature_importances"))
    for method, values in expected.items():
        assert getattr(estimator, method)(X[::30]).tolist() == values
    assert repr(clone(estimator)) == repr(estimator)
    assert estimator.fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize(
    ("name", "estimator_class"),
    [("classifier", DecisionTreeClassifier), ("regressor", DecisionTreeRegressor)],
)
def test_skops_round_trip(name, estimator_class):
    X, y = load_penguins(name)
    estimator = estimator_class(prune="auto").fit(X, y)
    trusted = [f"hunt_rs.sklearn.{estimator_class.__name__}", "hunt_rs._tree.Tree"]
    loaded = skops.io.loads(skops.io.dumps(estimator), trusted=trusted)
    np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X))
    assert loaded.get_params() == estimator.get_params()
    assert loaded.model_.cv_table == estimator.model_.cv_table != []
