"""`recurgent programs ...`."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..notices import inert
from . import checking, options, terminal

if TYPE_CHECKING:
    from ..admin.catalog import Listing

app = typer.Typer(help="List, review, check and undo the stored programs.", no_args_is_help=True)

Role = Annotated[str, typer.Argument(help="A role, or a typed agent's class name.")]
AnyRole = Annotated[str | None, typer.Argument(help="A role; all of them if left out.")]
AnyMethod = Annotated[str | None, typer.Argument(help="A method; all of them if left out.")]
Id = Annotated[str | None, typer.Option("--id", help="One of several programs, as `list` shows.")]


@app.command("list")
def list_programs(role: AnyRole = None, store: options.Store = None) -> None:
    """List the programs, with the arguments and the state that each serves."""
    rows = []
    for listing in _find(store, role):
        key, stored = listing.method_store.key, listing.stored
        notes = [f"needs {', '.join(stored.needs)}"] if stored.needs else []
        notes += ["only for its first arguments"] * bool(stored.only_for)
        notes += ["edited"] * stored.is_edited
        known = confirmed.kinds if (confirmed := stored.entry.current.confirmed) else {}
        arguments = ", ".join(
            [
                *(" | ".join(known.get(str(index), "_")) for index in range(key.positional)),
                *(f"{name}={' | '.join(known.get(name, ()))}" for name in key.keywords),
            ]
        )
        call = f"{listing.title}({arguments})"
        version = str(len(stored.entry.earlier) + 1)
        rows.append([call, stored.program.id[:8], version, "; ".join(notes)])
    if rows:
        terminal.table(["program", "id", "version", "notes"], rows)
    else:
        print(f"No programs are stored in {options.store_at(store).folder.where('')}")


@app.command()
def show(role: Role, method: AnyMethod = None, id: Id = None, store: options.Store = None) -> None:
    """Print programs, each under the path where it can be edited."""
    for listing in _find(store, role, method, id):
        terminal.code(f"# {listing.path}\n{listing.stored.program.code}")


@app.command()
def diff(role: Role, method: AnyMethod = None, id: Id = None, store: options.Store = None) -> None:
    """Show how programs differ from their previous versions."""
    for listing in _find(store, role, method, id):
        if earlier := listing.stored.entry.earlier:
            old = (earlier[-1].code or "").splitlines()
            new = listing.stored.program.code.splitlines()
            lines = difflib.unified_diff(old, new, "previous", listing.path, lineterm="")
            terminal.code("\n".join(lines), "diff")
        else:
            print(inert(f"{listing.title} has only one version."))


@app.command()
def rollback(role: Role, method: str, id: Id = None, store: options.Store = None) -> None:
    """Go back to a program's previous version. The current one stays among its versions."""
    found = [each for each in _find(store, role, method, id) if each.stored.entry.earlier]
    if not found:
        raise UsageError(f"{role}.{method} has no earlier version.")
    if len(found) > 1:
        ids = ", ".join(each.stored.program.id[:8] for each in found)
        raise UsageError(f"{role}.{method} has several programs. Choose one with --id: {ids}.")
    found[0].method_store.roll_back(found[0].stored.entry.slot)
    print(inert(f"Rolled back {found[0].path}"))


@app.command()
def forget(role: Role, method: AnyMethod = None, store: options.Store = None) -> None:
    """Delete programs, with their versions, taught examples and recorded calls."""
    from ..admin import catalog

    for method_store in catalog.method_stores(options.store_at(store), role, method):
        title = f"{catalog.label(method_store)}.{method_store.key.method}"
        method_store.forget()
        print(inert(f"Forgot {title}"))


app.command()(checking.check)


def _find(
    folder: str | None, role: str | None, method: str | None = None, id: str | None = None
) -> list[Listing]:
    from ..admin import catalog

    found = catalog.listings(catalog.method_stores(options.store_at(folder), role, method))
    chosen = [listing for listing in found if listing.stored.program.id.startswith(id or "")]
    if id and not chosen:
        raise UsageError(f"No program has the id {id}. See `recurgent programs list`.")
    return chosen
