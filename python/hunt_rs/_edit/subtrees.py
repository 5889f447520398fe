"""Replaces the subtree of one node, with a given split or with a newly grown subtree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hunt_rs import _core
from hunt_rs._data.blocks import read_block_column
from hunt_rs._data.column import has_nan
from hunt_rs._data.constraints import find_level_code, index_by_feature, is_number
from hunt_rs._data.readers.columns import is_column, read_column
from hunt_rs._data.readers.objects import read_sequence
from hunt_rs._data.refit_table import convert_to_exact_column, is_usable_feature
from hunt_rs._data.threshold_steps import is_step_multiple
from hunt_rs._messages import format_value, format_values
from hunt_rs._schema import FeatureSpec, Schema
from hunt_rs._training import TrainingInput

from .rows import LabeledRows


class NewSplit(NamedTuple):
    """A split for `_core.replace_split`. With no thresholds or categories, it tests for missing."""

    feature: int
    #: None selects the better branch.
    missing_branch: int | None
    thresholds: list[float]
    categories: list[int]
    subset_branch: int = 0


def grow_node(
    rows: LabeledRows, node_id: int, options: Mapping[str, Any]
) -> tuple[_core.Tree, Schema, Sequence[tuple[float, int, float]]]:
    """The new tree's core and schema, and at the root also its `cv_table`."""
    node_input = rows.encode_node(node_id, range(len(rows.schema.features)), options)
    subtree, subtree_schema, cv_rows = node_input.fit_tree(options.get("progress"))
    new_features = {
        index: _mark_missing(subtree_schema.features[index], node_input, index)
        for index in subtree.used_features
    }
    core, schema = _merge_features(rows.core, rows.schema, new_features)
    subtree = _reindex_thresholds(subtree, new_features, schema)
    if node_id == 0:
        return subtree, schema, cv_rows
    core = _core.replace_subtree(core, node_id, subtree)
    return rows.refit_nodes(core, rows.encode_rows(core, schema)), schema, ()


def split_node(
    rows: LabeledRows, node_id: int, name: Any, threshold: Any, values: Any
) -> tuple[_core.Tree, Schema]:
    [index] = index_by_feature({name: None}, rows.schema.features, "feature")
    if threshold is not None and values is not None:
        raise ValueError("split_node got both threshold and values. Pass one of them, or neither.")
    if not is_usable_feature(rows.schema.features[index]):
        raise ValueError(
            f"feature is {format_value(name)}, which fit excluded as an identifier or an empty "
            "column. Use another, or fit again with it declared in types."
        )
    node_input = rows.encode_node(node_id, [index], {})
    feature = node_input.table.features[0]
    if threshold is not None:
        split, feature = _parse_threshold(index, feature, threshold)
    elif values is not None:
        split = _parse_values(index, feature, values)
    else:
        split, feature = _find_best_split(index, node_input, node_id)
    feature = _mark_missing(feature, node_input, 0)
    core, schema = _merge_features(rows.core, rows.schema, {index: feature})
    if feature.thresholds:
        merged = schema.features[index].thresholds or ()
        split = split._replace(thresholds=[float(merged.index(feature.thresholds[0]))])
    branches = (0, 1) if split.missing_branch is None else (split.missing_branch,)
    trees = [_core.replace_split(core, node_id, split._replace(missing_branch=b)) for b in branches]
    blocks = rows.encode_rows(trees[0], schema)
    trees = [rows.refit_nodes(tree, blocks) for tree in trees]
    errors = [_find_split_error(tree, node_id, schema) for tree in trees]
    valid_trees = [tree for tree, error in zip(trees, errors, strict=True) if error is None]
    if not valid_trees:
        raise ValueError(errors[0])
    return max(valid_trees, key=lambda tree: _rank_missing_branch(tree, node_id)), schema


def _find_best_split(
    index: int, node_input: TrainingInput, node_id: int
) -> tuple[NewSplit, FeatureSpec]:
    ranking = _core.rank_splits(node_input.to_core_input())
    if not ranking:
        raise ValueError(
            f"feature is {node_input.table.features[0].name!r}, which has no split at node "
            f"{node_id}: it is constant there, or monotonic_cst or threshold_step excludes every "
            "split. Use rank_splits to list the features that have one."
        )
    stump, schema = node_input.decode_tree(ranking[0][1])
    best = stump.get_node(0).split
    assert best is not None
    fields = best.missing_branch, best.thresholds, best.categories, best.subset_branch
    return NewSplit(index, *fields), schema.features[0]


def _parse_threshold(
    index: int, feature: FeatureSpec, threshold: Any
) -> tuple[NewSplit, FeatureSpec]:
    subject = f"threshold is {format_value(threshold)}"
    if feature.kind == "nominal":
        raise ValueError(f"{subject}, but {feature.name!r} is nominal. Pass values instead.")
    if feature.kind == "ordinal":
        code = find_level_code(feature.build_level_codes(), threshold, "threshold")
        if code is None or code == len(feature.levels) - 1:
            raise ValueError(
                f"{subject}. Use the highest level of {feature.name!r} that goes left, one of "
                f"{format_values(feature.levels[:-1], 10)}."
            )
        return NewSplit(index, None, [float(code)], []), feature
    if is_number(threshold) != (not feature.unit) or (
        not feature.unit and not math.isfinite(threshold)
    ):
        expected = f"a {feature.value_type}" if feature.unit else "a finite number"
        error = ValueError if is_number(threshold) and not feature.unit else TypeError
        raise error(f"{subject}, but {feature.name!r} is continuous. Use {expected}.")
    if feature.thresholds is None:
        value = float(threshold)
    else:
        column = read_sequence([threshold], "threshold")
        if column.has_missing():
            raise ValueError(f"{subject}, which is a missing value. Use values=[None] instead.")
        value = convert_to_exact_column(feature, column, math.floor).values.item(0)
        feature = feature._replace(thresholds=(value,))
    if feature.threshold_step is not None and not is_step_multiple(value, feature.threshold_step):
        raise ValueError(
            f"{subject}, but the tree's threshold_step for {feature.name!r} is "
            f"{feature.threshold_step}{feature.unit or ''}. Use a multiple of that."
        )
    return NewSplit(index, None, [0.0 if feature.thresholds else value], []), feature


