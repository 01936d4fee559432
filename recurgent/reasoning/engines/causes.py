"""Structural causal models: interventions and counterfactuals, computed exactly."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from ...errors import UsageError
from .equations import Equation
from .graphs import Graph, Sign
from .inference import ROW_LIMIT, Factor, TooDense, Work, marginals
from .probability import require_probabilities

Values = Mapping[str, float]


class Model:
    """`{name: {"parents": [...], "p": table}}` or `{name: {"parents": [...], "equation": "..."}}`.

    A table is P(name = 1), nested by the parents' values in order. A variable with neither has no
    numbers, and nor has whatever depends on it, unless it is set or observed.
    """

    def __init__(self, variables: Mapping[str, Mapping[str, Any]]) -> None:
        self._mechanisms = {
            name: _Mechanism(name, spec, variables) for name, spec in variables.items()
        }
        links: dict[tuple[str, str], Sign] = {
            (parent, name): "dependency"
            for name, mechanism in self._mechanisms.items()
            for parent in mechanism.parents
        }
        self.graph = Graph(variables, links)
        self._work = Work()
        #: The values that each variable with numbers can take, left alone.
        self.domains = self._domains({}, {})
        for parent, name in links:
            if name in self.domains:
                self.graph.links[parent, name] = self._mechanisms[name].sign(parent, self.domains)

    def has_table(self, name: str) -> bool:
        return self._mechanisms[name].table is not None

    def expectations(self, do: Values | None = None) -> dict[str, float]:
        """The mean of each variable with numbers, once the arrows into those in `do` are cut."""
        return self.counterfactual({}, do or {})

    def counterfactual(self, evidence: Values, do: Values) -> dict[str, float]:
        """What would be expected had `do` been set, in a case where `evidence` was seen.

        A table does not say what a case would have done with other parents. Each case is taken
        to have one uniform draw, and the variable is 1 if that is under the table's entry.
        """
        for name in {*evidence, *do} - self._mechanisms.keys():
            raise UsageError(f"The model has no variable `{name}`.")
        self._work = Work()
        given = {k: v for k, v in evidence.items() if self._mechanisms[k].is_free}
        actual = self._domains(given, {}) if evidence else {}
        for name in evidence.keys() - actual.keys():
            raise UsageError(f"`{name}` has no numbers, so what is seen of it cannot be weighed.")
        supposed = self._domains(given, do)
        changed = {*do, *(effect for cause in do for effect in self.graph.distances(cause))}
        past = self.graph.ancestors(evidence)
        # Two worlds share all that the change does not reach: that is the abduction.
        twins = {name: (name, name in changed) for name in supposed}
        factual = {name: self._factual(name, actual, evidence, name in given) for name in past}
        factors = {
            name: Factor((twins[name],), {(supposed[name][0],): 1})
            if name in do or name in given
            else self._supposed(name, twins, actual if name in past else None, supposed)
            for name in supposed
            if name in changed or name not in past
        }

        def solved(names: Iterable[str], work: Work) -> dict[Hashable, dict[float, float]]:
            needed = sorted(self.graph.ancestors(names) & factors.keys())
            if found := marginals([*factual.values(), *map(factors.__getitem__, needed)], work):
                return found
            raise UsageError("By the model, that evidence is impossible.")

        try:
            found = solved(supposed, Work(share=0.2)) if supposed else {}
        except TooDense:
            # Effects tie their causes together, so each alone may be easy where all are not.
            found = {}
            for name in reversed(supposed):
                found |= {} if twins[name] in found else solved([name], self._work)
        return {
            name: math.fsum(value * chance for value, chance in found[twins[name]].items())
            for name in self._mechanisms
            if name in supposed
        }

    def _domains(self, given: Values, do: Values) -> dict[str, list[float]]:
        domains: dict[str, list[float]] = {}
        for name in self.graph.order:
            mechanism = self._mechanisms[name]
            if name in do or name in given:
                domains[name] = [float(do[name] if name in do else given[name])]
            elif mechanism.has_numbers and all(parent in domains for parent in mechanism.parents):
                rows = self._rows([domains[parent] for parent in mechanism.parents], name)
                domains[name] = sorted({value for row in rows for value in mechanism(row)})
        return domains

    def _factual(self, name: str, domains: Any, evidence: Values, is_given: bool) -> Factor:
        if is_given:
            return Factor(((name, False),), {(float(evidence[name]),): 1})
        mechanism = self._mechanisms[name]
        rows = {
            (*row, value): chance
            for row in self._rows([domains[parent] for parent in mechanism.parents], name)
            for value, chance in mechanism(row).items()
            if chance and math.isclose(value, evidence.get(name, value), abs_tol=1e-12)
        }
        return Factor(tuple((each, False) for each in (*mechanism.parents, name)), rows)

    def _supposed(self, name: str, twins: Any, actual: Any, supposed: Any) -> Factor:
        """A variable's factor after the change. With `actual`, the evidence depends on it too."""
        mechanism, parents = self._mechanisms[name], self._mechanisms[name].parents
        columns = {twins[parent]: supposed[parent] for parent in parents}
        is_coupled = actual is not None and mechanism.table is not None
        if is_coupled:
            columns |= {(each, False): actual[each] for each in (*parents, name)}
        rows: dict[tuple[float, ...], float] = {}
        for row in self._rows([*columns.values()], name):
            at = dict(zip(columns, row, strict=True))
            chances = mechanism(tuple(at[twins[parent]] for parent in parents))
            if is_coupled:
                before = mechanism(tuple(at[parent, False] for parent in parents))[1]
                chances = _coupled(before, at[name, False], chances[1])
            rows |= {(*row, value): chance for value, chance in chances.items() if chance}
        return Factor((*columns, twins[name]), rows)

    def _rows(self, domains: list[list[float]], name: str) -> Iterator[tuple[float, ...]]:
        if (count := math.prod(map(len, domains))) > ROW_LIMIT:
            raise UsageError(
                f"The parents of `{name}` have too many combinations: the limit is {ROW_LIMIT:,}. "
                "Split it into steps."
            )
        self._work.spend(count * self._mechanisms[name].row_cost)
        return itertools.product(*domains)


