"""The split search on large, imbalanced and widely weighted nodes, against exact arithmetic."""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import hunt_rs
from support.fast_paths import FAST_PATHS, fit_on_path
from support.random_cases import get_tree_structure

TARGETS = [(name, count) for name in ("gini", "entropy", "misclassification") for count in (2, 4)]
TARGETS += [(name, 0) for name in ("squared_error", "poisson", "absolute_error")]
#: The decimal orders of magnitude that the weights span.
WEIGHT_SPANS = [0, 6, 40]


def make_rare_events(seed, row_count, class_count, span):
    """Few rows have a non-zero target. The weights fall with `x` for odd seeds, or are random."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, row_count // 3, row_count)
    exponents = x / x.max() if seed % 2 else rng.random(row_count)
    is_event = rng.random(row_count) < np.where(x > rng.choice(x), 30, 3) / row_count
    y = is_event * rng.integers(1, class_count or 5, row_count)
    return x, y, 10.0 ** (-span * exponents)


def sum_groups_exactly(groups, y, weights):
    """For each group, ascending, the weight of each target value, as a multiple of 2^-200."""
    sums = np.zeros((groups.max() + 1, y.max() + 1), object)
    np.add.at(sums, (groups, y), np.array([int(weight * 2.0**200) for weight in weights], object))
    return sums


def compute_exact_cost(criterion, sums):
    """Weight times impurity. Logarithms have 90 significant digits, and the rest is exact."""
    total = sum(sums)
    match criterion:
        case "gini":
            return total - Fraction(sum(weight**2 for weight in sums), total)
        case "misclassification":
            return total - max(sums)
        case "squared_error":
            first, second = (sum(w * y**power for y, w in enumerate(sums)) for power in (1, 2))
            return second - Fraction(first**2, total)
        case "absolute_error":
            medians = range(len(sums))
            return min(sum(w * abs(y - median) for y, w in enumerate(sums)) for median in medians)
    with localcontext(prec=90):
        if criterion == "poisson":
            mean = Decimal(sum(w * y for y, w in enumerate(sums))) / total
            return Fraction(sum(w * y * (y / mean).ln() for y, w in enumerate(sums) if w * y))
        return Fraction(sum(w * (Decimal(total) / w).ln() for w in sums if w))


def assert_is_optimal(criterion, sums, chosen_left, candidate_lefts):
    total = sums.sum(axis=0)

    def compute_gain(left, criterion=criterion):
        costs = [compute_exact_cost(criterion, side) for side in (total, left, total - left)]
        return costs[0] - costs[1] - costs[2]

    if criterion == "poisson":
        assert 0 < chosen_left[1:].sum() < total[1:].sum()
        candidate_lefts = [left for left in candidate_lefts if 0 < left[1:].sum() < total[1:].sum()]
    best_gain = max(map(compute_gain, candidate_lefts))
    if best_gain == 0 and criterion == "misclassification":
        return assert_is_optimal("gini", sums, chosen_left, candidate_lefts)
    # Quadratic criteria are accurate relative to the gain, and the others to the node's cost.
    is_quadratic = criterion in ("gini", "squared_error")
    margin = best_gain / 10**9 if is_quadratic else compute_exact_cost(criterion, total) / 10**9
    assert compute_gain(chosen_left) >= best_gain - margin
    return None


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
@pytest.mark.parametrize("span", WEIGHT_SPANS)
def test_threshold_is_optimal_in_exact_arithmetic(criterion, class_count, span):
    for seed in range(4):
        x, y, weights = make_rare_events(seed, 30_000, class_count, span)
        values, groups = np.unique(x, return_inverse=True)
        sums = sum_groups_exactly(groups, y, weights)
        prefixes = sums.cumsum(axis=0)
        # A concave cost has its minimum beside a value that has an event.
        has_event = np.isin(np.arange(len(values)), groups[y > 0])
        candidates = prefixes[:-1][has_event[:-1] | has_event[1:]]
        options = {"criterion": criterion, "max_depth": 1, "sample_weight": weights}
        for path in ("presorted", "histograms"):
            options["types"] = {"x": "continuous"}
            tree = fit_on_path({"x": x}, y, options, FAST_PATHS[path])
            chosen = prefixes[values.searchsorted(tree.root.threshold, side="right") - 1]
            assert_is_optimal(criterion, sums, chosen, candidates)


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
@pytest.mark.parametrize("span", WEIGHT_SPANS)
def test_subset_is_optimal_in_exact_arithmetic(criterion, class_count, span):
    for seed in range(4):
        x, y, weights = make_rare_events(seed, 10_000, class_count, span)
        groups = x * 6 // (x.max() + 1)
        sums = sum_groups_exactly(groups, y, weights)
        subsets = [list(subset) for size in range(1, 6) for subset in combinations(range(5), size)]
        options = {"criterion": criterion, "max_depth": 1, "sample_weight": weights}
        tree = hunt_rs.fit({"x": groups}, y, types={"x": "nominal"}, **options)
        chosen = sums[tree.apply({"x": np.arange(6)}) == 1].sum(axis=0)
        assert_is_optimal(criterion, sums, chosen, [sums[rows].sum(axis=0) for rows in subsets])


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("span", [6, 12])
def test_recency_weights_give_a_tree_as_small_as_sklearns(criterion, span):
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    y, weights = X[:, 1] + X[:, 2] > 0, np.logspace(-span, 0, len(X))
    tree = hunt_rs.fit(X, y, criterion=criterion, sample_weight=weights)
    expected = DecisionTreeClassifier(criterion=criterion, random_state=0).fit(X, y, weights)
    assert tree.depth <= expected.get_depth() + 6
    assert tree.n_leaves <= 1.3 * expected.get_n_leaves()


@pytest.mark.parametrize(("criterion", "class_count"), TARGETS)
def test_wide_weights_leave_the_tree_invariant(criterion, class_count):
    rng = np.random.default_rng(class_count)
    X = np.column_stack([rng.normal(size=(3000, 2)), rng.integers(0, 30, 3000)])
    y = np.digitize(X[:, 0] + X[:, 1] + X[:, 2] / 30, [0, 1, 2][: (class_count or 4) - 1])
    weights, order = np.logspace(-6, 0, len(X)), rng.permutation(len(X))
    tree = hunt_rs.fit(X, y, criterion=criterion, sample_weight=weights)
    shuffled = hunt_rs.fit(
        X[order], y[order], criterion=criterion, sample_weight=weights[order] * 7
    )
    assert get_tree_structure(shuffled) == get_tree_structure(tree)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "misclassification", "squared_error"])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_one_event_in_a_million_rows_is_beside_the_threshold(criterion, is_inverted):
    x = np.arange(1_000_000)
    y = ((x == 600_000) != is_inverted).astype(int)
    assert hunt_rs.fit({"x": x}, y, criterion=criterion, max_depth=1).root.threshold == 599_999.5


@pytest.mark.parametrize("scale", [1e-165, 1e-300, 5e-324])
@pytest.mark.parametrize("row_count", [10, 100])
def test_targets_whose_squares_underflow_are_split_exactly(scale, row_count):
    x = np.arange(row_count)
    X = {"noise": np.random.default_rng(0).normal(size=row_count), "x": x}
    y = (x >= row_count / 2) * scale
    assert hunt_rs.fit(X, y, task="regression").n_leaves == 2
    y[0] = 1
    assert hunt_rs.fit(X, y, task="regression").n_leaves == 3


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_tied_subsets_are_balanced(class_count):
    rng = np.random.default_rng(0)
    X, y = {"x": rng.integers(0, 20_000, 100_000)}, rng.integers(0, class_count or 2, 100_000)
    task = "classification" if class_count else "regression"
    assert hunt_rs.fit(X, y, types={"x": "nominal"}, task=task).depth < 100


@pytest.mark.parametrize("row_count", [4, 400])
def test_missing_value_goes_right_between_equally_heavy_children(row_count):
    x = np.arange(row_count, dtype=float)
    y = x >= row_count / 2
    expected = DecisionTreeClassifier().fit(x[:, None], y).predict([[np.nan]])
    assert hunt_rs.fit({"x": x}, y).predict({"x": None}) == expected == [True]
