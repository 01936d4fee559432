"""Checkpoints: what a branch held at one time. Going back to one deletes nothing."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...tools import ToolError
from ..fields import new_id
from ..records import database
from . import branches
from .shapes import Branch, Checkpoint
from .tables import CHECKPOINTS, CROSS_REFS, INSIGHTS, THOUGHTS, Table

_CONTENTS: dict[str, Table[Any]] = {
    "thought_ids": THOUGHTS,
    "insight_ids": INSIGHTS,
    "cross_ref_ids": CROSS_REFS,
}


class Restored(NamedTuple):
    branch: Branch
    #: The branch as it was just before, unless nothing changed.
    undo: Checkpoint | None
    #: The new branch that holds what came after the checkpoint, if anything did.
    set_aside_in: str | None


def create(branch_id: str, name: str, description: str) -> Checkpoint:
    with database().writing():
        return CHECKPOINTS.put(_taken(branches.get(branch_id).id, name, description))


def restore(checkpoint_id: str) -> Restored:
    with database().writing():
        wanted = _get(checkpoint_id)
        branch_id = wanted.branch_id
        present = _taken(branch_id, f"Before restoring {wanted.id}", "")
        aside = Branch(id=new_id("branch"), parent_branch_id=branch_id, state="dead_end")
        left = returned = 0
        for field, table in _CONTENTS.items():
            then, now = set(getattr(wanted, field)), set(getattr(present, field))
            left += _move(table, now - then, aside.id)
            returned += _move(table, then - now, branch_id)
        if left:
            branches.put(aside)
        branches.recount()
        branches.focus(branch_id)
        undo = CHECKPOINTS.put(present) if left or returned else None
        return Restored(branches.get(branch_id), undo, aside.id if left else None)


def _get(checkpoint_id: str) -> Checkpoint:
    if checkpoint := CHECKPOINTS.find(checkpoint_id.strip()):
        return checkpoint
    raise ToolError("CHECKPOINT_NOT_FOUND", f"There is no checkpoint {checkpoint_id!r}.")


def _taken(branch_id: str, name: str, description: str) -> Checkpoint:
    contents: dict[str, Any] = {field: table.ids(branch_id) for field, table in _CONTENTS.items()}
    return Checkpoint(
        id=new_id("checkpoint"), name=name, description=description, branch_id=branch_id, **contents
    )


def _move(table: Table[Any], ids: set[str], branch_id: str) -> int:
    items = [*filter(None, map(table.find, ids))]
    for item in items:
        table.put(item.model_copy(update={table.columns["branch_id"]: branch_id}))
    return len(items)
