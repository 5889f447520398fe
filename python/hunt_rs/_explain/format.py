"""Formatting of numbers and nodes, shared by the text, rules, explanations and plots.

A bare rate or statistic is always observed in the training rows. Any other value has a qualifier,
and a note that explains it.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hunt_rs._messages import format_count
from hunt_rs._model.conditions import format_name
from hunt_rs._model.view import NodeRecord, TreeView

#: Phrases about a node's training rows, such as ("200 rows", "30% bad", "smoothed 28%").
type Details = tuple[str, ...]

_MIN_PERCENT = 0.001
_WHOLE_PERCENTS = [f"{percent}%" for percent in range(101)]
# The position between right-to-left text, such as Hebrew or Arabic, and an operator or separator.
_END_OF_RTL_TEXT = re.compile(r"(?<=[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])(?=[,:]| [<>=!])")
# The statistic that a node predicts, and the name of its dispersion, for each regression criterion.
_STATISTIC_NAMES = {
    "squared_error": ("mean", "sd"),
    "absolute_error": ("median", "MAE"),
    "poisson": ("mean", "impurity"),
}


def format_percent(fraction: float) -> str:
    """A percentage, with two significant digits near 0%. It never rounds to 0% or 100%."""
    percent = 100 * fraction
    if 10 <= percent <= 99 or fraction in (0, 1):
        return _WHOLE_PERCENTS[round(percent)]
    if percent < 10:
        return f"{percent:.2g}%" if percent >= _MIN_PERCENT else f"<{_MIN_PERCENT}%"
    if percent > 100 - _MIN_PERCENT:
        return f">{100 - _MIN_PERCENT}%"
    return f"{100 - float(f'{100 - percent:.1g}'):g}%"


def format_number(value: float, scale: float) -> str:
    """`value` to a resolution of about `scale` / 1000, and to at least 4 significant digits."""
    if not 0 < scale < math.inf:
        return f"{value:.12g}"
    magnitude = abs(value)
    if magnitude <= scale < 9999:  # The usual case, which needs no logarithm.
        return f"{value:.4g}"
    if not 0 < magnitude < math.inf:
        return f"{value:g}"
    exponent = math.floor(math.log10(magnitude))
    digit_count = 4 + max(exponent - math.floor(math.log10(scale)), 0)
    if digit_count <= 15 and "e+" not in (text := f"{value:.{digit_count}g}"):
        return text
    digit_count = max(digit_count, min(exponent + 1, 15))
    return repr(float(f"{value:.{digit_count}g}")).removesuffix(".0")


def format_class(label: Any) -> str:
    """A class label as it follows a number, where a numeric label alone would be misread."""
    return format_name(label) if isinstance(label, str | bool) else f"class {format_name(label)}"


def fix_text_direction(text: str) -> str:
    """Stops a browser from reordering a right-to-left name and the threshold that follows it."""
    return text if text.isascii() else _END_OF_RTL_TEXT.sub("\N{LEFT-TO-RIGHT MARK}", text)


def make_formatter(view: TreeView) -> TreeFormatter:
    return ClassificationFormatter(view) if view.labels else RegressionFormatter(view)


class TreeFormatter(ABC):
    """Formats the nodes for one output."""

    def __init__(self, view: TreeView) -> None:
        self._view = view
        default_name = "class" if view.labels else "value"
        self.target_name = format_name(view.schema.target_name or default_name)

    def format_title(self) -> str:
        view = self._view
        rows = format_count(view.get_node(0).row_count, "row")
        leaves = format_count(view.leaf_count, "leaf", "leaves")
        return f"{self.target_name}: {rows}, {leaves}, depth {view.depth:,}"

    @abstractmethod
    def format_prediction(self, prediction: float) -> str:
        """`prediction` is that of a `NodeRecord`."""

    def format_predictions(self, node_ids: Sequence[int]) -> list[str]:
        predictions = self._view.gather_field("prediction", node_ids)
        texts = {value: self.format_prediction(value) for value in set(predictions)}
        return [texts[value] for value in predictions]

    @abstractmethod
    def format_leaves(self, node_ids: Sequence[int]) -> list[Details]:
        """The details of nodes that are shown with their prediction."""

    def format_internal_nodes(self, node_ids: Sequence[int]) -> list[Details]:
        row_counts = self._view.gather_field("row_count", node_ids)
        return [(text,) for text in map(format_rows, row_counts)]

    @abstractmethod
    def format_notes(self) -> list[str]:
        """Explains the qualified values that were formatted so far."""


class ClassificationFormatter(TreeFormatter):
    """Reports the rate of the positive class or, without one, of each leaf's predicted class."""

    def __init__(self, view: TreeView) -> None:
        super().__init__(view)
        #: What makes a probability differ from the observed rate.
        self.adjustments = ["weighted"] * view.is_weighted + _list_adjustments(view)
        is_single = self.adjustments in (["weighted"], ["smoothed"])
        #: The word before a probability that is not an observed rate.
        self.qualifier = self.adjustments[0] if is_single else "adjusted"
        self._has_qualified_value = False
        self._details: dict[tuple[int, int, int], Details] = {}

    def get_reported_class(self, record: NodeRecord) -> int:
        positive_class = self._view.positive_class
        return int(record.prediction) if positive_class is None else positive_class

    def format_prediction(self, prediction: float) -> str:
        return format_name(self._view.labels[int(prediction)])

    def format_leaves(self, node_ids: Sequence[int]) -> list[Details]:
        view = self._view
        row_counts = view.gather_field("row_count", node_ids)
        if view.positive_class is None:
            classes = list(map(int, view.gather_field("prediction", node_ids)))
            totals = map(view.get_class_total, node_ids, classes, strict=True)
            counts = [count for count, _ in totals]
        else:
            classes = [view.positive_class] * len(node_ids)
            counts = view.positive_row_counts[np.array(node_ids, np.intp)].tolist()
        details = self._format_rates(row_counts, classes, counts)
        if self.adjustments:
            for index, probability in enumerate(view.compute_probabilities(node_ids, classes)):
                row_count, text = row_counts[index], format_percent(probability)
                if row_count and text != format_percent(counts[index] / row_count):
                    details[index] += (f"{self.qualifier} {text}",)
                    self._has_qualified_value = True
        return details

    def format_internal_nodes(self, node_ids: Sequence[int]) -> list[Details]:
        view = self._view
        if view.positive_class is None:
            return super().format_internal_nodes(node_ids)
        row_counts = view.gather_field("row_count", node_ids)
        counts = view.positive_row_counts[np.array(node_ids, np.intp)].tolist()
        return self._format_rates(row_counts, [view.positive_class] * len(counts), counts)

    def _format_rates(
        self, row_counts: list[int], classes: list[int], counts: list[int]
    ) -> list[Details]:
        keys = zip(row_counts, classes, counts, strict=True)
        return [self._details.get(key) or self._format_rate(*key) for key in keys]

    def _format_rate(self, row_count: int, class_index: int, count: int) -> Details:
        details: Details = (format_rows(row_count),)
        if row_count:
            label = format_class(self._view.labels[class_index])
            details += (f"{format_percent(count / row_count)} {label}",)
        self._details[row_count, class_index, count] = details
        return details

    def format_notes(self) -> list[str]:
        notes = []
        if self._has_qualified_value:
            causes = f": {self.format_adjustments()}" * (self.qualifier == "adjusted")
            notes.append(
                f'"{self.qualifier}" is the probability from predict_proba{causes}. '
                "Other rates are observed in the training rows."
            )
        return notes + self.format_cost_notes()

    def format_adjustments(self) -> str:
        return _join_words(self.adjustments)

    def format_cost_notes(self) -> list[str]:
        view = self._view
        if view.costs is None:
            return []
        note = "A leaf predicts the class of least expected cost"
        if len(view.labels) == 2 and (positive := view.positive_class) is not None:
            negative, get_cost = 1 - positive, view.costs.get
            false_positive = get_cost((negative, positive), 1) - get_cost((negative, negative), 0)
            false_negative = get_cost((positive, negative), 1) - get_cost((positive, positive), 0)
            if false_positive > 0 and false_negative > 0:
                cutoff = format_percent(false_positive / (false_positive + false_negative))
                note += f": {format_class(view.labels[positive])} at a probability above {cutoff}"
        return [f"{note}."]


