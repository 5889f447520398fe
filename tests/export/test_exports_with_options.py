"""SQL and ONNX follow `predict` where a node's output is not its observed majority or mean."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

import hunt_rs
from support.runtimes import run_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Unseen values are deliberate.


def make_table(seed, regions):
    random, row_count = np.random.default_rng(seed), 400
    debt = random.integers(1, 60, row_count) / 10
    days = random.integers(200, size=row_count).tolist()
    table = pa.table(
        {
            "debt": pa.array(debt, mask=random.random(row_count) < 0.1),
            "region": random.choice(list(regions), row_count),
            "opened": [date(2024, 1, 1) + timedelta(day) for day in days],
        }
    )
    claim_counts = random.poisson(debt / 8)
    return table, claim_counts, np.where(claim_counts > 0, "bad", "good")


X, COUNTS, LABELS = make_table(0, "abcd")
NEW_X, NEW_COUNTS, NEW_LABELS = make_table(1, "bcde")
COSTS = {("bad", "good"): 12}


def fit_classifier(**options):
    return hunt_rs.fit(X, LABELS, max_leaf_nodes=12, **options)


def fit_regressor(**options):
    return hunt_rs.fit(X, COUNTS, task="regression", max_leaf_nodes=12, **options)


def fit_edited_tree():
    tree = fit_classifier(cost_matrix=COSTS).split_node(X, LABELS, 0, "debt", threshold=2.3)
    left, right = tree.root.children
    tree = tree.split_node(X, LABELS, right.id, "region", values=["a", "c"])
    return tree.grow_node(X, LABELS, left.id, max_depth=2)


TREES = {
    "cost_matrix": lambda: fit_classifier(cost_matrix=COSTS),
    "monotonic classes": lambda: fit_classifier(monotonic_cst={"debt": -1}),
    "monotonic regression": lambda: fit_regressor(monotonic_cst={"debt": 1, "opened": -1}),
    "threshold_step": lambda: fit_classifier(threshold_step={"debt": 0.1, "opened": timedelta(7)}),
    "smoothing": lambda: hunt_rs.fit(X, LABELS, prune="auto"),
    "poisson": lambda: fit_regressor(criterion="poisson"),
    "absolute_error": lambda: fit_regressor(criterion="absolute_error"),
    "edited": fit_edited_tree,
    "merged": lambda: fit_classifier().merge_leaves(),
    "refitted": lambda: fit_classifier(split="multiway").refit_nodes(NEW_X[:30], NEW_LABELS[:30]),
    "refitted monotonic": lambda: fit_regressor(monotonic_cst={"debt": 1}).refit_nodes(
        NEW_X, NEW_COUNTS[::-1]
    ),
}


@pytest.fixture(scope="module", params=TREES)
def tree(request):
    return TREES[request.param]()


def compute_expected_rows(tree):
    probabilities = [] if tree.classes is None else tree.predict_proba(NEW_X).T
    return list(zip(tree.predict(NEW_X), *probabilities, tree.apply(NEW_X), strict=True))


def test_costs_change_decisions_in_these_tables():
    tree = fit_classifier(cost_matrix=COSTS)
    assert (tree.predict(NEW_X) != tree.classes[tree.predict_proba(NEW_X).argmax(1)]).any()


def test_sql(tree, engine):
    assert tree.n_leaves > 1
    engine.store_table(NEW_X)
    outputs = ("prediction", "leaf") if tree.classes is None else ("prediction", "proba", "leaf")
    _, rows = engine.execute_query(tree.to_sql("data", engine.dialect, outputs))
    assert [tuple(row[4:]) for row in sorted(rows, key=lambda row: row[0])] == (
        compute_expected_rows(tree)
    )


@pytest.mark.parametrize("use_reference", [False, True])
def test_onnx(tree, use_reference):
    outputs = run_onnx(tree, NEW_X, use_reference=use_reference)
    probabilities = outputs["proba"].T if "proba" in outputs else []
    rows = zip(outputs["prediction"], *probabilities, outputs["leaf"], strict=True)
    assert list(rows) == compute_expected_rows(tree)
