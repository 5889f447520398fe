"""Figures from Quinlan (1986) and from Tan, Steinbach and Kumar's Introduction to Data Mining."""

import pytest

import hunt_rs
from hunt_rs import impurity

DAYS = """
sunny hot high weak no
sunny hot high strong no
overcast hot high weak yes
rain mild high weak yes
rain cool normal weak yes
rain cool normal strong no
overcast cool normal strong yes
sunny mild high weak no
sunny cool normal weak yes
rain mild normal weak yes
sunny mild normal strong yes
overcast mild high strong yes
overcast hot normal weak yes
rain mild high strong no
"""
COLUMNS = ["outlook", "temperature", "humidity", "wind", "play"]
WEATHER = [dict(zip(COLUMNS, day.split(), strict=True)) for day in DAYS.strip().splitlines()]

INCOMES = [60, 70, 75, 85, 90, 95, 100, 120, 125, 220]
LOANS = {"income": INCOMES, "defaults": [income in (85, 90, 95) for income in INCOMES]}

CARS = {
    "type": ["family"] * 4 + ["sports"] * 8 + ["luxury"] * 8,
    "class": [0, 1, 1, 1] + [0] * 8 + [0] + [1] * 7,
}


def approx_4_decimals(value):
    return pytest.approx(value, abs=5e-5)


def test_impurity_at_its_extremes():
    measures = impurity.entropy, impurity.gini, impurity.misclassification_error
    assert [measure([4, 4, 4, 4]) for measure in measures] == [2, 0.75, 0.75]
    assert [measure([9, 0]) for measure in measures] == [0, 0, 0]


def test_weather_impurity_functions():
    outlook = [(2, 3), (4, 0), (3, 2)]
    assert impurity.entropy([9, 5]) == approx_4_decimals(0.9403)
    assert impurity.gain(outlook) == approx_4_decimals(0.24675)
    assert impurity.split_info(outlook) == approx_4_decimals(1.5774)
    assert impurity.gain_ratio(outlook) == approx_4_decimals(0.1564)


def test_weather_ranking():
    ranking = hunt_rs.rank_splits(WEATHER, "play", criterion="entropy", split="multiway")
    assert [split.feature for split in ranking] == ["outlook", "humidity", "wind", "temperature"]
    assert [split.gain for split in ranking] == approx_4_decimals([0.2467, 0.1518, 0.0481, 0.0292])
    assert [split.split_info for split in ranking] == approx_4_decimals([1.5774, 1, 0.9852, 1.5567])
    assert ranking[0].gain_ratio == approx_4_decimals(0.1564)


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio", "gini"])
def test_weather_tree(criterion):
    tree = hunt_rs.fit(WEATHER, "play", criterion=criterion, split="multiway")
    assert (tree.root.feature, tree.n_leaves, tree.depth) == ("outlook", 5, 2)
    conditions = {
        node.feature: str(node.condition) for node in tree.root.children if not node.is_leaf
    }
    assert conditions.keys() == {"humidity", "wind"}
    assert "sunny" in conditions["humidity"]
    assert "rain" in conditions["wind"]


def test_loans_threshold():
    root = hunt_rs.fit(LOANS, "defaults").root
    assert (root.impurity, root.threshold) == (approx_4_decimals(0.42), 97.5)
    assert hunt_rs.rank_splits(LOANS, "defaults")[0].impurity == approx_4_decimals(0.3)


def test_loans_in_three_intervals():
    tree = hunt_rs.fit(LOANS, "defaults", max_intervals=3)
    assert [(leaf.n_samples, leaf.impurity) for leaf in tree.root.children] == [
        (3, 0),
        (3, 0),
        (4, 0),
    ]
    assert tree.predict({"income": [80, 80.01, 97.5, 97.51]}).tolist() == [False, True, True, False]


def test_car_types():
    assert hunt_rs.rank_splits(CARS, "class", split="multiway")[0].impurity == approx_4_decimals(
        0.1625
    )
    assert hunt_rs.rank_splits(CARS, "class")[0].impurity == approx_4_decimals(0.1667)
    branches = hunt_rs.fit(CARS, "class").root.children
    assert [node.class_counts for node in branches] == [{0: 2, 1: 10}, {0: 8, 1: 0}]


def test_gain_ratio_penalizes_an_id_column():
    X = {
        "id": list(range(20)),
        "useful": list("aaaaaaaaab" + "abbbbbbbbb"),
        "useless": list("ab" * 10),
    }
    y = [0] * 10 + [1] * 10
    options = {"split": "multiway", "types": {"id": "nominal"}}
    assert hunt_rs.fit(X, y, criterion="entropy", **options).root.feature == "id"
    assert hunt_rs.fit(X, y, criterion="gain_ratio", **options).root.feature == "useful"
    ranking = hunt_rs.rank_splits(X, y, criterion="gain_ratio", **options)
    ratios = {split.feature: split.gain_ratio for split in ranking}
    assert ratios == pytest.approx({"useful": 0.531, "id": 0.231, "useless": 0}, abs=5e-4)
