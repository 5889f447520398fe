"""The option `threshold_step`, which restricts a feature's thresholds to multiples of a step.

`x <= k * step` is equivalent to `ceil(x / step) <= k`. So the core fits the feature on that bucket
number, and each threshold between two buckets is then rounded down and multiplied by the step.
"""

import math
from collections.abc import Mapping
from datetime import timedelta
from decimal import Context, Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from hunt_rs import _core
from hunt_rs._messages import format_value
from hunt_rs._schema import FeatureSpec
from hunt_rs._schema.times import NANOSECONDS_PER_UNIT, to_nanoseconds

from .blocks import map_block_column
from .column import Array, Floats, factorize_values, make_object_array
from .constraints import index_by_feature, is_number
from .training_table import EncodedTable

_MIN_STEP, _MAX_STEP = 1e-100, 1e100
_MAX_BUCKET = 2**50  # Below this, dividing by the step is off by at most one bucket.
_DECIMAL_CONTEXT = Context(prec=200, traps=[])


def declare_threshold_steps(
    threshold_step: Any, features: tuple[FeatureSpec, ...]
) -> tuple[FeatureSpec, ...]:
    """Validates the option, and stores each step in its feature's `threshold_step`."""
    if not isinstance(threshold_step, Mapping):
        raise TypeError(
            f"threshold_step is {format_value(threshold_step)}. Pass a dict, such as "
            "{'income': 1000}."
        )
    updated_features = list(features)
    for index, step in index_by_feature(threshold_step, features, "threshold_step").items():
        feature = features[index]
        if feature.value_type != "empty":
            updated_features[index] = feature._replace(threshold_step=_parse_step(step, feature))
    return tuple(updated_features)


def quantize_table(table: EncodedTable) -> EncodedTable:
    """Replaces the values of each feature that has a `threshold_step` with bucket numbers."""
    blocks, values_by_rank = table.blocks, dict(table.values_by_rank)
    for index, feature in enumerate(table.features):
        if feature.threshold_step is None:
            continue
        if feature.thresholds is None:
            blocks = map_block_column(blocks, index, partial(_quantize_floats, feature=feature))
        else:
            buckets = _quantize_exact_values(values_by_rank[index], feature.threshold_step)
            values_by_rank[index], new_ranks = factorize_values(buckets)
            blocks = map_block_column(blocks, index, partial(_replace_ranks, new_ranks=new_ranks))
    return table._replace(blocks=blocks, values_by_rank=values_by_rank, has_steps=True)


def decode_step_thresholds(
    core: _core.Tree, features: tuple[FeatureSpec, ...]
) -> tuple[_core.Tree, tuple[FeatureSpec, ...]]:
    """Replaces the thresholds between buckets with multiples. Ranks must be decoded already."""
    decoded_features, new_thresholds = list(features), {}
    for index in core.used_features:
        feature = features[index]
        if (step := feature.threshold_step) is None:
            continue
        old_thresholds = core.list_thresholds(index)
        if feature.thresholds is None:
            new_thresholds[index] = _compute_multiples(np.floor(old_thresholds), step).tolist()
            continue
        multiples = [_compute_exact_multiple(bucket, step) for bucket in feature.thresholds]
        indices = {multiple: i for i, multiple in enumerate(dict.fromkeys(multiples))}
        new_thresholds[index] = [float(indices[multiples[int(i)]]) for i in old_thresholds]
        decoded_features[index] = feature._replace(thresholds=tuple(indices))
    return core.with_thresholds(new_thresholds), tuple(decoded_features)


def is_step_multiple(threshold: Any, step: Any) -> bool:
    """`threshold` is a float, or a value in the domain of `FeatureSpec.thresholds`."""
    if isinstance(threshold, float):
        return bool(_compute_multiples(np.rint(threshold / step), step) == threshold)
    return Fraction(threshold) % Fraction(step) == 0


