"""Opens any input as a `Table`: finds its names, shape and columns without reading the values."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from hunt_rs._core import ArrowColumn
from hunt_rs._limits import MAX_COLUMNS
from hunt_rs._messages import format_column_label, format_count, format_value, format_values

from ..column import Array, align_array
from .arrow import has_arrow_interface
from .arrow_tables import read_polars_numbers, read_pyarrow_numbers
from .columns import get_library, is_column, list_labels
from .numbers import select_plain_arrays
from .objects import read_object_numbers
from .table import Table

# The method that materializes a lazy table of Dask, Spark, pyarrow.dataset or polars.
_COLLECT_METHODS = ("compute", "toArrow", "to_table", "collect")


def open_table(X: Any, is_predicting: bool = False) -> Table:
    table = _open_array(X) if isinstance(X, np.ndarray) else _open_non_array(X, is_predicting)
    if table.column_count > MAX_COLUMNS:
        raise ValueError(
            f"X has {table.column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Drop some, or transpose X if its rows and columns are swapped."
        )
    if table.names is not None and len(set(table.names)) < table.column_count:
        raise _make_duplicate_names_error(table.names)
    return table


def open_row(row: Any) -> Table:
    """As `open_table`, for an input that must be one row, and so may be one-dimensional."""
    if isinstance(row, np.ndarray) and row.ndim == 1 and not row.dtype.names:
        row = row[np.newaxis]
    elif isinstance(row, list | tuple) and row and not _is_row(row[0]):
        row = [row]
    elif get_library(row) == "scipy" and row.ndim == 1:
        row = row.reshape(1, -1)
    table = open_table(row, is_predicting=True)
    if table.row_count != 1:
        raise ValueError(f"Expected one row, but got {table.row_count:,}. Select one row.")
    return table


def check_row_order(row_labels: Any, source: Any, label: str) -> None:
    """Rejects a pandas `source` whose index is a permutation of `row_labels`."""
    own_labels = None if row_labels is None else _get_row_labels(source)
    if own_labels is None or own_labels.equals(row_labels):
        return
    is_comparable = own_labels.nlevels == row_labels.nlevels
    if is_comparable and own_labels.isin(row_labels).all() and row_labels.isin(own_labels).all():
        raise ValueError(
            f"{label} has the same index labels as X, in a different order. Rows pair by position: "
            "align them with .loc[X.index], or pass .to_numpy() if they are already in order."
        )


def _get_row_labels(source: Any) -> Any:
    return source.index if hasattr(source, "iloc") else None


def _open_array(X: Array) -> Table:
    fields = X.dtype.names
    if fields and X.ndim == 1:
        return Table(len(X), len(fields), list(fields), lambda index: X[fields[index]])
    if X.ndim != 2:
        raise _make_shape_error(X)
    if hasattr(X, "mask"):
        return Table(len(X), X.shape[1], None, lambda index: X[:, index])
    matrix = np.asarray(X)
    get_source = matrix.T.__getitem__
    if matrix.dtype.kind == "O":
        reader = partial(read_object_numbers, align_array(matrix))
    else:
        reader = partial(select_plain_arrays, get_source)
    return Table(len(X), X.shape[1], None, get_source, reader, matrix)


def _open_sparse(X: Any) -> Table:
    from .sparse import SparseMatrix

    if X.ndim != 2:
        raise _make_shape_error(X)
    matrix = SparseMatrix(X)
    return Table(int(X.shape[0]), int(X.shape[1]), None, matrix.read_column, sparse=matrix)


def _make_shape_error(X: Any) -> ValueError:
    return ValueError(
        f"X must be 2-D (rows, features), but has the shape {X.shape}. Reshape your data: "
        "X.reshape(-1, 1) is one column, and X.reshape(1, -1) is one row."
    )


def _open_non_array(X: Any, is_predicting: bool) -> Table:
    library = get_library(X)
    if library == "pandas" and hasattr(X, "columns"):
        from .pandas import read_pandas_numbers

        # The public accessors build a Series, which costs more than the rest of a small call.
        get_source = getattr(X, "_get_column_array", lambda index: X.iloc[:, index])
        names = list(map(str, list_labels(X.columns)))
        reader = partial(read_pandas_numbers, X, get_source)
        return Table(len(X), len(names), names, get_source, reader, row_labels=X.index)
    if library == "pandas" and is_predicting and hasattr(X, "iloc"):
        values = X.tolist()  # One row, as `frame.iloc[0]` returns it.
        return Table(
            1, len(values), list(map(str, list_labels(X.index))), lambda index: [values[index]]
        )
    # These two export only the requested columns, so that an unused column costs nothing.
    if library == "polars" and hasattr(X, "to_series"):
        names = X.columns
        return Table(
            X.height, len(names), names, X.to_series, partial(read_polars_numbers, X, names)
        )
    if library == "pyarrow" and hasattr(type(X), "column_names"):
        reader = partial(read_pyarrow_numbers, X)
        return Table(X.num_rows, X.num_columns, X.schema.names, X.column, reader)
    if library == "scipy" and hasattr(X, "tocsc"):
        return _open_sparse(X)
    if isinstance(X, Mapping):
        return _open_column_dict(X)
    is_scalar_row = is_predicting and library is None and not hasattr(X, "columns")
    if is_scalar_row and _is_named_row(X) and not _is_row(next(iter(X), None)):
        return _open_row_dicts([_convert_named_row(X)])
    if isinstance(X, list | tuple):
        return _open_row_sequence(X)
    if library != "pandas" and has_arrow_interface(X.__class__):
        struct = X if isinstance(X, ArrowColumn) else ArrowColumn(X)
        if struct.value_type == "struct":
            columns = struct.split_fields()
            return Table(len(struct), len(columns), [c.name for c in columns], columns.__getitem__)
    if hasattr(X, "__array__") and not hasattr(X, "columns") and not hasattr(X, "to_frame"):
        return _open_array(np.asarray(X))
    raise TypeError(f"X is a {type(X).__name__}, which is not a supported table. {_get_remedy(X)}")


def _get_remedy(X: Any) -> str:
    if isinstance(X, str | os.PathLike):
        return "If it names a file, read that first, as with pandas.read_csv."
    if isinstance(X, Iterator):
        return "Pass list(X)."
    if hasattr(X, "to_frame"):
        return "For a table of one column, pass X.to_frame()."
    for method in _COLLECT_METHODS:
        if hasattr(X, method):
            return f"It is lazy: pass X.{method}()."
    return (
        "Pass a pandas, polars or Arrow table, a 2-D or sparse array, a dict of columns, "
        "a list of rows or a list of dicts."
    )


def _open_column_dict(X: Mapping[Any, Any]) -> Table:
    names, sources = list(map(str, X)), list(X.values())
    if sources and not any(map(is_column, sources)):
        return _open_row_dicts([X])
    row_labels = None
    for name, source in zip(names, sources, strict=True):
        label = format_column_label(name)
        if not is_column(source):
            raise TypeError(
                f"{label} is {format_value(source)}, but others are sequences. "
                "Give every column a sequence, or every column one value."
            )
        if len(source) != len(sources[0]):
            raise ValueError(
                f"{label} has {format_count(len(source), 'row')}, but {names[0]!r} has "
                f"{len(sources[0]):,}. All columns must have the same length."
            )
        check_row_order(row_labels, source, label)
        row_labels = _get_row_labels(source) if row_labels is None else row_labels
    row_count = len(sources[0]) if sources else 0
    reader = partial(select_plain_arrays, sources.__getitem__)
    return Table(row_count, len(names), names, sources.__getitem__, reader, row_labels=row_labels)


def _open_row_sequence(rows: Sequence[Any]) -> Table:
    if rows and all(map(_is_named_row, rows)):
        rows = list(map(_convert_named_row, rows))
    return _open_row_dicts(rows) if rows and isinstance(rows[0], Mapping) else _open_row_lists(rows)


def _open_row_dicts(rows: Sequence[Any]) -> Table:
    merged: dict[Any, Any] = {}
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"Row {index} of X is {format_value(row)}. Like row 0, it must be a dict."
            )
        merged.update(row)
    keys = list(merged)
    names = list(map(str, keys))
    return Table(len(rows), len(keys), names, lambda index: [row.get(keys[index]) for row in rows])


def _open_row_lists(rows: Sequence[Any]) -> Table:
    classes = set(map(type, rows))
    if classes == {np.ndarray} and len({(row.dtype, row.shape) for row in rows}) == 1:
        return _open_array(np.array(rows))
    if not classes <= {list, tuple}:
        for index, row in enumerate(rows):
            if not is_column(row):
                raise ValueError(
                    f"X must be 2-D, but its row {index} is {format_value(row)}. "
                    "Reshape your data: [[a], [b]] is one column, and [[a, b]] is one row."
                )
        rows = [list(row) for row in rows]
    column_count = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        index = next(index for index, row in enumerate(rows) if len(row) != column_count)
        raise ValueError(
            f"Row {index} of X has {format_count(len(rows[index]), 'value')}, but row 0 has "
            f"{column_count}. All rows must have the same length: use None for a missing value."
        )
    reader = partial(read_object_numbers, rows)
    return Table(len(rows), column_count, None, lambda index: [row[index] for row in rows], reader)


def _is_named_row(row: Any) -> bool:
    """Whether `row` is a Series, a named tuple, a structured scalar or a database driver's row."""
    return not isinstance(row, Mapping) and is_column(row) and _get_field_names(row) is not None


def _get_field_names(row: Any) -> Sequence[Any] | None:
    if hasattr(type(row), "_fields"):
        # pandas' `itertuples` replaces invalid names with _1, _2...: those rows match by position.
        return None if any(name.startswith("_") for name in row._fields) else row._fields
    if hasattr(type(row), "keys"):
        return list(row.keys())
    return row.dtype.names if isinstance(row, np.void) else getattr(row, "__fields__", None)


def _convert_named_row(row: Any) -> dict[Any, Any]:
    names = _get_field_names(row) or ()
    values = dict(zip(names, row, strict=True))
    if len(values) < len(names):
        raise _make_duplicate_names_error(names)
    return values


def _make_duplicate_names_error(names: Sequence[Any]) -> ValueError:
    duplicates = [name for name, count in Counter(names).items() if count > 1]
    return ValueError(
        f"X has duplicate column names: {format_values(duplicates)}. Rename or drop them."
    )


def _is_row(value: object) -> bool:
    return isinstance(value, Mapping) or is_column(value)
