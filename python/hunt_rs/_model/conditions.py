"""Each branch's `Condition`: the core's description of it, in the user's names and values."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from hunt_rs import _core
from hunt_rs._core import format_float
from hunt_rs._schema import FeatureSpec

# Matches a category that could be misread as part of the condition around it.
_AMBIGUOUS_LEVEL = re.compile(r"^$|^[\s'\"]|[\s*]$|[,{}]| or (missing|unseen)$| and ")

type Operator = Literal[
    "<=", ">", ">=", "between", "in", "not in", "is missing", "is not missing", "is unseen"
]


class Comparison(NamedTuple):
    """A condition without its clauses for missing and unseen values."""

    text: str
    operator: Operator
    #: The thresholds or levels in `text`. Levels may be the complement of `values`.
    operands: tuple[Any, ...] = ()
    low: Any = None
    high: Any = None
    values: tuple[Any, ...] | None = None
    negated: bool = False


class _Fields(NamedTuple):
    feature: str
    brief: str
    comparison: Comparison
    missing: bool
    shows_missing: bool
    is_marked: bool


class Condition(str):
    """A statement about one feature, as exact text and as read-only fields.

    A missing value meets it if `missing`. Where `values` is None, any other value meets it if
    `low < value <= high`, with None for no bound. Otherwise it must be in `values`, or outside them
    if `negated`. `brief` is the text with a `*` for cases that training never saw.
    """

    __slots__ = ("_decode_fields", "_fields", "_node_id")
    # The core sets these two. `_fields` is set when a field is first read.
    _decode_fields: Callable[[int], _Fields]
    _node_id: int
    _fields: _Fields

    @property
    def feature(self) -> str:
        return self._get_fields().feature

    @property
    def low(self) -> Any:
        return self.comparison.low

    @property
    def high(self) -> Any:
        return self.comparison.high

    @property
    def values(self) -> tuple[Any, ...] | None:
        return self.comparison.values

    @property
    def negated(self) -> bool:
        return self.comparison.negated

    @property
    def missing(self) -> bool:
        return self._get_fields().missing

    @property
    def brief(self) -> str:
        return self._get_fields().brief

    @property
    def comparison(self) -> Comparison:
        return self._get_fields().comparison

    @property
    def shows_missing(self) -> bool:
        """Whether `brief` has the clause "or missing"."""
        return self._get_fields().shows_missing

    @property
    def is_marked(self) -> bool:
        """Whether `brief` ends with `*`."""
        return self._get_fields().is_marked

    def _get_fields(self) -> _Fields:
        if not hasattr(self, "_fields"):
            self._fields = self._decode_fields(self._node_id)
        return self._fields

    def __getstate__(self) -> tuple[None, dict[str, _Fields]]:
        """A pickle has the fields, and not the tree that they come from."""
        return None, {"_fields": self._get_fields()}


class TreeConditions:
    """Creates the conditions of one tree."""

    def __init__(
        self, core: _core.Tree, features: Sequence[FeatureSpec], used_features: list[int]
    ) -> None:
        descriptions = {index: _describe_feature(features[index]) for index in used_features}
        formatter = self._formatter = _core.ConditionFormatter(core, descriptions)
        self._step_factory = Condition, partial(_decode_fields, formatter, features, False)
        self._rule_factory = Condition, partial(_decode_fields, formatter, features, True)
        self.build_outline = formatter.build_outline
        self.format_threshold_branches = formatter.format_threshold_branches

    def build_condition(self, node_id: int) -> Condition:
        """The condition of the branch to a node other than the root."""
        return self.describe_steps([node_id])[0][1]

    def describe_steps(
        self, node_ids: Sequence[int]
    ) -> list[tuple[int, Condition, str, bool, bool]]:
        """See `ConditionFormatter.describe_steps`."""
        return self._formatter.describe_steps(node_ids, self._step_factory)

    def collect_leaves(self) -> tuple[list[int], list[tuple[Condition, ...]]]:
        """Each leaf's id, and its conditions, one for each feature, in depth-first order."""
        return self._formatter.collect_leaves(self._rule_factory)


def _describe_feature(
    feature: FeatureSpec,
) -> tuple[str, str, bool, int, Callable[[float], str] | None]:
    is_encoded = feature.kind != "continuous" or feature.thresholds is not None
    format_encoded = partial(_format_encoded_operand, feature) if is_encoded else None
    level_count = len(feature.levels)
    return format_name(feature.name), feature.kind, feature.had_missing, level_count, format_encoded


def _decode_operand(feature: FeatureSpec, value: float) -> Any:
    is_nominal = feature.kind == "nominal"
    return feature.levels[int(value)] if is_nominal else feature.decode_threshold(value)


def _format_encoded_operand(feature: FeatureSpec, value: float) -> str:
    return format_operand(_decode_operand(feature, value))


def _decode_fields(
    formatter: _core.ConditionFormatter,
    features: Sequence[FeatureSpec],
    is_cumulative: bool,
    node_id: int,
) -> _Fields:
    index, text, suffix, operator, encoded, region, flags = formatter.describe_branch(
        node_id, is_cumulative
    )
    feature, (low, high, codes, _, missing) = features[index], region
    negated, shows_missing, is_marked = flags
    operands = tuple([_decode_operand(feature, value) for value in encoded])
    if operator == "is not missing":
        comparison = Comparison(text, operator)
    elif feature.kind == "continuous" and operands:
        bounds = None if low is None else operands[0], None if high is None else operands[-1]
        comparison = Comparison(text, operator, operands, *bounds)
    elif low is not None and high is not None:
        comparison = Comparison(
            text, operator, operands, values=feature.levels[int(low) + 1 : int(high) + 1]
        )
    else:
        values = tuple(map(feature.levels.__getitem__, codes))
        comparison = Comparison(text, operator, operands, None, None, values, negated)
    return _Fields(feature.name, text + suffix, comparison, missing, shows_missing, is_marked)


def remove_mark(brief: str) -> str:
    return brief.removesuffix(_core.MARK)


def format_name(name: object) -> str:
    """A feature name or class label, on one line."""
    text = str(name)
    return text if text.isprintable() and text.strip() else repr(text)


def format_operand(value: object) -> str:
    """A category or threshold, exactly, and quoted only where it could be misread."""
    if isinstance(value, float):
        return format_float(value)
    return _format_level(str(value)) if isinstance(value, str) else str(value)


@lru_cache(maxsize=1024)
def _format_level(text: str) -> str:
    return repr(text) if not text.isprintable() or _AMBIGUOUS_LEVEL.search(text) else text
