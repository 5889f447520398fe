"""The result types of cost-complexity pruning and of cross-validation."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PruningPath(NamedTuple):
    """The nested subtrees of cost-complexity pruning, from the whole tree to the root alone."""

    ccp_alphas: NDArray[np.float64]
    impurities: NDArray[np.float64]
    n_leaves: NDArray[np.int64]


class CvRow(NamedTuple):
    """One candidate tree, with its cross-validated loss.

    Under `prune="cv"`, `alpha` is a `ccp_alpha`, and `loss` is the Brier score or the criterion's.
    Under `"auto"`, `alpha` has a scale of its own, and `loss` for classes is the log-loss plus
    twice the Brier score.
    """

    alpha: float
    n_leaves: int
    loss: float


class CvTable(list[CvRow]):
    """A list of the candidate trees, which prints as a table."""

    def __init__(self, rows: Iterable[CvRow], leaf_count: int) -> None:
        super().__init__(rows)
        self._leaf_count = leaf_count

    def __repr__(self) -> str:
        if not self:
            return 'No cross-validation. Fit with prune="cv" or prune="auto" to get this table.'
        lines = [
            f"{row.n_leaves:>8}{row.alpha:>13.4g}{row.loss:>13.6g}"
            + "  <- this tree's size" * (row.n_leaves == self._leaf_count)
            for row in self
        ]
        return "\n".join([f"{'n_leaves':>8}{'alpha':>13}{'loss':>13}", *lines])
