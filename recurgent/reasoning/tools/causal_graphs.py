"""Causal graphs as they are given, kept and shown."""

from __future__ import annotations

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ...errors import UsageError
from ...tools import context
from ..engines.causes import Model
from ..engines.graphs import Graph, Sign
from ..fields import Name
from ..judges import consult
from ..judges.formalizer import Formalizer
from ..records import Records, now

_VERBS: dict[str, Sign] = {
    **dict.fromkeys(("cause", "increase", "raise", "lead to", "leads to"), "positive"),
    **dict.fromkeys(("decrease", "reduce", "lower", "prevent"), "negative"),
    **dict.fromkeys(("affect", "influence", "->", "→"), "dependency"),
}
# A name has up to four words, none of which could negate, qualify or reverse the sentence.
_WORD = (
    r"(?!(?:not?|never|may|might|can|could|if|when|unless|but|because|which|that|or|and|is|are|by"
    r"|of|in|to|do|does|did|will|only|less|fewer|low|more|high|higher|lack|rarely|seldom|nothing"
    r"|cannot|neither|nor|none|nobody|without|should|would|must|unlikely|perhaps|maybe|allegedly"
    r"|except|while|(?:do|does|did|ca|wo)nt"
    r"|often|sometimes|also|both|always|(?:direct|probab|possib|like|usual|general|hard|bare|scarce|great"
    r"|strong|slight|significant)ly|causes|increases|reduces)\b)\w[\w-]*"
)
_NAMES = rf"{_WORD}(?: {_WORD}){{0,3}}(?: and {_WORD}(?: {_WORD}){{0,3}})*"
_VERB = "|".join(_VERBS)
# Of two verbs in a row, as in "price increases reduce demand", one is something else.
_PLAIN = re.compile(rf"({_NAMES}) ((?a:{_VERB}))s? (?!(?:{_VERB})s? )({_NAMES})", re.IGNORECASE)
# In "rain causes mud and prevents fire", what looks like the name "prevents fire" is a clause.
_CLAUSE = re.compile(rf"(?<!\S)(?:{_VERB})s? ", re.IGNORECASE)


class Mechanism(BaseModel):
    parents: list[Name] = Field([], max_length=50)
    p: Any = Field(None, description="P(it is 1): a number, or pairs nested by parent, 0 then 1.")
    equation: str | None = Field(None, description="Such as `rain or sprinkler`, or `2 * x + 1`.")


class Variable(BaseModel):
    id: str
    name: str
    type: Literal["binary", "continuous", "categorical"] | None = Field(
        description="Null if it has no numbers."
    )
    observable: bool = True


