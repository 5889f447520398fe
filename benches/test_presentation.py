"""Reports on large trees

`evaluate_leaves` is timed against `apply` on the same 1,000,000 rows of 8 features. Growth is the
time of the first call on a new tree, at two sizes a factor of ten apart.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import hunt_rs
from inputs import shrink_row_count
from report import format_duration
from timing import measure_median, time_call


@pytest.mark.parametrize(
    ("target", "container", "leaf_count"),
    [
        ("Two classes", "array", 16),
        ("Two classes", "frame", 3000),
        ("Regression", "frame", 16),
        ("Regression", "array", 3000),
    ],
)
def test_evaluate_leaves(target, container, leaf_count, report):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shrink_row_count(1_000_000), 8))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    y = y if target == "Regression" else (y > 2).astype(int)
    X = X if container == "array" else pd.DataFrame(X, columns=list("abcdefgh"))
    tree = hunt_rs.fit(X[:100_000], y[:100_000], max_leaf_nodes=leaf_count)
    apply_seconds, _ = measure_median(partial(tree.apply, X))
    seconds, table = measure_median(partial(tree.evaluate_leaves, X, y))
    assert sum(row.n_samples for row in table) == len(X)
    report.add_row(
        {
            "Workload": f"{target}, {container}, {tree.n_leaves:,} leaves",
            "`evaluate_leaves`": format_duration(seconds),
            "`apply`": format_duration(apply_seconds),
            "Ratio": f"{seconds / apply_seconds:.1f}",
        }
    )


@pytest.mark.parametrize(
    ("workload", "export", "size", "options"),
    [
        ("`str(tree)`, by leaves", str, 1_000_000, {"task": "regression"}),
        (
            "`to_html`, by classes",
            hunt_rs.Tree.to_html,
            65_535,
            {"task": "classification", "criterion": "entropy"},
        ),
    ],
)
def test_growth(workload, export, size, options, report):
    cells = {}
    for column, leaf_count in ("Smaller", size // 10), ("Larger", size):
        values = np.arange(max(shrink_row_count(leaf_count), 2))
        tree = hunt_rs.fit({"x": values}, values, **options)
        export(tree.prune(max_leaf_nodes=2))  # Imports the modules.
        seconds, _ = time_call(partial(export, tree))
        cells[column] = f"{format_duration(seconds)} at {tree.n_leaves:,}"
    report.add_row({"Growth": workload, **cells})
