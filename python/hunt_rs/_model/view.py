"""The read-only interface through which explanations and exports see a fitted tree."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hunt_rs import _core
from hunt_rs._core import Node as NodeRecord
from hunt_rs._core import Split
from hunt_rs._schema import Schema

from .conditions import Condition, TreeConditions

__all__ = ["Floats", "Ints", "NodeRecord", "Region", "Split", "TreeView", "check_memory"]

type Ints = NDArray[np.int64]
type Int32s = NDArray[np.int32]
type Floats = NDArray[np.float64]

_MAX_CHUNK_VALUES = 1 << 21
# Reading one record takes about as long as building an array for this many nodes.
_MIN_NODES_PER_RECORD = 64
_ARRAY_NAMES = {
    "row_count": "row_counts",
    "weight": "weights",
    "impurity": "impurities",
    "prediction": "predictions",
    "observed_value": "observed_values",
}
# An upper estimate of the Python objects that an export creates for one node.
_BYTES_PER_NODE = 1024


def check_memory(node_count: int) -> None:
    """Raises MemoryError unless there is address space to export `node_count` nodes.

    PyO3 panics if it can't allocate a small Python object, so a traversal must not be the first
    to reach a memory limit. The buffer is never written, so it uses no physical memory.
    """
    try:
        np.empty(node_count * _BYTES_PER_NODE, np.uint8)
    except MemoryError:
        raise MemoryError(
            f"Exporting {node_count:,} nodes needs about {node_count * _BYTES_PER_NODE:,} bytes, "
            "which aren't available. Prune the tree, or pass max_leaves."
        ) from None


class Region(NamedTuple):
    """The values of one feature that a branch takes, in the core's encoding.

    A present value must be in (`low`, `high`], and in `codes`, or outside `codes` if `negated`.
    A missing value is in the region if `missing`.
    """

    low: float | None
    high: float | None
    #: Ascending.
    codes: list[int]
    negated: bool
    missing: bool


class TreeView:
    """A tree's schema, and its nodes as arrays indexed by node id. Arrays are built on first use.

    The root is node 0. A node's children are consecutive, and their ids exceed its own.
    """

    def __init__(self, core: _core.Tree, schema: Schema) -> None:
        self._core = core
        self.schema = schema
        self.features = schema.features
        #: The class labels as Python values. Empty for regression.
        self.labels: tuple[Any, ...] = schema.target.levels
        self.node_count = core.n_nodes
        #: One node's fields, without building any array.
        self.get_node = core.get_node
        #: The training row count and weight of one class in a node.
        self.get_class_total = core.get_class_total
        #: (class index, row count, weight) for each class that occurs in a node.
        self.get_class_counts = core.get_class_counts

    @cached_property
    def conditions(self) -> TreeConditions:
        return TreeConditions(self._core, self.features, self.used_features)

    @cached_property
    def leaf_count(self) -> int:
        """The number of leaves that have training rows."""
        return self._core.n_leaves

    @cached_property
    def depth(self) -> int:
        return self._core.depth

    @cached_property
    def used_features(self) -> list[int]:
        """The indices of the features that some split uses, ascending."""
        return self._core.used_features

    @cached_property
    def criterion(self) -> str:
        return self._core.criterion

    @cached_property
    def positive_class(self) -> int | None:
        """The index of the class whose rate is reported. None for regression, or if unset."""
        return self._core.positive_class

    @cached_property
    def costs(self) -> dict[tuple[int, int], float] | None:
        """The listed entries of the cost matrix, by (actual, predicted) class index."""
        entries = self._core.cost_matrix
        return None if entries is None else {(row, column): cost for row, column, cost in entries}

    @cached_property
    def class_weights(self) -> list[float]:
        """The factor by class that the stored weights include. Empty if the fit had none."""
        return self._core.class_weights or []

    @cached_property
    def is_weighted(self) -> bool:
        return self._core.is_weighted

    @cached_property
    def is_smoothed(self) -> bool:
        return self._core.smoothing > 0

    @cached_property
    def is_monotonic(self) -> bool:
        return any(self._core.monotonic or ())

    @cached_property
    def splits(self) -> list[Split | None]:
        """Each node's split. None for a leaf."""
        check_memory(self.node_count)
        return self._core.get_splits()

    @cached_property
    def parents(self) -> Int32s:
        """Each node's parent, and -1 for the root."""
        return self._core.get_parents()

    @cached_property
    def depths(self) -> Int32s:
        return self._core.get_depths()

    @cached_property
    def first_children(self) -> Int32s:
        return self._core.get_first_children()

    @cached_property
    def child_counts(self) -> Int32s:
        return self._core.get_child_counts()

    @cached_property
    def split_features(self) -> Int32s:
        """The index of each node's split feature, and -1 for a leaf."""
        return self._core.get_features()

    @cached_property
    def thresholds(self) -> Floats:
        """NaN unless a node's split has exactly one threshold."""
        return self._core.get_thresholds()

    @cached_property
    def missing_branches(self) -> Int32s:
        return self._core.get_missing_branches()

    @cached_property
    def row_counts(self) -> Int32s:
        return self._core.get_row_counts()

    @cached_property
    def leaf_counts(self) -> Int32s:
        """The number of leaves with training rows in each node's subtree."""
        return self._core.get_leaf_counts()

    @cached_property
    def weights(self) -> Floats:
        return self._core.get_weights()

    @cached_property
    def impurities(self) -> Floats:
        return self._core.get_impurities()

    @cached_property
    def predictions(self) -> Floats:
        """What `predict` gives at each node: an index into `labels`, or a number."""
        return self._core.get_predictions()

    @cached_property
    def first_max_classes(self) -> Ints:
        """A classifier's `predictions`, but with each tie resolved to the lowest class index."""
        return self._core.compute_first_max_classes()

    @cached_property
    def predicts_first_max_class(self) -> bool:
        """Whether `predictions` equals `first_max_classes` at every leaf."""
        return bool(self.child_counts[self.first_max_classes != self.predictions].all())

    @cached_property
    def observed_values(self) -> Floats:
        """For regression: the mean, or median, of each node's own training rows."""
        return self._core.get_observed_values()

    @cached_property
    def positive_row_counts(self) -> Int32s:
        """Each node's training rows of `positive_class`, which must not be None."""
        assert self.positive_class is not None
        return _core.count_class_rows(self._core, self.positive_class)

    @cached_property
    def leaf_ids(self) -> Ints:
        """The ids of all leaves, empty ones included, ascending."""
        return np.flatnonzero(self.child_counts == 0)

    def gather_field(self, name: str, node_ids: Sequence[int]) -> list[Any]:
        """A `NodeRecord` field of these nodes. It builds no array if they are relatively few."""
        if len(node_ids) * _MIN_NODES_PER_RECORD < self.node_count:
            return [getattr(self.get_node(node_id), name) for node_id in node_ids]
        array: NDArray[Any] = getattr(self, _ARRAY_NAMES[name])
        return list(array.take(np.array(node_ids, np.intp)).tolist())

    def get_children(self, node_id: int) -> range:
        node = self.get_node(node_id)
        return range(node.first_child, node.first_child + node.child_count)

    def collect_leaves(self) -> tuple[list[int], list[tuple[Condition, ...]]]:
        """See `TreeConditions.collect_leaves`."""
        check_memory(self.node_count)
        return self.conditions.collect_leaves()

    def list_branch_regions(self, node_id: int) -> list[Region]:
        """The region of each child's branch."""
        return list(map(Region._make, _core.list_branch_regions(self._core, node_id)))

    def summarize_path(
        self, leaf_id: int, class_index: int
    ) -> tuple[list[int], list[int], list[float], list[float]]:
        """From the root to a leaf: ids, row counts, observed values and estimates.

        A classifier's observed values are rates of `class_index`, and its estimates are
        probabilities of the class that the leaf predicts.
        """
        return _core.summarize_path(self._core, leaf_id, class_index)

    def get_prediction(self, node_id: int) -> Any:
        """A node's predicted label or number."""
        prediction = self.get_node(node_id).prediction
        return self.labels[int(prediction)] if self.labels else prediction

    def get_class_totals(self, node_id: int) -> tuple[Ints, Floats]:
        """A node's training row count and weight for each class."""
        return self._core.class_totals(node_id)

    def compute_confidences(self, node_ids: Sequence[int]) -> list[float]:
        """The predicted class's fraction of each node's weight. An empty node has its parent's."""
        ids = np.array(node_ids, np.intp)
        while (is_empty := self.row_counts[ids] == 0).any():
            ids[is_empty] = self.parents[ids[is_empty]]
        classes = self.predictions[ids].astype(np.intp).tolist()
        totals = map(self.get_class_total, ids.tolist(), classes, strict=True)
        fractions = np.array([weight for _, weight in totals]) / self.weights[ids]
        # In a pure node, the two sums of the same weights may round differently.
        fractions = np.where(self.impurities[ids] > 0, np.minimum(fractions, 1), fractions > 0)
        return list(fractions.tolist())

    def compute_probabilities(
        self, node_ids: Sequence[int], class_indices: Sequence[int]
    ) -> list[float]:
        """The `predict_proba` of one class at each node, in bounded memory."""
        chunk_size = max(_MAX_CHUNK_VALUES // len(self.labels), 1)
        probabilities: list[float] = []
        for start in range(0, len(node_ids), chunk_size):
            values = self.compute_values(node_ids[start : start + chunk_size])
            columns = class_indices[start : start + chunk_size]
            probabilities += values[np.arange(len(values)), columns].tolist()
        return probabilities

    def is_otherwise_branch(self, node_id: int) -> bool:
        """Whether a node takes the categories that have no branch in a multi-way split."""
        parent = self.get_node(self.parents.item(node_id))
        is_last = node_id == parent.first_child + parent.child_count - 1
        return is_last and parent.split is not None and parent.split.kind == "values"

    def compute_values(self, node_ids: Sequence[int]) -> Floats:
        """One row a node: its `predict_proba`, or its predicted number in one column."""
        return self._core.compute_values(node_ids)
