"""What follows from a causal graph's arrows alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

import networkx as nx

from ...errors import UsageError
from .mermaid import flowchart

VARIABLE_LIMIT, LINK_LIMIT = 200, 1000

Sign = Literal["positive", "negative", "dependency"]


class Graph:
    """Variables, and links from causes to effects that have signs and form no cycle."""

    def __init__(self, variables: Iterable[str], links: Mapping[tuple[str, str], Sign]) -> None:
        self.links = dict(links)
        self._arrows: nx.DiGraph[str] = nx.DiGraph()
        self._arrows.add_nodes_from(variables)
        self._arrows.add_edges_from(links)
        self.variables = [*self._arrows]
        if not 0 < len(self.variables) <= VARIABLE_LIMIT or len(links) > LINK_LIMIT:
            raise UsageError(
                f"A graph has 1 to {VARIABLE_LIMIT} variables, and {LINK_LIMIT:,} links at most."
            )
        if not nx.is_directed_acyclic_graph(self._arrows):
            cycle = [edge[0] for edge in nx.find_cycle(self._arrows)]
            raise UsageError(
                f"The graph has a cycle: {' → '.join([*cycle, cycle[0]])}. To model feedback, "
                "give each moment its own variable, such as `price today` and `price tomorrow`."
            )
        #: Causes before their effects.
        self.order = [*nx.topological_sort(self._arrows)]
        self._reached: dict[tuple[str, str], set[str]] = {}
        self._ancestry: dict[str, set[str]] = {}
        for name in self.order:
            self._ancestry[name] = {name} | self.ancestors(self._arrows.predecessors(name))

    def ancestors(self, variables: Iterable[str]) -> set[str]:
        """The variables, and all their direct and indirect causes."""
        return set().union(*(self._ancestry[name] for name in variables))

    def distances(self, cause: str) -> dict[str, int]:
        """How many links away each of its effects is."""
        lengths = nx.single_source_shortest_path_length(self._arrows, cause)
        return {variable: length for variable, length in lengths.items() if length}

    def directions(self, pushes: Mapping[str, int]) -> dict[str, int]:
        """For variables pushed up (1), down (-1) or just changed (0): the same of each effect.

        It is 0 wherever paths disagree, or a link has no sign.
        """
        moved = dict(pushes)
        for effect in self.order:
            causes = [cause for cause in self._arrows.predecessors(effect) if cause in moved]
            if causes and effect not in pushes:
                signs = {moved[cause] * _SIGNS[self.links[cause, effect]] for cause in causes}
                moved[effect] = signs.pop() if len(signs) == 1 else 0
        return {variable: sign for variable, sign in moved.items() if variable not in pushes}

    def confounders(self, cause: str, effect: str) -> list[str]:
        """Common causes, each of which reaches either one without passing through the other."""
        if not (common := self._reaching(cause, avoiding=effect)):
            return []
        return sorted(common & self._reaching(effect, avoiding=cause))

    def _reaching(self, target: str, avoiding: str) -> set[str]:
        """The variables with a path to `target` that does not pass through `avoiding`."""
        if avoiding not in self._ancestry[target]:
            return self._ancestry[target] - {target}
        if (target, avoiding) not in self._reached:
            causes = {*self._arrows.predecessors(target)} - {avoiding}
            further = (self._reaching(cause, avoiding) for cause in causes)
            self._reached[target, avoiding] = causes.union(*further)
        return self._reached[target, avoiding]

    def adjustment_set(self, cause: str, effect: str) -> list[str] | None:
        """A minimal set that closes every back door. None if `effect` causes `cause` directly."""
        if effect not in self._ancestry[cause] and not self.confounders(cause, effect):
            return []  # No back door is open, so the costly search can be spared.
        past = self.ancestors([cause, effect])
        back_doors: nx.DiGraph[str] = nx.DiGraph()
        back_doors.add_nodes_from(name for name in self.variables if name in past)
        back_doors.add_edges_from((a, b) for a, b in self.links if a != cause and b in past)
        allowed = {name for name in past - {effect} if cause not in self._ancestry[name]}
        found = nx.find_minimal_d_separator(back_doors, {cause}, {effect}, restricted=allowed)
        return None if found is None else sorted(found)

    def mermaid(self) -> str:
        arrows = [(cause, effect, _LABELS[sign]) for (cause, effect), sign in self.links.items()]
        return flowchart("LR", {name: name for name in self.variables}, arrows)


_SIGNS = {"positive": 1, "negative": -1, "dependency": 0}
_LABELS = {"positive": "up", "negative": "down", "dependency": ""}
