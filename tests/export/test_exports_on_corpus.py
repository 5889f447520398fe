"""No row of a real table changes its answer on the way through a file, SQL or ONNX.

Three small tables run by default, and one on Spark. Set HUNT_RS_WHOLE_CORPUS=1 for all.
"""

import csv
import os

import numpy as np
import pyarrow.parquet as pq
import pytest

import hunt_rs
from support.databases import REAL_DIALECTS
from support.runtimes import run_onnx

QUICK = ["titanic", "soybean", "concrete"]
SETTINGS = [{}, {"prune": "auto"}, {"split": "multiway", "max_intervals": 3, "max_leaf_nodes": 500}]


@pytest.mark.filterwarnings("ignore::UserWarning")  # The held-out rows have unseen values.
@pytest.mark.parametrize("export_format", ["file", "onnx", *REAL_DIALECTS])
def test_no_row_differs(export_format, corpus, tmp_path, get_engine):
    with (corpus / "index.csv").open(encoding="utf-8") as index:
        tasks = {row["name"]: row["task"] for row in csv.DictReader(index)}
    engine = get_engine(export_format) if export_format in REAL_DIALECTS else None
    default_names = QUICK[:1] if export_format == "spark" else QUICK
    for name in tasks if os.environ.get("HUNT_RS_WHOLE_CORPUS") else default_names:
        table = pq.read_table(corpus / f"{name}.parquet")
        training = table.filter(np.arange(len(table)) % 5 > 0)
        if engine:
            engine.store_table(table)
        for options in SETTINGS:
            tree = hunt_rs.fit(training, "target", task=tasks[name], **options)
            if engine:
                answers = compute_sql_outputs(tree, engine)
            elif export_format == "onnx":
                answers = run_onnx(tree, table)
            else:
                tree.save(tmp_path / "tree.json")
                answers = compute_outputs(hunt_rs.load(tmp_path / "tree.json"), table)
            expected = compute_outputs(tree, table)
            for output in answers:
                assert np.array_equal(answers[output], expected[output]), (name, options)


def compute_outputs(tree, table):
    answers = {"leaf": tree.apply(table), "prediction": tree.predict(table)}
    return answers if tree.classes is None else {**answers, "proba": tree.predict_proba(table)}


def compute_sql_outputs(tree, engine):
    """Probabilities cost a copy of the tree for each class, so only small trees give them."""
    is_small = tree.classes is not None and len(tree.classes) * tree.n_leaves < 5000
    outputs = ["leaf", "prediction", "proba"] if is_small else ["leaf", "prediction"]
    return {output: engine.run_tree(tree, output) for output in outputs}
