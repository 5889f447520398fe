"""Tables whose faults look like data: each gives the clean tree, or a message naming the cause."""

import io
import re
import sqlite3
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hunt_rs
from hunt_rs import impurity

pytestmark = pytest.mark.filterwarnings("error")

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
TERMS = [str(months) for months in (6, 12, 24, 36, 48, 60)]


def fit_column(values, y=None, **options):
    y = np.arange(len(values)) % 2 if y is None else y
    return hunt_rs.fit({"x": values}, y, **options)


def fit_labels(y, **options):
    return hunt_rs.fit(np.arange(len(y))[:, None] % 5, y, **options)


def make_sales(row_count=60):
    rng = np.random.default_rng(0)
    units, price = rng.integers(1, 50, row_count), rng.uniform(5, 20, row_count).round(2)
    region = np.repeat(["east", "north", "west"], row_count // 3)
    sales = {"region": region, "units": units, "margin": rng.normal(size=row_count), "price": price}
    return pd.DataFrame({**sales, "revenue": units * price})


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("copy_count", [1, 2])
def test_a_saved_index_is_excluded(read_csv, copy_count):
    frame = pd.concat([PENGUINS] * copy_count)
    with pytest.warns(UserWarning, match="looks like an identifier"):
        tree = hunt_rs.fit(read_csv(io.StringIO(frame.to_csv())), "species")
    assert tree.to_text() == hunt_rs.fit(frame, "species").to_text()
    assert tree.score(PENGUINS, "species") == 1


@pytest.mark.parametrize("dtype", [int, float, "Int64"])
@pytest.mark.parametrize(
    "name",
    ["id", "ID", "customer_id", "PassengerId", "CustomerID", "userid", "Order No.", "index", "#"],
)
def test_distinct_integers_under_an_identifier_name_are_excluded(name, dtype):
    X, y = pd.DataFrame({name: np.arange(20) * 3}, dtype=dtype), np.arange(20) >= 10
    with pytest.warns(UserWarning, match=re.escape(f"types={{{name!r}: 'continuous'}}")):
        assert hunt_rs.fit(X, y).n_leaves == 1
    assert hunt_rs.fit(X, y, types={name: "continuous"}).n_leaves == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, range(40)) for name in ("x", "X", "paid", "day_number", "price_index", "rows")),
        ("store_id", np.arange(40) // 4),
        ("index", np.arange(40) / 7),
        ("%", range(40)),
    ],
)
def test_other_numeric_columns_remain_features(name, values):
    assert hunt_rs.fit({name: values}, np.arange(40) >= 20).root.feature == name


def append_row(frame, **values):
    return pd.concat([frame, pd.DataFrame([values])], ignore_index=True)


def add_subtotals(frame):
    parts = [
        append_row(group, region=f"{name} Total", **group.sum(numeric_only=True))
        for name, group in frame.groupby("region")
    ]
    return append_row(pd.concat(parts), region="Grand Total", **frame.sum(numeric_only=True))


ADD_TOTALS = {
    "unlabeled": lambda frame: append_row(frame, **frame.sum(numeric_only=True)),
    "labeled": lambda frame: append_row(frame, region="Total", **frame.sum(numeric_only=True)),
    "rounded": lambda frame: append_row(frame, **frame.sum(numeric_only=True).round()),
    "target only": lambda frame: append_row(frame, revenue=frame.revenue.sum()),
    "no target": lambda frame: append_row(frame, units=frame.units.sum()),
    "after an empty row": lambda frame: ADD_TOTALS["labeled"](append_row(frame)),
    "first": lambda frame: ADD_TOTALS["labeled"](frame)[::-1],
    "with a mean": lambda frame: append_row(
        ADD_TOTALS["labeled"](frame), region="Average", **frame.mean(numeric_only=True)
    ),
    "subtotals": add_subtotals,
}


@pytest.mark.parametrize("form", ADD_TOTALS)
def test_totals_are_excluded(form):
    sales = make_sales()
    frame = ADD_TOTALS[form](sales)
    with pytest.warns(UserWarning, match=r"totals .* position \d+"):
        tree = hunt_rs.fit(frame, "revenue", max_depth=3, sample_weight=np.ones(len(frame)))
    assert tree.root.n_samples == len(sales)
    assert tree.predict(sales) == pytest.approx(
        hunt_rs.fit(sales, "revenue", max_depth=3).predict(sales)
    )


