"""The part of a tree that a text export or a plot shows."""

import heapq
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hunt_rs._explain.format import Details, make_formatter
from hunt_rs._messages import format_count
from hunt_rs._model.conditions import format_name
from hunt_rs._model.view import NodeRecord, TreeView, check_memory
from hunt_rs._options import check_integer

#: A shown node: its id, its depth, whether it is the last shown child, and the label of its branch.
#: The id `~parent_id` stands for the omitted children of that parent.
type Entry = tuple[int, int, bool, str]


class Omission(NamedTuple):
    """Children of a multi-way split that are shown as one placeholder."""

    label: str
    row_count: int


@dataclass(eq=False, slots=True)
class DisplayNode:
    """A shown node of a plot. A placeholder has no `record`, and a negative `id`."""

    id: int
    record: NodeRecord | None
    depth: int
    label: str
    row_count: int
    #: The name of the split's feature, or for a node with no shown children, its prediction.
    heading: str
    details: Details
    #: Such as "12 leaves hidden", or empty.
    caption: str
    children: list[DisplayNode] = field(default_factory=list)

    def format_details(self) -> list[str]:
        """`details`, with the node's id before the first."""
        if self.record is None:
            return list(self.details)
        kind = "node" if self.record.child_count else "leaf"
        return [f"{kind} {self.id}: {self.details[0]}", *self.details[1:]]


