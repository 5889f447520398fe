"""Infers the task, and encodes the target as class indices or numbers."""

from typing import Any, NamedTuple

import numpy as np

from hunt_rs._limits import MAX_CLASSES, MAX_MAGNITUDE
from hunt_rs._messages import (
    emit_warning,
    format_count,
    format_target_label,
    format_value,
    format_values,
)
from hunt_rs._schema import NUMBER_TYPES, FeatureSpec, build_class_array

from .alignment import LabeledTable
from .column import Array, Column, Floats, find_maximum, find_minimum
from .diagnostics import check_labels, check_numeric_text, check_thousands_separator
from .encoding import ColumnEncoder, encode_levels
from .inference import sort_levels
from .rank_encoding import convert_to_floats

_MAX_INFERRED_CLASSES = 20
_SAMPLE_ROW_COUNT = 200  # A regression target nearly always has 21 values within this many rows.


class EncodedTarget(NamedTuple):
    spec: FeatureSpec
    #: None for regression.
    classes: Array | None
    #: Class indices as uint16, or numbers as float64.
    values: Array


def encode_training_target(data: LabeledTable, task: str | None, y: Any) -> EncodedTarget:
    """`y` is the user's argument, whose dtype the classes keep."""
    column, name, label = data.target, data.target_name, format_target_label(data.target_name)
    if task is None:
        column, task = _infer_task(column, label)
        if task == "regression":
            check_thousands_separator(column.values, name, "target")
    if task == "regression":
        spec = FeatureSpec(name, "continuous", "float")
        return EncodedTarget(spec, None, _read_numbers(column, label))
    column = column.dictionary_encode()
    spec = _infer_class_spec(column, name)
    if isinstance(y, np.ndarray) and y.dtype.kind in "USMm":
        dtype = y.dtype
    else:
        dtype = np.dtype(object) if column.unit else column.values.dtype
    class_indices = encode_levels(spec, column).astype(np.uint16, copy=False)
    return EncodedTarget(spec, build_class_array(spec.levels, dtype), class_indices)


def encode_new_target(column: Column, spec: FeatureSpec) -> Floats:
    """Numbers, or a fitted tree's class indices with -1 for an unseen label."""
    label = format_target_label(spec.name)
    if spec.kind == "continuous":
        return _read_numbers(column, label)
    unseen_notes: list[str] = []
    encoder = ColumnEncoder(spec._replace(name=spec.name or "y"), label)
    codes = encoder.encode_column(column, unseen_notes).astype(np.float64)
    if unseen_notes:
        emit_warning(
            f"Some labels were never seen in training, and count as errors: {unseen_notes[0]}."
        )
    return np.where(codes < len(spec.levels), codes, -1.0)


def read_as_floats(column: Column) -> Floats:
    """Each row of a numeric column as float64, with NaN for a missing value."""
    values = convert_to_floats(column.values) if column.values.dtype.kind == "O" else column.values
    return np.ascontiguousarray(column.expand_to_rows(values), np.float64)


def _infer_class_spec(column: Column, name: str) -> FeatureSpec:
    label = format_target_label(name)
    if len(column.values) > MAX_CLASSES:
        raise ValueError(
            f"{label} has {len(column.values):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Group the rare ones, or if they are amounts, set task='regression'."
        )
    if column.value_type == "mixed":
        values = format_values(column.get_comparison_keys())
        raise TypeError(f"{label} mixes text and numbers: {values}. Use one type.")
    if column.value_type in ("float", "decimal"):
        _read_numbers(column._replace(codes=None), label)
    levels = sort_levels(column)
    if column.value_type == "text":
        check_labels(column, name)
    unit, timezone = column.unit, column.timezone
    return FeatureSpec(name, "nominal", column.value_type, False, levels, unit, timezone)


def _infer_task(column: Column, label: str) -> tuple[Column, str]:
    """The column, dictionary-encoded if the inference needed that, and the task."""
    if column.unit and not column.is_categorical:
        raise TypeError(
            f"{label} contains {column.value_type}s. Convert them to numbers for regression, "
            "or set task='classification'."
        )
    if column.is_categorical or column.value_type in ("text", "mixed", "boolean"):
        if not _has_class_numbers(column):
            check_numeric_text(column, label, "pass task='classification'")
        return column, "classification"
    if column.value_type != "integer":
        numbers = _read_numbers(column, label)
        has_many_values = len(set(numbers[:_SAMPLE_ROW_COUNT].tolist())) > _MAX_INFERRED_CLASSES
        if has_many_values or (numbers != np.floor(numbers)).any():
            return column, "regression"
    return _infer_whole_number_task(column, label)


def _has_class_numbers(column: Column) -> bool:
    """Whether the labels are the strings "0", "1"... or "1", "2"..., with none skipped."""
    if column.value_type != "text" or len(column.values) <= _MAX_INFERRED_CLASSES:
        return False
    labels = set(column.values.tolist())
    start = 0 if "0" in labels else 1
    return all(str(number) in labels for number in range(start, start + len(labels)))


def _infer_whole_number_task(column: Column, label: str) -> tuple[Column, str]:
    encoded = column.dictionary_encode()
    values = set(encoded.values.tolist())
    count, low, high = len(values), min(values), max(values)
    is_consecutive = high - low == count - 1
    # Classes repeat, unless the table is a toy example.
    has_repeats = 2 * count <= column.row_count or count < (10 if is_consecutive else 5)
    if count <= _MAX_INFERRED_CLASSES and has_repeats:
        return encoded, "classification"
    if column.value_type != "integer":
        return column, "regression"
    description = (
        f"{label} has {count:,} distinct integers, from {low} to {high}, in "
        f"{column.row_count:,} rows, which could be classes or amounts."
    )
    remedy = "Set task='classification' or task='regression'."
    if not (is_consecutive and low == 0):
        raise ValueError(f"{description} {remedy}")
    emit_warning(f"{description} They are treated as classes. {remedy}")
    return encoded, "classification"


def _read_numbers(column: Column, label: str) -> Floats:
    if column.value_type not in NUMBER_TYPES and column.row_count:
        raise TypeError(
            f"{label} contains {column.value_type} values, such as "
            f"{format_value(column.to_list()[0])}, but regression needs numbers. "
            "Convert them, or set task='classification'."
        )
    numbers = read_as_floats(column)
    if len(numbers) and max(-find_minimum(numbers), find_maximum(numbers)) > MAX_MAGNITUDE:
        invalid = numbers[np.abs(numbers) > MAX_MAGNITUDE]
        raise ValueError(
            f"{label} is infinite or beyond {MAX_MAGNITUDE:g} in "
            f"{format_count(len(invalid), 'row')} ({format_value(invalid[0])}). "
            "Drop those rows, or rescale the target."
        )
    return numbers
