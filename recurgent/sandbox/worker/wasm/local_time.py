"""Gives `time` and `datetime` the host's time zone. WASI has none, so all would be in UTC."""

from __future__ import annotations

import calendar
import datetime as dt
import functools
import gc
import math
import re
import sys
import time
from typing import Any

from . import engine

_DAY = 86400
_UTC_FROM_TIMESTAMP = vars(dt.datetime)["fromtimestamp"]
_timestamp, _astimezone, _strftime = dt.datetime.timestamp, dt.datetime.astimezone, time.strftime
_asctime = time.asctime


@functools.lru_cache(maxsize=4096)
def _zone_exactly_at(moment: int) -> tuple[int, str, int]:
    found: tuple[int, str, int] = engine.call("zone", moment) if engine.is_there else (0, "UTC", 0)
    return found


def _zone_at(moment: float) -> tuple[int, str, int]:
    """The offset, its name and whether it is summer time. Most days have one answer."""
    second = math.floor(moment)
    day = second - second % _DAY
    if (zone := _zone_exactly_at(day)) == _zone_exactly_at(day + _DAY):
        return zone
    return _zone_exactly_at(second)


def _moment_of(wall_clock: int, is_later: bool) -> int:
    """The moment at which clocks show this. Near a change of offset, PEP 495 decides."""
    # Windows knows no zone before 1970, so the first day is not left.
    before = wall_clock - _DAY if wall_clock < 0 else max(wall_clock - _DAY, 0)
    early, late = (wall_clock - _zone_at(near)[0] for near in (before, wall_clock + _DAY))
    if early == late:
        return early
    fitting = [each for each in (early, late) if each + _zone_at(each)[0] == wall_clock]
    return fitting[0] if len(fitting) == 1 else late if is_later else early


def localtime(seconds: Any = None) -> time.struct_time:
    moment = math.floor(time.time() if seconds is None else seconds)
    offset, name, is_summer = _zone_at(moment)
    return time.struct_time((*time.gmtime(moment + offset)[:8], is_summer, name, offset))


def mktime(fields: Any) -> float:
    years, month = divmod(fields[1] - 1, 12)
    first = calendar.timegm((fields[0] + years, month + 1, 1, *fields[3:6]))
    return float(_moment_of(first + (fields[2] - 1) * _DAY, is_later=fields[8] == 0))


def strftime(format: str, fields: Any = None) -> str:
    fields = localtime() if fields is None else fields
    if name := getattr(fields, "tm_zone", None):
        format = re.sub("%.", lambda code: name if code[0] == "%Z" else code[0], format)
    return _strftime(format, fields)


def fromtimestamp(cls: Any, timestamp: float, tz: dt.tzinfo | None = None) -> Any:
    if tz is not None:
        return _UTC_FROM_TIMESTAMP(cls, timestamp, tz)
    offset = _zone_at(timestamp)[0]
    local = _UTC_FROM_TIMESTAMP(cls, timestamp, dt.timezone(dt.timedelta(seconds=offset)))
    second = math.floor(timestamp)
    return local.replace(tzinfo=None, fold=int(_moment_of(second + offset, False) != second))


def timestamp(self: dt.datetime) -> float:
    if self.utcoffset() is not None:
        return _timestamp(self)
    return _moment_of(calendar.timegm(self.timetuple()), bool(self.fold)) + self.microsecond / 1e6


def astimezone(self: dt.datetime, tz: dt.tzinfo | None = None) -> dt.datetime:
    if self.utcoffset() is not None and tz is not None:
        return _astimezone(self, tz)
    moment = timestamp(self.replace(microsecond=0))
    offset, name, _ = _zone_at(moment)
    zone = tz or dt.timezone(dt.timedelta(seconds=offset), name)
    found: dt.datetime = _UTC_FROM_TIMESTAMP(type(self), moment, zone)
    return found.replace(microsecond=self.microsecond)


def _date_from_timestamp(cls: Any, timestamp: float) -> Any:
    return cls(*localtime(timestamp)[:3])


def install() -> None:
    time.localtime, time.mktime, time.strftime = localtime, mktime, strftime
    time.asctime = lambda fields=None: _asctime(fields or localtime())
    time.ctime = lambda seconds=None: _asctime(localtime(seconds))
    # These classes refuse new attributes, but the garbage collector gives out their dicts.
    [of_date], [of_datetime] = (gc.get_referents(vars(kind)) for kind in (dt.date, dt.datetime))
    of_date["today"] = classmethod(lambda cls: cls.fromtimestamp(time.time()))
    of_date["fromtimestamp"] = classmethod(_date_from_timestamp)
    of_datetime["now"] = classmethod(lambda cls, tz=None: fromtimestamp(cls, time.time(), tz))
    of_datetime["fromtimestamp"] = classmethod(fromtimestamp)
    of_datetime.update(timestamp=timestamp, astimezone=astimezone)
    sys._clear_type_cache()


def start(zone: dict[str, Any]) -> None:
    vars(time).update(zone)
    _zone_exactly_at.cache_clear()
