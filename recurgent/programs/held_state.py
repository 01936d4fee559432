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


def hold(example: Example, owner: str, needed: set[str]) -> Example:
    """The example with only the `needed` entries, and the name under which the rest is kept."""
    if example.state.keys() <= needed:
        return example
    name = records.pin([owner, example.state])
    content = Calls({"state": [Example([], {}, None, example.state)]})
    _folder().write(f"{name}.json", records.dump(content), private=True)
    return dataclasses.replace(settled(example, needed), held=name)


def whole(example: Example) -> Example:
    """The example with all of its state, if this is the machine on which it was taught."""
    if example.held and example.held.isalnum():
        with contextlib.suppress(OSError, ValueError, LookupError):
            text = _folder().read(name := f"{example.held}.json") or ""
            state = records.load(Calls, text, _folder().where(name)).calls["state"][0].state
            return dataclasses.replace(example, state=state | example.state, held=None)
    return example


def settled(example: Example, needed: set[str]) -> Example:
    state = {key: value for key, value in example.state.items() if key in needed}
    return dataclasses.replace(example, state=state)


def release(before: list[Example], after: list[Example]) -> None:
    """Delete what the examples `before` held, and those `after` do not."""
    for name in {example.held for example in before} - {example.held for example in after}:
        if name and name.isalnum():
            _folder().remove(f"{name}.json")


def _folder() -> DiskFolder:
    return DiskFolder(home(platformdirs.user_data_path) / "taught-state")
