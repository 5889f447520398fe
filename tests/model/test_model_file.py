"""Saving, loading and pickling: round trips, old files and corrupt files."""

import errno
import json
import os
import pickle
import random
import stat
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import hunt_rs
from hunt_rs import _io
from hunt_rs._export.file import loads
from hunt_rs._schema import KINDS, VALUE_TYPES
from support.edge_cases import (
    COLUMNS,
    LABELS,
    SPLIT_OPTIONS,
    build_all_values_table,
    fit_chain_tree,
    fit_random_tree,
    sample_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Unseen values are deliberate.
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")

# Written once, when the format was released. Never regenerate them: they stand for users' files.
FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = FORMAT_1.with_name("format_2")
RECORDED = json.loads((FORMAT_1 / "recorded.json").read_bytes())


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "tree.json"


@pytest.fixture
def small_tree():
    return hunt_rs.fit({"x": [1, 2]}, ["a", "b"])


def serialize_tree(tree):
    return _io.serialize_model(tree._core, tree._schema, tree._cv_rows)


def collect_outputs(tree, table):
    predictions = tree.predict(table)
    return [
        predictions.dtype,
        predictions.tolist(),
        tree.classes is None or tree.predict_proba(table).tolist(),
        tree.apply(table).tolist(),
        tree.shap_values(table).tolist(),
        tree.feature_importances,
        list(tree.pruning_path().ccp_alphas),
        list(tree.cv_table),
        str(tree.rules()),
        tree.to_text(),
        tree.to_html(),
    ]


@pytest.mark.parametrize("options", [*SPLIT_OPTIONS, {"prune": "auto"}, {"prune": "cv"}])
@pytest.mark.parametrize("labels", [*LABELS, None])
def test_save_and_pickle_round_trip(labels, options, model_path):
    weights = np.random.default_rng(0).uniform(0.1, 3, 120)
    tree = fit_random_tree(COLUMNS, 0, LABELS.get(labels), sample_weight=weights, **options)
    table = sample_table(COLUMNS, 100, 1)
    tree.save(model_path)
    assert collect_outputs(hunt_rs.load(model_path), table) == collect_outputs(tree, table)
    assert collect_outputs(pickle.loads(pickle.dumps(tree)), table) == collect_outputs(tree, table)


def test_a_deep_tree_round_trips(model_path):
    tree, table = fit_chain_tree(20_000)
    tree.save(model_path)
    for copy in hunt_rs.load(str(model_path)), pickle.loads(pickle.dumps(tree)):
        assert copy.depth == 19_999
        assert copy.predict(table[-4:]).tolist() == [0, 1, 0, 1]


def compute_predictions(tree, table):
    columns = [tree.apply(table).tolist(), list(map(repr, tree.predict(table).tolist()))]
    return columns if tree.classes is None else [*columns, tree.predict_proba(table).tolist()]


@pytest.mark.parametrize("name", RECORDED)
def test_format_1_predicts_as_recorded(name):
    source, recorded = FORMAT_1 / name, RECORDED[name]
    tree = pickle.loads(source.read_bytes()) if name.endswith("pickle") else hunt_rs.load(source)
    assert (
        compute_predictions(tree, build_all_values_table(recorded["column"])) == recorded["answers"]
    )


@pytest.mark.parametrize("name", ["costs", "regression", "smoothed", "refitted"])
def test_format_2_predicts_as_recorded(name):
    table = json.loads((FORMAT_2 / "table.json").read_bytes())
    recorded = json.loads((FORMAT_2 / "recorded.json").read_bytes())[name]
    unpickled = pickle.loads((FORMAT_2 / f"{name}.pickle").read_bytes())
    for tree in hunt_rs.load(FORMAT_2 / f"{name}.json"), unpickled:
        assert tree.apply(table).tolist() == recorded["leaves"]
        assert tree.predict(table).tolist() == recorded["predictions"]
        if tree.classes is not None:
            assert tree.predict_proba(table)[:, 1].tolist() == recorded["probabilities"]


def test_a_truncated_pickle_state_is_a_value_error(small_tree):
    _, (state,) = small_tree.__reduce__()
    for length in range(len(state)):
        with pytest.raises(ValueError, match="model"):
            loads(state[:length])


def read_format_1_documents():
    return [(FORMAT_1 / name).read_bytes() for name in RECORDED if name.endswith("json")]


def test_format_1_files_cover_every_kind_of_split_label_and_column():
    trees = list(map(loads, read_format_1_documents()))
    split_features = [tree._schema.features[0] for tree in trees if tree._core.used_features == [0]]
    splits = [split for tree in trees for split in tree._view.splits if split]
    assert {feature.kind for feature in split_features} == set(KINDS)
    assert {feature.value_type for feature in split_features} == set(VALUE_TYPES) - {"empty"}
    assert {tree._schema.target.value_type for tree in trees} >= {*LABELS, "datetime", "duration"}
    assert {split.kind for split in splits} == {"ranges", "subset", "values", "presence"}
    assert any(len(split.thresholds) > 1 for split in splits)
    assert any(tree.classes is None for tree in trees)
    assert any(tree.cv_table for tree in trees)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_intact(failure, small_tree, model_path, monkeypatch):
    def raise_failure(descriptor):
        raise failure

    model_path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_failure)
    with pytest.raises(type(failure)):
        small_tree.save(model_path)
    assert model_path.read_text() == "old"
    assert list(model_path.parent.iterdir()) == [model_path]


