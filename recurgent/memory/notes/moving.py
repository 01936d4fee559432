"""Moving a note or a folder with its links. The plan is saved first, so a move can be finished."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from ...errors import UsageError
from ...storage.changes import retrying
from ...tools import context
from . import permalinks, records, trash
from .folder import IGNORED, Folder, is_note
from .index import Index
from .relinking import Relinking, Spellings, respelled
from .saved import Saved
from .saving import indexing, save

# The last finished plan stays, as it knows how each link was written if the move is reversed.
_UNFINISHED, _FINISHED = f"{trash.FOLDER}/.move.json", f"{trash.FOLDER}/.last-move.json"


class Move(records.Record):
    """The plan of a move, which is saved before anything changes."""

    source: str
    target: str
    #: The permalink of each moved note that has none in its text, by its new path.
    permalinks: dict[str, str]
    #: The former path of each moved note, by its new one.
    notes: dict[str, str]
    links: dict[str, Spellings]
    is_reversal: bool

    @property
    def changed(self) -> list[str]:
        return [path for path, (before, after) in self.links.items() if before != after]


def move(index: Index, source: str, target: str) -> Move:
    """Move a note or a folder. The caller holds the lock, and has found `target` free."""
    folder = index.folder
    if target.startswith(f"{source}/"):
        raise UsageError(f"{source} cannot be moved into itself.")
    for path, reason in (scan := index.sync()).skipped.items():
        is_moved = path.startswith(f"{source}/")
        if reason == IGNORED and is_moved and not folder.ignores(target + path[len(source) :]):
            raise UsageError(f"{path} is {IGNORED}, and its new place is not. List that too.")
    plan = Relinking(index, scan, source, target)
    kept, last = permalinks.read(folder), records.read(folder, _FINISHED, Move)
    reversed_move = last if last and (last.source, last.target) == (target, source) else None
    planned = Move(
        source=source,
        target=target,
        permalinks={
            plan.moved[note.path]: note.permalink
            for note in plan.notes
            if not note.declared or note.declared == kept.get(note.path)
        },
        notes={folder.checked(plan.moved[note.path]): note.path for note in plan.notes},
        links=plan.spellings(reversed_move.links if reversed_move else {}),
        is_reversal=bool(reversed_move),
    )
    trash.prepare(folder)
    records.write(folder, _UNFINISHED, planned)
    try:
        (folder.root / target).parent.mkdir(parents=True, exist_ok=True)
        os.rename(folder.root / source, folder.root / target)
        if source.lower() == target.lower() and not _is_listed(folder, target):
            # Some drives ignore a change of case alone.
            aside = (folder.root / target).with_name(f"{os.urandom(4).hex()} {Path(target).name}")
            (folder.root / source).rename(aside).rename(folder.root / target)
    except OSError:
        trash.discard(folder, _UNFINISHED)
        raise
    finish(index)
    return planned


def unfinished(index: Index) -> Move | None:
    is_there = os.path.lexists(f"{index.folder.root}/{_UNFINISHED}")
    return records.read(index.folder, _UNFINISHED, Move) if is_there else None


def finish(index: Index) -> Move | None:
    """Do what is left of the move that was begun last, and give it. The caller holds the lock."""
    folder = index.folder
    if not (move := unfinished(index)):
        return None
    if not _is_listed(folder, move.target):
        trash.discard(folder, _UNFINISHED)  # It was cut short before it changed anything.
        return None
    permalinks.update(folder, move.permalinks)
    changed = move.changed
    with context.tracking("updating links", len(changed)) as progress:
        for done, path in enumerate(changed):
            progress(done)
            retrying(functools.partial(_relink, index, folder.checked(path), move.links[path]))
    os.replace(folder.own(_UNFINISHED), folder.own(_FINISHED))
    if move.is_reversal:
        trash.discard(folder, _FINISHED)
    with indexing():
        paths = [*map(folder.checked, move.notes)]
        index.refresh(paths, moved_from=[*move.notes.values()])
        index.refresh(filter(is_note, changed))
    return move


def _is_listed(folder: Folder, path: str) -> bool:
    """Unlike a test of the path, this tells `a` from `A` even where the file system does not."""
    whole = folder.root / folder.checked(path)
    return whole.parent.is_dir() and os.path.basename(path) in os.listdir(whole.parent)


def _relink(index: Index, path: str, spellings: Spellings) -> None:
    if file := index.folder.read(path):
        data = bytes(respelled(path, Saved.of(file.data), spellings))
        save(index.folder, path, data, file, is_reversible=True)
