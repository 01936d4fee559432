"""Finds what a program needs and production does not give it, without calling the program."""

from __future__ import annotations

import re
import sys

from ...errors import RecurgentError
from ...programs import program as programs
from ...runtime import execution
from ...runtime.agent import Agent
from ...runtime.attempts import RepairableError
from ...runtime.bound_call import BoundCall
from ...runtime.call import Call
from ...runtime.llm import models
from ...runtime.values import libraries
from ...sandbox.shared.objects import survey
from ...signatures.outlines import classes_in
from ..catalog import Listing
from .subject import Subject
from .uses import Uses

BUILD = "Run `recurgent programs build`."

_READS, _WRITES = {"open", ".read_text", ".read_bytes"}, {".write_text", ".write_bytes"}
_CONNECTS = {
    dot + name for name in ("urlopen", "HTTPConnection", "HTTPSConnection") for dot in ("", ".")
}


class Unmet(Exception):
    """Says what would stop a program in production."""


def require_own(subject: Subject, listing: Listing) -> None:
    """Raise Unmet for what the program itself needs, leaving aside the methods that it calls."""
    program, settings = listing.stored.program, subject.settings
    uses = Uses(program)
    if execution.uses_ask(program.code):
        if not settings.asks:
            raise Unmet(execution.ASK_IS_OFF)
        if settings.frozen is True:
            raise Unmet(str(models.frozen_error("it", is_program=True)))
    _require_imports(subject, uses, libraries.of_stored(listing.stored))
    if subject.is_whole:
        _require_grants(subject, uses)
        if names := unknown_names(subject, listing):
            raise Unmet(
                f"it uses `{names[0]}`, which no tool or class provides. Add it to `tools`, or "
                f"mend {listing.path}."
            )


def unknown_names(subject: Subject, listing: Listing) -> list[str]:
    """The names that the program uses, and that are neither a tool nor a class that it meets."""
    internals, confirmed = subject.internals, listing.stored.entry.current.confirmed
    kinds = [
        *internals.contract(listing.method).classes,
        *internals.declaration.field_types.values(),
    ]
    kinds += map(type, survey(internals.state.values()).objects.values())
    kinds += map(type, internals.state.values())
    known = {*internals.host_tools, *(kind.__name__ for kind in classes_in(kinds))}
    # The store names the classes of a declaration, and those of values with no annotation.
    definitions = "\n".join(listing.method_store.record.contract.get("classes", ()))
    known.update(re.findall(r"^class (\w+)", definitions, re.MULTILINE))
    known.update(
        kind for kinds in (confirmed.kinds.values() if confirmed else ()) for kind in kinds
    )
    return sorted(Uses(listing.stored.program).names - known)


def missing_state(subject: Subject, listing: Listing) -> list[str]:
    """The keys that the program needs, and that its class neither declares nor writes."""
    if not (subject.is_whole and subject.internals.declaration.name):
        return []  # Whoever makes the agent gives it its state.
    needed = {*listing.stored.needs, *Uses(listing.stored.program).state_required}
    return sorted(needed - subject.state_keys - subject.on_host - {*subject.methods})


def _require_imports(subject: Subject, uses: Uses, passed: set[str]) -> None:
    """Run the program's imports alone in the sandbox, which also shows that there is a sandbox."""
    packages = sorted(uses.program.imports - sys.stdlib_module_names)
    code = "\n".join(
        [*(f"import {name}" for name in packages), *uses.imports, "def imports(self): pass"]
    )
    own = subject.internals
    plain = own.spawn(Agent, own.role, own.settings.for_child({}))
    plain.codec.importable["imports"], plain.codec.libraries = passed, {*passed}
    try:
        program = programs.check(code, "imports")
        Call(plain, "imports").run(lambda call: execution.run(BoundCall(call, (), {}), program))
    except RepairableError as failure:
        raise Unmet(f"its imports fail: {str(failure.error).rpartition('`: ')[2]}") from None
    except RecurgentError as error:
        raise Unmet(str(error)) from None


def _require_grants(subject: Subject, uses: Uses) -> None:
    grants, called = subject.internals.grants, uses.called_names
    if subject.settings.sandbox == "inline":
        return
    if called & _WRITES and not grants.write:
        raise Unmet("it writes a file, and `write` grants none.")
    if called & _READS and not (grants.read or grants.write):
        raise Unmet("it opens a file, and neither `read` nor `write` grants one.")
    if called & _CONNECTS and not grants.hosts:
        raise Unmet("it makes a request, and `hosts` grants no host.")
