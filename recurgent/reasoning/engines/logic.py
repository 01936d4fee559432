"""Proofs and constraints, decided by z3."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import z3

from ...errors import UsageError
from . import statements
from .formulas import Node
from .translation import Domain, Translation

SECONDS = 10.0
STATEMENT_LIMIT = 1000

Verdict = Literal["proved", "refuted", "undetermined", "inconsistent", "unknown"]


@dataclass(frozen=True)
class Proof:
    """Whether a conclusion follows from its premises, and the grounds for saying so."""

    verdict: Verdict
    #: The indexes of premises that suffice for the verdict, of which none can be left out.
    premises_used: list[int] = field(default_factory=list)
    #: A case in which the premises hold and the conclusion does not.
    countermodel: dict[str, Any] | None = None


@dataclass(frozen=True)
class Solution:
    """Values that satisfy some constraints, or the constraints that conflict."""

    #: None if the time ran out.
    is_consistent: bool | None
    values: dict[str, Any] | None = None
    #: The indexes of constraints that cannot all hold, though any fewer of them can.
    conflict: list[int] = field(default_factory=list)


def prove(
    premises: Sequence[str | Node], conclusion: str | Node, seconds: float = SECONDS
) -> Proof:
    formulas = _formulas([*premises, conclusion])
    solver = _Solver(formulas, None, seconds)
    claim, everything = solver.terms.pop(), [*range(len(premises))]
    # Each question gets its share of the time, so that a hard one leaves some for the other.
    can_fail, countermodel = solver.check(everything, z3.Not(claim), share=0.5)
    can_hold, _ = solver.check(everything, claim, share=0.5 if can_fail is False else 1)
    if can_fail is False and can_hold is False:
        return Proof("inconsistent", solver.core(everything))
    if can_fail is False:
        return Proof("proved", solver.core(everything, z3.Not(claim)))
    if can_hold is False:
        return Proof("refuted", solver.core(everything, claim), countermodel)
    return Proof("undetermined" if can_fail and can_hold else "unknown", [], countermodel)


def solve(
    constraints: Sequence[str | Node], domains: Mapping[str, Domain], seconds: float = SECONDS
) -> Solution:
    solver = _Solver(_formulas(constraints), domains, seconds)
    everything = [*range(len(constraints))]
    holds, values = solver.check(everything)
    return Solution(holds, values, solver.core(everything) if holds is False else [])


def require_well_formed(formula: Node) -> None:
    """Refuse a number where something true or false is needed, and the reverse."""
    Translation([formula], None).formula(formula)


def problem_in(texts: Sequence[str]) -> str | None:
    """What is wrong with the first mistaken formula, if there is one. Prose is no mistake."""
    try:
        for formula in filter(None, statements.read(texts)):
            require_well_formed(formula)
    except UsageError as error:
        return str(error)
    return None


def _formulas(given: Sequence[str | Node]) -> list[Node]:
    if len(given) > STATEMENT_LIMIT:
        raise UsageError(f"A problem may have {STATEMENT_LIMIT:,} statements.")
    read = iter(statements.read([each for each in given if isinstance(each, str)]))
    found = []
    for each in given:
        if (formula := next(read) if isinstance(each, str) else each) is None:
            raise UsageError(f"{each[:200]!r} is neither a formula nor in a plain form.")
        found.append(formula)
    return found


class _Solver:
    """Asks z3 about subsets of some formulas, with one time limit for all its questions."""

    def __init__(
        self, formulas: list[Node], domains: Mapping[str, Domain] | None, seconds: float
    ) -> None:
        self._deadline = time.monotonic() + seconds
        self._translation = Translation(formulas, domains)
        self.terms = [*map(self._translation.formula, formulas)]

    def check(
        self, chosen: list[int], *extra: Any, share: float = 1
    ) -> tuple[bool | None, dict[str, Any] | None]:
        """Whether these can all hold, and how. None if that was not found out in time."""
        solver = self._run(chosen, extra, share)
        if solver is None or solver is False:
            return solver, None
        return True, self._translation.describe(solver.model())

    def core(self, chosen: list[int], *extra: Any) -> list[int]:
        """Drops all that a contradiction can do without, in ever smaller runs, as time allows."""
        for power in reversed(range(len(chosen).bit_length())):
            size, at = 2**power, 0
            while at < len(chosen):
                rest = chosen[:at] + chosen[at + size :]
                if self._run(rest, extra, share=0.25) is False:
                    chosen = rest
                else:
                    at += size
        return chosen

    def _run(self, chosen: list[int], extra: tuple[Any, ...], share: float) -> Any:
        """The solver if they can hold, False if they cannot, and None if it is not known."""
        milliseconds = int((self._deadline - time.monotonic()) * share * 1000)
        if milliseconds <= 0:
            return None
        solver = z3.Solver(ctx=self._translation.context)
        solver.set(timeout=milliseconds, ctrl_c=False)
        solver.add(z3.BoolVal(True, solver.ctx), *(self.terms[at] for at in chosen), *extra)
        answer = solver.check()
        return solver if answer == z3.sat else False if answer == z3.unsat else None
