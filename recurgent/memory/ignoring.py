"""Ignore files, read as git reads them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import Any

from pathspec import GitIgnoreSpec


def spec_of(lines: Iterable[str]) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in lines:
        with contextlib.suppress(ValueError, re.error):  # A bad line matches nothing.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
