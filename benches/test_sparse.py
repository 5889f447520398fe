"""Sparse input

The term matrix is CSR with TF-IDF values: 20,000 generated documents of about 80 words, from a
Zipf distribution over 30,000 terms. The class changes the frequencies of 5% of the terms. The
large matrix has 5,000,000 uniformly placed entries. Its peak memory is that of the whole process,
input included.
"""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import hunt_rs
import inputs
from baselines import fit_sklearn, make_fit_calls
from report import format_duration, format_number

PEAK_MEMORY_SCRIPT = """
import sys, time, numpy, scipy.sparse, hunt_rs
X, y = scipy.sparse.load_npz(sys.argv[1]), numpy.load(sys.argv[2])
start = time.perf_counter()
hunt_rs.fit(X, y, max_depth=int(sys.argv[3]) or None)
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(time.perf_counter() - start, int(status["VmHWM"].split()[0]) * 1024)
"""


@cache
def make_term_matrix(term_count=30_000, class_count=4):
    rng, document_count = np.random.default_rng(0), inputs.shrink_row_count(20_000)
    y = rng.integers(class_count, size=document_count)
    rows = np.repeat(np.arange(document_count), rng.poisson(80, document_count))
    terms = np.empty_like(rows)
    for label in range(class_count):
        frequencies = np.where(rng.random(term_count) < 0.05, 4, 1) / np.arange(3, term_count + 3)
        is_in_class = y[rows] == label
        terms[is_in_class] = rng.choice(
            term_count, is_in_class.sum(), p=frequencies / frequencies.sum()
        )
    coordinates = rows.astype(np.int32), terms.astype(np.int32)
    counts = sparse.csr_array((np.ones(len(rows)), coordinates), (document_count, term_count))
    return TfidfTransformer().fit_transform(counts), y


@pytest.mark.parametrize("depth", [None, 10])
def test_fit(depth, compare_with_baseline):
    X, y = make_term_matrix()
    workload = f"`fit`, term matrix, {f'depth {depth}' if depth else 'full depth'}"
    compare_with_baseline(workload, *make_fit_calls(X, y, max_depth=depth))


def test_predict(compare_with_baseline):
    X, y = make_term_matrix()
    calls = (partial(fit(X, y).predict, X) for fit in (hunt_rs.fit, fit_sklearn))
    compare_with_baseline(
        "`predict`, term matrix, full depth", *calls, np.testing.assert_array_equal
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("depth", [20, pytest.param(0, marks=pytest.mark.slow)])
def test_peak_memory(depth, report, tmp_path):
    rng, size = np.random.default_rng(0), inputs.shrink_row_count(100_000)
    X = sparse.random_array((size, size), density=50 / size, format="csr", rng=rng)
    paths = tmp_path / "X.npz", tmp_path / "y.npy"
    sparse.save_npz(paths[0], X, compressed=False)
    np.save(paths[1], X @ rng.normal(size=size) > 0)
    output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *paths, str(depth)])
    seconds, peak_bytes = map(float, output.split())
    workload = inputs.format_shape(f"large matrix, depth {depth}" if depth else "large matrix", X)
    report.add_value(f"`fit`, {workload}", format_duration(seconds))
    report.add_value(f"Peak memory, {workload}", f"{format_number(peak_bytes / 1e6)} MB")
