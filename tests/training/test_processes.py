"""Interrupts, forks, threads and memory. What could hang or crash runs in its own interpreter."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hunt_rs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")

PRELUDE = """
import os, resource, signal
import numpy as np
import hunt_rs

def read_status(key):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(key + ":"))

def read_megabytes(key):
    return read_status(key) / 1024

rng = np.random.default_rng(0)
X = rng.normal(size=(20_000, 8))
y = X[:, 0] + rng.normal(size=len(X)) > 0
"""


def run_script(code, **environment):
    """The words that a script prints. The timeout only turns a hang into a failure."""
    completed_process = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process.stdout.split()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(threads):
    """Each call would exceed the timeout, so the signal must be handled during the call."""
    code = f"""
    def make_chain(rows):
        return np.arange(rows, dtype=float)[:, None], np.arange(rows) % 2

    deep = hunt_rs.fit(*make_chain(10_000), n_jobs={threads})
    far = np.broadcast_to(np.float64(9_999 if deep.root.threshold < 1 else 0), (100_000_000, 1))
    long_chain = make_chain(2_000_000)
    calls = [
        lambda: hunt_rs.fit(*long_chain, n_jobs={threads}),
        lambda: hunt_rs.fit(*long_chain, n_jobs={threads}, prune="auto"),
        lambda: deep.predict(far),
        lambda: deep.shap_values(far[:30_000_000]),
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    for call in calls:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            call()
        except KeyboardInterrupt:
            print(hunt_rs.fit(X, y, n_jobs={threads}).score(X, y))
    """
    assert run_script(code) == ["1.0"] * 4


def test_a_forked_child_works_after_a_parallel_fit():
    code = """
    tree = hunt_rs.fit(X, y, n_jobs=2)
    many = np.tile(X, (10, 1))
    leaves = tree.apply(many)
    if os.fork() == 0:
        signal.alarm(60)
        again = hunt_rs.fit(X, y, n_jobs=2)
        print((again.apply(many) == leaves).all(), (tree.apply(many) == leaves).all(), flush=True)
        os._exit(0)
    print(os.wait()[1], hunt_rs.fit(X, y, n_jobs=2).n_leaves == tree.n_leaves)
    """
    assert run_script(code) == ["True", "True", "0", "True"]


@pytest.mark.parametrize("chunk_count", [1, 2])
def test_a_forked_child_reads_a_polars_frame(chunk_count):
    code = f"""
    import warnings, polars as pl
    frame = pl.concat([pl.DataFrame(X[:100])] * {chunk_count}, rechunk=False)
    frame.to_numpy()  # This starts polars' thread pool.
    warnings.simplefilter("ignore")
    if os.fork() == 0:
        signal.alarm(60)
        tree = hunt_rs.fit(frame, np.tile(y[:100], {chunk_count}))
        print((tree.predict(frame)[:100] == y[:100]).all(), flush=True)
        os._exit(0)
    print(os.wait()[1])
    """
    assert run_script(code) == ["True", "0"]


def test_joblib_workers_agree_and_respect_their_thread_limit():
    code = """
    from joblib import Parallel, delayed, parallel_config

    def fit_in_worker(X, y):
        before = read_status("Threads")
        return hunt_rs.fit(X, y), read_status("Threads") - before

    expected = hunt_rs.fit(X, y).apply(X)
    with parallel_config("loky", inner_max_num_threads=1):
        for tree, started in Parallel(2)(delayed(fit_in_worker)(X, y) for _ in range(4)):
            print((tree.apply(X) == expected).all() and started <= 1)
    """
    assert run_script(code) == ["True"] * 4


def test_omp_num_threads_caps_the_default_but_not_a_request():
    code = """
    before = read_status("Threads")
    for n_jobs in (None, 4):
        hunt_rs.fit(X, y, n_jobs=n_jobs)
        print(read_status("Threads") - before)
    """
    default_count, requested_count = map(int, run_script(code, OMP_NUM_THREADS="1"))
    assert default_count <= 1 < requested_count


def test_many_threads_fit_and_share_a_tree_at_once():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(8000, 8)), rng.integers(0, 3, (24, 8000))
    shared = hunt_rs.fit(X, targets[0])

    def fit_and_predict(index):
        tree = hunt_rs.fit(X, targets[index], n_jobs=1 + index % 3, max_depth=12)
        return tree.apply(X), shared.predict(X), shared.apply(X[index : index + 1]).repeat(len(X))

    with ThreadPoolExecutor(12) as pool:
        concurrent_results = list(pool.map(fit_and_predict, range(24)))
    np.testing.assert_array_equal(
        concurrent_results, [fit_and_predict(index) for index in range(24)]
    )


def test_memory_is_constant_over_ten_thousand_fits():
    code = """
    table = {"x": X[:60, 0], "c": np.array(list("abc") * 20, object)}
    for fits in (500, 10_000):
        for _ in range(fits):
            hunt_rs.fit(table, y[:60]).predict(table)
        print(read_megabytes("VmRSS"))
    """
    warm_megabytes, last = map(float, run_script(code))
    assert last - warm_megabytes < 1


@pytest.mark.parametrize("shape", [(400_000, 8), (20, 200_000)])
def test_allocation_failure_raises_memory_error(shape):
    """The limit rises in steps, so that a different allocation fails each time."""
    code = f"""
    large = rng.normal(size={shape}).astype(np.float32)
    labels = rng.integers(0, 2, len(large))
    hunt_rs.fit(X, y, n_jobs=2)
    _, unlimited = resource.getrlimit(resource.RLIMIT_AS)
    for headroom in (2, 4, 8, 12, 16, 20, 24, 32, 48, 64, 90, 400):
        limit = int(read_megabytes("VmSize") + headroom) << 20
        resource.setrlimit(resource.RLIMIT_AS, (limit, unlimited))
        try:
            print(hunt_rs.fit(large, labels, n_jobs=2).score(large, labels))
            break
        except MemoryError:
            print("MemoryError")
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (unlimited, unlimited))
    """
    *failures, last = run_script(code, MALLOC_ARENA_MAX="1")
    assert (set(failures), last) == ({"MemoryError"}, "1.0")


def test_five_thousand_classes_take_under_100_megabytes():
    code = """
    X, labels = X[:10_000], np.arange(10_000) % 5000
    print(hunt_rs.fit(X, labels, n_jobs=2).score(X, labels), read_megabytes("VmHWM"))
    """
    score, peak = map(float, run_script(code))
    assert score == 1
    assert peak < 100
