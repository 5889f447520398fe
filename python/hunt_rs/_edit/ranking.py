"""`rank_splits`: each feature's best split at one node, or every threshold."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from hunt_rs import _core
from hunt_rs._data.blocks import read_block_column
from hunt_rs._data.column import Array, Floats
from hunt_rs._model.conditions import TreeConditions, format_name, remove_mark
from hunt_rs._training import TrainingInput

from .subtrees import NewSplit

_MAX_SPLIT_TEXT_LENGTH = 80
# The options of a fit that affect one node's candidates.
_NODE_OPTIONS = ("criterion", "policy", "min_samples_leaf", "min_weight_fraction_leaf")


class _RankedSplitFields(NamedTuple):
    feature: str
    #: The weighted mean of the branches' impurities.
    impurity: float
    gain: float
    split_info: float
    gain_ratio: float
    #: The conditions of the branches, joined by " | ".
    test: str
    #: The threshold of a binary continuous split, in the column's own type. Otherwise None.
    threshold: Any


class RankedSplit(_RankedSplitFields):
    """A candidate split of one node."""

    #: For each branch in `test`, the row count of each class. None for regression.
    class_counts: tuple[dict[Any, int], ...] | None = None


class Ranking(list[RankedSplit]):
    """A list of splits, best first, which prints as a table."""

    def __repr__(self) -> str:
        if not self:
            return "No feature has a split."
        names = [format_name(split.feature) for split in self]
        width = max(map(len, ["feature", *names]))
        measures = RankedSplit._fields[1:5]
        lines = ["feature".ljust(width) + "".join(f"{name:>12}" for name in measures) + "  test"]
        for name, split in zip(names, self, strict=True):
            figures = "".join(
                f"{figure:>12{'.4f' if figure < 1e6 else '.4e'}}" for figure in split[1:5]
            )
            is_long = len(split.test) > _MAX_SPLIT_TEXT_LENGTH
            test = split.test[: _MAX_SPLIT_TEXT_LENGTH - 3] + "..." if is_long else split.test
            lines.append(f"{name:<{width}}{figures}  {test}")
        return "\n".join(lines)


def build_ranking(node_input: TrainingInput, all_thresholds: bool) -> Ranking:
    """The candidate splits of the node whose rows are `node_input`."""
    ranking, best_splits = Ranking(), _core.rank_splits(node_input.to_core_input())
    if all_thresholds:
        best_splits.sort(key=itemgetter(0))
    for index, stump, *scores in best_splits:
        is_listed = all_thresholds and node_input.table.features[index].kind == "continuous"
        if is_listed:
            ranking.extend(_list_thresholds(node_input, stump, index))
        if not is_listed or len(stump.list_thresholds(index)) != 1:
            ranking.append(_describe_stump(node_input, stump, scores))
    if all_thresholds:
        is_ratio = node_input.core_options.get("criterion") == "gain_ratio"
        # Rounding leaves tied splits in their order: by feature, and then by threshold.
        ranking.sort(
            key=lambda split: -float(f"{split.gain_ratio if is_ratio else split.gain:.10g}")
        )
    return ranking


def _describe_stump(node_input: TrainingInput, stump: _core.Tree, scores: list[Any]) -> RankedSplit:
    stump, schema = node_input.decode_tree(stump)
    split, labels = stump.get_node(0).split, schema.target.levels
    assert split is not None
    feature = schema.features[split.feature]
    conditions = TreeConditions(stump, schema.features, [split.feature])
    child_ids = [id for id in range(1, stump.n_nodes) if stump.get_node(id).row_count]
    is_binary = feature.kind == "continuous" and len(split.thresholds) == 1
    threshold = feature.decode_threshold(split.thresholds[0]) if is_binary else None
    text = _join_branches(conditions.build_condition(id).brief for id in child_ids)
    counts = (stump.class_totals(id)[0].tolist() for id in child_ids)
    return _make_split((feature.name, *scores, text, threshold), labels, counts)


def _list_thresholds(
    node_input: TrainingInput, stump: _core.Tree, index: int
) -> Iterator[RankedSplit]:
    values = read_block_column(node_input.table.blocks, index)
    options = {k: v for k, v in node_input.core_options.items() if k in _NODE_OPTIONS}
    if monotonic := options.get("policy", {}).get("monotonic"):
        options["policy"] = options["policy"] | {"monotonic": [monotonic[index]]}
    target, labels = node_input.target.values, node_input.target.spec.levels
    arguments = [values], "c", target, len(labels), node_input.weights, options
    scores = _core.score_thresholds(arguments).reshape(-1, 5)
    if not len(scores):
        return
    # One split with all thresholds converts them to the column's own values at once.
    stump = _core.replace_split(stump, 0, NewSplit(index, 0, scores[:, 0].tolist(), []))
    stump, schema = node_input.decode_tree(stump)
    feature, conditions = schema.features[index], TreeConditions(stump, schema.features, [index])
    counts = _count_branch_classes(node_input, values, scores[:, 0], scores[:, 1]).tolist()
    for threshold, (_, missing_branch, impurity, gain, split_info), branch_counts in zip(
        stump.list_thresholds(index), scores.tolist(), counts, strict=True
    ):
        text = _join_branches(
            conditions.format_threshold_branches(index, threshold, int(missing_branch))
        )
        ratio, exact = gain / split_info if gain else 0.0, feature.decode_threshold(threshold)
        fields = feature.name, impurity, gain, split_info, ratio, text, exact
        yield _make_split(fields, labels, branch_counts)


def _count_branch_classes(
    node_input: TrainingInput, values: Array, thresholds: Floats, missing_branches: Floats
) -> Array:
    """Row counts by threshold, branch and class."""
    class_count = len(node_input.target.spec.levels)
    if not class_count:
        return np.empty((len(thresholds), 2, 0))
    rows = slice(None) if node_input.weights is None else node_input.weights > 0
    values, labels = values[rows], node_input.target.values[rows]
    # The intervals between the thresholds, and a last one for missing values.
    intervals = thresholds.searchsorted(values) + np.isnan(values)
    size = (len(thresholds) + 2) * class_count
    counts = np.bincount(intervals * class_count + labels, minlength=size).reshape(-1, class_count)
    left = counts[:-2].cumsum(axis=0) + np.outer(missing_branches == 0, counts[-1])
    return np.stack([left, counts.sum(axis=0) - left], axis=1)


def _make_split(
    fields: tuple[Any, ...], labels: tuple[Any, ...], counts: Iterable[list[int]]
) -> RankedSplit:
    split = RankedSplit(*fields)
    if labels:
        split.class_counts = tuple(dict(zip(labels, row, strict=True)) for row in counts)
    return split


def _join_branches(briefs: Iterable[str]) -> str:
    return " | ".join(map(remove_mark, briefs))
