"""The `evidence` group: evidence weighed, and beliefs updated on it."""

from __future__ import annotations

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Id, Rated, Success, Text
from ..judges import consult
from ..judges.answers import share
from ..judges.fact_checker import FactChecker
from ..records import Records, database, now
from ..thoughts.tables import THOUGHTS
from .probability import BELIEFS, Belief, probabilistic_reasoning

Quality = Literal["strong", "moderate", "weak", "anecdotal"]
Source = Annotated[str, Field(pattern=r"\S", max_length=1000)]
ClaimId = Annotated[Id | None, Field(description="Of a belief or a thought.")]

_QUALITIES: dict[str, Quality] = {
    "very high": "strong",
    "high": "strong",
    "medium": "moderate",
    "low": "weak",
    "very low": "anecdotal",
}
_EXAMPLE = {"content": "9 of 10 test tiles cracked.", "source": "Kiln log", "supports_claim": True}


class Evidence(BaseModel):
    id: str
    content: str
    source: str
    quality: Quality
    reliability: Rated
    relevance: float | None = Field(description="A model's rating. Null without a known claim.")
    overall_score: float = Field(description="A heuristic: reliability times relevance.")
    reasons: list[str]
    supports_claim: bool
    claim_id: str | None
    created_at: str


class Assessed(Success):
    evidence: Evidence


EVIDENCE = Records("evidence", Evidence, "EVIDENCE_NOT_FOUND")


@tool(
    "assess-evidence",
    safe=True,
    idempotent=True,
    judges=True,
    related=["process-evidence-pipeline"],
    example=_EXAMPLE,
)
def assess_evidence(
    content: Annotated[Text, "The evidence."],
    source: Annotated[Source, "Where the evidence comes from."],
    supports_claim: Annotated[bool, "False if it speaks against the claim."],
    claim_id: ClaimId = None,
) -> Assessed:
    """Rate evidence for reliability and for relevance to a claim, and keep it."""
    belief = _belief(claim_id)
    thought = THOUGHTS.find(claim_id.strip().lower()) if claim_id else None
    claim = belief.statement if belief else thought.content if thought else None
    claim_id = belief.id if belief else claim_id
    # The same evidence gets the same id, by which a belief knows that it has counted it.
    words = [" ".join(text.casefold().split()) for text in (content, source)]
    digest = hashlib.sha256(ascii([*words, supports_claim, claim_id, claim]).encode()).hexdigest()
    id = f"evidence-{digest[:16]}"

    def weigh(checker: FactChecker) -> Evidence:
        trust = checker.reliability(source, content)
        bearing = checker.relevance(claim, content) if claim else None
        relevance = share(bearing.grade) if bearing else None
        return Evidence(
            id=id,
            content=content,
            source=source,
            quality=_QUALITIES[trust.grade],
            reliability=share(trust.grade),
            relevance=relevance,
            overall_score=round(share(trust.grade) * (relevance or 1), 4),
            reasons=[each.explanation for each in (trust, bearing) if each],
            supports_claim=supports_claim,
            claim_id=claim_id,
            created_at=now(),
        )

    if kept := EVIDENCE.find(id):
        return Assessed(evidence=kept)
    questions = FactChecker.reliability, FactChecker.relevance
    evidence = consult(FactChecker, "assess", content, weigh, *questions)
    return Assessed(evidence=EVIDENCE.put(id, evidence))


def _belief(claim_id: str | None) -> Belief | None:
    return (BELIEFS.find(claim_id) or BELIEFS.find(claim_id.strip().lower())) if claim_id else None


class Processing(BaseModel):
    evidence_id: str
    evidence: Evidence
    updated_beliefs: list[Belief]
    changes: list[str]
    status: Literal["updated", "unchanged"]


class Processed(Success):
    result: Processing


@tool(
    "process-evidence-pipeline",
    additive=True,
    judges=True,
    related=["probabilistic-reasoning"],
    example=_EXAMPLE,
)
def process_evidence_pipeline(
    content: Annotated[Text, "The evidence."],
    source: Annotated[Source, "Where the evidence comes from."],
    supports_claim: Annotated[bool, "False if it speaks against the claim."],
    claim_id: ClaimId = None,
) -> Processed:
    """Assess evidence, and update the belief `claim_id` on it by Bayes' rule, once. As a heuristic,
    evidence with the score s has the likelihood ratio (1 + s) / (1 - s).
    """
    evidence = assess_evidence(content, source, supports_claim, claim_id).evidence
    # With the chance s its source tells the truth, and otherwise it tosses a coin.
    lean = evidence.overall_score if supports_claim else -evidence.overall_score
    after = None
    with database().writing():
        if not (before := _belief(claim_id)):
            change = "No belief was updated: `claim_id` names none."
        elif evidence.id in before.evidence:
            change = f"{before.id} has already been updated on this evidence."
        else:
            after = probabilistic_reasoning(
                "update",
                belief_id=before.id,
                evidence_id=evidence.id,
                likelihood=(1 + lean) / 2,
                likelihood_if_false=(1 - lean) / 2,
            ).belief
            assert after
            change = f"{after.id} went from {before.probability:.4g} to {after.probability:.4g}."
    return Processed(
        result=Processing(
            evidence_id=evidence.id,
            evidence=evidence,
            updated_beliefs=[after] if after else [],
            changes=[change],
            status="updated" if after else "unchanged",
        )
    )
