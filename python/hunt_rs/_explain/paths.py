"""One row's decision path, as data and as text."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from hunt_rs._model.conditions import Condition, format_name, format_operand
from hunt_rs._model.view import NodeRecord, TreeView

from .format import (
    ClassificationFormatter,
    RegressionFormatter,
    format_class,
    format_percent,
    format_rows,
)

_MAX_LISTED_CLASSES = 10

type Reason = Literal["value", "missing", "unseen"]


class Step(NamedTuple):
    """One split on a path, and the node to which it sent the row.

    `value` is the row's own, or None if missing. `reason` says whether the branch was decided by
    the value, or by its being missing or unseen. `estimate` is that node's probability for the
    class finally predicted, or its number.
    """

    node: int
    feature: str
    value: Any
    condition: Condition
    reason: Reason
    estimate: float
    n_samples: int


# Twice as fast as the named tuple's own constructor.
_make_step: Callable[[tuple[Any, ...]], Step] = partial(tuple.__new__, Step)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a row gets its prediction. `baseline` is the estimate before the first step."""

    leaf: int
    prediction: Any
    baseline: float
    steps: tuple[Step, ...]
    text: str = field(compare=False)

    def __repr__(self) -> str:
        return self.text


#: The parts of a step that depend only on its node. A plain tuple unpacks faster than a named one.
type _Branch = tuple[
    int,  # The index of the split's feature in `TreeView.used_features`.
    str,  # The feature's name.
    int | None,  # The least code of an unseen category. None for a continuous feature.
    Condition,
    int,  # The node's row count.
    str,  # The text before the row's value.
    str,  # The text after that value, when it decides the branch.
    str,  # The text of the row count.
]


class PathExplainer:
    """Explains rows of one tree. Paths share their upper branches, so those are cached."""

    def __init__(self, view: TreeView) -> None:
        self._view = view
        self._branches: dict[int, _Branch] = {}

    def explain_row(self, leaf_id: int, codes: list[float], values: list[Any]) -> Explanation:
        """`codes` and `values` are the row's `used_features`: encoded, and as given."""
        view, leaf = self._view, self._view.get_node(leaf_id)
        formatter: ClassificationFormatter | RegressionFormatter
        format_observed: Callable[[float], str]
        if view.labels:
            formatter, format_observed = ClassificationFormatter(view), format_percent
            class_index = formatter.get_reported_class(leaf)
            quantity = f"rate of {format_class(view.labels[class_index])}"
            footer = _format_class_leaf(view, formatter, leaf_id, leaf)
        else:
            formatter = RegressionFormatter(view)
            format_observed, class_index = formatter.format_prediction, 0
            quantity = formatter.statistic_name
            footer = _format_regression_leaf(formatter, leaf_id, leaf)
        node_ids, row_counts, observed_values, estimates = view.summarize_path(leaf_id, class_index)
        before, cache, steps = format_observed(observed_values[0]), self._branches, []
        lines = [
            f"Predicted {formatter.target_name}: {formatter.format_prediction(leaf.prediction)}",
            f"Over all {format_rows(row_counts[0])}, the {quantity} is {before}.",
        ]
        for depth, node_id in enumerate(node_ids[1:], 1):
            if node_id not in cache:
                self._add_branches(depth, node_ids[depth:], row_counts[depth:])
            column, name, unseen_code, condition, row_count, prefix, consequence, rows = cache[
                node_id
            ]
            code, value = codes[column], values[column]
            if code == code and (unseen_code is None or code < unseen_code):
                reason, text = "value", format_operand(value)
            else:
                value = value if value == value else None
                reason, consequence = "missing" if value is None else "unseen", ""
                text = _format_special_value(value, condition, view.is_otherwise_branch(node_id))
            if row_count:
                observed = format_observed(observed_values[depth])
                lines.append(f"{prefix}{text}{consequence}: {before} -> {observed} ({rows})")
                before = observed
            else:
                lines.append(f"{prefix}{text}{consequence} ({rows})")
            steps.append(
                _make_step((node_id, name, value, condition, reason, estimates[depth], row_count))
            )
        text = "\n".join([*lines, footer])
        return Explanation(leaf_id, view.get_prediction(leaf_id), estimates[0], tuple(steps), text)

    def _add_branches(self, first_depth: int, node_ids: list[int], row_counts: list[int]) -> None:
        """Caches the branches to `node_ids`, which are the end of a path."""
        view = self._view
        for index, step in enumerate(view.conditions.describe_steps(node_ids)):
            feature_index, condition, comparison, is_equality, is_otherwise = step
            feature, consequence = view.features[feature_index], f", so {comparison}"
            if is_otherwise or is_equality:
                consequence = ", which has no branch here" if is_otherwise else ""
            self._branches[node_ids[index]] = (
                bisect_left(view.used_features, feature_index),
                feature.name,
                None if feature.kind == "continuous" else len(feature.levels),
                condition,
                row_counts[index],
                f"{first_depth + index}. {format_name(feature.name)} is ",
                consequence,
                format_rows(row_counts[index]),
            )


def _format_special_value(value: Any, condition: Condition, is_otherwise: bool) -> str:
    """The reason for a missing value (None) or an unseen one."""
    comparison = condition.comparison
    if value is None:
        if comparison.operator == "is missing":
            return "missing"
        return f"missing, and missing values go with {comparison.text}"
    outcome = "has no branch" if is_otherwise else f"goes with {comparison.text}"
    return f"{format_operand(value)}, which was unseen in training and {outcome}"


def _format_class_leaf(
    view: TreeView, formatter: ClassificationFormatter, leaf_id: int, record: NodeRecord
) -> str:
    if not record.row_count:
        return "\n".join([_format_empty_leaf(leaf_id), *formatter.format_cost_notes()])
    counts = sorted(view.get_class_counts(leaf_id), key=lambda count: -count[1])
    parts = []
    for class_index, row_count, _ in counts[:_MAX_LISTED_CLASSES]:
        label = view.labels[class_index]
        separator = " " if isinstance(label, str) else " of class "
        parts.append(f"{row_count:,}{separator}{format_name(label)}")
    if other_count := sum(count[1] for count in counts[_MAX_LISTED_CLASSES:]):
        parts.append(f"{other_count:,} of other classes")
    lines = [f"Leaf {leaf_id} holds {format_rows(record.row_count)}: {', '.join(parts)}."]
    if formatter.adjustments:
        class_index = formatter.get_reported_class(record)
        probability = format_percent(view.compute_values([leaf_id]).item(class_index))
        lines.append(
            f"Its probability of {format_class(view.labels[class_index])}, "
            f"{formatter.format_adjustments()}, is {probability}."
        )
    return "\n".join([*lines, *formatter.format_cost_notes()])


def _format_regression_leaf(
    formatter: RegressionFormatter, leaf_id: int, record: NodeRecord
) -> str:
    if not record.row_count:
        return _format_empty_leaf(leaf_id)
    [details] = formatter.format_leaves([leaf_id])
    return "\n".join([f"Leaf {leaf_id} holds {', '.join(details)}.", *formatter.format_notes()])


def _format_empty_leaf(leaf_id: int) -> str:
    return f"Leaf {leaf_id} holds no training rows, so it predicts as its parent does."