class DisplayTree:
    """A tree truncated to `max_depth` and `max_leaves`.

    It keeps the splits of highest gain, halved at each level so that a plot is wide, not tall.
    The work is proportional to the nodes shown, apart from a few passes in the core.
    """

    def __init__(self, view: TreeView, max_depth: int | None, max_leaves: int | None) -> None:
        if max_depth is not None:
            max_depth = check_integer("max_depth", max_depth, 0)
        if max_leaves is not None:
            max_leaves = check_integer("max_leaves", max_leaves, 2)
        self._view = view
        self.formatter = make_formatter(view)
        #: By the id of an entry.
        self.omissions: dict[int, Omission] = {}
        self.captions: dict[int, str] = {}
        shown_ids = None
        if max_leaves is not None and max_leaves < view.node_count:
            check_memory(2 * max_leaves)
            shown_ids = self._select_nodes(max_depth, max_leaves)
        elif max_depth is not None:
            shown_ids = np.flatnonzero(view.depths <= max_depth).tolist()
        check_memory(view.node_count if shown_ids is None else len(shown_ids))
        entries, flags = view.conditions.build_outline(shown_ids)
        self._has_missing_mark, self._has_unseen_mark, self._has_multiway_split = flags
        next_depths = [*(entry[1] for entry in entries[1:]), 0]
        pairs = list(zip(entries, next_depths, strict=True))
        leaf_ids = [entry[0] for entry, next_depth in pairs if next_depth <= entry[1]]
        internal_ids = [entry[0] for entry, next_depth in pairs if next_depth > entry[1]]
        if shown_ids is not None:
            for node_id in leaf_ids:
                if view.get_node(node_id).child_count:
                    self._set_caption(node_id, view.leaf_counts.item(node_id))
        #: In preorder.
        self.entries: list[Entry] = entries
        for entry_id, omission in self.omissions.items():
            self._insert_placeholder(entry_id, omission.label)
        formatter = self.formatter
        #: By id, for the nodes that have no shown children.
        self.predictions = dict(zip(leaf_ids, formatter.format_predictions(leaf_ids), strict=True))
        details = formatter.format_leaves(leaf_ids) + formatter.format_internal_nodes(internal_ids)
        #: By id, for all shown nodes.
        self.details = dict(zip(leaf_ids + internal_ids, details, strict=True))

    @cached_property
    def nodes(self) -> list[DisplayNode]:
        """The entries as linked nodes, in preorder."""
        nodes: list[DisplayNode] = []
        ancestors: list[DisplayNode] = []
        for node_id, depth, _, label in self.entries:
            record = self._view.get_node(node_id) if node_id >= 0 else None
            if record is None:
                row_count, heading = self.omissions[node_id].row_count, "…"
                details: Details = (format_count(row_count, "row"),)
            else:
                row_count, details = record.row_count, self.details[node_id]
                if node_id in self.predictions or record.split is None:
                    heading = self.predictions[node_id]
                else:
                    heading = format_name(self._view.features[record.split.feature].name)
            caption = self.captions.get(node_id, "")
            node = DisplayNode(node_id, record, depth, label, row_count, heading, details, caption)
            ancestors[depth:] = [node]
            if depth:
                ancestors[-2].children.append(node)
            nodes.append(node)
        return nodes

    def format_notes(self, complete_export: str = "") -> list[str]:
        """The footnotes. `complete_export` names the method that shows an abridged tree whole."""
        notes = []
        if self._has_unseen_mark or (self._has_missing_mark and not self._has_multiway_split):
            notes.append("* also takes any missing or unseen value that no branch names.")
        elif self._has_missing_mark:
            notes.append("* also takes missing values.")
        if self._has_multiway_split:
            notes.append("A category with no branch gets its parent's prediction.")
        notes += self.formatter.format_notes()
        if self.captions:
            shown_count = len(self.details)
            remedy = f" {complete_export} shows them all." if complete_export else ""
            notes.append(f"Abridged to {shown_count:,} of {self._view.node_count:,} nodes.{remedy}")
        return notes

    def _select_nodes(self, max_depth: int | None, max_leaves: int) -> list[int]:
        """The ids of the shown nodes. An empty `otherwise` leaf doesn't count as a leaf."""
        get_node = self._view.get_node
        shown_ids = [0]
        queue = [(0.0, 0, 0)] if self._view.node_count > 1 else []
        leaf_count = 1
        while queue:
            _, node_id, depth = heapq.heappop(queue)
            child_ids = list(self._view.get_children(node_id))
            empty_ids = [child_ids.pop()] if self._has_empty_otherwise(get_node(node_id)) else []
            capacity = max_leaves - leaf_count + 1
            if depth == max_depth:
                continue
            if len(child_ids) > capacity:
                # Only a split with more branches than `max_leaves` is shown in part.
                if len(child_ids) <= max_leaves or capacity < min(4, max_leaves):
                    continue
                row_counts = self._view.row_counts
                child_ids.sort(key=lambda child_id: -row_counts.item(child_id))
                self._omit_children(node_id, child_ids[capacity - 1 :])
                child_ids, leaf_count = sorted(child_ids[: capacity - 1]), leaf_count + 1
            shown_ids += child_ids + empty_ids
            leaf_count += len(child_ids) - 1
            for child_id in child_ids:
                if get_node(child_id).child_count:
                    priority = self._compute_gain(child_id) * 0.5 ** (depth + 1)
                    heapq.heappush(queue, (-priority, child_id, depth + 1))
        return shown_ids

    def _omit_children(self, parent_id: int, child_ids: list[int]) -> None:
        label = format_count(len(child_ids), "more branch", "more branches")
        self.omissions[~parent_id] = Omission(label, int(self._view.row_counts[child_ids].sum()))
        self._set_caption(~parent_id, int(self._view.leaf_counts[child_ids].sum()))

    def _set_caption(self, entry_id: int, hidden_leaf_count: int) -> None:
        self.captions[entry_id] = format_count(hidden_leaf_count, "leaf", "leaves") + " hidden"

    def _compute_gain(self, node_id: int) -> float:
        node = self._view.get_node(node_id)
        gain = node.weight * node.impurity
        for child in map(self._view.get_node, self._view.get_children(node_id)):
            gain -= child.weight * child.impurity
        return gain

    def _has_empty_otherwise(self, record: NodeRecord) -> bool:
        if record.split is None or record.split.kind != "values":
            return False
        return not self._view.get_node(record.first_child + record.child_count - 1).row_count

    def _insert_placeholder(self, entry_id: int, label: str) -> None:
        """Adds the entry of an `Omission`, after the last shown child of its parent."""
        entries = self.entries
        index = next(index for index, entry in enumerate(entries) if entry[0] == ~entry_id) + 1
        depth = entries[index][1]
        while index < len(entries) and entries[index][1] >= depth:
            node_id, node_depth, is_last, node_label = entries[index]
            entries[index] = node_id, node_depth, is_last and node_depth > depth, node_label
            index += 1
        entries.insert(index, (entry_id, depth, True, label))
