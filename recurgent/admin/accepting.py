"""Accepts a change that waits, once it is known to fit this checkout."""

from __future__ import annotations

from typing import Any

from ..errors import UsageError
from ..programs import versions
from ..programs.method_store import MethodStore
from ..programs.store import Store
from ..programs.trash import Trash
from ..programs.versions import Waiting
from .checking import store_checks


def accept(
    store: Store,
    method_store: MethodStore,
    waiting: Waiting,
    keeps_program: bool,
    trash: Trash,
    overrides: dict[str, Any],
) -> str:
    """As `MethodStore.accept`, after a trial on a copy.

    A person may have edited the change since it was written, taught more, or switched branches.
    """
    text = versions.text(waiting.code, waiting.change)
    copy = method_store.in_memory(method_store.contents.files | {waiting.file: text})
    copy.accept(keeps_program, Trash(copy.folder))
    result = MethodStore(copy.index, waiting.change.terms.key, None)
    if obstacle := store_checks.obstacle_to_use(store, result, overrides):
        what = "The program cannot be kept" if keeps_program else "The change cannot be accepted"
        raise UsageError(
            f"{what}, because {obstacle}. Mend {method_store.folder.where(waiting.file)}, or "
            "discard it with `recurgent programs reject`."
        )
    return method_store.accept(keeps_program, trash)
