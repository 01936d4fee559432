"""What Recurgent tells a person. Only results go to stdout, which stays the caller's.

A notice goes to the logger "recurgent" if the program has set up `logging`, and else to stderr.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from logging import Logger

    from .errors import RecurgentError

Level = Literal["info", "warning"]

#: The command line turns this off, as a module that it serves may set up `logging` for itself.
uses_logging = True

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 1, 5
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with every character that could steer a terminal spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str) -> None:
    """Print a result: inert on a terminal, and as it is into a pipe."""
    print(inert(text) if sys.stdout.isatty() else text)


def to_stderr(text: str) -> None:
    """Write `text`, made inert. A standard error that is closed or broken must not fail a call."""
    try:
        sys.stderr.write(inert(text))
        sys.stderr.flush()
    except BrokenPipeError:
        # The text stays in the buffer, where it would make the process end with a failure.
        with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())
    except (OSError, ValueError, AttributeError):
        pass


class _StandardError:
    """The logger for structlog where the program has set up none."""

    def info(self, line: str) -> None:
        to_stderr(f"{line}\n")

    warning = info


def _is_terminal() -> bool:
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return sys.stderr.isatty()
    return False


def describe(error: RecurgentError) -> str:
    """An error as the command line shows it."""
    lines = [f"recurgent: {error.error_type}: {error}", *getattr(error, "__notes__", ())]
    return inert("\n".join(lines))


def notice(message: str, level: Level = "warning") -> None:
    import logging

    import structlog

    logger, targets = logging.getLogger("recurgent"), list[Any]()
    if uses_logging and logger.hasHandlers():
        targets.append((logger, message))
    if not (uses_logging and _is_set_up(logger)):
        targets.append((_StandardError(), f"recurgent: {message}"))
    for target, line in targets:
        # Processors and wrapper are given, so the application's structlog settings play no part.
        bound = structlog.wrap_logger(target, [_render], wrapper_class=structlog.BoundLogger)
        getattr(bound, level)(line)


@functools.lru_cache(maxsize=1024)
def notice_once(message: str, level: Level = "warning") -> None:
    notice(message, level)


def _is_set_up(logger: Logger | None) -> bool:
    """Whether the program gave `logger` a handler. Those that pytest adds do not count."""
    if logger is None:
        return False
    is_handled = any(not type(each).__module__.startswith("_pytest") for each in logger.handlers)
    return is_handled or (logger.propagate and _is_set_up(logger.parent))


def _render(_logger: object, _level: str, event: Any) -> str:
    return inert(event["event"])


class Progress:
    """Silent for quick work; then a bar on a terminal, and a line now and then anywhere else."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label, self._total = label, total
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Any = None
        #: Says what the work has cost so far, if anything.
        self.cost: Callable[[], str] = str

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int | None = None) -> None:
        self._total = total or self._total
        if time.monotonic() < self._due:
            return
        cost = self.cost()
        if _is_terminal():
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done, total=self._total, cost=cost)
            if done == self._total:
                self._bar.stop()  # What follows may show a bar of its own.
        else:
            of_total = f" of {self._total:,}" if self._total else ""
            notice(f"{self._label}: {done:,}{of_total}{cost and f' ({cost})'}", "info")
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def _start_bar(self) -> Any:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[cost]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(inert(self._label), total=self._total, cost="")
        bar.start()
        return bar
