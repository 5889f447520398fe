"""The tree as text."""

import re

import numpy as np
import pandas as pd
import pytest

import hunt_rs
from support.export_data import GRADES, fit_special_text_tree, list_nodes, make_random_case


def test_complete_text():
    X = {"sex": list("ffmmmmm"), "age": [5, 60, 5, 30, 40, None, 50]}
    assert str(hunt_rs.fit(X, pd.Series(list("yyynnnn"), name="lived"), max_depth=1)) == (
        "lived: 7 rows, 2 leaves, depth 1\n"
        "all rows (node 0: 7 rows, 43% y)\n"
        "|-- sex = f -> y (leaf 1: 2 rows, 100% y)\n"
        "`-- sex = m * -> n (leaf 2: 5 rows, 20% y)\n"
        "* also takes any missing or unseen value that no branch names."
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0.001, 0.003], "x <= 0.002 "),
        ([0.28, 0.29], "x <= 0.285 "),
        ([75, 85], "x <= 80 "),
        ([20260315, 20260316], "x <= 20260315.5 "),
        ([2**53, 2**53 + 1], "x <= 9007199254740992 "),
        (np.array(["2024-02-29", "2024-03-02"], "M8[D]"), "x <= 2024-03-01 "),
        (np.array([1, 2], "M8[ns]"), "x <= 1970-01-01T00:00:00.000000001 "),
        ([False, True], "x = True"),
        (pd.Categorical(["fair", "good"], GRADES, ordered=True), "x >= good"),
        (["a, b", "c"], "x = 'a, b'"),
    ],
)
def test_values_print_in_the_column_type(column, expected):
    assert expected in str(hunt_rs.fit({"x": column}, [0, 1]))


@pytest.mark.parametrize("seed", range(20))
def test_the_printed_threshold_is_the_one_that_predicts(seed):
    rng = np.random.default_rng(seed)
    column = np.sort(rng.normal(size=2) * 10.0 ** rng.integers(-20, 20))
    tree = hunt_rs.fit({"x": column.astype(np.float32 if seed % 2 else float)}, [0, 1])
    printed = float(re.search(r"x <= (\S+)", str(tree))[1])
    assert tree.predict({"x": [printed, np.nextafter(printed, np.inf)]}).tolist() == [0, 1]


@pytest.mark.parametrize("present", [[4, 6], [7, 7]])
def test_missing_indicator_split(present):
    text = str(hunt_rs.fit({"x": [*present, np.nan, np.nan]}, [0, 0, 1, 1]))
    assert "x is not missing -> 0" in text
    assert "x is missing -> 1" in text
    assert "inf" not in text


def test_every_export_shows_where_missing_values_go():
    left, right = (hunt_rs.fit({"x": [1, 2, 8, 9, np.nan]}, [0, 0, 1, 1, last]) for last in (0, 1))
    for export in (str, lambda tree: str(tree.rules()), *EXPORTS):
        assert "= 5 or missing" in export(left)
        assert "= 5 or missing" not in export(right)
        assert " 5 or missing" in export(right)


EXPORTS = (hunt_rs.Tree.to_svg, hunt_rs.Tree.to_html, hunt_rs.Tree.to_dot)


def test_an_empty_leaf_prints_only_where_a_known_value_leads_to_it():
    X = {"p": list("uuuvvvvvv"), "c": list("aababzabz")}
    text = str(hunt_rs.fit(X, list("yynmmmmmm"), split="multiway"))
    assert text.count("otherwise") == 1
    assert "otherwise: c = z or unseen -> y (leaf 6: no rows)" in text


def test_special_text_takes_one_line_a_node():
    tree = fit_special_text_tree()
    branches = [line for line in str(tree).splitlines() if "-- " in line]
    assert len(branches) == sum(node.n_samples > 0 for node in list_nodes(tree)) - 1
    assert r"R&D = 'two\nlines' -> " in str(tree)


@pytest.mark.parametrize("limits", [{"max_depth": 0}, {"max_depth": 2}, {"max_leaves": 5}])
@pytest.mark.parametrize("seed", range(8))
def test_an_abridged_tree_accounts_for_every_leaf(seed, limits):
    tree = make_random_case(seed)[0]
    lines = tree.to_text(**limits).splitlines()
    hidden = sum(int(n) for n in re.findall(r"\.\.\. (\d+) lea", "\n".join(lines)))
    shown = sum(" -> " in line and "hidden" not in line and "no rows" not in line for line in lines)
    assert hidden + shown == tree.n_leaves
    assert ("Abridged" in lines[-1]) == (hidden > 0)
    assert sum(" -> " in line and "no rows" not in line for line in lines) <= limits.get(
        "max_leaves", len(lines)
    )


def test_str_abridges_a_wide_split_and_to_text_does_not():
    levels = [f"v{index}" for index in range(500)] * 2
    tree = hunt_rs.fit({"c": levels}, np.arange(1000) % 2, split="multiway")
    assert "461 more branches (922 rows) ... 461 leaves hidden" in str(tree)
    assert tree.to_text().count(" -> ") == 500


def test_regression_estimates_keep_the_digits_that_differ():
    text = str(hunt_rs.fit({"x": [0, 1]}, [1e9 + 0.25, 1e9 + 0.5]))
    assert "-> 1000000000.25 " in text
    assert "-> 1000000000.5 " in text


@pytest.mark.parametrize("limits", [{"max_depth": -1}, {"max_depth": 1.5}, {"max_leaves": 1}])
def test_bad_limits_are_named(limits):
    with pytest.raises((ValueError, TypeError), match=next(iter(limits))):
        fit_special_text_tree().to_text(**limits)
