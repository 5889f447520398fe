"""Tables as people have them: each gives the clean result, or a message that names the cause."""

import io
import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hunt_rs

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = [f"{number}.5" for number in range(1000, 1030)] * 2
DAYS = [date(2024, 1, 1) + timedelta(day) for day in range(30)] * 2
Y = [0, 1] * 30
READERS = {"pandas": pd.read_csv, "polars": pl.read_csv}


@pytest.mark.parametrize(
    "values",
    [
        *([marker, marker, *AMOUNTS[2:]] for marker in (" ", "?", "n/a")),
        ["?", *map(float, AMOUNTS[1:])],
        [amount.replace(".", ",") for amount in AMOUNTS],
        *([form.format(float(a)) for a in AMOUNTS] for form in ("${:,}", "{}%", "({})", " {:e} ")),
        [f"1.{amount[1:].replace('.', ',')} €" for amount in AMOUNTS],
        *(
            [format(day, form) for day in DAYS]
            for form in ("%F", "%d/%m/%y", "%d.%m.%Y %H:%M", "%FT%TZ", "%d-%b-%y", "%B %d, %Y")
        ),
    ],
)
def test_numbers_and_dates_as_text_are_rejected(values):
    with pytest.raises(ValueError, match=r"'amount' is text.*Convert.*'nominal'") as error:
        hunt_rs.fit({"amount": values}, Y)
    assert repr(values[0]) in str(error.value)
    assert repr(values[2]) in str(error.value)
    assert hunt_rs.fit({"amount": values}, Y, types={"amount": "nominal"}).n_leaves > 1
    assert hunt_rs.fit({"amount": pd.Categorical(values)}, Y).n_leaves > 1


@pytest.mark.parametrize(
    ("distinct", "words", "is_rejected"),
    [(20, 0, False), (21, 0, True), (21, 10, True), (21, 11, False)],
)
def test_the_boundaries_of_the_numeric_text_check(distinct, words, is_rejected):
    values = [str(row % distinct) for row in range(100 - words)] + ["word"] * words
    if is_rejected:
        with pytest.raises(ValueError, match="looks like numbers"):
            hunt_rs.fit({"x": values}, [0, 1] * 50)
    else:
        assert hunt_rs.fit({"x": values}, [0, 1] * 50).root.feature == "x"


@pytest.mark.parametrize(
    ("distinct", "rows", "is_excluded"),
    [(32, 32, False), (33, 33, True), (90, 100, False), (91, 100, True)],
)
def test_an_identifier_is_excluded(distinct, rows, is_excluded, recwarn):
    X = {"id": [f"c{row % distinct}" for row in range(rows)], "x": [1] * rows}
    y = [row % distinct % 2 for row in range(rows)]
    tree = hunt_rs.fit(X, y)
    assert tree.n_leaves == (1 if is_excluded else 2)
    assert ["'id' looks like an identifier" in str(w.message) for w in recwarn] == [
        True
    ] * is_excluded
    assert hunt_rs.fit(X, y, types={"id": "nominal"}).n_leaves == 2


@pytest.mark.parametrize("marker", ["", "NA", " ? "])
def test_amounts_with_many_nulls_written_as_text_are_rejected(marker):
    with pytest.raises(ValueError, match=re.escape(f"other values are {marker!r}")):
        hunt_rs.fit({"amount": [marker] * 20 + AMOUNTS[20:]}, Y)


def test_a_category_that_only_one_reader_reads_as_null():
    text = "veneer,y\nNone,0\nBrick,1\nBrick,1\n"
    readings = [read(io.StringIO(text)) for read in READERS.values()]
    for trained, new in readings, readings[::-1]:
        with pytest.warns(UserWarning, match=r"'veneer' in 1 row .*'None'"):
            hunt_rs.fit(trained, "y").predict(new)


def test_spellings_are_reported():
    values = ["Male", "male", " Male", "Female"]
    spellings = "' Male' and 'Male' and 'male'"
    with pytest.warns(UserWarning, match=f"'sex'.*{spellings}") as caught:
        hunt_rs.fit({"sex": values}, [0, 0, 0, 1])
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=f"target 'sex'.*{spellings}"):
        hunt_rs.fit({"x": [1, 2, 3, 4], "sex": values}, "sex")
    tree = hunt_rs.fit({"sex": ["Male", "Zoë"]}, [0, 1])
    for value, known in ("male ", "Male"), ("Zoe\u0308", "Zoë"):
        with pytest.raises(ValueError, match=re.escape(f"{value!a} was spelled '{known}'")):
            tree.predict({"sex": value})


def test_unseen_values_warn_once_with_columns_and_counts():
    tree = hunt_rs.fit({"a": list("ppqq"), "b": list("rsrs")}, [0, 1, 1, 0])
    with pytest.warns(UserWarning, match="'a' in 3 rows.*'b' in 1 row ") as caught:
        tree.predict({"a": list("xxyp"), "b": list("rrrz")})
    assert [warning.filename for warning in caught] == [__file__]


def test_columns_match_by_name():
    tree = hunt_rs.fit({"Age": [0, 0, 1, 1], "b": [0, 1, 0, 1], "unused": [0] * 4}, [0, 1, 2, 3])
    swapped = pd.DataFrame({"extra": [[], []], "b": [0, 1], "Age": [1, 0]})
    assert tree.predict(swapped).tolist() == [2, 1]
    with pytest.raises(ValueError, match="needs the column 'b'"):
        tree.predict(swapped[["Age"]])
    for similar_name in "age", "Age ":
        with pytest.raises(ValueError, match=f"Did you mean '{similar_name}' for 'Age'"):
            tree.predict({similar_name: 1, "b": 0})
    for X in np.zeros((1, 2)), np.zeros((5, 4)), [[1, 2]]:
        with pytest.raises(ValueError, match=r"X has \d columns, but the tree was fitted on 3"):
            tree.predict(X)


