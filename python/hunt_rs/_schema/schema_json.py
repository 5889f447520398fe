"""The schema in a model file. Numbers and times are strings, so no JSON parser rounds them."""

from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hunt_rs import _core

from .feature import KINDS, VALUE_TYPES, FeatureSpec
from .schema import Schema, build_class_array
from .times import NANOSECONDS_PER_UNIT, TIME_TYPES, decode_ticks, to_nanoseconds

_TYPE_NAMES = {str: "text", bool: "boolean", int: "integer", float: "float", Decimal: "decimal"}
_PARSERS: dict[str, Any] = {"text": str, "integer": int, "float": float, "decimal": Decimal}
# The dtypes that each type of label can have, apart from object.
_LABEL_KINDS = {
    "text": "US",
    "boolean": "b",
    "integer": "iu",
    "float": "f",
    "date": "M",
    "datetime": "M",
    "duration": "m",
}


def write_schema(schema: Schema) -> dict[str, Any]:
    return {
        "named": schema.has_names,
        "attributes": list(map(_write_feature, schema.features)),
        "target": _write_feature(schema.target),
        "label_dtype": None if schema.classes is None else _write_dtype(schema.classes.dtype),
    }


def read_schema(document: Any) -> Schema:
    try:
        features = tuple(map(_read_feature, _get_field(document, "attributes", list)))
        _check_condition(len({f.name for f in features}) == len(features), "column names repeat")
        target = _read_feature(_get_field(document, "target", dict))
        return Schema(
            features, target, _read_classes(document, target), _get_field(document, "named", bool)
        )
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ValueError(f"The model's schema is corrupt: {error}.") from error


def check_tree(schema: Schema, core: _core.Tree) -> None:
    try:
        _check_condition(core.n_features == len(schema.features), "their columns differ in number")
        _check_condition(
            core.n_classes == len(schema.target.levels), "their classes differ in number"
        )
        for index in core.used_features:
            feature = schema.features[index]
            _check_condition(
                feature.value_type != "empty", f"{feature.name!r} is empty, but used in a split"
            )
        for split in filter(None, core.get_splits()):
            feature = schema.features[split.feature]
            if not _is_compatible(feature, split.kind, split.thresholds or split.categories):
                raise ValueError(f"a split is incompatible with {feature.name!r}")
    except ValueError as error:
        raise ValueError(f"The model's tree doesn't match its schema: {error}.") from error


def _is_compatible(feature: FeatureSpec, split_kind: str, values: list[Any]) -> bool:
    if split_kind == "presence":
        return True
    if (split_kind == "ranges") == (feature.kind == "nominal") or not values:
        return False
    if feature.kind == "nominal":
        return bool(values[-1] < len(feature.levels))
    if feature.kind == "ordinal":
        return bool(values[0] >= 0 and values[-1] < len(feature.levels) - 1)
    thresholds = feature.thresholds
    return thresholds is None or all(
        0 <= index < len(thresholds) and index.is_integer() for index in values
    )