def test_a_labeled_total_is_excluded_from_a_short_table():
    X = {"day": ["Mon", "Tue", "Wed", "Thu", "Total"], "sold": [3, 5, 4, 6, 18]}
    with pytest.warns(UserWarning, match=r"position 4 \('Total'\)"):
        assert hunt_rs.fit(X, "sold", task="regression").root.prediction == 4.5


def test_the_warning_names_the_totals_row():
    sales = make_sales()[["units", "revenue"]]
    with_total = pd.concat([sales, sales.sum().to_frame("Sum").T])
    with pytest.warns(UserWarning, match=r"position 60 \('Sum'\)"):
        tree = hunt_rs.fit(with_total, "revenue")
    with pytest.warns(UserWarning, match="position 60"):
        assert tree.score(with_total, "revenue") == tree.score(sales, "revenue")


@pytest.mark.parametrize("convert", [np.asarray, np.float32, np.vectorize(Decimal)])
def test_totals_are_excluded_from_an_array(convert):
    numbers = make_sales().drop(columns="region").to_numpy()
    numbers = convert(np.vstack([numbers, numbers.sum(axis=0)]))
    with pytest.warns(UserWarning, match="position 60"):
        assert hunt_rs.fit(numbers[:, :-1], numbers[:, -1]).root.n_samples == 60


def test_totals_in_a_classification_table_do_not_become_a_class():
    frame = append_row(PENGUINS, species="Total", **PENGUINS.sum(numeric_only=True))
    with pytest.warns(UserWarning, match="position 344"):
        assert hunt_rs.fit(frame, "species").to_text() == hunt_rs.fit(PENGUINS, "species").to_text()


def test_rows_that_only_resemble_totals_remain():
    rng = np.random.default_rng(0)
    for _ in range(300):
        row_count = rng.integers(5, 30)
        y = np.sort(rng.pareto(0.8, row_count))
        X = {"grade": rng.choice(["Good", "Average"], row_count), "n": rng.poisson(0.5, row_count)}
        assert hunt_rs.fit(X, y, max_depth=0).root.n_samples == row_count
    labels = [7, 1, 1, 2, 2, 1, 0]
    for X in {"c": list("abababa")}, dict.fromkeys("abcdef", labels):
        assert hunt_rs.fit(X, labels).root.n_samples == 7
    powers = np.r_[0.5, 2.0 ** np.arange(-1, 30)]
    assert fit_column(powers, powers).root.n_samples == len(powers)


@pytest.mark.parametrize(
    "template",
    [
        *(
            "{}.5 mm",
            "{}.2kg",
            "{} km/h",
            "{}°C",
            "{} m2",
            "${}k",
            "{} bedrooms",
            "<{}",
            "R$ {},50",
        ),
        *("20{}-03", "Mar-{}", "March 20{}", "03/20{}", "20{}Q1", "Q1 20{}", "20{}-W05", "9:{}"),
    ],
)
def test_quantities_and_periods_as_text_are_rejected(template):
    values = [template.format(number) for number in range(10, 40)] * 2
    with pytest.raises(ValueError, match=f"'x' is text.*{re.escape(repr(values[0]))}"):
        fit_column(values)


@pytest.mark.parametrize(
    "values",
    [
        *([*TERMS, marker] for marker in ("?", "", "n.a.", "unknown", "#DIV/0!", "--")),
        [6, 12, 24, "?"],
        [*TERMS * 30, "twelve"],
        ["1,5", "2,5", "10,0"],
        ["5%", "10%", "15%"],
    ],
)
def test_a_few_unparsed_numbers_are_rejected(values):
    with pytest.raises(ValueError, match="'x' is text, but looks like numbers"):
        fit_column(values)
    assert fit_column(values, types={"x": "nominal"}).n_leaves > 1


@pytest.mark.parametrize(
    "values",
    [
        ["2", "4", "5more"],
        ["1", "2", "3", "more"],
        [*TERMS * 30, "72+"],
        TERMS,
        ["01", "02", "03", "?"],
        ["<5", "5", "6", ">6"],
        [f"{row}{seat}" for row in range(1, 12) for seat in "ACDF"] * 2,
        [f"A{number}" for number in range(30)] * 2,
        [f"Market {number}" for number in range(30)] * 2,
        [f"{number} {street} St" for number in range(200) for street in ("Elm", "Oak")] * 2,
    ],
)
def test_codes_remain_categories(values):
    assert fit_column(values, max_depth=1).root.feature == "x"


