"""What notes and code alike leave out: the folders of tools, and what an ignore file lists."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

TOOL_FOLDERS = frozenset({"node_modules", "site-packages", "__pycache__"})
#: A name such as `build` or `env` is also a person's, so other tools' folders are known by a file.
TOOL_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})


def spec_of(lines: Iterable[str]) -> GitIgnoreSpec:
    """The patterns of an ignore file, read as git reads them."""
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        with contextlib.suppress(ValueError, re.error):  # A bad line matches nothing.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def verdicts_of(lines: Iterable[str]) -> Callable[[str], bool | None]:
    """Gives whether a path is ignored, or None if no pattern speaks of it. A folder's ends in `/`.

    As in git, a pattern is tried on the path itself, and the caller asks about the folders above.
    """
    # pathspec lets `!src/` take back every file in `src`. A mark that no name can hold, at the end
    # of both the pattern and the path, keeps a pattern from matching a folder above the path.
    spec = spec_of(map(_marked, lines))

    def verdict(path: str) -> bool | None:
        return spec.check_file(f"{path[:-1]}\0d" if path.endswith("/") else f"{path}\0f").include

    return verdict


def _marked(line: str) -> str:
    pattern = line if line.endswith("\\ ") else line.rstrip()
    name = pattern.removesuffix("/")
    if name in ("", "!"):
        return ""
    stars = "/*" if name.removeprefix("!").rpartition("/")[2] == "**" else ""
    return f"{name}{stars}\0{'?' if name == pattern else 'd'}"
