"""SQLite, which stores NaN as NULL, times as ISO 8601 text, and decimals as floats."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from hunt_rs._export.representable import check_int64, convert_to_float
from hunt_rs._schema import NUMBER_TYPES, FeatureSpec

from .base import Dialect, fold_ascii_case
from .times import format_iso_nanoseconds

# SQLite misparses some floats that have under 17 digits, and some below this magnitude.
MIN_UNSCALED_FLOAT = 1e-250
FLOAT_SCALE = 2.0**300


class SQLite(Dialect):
    title = "SQLite"
    nan_order = "absent"
    nanosecond_types = ("datetime",)
    max_column_count = 2000

    def fold_identifier(self, name: str) -> str:
        return fold_ascii_case(name)

    def format_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        if feature.value_type in NUMBER_TYPES:  # A TEXT column would compare as strings.
            return f"CAST({self.format_nullable(column, feature)} AS NUMERIC)"
        return super().format_operand(column, feature, values)

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return f"{column} COLLATE BINARY"

    def format_time_operand(self, column: str, feature: FeatureSpec) -> str:
        # The format of `format_iso_nanoseconds`. The fraction bypasses datetime(), which rounds.
        offset = f"ltrim(substr({column}, 20), '.0123456789')"
        seconds = f"datetime(substr({column} || ' 00:00:00', 1, 19) || {offset})"
        error = _format_error("not an ISO 8601 time", column)
        fraction = f"(substr({column}, 20, 1) = '.') * substr({column}, 20, 10)"
        return f"coalesce({seconds}, {error}) || printf('.%09d', round({fraction} * 1e9))"

    def cast_to_double(self, expression: str) -> str:
        return expression

    def format_nullable(self, column: str, feature: FeatureSpec) -> str:
        # SQLite's CSV import stores an empty cell as '', whatever the column's type.
        return f"nullif({column}, '')" if feature.value_type in NUMBER_TYPES else column

    def format_number_guard(self, column: str, feature: FeatureSpec) -> str:
        # The comparison converts text that is wholly a number. The cast takes any numeric prefix.
        is_invalid = f"nullif({column}, '') <> CAST({column} AS NUMERIC)"
        return f"WHEN {is_invalid} THEN {_format_error('not a number', column)}"

    def format_label(self, value: Any, target: FeatureSpec) -> str:
        if target.value_type in ("date", "datetime"):
            return self.format_text(str(value))
        return super().format_label(value, target)

    def format_literal(self, value: Any, feature: FeatureSpec) -> str:
        if feature.value_type == "mixed":
            feature = feature._replace(value_type="text")  # A column may hold any types.
        # TRUE would refer to a column named "true", if there were one.
        return super().format_literal(int(value) if isinstance(value, bool) else value, feature)

    def format_float(self, value: float) -> str:
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if 0 < abs(value) < MIN_UNSCALED_FLOAT:
            return f"({value * FLOAT_SCALE:.17g} / {FLOAT_SCALE:.17g})"
        text = f"{value:.17g}"
        return text + ".0" if text.lstrip("-").isdigit() else text

    def format_exact_number(self, value: int | Decimal) -> str:
        if isinstance(value, Decimal):
            return self.format_float(convert_to_float(value))
        return str(check_int64(value))

    def format_timestamp(self, nanoseconds: int, feature: FeatureSpec) -> str:
        return self.format_text(format_iso_nanoseconds(nanoseconds))


def _format_error(message: str, column: str) -> str:
    """An invalid JSON path is the only way for a SELECT to fail with a custom message."""
    return f"json_extract('0', '{message}: ' || {column})"
