"""What a person asks of a project as a whole: how it was read, and what its trash holds."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from pathlib import Path

from . import moving, projects, trash, writing
from .folder import NOTE_LIMIT, Folder
from .index import index_of


def status(project: str | None) -> Iterator[tuple[str, object]]:
    """Facts by name. The names `skipped` and `problem` come once for each file."""
    index = index_of(chosen := projects.resolve(project))
    scan, indexed = index.sync(), {note.path for note in index.notes("1")}
    yield from {"project": chosen.name, "folder": chosen.root, "index": chosen.cache}.items()
    yield "notes", len(indexed)
    yield "in the trash", len(trash.contents(index.folder))
    if move := moving.unfinished(index):
        said = "Ask for that move again, or make any other change, to finish it"
        yield "unfinished", f"the move of {move.source} to {move.target}. {said}."
    unread = {
        path: f"over {NOTE_LIMIT // 2**20} MiB" if size > NOTE_LIMIT else "it cannot be opened"
        for path, (_, _, size) in scan.notes.items()
        if path not in indexed
    }
    for path, reason in sorted((scan.skipped | unread).items()):
        if path and path != f"{trash.FOLDER}/":
            yield "skipped", f"{path} ({reason})"
    sql = "SELECT path, problem FROM problems JOIN notes ON note = id ORDER BY path"
    yield from (("problem", f"{path}: {problem}") for path, problem in index.query(sql))


def trashed(project: str | None) -> list[tuple[str, datetime.datetime]]:
    """Each place in the trash, with the time at which its note came there."""
    folder = Folder(projects.resolve(project).root)
    return [
        (place, datetime.datetime.fromtimestamp((folder.root / place).lstat().st_ctime))
        for place in trash.contents(folder)
    ]


def restore(path: str, project: str | None) -> dict[str, str | None]:
    """A whole path into a trash names its project too, which need not be a listed one."""
    parts = Path(path).parts
    if Path(path).is_absolute() and trash.FOLDER in parts:
        at = len(parts) - 1 - parts[::-1].index(trash.FOLDER)
        chosen, path = projects.of_folder(Path(*parts[:at])), "/".join(parts[at:])
    else:
        chosen = projects.resolve(project)
    return writing.restore(index_of(chosen), path)
