"""`recurgent think`."""

from __future__ import annotations

from typing import Annotated

import typer

from ..errors import ContractViolationError
from ..notices import inert
from . import options
from .tool import piped


@options.with_settings("model", "budget", "debug")
def think(
    problem: Annotated[str, typer.Argument(help="What to solve; - reads standard input.")],
    mode: Annotated[
        str, typer.Option(help="linear, tree, divergent, reflection, backtracking, graph or auto.")
    ] = "auto",
    check: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="Your verifier, which is given each answer."),
    ] = None,
    as_json: options.Json = False,
    *,
    settings: options.Chosen,
) -> None:
    """Reason about a problem, and show the steps and the answer."""
    from ..reasoning import solve

    verifier = options.imported(check) if check else None
    with options.serving("think", settings):
        solution = solve(piped() if problem == "-" else problem, mode, verifier)
    if as_json:
        print(solution.model_dump_json(indent=2))
    else:
        print(inert(f"{solution.tree()}\n\n{solution.basis}"))
        cost = f"{solution.mode} mode, {solution.model_calls} model requests"
        print(f"{cost}. See `recurgent log show {solution.trace_id}`.")
    if solution.answer is None:
        raise ContractViolationError(f"None of the answers passed {check}.")
    if not as_json:
        print(inert(f"\n{solution.answer}"))
