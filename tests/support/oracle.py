"""Hunt's algorithm by brute force: enumerate all splits, score each from scratch, select the best.

It shares no code with the engine. Columns are floats: categories are codes, and NaN is missing.
Where several subsets of a nominal feature tie, any is correct, so `build_tree` takes a `guide`
that returns the engine's choice, and follows it only if it is one of the best.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise
from math import inf

import numpy as np
from scipy.special import xlogy

RELATIVE_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Split:
    """`values` are the thresholds of "ranges", the codes in each branch of "subset", or the codes
    of "values". `missing` is the branch of missing values, or None if the node has none."""

    feature: int
    kind: str
    values: tuple = ()
    missing: int | None = None
    default_branch: int = 0
    #: The branch of missing values if the node has none.
    default_missing: int = 0

    @property
    def branch_count(self):
        """The number of non-empty branches."""
        return {"ranges": len(self.values) + 1, "is_missing": 2}.get(self.kind, len(self.values))

    def get_branch_indices(self, x):
        if self.kind == "ranges":
            branch = np.searchsorted(self.values, x, side="left")
        elif self.kind == "is_missing":
            branch = np.zeros(len(x), int)
        elif self.kind == "subset":
            sides = {code: side for side, codes in enumerate(self.values) for code in codes}
            branch = np.array([sides.get(code, self.default_branch) for code in x.tolist()], int)
        else:
            indices = {code: index for index, code in enumerate(self.values)}
            branch = np.array([indices.get(code, len(indices)) for code in x.tolist()], int)
        branch[np.isnan(x)] = self.default_missing if self.missing is None else self.missing
        return branch


@dataclass
class Candidate:
    split: Split
    cost: float
    tiebreak: float
    weights: np.ndarray

    @property
    def split_info(self):
        return float(entropy(self.weights))


@dataclass
class Node:
    path: tuple
    rows: np.ndarray
    parent: Node | None = None
    split: Split | None = None
    children: list = field(default_factory=list)
    creation_index: int = 0
    prediction: float = 0.0
    impurity: float = 0.0


def compute_proportions(weights):
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def gini(weights):
    return 1 - (compute_proportions(weights) ** 2).sum(-1)


def entropy(weights):
    p = compute_proportions(weights)
    return -(p * np.log2(np.where(p > 0, p, 1))).sum(-1)


def compute_error_rate(weights):
    return 1 - compute_proportions(weights).max(-1)


IMPURITY = {
    "gini": gini,
    "entropy": entropy,
    "gain_ratio": entropy,
    "misclassification": compute_error_rate,
}


#: Each row's loss under a prediction, for the regression criteria.
LOSS = {
    "squared_error": lambda y, value: (y - value) ** 2,
    "poisson": lambda y, value: xlogy(y, y) - xlogy(y, value) - y + value,
    "absolute_error": lambda y, value: np.abs(y - value),
}


def compute_median(y, weights):
    """The midpoint of the targets that minimize the absolute error."""
    costs = np.abs(y[:, None] - y) @ weights
    minimizers = y[costs <= costs.min() * (1 + 1e-13)]
    return (minimizers.min() + minimizers.max()) / 2


def find_max_weight_indices(weights):
    return [
        index
        for index, weight in enumerate(weights)
        if weight >= max(weights) * (1 - RELATIVE_TOLERANCE)
    ]


class Splitter:
    """The split search at one node. A cost is a weight times an impurity, summed over branches."""

    def __init__(self, table, rows, options, max_branches=inf):
        self.X, self.kinds = table.X[rows], table.kinds
        self.options, self.max_branches = options, max_branches
        self.criterion = options["criterion"]
        self.min_weight = options.get("min_weight_fraction_leaf", 0) * table.weights.sum()
        y, self.w = table.y[rows], table.weights[rows]
        self.y = y
        if self.criterion == "squared_error":
            y = y - y[0]
            y = y - np.average(y, weights=self.w)
            self.terms = np.column_stack([self.w, self.w * y, self.w * y * y])
        elif self.criterion == "poisson":
            self.terms = np.column_stack([self.w, self.w * y, self.w * xlogy(y, y)])
        elif self.criterion == "absolute_error":
            self.terms = self.w[:, None] * np.abs(y[:, None] - np.unique(y))
        else:
            self.terms = self.w[:, None] * (y[:, None] == np.unique(y))
        self.cost = float(self.compute_costs(self.terms.sum(0))[0])
        scale = self.cost if self.criterion in LOSS else self.w.sum()
        self.tolerance = RELATIVE_TOLERANCE * scale

    def compute_costs(self, sums):
        """The cost of each branch, and its tie-breaking cost."""
        if self.criterion == "squared_error":
            cost = sums[..., 2] - sums[..., 1] ** 2 / np.maximum(sums[..., 0], 1e-300)
            return cost, 0 * cost
        if self.criterion == "poisson":
            cost = sums[..., 2] - xlogy(sums[..., 1], sums[..., 1] / sums[..., 0].clip(1e-300))
            return cost, 0 * cost
        if self.criterion == "absolute_error":
            return sums.min(-1), 0 * sums.min(-1)
        cost = sums.sum(-1) * IMPURITY[self.criterion](sums)
        needs_tiebreak = self.criterion == "misclassification"
        return cost, sums.sum(-1) * gini(sums) if needs_tiebreak else 0 * cost

    def score_splits(self, splits, is_binary_search=False):
        """Scores the `splits` that meet the leaf limits. All share a feature and a branch count."""
        if not splits or not 2 <= splits[0].branch_count <= self.max_branches:
            return []
        x = self.X[:, splits[0].feature]
        branch_indices = np.array([split.get_branch_indices(x) for split in splits])
        branch_masks = branch_indices[:, None, :] == np.arange(splits[0].branch_count)[:, None]
        cost, tiebreak = self.compute_costs(branch_masks.astype(float) @ self.terms)
        allowed = branch_masks.sum(2).min(1) >= self.options.get("min_samples_leaf", 1)
        weights = (branch_masks * self.w).sum(2)
        allowed &= weights.min(1) >= self.min_weight
        if self.criterion == "poisson":
            allowed &= (branch_masks & (self.y > 0)).any(2).all(1)
        cost, tiebreak = cost.sum(1), tiebreak.sum(1)
        if self.criterion == "absolute_error" and is_binary_search:
            balance = compute_proportions(weights).prod(1)
            tiebreak = -self.cost * balance * (cost >= self.cost - self.tolerance)
        columns = splits, cost.tolist(), tiebreak.tolist(), weights
        return [
            Candidate(*row)
            for *row, is_allowed in zip(*columns, allowed, strict=True)
            if is_allowed
        ]

    def select_best(self, candidates):
        """The candidates that tie for the best score, in input order."""
        for get_key in (lambda candidate: candidate.cost, lambda candidate: candidate.tiebreak):
            minimum = min(map(get_key, candidates), default=0)
            candidates = [
                candidate
                for candidate in candidates
                if get_key(candidate) <= minimum + self.tolerance
            ]
        return candidates

    def gain(self, candidate):
        return 0.0 if self.cost - candidate.cost <= self.tolerance else self.cost - candidate.cost

    def search_feature(self, feature):
        """The best candidates of `feature`: none, one, or several tied subsets."""
        x, kind = self.X[:, feature], self.kinds[feature]
        values = sorted(set(x[~np.isnan(x)].tolist()))
        has_missing = bool(np.isnan(x).any())
        thresholds = [(low + high) / 2 for low, high in pairwise(values)]

        def list_missing_branches(branch_count):
            """Branches for missing values. The higher index wins a tie, so it comes first."""
            return range(branch_count)[::-1] if has_missing else [None]

        def list_splits(kind, contents):
            split = Split(feature, kind, tuple(contents))
            return [
                replace(split, missing=missing_branch)
                for missing_branch in list_missing_branches(split.branch_count)
            ]

        if kind != "continuous" and self.options.get("split") == "multiway":
            kind = ("values", values) if kind == "nominal" else ("ranges", thresholds)
            found = self.select_best(self.score_splits(list_splits(*kind)))[:1]
        elif kind == "nominal":
            right_sets = (c for n in range(1, len(values)) for c in combinations(values[1:], n))
            sides = [
                (tuple(v for v in values if v not in right_set), right_set)
                for right_set in right_sets
            ]
            splits = [
                Split(feature, "subset", s, missing_branch)
                for s in sides
                for missing_branch in list_missing_branches(2)
            ]
            found = self.select_best(self.score_splits(splits, is_binary_search=True))
        else:
            splits = [
                Split(feature, "ranges", (c,), missing_branch)
                for c in thresholds
                for missing_branch in list_missing_branches(2)
            ]
            found = self.select_best(self.score_splits(splits, is_binary_search=True))[:1]
            max_intervals = min(self.options.get("max_intervals", 2), self.max_branches)
            if found and kind == "continuous" and max_intervals > 2:
                chosen = self.add_thresholds(found[0], thresholds).split.values
                found = self.select_best(self.score_splits(list_splits("ranges", chosen)))[:1]
        if has_missing:
            found = self.select_best(
                found + self.score_splits([Split(feature, "is_missing", missing=1)])
            )
        return [candidate for candidate in found if candidate.split.kind != "is_missing"] or found

    def add_thresholds(self, candidate, thresholds):
        """Adds the best threshold while the cost decreases. Missing values stay in their range."""
        while candidate.split.branch_count < self.options["max_intervals"]:
            old, splits = candidate.split, []
            for threshold in sorted(set(thresholds) - set(old.values)):
                values = tuple(sorted((*old.values, threshold)))
                index = values.index(threshold)
                if old.missing == index:
                    missing_branches = [index + 1, index]
                else:
                    missing_branches = [old.missing and old.missing + (old.missing > index)]
                splits += [
                    Split(old.feature, "ranges", values, missing_branch)
                    for missing_branch in missing_branches
                ]
            found = self.select_best(self.score_splits(splits))
            if not found or found[0].cost >= candidate.cost - self.tolerance:
                break
            candidate = found[0]
        return candidate

    def select_across_features(self, candidates):
        """The best of `candidates`, which has one candidate for each feature."""
        if self.criterion == "gain_ratio":
            mean = sum(map(self.gain, candidates)) / len(candidates)
            candidates = [
                candidate
                for candidate in candidates
                if self.gain(candidate) >= mean - self.tolerance
            ]
            ratios = [self.gain(candidate) / candidate.split_info for candidate in candidates]
            min_ratio = max(ratios) - self.tolerance
            tied = [
                candidate
                for candidate, ratio in zip(candidates, ratios, strict=True)
                if ratio >= min_ratio
            ]
        else:
            tied = self.select_best(candidates)
        return min(tied, key=lambda candidate: candidate.split.kind == "is_missing")

    def find_best_candidates(self):
        """Each candidate that is best for some choice among each feature's tied subsets."""
        feature_candidates = [
            candidates for f in range(len(self.kinds)) if (candidates := self.search_feature(f))
        ]
        worst_candidates = [
            max(candidates, key=lambda candidate: candidate.split_info)
            if candidates[1:]
            else candidates[0]
            for candidates in feature_candidates
        ]
        return [
            candidate
            for index, candidates in enumerate(feature_candidates)
            for candidate in candidates
            if self.select_across_features(
                [*worst_candidates[:index], candidate, *worst_candidates[index + 1 :]]
            )
            is candidate
        ]


