"""`recurgent programs ...`."""

from __future__ import annotations

import contextlib
import difflib
import itertools
import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..notices import inert
from . import checking, options, terminal

if TYPE_CHECKING:
    from ..admin.catalog import Listing
    from ..programs.method_store import MethodStore
    from ..programs.trash import Trash
    from ..programs.versions import Waiting
    from ..storage.folders import Folder

app = typer.Typer(help="List, review, check and undo the stored programs.", no_args_is_help=True)

Role = Annotated[str, typer.Argument(help="A role, or a class, a function or its module by name.")]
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
        notes += ["approved"] if stored.is_approved else ["edited"] * stored.is_edited
        notes += ["for an earlier declaration"] * bool(stored.outdated)
        notes += ["a change waits"] * bool(listing.method_store.waiting())
        known = confirmed.kinds if (confirmed := stored.entry.current.confirmed) else {}
        arguments = ", ".join(
            [
                *(" | ".join(known.get(str(index), "_")) for index in range(key.positional)),
                *(f"{name}={' | '.join(known.get(name, ()))}" for name in key.keywords),
            ]
        )
        call = f"{listing.title}({arguments})"
        version = str(len(listing.method_store.earlier(stored)) + 1)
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
        if earlier := listing.method_store.earlier(listing.stored):
            _show_diff(earlier[-1].code, listing.stored.program.code, "previous", listing.path)
        else:
            print(inert(f"{listing.title} has only one version in this checkout."))


@app.command()
def pending(role: AnyRole = None, method: AnyMethod = None, store: options.Store = None) -> None:
    """Show each change that waits for approval as a diff, with the call that caused it."""
    from ..admin import catalog

    found = _method_stores(store, role, method)
    changes = [(each, waiting) for each in found if (waiting := each.waiting())]
    for method_store, waiting in changes:
        label, change = catalog.label(method_store), waiting.change
        beside = "" if change.replaces else ", to be kept beside the present program"
        print(inert(f"{label}.{change.terms.method} has a change that waits{beside}."))
        print(inert(f"Call: {change.call}\nCause: {change.cause}"))
        for each in method_store.taught:
            if each.example and each.digest not in change.passed:
                print(inert(f"It has not passed the taught example {each.call}."))
        _show_change(method_store, waiting)
        place = store or os.path.dirname(method_store.folder.where(""))
        is_found = not store and options.store_at(None).folder.where("") == place + os.sep
        words = shlex.join([label, change.terms.method, *([] if is_found else ["--store", place])])
        print(inert(f"Accept it with `recurgent programs approve {words}`, or `reject` it.\n"))
    if not changes:
        print("No change waits for approval.")


@app.command()
def approve(
    role: Role,
    method: AnyMethod = None,
    id: Id = None,
    keep: Annotated[
        bool,
        typer.Option(
            "--keep", help="Keep the program as it is, for the call that caused a change."
        ),
    ] = False,
    store: options.Store = None,
) -> None:
    """Mark programs as reviewed, or accept the change that waits for one.

    With a class or function as MODULE:NAME, keep a program for its declaration as it is now.
    """
    from ..admin import accepting, catalog, declarations, keeping

    if options.is_class_path(role):
        for each in keeping.keep(declarations.load(role), method, options.parsed(store=store)):
            each.method_store.approve(each.stored)
            print(inert(f"Approved {each.title} for its declaration as it is now"))
        return
    found = _find(store, role, method, id)
    if not found:
        raise UsageError(f"{role} has no usable program to approve.")
    with _trash(found[0].method_store.folder) as trash:
        for method_store in catalog.without_superseded([*{e.method_store: None for e in found}]):
            own = [each for each in found if each.method_store is method_store]
            if not id and (waiting := method_store.waiting()):
                title = own[0].title  # The change may be for another declaration.
                if not keep:
                    _show_change(method_store, waiting)
                given = options.store_at(store), method_store, waiting, keep, trash
                file = method_store.folder.where(
                    accepting.accept(*given, options.parsed(store=store))
                )
                print(inert(f"{'Kept' if keep else 'Accepted the change to'} {title}: {file}"))
                continue
            for each in own:
                if each.stored.is_approved:
                    print(inert(f"{each.title} is approved already, and no change waits."))
                else:
                    method_store.approve(each.stored)
                    print(inert(f"Approved {each.title}"))


@app.command()
def reject(role: Role, method: AnyMethod = None, store: options.Store = None) -> None:
    """Move the change that waits for a program to the trash. The program stays."""
    found = {
        e.method_store: e.title for e in _find(store, role, method) if e.method_store.waiting()
    }
    if not found:
        raise UsageError(f"No change to {role} waits for approval.")
    with _trash(next(iter(found)).folder) as trash:
        for method_store, title in found.items():
            method_store.reject(trash)
            print(inert(f"Rejected the change to {title}"))


