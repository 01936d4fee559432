"""Facts and lessons: kept, staged for review, counted, quarantined and restored.

An entry that moves is written to its new file first, so a crash can double it but not lose it.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from ...errors import UsageError
from . import config, entries, episodes, history
from .entries import Document, Entry
from .root import Root
from .sources import Files, Passage

Kind = Literal["fact", "lesson"]

TITLE_LIMIT, TEXT_LIMIT = 1000, 50_000


def _passages(_path: Path, text: str) -> Iterable[Passage]:
    for entry in entries.parse(text):
        remarks = [f"tags: {', '.join(entry.tags)}"] if entry.tags else []
        if entry.counted_at:
            remarks.append(f"confidence: {entry.confidence:.2f} ({_tally(entry)})")
        yield Passage(entry.title, "\n".join([entry.text, *remarks]), entry.span)


FACTS = Files("fact", lambda root: [root.facts], _passages)
LESSONS = Files("lesson", lambda root: [root.lessons], _passages)


class Kept(NamedTuple):
    """An entry that was remembered, and the file that holds it."""

    entry: Entry
    path: Path
    staged: bool
    #: The active lesson that has the same trigger and other advice.
    conflict: Entry | None = None


def key(title: str) -> str:
    """The form in which titles and triggers are compared."""
    return " ".join(title.split()).casefold()


def active(root: Root, kind: Kind) -> Document:
    return Document(root.facts if kind == "fact" else root.lessons)


def pending(root: Root, kind: Kind) -> Document:
    return Document(root.pending_facts if kind == "fact" else root.pending_lessons)


def remember_fact(
    root: Root, text: str, tags: Iterable[str] = (), stage: bool = False, actor: str | None = None
) -> Kept:
    _require_short(text, TEXT_LIMIT)
    title, _, body = (
        history.clean(text).strip().replace("\r\n", "\n").replace("\r", "\n").partition("\n")
    )
    words = (" ".join(word.split()) for tag in tags for word in history.clean(tag).split(","))
    lines = entries.written(title, body, tuple(dict.fromkeys(filter(None, words))))
    return remember_lines(root, "fact", lines, stage, actor)


def remember_lesson(
    root: Root, trigger: str, advice: str, stage: bool = False, actor: str | None = None
) -> Kept:
    _require_short(trigger, TITLE_LIMIT)
    _require_short(advice, TEXT_LIMIT)
    lines = entries.written(" ".join(history.clean(trigger).split()), history.clean(advice))
    return remember_lines(root, "lesson", lines, stage, actor)


def _require_short(text: str, limit: int) -> None:
    if len(text) > limit:
        raise UsageError(f"{text[:30]!r}... has more than {limit:,} characters. Shorten it.")


def remember_lines(
    root: Root, kind: Kind, lines: list[str], stage: bool, actor: str | None
) -> Kept:
    """Keep an entry that is already written out."""
    parsed = entries.parse("\n".join(lines))
    if not parsed or (kind == "lesson" and not parsed[0].body):
        raise UsageError("A fact needs text, and a lesson needs a trigger and advice.")
    [new] = parsed

    def holds(document: Document) -> bool:
        alike = _rivals(document, new)
        return any(old.body == new.body and {*new.tags} <= {*old.tags} for old in alike)

    with root.locked():
        document = active(root, kind)
        if holds(document):
            return Kept(new, document.path, staged=False)
        conflict = next(iter(_rivals(document, new)), None) if kind == "lesson" else None
        if staged := bool(
            stage or conflict or config.load(root).discipline.memory_mode == "review"
        ):
            document = pending(root, kind)
        if not holds(document):
            document.add(lines)
            document.save()
            op, reason = "stage" if staged else "append", conflict and "its trigger is active"
            history.record(root, op, kind, new.title, actor=actor, reason=reason or None)
        return Kept(new, document.path, staged, conflict)


def known(root: Root, kind: Kind) -> set[str]:
    """The keys that a model need not propose again: active, pending, quarantined or rejected."""
    files = [active(root, kind), pending(root, kind)]
    files += [Document(root.quarantine)] if kind == "lesson" else []
    rejected = (c for c in history.read(root) if (c.op, c.kind) == ("reject", kind))
    return {key(e.title) for file in files for e in file.entries()} | {
        key(c.title) for c in rejected
    }


def promote(root: Root, kind: Kind, index: int, actor: str | None = None) -> Entry | None:
    """Make a pending entry active. None means that there is no such entry."""
    with root.locked():
        waiting = pending(root, kind)
        if entry := _at(waiting, index):
            _activate(root, kind, waiting, entry, actor)
            history.record(root, "promote", kind, entry.title, actor=actor)
        return entry


def reject(
    root: Root, kind: Kind, index: int, reason: str | None = None, actor: str | None = None
) -> history.Change | None:
    with root.locked():
        waiting = pending(root, kind)
        if not (entry := _at(waiting, index)):
            return None
        text = "\n".join(waiting.lines_of(entry))
        change = history.record(
            root, "reject", kind, entry.title, actor=actor, reason=reason, text=text
        )
        waiting.remove(entry)
        waiting.save(unless_empty=True)
        return change


def restore(root: Root, index: int, actor: str | None = None) -> Entry | None:
    """Undo a quarantine. The counts start afresh, or the next pass would repeat it."""
    with root.locked():
        held = Document(root.quarantine)
        if entry := _at(held, index):
            held.count(entry, 0, 0)
            _activate(root, "lesson", held, held.entries()[index], actor)
            history.record(
                root, "restore", "lesson", entry.title, actor=actor, reason=_tally(entry)
            )
        return entry


def count(root: Root, triggers: Iterable[str], success: bool, note: str | None = None) -> list[str]:
    """Add an outcome to each active lesson that has one of the triggers, and give their titles."""
    wanted = set(map(key, triggers))
    with root.locked():
        lessons = active(root, "lesson")
        matched = [entry for entry in lessons.entries() if key(entry.title) in wanted]
        titles = [entry.title for entry in matched]
        said = "; ".join(filter(None, [*(f"lesson: {title}" for title in titles), note]))
        outcome = {
            "kind": "user_feedback",
            "signal": "accept" if success else "reject",
            "note": said,
        }
        # The episode comes first, so that a caller who retries after an error counts only once.
        episodes.append(root, "outcome_observed", outcome=outcome)
        for entry in reversed(matched):
            lessons.count(entry, entry.successes + success, entry.failures + (not success))
        lessons.save()
    return titles


def quarantine_harmful(root: Root) -> list[Entry]:
    with root.locked():
        limits, lessons = config.load(root), active(root, "lesson")
        harmful = [entry for entry in lessons.entries() if _is_harmful(entry, limits)]
        if harmful:
            held = Document(root.quarantine)
            _move(harmful, lessons, held)
            held.save()
            lessons.save()
        for entry in harmful:
            history.record(root, "quarantine", "lesson", entry.title, reason=_tally(entry))
    return harmful


def _is_harmful(lesson: Entry, limits: config.Config) -> bool:
    tries, memory, rules = lesson.successes + lesson.failures, limits.memory, limits.discipline
    return (
        0 < memory.lesson_min_attempts <= tries and lesson.confidence < memory.lesson_floor
    ) or (
        0 < rules.quarantine_min_attempts <= tries
        and 0 < rules.quarantine_failure_ratio <= lesson.failures / tries
    )


def _activate(root: Root, kind: Kind, source: Document, entry: Entry, actor: str | None) -> None:
    """A trigger has one active lesson, so the one that is replaced goes to quarantine."""
    target = active(root, kind)
    replaced = _rivals(target, entry) if kind == "lesson" else []
    if replaced:
        held = source if source.path == root.quarantine else Document(root.quarantine)
        _move(replaced, target, held)
        held.save()
    _move([entry], source, target)
    target.save()
    source.save(unless_empty=True)
    for old in replaced:
        history.record(root, "quarantine", kind, old.title, actor=actor, reason="replaced")


def _move(moved: list[Entry], source: Document, target: Document) -> None:
    for entry in moved:
        target.add(source.lines_of(entry))
    for entry in reversed(moved):
        source.remove(entry)


def _rivals(document: Document, lesson: Entry) -> list[Entry]:
    return [entry for entry in document.entries() if key(entry.title) == key(lesson.title)]


def _at(document: Document, index: int) -> Entry | None:
    return dict(enumerate(document.entries())).get(index)


def _tally(lesson: Entry) -> str:
    return f"failures={lesson.failures}, successes={lesson.successes}"
