"""`trace_fit`, and `rank_splits` with every threshold."""

from datetime import date

import numpy as np
import pytest

import hunt_rs
from support.constrained import make_constrained_table

LOANS = {"income": [60, 70, 75, 85, 90, 95, 100, 120, 125, 220]}
DEFAULTED = [income in (85, 90, 95) for income in LOANS["income"]]


def test_trace_of_the_worked_example():
    trace = hunt_rs.trace_fit(LOANS, DEFAULTED)
    assert [(step.node_id, step.case) for step in trace] == [
        (0, "split"), (1, "split"), (3, "pure"), (4, "pure"), (2, "pure")
    ]  # fmt: skip
    [candidate] = trace[0].candidates
    assert (trace[0].class_counts, trace[0].impurity) == ({False: 7, True: 3}, pytest.approx(0.42))
    assert (candidate.threshold, candidate.impurity, candidate.gain) == pytest.approx(
        (97.5, 0.3, 0.12)
    )
    assert candidate.class_counts == ({False: 3, True: 3}, {False: 4, True: 0})
    assert trace[1].candidates[0].threshold == 80
    assert "Node 1, where income <= 97.5: 6 rows (False: 3, True: 3), gini 0.5" in str(trace)


def test_every_case_occurs():
    X = {"kind": list("aabbcc"), "x": [0, 0, 0, 1, 0, 1]}
    trace = hunt_rs.trace_fit(X, list("pqpqrr"), split="multiway", max_depth=1)
    assert [step.case for step in trace] == ["split", "identical", "limit", "pure", "empty"]
    assert str(trace).count("a leaf that predicts") == 4


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "gain_ratio", "split": "multiway", "max_depth": 2},
        {"min_weight_fraction_leaf": 0.05, "sample_weight": np.arange(500) % 3},
        {"cost_matrix": {(1, 0): 4}, "threshold_step": {"age": 0.25}, "min_samples_leaf": 20},
        {"prune": "cv", "groups": np.arange(500) % 9},
        {"monotonic_cst": {"debt": 1}, "max_depth": 4},
    ],
)
def test_the_first_candidate_is_the_split_of_the_tree(options):
    X, y = make_constrained_table(0, 2)
    trace = hunt_rs.trace_fit(X, y, **options)
    assert trace.tree.to_text() == hunt_rs.fit(X, y, **options).to_text()
    for step in trace:
        node = trace.tree.node(step.node_id)
        if step.case == "split":
            best = step.candidates[0]
            assert (best.feature, best.threshold) == (node.feature, node.threshold)
            assert best.class_counts == tuple(c.class_counts for c in node.children if c.n_samples)


@pytest.mark.parametrize(
    ("class_count", "criterion"),
    [(0, "squared_error"), (2, "gini"), (2, "entropy"), (4, "gini"), (4, "misclassification")],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_threshold_has_the_score_of_that_split(class_count, criterion, is_weighted):
    X, y = make_constrained_table(0, class_count, 40)
    weights = np.arange(40) % 4 if is_weighted else np.ones(40)
    tree = hunt_rs.fit(X, y, criterion=criterion, max_depth=0)
    ranking = tree.rank_splits(X, y, all_thresholds=True, sample_weight=weights)
    assert ranking[0].gain == pytest.approx(tree.rank_splits(X, y, sample_weight=weights)[0].gain)
    assert (np.diff([split.gain for split in ranking]) < 1e-9).all()
    for name in "debt", "age":
        splits = [s for s in ranking if s.feature == name and s.threshold is not None]
        assert len(splits) == X[name][weights > 0].nunique() - 1
        for split in splits:
            root = tree.split_node(X, y, 0, name, split.threshold, sample_weight=weights).root
            impurity = sum(child.weight * child.impurity for child in root.children) / root.weight
            assert (split.impurity, split.gain) == pytest.approx(
                (impurity, root.impurity - impurity)
            )
            if class_count and name == "age":
                assert split.class_counts == tuple(child.class_counts for child in root.children)


def test_every_threshold_is_exact_and_within_the_limits():
    X, y = {"day": [date(2020, 1, day) for day in (1, 3, 9, 21, 23)]}, list("abaab")
    ranking = hunt_rs.rank_splits(X, y, all_thresholds=True, min_samples_leaf=2)
    assert sorted(split.threshold.day for split in ranking) == [6, 15]
    ranking = hunt_rs.rank_splits(LOANS, DEFAULTED, all_thresholds=True, threshold_step={0: 20})
    assert sorted(split.threshold for split in ranking) == [60, 80, 100, 120, 180]
