"""The words that some embedding models were trained to see before a query or a passage."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_TASK = "Given a web search query, retrieve relevant passages that answer the query"
#: By a pattern for the model's name. The first that matches counts.
_BY_NAME = {
    r"e5-.*instruct|stella": (f"Instruct: {_TASK}\nQuery: ", ""),
    r"qwen3-embedding|papr-embed": (f"Instruct: {_TASK}\nQuery:", ""),
    r"\be5-": ("query: ", "passage: "),
    r"nomic-embed-text|modernbert-embed": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"arctic-embed(2|.*-v2)": ("query: ", ""),
    r"arctic-embed|mxbai-embed-large|bge-\w+-en": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
}


class Prefixes(NamedTuple):
    """The prefixes of one model. Neither fastembed nor a server such as Ollama adds them."""

    query: str = ""
    passage: str = ""

    @classmethod
    def of(cls, model: str) -> Prefixes:
        name = re.split(r"[/\\]", model.rstrip("/\\"))[-1].lower()
        return cls(*next((it for key, it in _BY_NAME.items() if re.search(key, name)), ()))

    def added(self, texts: Sequence[str], are_queries: bool) -> list[str]:
        return [(self.query if are_queries else self.passage) + text for text in texts]

    def identify(self, identity: str) -> str:
        """Vectors that were kept without the prefixes must not be mixed with new ones."""
        return " ".join([identity, *filter(None, self)])
