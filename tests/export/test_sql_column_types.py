"""A column's SQL type, its collation and the session's settings don't change an answer."""

import sqlite3
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import hunt_rs
from support.databases import REAL_DIALECTS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Unseen values are deliberate.
real_engines = pytest.mark.parametrize("engine", REAL_DIALECTS, indirect=True)

SIMILAR_TEXTS = ["a", "A", "a ", " a", "e", "é", "É", "ss", "ß", "", " ", "o'x", '"', "%", "_"]
ESCAPED_TEXTS = ["\\", "\\\\", "\\'", "\\n", "\n", "''", "${spark.master}", "🌲", "🌳"]


def fit_lookup_tree(values, **options):
    """A tree that predicts each value's index."""
    return hunt_rs.fit({"x": values}, np.arange(len(values)), task="regression", **options)


def fit_parity_tree(values, **options):
    """A tree with one split, which lists every second value."""
    return hunt_rs.fit({"x": values}, np.arange(len(values)) % 2, **options)


@pytest.fixture(scope="module")
def postgres(get_engine):
    engine = get_engine("postgres")
    engine.execute_query("CREATE EXTENSION citext")
    engine.execute_query(
        "CREATE COLLATION insensitive (provider=icu, locale='und-u-ks-level1', deterministic=false)"
    )
    engine.execute_query("CREATE TYPE grade AS ENUM ('a', 'A', 'b')")
    return engine


@real_engines
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_single_precision_column(engine, dtype):
    def store_and_read(values):
        engine.store_table(pa.table({"x": pa.array(values, pa.float32())}))
        return {"x": np.array(engine.fetch_column("x"), dtype)}

    # Each later value lies midway between two training values.
    values = np.concatenate([np.arange(1, 41) / 10, np.arange(100, 121) * 10.0**8])
    tree = fit_lookup_tree(store_and_read(values[::2])["x"])
    later_rows = store_and_read(values)
    assert engine.run_tree(tree) == tree.predict(later_rows).tolist()
    tree = fit_parity_tree(later_rows["x"], types={"x": "nominal"})
    assert engine.run_tree(tree) == tree.predict(later_rows).tolist()


@real_engines
def test_a_double_column_that_holds_widened_float32_values(engine):
    tree = fit_lookup_tree(np.arange(1, 41, 2) / 10)
    table = pa.table({"x": (np.arange(1, 41) / 10).astype(np.float32).astype(np.float64)})
    engine.store_table(table)
    assert engine.run_tree(tree) == tree.predict(table).tolist()


@pytest.mark.parametrize("stored", [[False, True, None], [0, 1, None], [0.0, 1.0, None]])
def test_a_boolean_declared_continuous(engine, stored):
    tree = fit_lookup_tree([False, True, None], types={"x": "continuous"})
    engine.store_table(pa.table({"x": stored}))
    assert engine.run_tree(tree) == [0, 1, 2]