@app.command()
def rollback(role: Role, method: str, id: Id = None, store: options.Store = None) -> None:
    """Go back to a program's previous version. The current one stays among its versions."""
    found = [e for e in _find(store, role, method, id) if e.method_store.earlier(e.stored)]
    if not found:
        raise UsageError(
            f"{role}.{method} has no earlier version in this checkout. Git may have one."
        )
    if len(found) > 1:
        ids = ", ".join(each.stored.program.id[:8] for each in found)
        raise UsageError(f"{role}.{method} has several programs. Choose one with --id: {ids}.")
    with _trash(found[0].method_store.folder) as trash:
        found[0].method_store.roll_back(found[0].stored.entry.slot, trash)
        print(inert(f"Rolled back {found[0].title}"))


@app.command()
def forget(role: Role, method: AnyMethod = None, store: options.Store = None) -> None:
    """Move programs to the trash, with their versions, taught examples and recorded calls."""
    from ..admin import catalog

    found = _method_stores(store, role, method)
    with _trash((found[0] if found else options.store_at(store)).folder) as trash:
        for method_store in found:
            title = f"{catalog.label(method_store)}.{method_store.key.method}"
            method_store.forget(trash)
            print(inert(f"Forgot {title}"))


@app.command()
def prune(
    module: Annotated[str, typer.Argument(help="A module or a package, by its name or its path.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    store: options.Store = None,
) -> None:
    """Move to the trash the programs of a module's classes that no declaration uses any more."""
    from ..admin import catalog, declarations, pruning

    if options.is_class_path(module):
        raise UsageError(f"Give the whole module, as in {module.partition(':')[0]}.")
    found = [*pruning.unused(declarations.load(module), options.parsed(store=store))]
    for folder, group in itertools.groupby(found, lambda each: each.method_store.folder):
        with _trash(folder) as trash:
            for method_store, stored in group:
                title = f"{catalog.label(method_store)}.{method_store.key.method}"
                file = folder.where(stored.file if stored else f"{method_store.contents.stem}.*")
                if not dry_run:
                    method_store.forget(trash, stored.entry.slot if stored else None)
                print(inert(f"{'Would prune' if dry_run else 'Pruned'} {title}: {file}"))
    if not found:
        print("Nothing to prune.")


@app.command()
def restore(
    id: Annotated[str | None, typer.Argument(help="An entry; without one, list them all.")] = None,
    store: options.Store = None,
) -> None:
    """Bring back from the trash what a command has deleted."""
    from ..programs import trash

    folder = options.store_at(store).folder
    if id:
        with _trash(folder) as displaced:
            for name in trash.restore(folder, id, displaced):
                print(inert(f"Restored {folder.where(name)}"))
    elif entries := trash.contents(folder):
        terminal.table(["id", "files"], ([id, " ".join(names)] for id, names in entries.items()))
    else:
        print("The trash is empty.")


app.command()(checking.check)
app.command()(checking.build)


@contextlib.contextmanager
def _trash(folder: Folder) -> Iterator[Trash]:
    """The trash of one command, which then says how to get its files back."""
    from ..programs.trash import Trash

    trash = Trash(folder)
    try:
        yield trash
    finally:
        if trash.is_used:
            print(inert(trash.way_back()))


def _show_change(method_store: MethodStore, waiting: Waiting) -> None:
    contents = method_store.contents
    old = contents.in_slot(waiting.change.replaces) or contents.programs[-1]
    where = contents.source.where
    _show_diff(old.program.code, waiting.code, where(old.file), where(waiting.file))


def _show_diff(old: str, new: str, old_name: str, new_name: str) -> None:
    lines = difflib.unified_diff(
        old.splitlines(), new.splitlines(), old_name, new_name, lineterm=""
    )
    terminal.code("\n".join(lines), "diff")


def _method_stores(folder: str | None, role: str | None, method: str | None) -> list[MethodStore]:
    """A role may be MODULE:CLASS or MODULE:FUNCTION, whose own settings then name the store."""
    from ..admin import catalog, declarations

    if not (role and options.is_class_path(role) and checking.names_a_module(role)):
        return catalog.method_stores(options.store_at(folder), role, method)
    loaded = declarations.load(role)
    agent = declarations.agent_for(loaded.classes[0], loaded, options.parsed(store=folder))
    return [each for each in catalog.method_stores_of(agent) if method in (None, each.key.method)]


def _find(
    folder: str | None, role: str | None, method: str | None = None, id: str | None = None
) -> list[Listing]:
    from ..admin import catalog

    found = catalog.listings(_method_stores(folder, role, method))
    chosen = [listing for listing in found if listing.stored.program.id.startswith(id or "")]
    if id and not chosen:
        raise UsageError(f"No program has the id {id}. See `recurgent programs list`.")
    return chosen
