"""Rewrites a tree with binary nodes only, as ONNX requires.

A multi-way split becomes a balanced binary search over its branches. All values are in the core's
encoding: numbers, category codes or threshold ranks.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from .view import Split, TreeView

#: A present value goes left if it is at most `values[0]` ("threshold"), equal to it ("equality"),
#: or in `values` ("membership").
type BinaryKind = Literal["leaf", "threshold", "equality", "membership"]


@dataclass(slots=True)
class BinaryNode:
    #: The original node: the leaf itself, or the node whose split this is a step of.
    node_id: int
    kind: BinaryKind = "leaf"
    feature: int = -1
    values: Sequence[float] = ()
    missing_goes_left: bool = False
    #: Indices into the list of binary nodes. -1 for a leaf.
    left: int = -1
    right: int = -1


def binarize_tree(view: TreeView, root_id: int, boundary_ids: Container[int]) -> list[BinaryNode]:
    """The binary nodes of the subtree at `root_id`, in depth-first preorder, left first.

    A descendant in `boundary_ids` becomes a leaf. The default child of a multi-way nominal split,
    which has no training rows, appears once for each category.
    """
    splits, first_children = view.splits, view.first_children
    nodes: list[BinaryNode] = []
    # An original node, the branches left to search (None: all), and the parent of a right child.
    stack: list[tuple[int, range | None, BinaryNode | None]] = [(root_id, None, None)]
    while stack:
        node_id, branches, parent = stack.pop()
        if parent is not None:
            parent.right = len(nodes)
        split = splits[node_id]
        if split is None or (node_id != root_id and node_id in boundary_ids):
            nodes.append(BinaryNode(node_id))
            continue
        first_child = first_children.item(node_id)
        branches = branches or range(_count_searched_branches(split))
        kind, values, missing_goes_left, left, right = _bisect_branches(split, branches)
        node = BinaryNode(node_id, kind, split.feature, values, missing_goes_left)
        nodes.append(node)
        node.left = len(nodes)
        for side, side_parent in (right, node), (left, None):
            if isinstance(side, int):
                stack.append((first_child + side, None, side_parent))
            else:
                stack.append((node_id, side, side_parent))
    return nodes


def _count_searched_branches(split: Split) -> int:
    if split.kind == "ranges":
        return len(split.thresholds) + 1
    return len(split.categories) if split.kind == "values" else 2


def _bisect_branches(
    split: Split, branches: range
) -> tuple[BinaryKind, Sequence[float], bool, int | range, int | range]:
    """One search step: its kind, its values, `missing_goes_left`, and its left and right sides.

    A side is a branch index, or a range of branches that needs further steps.
    """
    kind, missing_branch = split.kind, split.missing_branch
    if kind == "presence":
        return "threshold", [math.inf], missing_branch == 0, 0, 1
    if kind == "subset":
        branch = split.subset_branch
        return "membership", split.categories, missing_branch == branch, branch, 1 - branch
    start, stop = branches.start, branches.stop
    if stop - start == 1:
        categories = split.categories
        return "equality", [categories[start]], missing_branch == start, start, len(categories)
    middle = (start + stop) // 2
    is_ordered = kind == "ranges"
    left = start if is_ordered and middle - start == 1 else range(start, middle)
    right = middle if is_ordered and stop - middle == 1 else range(middle, stop)
    threshold = (split.thresholds if is_ordered else split.categories)[middle - 1]
    return "threshold", [threshold], missing_branch < middle, left, right
