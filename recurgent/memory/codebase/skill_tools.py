"""The tools that propose and list skills."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, Field

from ...tools import tool
from ...tools.messages import WithMessage
from . import skills
from .memory_tools import Text, Title, Titles
from .root import Root


class Proposed(BaseModel):
    slug: str
    path: str
    source_triggers: list[str]
    undo: str | None = Field(description="The command that brings back a draft that it replaced.")


@tool("thoth_skill_propose", related=["thoth_skills_list"])
def thoth_skill_propose(
    slug: Annotated[Title, "The skill's short name."],
    body: Annotated[
        Text, Field(description="A whole SKILL.md, with `name` and `description` in front matter.")
    ],
    source_triggers: Annotated[Titles, Field(description="The lessons that it sums up.")] = (),
) -> Proposed:
    """Draft a reusable procedure, once about five lessons point the same way. It is not recalled
    until a person accepts it.
    """
    file, undo = skills.propose(Root.current(), slug, body, source_triggers, "agent")
    return Proposed(
        slug=skills.slug_of(slug), path=str(file), source_triggers=[*source_triggers], undo=undo
    )


class Skills(WithMessage):
    skills: list[skills.Skill]

    def says(self) -> str:
        return "" if self.listing() else "No skills yet."

    def listing(self) -> str:
        lines = (f"{it.slug}{' (draft)' * it.draft}: {it.description}" for it in self.skills)
        return "\n".join(" ".join(line.split()).rstrip(":") for line in lines)


@tool("thoth_skills_list", read_only=True)
def thoth_skills_list() -> Skills:
    """List this codebase's skills, drafts too."""
    return Skills(skills=skills.listed(Root.current()))
