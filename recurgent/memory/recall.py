"""`remember` and `recall`, in the `notes` group."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AliasChoices, Field

from ..tools import context, prompt, rubrics, tool
from ..tools.messages import WithMessage
from .librarian import QUESTION_LIMIT, Citation, Librarian, Writer
from .notebook import Notebook
from .notes import projects, tools
from .notes.parameters import OutputFormat, ProjectName
from .notes.results import Found

_PREVIEW = 200
_CUT = "Nothing was done, as only the first words arrived. Call {} with all that I typed."
_Query = Annotated[
    str,
    Field(
        pattern=r"\S",
        max_length=QUESTION_LIMIT,
        validation_alias=AliasChoices("query", "question"),
        description="A question or a few words.",
    ),
]


class Recalled(WithMessage):
    results: list[Found]
    answer: str | None = Field(description="Only if it was asked for.")
    citations: list[Citation] = Field(description="Empty if memory holds no answer.")
    trace_id: str | None = Field(None, description="For read-log, and `recurgent log show`.")
    rubric: dict[str, Any] | None = Field(default=None, description="With no model to answer.")

    def says(self) -> str:
        if self.answer is None and not self.results:
            return "No note matches."
        return "No model is configured, so read these and answer yourself." if self.rubric else ""

    def listing(self) -> str:
        if self.answer is None:
            lines = [
                f"{rank}. {hit.title} ({hit.score:.0%}) memory://{hit.permalink}\n"
                f"   {' '.join(hit.content.split())[:_PREVIEW]}"
                for rank, hit in enumerate(self.results, 1)
            ]
            return "\n".join(lines)
        cited = (
            f'- {each.title} (memory://{each.reference}): "{" ".join(each.quote.split())}"'
            for each in self.citations
        )
        return "\n".join([self.answer, "", *cited]).strip()


@tool(
    "recall",
    read_only=True,
    related=["search_notes", "read_note"],
    example={"query": "When does the kiln fire?"},
)
def recall(
    query: _Query,
    answer: Annotated[
        bool, Field(description="Also have a model read the notes and answer, with citations.")
    ] = False,
    limit: Annotated[int, Field(ge=1, le=100, description="How many notes to list.")] = 5,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Recalled:
    """List the notes that best match a question. With `answer`, a librarian agent also has them
    read, and answers from them with checked quotations, or says that they hold no answer.
    """
    notebook = Notebook.of(project)
    results = tools.search_notes(query, page_size=limit, project=notebook.project).results
    rubric = rubrics.if_no_model(query, [Writer.compose]) if answer else None
    if rubric or not answer:
        return Recalled(results=results, answer=None, citations=[], trace_id=None, rubric=rubric)
    found = Librarian(source=notebook, **context.settings()).answer(query)
    return Recalled(
        results=results, answer=found.text, citations=found.citations, trace_id=found.trace_id
    )


@prompt("recall")
def recall_prompt(query: _Query, project: ProjectName = None) -> str:
    """Bring the notes that best match into the conversation."""
    if _is_cut(query, project):
        return _CUT.format("recall")
    return f"From my notes, on: {query}\n\n{recall(query, project=project).as_text()}"


@prompt("remember")
def remember(
    text: Annotated[str, Field(pattern=r"\S", description="What to keep.")],
    project: ProjectName = None,
) -> str:
    """Keep a text as a note in agent/memories."""
    if _is_cut(text, project):
        return _CUT.format("write_note, in agent/memories,")
    return f"Remembered in {Notebook.of(project).remember(text)}:\n\n{text.strip()}"


def _is_cut(text: str, project: str | None) -> bool:
    """Whether a client seems to have given each argument one word of a sentence."""
    return len(text.split()) == 1 and bool(project and not projects.find(project))
