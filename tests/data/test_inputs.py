"""Every form of table gives the same tree, and a malformed one gets a clear error."""

import copy
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hunt_rs
from hunt_rs._data import inference
from hunt_rs._training import encode_training_input

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "size": [1.5, None, 3.5, 4.5, 1.5, 6.5, 7.5, 3.5],
    "count": [3, 1, None, 1, 5, 9, 2, 3],
    "colour": ["red", "blue", None, "red", "green", "blue", "red", "green"],
    "open": [True, False, True, None, False, False, True, True],
}
LABELS = list("abcdefgh")
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
ROW_DICTS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
ARROW = pa.table(COLUMNS)
NAMED = {
    "dict": COLUMNS,
    "row dicts": ROW_DICTS,
    "sparse row dicts": [{k: v for k, v in row.items() if v is not None} for row in ROW_DICTS],
    "series as rows": [pd.Series(row, dtype=object) for row in ROW_DICTS],
    "pandas": pd.DataFrame(COLUMNS),
    "pandas objects": pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas python strings": pd.DataFrame(COLUMNS).astype({"colour": "string[python]"}),
    "pandas arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas category": pd.DataFrame(COLUMNS).astype({"colour": "category", "open": "category"}),
    "pandas subclass": type("Mine", (pd.DataFrame,), {})(COLUMNS),
    "polars": pl.DataFrame(COLUMNS),
    "polars category": pl.DataFrame(COLUMNS, schema_overrides={"colour": pl.Categorical}),
    "arrow": ARROW,
    "arrow chunks": pa.concat_tables([ARROW[:3], ARROW[3:3], ARROW[3:]]),
    "arrow batch": ARROW.to_batches()[0],
    "arrow dictionary": ARROW.set_column(2, "colour", ARROW["colour"].dictionary_encode()),
    "dict of series": {name: pl.Series(values) for name, values in COLUMNS.items()},
    "structured": np.array(list(map(tuple, ROWS)), [(name, object) for name in COLUMNS]),
}
UNNAMED = {"rows": ROWS, "tuples": tuple(map(tuple, ROWS)), "objects": np.array(ROWS, object)}


@pytest.mark.parametrize("form", NAMED)
def test_every_named_form_fits_and_predicts_alike(form):
    reference = hunt_rs.fit(COLUMNS, LABELS)
    assert hunt_rs.fit(NAMED[form], LABELS).to_text() == reference.to_text()
    assert reference.predict(NAMED[form]).tolist() == LABELS
    for name in COLUMNS:
        single_feature_tree = hunt_rs.fit({name: COLUMNS[name]}, LABELS)
        assert single_feature_tree.n_leaves == len(set(COLUMNS[name]))
        assert (
            single_feature_tree.apply(NAMED[form]).tolist()
            == single_feature_tree.apply(COLUMNS).tolist()
        )


@pytest.mark.parametrize("form", UNNAMED)
def test_unnamed_forms_match_by_position(form):
    tree = hunt_rs.fit(UNNAMED[form], LABELS)
    assert tree.feature_names == ["x0", "x1", "x2", "x3"]
    assert tree.predict(NAMED["pandas"]).tolist() == LABELS
    assert hunt_rs.fit(COLUMNS, LABELS).predict(UNNAMED[form]).tolist() == LABELS


def test_an_arrays_tree_takes_dicts_by_position_or_by_its_own_names():
    tree = hunt_rs.fit(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 2, 3])
    for row in {"b": 1, "a": 0}, {"x0": 1, "x1": 0}, {"x1": 0, "x0": 1}:
        assert tree.predict(row).tolist() == tree.predict([row]).tolist() == [2]


def test_one_row_in_any_form():
    tree = hunt_rs.fit(COLUMNS, LABELS)
    for index, label in enumerate(LABELS):
        frame = NAMED["pandas nullable"]
        for row in (
            ROW_DICTS[index],
            UNNAMED["objects"][index : index + 1],
            frame.iloc[index],
            frame.iloc[[index]],
        ):
            assert tree.predict(row).tolist() == [label]


