"""The tools that keep and review facts and lessons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...errors import DeniedError
from ...tools import resource, tool
from ...tools.messages import WithMessage
from . import config, episodes, history, reflective
from .reflective import TEXT_LIMIT, TITLE_LIMIT, Kind
from .root import Root

Title = Annotated[str, Field(pattern=r"\S", max_length=TITLE_LIMIT)]
Text = Annotated[str, Field(pattern=r"\S", max_length=TEXT_LIMIT)]
Titles = Annotated[Sequence[Title], Field(max_length=100)]
Remark = Annotated[str | None, Field(max_length=TEXT_LIMIT)]
Stage = Annotated[bool, Field(description="Leave it for a person to review.")]
Position = Annotated[
    int, Field(ge=0, description="From 0, within its kind. Later ones move up after a removal.")
]


class Fact(BaseModel):
    text: str
    tags: list[str]


class Lesson(BaseModel):
    trigger: str
    advice: str


class KeptFact(Fact, WithMessage):
    path: str
    staged: bool

    def says(self) -> str:
        return _where(self.path, self.staged)


class Conflict(BaseModel):
    trigger: str
    existing_advice: str


class KeptLesson(Lesson, WithMessage):
    path: str
    staged: bool
    conflict: Conflict | None

    def says(self) -> str:
        rival = self.conflict and f" That trigger's advice stays: {self.conflict.existing_advice}"
        return _where(self.path, self.staged) + (rival or "")


def _where(path: str, staged: bool) -> str:
    return f"Staged for review in {path}." if staged else f"Kept in {path}."


@tool("thoth_remember_fact", additive=True, example={"text": "Invoices are numbered per tenant"})
def thoth_remember_fact(
    text: Annotated[Text, "The fact."],
    tags: Annotated[Titles, "Words to find it by."] = (),
    stage: Stage = False,
) -> KeptFact:
    """Keep a lasting fact about this codebase. Its first line is its title. In review mode it
    waits for a person.
    """
    kept = reflective.remember_fact(Root.current(), text, tags, stage, "agent")
    entry = kept.entry
    return KeptFact(text=entry.text, tags=[*entry.tags], path=str(kept.path), staged=kept.staged)


@tool(
    "thoth_remember_lesson",
    additive=True,
    related=["thoth_lesson_outcome"],
    example={"trigger": "changing the invoice template", "advice": "Regenerate the fixtures."},
)
def thoth_remember_lesson(
    trigger: Annotated[Title, Field(description="The situation in which it applies.")],
    advice: Annotated[Text, "What to do in that situation."],
    stage: Stage = False,
) -> KeptLesson:
    """Keep advice for a situation. It waits for a person in review mode, or if the trigger already
    has other advice.
    """
    entry, path, staged, old = reflective.remember_lesson(
        Root.current(), trigger, advice, stage, "agent"
    )
    conflict = Conflict(trigger=old.title, existing_advice=old.body) if old else None
    return KeptLesson(
        trigger=entry.title, advice=entry.body, path=str(path), staged=staged, conflict=conflict
    )


class Shown(WithMessage):
    memory_md: str | None
    lessons_md: str | None

    def says(self) -> str:
        return "" if self.listing() else "No facts or lessons yet."

    def listing(self) -> str:
        texts = [text.strip() for text in (self.memory_md, self.lessons_md) if text]
        return "\n\n".join(texts)


@tool("thoth_memory_show", read_only=True)
def thoth_memory_show() -> Shown:
    """Read MEMORY.md and LESSONS.md whole."""
    return Shown(memory_md=_active("fact"), lessons_md=_active("lesson"))


def _active(kind: Kind) -> str | None:
    document = reflective.active(Root.current(), kind)
    text = document.text.replace("\r\n", "\n").replace("\r", "\n")
    return history.clean(text) if document.path.exists() else None


@resource("thoth://memory/MEMORY.md")
def facts_resource() -> str:
    """The facts kept about this codebase."""
    return _active("fact") or ""


@resource("thoth://memory/LESSONS.md")
def lessons_resource() -> str:
    """The lessons learned in this codebase."""
    return _active("lesson") or ""


class Pending(WithMessage):
    facts: list[Fact]
    lessons: list[Lesson]

    def says(self) -> str:
        return "" if self.listing() else "Nothing is pending."

    def listing(self) -> str:
        texts = [f"fact {n}: {fact.text}" for n, fact in enumerate(self.facts)]
        texts += [f"lesson {n}: {it.trigger}\n{it.advice}" for n, it in enumerate(self.lessons)]
        return "\n".join(text.replace("\n", "\n    ") for text in texts)


@tool("thoth_memory_pending", read_only=True)
def thoth_memory_pending() -> Pending:
    """List the facts and lessons that wait for review."""
    facts, lessons = (reflective.pending(Root.current(), k).entries() for k in ("fact", "lesson"))
    return Pending(
        facts=[Fact(text=entry.text, tags=[*entry.tags]) for entry in facts],
        lessons=[Lesson(trigger=entry.title, advice=entry.body) for entry in lessons],
    )


class Promoted(BaseModel):
    kind: Kind
    index: int
    promoted: bool = Field(description="False if there is no such entry.")
    title: str | None


@tool("thoth_memory_promote", related=["thoth_memory_pending"])
def thoth_memory_promote(
    kind: Annotated[Kind, "Which kind of entry."], index: Position
) -> Promoted:
    """Accept a pending entry, when the user says so. A lesson that it replaces is quarantined,
    from where `recurgent memory restore` brings it back.
    """
    from ...runtime.call import current

    if current.get():
        raise DeniedError("An agent cannot accept entries. Run `recurgent memory promote`.")
    entry = reflective.promote(Root.current(), kind, index, "agent")
    return Promoted(
        kind=kind, index=index, promoted=bool(entry), title=entry.title if entry else None
    )


class Rejected(BaseModel):
    kind: Kind
    index: int
    rejected: bool = Field(description="False if there is no such entry.")
    title: str | None
    reason: str | None
    undo: str | None = Field(description="The command that brings it back.")


@tool("thoth_memory_reject", related=["thoth_memory_pending"])
def thoth_memory_reject(
    kind: Annotated[Kind, "Which kind of entry."],
    index: Position,
    reason: Annotated[Remark, "Why, for the history."] = None,
) -> Rejected:
    """Drop a pending entry. Its text stays in the history."""
    change = reflective.reject(Root.current(), kind, index, reason, "agent")
    title, undo = (change.title, change.undo) if change else (None, None)
    return Rejected(
        kind=kind, index=index, rejected=bool(change), title=title, reason=reason, undo=undo
    )


class History(WithMessage):
    entries: list[history.Change]

    def says(self) -> str:
        return "" if self.listing() else "Nothing has changed yet."

    def listing(self) -> str:
        lines = (
            f"{it.at_rfc3339} {it.op} {it.kind}: {it.title}"
            + (f" by {it.actor}" if it.actor else "")
            + (f" ({it.reason})" if it.reason else "")
            + (f". Undo: {it.undo}" if it.undo else "")
            for it in self.entries
        )
        return "\n".join(" ".join(line.split()) for line in lines)


@tool("thoth_memory_history", read_only=True)
def thoth_memory_history(
    limit: Annotated[int | None, Field(ge=1, description="Only the last so many.")] = None,
) -> History:
    """The audit trail of facts, lessons and skills, oldest first."""
    return History(entries=history.read(Root.current())[-(limit or 0) :])


class Forgotten(WithMessage):
    episodes_ttl: int
    episodes_cap: int
    episodes_decayed: int
    lessons_dropped: int = Field(default=0, description="Always 0: a bad lesson is quarantined.")
    lessons_quarantined: int

    def says(self) -> str:
        return (
            f"Episodes deleted: {self.episodes_ttl:,} expired, {self.episodes_cap:,} over the cap, "
            f"{self.episodes_decayed:,} decayed. Lessons quarantined: {self.lessons_quarantined}."
            + " `recurgent memory restore` brings one back."
            * bool(self.lessons_quarantined)
        )


@tool("thoth_memory_forget")
def thoth_memory_forget() -> Forgotten:
    """Delete expired and excess episodes, and quarantine the lessons that keep failing."""
    root = Root.current()
    old, excess, decayed = episodes.forget(root, config.load(root).memory)
    harmful = len(reflective.quarantine_harmful(root))
    return Forgotten(
        episodes_ttl=old, episodes_cap=excess, episodes_decayed=decayed, lessons_quarantined=harmful
    )


class Counted(BaseModel):
    signal: str
    bumped: int = Field(description="How many active lessons have one of the triggers.")
    triggers: list[str]


@tool(
    "thoth_lesson_outcome",
    additive=True,
    example={"signal": "success", "triggers": ["changing the invoice template"]},
)
def thoth_lesson_outcome(
    signal: Annotated[Literal["success", "failure"], "How following the advice went."],
    triggers: Annotated[Titles, "Those of the lessons that were used."],
    note: Annotated[Remark, "What happened."] = None,
) -> Counted:
    """Say whether following some lessons went well. This is what their confidence rests on."""
    counted = reflective.count(Root.current(), triggers, signal == "success", note)
    return Counted(signal=signal, bumped=len(counted), triggers=[*triggers])


class Flagged(BaseModel):
    kind: str
    title: str
    reason: str | None


@tool("thoth_request_review", additive=True, related=["thoth_memory_history"])
def thoth_request_review(
    kind: Annotated[Literal["fact", "lesson", "skill"], "Which kind of entry."],
    title: Annotated[Title, "The entry's title or trigger."],
    reason: Annotated[Remark, "What a person should look at."] = None,
) -> Flagged:
    """Flag something that seems wrong or stale, in the history, for a person to look at."""
    history.record(Root.current(), "request_review", kind, title, actor="agent", reason=reason)
    return Flagged(kind=kind, title=title, reason=reason)
