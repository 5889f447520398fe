"""Each query runs on an engine, and must give the tree's own answer for every row."""

import sqlite3
from collections import Counter
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import hunt_rs
from support.databases import PORTABLE_DIALECTS, REAL_DIALECTS
from support.edge_cases import (
    COLUMNS,
    LABELS,
    SPLIT_OPTIONS,
    fit_chain_tree,
    fit_column_trees,
    fit_random_tree,
    sample_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Unseen values are deliberate.

NO_NANOSECONDS = ["postgres", "mysql", "spark", "bigquery"]
REJECTED = {
    "duration": (["sqlite", "snowflake", "bigquery"], "no type for durations"),
    "nanoseconds": (NO_NANOSECONDS, "no nanoseconds"),
    "zoned nanoseconds": (NO_NANOSECONDS, "no nanoseconds"),
    "float": (["mysql"], "no infinities"),
}
MIXED = ["float32", "text", "ordinal", "boolean", "date", "big integer"]


def assert_same_leaves(engine, tree, table):
    engine.store_table(table)
    assert engine.run_tree(tree, "leaf") == tree.apply(engine.normalize_table(table)).tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_of_column(engine, name):
    dialects, reason = REJECTED.get(name, ([], ""))
    if engine.dialect in dialects:
        with pytest.raises(ValueError, match=f"column '{name}'.*{reason}"):
            fit_random_tree([name], 0).to_sql("data", dialect=engine.dialect)
        return
    if "nanoseconds" in name and engine.dialect == "snowflake":
        pytest.skip("sqlglot translates Snowflake's timestamps to DuckDB's microseconds")
    table = sample_table([name], 150, 99)
    engine.store_table(table)
    trees = list(fit_column_trees(name))
    for tree in trees[:2] if engine.dialect == "spark" else trees:
        assert tree.n_leaves > 1
        assert engine.run_tree(tree, "leaf") == tree.apply(engine.normalize_table(table)).tolist()


@pytest.mark.parametrize("labels", [*LABELS, None])
def test_every_type_of_label(engine, labels):
    table = sample_table(MIXED, 300, 1)
    engine.store_table(table)
    for options in SPLIT_OPTIONS:
        tree = fit_random_tree(MIXED, 0, LABELS.get(labels), row_count=60, **options)
        expected = tree.predict(engine.normalize_table(table)).tolist()
        if (engine.dialect, labels) == ("sqlite", "date"):
            expected = list(map(str, expected))
        assert engine.run_tree(tree) == expected


def test_probabilities(engine):
    tree = fit_random_tree(MIXED, 0, LABELS["text"], min_samples_leaf=7)
    table = sample_table(MIXED, 300, 1)
    engine.store_table(table)
    expected = tree.predict_proba(engine.normalize_table(table))
    assert engine.run_tree(tree, "proba") == expected.tolist()


def test_floats_of_any_size_at_and_next_to_a_threshold(engine):
    random = np.random.default_rng(0)
    count = 1000 if engine.dialect in PORTABLE_DIALECTS else 100
    x = np.sort(random.normal(size=count) * 10.0 ** random.integers(-320, 307, count))
    tree = hunt_rs.fit({"x": x}, np.arange(count), task="regression")
    thresholds = np.array([split.thresholds[0] for split in tree._view.splits if split])
    neighbors = [np.nextafter(thresholds, -np.inf), thresholds, np.nextafter(thresholds, np.inf)]
    assert_same_leaves(engine, tree, pa.table({"x": np.concatenate(neighbors)}))


def test_nan_in_a_column_that_was_fitted_as_integers(engine):
    engine.store_table(pa.table({"x": [1.0, 8.5, np.nan, None]}))
    for missing_label in 0, 1:
        tree = hunt_rs.fit({"x": [1, 2, 8, 9, None]}, [0, 0, 1, 1, missing_label])
        assert engine.run_tree(tree) == [0, 1, missing_label, missing_label]


def test_negative_zero_in_a_long_list_of_categories(engine):
    tree = hunt_rs.fit({"x": np.arange(60.0)}, np.arange(60) % 3 == 0, types={"x": "nominal"})
    assert_same_leaves(engine, tree, pa.table({"x": [0.0, -0.0, 1.0, 3.0]}))


def test_times_in_another_zone(engine):
    table = sample_table(["zoned"], 100, 1)
    converted = table.cast(pa.schema({"zoned": pa.timestamp("us", "America/St_Johns")}))
    assert_same_leaves(engine, fit_random_tree(["zoned"], 0), converted)


def test_sqlite_reads_times_as_pandas_writes_them_and_fails_on_others(get_engine):
    engine = get_engine("sqlite")
    table, tree = sample_table(["microseconds"], 100, 1), fit_random_tree(["microseconds"], 0)
    table.to_pandas().to_sql("data", engine.connection, if_exists="replace")
    assert engine.run_tree(tree, "leaf") == tree.apply(table).tolist()
    for value in 19_783, 1_711_846_800, "03/31/2024":
        engine.store_table(pa.table({"microseconds": [value]}))
        with pytest.raises(sqlite3.OperationalError, match="not an ISO 8601 time"):
            engine.run_tree(tree)


@pytest.mark.parametrize("engine", REAL_DIALECTS, indirect=True)
def test_a_tree_deeper_than_any_engine_nests(engine):
    tree, table = fit_chain_tree(3000)
    assert tree.depth == 2999
    assert_same_leaves(engine, tree, table.take(list(range(0, 3000, 29))))


@pytest.mark.parametrize("engine", REAL_DIALECTS, indirect=True)
def test_a_balanced_tree_nests_at_most_eight_deep(engine):
    table = pa.table({"x": pa.array(range(2048), pa.timestamp("s"))})  # The longest predicates
    tree = hunt_rs.fit(table, np.arange(2048.0), task="regression")
    assert (tree.depth, tree.n_leaves) == (11, 2048)
    assert_same_leaves(engine, tree, table.take(list(range(0, 2048, 3))))
    words = np.array(tree.to_sql("data", dialect=engine.dialect).split())
    assert np.cumsum((words == "CASE") * 1 - np.char.startswith(words, "END")).max() <= 8


@pytest.mark.parametrize("engine", REAL_DIALECTS, indirect=True)
def test_the_query_can_be_a_subquery(engine):
    names = ["float32", "ordinal", "integer", "boolean"]
    tree, table = fit_random_tree(names, 0, row_count=40), sample_table(names, 100, 1)
    engine.store_table(table)
    expected = Counter(tree.predict(engine.normalize_table(table)).tolist())
    dialects = [engine.dialect, None] if engine.dialect in PORTABLE_DIALECTS else [engine.dialect]
    for dialect in dialects:
        query = f"SELECT prediction, count(*) FROM ({tree.to_sql('data', dialect)}) AS q GROUP BY 1"
        assert dict(engine.execute_query(query)[1]) == expected


def test_a_root_only_tree(engine):
    engine.store_table(pa.table({"x": [1, None]}))
    assert engine.run_tree(hunt_rs.fit({"x": [1, 1]}, ["a", "a"])) == ["a", "a"]


@pytest.mark.parametrize(
    ("dialect", "X", "reason"),
    [
        ("sqlite", {"x": ["a\0", "a\0b", "a\0b"]}, "NUL"),
        ("sqlite", {"x": np.array([2**63 + 1, 2**63 + 2, 2**63 + 2], np.uint64)}, "64 bits"),
        ("sqlite", {"x": [Decimal(f"1.{'0' * 20}{digit}") for digit in "122"]}, "15 digits"),
        ("duckdb", {"x": [Decimal(f"1.{'0' * 40}{digit}") for digit in "122"]}, "37 digits"),
        ("duckdb", {"x": np.array([7, 8, 8], "m8[ns]")}, "no nanoseconds"),
        ("postgres", {"x" * 64: [0, 1, 1]}, "63 bytes"),
        ("postgres", {"x": np.array(["12000", "13000", "13000"], "M8[s]")}, "years"),
        ("mysql", {"x": np.array([900, 902, 902], "m8[h]")}, "838 hours"),
        ("spark", {"${x}": [0, 1, 1]}, "starts a variable"),
        ("snowflake", {"x" * 256: [0, 1, 1]}, "255 characters"),
    ],
)
def test_rejects_what_an_engine_cannot_represent(dialect, X, reason):
    with pytest.raises(ValueError, match=f"can't represent.*{reason}"):
        hunt_rs.fit(X, [0, 1, 1]).to_sql("data", dialect=dialect)


def test_rejects_a_query_beyond_a_size_limit():
    with pytest.raises(ValueError, match="BigQuery allows 1,048,576"):
        fit_chain_tree(10_000)[0].to_sql("data", "bigquery", ("leaf", "proba"))
    tree = hunt_rs.fit({"x": np.arange(3200)}, np.arange(3200), task="classification")
    with pytest.raises(ValueError, match="3,201 columns, but PostgreSQL allows 1,664"):
        tree.to_sql("data", dialect="postgres", output="proba")
    with pytest.raises(ValueError, match="limit is 10,000,000"):
        tree.to_sql("data", dialect="duckdb", output="proba")


@pytest.mark.parametrize("engine", PORTABLE_DIALECTS, indirect=True)
@pytest.mark.parametrize(
    "values",
    [[0.1, 0.2], [1, 2], [2**60, 2**60 + 1], ["o'x", "é"], [False, True], [1e-310, 2e-310]],
)
def test_ordinary_trees_need_no_dialect(engine, values):
    table = pa.table({"x": values, "true": [0, 0]})
    engine.store_table(table)
    assert engine.fetch_output(hunt_rs.fit(table, values, task="classification")) == values


@pytest.mark.parametrize(
    "values",
    [
        [datetime(2024, 1, 1), datetime(2025, 1, 1)],
        [Decimal("0.1"), Decimal("0.2")],
        [-np.inf, 0],
        [2**70, 2**71],
        ["a\\", "b\\"],
    ],
)
def test_requires_a_dialect_where_engines_differ(values):
    with pytest.raises(ValueError, match=r"column 'x'.*Set dialect"):
        hunt_rs.fit({"x": values}, [0, 1]).to_sql("data")


def test_invalid_arguments():
    tree = hunt_rs.fit({"x": [1, 2]}, [0.5, 1.5])
    with pytest.raises(ValueError, match="dialect='oracle'"):
        tree.to_sql("data", dialect="oracle")
    for output in "class", (), ("leaf", "leaf"), None, [["leaf"]]:
        with pytest.raises(ValueError, match=r"output=.* is invalid"):
            tree.to_sql("data", output=output)
    with pytest.raises(ValueError, match="regression"):
        tree.to_sql("data", output=("leaf", "proba"))
    with pytest.raises(TypeError, match="table=3"):
        tree.to_sql(3)
