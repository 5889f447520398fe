"""Detects tables that would silently give a wrong tree or a wrong prediction.

Each check first applies a test of constant cost, or of one pass, that a clean table rarely passes.
"""

import re
from collections import Counter
from collections.abc import Sequence
from math import inf, prod
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._messages import (
    emit_warning,
    format_column_label,
    format_count,
    format_target_label,
    format_value,
    format_values,
    normalize_spelling,
)
from hunt_rs._schema import FeatureSpec

from . import text_patterns as patterns
from .column import Array, Column, Floats
from .readers.table import Table

_DOMINANT_FRACTION = 0.9
_MAX_NUMERIC_CATEGORIES = 20
_MAX_NON_IDENTIFIER_VALUES = 32
_MIN_NAMED_IDENTIFIER_VALUES = 10
_MAX_COMPARED_LABELS = 32  # Among more labels, similar words are expected.
_MIN_FREQUENCY_RATIO = 10  # A spelling is an error if another one is this many times as frequent.
_MIN_TOTAL_RATIO = 2.5  # A total exceeds each of its terms by this factor, in some column.
_TOTAL_TOLERANCE = 1e-3  # A spreadsheet saves rounded terms, and a total of the exact ones.
_MAX_COINCIDENCE_PROBABILITY = 1e-5
_MAX_SUMMED_COLUMNS = 64
_SAMPLE_SIZE = 200
_DIGIT = re.compile(r"\d")
_SUMMABLE_TYPES = ("integer", "float", "decimal")


def detect_identifier(column: Column, name: str) -> bool:
    """Whether a nominal column identifies rows. If so, warns that it is excluded."""
    if len(column.values) <= max(_MAX_NON_IDENTIFIER_VALUES, _DOMINANT_FRACTION * column.row_count):
        return False
    _warn_of_identifier(column, name, "nominal")
    return True


def detect_numeric_identifier(column: Column, name: str) -> bool:
    """As `detect_identifier`, for distinct integers under the name of an index or identifier."""
    if column.value_type not in _SUMMABLE_TYPES or not patterns.is_identifier_name(name):
        return False
    column = column.dictionary_encode()
    min_count = max(_MIN_NAMED_IDENTIFIER_VALUES, _DOMINANT_FRACTION * column.row_count)
    if patterns.is_saved_index_name(name):  # After a concatenation, an index has duplicates.
        min_count = max(3, min(_MAX_NON_IDENTIFIER_VALUES, _DOMINANT_FRACTION * column.row_count))
    if len(column.values) < min_count or not all(
        abs(v) < inf and v == int(v) for v in column.values[:100].tolist()
    ):
        return False
    _warn_of_identifier(column, name, "continuous")
    return True


def _warn_of_identifier(column: Column, name: str, kind: str) -> None:
    emit_warning(
        f"{format_column_label(name)} looks like an identifier, with {len(column.values):,} "
        f"distinct values in {column.row_count:,} rows, and was excluded. Drop it, or to use it as "
        f"a feature, pass types={{{name!r}: {kind!r}}}."
    )


def check_numeric_text(column: Column, label: str, remedy: str | None) -> None:
    """Rejects a text column that contains numbers or dates which a reader failed to parse."""
    if column.value_type not in ("text", "mixed") or column.is_categorical:
        return
    values = column.values.tolist()
    if column.is_period:
        raise TypeError(
            f"{label} contains pandas periods: {format_values(values)}. "
            f"Convert it with .dt.to_timestamp(), or if these are categories, {remedy}."
        )
    if len(values) < 3 or (column.value_type == "text" and not _may_have_numbers(values)):
        return
    counts = dict(zip(values, column.count_values().tolist(), strict=True))
    has_many_values = len(values) > _MAX_NUMERIC_CATEGORIES
    numbers = _find_quantities(counts) if has_many_values else _find_unparsed_numbers(counts)
    if numbers:
        others = [value for value in values if value not in numbers]
        note = f" The other values are {format_values(others)}: make those null." if others else ""
        examples = format_values([value for value in values if value in numbers])
        raise ValueError(
            f"{label} is text, but looks like numbers or dates: {examples}.{note} Convert it (with "
            "pandas.to_numeric or to_datetime after removing any unit, or when reading the file: "
            "set its null values, decimal mark and date format), or if these are categories, "
            f"{remedy}."
        )