def _parse_values(index: int, feature: FeatureSpec, values: Any) -> NewSplit:
    if isinstance(values, set | frozenset):
        values = list(values)
    levels = read_column(values if is_column(values) else [values], "values").to_list()
    present = [level for level in levels if level is not None]
    subject, missing_branch = f"values is {format_value(values)}", 0 if None in levels else None
    if not levels:
        raise ValueError(f"{subject}. List the categories of {feature.name!r} that go left.")
    if not present:
        return NewSplit(index, 1, [], [])
    if feature.kind == "continuous":
        raise ValueError(f"{subject}, but {feature.name!r} is continuous. Pass threshold instead.")
    level_codes = feature.build_level_codes()
    found = [find_level_code(level_codes, level, "values") for level in present]
    if None in found:
        raise ValueError(
            f"values has {format_value(present[found.index(None)])}, which isn't a category of "
            f"{feature.name!r}. Use some of {format_values(feature.levels, 10)}."
        )
    codes = sorted({code for code in found if code is not None})
    if feature.kind == "nominal":
        return NewSplit(index, missing_branch, [], codes)
    if len(codes) < len(feature.levels):
        if codes[-1] == len(codes) - 1:
            return NewSplit(index, missing_branch, [float(codes[-1])], [])
        if codes[0] == len(feature.levels) - len(codes):
            return NewSplit(index, None if missing_branch is None else 1, [codes[0] - 1.0], [])
    raise ValueError(
        f"{subject}, but {feature.name!r} is ordinal. Use its lowest or its highest levels, in the "
        f"order {format_values(feature.levels, 10)}."
    )


def _find_split_error(core: _core.Tree, node_id: int, schema: Schema) -> str | None:
    """Why the binary split at `node_id` is invalid, if it is."""
    node = core.get_node(node_id)
    assert node.split is not None
    name, children = (
        schema.features[node.split.feature].name,
        (node.first_child, node.first_child + 1),
    )
    if not all(core.get_node(child).row_count for child in children):
        return (
            f"This split of {name!r} sends all rows of node {node_id} to one branch. "
            "Use a threshold or values that separate them."
        )
    direction = (
        core.monotonic[node.split.feature] if core.monotonic and node.split.thresholds else 0
    )
    if not direction:
        return None
    left, right = (_compute_observed_value(core, child) for child in children)
    if direction * (left - right) <= 1e-12 * max(abs(left), abs(right)):
        return None
    quantity = f"rate of {schema.target.levels[-1]!r}" if core.n_classes else "value"
    return (
        f"This split of {name!r} would break monotonic_cst, which is {direction} for it: the "
        f"{quantity} is {left:.4g} below the threshold and {right:.4g} above it. "
        "Use another threshold, or omit it to get the best valid one."
    )


def _compute_observed_value(core: _core.Tree, node_id: int) -> float:
    node = core.get_node(node_id)
    return (
        core.get_class_total(node_id, 1)[1] / node.weight if core.n_classes else node.observed_value
    )


def _rank_missing_branch(core: _core.Tree, node_id: int) -> tuple[float, float, int]:
    """Missing values take the branch of higher gain, then the heavier one, then the right one."""
    node = core.get_node(node_id)
    assert node.split is not None
    branch = node.split.missing_branch
    return core.get_gains().item(node_id), core.get_node(node.first_child + branch).weight, branch


def _mark_missing(feature: FeatureSpec, node_input: TrainingInput, index: int) -> FeatureSpec:
    has_missing = feature.had_missing or has_nan(read_block_column(node_input.table.blocks, index))
    return feature._replace(had_missing=has_missing)


def _merge_features(
    core: _core.Tree, schema: Schema, new_features: dict[int, FeatureSpec]
) -> tuple[_core.Tree, Schema]:
    """`schema` with `new_features`, which keep the old thresholds too, and `core` to match."""
    features = list(schema.features)
    for index, feature in new_features.items():
        if feature.thresholds is not None:
            thresholds = sorted({*feature.thresholds, *(features[index].thresholds or ())})
            feature = feature._replace(thresholds=tuple(thresholds))
        features[index] = feature
    merged = replace(schema, features=tuple(features))
    old_features = {index: schema.features[index] for index in new_features}
    return _reindex_thresholds(core, old_features, merged), merged


def _reindex_thresholds(
    core: _core.Tree, features: dict[int, FeatureSpec], schema: Schema
) -> _core.Tree:
    """`core` indexes the thresholds of `features`. The result indexes those of `schema`."""
    new_thresholds = {}
    for index, feature in features.items():
        if feature.thresholds:
            merged = schema.features[index].thresholds or ()
            positions = {threshold: float(position) for position, threshold in enumerate(merged)}
            old_positions = map(int, core.list_thresholds(index))
            new_thresholds[index] = [positions[feature.thresholds[i]] for i in old_positions]
    return core.with_thresholds(new_thresholds) if new_thresholds else core
