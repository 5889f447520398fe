"""The result of `evaluate_leaves`, and its display in a terminal or a notebook."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from html import escape
from typing import Any, NamedTuple
from unicodedata import combining, east_asian_width

from hunt_rs._explain.format import (
    RegressionFormatter,
    fix_text_direction,
    format_class,
    format_number,
    format_percent,
)
from hunt_rs._explain.rules import MARK_NOTE, get_brief_clauses, join_clauses
from hunt_rs._messages import format_count
from hunt_rs._model.conditions import Condition, format_name
from hunt_rs._model.view import TreeView

_MAX_SHOWN_LEAVES = 60


class LeafRow(NamedTuple):
    """One leaf, on rows without a target."""

    leaf: int
    rule: str
    prediction: Any
    n_samples: int
    share: float
    train_share: float
    psi: float


class ClassLeafRow(NamedTuple):
    """One leaf. `rate` is that of the positive class or, without one, of the predicted class."""

    leaf: int
    rule: str
    prediction: Any
    n_samples: int
    share: float
    train_share: float
    psi: float
    rate: float
    rate_low: float
    rate_high: float
    train_rate: float
    lift: float


class RegressionLeafRow(NamedTuple):
    """One leaf. `rate` is the mean of the target."""

    leaf: int
    rule: str
    prediction: float
    n_samples: int
    share: float
    train_share: float
    psi: float
    rate: float
    rate_low: float
    rate_high: float
    train_rate: float
    lift: float
    quantile_05: float
    quantile_95: float


class TableContext(NamedTuple):
    """What the display needs beside the rows. Unlike a `TreeView`, it can be pickled."""

    conditions: dict[int, tuple[Condition, ...]]
    #: What `rate` is.
    rate_note: str
    #: The scale for `format_number`. None for classification.
    scale: float | None
    is_weighted: bool

    @classmethod
    def from_view(
        cls, view: TreeView, conditions: dict[int, tuple[Condition, ...]], is_weighted: bool
    ) -> TableContext:
        kind = "weighted" if is_weighted else "observed"
        if not view.labels:
            formatter = RegressionFormatter(view)
            note = f"rate is the {kind} mean of {formatter.target_name}."
            if view.is_weighted and not is_weighted:
                note += " train_rate has the weights of the fit."
            return cls(conditions, note, formatter.scale, is_weighted)
        label = "the leaf's predicted class"
        if view.positive_class is not None:
            label = format_class(view.labels[view.positive_class])
        return cls(conditions, f"rate is the {kind} rate of {label}.", None, is_weighted)


class LeafTable(list[Any]):
    """One named tuple a leaf, in the order of `Tree.rules`. `summary` has the overall figures.

    `pandas.DataFrame(table)` and `polars.DataFrame(table)` convert it.
    """

    def __init__(
        self, rows: Iterable[Any], summary: dict[str, float], context: TableContext
    ) -> None:
        super().__init__(rows)
        self.summary = summary
        self._context = context

    def __repr__(self) -> str:
        cells, notes = self._format_cells()
        widths = [max(map(_measure_text, column)) for column in zip(*cells, strict=True)]
        lines = []
        for *figures, rule in cells:
            pairs = zip(figures, widths, strict=False)
            padded = [" " * (width - _measure_text(text)) + text for text, width in pairs]
            lines.append("  ".join([*padded, rule]))
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        cells, notes = self._format_cells()

        def format_row(texts: list[str], tag: str) -> str:
            *figures, rule = map(escape, map(fix_text_direction, texts))
            elements = [f'<{tag} style="white-space:nowrap">{text}</{tag}>' for text in figures]
            elements.append(f'<{tag} style="text-align:left">{rule}</{tag}>')
            return f"<tr>{''.join(elements)}</tr>"

        body = "\n".join(format_row(texts, "td") for texts in cells[1:])
        # Without these classes, a notebook typesets the text between two dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table style="text-align:right">'
            f"<thead>{format_row(cells[0], 'th')}</thead>\n<tbody>{body}</tbody></table>\n"
            f"<p>{'<br>'.join(map(escape, notes))}</p></div>"
        )

    def _format_cells(self) -> tuple[list[list[str]], list[str]]:
        """The header and the rows, with the rule last; and the notes."""
        context = self._context
        rows = [row for row in self if row.n_samples or row.train_share]
        omitted_count = max(len(rows) - _MAX_SHOWN_LEAVES, 0)
        rows = rows[:_MAX_SHOWN_LEAVES]
        has_target = len(self.summary) > 1
        columns = _build_columns(context.scale, has_target)
        cells, has_mark = [[*columns, "rule"]], False
        for row in rows:
            clauses, is_marked = get_brief_clauses(
                context.conditions[row.leaf], row.train_share > 0
            )
            figures = [format_cell(row) for format_cell in columns.values()]
            cells.append([*figures, join_clauses(clauses) or row.rule])
            has_mark = has_mark or is_marked
        notes = []
        if omitted_count:
            leaves = format_count(omitted_count, "more leaf", "more leaves")
            notes.append(f"... {leaves}. A DataFrame of this table has them all.")
        figures = [f"{name} {value:.4g}" for name, value in self.summary.items()]
        notes.append(f"Overall: {', '.join(figures)}.")
        notes += [context.rate_note] * has_target + ["Shares are weighted."] * context.is_weighted
        return cells, notes + [MARK_NOTE] * has_mark


def _build_columns(scale: float | None, has_target: bool) -> dict[str, Callable[[Any], str]]:
    """Each column's header, and the function that formats its cell in a row."""
    format_value = _format_rate if scale is None else partial(format_number, scale=scale)
    format_prediction = format_name if scale is None else format_value

    def format_range(low: float, high: float) -> str:
        return "-" if math.isnan(low) else f"{format_value(low)} to {format_value(high)}"

    def format_optional(value: float) -> str:
        return "-" if math.isnan(value) else format_value(value)

    columns: dict[str, Callable[[Any], str]] = {
        "leaf": lambda row: str(row.leaf),
        "prediction": lambda row: format_prediction(row.prediction),
        "n_samples": lambda row: f"{row.n_samples:,}",
        "share": lambda row: _format_rate(row.share),
        "train_share": lambda row: _format_rate(row.train_share),
        "psi": lambda row: f"{row.psi:.4f}",
    }
    if has_target:
        columns["rate"] = lambda row: format_optional(row.rate)
        columns["95% interval"] = lambda row: format_range(row.rate_low, row.rate_high)
        columns["train_rate"] = lambda row: format_optional(row.train_rate)
        columns["lift"] = lambda row: "-" if math.isnan(row.lift) else f"{row.lift:.2f}"
    if has_target and scale is not None:
        columns["5% to 95%"] = lambda row: format_range(row.quantile_05, row.quantile_95)
    return columns


def _format_rate(fraction: float) -> str:
    """One decimal place, and more near 0% and 100%."""
    is_extreme = 0 < fraction < 0.01 or 0.999 < fraction < 1
    return format_percent(fraction) if is_extreme else f"{fraction:.1%}"


def _measure_text(text: str) -> int:
    """The number of terminal columns."""
    return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in text)
