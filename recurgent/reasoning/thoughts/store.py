"""Recording thoughts, and reading them back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from ...notices import notice
from ...settings import Settings
from ...storage.redaction import redact_secrets
from ...tools import ToolError, context
from ..fields import Id, Probability, new_id
from ..predictions import predict, settle
from ..records import database
from . import branches
from .shapes import Branch, CrossRef, Insight, Relation, Thought, Validation
from .tables import CROSS_REFS, INSIGHTS, THOUGHTS, VALIDATIONS

__all__ = ["Link", "Thought", "get", "record", "record_validation", "select"]


class Link(BaseModel):
    """A cross-reference, as it is asked for."""

    to_branch: Id = Field(description="The other branch's id.")
    type: Relation = Field(description="How this bears on it.")
    reason: str = Field("", max_length=500, description="Why.")
    strength: Probability = Field(default=0.5, description="It adds to this branch's priority.")


def get(thought_id: str) -> Thought:
    if thought := THOUGHTS.find(thought_id) or THOUGHTS.find(thought_id.strip().lower()):
        return thought
    raise ToolError(
        "THOUGHT_NOT_FOUND",
        f"There is no thought {thought_id!r}.",
        {"newest": [thought.id for thought in select(limit=5)]},
        related_tools=["history", "search"],
    )


def select(
    *, mode: str | None = None, branch_id: str | None = None, limit: int = 100, offset: int = 0
) -> list[Thought]:
    """The newest first."""
    wanted = {"mode": mode, "branch_id": branch_id and branches.get(branch_id).id}
    conditions = "".join(f" AND {column} = ?" for column, value in wanted.items() if value)
    clause = f"WHERE 1{conditions} ORDER BY rowid DESC LIMIT ? OFFSET ?"
    return THOUGHTS.select(clause, [*filter(None, wanted.values()), limit, offset])


def record(
    content: str,
    mode: str,
    *,
    confidence: float | None = 0.8,
    branch_id: str | None = None,
    parent_id: str | None = None,
    type: str = "",
    key_points: Iterable[str] = (),
    metadata: Mapping[str, Any] | None = None,
    cross_refs: Sequence[Link] = (),
    is_rebellion: bool = False,
    challenges_assumption: bool = False,
    predicts: bool = True,
) -> Thought:
    """Keep a thought and, if it `predicts`, its confidence for the calibration report.

    A `branch_id` that is new begins a branch. Without one the thought joins its parent's branch;
    failing that, a tree thought or one with cross-references joins the active branch.
    """
    is_debugging = _is_debugging()
    with database().writing():
        parent = get(parent_id) if parent_id else None
        forked_from = parent.branch_id if parent else None
        branch_id = branch_id or forked_from
        if not branch_id and (mode == "tree" or cross_refs):
            branch_id = branches.active_id() or new_id("branch")
        thought = Thought(
            id=new_id("thought"),
            content=content,
            mode=mode,
            branch_id=branch_id,
            parent_id=parent.id if parent else None,
            type=type,
            confidence=confidence,
            key_points=[*key_points],
            metadata=dict(metadata or {}),
            is_rebellion=is_rebellion,
            challenges_assumption=challenges_assumption,
        )
        THOUGHTS.put(thought)
        if branch_id:
            _join(Branch(id=branch_id, parent_branch_id=forked_from), thought, cross_refs)
        if predicts and confidence is not None:
            predict(thought.id, confidence, mode)
    if is_debugging:
        notice(redact_secrets(f"{thought.id} ({mode}): {content}"), "info")
    return thought


def _is_debugging() -> bool:
    """Only then may a thought's text reach stderr, which clients keep in their logs."""
    asked = os.environ.get("DEBUG", "").strip().lower() == "true"
    return asked or Settings.resolve(context.settings(), needed=()).debug


def _join(branch: Branch, thought: Thought, links: Sequence[Link]) -> None:
    if not branches.find(branch.id):
        branches.put(branch)
    if thought.mode == "tree" and not branches.active_id():
        branches.focus(branch.id)
    if thought.key_points:
        insight = Insight(
            id=new_id("insight"),
            branch_id=branch.id,
            content="; ".join(thought.key_points),
            context=thought.key_points,
            applicability_score=thought.confidence,
            supporting_evidence={"thought_id": thought.id},
        )
        INSIGHTS.put(insight)
    for link in links:
        branches.get(link.to_branch)
        CROSS_REFS.put(CrossRef(id=new_id("cross-ref"), from_branch=branch.id, **dict(link)))
    strength = sum(link.strength for link in links)
    branches.grow(branch.id, thought.confidence, bool(thought.key_points), strength)


def record_validation(thought_id: str, is_valid: bool, reason: str) -> None:
    """Keep a verdict, and settle the thought's prediction with it if there is one."""
    with database().writing():
        id = get(thought_id).id
        VALIDATIONS.put(
            Validation(id=new_id("validation"), thought_id=id, is_valid=is_valid, reason=reason)
        )
        settle(id, is_valid, float(is_valid), "validation")
