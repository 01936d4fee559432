"""`got-explore`: all the moves of a graph of thoughts, in one call."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...runtime.hosting import side_by_side
from ...tools import context, tool
from ..fields import Id, Probability, Text, new_id
from ..modes.explorer import GRAPHS, Explorer, changing, exploring, require_model_for
from ..modes.thought_graph import GraphConfig, Vertex
from . import got

Action = Literal["initialize", "generate", "score", "prune", "refine", "finalize"]

_CONCLUSIONS = 3


class ExploreConfig(BaseModel):
    k: Annotated[int, Field(ge=1, le=10, description="New thoughts from each vertex.")] = 3
    max_iterations: Annotated[int, Field(ge=1, le=10, description="How many rounds.")] = 1
    prune_threshold: Probability = Field(default=0.3, description="Lower scores are removed.")
    refine_top_n: Annotated[
        int, Field(ge=0, le=10, description="How many of the best are refined.")
    ] = 1
    score_all: bool = Field(default=False, description="Earlier vertices too, in each iteration.")
    use_fast_scoring: bool = Field(
        default=True, description="Take the proposer's own confidence, which costs no request."
    )
    skip_refine: bool = Field(default=False, description="Refine none.")
    parallel_scoring: bool = Field(default=True, description="Score side by side.")


class Move(BaseModel):
    step: int
    action: Action
    vertex_count: int
    details: str


class Explored(got.OfGraph):
    problem: str
    iterations: int
    total_generated: int
    total_pruned: int
    total_refined: int
    best_vertices: list[Vertex]
    conclusions: list[Vertex]
    exploration_path: list[Move]
    mermaid: str


@tool("got-explore", additive=True, judges=True, related=["got-get-state"])
def got_explore(
    initial_thought: Annotated[Text, "The text of the first vertex."],
    problem: Annotated[Text, "The problem, in words."],
    graph_id: Annotated[Id | None, Field(description="A new name, or one is made up.")] = None,
    config: Annotated[
        ExploreConfig | None, "Limits and thresholds, in place of the defaults."
    ] = None,
) -> Explored:
    """Grow a graph of thoughts to its conclusions: generate, score, prune and refine, in rounds."""
    graph_id, config = graph_id or new_id("graph"), config or ExploreConfig()
    # The check comes first, so that a call with no model leaves no graph behind.
    require_model_for("explore", problem, [initial_thought])
    got.got_initialize(
        graph_id, initial_thought, GraphConfig(prune_threshold=config.prune_threshold)
    )
    path: list[Move] = []

    def note(action: Action, count: int, details: str) -> None:
        path.append(Move(step=len(path) + 1, action=action, vertex_count=count, details=details))
        context.progress(len(path), None, details)

    def score(explorer: Explorer, ids: list[str]) -> None:
        rate = explorer.score_by_confidence if config.use_fast_scoring else explorer.score
        for batch in [ids] if config.parallel_scoring else [[id] for id in ids]:
            side_by_side(rate, batch)

    def iterate(explorer: Explorer) -> None:
        for _ in range(config.max_iterations):
            graph = explorer.graph
            sources = [v.id for v in graph.best() if v.depth < graph.config.max_depth]
            if not (sources := sources[: min(config.k, graph.room // config.k)]):
                return
            new = [vertex.id for vertex in explorer.generate(sources, config.k)]
            note("generate", len(new), f"Continued {', '.join(sources)}.")
            score(explorer, rated := [*graph.vertices, *new] if config.score_all else new)
            by = "their own confidence" if config.use_fast_scoring else "a scorer"
            note("score", len(rated), f"Scored by {by}.")
            with changing(graph.id) as graph:
                pruned = graph.prune(config.prune_threshold)
            note("prune", pruned, f"Removed what scored under {config.prune_threshold:g}.")
            fit = [
                v.id for v in graph.best() if graph.times_refined(v) < graph.config.max_refinements
            ]
            if not config.skip_refine and (top := fit[: min(config.refine_top_n, graph.room)]):
                score(explorer, [vertex.id for vertex in side_by_side(explorer.refine, top)])
                note("refine", len(top), f"Refined {', '.join(top)}.")

    def total(action: Action) -> int:
        return sum(move.vertex_count for move in path if move.action == action)

    note("initialize", 1, f"Began the graph {graph_id}.")
    exploring("explore", graph_id, [], problem, iterate)
    best = GRAPHS.get(graph_id).best()
    final = got.got_finalize(graph_id, [vertex.id for vertex in best[:_CONCLUSIONS]])
    note("finalize", len(final.conclusions), f"Concluded with {', '.join(final.terminal_ids)}.")
    return Explored(
        graph_id=graph_id,
        problem=problem,
        iterations=sum(move.action == "generate" for move in path),
        total_generated=total("generate"),
        total_pruned=total("prune"),
        total_refined=total("refine"),
        best_vertices=best,
        conclusions=final.conclusions,
        exploration_path=path,
        mermaid=GRAPHS.get(graph_id).mermaid(),
    )