def _write_feature(feature: FeatureSpec) -> dict[str, Any]:
    name, kind, value_type, had_missing, levels, unit, timezone, thresholds = feature[:8]
    document: dict[str, Any] = {
        "name": name,
        "kind": kind,
        "type": value_type,
        "had_missing": had_missing,
    }
    if unit:
        document |= {"unit": unit, "timezone": timezone}
        levels = tuple(to_nanoseconds(level) // NANOSECONDS_PER_UNIT[unit] for level in levels)
    if kind != "continuous":
        document["levels"] = [_write_value(level, value_type) for level in levels]
    if thresholds is not None:
        document["thresholds"] = list(map(str, thresholds))
    if feature.threshold_step is not None:
        document["threshold_step"] = str(feature.threshold_step)
    if feature.source_type:
        document["source_type"] = feature.source_type
    if feature.is_declared:
        document["declared"] = True
    return document


def _write_value(value: Any, value_type: str) -> Any:
    if value_type == "mixed":
        own_type = _TYPE_NAMES[type(value)]
        return [own_type, _write_value(value, own_type)]
    return value if value_type == "boolean" else str(value)


def _read_feature(document: Any) -> FeatureSpec:
    name, kind = _get_field(document, "name", str), _get_field(document, "kind", str)
    value_type = _get_field(document, "type", str)
    _check_condition(
        kind in KINDS and value_type in VALUE_TYPES, f"{name!r} has an unknown kind or type"
    )
    unit = timezone = thresholds = None
    if value_type in TIME_TYPES:
        unit, timezone = _get_field(document, "unit", str), document.get("timezone")
        _check_condition(unit in NANOSECONDS_PER_UNIT, f"{name!r} has an unknown unit")
        _check_condition(
            value_type != "date" or unit == "D", f"{name!r} has dates that aren't in days"
        )
        has_timezone = value_type == "datetime" and isinstance(timezone, str) and timezone != ""
        _check_condition(timezone is None or has_timezone, f"{name!r} has a bad time zone")
    stored_type = "integer" if unit else value_type
    levels: list[Any] = []
    if kind != "continuous":
        levels = [_read_value(level, stored_type) for level in _get_field(document, "levels", list)]
        _check_condition(len(set(levels)) == len(levels), f"{name!r} repeats a level")
    elif "thresholds" in document or unit or value_type == "decimal":
        _check_condition(stored_type in ("integer", "decimal"), f"{name!r} can't have thresholds")
        thresholds = tuple(
            _read_value(t, stored_type) for t in _get_field(document, "thresholds", list)
        )
        _check_condition(
            all(a < b for a, b in pairwise(thresholds)), f"{name!r} has unsorted thresholds"
        )
    else:
        _check_condition(
            value_type in ("integer", "float", "empty"), f"{name!r} can't be continuous"
        )
    if unit:
        levels = [decode_ticks(ticks, value_type, unit, timezone) for ticks in levels]
        for ticks in thresholds[:1] + thresholds[-1:] if thresholds else ():
            decode_ticks(ticks, value_type, unit, timezone)  # Raises if it is out of range.
    step = None
    if "threshold_step" in document:
        step = _read_value(
            document["threshold_step"], "float" if thresholds is None else stored_type
        )
        _check_condition(kind == "continuous" and 0 < step < 1e101, f"{name!r} has an invalid step")
    had_missing = _get_field(document, "had_missing", bool)
    source_type = document.get("source_type")
    _check_condition(source_type in (None, "float32", "boolean"), f"{name!r} has a bad source_type")
    is_declared = "declared" in document and _get_field(document, "declared", bool)
    feature = FeatureSpec(
        name, kind, value_type, had_missing, tuple(levels), unit, timezone, thresholds
    )
    return feature._replace(source_type=source_type, is_declared=is_declared, threshold_step=step)


def _read_value(document: Any, value_type: str) -> Any:
    if value_type == "mixed":
        own_type, document = document
        _check_condition(own_type != "mixed", "a level has no type")
        return _read_value(document, own_type)
    _check_condition(
        type(document) is (bool if value_type == "boolean" else str), "a value is mistyped"
    )
    value = document if value_type == "boolean" else _PARSERS[value_type](document)
    _check_condition(value == value, "a value is NaN")
    return value


def _write_dtype(dtype: np.dtype[Any]) -> str:
    # A string's width comes from the labels, so that a file can't request a huge allocation.
    return {"U": "str", "S": "bytes"}.get(dtype.kind, dtype.name)


def _read_classes(document: Any, target: FeatureSpec) -> NDArray[Any] | None:
    if target.kind == "continuous":
        return None
    _check_condition(
        target.kind == "nominal" and len(target.levels) > 0, "the target has no classes"
    )
    name = _get_field(document, "label_dtype", str)
    _check_condition(
        name.isascii() and name.replace("[", "").replace("]", "").isalnum(), "a bad label_dtype"
    )
    dtype = np.dtype(name)
    is_compatible = dtype.kind in "O" + _LABEL_KINDS.get(target.value_type, "")
    _check_condition(
        is_compatible and _write_dtype(dtype) == name,
        "label_dtype is incompatible with the classes",
    )
    with np.errstate(over="raise"):
        return build_class_array(target.levels, dtype)


def _get_field(document: Any, key: str, expected: type) -> Any:
    value = document.get(key) if isinstance(document, dict) else None
    _check_condition(type(value) is expected, f"{key!r} must be a {expected.__name__}")
    return value


def _check_condition(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)
