"""Measuring, truncating and wrapping the text of a plot, without access to a font."""

import re
import textwrap
import unicodedata

from hunt_rs._export.display_tree import DisplayNode
from hunt_rs._model.conditions import Comparison, Condition, format_operand

_MAX_LINE_LENGTH = 22
_MAX_NAME_LENGTH = 32
_MAX_LIST_LENGTH = 48
_WORD = re.compile(r"[^ _]+[ _]*|[ _]+")
_OPERATOR_SYMBOLS = {"<=": "≤", ">=": "≥", ">": ">"}
# Widths in ems, rounded up from DejaVu Sans: the widest common substitute for Helvetica.
_CHARACTER_WIDTHS = {
    **dict.fromkeys("ijlIJ .,:;'|/\\", 0.34),
    **dict.fromkeys("frt!()[]-", 0.41),
    **dict.fromkeys('csz_?*"L', 0.56),
    **dict.fromkeys("abdeghknopquvxyEFPSTY0123456789${}", 0.64),
    **dict.fromkeys("ABCDGHKNOQRUVXZ&", 0.79),
    **dict.fromkeys("w#<>=+≤≥", 0.84),
}
_CATEGORY_WIDTHS = {"Ll": 0.75, "Lo": 0.8, "Mn": 0.0}


def estimate_width(text: str, font_size: float, bold: bool = False) -> float:
    ems = sum(_CHARACTER_WIDTHS.get(char) or _estimate_unlisted_width(char) for char in text)
    return ems * font_size * (1.15 if bold else 1)


def _estimate_unlisted_width(char: str) -> float:
    if unicodedata.east_asian_width(char) in "WF":
        return 1.3
    return _CATEGORY_WIDTHS.get(unicodedata.category(char), 1.0)


def truncate_text(text: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Shortens `text` in the middle, since similar names usually differ at one end."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[1 - (max_length + 1) // 2 :]}"


def wrap_text(text: str, max_width: float, font_size: float, bold: bool = False) -> list[str]:
    """Lines no wider than `max_width`, broken after a space or underscore where possible."""
    if estimate_width(text, font_size, bold) <= max_width:
        return [text]
    lines, line_width = [""], 0.0
    for word in _WORD.findall(text):
        is_too_wide = estimate_width(word, font_size, bold) > max_width
        for piece in word if is_too_wide else [word]:
            width = estimate_width(piece, font_size, bold)
            is_combining = unicodedata.category(piece[0]).startswith("M")
            if lines[-1] and line_width + width > max_width and not is_combining:
                lines.append("")
                line_width = 0.0
            lines[-1] += piece
            line_width += width
    return [line.rstrip(" ") for line in lines]


def format_branch_lines(node: DisplayNode, condition: Condition | None) -> list[str]:
    """The label of the branch to `node`. The parent's box shows the feature's name."""
    if condition is None:
        return [node.label] if node.label else []
    lines = _format_comparison_lines(condition.comparison)
    if condition.shows_missing:
        lines.append("or missing")
    if condition.is_marked:
        lines[-1] += "\N{NO-BREAK SPACE}*"
    return lines


def _format_comparison_lines(comparison: Comparison) -> list[str]:
    """A long list of levels is truncated, but a threshold never is."""
    operator, operands = comparison.operator, comparison.operands
    if operator in ("in", "not in"):
        return _format_level_lines(operands, operator == "not in")
    if operator == "between":
        low, high = map(format_operand, operands)
        return [f"{'>' if comparison.values is None else '≥'} {low}", f"and ≤ {high}"]
    if operator in _OPERATOR_SYMBOLS:
        return [f"{_OPERATOR_SYMBOLS[operator]} {format_operand(operands[0])}"]
    return [operator]


def _format_level_lines(levels: tuple[object, ...], negated: bool) -> list[str]:
    names: list[str] = []
    for level in levels:
        name = truncate_text(format_operand(level))
        if 0 < len(names) < len(levels) - 1 and sum(map(len, names)) + len(name) > _MAX_LIST_LENGTH:
            names.append(f"+{len(levels) - len(names):,} more")
            break
        names.append(name)
    # Lines break between levels, never inside one.
    text = ", ".join(name.replace(" ", "\0") for name in names)
    text = "all\0but " + text if negated else text or "none"
    lines = textwrap.wrap(text, _MAX_LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]
