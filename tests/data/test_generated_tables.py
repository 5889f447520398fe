"""Generated tables through `fit` and `predict`, checked against Python's own comparisons."""

import pickle
from collections import Counter
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hunt_rs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

VALUES = [
    st.floats(allow_nan=False),
    st.integers(-3, 3),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(2**53 - 2, 2**53 + 2),
    st.decimals(-(10**20), 10**20, places=4),
    st.dates(),
    st.datetimes(),
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
    st.timedeltas(timedelta(-9999), timedelta(9999)),
    st.booleans(),
    st.text("ab,'é字", max_size=2),  # No two differ only in case or spacing.
]
ANY_VALUE = st.one_of(
    *VALUES, st.text(max_size=2), st.none(), st.floats(), st.integers(), st.decimals(), st.binary()
)


@st.composite
def draw_table(draw):
    """Training columns, new columns of the same types, and labels."""
    rows = draw(st.integers(1, 12))
    kinds = draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=3))
    old, new = (
        {
            f"c{index}": draw(st.lists(values | st.none(), min_size=rows, max_size=rows))
            for index, values in enumerate(kinds)
        }
        for _ in range(2)
    )
    return old, new, draw(st.lists(st.integers(0, 2), min_size=rows, max_size=rows))


def to_row_dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def generate_forms(columns):
    arrow = pa.table(columns)
    nullable = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    return [
        to_row_dicts(columns),
        pd.DataFrame(columns, dtype=object),
        arrow,
        nullable,
        pl.DataFrame(arrow),
    ]


def is_satisfied(condition, value):
    if value is None:
        return condition.missing
    if condition.values is not None:
        return (value in condition.values) != condition.negated
    above = condition.low is None or value > condition.low
    return above and (condition.high is None or value <= condition.high)


def find_leaf(tree, row):
    node = tree.root
    while not node.is_leaf:
        [node] = [
            child for child in node.children if is_satisfied(child.condition, row[node.feature])
        ]
    return node.id


@quick
@given(draw_table(), st.sampled_from(["binary", "multiway"]), st.integers(2, 3))
def test_every_form_gives_one_tree_that_routes_as_it_reads(table, split, intervals):
    old, new, y = table
    options = {"split": split, "max_intervals": intervals}
    tree = hunt_rs.fit(old, y, **options)
    labels_by_row = {}
    for row, label in zip(zip(*old.values(), strict=True), y, strict=True):
        labels_by_row.setdefault(row, Counter())[label] += 1
    best = sum(max(labels.values()) for labels in labels_by_row.values())
    assert tree.score(old, y) == best / len(y)
    expected = [find_leaf(tree, row) for row in to_row_dicts(new)]
    for old_form, new_form in zip(generate_forms(old), generate_forms(new), strict=True):
        assert hunt_rs.fit(old_form, y, **options).apply(new_form).tolist() == expected
    assert hunt_rs.fit(to_row_dicts(old)[::-1], y[::-1], **options).to_text() == tree.to_text()
    assert pickle.loads(pickle.dumps(tree)).apply(new).tolist() == expected
    assert [tree.predict(row)[0] for row in to_row_dicts(new)] == tree.predict(new).tolist()


@settings(quick, max_examples=400)
@given(
    st.lists(ANY_VALUE, min_size=3, max_size=3),
    st.lists(ANY_VALUE, max_size=3) | ANY_VALUE,
    st.just([0, 1, 2]) | st.lists(ANY_VALUE, min_size=3, max_size=3),
    st.sampled_from([None, {"x": "nominal"}, {"x": "ordinal"}, {"x": "continuous"}]),
)
def test_any_cells_give_a_tree_or_an_error_that_names_the_column(old, new, y, types):
    message = None
    try:
        tree = hunt_rs.fit({"x": old}, y, types=types)
        assert pickle.loads(pickle.dumps(tree)).to_text() == tree.to_text()
        tree.predict({"x": new})
    except (ValueError, TypeError) as error:
        message = str(error)
    assert message is None or message.startswith(
        ("Column 'x'", "The target y", "y ", "X has 0 rows")
    )
