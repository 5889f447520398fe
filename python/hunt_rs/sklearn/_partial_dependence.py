"""Partial dependence by weighted tree traversal, which is scikit-learn's `method="recursion"`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hunt_rs._model.view import Split, TreeView
from hunt_rs._schema import FeatureSpec


def compute_partial_dependence(
    view: TreeView, grid_columns: dict[int, NDArray[Any]], point_count: int
) -> NDArray[np.float64]:
    """The mean prediction at each grid point. `grid_columns` has the points' values by feature.

    A split on any other feature divides a point between its children, by their training weight.
    """
    means = np.zeros(point_count)
    stack = [(0, np.ones(point_count))]
    while stack:
        node_id, fractions = stack.pop()
        split, children = view.splits[node_id], view.get_children(node_id)
        if split is None or not view.weights[node_id]:
            means += fractions * view.predictions[node_id]
        elif split.feature in grid_columns:
            values = grid_columns[split.feature]
            branches = _get_branches(split, view.features[split.feature], values)
            stack += [
                (child, fractions * (branches == index)) for index, child in enumerate(children)
            ]
        else:
            weights = view.weights[children]
            stack += zip(children, np.outer(weights / weights.sum(), fractions), strict=True)
    return means


def _get_branches(split: Split, feature: FeatureSpec, values: NDArray[Any]) -> NDArray[np.intp]:
    if feature.kind != "continuous" or feature.unit:
        raise ValueError(
            f'method="recursion" needs a continuous numeric feature, but {feature.name!r} is '
            f'{feature.kind} with {feature.value_type} values. Use method="brute".'
        )
    thresholds = [float(feature.decode_threshold(raw)) for raw in split.thresholds]
    values = values.astype(np.float64)
    return np.where(np.isnan(values), split.missing_branch, np.searchsorted(thresholds, values))
