"""`recurgent memory ...`."""

from __future__ import annotations

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import inert
from . import options

if TYPE_CHECKING:
    from ..memory.codebase.entries import Entry
    from ..memory.codebase.history import Change
    from ..memory.codebase.reflective import Kept

app = typer.Typer(help="Keep and review this codebase's facts and lessons.", no_args_is_help=True)


class Kind(StrEnum):
    """The kinds of entry that can wait for review."""

    fact = "fact"
    lesson = "lesson"


Which = Annotated[Kind, typer.Argument(case_sensitive=False)]
Number = Annotated[int, typer.Argument(min=0, help="As it was listed.")]
Stage = Annotated[bool, typer.Option("--stage", help="Leave it for review.")]


def run_tool(name: str, root: str | None, as_json: bool, **arguments: Any) -> None:
    from ..tools import context
    from ..tools.groups import find

    with options.serving(name, {}, root):
        reply = find(context.tools(), name).reply(arguments)
    print(json.dumps(reply.data) if as_json else inert(reply.text or ""))


@app.command()
def show(root: options.Root = None, as_json: options.Json = False) -> None:
    """Print the facts and the lessons."""
    run_tool("thoth_memory_show", root, as_json)


@app.command()
def fact(
    text: Annotated[list[str], typer.Argument(help="Its first line is its title.")],
    tags: Annotated[list[str] | None, typer.Option(metavar="A,B")] = None,
    stage: Stage = False,
    root: options.Root = None,
) -> None:
    """Keep a fact."""
    from ..memory.codebase import reflective

    folder = options.root_at(root)
    _say_where(reflective.remember_fact(folder, " ".join(text), tags or (), stage, "user"))


@app.command()
def lesson(
    advice: list[str],
    when: Annotated[str, typer.Option(metavar="TRIGGER", help="The situation that it is for.")],
    stage: Stage = False,
    root: options.Root = None,
) -> None:
    """Keep a lesson. If its trigger has other advice already, it is staged."""
    from ..memory.codebase import reflective

    folder = options.root_at(root)
    _say_where(reflective.remember_lesson(folder, when, " ".join(advice), stage, "user"))


@app.command()
def pending(root: options.Root = None, as_json: options.Json = False) -> None:
    """List what waits for review."""
    run_tool("thoth_memory_pending", root, as_json)


@app.command()
def promote(kind: Which, number: Number, root: options.Root = None) -> None:
    """Accept a pending entry. A lesson that it replaces is quarantined, for `restore`."""
    from ..memory.codebase import reflective

    entry = reflective.promote(options.root_at(root), kind.value, number, "user")
    _say_done("Promoted", entry, f"{kind} {number}", "pending")


@app.command()
def reject(
    kind: Which,
    number: Number,
    reason: Annotated[str | None, typer.Option(help="For the history.")] = None,
    root: options.Root = None,
) -> None:
    """Drop a pending entry. `recover` brings it back."""
    from ..memory.codebase import reflective

    change = reflective.reject(options.root_at(root), kind.value, number, reason, "user")
    _say_done("Rejected", change, f"{kind} {number}", "pending")


@app.command()
def recover(
    id: Annotated[str, typer.Argument(help="As `recurgent memory log` shows it.")],
    root: options.Root = None,
) -> None:
    """Bring back a rejected entry, an overwritten draft, or a rule as it was before a sync."""
    from ..memory.codebase import recovery

    say("Recovered in", *recovery.recover(options.root_at(root), id))


@app.command()
def quarantined(root: options.Root = None) -> None:
    """List the lessons in quarantine."""
    from ..memory.codebase.entries import Document

    texts = [
        f"{n}: {it.title} (successes: {it.successes}, failures: {it.failures})\n{it.body}"
        for n, it in enumerate(Document(options.root_at(root).quarantine).entries())
    ]
    print(inert("\n".join(t.replace("\n", "\n    ") for t in texts)) or "Nothing is quarantined.")


@app.command()
def restore(number: Number, root: options.Root = None) -> None:
    """Make a quarantined lesson active again, with its counts at zero."""
    from ..memory.codebase import reflective

    entry = reflective.restore(options.root_at(root), number, "user")
    _say_done("Restored", entry, f"lesson {number}", "quarantined")


@app.command()
def log(
    limit: Annotated[int | None, typer.Option(min=1, help="Only the last so many.")] = None,
    root: options.Root = None,
    as_json: options.Json = False,
) -> None:
    """Print the audit trail, oldest first."""
    run_tool("thoth_memory_history", root, as_json, limit=limit)


@app.command()
def forget(root: options.Root = None, as_json: options.Json = False) -> None:
    """Delete expired and excess episodes, and quarantine the lessons that keep failing."""
    run_tool("thoth_memory_forget", root, as_json)


@app.command()
@options.with_settings("model", "budget")
def nudge(
    again: Annotated[bool, typer.Option("--again", help="Also episodes that were read.")] = False,
    root: options.Root = None,
    as_json: options.Json = False,
    *,
    settings: options.Chosen,
) -> None:
    """Have a model propose facts, lessons and skills from recent episodes."""
    from ..memory.codebase.curator import Curator

    proposals = Curator(root=root, **settings).nudge(again)
    if as_json:
        print(json.dumps([proposal.model_dump() for proposal in proposals]))
    else:
        lines = [f"staged {it.kind}: {it.title}" for it in proposals]
        print(inert("\n".join(lines)) or "Nothing new is proposed.")


def say(verb: str, what: object, undo: str | None) -> None:
    print(inert(f"{verb} {what}" + (f"\nUndo: {undo}" if undo else "")))


def _say_where(kept: Kept) -> None:
    print(inert(f"{'Staged for review' if kept.staged else 'Kept'} in {kept.path}."))
    if kept.conflict:
        print(inert(f"Until it is promoted, that trigger's advice stays: {kept.conflict.body}"))


def _say_done(verb: str, entry: Entry | Change | None, wanted: str, listing: str) -> None:
    if not entry:
        raise UsageError(f"There is no {listing} {wanted}. See `recurgent memory {listing}`.")
    say(f"{verb}:", entry.title, getattr(entry, "undo", None))
