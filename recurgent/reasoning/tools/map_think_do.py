"""The `map-think-do` group: thinking in numbered steps, with revisions and branches."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, StringConstraints

from ...tools import ToolError, tool
from ..callers import caller_id
from ..thoughts import chains, signals
from ..thoughts.chains import LONGEST, Stage, Step
from ..thoughts.ledger import Hypothesis, ledger
from ..thoughts.signals import Finding, Insight, Levels

_SHIFTS_SHOWN = 5
_COUNTED = {name: str(field.description) for name, field in Levels.model_fields.items()} | {
    "novelty_score": "The same as insight_potential.",
    "confidence": "From counts of revisions, branches or words. No figure here is a probability.",
}

Number = Annotated[int, Field(strict=True, ge=1, le=1000)]
Trimmed = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Shift(BaseModel):
    before: Stage = Field(serialization_alias="from")
    to: Stage
    reason: str
    thought_number: int


class Action(BaseModel):
    action: str
    rationale: str
    signals: list[str]


class Ranking(BaseModel):
    primary: Action
    fallback: Action
    do_not_do_yet: Action


class Activation(BaseModel):
    reason: str
    trigger_signals: list[str]


class Origin(BaseModel):
    plugin_id: str = Field(description="The rule.")
    activation_context: Activation


class Intervention(BaseModel):
    type: Literal["meta_guidance"] = "meta_guidance"
    content: str
    metadata: Origin


class Processed(Levels):
    status: Literal["processed"]
    thought_id: str
    thought_number: int
    total_thoughts: int
    next_thought_needed: bool
    branches: list[str] = Field(default=[])
    thought_history_length: int
    reasoning_mode: Stage
    recent_mode_shifts: list[Shift] = Field(default=[])
    hypothesis_ledger: list[Hypothesis] = Field(default=[])
    action_ranking: Ranking
    cognitive_insights: list[Insight] = Field(default=[])
    cognitive_interventions: list[Intervention] = Field(default=[])
    detected_biases: list[str] = Field(default=[], description="Always empty: see detect-biases.")
    ai_recommendations: list[str] = Field(default=[])
    recommended_external_tools: list[str] = Field(default=[], description="Always empty.")
    cognitive_state: dict[str, Any] = Field(default={})
    what_is_counted: dict[str, str] = Field(description="What each figure of this reply counts.")


@tool(
    "map-think-do",
    aliases=["code-reasoning"],
    related=["think", "history"],
    example={
        "thought": "Trace the request that fails",
        "thought_number": 1,
        "total_thoughts": 4,
        "next_thought_needed": True,
    },
)
def map_think_do(
    thought: Annotated[Trimmed, Field(max_length=20_000), "This step's reasoning."],
    thought_number: Annotated[
        int, Field(strict=True, ge=1, le=LONGEST, description="1 begins a new problem.")
    ],
    total_thoughts: Annotated[Number, Field(description="An estimate, which may change.")],
    next_thought_needed: Annotated[StrictBool, "False ends the chain."],
    is_revision: Annotated[StrictBool, "It corrects an earlier thought."] = False,
    revises_thought: Annotated[Number | None, Field(description="With `is_revision`.")] = None,
    branch_from_thought: Annotated[Number | None, Field(description="With `branch_id`.")] = None,
    branch_id: Annotated[
        Annotated[Trimmed, Field(max_length=100)] | None, "A name for the alternative."
    ] = None,
    needs_more_thoughts: Annotated[StrictBool, "The plan turned out too short."] = False,
    session_id: Annotated[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,50}$")] | None,
        Field(description="Names a history to keep apart, or to resume."),
    ] = None,
) -> Processed:
    """Think a problem through in numbered steps, revising and branching. Gives a ledger of
    hypotheses and ranked next actions. All its signals are heuristics over counts and shared words.
    """
    step = Step(
        thought=thought,
        thought_number=thought_number,
        total_thoughts=total_thoughts,
        next_thought_needed=next_thought_needed,
        revises_thought=revises_thought,
        branch_from_thought=branch_from_thought,
        branch_id=branch_id,
        needs_more_thoughts=needs_more_thoughts,
    )
    _check(step, is_revision)
    session_id = session_id or caller_id()
    return _reply(session_id, chains.extend(session_id, step))


def _check(step: Step, is_revision: bool) -> None:
    if is_revision and (step.branch_id or step.branch_from_thought):
        problem = "`is_revision`: A revision takes neither `branch_id` nor `branch_from_thought`."
    elif is_revision and not step.revises_thought:
        problem = "`revises_thought`: Required when `is_revision` is true."
    elif step.revises_thought and not is_revision:
        problem = "`revises_thought`: Allowed only when `is_revision` is true."
    elif bool(step.branch_id) != bool(step.branch_from_thought):
        problem = "`branch_id` and `branch_from_thought`: Give both, or neither."
    else:
        return
    raise ToolError("INVALID_PARAMETER", problem)


def _reply(session_id: str, held: list[Step]) -> Processed:
    steps = chains.current(held)
    step, hypotheses = steps[-1], ledger(steps)
    staged = [chains.stage(steps[: at + 1]) for at in range(len(steps))]
    stages = [stage for stage, _ in staged]
    shifts = [
        Shift(before=before, to=stage, reason=reason, thought_number=each.thought_number)
        for before, (stage, reason), each in zip(stages, staged[1:], steps[1:], strict=False)
        if stage != before
    ]
    found = [*signals.findings(steps, hypotheses)]
    levels = dict(signals.levels(steps, stages))
    state = {"session_id": session_id, "thought_count": len(steps), "reasoning_mode": stages[-1]}
    return Processed(
        status="processed",
        thought_id=step.id,
        thought_number=step.thought_number,
        total_thoughts=step.total_thoughts,
        next_thought_needed=step.next_thought_needed,
        branches=[*dict.fromkeys(each.branch_id for each in steps if each.branch_id)],
        thought_history_length=len(held),
        reasoning_mode=stages[-1],
        recent_mode_shifts=shifts[-_SHIFTS_SHOWN:],
        hypothesis_ledger=hypotheses,
        action_ranking=_ranking(step, found, hypotheses),
        cognitive_insights=[*signals.insights(steps)],
        cognitive_interventions=[*map(_intervention, found)],
        what_is_counted=_COUNTED,
        ai_recommendations=[finding.action for finding in found],
        cognitive_state=state | levels,
        **levels,
    )


def _ranking(step: Step, found: list[Finding], hypotheses: list[Hypothesis]) -> Ranking:
    # The last step opened a hypothesis or took one up, so one stands. The newest wins a tie.
    standing = [each for each in reversed(hypotheses) if each.status != "revised"]
    leader = max(standing, key=lambda each: each.confidence)
    lead = f"{leader.statement[:60]!r} leads the ledger, at {leader.confidence}."
    test = Finding("leader", lead, leader.next_validation_step or "")
    if step.ends:
        ended = "No further thought is asked for."
        usual = [Finding("ended", ended, "Act on the conclusion."), test]
        later = Finding("ended", ended, "Open another branch.")
    else:
        planned = f"This is {step}, with {step.total_thoughts} planned and more to come."
        usual = [test, Finding("unfinished", planned, "Go on to the next thought.")]
        later = Finding("unfinished", planned, "Act on a conclusion.")
    ranked = found + usual
    first = ranked[0]
    second = next(each for each in ranked if each.action != first.action)
    return Ranking(primary=_action(first), fallback=_action(second), do_not_do_yet=_action(later))


def _action(finding: Finding) -> Action:
    return Action(action=finding.action, rationale=finding.seen, signals=[finding.rule])


def _intervention(finding: Finding) -> Intervention:
    activation = Activation(reason=finding.seen, trigger_signals=[finding.rule])
    origin = Origin(plugin_id=finding.rule, activation_context=activation)
    return Intervention(content=finding.action, metadata=origin)
