"""One project's notes, as the Librarian and `remember` use them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from .notes import projects
from .notes.saved import clean
from .notes.tools import read_note, search_notes, write_note
from .passage import Passage

MEMORIES = "agent/memories"
_TITLE_LENGTH = 60
_LEAST_SHARE = 0.5


@dataclass(frozen=True)
class Notebook:
    """The notes of one project, as a source for the Librarian."""

    project: str

    @classmethod
    def of(cls, project: str | bool | None) -> Notebook:
        """The notebook of the project with that name, or else of the default project."""
        return cls(projects.resolve(project if isinstance(project, str) else None).name)

    def search(self, query: str, limit: int) -> list[Passage]:
        found = search_notes(query, page_size=limit, project=self.project).results
        # A small model quotes from whatever it reads, so a faint match would become the answer.
        close = (note for note in found if note.score >= _LEAST_SHARE * found[0].score)
        return [Passage(reference=note.permalink, title=note.title) for note in close]

    def read(self, passage: Passage) -> str:
        note = read_note(passage.reference, project=self.project)
        # A read takes near misses, and another note must not be cited in this one's name.
        return (note.permalink == passage.reference and note.content) or ""

    def remember(self, text: str) -> str:
        """Keep a text as a note, without overwriting any, and give the note's path."""
        text = clean(text).strip()
        words = " ".join(text[: 10 * _TITLE_LENGTH].split())[:_TITLE_LENGTH].strip()
        title = words if any(map(str.isalnum, words)) else "Memory"
        for number in itertools.count(1):
            numbered = title if number == 1 else f"{title} ({number})"
            note = write_note(numbered, text, MEMORIES, project=self.project)
            if not note.error:
                break
            if self.read(Passage(reference=note.permalink, title=note.title)).strip() == text:
                break
        return note.file_path
