"""What git says of a repository: which ignore files hold besides its own, and what it tracks."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_SECONDS = 30


class Repository(NamedTuple):
    """What git knows that bears on which files are indexed."""

    #: The user's global ignore file and `info/exclude`, the weaker first. They need not exist.
    ignore_files: list[Path]
    #: The tracked files that are hidden or lie in hidden folders, and the folders above them.
    hidden: set[str]
    #: The files on which all of this depends.
    sources: list[Path]


def repository(top: Path) -> Repository:
    """Without git, or outside a repository, the ignore files are those at git's usual places."""
    configs = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    own = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    ignore, sources = configs / "ignore", [configs / "config", Path(own)]
    listed = _git(top, "config", "--list", "--show-origin", "-z").split("\0")
    for origin, setting in zip(listed[::2], listed[1::2], strict=False):
        sources.append(top / origin.removeprefix("file:"))
        if (pair := setting.partition("\n"))[0] == "core.excludesfile":
            ignore = top / os.path.expanduser(pair[2])
    # In a linked work tree or a submodule, `.git` is a file that names another folder.
    places = _git(top, "rev-parse", "--git-path", "info/exclude", "--git-path", "index")
    exclude, index = places.splitlines()[-2:] or (".git/info/exclude", ".git/index")
    tracked = _git(top, "ls-files", "-z", "--", ":(glob)**/.*", ":(glob)**/.*/**").split("\0")
    hidden = {str(top / each) for name in tracked for each in (name, *map(str, Path(name).parents))}
    return Repository([ignore, top / exclude], hidden, [*{*sources, top / index}])


def _git(folder: Path, *arguments: str) -> str:
    # A repository's own settings could name a program for `core.fsmonitor`, which git would run.
    command = ["git", "-c", "core.fsmonitor=", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)
