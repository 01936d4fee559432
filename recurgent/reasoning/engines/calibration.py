"""How well stated confidence matches what came true."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ...errors import UsageError
from .probability import require_probabilities

BUCKETS = 10


@dataclass(frozen=True)
class Group:
    """Some predictions, with their mean confidence and the share that came true."""

    count: int
    correct: int
    #: Both are None for an empty group.
    confidence: float | None
    accuracy: float | None

    @property
    def gap(self) -> float | None:
        """Above 0 is overconfidence."""
        return None if self.confidence is None else self.confidence - self.correct / self.count


@dataclass(frozen=True)
class Calibration:
    """How well confidence matched the outcomes, overall and in each tenth of its range."""

    overall: Group
    buckets: list[Group]
    brier_score: float
    #: The buckets' absolute gaps, weighted by their counts.
    calibration_error: float


def measure(results: Sequence[tuple[float, bool]]) -> Calibration:
    """Each result is a confidence, and whether the prediction was right."""
    if not results:
        raise UsageError("Calibration needs at least one prediction with an outcome.")
    require_probabilities(*(confidence for confidence, _ in results))
    sorted_out: list[list[tuple[float, bool]]] = [[] for _ in range(BUCKETS)]
    for result in results:
        sorted_out[min(int(round(result[0] * BUCKETS, 9)), BUCKETS - 1)].append(result)
    buckets = [*map(group, sorted_out)]
    return Calibration(
        group(results),
        buckets,
        fmean((confidence - right) ** 2 for confidence, right in results),
        sum(abs(bucket.gap or 0) * bucket.count for bucket in buckets) / len(results),
    )


def group(results: Sequence[tuple[float, bool]]) -> Group:
    if not results:
        return Group(0, 0, None, None)
    correct = sum(right for _, right in results)
    confidence = fmean(confidence for confidence, _ in results)
    return Group(len(results), correct, confidence, correct / len(results))
