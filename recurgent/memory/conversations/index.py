"""The daily notes of a project, and the index of turns that is derived from them."""

from __future__ import annotations

import datetime as dt
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ...notices import notice_once
from ...search import Mode, TextIndex, choices
from ...search.derived import using
from ...search.words import wording
from ...storage import files
from ...storage.changes import change, retrying
from ...storage.database import Database
from ...tools import context as caller
from ..notes.folder import NOTE_LIMIT
from ..notes.names import DAILY_CONVERSATIONS
from ..notes.projects import Project
from ..notes.saved import Saved, Splice
from . import markdown
from .markdown import Said

FOLDER = "conversations"

_MONTHS = "January February March April May June July August September October November December"
# Turns further apart than this belong to different conversations.
_PAUSE = dt.timedelta(minutes=30)
_CONTEXT_LENGTH = 1000
_CANDIDATES = 200
_OTHER_SPEAKERS, _SHARE_OF_DAY = 0.7, 0.2
# A short turn, such as a greeting, is found by its neighbours' words and tells little itself.
# A model of meaning sees that, so length counts only in a search by words.
_SHORT, _LONG, _POWER_OF_LENGTH = 80, 300, 0.2

# An answer seldom repeats the words of its question, so a turn is also known by those around it.
_INDEX = TextIndex("turns_text", said=1, day=2, before=0.6, after=0.35, around=0.25)
_SCHEMA = """
    -- Decoded by chardet. Any change to this schema, even to a comment, rebuilds the index.
    CREATE TABLE days (path TEXT PRIMARY KEY, stamp TEXT NOT NULL);
    CREATE TABLE turns (
        number INTEGER PRIMARY KEY, path TEXT, digest BLOB,
        id TEXT, speaker TEXT, text TEXT, at TEXT
    );
    CREATE INDEX turns_by_path ON turns (path);
"""


def append(project: Project, at: dt.datetime, turns: Sequence[Said]) -> str:
    """Add to the note of that day. Returns its path in the project."""
    day = at.date()

    def add(path: Path, is_new: bool) -> None:
        saved = Saved() if is_new else _read(path)
        addition = "" if saved.text else markdown.heading(day)
        if saved.text and not saved.text.endswith("\n"):
            addition = "\n"
        addition += markdown.block(f"{at:%H:%M}", turns)
        data = bytes(saved.spliced([Splice(len(saved.text), len(saved.text), addition)]))
        if len(data) > NOTE_LIMIT:
            raise UsageError(
                f"Nothing was added: {path} would be larger than {NOTE_LIMIT // 2**20} MiB. "
                "Capture less, or into another project."
            )
        if is_new:
            files.write_atomically(path, data)
        else:
            change(path, saved.original, data)

    with project.locked():
        existing = sorted(name for name, date, _ in _daily_notes(project.root) if date == day)
        name = existing[-1] if existing else f"{FOLDER}/conversations-{day}.md"
        path = project.root / name
        try:
            if not path.resolve().is_relative_to(project.root) or path.is_symlink():
                raise ValueError("it is behind a link")
            retrying(lambda: add(path, is_new=not existing))
        except (OSError, ValueError) as error:
            raise UsageError(f"Nothing was added to {path}: {error}. Move it away.") from error
    return name


def search(project: Project, query: str, limit: int, mode: Mode) -> list[tuple[sqlite3.Row, float]]:
    """Rows with `id`, `speaker`, `text`, `at` and `path`, and their scores, best first."""

    def work(database: Database) -> list[tuple[sqlite3.Row, float]]:
        _update(database, project.root)
        return _ranked(database, query, limit, mode)

    return using(project.cache / "conversations.db", _SCHEMA + _INDEX.schema, work)


def _ranked(
    database: Database, query: str, limit: int, mode: Mode
) -> list[tuple[sqlite3.Row, float]]:
    hits = _INDEX.search(database, query, max(limit, _CANDIDATES), mode=mode)
    numbers = ", ".join(str(hit.id) for hit in hits)
    rows = {
        row[0]: row for row in database.query(f"SELECT * FROM turns WHERE number IN ({numbers})")
    }
    found = [(rows[hit.id], hit.score) for hit in hits if hit.id in rows]
    # A speaker's name is in too many turns for BM25 to give it weight.
    asked = wording(query)
    named = {name for name in {row["speaker"] for row, _ in found} if wording(name) in asked}
    # A day on which the subject came up is likely to hold more about it.
    best_of_day = {row["path"]: score for row, score in reversed(found)}
    is_by_words = mode == "text" or (mode == "best" and not choices.embeds())
    power = _POWER_OF_LENGTH if is_by_words else 0

    def weighed(row: sqlite3.Row, score: float) -> tuple[sqlite3.Row, float]:
        score += _SHARE_OF_DAY * (best_of_day[row["path"]] - score)
        score *= (min(max(len(row["text"]), _SHORT), _LONG) / _LONG) ** power
        return row, score * (_OTHER_SPEAKERS if named and row["speaker"] not in named else 1)

    return sorted((weighed(*each) for each in found), key=lambda each: -each[1])[:limit]


