"""`prune="auto"` and `"cv"`: model selection runs on a uniform sample, on one worker."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from hunt_rs._data.target import EncodedTarget
from hunt_rs._training import TrainingInput
from hunt_rs._tree import Tree

from ._columns import concatenate_columns
from ._encoding import PartitionEncoder
from ._partitions import RawPartition, draw_sample
from ._scheduler import Scheduler, make_task, share_value

_END_FRACTION = 0.4


class SampleFit(NamedTuple):
    """The inputs of the fit on the sample, apart from its rows."""

    encoder: PartitionEncoder
    target: EncodedTarget
    has_names: bool
    core_options: dict[str, Any]


class SelectedSettings(NamedTuple):
    """How the tree on all rows is grown and pruned."""

    core_options: dict[str, Any]
    features: list[int]
    max_leaf_count: int | None = None
    smoothing: float = 0.0


def fit_sample(
    scheduler: Scheduler,
    partitions: list[Delayed],
    row_counts: list[int],
    sample_size: int,
    inputs: SampleFit,
) -> Tree:
    """The in-memory fit on `sample_size` rows, in table order."""
    options, fraction = dict(inputs.core_options), sample_size / sum(row_counts)
    for name, minimum in ("min_samples_leaf", 1), ("min_samples_split", 2):
        if name in options:
            options[name] = max(minimum, math.ceil(options[name] * fraction))
    if fraction < 1:
        options["search"] = "greedy"  # The settings must suit the search that all rows get.
    samples = draw_sample(row_counts, sample_size, options.get("seed", 0))
    pairs = zip(partitions, samples, strict=True)
    parts = [make_task(RawPartition.take_rows, part, rows) for part, rows in pairs if len(rows)]
    task = make_task(_fit_rows, parts, share_value(inputs._replace(core_options=options)))
    tree: Tree = scheduler.compute_tasks([task], _END_FRACTION)[0]
    return tree


def derive_settings(
    sample_tree: Tree, row_count: int, core_options: dict[str, Any]
) -> SelectedSettings:
    """Limits under which a tree on `row_count` rows is as complex as `sample_tree`."""
    core = sample_tree._core
    node_sizes = core.get_row_counts()
    # Half the smallest leaf's fraction of the rows, since that leaf may be large by chance.
    min_leaf_rows = int(node_sizes[node_sizes > 0].min()) * row_count // (2 * int(node_sizes[0]))
    options = {name: value for name, value in core_options.items() if name != "prune"}
    options["criterion"], options["max_depth"] = core.criterion, sample_tree.depth
    options["min_samples_leaf"] = max(1, min_leaf_rows, options.get("min_samples_leaf", 1))
    smoothing = core.smoothing if core.n_classes else 0.0
    return SelectedSettings(options, core.used_features, sample_tree.n_leaves, smoothing)


def _fit_rows(parts: Sequence[RawPartition], inputs: SampleFit) -> Tree:
    encoder, by_column = inputs.encoder, zip(*(part.columns for part in parts), strict=True)
    weights = [part.weights for part in parts if part.weights is not None]
    sample = replace(
        parts[0],
        columns=list(map(concatenate_columns, by_column, encoder.labels, strict=True)),
        weights=np.concatenate(weights) if weights else None,
    )
    values, row_weights = encoder.encode_labels(sample)
    table, target = encoder.encode_ranks(sample.columns[:-1]), inputs.target._replace(values=values)
    time_features = [index for index, feature in enumerate(table.features) if feature.unit]
    options = inputs.core_options | {"folds": {"time_features": time_features}}
    training = TrainingInput(table, target, inputs.has_names, row_weights, options)
    return Tree(*training.fit_tree(False))
