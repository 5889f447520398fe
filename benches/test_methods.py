"""Methods of a tree

Each tree has about 3,000 leaves: one from 30,000 rows of `synthetic`, and one from 25,000 rows of
12 nominal features with 8 categories each, which scikit-learn gets as codes. The baseline is
scikit-learn's nearest equivalent. Every call is the first on a newly loaded tree, except that "a
new row" is each of 500 rows in turn, on one tree. Our pickle is versioned and validated on loading;
scikit-learn's is a copy of its node array.
"""

import json
import pickle
from functools import cache, partial
from statistics import median
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.tree import export_graphviz, export_text

import hunt_rs
import inputs
from baselines import fit_sklearn
from report import format_duration
from timing import plan_rounds, time_call


def export_full_text(case):
    return export_text(case.reference, max_depth=1000)


# By label: our call, then scikit-learn's.
COMPARED_METHODS = {
    "`apply`": (lambda c: c.tree.apply(c.X), lambda c: c.reference.apply(c.X)),
    "`score`": (lambda c: c.tree.score(c.X, c.y), lambda c: c.reference.score(c.X, c.y)),
    "`feature_importances`": (
        lambda c: c.tree.feature_importances,
        lambda c: c.reference.feature_importances_,
    ),
    "`str`, against `export_text`": (lambda c: str(c.tree), lambda c: export_text(c.reference)),
    "`to_text`, against `export_text`": (lambda c: c.tree.to_text(), export_full_text),
    "`rules`, against `export_text`": (lambda c: list(c.tree.rules()), export_full_text),
    "`explain`, against `decision_path`": (
        lambda c: str(c.tree.explain(c.rows[0])),
        lambda c: c.reference.decision_path(c.X[:1]),
    ),
    "`to_dot`": (lambda c: c.tree.to_dot(), lambda c: export_graphviz(c.reference)),
    "`pruning_path`, against a refit": (
        lambda c: c.tree.pruning_path(),
        lambda c: c.reference.cost_complexity_pruning_path(c.X, c.y),
    ),
    "`prune(ccp_alpha=)`, against a refit": (
        lambda c: c.tree.prune(ccp_alpha=1e-3),
        lambda c: fit_sklearn(c.X, c.y, ccp_alpha=1e-3),
    ),
    "Pickle round trip": (
        lambda c: pickle.loads(pickle.dumps(c.tree)),
        lambda c: pickle.loads(pickle.dumps(c.reference)),
    ),
}
NOMINAL_METHODS = [
    label for label in COMPARED_METHODS if label.startswith(("`to_text`", "`rules`"))
]
EXPLAINED_ROW_COUNT = 500
OTHER_METHODS = {
    "`prune(validation=)`": lambda c: c.tree.prune(validation=(c.X, c.y)),
    "`to_svg`": lambda c: c.tree.to_svg(),
    "`to_html`": lambda c: c.tree.to_html(),
    "`to_sql`": lambda c: c.tree.to_sql("rows", dialect="duckdb"),
    "`to_onnx`": lambda c: c.tree.to_onnx(),
}


@cache
def fit_case(kind="continuous"):
    """`X` is scikit-learn's input, and `rows` are some of ours."""
    if kind == "continuous":
        X, y = inputs.make_synthetic(30_000)
        table, rows = X, np.split(X[:EXPLAINED_ROW_COUNT], len(X[:EXPLAINED_ROW_COUNT]))
    else:
        rng = np.random.default_rng(0)
        codes = rng.integers(8, size=(inputs.shrink_row_count(25_000), 12))
        y = rng.normal(size=8)[codes[:, :4]].sum(axis=1) + rng.normal(0, 3, len(codes)) > 0
        table = pd.DataFrame(codes).add_prefix("x").map("level {}".format)
        X, rows = codes.astype(np.float32), table[:EXPLAINED_ROW_COUNT].to_dict("records")
    tree = hunt_rs.fit(table, y)
    reference = fit_sklearn(X, y, max_leaf_nodes=tree.n_leaves)
    return SimpleNamespace(X=X, y=y, rows=rows, tree=tree, reference=reference)


