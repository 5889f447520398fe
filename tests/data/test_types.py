"""Each column's kind, and its values at full precision, in training and when predicting."""

import json
import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hunt_rs
from hunt_rs._schema.schema_json import check_tree, read_schema, write_schema

pytestmark = pytest.mark.filterwarnings("error")

PARIS = ZoneInfo("Europe/Paris")
NOON = datetime(2024, 3, 1, 12)
HOUR = timedelta(hours=1)


def fit_column(x, y=(0, 1), **options):
    return hunt_rs.fit({"x": x}, y, **options)


def predict_column(tree, x):
    return tree.predict({"x": x}).tolist()


def make_ordered(values, levels):
    return pd.Categorical(values, levels, ordered=True)


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (["a", "b"], "nominal"),
        ([True, False], "nominal"),
        (["a", 1], "nominal"),
        (pd.Categorical([10, 20]), "nominal"),
        (pd.Categorical([date(2024, 1, 1), date(2024, 1, 2)]), "nominal"),
        (pl.Series(["a", "b"], dtype=pl.Categorical), "nominal"),
        (pa.array([10, 20]).dictionary_encode(), "nominal"),
        (make_ordered(["b", "a"], ["b", "a"]), "ordinal"),
        (pd.cut([1, 9], 2), "ordinal"),
        (pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), "ordinal"),
        (pa.DictionaryArray.from_arrays([0, 1], ["b", "a"], ordered=True), "ordinal"),
        ([1, 2.5], "continuous"),
        ([True, 2], "continuous"),
        (pd.arrays.SparseArray([0, 2]), "continuous"),
        ([date(2024, 1, 1), NOON], "continuous"),
    ],
)
def test_kinds(x, kind):
    tree = fit_column(x)
    assert tree._schema.features[0].kind == kind
    assert predict_column(tree, x) == predict_column(pickle.loads(pickle.dumps(tree)), x) == [0, 1]


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (2**53, 2**53 + 1, 2**53),
        (2**62 + 1, 2**62 + 6, 2**62 + 3),
        (-(2**63), 2**63 - 1, -1),
        (2**64 - 3, 2**64 - 1, 2**64 - 2),
        (10**30, 10**30 + 2, 10**30 + 1),
        (Decimal("0.28"), Decimal("0.29"), Decimal("0.285")),
        (
            Decimal("1." + "0" * 29 + "1"),
            Decimal("1." + "0" * 29 + "3"),
            Decimal("1." + "0" * 29 + "2"),
        ),
        (date(2024, 3, 1), date(2024, 3, 4), date(2024, 3, 2)),
        (date(1969, 12, 30), date(1969, 12, 31), date(1969, 12, 30)),
        (date.min, date.max, date(5000, 7, 2)),
        (NOON, NOON + HOUR, NOON + HOUR / 2),
        (
            NOON.replace(tzinfo=PARIS),
            NOON.replace(tzinfo=PARIS) + 2 * HOUR,
            NOON.replace(tzinfo=UTC),
        ),
        (-HOUR, 3 * HOUR, HOUR),
    ],
)
def test_thresholds_are_exact_in_the_columns_own_type(low, high, threshold):
    values = [high, None, low]
    columns = [values, pd.Series(values, dtype=object), pl.Series(values)]
    if not isinstance(low, int) or high < 2**63:
        columns += [pa.array(values), pd.arrays.ArrowExtensionArray(pa.array(values))]
    for column in columns:
        tree = pickle.loads(pickle.dumps(fit_column(column, [1, 1, 0])))
        assert (tree.root.threshold, type(tree.root.threshold)) == (threshold, type(threshold))
        assert all(predict_column(tree, other) == [1, 1, 0] for other in columns)
        assert [predict_column(tree, value) for value in (threshold, high, None)] == [[0], [1], [1]]
        assert hunt_rs.rank_splits({"x": column}, [1, 1, 0])[0].threshold == threshold


def test_nanoseconds_survive_every_library():
    times = np.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_002], "datetime64[ns]")
    columns = [times, pd.Series(times), pl.Series(times), pa.array(times), list(times)]
    columns.append(list(pd.Series(times)))
    for column in columns:
        tree = fit_column(column)
        assert tree.root.threshold == times[0]
        assert all(predict_column(tree, other) == [0, 1] for other in columns)


