"""Seeded random workloads, which cross inputs, targets, weights, options and interfaces."""

from dataclasses import dataclass
from math import log2

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

MAX_DENSE_VALUES = 5_000_000
CONTAINERS = {
    "C array": np.ascontiguousarray,
    "F array": np.asfortranarray,
    "strided array": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "object array": lambda X: X.astype(object),
    "list of rows": lambda X: X.tolist(),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.from_numpy(
        X, [f"x{index}" for index in range(X.shape[1])], orient="row"
    ),
    "pyarrow": lambda X: pa.table({f"x{index}": column for index, column in enumerate(X.T)}),
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_array,
}
# By factor: the relative frequency of each value.
FACTORS = {
    "interface": {"fit": 1, "estimator": 1},
    "container": dict(zip(CONTAINERS, [6, 4, 1, 0.5, 0.5, 4, 2, 1, 2, 1], strict=True)),
    "columns": {1: 1, 4: 3, 12: 5, 40: 5, 200: 3, 1000: 2, 10_000: 1},
    "values": {"normal": 5, "skewed": 1, "sorted": 1, "mixed": 3, 2: 3, 10: 2, 250: 1, 3000: 1},
    "dtype": {"float32": 2, "float64": 3, "int64": 1, "narrowest": 1},
    "nominal": {False: 2, True: 1},
    "zeros": {0: 7, 0.5: 1, 0.9: 1, 0.99: 1},
    "missing": {0: 5, 0.1: 1},
    "target": {"regression": 6, 2: 6, "1% positives": 1, 3: 2, 10: 2, 100: 1},
    "noise": {0: 1, 0.5: 3, 5: 1},
    "weights": {None: 6, "uniform": 1, "bootstrap": 1, "lognormal": 1},
}
CLASSIFICATION_CRITERIA = {"gini": 8, "entropy": 4, "gain_ratio": 1, "misclassification": 1}
REGRESSION_CRITERIA = {"squared_error": 4, "poisson": 1, "absolute_error": 1}
# By option: its probability, and its values.
OPTIONS = {
    "max_depth": (0.3, [1, 3, 8]),
    "max_leaf_nodes": (0.1, [8, 100]),
    "min_samples_leaf": (0.15, [5, 50]),
    "max_features": (0.15, [1, "sqrt", 0.5]),
    "ccp_alpha": (0.05, [1e-3]),
    "splitter": (0.07, ["random"]),
    "class_weight": (0.07, ["balanced"]),
    "monotonic_cst": (0.08, [1, -1]),
    "max_intervals": (0.03, [4]),
    "split": (0.05, ["multiway"]),
    "prune": (0.03, ["pessimistic"]),
    "threshold_step": (0.03, [0.5]),
    "cost_matrix": (0.03, [{(1, 0): 10}]),
}
UNSHARED_OPTIONS = {"max_intervals", "split", "prune", "threshold_step", "cost_matrix"}
NEAREST_CRITERIA = {"gain_ratio": "entropy", "misclassification": "gini"}


@dataclass
class Workload:
    description: str
    interface: str
    X: object
    #: `X`, but with nominal features as integer codes.
    baseline_X: object
    y: np.ndarray
    sample_weight: np.ndarray | None
    options: dict

    def get_baseline_options(self):
        """scikit-learn's nearest options."""
        options = {name: self.options[name] for name in self.options.keys() - UNSHARED_OPTIONS}
        criterion = options["criterion"]
        return {**options, "criterion": NEAREST_CRITERIA.get(criterion, criterion)}


def draw_value(rng, frequencies):
    weights = np.array(list(frequencies.values()), float)
    return list(frequencies)[rng.choice(len(weights), p=weights / weights.sum())]


def draw_factors(rng):
    """Factors that scikit-learn accepts together."""
    factors = {name: draw_value(rng, frequencies) for name, frequencies in FACTORS.items()}
    has_integers = isinstance(factors["values"], int)
    if factors["container"] in ("CSR", "CSC"):
        factors |= {"zeros": draw_value(rng, {0.7: 1, 0.95: 2, 0.995: 2}), "missing": 0}
    if factors["missing"] or not has_integers:
        factors["dtype"] = "float32" if factors["dtype"] in ("float32", "narrowest") else "float64"
    factors["nominal"] &= has_integers and factors["container"] == "pandas"
    return factors


def draw_options(rng, factors):
    """Options that are valid together and with `factors`."""
    is_regression = factors["target"] == "regression"
    criteria = REGRESSION_CRITERIA if is_regression else CLASSIFICATION_CRITERIA
    options = {"criterion": draw_value(rng, criteria)}
    for name, (probability, values) in OPTIONS.items():
        if rng.random() < probability:
            options[name] = values[rng.integers(len(values))]
    excluded = set()
    if is_regression:
        excluded |= {"class_weight", "prune", "cost_matrix"}
    if factors["nominal"] or factors["missing"] or factors["target"] in (3, 10, 100):
        excluded |= {"monotonic_cst"}
    excluded |= {"threshold_step", "max_intervals"} if factors["nominal"] else {"split"}
    if (factors["dtype"], factors["values"]) == ("narrowest", 2):
        excluded |= {"threshold_step"}
    if options.keys() & {"splitter", "monotonic_cst", "threshold_step"}:
        excluded |= {"max_intervals"}
    if "ccp_alpha" in options:
        excluded |= {"prune"}
    return {name: value for name, value in options.items() if name not in excluded}


