"""Every output reports observed rates, and qualifies any value that is not one."""

import pickle
import re
from datetime import date

import numpy as np
import pytest

import hunt_rs
from hunt_rs._explain.format import format_number, format_percent
from support.export_data import list_nodes, make_random_case

# 2% of the rows with flag 0 are bad, and 30% of those with flag 1.
X = {"flag": [0] * 100 + [1] * 100}
Y = ["bad"] * 2 + ["good"] * 168 + ["bad"] * 30
EXPORTS = {
    "text": str,
    "rules": lambda tree: str(tree.rules()),
    "svg": hunt_rs.Tree.to_svg,
    "html": lambda tree: tree.to_html().partition('id="data">')[2].partition("</script>")[0],
    "dot": hunt_rs.Tree.to_dot,
}
each_export = pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)


@each_export
def test_two_classes_show_the_rate_of_the_rarer(export):
    output = export(hunt_rs.fit(X, Y))
    assert "2% bad" in output
    assert "30% bad" in output
    assert not re.search("% good|weighted|smoothed", output)


@each_export
def test_positive_class_selects_the_rate_and_is_saved(export, tmp_path):
    hunt_rs.fit(X, Y, positive_class="good").save(tmp_path / "tree.json")
    tree = pickle.loads(pickle.dumps(hunt_rs.load(tmp_path / "tree.json"))).prune(ccp_alpha=0)
    assert tree.positive_class == "good"
    assert "98% good" in export(tree)


@each_export
def test_a_weighted_probability_is_qualified(export):
    tree = hunt_rs.fit(X, Y, class_weight={"bad": 7, "good": 1})
    assert tree.predict_proba({"flag": 1})[0, 0] == pytest.approx(0.75)
    output = export(tree)
    assert "30% bad" in output
    assert "weighted 75%" in output
    assert "75% bad" not in output
    assert "predict_proba" in output


@each_export
def test_a_cost_based_decision_is_explained(export):
    output = export(hunt_rs.fit(X, Y, cost_matrix={("bad", "good"): 12}))
    assert "30% bad" in output
    assert "least expected cost" in output
    assert "7.7%" in output


def test_every_output_gives_the_cost_based_decision():
    tree = hunt_rs.fit(X, Y, cost_matrix={("bad", "good"): 12})
    assert tree.predict({"flag": [0, 1]}).tolist() == ["good", "bad"]
    assert "-> bad (leaf 2: 100 rows, 30% bad)" in str(tree)
    assert "then bad [leaf 2: 100 rows (50% of all), 30% bad]" in str(tree.rules()[1])
    assert tree.rules()[1][2:] == ("bad", 100, 0.5, pytest.approx(0.3))
    assert r'"bad\nleaf 2: 100 rows' in tree.to_dot()
    assert "bad (leaf 2: 100 rows, 30% bad)" in tree.to_svg()
    assert tree.evaluate_leaves(X)[1].prediction == "bad"
    assert str(tree.explain({"flag": 1})).startswith("Predicted class: bad\n")


def test_an_explanation_follows_the_observed_rate():
    explanation = hunt_rs.fit(X, Y, class_weight={"bad": 7, "good": 1}).explain({"flag": 0})
    assert str(explanation).splitlines() == [
        "Predicted class: good",
        "Over all 200 rows, the rate of bad is 16%.",
        "1. flag is 0, so flag <= 0.5: 16% -> 2% (100 rows)",
        "Leaf 1 holds 100 rows: 98 good, 2 bad.",
        "Its probability of bad, weighted, is 12%.",
    ]
    assert explanation.steps[0].estimate == pytest.approx(98 / 112)


def test_positive_class_works_with_many_classes():
    tree = hunt_rs.fit({"x": [0, 0, 0, 0, 1, 1]}, [1, 1, 1, 2, 3, 3], positive_class=2)
    assert "-> 1 (leaf 1: 4 rows, 25% class 2)" in str(tree)
    assert "-> 3 (leaf 2: 2 rows, 0% class 2)" in str(tree)
    assert hunt_rs.fit({"x": [0, 1, 2]}, [1, 2, 3]).positive_class is None


@pytest.mark.parametrize("labels", [[False, True], [0, 1], [date(2024, 1, 1), date(2025, 1, 1)]])
def test_positive_class_takes_any_label_type(labels):
    y = [labels[0], labels[0], labels[1]]
    tree = hunt_rs.fit({"x": [0, 1, 2]}, y, task="classification", positive_class=labels[0])
    assert tree.positive_class == labels[0]


@pytest.mark.parametrize(
    ("y", "value", "message"),
    [(["a", "b"], "A", "'A'.*'a', 'b'"), (["a", "b"], ["a"], ""), ([0.5, 1.5], 1, "regression")],
)
def test_a_bad_positive_class_is_named(y, value, message):
    with pytest.raises((ValueError, TypeError), match=f"positive_class.*{message}"):
        hunt_rs.fit({"x": [0, 1]}, y, positive_class=value)