def partition_rows(table, node, split):
    """A multi-way nominal split has a last, empty branch."""
    branch_indices = split.get_branch_indices(table.X[node.rows, split.feature])
    branch_count = split.branch_count + (split.kind == "values")
    return [node.rows[branch_indices == branch] for branch in range(branch_count)]


def decide_split(table, node, options, guide, max_branches):
    """The node's (gain, split), or None if it is a leaf."""
    if (
        len(set(table.y[node.rows].tolist())) < 2
        or len(node.rows) < options.get("min_samples_split", 2)
        or len(node.path) >= options.get("max_depth", inf)
    ):
        return None
    splitter = Splitter(table, node.rows, options, max_branches)
    best_candidates = sorted(splitter.find_best_candidates(), key=splitter.gain)
    if not best_candidates:
        return None

    def is_guided(candidate):
        left_rows = partition_rows(table, node, candidate.split)[0]
        return guide(node.path) == (candidate.split.feature, left_rows.tolist())

    candidate = (
        next(filter(is_guided, best_candidates), best_candidates[0])
        if best_candidates[1:]
        else best_candidates[0]
    )
    min_gain = options.get("min_impurity_decrease", 0) * table.weights.sum()
    if splitter.gain(candidate) < min_gain - splitter.tolerance:
        return None
    heaviest = find_max_weight_indices(candidate.weights)
    split = replace(candidate.split, default_branch=heaviest[0], default_missing=heaviest[-1])
    return splitter.gain(candidate), split


