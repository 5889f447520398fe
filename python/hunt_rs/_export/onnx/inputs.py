"""The inputs of an ONNX model, and the operators that convert them to the core's encoding."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hunt_rs._export.representable import (
    UnrepresentableError,
    check_int64,
    check_text,
    convert_to_float,
)
from hunt_rs._schema import FeatureSpec
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT, to_nanoseconds

from .graph import GraphBuilder

_MISSING_INTEGER = np.int64(-(2**63))  # NumPy's NaT
# A string tensor has no null. onnxruntime converts None, NaN and pandas.NA to these strings.
_STRINGIFIED_NULLS = ("None", "nan", "<NA>")


def add_raw_input(graph: GraphBuilder, feature: FeatureSpec) -> str:
    if not check_text(feature.name):
        raise UnrepresentableError("an input needs a non-empty name. Rename the column and refit")
    dtype = _get_input_dtype(feature)
    if dtype.kind == "O":
        description = f"text; missing is {_get_missing_markers(feature)[0]!r}"
    elif dtype.kind == "f":
        description = f"{feature.value_type}; missing is NaN"
    else:
        unit = f" in {feature.unit}" if feature.unit else ""
        epoch = " since 1970, UTC" if feature.value_type in ("date", "datetime") else ""
        description = f"{feature.value_type}{unit}{epoch}; missing is {_MISSING_INTEGER}"
    return graph.add_input(feature.name, dtype, description)


def add_encoded_input(graph: GraphBuilder, feature: FeatureSpec) -> str:
    """A feature's input as a float tensor of numbers, codes or ranks, with NaN for missing."""
    if feature.value_type == "mixed":
        raise UnrepresentableError(
            "an input can't mix text and numbers. Convert the column to text and refit"
        )
    tensor = add_raw_input(graph, feature)
    dtype = _get_input_dtype(feature)
    if feature.kind != "continuous":
        encoded = _add_category_codes(graph, tensor, feature, dtype)
    elif feature.thresholds is not None:
        encoded = _add_threshold_ranks(graph, tensor, _convert_values(feature.thresholds, dtype))
    else:
        return tensor
    if dtype.kind == "O":
        return encoded
    if dtype.kind == "f":
        is_missing = graph.add_operator("IsNaN", tensor)
    else:
        is_missing = graph.add_operator("Equal", tensor, _MISSING_INTEGER)
    return graph.add_operator("Where", is_missing, np.float64("nan"), encoded)


def get_code_offset(feature: FeatureSpec) -> int:
    """The graph's codes minus the core's. onnx.reference ends a set at a member that is 0."""
    return int(feature.kind == "nominal")


def _get_input_dtype(feature: FeatureSpec) -> np.dtype[Any]:
    if feature.value_type in ("text", "mixed"):
        return np.dtype(object)
    is_large_integer = feature.value_type == "integer" and (
        feature.thresholds is not None or any(abs(level) >= 2**53 for level in feature.levels)
    )
    return np.dtype(np.int64 if feature.unit or is_large_integer else np.float64)


def _convert_values(values: tuple[Any, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "O":
        return np.array([check_text(value) for value in values], dtype)
    if dtype.kind == "i":
        return np.array([check_int64(value) for value in values], dtype)
    return np.array(
        [value if float(value) == value else convert_to_float(value) for value in values], dtype
    )


def _get_missing_markers(feature: FeatureSpec) -> list[str]:
    """The strings that denote a missing value, the documented one first. None is a category."""
    levels = set(feature.levels)
    marker = ""
    while marker in levels:
        marker += "<missing>"
    return [marker, *(text for text in _STRINGIFIED_NULLS if text not in levels)]


def _add_category_codes(
    graph: GraphBuilder, tensor: str, feature: FeatureSpec, dtype: np.dtype[Any]
) -> str:
    levels = feature.levels
    if feature.unit:
        tick = NANOSECONDS_PER_UNIT[feature.unit]
        levels = tuple(to_nanoseconds(level) // tick for level in levels)
    markers = _get_missing_markers(feature) if dtype.kind == "O" else []
    offset = get_code_offset(feature)
    codes = [*range(offset, offset + len(levels)), *(math.nan for _ in markers)]
    unseen_code = math.nan if feature.kind == "ordinal" else offset + len(levels)
    keys = _convert_values((*levels, *markers), dtype)
    return graph.add_lookup(tensor, keys, codes, unseen_code)


def _add_threshold_ranks(graph: GraphBuilder, tensor: str, thresholds: NDArray[Any]) -> str:
    """The number of ascending `thresholds` below each element, by an unrolled binary search."""
    step_count = len(thresholds).bit_length()
    max_value = math.inf if thresholds.dtype.kind == "f" else 2**63 - 1
    padded = np.full(2**step_count, max_value, thresholds.dtype)
    padded[1 : len(thresholds) + 1] = thresholds
    padded_tensor = graph.add_constant(padded)
    rank = graph.add_constant(np.int64(0))
    for step in reversed(range(step_count)):
        next_rank = graph.add_operator("Add", rank, np.int64(2**step))
        threshold = graph.add_operator("Gather", padded_tensor, next_rank)
        is_above = graph.add_operator("Greater", tensor, threshold)
        rank = graph.add_operator("Where", is_above, next_rank, rank)
    return graph.add_cast(rank, np.float64)
