"""The state in which an example was taught, kept out of the store until a program has passed it.

Only then is it known which entries the example needs, and only those may be committed.
"""

from __future__ import annotations

import contextlib
import dataclasses

import platformdirs

from ..settings import home
from ..storage.folders import DiskFolder
from . import records
from .records import Calls, Example


def hold(file: str, example: Example) -> None:
    """Keep the whole state of the example in this file of a store."""
    content = Calls({"state": [Example([], {}, None, example.state)]})
    _folder().write(_name(file), records.dump(content), private=True)


def whole(file: str, example: Example) -> Example | None:
    """The example with all of its state, if some is held on this machine."""
    with contextlib.suppress(OSError, ValueError, LookupError):
        if text := _folder().read(name := _name(file)):
            state = records.load(Calls, text, _folder().where(name)).calls["state"][0].state
            return dataclasses.replace(example, state=state | example.state)
    return None


def with_state(example: Example, keys: set[str]) -> Example:
    state = {key: value for key, value in example.state.items() if key in keys}
    return dataclasses.replace(example, state=state)


def release(file: str) -> None:
    _folder().remove(_name(file))


def _name(file: str) -> str:
    return f"{records.pin(file)}.json"


def _folder() -> DiskFolder:
    return DiskFolder(home(platformdirs.user_data_path) / "taught-state")
