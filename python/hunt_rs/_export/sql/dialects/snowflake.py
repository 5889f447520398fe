"""Snowflake."""

from collections.abc import Sequence
from typing import Any

from hunt_rs._schema import FeatureSpec

from .base import Dialect
from .times import format_iso_nanoseconds

_TIMESTAMP_FORMAT = "YYYY-MM-DD HH24:MI:SS.FF9"


class Snowflake(Dialect):
    title = "Snowflake"
    double_type = "DOUBLE"
    nanosecond_types = ("datetime",)
    max_identifier_length = 255

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return f"COLLATE(CAST({column} AS TEXT), 'utf8')"

    def format_text(self, value: str) -> str:
        return super().format_text(value.replace("\\", "\\\\"))

    def format_float(self, value: float) -> str:
        # An unquoted constant is a fixed-point number of at most 38 digits.
        return self.cast_to_double(f"'{value!r}'")

    def format_timestamp(self, nanoseconds: int, feature: FeatureSpec) -> str:
        # With an explicit format, the session's input formats have no effect.
        text = format_iso_nanoseconds(nanoseconds)
        if feature.value_type == "date":
            return f"TO_DATE('{text[:10]}', 'YYYY-MM-DD')"
        if feature.timezone:
            return f"TO_TIMESTAMP_TZ('{text} +00:00', '{_TIMESTAMP_FORMAT} TZH:TZM')"
        return f"TO_TIMESTAMP_NTZ('{text}', '{_TIMESTAMP_FORMAT}')"
