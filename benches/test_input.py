"""Reading tables

The time of a whole fit of a wide pandas frame with 20 rows of random floats and two classes, beside
the same values as one array. Ten times the columns should take ten times as long.
"""

import numpy as np
import pandas as pd
import pytest

import hunt_rs
from inputs import shrink_row_count
from report import format_duration
from timing import measure_median


@pytest.mark.parametrize("column_count", [10_000, 100_000])
def test_wide_frame(column_count, report):
    column_count = shrink_row_count(column_count)
    array, y = np.random.default_rng(0).random((20, column_count)), np.arange(20) % 2
    frame = pd.DataFrame(array).add_prefix("x")
    frame_seconds, tree = measure_median(lambda: hunt_rs.fit(frame, y))
    array_seconds, expected = measure_median(lambda: hunt_rs.fit(array, y))
    assert tree.to_text() == expected.to_text()
    report.add_row(
        {
            "Columns": f"{column_count:,}",
            "pandas frame": format_duration(frame_seconds),
            "Array": format_duration(array_seconds),
        }
    )
