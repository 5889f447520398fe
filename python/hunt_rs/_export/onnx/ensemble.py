"""A tree's splits as TreeEnsemble operators.

onnxruntime loads a tree recursively, so a deep one overflows its stack. The tree is therefore
divided into subtrees of limited height. Each outputs a node id: a leaf, or the next subtree's root.
"""

import math
from collections.abc import Sequence

import numpy as np

from hunt_rs._model.binarization import BinaryNode, binarize_tree
from hunt_rs._model.view import TreeView

from .graph import GraphBuilder
from .inputs import get_code_offset

_MODES = {"threshold": 0, "equality": 4, "membership": 6}  # BRANCH_LEQ, BRANCH_EQ, BRANCH_MEMBER
_MAX_SUBTREE_HEIGHT = 500
# onnxruntime loads a set as a chain of nodes, so a larger one becomes a LabelEncoder.
_MAX_SET_SIZE = 250


def add_leaf_search(graph: GraphBuilder, view: TreeView, feature_tensors: dict[int, str]) -> str:
    """Each row's leaf id. `feature_tensors` maps each used feature to its encoded tensor."""
    root_ids = _find_subtree_roots(view)
    node_id = ""
    for root_id in sorted(root_ids):  # A parent's id is less than its children's.
        nodes = binarize_tree(view, root_id, root_ids)
        for node in nodes:
            if node.kind != "leaf" and (offset := get_code_offset(view.features[node.feature])):
                node.values = [code + offset for code in node.values]
        next_id = _add_ensemble(graph, nodes, feature_tensors)
        if root_id > 0:
            is_at_root = graph.add_operator("Equal", node_id, np.float64(root_id))
            next_id = graph.add_operator("Where", is_at_root, next_id, node_id)
        node_id = next_id
    return graph.add_cast(graph.add_operator("Squeeze", node_id, np.array([1], np.int64)), np.int64)


def _find_subtree_roots(view: TreeView) -> set[int]:
    root_ids = {0}
    heights = [0] * view.node_count
    for node_id in reversed(range(view.node_count)):
        split = view.splits[node_id]
        if split is None:
            continue
        children = view.get_children(node_id)
        is_chain = split.kind == "subset" and len(split.categories) <= _MAX_SET_SIZE
        split_height = len(split.categories) if is_chain else (len(children) - 1).bit_length()
        heights[node_id] = split_height + max(heights[children.start : children.stop])
        if heights[node_id] >= _MAX_SUBTREE_HEIGHT:
            root_ids.add(node_id)
            heights[node_id] = 0
    return root_ids


def _add_ensemble(
    graph: GraphBuilder, nodes: list[BinaryNode], feature_tensors: dict[int, str]
) -> str:
    """The `node_id` of the leaf of `nodes` that each row reaches, as floats shaped (rows, 1)."""
    # TreeEnsemble numbers internal nodes and leaves separately. Both stay in depth-first order,
    # since onnx.reference consumes `membership_values` in that order.
    internal_nodes: list[BinaryNode] = []
    leaves: list[BinaryNode] = []
    ensemble_ids = []
    for node in nodes:
        group = leaves if node.kind == "leaf" else internal_nodes
        ensemble_ids.append(len(group))
        group.append(node)

    tensors = [feature_tensors[node.feature] for node in internal_nodes]
    for index, node in enumerate(internal_nodes):
        if len(node.values) > _MAX_SET_SIZE:
            tensors[index] = _add_set_lookup(graph, tensors[index], node.values)
            node.kind, node.values = "threshold", [0]
    column_indices = {tensor: index for index, tensor in enumerate(dict.fromkeys(tensors))}
    axis = graph.add_constant(np.array([1], np.int64))
    columns = [graph.add_operator("Unsqueeze", tensor, axis) for tensor in column_indices]
    sets = [node.values for node in internal_nodes if node.kind == "membership"]
    members = [member for values in sets for member in (*values, math.nan)]
    return graph.add_operator(
        "TreeEnsemble",
        graph.add_operator("Concat", *columns, axis=1),
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=[column_indices[tensor] for tensor in tensors],
        nodes_modes=np.array([_MODES[node.kind] for node in internal_nodes], np.uint8),
        nodes_splits=np.array([node.values[0] for node in internal_nodes], np.float64),
        nodes_missing_value_tracks_true=[int(node.missing_goes_left) for node in internal_nodes],
        membership_values=np.array(members, np.float64) if members else None,
        nodes_truenodeids=[ensemble_ids[node.left] for node in internal_nodes],
        nodes_trueleafs=[int(nodes[node.left].kind == "leaf") for node in internal_nodes],
        nodes_falsenodeids=[ensemble_ids[node.right] for node in internal_nodes],
        nodes_falseleafs=[int(nodes[node.right].kind == "leaf") for node in internal_nodes],
        leaf_targetids=[0] * len(leaves),
        leaf_weights=np.array([leaf.node_id for leaf in leaves], np.float64),
    )


def _add_set_lookup(graph: GraphBuilder, tensor: str, members: Sequence[float]) -> str:
    """0 for a member, NaN for a missing value, and 1 for any other."""
    is_outside = graph.add_lookup(tensor, np.array(members, np.float64), [0] * len(members), 1)
    return graph.add_operator("Where", graph.add_operator("IsNaN", tensor), tensor, is_outside)
