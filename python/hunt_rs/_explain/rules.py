"""A tree as one rule a leaf."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from hunt_rs._model.conditions import Condition, format_name
from hunt_rs._model.view import TreeView

from .format import Details, format_percent, make_formatter

MARK_NOTE = "* also covers any missing or unseen value that no other rule names."


class _RuleFields(NamedTuple):
    leaf: int
    conditions: tuple[Condition, ...]
    prediction: Any
    n_samples: int
    share: float
    confidence: float | None


class Rule(_RuleFields):
    """A row reaches `leaf` if and only if it meets all the `conditions`, one for each feature.

    `share` is the leaf's fraction of the training rows. `confidence` is the predicted class's
    fraction of the leaf's weight, or None for regression.
    """

    #: The formatted prediction and details. None in a rule that the user constructed.
    _texts: tuple[str, Details] | None = None

    def __str__(self) -> str:
        return self._format_rule(self.conditions)

    def _format_rule(self, clauses: Sequence[str]) -> str:
        prediction, details = self._texts or (format_name(self.prediction), (str(self.n_samples),))
        premise = f"if {join_clauses(clauses)} then" if clauses else "always"
        share = f" ({format_percent(self.share)} of all)" if self.n_samples else ""
        support = ", ".join([details[0] + share, *details[1:]])
        return f"{premise} {prediction} [leaf {self.leaf}: {support}]"


class Rules(list[Rule]):
    """A list of rules that prints one a line. `pandas.DataFrame(rules)` makes a table of it."""

    def __init__(self, rules: Iterable[Rule] = (), notes: Sequence[str] = ()) -> None:
        super().__init__(rules)
        self._notes = notes

    def __repr__(self) -> str:
        lines = []
        has_mark = False
        for rule in self:
            clauses, is_marked = get_brief_clauses(rule.conditions, rule.n_samples)
            lines.append(rule._format_rule(clauses))
            has_mark = has_mark or is_marked
        return "\n".join([*lines, *[MARK_NOTE] * has_mark, *self._notes])


def get_brief_clauses(
    conditions: tuple[Condition, ...], row_count: int
) -> tuple[Sequence[str], bool]:
    """The conditions as they are printed, and whether any has a `*`."""
    if not row_count:  # Such a leaf is for exactly the values that the brief form omits.
        return conditions, False
    is_marked = any(condition.is_marked for condition in conditions)
    return [condition.brief for condition in conditions], is_marked


def join_clauses(clauses: Sequence[str]) -> str:
    if len(clauses) > 1:
        clauses = [f"({text})" if " or " in text else text for text in clauses]
    return " and ".join(clauses)


def build_rules(view: TreeView) -> Rules:
    leaf_ids, conditions = view.collect_leaves()
    formatter, labels = make_formatter(view), view.labels
    row_counts = view.row_counts[leaf_ids]
    predictions = view.predictions[leaf_ids].tolist()
    rows = zip(
        leaf_ids,
        conditions,
        [labels[int(index)] for index in predictions] if labels else predictions,
        row_counts.tolist(),
        (row_counts / view.row_counts[0]).tolist(),
        view.compute_confidences(leaf_ids) if labels else [None] * len(leaf_ids),
        strict=True,
    )
    rules = list(map(partial(tuple.__new__, Rule), rows))
    texts = formatter.format_predictions(leaf_ids), formatter.format_leaves(leaf_ids)
    for rule, rule_texts in zip(rules, zip(*texts, strict=True), strict=True):
        rule._texts = rule_texts
    return Rules(rules, formatter.format_notes())
