"""Size limits of the input. docs/limits.md documents them."""

from hunt_rs._core import MAX_CLASSES, MAX_ROWS

__all__ = [
    "MAX_CATEGORIES",
    "MAX_CLASSES",
    "MAX_COLUMNS",
    "MAX_MAGNITUDE",
    "MAX_ROWS",
    "MAX_WEIGHT",
]

MAX_COLUMNS = 1_000_000
MAX_CATEGORIES = 16_000_000  # Codes are exact in float32, which can mark missing values as NaN.
MAX_MAGNITUDE = 1e140  # Sums of a regression target's squares stay finite.
MAX_WEIGHT = 1e290
