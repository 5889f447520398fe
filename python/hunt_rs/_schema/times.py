"""Dates, datetimes and durations as whole ticks of a unit, counted from 1970 in UTC."""

from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

TIME_TYPES = ("date", "datetime", "duration")
NANOSECONDS_PER_UNIT = {
    "D": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def get_supported_unit(dtype: np.dtype[Any]) -> str | None:
    """The supported unit that represents a NumPy time dtype exactly, if there is one."""
    unit = np.datetime_data(dtype)[0]
    if unit in NANOSECONDS_PER_UNIT:
        return unit
    return "D" if unit in ("W", "generic") or (unit in "YM" and dtype.kind == "M") else None


def to_nanoseconds(value: Any) -> int:
    """The exact size of a duration, or a date's or datetime's distance from 1970."""
    value = getattr(value, "asm8", value)  # pandas' scalars, which have nanoseconds
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit = get_supported_unit(value.dtype) or "ns"
        return (
            int(value.astype(f"{value.dtype.kind}8[{unit}]").view(np.int64))
            * NANOSECONDS_PER_UNIT[unit]
        )
    if isinstance(value, datetime):
        value -= _EPOCH if value.utcoffset() is None else _EPOCH.replace(tzinfo=UTC)
    elif isinstance(value, date):
        value -= _EPOCH.date()
    return int(value // _MICROSECOND) * 1000


def decode_ticks(ticks: int, value_type: str, unit: str, zone: str | None) -> Any:
    """Python's date, datetime or timedelta; or NumPy's, in UTC, where Python's can't hold it."""
    microseconds, remainder = divmod(ticks * NANOSECONDS_PER_UNIT[unit], 1000)
    if not remainder:
        try:
            duration = timedelta(microseconds=microseconds)
            if value_type == "duration":
                return duration
            instant = _EPOCH + duration
            if value_type == "date":
                return instant.date()
            return (
                instant.replace(tzinfo=UTC).astimezone(_parse_timezone(zone)) if zone else instant
            )
        except OverflowError:
            pass
    scalar: Any = np.timedelta64 if value_type == "duration" else np.datetime64
    return scalar(ticks, unit)


def get_timezone_name(zone: tzinfo) -> str:
    """A name such as Europe/Paris, or an offset such as +01:00, or else UTC."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if isinstance(name, str):
        return name
    minutes = (zone.utcoffset(None) or timedelta()) // timedelta(minutes=1)
    sign = "-" if minutes < 0 else "+"
    return f"{sign}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"


def _parse_timezone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if name[0] in "+-":
            return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
        return UTC if name == "UTC" else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        return UTC  # The zone is only for display: this is the same instant.
