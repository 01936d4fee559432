"""How the kinds of memory other than code take part in a recall.

Each is a module-level `Files` or `Searched`, and has a line in `SOURCES`:

    RULES = Files("domain", lambda root: root.domain.glob("**/*.md"), passages_of_rule_file)

Nobody tells the index of a change. Each recall compares the files' sizes and times with those it
knows, so an edit by hand or by another process counts at once.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from .root import Root

Kind = Literal["code", "episode", "skill", "fact", "lesson", "domain"]

#: Each is `module:NAME`, within this package.
SOURCES: tuple[str, ...] = (
    "reflective:FACTS",
    "reflective:LESSONS",
    "skills:SKILLS",
    "episode_source:EPISODES",
    "domain.passages:RULES",
)


class Passage(NamedTuple):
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


class Searched(NamedTuple):
    """Memory with a text index of its own. Its hits are scored by how much of the query they hold,
    and fill at most a quarter of a recall that has enough others.
    """

    kind: Kind
    path: Callable[[Root], Path]
    #: The best passages for a query as it was typed, up to a limit. A recall should not find the
    #: record of itself, or asking twice would give two answers.
    search: Callable[[Root, str, int], Iterable[Passage]]


def registered() -> list[Files | Searched]:
    return [pkgutil.resolve_name(f"{__package__}.{name}") for name in SOURCES]
