"""`fit` for Dask collections: checks the options, and runs the passes in order."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from dask.delayed import Delayed
from distributed import Client

from hunt_rs import _core
from hunt_rs._data.constraints import encode_policy
from hunt_rs._data.threshold_steps import declare_threshold_steps
from hunt_rs._data.training_table import EncodedTable
from hunt_rs._limits import MAX_WEIGHT
from hunt_rs._messages import format_value
from hunt_rs._options import DataShape, Options, build_core_options, check_options
from hunt_rs._progress import ProgressBar
from hunt_rs._schema import Schema
from hunt_rs._tree import Tree

from ._budget import (
    TaskSizes,
    check_memory_budget,
    compute_task_sizes,
    count_rows_in_budget,
)
from ._encoding import PartitionEncoder, decode_thresholds, encode_partition
from ._growth import GrowthReport, SubtreeSettings, build_small_nodes, search_large_nodes
from ._inference import InferredSchema, infer_schema
from ._partitions import plan_partitions
from ._scheduler import Scheduler, make_task, share_value
from ._selection import SampleFit, SelectedSettings, derive_settings, fit_sample
from ._summary import TableSummary, summarize_table

MAX_SELECTION_ROWS = 250_000
#: Model selection holds the index, and a copy of it for the tree of a fold.
_SELECTION_MEMORY_FACTOR = 2
_ANY_VALUE = None
#: Any other option or value is rejected, so that an option that is added later is never ignored.
_SUPPORTED_OPTIONS: dict[str, tuple[Any, ...] | None] = {
    "ccp_alpha": _ANY_VALUE,
    "class_weight": _ANY_VALUE,
    "cost_matrix": _ANY_VALUE,
    "criterion": ("gini", "entropy", "gain_ratio", "misclassification", "squared_error", "poisson"),
    "max_depth": _ANY_VALUE,
    "max_intervals": (2,),
    "max_leaf_nodes": _ANY_VALUE,
    "min_impurity_decrease": _ANY_VALUE,
    "min_samples_leaf": _ANY_VALUE,
    "min_samples_split": _ANY_VALUE,
    "min_weight_fraction_leaf": _ANY_VALUE,
    "monotonic_cst": _ANY_VALUE,
    "n_jobs": _ANY_VALUE,
    "positive_class": _ANY_VALUE,
    "progress": _ANY_VALUE,
    "prune": ("auto", "cv", "pessimistic"),
    "random_state": _ANY_VALUE,
    "sample_weight": _ANY_VALUE,
    "search": ("greedy",),
    "split": ("binary", "multiway"),
    "splitter": ("best",),
    "task": _ANY_VALUE,
    "threshold_step": _ANY_VALUE,
    "types": _ANY_VALUE,
}


def fit(
    X: Any,
    y: Any,
    client: Client | None = None,
    *,
    memory_budget: int | str | None = None,
    **options: Unpack[Options],
) -> Tree:
    """Grows the tree that `hunt_rs.fit` would, from a Dask DataFrame or array.

    `y` and `sample_weight` are column names, or Dask collections that are partitioned like `X`.
    Without a `client`, the fit uses the current one, or else Dask's local scheduler.
    `memory_budget` limits what one task allocates besides its partition. By default it is a
    quarter of a worker thread's memory limit. The other options are those of `hunt_rs.fit`.
    """
    return fit_with_report(X, y, client, memory_budget, options)[0]


def fit_with_report(
    X: Any,
    y: Any,
    client: Client | None,
    memory_budget: int | str | None,
    options: Mapping[str, Any],
    forced_sizes: Mapping[str, int] | None = None,
) -> tuple[Tree, GrowthReport]:
    """`fit`. Tests force fields of `TaskSizes`, so that a small table takes the merged search."""
    checked_options = _check_supported_options(options)
    budget = None if memory_budget is None else check_memory_budget(memory_budget)
    partitions = plan_partitions(X, y, checked_options.get("sample_weight"))
    progress = checked_options.get("progress")
    progress_bar = None if progress is False else ProgressBar(is_forced=bool(progress))
    scheduler, tree = Scheduler(client, progress_bar), None
    try:
        job = _FitJob(scheduler, checked_options, budget, forced_sizes or {})
        tree = job.fit_partitions(partitions, y)
    finally:
        scheduler.release_partitions()
        if progress_bar is not None:
            progress_bar.close_bar(tree is not None)
    return tree, replace(job.report, pass_count=scheduler.pass_count)


def _check_supported_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    options = check_options(arguments)
    for name, value in options.items():
        choices = _SUPPORTED_OPTIONS.get(name, ())
        if choices is not _ANY_VALUE and not (choices and value in choices):
            remedy = f"Use {' or '.join(map(repr, choices))}" if choices else "Remove it"
            setting = f"{name}={format_value(value)}" if choices else name
            raise ValueError(
                f"hunt_rs.dask.fit doesn't support {setting}. {remedy}, or use hunt_rs.fit on a "
                "table in memory."
            )
    if options.get("split") == "multiway" and "max_leaf_nodes" in options:
        raise ValueError(
            "hunt_rs.dask.fit doesn't support split='multiway' together with max_leaf_nodes. "
            "Limit the tree with max_depth or ccp_alpha, or use split='binary'."
        )
    return options


class _FitJob:
    def __init__(
        self,
        scheduler: Scheduler,
        options: dict[str, Any],
        memory_budget: int | None,
        forced_sizes: Mapping[str, int],
    ) -> None:
        self._scheduler = scheduler
        self._options = options
        self._memory_budget = memory_budget or scheduler.compute_default_budget()
        self._forced_sizes = forced_sizes
        self.report = GrowthReport()

    def fit_partitions(self, partitions: list[Delayed], y: Any) -> Tree:
        scheduler = self._scheduler
        summary, partitions = summarize_table(scheduler, scheduler.persist_partitions(partitions))
        schema = infer_schema(scheduler, partitions, summary, self._options, y)
        encoder, core_options = _resolve_options(self._options, summary, schema)
        features, has_names = encoder.features, summary.names is not None
        shape = encoder.estimate_shape(sum(summary.row_counts))
        settings = SelectedSettings(core_options, list(range(len(features))))
        if self._options.get("prune") in ("auto", "cv"):
            budget = self._memory_budget // _SELECTION_MEMORY_FACTOR
            size = min(shape.row_count, MAX_SELECTION_ROWS, count_rows_in_budget(shape, budget))
            inputs = SampleFit(encoder, schema.target, has_names, core_options)
            tree = fit_sample(scheduler, partitions, summary.row_counts, max(2, size), inputs)
            if size == shape.row_count:
                return Tree(tree._core, tree._schema, tree._cv_rows, core_options.get("threads"))
            settings = derive_settings(tree, shape.row_count, core_options)
            encoder = encoder.select_features(settings.features)
            shape = encoder.estimate_shape(shape.row_count)
        sizes = compute_task_sizes(shape, self._memory_budget, scheduler.get_thread_count())
        sizes = sizes._replace(**self._forced_sizes)
        encoder = encoder.prepare_bins(schema.sample, sizes.bin_count)
        shared_encoder = share_value(encoder)
        partitions = scheduler.persist_partitions(
            [
                make_task(encode_partition, partitions[index], shared_encoder, index)
                for index in np.flatnonzero(summary.row_counts).tolist()
            ]
        )
        core = self._grow_tree(partitions, encoder, sizes, settings)
        core, decoded = decode_thresholds(scheduler, partitions, encoder, core)
        selected = set(settings.features)
        features = tuple(decoded[i] if i in selected else f for i, f in enumerate(features))
        tree_schema = Schema(features, schema.target.spec, schema.target.classes, has_names)
        return Tree(core, tree_schema, (), core_options.get("threads"))

    def _grow_tree(
        self,
        partitions: list[Delayed],
        encoder: PartitionEncoder,
        sizes: TaskSizes,
        settings: SelectedSettings,
    ) -> _core.Tree:
        features, scheduler = encoder.features, self._scheduler
        layout = {
            "bin_edges": encoder.bin_edges,
            "level_counts": [max(1, len(feature.levels)) for feature in features],
            "is_ordinal": [feature.kind == "ordinal" for feature in features],
            "class_count": len(encoder.target.levels),
            "is_weighted": not self._options.keys().isdisjoint(["sample_weight", "class_weight"]),
            "weight_unit": encoder.weight_unit,
            "max_subtree_rows": sizes.max_subtree_rows,
            "max_histogram_bytes": sizes.max_histogram_bytes,
            "max_value_bytes": sizes.max_value_bytes,
        }
        coordinator = _core.Coordinator(layout, settings.core_options)
        search_large_nodes(scheduler, partitions, coordinator, self.report)
        # Dask already runs one task on each of a worker's threads.
        options = {"threads": 1} | settings.core_options
        subtree_settings = SubtreeSettings(encoder.kinds, options, sizes, not encoder.codecs)
        subtrees = build_small_nodes(
            scheduler, partitions, coordinator, subtree_settings, self.report
        )
        return coordinator.assemble_tree(subtrees, settings.max_leaf_count, settings.smoothing)


def _resolve_options(
    options: Mapping[str, Any], summary: TableSummary, schema: InferredSchema
) -> tuple[PartitionEncoder, dict[str, Any]]:
    """Applies the options that depend on the schema. Also returns the core's options."""
    target, row_count = schema.target, sum(summary.row_counts)
    levels = target.spec.levels
    if (
        levels
        and isinstance(options.get("class_weight"), str)
        and options["class_weight"] == "balanced"
    ):
        weights = row_count / (len(levels) * schema.class_counts)
        options = {**options, "class_weight": dict(zip(levels, weights.tolist(), strict=True))}
    shape = DataShape(row_count, len(schema.features), len(levels))
    core_options = build_core_options(options, shape)
    table, policy = encode_policy(options, EncodedTable(schema.features, [], "", {}), target)
    core_options["policy"], features = policy, table.features
    if "threshold_step" in options:
        features = declare_threshold_steps(options["threshold_step"], features)
    class_weights = np.array(policy["class_weights"]) if "class_weights" in policy else None
    max_weight = summary.max_weight * (1.0 if class_weights is None else float(class_weights.max()))
    if not 0 < max_weight <= MAX_WEIGHT:
        raise ValueError(
            f"The greatest sample_weight times class_weight is {max_weight:g}. Give some row a "
            f"weight above zero, and none a weight above {MAX_WEIGHT:g}."
        )
    unit = 2.0 ** math.floor(math.log2(max_weight))
    prototypes, labels = summary.prototypes, summary.labels
    return PartitionEncoder(
        features, target.spec, prototypes, labels, class_weights, unit
    ), core_options
