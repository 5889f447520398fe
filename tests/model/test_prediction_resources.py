"""Sparse input to a fitted tree, and its methods under a limit on memory."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import hunt_rs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

LIMIT_MEMORY = """
import pickle, resource, numpy as np, hunt_rs

def limit_memory(megabytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), resource.RLIM_INFINITY))
"""


def run_script(script):
    command = [sys.executable, "-c", LIMIT_MEMORY + script]
    completed_process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process.stdout.split()


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_sparse_rows_give_the_dense_results(convert, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.2, (300, 30)).astype(dtype), rng.integers(0, 3, 300)
    tree = hunt_rs.fit(X[:200], y[:200])
    for method in tree.predict, tree.predict_proba, tree.apply, tree.shap_values:
        np.testing.assert_array_equal(method(convert(X)), method(X))
    assert tree.score(convert(X), y) == tree.score(X, y)
    assert str(tree.explain(convert(X[:1]))) == str(tree.explain(X[:1]))
    assert str(tree.prune(validation=(convert(X), y))) == str(tree.prune(validation=(X, y)))


@linux_only
def test_one_row_of_many_smoothed_classes_needs_little_memory():
    script = """
import json
from hunt_rs._export.file import loads
from hunt_rs._io import serialize_model

X = np.arange(4_000.0)[:, None]
tree = hunt_rs.fit(X, np.arange(4_000), task="classification", criterion="entropy", n_jobs=1)
document = json.loads(serialize_model(tree._core, tree._schema, ())) | {"smoothing": 1.0}
tree = loads(json.dumps(document).encode())
limit_memory(30)
probabilities = tree.predict_proba(X[7:8])
print(probabilities.argmax(), np.count_nonzero(probabilities), round(probabilities.sum(), 9))
"""
    assert run_script(script) == ["7", "4000", "1.0"]


@linux_only
def test_methods_raise_memory_error_and_the_interpreter_survives():
    script = """
from collections import Counter

X = np.arange(60_000.0)[:, None]
y = X[:, 0] + 0.5
tree = hunt_rs.fit(X, y, n_jobs=1)
state = pickle.dumps(tree)
calls = [
    lambda tree: pickle.loads(state),
    pickle.dumps,
    lambda tree: tree.predict(X),
    lambda tree: tree.shap_values(X[:1]),
    lambda tree: tree.refit_nodes(X, y),
    lambda tree: tree.collapse_node(5),
    lambda tree: tree.pruning_path(),
    lambda tree: tree._view.splits,
    lambda tree: tree._core.to_json("null"),
    str,
]
for call in calls:
    call(hunt_rs.fit(X[:9], y[:9]))  # Imports the modules.
outcomes = Counter()
for megabytes in 1, 4, 12:
    for call in calls:
        copy = hunt_rs.Tree(pickle.loads(state)._core, tree._schema, threads=1)
        limit_memory(megabytes)
        try:
            call(copy)
        except MemoryError:
            outcomes["MemoryError"] += 1
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
print(outcomes["MemoryError"])
"""
    assert int(run_script(script)[0]) > 0
