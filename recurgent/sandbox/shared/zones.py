"""Finds the standard library's counterpart of another library's time zone."""

from __future__ import annotations

import contextlib
import datetime as dt
from typing import Any
from zoneinfo import ZoneInfo


def standard(zone: Any) -> dt.tzinfo:
    """The named zone, or a fixed offset if the zone never varies. Raises ValueError."""
    if type(zone) is dt.timezone or (type(zone) is ZoneInfo and zone.key):
        return zone
    name = _name(zone)
    if name and name != "UTC":
        with contextlib.suppress(LookupError, ValueError, OSError):
            return ZoneInfo(name)
    # A zone that varies has no offset without a date, though a home-made one may claim to.
    with contextlib.suppress(AttributeError, TypeError, NotImplementedError):
        offset = zone.utcoffset(None)
        dates = (dt.datetime(2024, month, 15, tzinfo=zone) for month in (1, 4, 7, 10))
        if offset is not None and all(date.utcoffset() == offset for date in dates):
            return _fixed(zone, offset)
    raise ValueError(
        f"its time zone, a {type(zone).__name__}, varies and has no known name; "
        "use a zoneinfo.ZoneInfo"
    )


def _name(zone: Any) -> str | None:
    if isinstance(zone, ZoneInfo):
        return zone.key
    library = type(zone).__module__.partition(".")[0]
    if library == "dateutil":
        return str(getattr(zone, "_filename", "")).replace("\\", "/").rpartition("zoneinfo/")[2]
    return getattr(zone, "zone", None) if library == "pytz" else None


def _fixed(zone: dt.tzinfo, offset: dt.timedelta) -> dt.timezone:
    unnamed = dt.timezone(offset)
    with contextlib.suppress(NotImplementedError):
        if (name := zone.tzname(None)) and name.isalpha() and name != unnamed.tzname(None):
            return dt.timezone(offset, name)
    return unnamed


def in_standard_zone(value: Any) -> Any:
    """The same time or datetime, in the `standard` zone. Raises ValueError."""
    if value.tzinfo is None or (zone := standard(value.tzinfo)) is value.tzinfo:
        return value
    # pytz tells the two readings of a repeated hour apart by their offset, and not by `fold`.
    for fold in (value.fold, 1 - value.fold):
        moved = value.replace(tzinfo=zone, fold=fold)
        if isinstance(value, dt.time) or moved.utcoffset() == value.utcoffset():
            return moved
    raise ValueError(
        f"{value} has an offset that {zone} does not have at that time; "
        "use a zoneinfo.ZoneInfo, or pytz's localize() and normalize()"
    )