@pytest.mark.parametrize(
    "levels",
    [
        TERMS,
        ["-10", "-2.5", "0", "0.25", "0.5", "1,000"],
        ["2", "4", "5more", "10+"],
        ["<5", "5-9", "10-19", "20", ">20"],
        ["$900", "$1,200", "$15,000"],
        ["0,25", "0,5", "10"],
        ["grade 2", "grade 10", "none"],
    ],
)
def test_ordinal_text_is_in_numeric_order(levels):
    tree = fit_column(levels[::-1], types={"x": "ordinal"})
    assert list(tree._schema.features[0].levels) == levels


def test_a_thousands_separator_that_was_read_as_a_decimal_point_is_rejected():
    amounts = np.random.default_rng(0).lognormal(7.5, 1, 200).astype(int)
    text = "x;y\n" + "".join(f"{amount:_};{amount % 2}\n" for amount in amounts).replace("_", ".")
    frame = pd.read_csv(io.StringIO(text), sep=";")
    for target in "x", "y":
        with pytest.raises(ValueError, match=r"'x' has whole numbers.*thousands="):
            hunt_rs.fit(frame, target)
    with pytest.raises(ValueError, match="thousands="):
        fit_column(amounts).predict(frame)
    assert hunt_rs.fit(frame, "y", types={"x": "continuous"}).root.feature == "x"
    assert fit_column(np.r_[amounts / 1000, 100]).root.feature == "x"


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        *((rare, "good") for rare in ("godo", "good.", "Good", " good", "god", "goood", "goid")),
        ("yse", "yes"),
        ("not-spam", "not spam"),
        ("high rsik", "high risk"),
        (">50K.", ">50K"),
    ],
)
def test_a_misspelled_label_is_rejected(rare, common):
    y = [common, "bad"] * 1000 + [rare] * 3
    with pytest.raises(ValueError, match=re.escape(f"{rare!r} in 3 rows and {common!r} in 1,000")):
        fit_labels(y, task="classification")


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("A2", "A1"),
        ("AA+", "AA"),
        ("AAAA", "AAA"),
        ("car", "cat"),
        ("type B", "type A"),
        ("stage III", "stage II"),
        ("class_2", "class_1"),
        ("atypical", "typical"),
        ("-1", "1"),
        ("+", "-"),
    ],
)
def test_rare_codes_are_classes(rare, common):
    assert len(fit_labels([common] * 1000 + [rare] * 3).classes) == 2


def test_common_or_categorical_labels_may_be_similar():
    assert len(fit_labels(["good", "goad"] * 100).classes) == 2
    assert len(fit_labels(pd.Categorical(["good"] * 100 + ["godo"])).classes) == 2
    with pytest.warns(UserWarning, match="'hId' and 'hid'"):
        assert len(fit_labels(["hid", "hId"] * 100).classes) == 2


@pytest.mark.parametrize(("label", "cause"), [("?", "missing"), ("", "missing"), ("y", "header")])
def test_a_rare_label_that_is_no_class_is_rejected(label, cause):
    with pytest.raises(ValueError, match=cause):
        hunt_rs.fit({"x": ["a"] * 201, "y": ["good", "bad"] * 100 + [label]}, "y")


def test_a_rare_spelling_of_a_category_is_rejected_unless_declared():
    values = ["Male", "Female"] * 20 + ["male "]
    with pytest.raises(ValueError, match=r"'male ' in 1 row and 'Male' in 20.*types="):
        fit_column(values)
    with pytest.warns(UserWarning, match="differ only in case"):
        assert fit_column(values, types={"x": "nominal"}).n_leaves == 2


@pytest.mark.parametrize("variant", ["male", " Male", "MALE\xa0", "Male\0", "\ufeffMale"])
def test_a_respelled_category_is_rejected_unless_declared(variant, tmp_path):
    message = re.escape(f"{variant!r} was spelled 'Male'")
    for declaration in None, "nominal", ["Male", "Female"]:
        types = declaration and {"x": declaration}
        fit_column(["Male", "Female"], types=types).save(tmp_path / "tree.json")
        tree = hunt_rs.load(tmp_path / "tree.json")
        expect = pytest.warns if declaration else pytest.raises
        for X in {"x": variant}, pd.DataFrame({"x": ["Female", variant]}):
            with expect(UserWarning if declaration else ValueError, match=message):
                tree.predict(X)