@pytest.mark.parametrize("precision_and_scale", [(38, 0), (38, 18), (5, 0)])
def test_a_decimal_column_with_a_threshold_of_greater_scale(engine, precision_and_scale):
    values = pa.array(map(Decimal, [-3, -2, 2, 3, 4]), pa.decimal128(*precision_and_scale))
    engine.store_table(pa.table({"x": values}))
    assert engine.run_tree(fit_lookup_tree(values)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("engine", ["sqlite", "mysql"], indirect=True)
@pytest.mark.parametrize("kind", ["continuous", "nominal"])
@pytest.mark.parametrize(
    "values",
    [
        [-20, -3, 9, 10, 100],
        [-0.5, 1e-07, 9.0, 10.25, 1e22],
        [-(2**60), 9, 2**60, 2**60 + 1, 2**62],
        [Decimal("-1.50"), Decimal("9.10"), Decimal("10.00")],
    ],
)
def test_numbers_in_a_text_column(engine, kind, values):
    tree = fit_lookup_tree([*values, None], types={"x": kind})
    engine.store_table(pa.table({"x": [*map(str, values), None]}), column_types={"x": "TEXT"})
    assert engine.run_tree(tree) == list(range(len(values) + 1))


@pytest.mark.parametrize("column_type", ["TEXT", "REAL"])
def test_sqlite_reads_an_empty_cell_as_missing_and_fails_on_other_text(get_engine, column_type):
    engine, tree = get_engine("sqlite"), fit_lookup_tree([-1.0, 0.0, 2.0, None])
    engine.store_table(pa.table({"x": [" 2", "0", ""]}), column_types={"x": column_type})
    assert engine.fetch_output(tree, dialect="sqlite") == [2, 1, 3]
    for text in "n/a", "1,234", "2 kg":
        engine.store_table(pa.table({"x": [text]}), column_types={"x": column_type})
        with pytest.raises(sqlite3.OperationalError, match=f"not a number: {text}"):
            engine.fetch_output(tree, dialect="sqlite")


@pytest.mark.parametrize(
    ("engine", "dialect"), [("sqlite", None), ("mysql", "mysql")], indirect=["engine"]
)
def test_non_numeric_text_gives_null_where_a_query_cannot_fail(engine, dialect):
    engine.store_table(pa.table({"x": ["2", "", " ", "n/a", "1,234", None]}))
    tree = fit_lookup_tree([-1.0, 0.0, 2.0, None])
    assert engine.fetch_output(tree, dialect=dialect) == [2, None, None, None, None, 3]


@pytest.mark.parametrize(
    ("engine", "column_type"),
    [
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("sqlite", "TEXT COLLATE RTRIM"),
        ("postgres", "citext"),
        ("mysql", "TEXT COLLATE utf8mb4_unicode_ci"),
        ("mysql", "VARCHAR(9) COLLATE utf8mb4_bin"),
        ("mysql", "VARCHAR(9) CHARACTER SET latin1"),
        ("mysql", "VARCHAR(9) CHARACTER SET utf16"),
        ("spark", "STRING COLLATE UNICODE_CI_AI_RTRIM"),
    ],
    indirect=["engine"],
)
def test_collations(engine, column_type, request):
    if engine.dialect == "postgres":
        request.getfixturevalue("postgres")
    table = pa.table({"x": SIMILAR_TEXTS})
    engine.store_table(table, column_types={"x": column_type})
    for fit_tree in fit_lookup_tree, fit_parity_tree:
        tree = fit_tree(SIMILAR_TEXTS, types={"x": "nominal"})
        assert engine.run_tree(tree) == tree.predict(table).tolist()


@pytest.mark.parametrize(
    ("engine", "collation"),
    [("duckdb", "NOCASE"), ("duckdb", "NOACCENT"), ("postgres", "insensitive")],
    indirect=["engine"],
)
def test_collations_that_require_a_dialect(engine, collation, request):
    if engine.dialect == "postgres":
        request.getfixturevalue("postgres")
    table = pa.table({"x": SIMILAR_TEXTS})
    engine.store_table(table, column_types={"x": f"TEXT COLLATE {collation}"})
    for fit_tree in fit_lookup_tree, fit_parity_tree:
        tree = fit_tree(SIMILAR_TEXTS, types={"x": "nominal"})
        assert engine.fetch_output(tree, dialect=engine.dialect) == tree.predict(table).tolist()
        with pytest.raises(Exception, match=r"(convert|invalid input).*insensitive collation"):
            engine.fetch_output(tree, dialect=None)


def test_a_postgres_enum(postgres):
    postgres.store_table(pa.table({"x": ["a", "A", "b"]}), column_types={"x": "grade"})
    tree = fit_lookup_tree(["a", "A", "b", "absent from the enum"], types={"x": "nominal"})
    assert postgres.run_tree(tree) == [0, 1, 2]


@pytest.mark.parametrize("engine", ["postgres", "mysql"], indirect=True)
def test_a_fixed_width_column(engine):
    values = ["a", "ab", "abc", None]
    engine.store_table(pa.table({"x": values}), column_types={"x": "CHAR(3)"})
    for training_values in values, engine.fetch_column("x"):
        assert engine.run_tree(fit_lookup_tree(training_values)) == [0, 1, 2, 3]


def test_quotes_and_backslashes_in_categories_and_labels(engine):
    texts = SIMILAR_TEXTS + ESCAPED_TEXTS
    labels = pa.array(texts).dictionary_encode()
    engine.store_table(pa.table({"x": texts}))
    assert engine.run_tree(hunt_rs.fit({"x": texts}, labels, types={"x": "nominal"})) == texts


@pytest.mark.parametrize(
    ("engine", "setting", "value", "default"),
    [
        ("duckdb", "GLOBAL default_collation", "'nocase'", "''"),
        ("postgres", "standard_conforming_strings", "off", "on"),
        ("mysql", "sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES'", "DEFAULT"),
        ("spark", "spark.sql.parser.escapedStringLiterals", "true", "false"),
        ("spark", "spark.sql.ansi.enabled", "false", "true"),
    ],
    indirect=["engine"],
)
def test_session_settings(engine, setting, value, default):
    table = pa.table({"x": SIMILAR_TEXTS + ESCAPED_TEXTS})
    tree = fit_lookup_tree(table["x"], types={"x": "nominal"})
    engine.store_table(table)
    engine.execute_query(f"SET {setting} = {value}")
    try:
        assert engine.fetch_output(tree, dialect=engine.dialect) == list(range(len(table)))
    finally:
        engine.execute_query(f"SET {setting} = {default}")
