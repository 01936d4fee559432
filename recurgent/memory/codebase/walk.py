"""The files of a tree that are to be indexed: those of known kinds that nothing ignores."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ...errors import UsageError
from ...notices import notice_once
from ...project import working_folder
from ...storage.files import read_text
from ..ignoring import spec_of
from . import config
from .languages import SUFFIXES
from .root import NAMES, Root

#: A later one overrules an earlier one.
IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore", ".thothignore", ".recurgentignore")
NEVER = frozenset([".git", ".hg", ".svn", *NAMES])

_IGNORE_FILE_LIMIT = 2**20


class _Rules(NamedTuple):
    #: The folder that the patterns are relative to, with a final separator.
    prefix: str
    patterns: GitIgnoreSpec


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def projects(root: Root) -> list[Path]:
    """The folders that the memory may be about: its own project's, and the working directory."""
    own = root.path.name in NAMES and root.path.parent != Path.home()
    here = Path(working_folder())
    return [root.path.parent, here] if own else [here]


def walk(root: Root, top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's absolute path and status. `top` itself is taken even if it is ignored."""
    settings = config.load(root).index
    if not (top.is_dir() or _is_known(top)):
        raise UsageError(f"{top} is neither a folder nor a file of code or text. Name one.")
    for path, status in (
        _candidates(root, top, settings) if top.is_dir() else [(str(top), top.stat())]
    ):
        if status.st_size > settings.max_file_size:
            notice_once(f"{path} is left out: it is larger than max_file_size in {root.config}")
        elif not path.isascii() and path != path.encode(errors="replace").decode():
            notice_once(f"{path} is left out: its name is not UTF-8")
        else:
            yield path, status


def _candidates(
    root: Root, top: Path, settings: config.Index
) -> Iterator[tuple[str, os.stat_result]]:
    project = next(each for each in (*projects(root), top) if top.is_relative_to(each))
    configured, inherited = _rules(str(project), settings.ignore), _inherited(top, project)
    seen = {os.path.realpath(root.path)}
    pending = [(str(top), [] if _ignored(f"{top}/", inherited) else inherited)]
    while pending:
        folder, rules = pending.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        entries = _listing(folder)
        rules = rules + _rules_in(folder, {entry.name for entry in entries})
        for entry in entries:
            if entry.name in NEVER or (entry.name[0] == "." and not settings.include_hidden):
                continue
            with contextlib.suppress(OSError):  # It has just gone, or is a broken link.
                if entry.is_symlink() and not settings.follow_symlinks:
                    continue
                if entry.is_dir() and not _ignored(f"{entry.path}/", rules + configured):
                    # Links wait, so that a folder is known by its own name if it has one here.
                    pending.insert(0 if entry.is_symlink() else len(pending), (entry.path, rules))
                elif _is_known(entry) and not _ignored(entry.path, rules + configured):
                    yield entry.path, entry.stat()


def _is_known(file: os.DirEntry[str] | Path) -> bool:
    return suffix_of(file.name) in SUFFIXES and file.is_file()


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        notice_once(f"{folder} is left out: {error.strerror}")
        return []


def _inherited(top: Path, project: Path) -> list[_Rules]:
    """The rules of the folders above `top`, within its repository or else its project."""
    above = [top, *top.parents]
    outermost = next((folder for folder in above if (folder / ".git").exists()), project)
    names = {name.partition("/")[0] for name in IGNORE_FILES}
    folders = above[1 : above.index(outermost) + 1]
    return [rules for folder in reversed(folders) for rules in _rules_in(str(folder), names)]


def _rules_in(folder: str, names: set[str]) -> list[_Rules]:
    lines = []
    for name in IGNORE_FILES:
        if name.partition("/")[0] in names and (path := Path(folder, name)).is_file():
            try:
                lines += read_text(path, _IGNORE_FILE_LIMIT).split("\n")
            except (OSError, ValueError) as error:
                notice_once(f"{path} is not obeyed, as it cannot be read: {error}")
    return _rules(folder, lines)


def _rules(folder: str, lines: Iterable[str]) -> list[_Rules]:
    spec = spec_of(lines)
    return [_Rules(os.path.join(folder, ""), spec)] if spec.patterns else []


def _ignored(path: str, rules: list[_Rules]) -> bool:
    for prefix, patterns in reversed(rules):
        verdict = patterns.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False