def measure_first_calls(call, case, model_name):
    """The median seconds of `call`, each time on a new copy of one of the case's models."""
    state = pickle.dumps(getattr(case, model_name))

    def time_first_call():
        return time_call(
            partial(call, SimpleNamespace(**vars(case) | {model_name: pickle.loads(state)}))
        )[0]

    round_count, _ = plan_rounds(time_first_call(), min_rounds=3)
    return median(time_first_call() for _ in range(round_count))


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        *((label, "continuous") for label in COMPARED_METHODS),
        *((label, "nominal") for label in NOMINAL_METHODS),
    ],
)
def test_compared_method(label, kind, report):
    (call, baseline_call), case = COMPARED_METHODS[label], fit_case(kind)
    seconds = measure_first_calls(call, case, "tree")
    baseline_seconds = measure_first_calls(baseline_call, case, "reference")
    workload = label if kind == "continuous" else f"{label}, {kind}"
    report.add_comparison(workload, seconds, baseline_seconds, "scikit-learn")


@pytest.mark.parametrize("kind", ["continuous", "nominal"])
def test_explain_new_rows(kind, report):
    case = fit_case(kind)
    seconds = median(time_call(lambda row=row: str(case.tree.explain(row)))[0] for row in case.rows)
    baseline_calls = (
        partial(case.reference.decision_path, row[None]) for row in case.X[: len(case.rows)]
    )
    baseline_seconds = median(time_call(call)[0] for call in baseline_calls)
    report.add_comparison(
        f"`explain` for a new row, {kind}", seconds, baseline_seconds, "scikit-learn"
    )


@pytest.mark.parametrize("label", OTHER_METHODS)
def test_other_method(label, report):
    seconds = measure_first_calls(OTHER_METHODS[label], fit_case(), "tree")
    report.add_row({"Workload": label, "hunt_rs": format_duration(seconds)})


@pytest.mark.parametrize(("depth", "row_count"), [(6, 20_000), (None, 500)])
def test_shap_values(depth, row_count, compare_with_baseline):
    """shap gets scikit-learn's tree. Random weights prevent ties, so the trees are equal."""
    X, y = inputs.make_synthetic(30_000)
    weights = inputs.make_weights(len(y))
    options = {"max_depth": depth, "min_samples_leaf": 10, "sample_weight": weights}
    tree, reference = hunt_rs.fit(X, y, **options), fit_sklearn(X, y, **options)
    explainer, X = shap.TreeExplainer(reference), X[:row_count]

    def check_sums(actual, expected):
        assert tree.n_leaves == reference.get_n_leaves()
        np.testing.assert_allclose(actual.sum(axis=1), expected.sum(axis=1), atol=1e-6)

    calls = partial(tree.shap_values, X), partial(explainer.shap_values, X, check_additivity=False)
    workload = f"`shap_values`, {tree.n_leaves:,} leaves, {len(X):,} rows"
    compare_with_baseline(workload, *calls, check_sums, "shap's `TreeExplainer`")


@pytest.mark.parametrize("method", ["save", "load"])
def test_model_file(method, compare_with_baseline, tmp_path):
    rng, row_count = np.random.default_rng(0), inputs.shrink_row_count(300_000)
    X, y = rng.normal(size=(row_count, 6)), rng.integers(0, 2, row_count)
    tree, path = hunt_rs.fit(X, y, max_leaf_nodes=60_000), tmp_path / "tree.json"
    tree.save(path)
    call = partial(tree.save if method == "save" else hunt_rs.load, path)
    baseline_call = partial(json.loads, path.read_text())
    workload = f"`{method}`, {tree.n_leaves:,} leaves"
    compare_with_baseline(workload, call, baseline_call, baseline="`json.loads` of the file")
