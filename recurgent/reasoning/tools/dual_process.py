"""The `modes` group."""

from __future__ import annotations

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...tools import tool
from ..fields import Id, KeyPoints, Metadata, Text, ThinkingMode
from ..judges import consult
from ..modes.roles import Intuition, Proposer
from ..modes.solving import develop, validation_threshold
from ..thoughts import store

System = Literal["system1", "system2"]
Mode = Literal[ThinkingMode, "auto"]

_SIMPLE = 0.4


class Processed(BaseModel):
    thought_id: str = ""
    system_used: System
    complexity: float | None = Field(description="A model's estimate; null if it was not asked.")
    escalated: bool = Field(description="It looked simple, but the first answer was unsure.")
    system1_time: str
    system2_time: str
    confidence: float | None = Field(description="As the mode gave it, or a model's estimate.")
    content: str = Field(description="The answer.")
    metadata: dict[str, Any]


@tool("dual-process-think", safe=True, judges=True, related=["think"])
def dual_process_think(
    content: Annotated[Text, "The problem."],
    mode: Annotated[Mode, Field(description="For system2.")] = "linear",
    branch_id: Annotated[Id | None, "The branch that keeps the answer."] = None,
    force_system: Annotated[System | None, "Use this one, however hard it looks."] = None,
    key_points: Annotated[KeyPoints, "The main points, a phrase each."] = None,
    metadata: Annotated[Metadata | None, "Any JSON, which is kept with it."] = None,
) -> Processed:
    """Answer at a glance (system1) if the problem is simple and the answer sure; otherwise reason
    it out in a mode (system2). The answer is kept as a thought.
    """
    if branch_id:
        store.select(branch_id=branch_id, limit=1)  # Refuse an unknown one before a model is paid.
    points, facts = key_points or [], (metadata or {}) | {"problem": content}

    def process(intuition: Intuition) -> tuple[str, Processed]:
        confidence: float | None
        started, complexity, is_simple = time.perf_counter(), None, False
        if force_system != "system2":
            glance = intuition.glance("\n".join([content, *points]))
            answer, confidence = glance.answer, glance.confidence / 10
            is_sure = confidence >= validation_threshold()
            is_simple = (complexity := glance.complexity / 10) < _SIMPLE
        glanced, used = time.perf_counter(), "linear"
        is_quick = force_system == "system1" or (is_simple and is_sure)
        if not is_quick:
            solution = develop(content, mode, points, challenge=False)
            answer, confidence, used = str(solution), solution.confidence, solution.mode
            facts["trace_id"] = solution.trace_id
        return used, Processed(
            system_used="system1" if is_quick else "system2",
            complexity=complexity,
            escalated=is_simple and not is_quick,
            system1_time=f"{glanced - started:.3f}s",
            system2_time=f"{time.perf_counter() - glanced:.3f}s",
            confidence=confidence,
            content=answer,
            metadata=facts,
        )

    used, reply = consult(
        Intuition, "process", content, process, Intuition.glance, Proposer.attempt
    )
    reply.thought_id = store.record(
        reply.content,
        used,
        confidence=reply.confidence,
        branch_id=branch_id,
        type=reply.system_used,
        key_points=points,
        metadata=facts,
    ).id
    return reply
