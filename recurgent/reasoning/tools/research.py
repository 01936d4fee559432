"""`research-with-search`, in the `evidence` group."""

from __future__ import annotations

import os
from typing import Annotated, Any

from pydantic import BaseModel, Field

from recurgent_providers import DEFAULT_MODELS, KEY_VARIABLES

from ...errors import ProviderError, UsageError
from ...runtime.hosting import logged
from ...tools import context, tool
from ..fields import Rated, Statement, Success, Text
from ..judges.answers import share
from ..judges.investigator import Investigator
from ..judges.quotes import quoting

_KEY = KEY_VARIABLES["anthropic"]


class Page(BaseModel):
    url: str
    title: str
    quotes: list[str]


class Researched(Success):
    findings: str
    key_insights: list[str] = Field(description="Sentences of the findings.")
    confidence: Rated
    citations: list[Page] = Field(description="If empty, no source backs the findings.")
    searches_performed: int
    search_errors: list[str]


@tool(
    "research-with-search",
    read_only=True,
    safe=False,
    open_world=True,
    needs_key=_KEY,
    example={"query": "At what temperature does stoneware mature?"},
)
def research_with_search(
    query: Annotated[Statement, "What to find out."],
    problem: Annotated[Text | None, "What it is needed for."] = None,
) -> Researched:
    """Research a question with Anthropic's web search. Gives the findings and their citations."""
    investigator = _on_anthropic()

    def work(_call: Any) -> Researched:
        parts = investigator.search(query, problem)
        findings = "\n\n".join(filter(None, (part.text.strip() for part in parts)))
        errors = [code for part in parts for code in part.searching.errors]
        pages: dict[str, Page] = {}
        for cited in dict.fromkeys(each for part in parts for each in part.searching.citations):
            page = pages.setdefault(cited.url, Page(url=cited.url, title=cited.title, quotes=[]))
            page.quotes.append(cited.quote)
        if not findings or (errors and not pages):
            cause = ", ".join(dict.fromkeys(errors)) or "the reply was empty"
            raise ProviderError(f"Anthropic's web search found nothing: {cause}. Try again.")
        with quoting(findings):
            digest = investigator.digest(query, [*pages], findings)
        return Researched(
            findings=findings,
            key_insights=digest.key_sentences,
            confidence=share(digest.confidence),
            citations=[*pages.values()],
            searches_performed=sum(part.searching.searches for part in parts),
            search_errors=errors,
        )

    return logged(investigator, "research", query, work)


def _on_anthropic() -> Investigator:
    """With the server's model if that is Anthropic's, and otherwise with Anthropic's default."""
    usual = Investigator(**context.settings())
    if usual._internals.service == "anthropic":
        return usual
    if usual._internals.settings.base_url:
        raise UsageError(
            "Web search needs Anthropic, and `base_url` names another service. "
            "Call this tool on a server that was started without `base_url`."
        )
    # Its own key, because an `api_key` among the settings is another service's.
    anthropic = {"model": DEFAULT_MODELS["anthropic"], "api_key": os.environ[_KEY].strip()}
    return Investigator(**context.settings() | anthropic | {"provider": "anthropic"})
