"""Matches the columns of new tables to a fitted tree's features, and encodes them."""

from collections.abc import Sequence
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from hunt_rs import _core
from hunt_rs._messages import (
    emit_warning,
    format_column_label,
    format_count,
    format_missing_column_error,
)
from hunt_rs._schema import Schema

from .alignment import read_labeled_table
from .column import Array, Column, Floats, encode_booleans, has_nan, is_plain_array
from .diagnostics import check_null_columns, check_thousands_separator
from .encoding import ColumnEncoder
from .readers.numbers import NumberArrays
from .readers.open import open_row, open_table
from .readers.table import Table
from .row_encoder import RowEncoder
from .target import encode_new_target
from .weights import read_sample_weights

if TYPE_CHECKING:
    from .readers.sparse import SparseMatrix

_MIN_DIAGNOSED_ROWS = 20  # In fewer rows, a suspicious column may be chance.


class TableEncoder:
    """Encodes the features `used_features`, which are ascending indices into `schema.features`."""

    def __init__(self, schema: Schema, used_features: Sequence[int]) -> None:
        self._schema = schema
        self._used_features = used_features
        features = {index: schema.features[index] for index in used_features}
        self._used_names = [feature.name for feature in features.values()]
        # The features whose numbers the core takes without encoding.
        self._numeric_features = {
            index
            for index, f in features.items()
            if f.kind == "continuous" and f.thresholds is None
        }
        # Those, and the features whose codes equal their boolean values.
        self._numeric_or_boolean_features = self._numeric_features | {
            index for index, f in features.items() if f.levels == (False, True)
        }
        self._complete_features = [index for index, f in features.items() if not f.had_missing]

    def encode_input(self, X: Any) -> tuple[list[Array], int]:
        """The core's blocks for `X`, and its row count. Warns once of unseen categories."""
        table = open_table(X, is_predicting=True)
        return self.encode_table(table), table.row_count

    def encode_labeled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[list[Array], Floats, Floats | None]:
        """The blocks, the target (numbers, or class indices with -1 if unseen) and any weights.

        `y` may name a column of `X`. Empty rows and totals are excluded, as in training.
        """
        data = read_labeled_table(X, y, is_predicting=True)
        target = encode_new_target(data.target, self._schema.target)
        weights = None if sample_weight is None else read_sample_weights(data, sample_weight)
        return self.encode_table(data.table), target, weights

    def encode_row(self, row: Any) -> tuple[list[float], list[Any]]:
        """One row's used features: encoded for `route_row`, and as Python values or None.

        `row` is a dict, a flat sequence, a pandas Series, or any table with one row.
        """
        table = open_row(row)
        columns = table.read_columns(self.find_columns(table))
        blocks = self._encode_columns(self._used_features, columns)
        return [float(block[0]) for block in blocks], [column.to_list()[0] for column in columns]

    def encode_table(self, table: Table) -> list[Array]:
        if table.row_count == 0 and table.column_count == 0:
            return [np.empty(0) for _ in self._used_features]
        if table.sparse is not None:
            return [self._encode_sparse(table, table.sparse)]
        matrix = table.matrix
        if (
            matrix is not None
            and is_plain_array(matrix)
            and not self._list_encoded_features(matrix.dtype)
        ):
            return [self._encode_matrix(table, matrix)]
        indices = dict(zip(self._used_features, self.find_columns(table), strict=True))
        features = sorted(self._numeric_or_boolean_features)
        arrays = table.read_numbers([indices[feature] for feature in features])
        if isinstance(arrays, np.ndarray) and self._is_clean_matrix(arrays.T):
            return [arrays.T]
        blocks = self._select_blocks(features, arrays)
        if table.row_labels is not None and table.row_indices is None:
            blocks |= self._reuse_pandas_codes(table, indices)
        remaining = [feature for feature in self._used_features if feature not in blocks]
        if remaining:
            columns = table.read_columns([indices[feature] for feature in remaining])
            blocks.update(zip(remaining, self._encode_columns(remaining, columns), strict=True))
        if table.row_count >= _MIN_DIAGNOSED_ROWS:
            self._check_blocks(blocks)
        return [blocks[feature] for feature in self._used_features]

    def find_columns(self, table: Table) -> Sequence[int]:
        """The index in `table` of each used feature."""
        if table.names is not None and table.names == self._feature_names:
            return self._used_features
        indices = {name: index for index, name in enumerate(table.names or ())}
        # A table with all of x0, x1... uses the names that were generated for an array's columns.
        is_by_name = self._schema.has_names or all(f.name in indices for f in self._schema.features)
        if table.names is None or not is_by_name:
            self._check_column_count(table)
            return self._used_features
        absent = [name for name in self._used_names if name not in indices]
        if absent:
            raise ValueError(format_missing_column_error("The tree needs", absent, table.names))
        return [indices[name] for name in self._used_names]

    @cached_property
    def row_encoder(self) -> RowEncoder:
        return RowEncoder(self._schema, self._column_encoders)

    @cached_property
    def _feature_names(self) -> list[str]:
        return [feature.name for feature in self._schema.features]

    @cached_property
    def _integer_features(self) -> list[int]:
        features = self._schema.features
        return [i for i in sorted(self._numeric_features) if features[i].value_type == "integer"]

    @cached_property
    def _column_encoders(self) -> dict[int, ColumnEncoder]:
        return {
            index: ColumnEncoder(self._schema.features[index], format_column_label(name))
            for index, name in zip(self._used_features, self._used_names, strict=True)
        }

    def _list_encoded_features(self, dtype: np.dtype[Any]) -> list[int]:
        """The used features for which values of `dtype` need a `ColumnEncoder`."""
        unencoded = (
            self._numeric_or_boolean_features if dtype.kind == "b" else self._numeric_features
        )
        if len(unencoded) == len(self._used_features):
            return []
        return [feature for feature in self._used_features if feature not in unencoded]

    def _is_clean_matrix(self, matrix: Array) -> bool:
        """Whether a matrix of `_numeric_or_boolean_features` needs no encoding or diagnostic."""
        if matrix.dtype.kind == "b" or self._list_encoded_features(matrix.dtype):
            return False
        return matrix.dtype.kind != "f" or not (self._integer_features or has_nan(matrix[:1]))

    def _select_blocks(self, features: list[int], arrays: NumberArrays) -> dict[int, Array]:
        """By feature, the arrays that need no `ColumnEncoder`."""
        blocks = {}
        for feature, array in zip(features, arrays, strict=True):
            if array is None:
                continue
            if array.dtype.kind == "b":
                blocks[feature] = encode_booleans(array)
            elif feature in self._numeric_features:
                blocks[feature] = array
        return blocks

    def _reuse_pandas_codes(self, table: Table, indices: dict[int, int]) -> dict[int, Array]:
        """By feature, the codes of each categorical that needs no `Column`."""
        from pandas import Categorical

        blocks = {}
        for feature in self._list_encoded_features(np.dtype(float)):
            source = table.get_source(indices[feature])
            if type(source) is Categorical:
                codes = self._column_encoders[feature].reuse_codes(source)
                if codes is not None:
                    blocks[feature] = codes
        return blocks

    def _encode_matrix(self, table: Table, matrix: Array) -> Array:
        self._check_column_count(table)
        if matrix.dtype.kind == "b":
            return encode_booleans(matrix)
        if table.row_count >= _MIN_DIAGNOSED_ROWS:
            get_value = matrix.item
            nulls = [index for index in self._complete_features if isnan(get_value(0, index))]
            self._check_null_columns({index: matrix[:, index] for index in nulls})
        return matrix

    def _encode_sparse(self, table: Table, matrix: SparseMatrix) -> Any:
        from .readers.sparse import replace_columns, to_core_block

        self._check_column_count(table)
        encoded = self._list_encoded_features(matrix.dtype)
        if encoded and np.isin(matrix.csc.data, (0, 1)).all():
            encoded = self._list_encoded_features(np.dtype(bool))
        if not encoded and table.row_indices is None:
            return matrix.get_prediction_block(len(self._used_features))
        columns = self._encode_columns(encoded, table.read_columns(encoded))
        csc = matrix.csc if table.row_indices is None else matrix.csc[table.row_indices]
        return to_core_block(replace_columns(csc, dict(zip(encoded, columns, strict=True))).tocsr())

    def _check_blocks(self, blocks: dict[int, Array]) -> None:
        """Applies the diagnostics to the encoded column of each feature."""
        self._check_null_columns(
            {f: blocks[f] for f in self._complete_features if isnan(blocks[f].item(0))}
        )
        for index in _core.find_misread_columns([blocks[f] for f in self._integer_features]):
            feature = self._integer_features[index]
            check_thousands_separator(
                blocks[feature], self._feature_names[feature], "integer feature"
            )

    def _check_null_columns(self, blocks: dict[int, Array]) -> None:
        if blocks:
            check_null_columns([self._feature_names[f] for f in blocks], list(blocks.values()))

    def _encode_columns(self, features: Sequence[int], columns: list[Column]) -> list[Array]:
        unseen_notes: list[str] = []
        blocks = [
            self._column_encoders[feature].encode_column(column, unseen_notes)
            for feature, column in zip(features, columns, strict=True)
        ]
        if unseen_notes:
            notes = "; column ".join(unseen_notes)
            emit_warning(f"Some values were never seen in training: column {notes}.")
        return blocks

    def _check_column_count(self, table: Table) -> None:
        if table.column_count != len(self._schema.features):
            raise ValueError(
                f"X has {format_count(table.column_count, 'column')}, but the tree was fitted on "
                f"{len(self._schema.features)}. Without names on both sides, columns match by "
                "position: pass the training columns, in their order."
            )
