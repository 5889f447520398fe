"""`tree_`: a fitted tree as a read-only instance of scikit-learn's `Tree`."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree
from sklearn.tree._utils import SPLIT_LEAF, SPLIT_NUMERIC

from hunt_rs._model.view import Split, TreeView
from hunt_rs._schema import FeatureSpec

_READ_ONLY_MESSAGE = (
    "tree_ is read-only, because predictions come from model_. To change the tree, assign the "
    "result of model_.prune() or model_.collapse_node() to model_."
)


class ReadOnlyTree(Tree):  # type: ignore[misc]
    """A subclass, since shap checks for `Tree`. A write would not reach `predict`, so it raises."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        return value

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(_READ_ONLY_MESSAGE)

    def __setstate__(self, state: Any) -> NoReturn:
        raise AttributeError(_READ_ONLY_MESSAGE)


# Not stored on the estimator: reading an attribute must not change its state or its pickle.
_CACHE: WeakKeyDictionary[TreeView, ReadOnlyTree] = WeakKeyDictionary()


def get_sklearn_tree(
    view: TreeView, get_column_indices: Callable[[], Sequence[int]], column_count: int
) -> ReadOnlyTree:
    """`get_column_indices()` maps the features to the `column_count` columns of `X`."""
    if view not in _CACHE:
        _CACHE[view] = _build_tree(view, get_column_indices(), column_count)
    return _CACHE[view]


def _build_tree(view: TreeView, column_indices: Sequence[int], column_count: int) -> ReadOnlyTree:
    nodes = np.zeros(view.node_count, NODE_DTYPE)
    nodes["left_child"] = nodes["right_child"] = TREE_LEAF
    nodes["feature"] = nodes["threshold"] = TREE_UNDEFINED
    nodes["split_kind"] = np.where(view.child_counts, SPLIT_NUMERIC, SPLIT_LEAF)
    nodes["impurity"] = view.impurities
    nodes["n_node_samples"] = view.row_counts
    nodes["weighted_n_node_samples"] = view.weights
    split_fields = []
    for split, first_child in zip(view.splits, view.first_children.tolist(), strict=True):
        if split is not None:
            threshold, left_branch = _convert_split(split, view.features[split.feature])
            children = first_child + left_branch, first_child + 1 - left_branch
            is_missing_left = split.missing_branch == left_branch
            split_fields.append(
                (*children, column_indices[split.feature], threshold, is_missing_left)
            )
    field_names = ["left_child", "right_child", "feature", "threshold", "missing_go_to_left"]
    nodes[field_names][view.child_counts > 0] = np.array(split_fields, nodes[field_names].dtype)

    values = view.compute_values(range(view.node_count))
    leaf_ids = view.leaf_ids
    if view.labels and (view.first_max_classes[leaf_ids] != values[leaf_ids].argmax(axis=1)).any():
        _raise_not_representable("cost_matrix makes a leaf predict a less probable class")
    category_counts = np.full(column_count, -1, np.intp)
    tree = ReadOnlyTree(column_count, np.array([values.shape[1]], np.intp), 1, category_counts)
    state = {"max_depth": view.depth, "node_count": view.node_count}
    Tree.__setstate__(tree, {**state, "nodes": nodes, "values": values[:, None, :]})
    return tree


def _convert_split(split: Split, feature: FeatureSpec) -> tuple[float, int]:
    """The threshold that is equivalent to `split`, and the branch of the values at or below it."""
    if feature.value_type == "boolean" or feature.kind == "continuous":
        if feature.thresholds is not None:
            _raise_not_representable(f"the values of {feature.name!r} are not float64 numbers")
        if split.kind == "presence":
            return np.inf, 0
        if feature.kind == "continuous" and len(split.thresholds) == 1:
            return split.thresholds[0], 0
        if split.kind == "subset":
            is_false_first = (feature.levels.index(False) in split.categories) == (
                split.subset_branch == 0
            )
            return 0.5, 0 if is_false_first else 1
    split_kind = "multi-way" if feature.kind == "continuous" else feature.kind
    _raise_not_representable(f"it has a {split_kind} split on {feature.name!r}")


def _raise_not_representable(reason: str) -> NoReturn:
    raise AttributeError(
        f"This estimator has no tree_, because scikit-learn's format can't represent its tree: "
        f"{reason}. Use model_.to_text(), model_.to_svg(), model_.to_dot(), model_.shap_values(X) "
        "or model_.root."
    )
