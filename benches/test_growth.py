"""Ten times the categories, intervals and columns

Each larger input has ten times the rows or columns of the smaller one. The nominal column has ten
rows for each value and random labels, and its binary tree has depth 3. The tied columns are copies
of ten columns of 20 rows.
"""

from functools import partial

import numpy as np
import pytest

import hunt_rs
import inputs
from report import format_duration, format_ratio
from timing import measure_median


def make_nominal_fit(value_count, **options):
    rng = np.random.default_rng(0)
    X = {"code": rng.integers(0, value_count, 10 * value_count)}
    y = rng.integers(0, value_count // 10 + 2, 10 * value_count)
    return partial(hunt_rs.fit, X, y, types={"code": "nominal"}, task="classification", **options)


def make_interval_fit(row_count):
    X, y = {"x": np.arange(row_count, dtype=float)}, np.random.default_rng(0).random(row_count)
    return partial(hunt_rs.fit, X, y, max_intervals=row_count)


def make_tied_ranking(column_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 10))[:, rng.integers(0, 10, column_count)]
    return partial(hunt_rs.rank_splits, X, np.arange(20) % 2)


#: By label, the function that makes a call, and the smaller size.
WORKLOADS = {
    "Binary, 1,000 values and 100 classes": (partial(make_nominal_fit, max_depth=3), 1000),
    "Multi-way, 10,000 values and 1,000 classes": (
        partial(make_nominal_fit, split="multiway"),
        10_000,
    ),
    "`max_intervals=n`, 10,000 rows": (make_interval_fit, 10_000),
    "`rank_splits`, 10,000 tied columns": (make_tied_ranking, 10_000),
}


@pytest.mark.parametrize("label", WORKLOADS)
def test_ten_times_the_size(label, time_hunt_rs, report):
    make_call, size = WORKLOADS[label]
    size = inputs.shrink_row_count(size)
    small_seconds, _ = measure_median(make_call(size))
    large_seconds, _ = time_hunt_rs(make_call(10 * size))
    report.add_row(
        {
            "Smaller input": label,
            "Time": format_duration(small_seconds),
            "Ten times the size": format_duration(large_seconds),
            "Time ratio": format_ratio(large_seconds / small_seconds),
        }
    )
