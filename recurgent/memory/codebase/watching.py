"""Keeping the index up to date while files change."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from .languages import required
from .root import Root
from .walk import NEVER

_FIRST_MILLISECONDS = 200


def changes(root: Root, top: Path) -> Iterator[None]:
    """Yields once the watch has begun, so that no change is missed, and then after each burst."""

    def matters(_change: object, name: str) -> bool:
        path = Path(name)
        if path.is_relative_to(root.path):
            return path == root.config
        return NEVER.isdisjoint(path.parts[len(top.parts) :])

    bursts = required("watchfiles").watch(
        # An editor may save a file by replacing it, which would end a watch on the file itself.
        top if top.is_dir() else top.parent,
        watch_filter=matters,
        rust_timeout=_FIRST_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    for count, burst in enumerate(bursts):
        if burst or not count:
            yield
