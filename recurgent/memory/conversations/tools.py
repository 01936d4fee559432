"""The `conversations` group."""

from __future__ import annotations

import datetime as dt
import os
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ... import times
from ...errors import UsageError
from ...search import QUERY_LIMIT
from ...storage.redaction import Redactor
from ...tools import tool
from ..notes import projects
from ..notes.parameters import OutputFormat
from ..notes.saved import clean
from . import index
from .markdown import Said

TURN_LIMIT, TURNS_LIMIT, NAME_LIMIT, RESULT_LIMIT = 1_000_000, 10_000, 200, 1000

_Project = Annotated[str | None, Field(description="A notes project. If left out, the default.")]


class Turn(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker: str = Field(pattern=r"\S", max_length=NAME_LIMIT)
    text: str = Field(max_length=TURN_LIMIT)
    id: str | None = Field(None, max_length=NAME_LIMIT, description="Made up if left out.")


class Captured(BaseModel):
    file_path: str = Field(description="Of the daily note, in the project.")
    ids: list[str]
    redacted: int = Field(description="How many turns held a secret.")


class FoundTurn(BaseModel):
    id: str
    speaker: str
    text: str
    at: str
    file_path: str
    score: float = Field(description="From 0 to 1. Comparable within one search only.")


class FoundTurns(BaseModel):
    results: list[FoundTurn]


def _moment(given: Any) -> Any:
    """Text is read as in any other option. Anything else is for pydantic to judge."""
    try:
        return times.parse(given) if isinstance(given, str) else given
    except UsageError as error:
        raise ValueError(str(error)) from None


@tool(
    "capture_conversation",
    additive=True,
    related=["search_conversations"],
    example={"turns": [{"speaker": "User", "text": "The kiln fires on Fridays."}]},
)
def capture_conversation(
    turns: Annotated[
        list[Turn], Field(min_length=1, max_length=TURNS_LIMIT), "What was said, in order."
    ],
    at: Annotated[
        dt.datetime | None,
        BeforeValidator(_moment),
        Field(description="When it took place, such as 2031-03-09T14:05. If left out, now."),
    ] = None,
    project: _Project = None,
    output_format: OutputFormat = "text",
) -> Captured:
    """Append turns of a conversation to the note of their day. Keys, tokens and passwords are
    redacted before anything is written.
    """
    texts, redact = [clean(turn.text).strip() for turn in turns], Redactor()
    kept = [
        Said(
            redact(turn.id or os.urandom(6).hex()),
            " ".join(redact(turn.speaker).split()),
            redact(text),
        )
        for turn, text in zip(turns, texts, strict=True)
    ]
    path = index.append(projects.resolve(project), at or dt.datetime.now(), kept)
    return Captured(
        file_path=path,
        ids=[turn.id for turn in kept],
        redacted=sum(turn.text != text for turn, text in zip(kept, texts, strict=True)),
    )


@tool(
    "search_conversations",
    read_only=True,
    related=["capture_conversation"],
    example={"query": "When does the kiln fire?"},
)
def search_conversations(
    query: Annotated[
        str,
        Field(
            pattern=r"\S",
            max_length=QUERY_LIMIT,
            description="A question or a few words. Naming a speaker or a date helps.",
        ),
    ],
    limit: Annotated[int, Field(ge=1, le=RESULT_LIMIT), "How many to give at most."] = 10,
    search_type: Annotated[
        Literal["text", "vector", "hybrid"] | None,
        Field(description="If left out, hybrid where a model is at hand, and otherwise text."),
    ] = None,
    project: _Project = None,
    output_format: OutputFormat = "text",
) -> FoundTurns:
    """Find single turns of captured conversations, best first."""
    found = index.search(projects.resolve(project), query, limit, search_type or "best")
    turns = [FoundTurn(**row, file_path=row["path"], score=round(score, 4)) for row, score in found]
    return FoundTurns(results=turns)