def choose_row_count(seconds, factors, options):
    """A row count for which scikit-learn takes roughly `seconds`."""
    column_count, target = factors["columns"], factors["target"]
    searched_counts = {1: 1, "sqrt": column_count**0.5, 0.5: column_count / 2}
    searched_count = searched_counts.get(options.get("max_features"), column_count)
    depth = min(options.get("max_depth", 15), 1.5 * log2(options.get("max_leaf_nodes", 1024)))
    seconds_per_value = 3e-8 if factors["values"] in (2, 10) else 9e-8
    seconds_per_value *= 3 if options["criterion"] in ("absolute_error", "poisson") else 1
    seconds_per_value *= 1 + target / 30 if isinstance(target, int) else 1
    row_count = seconds / (seconds_per_value * (searched_count + 1) * depth)
    return int(max(60, min(row_count, MAX_DENSE_VALUES / column_count)))


def make_values(rng, row_count, factors):
    X = rng.standard_normal((row_count, factors["columns"]), np.float32)
    match factors["values"]:
        case "skewed":
            X = np.exp(2 * X)
        case "sorted":
            X = np.sort(X, axis=0)
        case "mixed":
            X[:, 1::3] = X[:, 1::3] > 0.5
            X[:, 2::3] = np.round(X[:, 2::3] * 4)
        case int(cardinality):
            X = rng.integers(0, cardinality, X.shape).astype(np.float32)
    if factors["zeros"]:
        X[rng.random(X.shape, np.float32) < factors["zeros"]] = 0
    return X


def make_target(rng, X, factors, criterion):
    """A noisy nonlinear function of up to 20 columns."""
    columns = X[:, :20].astype(float)
    columns = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)
    signal = columns @ rng.normal(size=columns.shape[1]) + np.sin(3 * columns[:, -1])
    signal = signal / (signal.std() + 1e-9) + rng.normal(0, factors["noise"] + 1e-6, len(X))
    match factors["target"]:
        case "regression":
            return rng.poisson(np.exp(np.tanh(signal) * 2)) if criterion == "poisson" else signal
        case "1% positives":
            quantiles = [0.99]
        case class_count:
            quantiles = np.arange(1, class_count) / class_count
    return np.digitize(signal, np.quantile(signal, quantiles))


def make_weights(rng, row_count, kind):
    match kind:
        case "uniform":
            return rng.integers(2**19, 2**21, row_count) / 2**20
        case "bootstrap":
            return np.bincount(rng.integers(row_count, size=row_count), minlength=row_count)
        case "lognormal":
            return rng.lognormal(0, 2, row_count)


def make_workload(seed, index, scale=1):
    """Workload `index` of `seed`. `scale` multiplies the row count, up to `MAX_DENSE_VALUES`."""
    rng = np.random.default_rng([seed, index])
    factors = draw_factors(rng)
    options = draw_options(rng, factors)
    row_count = choose_row_count(scale * 10 ** rng.uniform(-2.2, -0.4), factors, options)
    X = make_values(rng, row_count, factors)
    y = make_target(rng, X, factors, options["criterion"])
    if factors["missing"]:
        X[rng.random(X.shape, np.float32) < factors["missing"]] = np.nan
    if factors["dtype"] == "narrowest":
        factors["dtype"] = {2: "bool", 3000: "int16"}.get(factors["values"], "uint8")
    baseline_X = X = CONTAINERS[factors["container"]](X.astype(factors["dtype"]))
    if factors["nominal"]:
        X = X.astype("category")

    parts = [
        f"{row_count:,} x {factors['columns']:,}",
        f"{factors['dtype']} {factors['container']}",
    ]
    parts += [f"{name}: {factors[name]}" for name in ("values", "target", "noise")]
    parts += [
        f"{name}: {factors[name]}"
        for name in ("nominal", "zeros", "missing", "weights")
        if factors[name]
    ]
    parts += [f"`{name}={value!r}`" for name, value in options.items()]
    if "monotonic_cst" in options:
        options["monotonic_cst"] = [options["monotonic_cst"]] + [0] * (factors["columns"] - 1)
    if "threshold_step" in options:
        options["threshold_step"] = {"x0": options["threshold_step"]}
    weights = make_weights(rng, row_count, factors["weights"])
    description = ", ".join([*parts, factors["interface"]])
    return Workload(description, factors["interface"], X, baseline_X, y, weights, options)
