"""Identifiers, operands and literals in standard SQL. An inexact literal is an error."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

from hunt_rs._export.representable import UnrepresentableError, add_export_context, check_text
from hunt_rs._schema import FeatureSpec
from hunt_rs._schema.times import to_nanoseconds

from .times import format_iso_microseconds, format_iso_nanoseconds


class Dialect(ABC):
    """An *operand* is a column, converted so that comparisons with literals match `predict`."""

    title: str
    identifier_quote = '"'
    double_type = "DOUBLE PRECISION"
    text_type = "TEXT"
    naive_timestamp_type = "TIMESTAMP"
    aware_timestamp_type = "TIMESTAMPTZ"
    #: "greatest": NaN equals itself and exceeds every number. "unordered": as in IEEE 754.
    nan_order: Literal["absent", "greatest", "unordered"] = "greatest"
    #: The value types that have nanosecond resolution. Other times have microseconds.
    nanosecond_types: tuple[str, ...] = ()
    #: Of the usual 38, one may go to the zero before the decimal point.
    max_digits = 37
    max_identifier_length = math.inf
    max_column_count = math.inf
    max_query_bytes = math.inf

    # Identifiers

    def quote_identifier(self, name: str) -> str:
        with add_export_context(self.title, f"the name {name!r}"):
            self.check_identifier(check_text(name))
        quote = self.identifier_quote
        return quote + self.escape_identifier(name) + quote

    def check_identifier(self, name: str) -> None:
        if not name:
            raise UnrepresentableError("it is empty. Use a non-empty name")
        if len(name) > self.max_identifier_length:
            raise UnrepresentableError(
                f"names are limited to {self.max_identifier_length} characters. Use a shorter one"
            )

    def escape_identifier(self, name: str) -> str:
        return name.replace(self.identifier_quote, self.identifier_quote * 2)

    def fold_identifier(self, name: str) -> str:
        """A key that is equal for column names that the engine doesn't distinguish."""
        return name.lower()

    def sanitize_identifier(self, name: str) -> str:
        """A generated column name, with `_` for each character that the engine disallows."""
        return name

    # Operands

    def format_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        """The operand for a comparison with `values`, which are thresholds or levels."""
        if feature.value_type in ("text", "mixed"):
            return self.format_text_operand(column, feature, values)
        if feature.unit:
            return self.format_time_operand(column, feature)
        if feature.value_type == "float" or (
            feature.kind == "continuous" and feature.thresholds is None
        ):
            return self.format_float_operand(column, feature, values)
        return self.format_exact_operand(column, feature, values)

    @abstractmethod
    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        """Text that compares byte for byte, whatever the column's collation."""

    def format_time_operand(self, column: str, feature: FeatureSpec) -> str:
        return column

    def format_float_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return self.convert_to_double(column, feature)

    def format_exact_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        """For decimals, large integers, and nominal integers and booleans."""
        return column

    def convert_to_double(self, column: str, feature: FeatureSpec) -> str:
        if feature.source_type != "boolean":
            return self.cast_to_double(column)
        # Several engines can't cast a boolean to a float, and the column may hold either type.
        text = f"CAST({column} AS {self.text_type})"
        number = self.cast_to_double(text)
        return f"CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {number} END"

    def cast_to_double(self, expression: str) -> str:
        return f"CAST({expression} AS {self.double_type})"

    # Predicates

    def format_membership(
        self, operand: str, feature: FeatureSpec, literals: list[str], negated: bool
    ) -> str:
        if len(literals) == 1:
            return f"{operand} {'<>' if negated else '='} {literals[0]}"
        return f"{operand} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"

    def format_nullable(self, column: str, feature: FeatureSpec) -> str:
        """An expression that is NULL for each missing value other than NaN."""
        return column

    def format_nan_check(self, column: str, feature: FeatureSpec, negated: bool) -> str:
        return f"{self.convert_to_double(column, feature)} {'<>' if negated else '='} 'NaN'"

    def format_text_guard(self, column: str) -> str | None:
        """A CASE arm that rejects a collation, if `format_text_operand` can't override it."""
        return None

    def format_number_guard(self, column: str, feature: FeatureSpec) -> str | None:
        """A CASE arm for non-numeric text, if the engine would silently cast it to a number."""
        return None

    # Literals

    def format_threshold(self, value: Any, feature: FeatureSpec) -> str:
        if feature.unit and feature.value_type not in self.nanosecond_types:
            microseconds, remainder = divmod(to_nanoseconds(value), 1000)
            if remainder == 500:  # A midpoint of microseconds splits them as the lower one does.
                value = timedelta(microseconds=microseconds)
        return self.format_literal(value, feature)

    def format_label(self, value: Any, target: FeatureSpec) -> str:
        return self.format_literal(value, target)

    def format_literal(self, value: Any, feature: FeatureSpec) -> str:
        if feature.value_type == "mixed":
            raise UnrepresentableError("a column can't mix text and numbers. Convert it to text")
        if feature.value_type == "duration":
            return self.format_duration(to_nanoseconds(value))
        if feature.unit:
            return self.format_timestamp(to_nanoseconds(value), feature)
        if isinstance(value, str):
            return self.format_text(check_text(value))
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float) or value in (math.inf, -math.inf):
            return self.format_float(float(value))
        return self.format_exact_number(value)

    def format_text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def format_float(self, value: float) -> str:
        if math.isinf(value):
            return self.cast_to_double("'Infinity'" if value > 0 else "'-Infinity'")
        return add_exponent(repr(value))

    def format_exact_number(self, value: int | Decimal) -> str:
        if sum(count_digits(value)) > self.max_digits:
            raise UnrepresentableError(
                f"a value has over {self.max_digits} digits. Round the values and refit"
            )
        return format(Decimal(value), "f")

    def format_duration(self, nanoseconds: int) -> str:
        raise UnrepresentableError(
            "it has no type for durations. Convert them to numbers and refit"
        )

    def format_timestamp(self, nanoseconds: int, feature: FeatureSpec) -> str:
        if feature.value_type == "date":
            return f"DATE '{format_iso_nanoseconds(nanoseconds)[:10]}'"
        text = format_iso_microseconds(nanoseconds)
        if feature.timezone:
            return f"{self.aware_timestamp_type} '{text}+00:00'"
        return f"{self.naive_timestamp_type} '{text}'"


def add_exponent(number: str) -> str:
    """Without an exponent, most engines parse a literal as a decimal."""
    return number if "e" in number else number + "e0"


def count_digits(value: int | Decimal) -> tuple[int, int]:
    """The number of digits before and after the decimal point."""
    _, digits, exponent = Decimal(value).as_tuple()
    return max(len(digits) + int(exponent), 0), max(-int(exponent), 0)


def fold_ascii_case(name: str) -> str:
    return name.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def is_parsed_float(feature: FeatureSpec) -> bool:
    """Whether to read a single-precision column through its text, as PostgreSQL's and MySQL's
    drivers do. A stored 0.2 is then the float64 0.2, and not 0.20000000298."""
    return feature.value_type == "float" and feature.source_type != "float32"
