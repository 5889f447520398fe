"""Checks that a value is exactly representable in an export's target system."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal


class UnrepresentableError(ValueError):
    """The reason and the remedy. `add_export_context` adds the system and the column."""


@contextmanager
def add_export_context(system: str, subject: str) -> Iterator[None]:
    try:
        yield
    except UnrepresentableError as reason:
        raise ValueError(f"{system} can't represent {subject} exactly: {reason}.") from None


def check_text(text: str) -> str:
    """Returns `text` if it is valid Unicode with no NUL, at which engines end a string."""
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise UnrepresentableError(
            f"{text!r} has a NUL or a lone surrogate. Remove that character and refit"
        )
    return text


def check_int64(value: int) -> int:
    if abs(value) >= 2**63:
        raise UnrepresentableError(f"{value} exceeds 64 bits. Scale the values and refit")
    return value


def convert_to_float(value: Decimal) -> float:
    """Decimals of up to 15 digits stay distinct, and in order, as floats."""
    number = float(value)
    if Decimal(f"{number:.15g}") != value:
        raise UnrepresentableError(
            f"it stores decimals as floats, and {value} has over 15 digits. "
            "Round the values, or convert them to floats, and refit"
        )
    return number
