"""Validates the options `cost_matrix` and `monotonic_cst`, and encodes them for the core."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hunt_rs._core import MAX_COST_CLASSES
from hunt_rs._messages import format_missing_column_error, format_value, format_values
from hunt_rs._schema import FeatureSpec

from .readers.columns import is_column
from .readers.objects import read_sequence
from .target import EncodedTarget
from .training_table import EncodedTable
from .weights import compute_class_weights

_MAX_COST = 1e100


def encode_policy(
    options: Mapping[str, Any], table: EncodedTable, target: EncodedTarget
) -> tuple[EncodedTable, dict[str, Any]]:
    """The table, and the core's option "policy": the costs, class weights and constraints."""
    policy: dict[str, Any] = {}
    if "class_weight" in options:
        policy["class_weights"] = compute_class_weights(target, options["class_weight"]).tolist()
    if "cost_matrix" in options:
        entries = _encode_cost_matrix(options["cost_matrix"], target.spec)
        policy["cost_matrix"] = len(target.spec.levels), entries
    if "positive_class" in options:
        policy["positive_class"] = _encode_positive_class(options["positive_class"], target.spec)
    if "monotonic_cst" in options:
        policy["monotonic"], features = _encode_directions(
            options["monotonic_cst"], table.features, target.spec
        )
        table = table._replace(features=features, kinds="".join(f.kind[0] for f in features))
    return table, policy


def _encode_positive_class(label: Any, target: FeatureSpec) -> int:
    subject = f"positive_class is {format_value(label)}"
    if target.kind == "continuous":
        raise ValueError(
            f"{subject}, but the task is regression. Remove it, or set task='classification'."
        )
    index = find_level_code(target.build_level_codes(), label, "positive_class")
    if index is None:
        classes = format_values(target.levels, 10)
        raise ValueError(f"{subject}, but the classes are {classes}. Use one of those.")
    return index


def _encode_cost_matrix(cost_matrix: Any, target: FeatureSpec) -> list[tuple[int, int, float]]:
    """(actual class index, predicted class index, cost) for each entry of the option."""
    if target.kind == "continuous":
        raise ValueError(
            "cost_matrix is for classification, but the task is regression. "
            "Remove it, or set task='classification'."
        )
    if len(target.levels) > MAX_COST_CLASSES:
        raise ValueError(
            f"cost_matrix supports up to {MAX_COST_CLASSES:,} classes, but the target has "
            f"{len(target.levels):,}. Use class_weight instead."
        )
    if not isinstance(cost_matrix, Mapping):
        raise TypeError(
            f"cost_matrix is {format_value(cost_matrix)}. Pass a dict, such as "
            "{(actual, predicted): 5}."
        )
    codes, entries = target.build_level_codes(), []
    for key, cost in cost_matrix.items():
        if not isinstance(key, tuple) or len(key) != 2:
            raise ValueError(
                f"cost_matrix has the key {format_value(key)}. Use pairs, (actual, predicted)."
            )
        actual, predicted = (find_level_code(codes, label, "cost_matrix") for label in key)
        if actual is None or predicted is None:
            raise ValueError(
                f"cost_matrix has the key {format_value(key)}, but the classes are "
                f"{format_values(target.levels, 10)}. Use pairs of those."
            )
        if not is_number(cost) or not 0 <= float(cost) <= _MAX_COST:
            raise (ValueError if is_number(cost) else TypeError)(
                f"cost_matrix[{format_value(key)}] is {format_value(cost)}. Use a number from 0 to "
                f"{_MAX_COST:g}. To express a profit, add one constant to every cost."
            )
        entries.append((actual, predicted, float(cost)))
    return entries


def _encode_directions(
    monotonic_cst: Any, features: tuple[FeatureSpec, ...], target: FeatureSpec
) -> tuple[list[int], tuple[FeatureSpec, ...]]:
    """Each feature's direction, and the features. A constrained boolean becomes ordinal."""
    if isinstance(monotonic_cst, Mapping):
        by_index = index_by_feature(monotonic_cst, features, "monotonic_cst")
    elif not is_column(monotonic_cst):
        raise TypeError(
            f"monotonic_cst is {format_value(monotonic_cst)}. Pass a dict, such as "
            "{'debt': 1}, or one value for each feature."
        )
    elif len(by_index := dict(enumerate(monotonic_cst))) != len(features):
        raise ValueError(
            f"monotonic_cst has shape ({len(by_index)},), but X has {len(features)} features. "
            "Pass one value for each feature, or a dict by name."
        )
    directions, updated_features = [0] * len(features), list(features)
    for index, direction in by_index.items():
        feature = features[index]
        if not is_number(direction) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst is {format_value(direction)} for {feature.name!r}. Use 1 "
                "(increasing), -1 (decreasing) or 0 (no constraint)."
            )
        directions[index] = int(direction)
        if not direction or feature.kind != "nominal" or not feature.levels:
            continue
        if feature.value_type != "boolean":
            raise ValueError(
                f"monotonic_cst constrains {feature.name!r}, which is nominal and so has no order. "
                f"List its levels in order, with types={{{feature.name!r}: [...]}}."
            )
        updated_features[index] = feature._replace(kind="ordinal")
    if any(directions) and len(target.levels) > 2:
        raise ValueError(
            "monotonic_cst needs regression or two classes, but the target has "
            f"{len(target.levels):,} classes. Remove it, or group the classes into two."
        )
    return directions if any(directions) else [], tuple(updated_features)


def index_by_feature(
    values: Mapping[Any, Any], features: Sequence[FeatureSpec], parameter: str
) -> dict[int, Any]:
    """Replaces each key of `values`, a feature's name or position, with the feature's index."""
    indices = {feature.name: index for index, feature in enumerate(features)}
    by_index = {}
    for key, value in values.items():
        index = indices.get(str(key))
        if index is None:
            if not isinstance(key, int | np.integer) or isinstance(key, bool):
                subject = f"{parameter} names"
                raise ValueError(format_missing_column_error(subject, [str(key)], list(indices)))
            if not 0 <= (index := int(key)) < len(features):
                raise ValueError(
                    f"{parameter} has the position {key}. Use 0 to {len(features) - 1}, or a name."
                )
        if index in by_index:
            raise ValueError(
                f"{parameter} has the feature {features[index].name!r} twice. Keep one."
            )
        by_index[index] = value
    return by_index


def find_level_code(codes: Mapping[Any, int], value: Any, label: str) -> int | None:
    """The code of `value` in the result of `FeatureSpec.build_level_codes`, if it has one."""
    keys = read_sequence([value], label).get_comparison_keys()
    return codes.get(keys[0]) if keys else None


def is_number(value: Any) -> bool:
    # `Real` includes the first three, but testing an abstract class is several times slower.
    return isinstance(value, (int, float, np.integer, Real, Decimal)) and not isinstance(
        value, bool
    )
