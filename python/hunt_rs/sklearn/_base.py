"""The parameters, methods and attributes that the two estimators share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

import hunt_rs
from hunt_rs._options import resolve_max_features

from ._tree_adapter import ReadOnlyTree, get_sklearn_tree
from ._validation import (
    convert_table,
    convert_target,
    get_categorical_columns,
    get_column_labels,
    is_frame,
    rename_columns,
)


@dataclass(kw_only=True, eq=False, repr=False)
class BaseDecisionTree(BaseEstimator):  # type: ignore[misc]
    """Each field is a constructor parameter, and the option of `hunt_rs.fit` with that name.

    A field's default is also a class attribute, so it applies to a pickle that lacks the field.
    """

    criterion: str | None = None
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = None
    split: str | None = None
    max_intervals: int = 2
    types: dict[Any, Any] | None = None
    prune: str | None = None
    cv: Any = None
    search: str | None = None
    threshold_step: dict[Any, Any] | None = None
    n_jobs: int | None = None
    progress: bool | None = None

    _task: ClassVar[str]
    __metadata_request__fit: ClassVar[dict[str, str]] = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Cached: an ensemble calls it five times a tree, which takes as long as a small fit."""
        return list(super()._get_param_names())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
    ) -> Self:
        """Fits the tree, and stores it as `model_`.

        When `prune` cross-validates, rows with equal `groups` stay in one fold. `check_input` has
        no effect in any method: the input is always checked.
        """
        X = convert_table(X)
        if is_frame(X) or y is None or hasattr(self, "feature_names_in_"):
            validate_data(self, X, y, skip_check_array=True)
        else:
            self.n_features_in_ = X.shape[1]
        y = convert_target(y)
        self._check_target(y)
        if sample_weight is not None and not hasattr(sample_weight, "__len__"):
            sample_weight = np.broadcast_to(np.asarray(sample_weight), len(y))
        options = self._get_fit_options(X)
        if groups is not None:
            options["groups"] = groups
        try:
            self.model_ = hunt_rs.fit(X, y, sample_weight=sample_weight, **options)
        except TypeError as error:
            if getattr(X, "dtype", None) == np.dtype(object):
                # `check_estimator` requires this phrase.
                error.args = (f"{error} (The X argument must be of strings, dates or numbers.)",)
            raise
        return self

    def _check_target(self, y: Any) -> None:
        """Applies scikit-learn's rules for the task, where they are stricter than `fit`'s."""

    def _get_fit_options(self, X: Any) -> dict[str, Any]:
        """The parameters that differ from their defaults. `prune="auto"` may choose the others."""
        estimator_class: type = type(self)
        options = {
            name: value
            for name, default in _get_option_defaults(estimator_class).items()
            if (value := getattr(self, name)) is not default
            and (type(value) is not type(default) or value != default)
        }
        options["task"] = self._task
        if isinstance(self.criterion, str) and self.criterion == "log_loss":
            options["criterion"] = "entropy"
        if self.prune not in ("auto", "cv"):
            options.pop("cv", None)  # `check_estimator` and grid searches set it regardless.
        if "categorical_features" in options:
            columns = get_categorical_columns(X, options.pop("categorical_features"))
            options["types"] = {**dict.fromkeys(columns, "nominal"), **options.get("types", {})}
        return options

    def _get_model(self) -> hunt_rs.Tree:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_

    def _check_predict_input(self, X: Any) -> Any:
        """`X` as `model_` takes it. Columns match by position, and string labels must be equal."""
        model, X = self._get_model(), convert_table(X)
        has_names = hasattr(self, "feature_names_in_")
        if has_names and is_frame(X) and get_column_labels(X) == self.feature_names_in_.tolist():
            return X
        if has_names or is_frame(X) or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=False, skip_check_array=True)
        if is_frame(X) and model._view.schema.has_names:
            return rename_columns(X, self.feature_names_in_ if has_names else model.feature_names)
        return X

    def _get_column_indices(self) -> Sequence[int]:
        """Each feature's index in `X`. The column that `groups` named is not a feature."""
        names = self._get_model().feature_names
        if len(names) == self.n_features_in_:
            return range(len(names))
        indices = {name: index for index, name in enumerate(self.feature_names_in_)}
        return [indices[name] for name in names]

    def _expand_to_columns(self, feature_values: NDArray[Any]) -> NDArray[Any]:
        column_values = np.zeros(self.n_features_in_, feature_values.dtype)
        column_values[self._get_column_indices()] = feature_values
        return column_values

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The id of each row's leaf, in `model_` and in `tree_`."""
        X = self._check_predict_input(X)
        return self.model_.apply(X)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A CSR matrix, shaped (rows, nodes), with a 1 for each node on a row's path."""
        node_ids: NDArray[np.integer] = self.apply(X)
        parents = self.model_._view.parents
        shape = len(node_ids), len(parents)
        rows = np.arange(len(node_ids))
        entries = [(rows, node_ids)]
        while (is_below_root := node_ids > 0).any():
            rows, node_ids = rows[is_below_root], parents[node_ids[is_below_root]]
            entries.append((rows, node_ids))
        rows, node_ids = np.concatenate(entries[::-1], axis=1)
        is_array = get_config()["sparse_interface"] == "sparray"
        container = sparse.csr_array if is_array else sparse.csr_matrix
        return container((np.ones(len(rows), np.int64), (rows, node_ids)), shape=shape)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` and leaf `impurities` of the unpruned tree's pruning path."""
        unpruned = clone(self).set_params(ccp_alpha=0.0, prune=None)
        path = unpruned.fit(X, y, sample_weight).model_.pruning_path()
        return Bunch(ccp_alphas=path.ccp_alphas, impurities=path.impurities)

    def get_depth(self) -> int:
        return self._get_model().depth

    def get_n_leaves(self) -> int:
        return self._get_model().n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        importances = self._get_model().feature_importances
        return self._expand_to_columns(np.array(list(importances.values())))

    @property
    def is_categorical_(self) -> NDArray[np.bool] | None:
        mask = [bool(feature.levels) for feature in self._get_model()._view.features]
        return self._expand_to_columns(np.array(mask)) if any(mask) else None

    @property
    def max_features_(self) -> int:
        feature_count = len(self._get_model().feature_names)
        return resolve_max_features(self.max_features or feature_count, feature_count)

    @property
    def n_outputs_(self) -> int:
        self._get_model()
        return 1

    @property
    def tree_(self) -> ReadOnlyTree:
        """`model_` in scikit-learn's format, with the same node ids.

        Raises AttributeError for a tree that this format can't represent.
        """
        view = self._get_model()._view
        return get_sklearn_tree(view, self._get_column_indices, self.n_features_in_)


@cache
def _get_option_defaults(estimator_class: type) -> dict[str, Any]:
    """The fields of our own class. A user's subclass may have more, which are not options."""
    own_class = next(base for base in estimator_class.__mro__ if base.__module__ == __package__)
    return {field.name: field.default for field in fields(own_class)}
