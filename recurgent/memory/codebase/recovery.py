"""Brings back a text that was rejected or overwritten, from the history."""

from __future__ import annotations

from pathlib import Path

from ...errors import UsageError
from . import history, reflective, skills
from .domain.snapshots import Snapshot, SnapshotFolder
from .root import Root


def recover(root: Root, id: str) -> tuple[Path, str | None]:
    """Gives the text's file, and the command that brings back whatever it has replaced there."""
    change = next((each for each in history.read(root) if each.id == id.strip()), None)
    if not (change and change.text):
        raise UsageError(f"The history has no text `{id:.60}`. See `recurgent memory log`.")
    if change.kind == "skill":
        return skills.propose(root, change.title, change.text, actor="user")
    if change.kind == "rule":
        with root.locked():
            try:
                snapshot = Snapshot.parse(change.text) or Snapshot({}, change.text)
                folder = SnapshotFolder(root, str(snapshot.fields.get("source")))
                path = folder.write(change.title, snapshot, folder.get(change.title))
            except ValueError as error:
                raise UsageError(f"The rule cannot be recovered: {error}.") from error
        return path, folder.undo.get(change.title)
    kind: reflective.Kind = "fact" if change.kind == "fact" else "lesson"
    return reflective.remember_lines(root, kind, change.text.split("\n"), True, "user").path, None
