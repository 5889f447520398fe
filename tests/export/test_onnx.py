"""Each model runs under onnxruntime or onnx.reference, and must give the tree's own answers."""

from decimal import Decimal

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import hunt_rs
from support.edge_cases import (
    COLUMNS,
    LABELS,
    SPLIT_OPTIONS,
    fit_chain_tree,
    fit_column_trees,
    fit_random_tree,
    sample_table,
)
from support.runtimes import run_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Unseen values are deliberate.


both_runtimes = pytest.mark.parametrize("use_reference", [False, True])


def assert_same_outputs(tree, table, use_reference=False):
    outputs = run_onnx(tree, table, use_reference=use_reference)
    assert outputs.pop("leaf").tolist() == tree.apply(table).tolist()
    assert outputs.pop("prediction").tolist() == tree.predict(table).tolist()
    if outputs:
        assert outputs["proba"].tolist() == tree.predict_proba(table).tolist()


@both_runtimes
@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_of_column(name, use_reference):
    for tree in fit_column_trees(name):
        assert tree.n_leaves > 1
        assert_same_outputs(tree, sample_table([name], 150, 99), use_reference)


@pytest.mark.parametrize("options", SPLIT_OPTIONS)
@pytest.mark.parametrize("labels", ["text", "boolean", "integer", "float", None])
def test_every_type_of_label(labels, options):
    tree = fit_random_tree(
        COLUMNS, 0, LABELS.get(labels), row_count=600, min_samples_leaf=2, **options
    )
    assert_same_outputs(tree, sample_table(COLUMNS, 2000, 1))
    assert_same_outputs(tree, sample_table(COLUMNS, 200, 1), use_reference=True)


def test_a_tree_too_deep_for_one_operator():
    assert_same_outputs(*fit_chain_tree(20_000))
    tree, table = fit_chain_tree(1200)
    assert_same_outputs(tree, table.take(list(range(0, 1200, 97))), use_reference=True)


@pytest.mark.parametrize("split", ["binary", "multiway"])
def test_thousands_of_categories(split):
    random = np.random.default_rng(0)
    codes = random.integers(3000, size=(2, 9000))
    table = pa.table(
        {
            "shop": pa.array(np.char.add("s", codes[0].astype(str)), mask=codes[1] < 100),
            "item": np.char.add("i", (codes[1] % 200).astype(str)),
        }
    )
    tree = hunt_rs.fit(table[:6000], random.normal(size=6000), split=split, max_depth=7)
    assert_same_outputs(tree, table)
    assert_same_outputs(tree, table[5500:6500], use_reference=True)


def test_inputs_are_the_features_used_whatever_their_names():
    table = pa.table({"unused": [0, 0, 0], "leaf": [0, 1, 0], "constant_0": [0, 0, 1]})
    tree = hunt_rs.fit(table, ["a", "b", "c"])
    assert [info.name for info in tree.to_onnx().graph.input] == ["leaf", "constant_0"]
    outputs = run_onnx(tree, table)
    assert list(outputs) == ["prediction", "proba", "leaf_"]
    assert list(outputs["prediction"]) == ["a", "b", "c"]


def test_nulls_in_text_may_be_fed_as_they_are():
    tree = hunt_rs.fit({"c": ["a", "a", "b", "b", None]}, [0, 0, 0, 0, 1])
    session = onnxruntime.InferenceSession(tree.to_onnx().SerializeToString())
    values = np.array(["a", "z", "", None, np.nan, pd.NA], object)
    assert session.run(["prediction"], {"c": values})[0].tolist() == [0, 0, 1, 1, 1, 1]


def test_a_root_only_tree_and_no_rows():
    table = pa.table({"x": [1, 1, 2]})
    assert_same_outputs(hunt_rs.fit(table[:2], ["a", "b"]), table)
    assert_same_outputs(hunt_rs.fit(table, ["a", "a", "b"]), table[:0])


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        ([Decimal(f"1.{'0' * 20}{digit}") for digit in "12"], [0, 1], "column 'x'.*15 digits"),
        (np.array([2**63 + 1, 2**63 + 2], np.uint64), [0, 1], "column 'x'.*64 bits"),
        ([0, 1], LABELS["date"], "labels.*no date type"),
    ],
)
def test_rejects_what_onnx_cannot_represent(x, y, reason):
    with pytest.raises(ValueError, match=reason):
        hunt_rs.fit({"x": x}, y, task="classification").to_onnx()
