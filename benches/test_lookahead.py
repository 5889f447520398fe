"""Small trees

Twelve numeric UCI tables, as prepared by Briţa, van der Linden and Demirović for "Optimal
Classification Trees for Continuous Feature Data Using Dynamic Programming with Branch-and-Bound"
(AAAI 2025). A random fifth of each is the test set. Accuracies are means over the tables, and times
are totals, on one thread. Their solver ConTree finds the tree of depth 3 with the highest training
accuracy, unless it reaches its limit of 60 s on a table.
"""

from functools import cache

import numpy as np
import pytest

import hunt_rs
import inputs
from report import format_duration, format_ratio
from timing import time_call

TABLES = [
    "avila",
    "bank",
    "bidding",
    "eeg",
    "fault",
    "htru",
    "occupancy",
    "page",
    "raisin",
    "rice",
    "room",
    "wilt",
]
SETTINGS = [
    {"max_depth": 3},
    {"search": "lookahead", "max_depth": 3, "criterion": "misclassification"},
    {"prune": "auto", "max_leaf_nodes": 8, "search": "greedy"},
    {"prune": "auto", "max_leaf_nodes": 8},
]


@cache
def load_table(name):
    """The training and the test rows."""
    frame, target = inputs.load_frame(f"small-trees/{name}")
    X, y = frame.to_numpy(float), target.factorize(sort=True)[0]
    is_test = np.random.RandomState(0).permutation(len(y)) % 5 == 0
    return (X[~is_test], y[~is_test]), (X[is_test], y[is_test])


def evaluate_method(fit_model):
    """The total seconds, the mean training accuracy and the mean test accuracy."""
    total_seconds, accuracies = 0, []
    for train, test in map(load_table, TABLES):
        seconds, model = time_call(lambda train=train: fit_model(*train))
        total_seconds += seconds
        accuracies.append([np.mean(model.predict(X) == y) for X, y in (train, test)])
    return total_seconds, *np.mean(accuracies, axis=0)


@pytest.fixture(scope="module")
def contree_result(request):
    """None unless `--slow` is set, since ConTree takes about four minutes."""
    if not request.config.getoption("slow"):
        return None
    pycontree = pytest.importorskip("pycontree", reason="run scripts/bench to install it")
    return evaluate_method(lambda X, y: pycontree.ConTree(max_depth=3, time_limit=60).fit(X, y))


def add_result(report, method, result, contree_result):
    seconds, train_accuracy, test_accuracy = result
    row = {
        "Method": method,
        "Training accuracy": f"{train_accuracy:.4f}",
        "Test accuracy": f"{test_accuracy:.4f}",
        "Time": format_duration(seconds),
    }
    if contree_result:
        row["Speedup over ConTree"] = format_ratio(contree_result[0] / seconds)
    report.add_row(row)


@pytest.mark.slow
def test_contree(contree_result, report):
    add_result(report, "ConTree, depth 3", contree_result, contree_result)


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_small_trees(options, contree_result, report):
    result = evaluate_method(
        lambda X, y: hunt_rs.fit(X, y, task="classification", n_jobs=1, **options)
    )
    arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
    add_result(report, f"`{arguments}`".replace("'", '"'), result, contree_result)


@pytest.mark.parametrize("row_count", [10_000, 1_000_000])
def test_large_tables(row_count, report):
    X, y = inputs.make_synthetic(row_count)
    row = {"8 leaves, all threads": inputs.format_shape("synthetic", X)}
    for search in ["greedy", "lookahead"]:
        options = {"max_leaf_nodes": 8, "search": search}
        seconds, tree = time_call(lambda options=options: hunt_rs.fit(X, y, **options))
        row[f"Time, {search}"] = format_duration(seconds)
        row[f"Training accuracy, {search}"] = f"{tree.score(X, y):.4f}"
    report.add_row(row)
