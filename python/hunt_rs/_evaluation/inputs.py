"""Reads the arguments of `evaluate_leaves`."""

from typing import Any, NamedTuple

import numpy as np

from hunt_rs._data.alignment import LabeledTable, read_labeled_table
from hunt_rs._data.column import Array, Column, Floats, make_empty_column
from hunt_rs._data.readers.open import open_table
from hunt_rs._data.readers.table import Table
from hunt_rs._data.target import encode_new_target
from hunt_rs._data.weights import read_sample_weights
from hunt_rs._schema import FeatureSpec

_MAX_WEIGHT = 1e15


class EvaluationInput(NamedTuple):
    table: Table
    target: Column | None
    #: Contiguous, and scaled if their squares or products could overflow or underflow.
    weights: Floats | None


def read_evaluation_input(X: Any, y: Any, sample_weight: Any) -> EvaluationInput:
    if y is None:
        table = open_table(X, is_predicting=True)
        data = LabeledTable(table, make_empty_column(0), "", table)
    else:
        data = read_labeled_table(X, y, is_predicting=True)
    if not data.table.row_count:
        raise ValueError("evaluate_leaves got X with 0 rows. Pass at least one.")
    weights = None
    if sample_weight is not None:
        weights = read_sample_weights(data, sample_weight)
        if not (max_weight := weights.max()):
            raise ValueError(
                "sample_weight is zero for every row. Give some row a positive weight."
            )
        if not 1 / _MAX_WEIGHT <= max_weight <= _MAX_WEIGHT:
            weights = weights / max_weight
        weights = np.require(weights, requirements=["C", "A"])
    return EvaluationInput(data.table, None if y is None else data.target, weights)


def encode_labels(column: Column, spec: FeatureSpec) -> tuple[Array, list[int]]:
    """A code for each row, and each code's class index, which is -1 for an unseen label.

    It uses the column's own codes or integers where it can. Mapping each row to its class index
    would take longer than routing it.
    """
    class_indices = {} if spec.unit or column.unit else spec.build_level_codes()
    if column.codes is None and column.values.dtype.kind in "biu":
        low, high = int(column.values.min()), int(column.values.max())
        if low >= 0 and high <= len(class_indices):
            indices = [class_indices.get(value, -1) for value in range(high + 1)]
            if -1 not in indices[low:]:
                return column.values, indices
    column = column.dictionary_encode()
    assert column.codes is not None
    indices = [class_indices.get(key, -1) for key in column.get_comparison_keys()]
    if -1 not in indices:
        return column.codes, indices
    # This raises for labels of another type, and warns of unseen ones.
    return encode_new_target(column, spec).astype(np.int32) + 1, [*range(-1, len(spec.levels))]
