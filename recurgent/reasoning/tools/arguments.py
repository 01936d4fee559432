"""Arguments and counter-arguments, in the `synthesis` group."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ...tools import tool
from ..fields import Id, Rated, Success, Text
from ..judges import consult
from ..judges.answers import share
from ..judges.debater import Anatomy, ArgumentType, Debater, PremiseType, Strategy
from ..judges.quotes import quoting
from ..records import Records


class Premise(BaseModel):
    statement: str
    type: PremiseType
    support: list[str] = Field(description="The premises that are given for it.")
    certainty: Rated


class Inference(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    id: str
    premises: list[str] = Field(alias="from")
    to: str


class Argument(BaseModel):
    id: str
    argument: str
    main_claim: str
    premises: list[Premise]
    hidden_assumptions: list[str]
    inference_chain: list[Inference]
    type: ArgumentType
    strength: Rated
    vulnerabilities: list[str]


class TakenApart(Success):
    decomposition: Argument


ARGUMENTS = Records("argument", Argument, "ARGUMENT_NOT_FOUND")


@tool(
    "decompose-argument",
    safe=True,
    judges=True,
    related=["generate-counter-arguments"],
    example={"argument": "Gas is cheap here, so we should buy a gas kiln."},
)
def decompose_argument(argument: Annotated[Text, "The argument, in words."]) -> TakenApart:
    """Take an argument apart, in its own words: claim, premises, hidden assumptions, weak spots."""
    with quoting(argument):
        anatomy = consult(
            Debater, "decompose", argument, lambda judge: judge.anatomy(argument), Debater.anatomy
        )
    return TakenApart(decomposition=ARGUMENTS.add(lambda id: _argument(id, argument, anatomy)))


def _argument(id: str, text: str, anatomy: Anatomy) -> Argument:
    claim = anatomy.conclusion
    grounds = {each.quote: each for each in anatomy.premises if each.quote != claim}
    given_for: dict[str, list[str]] = {}
    for quote, ground in grounds.items():
        # Nothing is given for itself.
        target = claim if ground.supports == quote else ground.supports
        given_for.setdefault(target, []).append(quote)
    return Argument(
        id=id,
        argument=text,
        main_claim=claim,
        premises=[
            Premise(
                statement=quote,
                type=ground.kind,
                support=given_for.get(quote, []),
                certainty=share(ground.certainty),
            )
            for quote, ground in grounds.items()
        ],
        hidden_assumptions=anatomy.unstated_assumptions,
        inference_chain=[
            Inference.model_validate({"id": f"inference-{n}", "from": given_for[to], "to": to})
            for n, to in enumerate(sorted(given_for, key=lambda to: to == claim), 1)
        ],
        type=anatomy.kind,
        strength=share(anatomy.strength),
        vulnerabilities=anatomy.weak_points,
    )


class CounterArgument(BaseModel):
    id: str
    target_claim: str
    strategy: Strategy
    counter_claim: str
    supporting_premises: list[str]
    strength: Rated


class Countered(Success):
    counter_arguments: list[CounterArgument] = Field(description="The strongest first.")
    count: int


@tool("generate-counter-arguments", read_only=True, judges=True, related=["decompose-argument"])
def generate_counter_arguments(
    argument_id: Annotated[Id, "As decompose-argument gave it."],
) -> Countered:
    """Argue against a decomposed argument. Each objection quotes the words that it attacks."""
    kept = ARGUMENTS.get(argument_id)
    text, weak_points = kept.argument, kept.vulnerabilities + kept.hidden_assumptions
    with quoting(text):
        answer = consult(
            Debater, "counter", text, lambda d: d.objections(text, weak_points), Debater.objections
        )
    distinct = {each.objection: each for each in answer.objections}.values()
    counters = [
        CounterArgument(
            id=f"counter-{number}",
            target_claim=each.quote,
            strategy=each.strategy,
            counter_claim=each.objection,
            supporting_premises=each.grounds,
            strength=share(each.strength),
        )
        for number, each in enumerate(sorted(distinct, key=lambda each: -share(each.strength)), 1)
    ]
    return Countered(counter_arguments=counters, count=len(counters))
