"""Saving and progress bars leave other files and the process alone, and printing stays small."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import hunt_rs

OTHER_USER_ID = 54321
requires_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="needs root, to create another user's file"
)
each_writer = pytest.mark.parametrize(
    ("method", "name"), [("save", "tree.json"), ("save_plot", "tree.svg")]
)


@pytest.fixture
def tree():
    return hunt_rs.fit({"x": [1, 2]}, ["a", "b"])


def run_python(script):
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process


@each_writer
def test_a_read_only_file_is_not_replaced(tree, tmp_path, method, name):
    path = tmp_path / name
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=name):
        getattr(tree, method)(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@requires_root
@each_writer
def test_root_keeps_the_owner_of_a_file(tree, tmp_path, method, name):
    path = tmp_path / name
    path.touch(0o640)
    os.chown(path, OTHER_USER_ID, OTHER_USER_ID)
    os.utime(path, (0, 0))
    getattr(tree, method)(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid) == (OTHER_USER_ID, OTHER_USER_ID)
    assert status.st_mode & 0o777 == 0o640
    assert status.st_size > 0
    assert status.st_mtime > 0


@requires_root
@pytest.mark.parametrize("mode", [0o644, 0o666])
def test_another_users_file_is_not_replaced(tree, mode):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o777)
        tree.save(path := directory / "tree.json")
        path.write_text("old")
        path.chmod(mode)
        os.seteuid(OTHER_USER_ID)
        try:
            tree.save(directory / "own.json")
            with pytest.raises(PermissionError, match=r"tree\.json"):
                tree.save(path)
        finally:
            os.seteuid(0)
        assert (path.read_text(), path.stat().st_uid) == ("old", 0)
        assert len(list(directory.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "method"),
    [("tree.png", "save_plot"), ("tree.PDF", "save_plot"), ("tree.jpg", "save_plot"),
     ("tree.onnx", "to_onnx"), ("tree.sql", "to_sql"), ("tree.dot", "to_dot")],
)  # fmt: skip
def test_save_rejects_the_suffix_of_another_export(tree, tmp_path, name, method):
    with pytest.raises(ValueError, match=f"{name}.*{method}"):
        tree.save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("setup", "progress", "is_drawn"),
    [
        ("pass", None, False),
        ("pass", True, True),
        ("sys.stderr = None", None, False),
        ("sys.stderr = None", True, False),
        ("sys.stderr = io.StringIO(); sys.stderr.close()", None, False),
    ],
)
def test_a_long_fit_leaves_the_process_unchanged(setup, progress, is_drawn):
    process = run_python(f"""
import io, multiprocessing, sys, threading
import hunt_rs
from hunt_rs import _core, _progress

def fit_with_progress(*arguments, core_fit=_core.fit):
    next(a for a in arguments if isinstance(a, _progress.ProgressBar))(0.5)
    return core_fit(*arguments)

_core.fit, _progress._DELAY_SECONDS = fit_with_progress, 0
{setup}
hunt_rs.fit([[0], [1]], [0, 1], progress={progress})
sys.stderr = sys.__stderr__
multiprocessing.set_start_method("spawn")
print(threading.active_count(), "tqdm" in sys.modules)
""")
    assert process.stdout.split() == ["1", str(is_drawn)]
    assert ("Fitting" in process.stderr) == is_drawn


@pytest.mark.parametrize("export", [str, hunt_rs.Tree.to_svg])
def test_an_abridged_export_creates_no_object_for_a_hidden_node(export):
    x = np.arange(50_000)
    tree = hunt_rs.fit({"x": x}, x + 0.5)
    export(tree.prune(max_leaf_nodes=2))  # Imports the modules.
    tracemalloc.start()
    output = export(tree)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "of 99,999 nodes" in output
    assert peak_bytes < 400_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_exports_under_a_memory_limit_succeed_or_raise_memory_error():
    process = run_python("""
import resource
import numpy as np
import hunt_rs

x = np.arange(400_000)
tree = hunt_rs.fit({"x": x}, x + 0.5, n_jobs=1)
str(hunt_rs.fit({"x": [0, 1]}, [0, 1]))
cases = [(1, str), (90, str), (10, hunt_rs.Tree.to_text), (10, hunt_rs.Tree.rules)]
for spare_mebibytes, export in cases:
    with open("/proc/self/statm") as file:
        size = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (spare_mebibytes << 20), -1))
    try:
        result = "400,000 leaves" in export(tree)
    except MemoryError:
        result = "MemoryError"
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(result)
""")
    assert process.stdout.split()[1:] == ["True", "MemoryError", "MemoryError"]


def test_html_is_linear_in_the_class_count():
    labels = np.arange(20_000)
    tree = hunt_rs.fit({"x": labels}, labels, task="classification", criterion="entropy")
    assert tree.n_leaves == 20_000
    assert len(tree.to_html()) < 400 * 20_000
