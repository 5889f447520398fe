"""Other libraries

Fit times. Each library runs in its own process, and counts only if its training accuracy is within
0.03 of ours. oneDAL uses 256 bins, so its tree is approximate. XGBoost is one exact round without
regularisation, for two classes only. YDF splits by entropy. Snap ML needs `python3.12` or
`python3.11` on the path. [`benches/peers.py`](../benches/peers.py) has the settings.
"""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import hunt_rs
import inputs
from peers import PEERS
from report import format_duration, format_ratio

pytestmark = pytest.mark.slow


def find_interpreter(module):
    """The interpreter that has `module`, or None. `scripts/bench` makes a venv for Snap ML."""
    dedicated = Path(sys.prefix, module, "bin", "python")
    return sys.executable if find_spec(module) else dedicated if dedicated.exists() else None


def time_peer(peer, directory, depth, expected_accuracy):
    """The peer's seconds, or the reason why there are none."""
    if not (interpreter := find_interpreter(PEERS[peer][0])):
        return ""
    command = [interpreter, Path(__file__).with_name("peers.py"), peer, directory, str(depth)]
    completed_process = subprocess.run(command, capture_output=True, text=True)
    if completed_process.returncode:
        print(completed_process.stderr)
        return "failed"
    seconds, accuracy = json.loads(completed_process.stdout.splitlines()[-1])
    return seconds if abs(accuracy - expected_accuracy) < 0.03 else f"accuracy {accuracy:.2f}"


@pytest.mark.parametrize(
    ("name", "depth"),
    [("synthetic", 0), ("synthetic", 8), *((name, 0) for name in inputs.CLASSIFICATION_TABLES)],
)
def test_peers(name, depth, time_hunt_rs, report, tmp_path):
    X, y = inputs.load_array(name)
    seconds, tree = time_hunt_rs(lambda: hunt_rs.fit(X, y, max_depth=depth or None))
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    results = dict.fromkeys(PEERS, "")
    for peer in PEERS:
        if peer != "XGBoost" or y.max() == 1:
            results[peer] = time_peer(peer, tmp_path, depth, tree.score(X, y))
    (tmp_path / "X.npy").unlink()
    times = {peer: result for peer, result in results.items() if isinstance(result, float)}
    if not times:
        pytest.skip("no other library is installed: run scripts/bench")
    report.add_row(
        {
            "Table": f"{name}, depth {depth}" if depth else name,
            "hunt_rs": format_duration(seconds),
            **results,
            **{peer: format_duration(peer_seconds) for peer, peer_seconds in times.items()},
            "Speedup over the fastest": format_ratio(min(times.values()) / seconds),
        }
    )
