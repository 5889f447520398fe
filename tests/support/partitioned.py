"""Tables for `hunt_rs.dask`, and the comparison of its trees with those of `hunt_rs.fit`."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import hunt_rs
from hunt_rs.dask._fit import fit_with_report

#: Sizes under which a table of a few thousand rows takes several levels of the merged search.
SMALL_SIZES = {"max_subtree_rows": 400, "bin_count": 16}


def make_table(seed, class_count, row_count=2000):
    """Every kind of feature, with ties and missing values. `class_count=0` is regression."""
    rng = np.random.default_rng(seed)
    sizes = ["S", "M", "L", "XL"]
    table = pd.DataFrame(
        {
            "normal": rng.normal(size=row_count),
            "single": rng.lognormal(size=row_count).astype(np.float32),
            "count": rng.poisson(3, row_count),
            "sparse": rng.normal(size=row_count) * (rng.random(row_count) < 0.2),
            "nullable": np.where(rng.random(row_count) < 0.2, np.nan, rng.random(row_count)),
            "city": rng.choice([*"abcdefghijklmn", None], row_count),
            "size": pd.Categorical(rng.choice(sizes, row_count), sizes, ordered=True),
            "flag": rng.random(row_count) < 0.4,
            "time": pd.to_datetime(rng.integers(10**18, 11 * 10**17, row_count)),
        }
    )
    table["mirror"] = -table["normal"]  # Each of its splits ties with one on "normal".
    terms = [
        table["normal"],
        np.log(table["single"]),
        table["count"] / 2,
        2 * table["sparse"],
        3 * table["nullable"].fillna(0.8),
        2 * table["city"].isin(["a", "d", "e", "k", None]),
        table["size"].cat.codes,
        2 * table["flag"],
        3 * table["time"].rank(pct=True),
    ]
    signal = rng.normal(size=len(terms)) @ np.array(terms, float) + rng.normal(size=row_count)
    table["y"] = pd.qcut(signal, class_count, labels=False) if class_count else signal
    return table


def build_collection(frames):
    """A Dask DataFrame with exactly these partitions, whose dtypes may differ."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(pd.DataFrame, frames, meta=frames[0][:0], enforce_metadata=False)


def split_table(table, partition_count):
    bounds = np.linspace(0, len(table), partition_count + 1).astype(int)
    return build_collection([table[bounds[i] : bounds[i + 1]] for i in range(partition_count)])


def fit_partitions(X, y="y", client=None, sizes=SMALL_SIZES, **options):
    """Also checks that the fit reached the merged search."""
    tree, report = fit_with_report(X, y, client, None, options, sizes)
    assert report.request_count >= 2
    return tree


def fit_in_memory(table, **options):
    if isinstance(options.get("sample_weight"), str):
        name = options["sample_weight"]
        table, options = table.drop(columns=name), options | {"sample_weight": table[name]}
    return hunt_rs.fit(table, "y", **options)


def list_splits(tree):
    return [
        split
        and (
            split.feature,
            split.kind,
            split.thresholds,
            split.categories,
            split.subset_branch,
            split.missing_branch,
        )
        for split in tree._core.get_splits()
    ]


def assert_equal_trees(actual, expected):
    """The same schema, splits and counts, with values equal up to rounding."""
    a, b = actual._core, expected._core
    assert list_splits(actual) == list_splits(expected)
    assert actual._schema.features == expected._schema.features
    assert actual._schema.target == expected._schema.target
    assert a.get_row_counts().tolist() == b.get_row_counts().tolist()
    assert (a.criterion, a.cost_matrix, a.monotonic) == (b.criterion, b.cost_matrix, b.monotonic)
    assert a.class_weights == pytest.approx(b.class_weights)
    node_ids = range(b.n_nodes)
    for get_values in (
        lambda core: core.get_weights(),
        lambda core: core.get_impurities(),
        lambda core: core.get_predictions(),
        lambda core: core.compute_values(node_ids),
    ):
        values = get_values(b)
        np.testing.assert_allclose(get_values(a), values, 1e-9, 1e-13 * np.abs(values).max())