def _may_have_numbers(values: list[str]) -> bool:
    sample = values[:: len(values) // _SAMPLE_SIZE + 1]
    if not _DIGIT.search("".join(sample)):
        return False
    if len(values) <= _MAX_NUMERIC_CATEGORIES:
        return sum(map(patterns.is_number, values)) >= 3
    return len(sample) == len(values) or bool(_find_quantities(dict.fromkeys(sample, 1), 0.5))


def _find_quantities(counts: dict[Any, int], min_fraction: float = _DOMINANT_FRACTION) -> set[Any]:
    """The numbers, dates and numbers with a unit, if they are `min_fraction` of non-null rows."""
    row_count, word_count = sum(counts.values()), 0
    unit_counts: Counter[str] = Counter()
    quantities = set()
    for value, count in counts.items():
        if patterns.is_number_or_date(value):
            quantities.add(value)
        elif unit := patterns.parse_unit(value):
            quantities.add(value)
            unit_counts[unit] += 0 if patterns.is_common_unit(unit) else count
        elif patterns.is_placeholder(value):
            row_count -= count
        else:
            word_count += count
        if row_count - word_count < min_fraction * row_count:
            return set()
    # One unknown suffix is a unit. Several are parts of codes, such as the seats 12A and 12C.
    word_count += unit_counts.total() - max(unit_counts.values(), default=0)
    return quantities if row_count - word_count >= min_fraction * row_count else set()


def _find_unparsed_numbers(counts: dict[Any, int]) -> set[Any]:
    """The numbers among few values, if a placeholder or their format shows why they are text."""
    numbers = set(filter(patterns.is_number, counts))
    texts = [value.strip() for value in numbers if isinstance(value, str)]
    if len(numbers) < 3 or any(re.match(r"0\d|[<>≤≥]", text) for text in texts):
        return set()  # A leading zero marks a code, and a comparison sign marks a range.
    others = counts.keys() - numbers
    words = [value for value in others if not patterns.is_placeholder(value)]
    word_fraction = sum(counts[word] for word in words) / sum(counts.values())
    if words and (len(numbers) < 5 or word_fraction > 0.01 or _DIGIT.search("".join(words))):
        return set()
    is_formatted = any(re.search(r"[^-+\d.]", text) for text in texts)
    return numbers if others or is_formatted else set()


def check_thousands_separator(values: Array, name: str, role: str) -> None:
    """Rejects floats such as 950, 1.234 and 12.5, where "." separated thousands in a file.

    `role` is "feature" or "target" in training, or "integer feature" in prediction.
    """
    if values.dtype.kind != "f" or not _core.find_misread_columns([values]):
        return
    label = (format_target_label if role == "target" else format_column_label)(name)
    alternative = {
        "feature": f"pass types={{{name!r}: 'continuous'}}",
        "target": "pass task='regression'",
        "integer feature": "fit on floats too: the training column had integers",
    }[role]
    whole = values[(values == np.floor(values)) & (np.abs(values) >= 100)][0]
    fraction = values[values > np.floor(values)][0]
    raise ValueError(
        f"{label} has whole numbers below 1000, such as {whole:g}, beside numbers with three "
        f"decimals, such as {fraction:.3f}, so '.' may be a thousands separator. Read the file "
        f"with thousands='.' and decimal=',', or if these are decimals, {alternative}."
    )


def check_spelling_variants(column: Column, label: str, remedy: str | None) -> None:
    """Reports values that differ only in case or spacing.

    A rare variant is an error, unless `remedy` is None because the values were declared.
    """
    groups = patterns.group_spelling_variants(column.values.tolist())
    if not groups:
        return
    if remedy is not None:
        counts = dict(zip(column.values.tolist(), column.count_values().tolist(), strict=True))
        for group in groups:
            rare, *_, common = sorted(group, key=counts.__getitem__)
            if counts[common] >= _MIN_FREQUENCY_RATIO * counts[rare]:
                raise ValueError(_format_misspelling(label, rare, common, counts, remedy))
    listed = "; ".join(" and ".join(map(format_value, sorted(group)[:6])) for group in groups[:4])
    emit_warning(
        f"{label} has values that differ only in case or spacing: {listed}. They count as "
        "different values. If they mean the same, give them one spelling."
    )


def check_labels(column: Column, name: str) -> None:
    """Rejects a rare text label that is a misspelling, a null marker or a repeated header."""
    label, remedy = format_target_label(name), "pass y as a categorical"
    check_spelling_variants(column, label, None if column.is_categorical else remedy)
    if column.is_categorical or not 1 < len(column.values) <= _MAX_COMPARED_LABELS:
        return
    assert column.codes is not None
    counts = dict(zip(column.values.tolist(), np.bincount(column.codes).tolist(), strict=True))
    max_rare_count = max(counts.values()) / _MIN_FREQUENCY_RATIO
    for rare in [value for value, count in counts.items() if count <= max_rare_count]:
        is_header = name and rare == name and counts[rare] <= 0.01 * column.row_count
        if rare.strip().lower() in ("", "?", "n/a", "#n/a", "nan", "null") or is_header:
            cause = "a repeated header row" if is_header else "a missing value"
            raise ValueError(
                f"{label} is {format_value(rare)} in {format_count(counts[rare], 'row')}, which "
                f"looks like {cause}. Drop those rows, or if it is a class, {remedy}."
            )
        for common, count in counts.items():
            is_frequent = count >= _MIN_FREQUENCY_RATIO * counts[rare]
            if is_frequent and patterns.is_misspelling(rare, common):
                raise ValueError(_format_misspelling(label, rare, common, counts, remedy))


def _format_misspelling(
    label: str, rare: str, common: str, counts: dict[str, int], remedy: str
) -> str:
    return (
        f"{label} has {format_value(rare)} in {format_count(counts[rare], 'row')} and "
        f"{format_value(common)} in {counts[common]:,}, which look like two spellings of one "
        f"value. Give them one spelling, or if they are different values, {remedy}."
    )


def check_new_spellings(feature: FeatureSpec, unseen_values: list[Any], label: str) -> list[str]:
    """Rejects an unseen value that respells a level. For a declared feature, returns notes."""
    levels = {normalize_spelling(v): v for v in feature.levels if isinstance(v, str)}
    notes = [
        f"{format_value(value)} was spelled {format_value(level)} in training"
        for value in unseen_values
        if isinstance(value, str) and (level := levels.get(normalize_spelling(value))) is not None
    ][:3]
    if notes and not feature.is_declared:
        raise ValueError(
            f"{label} has values that differ from the tree's only in case or spacing: "
            f"{'; '.join(notes)}. Use the training spelling, or if they are different values, "
            "declare the column in types when you fit."
        )
    return notes


def check_null_columns(names: Sequence[str], columns: Sequence[Array]) -> None:
    """Warns of encoded `columns` that are all NaN. Their features had no missing training value."""
    null_names = [
        name for name, values in zip(names, columns, strict=True) if np.isnan(values).all()
    ]
    if null_names:
        emit_warning(
            f"All {len(columns[0]):,} rows of X are missing (null or NaN) in "
            f"{format_values(null_names)}, which had no missing values in training. "
            "Check the query, join or conversion that produced X."
        )


def find_summary_rows(target: Column, table: Table | None) -> Array | None:
    """The indices of any rows that contain totals of the other rows. `table` has the features."""
    if target.row_count < 5:
        return None
    blocks, text_columns = [], []
    for column in [target, *(table.columns or ())[:_MAX_SUMMED_COLUMNS]] if table else [target]:
        if column.value_type == "text":
            text_columns.append(column)
        elif column.value_type in _SUMMABLE_TYPES and _may_have_total(column):
            blocks.append(column.values if column.codes is None else _read_summands(column))
    if table and table.columns is None and table.matrix is not None and table.matrix.dtype != bool:
        blocks.append(table.matrix[:, :_MAX_SUMMED_COLUMNS])
    for column in text_columns[:3]:
        assert column.codes is not None
        code = column.codes.item(-1)
        if code >= 0 and patterns.is_summary_label(column.values[code]):
            is_label = np.array([*map(patterns.is_summary_label, column.values), False])
            rows = np.flatnonzero(is_label[column.codes])
            if _has_totals(target, table, rows, is_labeled=True):
                return rows
    for row in _core.find_total_candidates(blocks, _MIN_TOTAL_RATIO, _TOTAL_TOLERANCE):
        if _has_totals(target, table, np.array([row]), is_labeled=False):
            return np.array([row])
    return None


def _may_have_total(column: Column) -> bool:
    """False if the first and last values both recur, where that is cheaper to test than the sum."""
    codes = column.codes
    return codes is None or any(np.count_nonzero(codes == codes.item(row)) == 1 for row in (0, -1))


def _read_summands(column: Column) -> Floats:
    values = column.values.clip(-1e300, 1e300) if column.values.dtype == object else column.values
    return column.expand_to_rows(values.astype(np.float64))


@np.errstate(all="ignore")
def _has_totals(target: Column, table: Table | None, rows: Array, is_labeled: bool) -> bool:
    """Whether most numbers in each of `rows` are column sums, beyond any likely coincidence.

    Those of labeled rows may also be means, or subtotals since the previous labeled row.
    """
    feature_count = min(table.column_count, _MAX_SUMMED_COLUMNS) if table else 0
    columns = [target, *(table.read_columns(range(feature_count)) if table else ())]
    number_counts, match_counts = np.zeros((2, len(rows)), int)
    chance_by_total = {}  # Duplicate columns are one piece of evidence.
    for column in (column for column in columns if column.value_type in _SUMMABLE_TYPES):
        terms = _read_summands(column)
        values, terms[rows] = terms[rows], np.nan
        term_count = np.count_nonzero(terms == terms)
        terms = np.nan_to_num(terms, posinf=np.inf, neginf=-np.inf)
        if not terms.any():
            continue
        sums = np.cumsum(terms)
        errors = np.abs(sums[-1] / values - 1)
        if is_labeled:
            errors = np.fmin(errors, np.abs(np.diff(sums[rows], prepend=0) / values - 1))
        is_mean = is_labeled & np.isclose(values, sums[-1] / term_count, 1e-2, 0)
        number_counts += values == values
        match_counts += (errors <= _TOTAL_TOLERANCE) | is_mean
        largest = np.abs(np.nan_to_num(values)).argmax()
        total, error = abs(values[largest]), errors[largest]
        ratio = total / np.abs(terms).max()
        if error <= _TOTAL_TOLERANCE and ratio > (1 if is_labeled else _MIN_TOTAL_RATIO):
            # Roughly, the probability that a heavy-tailed value is so large and so near the sum.
            chance_by_total[total] = max(error, _find_resolution(terms) / total) / ratio
    chance = prod(chance_by_total.values())
    categories = [column for column in columns if column.value_type == "text"]
    if is_labeled or target.compute_null_mask()[rows].all():
        chance *= 1e-4
    elif categories and all(column.compute_null_mask()[rows].all() for column in categories):
        chance *= 1e-2
    is_majority = (2 * match_counts > number_counts).all()
    return bool(chance_by_total and is_majority and chance < _MAX_COINCIDENCE_PROBABILITY)


def _find_resolution(values: Floats) -> float:
    """The largest round step of which all `values` are multiples, or 0."""
    steps = (1000, 100, 10, 1, 0.25, 0.1, 0.01)
    return next((s for s in steps if np.allclose(values / s, np.round(values / s), 1e-9, 0)), 0)


def check_target_leak(table: Table, target: Column, name: str) -> None:
    """Rejects a `table` that still has the target, under the target's `name`."""
    if table.names is None or name not in table.names:
        return
    [column] = table.read_columns([table.names.index(name)])
    sample = np.arange(min(table.row_count, _SAMPLE_SIZE))
    is_suspect = _is_target_leak(column.take_rows(sample), target.take_rows(sample))
    if is_suspect and _is_target_leak(column, target):
        raise ValueError(
            f"{format_column_label(name)} of X is the target itself, which is a target leak. "
            f"Drop it from X, or call fit(X, {name!r})."
        )


def _is_target_leak(column: Column, target: Column) -> bool:
    """Whether `column` equals `target`, or is nominal and maps one-to-one to it."""
    values, labels = column.to_list(), target.to_list()
    if values == labels:
        return True
    pairs = set(zip(values, labels, strict=True))
    is_nominal = column.is_categorical or column.value_type == "text"
    return is_nominal and len(pairs) == len(set(values)) == len(set(labels))
