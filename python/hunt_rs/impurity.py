"""The split criteria as functions of counts, for checking a calculation by hand.

`counts` has a count or weight for each class, in a sequence or a dict.
`table` has a row of those for each branch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._messages import format_value
from ._options import check_choice

__all__ = ["entropy", "gain", "gain_ratio", "gini", "misclassification_error", "split_info"]

Counts = ArrayLike | Mapping[Any, float]


def gini(counts: Counts) -> float:
    """1 - sum(p²), over the class proportions p."""
    return _compute_impurity("gini", counts)


def entropy(counts: Counts) -> float:
    """-sum(p log2 p), over the class proportions p: in bits."""
    return _compute_impurity("entropy", counts)


def misclassification_error(counts: Counts) -> float:
    """1 - max(p), over the class proportions p."""
    return _compute_impurity("misclassification", counts)


def gain(table: ArrayLike, criterion: str = "entropy") -> float:
    """The node's impurity minus its branches' weighted mean.

    `criterion` is "entropy", "gini" or "misclassification".
    """
    check_choice("criterion", criterion, ("entropy", "gini", "misclassification"))
    rows = _check_counts("table", table, ndim=2)
    branch_impurity = sum(
        row.sum() / rows.sum() * _compute_impurity(criterion, row) for row in rows if row.any()
    )
    return max(0.0, _compute_impurity(criterion, rows.sum(axis=0)) - float(branch_impurity))


def split_info(table: ArrayLike) -> float:
    """The entropy of the branches' sizes, in bits."""
    return entropy(_check_counts("table", table, ndim=2).sum(axis=1))


def gain_ratio(table: ArrayLike) -> float:
    """Information gain over split information; 0 if only one branch has rows."""
    information = split_info(table)
    return gain(table) / information if information else 0.0


def _compute_impurity(criterion: str, counts: Counts) -> float:
    return _core.compute_impurity(criterion, _check_counts("counts", counts, ndim=1).tolist())


def _has_labels(values: Any) -> bool:
    is_categorical = str(getattr(values, "dtype", "")) == "category"
    objects = np.asarray(values, object).flat
    return is_categorical or any(isinstance(value, bool | np.bool_ | str) for value in objects)


def _check_counts(name: str, values: Counts, ndim: int) -> NDArray[np.float64]:
    expected = "a number for each class" if ndim == 1 else "a row of class counts for each branch"
    if isinstance(values, Mapping):
        values = list(values.values())
    try:
        counts = np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is {format_value(values)}. Pass {expected}.") from error
    if _has_labels(values):
        raise ValueError(
            f"{name} contains booleans or labels, not counts. Pass {expected}, "
            "such as collections.Counter(labels) or labels.value_counts()."
        )
    if counts.ndim != ndim or not counts.size:
        raise ValueError(f"{name} has the shape {counts.shape}. Pass {expected}.")
    if not (counts.min() >= 0 and np.isfinite(counts.sum())):
        raise ValueError(
            f"{name} is {format_value(values)}. Counts must be finite, and not negative."
        )
    return counts
