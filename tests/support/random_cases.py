"""Seeded tables and options, and the comparison of a fitted tree with the oracle's."""

import warnings
from dataclasses import dataclass, replace
from math import isclose

import numpy as np

from support import oracle
from support.fast_paths import DEFAULT_PATH, fit_on_path

LEVELS = [f"v{code:02}" for code in range(40)]
KINDS = ("nominal", "ordinal", "continuous")

# (criterion, classes), with 0 classes for regression.
TARGETS = [(name, class_count) for name in oracle.IMPURITY for class_count in (2, 5)]
TARGETS += [(name, 0) for name in oracle.LOSS]

FORMS = {
    "nominal-binary": (["nominal"], {}),
    "nominal-multiway": (["nominal"], {"split": "multiway"}),
    "ordinal-binary": (["ordinal"], {}),
    "ordinal-multiway": (["ordinal"], {"split": "multiway"}),
    "continuous-binary": (["continuous"], {}),
    "continuous-intervals": (["continuous"], {"max_intervals": 4}),
    "mixed-binary": (KINDS, {}),
    "mixed-multiway": (KINDS, {"split": "multiway", "max_intervals": 3}),
}


@dataclass(frozen=True)
class Dataset:
    """The oracle's input. `get_columns` returns the equivalent input of `hunt_rs.fit`."""

    X: np.ndarray
    kinds: list
    y: np.ndarray
    weights: np.ndarray

    def get_columns(self):
        names = np.array([*LEVELS, None], object)
        return {
            f"x{index}": x if kind == "continuous" else names[np.where(x >= 0, x, -1).astype(int)]
            for index, (x, kind) in enumerate(zip(self.X.T, self.kinds, strict=True))
        }

    def take_rows(self, rows):
        return Dataset(self.X[rows], self.kinds, self.y[rows], self.weights[rows])


def make_column(rng, kind, row_count):
    """Continuous values are quarters, so that midpoints are exact."""
    if kind == "continuous":
        x = rng.integers(0, [2, 5, 30, 4000, 4000][rng.integers(5)], row_count) / 4 - 1
        if rng.random() < 0.15:
            x[rng.random(row_count) < 0.7] = 0
    else:
        x = rng.integers(0, rng.integers(2, 7 if kind == "nominal" else 13), row_count).astype(
            float
        )
    x[1:][rng.random(row_count - 1) < [0, 0, 0.1, 0.4][rng.integers(4)]] = np.nan
    return x


def make_dataset(rng, row_count, kinds, class_count, column_count=3):
    """The target follows two columns, missing values included, with noise."""
    kinds = [kinds[index] for index in rng.integers(len(kinds), size=column_count)]
    X = np.column_stack([make_column(rng, kind, row_count) for kind in kinds])
    if rng.random() < 0.1:
        X[:, -1], kinds[-1] = X[:, 0], kinds[0]
    normalized = np.where(np.isnan(X), rng.random(), X / (np.nanmax(np.abs(X), axis=0) + 0.25))
    signal = (
        np.sin(normalized[:, 0] * 5) + normalized[:, -1] + rng.normal(0, rng.random(), row_count)
    )
    if class_count:
        y = np.searchsorted(np.sort(rng.choice(signal, class_count - 1)), signal)
    else:
        y = np.abs(signal.round() if rng.random() < 0.5 else signal)
    weights = [
        np.ones(row_count),
        np.ones(row_count),
        rng.integers(0, 4, row_count) / 10,
        rng.uniform(0.1, 3, row_count),
    ][rng.integers(4)]
    weights[0] = weights[0] or 1
    return Dataset(X, kinds, y, weights)


