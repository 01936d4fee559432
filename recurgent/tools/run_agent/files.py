"""What a run is told of its grants, and its tool for reading the granted files."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import textwrap
from typing import Annotated

from pydantic import BaseModel, Field

from ...errors import RecurgentError, UsageError
from ...runtime import extensions
from ...runtime.generation.samples import files
from ...runtime.internals import AgentInternals
from ...sandbox.shared.grants import denied, is_under
from ...signatures.previews import cut
from ...storage.encoding import encoding_of
from ..registry import tool
from .loop import running

_NAMES_AT_THE_START, _ROOM_OF_GRANTS = 30, 1500
_FILES_BEGUN, _BEGINNING = 2, 300
_NAMES_LISTED, _CHARACTERS_READ = 1000, 40_000


def described_grants(internals: AgentInternals) -> str:
    """As JSON, so that no file's name can pass for an instruction."""
    grants, lines = internals.grants, []
    for words, items in [
        ("Files that you may read", [*_with_contents(grants.read)]),
        ("Files that `compute` may read and write", [*_with_contents(grants.write)]),
        ("Hosts that `compute` may reach", [*grants.hosts]),
        ("Packages that `compute` may import", [*grants.imports]),
    ]:
        lines += [f"{words}: {json.dumps(items, ensure_ascii=False)}"] if items else []
    told = cut("\n".join(lines), _ROOM_OF_GRANTS)
    return f"{told}\nYou have no other files or hosts." if told else "You have no files or hosts."


def _with_contents(paths: tuple[str, ...]) -> list[str]:
    inside = (name for path in paths for name in _entries(path, _NAMES_AT_THE_START))
    return [*map(_shown, paths), *itertools.islice(inside, _NAMES_AT_THE_START)]


def _entries(folder: str, limit: int) -> list[str]:
    with contextlib.suppress(OSError):
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        return [_shown(os.path.join(folder, name)) for name in names[:limit]]
    return []


def _shown(path: str) -> str:
    """The shortest spelling that `compute` can open too. A folder ends in a separator."""
    short = os.path.relpath(path) if is_under(path, (os.getcwd(),)) else path
    return (os.path.join(short, "") if os.path.isdir(path) else short).replace(os.sep, "/")


def most_like(task: str, internals: AgentInternals) -> list[str]:
    """The beginnings of the granted files that share the most words with the task."""
    found, grants = list[str](), internals.grants
    for path in filter(os.path.isfile, _with_contents((*grants.read, *grants.write))):
        with contextlib.suppress(RecurgentError):
            text = _text_of(internals, path)
            shown = internals.redact(text)[:_BEGINNING]
            verb = "is" if shown == text else "begins"
            found.append(f"The file {path} {verb}:\n{textwrap.indent(shown.rstrip(), '  ')}")
    return extensions.load().most_like(task, found, str)[:_FILES_BEGUN]


class Contents(BaseModel):
    """A file's text, or the paths in a folder."""

    text: str


@tool("read-file", read_only=True)
def read_file(
    path: Annotated[str, Field(pattern=r"\S", max_length=4096, description="The file or folder.")],
) -> Contents:
    """Read a text file, or list a folder."""
    internals = running.get().internals
    real = os.path.realpath(path)
    if not is_under(real, (*internals.grants.read, *internals.grants.write)):
        raise denied(f"read {real}", "read", real)
    if os.path.isdir(real):
        paths = _entries(real, _NAMES_LISTED + 1)
        return Contents(
            text="\n".join(paths[:_NAMES_LISTED] + ["..."] * len(paths[_NAMES_LISTED:]))
        )
    return Contents(text=_text_of(internals, path))


def _text_of(internals: AgentInternals, path: str) -> str:
    if not (start := files.start_of(internals, path)):
        raise UsageError(f"{path} is no file that can be read. List its folder to see the names.")
    if files.may_be_secret(os.path.realpath(path), start, []):
        raise UsageError(f"{path} may be a secret as a whole, so it is not shown.")
    text = start.data.decode(encoding_of(start.data), "replace").removeprefix("\ufeff")
    if start.tables is not None or "\0" in text:
        raise UsageError(f"{path} is not text. Open it with `compute`.")
    if len(text) > _CHARACTERS_READ:
        start_of_text = internals.redact(text)[:_CHARACTERS_READ]  # Half a secret is not found.
        text = f"{start_of_text}\n[Cut. Use `compute` for all {start.size:,} bytes.]"
    return text
