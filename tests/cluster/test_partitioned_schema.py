"""One schema for partitions that differ, and the checks on messy tables."""

from decimal import Decimal

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import hunt_rs
import hunt_rs.dask
from hunt_rs.dask import _columns, _inference
from support.partitioned import (
    assert_equal_trees,
    build_collection,
    fit_in_memory,
    fit_partitions,
    make_table,
    split_table,
)

TINY_SIZES = {"max_subtree_rows": 4, "bin_count": 4}
INSTANTS = pd.to_datetime(["2020-01-01", "2021-06-01", "1999-12-31"])
#: The values of one column in each partition, and of the whole column.
COLUMN_CASES = {
    "integers, floats": ([[1, 2, 3], [2.5, np.nan, 3.0]], [1, 2, 3, 2.5, np.nan, 3]),
    "nulls, text": ([[np.nan] * 3, ["b", "a", None]], [None, None, None, "b", "a", None]),
    "nulls, integers": ([[None] * 3, [4, 1, 2]], pd.array([None, None, None, 4, 1, 2], "Int64")),
    "booleans, objects": (
        [[True, False, True], [None, True, False]],
        [True, False, True, None, True, False],
    ),
    "integers, text": ([[1, 2, 1], ["x", "y", "x"]], [1, 2, 1, "x", "y", "x"]),
    "categories": (
        [pd.Categorical(["c", "a", "c"]), pd.Categorical(["b", "d", "a"], ["z", "d", "b", "a"])],
        pd.Categorical(list("cacbda")),
    ),
    "ordered categories": (
        [
            pd.Categorical(list("lhl"), list("lh"), True),
            pd.Categorical(list("mhm"), list("lmh"), True),
        ],
        pd.Categorical(list("lhlmhm"), list("lmh"), True),
    ),
    "time units": (
        [INSTANTS.as_unit("s"), INSTANTS.as_unit("ns") + pd.Timedelta(1)],
        INSTANTS.as_unit("ns").append(INSTANTS.as_unit("ns") + pd.Timedelta(1)),
    ),
    "large integers": (
        [[-(2**60), 2**60, 5], [2**60 + 1, 2**60 + 3, 6]],
        [-(2**60), 2**60, 5, 2**60 + 1, 2**60 + 3, 6],
    ),
    "decimals": (
        [list(map(Decimal, ["1.5", "-2", "7.25"])), [Decimal("1.5001"), None, Decimal(9)]],
        [*map(Decimal, ["1.5", "-2", "7.25", "1.5001"]), None, Decimal(9)],
    ),
}


@pytest.fixture(autouse=True)
def use_local_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("name", COLUMN_CASES)
def test_column_whose_type_differs_between_partitions(name):
    parts, whole = COLUMN_CASES[name]
    y = [0.5, 3.25, 1.125, 9.5, 5.75, 2.5]
    frames = [pd.DataFrame({"x": x, "y": y[3 * i : 3 * i + 3]}) for i, x in enumerate(parts)]
    empty = pd.DataFrame({"x": [], "y": []}, dtype=object)
    tree = fit_partitions(build_collection([frames[0], empty, frames[1]]), sizes=TINY_SIZES)
    assert tree.n_leaves > 2
    assert_equal_trees(tree, fit_in_memory(pd.DataFrame({"x": whole, "y": y})))


def test_labels_that_occur_in_one_partition_each():
    table = make_table(0, 3).sort_values("y")
    table["y"] = np.array(["low", "mid", "high"])[table["y"]]
    X = split_table(table, 3)
    tree = fit_partitions(X.drop(columns="y"), X["y"], max_depth=4)
    assert tree.classes.tolist() == ["high", "low", "mid"]
    assert_equal_trees(tree, fit_in_memory(table, max_depth=4))


def test_whole_number_target_that_is_fractional_in_one_row_is_regression():
    table = make_table(0, 3).astype({"y": float})
    table.loc[1500, "y"] = 0.5
    assert hunt_rs.dask.fit(split_table(table, 4), "y", max_depth=1).classes is None


