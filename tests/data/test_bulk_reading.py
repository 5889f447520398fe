"""Reading many columns, or many codes, at once gives the result of reading each on its own."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import hunt_rs
from hunt_rs.sklearn import DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("error")

ROW_COUNT, COLUMN_COUNT = 150, 300
FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
    "chunked pyarrow": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(64)),
}
# By name: a function from integers to a column that differs from its neighbors.
SPECIAL_COLUMNS = {
    "same type": None,
    "null": lambda values: [None if value % 3 else value for value in values],
    "text": lambda values: ["low" if value < 500 else "high" for value in values],
    "boolean": lambda values: [value < 500 for value in values],
    "large integer": lambda values: [2**60 + value for value in values],
}


def make_columns(number_type, special_name="same type"):
    """Columns as lists, and a target that depends on the special one."""
    rng = np.random.default_rng(0)
    values = rng.integers(0, 1000, (COLUMN_COUNT, ROW_COUNT))
    columns = {f"x{i}": list(map(number_type, row)) for i, row in enumerate(values.tolist())}
    if make_special := SPECIAL_COLUMNS[special_name]:
        columns["x7"] = make_special(values[7].tolist())
    return columns, values[7] + rng.normal(0, 300, ROW_COUNT)


def assert_same_tree(tree, expected):
    assert tree._schema.features == expected._schema.features
    assert tree.to_text() == expected.to_text()


@pytest.mark.parametrize("special_name", SPECIAL_COLUMNS)
@pytest.mark.parametrize("number_type", [int, float])
def test_wide_tables_match_lists_of_values(number_type, special_name):
    columns, y = make_columns(number_type, special_name)
    rows = list(zip(*columns.values(), strict=True))
    tables = [
        rows,
        list(map(list, rows)),
        np.array(rows, object),
        np.array(rows, object, order="F"),
    ]
    # pandas stores integers with nulls as floats.
    tables += [
        make(columns) for name, make in FRAMES.items() if (name, special_name) != ("pandas", "null")
    ]
    expected = hunt_rs.fit(columns, y)
    for X in tables:
        assert_same_tree(hunt_rs.fit(X, y), expected)
        np.testing.assert_array_equal(expected.predict(X), y)


@pytest.mark.parametrize("library", FRAMES)
def test_the_target_may_be_any_column_of_a_wide_frame(library):
    columns, _ = make_columns(float)
    X, y = FRAMES[library](columns), columns.pop("x100")
    assert_same_tree(hunt_rs.fit(X, "x100"), hunt_rs.fit(columns, pd.Series(y, name="x100")))


@pytest.mark.parametrize("library", FRAMES)
def test_wide_frames_are_diagnosed(library):
    columns, y = make_columns(float)
    with pytest.warns(UserWarning, match="'order_id' looks like an identifier"):
        hunt_rs.fit(FRAMES[library](columns | {"order_id": np.arange(150.0)}), y)
    misread = [1 + value / 1000 if value % 2 else value for value in columns["x3"]]
    misread = [round(value, 3) for value in misread]
    with pytest.raises(ValueError, match=r"'x3' .* thousands separator"):
        hunt_rs.fit(FRAMES[library](columns | {"x3": misread}), y)
    totals = {name: [*values, sum(values)] for name, values in columns.items()}
    with pytest.warns(UserWarning, match="totals of its other rows"):
        tree = hunt_rs.fit(FRAMES[library](totals), [*y, y.sum()])
    assert_same_tree(tree, hunt_rs.fit(columns, y))


@pytest.mark.parametrize("row_count", [150, 3000])
def test_an_arrow_column_of_nulls_has_no_type(row_count):
    columns = {f"x{index}": np.arange(row_count) / 2 for index in range(20)}
    X = pa.table(columns | {"nulls": pa.nulls(row_count, pa.float64())})
    assert hunt_rs.fit(X, np.arange(row_count) < 9)._schema.features[-1].value_type == "empty"


def test_polars_names_are_not_patterns():
    columns, y = make_columns(float)
    columns = {{"x7": "*", "x8": "^x.*$"}.get(name, name): v for name, v in columns.items()}
    assert_same_tree(hunt_rs.fit(pl.DataFrame(columns), y), hunt_rs.fit(columns, y))


@pytest.mark.parametrize("order", ["C", "F", "strided"])
def test_a_missing_value_is_found_in_any_row(order):
    X = np.random.default_rng(0).random((5000, 8)).copy("F" if order == "F" else "C")
    X = X[:, ::2] if order == "strided" else X
    X[[0, 2048, 4999], [0, 1, 3]] = np.nan
    features = hunt_rs.fit(X, np.arange(5000) % 2, max_depth=1)._schema.features
    assert [feature.had_missing for feature in features] == np.isnan(X).any(axis=0).tolist()


def test_any_non_zero_byte_is_true():
    X = np.random.default_rng(0).random((200, 5)) < 0.5
    y, noncanonical = X @ np.arange(5.0), (X * np.uint8(255)).view(bool)
    expected = hunt_rs.fit(X.tolist(), y, task="regression")
    for table in noncanonical, {f"x{i}": column for i, column in enumerate(noncanonical.T)}:
        assert_same_tree(hunt_rs.fit(table, y, task="regression"), expected)
        np.testing.assert_array_equal(expected.predict(table), y)


@pytest.mark.parametrize("level_count", [5, 300])
@pytest.mark.parametrize("has_missing", [False, True])
def test_long_categoricals_match_their_values(level_count, has_missing):
    rng = np.random.default_rng(0)
    levels = [f"level {chr(0x4E00 + index)}" for index in range(level_count)]
    codes = rng.integers(-has_missing, level_count - 1, 5000)
    codes[-1] = level_count - 1  # This level occurs only in the last row.
    values, y = [[*levels, None][code] for code in codes], np.sin(codes)
    expected = hunt_rs.fit({"a": values}, y)
    for categories in levels, levels[::-1], ["unused", *levels]:
        X = pd.DataFrame({"a": pd.Categorical(values, categories)})
        assert_same_tree(hunt_rs.fit(X, y), expected)
        np.testing.assert_allclose(expected.predict(X), y, atol=1e-12)


@pytest.mark.parametrize(
    "levels",
    [["a", "b", "c"], [1, 2, 3], [0.5, 1.5, 2.5], [-1, 2**60, 2**60 + 1], [0, 2**63, 2**63 + 1]],
)
def test_categoricals_match_by_value_in_prediction(levels):
    def make_frame(categories):
        return pd.DataFrame({"a": pd.Categorical.from_codes([0, 1, 2], categories)})

    tree = hunt_rs.fit(make_frame(levels), [0, 1, 2])
    assert tree.predict(make_frame(levels)).tolist() == [0, 1, 2]
    assert tree.predict(make_frame([levels[0], levels[2], levels[1]])).tolist() == [0, 2, 1]
    with pytest.warns(UserWarning, match="never seen in training"):
        tree.predict(make_frame([*levels[:2], "z" if levels[0] == "a" else 9]))


@pytest.mark.parametrize("row_count", [20, 3000])
@pytest.mark.parametrize("density", [0.002, 0.3])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_each_sparse_kernel_matches_dense_prediction(row_count, density, dtype):
    rng = np.random.default_rng(0)
    X = (rng.integers(1, 9, (3000, 60)) * (rng.random((3000, 60)) < density)).astype(dtype)
    tree = hunt_rs.fit(X, rng.normal(size=3000))
    for container in sparse.csr_array, sparse.csc_array:
        np.testing.assert_array_equal(
            tree.apply(container(X[:row_count])), tree.apply(X)[:row_count]
        )


def test_one_row_matches_the_batch():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "number": pl.Series(rng.random(60), dtype=pl.Float32).scatter([3, 9], None),
            "text": pl.Series(rng.choice(["a", "b", "c"], 60), dtype=pl.Categorical),
            "flag": rng.random(60) < 0.5,
            "time": pl.Series(rng.permutation(60)).cast(pl.Datetime("ns")),
        }
    )
    for table in X, X.drop("time"):
        tree, frame = hunt_rs.fit(table, rng.integers(0, 3, 60)), table.to_pandas()
        for method in tree.predict, tree.predict_proba, tree.apply:
            for rows in (
                table.iter_slices(1),
                (frame[index : index + 1] for index in range(60)),
                (frame.iloc[index] for index in range(60)),
                ([row] for row in frame.to_numpy().tolist()),
            ):
                np.testing.assert_array_equal(
                    np.concatenate(list(map(method, rows))), method(table)
                )


@pytest.mark.parametrize("rows", [[[1, 2], [3, 4]], [[1, 2.5], [3, 4]], [[1, None], [3, 4.5]]])
def test_estimators_read_lists_as_numpy_does(rows):
    trees = (DecisionTreeRegressor().fit(X, [0, 1]).model_ for X in (rows, np.array(rows)))
    assert_same_tree(*trees)


def test_one_pandas_row_with_duplicate_names_is_an_error():
    tree = hunt_rs.fit({"a": [0.5, 1.5]}, [0, 1])
    with pytest.raises(ValueError, match="duplicate column names: 'a'"):
        tree.predict(pd.DataFrame([[0.5, 1.5]], columns=["a", "a"]))
