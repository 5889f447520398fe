"""Infers a `FeatureSpec` from a column and its declaration in `types`. Nothing is encoded here."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hunt_rs._limits import MAX_CATEGORIES
from hunt_rs._messages import (
    format_column_label,
    format_missing_column_error,
    format_value,
    format_values,
)
from hunt_rs._schema import KINDS, FeatureSpec, Kind

from .alignment import LabeledTable
from .column import Column
from .diagnostics import (
    check_numeric_text,
    check_spelling_variants,
    check_thousands_separator,
    detect_identifier,
    detect_numeric_identifier,
)
from .rank_encoding import is_exact_in_float64
from .readers.columns import is_column, read_column
from .text_patterns import get_natural_sort_key

#: A value of `types`: a kind, or the levels in order. None if the column isn't declared.
type Declaration = Kind | Column | None

_SOURCE_TYPES = {"f": "float32", "?": "boolean"}


def is_continuous(column: Column, declaration: Declaration) -> bool:
    if declaration is not None:
        return isinstance(declaration, str) and declaration == "continuous"
    return not column.is_categorical and column.value_type not in ("text", "mixed", "boolean")


def infer_feature(name: str, column: Column, declaration: Declaration) -> FeatureSpec:
    """Infers the specification of any column, and applies the diagnostics to an undeclared one."""
    if not is_continuous(column, declaration):
        return infer_categorical_feature(name, column.dictionary_encode(), declaration)
    if declaration is None:
        if detect_numeric_identifier(column, name):
            return _make_feature(name, "nominal", column, ())
        check_thousands_separator(column.values, name, "feature")
    return infer_continuous_feature(name, column)


def get_source_type(dtype: np.dtype[Any]) -> str | None:
    return _SOURCE_TYPES.get(dtype.char)


def infer_continuous_feature(name: str, column: Column) -> FeatureSpec:
    """`thresholds` is () if the feature needs rank encoding, and otherwise None."""
    if column.value_type in ("text", "mixed"):
        strings = [value for value in column.values if isinstance(value, str)]
        raise TypeError(
            f"{format_column_label(name)} is declared continuous in types, but contains text: "
            f"{format_values(strings)}. Convert it to numbers or dates first."
        )
    value_type = "integer" if column.value_type == "boolean" else column.value_type
    thresholds = None if not column.unit and is_exact_in_float64(column.values) else ()
    has_missing, unit, timezone = column.has_missing(), column.unit, column.timezone
    return FeatureSpec(
        name,
        "continuous",
        value_type,
        has_missing,
        (),
        unit,
        timezone,
        thresholds,
        get_source_type(column.values.dtype),
    )


def infer_categorical_feature(name: str, column: Column, declaration: Declaration) -> FeatureSpec:
    """A nominal or ordinal feature. `column` must have codes. An identifier gets no levels."""
    label = format_column_label(name)
    ordered_levels = declaration if isinstance(declaration, Column) else column.ordered_levels
    if ordered_levels is not None and declaration != "nominal":
        return _infer_ordered_feature(name, column, ordered_levels, declaration is not None)
    remedy = None if declaration or column.is_categorical else f"pass types={{{name!r}: 'nominal'}}"
    if declaration is None:
        check_numeric_text(column, label, remedy)
        if detect_identifier(column, name):
            return _make_feature(name, "nominal", column, ())
    _check_level_count(column, label)
    levels = sort_levels(column)
    kind: Kind = "ordinal" if declaration == "ordinal" else "nominal"
    if column.value_type not in ("text", "mixed"):
        return _make_feature(name, kind, column, levels)
    check_spelling_variants(column, label, remedy)
    if kind == "ordinal":
        levels = tuple(sorted(levels, key=lambda level: get_natural_sort_key(str(level))))
    feature = _make_feature(name, kind, column, levels)
    return feature._replace(is_declared=True) if declaration else feature


def sort_levels(column: Column) -> tuple[Any, ...]:
    """The distinct values of a column with codes, ascending. Numbers precede text."""
    sort_key = _get_mixed_sort_key if column.value_type == "mixed" else None
    keys = sorted(dict.fromkeys(column.get_comparison_keys()), key=sort_key)
    return tuple(map(column.decode_key, keys) if column.unit else keys)


def parse_types(data: LabeledTable, types: Any) -> dict[str, Declaration]:
    """Validates the option `types`, and returns its declarations by column name."""
    if types is None:
        return {}
    if not isinstance(types, Mapping):
        raise TypeError(
            f"types is {format_value(types)}. Pass a dict, such as {{'zip': 'nominal'}}."
        )
    names = list(map(data.input_table.get_name, range(data.input_table.column_count)))
    known_names = set(names)
    is_target_a_column = data.table.names is not None and data.target_name not in data.table.names
    declarations: dict[str, Declaration] = {}
    for key, value in types.items():
        name = str(key) if str(key) in known_names else _get_name_at(key, names)
        if name in declarations:
            raise ValueError(f"types declares the column {name!r} twice. Keep one.")
        if name == data.target_name and is_target_a_column:
            raise ValueError(f"types declares the target, {name!r}. For that, set task instead.")
        declarations[name] = _parse_declaration(value, f"types[{key!r}]")
    return declarations


def _get_name_at(key: Any, names: list[str]) -> str:
    if not isinstance(key, int | np.integer) or isinstance(key, bool):
        raise ValueError(format_missing_column_error("types names", [str(key)], names))
    if not 0 <= key < len(names):
        raise ValueError(f"types has position {key}, but those of X are 0 to {len(names) - 1}.")
    return names[key]


def _parse_declaration(value: Any, label: str) -> Declaration:
    if isinstance(value, str) and value in KINDS:
        return value
    if not is_column(value):
        raise ValueError(
            f"{label} is {format_value(value)}. Use 'nominal', 'ordinal', 'continuous', "
            "or a list of levels in order."
        )
    levels = read_column(value, label).dictionary_encode()
    if levels.has_missing() or not 0 < len(set(levels.get_comparison_keys())) == levels.row_count:
        raise ValueError(f"{label} is {format_value(value)}. List each level once, with no nulls.")
    return levels


def _infer_ordered_feature(
    name: str, column: Column, ordered_levels: Column, is_declared: bool
) -> FeatureSpec:
    label = format_column_label(name)
    _check_level_count(ordered_levels, label)
    levels = tuple(level for level in ordered_levels.to_list() if level is not None)
    known_keys = set(ordered_levels.get_comparison_keys())
    unlisted = [column.decode_key(k) for k in column.get_comparison_keys() if k not in known_keys]
    if unlisted:
        raise ValueError(
            f"{label} contains {format_values(unlisted)}, but its levels in types are "
            f"{format_values(levels, 8)}. List every value, in order."
        )
    check_spelling_variants(ordered_levels, label, None)
    feature = _make_feature(name, "ordinal", ordered_levels, levels)
    is_declared = is_declared and feature.value_type in ("text", "mixed")
    return feature._replace(had_missing=column.has_missing(), is_declared=is_declared)


def _make_feature(name: str, kind: Kind, column: Column, levels: tuple[Any, ...]) -> FeatureSpec:
    return FeatureSpec(
        name,
        kind,
        column.value_type,
        column.has_missing(),
        levels,
        column.unit,
        column.timezone,
        source_type=get_source_type(column.values.dtype) if column.value_type == "float" else None,
    )


def _get_mixed_sort_key(value: Any) -> tuple[bool, Any]:
    return isinstance(value, str), value


def _check_level_count(column: Column, label: str) -> None:
    if len(column.values) > MAX_CATEGORIES:
        raise ValueError(
            f"{label} has {len(column.values):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Group the rare ones, or drop the column."
        )
