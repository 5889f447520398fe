"""Lazy predictions for Dask collections."""

from typing import Any

import dask.array
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from hunt_rs._data.column import Array
from hunt_rs._messages import format_missing_column_error
from hunt_rs._tree import Tree

from ._partitions import check_table
from ._scheduler import share_value


def predict(tree: Tree, X: Any) -> Any:
    """Each row's label or number: a Dask Series with the index of `X`, or a Dask array."""
    X, shared_tree = _prepare_arguments(tree, X)
    empty = np.empty(0, np.float64 if tree.classes is None else tree.classes.dtype)
    if isinstance(X, dask.array.Array):
        return X.map_blocks(_predict_block, shared_tree, drop_axis=1, dtype=empty.dtype, meta=empty)
    meta = _predict_frame(X._meta, tree)
    return X.map_partitions(_predict_frame, shared_tree, meta=meta, enforce_metadata=False)


def predict_proba(tree: Tree, X: Any) -> Any:
    """Probabilities: a Dask DataFrame with a column for each class, or a 2-D Dask array."""
    X, shared_tree = _prepare_arguments(tree, X)
    empty = tree.predict_proba([])
    if isinstance(X, dask.array.Array):
        chunks = X.chunks[0], empty.shape[1:]
        return X.map_blocks(_predict_proba_block, shared_tree, chunks=chunks, meta=empty)
    meta = _predict_proba_frame(X._meta, tree)
    return X.map_partitions(_predict_proba_frame, shared_tree, meta=meta, enforce_metadata=False)


def _prepare_arguments(tree: Tree, X: Any) -> tuple[Any, Delayed]:
    """`X` has only the columns that the tree uses, so that Dask reads no others."""
    if not isinstance(tree, Tree):
        raise TypeError(
            f"tree has the type {type(tree).__name__}. Pass the tree first, and then X."
        )
    X = check_table(X)
    if not isinstance(X, dask.array.Array) and tree._schema.has_names:
        columns = {str(column): column for column in X.columns}
        names = [tree._schema.features[index].name for index in tree._core.used_features]
        if absent := [name for name in names if name not in columns]:
            raise ValueError(format_missing_column_error("The tree needs", absent, list(columns)))
        X = X[[columns[name] for name in names]] if names else X
    return X, share_value(tree)


# An empty partition may have other dtypes than the rest, so its columns aren't read.
def _predict_block(X: Any, tree: Tree) -> Array:
    return tree.predict(X if len(X) else [])


def _predict_proba_block(X: Any, tree: Tree) -> Array:
    return tree.predict_proba(X if len(X) else [])


def _predict_frame(X: pd.DataFrame, tree: Tree) -> pd.Series:
    dtype = None if tree.classes is None else pd.Series(tree.classes).dtype
    return pd.Series(_predict_block(X, tree), X.index, dtype, "prediction")


def _predict_proba_frame(X: pd.DataFrame, tree: Tree) -> pd.DataFrame:
    return pd.DataFrame(_predict_proba_block(X, tree), X.index, tree.classes)
