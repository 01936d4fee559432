"""How often a recall finds what a gold file says it should."""

from __future__ import annotations

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from ...errors import ProviderError, UsageError
from ...notices import notice_once
from ...search import QUERY_LIMIT
from ...storage.database import Database
from ...storage.files import read_text
from . import embedding, tables
from .recall import Hit, recall, refresh
from .root import Root

_FILE_LIMIT = 8 * 2**20


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Strings = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed)]


class Question(BaseModel):
    q: str = Field(pattern=r"\S", max_length=QUERY_LIMIT)
    expect_path: _Strings = []
    expect_text: _Strings = []

    def is_answered_by(self, path: str, text: str) -> bool:
        path, text = "/" + path.replace("\\", "/").casefold(), text.casefold()
        return any(each.replace("\\", "/").casefold() in path for each in self.expect_path) or any(
            each.casefold() in text for each in self.expect_text
        )


class _Gold(BaseModel):
    """A gold file: questions, each with what its recall should find."""

    query: list[Question] = Field(min_length=1)


class Verdict(BaseModel):
    q: str
    hit: bool
    #: How many hits there were, and where.
    returned: int
    found: list[str]


class Report(BaseModel):
    top_k: int
    total: int
    hits: int
    precision_at_k: float
    queries: list[Verdict]


def questions(gold: Path) -> list[Question]:
    try:
        return _Gold.model_validate(tomllib.loads(read_text(gold, _FILE_LIMIT))).query
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        cause = f"{place}: {first['msg']}"
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise UsageError(
        f"{gold} cannot be read: {cause}. A gold file has [[query]] tables, each with `q`, and "
        "`expect_path` or `expect_text`."
    )


def evaluate(
    root: Root, gold: Path, top_k: int, progress: Callable[[int, int], None] = lambda *_: None
) -> Report:
    def fair(hit: Hit) -> bool:
        # The gold file holds the answers, and an episode may be an earlier asking.
        return hit.source != "episode" and Path(hit.path).resolve() != gold.resolve()

    def finish_embedding(database: Database) -> None:
        """Embed all the code, so that the figure does not depend on the background process."""
        if embedding.is_on(choice := refresh(root, database).embeddings):
            try:
                embedding.embed(database, embedding.model_for(choice))
            except ProviderError as error:
                notice_once(f"{error} Recalling by words alone.")

    asked, verdicts = questions(gold), []
    tables.using(root, finish_embedding)
    for question in asked:
        hits = [*filter(fair, recall(root, question.q, 2 * top_k + 16))][:top_k]
        answered = any(question.is_answered_by(hit.path, hit.body) for hit in hits)
        found = [hit.id for hit in hits]
        verdicts.append(Verdict(q=question.q, hit=answered, returned=len(hits), found=found))
        progress(len(verdicts), len(asked))
    right = sum(verdict.hit for verdict in verdicts)
    return Report(
        top_k=top_k,
        total=len(asked),
        hits=right,
        precision_at_k=right / len(asked),
        queries=verdicts,
    )
