"""An assistant answers a question from a folder of documents, through a tool and two specialists.
Run it twice: the second run reuses all three, and has no program written.
Usage: python examples/research_assistant.py [QUESTION [FOLDER]]"""

import re
import sys
from pathlib import Path
from typing import TypedDict

import recurgent
from recurgent import Agent

question = sys.argv[1] if sys.argv[1:] else "Which tariff costs the least for a kWh?"
folder = Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).with_name("tariffs")


class Passage(TypedDict):
    document: str
    text: str


def words(text):
    return {*re.findall(r"\w{3,}", text.lower())} - {"the", "for", "and"}


@recurgent.read_only
def search(query: str, limit: int = 5) -> list[Passage]:
    """The documents' paragraphs that share the most words with the query, the best first."""
    passages = [
        Passage(document=file.name, text=text.strip())
        for file in sorted(folder.glob("*.md"))
        for text in file.read_text(encoding="utf-8").split("\n\n")
        if words(text) & words(query)
    ]
    return sorted(passages, key=lambda it: -len(words(it["text"]) & words(query)))[:limit]


assistant = Agent.for_(
    "research assistant who has one specialist find the passages on a question, and another "
    "write a short answer from them that names its documents",
    keep="research assistant",
    tools=[search],
)
assistant.questions = [*assistant.runtime_context.get("questions", []), question]

print(assistant.answer(question))
print("questions so far:", len(assistant.questions))
print("model requests:", recurgent.usage(assistant).model_calls)