def _daily_notes(root: Path) -> Iterator[tuple[str, dt.date, os.DirEntry[str]]]:
    """In the folder of conversations, and at the top, where the plugin also leaves them."""
    for prefix in ("", f"{FOLDER}/"):
        folder = root / prefix
        if folder.is_dir() and folder.resolve().is_relative_to(root):
            for entry in [*os.scandir(folder)]:
                named = DAILY_CONVERSATIONS.fullmatch(entry.name)
                if named and entry.is_file(follow_symlinks=False):
                    with suppress(ValueError):  # No such day.
                        yield prefix + entry.name, dt.date.fromisoformat(named[1]), entry


def _read(path: Path) -> Saved:
    if path.stat().st_size > NOTE_LIMIT:
        raise ValueError(f"it is larger than {NOTE_LIMIT // 2**20} MiB")
    note = Saved.of(path.read_bytes())
    if not markdown.is_known_format(note.text):
        raise ValueError("it comes from a newer Recurgent")
    return note


def _update(database: Database, root: Path) -> None:
    if not _changes(database, root):
        return
    with database.writing() as connection:
        changes = _changes(database, root)  # Another process may have been first.
        with caller.tracking("indexing conversations", len(changes)) as progress:
            for done, (name, found) in enumerate(sorted(changes.items())):
                progress(done)
                connection.execute("DELETE FROM days WHERE path = ?", [name])
                if found is None:
                    _index(connection, name, dt.date.min, [])
                    continue
                day, stamp = found
                connection.execute("INSERT INTO days VALUES (?, ?)", [name, stamp])
                try:
                    turns = markdown.turns_in(_read(root / name).text, day)
                except (OSError, ValueError) as error:
                    notice_once(f"{root / name} is left out of searches: {error}")
                    turns = []
                _index(connection, name, day, turns)


def _changes(database: Database, root: Path) -> dict[str, tuple[dt.date, str] | None]:
    """The day and stamp of each note that is new or changed, and None for each that is gone."""
    known = {row["path"]: row["stamp"] for row in database.query("SELECT * FROM days")}
    present = {}
    for name, day, entry in _daily_notes(root):
        with suppress(FileNotFoundError):
            present[name] = day, str(files.stamp_of(entry.stat()))
    changed = {name: each for name, each in present.items() if known.get(name) != each[1]}
    return {**dict.fromkeys(known.keys() - present.keys()), **changed}


def _index(connection: sqlite3.Connection, name: str, day: dt.date, turns: list[Said]) -> None:
    """Turns that are as they were, among the same neighbours, are left alone."""
    rows = connection.execute("SELECT digest, number FROM turns WHERE path = ?", [name])
    stale = dict(rows.fetchall())
    date = f"{day.day} {_MONTHS.split()[day.month - 1]} {day.year} {day}"
    for place, (turn, context) in enumerate(_in_context(turns)):
        digest = hashlib.sha256(repr((place, turn, context)).encode()).digest()[:16]
        if stale.pop(digest, None):
            continue
        at = f"{day}T{turn.time}" if turn.time else str(day)
        [[number]] = connection.execute(
            "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING number",
            [name, digest, turn.id, turn.speaker, turn.text, at],
        )
        said = f"{turn.speaker}: {turn.text}"
        _INDEX.put(connection, number, meaning=said, said=said, day=date, **context)
    for number in stale.values():
        connection.execute("DELETE FROM turns WHERE number = ?", [number])
        _INDEX.remove(connection, number)


def _in_context(turns: list[Said]) -> Iterator[tuple[Said, dict[str, str]]]:
    times = [dt.datetime.fromisoformat(f"2000-01-01T{turn.time or '00:00'}") for turn in turns]

    def near(place: int, *steps: int) -> str:
        return "\n".join(
            turns[other].text[:_CONTEXT_LENGTH]
            for other in (place + step for step in steps)
            if 0 <= other < len(turns) and abs(times[other] - times[place]) <= _PAUSE
        )

    for at, turn in enumerate(turns):
        yield turn, {"before": near(at, -1), "after": near(at, 1), "around": near(at, -2, 2)}