def test_whole_prices_that_never_repeat_are_not_classes():
    prices = np.random.default_rng(0).choice(900, 20, replace=False) * 1000
    assert fit_labels(prices.astype(float)).classes is None
    with pytest.raises(ValueError, match=r"20 distinct integers.*task="):
        fit_labels(prices)


def test_thousands_of_distinct_quantities_are_rejected():
    with pytest.raises(ValueError, match="other values are '-'"):
        fit_column([f"{number} g" for number in range(3000)] + ["-"] * 9000)


def test_class_numbers_as_text_are_classes():
    assert len(fit_labels([str(row % 30) for row in range(300)]).classes) == 30


def test_counts_from_zero_are_classes_with_a_warning():
    y = np.arange(300) % 30
    with pytest.warns(UserWarning, match="task='regression'"):
        assert len(fit_labels(y).classes) == 30
    assert len(fit_labels(y, task="classification").classes) == 30


@pytest.mark.parametrize("values", [[0.5, 1.5], [1, 2], ["a", "b"]])
def test_a_wholly_null_column_is_reported_if_training_had_no_nulls(values):
    tree = fit_column(values)
    for X in {"x": [None] * 1000}, np.full((1000, 1), np.nan), pl.DataFrame({"x": [np.nan] * 1000}):
        with pytest.warns(UserWarning, match="All 1,000 rows .* 'x'"):
            tree.predict(X)
    assert len(tree.predict({"x": [None] * 999 + values[:1]})) == 1000
    assert len(tree.predict({"x": [None] * 3})) == 3
    assert len(fit_column([*values, None]).predict({"x": [None] * 1000})) == 1000


@pytest.mark.parametrize(
    "labels",
    [PENGUINS.sex == "male", [True, False], np.array([True, 2], object), pd.Categorical([1, 2])],
)
def test_labels_are_not_counts(labels):
    with pytest.raises(ValueError, match="not counts"):
        impurity.entropy(labels)


def test_database_rows_match_by_name():
    tree = hunt_rs.fit({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 2, 3])
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    rows = connection.execute("SELECT 1 AS b, 0 AS a UNION ALL SELECT 0, 1").fetchall()
    duplicates = connection.execute("SELECT 1 AS b, 0 AS a, 1 AS a").fetchall()
    connection.close()
    for form in rows, list(np.array([(1, 0), (0, 1)], [("b", int), ("a", int)])):
        assert tree.predict(form).tolist() == [1, 2]
        assert tree.predict(form[0]).tolist() == [tree.explain(form[0]).prediction] == [1]
    with pytest.raises(ValueError, match="duplicate column names: 'a'"):
        tree.predict(duplicates)


@pytest.mark.parametrize(
    "values",
    [
        pd.cut([1, 15, 25, np.nan], [0, 10, 20, 30]),
        pd.qcut([0.1, 0.25, 3.0, 7.5], 4),
        pd.cut(pd.date_range("2024", periods=4), 4),
        pd.cut(pd.date_range("2024", periods=4), pd.date_range("2023-12-31", periods=5)),
        pd.Categorical(pd.period_range("2024", periods=4, freq="M")),
    ],
)
def test_one_row_of_an_interval_or_period_categorical(values):
    frame = pd.DataFrame({"x": values, "other": 1.0})
    tree = hunt_rs.fit(frame, [0, 1, 2, 3])
    for index in range(4):
        for row in frame.iloc[index], frame.iloc[index].to_dict():
            assert tree.predict(row).tolist() == [tree.explain(row).prediction] == [index]


def test_intervals_match_by_value():
    tree = fit_column(pd.cut([1, 15], [0, 10, 20]))
    assert tree.predict({"x": pd.cut([15, 1], [0.0, 10.0, 20.0])}).tolist() == [1, 0]
    assert tree.predict({"x": pd.Interval(10.0, 20.0)}).tolist() == [1]
    with pytest.warns(UserWarning, match="never seen"):
        tree.predict({"x": pd.Interval(10, 20, closed="left")})
