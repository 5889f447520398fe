"""scikit-learn estimators over `hunt_rs.fit`. Only this package imports scikit-learn."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sklearn.tree
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metadata_routing import UNUSED

from ._base import BaseDecisionTree
from ._partial_dependence import compute_partial_dependence
from ._validation import check_class_labels

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]


# The registration makes `isinstance` true, which `plot_tree`, `export_text` and shap require.
@sklearn.tree.DecisionTreeClassifier.register
@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(ClassifierMixin, BaseDecisionTree):  # type: ignore[misc]
    """A classification tree with scikit-learn's parameters and the options of `hunt_rs.fit`.

    Text, categories, dates and missing values need no encoding. The fitted tree is `model_`.
    """

    class_weight: dict[Any, float] | str | None = None
    positive_class: Any = None
    cost_matrix: dict[tuple[Any, Any], float] | None = None

    _task: ClassVar[str] = "classification"
    __metadata_request__predict_proba: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def _check_target(self, y: Any) -> None:
        check_class_labels(y)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The most probable class, and the first in `classes_` on a tie.

        With `cost_matrix`, the class of least expected cost.
        """
        X = self._check_predict_input(X)
        view = self.model_._view
        if view.predicts_first_max_class:
            return self.model_.predict(X)
        labels: NDArray[Any] = self.classes_[view.first_max_classes[self.model_.apply(X)]]
        return labels

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        X = self._check_predict_input(X)
        return self.model_.predict_proba(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self._get_model().classes)

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)


@sklearn.tree.DecisionTreeRegressor.register
@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(RegressorMixin, BaseDecisionTree):  # type: ignore[misc]
    """A regression tree with scikit-learn's parameters and the options of `hunt_rs.fit`.

    Text, categories, dates and missing values need no encoding. The fitted tree is `model_`.
    """

    _task: ClassVar[str] = "regression"

    def __post_init__(self) -> None:
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":
            self.criterion = "squared_error"
            warnings.warn(
                'criterion="friedman_mse" is deprecated, as in scikit-learn. It gives the same '
                'tree as criterion="squared_error"; use that instead.',
                FutureWarning,
                stacklevel=3,
            )

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        X = self._check_predict_input(X)
        return self.model_.predict(X)

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """`sklearn.inspection.partial_dependence` calls this on every regression tree."""
        grid_columns = dict(zip(np.ravel(target_features).tolist(), grid.T, strict=True))
        columns_by_feature = {
            feature: grid_columns[column_index]
            for feature, column_index in enumerate(self._get_column_indices())
            if column_index in grid_columns
        }
        return compute_partial_dependence(self.model_._view, columns_by_feature, len(grid))