def _coupled(before: float, seen: float, after: float) -> dict[float, float]:
    """The chances under `after`, for a draw that gave `seen` under `before`."""
    low, high = (0, before) if seen else (before, 1)
    one = min(max((after - low) / (high - low), 0), 1) if high > low else after
    return {0.0: 1 - one, 1.0: one}


class _Mechanism:
    """How one variable depends on its parents: by a table, by an equation, or by neither."""

    def __init__(self, name: str, spec: Mapping[str, Any], known: Mapping[str, Any]) -> None:
        self.name, self.parents = name, [*spec.get("parents", ())]
        self.table, text = spec.get("p"), spec.get("equation")
        if not self.parents and isinstance(self.table, list) and len(self.table) == 1:
            [self.table] = self.table  # As some tools write a lone number.
        for parent in self.parents:
            if parent not in known or self.parents.count(parent) > 1:
                raise UsageError(f"The parent `{parent}` of `{name}` is unknown, or named twice.")
        if self.table is not None and text is not None:
            raise UsageError(f"`{name}` takes `p` or `equation`, not both.")
        self.equation = None if text is None else Equation(str(text))
        #: About how many rows of inference could be computed in the time of one of its own.
        self.row_cost = 3 + len(str(text or "")) // 5
        self.has_numbers = self.table is not None or self.equation is not None
        self.is_free = not (self.has_numbers or self.parents)
        if self.equation:
            self.equation.require_names(self.parents, f"the parents of `{name}`")
        elif self.table is not None:
            self._check_table()

    def __call__(self, row: tuple[float, ...]) -> dict[float, float]:
        """The chance of each value, given the parents'."""
        if self.equation:
            return {self.equation(dict(zip(self.parents, row, strict=True))): 1}
        entry: Any = self.table
        for parent, value in zip(self.parents, row, strict=True):
            if value not in (0, 1):
                raise UsageError(
                    f"The table of `{self.name}` needs `{parent}` as 0 or 1, not {value:g}."
                )
            entry = entry[int(value)]
        return {0.0: 1 - entry, 1.0: entry}

    def sign(self, parent: str, domains: Mapping[str, list[float]]) -> Sign:
        """Whether raising the parent never lowers, or never raises, what is expected."""
        at, moves = self.parents.index(parent), set()
        others = [[0.0] if each == parent else domains[each] for each in self.parents]
        for row in itertools.product(*others):
            chances = (self((*row[:at], value, *row[at + 1 :])) for value in domains[parent])
            means = [sum(value * chance for value, chance in each.items()) for each in chances]
            moves |= {
                after > before for before, after in itertools.pairwise(means) if after != before
            }
            if len(moves) > 1:
                break
        return "positive" if moves == {True} else "negative" if moves == {False} else "dependency"

    def _check_table(self) -> None:
        level = [self.table]
        for parent in self.parents:
            if not all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in level):
                raise UsageError(
                    f"The table of `{self.name}` needs a pair for `{parent}` being 0 and 1, as in "
                    "[0.1, 0.8] for one parent and [[0.1, 0.2], [0.7, 0.9]] for two."
                )
            level = [half for entry in level for half in entry or ()]
        try:
            require_probabilities(*level)
        except UsageError as error:
            raise UsageError(f"In the table of `{self.name}`: {error}") from None
