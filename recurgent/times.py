"""Times as people write them."""

from __future__ import annotations

import re
import time
from datetime import UTC, date, datetime, timedelta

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
_DAYS_BACK = {"today": 0, "yesterday": 1}


def moment(text: str) -> float:
    """The moment that `24h`, `2 weeks`, `yesterday` or a date stands for."""
    words = text.strip().lower()
    if words in _DAYS_BACK:
        words = str(date.today() - timedelta(_DAYS_BACK[words]))
    if (age := _AGE.fullmatch(words)) and age[2] in _SECONDS:
        seconds: float | None = time.time() - float(age[1] or 1) * _SECONDS[age[2]]
    else:
        seconds = stated(words.upper())
    if seconds is None:
        raise UsageError(
            f"{text[:100]!r} is not a time. Write 24h, 7d, 2 weeks, yesterday, 2026-03-01 or "
            "2026-03-01T14:30."
        )
    return min(max(seconds, _EARLIEST), _LATEST)


def stated(value: object) -> float | None:
    """From ISO 8601, in local time if it names no zone."""
    try:
        return datetime.fromisoformat(str(value)).astimezone(UTC).timestamp() if value else None
    except (ValueError, OverflowError, OSError):
        return None


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