def test_times_compare_by_value_across_units_and_zones():
    tree = fit_column(np.array(["2024-03-01T12:00:00", "2024-03-01T12:00:02"], "datetime64[s]"))
    boundary = np.array(["2024-03-01T12:00:01", "2024-03-01T12:00:01.000000001"], "datetime64[ns]")
    assert predict_column(tree, boundary) == [0, 1]
    assert predict_column(tree, [date(2024, 3, 1), date(2024, 3, 2)]) == [0, 1]
    assert predict_column(tree, np.array(["2024-03", "2024-04"], "datetime64[M]")) == [0, 1]
    aware = fit_column(pd.Series([NOON, NOON + 2 * HOUR]).dt.tz_localize("Europe/Paris"))
    assert "13:00:00+01:00" in str(aware)
    tokyo = [datetime(2024, 3, 1, 21, 0, s, tzinfo=timezone(9 * HOUR)) for s in (0, 1)]
    for column in tokyo, pd.Series(tokyo), pa.array(tokyo), pl.Series(tokyo):
        assert predict_column(aware, column) == [0, 1]
    for fitted, value in (tree, tokyo[0]), (aware, NOON):
        for x in value, [value]:
            with pytest.raises(TypeError, match=r"'x' contains .*(naive.*aware|aware.*naive)"):
                predict_column(fitted, x)


def test_a_threshold_beyond_the_range_of_the_new_unit():
    now = np.array(["1700-01-01", "2200-01-01"], "datetime64[ns]")
    assert predict_column(fit_column([date(1000, 1, 1), date(1100, 1, 1)]), now) == [1, 1]
    assert predict_column(fit_column([date(3000, 1, 1), date(3100, 1, 1)]), now) == [0, 0]


def test_the_hour_that_repeats_is_two_instants():
    twice = [datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)]
    assert predict_column(fit_column(twice), twice) == [0, 1]


def test_numbers_compare_by_value_across_types():
    assert predict_column(fit_column([1, 2]), [1.5, 1.5000001, np.inf]) == [0, 1, 1]
    assert predict_column(fit_column([0.1, 0.2]), [Decimal("0.15"), Decimal("0.151")]) == [0, 1]
    assert predict_column(fit_column([0.0, 1.0]), [-(10**400), 10**400]) == [0, 1]
    cents = fit_column([Decimal("0.05"), Decimal("0.15")])
    assert predict_column(cents, [0.1, 0.11, np.nan]) == [0, 1, predict_column(cents, None)[0]]
    assert predict_column(cents, np.array([0, 1], np.uint8)) == [0, 1]
    huge = fit_column([2**53 + 2, 2**53 + 4])
    assert predict_column(huge, [float(2**53 + 2), float(2**53 + 4)]) == [0, 1]
    floats = fit_column([2.0**53, 2.0**53 + 2])
    with_null = pl.Series([2**53, 2**53 + 1, None])
    assert predict_column(floats, with_null)[:2] == predict_column(floats, with_null[:2]) == [0, 1]
    assert predict_column(floats, 2**53 + 1) == [1]
    assert predict_column(fit_column([Decimal("-Infinity"), Decimal(1)]), [0, -np.inf]) == [1, 0]


def test_a_random_threshold_is_uniform_in_the_dates_not_in_their_ranks():
    days, y = np.r_[np.arange(20), 10**5].astype("datetime64[D]"), np.arange(21) % 2
    trees = [fit_column(days, y, splitter="random", max_depth=1, random_state=s) for s in range(9)]
    assert [tree.root.children[1].n_samples for tree in trees] == [1] * 9


@pytest.mark.parametrize("options", [{}, {"max_intervals": 4}, {"prune": "cv", "cv": 5}])
def test_a_tree_on_dates_is_the_tree_on_their_day_numbers(options):
    rng = np.random.default_rng(1)
    days, new = rng.integers(0, 2000, 400), np.arange(-5, 2005)
    y, weights = (days // 200 + (rng.random(400) < 0.1)) % 2, rng.integers(0, 3, 400)
    numeric = fit_column(days, y, sample_weight=weights, **options)
    dated = fit_column(days.astype("datetime64[D]"), y, sample_weight=weights, **options)
    assert dated.n_leaves == numeric.n_leaves > 5
    assert predict_column(dated, new.astype("datetime64[D]")) == predict_column(numeric, new)


@pytest.mark.parametrize(
    "null", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN")]
)
@pytest.mark.parametrize("value", ["a", True, 1, 1.5, Decimal(1), NOON, HOUR])
def test_every_null_is_missing(value, null):
    tree = fit_column([value, null])
    assert "x is missing" in str(tree)
    assert predict_column(tree, [None, value, null]) == [1, 0, 1]
    assert predict_column(tree, null) == [1]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([NOON, "n/a"], r"mixes.*'n/a'"),
        ([NOON, 3], "mixes"),
        ([NOON, NOON.replace(tzinfo=UTC)], "naive and aware"),
        ([NOON.time(), NOON.time()], "of type time"),
        (np.array([1, 2], "datetime64[ps]"), "days to ns"),
    ],
)
def test_columns_without_one_type(x, message):
    with pytest.raises(TypeError, match=f"'x'.*{message}"):
        fit_column(x)


