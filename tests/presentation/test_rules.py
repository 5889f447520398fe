"""Rules and conditions, checked by evaluating them without the tree."""

import operator
import pickle
import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hunt_rs
from hunt_rs._model.conditions import format_operand
from support.export_data import GRADES, call_without_warnings, list_nodes, make_random_case

COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}
ORDERS = {"size": float, "opened": pd.Timestamp, "grade": GRADES.index}


def meets_fields(condition, value, _known):
    if pd.isna(value):
        return condition.missing
    if condition.values is not None:
        return (value in condition.values) != condition.negated
    low, high = condition.low, condition.high
    return (low is None or low < value) and (high is None or value <= high)


def meets_text(condition, value, known):
    """Evaluates the text of a condition, without its fields."""
    text, name = str(condition), condition.feature
    if pd.isna(value):
        return text.endswith(("or missing", "is missing"))
    text = text.removesuffix(" or missing")
    if text.endswith("unseen") and value not in known:
        return True
    before, after = text.removesuffix(" or unseen").split(f"{name} ")
    sign, operand = re.fullmatch(r"(not in|\S+) (.*)", after).groups()
    if sign == "is":
        return operand == "not missing"
    if sign not in COMPARISONS:
        return (value in operand.strip("{}").split(", ")) == (sign in ("=", "in"))
    order = ORDERS[name]
    if before:
        bound, lower_sign = before.strip().rsplit(" ", 1)
        if not COMPARISONS[lower_sign](order(bound), order(value)):
            return False
    return COMPARISONS[sign](order(value), order(operand))


@pytest.mark.parametrize("meets_condition", [meets_fields, meets_text])
@pytest.mark.parametrize("seed", range(40))
def test_one_rule_and_one_path_lead_each_row_to_its_leaf(seed, meets_condition):
    tree, X = make_random_case(seed)
    training = X[: tree.root.n_samples]
    known = {name: set(training[name].dropna()) for name in X}
    rules, root = tree.rules(), tree.root
    outputs = zip(
        call_without_warnings(tree.apply, X), call_without_warnings(tree.predict, X), strict=True
    )
    for row, (leaf, prediction) in zip(X.to_dict("records"), outputs, strict=True):

        def is_met(condition, row=row):
            return meets_condition(condition, row[condition.feature], known[condition.feature])

        [rule] = [rule for rule in rules if all(map(is_met, rule.conditions))]
        assert (rule.leaf, rule.prediction) == (leaf, prediction)
        node = root
        while node.children:
            [node] = [child for child in node.children if is_met(child.condition)]
        assert node.id == leaf


@pytest.mark.parametrize("seed", range(10))
def test_rules_count_the_training_rows(seed):
    tree, X = make_random_case(seed)
    leaves = tree.apply(X[: tree.root.n_samples])
    rules = tree.rules()
    assert sorted(r.leaf for r in rules) == sorted(n.id for n in list_nodes(tree) if n.is_leaf)
    for rule in rules:
        assert rule.n_samples == np.sum(leaves == rule.leaf)
        assert rule.share == pytest.approx(np.mean(leaves == rule.leaf))
        assert len({condition.feature for condition in rule.conditions}) == len(rule.conditions)


def test_confidence_is_a_fraction_of_weight_and_an_empty_leaf_inherits_it():
    X = {"c": ["a", "a", "b"]}
    tree = hunt_rs.fit(X, ["n", "y", "n"], sample_weight=[1, 4, 5], split="multiway")
    assert [(r.prediction, r.confidence) for r in tree.rules()] == [
        ("y", 0.8),
        ("n", 1),
        ("n", 0.6),
    ]


def test_ranges_merge():
    tree = hunt_rs.fit({"age": [20, 20, 20, 40, 50]}, [0, 0, 0, 1, 0])
    assert str(tree.rules()).splitlines() == [
        "if age <= 30 * then 0 [leaf 1: 3 rows (60% of all), 0% class 1]",
        "if 30 < age <= 45 then 1 [leaf 3: 1 row (20% of all), 100% class 1]",
        "if age > 45 then 0 [leaf 4: 1 row (20% of all), 0% class 1]",
        "* also covers any missing or unseen value that no other rule names.",
    ]
    assert tree.rules()[0].conditions == ("age <= 30 or missing",)


def test_a_rule_names_only_the_levels_that_reach_it():
    tree = hunt_rs.fit({"x": [1, 2, 3, 4]}, list("abcc"), types={"x": [1, 2, 3, 4]})
    [rule] = [rule for rule in tree.rules() if rule.prediction == "b"]
    assert [(c.brief.rstrip(" *"), c.values) for c in rule.conditions] == [("x = 2", (2,))]


def test_bounds_have_the_columns_own_type():
    days = [date(2024, 2, 29), date(2024, 3, 2)]
    for column, bound in [(days, date(2024, 3, 1)), ([2**53 + 1, 2**53 + 2], 2**53 + 1)]:
        [condition] = hunt_rs.fit({"x": column}, [0, 1]).rules()[0].conditions
        assert (condition.high, type(condition.high)) == (bound, type(bound))
        assert condition.startswith(f"x <= {bound}")


def test_a_root_only_tree_has_one_rule_with_no_conditions():
    [rule] = hunt_rs.fit({"x": [1, 2]}, ["a", "a"]).rules()
    assert str(rule).startswith("always a")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("seed", [0, 1])
def test_rules_make_a_table_in_one_call(frame, seed):
    rules = make_random_case(seed)[0].rules()
    table = frame(rules)
    assert list(table["leaf"]) == [rule.leaf for rule in rules]
    assert list(table["conditions"][0]) == list(rules[0].conditions)


def test_conditions_keep_their_fields_when_pickled():
    rules = make_random_case(1)[0].rules()
    copies = pickle.loads(pickle.dumps(rules))
    assert copies == rules
    get_fields = operator.attrgetter("feature", "low", "high", "values", "missing", "brief")
    assert get_fields(copies[0].conditions[0]) == get_fields(rules[0].conditions[0])
    assert str(copies) == str(rules)


def test_floats_are_formatted_as_repr_does():
    rng = np.random.default_rng(0)
    doubles = rng.normal(size=20_000) * 10.0 ** rng.integers(-8, 20, 20_000)
    special = [0.0, -0.0, 1e-4, 1e15, 1e16, 5e-324, np.inf, np.nan]
    for value in *doubles.tolist(), *doubles.astype(np.float32).tolist(), *special:
        assert format_operand(value) == repr(value).removesuffix(".0")


def test_pickled_condition_has_its_fields_but_not_the_tree():
    rng = np.random.default_rng(0)
    condition = hunt_rs.fit(rng.random((2000, 2)), rng.random(2000)).rules()[0].conditions[0]
    state = pickle.dumps(condition)
    restored = pickle.loads(state)
    assert (restored, restored.feature, restored.high) == (
        condition,
        condition.feature,
        condition.high,
    )
    assert len(state) < 1000
