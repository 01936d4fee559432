"""`recurgent teach`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import show
from ..signatures.words import value_of
from . import options
from .log import AllProjects, File

if TYPE_CHECKING:
    from ..logs.teaching import Teaching

# Text in these forms is meant as Python. A mistake in it must not be taught as a text.
_PYTHON = re.compile(
    r"""[\[{(].*|b?['"].*|[^\W\d][\w.]*\(.*|<\w+[.:].*>|[A-Z]\w+\.[A-Z_].*""", re.DOTALL
)


def teach(
    call_id: Annotated[str, typer.Argument(help="A call's id in the log, or its start.")],
    returns: Annotated[
        str, typer.Option(metavar="VALUE", help="The right result: JSON, a Python value, or text.")
    ],
    state: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An entry of the state before the call."),
    ] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An entry that the state lacked.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CLASS", help="Check the values against this class's types."),
    ] = None,
    file: File = None,
    store: options.Store = None,
    all_projects: AllProjects = False,
) -> None:
    """Make an example of a logged call, which its method's program must pass from now on.

    No model is asked. VALUE may be such as 12, Decimal('1.10'), Country.US or Item(name='tea').
    """
    from ..logs import logged_calls
    from ..logs.reading import Entries, Source
    from ..programs.trash import Trash

    source = file or Source.of({}, all_projects)
    if source is None:
        raise UsageError("Logging is off. Turn the `log` setting on, or name a log with --file.")
    teaching = _teaching(logged_calls.find(Entries(source), call_id), agent, store)
    entries: dict[str, list[Any]] = {name: [] for name in unset or ()}
    for each in state or ():
        name, equals, word = each.partition("=")
        if not (name and equals) or name in entries:
            raise UsageError(f"--state takes NAME=VALUE, once for each name, not {name!r}.")
        entries[name] = [_tree(word, teaching, name)]
    trash = Trash(teaching.method_store.folder)
    name = teaching.teach(_tree(returns, teaching), entries, trash)
    _show_file(teaching, name, {*entries})
    if trash.is_used:
        show(f"It replaces an earlier answer. {trash.way_back()}")
    module = (agent.rpartition(":")[0] or agent) if agent else "MODULE"
    is_declared = "header" in teaching.method_store.record.contract
    build = f"run `recurgent programs build {module}`, or " if is_declared else ""
    show(f"Next, {build}call the method. A program that fails the example is then repaired.")


def _show_file(teaching: Teaching, name: str, state: set[str]) -> None:
    folder, taught = teaching.method_store.folder, teaching.method_store.taught
    show(re.sub(r"\A# Recurgent examples.*\n", "", folder.read(name) or ""))
    show(f"The example is in {folder.where(name)}")
    written = (it.example.state for it in taught if it.file == name and it.example)
    if state.difference(*written):
        show("The rest of its state is added to that file once a program has read it.")


def _teaching(entry: dict[str, Any], agent: str | None, store: str | None) -> Teaching:
    from ..admin import declarations
    from ..logs.teaching import Teaching, TeachingWithClass

    if agent is None:
        return Teaching(entry, options.store_at(store))
    return TeachingWithClass(entry, declarations.load(agent), options.parsed(store=store))


def _tree(word: str, teaching: Teaching, key: str | None = None) -> Any:
    """The word as `recurgent call` reads it, unless it spells a value that has no literal."""
    from ..sandbox.shared.wire import Codec

    annotation = teaching.annotation(key)
    value = value_of(word, annotation)
    is_python = value == word and _PYTHON.fullmatch(word) and annotation not in (str, str | None)
    try:
        return teaching.parse(word) if is_python else Codec().pack(value)
    except ValueError as error:
        place = f"--state {key}" if key else "--returns"
        cause = str(error).removeprefix("line 1: ")
        raise UsageError(
            f"{place} is no value: {cause}. To give it as text, put it in double quotes too."
        ) from None
