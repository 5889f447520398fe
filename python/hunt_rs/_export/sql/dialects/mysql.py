"""MySQL 8.0.17 or later, and MariaDB."""

import math
import re
from collections.abc import Sequence
from typing import Any

from hunt_rs._export.representable import UnrepresentableError
from hunt_rs._schema import FeatureSpec
from hunt_rs._schema.times import to_nanoseconds

from .base import Dialect, is_parsed_float
from .times import convert_to_microseconds, format_seconds

_MAX_TIME_SECONDS = 839 * 3600 - 1
_NUMBER_PATTERN = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"


class MySQL(Dialect):
    title = "MySQL"
    identifier_quote = "`"
    double_type = "DOUBLE"
    nan_order = "absent"
    max_digits = 30
    max_identifier_length = 255
    max_column_count = 4096

    def sanitize_identifier(self, name: str) -> str:
        return re.sub("[\U00010000-\U0010ffff]", "_", name)

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        # A _bin collation would still ignore trailing spaces.
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)"

    def format_time_operand(self, column: str, feature: FeatureSpec) -> str:
        # A TIMESTAMP is otherwise compared in the session's time zone.
        return f"UNIX_TIMESTAMP({column})" if feature.timezone else column

    def format_float_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        is_parsed = is_parsed_float(feature)
        return self.cast_to_double(f"CAST({column} AS CHAR)" if is_parsed else column)

    def format_exact_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        # Numbers in a text column would be compared as doubles.
        return column if feature.value_type == "boolean" else f"CAST({column} AS DECIMAL(65, 30))"

    def format_number_guard(self, column: str, feature: FeatureSpec) -> str:
        # The character set of every numeric type is binary.
        is_text = f"CHARSET({column}) <> 'binary'"
        is_invalid = f"CONVERT({column} USING utf8mb4) NOT REGEXP '{_NUMBER_PATTERN}'"
        return f"WHEN {is_text} AND {is_invalid} THEN NULL"

    def format_label(self, value: Any, target: FeatureSpec) -> str:
        if target.timezone:
            return super().format_timestamp(to_nanoseconds(value), target._replace(timezone=None))
        return super().format_label(value, target)

    def format_text(self, value: str) -> str:
        # Hexadecimal is independent of NO_BACKSLASH_ESCAPES and of the connection's encoding.
        if value.isascii() and value.isprintable() and "\\" not in value:
            return "_utf8mb4" + super().format_text(value)
        return f"_utf8mb4 X'{value.encode().hex()}'"

    def format_float(self, value: float) -> str:
        if math.isinf(value):
            raise UnrepresentableError("it has no infinities. Clip the values and refit")
        return super().format_float(value)

    def format_duration(self, nanoseconds: int) -> str:
        microseconds = abs(convert_to_microseconds(nanoseconds))
        if microseconds > _MAX_TIME_SECONDS * 10**6:
            raise UnrepresentableError(
                "TIME is limited to 838 hours. Convert the durations to numbers and refit"
            )
        seconds, fraction = divmod(microseconds, 10**6)
        clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
        return f"TIME '{'-' if nanoseconds < 0 else ''}{clock}'"

    def format_timestamp(self, nanoseconds: int, feature: FeatureSpec) -> str:
        if feature.timezone:
            return format_seconds(nanoseconds)
        return super().format_timestamp(nanoseconds, feature)