def _parse_step(step: Any, feature: FeatureSpec) -> Any:
    """A float, or for a rank-encoded feature a value in the domain of its `thresholds`."""
    subject = f"threshold_step is {format_value(step)} for {feature.name!r}"
    if feature.kind != "continuous":
        raise ValueError(f"{subject}, which is {feature.kind}. Steps are for continuous features.")
    if feature.unit:
        if not isinstance(step, timedelta | np.timedelta64):
            raise TypeError(
                f"{subject}, which has the type {feature.value_type}. Use a duration, such as "
                "timedelta(days=7)."
            )
        is_calendar_step = isinstance(step, np.timedelta64) and (
            np.datetime_data(step.dtype)[0] in ("Y", "M", "generic")
        )
        ticks, remainder = divmod(
            0 if is_calendar_step else to_nanoseconds(step), NANOSECONDS_PER_UNIT[feature.unit]
        )
        if ticks <= 0 or remainder:
            raise ValueError(
                f"{subject}. Use a positive duration of fixed length that is a whole number of the "
                f"column's unit, {feature.unit!r}."
            )
        return ticks
    if not is_number(step) or isinstance(step, np.timedelta64):
        raise TypeError(f"{subject}. Use a positive number.")
    if (
        step != step
        or not _MIN_STEP <= (step.item() if isinstance(step, np.generic) else step) <= _MAX_STEP
    ):
        raise ValueError(f"{subject}. Use a positive number, from {_MIN_STEP:g} to {_MAX_STEP:g}.")
    if feature.thresholds is None:
        return float(str(step)) if isinstance(step, np.floating) else float(step)
    if feature.value_type == "decimal":
        return Decimal(str(float(step) if isinstance(step, Fraction) else step))
    if step != int(step):
        raise ValueError(f"{subject}, which has integers beyond 2**52. Use a whole number.")
    return int(step)


def _compute_multiples(buckets: Any, step: float) -> Floats:
    """The floats nearest to the decimal multiples, so that 3 steps of 0.1 give 0.3."""
    numerator, denominator = Fraction(str(step)).as_integer_ratio()
    multiples: Floats = buckets * float(numerator) / float(denominator) + 0.0
    return multiples


def _quantize_floats(values: Array, feature: FeatureSpec) -> Floats:
    step, values = feature.threshold_step, values.astype(np.float64, copy=False)
    magnitudes = np.abs(values)
    max_magnitude = magnitudes.max(initial=0, where=magnitudes < np.inf)
    if max_magnitude > _MAX_BUCKET * step:
        raise ValueError(
            f"threshold_step is {step:g} for {feature.name!r}, which is too small for a value of "
            f"magnitude {max_magnitude:g}. Use a step of {max_magnitude / _MAX_BUCKET:.0e} or more."
        )
    buckets: Floats = np.ceil(values / step)
    buckets -= values <= _compute_multiples(buckets - 1, step)
    buckets += values > _compute_multiples(buckets, step)
    return buckets


def _quantize_exact_values(values: Array, step: int | Decimal) -> Array:
    if isinstance(step, int):
        if values.dtype.kind != "O" and step > np.iinfo(values.dtype).max:
            values = values.astype(object)
        return np.asarray(values // step + (values % step > 0), values.dtype)
    return make_object_array(
        [
            Decimal(math.ceil(Fraction(value) / Fraction(step))) if math.isfinite(value) else value
            for value in values.tolist()
        ]
    )


def _compute_exact_multiple(bucket: int | Decimal, step: Any) -> int | Decimal:
    if isinstance(bucket, int):
        return int(bucket * step)
    return _DECIMAL_CONTEXT.multiply(bucket.to_integral_value("ROUND_FLOOR"), step)


def _replace_ranks(ranks: Array, new_ranks: Array) -> Array:
    if ranks.dtype.kind == "f":
        new_ranks, ranks = np.append(new_ranks, np.nan), np.nan_to_num(ranks, nan=-1).astype(int)
    replaced: Array = new_ranks.take(ranks)
    return replaced
