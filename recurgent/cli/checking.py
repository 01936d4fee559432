"""`recurgent programs check`."""

from __future__ import annotations

import itertools
from typing import Annotated

import typer

from ..notices import inert
from . import options

AnyRole = Annotated[str | None, typer.Argument(help="A role; all of them if left out.")]


@options.with_settings("store", *options.GRANTS)
def check(
    role: AnyRole = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:CLASS", help="Check this class's docstrings as they are now."),
    ] = None,
    *,
    settings: options.Chosen,
) -> None:
    """Rerun all examples in the sandbox, with no model. Exits with 1 if any fails."""
    from ..admin import checks

    store = options.store_at(settings.get("store"))
    runs = [checks.check_class(options.agent_class(path), settings) for path in agent or ()]
    passed = failed = 0
    for verdict in itertools.chain(*runs or [checks.check_store(store, role, settings)]):
        print(inert(f"{'ok  ' if verdict.passed else 'FAIL'}  {verdict.title}: {verdict.detail}"))
        passed, failed = passed + verdict.passed, failed + (not verdict.passed)
    print(f"{passed} ok, {failed} failing, in {store.folder.where('')}")
    raise typer.Exit(bool(failed))
