"""Times as people write them."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from .errors import UsageError

DAY = 86_400
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
    **dict.fromkeys(("mo", "month"), 30 * DAY),
    **dict.fromkeys(("y", "year"), 365 * DAY),
}
_AGE = re.compile(r"(?:last |past )?(\d{1,9}(?:\.\d+)?)? ?([a-z]+?)(?:(?<=[a-z]{2})s)?(?: ago)?")
# What every platform can turn into a date.
_EARLIEST, _LATEST = DAY, 1000 * 365 * DAY
_DAYS_BACK = {"today": 0, "yesterday": 1, "tomorrow": -1}
# dateparser would read 1,5h as 5h.
_COMMA_IN_AMOUNT = re.compile(r"\d,\d{1,3} ?[a-z]")
_LONGEST = 100


def parse(text: str) -> datetime:
    """The time that any option's `24h`, `yesterday` or date stands for. Local if it has no zone."""
    words = " ".join(text.lower().split())
    if words in _DAYS_BACK:
        words = str(date.today() - timedelta(_DAYS_BACK[words]))
    # dateparser takes half a second to load, and does not know ages such as 2w or 1.5mo.
    if (age := _AGE.fullmatch(words)) and age[2] in _SECONDS:
        seconds = time.time() - float(age[1] or 1) * _SECONDS[age[2]]
        return datetime.fromtimestamp(max(seconds, _EARLIEST))
    with suppress(ValueError):
        return datetime.fromisoformat(words.upper())
    readings = _readings(words)
    if len(readings) == 1:
        return readings.pop()
    if readings:
        cause = "it could be " + " or ".join(sorted(str(each.date()) for each in readings))
    elif words.isdecimal():
        cause = "a number needs a unit"
    else:
        cause = "it is neither an age nor a whole date, with its day, month and year"
    raise UsageError(
        f"{text[:_LONGEST]!r} is not a time: {cause}. Write 24h, 7d, 2 weeks, yesterday, "
        "9 March 2026 or 2026-03-09T14:30."
    )


def _readings(words: str) -> set[datetime]:
    """What `words` can mean, in each order in which people write a day, a month and a year."""
    if len(words) > _LONGEST or _COMMA_IN_AMOUNT.search(words):
        return set()
    import dateparser

    settings: Any = {
        "PARSERS": ["relative-time", "absolute-time"],
        "RELATIVE_BASE": datetime.now(),
        "STRICT_PARSING": True,
        "STRICT_DATE_ORDER": "all",
    }
    orders = ["YMD"] if re.search(r"\b\d{4}[-/.]\d\d?[-/.]", words) else ["DMY", "MDY", "YMD"]
    found = (
        dateparser.parse(words, languages=["en"], settings=settings | {"DATE_ORDER": order})
        for order in orders
    )
    return {each for each in found if each}


def moment(text: str) -> float:
    """`parse`, as seconds since 1970 that every platform can turn into a date."""
    when = parse(text)
    if when.year < 1970:
        return _EARLIEST
    return _LATEST if when.year > 3000 else min(max(when.timestamp(), _EARLIEST), _LATEST)


def stated(value: object) -> float | None:
    """From ISO 8601, in local time if it names no zone."""
    try:
        return datetime.fromisoformat(str(value)).astimezone(UTC).timestamp() if value else None
    except (ValueError, OverflowError, OSError):
        return None


def iso(seconds: float) -> str:
    """A time beyond the years that have four digits is shown as the nearest within them."""
    within = min(max(seconds, -62_135_596_800), 253_402_300_799)
    return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=within)).isoformat(
        timespec="seconds"
    )