class RegressionFormatter(TreeFormatter):
    """Reports each leaf's dispersion, and its own statistic where the prediction differs."""

    def __init__(self, view: TreeView) -> None:
        super().__init__(view)
        statistic, dispersion = _STATISTIC_NAMES[view.criterion]
        prefix = "weighted " * view.is_weighted
        #: What `NodeRecord.observed_value` is, such as "mean" or "weighted median".
        self.statistic_name, self._dispersion_name = prefix + statistic, prefix + dispersion
        self._is_variance = view.criterion == "squared_error"
        self._has_adjusted_value = False
        root = view.get_node(0)
        #: The target's dispersion in its own unit, which sets the number of digits.
        self.scale = max(root.impurity, 0)
        if view.criterion == "poisson":
            self.scale = math.sqrt(2 * self.scale * abs(root.observed_value))
        elif self._is_variance:
            self.scale = math.sqrt(self.scale)

    def format_prediction(self, prediction: float) -> str:
        return format_number(prediction, self.scale)

    def format_leaves(self, node_ids: Sequence[int]) -> list[Details]:
        names = "row_count", "prediction", "observed_value", "impurity"
        columns = [self._view.gather_field(name, node_ids) for name in names]
        return list(map(self._format_leaf, *columns, strict=True))

    def _format_leaf(
        self, row_count: int, prediction: float, observed_value: float, impurity: float
    ) -> Details:
        details: Details = (format_rows(row_count),)
        if row_count and observed_value != prediction:
            observed = self.format_prediction(observed_value)
            if observed != self.format_prediction(prediction):
                details += (f"observed {self.statistic_name} {observed}",)
                self._has_adjusted_value = True
        if row_count > 1:
            impurity = max(impurity, 0)
            dispersion = math.sqrt(impurity) if self._is_variance else impurity
            details += (f"{self._dispersion_name} {self.format_prediction(dispersion)}",)
        return details

    def format_notes(self) -> list[str]:
        if self._has_adjusted_value:
            causes = _join_words(_list_adjustments(self._view) or ["adjusted"])
            return [f"Predictions are {causes}, so they differ from the {self.statistic_name}."]
        if self._view.is_weighted:
            return [f"A leaf predicts the {self.statistic_name} of its training rows."]
        return []


def _list_adjustments(view: TreeView) -> list[str]:
    return ["smoothed"] * view.is_smoothed + ["made monotonic"] * view.is_monotonic


def _join_words(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


@lru_cache(maxsize=1024)
def format_rows(row_count: int) -> str:
    return format_count(row_count, "row") if row_count else "no rows"