def set_node_value(table, node, criterion):
    y, w = table.y[node.rows], table.weights[node.rows]
    if len(y) == 0:
        node.prediction = node.parent.prediction
    elif criterion in LOSS:
        mean = y[0] + np.average(y - y[0], weights=w)
        node.prediction = compute_median(y, w) if criterion == "absolute_error" else mean
        node.impurity = np.average(LOSS[criterion](y, node.prediction), weights=w)
    else:
        node.impurity = IMPURITY[criterion](np.bincount(y, w))
        tied, ancestor = sorted(set(y.tolist())), node
        while ancestor and len(tied) > 1:
            totals = np.bincount(table.y[ancestor.rows], table.weights[ancestor.rows])
            tied, ancestor = (
                [tied[index] for index in find_max_weight_indices(totals[tied])],
                ancestor.parent,
            )
        node.prediction = tied[0]


def build_tree(table, options, guide=lambda path: None):
    """The nodes by path from the root. `guide(path)` gives a (feature, rows of the left child).

    Nodes are split best first, or oldest first on a tie, which matters under `max_leaf_nodes`."""
    nodes, open_nodes = {}, []
    leaf_budget = options.get("max_leaf_nodes", inf) - 1

    def open_node(node):
        if decision := decide_split(table, node, options, guide, leaf_budget + 1):
            open_nodes.append((*decision, node))

    def add_node(node):
        set_node_value(table, node, options["criterion"])
        node.creation_index, nodes[node.path] = len(nodes), node
        open_node(node)

    add_node(Node((), np.flatnonzero(table.weights > 0)))
    while open_nodes and leaf_budget > 0:
        open_nodes.sort(key=lambda entry: entry[2].creation_index)
        _, split, node = open_nodes.pop(
            find_max_weight_indices([gain for gain, _, _ in open_nodes])[0]
        )
        if split.branch_count - 1 > leaf_budget:
            open_node(node)
            continue
        leaf_budget -= split.branch_count - 1
        node.split = split
        for branch, rows in enumerate(partition_rows(table, node, split)):
            node.children.append(Node((*node.path, branch), rows, node))
            add_node(node.children[-1])
    return nodes


def get_leaf_paths(nodes, X):
    """The path from the root to each row's leaf."""
    paths, stack = [None] * len(X), [(nodes[()], np.arange(len(X)))]
    while stack:
        node, rows = stack.pop()
        if node.split:
            branch_indices = node.split.get_branch_indices(X[rows, node.split.feature])
            stack += [
                (child, rows[branch_indices == index]) for index, child in enumerate(node.children)
            ]
        else:
            for row in rows:
                paths[row] = node.path
    return paths
