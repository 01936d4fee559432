"""The `got` group: a graph of thoughts, move by move."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import ToolError, tool
from ..fields import Id, Probability, Text
from ..modes.explorer import GRAPHS, Breakdown, changing, exploring
from ..modes.thought_graph import Edge, GraphConfig, ThoughtGraph, Vertex
from ..records import database, now

Ids = Annotated[list[Id], Field(min_length=1, max_length=100)]

_STATE = ["got-get-state"]


class OfGraph(BaseModel):
    graph_id: str


class Initialized(OfGraph):
    root_id: str
    status: Literal["initialized"] = "initialized"
    config: GraphConfig


@tool(
    "got-initialize",
    additive=True,
    idempotent=True,
    related=["got-generate"],
    example={"graph_id": "kiln", "initial_thought": "The glaze cracks as it cools"},
)
def got_initialize(
    graph_id: Annotated[Id, Field(description="A new name.")],
    initial_thought: Annotated[Text, "The text of the first vertex."],
    config: Annotated[
        GraphConfig | None, "Limits and thresholds, in place of the defaults."
    ] = None,
) -> Initialized:
    """Start a graph of thoughts, which is kept. Asks no model."""
    graph = ThoughtGraph(id=graph_id, config=config or GraphConfig(), created_at=now())
    root = graph.add(initial_thought, "initial", [], None)
    with database().writing():
        if GRAPHS.find(graph_id):
            raise ToolError("ALREADY_EXISTS", f"The graph {graph_id!r} exists. Use another name.")
        GRAPHS.put(graph_id, graph)
    return Initialized(graph_id=graph_id, root_id=root.id, config=graph.config)


class Generated(OfGraph):
    new_vertices: list[Vertex]
    count: int
    active_count: int


@tool("got-generate", safe=True, judges=True, related=_STATE)
def got_generate(
    graph_id: Annotated[Id, "The graph's name."],
    k: Annotated[int, Field(ge=1, le=10, description="For each source, at most.")],
    problem: Annotated[Text, "The problem, in words."],
    source_ids: Annotated[
        list[Id] | None, Field(max_length=40, description="If left out, the active vertices.")
    ] = None,
) -> Generated:
    """Have a model continue vertices of a graph of thoughts, each in k different ways."""
    sources = _distinct(source_ids or GRAPHS.get(graph_id).active_ids)
    new = exploring("generate", graph_id, sources, problem, lambda it: it.generate(sources, k))
    active = len(GRAPHS.get(graph_id).active_ids)
    return Generated(graph_id=graph_id, new_vertices=new, count=len(new), active_count=active)


class Aggregated(OfGraph):
    aggregated_vertex: Vertex
    source_count: int


@tool("got-aggregate", safe=True, judges=True, related=_STATE)
def got_aggregate(
    graph_id: Annotated[Id, "The graph's name."],
    vertex_ids: Annotated[Ids, "The vertices to merge."],
    problem: Annotated[Text, "The problem, in words."],
) -> Aggregated:
    """Have a model merge two or more vertices into one."""
    ids, least = _distinct(vertex_ids), GRAPHS.get(graph_id).config.aggregate_min_paths
    if len(ids) < least:
        raise UsageError(f"`vertex_ids` must name at least {least} different vertices.")
    vertex = exploring("aggregate", graph_id, ids, problem, lambda it: it.aggregate(ids))
    return Aggregated(graph_id=graph_id, aggregated_vertex=vertex, source_count=len(ids))


class Refined(OfGraph):
    refined_vertex: Vertex
    refinement_count: int


@tool("got-refine", safe=True, judges=True, related=_STATE)
def got_refine(
    graph_id: Annotated[Id, "The graph's name."],
    vertex_id: Annotated[Id, "As the graph's state shows it."],
    problem: Annotated[Text, "The problem, in words."],
) -> Refined:
    """Have a model improve a vertex. The cycle may be repeated up to max_refinements times."""
    vertex = exploring("refine", graph_id, [vertex_id], problem, lambda it: it.refine(vertex_id))
    count = GRAPHS.get(graph_id).times_refined(vertex)
    return Refined(graph_id=graph_id, refined_vertex=vertex, refinement_count=count)


class Scored(OfGraph):
    vertex_id: str
    breakdown: Breakdown


@tool("got-score", safe=True, judges=True, related=_STATE)
def got_score(
    graph_id: Annotated[Id, "The graph's name."],
    vertex_id: Annotated[Id, "As the graph's state shows it."],
    problem: Annotated[Text, "The problem, in words."],
) -> Scored:
    """Have a model rate a vertex, and keep the score."""
    breakdown = exploring("score", graph_id, [vertex_id], problem, lambda it: it.score(vertex_id))
    return Scored(graph_id=graph_id, vertex_id=vertex_id, breakdown=breakdown)


class Pruned(OfGraph):
    removed_count: int
    remaining_count: int
    threshold: float


@tool("got-prune", idempotent=True, related=["got-score"])
def got_prune(
    graph_id: Annotated[Id, "The graph's name."],
    threshold: Annotated[Probability | None, Field(description="If not, the graph's.")] = None,
) -> Pruned:
    """Remove the vertices that scored under a threshold. The root and unscored ones stay."""
    with changing(graph_id) as graph:
        threshold = graph.config.prune_threshold if threshold is None else threshold
        removed = graph.prune(threshold)
    left = len(graph.vertices)
    return Pruned(
        graph_id=graph_id, removed_count=removed, remaining_count=left, threshold=threshold
    )


class State(OfGraph):
    vertex_count: int
    edge_count: int
    root_ids: list[str]
    active_ids: list[str]
    terminal_ids: list[str]
    vertices: list[Vertex]
    edges: list[Edge]
    config: GraphConfig
    mermaid: str


@tool("got-get-state", read_only=True, related=["got-initialize"])
def got_get_state(graph_id: Annotated[Id, "The graph's name."]) -> State:
    """Give a graph of thoughts, with a Mermaid drawing."""
    graph = GRAPHS.get(graph_id)
    return State(
        graph_id=graph.id,
        vertex_count=len(graph.vertices),
        edge_count=len(graph.edges()),
        root_ids=[id for id, vertex in graph.vertices.items() if not vertex.parents],
        active_ids=graph.active_ids,
        terminal_ids=graph.terminal_ids,
        vertices=[*graph.vertices.values()],
        edges=graph.edges(),
        config=graph.config,
        mermaid=graph.mermaid(),
    )


class Finalized(OfGraph):
    terminal_ids: list[str]
    conclusions: list[Vertex]


@tool("got-finalize", additive=True, idempotent=True, related=_STATE)
def got_finalize(
    graph_id: Annotated[Id, "The graph's name."],
    terminal_ids: Annotated[Ids, "The vertices that are its conclusions."],
) -> Finalized:
    """Name a graph's conclusions. After that it can only be read."""
    with changing(graph_id) as graph:
        conclusions = [*map(graph.vertex, _distinct(terminal_ids))]
        graph.terminal_ids, graph.active_ids = _distinct(terminal_ids), []
    return Finalized(graph_id=graph_id, terminal_ids=graph.terminal_ids, conclusions=conclusions)


def _distinct(ids: list[str]) -> list[str]:
    return [*dict.fromkeys(ids)]
