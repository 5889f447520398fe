"""The public, per-node interface to a tree."""

from collections.abc import Callable
from typing import Any

from .conditions import Condition
from .view import TreeView


class Node:
    """One node of a `Tree`. Get it from `tree.root`, `node.children` or `tree.node(id)`."""

    __slots__ = ("_children", "_get_node", "_id", "_record", "_view")

    def __init__(self, view: TreeView, node_id: int, get_node: Callable[[int], Node]) -> None:
        self._view = view
        self._id = node_id
        self._record = view.get_node(node_id)
        self._children: tuple[Node, ...] | None = None
        # `Tree.node`. A node is pickled as a call of it.
        self._get_node = get_node

    @property
    def id(self) -> int:
        """The number that `apply` gives for a leaf. The root is 0."""
        return self._id

    @property
    def depth(self) -> int:
        return self._view.depths.item(self._id)

    @property
    def is_leaf(self) -> bool:
        return not self._record.child_count

    @property
    def feature(self) -> str | None:
        """The name of the feature that this node splits on. None for a leaf."""
        split = self._record.split
        return None if split is None else self._view.features[split.feature].name

    @property
    def threshold(self) -> Any:
        """The threshold of a binary continuous split, in the column's own type. Otherwise None."""
        split = self._record.split
        if split is None or len(thresholds := split.thresholds) != 1:
            return None
        feature = self._view.features[split.feature]
        return feature.decode_threshold(thresholds[0]) if feature.kind == "continuous" else None

    @property
    def children(self) -> tuple[Node, ...]:
        if self._children is None:
            child_ids = self._view.get_children(self._id)
            self._children = tuple(Node(self._view, child, self._get_node) for child in child_ids)
        return self._children

    @property
    def condition(self) -> Condition | None:
        """The condition of the branch that leads here. None for the root."""
        return self._view.conditions.build_condition(self._id) if self._id else None

    @property
    def prediction(self) -> Any:
        return self._view.get_prediction(self._id)

    @property
    def n_samples(self) -> int:
        """The number of training rows that reached this node."""
        return self._record.row_count

    @property
    def weight(self) -> float:
        return self._record.weight

    @property
    def impurity(self) -> float:
        return self._record.impurity

    @property
    def class_counts(self) -> dict[Any, int] | None:
        """Training row counts by class. None for regression."""
        if not self._view.labels:
            return None
        row_counts, _ = self._view.get_class_totals(self._id)
        return dict(zip(self._view.labels, row_counts.tolist(), strict=True))

    @property
    def class_weights(self) -> dict[Any, float] | None:
        """Training weight by class. None for regression."""
        if not self._view.labels:
            return None
        _, weights = self._view.get_class_totals(self._id)
        return dict(zip(self._view.labels, weights.tolist(), strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self._id)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._get_node, (self._id,)

    def __repr__(self) -> str:
        role = f"predicts {self.prediction!r}" if self.is_leaf else f"tests {self.feature!r}"
        return f"<Node {self._id}: {self.condition or 'root'}; {role}; n_samples={self.n_samples}>"
