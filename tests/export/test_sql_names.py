"""Names of tables, features and output columns in SQL."""

import numpy as np
import pyarrow as pa
import pytest

import hunt_rs

TABLE = pa.table({"x": [1, 2, 3, 4, 5], "y": ["no", "no", "yes", "no", "yes"]})


def test_several_outputs_in_one_query(engine):
    tree = hunt_rs.fit(TABLE, "y", max_depth=1)
    engine.store_table(TABLE)
    query = tree.to_sql("data", dialect=engine.dialect, output=("leaf", "proba", "prediction"))
    names, rows = engine.execute_query(query)
    assert names == ["row number", "x", "y", "leaf", "proba_no", "proba_yes", "prediction"]
    expected = tree.apply(TABLE), *tree.predict_proba(TABLE).T, tree.predict(TABLE)
    assert [tuple(row[3:]) for row in sorted(rows)] == list(zip(*expected, strict=True))


@pytest.mark.parametrize(
    ("column_names", "expected"),
    [
        ({"prediction": "score"}, ["score", "leaf", "proba_no", "proba_yes"]),
        ({"leaf": "a'b", "proba": "p"}, ["prediction", "a'b", "p_no", "p_yes"]),
        ({"proba": ["stay", "leaf"]}, ["prediction", "leaf_", "stay", "leaf"]),
    ],
)
def test_column_names(engine, column_names, expected):
    engine.store_table(TABLE)
    query = hunt_rs.fit(TABLE, "y").to_sql(
        "data", engine.dialect, ["prediction", "leaf", "proba"], column_names=column_names
    )
    assert engine.execute_query(query)[0][3:] == expected


def test_outputs_avoid_the_names_of_features_and_the_target(engine):
    table = pa.table({"leaf": [7, 8], "leaf_": [0, 0], "PROBA_A": [0, 0], "prediction": ["a", "b"]})
    tree = hunt_rs.fit(table, "prediction")
    engine.store_table(table)
    query = tree.to_sql("data", engine.dialect, ("prediction", "leaf", "proba"))
    names, rows = engine.execute_query(query)
    proba_a = "proba_a" if engine.dialect == "postgres" else "proba_a_"
    assert names[5:] == ["prediction_", "leaf__", proba_a, "proba_b"]
    assert [row[6] for row in sorted(rows)] == tree.apply(table).tolist()


def test_every_class_gets_a_distinct_valid_column(engine):
    labels = ["${x}", "0.5", "A", "a", "o'x", "x\\", "é", "🌲"]
    table = pa.table({"x": range(len(labels))})
    tree = hunt_rs.fit(table, pa.array(labels).dictionary_encode())
    engine.store_table(table)
    names, _ = engine.execute_query(tree.to_sql("data", engine.dialect, "proba"))
    expected = [f"proba_{label}" for label in labels]
    replacements = {
        "mysql": {7: "proba__"},
        "spark": {0: "proba__{x}"},
        "bigquery": {0: "proba___x_", 1: "proba_0_5", 5: "proba_x_", 7: "proba__"},
    }.get(engine.dialect, {})
    if engine.dialect != "postgres":
        replacements[3] = "proba_a_"
    assert names[2:] == [replacements.get(index, name) for index, name in enumerate(expected)]
    assert engine.run_tree(tree) == labels


def test_identifiers_are_quoted(engine):
    names = ["R&D", 'a"b', "a`b", "x\\", "select", "t", "a.b", "two\nlines", '"; SELECT 1; --']
    if engine.dialect == "bigquery":
        names.remove("a.b")  # A period is invalid in its column names.
    table = pa.table(dict(zip(names, np.eye(len(names), len(names) + 1), strict=True)))
    labels = list("abcdefghij"[: len(table)])
    tree = hunt_rs.fit(table, labels)
    engine.store_table(table, 'my "table"')
    assert engine.run_tree(tree, name='my "table"') == labels
    schemas = {"postgres": "public", "mysql": "tests", "spark": "session"}
    qualified_name = schemas.get(engine.dialect, "main"), 'my "table"'
    assert engine.run_tree(tree, name=qualified_name) == labels


def test_an_absent_column_is_an_error(engine):
    engine.store_table(pa.table({"other": ["a"]}))
    with pytest.raises(Exception, match="income"):
        engine.run_tree(hunt_rs.fit({"income": ["a", "b"]}, [0, 1]))


@pytest.mark.parametrize("dialect", [None, "sqlite", "duckdb", "mysql", "spark", "bigquery"])
def test_rejects_features_that_differ_only_in_case(dialect):
    tree = hunt_rs.fit({"a": [0, 1, 0], "A": [0, 0, 1]}, [0, 1, 2])
    with pytest.raises(ValueError, match="can't distinguish column 'a' from 'A'"):
        tree.to_sql("data", dialect=dialect)


@pytest.mark.parametrize(
    ("column_names", "error", "message"),
    [
        (["score"], TypeError, "must be a dict"),
        ({"prediction": "p"}, ValueError, "key 'prediction', which is not in output"),
        ({"leaf": 3}, TypeError, "must be a string"),
        ({"leaf": ""}, ValueError, "empty"),
        ({"leaf": "X"}, ValueError, "'X', which duplicates"),
        ({"leaf": "a", "proba": ["a", "b"]}, ValueError, "'a', which duplicates"),
        ({"proba": [1, 2]}, TypeError, "must be a prefix"),
        ({"proba": ["a"]}, ValueError, "each of the 2 classes"),
    ],
)
def test_invalid_column_names(column_names, error, message):
    with pytest.raises(error, match=message):
        hunt_rs.fit(TABLE, "y").to_sql("data", output=("leaf", "proba"), column_names=column_names)
