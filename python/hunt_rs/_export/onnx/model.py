"""The model's three stages: encode the inputs, find each row's leaf, and gather its outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hunt_rs import _core
from hunt_rs._export.representable import (
    UnrepresentableError,
    add_export_context,
    check_int64,
    check_text,
)
from hunt_rs._model.view import TreeView
from hunt_rs._schema import FeatureSpec

from .ensemble import add_leaf_search
from .graph import GraphBuilder, ModelProto
from .inputs import add_encoded_input, add_raw_input

# A protocol buffer is limited to 2 GiB, including the tree's nodes.
_MAX_PROBABILITY_COUNT = 200_000_000


def build_model(view: TreeView) -> ModelProto:
    graph = GraphBuilder({feature.name for feature in view.features})
    leaf_id = _add_leaf_id(graph, view)
    if view.labels:
        _add_classification_outputs(graph, view, leaf_id)
    else:
        prediction = graph.add_operator("Gather", view.predictions, leaf_id)
        graph.add_output("prediction", prediction, view.predictions.dtype)
    graph.add_output("leaf", leaf_id, np.dtype(np.int64))
    return graph.build_model(_core.__version__)


def _add_leaf_id(graph: GraphBuilder, view: TreeView) -> str:
    if not view.used_features:
        # A root-only tree reads no values, but it needs an input for the row count.
        with add_export_context("ONNX", f"column {view.features[0].name!r}"):
            shape = graph.add_operator("Shape", add_raw_input(graph, view.features[0]))
        return graph.add_operator("Expand", np.int64(0), shape)
    feature_tensors = {}
    for index in view.used_features:
        feature = view.features[index]
        with add_export_context("ONNX", f"column {feature.name!r}"):
            feature_tensors[index] = add_encoded_input(graph, feature)
    return add_leaf_search(graph, view, feature_tensors)


def _add_classification_outputs(graph: GraphBuilder, view: TreeView, leaf_id: str) -> None:
    with add_export_context("ONNX", "the class labels"):
        labels = _build_label_array(view.schema.target)
    if len(view.leaf_ids) * len(labels) > _MAX_PROBABILITY_COUNT:
        raise ValueError(
            f"The tree has {len(view.leaf_ids):,} leaves and {len(labels):,} classes, but an ONNX "
            f"model is limited to {_MAX_PROBABILITY_COUNT:,} probabilities. Prune the tree."
        )
    class_index = graph.add_operator("Gather", view.predictions.astype(np.int64), leaf_id)
    graph.add_output("prediction", graph.add_operator("Gather", labels, class_index), labels.dtype)
    leaf_indices = np.cumsum(view.child_counts == 0, dtype=np.int64) - 1
    leaf_index = graph.add_operator("Gather", leaf_indices, leaf_id)
    probabilities = view.compute_values(view.leaf_ids.tolist())
    proba = graph.add_operator("Gather", probabilities, leaf_index)
    graph.add_output("proba", proba, probabilities.dtype, len(labels))


def _build_label_array(target: FeatureSpec) -> NDArray[Any]:
    if target.value_type == "text":
        return np.array([check_text(label) for label in target.levels], dtype=object)
    if target.value_type == "integer":
        return np.array([check_int64(label) for label in target.levels], dtype=np.int64)
    if target.value_type in ("boolean", "float"):
        return np.array(target.levels)
    raise UnrepresentableError(
        f"it has no {target.value_type} type. Convert the labels to text and refit"
    )
