"""DuckDB."""

from collections.abc import Sequence
from typing import Any

from hunt_rs._export.representable import check_int64
from hunt_rs._schema import FeatureSpec

from .base import Dialect, fold_ascii_case
from .times import convert_to_microseconds, format_iso_nanoseconds


class DuckDB(Dialect):
    title = "DuckDB"
    nanosecond_types = ("datetime",)

    def fold_identifier(self, name: str) -> str:
        return fold_ascii_case(name)

    def format_text_operand(self, column: str, feature: FeatureSpec, values: Sequence[Any]) -> str:
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def format_duration(self, nanoseconds: int) -> str:
        return f"INTERVAL '{check_int64(convert_to_microseconds(nanoseconds))} microseconds'"

    def format_timestamp(self, nanoseconds: int, feature: FeatureSpec) -> str:
        if nanoseconds % 1000 == 0:
            return super().format_timestamp(nanoseconds, feature)
        text = format_iso_nanoseconds(nanoseconds)
        if feature.timezone:
            return f"CAST('{text}+00:00' AS TIMESTAMPTZ_NS)"
        return f"TIMESTAMP_NS '{text}'"
