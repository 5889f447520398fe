"""Encodes each partition for the core under one schema, and decodes the fitted thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from dask.delayed import Delayed

from hunt_rs import _core
from hunt_rs._data.column import Array, Column, Floats
from hunt_rs._data.encoding import encode_training_column
from hunt_rs._data.rank_encoding import store_exact_thresholds
from hunt_rs._data.target import encode_new_target
from hunt_rs._data.threshold_steps import decode_step_thresholds, quantize_table
from hunt_rs._data.training_table import EncodedTable
from hunt_rs._schema import FeatureSpec

from ._budget import TableShape
from ._columns import concatenate_columns, has_equal_type
from ._partitions import RawPartition, name_partition
from ._scheduler import Scheduler, make_task, share_value
from ._sort_keys import SortKeyCodec, build_key_codec

_LABEL_BYTES = 16  # A row's target and weight.
_MIN_RELATIVE_WEIGHT = 1e-100  # As in the core, so that the square of a weight is above zero.


@dataclass(frozen=True)
class EncodedPartition:
    """Rows of positive weight. The core reads these attributes."""

    #: One for each feature.
    blocks: list[Array]
    #: Class indices as uint16, or numbers.
    target: Array
    #: In units of `PartitionEncoder.weight_unit`.
    weights: Floats | None
    #: Zero for regression.
    class_count: int
    #: For each feature that is continuous, the bin of each row. Empty once rows are gathered.
    bins: list[Array | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        """The core needs aligned arrays, and those that Dask deserializes may not be."""
        vars(self).update(
            blocks=list(map(_align_array, self.blocks)),
            target=_align_array(self.target),
            weights=_align_array(self.weights),
            bins=list(map(_align_array, self.bins)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return EncodedPartition, tuple(vars(self).values())

    def list_arrays(self) -> list[Array]:
        """All that a row has, apart from its bins."""
        return [*self.blocks, self.target, *([] if self.weights is None else [self.weights])]

    def replace_arrays(self, arrays: Sequence[Array]) -> EncodedPartition:
        """Other rows of the same table. `arrays` are in the order of `list_arrays`."""
        target, *weights = arrays[len(self.blocks) :]
        blocks = list(arrays[: len(self.blocks)])
        return EncodedPartition(blocks, target, weights[0] if weights else None, self.class_count)

    def take_rows(self, row_indices: Array) -> EncodedPartition:
        return self.replace_arrays([array.take(row_indices) for array in self.list_arrays()])

    def __sizeof__(self) -> int:
        """Dask decides from this size when to spill."""
        arrays = [*self.list_arrays(), *self.bins]
        return sum(array.nbytes for array in arrays if array is not None)


def _align_array(array: Array | None) -> Array | None:
    return array if array is None or array.flags.aligned else array.copy()


@dataclass(frozen=True)
class PartitionEncoder:
    features: tuple[FeatureSpec, ...]
    target: FeatureSpec
    #: See `TableSummary`.
    prototypes: list[Column]
    labels: list[str]
    class_weights: Floats | None
    #: A power of two near the maximum weight.
    weight_unit: float
    #: By the index of each feature that `hunt_rs.fit` would encode as ranks.
    codecs: dict[int, SortKeyCodec] = field(default_factory=dict)
    #: For each feature that is continuous, its bin edges.
    bin_edges: list[list[float] | None] = field(default_factory=list)

    @property
    def kinds(self) -> str:
        return "".join(feature.kind[0] for feature in self.features)

    def select_features(self, indices: Sequence[int]) -> PartitionEncoder:
        """A copy that encodes every other feature as a constant, like an identifier."""
        features = [FeatureSpec(f.name, "nominal", f.value_type) for f in self.features]
        for index in indices:
            features[index] = self.features[index]
        return replace(self, features=tuple(features))

    def estimate_shape(self, row_count: int) -> TableShape:
        table = self.encode_ranks(self.prototypes[:-1])
        sizes = [8 if i in table.values_by_rank else b.itemsize for i, b in enumerate(table.blocks)]
        counts = [None if f.kind == "continuous" else len(f.levels) for f in self.features]
        return TableShape(row_count, sum(sizes) + _LABEL_BYTES, counts, len(self.target.levels))

    def prepare_bins(self, sample: list[Column], bin_count: int) -> PartitionEncoder:
        """A copy with `codecs` and `bin_edges`."""
        extremes = self.encode_ranks(self.prototypes[:-1]).values_by_rank
        codecs = {i: build_key_codec(values, self.labels[i]) for i, values in extremes.items()}
        encoder = replace(self, codecs=codecs)
        bin_edges = [
            _core.compute_bin_edges(block, bin_count) if feature.kind == "continuous" else None
            for feature, block in zip(self.features, encoder.encode_features(sample), strict=True)
        ]
        return replace(encoder, bin_edges=bin_edges)

    def encode_features(self, columns: Sequence[Column]) -> list[Array]:
        table = self.encode_ranks(columns)
        blocks = list(table.blocks)
        for index, values in table.values_by_rank.items():
            keys = np.append(self.codecs[index].encode_values(values), np.nan)
            blocks[index] = keys.take(np.nan_to_num(blocks[index], nan=-1).astype(np.intp))
        return blocks

    def encode_labels(self, partition: RawPartition) -> tuple[Array, Floats | None]:
        """The target, and the weights in the user's unit."""
        target, weights = self._convert_column(partition.columns[-1], -1), partition.weights
        if self.target.kind == "continuous":
            values: Array = encode_new_target(target, self.target)
        else:
            values = encode_training_column(self.target, target)[0].astype(np.uint16)
        if self.class_weights is not None:
            by_class = self.class_weights[values]
            weights = by_class if weights is None else weights * by_class
        return values, weights

    def encode_rows(self, partition: RawPartition) -> EncodedPartition:
        target, weights = self.encode_labels(partition)
        blocks = self.encode_features(partition.columns[:-1])
        encoded = EncodedPartition(blocks, target, weights, len(self.target.levels))
        if weights is None:
            return encoded
        encoded = replace(encoded, weights=(weights / self.weight_unit).clip(_MIN_RELATIVE_WEIGHT))
        return encoded if weights.all() else encoded.take_rows(np.flatnonzero(weights))

    def encode_ranks(self, columns: Sequence[Column]) -> EncodedTable:
        """The encoding of `hunt_rs.fit`, in which ranks are those within `columns`."""
        blocks, values_by_rank = [], {}
        for index, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            if feature.kind == "continuous" or feature.levels:
                column = self._convert_column(column, index)
            block, values = encode_training_column(feature, column)
            blocks.append(block)
            if values is not None:
                values_by_rank[index] = values
        return quantize_table(EncodedTable(self.features, blocks, self.kinds, values_by_rank))

    def _convert_column(self, column: Column, index: int) -> Column:
        """`column` in the type of the whole table's column."""
        prototype = self.prototypes[index]
        if has_equal_type(column, prototype):
            return column
        merged = concatenate_columns([column, prototype], self.labels[index])
        return merged.take_rows(np.arange(column.row_count))


