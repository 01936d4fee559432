"""The `calibration` group."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...tools import ToolError, tool
from ..engines import calibration
from ..engines.calibration import BUCKETS, Group
from ..fields import Id, Metadata, Probability, Success
from ..predictions import Outcome, Prediction, Source, predict, settle
from ..records import database, now


class Predicted(BaseModel):
    success: bool
    message: str
    prediction: Prediction


class Settled(BaseModel):
    success: bool
    message: str
    outcome: Outcome


@tool(
    "record-prediction",
    idempotent=True,
    related=["record-outcome"],
    example={"thought_id": "rain-friday", "confidence": 0.7, "mode": "linear"},
)
def record_prediction(
    thought_id: Annotated[Id, Field(description="Any name for what is predicted.")],
    confidence: Annotated[Probability, "The chance that it comes true."],
    mode: Annotated[Id, Field(description="The report groups by it.")],
    metadata: Annotated[Metadata | None, "Any JSON, which is kept with it."] = None,
) -> Predicted:
    """Record how sure a prediction is. It can be revised until its outcome is recorded."""
    prediction = predict(thought_id, confidence, mode, metadata)
    return Predicted(success=True, message="The prediction is recorded.", prediction=prediction)


@tool("record-outcome", idempotent=True, related=["record-prediction", "get-calibration-report"])
def record_outcome(
    thought_id: Annotated[Id, "The name under which it was predicted."],
    was_correct: Annotated[bool, "Whether it came true."],
    actual_confidence: Annotated[Probability, Field(description="Kept, but not scored.")],
    source: Annotated[Source, "How the outcome was learned."],
    metadata: Annotated[Metadata | None, "Any JSON, which is kept with it."] = None,
) -> Settled:
    """Record whether a prediction came true. A later outcome replaces an earlier one."""
    if not (outcome := settle(thought_id, was_correct, actual_confidence, source, metadata)):
        raise ToolError("THOUGHT_NOT_FOUND", f"No prediction is recorded for {thought_id!r}.")
    return Settled(success=True, message="The outcome is recorded.", outcome=outcome)


Gap = Annotated[float | None, Field(description="Mean confidence less accuracy; null if empty.")]


class Bucket(BaseModel):
    min_confidence: float
    max_confidence: float
    count: int
    correct_count: int
    accuracy: float | None
    calibration: Gap


class Mode(BaseModel):
    mode: str
    prediction_count: int
    outcome_count: int
    accuracy: float | None
    calibration: Gap


class Bias(BaseModel):
    type: Literal["none", "overconfident", "underconfident"]
    magnitude: float
    description: str


class Report(BaseModel):
    total_predictions: int
    total_outcomes: int
    buckets: list[Bucket]
    overall_accuracy: float | None
    brier_score: float | None = Field(description="The mean squared error; 0 is perfect.")
    calibration: float | None = Field(description="The expected calibration error; 0 is perfect.")
    bias: Bias = Field(description="Named only beyond what chance would explain.")
    by_mode: dict[str, Mode]
    recommendations: list[str]
    generated_at: str


class Reported(Success):
    report: Report


@tool("get-calibration-report", read_only=True, related=["record-prediction"], example={})
def get_calibration_report() -> Reported:
    """Compare recorded confidence with outcomes: Brier score, calibration error and bias."""
    rows = database().query("SELECT mode, confidence, was_correct FROM predictions")
    by_mode = defaultdict(list)
    for mode, confidence, was_correct in rows:
        by_mode[mode].append((confidence, was_correct))
    settled = {mode: [r for r in results if r[1] is not None] for mode, results in by_mode.items()}
    results = [result for each in settled.values() for result in each]
    measured = calibration.measure(results) if results else None
    groups = measured.buckets if measured else [calibration.group([])] * BUCKETS
    biases = {mode: _bias(each) for mode, each in settled.items()}
    return Reported(
        report=Report(
            total_predictions=len(rows),
            total_outcomes=len(results),
            buckets=[_bucket(at, group) for at, group in enumerate(groups)],
            overall_accuracy=calibration.group(results).accuracy,
            brier_score=measured.brier_score if measured else None,
            calibration=measured.calibration_error if measured else None,
            bias=_bias(results),
            by_mode={mode: _mode(mode, len(by_mode[mode]), each) for mode, each in settled.items()},
            recommendations=[
                f"In the mode {mode}, be {'less' if bias.type == 'overconfident' else 'more'} "
                f"sure, by about {bias.magnitude:.2f}."
                for mode, bias in biases.items()
                if bias.type != "none"
            ],
            generated_at=now(),
        )
    )


def _bucket(at: int, group: Group) -> Bucket:
    return Bucket(
        min_confidence=at / BUCKETS,
        max_confidence=(at + 1) / BUCKETS,
        count=group.count,
        correct_count=group.correct,
        accuracy=group.accuracy,
        calibration=group.gap,
    )


def _mode(mode: str, predictions: int, results: list[tuple[float, bool]]) -> Mode:
    group = calibration.group(results)
    return Mode(
        mode=mode,
        prediction_count=predictions,
        outcome_count=group.count,
        accuracy=group.accuracy,
        calibration=group.gap,
    )


def _bias(results: list[tuple[float, bool]]) -> Bias:
    group = calibration.group(results)
    if group.gap is None:
        return Bias(type="none", magnitude=0, description="No outcome is recorded.")
    # The standard error of the accuracy, were each confidence exactly right.
    chance = math.sqrt(sum(p * (1 - p) for p, _ in results)) / group.count
    kind: Any = "overconfident" if group.gap > 0 else "underconfident"
    return Bias(
        type=kind if abs(group.gap) > 2 * chance + 1e-9 else "none",
        magnitude=abs(group.gap),
        description=f"Mean confidence {group.confidence:.2f}, accuracy {group.accuracy:.2f}; "
        f"chance explains a gap of up to {2 * chance:.2f}.",
    )