@pytest.mark.parametrize("max_counted_values", [10_000, 500])
def test_identifiers_are_excluded(max_counted_values, monkeypatch):
    monkeypatch.setattr(_columns, "MAX_COUNTED_VALUES", max_counted_values)
    table = make_table(0, 2).sort_values("y")
    table["key"], table["id"] = [f"k{i}x" for i in range(len(table))], np.arange(len(table))
    with pytest.warns(UserWarning, match="looks like an identifier") as records:
        tree = fit_partitions(split_table(table, 3), max_depth=3)
    assert len(records) == 2
    with pytest.warns(UserWarning, match="looks like an identifier"):
        assert_equal_trees(tree, fit_in_memory(table, max_depth=3))


def test_categories_that_are_distinct_only_within_each_partition_are_kept():
    table = pd.DataFrame({"shop": [f"s{i}x" for i in range(50)] * 4, "y": [0, 1] * 100})
    assert hunt_rs.dask.fit(split_table(table, 4), "y").root.feature == "shop"


def test_too_many_categories_are_rejected(monkeypatch):
    for module in _columns, _inference:
        monkeypatch.setattr(module, "MAX_COUNTED_VALUES", 10)
    with pytest.raises(ValueError, match="'city' has over 10 categories"):
        hunt_rs.dask.fit(split_table(make_table(0, 2), 3), "y")


@pytest.mark.parametrize("total_count", [1, 3])
def test_totals_and_empty_rows_are_excluded(total_count):
    table = make_table(0, 0)[["single", "count", "y"]].abs().astype(float)
    parts = [table[:700], table[700:1400], table[1400:]]
    frames = [pd.concat([part, part.sum().to_frame().T]) for part in parts]
    if total_count == 1:
        frames = [*parts[:2], pd.concat([parts[2], table.sum().to_frame().T])]
    frames[1] = pd.concat([frames[1], table[:2] * np.nan])
    with pytest.warns(UserWarning, match=f"totals of its other rows: {total_count} row"):
        tree = fit_partitions(build_collection(frames), max_depth=3)
    assert_equal_trees(tree, fit_in_memory(table, max_depth=3))


def set_cell(table, column, value):
    table = table.astype({column: object})
    table.loc[1900, column] = value
    return table


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: set_cell(t, "y", None), "'y' is missing .* 1 row, first in partition 2"),
        (lambda t: set_cell(t, "city", "A"), "two spellings"),
        (lambda t: set_cell(t.astype({"normal": str}), "normal", "?"), "looks like numbers"),
        (lambda t: set_cell(t.assign(y=t["normal"]), "y", np.inf), "infinite"),
        (lambda t: t.assign(count=t["flag"].to_numpy() * np.uint64(2**63)), "limit"),
        (lambda t: t[:0], "0 rows"),
        (lambda t: t[["y"]], "no columns"),
    ],
)
def test_invalid_table_is_rejected(change, message):
    with pytest.raises(ValueError, match=message):
        hunt_rs.dask.fit(split_table(change(make_table(0, 2)), 3), "y")


def test_invalid_arguments_are_rejected():
    table = make_table(0, 2)
    X = split_table(table, 3)
    with pytest.raises(ValueError, match="target leak"):
        hunt_rs.dask.fit(X, X["y"])
    with pytest.raises(ValueError, match="y names the column 'z'"):
        hunt_rs.dask.fit(X, "z")
    with pytest.raises(ValueError, match="X has 3 partitions, but y has 2"):
        hunt_rs.dask.fit(X, split_table(table, 2)["y"])
    with pytest.raises(ValueError, match="X has 667 rows, but y has 666"):
        hunt_rs.dask.fit(X, da.zeros(1998, chunks=666))
    with pytest.raises(ValueError, match="can't be negative"):
        hunt_rs.dask.fit(X, "y", sample_weight="normal")
    with pytest.raises(ValueError, match="weight above zero"):
        hunt_rs.dask.fit(X, "y", sample_weight=0 * X["count"])
    with pytest.raises(TypeError, match="Pass a Dask DataFrame or array"):
        hunt_rs.dask.fit(table, "y")
    with pytest.raises(TypeError, match="y has the type Series"):
        hunt_rs.dask.fit(X, table["y"])
    with pytest.raises(ValueError, match="Partition 1 of X has the columns"):
        hunt_rs.dask.fit(build_collection([table, table.iloc[:, ::-1]]), "y")
