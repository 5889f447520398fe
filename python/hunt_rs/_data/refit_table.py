"""Encodes new rows for growing part of a fitted tree, in the codes and units of its schema."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from hunt_rs._messages import emit_warning, format_column_label, format_value
from hunt_rs._schema import FeatureSpec, Schema
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT, decode_ticks

from .column import Array, Column, is_core_readable, make_object_array
from .encoding import ColumnEncoder
from .inference import sort_levels
from .rank_encoding import encode_ranks
from .readers.table import Table
from .table_encoder import TableEncoder
from .threshold_steps import quantize_table
from .training_table import EncodedTable

_LEVEL_TYPES: dict[str, Any] = {"boolean": bool, "integer": int, "float": float, "decimal": Decimal}


def encode_refit_table(
    schema: Schema, table: Table, row_indices: Array, indices: Sequence[int]
) -> EncodedTable:
    """The features `indices` of these rows of `table`.

    A nominal feature gains its new categories as further levels, so existing codes stay valid.
    A rank-encoded feature starts with no thresholds.
    """
    features = [schema.features[index] for index in indices]
    usable_indices = [index for index in indices if is_usable_feature(schema.features[index])]
    positions = TableEncoder(schema, usable_indices).find_columns(table)
    column_indices = dict(zip(usable_indices, positions, strict=True))
    is_whole = len(indices) == table.column_count
    matrix = table.matrix if table.matrix is not None and is_core_readable(table.matrix) else None
    table = table.select_rows(row_indices)
    # The numeric columns of a matrix need no encoding, so the others are replaced within it.
    is_replaced = [not _is_numeric(feature) for feature in features]
    if not is_whole or (table.sparse is None and (matrix is None or any(is_replaced))):
        is_replaced = [True] * len(features)
    columns, values_by_rank, unseen_notes = {}, {}, list[str]()
    for offset in np.flatnonzero(is_replaced).tolist():
        if indices[offset] not in column_indices:
            columns[offset] = np.zeros(table.row_count, np.uint8)
            continue
        [column] = table.read_columns([column_indices[indices[offset]]])
        if features[offset].thresholds is None:
            features[offset] = _append_new_levels(features[offset], column)
            columns[offset] = _make_encoder(features[offset]).encode_column(column, unseen_notes)
        else:
            features[offset] = features[offset]._replace(thresholds=())
            column = convert_to_exact_column(features[offset], column, math.ceil)
            columns[offset], values_by_rank[offset] = encode_ranks(column)
    if unseen_notes:
        emit_warning(f"Some values were never seen in training: {'; '.join(unseen_notes)}.")
    if len(columns) == len(features):
        blocks = list(columns.values())
    elif matrix is not None:
        blocks = [matrix.take(row_indices, axis=0)]
    else:
        blocks = [_build_sparse_block(table, columns)]
    kinds = "".join([feature.kind[0] for feature in features])
    encoded = EncodedTable(tuple(features), blocks, kinds, values_by_rank)
    has_steps = any(feature.threshold_step is not None for feature in features)
    return quantize_table(encoded) if has_steps else encoded


def is_usable_feature(feature: FeatureSpec) -> bool:
    """False for an identifier, and for a column that had no values in training."""
    return feature.value_type != "empty" and (feature.kind == "continuous" or bool(feature.levels))


def convert_to_exact_column(feature: FeatureSpec, column: Column, round_value: Any) -> Column:
    """`column` in the type and unit of a rank-encoded feature's thresholds.

    `round_value` rounds a value that lies between two of that type.
    """
    if (column.value_type, column.unit) == (feature.value_type, feature.unit) and (
        not column.timezone
    ) == (not feature.timezone):
        return column
    _make_encoder(feature).encode_column(column, [])  # Raises if the type is incompatible.
    column = column.dictionary_encode()
    keys = column.get_comparison_keys()
    if feature.unit:
        tick = NANOSECONDS_PER_UNIT[feature.unit]
        values = [round_value(Fraction(key, tick)) for key in keys]
    elif feature.value_type == "decimal":
        values = [Decimal(str(+key)) for key in keys]
    elif all(map(math.isfinite, keys)):
        values = list(map(round_value, keys))
    else:
        raise ValueError(
            f"{format_column_label(feature.name)} has an infinite value, but the tree was fitted "
            "on integers. Replace that value with null."
        )
    return column._replace(values=make_object_array(values))


def _is_numeric(feature: FeatureSpec) -> bool:
    is_plain = feature.kind == "continuous" and feature.thresholds is None
    return is_plain and is_usable_feature(feature)


def _make_encoder(feature: FeatureSpec) -> ColumnEncoder:
    return ColumnEncoder(feature, format_column_label(feature.name))


def _append_new_levels(feature: FeatureSpec, column: Column) -> FeatureSpec:
    if feature.kind != "nominal":
        return feature
    codes = _make_encoder(feature).encode_column(column, [])
    unseen = column.take_rows(np.flatnonzero(codes == len(feature.levels))).dictionary_encode()
    if not unseen.row_count:
        return feature
    keys = sorted(unseen.get_comparison_keys()) if feature.unit else sort_levels(unseen)
    return feature._replace(levels=(*feature.levels, *(_convert_level(feature, k) for k in keys)))


def _convert_level(feature: FeatureSpec, key: Any) -> Any:
    """A new category in the type of the feature's levels, which the model file requires."""
    if feature.unit:
        ticks, remainder = divmod(key, NANOSECONDS_PER_UNIT[feature.unit])
        if not remainder:
            return decode_ticks(ticks, feature.value_type, feature.unit, feature.timezone)
    elif feature.value_type not in _LEVEL_TYPES:
        return key
    elif math.isfinite(key) and (level := _LEVEL_TYPES[feature.value_type](key)) == key:
        return level
    raise TypeError(
        f"{format_column_label(feature.name)} has the new category {format_value(key)}, which "
        f"isn't a value of the training column's type, {feature.value_type}. Convert the column."
    )


def _build_sparse_block(table: Table, columns: dict[int, Array]) -> Any:
    from .readers.sparse import replace_columns, to_core_block

    assert table.sparse is not None
    csc = table.sparse.csc[table.row_indices].sorted_indices()
    return to_core_block(replace_columns(csc, columns))
