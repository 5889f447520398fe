"""BigQuery's GoogleSQL."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from hunt_rs._schema import FeatureSpec

from .base import Dialect

# A quoted token can't contain a line break, and a doubled quote is not an escape.
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_TEXT_ESCAPES = str.maketrans({**_ESCAPES, "'": "\\'"})
_IDENTIFIER_ESCAPES = str.maketrans({**_ESCAPES, "`": "\\`"})
_DISALLOWED_IN_COLUMN_NAME = re.compile(r"[^\w &%=+:'<>#|-]")


class BigQuery(Dialect):
    title = "BigQuery"
    identifier_quote = "`"
    double_type = "FLOAT64"
    text_type = "STRING"
    naive_timestamp_type = "DATETIME"
    aware_timestamp_type = "TIMESTAMP"
    nan_order = "unordered"
    max_digits = 38
    max_column_count = 10_000
    max_query_bytes = 2**20

    def escape_identifier(self, name: str) -> str:
        return name.translate(_IDENTIFIER_ESCAPES)

    def sanitize_identifier(self, name: str) -> str:
        return _DISALLOWED_IN_COLUMN_NAME.sub("_", name)

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return f"COLLATE(CAST({column} AS STRING), '')"  # The empty collation removes any other.

    def format_time_operand(self, column: str, feature: FeatureSpec) -> str:
        # Naive times are often loaded as TIMESTAMP, which the cast reads in UTC.
        is_naive = feature.value_type == "datetime" and not feature.timezone
        return f"CAST({column} AS DATETIME)" if is_naive else column

    def format_nan_check(self, column: str, feature: FeatureSpec, negated: bool) -> str:
        return f"{'NOT ' if negated else ''}IS_NAN({self.convert_to_double(column, feature)})"

    def format_text(self, value: str) -> str:
        return f"'{value.translate(_TEXT_ESCAPES)}'"

    def format_float(self, value: float) -> str:
        return self.cast_to_double(f"'{value}'") if math.isinf(value) else repr(value)

    def format_exact_number(self, value: int | Decimal) -> str:
        text = super().format_exact_number(value)
        return text if isinstance(value, int) and abs(value) < 2**63 else f"BIGNUMERIC '{text}'"
