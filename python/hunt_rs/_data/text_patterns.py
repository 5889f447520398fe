"""Recognizes what a string denotes: a number, a date, a null, an identifier or a misspelling.

The long patterns are compiled on first use, by the cache of `re`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from hunt_rs._messages import normalize_spelling

_CURRENCY = r"(?:[$€£¥₹₩₽₺]|R\$|US\$|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|kr\.?)"
_NUMBER = (
    rf"'?[(<>≤≥~]?=?[-+\u2212]?\s{{0,20}}{_CURRENCY}?\s{{0,20}}\(?[-+\u2212]?"
    r"(?:\d{1,40}(?:[.,'\u2019\s]\d{2,3}){0,12}(?:[.,]\d{0,40})?|[.,]\d+)(?:e[-+]?\d+)?"
    rf"\s?(?:%|{_CURRENCY})?[-)]?"
)
_MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?:1[89]|20)\d\d"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-\s]?{_MONTH}(?:[-,\s]{{0,2}}\d{{2,4}})?"
    rf"|{_MONTH}\s\d\d?(?:st|nd|rd|th)?,?\s\d{{2,4}})"
)
_PERIOD = (
    rf"{_YEAR}(?:[-/m]\d\d?|[-\s]?(?:[qh]\d|w\d\d?|{_MONTH}))"
    rf"|(?:\d\d?[-/]|[qh]\d[-/\s]?){_YEAR}|{_MONTH}[-/'\s]{{0,2}}(?:{_YEAR}|\d\d?)"
)
_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?\s?(?:[ap]m)?\s?(?:Z|UTC|[-+][\d:]{2,5})?"
_NUMBER_OR_DATE = (
    rf"(?i){_NUMBER}|(?:[a-z]{{3,6}}(?:day)?,?\s)?{_DAY}(?:[T,\s]{{1,2}}{_CLOCK})?"
    rf"|{_PERIOD}|(?:\d+ days?,? )?{_CLOCK}"
)
_QUANTITY = rf"(?i){_NUMBER}\s?((?:[^\W\d]|[°'\"])(?:[^\W\d]|[/.\s]){{0,14}}[23]?)"
_COMMON_UNIT = (
    "[mck]?m|in|ft|mi|[mk]?g|t|lbs?|oz|[mc]?l|m?s|sec|min|h|hrs?|(hour|day|week|month|year)s?"
    "|k|bn|[kmgt]b|k?wh?"
)
_NULL_MARKERS = frozenset(("", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"))
_PLACEHOLDER = (
    r"(?i)[-\u2013\u2014.?*_]*|#[a-z/0]+[!?]|#+|n\.[ad]\.?|\\n|nil|missing|unknown|tb[acd]"
    r"|\(?(?:blank|null)\)?|not (?:available|applicable)"
)
# What pandas, polars, pyarrow, R, Spark and DuckDB call the row index in a file.
_SAVED_INDEX_NAME = r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|level_0|\.\.\.1|_c0|rownames?"
_ENTITY = (
    "row|record|line|serial|s|sl|sr|case|customer|cust|client|user|account|order|invoice|ticket"
    "|policy|member|patient|employee|student|passenger|transaction|loan|application|sample|obs"
)
_WORD_END = r"[\W_]|(?-i:(?<=[a-z\d])(?=[A-Z]))"
_IDENTIFIER_NAME = (
    rf"{_SAVED_INDEX_NAME}|(?i:\s*(?:(?:.*(?:{_WORD_END}))?(?:id|[gu]uid|identifier)|id[\W_].*"
    rf"|index|idx|row|no|nr|#|tid|pk|column0+|(?:{_ENTITY})[\W_]*(?:id|no|nr|num|number|index|key|#))"
    r"[.\s]*)"
)
_IDENTIFIER_FRAGMENT = re.compile(r"id|index|row|n[oru]|key|pk|#|[ln_c]0|unnamed|\.\.")
_SUMMARY_LABEL = r"(?i)\b((sub)?totals?|sum|summe|gesamt|average|avg|mean|all)\b"
_LEADING_NUMBER = r"(?:^[-\u2212](?=\d))?\d+(?:,\d{3}(?!\d))*(?:[.,]\d+)?"


def is_null_marker(value: object) -> bool:
    """Whether `value` is a string that common CSV readers convert to null."""
    return isinstance(value, str) and value.strip().lower() in _NULL_MARKERS


def is_placeholder(value: str) -> bool:
    """Whether `value` stands for a missing value when it occurs among numbers."""
    return is_null_marker(value) or re.fullmatch(_PLACEHOLDER, value.strip()) is not None


def is_number_or_date(value: object) -> bool:
    return not isinstance(value, str) or re.fullmatch(_NUMBER_OR_DATE, value.strip()) is not None


def is_number(value: object) -> bool:
    return not isinstance(value, str) or re.fullmatch(f"(?i){_NUMBER}", value.strip()) is not None


def parse_unit(value: str) -> str | None:
    """The suffix of a string such as "39.5 mm", in lower case. None for any other string."""
    match = re.fullmatch(_QUANTITY, value.strip())
    return match[1].lower() if match else None


def is_common_unit(unit: str) -> bool:
    return re.fullmatch(_COMMON_UNIT, unit) is not None


def parse_interval(value: object) -> tuple[str, float, float, str] | None:
    """The brackets and bounds of a string such as "(0, 2.5]". None for any other value."""
    number = r"-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)"
    match = isinstance(value, str) and re.fullmatch(rf"([(\[])({number}), ({number})([)\]])", value)
    return (match[1], float(match[2]), float(match[3]), match[4]) if match else None


def is_saved_index_name(name: str) -> bool:
    return re.fullmatch(_SAVED_INDEX_NAME, name) is not None


@lru_cache(maxsize=1024)
def is_identifier_name(name: str) -> bool:
    # Most names fail this first test, which is much faster than the pattern.
    is_possible = len(name) < 2 or _IDENTIFIER_FRAGMENT.search(name.lower()) is not None
    return is_possible and re.fullmatch(_IDENTIFIER_NAME, name) is not None


def find_identifier_names(names: Sequence[str]) -> list[int]:
    """The indices of the names for which `is_identifier_name` is true."""
    if min(map(len, names), default=2) >= 2 and not _IDENTIFIER_FRAGMENT.search(
        " ".join(names).lower()
    ):
        return []
    return [index for index, name in enumerate(names) if is_identifier_name(name)]


@lru_cache(maxsize=256)
def is_summary_label(value: object) -> bool:
    return isinstance(value, str) and re.search(_SUMMARY_LABEL, value[:100]) is not None


def get_natural_sort_key(value: str) -> tuple[list[Any], str]:
    """Orders the numbers within strings by value: "6" < "12", and "<5" < "5-9" < "10+"."""
    parts: list[Any] = re.split(f"({_LEADING_NUMBER})", value.strip())
    for index in range(1, len(parts), 2):
        digits = re.sub(r",(?=\d{3}(?!\d))", "", parts[index])
        parts[index] = float(digits.replace(",", ".").replace("\u2212", "-"))
    if len(parts) > 1 and not any(map(str.isalpha, parts[0])):
        # A comparison sign only orders strings that have the same number.
        sign = parts[0][:1]
        parts[0], parts[2] = (
            "",
            ("0" if sign in ("<", "≤") else "2" if sign == ">" else "1") + parts[2],
        )
    return parts, value


def group_spelling_variants(values: Sequence[Any]) -> list[list[str]]:
    """The groups of two or more strings with the same `normalize_spelling`."""
    # In printable ASCII, variants are equal without spaces and in lower case: test that in bulk.
    text = "|".join(map(str, values))
    keys = text.lower().replace(" ", "").split("|")
    if text.isascii() and text.isprintable() and len(set(keys)) == len(keys) == len(values):
        return []
    groups: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str):
            groups.setdefault(normalize_spelling(value), []).append(value)
    return [group for group in groups.values() if len(group) > 1]


def is_misspelling(candidate: str, label: str) -> bool:
    """Whether `candidate` differs from `label` only in punctuation, or by one typing error.

    Codes are exempt: the error must be in a word of letters, after its first one.
    """
    words, label_words = _split_words(candidate), _split_words(label)
    if words == label_words:
        return bool(words)
    if len(words) != len(label_words):
        return "".join(words) == "".join(label_words) and "".join(words).isalpha()
    differences = [(a, b) for a, b in zip(words, label_words, strict=True) if a != b]
    return len(differences) == 1 and _is_typing_error(*differences[0])


def _split_words(text: str) -> list[str]:
    return (
        re.sub(r"(?<=\w)[-_](?=\w)", " ", normalize_spelling(text))
        .rstrip(".,;:!?")
        .strip("'\"")
        .split()
    )


def _is_typing_error(typed: str, word: str) -> bool:
    """One transposition or doubled letter or, in 4 or more letters, any one edit."""
    if len(word) < 3 or not word.isalpha() or not typed.isalpha() or not word.strip("ivx"):
        return False
    start = next((i for i, (a, b) in enumerate(zip(typed, word, strict=False)) if a != b), None)
    start = min(len(typed), len(word)) if start is None else start
    if start == 0 or len(set(word)) == 1:
        return False
    rest, expected = typed[start:], word[start:]
    if rest in (expected[:2][::-1] + expected[2:], word[start - 1] + expected):
        return True
    return len(word) >= 4 and (rest[1:] in (expected, expected[1:]) or rest == expected[1:])