@pytest.mark.parametrize("dtype", [*"bhilBHILefdgO", ">f8", ">i4"])
def test_arrays_of_any_dtype_order_and_stride(dtype):
    rng = np.random.default_rng(0)
    numbers, y = rng.integers(0, 100, (60, 3)), rng.integers(0, 3, 60)
    reference = hunt_rs.fit(numbers.astype(float), y).to_text()
    X = numbers.astype(dtype)
    layouts = [X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]]
    layouts.append(list(X))
    if dtype != "O":
        layouts.append(np.frombuffer(b"\0" + X.tobytes(), dtype, offset=1).reshape(X.shape))
    for layout in layouts:
        tree = hunt_rs.fit(layout, y)
        assert tree.to_text() == reference
        assert (tree.predict(layout) == y).all()
        assert tree.predict(layout[7:8]) == y[7]


@pytest.mark.parametrize("dtype", ["U", "S", bool])
def test_arrays_of_text_and_booleans_are_nominal(dtype):
    X = np.array([[0], [1], [0]]).astype(dtype)
    tree = hunt_rs.fit(X, [0, 1, 0])
    assert tree.root.threshold is None
    assert tree.predict(X).tolist() == [0, 1, 0]
    assert tree.predict(X[1:2]).tolist() == [1]


def test_masked_values_are_missing():
    X = np.ma.array([[1], [2], [1], [2]], mask=[[0], [0], [1], [1]])
    tree = hunt_rs.fit(X, [0, 0, 1, 1])
    assert "is missing" in str(tree)
    assert tree.predict(X).tolist() == [0, 0, 1, 1]
    assert tree.predict(X[2:3]).tolist() == [1]


def test_inputs_are_never_modified():
    X = pd.DataFrame({**COLUMNS, "when": pd.to_datetime([None, *range(7)]), "y": range(8)})
    weights = np.arange(1.0, 9.0)
    before = copy.deepcopy((X, weights))
    hunt_rs.fit(X, "y", sample_weight=weights, class_weight={0: 3}).predict(X)
    assert X.equals(before[0])
    assert (weights == before[1]).all()


