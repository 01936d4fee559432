"""What a model does to a graph of thoughts. Each move is kept whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from ...runtime.hosting import logged, side_by_side
from ...tools import context
from ..records import Records, database
from .roles import Idea, Proposer, Scorer, Synthesizer
from .solving import Reasoner, require_model
from .thought_graph import Origin, ThoughtGraph, Vertex

Value = TypeVar("Value")

GRAPHS = Records("thought-graph", ThoughtGraph, "GRAPH_NOT_FOUND")

_WEIGHTS = {"confidence": 0.25, "validity": 0.3, "relevance": 0.25, "novelty": 0.1}
_DEPTH_WEIGHT = 0.1
#: What a model is asked in each task.
_QUESTIONS: dict[str, list[Any]] = {
    "generate": [Proposer.ideas],
    "aggregate": [Synthesizer.merge],
    "refine": [Proposer.improve],
    "score": [Scorer.marks],
    "explore": [Proposer.ideas, Scorer.marks, Proposer.improve],
}


class Breakdown(BaseModel):
    """A model's ratings, but for the last two."""

    confidence: float
    validity: float
    relevance: float
    novelty: float
    depth_factor: float = Field(description="Its depth as a share of max_depth.")
    overall: float = Field(description="The five, weighted 0.25, 0.3, 0.25, 0.1 and 0.1.")


@contextmanager
def changing(graph_id: str) -> Iterator[ThoughtGraph]:
    with database().writing():
        graph = GRAPHS.get(graph_id)
        graph.require_open()
        yield graph
        GRAPHS.put(graph.id, graph)


def require_model_for(task: str, problem: str, thoughts: list[str]) -> None:
    require_model({"problem": problem, "thoughts": thoughts}, *_QUESTIONS[task])


def exploring(
    task: str, graph_id: str, ids: list[str], problem: str, work: Callable[[Explorer], Value]
) -> Value:
    """Work on the vertices `ids`, as one logged call under one budget."""
    graph = GRAPHS.get(graph_id)
    require_model_for(task, problem, [graph.vertex(id).content for id in ids])
    reasoner = Reasoner(**context.settings())
    return logged(reasoner, task, problem, lambda _: work(Explorer(graph_id, problem, reasoner)))


class Explorer:
    """Makes the moves on one stored graph that need a model."""

    def __init__(self, graph_id: str, problem: str, reasoner: Reasoner) -> None:
        self._graph_id, self._problem, self._reasoner = graph_id, problem, reasoner
        self.graph.require_open()
        _, self._settings = reasoner.assign(problem)

    @property
    def graph(self) -> ThoughtGraph:
        return GRAPHS.get(self._graph_id)

    def generate(self, source_ids: list[str], count: int) -> list[Vertex]:
        graph = self.graph
        graph.admit("generated", source_ids, count * len(source_ids))

        def ideas(id: str) -> list[tuple[list[str], Idea]]:
            context.progress(source_ids.index(id), len(source_ids), "generating")
            reply = self._child(Proposer).ideas(self._problem, graph.vertex(id).content, count)
            distinct = {idea.thought: idea for idea in reply.ideas}
            return [([id], idea) for idea in distinct.values()][:count]

        return self._add(
            "generated", [new for each in side_by_side(ideas, source_ids) for new in each]
        )

    def aggregate(self, ids: list[str]) -> Vertex:
        graph = self.graph
        graph.admit("aggregated", ids)
        context.progress(0, 1, "aggregating")
        idea = self._child(Synthesizer).merge(self._problem, [graph.vertex(i).content for i in ids])
        return self._add("aggregated", [(ids, idea)])[0]

    def refine(self, id: str) -> Vertex:
        graph = self.graph
        graph.admit("refined", [id])
        context.progress(0, 1, "refining")
        idea = self._child(Proposer).improve(graph.vertex(id).content, self._problem)
        return self._add("refined", [([id], idea)])[0]

    def score(self, id: str) -> Breakdown:
        graph = self.graph
        vertex = graph.vertex(id)
        context.progress(0, 1, "scoring")
        marks = self._child(Scorer).marks(self._problem, vertex.content)
        parts = {name: getattr(marks, name) / 10 for name in _WEIGHTS}
        depth = vertex.depth / graph.config.max_depth
        overall = sum(parts[name] * _WEIGHTS[name] for name in parts) + depth * _DEPTH_WEIGHT
        with changing(self._graph_id) as graph:
            graph.vertex(id).score = overall = round(overall, 6)
        return Breakdown(**parts, depth_factor=depth, overall=overall)

    def score_by_confidence(self, id: str) -> None:
        with changing(self._graph_id) as graph:
            graph.vertex(id).score = graph.vertex(id).confidence

    def _add(self, origin: Origin, ideas: list[tuple[list[str], Idea]]) -> list[Vertex]:
        with changing(self._graph_id) as graph:
            return [
                graph.add(idea.thought, origin, ids, idea.confidence / 10) for ids, idea in ideas
            ]

    def _child(self, kind: Any) -> Any:
        return self._reasoner.delegate(kind, **self._settings)
