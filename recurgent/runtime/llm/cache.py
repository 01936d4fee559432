"""Replies on disk, one file for each request. A request is known only by its digest."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from recurgent_providers import Reply, Request

from ...errors import UsageError
from ...notices import notice_once
from ...storage.files import write_atomically
from ..call import Call
from . import sending

FORMAT = 1

# These bear on how a reply travels, and not on what it says.
_NOT_IN_KEY = ("seconds", "room", "enough", "on_text", "abandoned", "is_one_of_many")

_under_way: weakref.WeakValueDictionary[tuple[int, Path], threading.Semaphore]
_under_way = weakref.WeakValueDictionary()


def replayed(
    call: Call, request: Request, count: int, ask: Callable[[], list[Reply]]
) -> list[Reply]:
    """The kept replies to a masked request, or else those of `ask`, which are then kept."""
    if not (path := _path(call, request, count)):
        return ask()
    # Equal requests that come together are sent once, so that a replay gives what this run gave.
    with sending.taking(_under_way.setdefault((os.getpid(), path), threading.Semaphore()), call):
        if not (replies := _read(path)):
            _write(path, request.model, replies := ask())
    call.kept_replies += (path,)
    return replies


def discard(call: Call, paths: Iterable[Path]) -> None:
    """Replies that proved useless are removed, or the same failure would be replayed for ever."""
    for path in paths if call.internals.settings.frozen is not True else ():
        with contextlib.suppress(OSError):
            path.unlink()


def _path(call: Call, request: Request, count: int) -> Path | None:
    if not (folder := call.internals.settings.cache):
        return None
    asked = {name: value for name, value in vars(request).items() if name not in _NOT_IN_KEY}
    text = json.dumps([count, asked], default=lambda part: getattr(part, "__dict__", repr(part)))
    digest = hashlib.sha256(text.encode()).hexdigest()
    return folder / digest[:2] / f"{digest[2:40]}.json"


def _read(path: Path) -> list[Reply]:
    """A damaged file counts as a missing one."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        kept = json.loads(path.read_bytes())
        if kept["format"] > FORMAT:
            raise UsageError(f"{path} was written by a newer Recurgent. Upgrade to read it.")
        return [*_reader().validate_python(kept["replies"])]
    return []


def _write(path: Path, model: str, replies: list[Reply]) -> None:
    kept = {"format": FORMAT, "model": model, "replies": [*map(dataclasses.asdict, replies)]}
    try:
        if replies:
            write_atomically(path, f"{json.dumps(kept, indent=1)}\n".encode(), 0o600)
    except OSError as error:
        notice_once(f"replies are not being kept in {path.parents[1]}: {error.strerror}")


@functools.cache
def _reader() -> Any:
    import pydantic

    return pydantic.TypeAdapter(list[Reply])
