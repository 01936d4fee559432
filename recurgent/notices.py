"""What Recurgent tells a person. All of it goes to stderr, so stdout stays the caller's."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """`text` with every character that could steer a terminal spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def notice(message: str) -> None:
    import structlog

    # A private logger: the application's own structlog configuration is not ours to touch.
    logger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr), [_render], wrapper_class=structlog.BoundLogger
    )
    logger.info(message)


@functools.lru_cache(maxsize=1024)
def notice_once(message: str) -> None:
    notice(message)


def _render(_logger: object, _level: str, event: Any) -> str:
    return f"recurgent: {inert(event['event'])}"
