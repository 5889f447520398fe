"""Encodes the arguments of a fit for the core, runs it, and decodes the resulting tree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._data.alignment import read_labeled_table
from ._data.column import Floats
from ._data.constraints import encode_policy
from ._data.folds import CROSS_VALIDATED, build_fold_options, read_groups
from ._data.rank_encoding import decode_rank_thresholds
from ._data.rank_spacing import restore_rank_thresholds, space_ranks
from ._data.target import EncodedTarget, encode_training_target
from ._data.threshold_steps import declare_threshold_steps, decode_step_thresholds, quantize_table
from ._data.training_table import EncodedTable, encode_training_table
from ._data.weights import compute_row_weights
from ._options import DataShape, build_core_options
from ._progress import ProgressBar
from ._schema import Schema

_POLICY_OPTIONS = frozenset(["class_weight", "cost_matrix", "monotonic_cst", "positive_class"])


class TrainingInput(NamedTuple):
    """A table, target and options, validated and encoded for the core."""

    table: EncodedTable
    target: EncodedTarget
    has_names: bool
    weights: Floats | None
    core_options: dict[str, Any]

    def to_core_input(self) -> _core.TrainingInput:
        table, target = self.table, self.target
        count = len(target.spec.levels)
        return table.blocks, table.kinds, target.values, count, self.weights, self.core_options

    def fit_tree(
        self, progress: bool | None, kernel_config: _core.KernelConfig | None = None
    ) -> tuple[_core.Tree, Schema, Sequence[tuple[float, int, float]]]:
        """The tree, its schema, and the rows of its `cv_table`."""
        core, cv_rows = self.fit_encoded_tree(progress, kernel_config)
        return *self.decode_tree(core), cv_rows

    def fit_encoded_tree(
        self, progress: bool | None, kernel_config: _core.KernelConfig | None = None
    ) -> tuple[_core.Tree, Sequence[tuple[float, int, float]]]:
        progress_bar = None if progress is False else ProgressBar(is_forced=bool(progress))
        options = self.core_options
        uses_distances = "folds" in options or options.get("splitter") == "random"
        blocks, positions = space_ranks(self.table) if uses_distances else (self.table.blocks, {})
        core_input = blocks, *self.to_core_input()[1:]
        is_complete = False
        try:
            core, cv_rows = _core.fit(core_input, progress_bar, kernel_config)
            is_complete = True
        finally:
            if progress_bar is not None:
                progress_bar.close_bar(is_complete)
        return restore_rank_thresholds(core, positions), cv_rows

    def decode_tree(self, core: _core.Tree) -> tuple[_core.Tree, Schema]:
        """Converts the thresholds of a tree that was grown on this input to the user's values."""
        table = self.table
        core, features = decode_rank_thresholds(
            core, table.features, table.values_by_rank, table.blocks, self.weights
        )
        if table.has_steps:
            core, features = decode_step_thresholds(core, features)
        return core, Schema(features, self.target.spec, self.target.classes, self.has_names)


def encode_training_input(X: Any, y: Any, options: dict[str, Any]) -> TrainingInput:
    """`options` is the result of `check_options`."""
    groups, data = read_groups(read_labeled_table(X, y), options)
    row_count, feature_count = data.table.row_count, data.table.column_count
    if not row_count:
        note = ", apart from wholly empty rows" if data.input_table.row_count else ""
        raise ValueError(f"X has 0 rows{note}. Pass at least one.")
    if not feature_count:
        raise ValueError(
            "X has no columns, apart from any target. If it was read from a file, "
            "check the separator."
        )
    target = encode_training_target(data, options.get("task"), y)
    sample_weight, class_weight = options.get("sample_weight"), options.get("class_weight")
    weights = compute_row_weights(data, target, sample_weight, class_weight)
    shape = DataShape(row_count, feature_count, len(target.spec.levels))
    core_options = build_core_options(options, shape)
    table = encode_training_table(data, options.get("types"), options.get("n_jobs"))
    if not _POLICY_OPTIONS.isdisjoint(options):
        table, core_options["policy"] = encode_policy(options, table, target)
    if "threshold_step" in options:
        features = declare_threshold_steps(options["threshold_step"], table.features)
        table = quantize_table(table._replace(features=features))
    if options.get("prune") in CROSS_VALIDATED:
        folds = build_fold_options(options.get("cv"), groups, data, target.values)
        time_features = [index for index, spec in enumerate(table.features) if spec.unit]
        core_options["folds"] = folds | {"time_features": time_features}
    return TrainingInput(table, target, data.table.names is not None, weights, core_options)
