"""The steps of Hunt's algorithm on one table, as data and as a worked solution."""

from functools import cached_property
from textwrap import indent
from typing import Any, Literal

import numpy as np

from hunt_rs import _core
from hunt_rs._data.blocks import take_block_rows, to_prediction_blocks
from hunt_rs._data.column import Array
from hunt_rs._messages import format_count
from hunt_rs._model.conditions import format_name, remove_mark
from hunt_rs._model.view import TreeView
from hunt_rs._training import TrainingInput

from .ranking import Ranking, build_ranking

type Case = Literal["pure", "empty", "identical", "limit", "split"]

_MAX_PRINTED_STEPS = 200
_LEAF_REASONS = {
    "pure": "All rows have the same target",
    "empty": "There are no rows, so the parent decides",
    "identical": "The rows are identical on every feature",
    "limit": "A limit, a constraint or pruning prevents a split",
}


class TracedFit:
    """A tree with the rows of each node. `encoded_tree` has the thresholds of `training_input`."""

    def __init__(
        self,
        view: TreeView,
        encoded_tree: _core.Tree,
        training_input: TrainingInput,
        all_thresholds: bool,
    ) -> None:
        self.view, self.all_thresholds = view, all_thresholds
        self.encoded_tree, self._input = encoded_tree, training_input
        self.preorder, stack = [], [0]
        while stack:
            self.preorder.append(stack.pop())
            stack.extend(reversed(view.get_children(self.preorder[-1])))
        self._positions = np.argsort(self.preorder)
        blocks, weights = training_input.table.blocks, training_input.weights
        leaves = encoded_tree.apply(to_prediction_blocks(blocks), blocks[0].shape[0], None)
        rows = np.arange(len(leaves)) if weights is None else np.flatnonzero(weights)
        row_positions = self._positions[leaves[rows]]
        # In this order, the rows of each node are consecutive.
        order = np.argsort(row_positions, kind="stable")
        self._rows, self._row_positions = rows[order], row_positions[order]

    def get_node_input(self, node_id: int) -> TrainingInput:
        """The rows of a node, with the limits and constraints that applied to them."""
        node, whole = self.view.get_node(node_id), self._input
        start = self._row_positions.searchsorted(self._positions[node_id])
        rows: Array = np.sort(self._rows[start : start + node.row_count])
        options: dict[str, Any] = whole.core_options | {"criterion": self.encoded_tree.criterion}
        # These select among the candidates or the trees, and the folds index the whole table.
        for name in "max_features", "splitter", "search", "prune", "folds":
            options.pop(name, None)
        if "min_weight_fraction_leaf" in options:
            options["min_weight_fraction_leaf"] *= self.view.get_node(0).weight / node.weight
        if self.encoded_tree.monotonic:
            options["value_bounds"] = _core.compute_value_bounds(self.encoded_tree, node_id)
        return whole._replace(
            table=whole.table._replace(blocks=take_block_rows(whole.table.blocks, rows)),
            target=whole.target._replace(values=whole.target.values[rows]),
            weights=None if whole.weights is None else whole.weights[rows],
            core_options=options,
        )


class Step:
    """What Hunt's algorithm does at one node. `case` and `candidates` are computed on first use."""

    def __init__(self, fit: TracedFit, node_id: int) -> None:
        self._fit = fit
        self.node_id = node_id

    @property
    def impurity(self) -> float:
        return self._fit.view.get_node(self.node_id).impurity

    @property
    def class_counts(self) -> dict[Any, int] | None:
        """The node's row count by class. None for regression."""
        labels, counts = self._fit.view.labels, self._fit.encoded_tree.class_totals(self.node_id)[0]
        return dict(zip(labels, counts.tolist(), strict=True)) if labels else None

    @cached_property
    def case(self) -> Case:
        node = self._fit.view.get_node(self.node_id)
        if node.split is not None:
            return "split"
        if not node.row_count:
            return "empty"
        node_input = self._fit.get_node_input(self.node_id)
        if node_input.target.values.min() == node_input.target.values.max():
            return "pure"
        # Without limits or constraints, any two rows that differ have a split between them.
        has_split = _core.rank_splits(node_input._replace(core_options={}).to_core_input())
        return "limit" if has_split else "identical"

    @cached_property
    def candidates(self) -> Ranking:
        """The node's splits, best first, as from `rank_splits`."""
        if self.case not in ("split", "limit"):
            return Ranking()
        return build_ranking(self._fit.get_node_input(self.node_id), self._fit.all_thresholds)

    def __repr__(self) -> str:
        return f"<Step for node {self.node_id}: {self.case}>"

    def __str__(self) -> str:
        view, node_id = self._fit.view, self.node_id
        node = view.get_node(node_id)
        where = f", where {_format_branch(view, node_id)}" if node_id else ""
        summary = format_count(node.row_count, "row")
        if node.row_count:
            summary += f" ({_format_counts(self.class_counts)})" if view.labels else ""
            measure = self._fit.encoded_tree.criterion.replace("gain_ratio", "entropy")
            summary += f", {measure} {node.impurity:.4g}"
        lines = [self._format_candidates()] if self.candidates else []
        if self.case == "split":
            children = view.get_children(node_id)
            lines += ["Split:", *(f"  {_format_branch(view, id)}: node {id}" for id in children)]
        else:
            prediction = view.get_prediction(node_id)
            text = format_name(prediction) if view.labels else f"{prediction:.6g}"
            lines.append(f"{_LEAF_REASONS[self.case]}: a leaf that predicts {text}.")
        return f"Node {node_id}{where}: {summary}\n" + indent("\n".join(lines), "  ")

    def _format_candidates(self) -> str:
        header, *rows = repr(self.candidates).split("\n")
        for index, split in enumerate(self.candidates):
            if split.class_counts:
                rows[index] += f"  [{' | '.join(map(_format_counts, split.class_counts))}]"
        return "\n".join([header, *rows])


class Trace(list[Step]):
    """One `Step` for each node of `tree`, depth first. It prints as a worked solution."""

    #: The `Tree` that `fit` returns for the same arguments.
    tree: Any

    def __repr__(self) -> str:
        paragraphs = list(map(str, self[:_MAX_PRINTED_STEPS]))
        if len(self) > _MAX_PRINTED_STEPS:
            remaining = format_count(len(self) - _MAX_PRINTED_STEPS, "more step")
            paragraphs.append(f"{remaining}. Print any one of them, such as trace[-1].")
        return "\n\n".join(paragraphs)


def _format_branch(view: TreeView, node_id: int) -> str:
    return remove_mark(view.conditions.build_condition(node_id).brief)


def _format_counts(counts: dict[Any, int] | None) -> str:
    return ", ".join(f"{format_name(label)}: {count:,}" for label, count in (counts or {}).items())
