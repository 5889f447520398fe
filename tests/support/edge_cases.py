"""Columns of every type, with the values on which an export is most likely to go wrong."""

from datetime import date, timedelta
from decimal import Decimal
from math import inf, nan

import numpy as np
import pyarrow as pa

import hunt_rs

DST_START = 1_711_846_800  # Daylight saving time starts in Paris at this second.
TEXTS = ["o'x", "x\\", 'a"b', "</script>", "two\nlines", "", "None", "é", "%s", "?", "A", "a"]


def build_ticks(start, arrow_type):
    return pa.array(
        [start + step for step in (-1001, -2, -1, 0, 1, 2, 5, 998, 1000, 3601)], arrow_type
    )


# Trees are fitted on all but each column's first and last values, which stay unseen.
COLUMNS = {
    "float": pa.array([-1e308, -inf, -3e-300, 0, 5e-324, 0.1, 0.2, 0.1 + 0.2, 0.3, inf, nan, 0.15]),
    "float32": pa.array([0.05, 0.1, 0.2, 0.3, 2.0**24, 2.0**24 + 2, nan, 0.15], pa.float32()),
    "integer": pa.array([-9, -3, 0, 1, 3, 20260315, 20260316, 2]),
    "big integer": build_ticks(2**53, pa.int64()),
    "decimal": pa.array([Decimal(cents) / 100 for cents in (-7, -1, 10, 20, 21, 30, 999, 15)]),
    "boolean": pa.array([True, True, False, False]),
    "text": pa.array(["unseen", *TEXTS, "new"]),
    "ordinal": pa.array(["unknown", "low", "mid", "high", "top", "between"]),
    "integer codes": pa.array([5, 0, 10, 20, 30, -40, 11]),
    "big codes": build_ticks(2**60, pa.int64()),
    "float codes": pa.array([0.7, 0.0, 0.1, 0.2, 2.5, nan, -0.0]),
    "date": pa.array([date(2024, 3, 1) + timedelta(days) for days in (-9, -1, 0, 1, 5, 90, 3)]),
    "date codes": pa.array([date(1969, 12, day) for day in range(20, 27)]),
    "seconds": build_ticks(0, pa.timestamp("s")),
    "microseconds": build_ticks(DST_START * 10**6, pa.timestamp("us")),
    "zoned": build_ticks(DST_START * 10**3, pa.timestamp("ms", "Europe/Paris")),
    "nanoseconds": build_ticks(DST_START * 10**9, pa.timestamp("ns")),
    "zoned nanoseconds": build_ticks(DST_START * 10**9, pa.timestamp("ns", "Europe/Paris")),
    "coarse nanoseconds": build_ticks(DST_START * 10**6, pa.timestamp("us")).cast(
        pa.timestamp("ns")
    ),
    "duration": build_ticks(-86_400 * 10**6, pa.duration("us")),
}
TYPES = {
    "ordinal": ["low", "mid", "between", "high", "top"],
    **{name: "nominal" for name in COLUMNS if name.endswith("codes")},
}
LABELS = {
    "text": ["o'x", "x\\", "é"],
    "boolean": [False, True],
    "integer": [-1, 7, 2**53 + 1],
    "float": [0.1, 2.0, 1e22],
    "decimal": [Decimal("0.5"), Decimal("2.5")],
    "date": [date(2024, 3, 1), date(2025, 1, 1)],
}
SPLIT_OPTIONS = [{}, {"split": "multiway", "max_intervals": 4}]


def sample_table(names, row_count, seed, *, seen_only=False, has_missing=True):
    """A table of values drawn from some of the columns."""
    random = np.random.default_rng(seed)
    table = {}
    for name in names:
        indices = random.integers(seen_only, len(COLUMNS[name]) - seen_only, row_count)
        table[name] = COLUMNS[name].take(
            pa.array(indices, mask=random.random(row_count) < 0.15 * has_missing)
        )
    return pa.table(table)


def fit_random_tree(
    names, seed, labels=("a", "b", "c"), *, row_count=120, has_missing=True, **options
):
    """A tree that splits between most values, as its target is random. No labels: regression."""
    random = np.random.default_rng([seed, 1])
    if labels:
        y = [labels[index] for index in random.integers(len(labels), size=row_count)]
    else:
        y = random.normal(size=row_count)
    return hunt_rs.fit(
        sample_table(names, row_count, seed, seen_only=True, has_missing=has_missing),
        y,
        types={name: TYPES[name] for name in names if name in TYPES},
        task="classification" if labels else "regression",
        **options,
    )


def fit_column_trees(name):
    """Trees on one column: binary and multi-way, with and without missing training values."""
    for seed in range(8):
        yield fit_random_tree([name], seed, has_missing=seed < 6, **SPLIT_OPTIONS[seed % 2])


def build_all_values_table(name):
    """A table with each of a column's values once, and a null. "mixed" has text and numbers."""
    if name == "mixed":
        return {name: np.array(["a", 1, 2.5, "1", "unseen", None], object)}
    return pa.table({name: COLUMNS[name].take([*range(len(COLUMNS[name])), None])})


def fit_chain_tree(row_count):
    """A tree of depth `row_count` - 1, and its table."""
    table = pa.table({"x": np.arange(row_count)})
    return hunt_rs.fit(table, np.arange(row_count) % 2), table
