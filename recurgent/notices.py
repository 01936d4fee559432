"""What Recurgent tells a person. All but results goes to stderr, so stdout stays the caller's."""

from __future__ import annotations

import functools
import re
import sys
import time
from typing import Any

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 1, 5
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with every character that could steer a terminal spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str) -> None:
    """Print a result: inert on a terminal, and as it is into a pipe."""
    print(inert(text) if sys.stdout.isatty() else text)


def notice(message: str) -> None:
    import structlog

    # A private logger: the application's own structlog configuration is not ours to touch.
    logger = structlog.wrap_logger(
        structlog.WriteLogger(sys.stderr), [_render], wrapper_class=structlog.BoundLogger
    )
    logger.info(message)


@functools.lru_cache(maxsize=1024)
def notice_once(message: str) -> None:
    notice(message)


def _render(_logger: object, _level: str, event: Any) -> str:
    return f"recurgent: {inert(event['event'])}"


class Progress:
    """Silent for quick work; then a bar on a terminal, and a line now and then anywhere else."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int | None = None) -> None:
        self._total = total or self._total
        if time.monotonic() < self._due:
            return
        if sys.stderr.isatty():
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done, total=self._total)
            if done == self._total:
                self._bar.stop()  # What follows may show a bar of its own.
        else:
            notice(f"{self._label}: {done:,}" + (f" of {self._total:,}" if self._total else ""))
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def _start_bar(self) -> Any:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(inert(self._label), total=self._total)
        bar.start()
        return bar
