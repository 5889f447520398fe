"""Threads, memory and latency

Peak memory is that of a fit, beyond its input and the finished tree, for each value of the input.
Ctrl-C latency is the maximum over five signals, on 2,000,000 x 28 random values (200,000 rows for
SHAP).
"""

import signal
import subprocess
import sys
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
import pytest

import hunt_rs
import inputs
from report import format_duration, format_number

IMPORT_SCRIPT = """
import time, numpy
start = time.perf_counter()
import hunt_rs
print(time.perf_counter() - start)
"""

# After `malloc_trim`, the resident memory is the input and the finished tree.
PEAK_MEMORY_SCRIPT = """
import ctypes, sys, numpy, hunt_rs
X, y = map(numpy.load, sys.argv[1:])
tree = hunt_rs.fit(X, y)
ctypes.CDLL(None).malloc_trim(0)
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
peak, resident = (int(status[key].split()[0]) * 1024 for key in ("VmHWM", "VmRSS"))
print((peak - resident) / X.size)
"""


def run_script(code, *arguments):
    """The number that `code` prints."""
    return float(subprocess.check_output([sys.executable, "-c", code, *arguments]))


@pytest.mark.parametrize("name", ["synthetic", "flights", "mnist"])
def test_two_threads(name, compare_with_baseline):
    X, y = inputs.load_array(name)

    def check_leaves(tree, reference):
        assert (tree.apply(X) == reference.apply(X)).all()

    calls = (partial(hunt_rs.fit, X, y, n_jobs=thread_count) for thread_count in (2, 1))
    compare_with_baseline(f"{name}, two threads", *calls, check_leaves, "One thread")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", ["synthetic", "connect-4", "mnist"])
def test_peak_memory(name, report, tmp_path):
    paths = tmp_path / "X.npy", tmp_path / "y.npy"
    for path, values in zip(paths, inputs.load_array(name), strict=True):
        np.save(path, values)
    peak = run_script(PEAK_MEMORY_SCRIPT, *paths)
    paths[0].unlink()
    report.add_value(f"Peak memory, {name}", f"{format_number(peak)} bytes a value")


def test_import_time(report):
    seconds = median(run_script(IMPORT_SCRIPT) for _ in range(7))
    report.add_value("`import hunt_rs`, after NumPy", format_duration(seconds))


class AlarmError(Exception):
    """Replaces KeyboardInterrupt, which would end the run if it arrived after the call."""


def measure_interrupt_latency(call, delay):
    """The seconds from a signal to the exception, or None if `call` returned before the signal."""

    def raise_alarm(*_):
        raise AlarmError

    previous_handler = signal.signal(signal.SIGALRM, raise_alarm)
    signal_time = perf_counter() + delay
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        call()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except AlarmError:
        return perf_counter() - signal_time
    finally:
        signal.signal(signal.SIGALRM, previous_handler)


@pytest.mark.skipif(sys.platform == "win32", reason="uses SIGALRM")
@pytest.mark.parametrize(
    "name", ["fit", "fit(prune='auto')", "fit(10,000 classes)", "predict", "shap_values"]
)
def test_ctrl_c(name, report):
    rng = np.random.default_rng(0)
    X = rng.random((inputs.shrink_row_count(2_000_000), 28), np.float32)
    y = rng.integers(0, 2, len(X))
    tree = hunt_rs.fit(X[:100_000], y[:100_000])
    codes, labels = rng.integers(0, [[len(X) // 20], [len(X) // 200 + 2]], (2, len(X) // 2))
    nominal_options = {"types": {"code": "nominal"}, "task": "classification"}
    call = {
        "fit": lambda: hunt_rs.fit(X, y),
        "fit(prune='auto')": lambda: hunt_rs.fit(X, y, prune="auto"),
        "fit(10,000 classes)": lambda: hunt_rs.fit({"code": codes}, labels, **nominal_options),
        "predict": lambda: tree.predict(X),
        "shap_values": lambda: tree.shap_values(X[:200_000]),
    }[name]
    delays = np.array([0.005, 0.03, 0.1, 0.3, 1]) / inputs.SHRINK_FACTOR
    latencies = [measure_interrupt_latency(call, delay) for delay in delays]
    report.add_value(f"Ctrl-C latency, `{name}`", format_duration(max(filter(None, latencies))))
