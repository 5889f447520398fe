"""Public tables fit and predict as they are, alike from each library, with no false alarm."""

import csv

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import hunt_rs


@pytest.mark.filterwarnings("error")
def test_every_table_from_every_library(corpus):
    with open(corpus / "index.csv", encoding="utf-8") as index:
        entries = list(csv.DictReader(index))
    assert entries
    for entry in entries:
        name, arrow = entry["name"], pq.read_table(corpus / f"{entry['name']}.parquet")
        if entry["large"] == "1":
            arrow = arrow.take(np.arange(0, len(arrow), 20))
        tables = [arrow, arrow.to_pandas(), pl.from_arrow(arrow)]
        task = "regression" if entry["task"] == "regression" else None
        trees = [hunt_rs.fit(table, "target", task=task) for table in tables]
        assert (trees[0].classes is None) == (task == "regression"), name
        leaves = [tree.apply(table) for tree in trees for table in tables]
        assert all(np.array_equal(leaves[0], other) for other in leaves), name
        # Predicting sends each training row to the leaf that growing did.
        view = trees[0]._view
        sizes = (view.row_counts * (view.child_counts == 0)).tolist()
        assert np.bincount(leaves[0], minlength=len(sizes)).tolist() == sizes, name


@pytest.mark.filterwarnings("error")
def test_no_diagnostic_fires_on_a_clean_table(corpus):
    paths = sorted(corpus.rglob("*.parquet"))
    assert paths
    for path in paths:
        table = pl.read_parquet(path, n_rows=50_000).drop("group", strict=False)
        task = "regression" if table["target"].dtype.is_numeric() else None
        tree = hunt_rs.fit(table, "target", task=task, max_depth=1)
        assert tree.root.n_samples == len(table), path.name
        assert len(tree.predict(table)) == len(table)
