"""A thought's claims, checked against memory. In the `evidence` group."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from ...memory.codebase.recall import recall
from ...memory.codebase.root import Root
from ...memory.conversations import search_conversations
from ...memory.notebook import Notebook
from ...runtime.hosting import side_by_side
from ...runtime.llm import models
from ...search import excerpt
from ...tools import ToolError, tool
from ..fields import Id, Success
from ..judges import consult
from ..judges.fact_checker import Assertion, ClaimType, FactChecker
from ..judges.quotes import holders, locate, quoting
from ..records import Records, now
from ..thoughts import store

Depth = Literal["fast", "deep", "hybrid"]

#: How many passages of each kind of memory are read for a claim.
_READS = {"fast": 1, "hybrid": 3, "deep": 6}
_ROOM, _SMALL_MODEL_ROOM = 2000, 400
_QUERY_ROOM = 1000
_STATUSES: dict[tuple[bool, bool], Any] = {
    (True, False): "verified",
    (False, True): "false",
    (True, True): "contradictory",
    (False, False): "unverifiable",
}
_ADVICE = {
    "false": "Correct",
    "contradictory": "Settle what memory says of",
    "unverifiable": "Find a source for",
}


class Source(BaseModel):
    type: Literal["note", "conversation", "codebase"]
    source: str
    quote: str


class Claim(BaseModel):
    id: str
    text: str
    claim_type: ClaimType
    verification_status: Literal["verified", "false", "contradictory", "unverifiable"]
    supporting_evidence: list[str]
    contradicting_evidence: list[str]
    sources: list[Source]


class Uncertainty(BaseModel):
    """Heuristics, from shares of the claims."""

    overall: float = Field(description="The share that memory does not settle.")
    aleatory: float = Field(description="The part of it that is opinion or prediction.")
    epistemic: float = Field(description="The rest.")
    confidence_mismatch: float = Field(description="The thought's excess over the share verified.")
    type: Literal["low", "moderate", "high", "critical"] = Field(description="By quarters.")


class Verification(BaseModel):
    thought_id: str
    overall_risk: float = Field(
        description="A heuristic: the share of false claims, with unsettled ones counting half."
    )
    semantic_uncertainty: Uncertainty
    claims: list[Claim]
    hallucination_count: int = Field(description="Claims that memory only contradicts.")
    verified_count: int
    recommendations: list[str]
    analyzed_at: str
    verification_level: Depth


class Verified(Success):
    report: Verification


REPORTS = Records("verification", Verification, "NOT_FOUND")


@tool("verify-thought", safe=True, judges=True, related=["get-hallucination-report", "write_note"])
def verify_thought(
    thought_id: Annotated[Id, "As think gave it."],
    verification_level: Annotated[Depth, Field(description="How much is read.")] = "hybrid",
) -> Verified:
    """Check up to 15 of a thought's claims against notes, conversations and the codebase's memory,
    with checked quotations. What memory does not speak of is unverifiable.
    """
    thought = store.get(thought_id)

    def work(checker: FactChecker) -> list[Claim]:
        with quoting(thought.content):
            stated = {each.quote: each for each in checker.claims(thought.content).claims}.values()
        room = _SMALL_MODEL_ROOM if models.is_small(checker._internals) else _ROOM
        cases = [
            (f"claim-{number}", each, _remembered(each.quote, _READS[verification_level], room))
            for number, each in enumerate(stated, 1)
        ]
        return side_by_side(lambda case: _checked(checker.delegate(FactChecker), *case), cases)

    claims = consult(
        FactChecker, "verify", thought.content, work, FactChecker.claims, FactChecker.findings
    )
    return Verified(report=REPORTS.put(thought.id, _report(thought, claims, verification_level)))


@tool("get-hallucination-report", read_only=True, related=["verify-thought"])
def get_hallucination_report(thought_id: Annotated[Id, "As think gave it."]) -> Verified:
    """Give the latest report of verify-thought on a thought."""
    if report := REPORTS.find(store.get(thought_id).id):
        return Verified(report=report)
    raise ToolError("NOT_FOUND", f"{thought_id!r} has no report. Call verify-thought first.")


class _Record(NamedTuple):
    """An excerpt from memory, and the kind of memory that it is from."""

    type: Any
    text: str


def _remembered(claim: str, reads: int, room: int) -> dict[str, _Record]:
    """By reference. Thoughts are not searched: having thought it before is no evidence."""
    query, notebook, root = claim[:_QUERY_ROOM], Notebook.of(None), Root.current()
    turns = search_conversations(query, reads).results
    found = [
        *(("conversation", f"{t.file_path}#{t.id}", f"{t.speaker}: {t.text}") for t in turns),
        *(("note", note.reference, notebook.read(note)) for note in notebook.search(query, reads)),
    ]
    if root.path.is_dir():
        hits = recall(root, query, reads)
        found += [("codebase", hit.id, hit.body) for hit in hits if hit.status != "proposed"]
    return {at: _Record(type, excerpt(text, query, room)) for type, at, text in found if text}


def _checked(checker: FactChecker, id: str, claim: Assertion, memory: dict[str, _Record]) -> Claim:
    texts = {reference: record.text for reference, record in memory.items()}
    with quoting(*texts.values()):
        findings = checker.findings(claim.quote, [*texts.values()]).findings if texts else []
    bearings = {each.quote: each.bearing for each in findings if each.bearing != "neither"}
    if models.is_small(checker._internals):
        # It takes a sentence on the same subject for a confirmation, so only the same words count.
        bearings = {
            quote: bearing
            for quote, bearing in bearings.items()
            if bearing != "confirms the claim" or locate(claim.quote, quote)
        }
    confirming = [quote for quote, bearing in bearings.items() if bearing == "confirms the claim"]
    contradicting = [quote for quote in bearings if quote not in confirming]
    places = {quote: holders(quote, texts)[0] for quote in bearings}
    return Claim(
        id=id,
        text=claim.quote,
        claim_type=claim.kind,
        verification_status=_STATUSES[bool(confirming), bool(contradicting)],
        supporting_evidence=confirming,
        contradicting_evidence=contradicting,
        sources=[Source(type=memory[at].type, source=at, quote=q) for q, at in places.items()],
    )


def _report(thought: store.Thought, claims: list[Claim], level: Depth) -> Verification:
    statuses, total = [each.verification_status for each in claims], len(claims) or 1
    verified, false = statuses.count("verified"), statuses.count("false")
    unsettled = [each for each in claims if each.verification_status not in ("verified", "false")]
    unknowable = sum(each.claim_type in ("opinion", "prediction") for each in unsettled)
    excess = (thought.confidence or 0) - verified / total if claims else 0
    quarters: list[Any] = ["low", "moderate", "high", "critical", "critical"]
    return Verification(
        thought_id=thought.id,
        overall_risk=(false + len(unsettled) / 2) / total,
        semantic_uncertainty=Uncertainty(
            overall=len(unsettled) / total,
            aleatory=unknowable / total,
            epistemic=(len(unsettled) - unknowable) / total,
            confidence_mismatch=round(max(excess, 0), 4),
            type=quarters[4 * len(unsettled) // total],
        ),
        claims=claims,
        hallucination_count=false,
        verified_count=verified,
        recommendations=[
            f"{advice}: {each.text}"
            for status, advice in _ADVICE.items()
            for each in claims
            if each.verification_status == status
        ],
        analyzed_at=now(),
        verification_level=level,
    )
