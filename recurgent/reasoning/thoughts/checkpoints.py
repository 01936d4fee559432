"""Checkpoints: what a branch held at one time. Going back to one deletes nothing."""

from __future__ import annotations

from collections.abc import Container, Iterable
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
    """A branch that has gone back to a checkpoint, and the way to undo that."""

    branch: Branch
    #: The branch as it was just before, unless nothing changed.
    undo: Checkpoint | None
    #: The new branch that holds what came after the checkpoint, if anything did.
    set_aside_in: str | None


def create(branch_id: str, name: str, description: str) -> Checkpoint:
    with database().writing():
        return _keep(_taken(branches.get(branch_id).id, name, description))


def _chain(checkpoint: Checkpoint, known: Container[str] = ()) -> list[Checkpoint]:
    """It and those that it extends, the oldest first. The chain stops short of a `known` id."""
    chain = [checkpoint]
    while (earlier := chain[-1].extends) and earlier not in known:
        chain.append(_get(earlier))
    return chain[::-1]


def _whole(checkpoint: Checkpoint) -> Checkpoint:
    """A checkpoint together with the contents of those that it extends."""
    chain = _chain(checkpoint)
    contents = {field: [id for each in chain for id in getattr(each, field)] for field in _CONTENTS}
    return checkpoint.model_copy(update=contents | {"extends": None})


def thought_counts(checkpoints: Iterable[Checkpoint]) -> dict[str, int]:
    """How many thoughts each holds, by its id. What several of them extend is read only once."""
    counts: dict[str, int] = {}
    for checkpoint in checkpoints:
        for each in _chain(checkpoint, known=counts):
            counts[each.id] = counts.get(each.extends or "", 0) + len(each.thought_ids)
    return counts


def _keep(checkpoint: Checkpoint) -> Checkpoint:
    """Store a checkpoint, as an extension of the branch's last where it can, to save space."""
    stored = checkpoint
    for last in map(_whole, CHECKPOINTS.of_branch(checkpoint.branch_id, 1, 0)):
        before = {field: set(getattr(last, field)) for field in _CONTENTS}
        if all(ids <= set(getattr(checkpoint, field)) for field, ids in before.items()):
            added = {
                field: [id for id in getattr(checkpoint, field) if id not in ids]
                for field, ids in before.items()
            }
            stored = checkpoint.model_copy(update=added | {"extends": last.id})
    CHECKPOINTS.put(stored)
    return checkpoint


def restore(checkpoint_id: str) -> Restored:
    with database().writing():
        wanted = _whole(_get(checkpoint_id))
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
        undo = _keep(present) if left or returned else None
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