class Link(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    id: str
    cause: str = Field(alias="from")
    effect: str = Field(alias="to")
    type: Sign
    evidence: list[str]
    confounders: list[str]
    adjustment_set: list[str] | None


class CausalGraph(BaseModel):
    id: str
    description: str
    variables: list[Variable]
    links: list[Link]
    model: dict[str, Mechanism] | None
    mermaid: str
    metadata: dict[str, Any]
    created_at: str

    def name_of(self, given: str) -> str:
        """A variable goes by its name, in any case, or by its id."""
        for spell in (str, str.casefold):
            for variable in self.variables:
                if spell(given.strip()) in (spell(variable.name), variable.id):
                    return variable.name
        names = ", ".join(variable.name for variable in self.variables)
        raise UsageError(f"{self.id} has no variable {given!r}. It has: {names}.")

    def structure(self) -> Graph:
        names = {variable.id: variable.name for variable in self.variables}
        links = {(names[link.cause], names[link.effect]): link.type for link in self.links}
        return Graph(names.values(), links)

    def numbers(self) -> Model | None:
        return _model(self.model) if self.model else None


GRAPHS = Records("causal-graph", CausalGraph, "GRAPH_NOT_FOUND")


def from_model(description: str, model: dict[str, Mechanism]) -> CausalGraph:
    numbers = _model(model)
    return _kept(description, numbers.graph, {}, numbers.domains, model, {})


def from_observations(description: str, observations: list[str]) -> CausalGraph:
    names: dict[str, str] = {}
    links: dict[tuple[str, str], Sign] = {}
    evidence: dict[tuple[str, str], list[str]] = {}

    def add(cause: str, effect: str, sign: Sign, sentence: str) -> None:
        cause, effect = (names.setdefault(n.strip().casefold(), n.strip()) for n in (cause, effect))
        agrees = links.get((cause, effect), sign) == sign
        links[cause, effect] = sign if agrees else "dependency"
        evidence.setdefault((cause, effect), []).append(sentence)

    def read_prose(formalizer: Formalizer) -> None:
        signs: dict[str, Sign] = {"raises": "positive", "lowers": "negative"}
        for done, sentence in enumerate(prose):
            context.progress(done, len(prose), "reading")
            for arrow in formalizer.links([*names.values()], sentence).links:
                add(arrow.cause, arrow.effect, signs.get(arrow.direction, "dependency"), sentence)

    prose = []
    for sentence in observations:
        plain = _plain_links(sentence)
        prose += [] if plain else [sentence]
        for link in plain:
            add(*link, sentence)
    if prose:
        consult(Formalizer, "formalize", prose, read_prose, Formalizer.links)
    if not links:
        raise UsageError("No cause was found. Write observations such as `heat causes thirst`.")
    return _kept(description, Graph((), links), evidence, {}, None, {"read_by_model": prose})


def _plain_links(sentence: str) -> list[tuple[str, str, Sign]]:
    """The causes and effects that a sentence states, or none if any part of it is prose."""
    spaced = " ".join(re.sub("(->|→)", r" \1 ", sentence).split()).rstrip(".")
    unchained = re.sub(r"(?<=[>→] )([\w -]+?) (?=->|→)", r"\1; \1 ", spaced)
    matches = [_PLAIN.fullmatch(clause.strip()) for clause in re.split("[,;]", unchained)]
    links = [
        (cause, effect, _VERBS[match[2].lower()])
        for match in matches
        if match and all(matches)
        for cause in _names(match[1])
        for effect in _names(match[3])
    ]
    worded = (match for match in matches if match and match[2] not in ("->", "→"))
    names = (name for match in worded for name in _names(match[1]) + _names(match[3]))
    return [] if any(map(_CLAUSE.search, names)) else links


def _names(phrase: str) -> list[str]:
    return [re.sub("(?i)^(the|an?) ", "", name) for name in re.split("(?i) and ", phrase)]


def _model(model: dict[str, Mechanism]) -> Model:
    return Model({name: vars(mechanism) for name, mechanism in model.items()})


def _kept(
    description: str,
    graph: Graph,
    evidence: dict[tuple[str, str], list[str]],
    domains: dict[str, list[float]],
    model: dict[str, Mechanism] | None,
    metadata: dict[str, Any],
) -> CausalGraph:
    ids = {name: f"var-{number}" for number, name in enumerate(graph.variables, 1)}
    types: dict[str, Any] = {
        name: "binary" if {*values} <= {0, 1} else "continuous" for name, values in domains.items()
    }
    variables = [Variable(id=id, name=name, type=types.get(name)) for name, id in ids.items()]
    links = [
        Link.model_validate(
            {
                "id": f"link-{number}",
                "from": ids[pair[0]],
                "to": ids[pair[1]],
                "type": sign,
                "evidence": evidence.get(pair, []),
                "confounders": graph.confounders(*pair),
                "adjustment_set": graph.adjustment_set(*pair),
            }
        )
        for number, (pair, sign) in enumerate(graph.links.items(), 1)
    ]
    return GRAPHS.add(
        lambda id: CausalGraph(
            id=id,
            description=description,
            variables=variables,
            links=links,
            model=model,
            mermaid=graph.mermaid(),
            metadata=metadata,
            created_at=now(),
        )
    )
