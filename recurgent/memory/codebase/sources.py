"""How the kinds of memory that are kept in files take part in a recall.

Each is a module-level `Files`, which `recall` lists:

    RULES = Files("domain", lambda root: root.domain.glob("**/*.md"), passages_of_rule_file)

Nobody tells the index of a change. Each recall compares the files' sizes and times with those it
knows, so an edit by hand or by another process counts at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from .root import Root

Kind = Literal["code", "episode", "skill", "fact", "lesson", "domain"]


class Passage(NamedTuple):
    """A part of a memory file, or an episode, that a recall can return."""

    #: A heading, trigger or slug. Its words count for more than those of the body.
    title: str
    #: All that a hit shows, so it repeats the title if a reader needs that.
    body: str
    #: The first and last line in its file, from 1. For a row of a database, its id twice.
    span: tuple[int, int]
    #: For rules. No proposed one is ranked above an accepted one.
    status: Literal["accepted", "proposed"] | None = None


class Files(NamedTuple):
    """Memory kept in text files, which are indexed and ranked together with the code."""

    kind: Kind
    #: Asked at every recall, so it should be quick. Paths that do not exist are passed over.
    paths: Callable[[Root], Iterable[Path]]
    #: From a changed file's path and text. On a ValueError, the file is left out with a notice.
    passages: Callable[[Path, str], Iterable[Passage]]
