"""A graph of thoughts that a caller steers: its shape, and the limits that it keeps."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...signatures.previews import cut
from ...tools import ToolError
from ..engines.mermaid import flowchart

Origin = Literal["initial", "generated", "aggregated", "refined"]

_EDGES = {"generated": "derives_from", "aggregated": "aggregates", "refined": "refines"}


class GraphConfig(BaseModel):
    max_vertices: Annotated[int, Field(ge=1, le=1000, description="How many it may hold.")] = 50
    max_active_vertices: Annotated[
        int, Field(ge=1, le=40, description="Past this, the weakest rest.")
    ] = 10
    max_depth: Annotated[
        int, Field(ge=1, le=100, description="How far it may grow from the root.")
    ] = 7
    max_refinements: Annotated[
        int, Field(ge=0, le=100, description="How often one thought may be refined.")
    ] = 3
    prune_threshold: Annotated[
        float, Field(ge=0, le=1, description="Pruning removes lower scores.")
    ] = 0.3
    aggregate_min_paths: Annotated[
        int, Field(ge=2, le=100, description="The fewest that may be merged.")
    ] = 2


class Vertex(BaseModel):
    id: str
    content: str
    type: Origin
    depth: int
    parents: list[str]
    confidence: float | None = Field(description="As its author, a model, rated it.")
    score: float | None = Field(default=None, description="Null until it is scored.")
    original: str | None = Field(default=None, description="Where its line of refinements began.")


class Edge(BaseModel):
    source: str
    target: str
    type: str


class ThoughtGraph(BaseModel):
    id: str
    config: GraphConfig
    created_at: str
    vertices: dict[str, Vertex] = {}
    active_ids: list[str] = []
    terminal_ids: list[str] = []
    #: By the vertex at which the line of refinements began.
    refinements: dict[str, int] = {}
    #: The number of a pruned vertex is never used again.
    made: int = 0

    @property
    def room(self) -> int:
        return self.config.max_vertices - len(self.vertices)

    def vertex(self, id: str) -> Vertex:
        if id not in self.vertices:
            raise ToolError(
                "THOUGHT_NOT_FOUND",
                f"The graph {self.id!r} has no vertex {id!r}. It may have been pruned.",
                {"active_ids": self.active_ids},
                related_tools=["got-get-state"],
            )
        return self.vertices[id]

    def require_open(self) -> None:
        if self.terminal_ids:
            message = f"The graph {self.id!r} is finalized. Go on in a new one."
            raise ToolError("GRAPH_ALREADY_FINALIZED", message)

    def admit(self, origin: Origin, parent_ids: list[str], count: int = 1) -> None:
        """Refuse what would pass a limit. It is asked before a model is, and again after."""
        self.require_open()
        parents, limits = [*map(self.vertex, parent_ids)], self.config
        if count > self.room:
            raise ToolError(
                "TOO_MANY_BRANCHES",
                f"{count} more would pass max_vertices ({limits.max_vertices}). Prune first.",
            )
        if origin == "refined":
            if self.times_refined(parents[0]) >= limits.max_refinements:
                raise ToolError(
                    "MAX_ITERATIONS_REACHED",
                    f"{parents[0].id} has had its max_refinements ({limits.max_refinements}).",
                )
        elif any(parent.depth >= limits.max_depth for parent in parents):
            message = f"That would pass max_depth ({limits.max_depth}). Refine or finalize."
            raise ToolError("MAX_DEPTH_REACHED", message)

    def add(
        self, content: str, origin: Origin, parent_ids: list[str], confidence: float | None
    ) -> Vertex:
        """It becomes active in place of its parents."""
        self.admit(origin, parent_ids)
        parents = [*map(self.vertex, parent_ids)]
        self.made += 1
        vertex = Vertex(
            id=f"vertex-{self.made}",
            content=content,
            type=origin,
            depth=max((parent.depth + (origin != "refined") for parent in parents), default=0),
            parents=parent_ids,
            confidence=confidence,
        )
        if origin == "refined":
            vertex.original = parents[0].original or parents[0].id
            self.refinements[vertex.original] = self.times_refined(vertex) + 1
        self.vertices[vertex.id] = vertex
        self._activate([*(id for id in self.active_ids if id not in parent_ids), vertex.id])
        return vertex

    def times_refined(self, vertex: Vertex) -> int:
        return self.refinements.get(vertex.original or vertex.id, 0)

    def prune(self, threshold: float) -> int:
        """Remove what scored too low, bar the root. Its children go to its parents."""
        self.require_open()
        scored = [v for v in self.vertices.values() if v.parents and v.score is not None]
        weak = [vertex for vertex in scored if _merit(vertex) < threshold]
        for gone in weak:
            del self.vertices[gone.id]
            for child in self.vertices.values():
                if gone.id in child.parents:
                    heirs = [id for id in [*child.parents, *gone.parents] if id != gone.id]
                    child.parents = [*dict.fromkeys(heirs)]
        # If every active vertex has gone, the search goes on from the leaves that are left.
        inner = {id for vertex in self.vertices.values() for id in vertex.parents}
        active = [id for id in self.active_ids if id in self.vertices]
        self._activate(active or [id for id in self.vertices if id not in inner])
        return len(weak)

    def best(self) -> list[Vertex]:
        """The active vertices, by score or else confidence. A tie goes to the newest."""
        return sorted(map(self.vertex, reversed(self.active_ids)), key=_merit, reverse=True)

    def edges(self) -> list[Edge]:
        return [
            Edge(source=parent, target=vertex.id, type=_EDGES[vertex.type])
            for vertex in self.vertices.values()
            for parent in vertex.parents
        ]

    def mermaid(self) -> str:
        labels = {id: f"{id} {cut(vertex.content, 80)}" for id, vertex in self.vertices.items()}
        return flowchart("TD", labels, [(e.source, e.target, e.type) for e in self.edges()])

    def _activate(self, ids: list[str]) -> None:
        self.active_ids = ids
        kept = {vertex.id for vertex in self.best()[: self.config.max_active_vertices]}
        self.active_ids = [id for id in ids if id in kept]


def _merit(vertex: Vertex) -> float:
    return vertex.score if vertex.score is not None else vertex.confidence or 0