def test_smoothed_leaves_show_their_own_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 3))
    y = features.sum(axis=1) + rng.normal(size=1500)
    tree = hunt_rs.fit(features, y, prune="auto")
    leaf_ids, text = tree.apply(features), tree.to_text()
    pattern = r"-> (\S+) \(leaf (\d+): [\d,]+ rows?(?:, observed mean ([^,)]+))?(?:, sd (\S+))?\)"
    leaves = re.findall(pattern, text)
    assert len(leaves) == tree.n_leaves
    assert "observed mean" in text
    assert "Predictions are smoothed" in text
    for prediction, leaf_id, mean, deviation in leaves:
        values = y[leaf_ids == int(leaf_id)]
        assert float(mean or prediction) == pytest.approx(values.mean(), rel=1e-3)
        assert float(deviation or 0) == pytest.approx(values.std(), rel=1e-3)


def test_smoothed_probabilities_are_those_of_predict_proba():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 3))
    y = features.sum(axis=1) + rng.normal(size=1500) > 1.5
    tree = hunt_rs.fit(features, y, prune="auto")
    leaf_ids, probabilities = tree.apply(features), tree.predict_proba(features)[:, 1]
    pattern = r"leaf (\d+): [\d,]+ rows?, (\S+)% True(?:, smoothed (\S+)%)?\)"
    leaves = re.findall(pattern, tree.to_text())
    assert len(leaves) == tree.n_leaves
    assert any(smoothed for _, _, smoothed in leaves)
    for leaf_id, rate, smoothed in leaves:
        rows = leaf_ids == int(leaf_id)
        assert float(rate) == pytest.approx(100 * y[rows].mean(), abs=0.5)
        assert float(smoothed or rate) == pytest.approx(100 * probabilities[rows][0], abs=0.5)


def test_weighted_regression_statistics_are_qualified():
    text = str(hunt_rs.fit({"x": [0, 0]}, [0.5, 10.5], sample_weight=[4, 1]))
    assert "-> 2.5 (leaf 0: 2 rows, weighted sd 4)" in text
    assert "predicts the weighted mean" in text


@pytest.mark.parametrize("seed", range(12))
def test_text_and_rules_agree_with_the_fields_of_conditions(seed):
    """Both format threshold splits inline, whereas the fields come from the general code."""
    tree = make_random_case(seed)[0]
    labels = dict(re.findall(r"(?=.*\((?:leaf|node) (\d+):)-- (.*?) (?:->|\(node)", tree.to_text()))
    nodes = [node for node in list_nodes(tree)[1:] if node.n_samples]
    assert [labels[str(node.id)] for node in nodes] == [node.condition.brief for node in nodes]
    rules = tree.rules()
    assert pickle.loads(pickle.dumps(rules)) == rules  # Unpickling formats each condition again.


@each_export
@pytest.mark.parametrize("seed", range(6))
def test_a_mark_is_always_explained(export, seed):
    output = export(make_random_case(seed)[0])
    assert ("*" in output) == ("* also" in output)


@pytest.mark.parametrize(
    ("fraction", "expected"),
    [(0, "0%"), (1e-7, "<0.001%"), (0.00043, "0.043%"), (0.002, "0.2%"), (0.0769, "7.7%"),
     (0.0999, "10%"), (0.304, "30%"), (0.9901, "99%"), (0.998, "99.8%"), (1 - 1e-7, ">99.999%"),
     (1, "100%")],
)  # fmt: skip
def test_percentages_keep_rare_events_visible(fraction, expected):
    assert format_percent(fraction) == expected


@pytest.mark.parametrize(
    ("value", "scale", "expected"),
    [
        (9999.7, 2000, "10000"),
        (123456.7, 5e5, "123457"),
        (0.000012344, 1, "1.234e-05"),
        (0, 1, "0"),
    ],
)
def test_numbers_keep_their_integer_digits(value, scale, expected):
    assert format_number(value, scale) == expected


@pytest.mark.parametrize("y", [[0, 1, 0, 0, 1, 1], [0.5, 1.5, 0.5, 0.5, 2.5, 2.5]])
def test_a_refitted_subtree_without_rows_keeps_its_conditions(y):
    table = {"x": [0, 1, 2, 3, 4, 5]}
    tree = hunt_rs.fit(table, y).refit_nodes({"x": [4, 5]}, y[4:])
    assert "x <= 3.5 * (node 1: no rows)" in str(tree)
    assert all("otherwise" not in export(tree) for export in EXPORTS.values())
    assert "x is 0, so x <= 3.5 (no rows)" in str(tree.explain({"x": 0}))
    assert sum(row.n_samples for row in tree.evaluate_leaves(table, y)) == 6
