"""Spark SQL 3.4 or later."""

import math
import re
from collections.abc import Sequence
from typing import Any

from hunt_rs._export.representable import UnrepresentableError
from hunt_rs._schema import FeatureSpec

from .base import Dialect, count_digits
from .times import format_seconds

_MAX_PRECISION = 38
_DEFAULT_SCALE = 18
# Escapes depend on the parser's settings, and ${name} is substituted even within quotes.
_NEEDS_HEXADECIMAL = re.compile(r"['\\]|\$\{")


class Spark(Dialect):
    title = "Spark"
    identifier_quote = "`"
    double_type = "DOUBLE"
    text_type = "STRING"
    naive_timestamp_type = "TIMESTAMP_NTZ"
    aware_timestamp_type = "TIMESTAMP_LTZ"

    def check_identifier(self, name: str) -> None:
        super().check_identifier(name)
        if "${" in name:
            raise UnrepresentableError("'${' starts a variable there. Use a name without it")

    def sanitize_identifier(self, name: str) -> str:
        return name.replace("${", "_{")

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return f"binary(string({column}))"

    def format_exact_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        if feature.value_type != "decimal":
            return column
        # Against a column of maximum precision, Spark rounds a literal to the column's scale.
        digit_counts = [count_digits(value) for value in values if math.isfinite(value)]
        integer_digits, min_scale = map(max, zip((0, 0), *digit_counts, strict=True))
        scale = max(min(_DEFAULT_SCALE, _MAX_PRECISION - 1 - integer_digits), min_scale)
        return f"CAST({column} AS DECIMAL({_MAX_PRECISION}, {scale}))"

    def format_membership(
        self, operand: str, feature: FeatureSpec, literals: list[str], negated: bool
    ) -> str:
        if feature.value_type == "text":
            literals = [f"binary({literal})" for literal in literals]
        return super().format_membership(operand, feature, literals, negated)

    def format_text(self, value: str) -> str:
        if _NEEDS_HEXADECIMAL.search(value):
            return f"string(X'{value.encode().hex()}')"
        return super().format_text(value)

    def format_float(self, value: float) -> str:
        return super().format_float(value) if math.isinf(value) else f"{value!r}D"

    def format_duration(self, nanoseconds: int) -> str:
        return f"INTERVAL '{format_seconds(nanoseconds)}' SECOND"
