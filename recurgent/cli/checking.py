"""`recurgent programs check` and `recurgent programs build`."""

from __future__ import annotations

import os
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..notices import inert
from . import options

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..admin.checking.checks import Verdict
    from ..admin.declarations import Loaded

_MODULE = "A module, a package or a file, or one class or function as MODULE:NAME."


@options.with_settings("store", "frozen", "frozen_code", "no_asks", *options.GRANTS)
def check(
    role: Annotated[str | None, typer.Argument(help="A role; all of them if left out.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE", help=f"Import and check its classes. {_MODULE}"),
    ] = None,
    *,
    settings: options.Chosen,
) -> None:
    """Check that each method can run under these settings, with no model. Exits with 1 if not."""
    from ..admin.checking import checks, store_checks
    from ..runtime.llm import models

    if agent and role:
        raise UsageError(
            f"Give either the role {role!r} or --agent. Each module needs an --agent of its own."
        )
    if agent:
        with models.withheld():
            modules = [*map(_agents_of, agent)]
        counts = _show(checks.check_modules(modules, settings))
        print(f"{counts['ok']} ok, {counts['FAIL']} failing")
        raise typer.Exit(bool(counts["FAIL"]))
    store = options.store_at(settings.get("store"))
    try:
        counts = _show(store_checks.check_store(store, role, settings))
    except UsageError as error:
        if role and names_a_module(role):
            error.add_note(f"To check the classes of that module, use --agent {role}")
        raise
    print(inert(f"{counts['ok']} ok, {counts['FAIL']} failing, in {store.folder.where('')}"))
    print(
        "No class was imported. --agent MODULE compares the rest: types, state, tools and settings."
    )
    raise typer.Exit(bool(counts["FAIL"]))


@options.with_settings("model", "budget", "store", "no_asks", *options.GRANTS)
def build(
    module: Annotated[str, typer.Argument(help=_MODULE)], *, settings: options.Chosen
) -> None:
    """Write what a module's declarations lack, from their examples. Exits with 1 if any is left."""
    from ..admin import building

    building.require_unfrozen()
    results = [*building.build(_agents_of(module), settings)]
    for status, title, requests, detail in results:
        spent = f" ({_requests(requests)})" if requests else ""
        print(inert(f"{status:<10}  {title}{spent}{detail and ': '}{detail}"))
    counts = Counter(each.status for each in results)
    spent = _requests(sum(each.requests for each in results))
    print(", ".join([*(f"{count} {status}" for status, count in counts.items()), spent]))
    raise typer.Exit(bool(counts["failed"] or counts["waiting"]))


def _agents_of(target: str) -> Loaded:
    from ..admin import declarations

    loaded = declarations.load(target)
    if not loaded.in_use:
        raise UsageError(
            f"{target} has no subclass of Agent and no @recurgent.function. "
            "Name the module that defines one."
        )
    return loaded


def _show(verdicts: Iterable[Verdict]) -> Counter[str]:
    """Print each verdict once, and count them by status."""
    shown: list[Verdict] = []
    for each in verdicts:
        is_said = not each.title and any(each.detail in earlier.detail for earlier in shown)
        if not (is_said or each in shown):
            shown.append(each)
            print(inert(f"{each.status:<4}  {each.title}{each.title and ': '}{each.detail}"))
    if titles := dict.fromkeys(each.title for each in shown if each.lacks_examples):
        print(inert(f"These methods have no example: {', '.join(titles)}"))
    return Counter(each.status for each in shown)


def names_a_module(text: str) -> bool:
    path = text.partition(":")[0].removesuffix(".py").replace(".", "/")
    return any(os.path.exists(f"{top}{path}{end}") for top in ("", "src/") for end in (".py", "/"))


def _requests(count: int) -> str:
    return f"{count} request{'s' * (count != 1)}"
