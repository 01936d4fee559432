"""The tools that index a codebase and recall from its memory."""

from __future__ import annotations

import os
import uuid
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from ...errors import DeniedError
from ...search import QUERY_LIMIT
from ...tools import context, tool
from . import index
from .recall import Hit, recall, record
from .root import Root
from .walk import projects

_SHOWN_LINES = 40


class Recall(BaseModel):
    chunks: list[Hit]
    synthesized: str | None = Field(
        default=None, description="A model's cited answer, if one was asked for."
    )
    correlation_id: str

    def as_text(self) -> str:
        nothing = "Nothing matches. Try other words, or thoth_index if the code is not indexed."
        return "\n\n".join(filter(None, [self.synthesized, *map(_shown, self.chunks)])) or nothing


def heading(hit: Hit) -> str:
    kind = " ".join(filter(None, [hit.status, hit.source]))
    return f"{hit.id} [{kind}] {hit.symbol or ''}".rstrip()


def _shown(hit: Hit) -> str:
    lines = hit.body.split("\n")
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES:] = [f"... {len(lines) - _SHOWN_LINES} more lines"]
    # Indented, so that no text can pass for the heading of another hit.
    shown = [heading(hit), *(f"    {line}" for line in lines)]
    if hit.context and hit.context.callers:
        shown.append(f"Called by: {', '.join(hit.context.callers)}")
    return "\n".join(shown)


@tool(
    "thoth_recall", safe=True, related=["thoth_index"], example={"query": "how parcels are split"}
)
def thoth_recall(
    query: Annotated[
        str,
        Field(pattern=r"\S", max_length=QUERY_LIMIT, description="A question, words or a symbol."),
    ],
    top_k: Annotated[int, Field(ge=1, le=64, description="How many hits.")] = 8,
    synthesize: Annotated[bool, Field(description="Also ask a model for a cited answer.")] = False,
) -> Recall:
    """Search this codebase's memory: its code, facts, lessons, skills, business rules and past
    episodes. Each hit has its path and lines. Call it before changing code.
    """
    root = Root.current()
    found = Recall(chunks=recall(root, query, top_k), correlation_id=str(uuid.uuid4()))
    if synthesize:
        from .answers import cited_answer

        found.synthesized = cited_answer(root, query, **context.settings())
    record(root, found.correlation_id, query, found.chunks, synthesize)
    return found


class Indexed(BaseModel):
    path: str
    files: int = Field(description="This and the next four count all that is indexed in the path.")
    chunks: int
    symbols: int
    calls: int
    imports: int
    embedded: int = Field(description="Chunks found by meaning too: none unless configured.")
    changed: int = Field(description="Files read this time.")
    removed: int = Field(description="Files dropped this time.")

    def as_text(self) -> str:
        return index.SUMMARY.format(**dict(self))


@tool("thoth_index", related=["thoth_recall"], example={"path": "."})
def thoth_index(
    path: Annotated[
        str, Field(pattern=r"^[^\x00]*$", max_length=4096, description="A folder or file.")
    ] = ".",
) -> Indexed:
    """Index the code and text under a path, for thoth_recall. Only changed files are read again."""
    root = Root.current()
    own = map(os.path.realpath, projects(root))
    if not context.may_read(os.path.realpath(os.path.expanduser(path)), *own):
        raise DeniedError(f"{path} is outside the project. Grant it with --read.")
    return Indexed(**index.update(root, Path(path), context.progress).counts())
