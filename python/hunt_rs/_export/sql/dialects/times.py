"""Times and durations as text for SQL literals. Arguments are in nanoseconds, from 1970 in UTC."""

from datetime import datetime, timedelta
from decimal import Decimal

from hunt_rs._export.representable import UnrepresentableError


def convert_to_microseconds(nanoseconds: int) -> int:
    if nanoseconds % 1000:
        raise UnrepresentableError(
            "it has no nanoseconds. Round the values to microseconds and refit"
        )
    return nanoseconds // 1000


def format_seconds(nanoseconds: int) -> str:
    """A decimal number of seconds, with six fractional digits."""
    return format(Decimal(f"{convert_to_microseconds(nanoseconds)}e-6"), "f")


def format_iso_nanoseconds(nanoseconds: int) -> str:
    """ISO 8601 text of fixed width, which sorts as the times do."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    try:
        return f"{datetime(1970, 1, 1) + timedelta(seconds=seconds)}.{fraction:09}"
    except OverflowError:
        raise UnrepresentableError(
            "years must be from 1 to 9999. Clip the values and refit"
        ) from None


def format_iso_microseconds(nanoseconds: int) -> str:
    text = format_iso_nanoseconds(convert_to_microseconds(nanoseconds) * 1000)
    return text[:-3].removesuffix(".000000")
