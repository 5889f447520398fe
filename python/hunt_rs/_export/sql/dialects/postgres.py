"""PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from hunt_rs._export.representable import UnrepresentableError, check_int64
from hunt_rs._schema import FeatureSpec

from .base import Dialect, is_parsed_float
from .times import convert_to_microseconds


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    max_column_count = 1664
    max_digits = 16_383

    def check_identifier(self, name: str) -> None:
        super().check_identifier(name)
        if len(name.encode()) > 63:
            raise UnrepresentableError("names are truncated to 63 bytes. Use a shorter one")

    def fold_identifier(self, name: str) -> str:
        return name

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        # The conversion is for citext and enums, and the collation for nondeterministic ones.
        text = preserve_padding(column, feature, values) or f"CAST({column} AS TEXT)"
        return f'{text} COLLATE "C"'

    def format_float_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        if is_parsed_float(feature):
            return self.cast_to_double(f"CAST({column} AS TEXT)")
        return super().format_float_operand(column, feature, values)

    def format_text(self, value: str) -> str:
        # Only in an E string does a backslash mean the same under every server setting.
        quoted = super().format_text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def format_duration(self, nanoseconds: int) -> str:
        return f"INTERVAL '{check_int64(convert_to_microseconds(nanoseconds))} microseconds'"


def preserve_padding(column: str, feature: FeatureSpec, values: Sequence[str]) -> str | None:
    """The column as text with its padding, if `values` look as if read from a `char(n)` column.

    Drivers return that padding, but a cast to text removes it.
    """
    lengths = set(map(len, [*values, feature.levels[0], feature.levels[-1]]))
    if len(lengths) == 1 and any(value.endswith(" ") for value in values):
        return f"CASE WHEN {column} IS NOT NULL THEN concat({column}) END"
    return None