def test_a_category_arrives_in_another_type():
    tree = hunt_rs.fit({"c": pd.Categorical([1, 2, 3])}, [0, 0, 1])
    assert tree.predict({"c": [3.0, np.nan, 2.0]}).tolist() == [1, 0, 0]
    assert tree.predict(np.array([[3.0]])).tolist() == [1]
    flag = hunt_rs.fit({"c": [False, False, True]}, [0, 0, 1])
    for values in [1, 0], [1.0, 0.0], np.array([True, None], object), [np.True_, 0]:
        assert flag.predict({"c": values}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ([1, 2], "1"),
        (pd.Categorical([1, 2]), "1"),
        (["1", "2"], 1),
        ([True, False], "TRUE"),
        (DAYS[:2], "2024-01-01"),
        (DAYS[:2], 45292),
        ([1, 2], DAYS[0]),
    ],
)
def test_numbers_that_arrive_as_text_or_the_reverse(trained, new):
    tree = hunt_rs.fit({"c": trained}, [0, 1])
    for values in new, [new, None], [trained[0], new]:
        with pytest.raises(TypeError, match=r"Column 'c' .*Convert"):
            tree.predict({"c": values})


@pytest.mark.parametrize("value", ["a", True, 1, 2**60, DAYS[0]])
def test_an_all_null_column_of_any_dtype_is_all_missing(value):
    tree = hunt_rs.fit({"c": [value, value, None]}, [0, 0, 1])
    dtypes = "float", "object", "str", "Int64", "boolean", "category", "datetime64[ns, UTC]"
    columns = [pd.Series([None] * 2, dtype=dtype) for dtype in dtypes]
    dtypes = (
        pl.Null,
        pl.String,
        pl.Int8,
        pl.Date,
        pl.Categorical,
        pl.Decimal(5, 2),
        pl.List(pl.Int8),
    )
    columns += [pl.Series([None] * 2, dtype=dtype) for dtype in dtypes]
    columns += [pa.nulls(2, dtype) for dtype in (pa.null(), pa.string(), pa.decimal128(5, 2))]
    for column in columns:
        assert tree.predict({"c": column}).tolist() == [1, 1]
        assert tree.predict({"c": column[:0]}).tolist() == []
        assert hunt_rs.fit({"c": column}, [0, 1]).n_leaves == 1


@pytest.mark.parametrize("library", READERS)
def test_empty_rows_are_excluded_but_a_row_without_only_its_target_is_an_error(library):
    def read_text(text):
        return READERS[library](io.StringIO("n,c,y\n" + text))

    clean = hunt_rs.fit(read_text("1,a,no\n2,b,yes\n"), "y", sample_weight=[1, 3])
    with_empty_rows = read_text("1,a,no\n,,\n2,b,yes\n,,\n")
    tree = hunt_rs.fit(with_empty_rows, "y", sample_weight=[1, np.nan, 3, 9])
    assert (tree.to_text(), tree.root.weight) == (clean.to_text(), 4)
    assert tree.score(with_empty_rows, "y") == 1
    with pytest.raises(ValueError, match=r"'y' is missing .* 2 rows of 4"):
        hunt_rs.fit(read_text("1,a,no\n,,\n2,,\n,b,\n"), "y")
    with pytest.raises(ValueError, match=r"0 rows.*empty rows"):
        hunt_rs.fit(read_text(",,\n"), "y")


def test_degenerate_tables_are_fine():
    X = {"null": [None, None], "same": ["a", "a"], "x": [1, 2]}
    tree = hunt_rs.fit(X, ["p", "q"])
    assert tree.feature_importances == {"null": 0, "same": 0, "x": 1}
    for empty_table in [], {"x": []}, pd.DataFrame(X)[:0], np.zeros((0, 3)):
        assert tree.predict(empty_table).shape == (0,)
        assert tree.predict_proba(empty_table).shape == (0, 2)
    assert hunt_rs.fit(X, ["p", "p"]).predict({"other": [1, 2, 3]}).tolist() == ["p"] * 3
    assert hunt_rs.fit([[1]], ["p"]).predict([[2]]).tolist() == ["p"]


def test_rows_that_cannot_be_paired():
    X = pd.DataFrame({"x": [1, 2, 3]})
    y = pd.Series([0, 1, 1])
    for empty in X[:0], np.zeros((0, 2)), []:
        with pytest.raises(ValueError, match="0 rows"):
            hunt_rs.fit(empty, [])
    with pytest.raises(ValueError, match="X has 3 rows, but y has 2"):
        hunt_rs.fit(X, y[:2])
    for table in X, {"x": X["x"]}:
        with pytest.raises(ValueError, match=r"y has the same index labels.*different order"):
            hunt_rs.fit(table, y[::-1])
    with pytest.raises(ValueError, match="sample_weight has the same index"):
        hunt_rs.fit(X, y, sample_weight=y[::-1])
    assert hunt_rs.fit(X.set_axis([7, 9, 8]), y).predict(X).tolist() == [0, 1, 1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_leaked_target_is_an_error(frame):
    X = frame({"x": [1, 2, 3], "churn": ["no", "yes", "no"]})
    for y in X["churn"], X["churn"] == "yes", X[["churn"]]:
        with pytest.raises(ValueError, match=r"'churn' of X is the target"):
            hunt_rs.fit(X, y)
    assert hunt_rs.fit(X, X["x"] > 1).root.feature == "x"
