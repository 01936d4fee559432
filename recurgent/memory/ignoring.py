"""What notes and code alike leave out: the folders of tools, and what an ignore file lists."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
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
