"""Times one peer, in a process of its own: the peers' thread pools spin, and some peers crash.

Usage: python peers.py PEER DIRECTORY DEPTH
DIRECTORY holds X.npy and y.npy; DEPTH 0 is unlimited.
Each function prepares a peer, and gives its `fit()` and its `predict(model)` for the same rows.
"""

import json
import sys

import numpy as np

from timing import THREAD_COUNT, measure_median


def prepare_snap_ml(X, y, depth):
    from snapml import DecisionTreeClassifier

    model = DecisionTreeClassifier(use_histograms=False, n_jobs=THREAD_COUNT, max_depth=depth)
    return lambda: model.fit(X, y), lambda _: model.predict(X)


def prepare_xgboost(X, y, depth):
    """One round of squared error on labels 0 and 1 is a Gini tree."""
    from xgboost import XGBRegressor

    model = XGBRegressor(
        n_estimators=1,
        tree_method="exact",
        learning_rate=1,
        reg_lambda=0,
        min_child_weight=0,
        max_depth=depth or 1000,
        n_jobs=THREAD_COUNT,
    )
    return lambda: model.fit(X, y), lambda _: model.predict(X) > 0.5


def prepare_ydf(X, y, depth):
    import ydf

    ydf.verbose(0)
    table = {f"x{index}": column for index, column in enumerate(X.T)} | {"y": y}
    learner = ydf.CartLearner(
        label="y",
        max_depth=depth + 1 if depth else -1,  # It counts the root as a level.
        min_examples=1,
        validation_ratio=0.0,
        num_threads=THREAD_COUNT,
    )
    return lambda: learner.train(table), lambda model: model.predict_class(table).astype(int)


def prepare_one_dal(X, y, depth):
    from sklearnex.ensemble import RandomForestClassifier

    model = RandomForestClassifier(
        n_estimators=1, bootstrap=False, max_features=None, max_depth=depth, n_jobs=THREAD_COUNT
    )
    return lambda: model.fit(X, y), lambda _: model.predict(X)


# By name: the module that must be installed, and the function above.
PEERS = {
    "Snap ML": ("snapml", prepare_snap_ml),
    "XGBoost": ("xgboost", prepare_xgboost),
    "YDF": ("ydf", prepare_ydf),
    "oneDAL": ("sklearnex", prepare_one_dal),
}

if __name__ == "__main__":
    peer, directory, depth = sys.argv[1:]
    X, y = np.load(f"{directory}/X.npy"), np.load(f"{directory}/y.npy")
    fit, predict = PEERS[peer][1](X, y, int(depth) or None)
    seconds, model = measure_median(fit)
    print(json.dumps([seconds, float((predict(model) == y).mean())]))