def make_limits(rng, row_count):
    limits = {
        "max_depth": int(rng.integers(1, 5)),
        "min_samples_split": int(rng.integers(2, 4 + row_count // 4)),
        "min_samples_leaf": int(rng.integers(1, 4 + row_count // 8)),
        "min_weight_fraction_leaf": float(rng.uniform(0, 0.2)),
        "min_impurity_decrease": float(rng.uniform(0, 0.3) ** 2),
        "max_leaf_nodes": int(rng.integers(2, 6 + row_count // 20)),
    }
    return {name: value for name, value in limits.items() if rng.random() < 0.2}


def make_case(seed, row_count, target, form, column_count=3):
    """A dataset and its fit options."""
    rng = np.random.default_rng(seed)
    (criterion, class_count), (kinds, options) = target, FORMS[form]
    dataset = make_dataset(rng, row_count, kinds, class_count, column_count)
    return dataset, {"criterion": criterion, **options, **make_limits(rng, row_count)}


def fit_dataset(dataset, options, path=DEFAULT_PATH):
    types = {
        f"x{index}": LEVELS if kind == "ordinal" else kind
        for index, kind in enumerate(dataset.kinds)
    }
    weights = None if (dataset.weights == 1).all() else dataset.weights
    options = {"types": types, "sample_weight": weights, **options}
    return fit_on_path(dataset.get_columns(), dataset.y, options, path)


def get_nodes_by_path(tree):
    nodes, stack = {}, [((), tree.root)]
    while stack:
        path, node = stack.pop()
        nodes[path] = node
        stack += [((*path, index), child) for index, child in enumerate(node.children)]
    return nodes


def get_tree_structure(tree):
    """The node fields that must be equal on every code path. Excludes sums, which are rounded."""
    return {
        path: (
            node.feature,
            str(node.condition),
            node.n_samples,
            tree.classes is None or node.prediction,
        )
        for path, node in get_nodes_by_path(tree).items()
    }


def add_probe_rows(dataset, expected):
    """The training rows, then copies with one value at a threshold, missing or recoded."""
    probes = [dataset.X]
    for node in expected.values():
        if split := node.split:
            thresholds = list(split.values) if split.kind == "ranges" else []
            if dataset.kinds[split.feature] == "continuous":
                values = (
                    thresholds + [threshold + 1e-9 for threshold in thresholds] + [-np.inf, np.inf]
                )
            else:
                values = list(range(14))
            rows = np.tile(dataset.X[node.rows[0]], (len(values) + 1, 1))
            rows[:, split.feature] = [*values, np.nan]
            probes.append(rows)
    return replace(dataset, X=np.vstack(probes))


def get_leaf_paths(tree, nodes, dataset):
    paths = {node.id: path for path, node in nodes.items()}
    with warnings.catch_warnings(action="ignore"):  # Probes hold unseen categories on purpose.
        return [paths[leaf] for leaf in tree.apply(dataset.get_columns()).tolist()]


def assert_equals_oracle(tree, dataset, options):
    nodes = get_nodes_by_path(tree)

    def get_engine_split(path):
        if path not in nodes or nodes[path].is_leaf:
            return None
        left_rows = [row for row in weighted_rows if row_paths[row][: len(path) + 1] == (*path, 0)]
        return tree.feature_names.index(nodes[path].feature), left_rows

    weighted_rows, row_paths = (
        np.flatnonzero(dataset.weights).tolist(),
        get_leaf_paths(tree, nodes, dataset),
    )
    expected = oracle.build_tree(dataset, options, get_engine_split)
    for path, expected_node in sorted(expected.items()):
        node, context = nodes[path], f"at {path}, expected {expected_node.split}"
        assert node.n_samples == len(expected_node.rows), (
            f"{context} under {expected_node.parent and expected_node.parent.split}"
        )
        assert node.feature == (expected_node.split and f"x{expected_node.split.feature}"), context
        assert len(node.children) == len(expected_node.children), context
        assert isclose(node.weight, dataset.weights[expected_node.rows].sum(), rel_tol=1e-9), (
            context
        )
        assert isclose(node.prediction, expected_node.prediction, rel_tol=1e-14, abs_tol=1e-9), (
            context
        )
        assert isclose(node.impurity, expected_node.impurity, rel_tol=1e-6, abs_tol=1e-9), context
    probes = add_probe_rows(dataset, expected)
    assert get_leaf_paths(tree, nodes, probes) == oracle.get_leaf_paths(expected, probes.X)
    assert tree.n_leaves == sum(len(n.rows) > 0 and not n.children for n in expected.values())