def test_types_by_name_and_position():
    X, y = {"a": [10, 20, 30, 40]}, [0, 1, 0, 1]
    assert hunt_rs.fit(X, y).n_leaves == hunt_rs.fit(X, y, types={"a": "ordinal"}).n_leaves == 4
    for types in {"a": "nominal"}, {0: "nominal"}, {"a": [10, 30, 20, 40]}:
        assert hunt_rs.fit(X, y, types=types).n_leaves == 2
    assert hunt_rs.fit(np.array([X["a"]]).T, y, types={"x0": "nominal"}).n_leaves == 2
    assert hunt_rs.fit({"y": y, **X}, "y", types={1: "nominal"}).n_leaves == 2
    assert fit_column(make_ordered(X["a"], X["a"]), y, types={"x": "nominal"}).n_leaves == 2
    assert fit_column(pd.Categorical([10, 20]), types={"x": "continuous"}).root.threshold == 15
    assert fit_column([False, True], types={"x": "continuous"}).root.threshold == 0.5


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"X": "nominal"}, "Did you mean 'x' for 'X'"),
        ({1: "nominal"}, "position 1"),
        ({"x": "nominal", 0: "ordinal"}, "'x' twice"),
        ({"x": "categorical"}, r"types\['x'\] is 'categorical'"),
        ({"x": "continuous"}, "'x' is declared continuous.*'a'"),
        ({"x": ["a"]}, "'x' contains 'b'"),
        ({"x": ["a", "b", "a"]}, "each level once"),
        ({"x": {"a", "b"}}, "list of levels in order"),
        (["nominal"], "Pass a dict"),
    ],
)
def test_bad_types(types, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_column(["a", "b"], types=types)


def test_an_ordinal_level_follows_its_order_and_an_unknown_one_is_missing():
    levels = ["lowest", "low", "high", "highest"]
    tree = fit_column(make_ordered(["low", "low", "high", None], levels), [0, 0, 1, 1])
    assert predict_column(tree, levels) == [0, 0, 1, 1]
    with pytest.warns(UserWarning, match="'x' in 1 row, treated as missing"):
        assert predict_column(tree, ["other"]) == [1]


def test_categories_match_by_value_not_by_code():
    tree = fit_column(pd.Categorical(["a", "b"], ["unused", "b", "a"]))
    assert predict_column(tree, pd.Categorical(["a", "b"], ["a", "other", "b"])) == [0, 1]
    assert predict_column(tree, pl.Series(["b", "a"], dtype=pl.Enum(["z", "a", "b"]))) == [1, 0]
    with pytest.warns(UserWarning, match="'unused'"):
        predict_column(tree, ["unused"])
    days = fit_column([date(2024, 1, 1), date(2024, 1, 2)], types={"x": "nominal"})
    assert predict_column(days, np.array(["2024-01-02", "2024-01-01"], "datetime64[ns]")) == [1, 0]


def generate_corruptions(document):
    """Copies of a JSON document, each with one part replaced or removed."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            for part in [
                None,
                7,
                "",
                "NaN",
                "9" * 30,
                [],
                {},
                True,
                *generate_corruptions(document[key]),
            ]:
                changed = document.copy()
                changed[key] = part
                yield changed
            del (changed := document.copy())[key]
            yield changed


def test_a_corrupt_schema_is_one_error_or_still_works():
    X = {"when": [NOON, NOON, NOON, NOON + HOUR], "tag": ["a", 1.5, "a", "a"]}
    X["grade"] = make_ordered([1, 1, 2, 1], [1, 2])
    tree = hunt_rs.fit(X, np.array([0, 1, 2, 3], np.int8))
    errors = []
    for document in generate_corruptions(json.loads(json.dumps(write_schema(tree._schema)))):
        try:
            schema = read_schema(document)
            check_tree(schema, tree._core)
        except ValueError as error:
            errors.append(str(error))
        else:
            assert len(hunt_rs.Tree(tree._core, schema).to_text().splitlines()) >= 7
    assert len(errors) > 200
    assert all(error.startswith("The model's") for error in errors)
