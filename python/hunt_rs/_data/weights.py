"""Validates `sample_weight` and `class_weight`, and combines them into a weight for each row."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from hunt_rs._limits import MAX_WEIGHT
from hunt_rs._messages import format_value, format_values
from hunt_rs._schema import NUMBER_TYPES

from .alignment import LabeledTable, read_row_argument
from .column import Column, Floats, find_maximum, find_minimum
from .readers.columns import is_column
from .readers.objects import read_sequence
from .target import EncodedTarget, read_as_floats


def compute_row_weights(
    data: LabeledTable, target: EncodedTarget, sample_weight: Any, class_weight: Any
) -> Floats | None:
    """Each row's sample weight times its class's weight. None if both arguments are None."""
    if sample_weight is None and class_weight is None:
        return None
    weights = None if sample_weight is None else read_sample_weights(data, sample_weight)
    if class_weight is not None:
        by_class = compute_class_weights(target, class_weight).take(target.values)
        with np.errstate(over="ignore"):
            weights = by_class if weights is None else weights * by_class
        _check_weights(weights, "class_weight")
    assert weights is not None
    if find_maximum(weights) < sys.float_info.min:
        arguments = {"sample_weight": sample_weight, "class_weight": class_weight}
        names = " times ".join(name for name, value in arguments.items() if value is not None)
        raise ValueError(f"{names} is zero for every row. Give some row a weight above zero.")
    return weights


def read_sample_weights(data: LabeledTable, sample_weight: Any) -> Floats:
    """The weight of each row of `data.table`."""
    if isinstance(sample_weight, (int, float, np.number)):
        sample_weight = np.full(data.input_table.row_count, sample_weight)
    if not is_column(sample_weight):
        raise TypeError(
            f"sample_weight is {format_value(sample_weight)}. Pass a number for each row."
        )
    column, _ = read_row_argument(data, sample_weight, "sample_weight")
    return _read_weights(column, "sample_weight")


def compute_class_weights(target: EncodedTarget, class_weight: Any) -> Floats:
    """The weight of each class."""
    if target.classes is None:
        raise ValueError(
            "class_weight is for classification, but the task is regression. "
            "Use sample_weight, or set task='classification'."
        )
    levels = target.spec.levels
    if isinstance(class_weight, str) and class_weight == "balanced":
        return len(target.values) / (len(levels) * np.bincount(target.values).astype(np.float64))
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight is {format_value(class_weight)}. Use 'balanced', or a dict by class."
        )
    values = _read_weights(read_sequence(class_weight.values(), "class_weight"), "class_weight")
    codes = target.spec.build_level_codes()
    keys = [read_sequence([key], "class_weight").get_comparison_keys() for key in class_weight]
    indices = [codes.get(key[0], -1) if key else -1 for key in keys]
    unknown = [key for key, index in zip(class_weight, indices, strict=True) if index < 0]
    # A fold may lack a rare class. But an unknown key beside an unweighted class is a misspelling.
    if unknown and len(indices) - len(unknown) < len(levels):
        raise ValueError(
            f"class_weight has {format_values(unknown)}, but the classes are "
            f"{format_values(levels, 10)}. Use those as its keys."
        )
    weights = np.ones(len(levels))
    for index, value in zip(indices, values, strict=True):
        if index >= 0:
            weights[index] = value
    return weights


def _read_weights(column: Column, label: str) -> Floats:
    if column.value_type not in (*NUMBER_TYPES, "empty"):
        raise TypeError(f"{label} contains {column.value_type} values. Pass numbers.")
    weights = read_as_floats(column)
    _check_weights(weights, label)
    return weights


def _check_weights(weights: Floats, label: str) -> None:
    if len(weights) and not (find_minimum(weights) >= 0 and find_maximum(weights) <= MAX_WEIGHT):
        invalid = weights[~((weights >= 0) & (weights <= MAX_WEIGHT))]
        raise ValueError(
            f"{label} gives the weight {format_value(invalid[0])}. Weights can't be negative, "
            f"missing (NaN), infinite or above {MAX_WEIGHT:g}: fix or drop those "
            f"({len(invalid):,})."
        )
