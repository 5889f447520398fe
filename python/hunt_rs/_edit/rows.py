"""Pairs a fitted tree with labeled rows, to recount it or to train on the rows of one node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._data.alignment import read_labeled_table
from hunt_rs._data.column import Array, Column, Floats
from hunt_rs._data.encoding import ColumnEncoder
from hunt_rs._data.folds import CROSS_VALIDATED, build_fold_options, read_groups
from hunt_rs._data.refit_table import encode_refit_table
from hunt_rs._data.table_encoder import TableEncoder
from hunt_rs._data.target import EncodedTarget, encode_new_target
from hunt_rs._data.weights import read_sample_weights
from hunt_rs._messages import format_target_label
from hunt_rs._options import DataShape, build_core_options, check_options
from hunt_rs._schema import FeatureSpec, Schema
from hunt_rs._training import TrainingInput

_OPTIONS_OF_TREE = (
    *("criterion", "task", "types", "class_weight", "positive_class"),
    *("cost_matrix", "monotonic_cst", "threshold_step"),
)


class LabeledRows:
    """`X`, `y` and `sample_weight`, encoded for one tree and for the trees edited from it."""

    def __init__(
        self,
        core: _core.Tree,
        schema: Schema,
        arguments: tuple[Any, Any, Any],
        thread_count: int | None,
    ) -> None:
        X, y, sample_weight = arguments
        self.core, self.schema, self._thread_count = core, schema, thread_count
        data = read_labeled_table(X, y, is_predicting=True)
        self._data, self.table = data, data.table
        if not data.table.row_count:
            raise ValueError("X has 0 rows. Pass at least one, with its target.")
        self._target = _encode_target(data.target, schema.target)
        weights = None if sample_weight is None else read_sample_weights(data, sample_weight)
        if class_weights := core.class_weights:
            by_class = np.take(class_weights, self._target)
            weights = by_class if weights is None else weights * by_class
        if weights is not None and not weights.any():
            raise ValueError(
                "sample_weight, times the tree's class weights, is zero for every row. "
                "Give some row a weight above zero."
            )
        self._weights: Floats | None = weights

    def encode_rows(self, core: _core.Tree, schema: Schema) -> list[Array]:
        return TableEncoder(schema, core.used_features).encode_table(self.table)

    def refit_nodes(self, core: _core.Tree, blocks: list[Array]) -> _core.Tree:
        """`core` with statistics from these rows. `blocks` is their `encode_rows`."""
        return _core.refit_nodes(core, blocks, self._target, self._weights, self._thread_count)

    def encode_node(
        self, node_id: int, feature_indices: Sequence[int], options: Mapping[str, Any]
    ) -> TrainingInput:
        """The input of a fit on some features of the rows that reach a node.

        `options` is the result of `check_node_options`.
        """
        core, schema, table = self.core, self.schema, self.table
        blocks = self.encode_rows(core, schema) if node_id else []
        is_selected = np.ones(table.row_count, bool)
        if node_id:
            is_selected = _core.find_node_rows(
                core, node_id, blocks, table.row_count, self._thread_count
            )
        rows = np.flatnonzero(is_selected)
        weights = None if self._weights is None else self._weights[rows]
        if not len(rows) or (weights is not None and not weights.any()):
            raise ValueError(
                f"node_id is {node_id}, but no row of X with a weight above zero reaches that "
                "node. Pass rows that do, or use another node."
            )
        groups, data = read_groups(self._data, options)
        shape = DataShape(len(rows), len(feature_indices), core.n_classes)
        core_options = build_core_options(options, shape)
        core_options |= {"criterion": core.criterion, "policy": get_policy(core, feature_indices)}
        if self._thread_count is not None:
            core_options.setdefault("threads", self._thread_count)
        if node_id and core.monotonic:
            refitted = self.refit_nodes(core, blocks)
            core_options["value_bounds"] = _core.compute_value_bounds(refitted, node_id)
        node_table = encode_refit_table(schema, table, rows, feature_indices)
        if options.get("prune") in CROSS_VALIDATED:
            node_data = data._replace(table=table.select_rows(rows))
            node_groups = None if groups is None else groups[rows]
            folds = build_fold_options(
                options.get("cv"), node_groups, node_data, self._target[rows]
            )
            time_features = [index for index, spec in enumerate(node_table.features) if spec.unit]
            core_options["folds"] = folds | {"time_features": time_features}
        return TrainingInput(
            node_table,
            EncodedTarget(schema.target, schema.classes, self._target[rows]),
            schema.has_names,
            weights,
            core_options,
        )


def check_node_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As `check_options`, but rejects the options that the tree determines."""
    for name in _OPTIONS_OF_TREE:
        if arguments.get(name) is not None:
            raise TypeError(
                f"{name} can't be set for one node: it comes from the tree. "
                "Remove it, or pass it to fit."
            )
    return check_options(arguments)


def get_policy(core: _core.Tree, feature_indices: Sequence[int]) -> dict[str, Any]:
    """The core's option "policy", for a fit on some of a tree's features."""
    monotonic, costs = core.monotonic, core.cost_matrix
    return {
        "class_weights": core.class_weights,
        "cost_matrix": None if costs is None else (core.n_classes, costs),
        "monotonic": [monotonic[index] for index in feature_indices] if monotonic else [],
        "positive_class": core.positive_class,
    }


def _encode_target(column: Column, spec: FeatureSpec) -> Array:
    """Numbers, or class indices. A label that the tree doesn't have is an error."""
    if spec.kind == "continuous":
        return encode_new_target(column, spec)
    values, class_count = column.values, len(spec.levels)
    is_integer_column = column.codes is None and column.value_type in ("integer", "boolean")
    # As unsigned integers, negative labels are out of range too.
    if (
        is_integer_column
        and spec.levels == tuple(range(class_count))
        and values.view(f"u{values.itemsize}").max() < min(class_count, 128)
    ):
        return values.astype(np.uint16)
    label, unseen_notes = format_target_label(spec.name), list[str]()
    encoder = ColumnEncoder(spec._replace(name=spec.name or "y"), label)
    codes = encoder.encode_column(column, unseen_notes)
    if unseen_notes:
        raise ValueError(
            f"{label} has labels that the tree doesn't have: {unseen_notes[0]}. "
            "Drop those rows, or fit a new tree."
        )
    return codes.astype(np.uint16, copy=False)