def test_a_missing_directory_or_file_is_named(small_tree, model_path):
    for call in small_tree.save, hunt_rs.load:
        with pytest.raises(FileNotFoundError, match="inner"):
            call(model_path / "inner.json")


@posix_only
def test_saving_keeps_a_link_and_the_mode(small_tree, model_path):
    model_path.touch(0o600)
    link = model_path.with_name("latest.json")
    link.symlink_to(model_path)
    small_tree.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(model_path.stat().st_mode) == 0o600
    assert hunt_rs.load(model_path).n_leaves == 2


@posix_only
def test_a_pipe_is_neither_replaced_nor_read(small_tree, model_path):
    os.mkfifo(model_path)
    for call in small_tree.save, hunt_rs.load:
        with pytest.raises(ValueError, match="not a regular file"):
            call(model_path)


def test_the_size_limit_applies_to_save_and_load(small_tree, model_path, monkeypatch):
    small_tree.save(model_path)
    monkeypatch.setattr(_io, "MAX_FILE_BYTES", 100)
    for call in small_tree.save, hunt_rs.load:
        with pytest.raises(ValueError, match="limit for a model file is 100"):
            call(model_path)


def test_a_newer_file_says_to_upgrade(small_tree, model_path):
    model_path.write_text(
        json.dumps({**json.loads(serialize_tree(small_tree)), "version": 3, "new": 1})
    )
    with pytest.raises(ValueError, match=r"tree\.json.*[Uu]pgrade"):
        hunt_rs.load(model_path)


def test_truncated_and_foreign_files(small_tree):
    content = serialize_tree(small_tree).rstrip()
    nested = content.replace(b'"named":', b'"deep":' + b"[" * 10**5 + b"]" * 10**5 + b',"named":')
    foreign = [pickle.dumps(small_tree), b"[]", b"{}", b"\xff\xfe", nested]
    for document in foreign + [content[:length] for length in range(len(content))]:
        with pytest.raises(ValueError, match="model"):
            loads(document)


INVALID_VALUES = [
    *(None, True, False, [], {}, [[]], ["text", "a"], "", "\0", "\ud800", "presence"),
    *(-1, 0, 1, 2, 3, 2**32 - 1, 2**64, -0.5, 0.5, 5e-324, 1e308),
    *("0", "-1", "inf", "-inf", "nan", "sNaN", "1e999999999", "9" * 30, "9" * 400, str(-(2**63))),
    *("D", "ns", "UTC", "+99:99", "../zone", "object", "int8", "bytes", "datetime64[ns]"),
    *KINDS,
    *VALUE_TYPES,
]


def corrupt_document(document, rng):
    """Replace, drop or repeat one value. Half fall in the schema, which the core doesn't check."""
    model = json.loads(document)
    entries, containers = [], [rng.choice([model, model["schema"]])]
    for container in containers:
        for key in container if isinstance(container, dict) else range(len(container)):
            entries.append((container, key))
            if isinstance(container[key], dict | list):
                containers.append(container[key])
    container, key = rng.choice(entries)
    choice = rng.random()
    if choice < 0.1:
        del container[key]
    elif choice < 0.2 and isinstance(container, list):
        container.append(container[key])
    else:
        container[key] = rng.choice(INVALID_VALUES)
    return json.dumps(model).encode()


def call_tree_methods(tree):
    """Every method must work, except that an export may reject an unrepresentable value."""
    rows = [{feature.name: None for feature in tree._schema.features}]
    for feature in tree._schema.features:
        values = feature.levels or [1.5] * (feature.value_type in ("integer", "float"))
        rows += [{**rows[0], feature.name: value} for value in values[:1]]
    assert len(tree.predict(rows)) == len(tree.shap_values(rows)) == len(rows)
    for text in tree, tree.rules(), tree.explain(rows[-1]), tree.cv_table, tree.to_svg():
        str(text).encode(errors="replace")
    assert tree.to_html() != tree.to_dot()
    assert loads(serialize_tree(tree)).to_text() == tree.to_text()
    for dialect in "sqlite", "duckdb", "postgres", None:
        try:
            tree.to_sql("data", dialect=dialect) if dialect else tree.to_onnx()
        except ValueError as error:
            if "can't represent" not in str(error):
                raise


def test_a_corrupt_file_raises_or_gives_a_working_tree():
    rng, originals, loaded = random.Random(0), read_format_1_documents(), 0
    originals += [
        path.with_suffix(".json").read_bytes() for path in sorted(FORMAT_2.glob("*.pickle"))
    ]
    attempt_count = int(os.environ.get("HUNT_RS_SOAK", 3000))
    for _ in range(attempt_count):
        tree, document = None, corrupt_document(rng.choice(originals), rng)
        with suppress(ValueError):
            tree = loads(document)
        if tree is not None:
            loaded += 1
            call_tree_methods(tree)
    assert 0.02 < loaded / attempt_count < 0.5
