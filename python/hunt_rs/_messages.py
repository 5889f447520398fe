"""Formatting shared by error messages and warnings."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any
from unicodedata import category, is_normalized, normalize

import numpy as np

_MAX_VALUE_LENGTH = 60


def normalize_spelling(text: str) -> str:
    """Equal for strings that differ only in case, whitespace, invisible characters or encoding."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = "".join(c for c in text if category(c) not in ("Cc", "Cf")).strip()
    return normalize("NFKC", text).casefold()


def format_column_label(name: str) -> str:
    return f"Column {name!r}"


def format_target_label(name: str) -> str:
    return f"The target {name!r}" if name else "The target y"


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_value(value: Any) -> str:
    text = repr(value.item() if isinstance(value, np.floating | np.str_) else value)
    if not is_normalized("NFC", text):
        text = ascii(value)  # Otherwise it would look identical to the composed form.
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."


def format_values(values: Sequence[Any], max_count: int = 4) -> str:
    """The first `max_count` values, and the number of remaining ones."""
    listed = ", ".join(map(format_value, values[:max_count]))
    return listed if len(values) <= max_count else f"{listed} and {len(values) - max_count:,} more"


def format_missing_column_error(subject: str, absent: Sequence[str], names: Sequence[str]) -> str:
    """States that X lacks the columns `absent`, with any close matches among its `names`."""
    from difflib import get_close_matches

    noun = "column" if len(absent) == 1 else "columns"
    message = f"{subject} the {noun} {format_values(absent, 8)}, which X doesn't have."
    by_spelling = {normalize_spelling(name): name for name in names}
    suggestions = [
        f"{by_spelling[match]!r} for {name!r}"
        for name in absent[:8]
        for match in get_close_matches(normalize_spelling(name), by_spelling, n=1, cutoff=0.8)
    ]
    if suggestions:
        return f"{message} Did you mean {', '.join(suggestions)}? Names must match exactly."
    message = f"{message} Its columns are: {format_values(names, 12) or 'none'}."
    if len(names) > 2 and all(map(str.isdigit, names)):
        return f"{message} Check any file's header row. For a Series of many rows, use to_frame()."
    if len(names) <= 2 or any(name.startswith("Unnamed: ") for name in names[1:]):
        return f"{message} If X was read from a file, check the separator and the header row."
    return message


def emit_warning(message: str) -> None:
    """Emits a UserWarning that is attributed to the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    stack_level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("hunt_rs."):
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(message, UserWarning, stacklevel=stack_level)
