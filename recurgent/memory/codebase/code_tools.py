"""The tools that index a codebase and recall from its memory."""

from __future__ import annotations

import os
import uuid
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ...errors import DeniedError
from ...search import QUERY_LIMIT
from ...tools import context, rubrics, tool
from ...tools.messages import WithMessage
from . import index, scope
from .recall import NEIGHBOURS, Hit, recall, record
from .root import Root

_SHOWN_LINES = 40


class Recall(WithMessage):
    chunks: list[Hit]
    synthesized: str | None = Field(
        default=None, description="A model's cited answer, if one was asked for."
    )
    correlation_id: str
    rubric: dict[str, Any] | None = Field(default=None, description="With no model to synthesize.")

    def says(self) -> str:
        if not self.chunks:
            return "Nothing matches. Try other words, or thoth_index if the code lies elsewhere."
        return "No model is configured, so answer from these yourself." if self.rubric else ""

    def listing(self) -> str:
        return "\n\n".join(filter(None, [self.synthesized, *map(_shown, self.chunks)]))


def heading(hit: Hit) -> str:
    kind = " ".join(filter(None, [hit.status, hit.source]))
    return f"{hit.id} [{kind}] {hit.symbol or ''}".rstrip()


def _shown(hit: Hit) -> str:
    lines = hit.body.split("\n")
    if len(lines) > _SHOWN_LINES:
        # The first lines say what it is, and those around the match say why it was found.
        half, matched = _SHOWN_LINES // 2, hit.matched_line - hit.line
        start = max(half, min(matched - half // 2, len(lines) - half))
        lines[start + half :] = _left_out(len(lines) - start - half)
        lines[half:start] = _left_out(start - half)
    # The body is indented, so that no text can pass for the heading of another hit.
    shown = [heading(hit), *(f"    {line}" for line in lines)]
    if hit.context and hit.context.callers:
        shown.append(f"Called by: {', '.join(hit.context.callers)}")
        if total := hit.context.totals.get("callers"):
            shown[-1] += f" and {total - len(hit.context.callers)} more. {hit.context.more}"
    return "\n".join(shown)


def _left_out(count: int) -> list[str]:
    return [f"... {count} more lines"] if count else []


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
    neighbours: Annotated[
        int, Field(ge=0, le=10**6, description="How many callers, callees and so on for each hit.")
    ] = NEIGHBOURS,
) -> Recall:
    """Search this codebase's memory: its code, facts, lessons, skills, business rules and past
    episodes. Each hit has its path and lines, as the file is now. Call it before changing code.
    """
    root = Root.current()
    found = Recall(chunks=recall(root, query, top_k, neighbours), correlation_id=str(uuid.uuid4()))
    if synthesize:
        from ..librarian import Writer
        from .answers import cited_answer

        found.rubric = rubrics.if_no_model(query, [Writer.compose])
        if not found.rubric:
            found.synthesized = cited_answer(root, query, **context.settings())
    record(root, found.correlation_id, query, found.chunks, synthesize)
    return found


class Indexed(WithMessage):
    path: str
    files: int = Field(description="This and the next four count all that is indexed in the path.")
    chunks: int
    symbols: int
    calls: int
    imports: int
    embedded: int = Field(description="Chunks that can be found by meaning so far.")
    changed: int = Field(description="Files read this time.")
    removed: int = Field(description="Files dropped this time.")

    def says(self) -> str:
        return index.SUMMARY.format(**dict(self))


@tool(
    "thoth_index", additive=True, idempotent=True, related=["thoth_recall"], example={"path": "."}
)
def thoth_index(
    path: Annotated[
        str, Field(pattern=r"^[^\x00]*$", max_length=4096, description="A folder or file.")
    ] = ".",
) -> Indexed:
    """Index the code and text under a path, for thoth_recall, which then keeps it up to date."""
    root = Root.current()
    top = Path(os.path.realpath(os.path.expanduser(path)))
    if not scope.may_index(root, top):
        raise DeniedError(f"{path} is outside the project, or is no project. Grant it with --read.")
    # What only a grant allows is not read once the grant is gone.
    is_lasting = scope.is_in_project(root, top) or not context.current.get()
    return Indexed(**index.update(root, top, context.progress, is_lasting).counts())
