"""How sure somebody was, and how it came out."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from ..tools import ToolError
from .records import execute, now

Source = Literal["validation", "verification", "user_feedback"]


class Prediction(BaseModel):
    thought_id: str
    confidence: float
    mode: str
    metadata: dict[str, Any]
    timestamp: str


class Outcome(BaseModel):
    thought_id: str
    was_correct: bool
    actual_confidence: float
    source: Source
    metadata: dict[str, Any]
    timestamp: str


def predict(
    id: str, confidence: float, mode: str, metadata: dict[str, Any] | None = None
) -> Prediction:
    prediction = Prediction(
        thought_id=id, confidence=confidence, mode=mode, metadata=metadata or {}, timestamp=now()
    )
    sql = """INSERT INTO predictions VALUES (?1, ?2, ?3, ?4, NULL, NULL) ON CONFLICT DO UPDATE
        SET confidence = ?2, mode = ?3, prediction = ?4 WHERE outcome IS NULL"""
    if not execute(sql, [id, confidence, mode, prediction.model_dump_json()]):
        raise ToolError("ALREADY_EXISTS", f"{id!r} has an outcome. Use a new id.")
    return prediction


def settle(
    id: str,
    was_correct: bool,
    confidence: float,
    source: Source,
    metadata: dict[str, Any] | None = None,
) -> Outcome | None:
    """None if nothing was predicted."""
    outcome = Outcome(
        thought_id=id,
        was_correct=was_correct,
        actual_confidence=confidence,
        source=source,
        metadata=metadata or {},
        timestamp=now(),
    )
    sql = "UPDATE predictions SET was_correct = ?, outcome = ? WHERE thought_id = ?"
    return outcome if execute(sql, [was_correct, outcome.model_dump_json(), id]) else None
