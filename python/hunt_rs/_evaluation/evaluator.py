"""Computes the leaf table of one tree on routed rows."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hunt_rs import _core
from hunt_rs._data.column import Array, Column
from hunt_rs._data.target import encode_new_target
from hunt_rs._explain.rules import join_clauses
from hunt_rs._model.view import Floats, Ints, TreeView

from . import statistics
from .inputs import encode_labels
from .table import ClassLeafRow, LeafRow, LeafTable, RegressionLeafRow, TableContext

#: The limit on leaves times classes, when `y` is given.
MAX_LEAF_CLASS_PAIRS = 10_000_000
_QUANTILE_PROBABILITIES = (0.05, 0.95)


class _TargetStatistics(NamedTuple):
    """Arrays have one entry a leaf."""

    row_counts: Array
    weights: Array
    #: The fields of the table's rows from `rate` on.
    columns: list[Floats]
    summary: dict[str, float]


class LeafEvaluator:
    """Evaluates one tree. It caches what depends only on the tree, such as the rules."""

    def __init__(self, view: TreeView, thread_count: int | None) -> None:
        self._view = view
        self._thread_count = thread_count
        leaf_ids, conditions = view.collect_leaves()
        self._leaf_ids = np.array(leaf_ids)
        predictions = view.predictions[self._leaf_ids]
        self._predictions: Array = predictions.astype(np.intp) if view.labels else predictions
        labels = self._predictions.tolist()
        self._leading_columns = (
            leaf_ids,
            [join_clauses(clauses) or "all rows" for clauses in conditions],
            [view.labels[index] for index in labels] if view.labels else labels,
        )
        self._conditions = dict(zip(leaf_ids, conditions, strict=True))

    def evaluate_rows(
        self, node_ids: Ints, target: Column | None, weights: Floats | None
    ) -> LeafTable:
        """`node_ids` are the rows' leaves, and are overwritten. Rows of weight 0 are ignored."""
        view = self._view
        rows: slice | Array = slice(None)
        if weights is not None and not weights.min():
            rows = np.flatnonzero(weights)
            node_ids, weights = node_ids[rows], weights[rows]
        row_type: Any = LeafRow
        # A leaf without rows has NaN for its rate and for all that follows from it.
        with np.errstate(divide="ignore", invalid="ignore"):
            if target is None:
                row_counts = np.bincount(node_ids, minlength=view.node_count)[self._leaf_ids]
                leaf_weights: Array = row_counts
                if weights is not None:
                    leaf_weights = np.bincount(node_ids, weights, view.node_count)[self._leaf_ids]
                result = _TargetStatistics(row_counts, leaf_weights, [], {})
            elif view.labels:
                codes, class_indices = encode_labels(target, view.schema.target)
                result = self._evaluate_classes(node_ids, codes[rows], class_indices, weights)
                row_type = ClassLeafRow
            else:
                numbers = encode_new_target(target, view.schema.target)[rows]
                result = self._evaluate_numbers(node_ids, numbers, weights)
                row_type = RegressionLeafRow
            train_weights = self._get_training_weights(weights is not None)
            shares = result.weights / result.weights.sum()
            train_shares = train_weights / train_weights.sum()
            psi_terms = statistics.compute_psi_terms(
                shares, len(node_ids), train_shares, view.get_node(0).row_count
            )
        arrays = result.row_counts, shares, train_shares, psi_terms, *result.columns
        columns = zip(*self._leading_columns, *(array.tolist() for array in arrays), strict=True)
        return LeafTable(
            [tuple.__new__(row_type, fields) for fields in columns],
            {"psi": float(psi_terms.sum()), **result.summary},
            TableContext.from_view(view, self._conditions, is_weighted=weights is not None),
        )

    def _evaluate_classes(
        self, node_ids: Ints, codes: Array, class_indices: list[int], weights: Floats | None
    ) -> _TargetStatistics:
        view, leaf_count, class_count = self._view, len(self._leaf_ids), len(self._view.labels)
        if leaf_count * class_count > MAX_LEAF_CLASS_PAIRS:
            raise ValueError(
                f"evaluate_leaves got y for a tree of {leaf_count:,} leaves and {class_count:,} "
                f"classes, and the limit is {MAX_LEAF_CLASS_PAIRS:,} for their product. "
                "Prune the tree, or omit y."
            )
        code_count = len(class_indices)
        keys = np.multiply(node_ids, code_count, out=node_ids)
        np.add(keys, codes, out=keys, casting="unsafe", dtype=keys.dtype)
        key_count = view.node_count * code_count
        if weights is None:
            counts = np.bincount(keys, minlength=key_count)
            totals: Array = counts.reshape(-1, code_count, 1)[self._leaf_ids].repeat(3, axis=2)
        else:
            totals = _core.sum_weights(keys, key_count, weights)
            totals = totals.reshape(-1, code_count, 3)[self._leaf_ids]
        row_counts, leaf_weights, squared_weights = totals.sum(axis=1, dtype=float).T
        sizes = statistics.compute_effective_sizes(leaf_weights, squared_weights)
        # The last column is for labels that training never saw.
        class_weights = np.zeros((leaf_count, class_count + 1))
        class_weights[:, class_indices] = totals[:, :, 1]
        reported = self._reported_classes
        rates = class_weights[np.arange(leaf_count), reported] / leaf_weights
        overall_rates = class_weights.sum(axis=0) / leaf_weights.sum()
        columns = [
            rates,
            *statistics.compute_wilson_intervals(rates, sizes),
            self._compute_training_rates(weights is not None),
            rates / overall_rates[reported],
        ]
        summary = self._summarize_classes(class_weights)
        return _TargetStatistics(row_counts.astype(np.int64), leaf_weights, columns, summary)

    def _summarize_classes(self, class_weights: Floats) -> dict[str, float]:
        view = self._view
        probabilities = view.compute_values(self._leading_columns[0])
        leaf_weights, total_weight = class_weights.sum(axis=1), class_weights.sum()
        # As in scikit-learn, a probability of 0 counts as the machine epsilon.
        padded = np.pad(probabilities, ((0, 0), (0, 1)))
        log_likelihood = np.sum(class_weights * np.log(np.maximum(padded, np.finfo(float).eps)))
        # The weight of each actual class, for each class that some leaf predicts.
        predicted_classes, indices = np.unique(self._predictions, return_inverse=True)
        confusion = np.zeros((len(predicted_classes), class_weights.shape[1]))
        np.add.at(confusion, indices, class_weights)
        costs = (predicted_classes[:, None] != np.arange(confusion.shape[1])).astype(float)
        correct_weight = confusion[costs == 0].sum()
        prediction_rows = {index: row for row, index in enumerate(predicted_classes.tolist())}
        for (actual, predicted), cost in (view.costs or {}).items():
            if predicted in prediction_rows:
                costs[prediction_rows[predicted], actual] = cost
        present_classes = np.flatnonzero(class_weights[:, :-1].any(axis=0)).tolist()
        aucs = [
            statistics.compute_auc(
                probabilities[:, index],
                class_weights[:, index],
                leaf_weights - class_weights[:, index],
            )
            for index in ([1] if len(view.labels) == 2 else present_classes)
        ]
        return {
            "accuracy": float(correct_weight / total_weight),
            "log_loss": float(-log_likelihood / total_weight) + 0.0,
            "auc": sum(aucs) / len(aucs) if aucs else math.nan,
            "cost": float(np.sum(confusion * costs) / total_weight),
        }

    def _evaluate_numbers(
        self, node_ids: Ints, numbers: Floats, weights: Floats | None
    ) -> _TargetStatistics:
        view = self._view
        summaries = _core.summarize_leaves(
            node_ids,
            view.node_count,
            np.require(numbers, requirements=["C", "A"]),
            weights,
            _QUANTILE_PROBABILITIES,
            self._thread_count,
        )
        fields = summaries[self._leaf_ids].T
        row_counts, leaf_weights, squared_weights, means, squared_deviations, *quantiles = fields
        total_weight = leaf_weights.sum()
        origin = means[leaf_weights.argmax()]  # Keeps the mean of a constant target exact.
        overall_mean = origin + np.sum(leaf_weights * (means - origin)) / total_weight
        residual_sum, total_sum = (
            np.sum(squared_deviations + leaf_weights * (means - center) ** 2)
            for center in (self._predictions, overall_mean)
        )
        summary = {
            "r2": float(1 - residual_sum / total_sum if total_sum else not residual_sum),
            "rmse": math.sqrt(residual_sum / total_weight),
        }
        means, *quantiles = np.where(row_counts > 0, [means, *quantiles], np.nan)
        sizes = statistics.compute_effective_sizes(leaf_weights, squared_weights)
        # A tree fitted by absolute error stores each leaf's median, not its mean.
        has_mean = (view.row_counts[self._leaf_ids] > 0) & (view.criterion != "absolute_error")
        columns = [
            means,
            *statistics.compute_mean_intervals(means, squared_deviations / leaf_weights, sizes),
            np.where(has_mean, view.observed_values[self._leaf_ids], np.nan),
            means / (overall_mean or np.nan),
            *quantiles,
        ]
        return _TargetStatistics(row_counts.astype(np.int64), leaf_weights, columns, summary)

    # Training figures. They count rows, unless the evaluated rows have weights too.

    @cached_property
    def _reported_classes(self) -> Array:
        positive_class = self._view.positive_class
        if positive_class is None:
            return self._predictions
        return np.full(len(self._leaf_ids), positive_class)

    def _get_training_weights(self, is_weighted: bool) -> Array:
        if not is_weighted:
            return self._view.row_counts[self._leaf_ids]
        if self._view.class_weights:
            return self._training_totals[2, :]
        return self._view.weights[self._leaf_ids]

    def _compute_training_rates(self, is_weighted: bool) -> Floats:
        class_rows, class_weights, weights = self._training_totals
        rates: Floats = (
            class_weights / weights
            if is_weighted
            else class_rows / self._get_training_weights(False)
        )
        return rates

    @cached_property
    def _training_totals(self) -> Floats:
        """Rows and sample weight of each leaf's reported class, and the leaf's sample weight."""
        factors, totals = self._view.class_weights, []
        reported_classes = self._reported_classes.tolist()
        for leaf_id, reported_class in zip(self._leading_columns[0], reported_classes, strict=True):
            class_rows, class_weight, leaf_weight = 0, 0.0, 0.0
            for class_index, row_count, weight in self._view.get_class_counts(leaf_id):
                sample_weight = weight / (factors[class_index] or 1) if factors else weight
                leaf_weight += sample_weight
                if class_index == reported_class:
                    class_rows, class_weight = row_count, sample_weight
            totals.append((class_rows, class_weight, leaf_weight))
        return np.array(totals).T
