"""The default dialect: one query that is correct on SQLite, DuckDB and PostgreSQL."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from hunt_rs._export.representable import UnrepresentableError
from hunt_rs._schema import FeatureSpec

from .base import Dialect, add_exponent, fold_ascii_case, is_parsed_float
from .postgres import PostgreSQL, preserve_padding
from .sqlite import FLOAT_SCALE, MIN_UNSCALED_FLOAT

# Constant predicates. Only SQLite truncates here, and only PostgreSQL compares these as doubles.
_IS_SQLITE = "/* SQLite */ CAST(1.5 AS INTEGER) = 1"
_IS_POSTGRES = "/* PostgreSQL */ CAST(0.1 AS REAL) <> 0.1"


class Portable(Dialect):
    """SQLite stores no NaN, so the NaN checks have no effect there."""

    title = "A query with dialect=None"
    max_column_count = PostgreSQL.max_column_count

    def check_identifier(self, name: str) -> None:
        PostgreSQL().check_identifier(name)

    def fold_identifier(self, name: str) -> str:
        return fold_ascii_case(name)

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        # In SQLite, an expression doesn't inherit the column's collation.
        return preserve_padding(column, feature, values) or f"{column} || ''"

    def format_float_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        widened = super().format_float_operand(column, feature, values)
        if not (is_parsed_float(feature) and any(map(_separates_float32_readings, values))):
            return widened
        parsed = PostgreSQL().format_float_operand(column, feature, values)
        return f"CASE WHEN {_IS_POSTGRES} THEN {parsed} ELSE {widened} END"

    def format_exact_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        # The cast converts numbers in a TEXT column of SQLite. See also `format_threshold`.
        if feature.value_type == "integer" and all(abs(value) < 2**52 for value in values):
            return self.cast_to_double(column)
        return column

    def format_text_guard(self, column: str) -> str:
        # The three engines have no collation name in common, so DuckDB and PostgreSQL keep the
        # column's. If that ignores case or accents, the invalid cast fails with this message.
        is_insensitive = f"COALESCE('e', {column} || '') IN ('E', 'é')"
        error = f"CAST('insensitive collation, set dialect: ' || {column} AS INTEGER)"
        return f"WHEN CASE WHEN {is_insensitive} THEN {error} = 0 END THEN NULL"

    def format_number_guard(self, column: str, feature: FeatureSpec) -> str:
        text = f"trim({column} || '')"
        is_invalid = f"{text} = '' OR ltrim({text}, '0123456789.+-eE') <> ''"
        terms = [_IS_SQLITE, f"({is_invalid})"]
        if "boolean" not in (feature.value_type, feature.source_type):
            # Converting every number to text is slow. In SQLite, a number without its column's
            # affinity is less than any text, and text that is less than ' 0' casts to 0.
            is_text = f"COALESCE({column}, NULL) >= ' 0'"
            terms.insert(1, f"({is_text} OR {self.cast_to_double(column)} = 0)")
        return f"WHEN {' AND '.join(terms)} THEN NULL"

    def format_threshold(self, value: Any, feature: FeatureSpec) -> str:
        literal = self.format_literal(value, feature)
        # SQLite converts text to a number for a comparison with a cast, but not with a literal.
        return f"CAST({literal} AS BIGINT)" if isinstance(value, int) else literal

    def format_literal(self, value: Any, feature: FeatureSpec) -> str:
        if feature.unit or feature.value_type in ("decimal", "mixed"):
            raise _make_dialect_error(f"{feature.value_type} values")
        if isinstance(value, bool):
            return f"(1 = {value:d})"  # In SQLite, TRUE may refer to a column.
        return super().format_literal(value, feature)

    def format_text(self, value: str) -> str:
        if "\\" in value:
            raise _make_dialect_error("text with a backslash")
        return super().format_text(value)

    def format_float(self, value: float) -> str:
        if math.isinf(value):
            raise _make_dialect_error("infinities")
        if 0 < abs(value) < MIN_UNSCALED_FLOAT:
            scaled = self.cast_to_double(self.format_float(value * FLOAT_SCALE))
            return f"({scaled} / {self.format_float(FLOAT_SCALE)})"
        return add_exponent(f"{value:.17g}")

    def format_exact_number(self, value: int | Decimal) -> str:
        if abs(int(value)) >= 2**63:
            raise _make_dialect_error("integers beyond 64 bits")
        return str(value)


def _separates_float32_readings(value: float) -> bool:
    """Whether a comparison with `value` can differ between a float32 and its shortest decimal."""
    if abs(value) >= 2**24:  # From here, NumPy and PostgreSQL may choose different decimals.
        return True
    nearest = np.float32(value)
    low, high = sorted([float(nearest), float(np.format_float_scientific(nearest))])
    return low < high and low <= value <= high


def _make_dialect_error(subject: str) -> UnrepresentableError:
    return UnrepresentableError(f'engines differ on {subject}. Set dialect, such as "duckdb"')
