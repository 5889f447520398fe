"""The path of one row."""

import numpy as np
import pytest

import hunt_rs
from support.export_data import call_without_warnings, make_random_case


@pytest.mark.parametrize("seed", range(12))
def test_explanations_agree_with_prediction(seed):
    tree, X = make_random_case(seed)
    X = X[-25:]
    leaves, predictions = (
        call_without_warnings(tree.apply, X),
        call_without_warnings(tree.predict, X),
    )
    outputs = (
        predictions
        if tree.classes is None
        else call_without_warnings(tree.predict_proba, X).max(axis=1)
    )
    for index, row in enumerate(X.to_dict("records")):
        explanation = call_without_warnings(tree.explain, row)
        assert (explanation.leaf, explanation.prediction) == (leaves[index], predictions[index])
        assert [explanation.baseline, *(s.estimate for s in explanation.steps)][
            -1
        ] == pytest.approx(outputs[index])
        for step in explanation.steps:
            is_missing = X[step.feature].isna().iloc[index]
            assert step.value == (None if is_missing else row[step.feature])
            assert (step.reason == "missing") == is_missing
            assert step.reason == "unseen" or step.value != "new"


def test_explanation_text():
    tree = hunt_rs.fit({"age": [20, 20, 20, 40, 50]}, ["no", "no", "no", "yes", "no"])
    assert str(tree.explain({"age": 33})).splitlines() == [
        "Predicted class: yes",
        "Over all 5 rows, the rate of yes is 20%.",
        "1. age is 33, so age > 30: 20% -> 50% (2 rows)",
        "2. age is 33, so age <= 45: 50% -> 100% (1 row)",
        "Leaf 3 holds 1 row: 1 yes.",
    ]
    assert "age is missing, and missing values go with age <= 30" in str(tree.explain([np.nan]))


@pytest.mark.parametrize(
    ("split", "expected"), [("binary", "goes with c = b"), ("multiway", "has no branch")]
)
def test_an_unseen_value_is_reported(split, expected):
    tree = hunt_rs.fit({"c": list("abb")}, [0, 1, 1], split=split)
    with pytest.warns(UserWarning, match="c"):
        assert f"c is z, which was unseen in training and {expected}" in str(
            tree.explain({"c": "z"})
        )


def test_more_than_one_row_raises():
    with pytest.raises(ValueError, match="row"):
        hunt_rs.fit({"x": [0, 1]}, [0, 1]).explain({"x": [0, 1]})


def test_numbered_classes_are_not_mistaken_for_counts():
    explanation = hunt_rs.fit({"x": [1, 1, 1]}, [7, 7, 8]).explain({"x": 1})
    assert str(explanation).endswith("3 rows: 2 of class 7, 1 of class 8.")


def test_a_known_value_without_a_branch_is_reported():
    tree = hunt_rs.fit({"a": list("uuvv"), "b": list("pqpr")}, [0, 1, 2, 2], split="multiway")
    assert "b is r, which has no branch here" in str(tree.explain({"a": "u", "b": "r"}))