def test_numeric_input_reaches_the_core_without_a_copy():
    X = np.random.default_rng(0).random((50, 3))
    for table in X, pd.DataFrame(X, copy=False), dict(zip("abc", X.T, strict=True)):
        blocks = encode_training_input(table, X[:, 0] > 0.5, {}).table.blocks
        assert all(np.shares_memory(block, X) for block in blocks)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(2), r"2-D.*\(2,\).*reshape"),
        (np.zeros((2, 1, 1)), "2-D"),
        ([1, 2], "row 0 is 1"),
        (["ab", "cd"], "row 0 is 'ab'"),
        ([[1, 2], [3]], "Row 1 of X has 1 value, but row 0 has 2"),
        ([{"a": 1}, [2]], "Row 1 .* dict"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 row, but 'a' has 2"),
        ({"a": [1, 2], "b": 1}, "'b' is 1, but others"),
        ({"a": np.zeros((2, 2))}, r"'a' has the shape \(2, 2\)"),
        ({"a": [[1], [2]]}, r"'a' contains \[1\], of type list"),
        ({"a": [1, b"x"]}, "'a' contains b'x'"),
        ({"a": np.array([1j, 2j])}, "'a' has the dtype complex128"),
        (pl.DataFrame({"a": [[1], [2]]}), "'a' contains"),
        (pa.table({"a": [{"b": 1}, {"b": 2}]}), "'a' contains"),
        (pd.DataFrame({"a": pd.period_range("2024", periods=2, freq="M")}), "'a' contains"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "duplicate column names: 'a'"),
        (pa.table([[1, 2], [3, 4]], names=["a", "a"]), "duplicate column names: 'a'"),
        (np.zeros((2, 0)), "no columns"),
        (pl.DataFrame({"a": [1, 2]}).lazy(), "collect"),
        (pd.Series([1, 2]), "to_frame"),
        ("data.csv", "X is a str"),
        (None, "X is a NoneType"),
    ],
)
def test_malformed_tables(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hunt_rs.fit(X, [0, 1])


def test_limits_are_rejected_before_any_work(monkeypatch):
    with pytest.raises(ValueError, match=r"1,000,001 columns.*1,000,000"):
        hunt_rs.fit(np.broadcast_to(0.0, (2, 1_000_001)), [0, 1])
    rows = 500_000_001
    with pytest.raises(ValueError, match=r"500,000,001 rows.*500,000,000"):
        hunt_rs.fit(np.broadcast_to(0.0, (rows, 1)), np.broadcast_to(0, rows))
    with pytest.raises(ValueError, match=r"65,536 classes.*65,535"):
        hunt_rs.fit(np.zeros((65_536, 1)), np.arange(65_536), task="classification")
    assert (
        len(hunt_rs.fit(np.zeros((65_535, 1)), np.arange(65_535), task="classification").classes)
        == 65_535
    )
    monkeypatch.setattr(inference, "MAX_CATEGORIES", 2)
    with pytest.raises(ValueError, match=r"'c' has 3 categories, and the limit is 2"):
        hunt_rs.fit({"c": list("abc")}, [0, 1, 0])


@pytest.mark.parametrize("levels", [255, 256, 65_535, 65_536])
def test_codes_are_exact_at_the_boundaries_of_each_dtype(levels):
    names = [f"v{number:05}" for number in range(levels)]
    y = [name == names[0] for name in names]
    tree = hunt_rs.fit({"c": names}, y, types={"c": "nominal"})
    with pytest.warns(UserWarning, match="never seen"):
        predicted = tree.predict({"c": [names[0], names[-1], "new", None]})
    assert predicted.tolist() == [True, False, False, False]


def run_without(libraries, code):
    block = f"import sys; sys.modules.update(dict.fromkeys({libraries})); import hunt_rs\n"
    subprocess.run([sys.executable, "-W", "error", "-c", block + code], check=True)


def test_no_table_library_is_needed():
    code = (
        f"tree = hunt_rs.fit({COLUMNS}, {LABELS}); str(tree)\n"
        f"hunt_rs.rank_splits({ROWS}, {LABELS})\n"
        f"assert tree.predict({ROW_DICTS}).tolist() == {LABELS} and 'tqdm' not in sys.modules"
    )
    run_without(["pandas", "polars", "pyarrow", "sklearn", "scipy"], code)


@pytest.mark.parametrize(("library", "other"), [("pandas", "polars"), ("polars", "pandas")])
def test_frames_need_no_pyarrow(library, other):
    code = (
        f"import {library}; X = {library}.DataFrame({COLUMNS})\n"
        f"assert hunt_rs.fit(X, {LABELS}).predict(X).tolist() == {LABELS}"
    )
    run_without(["pyarrow", other], code)


def test_a_wrong_separator_is_reported():
    frame = pd.read_csv(io.StringIO("a;b;y\n1;2;0\n3;4;1\n"))
    with pytest.raises(ValueError, match=r"'a;b;y'.*separator"):
        hunt_rs.fit(frame, "y")


def test_named_tuples_match_by_name():
    tree = hunt_rs.fit(list(pd.DataFrame({"a": [1, 2], "b": 2}).itertuples(index=False)), [0, 1])
    swapped = list(pd.DataFrame({"b": 2, "a": [1, 2]}).itertuples())
    assert tree.feature_names == ["a", "b"]
    assert tree.predict(swapped).tolist() == [0, 1]
    assert tree.explain(swapped[0]).prediction == 0


def test_named_tuples_that_lost_their_names_match_by_position():
    X = pd.DataFrame({"net pay": [1, 2]})
    assert hunt_rs.fit(X, [0, 1]).predict(list(X.itertuples(index=False))).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("X", "y", "options", "remedy"),
    [
        ("churn.csv", "y", {}, "read_csv"),
        (iter([[1], [2]]), [0, 1], {}, r"list\(X\)"),
        ({"x": [1, 2], "y": [0, 1]}, ["y"], {}, "pass 'y'"),
        ({"x": [1, 2]}, [0, 1], {"min_samples_leaf": 1.0}, "all the rows"),
    ],
)
def test_common_mistakes_get_a_remedy(X, y, options, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        hunt_rs.fit(X, y, **options)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float_columns_keep_their_positions_and_nulls_among_other_columns(table):
    X = {"a": [0.5, 0.5, 0.5, None], "c": list("uvuu"), "b": [1.5, 1.5, 2.5, 1.5]}
    tree = hunt_rs.fit(X, [0, 1, 2, 3])
    assert tree.predict(table(dict(reversed(X.items())))).tolist() == [0, 1, 2, 3]


def test_a_column_given_as_a_series_gets_a_remedy():
    X = pd.DataFrame({"x": [1, 2, 3]})
    with pytest.raises(ValueError, match="to_frame"):
        hunt_rs.fit(X, [0, 1, 1]).predict(X["x"])


@pytest.mark.parametrize("name", hunt_rs.__all__)
def test_any_public_name_may_be_the_first_used(name):
    program = f"import hunt_rs; assert {name!r} in dir(hunt_rs); hunt_rs.{name}"
    subprocess.run([sys.executable, "-c", program], check=True)
