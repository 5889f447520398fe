"""Pairs the rows of X with y and other per-row arguments. Excludes empty rows and totals."""

from typing import Any, NamedTuple

import numpy as np

from hunt_rs._core import ArrowColumn
from hunt_rs._limits import MAX_ROWS
from hunt_rs._messages import (
    emit_warning,
    format_count,
    format_missing_column_error,
    format_target_label,
    format_value,
)

from .column import Array, Column
from .diagnostics import check_target_leak, find_summary_rows
from .readers.arrow import has_arrow_interface
from .readers.columns import get_library, is_column, read_column
from .readers.open import check_row_order, open_table
from .readers.table import Table


class LabeledTable(NamedTuple):
    #: The features, without the target or any excluded rows.
    table: Table
    target: Column
    #: "" if the target has no name.
    target_name: str
    #: X with all its rows and columns.
    input_table: Table


def read_labeled_table(X: Any, y: Any, is_predicting: bool = False) -> LabeledTable:
    table = input_table = open_table(X, is_predicting)
    if table.row_count > MAX_ROWS:
        raise ValueError(
            f"X has {table.row_count:,} rows, and the limit is {MAX_ROWS:,}. Pass a sample."
        )
    if isinstance(y, list) and len(y) == 1 != table.row_count and str(y[0]) in (table.names or ()):
        raise ValueError(
            f"y is the list {format_value(y)}. To name the target, pass {format_value(y[0])}."
        )
    target, name, table = _read_values_or_name(table, input_table, y, "y")
    if not is_predicting:
        table = table.load_values()
    has_missing_target = target.has_missing()
    if has_missing_target:
        table = table if is_predicting or table.sparse else table.cache_columns()
        row_indices = _find_nonempty_rows(table, target)
        table, target = table.select_rows(row_indices), target.take_rows(row_indices)
    summary_rows = find_summary_rows(target, None if is_predicting else table)
    if summary_rows is not None:
        emit_warning(
            f"X contains totals of its other rows: {_format_rows(table, summary_rows)}. "
            "Such rows are excluded. Drop them to avoid this warning."
        )
        row_indices = np.delete(np.arange(table.row_count), summary_rows)
        table, target = table.select_rows(row_indices), target.take_rows(row_indices)
    if has_missing_target and target.has_missing():
        rows = np.flatnonzero(target.compute_null_mask())
        raise ValueError(
            f"{format_target_label(name)} is missing (null or NaN) in "
            f"{format_count(len(rows), 'row')} of {input_table.row_count:,}: "
            f"{_format_rows(table, rows)}. Drop those rows, or fill them in."
        )
    if name and not is_predicting:
        check_target_leak(table, target, name)
    return LabeledTable(table, target, name, input_table)


def read_row_argument(data: LabeledTable, argument: Any, label: str) -> tuple[Column, LabeledTable]:
    """Reads an argument that has a value for each row of X, or is the name of a column of X.

    Returns its values for the rows of `data.table`, and `data` without any column that it names.
    `label` is the name of the parameter.
    """
    column, _, table = _read_values_or_name(data.table, data.input_table, argument, label)
    return column, data if table is data.table else data._replace(table=table)


def _read_values_or_name(
    table: Table, input_table: Table, argument: Any, label: str
) -> tuple[Column, str, Table]:
    """The values for the rows of `table`, their name or "", and the remaining columns."""
    if is_column(argument) or has_arrow_interface(argument.__class__):
        column, name = _read_aligned_column(input_table, argument, label)
        if table.row_indices is not None:
            column = column.take_rows(table.row_indices)
        return column, name, table
    index = _find_column(table, argument, label)
    return table.read_columns([index])[0], str(argument), table.drop_column(index)


def _read_aligned_column(table: Table, source: Any, label: str) -> tuple[Column, str]:
    if type(source) is np.ndarray and source.shape == (table.row_count,):
        return read_column(source, label), ""
    library = get_library(source)
    if library is None and has_arrow_interface(source.__class__):
        source = ArrowColumn(source)  # A stream has no length, and can be read only once.
    if len(source) != table.row_count:
        raise ValueError(
            f"X has {format_count(table.row_count, 'row')}, but {label} has {len(source):,}. "
            "Their lengths must be the same."
        )
    check_row_order(table.row_labels, source, label)
    if _is_table(source):
        inner = open_table(source)
        if inner.column_count != 1:
            raise ValueError(f"{label} has {inner.column_count} columns. It must have exactly one.")
        return read_column(inner.get_source(0), label), inner.names[0] if inner.names else ""
    name = getattr(source, "name", None) if library else None
    return read_column(source, label), "" if name is None else str(name)


def _is_table(source: Any) -> bool:
    if isinstance(source, ArrowColumn):
        return source.value_type == "struct"
    if isinstance(source, list | tuple):
        return len(source) > 0 and is_column(source[0])
    return len(getattr(source, "shape", ())) == 2


def _find_column(table: Table, name: Any, label: str) -> int:
    if table.names is not None and name is not None and str(name) in table.names:
        return table.names.index(str(name))
    if not isinstance(name, str):
        raise TypeError(
            f"{label} is {format_value(name)}. Pass a value for each row, or the name of a column."
        )
    if table.names is None:
        raise ValueError(
            f"{label} names the column {name!r}, but X has no names. Pass the values as {label}."
        )
    raise ValueError(format_missing_column_error(f"{label} names", [name], table.names))


def _find_nonempty_rows(table: Table, target: Column) -> Array:
    if table.sparse is not None:
        return np.arange(table.row_count)
    has_values = ~target.compute_null_mask()
    for index in range(table.column_count):
        has_values |= ~table.read_columns([index])[0].compute_null_mask()
    return np.flatnonzero(has_values)


def _format_rows(table: Table, rows: Array) -> str:
    """The position in X of the first of `rows`, its pandas label or first text, and their count."""
    position = int(rows[0] if table.row_indices is None else table.row_indices[rows[0]])
    label = None if table.row_labels is None else table.row_labels[position]
    values = [
        label,
        *(column.take_rows(rows[:1]).to_list()[0] for column in (table.columns or [])[:20]),
    ]
    note = next((f" ({format_value(value)})" for value in values if isinstance(value, str)), "")
    others = f" and {format_count(len(rows) - 1, 'other row')}" if len(rows) > 1 else ""
    return f"the row at position {position}{note}{others}"
