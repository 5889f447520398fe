"""The specification of one feature, as inferred from its training column."""

from typing import Any, Literal, NamedTuple

from .times import TIME_TYPES, decode_ticks, to_nanoseconds

type Kind = Literal["nominal", "ordinal", "continuous"]
KINDS: tuple[Kind, ...] = ("nominal", "ordinal", "continuous")
NUMBER_TYPES = ("boolean", "integer", "float", "decimal")
# "mixed" is text beside numbers. "empty" is a column with no values, which no split can use.
VALUE_TYPES = ("text", *NUMBER_TYPES, *TIME_TYPES, "mixed", "empty")


class FeatureSpec(NamedTuple):
    """A column's name, kind and values. An identifier is nominal, with no levels."""

    name: str
    kind: Kind
    value_type: str
    had_missing: bool = False
    #: The user's values in code order, as plain Python objects. Empty if continuous.
    levels: tuple[Any, ...] = ()
    #: For times: D, h, m, s, ms, us or ns.
    unit: str | None = None
    #: For aware datetimes: UTC, a name such as Europe/Paris, or an offset such as +01:00.
    timezone: str | None = None
    #: For a continuous column that float64 can't represent: the tree's thresholds, ascending, as
    #: ints, Decimals, or ticks of `unit` since 1970 in UTC. The core's thresholds index this.
    thresholds: tuple[Any, ...] | None = None
    #: For a continuous column of float32 or booleans: "float32" or "boolean". SQL needs it.
    source_type: str | None = None
    #: For text: whether `types` declared it. If not, a respelled level is an error in prediction.
    is_declared: bool = False
    #: Every threshold is a multiple of this: a float, or a value of the type of `thresholds`.
    threshold_step: Any = None

    def decode_threshold(self, raw: float) -> Any:
        """The user's own value for a core threshold. If ordinal, the last level at or below it.

        A time is a `date`, `datetime` or `timedelta`, or else, where those can't hold it
        (nanoseconds, far years), a `numpy.datetime64` in UTC or a `numpy.timedelta64`.
        """
        if self.kind == "ordinal":
            return self.levels[int(raw)]
        if self.thresholds is None:
            return raw
        exact = self.thresholds[int(raw)]
        return (
            decode_ticks(exact, self.value_type, self.unit, self.timezone) if self.unit else exact
        )

    def build_level_codes(self) -> dict[Any, int]:
        """Each level's code, under the key by which `Column.get_comparison_keys` matches it."""
        keys = map(to_nanoseconds, self.levels) if self.unit else self.levels
        return {key: code for code, key in enumerate(keys)}
