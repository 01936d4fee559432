"""Passing a value of numpy, pandas, polars or Arrow lets the program import that library.

That holds for the arguments, the state and the annotations of a method. The store keeps the
libraries with the program, so that it also runs on a call that has no such value.
"""

from __future__ import annotations

import contextlib
import sys
import typing
from collections.abc import Iterable
from typing import Any

from ...errors import DeniedError
from ...programs.method_store import StoredProgram
from ...programs.program import Program
from ...sandbox.backends.automatic import is_wasm
from ...sandbox.backends.base import Profile
from ...sandbox.shared import data, data_trees, record_types
from ...sandbox.shared.data_values import as_plain, libraries_in
from ...sandbox.shared.grants import Grants, compiled
from ...sandbox.shared.wire import WireError
from ...signatures.outlines import classes_in
from ..bound_call import BoundCall
from ..internals import AgentInternals


class NotLoadable(DeniedError):
    """A worker is locked down without a library that a value for it needs. The next one is not."""


def passed(bound: BoundCall) -> set[str]:
    """The libraries that this call, and the earlier ones of its method, let a program import."""
    codec = bound.internals.codec
    found = codec.importable.setdefault(bound.method, set())
    if not sys.modules.keys().isdisjoint(data.ALIASES):
        state = bound.call.transaction.snapshot(bound.internals)
        found |= data_trees.libraries(bound.packed) | libraries_in(state.values())
        found |= _in_annotations(_annotations(bound))
    for stored in bound.method_store.programs():
        found |= of_stored(stored)
    codec.libraries |= found
    if found and is_wasm(bound.internals.settings.sandbox):
        found.clear()  # The program then gets numpy's scalars as plain numbers.
    return found


def require_supported(bound: BoundCall) -> None:
    """Raise if the call takes or must give a frame or an array that its sandbox cannot hold."""
    if is_wasm(bound.internals.settings.sandbox):
        needed = data_trees.libraries(bound.packed, of_scalars=False)
        if needed := needed | _in_annotations(_annotations(bound)):
            raise compiled(max(needed))


def of_stored(stored: StoredProgram) -> set[str]:
    confirmed = stored.entry.current.confirmed
    return data.ALIASES.keys() & (confirmed.libraries if confirmed else ())


def unconfirmed(stored: StoredProgram, trees: Any) -> set[str]:
    """The libraries with a frame or an array in the trees that the program was never written for.

    An annotation such as `Any` does not tell, and neither does a place that has been empty so far.
    """
    known = Grants(imports=(*of_stored(stored),))
    found = data_trees.libraries(trees, of_scalars=False)
    return {library for library in found if not known.allows_import(library)}


def unconfirmed_entry(bound: BoundCall, stored: StoredProgram, state: dict[str, Any]) -> str | None:
    """As `unconfirmed`, for the entries that the user has set and that the program reads."""
    if sys.modules.keys().isdisjoint(data.ALIASES) or bound.call.example_run:
        return None
    for key in (stored.program.state_read & state.keys()) - bound.internals.made_by_programs:
        if libraries_in([state[key]]) - of_stored(stored):
            with contextlib.suppress(WireError):
                if unconfirmed(stored, bound.internals.codec.pack(state[key])):
                    return f"self.{key}"
    return None


def may_import(bound: BoundCall, package: str) -> bool:
    known = bound.internals.codec.importable.get(bound.method, ())
    return (
        bound.internals.grants.allows_import(package)
        or Grants(imports=(*known,)).allows_import(package)
        or Grants(imports=(*passed(bound),)).allows_import(package)
    )


def note_state(bound: BoundCall, program: Program) -> None:
    """Before a program first runs, find what its worker must load to be given the state."""
    internals, codec = bound.internals, bound.internals.codec
    if program.id not in codec.surveyed and not sys.modules.keys().isdisjoint(data.ALIASES):
        codec.surveyed.add(program.id)
        state = bound.call.transaction.snapshot(internals)
        keys = state.keys() if program.reads_any_state else program.state_read & state.keys()
        codec.libraries |= libraries_in(state[key] for key in keys)
        # What host code returns arrives too late to choose another worker.
        tools = (internals.host_tools[n].call for n in program.free_names & {*internals.host_tools})
        members = map(internals.declaration.on_host.get, program.names_on_self)
        codec.libraries |= _in_annotations(map(_returns, [*tools, *filter(None, members)]))


def loading(internals: AgentInternals) -> Profile:
    """The profile of a worker that can also load the libraries of the agent's values."""
    profile = internals.profile
    imports = tuple(sorted({*profile.grants.imports, *internals.codec.libraries}))
    return profile._replace(grants=profile.grants._replace(imports=imports))


def as_written_for(bound: BoundCall, trees: Any) -> Any:
    """A program that was written without numpy gets plain numbers, as numpy's would overflow."""
    codec = bound.internals.codec
    if "numpy" not in codec.libraries:
        return trees
    attempt, programs = bound.call.attempt, bound.method_store.recent_programs()
    own = [] if attempt.number else [each for each in programs if each.program is attempt.program]
    found = set() if own else codec.importable.get(bound.method, set())
    known = Grants(imports=(*found.union(*map(of_stored, own or programs)),))
    return trees if known.allows_import("numpy") else data_trees.with_plain_numbers(trees)


def from_host_code(profile: Profile, value: Any) -> Any:
    """A tool's result. It has lists in place of arrays where the worker cannot load numpy."""
    is_lost = "numpy" in sys.modules and not profile.grants.allows_import("numpy")
    return as_plain(value, ["numpy"]) if is_lost and libraries_in([value]) == {"numpy"} else value


def require_loadable(profile: Profile, internals: AgentInternals, request: str, reply: Any) -> None:
    """Raise NotLoadable if the reply to a worker's request needs a library that it lacks."""
    # One package lets a worker read all that are installed. Earlier calls may be from a pickle.
    if profile.grants.imports or not (internals.codec.libraries or request == "recent_calls"):
        return
    if missing := sorted(data_trees.libraries(reply)):
        internals.codec.libraries.update(missing)
        raise NotLoadable(
            f"The program was to be given a value of {' and '.join(missing)} after it had acted, "
            f"and could not load it. Grant it with imports={missing!r}."
        )


def _annotations(bound: BoundCall) -> list[Any]:
    declaration, declared = bound.internals.declaration, bound.contract.declared
    specs = [each.spec for each in declared.expectations.values()] if declared else []
    specs += [*declaration.field_types.values(), bound.contract.deliverable]
    return specs + ([_returns(declared.function)] if declared else [])


def _returns(function: Any) -> Any:
    with contextlib.suppress(Exception):  # A real method's annotations need not be evaluable.
        return typing.get_type_hints(getattr(function, "__wrapped__", function)).get("return")


def _in_annotations(annotations: Iterable[Any]) -> set[str]:
    kinds = [*annotations]
    records = filter(record_types.is_record, classes_in(kinds))
    kinds += [field.annotation for kind in records for field in record_types.fields_of(kind)]
    for kind in kinds:
        kinds += filter(None, [typing.get_origin(kind) is not kind and typing.get_origin(kind)])
        kinds += typing.get_args(kind)
    found = (data.library_of(kind) for kind in kinds if isinstance(kind, type))
    return {*filter(None, found)}