def encode_partition(
    partition: RawPartition, encoder: PartitionEncoder, index: int
) -> EncodedPartition:
    with name_partition(index):
        encoded = encoder.encode_rows(partition)
    pairs = zip(encoded.blocks, encoder.bin_edges, strict=True)
    bins = [None if edges is None else _core.assign_bins(block, edges) for block, edges in pairs]
    return replace(encoded, bins=bins)


def decode_thresholds(
    scheduler: Scheduler, partitions: list[Delayed], encoder: PartitionEncoder, core: _core.Tree
) -> tuple[_core.Tree, tuple[FeatureSpec, ...]]:
    """Replaces the thresholds between sort keys or between steps with the user's values."""
    features, indices = encoder.features, sorted(encoder.codecs.keys() & core.used_features)
    if indices:
        model = share_value(core.to_binary("null"))
        tasks = [make_task(_find_neighbors, partition, model, indices) for partition in partitions]
        neighbor_keys = scheduler.reduce_tasks(tasks, _merge_neighbors, end=1.0)
        neighbors = {}
        for index, pairs in zip(indices, neighbor_keys, strict=True):
            decode_key = encoder.codecs[index].decode_key
            neighbors[index] = [(decode_key(low), decode_key(high)) for low, high in pairs.tolist()]
        core, features = store_exact_thresholds(core, features, neighbors)
    if any(feature.threshold_step is not None for feature in features):
        core, features = decode_step_thresholds(core, features)
    return core, features


def _find_neighbors(partition: EncodedPartition, model: bytes, indices: list[int]) -> list[Floats]:
    """For each threshold of these features, the nearest keys on both sides, or NaN."""
    core, blocks = _core.Tree.from_binary(model)[0], partition.blocks
    leaf_ids = core.apply(blocks, len(partition.target), 1)
    neighbors = (core.find_threshold_neighbors(i, leaf_ids, blocks[i]) for i in indices)
    return [np.array(pairs, np.float64).reshape(-1, 2) for pairs in neighbors]


def _merge_neighbors(parts: Sequence[list[Floats]]) -> list[Any]:
    stacks = map(np.array, zip(*parts, strict=True))
    return [np.c_[np.fmax.reduce(s[:, :, 0]), np.fmin.reduce(s[:, :, 1])] for s in stacks]
