"""The agent that reads prose for the engines. It translates, and they decide."""

from __future__ import annotations

import re
from contextvars import ContextVar
from typing import Annotated, Literal

import inflection
from pydantic import AfterValidator, BaseModel, Field

from ...errors import UsageError
from ...runtime.agent import Agent
from ...signatures.declaration import judge
from .answers import Phrase

#: The words that the formula being written may take its names from.
_vocabulary: ContextVar[str] = ContextVar("recurgent_vocabulary")


def _faithful(text: str) -> str:
    """A formula about other things would still get a confident verdict."""
    from ..engines import formulas, logic

    try:
        logic.require_well_formed(formula := formulas.parse(text))
    except UsageError as error:
        raise ValueError(str(error)) from None
    bound = {node.name for node in formula.walk() if node.kind in ("∀", "∃")}
    for name in sorted({node.name for node in formula.walk() if node.kind == "name"} - bound):
        if not (name[0].isdigit() or _stems(name) & _stems(_vocabulary.get())):
            raise ValueError(f"the sentence does not mention `{name}`; use its own words")
    return text


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", inflection.underscore(text))
    # Scripts without spaces are compared by character.
    return {inflection.singularize(word)[:3] for word in words} | {
        *re.findall("[\u2e80-\ud7ff]", text)
    }


class Arrow(BaseModel):
    cause: Phrase
    effect: Phrase
    direction: Literal["raises", "lowers", "unclear"]


class Arrows(BaseModel):
    links: list[Arrow]


class Study(BaseModel):
    cause: Phrase
    effect: Phrase
    cause_was_randomly_assigned: bool
    possible_common_causes: list[Phrase] = Field(max_length=8)


class Translated(BaseModel):
    formula: Annotated[str, AfterValidator(_faithful)]


class Formalizer(Agent):
    """Translates prose into formal terms, adding nothing and leaving nothing out."""

    def translate(self, names_so_far: list[str], sentence: str) -> str:
        token = _vocabulary.set(" ".join([sentence, *names_so_far]))
        try:
            return self.formula(names_so_far, sentence).formula
        finally:
            _vocabulary.reset(token)

    @judge
    def formula(self, names_so_far: list[str], sentence: str) -> Translated:
        """Write the sentence alone as one first-order formula, with forall, exists, not, and, or,
        -> and comparisons. Name things by its own words, spelled as in the names so far.
        For "Birds sing", reply {"formula": "forall x (Bird(x) -> Sings(x))"}.
        For "Pluto sings", reply {"formula": "Sings(pluto)"}.
        """
        raise NotImplementedError

    @judge
    def links(self, names_so_far: list[str], sentence: str) -> Arrows:
        """List each cause and effect that the sentence states, as short noun phrases, and whether
        more of the cause raises or lowers the effect. Reuse the names so far where they fit.
        """
        raise NotImplementedError

    @judge
    def study(self, observation: str) -> Study:
        """Name the supposed cause and its effect as short noun phrases. Say whether the text states
        that the cause was assigned at random. List other things that could cause both.
        """
        raise NotImplementedError
