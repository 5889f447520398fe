"""Recounting a tree

Trees are fitted on 50,000 rows of `synthetic`. `refit_nodes` takes all 200,000 rows, and its
baseline is the same tree's `apply`.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import hunt_rs
import inputs


@pytest.mark.parametrize("depth", [5, None])
@pytest.mark.parametrize("container", ["array", "pandas frame"])
def test_refit_nodes(container, depth, compare_with_baseline):
    X, y = inputs.make_synthetic()
    X = np.ascontiguousarray(X) if container == "array" else pd.DataFrame(X).add_prefix("x")
    tree = hunt_rs.fit(X[::4], y[::4], max_depth=depth)
    workload = f"`refit_nodes`, {f'depth {depth}' if depth else 'full depth'}, {container}"
    calls = partial(tree.refit_nodes, X, y), partial(tree.apply, X)
    compare_with_baseline(workload, *calls, baseline="`apply`")
