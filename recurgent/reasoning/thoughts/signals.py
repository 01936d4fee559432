"""Heuristic signals from the shape of a chain: its counts, revisions, branches and shared words.

No rule reads what a thought means. docs/reasoning/map-think-do.md states each one.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from ...search.overlap import RELATED
from .chains import LONGEST, Stage, Step, numbered
from .ledger import Hypothesis

_RECENT, _OFTEN, _REPEATS = 5, 3, 0.8


class Finding(NamedTuple):
    """What one rule saw in a chain, and what it advises."""

    rule: str
    seen: str
    action: str


def findings(steps: list[Step], ledger: list[Hypothesis]) -> Iterator[Finding]:
    """The most pressing first."""
    *earlier, step = steps
    first, recent = steps[0], steps[1:][-_RECENT:]
    is_straight = not any(each.departs for each in steps)
    if not step.ends and step.thought_number == LONGEST:
        yield Finding("limit", f"Thought {LONGEST} is the last.", "Sum up, and begin again from 1.")
    if step.ends and is_straight and 2 * step.thought_number <= step.total_thoughts:
        seen = f"It ends at {step.thought_number} of {step.total_thoughts} planned, unrevised."
        action = "Say why the other planned steps are not needed."
        yield Finding("early_end", seen, action)
    twins = [each for each in earlier if step.overlap(each) >= _REPEATS]
    if twins and not (step.departs or step.ends):
        seen = f"It has nearly the words of {twins[-1]}."
        yield Finding("repetition", seen, "Bring in a new fact, or open a branch.")
    if is_straight and len(steps) > _OFTEN and step.thought_number >= 2 * first.total_thoughts:
        seen = f"It is {step} of {first.total_thoughts} first planned, with no revision or branch."
        action = "Ask whether you would choose this approach afresh."
        yield Finding("overrun", seen, action)
    for entry in ledger:
        if (count := len(entry.related_thoughts)) >= _OFTEN and not entry.contradicting_evidence:
            seen = (
                f"{count} thoughts take up {entry.statement[:60]!r}; none revises it or branches."
            )
            action = entry.next_validation_step or ""
            yield Finding("unchallenged", seen, action)
    if len(recent) == _RECENT and is_straight and min(map(first.overlap, recent)) >= RELATED:
        seen = f"The last {_RECENT} thoughts all keep to the words of {first}."
        action = f"Open a branch that does not assume {first}."
        yield Finding("anchored", seen, action)
    revised = numbered(earlier, step.revises_thought)
    if revised and (since := earlier[earlier.index(revised) + 1 :]):
        action = f"Check what followed it: {', '.join(map(str, since))}."
        yield Finding("stale", f"It revises {revised}, on which others may rest.", action)
    lengths = Counter(each.branch_id for each in steps if each.branch_id)
    for branch in lengths:
        if lengths[branch] == 1 and branch != step.branch_id:
            seen = f"The branch {branch} was left after one thought."
            yield Finding("loose_end", seen, f"Follow up {branch}, or say why it is dropped.")


class Insight(BaseModel):
    type: Literal["pattern_recognition", "synthesis", "paradigm_shift"]
    confidence: float = Field(description="The share or overlap that its rule measured.")
    description: str
    evidence: list[str]
    novelty_score: float


def insights(steps: list[Step]) -> Iterator[Insight]:
    """The insights that the last step gives."""
    *earlier, step = steps

    def insight(kind: str, measure: float, description: str, *evidence: Step) -> Insight:
        facts = {"type": kind, "description": description, "evidence": [*map(str, evidence)]}
        figures = {"confidence": round(measure, 3), "novelty_score": _novelty(steps)}
        return Insight.model_validate(facts | figures)

    uses = {stem: [each for each in steps if stem in each.words] for stem in step.words}
    stem = max(uses, key=lambda stem: len(uses[stem]), default=None)
    if stem and len(uses[stem]) >= _OFTEN:
        description = f"The word {step.words[stem]!r} recurs in {len(uses[stem])} thoughts."
        yield insight("pattern_recognition", len(uses[stem]) / len(steps), description, *uses[stem])
    related = [each for each in earlier if step.overlap(each) >= RELATED]
    for one, other in itertools.combinations(related, 2):
        if one.overlap(other) < RELATED:
            description = f"It joins the words of {one} and {other}, which share few."
            yield insight(
                "synthesis", min(map(step.overlap, (one, other))), description, one, other
            )
            break
    if (revised := numbered(earlier, step.revises_thought)) and step.overlap(revised) < RELATED:
        description = f"It revises {revised} in mostly other words."
        yield insight("paradigm_shift", 1 - step.overlap(revised), description, revised, step)


class Levels(BaseModel):
    """Plain counts, under the names that the clients of map-think-do read."""

    metacognitive_awareness: float = Field(
        description="The share of thoughts that revise or replan."
    )
    creative_pressure: float = Field(description="Word overlap with the nearest earlier thought.")
    breakthrough_likelihood: float = Field(
        description="The share of new words, times that of thoughts with a word in common."
    )
    cognitive_flexibility: float = Field(description="The share of steps that changed the mode.")
    insight_potential: float = Field(description="The share of this thought's words that are new.")


def levels(steps: list[Step], stages: list[Stage]) -> Levels:
    *earlier, step = steps

    def share(count: float) -> float:
        return round(count / (len(earlier) or 1), 3)

    second_thoughts = sum(
        bool(after.revises_thought) or after.total_thoughts != before.total_thoughts
        for before, after in itertools.pairwise(steps)
    )
    touched = sum(step.overlap(each) > 0 for each in earlier)
    return Levels(
        metacognitive_awareness=share(second_thoughts),
        creative_pressure=round(max(map(step.overlap, earlier), default=0), 3),
        breakthrough_likelihood=share(_novelty(steps) * touched),
        cognitive_flexibility=share(sum(a != b for a, b in itertools.pairwise(stages))),
        insight_potential=_novelty(steps),
    )


def _novelty(steps: list[Step]) -> float:
    *earlier, step = steps
    new = set(step.words).difference(*(each.words for each in earlier))
    return round(len(new) / (len(step.words) or 1), 3)
