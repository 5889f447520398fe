"""Infers and encodes every feature of a training table."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hunt_rs import _core
from hunt_rs._schema import FeatureSpec

from .alignment import LabeledTable
from .column import Array, Column, encode_booleans, has_nan, is_plain_array
from .encoding import encode_training_column
from .inference import Declaration, get_source_type, infer_feature, is_continuous, parse_types
from .rank_encoding import is_exact_in_float64
from .readers.table import Table
from .text_patterns import find_identifier_names

if TYPE_CHECKING:
    from .readers.sparse import SparseMatrix

# As `FeatureSpec._make`, but with no Python frame for each column of a wide table.
_make_feature = partial(tuple.__new__, FeatureSpec)


class EncodedTable(NamedTuple):
    features: tuple[FeatureSpec, ...]
    blocks: list[Array]
    #: The first letter of each feature's kind, as the core takes them.
    kinds: str
    #: By the index of each rank-encoded feature, the value of each rank.
    values_by_rank: dict[int, Array]
    #: Whether features with a `threshold_step` have been replaced by bucket numbers.
    has_steps: bool = False


def encode_training_table(data: LabeledTable, types: Any, thread_count: int | None) -> EncodedTable:
    table, declarations = data.table, parse_types(data, types)
    if table.sparse is not None:
        return _encode_sparse_table(table, table.sparse, declarations, thread_count)
    if is_plain_array(table.matrix) and not declarations:
        encoded = _encode_matrix(table, thread_count)
        if encoded is not None:
            return encoded
    return _encode_columns(table, range(table.column_count), declarations, thread_count)


def _find_suspect_columns(blocks: list[Array], names: list[str] | None) -> list[int]:
    """The numeric columns that a diagnostic may apply to. None applies in a table without names."""
    if names is None:
        return []
    return _core.find_misread_columns(blocks) + find_identifier_names(names)


def _encode_matrix(table: Table, thread_count: int | None) -> EncodedTable | None:
    """`table.matrix` as one block. None if some column needs rank encoding or a diagnostic."""
    assert table.matrix is not None
    dtype = table.matrix.dtype
    block = encode_booleans(table.matrix) if dtype.kind == "b" else table.matrix
    # Contiguous values are tested faster as one column.
    values = block.ravel("K") if block.flags.forc else block
    if _core.find_inexact_columns([values], thread_count) or _find_suspect_columns(
        [block], table.names
    ):
        return None
    if table.names is None:
        features = _make_unnamed_features(table.column_count, dtype.char)
    else:
        features = _make_features(table.names, dtype.char)
    if values is block or _core.find_nan_columns([values], thread_count):
        features = _mark_missing(features, _core.find_nan_columns([block], thread_count), dtype)
    return EncodedTable(features, [block], features[0].kind[0] * len(features), {})


def _encode_columns(
    table: Table,
    indices: Sequence[int],
    declarations: dict[str, Declaration],
    thread_count: int | None,
) -> EncodedTable:
    columns, names = table.read_columns(indices), list(map(table.get_name, indices))
    features = _infer_number_features(names, columns, table.names is not None, thread_count)
    blocks, values_by_rank = [column.values for column in columns], {}
    for position, name in enumerate(names):
        if features[position] is not None and name not in declarations:
            continue
        column, declaration = columns[position], declarations.get(name)
        if not is_continuous(column, declaration):
            column = column.dictionary_encode()
        elif table.names is None:
            declaration = "continuous"  # As in a matrix, which isn't diagnosed column by column.
        features[position] = infer_feature(name, column, declaration)
        blocks[position], rank_values = encode_training_column(features[position], column)
        if rank_values is not None:
            values_by_rank[indices[position]] = rank_values
    return EncodedTable(tuple(features), blocks, _join_kinds(features), values_by_rank)


def _infer_number_features(
    names: list[str], columns: list[Column], is_diagnosed: bool, thread_count: int | None
) -> list[Any]:
    """The `FeatureSpec` of each column whose `values` the core takes as they are, found in bulk.

    None for any other column, and for one that a diagnostic may apply to.
    """
    positions = [
        position
        for position, column in enumerate(columns)
        if column.codes is None
        and column.null_mask is None
        and column.value_type in ("float", "integer")
    ]
    arrays = [columns[position].values for position in positions]
    features: list[Any] = [None] * len(columns)
    incomplete = set(_core.find_nan_columns(arrays, thread_count))
    for index, (position, array) in enumerate(zip(positions, arrays, strict=True)):
        fields = _get_feature_fields(array.dtype.char, index in incomplete)
        features[position] = _make_feature((names[position], *fields))
    suspects = _find_suspect_columns(
        arrays, [names[i] for i in positions] if is_diagnosed else None
    )
    for index in _core.find_inexact_columns(arrays, thread_count) + suspects:
        features[positions[index]] = None
    return features


def _encode_sparse_table(
    table: Table,
    matrix: SparseMatrix,
    declarations: dict[str, Declaration],
    thread_count: int | None,
) -> EncodedTable:
    """Only a column that is declared, or needs rank encoding, is read as a dense one."""
    from .readers.sparse import find_columns_with, replace_columns, to_core_block

    csc = (
        matrix.csc if table.row_indices is None else matrix.csc[table.row_indices].sorted_indices()
    )
    features = _make_unnamed_features(table.column_count, matrix.dtype.char)
    if has_nan(csc.data):
        features = _mark_missing(features, find_columns_with(csc, np.isnan(csc.data)), matrix.dtype)
    indices = {int(name.removeprefix("x")) for name in declarations}
    if not is_exact_in_float64(csc.data):
        indices.update(
            find_columns_with(csc, np.abs(csc.data.astype(float)) >= _core.MAX_EXACT_INTEGER)
        )
    if not indices:
        return EncodedTable(features, [to_core_block(csc)], features[0].kind[0] * len(features), {})
    dense = _encode_columns(table, sorted(indices), declarations, thread_count)
    all_features = list(features)
    for index, feature in zip(sorted(indices), dense.features, strict=True):
        all_features[index] = feature
    csc = replace_columns(csc, dict(zip(sorted(indices), dense.blocks, strict=True)))
    kinds = _join_kinds(all_features)
    return EncodedTable(tuple(all_features), [to_core_block(csc)], kinds, dense.values_by_rank)


def _join_kinds(features: Sequence[FeatureSpec]) -> str:
    return "".join([feature.kind[0] for feature in features])


def _mark_missing(
    features: Sequence[FeatureSpec], indices: Iterable[int], dtype: np.dtype[Any]
) -> tuple[FeatureSpec, ...]:
    marked, fields = list(features), _get_feature_fields(dtype.char, True)
    for index in indices:
        marked[index] = _make_feature((marked[index].name, *fields))
    return tuple(marked)


@lru_cache(maxsize=2)
def _make_unnamed_features(count: int, dtype_code: str) -> tuple[FeatureSpec, ...]:
    return _make_features([f"x{index}" for index in range(count)], dtype_code)


def _make_features(names: list[str], dtype_code: str) -> tuple[FeatureSpec, ...]:
    """The features of a matrix that has no missing values."""
    fields = map(repeat, _get_feature_fields(dtype_code, False))
    return tuple(map(_make_feature, zip(names, *fields, strict=False)))


@cache
def _get_feature_fields(dtype_code: str, has_missing: bool) -> tuple[Any, ...]:
    """The fields after `name` of a feature of numbers or booleans."""
    dtype = np.dtype(dtype_code)
    if dtype.kind == "b":
        return FeatureSpec("", "nominal", "boolean", has_missing, (False, True))[1:]
    value_type = "float" if dtype.kind == "f" else "integer"
    feature = FeatureSpec("", "continuous", value_type, has_missing)
    return feature._replace(source_type=get_source_type(dtype))[1:]
