"""The `thoughts` group: branches and their checkpoints."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from ...tools import tool
from ..fields import Id, Limit, Name, Remark, Success
from ..thoughts import branches, checkpoints
from ..thoughts.shapes import Branch, CrossRef, Insight, State, Thought
from ..thoughts.tables import CHECKPOINTS
from .thoughts import Offset

_RECENT, _GLIMPSE = 10, 5


class Branches(BaseModel):
    branches: list[Branch]
    active_branch_id: str | None
    total: int


@tool("list-branches", read_only=True, related=["branch-history"], example={})
def list_branches(
    limit: Annotated[int, Field(ge=1, le=200), "How many to give at most."] = 50,
    offset: Annotated[Offset, "How many to skip."] = 0,
) -> Branches:
    """List branches of thought, the last used first, each with its five newest thoughts."""
    return Branches(
        branches=_glimpses(limit, offset),
        active_branch_id=branches.active_id(),
        total=branches.count(),
    )


class Recent(BaseModel):
    active_branch_id: str | None
    recent_branches: list[Branch]
    count: int


@tool("recent-branches", read_only=True, related=["list-branches"], example={})
def recent_branches() -> Recent:
    """List the ten branches last added to or focused on."""
    recent = _glimpses(_RECENT, 0)
    return Recent(active_branch_id=branches.active_id(), recent_branches=recent, count=len(recent))


def _glimpses(limit: int, offset: int) -> list[Branch]:
    return [branches.filled(branch, _GLIMPSE) for branch in branches.recent(limit, offset)]


class Focused(Success):
    active_branch_id: str


@tool("focus-branch", additive=True, idempotent=True, related=["list-branches"])
def focus_branch(branch_id: Annotated[Id, "The branch's id."]) -> Focused:
    """Make a branch the active one, which tree thoughts join unless they name another."""
    branches.focus(branch_id)
    return Focused(active_branch_id=branch_id)


class BranchHistory(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, validate_by_name=True)

    id: str = Field(alias="BranchID")
    state: State
    priority: float
    confidence: float
    thought_count: int
    thoughts: list[Thought]
    insights: list[Insight]
    cross_refs: list[CrossRef]


@tool("branch-history", read_only=True, related=["list-branches"])
def branch_history(
    branch_id: Annotated[Id, "The branch's id."],
    limit: Annotated[Limit, "How many to give at most."] = 1000,
    offset: Annotated[Offset, Field(description="How many of the newest to skip.")] = 0,
) -> BranchHistory:
    """Give a branch's thoughts, insights and cross-references, in the order of their making."""
    branch = branches.filled(branches.get(branch_id), limit, offset)
    return BranchHistory.model_validate(dict(branch))


class Saved(BaseModel):
    checkpoint_id: str
    name: str
    description: str
    branch_id: str
    thought_count: int
    insight_count: int
    created_at: str


@tool("create-checkpoint", additive=True, related=["list-branches", "restore-checkpoint"])
def create_checkpoint(
    branch_id: Annotated[Id, "The branch's id."],
    name: Annotated[Name, "A label."],
    description: Annotated[Remark, "Why it is kept."] = "",
) -> Saved:
    """Note what a branch holds now, to return to later."""
    checkpoint = checkpoints.create(branch_id, name, description)
    return Saved(
        **dict(checkpoint),
        checkpoint_id=checkpoint.id,
        thought_count=len(checkpoint.thought_ids),
        insight_count=len(checkpoint.insight_ids),
    )


class Restored(BaseModel):
    branch_id: str
    thought_count: int
    insight_count: int
    message: str
    set_aside_branch_id: str | None = None
    undo_checkpoint_id: str | None = None


@tool("restore-checkpoint", idempotent=True, related=["list-checkpoints"])
def restore_checkpoint(checkpoint_id: Annotated[Id, "As create-checkpoint gave it."]) -> Restored:
    """Return a branch to a checkpoint, and focus on it. Later thoughts move to a new branch."""
    branch, undo, aside = checkpoints.restore(checkpoint_id)
    sentences = [
        f"{branch.id} is as it was at the checkpoint.",
        aside and f"What came later is in {aside}.",
        undo and f"To undo this, restore {undo.id}.",
    ]
    return Restored(
        branch_id=branch.id,
        thought_count=branch.thought_count,
        insight_count=branch.insight_count,
        message=" ".join(map(str, filter(None, sentences))),
        set_aside_branch_id=aside,
        undo_checkpoint_id=undo.id if undo else None,
    )


class Listed(BaseModel):
    id: str
    name: str
    description: str
    branch_id: str
    thought_count: int
    created_at: str


class Checkpoints(BaseModel):
    checkpoints: list[Listed]
    count: int


@tool("list-checkpoints", read_only=True, related=["restore-checkpoint"], example={})
def list_checkpoints(
    branch_id: Annotated[Id | None, "Only those of this branch."] = None,
    limit: Annotated[Limit, "How many to give at most."] = 100,
    offset: Annotated[Offset, "How many to skip."] = 0,
) -> Checkpoints:
    """List checkpoints, the newest first."""
    clause = "WHERE ?1 IS NULL OR branch_id = ?1 ORDER BY rowid DESC LIMIT ? OFFSET ?"
    found = CHECKPOINTS.select(clause, [branch_id and branches.get(branch_id).id, limit, offset])
    counts = checkpoints.thought_counts(found)
    listed = [Listed(**dict(each), thought_count=counts[each.id]) for each in found]
    return Checkpoints(checkpoints=listed, count=len(listed))
