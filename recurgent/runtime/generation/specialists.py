"""The project's other roles that a new program might delegate to, so that it reuses their work."""

from __future__ import annotations

import contextlib
import json
import re
import textwrap
from collections import Counter

from ...errors import UsageError
from ...programs import failures
from ...programs.index import Heading, folders_of
from ...programs.method_store import MethodStore, StoredProgram
from ...programs.program import function_name
from ...programs.records import Key
from ...signatures.previews import cut
from .. import extensions
from ..bound_call import BoundCall
from .samples.types_only import type_text

_ROLES_SHOWN, _METHODS_SHOWN, _RECORDS_READ = 5, 5, 5000
# A program must spell a role and its terms exactly, so one that is too long to show is left out.
_LONGEST_TERMS = 1200
_ROOM_OF_CODE, _LONGEST_CODE, _ROOM = 2500, 600, 5000
_HEADING = (
    "# These objects have methods already. If this method needs to delegate and one of them fits,\n"
    "# make it exactly as shown, and call it with the same kinds of arguments."
)

#: A role, with the `Key.contract` that holds its purpose and deliverable.
Specialist = tuple[str, str]


def outline(bound: BoundCall) -> str:
    found = _stored(bound)
    past = [*extensions.load().past_calls(bound.internals.settings)] if found else []
    former_children = {it.role for it in past if it.caller == bound.internals.masked_role}
    fared = Counter((it.role, it.method, it.has_succeeded) for it in past)
    results = {(it.role, it.method): it.result for it in past[::-1] if it.has_succeeded}
    sections, room = list[str](), _ROOM_OF_CODE
    for specialist in _most_like(bound, found, former_children):
        lines, pattern = list[str](), ""
        for heading in found[specialist][:_METHODS_SHOWN]:
            method_store = bound.internals.store.method_store(heading.key, hint=heading.stem)
            for stored in method_store.recent_programs()[-1:]:
                code = _code(bound, stored, heading.key, min(room, _LONGEST_CODE))
                if (own := heading.key[:2]) in results and code.endswith(": ..."):
                    code += f"  # It last returned {cut(type_text(results[own]), 200)}"
                lines += [f"# {_record(method_store, fared)}", code]
                room, pattern = room - len(code), pattern or _pattern(stored, heading.key)
        try:
            constructor = _constructor(*specialist, pattern)
        except ValueError:  # A damaged record concerns only its own role.
            continue
        section = f"{constructor}\n" + textwrap.indent("\n".join(lines), "    ")
        if lines and len("".join(sections) + section) < _ROOM:
            sections.append(section)
    return "\n\n".join([_HEADING, *sections]) if sections else ""


def _stored(bound: BoundCall) -> dict[Specialist, list[Heading]]:
    """The records of each role that a program can make, which a typed agent's is not."""
    internals, index = bound.internals, bound.internals.store.index
    own = folders_of(internals.stored_role, internals.origin(bound.method))
    busy = {call.internals.stored_role for call in bound.call.lineage()}
    found: dict[Specialist, list[Heading]] = {}
    for stem in index.stems({*index.folder.subfolders()} - {*own})[:_RECORDS_READ]:
        with contextlib.suppress(UsageError):  # A file of a newer format concerns its own role.
            if isinstance(heading := index.heading(stem), Heading) and not heading.owner:
                role, contract = heading.key.role, heading.key.contract
                if role not in busy and len(role) + len(contract) <= _LONGEST_TERMS:
                    found.setdefault((role, contract), []).append(heading)
    return found


def _most_like(
    bound: BoundCall, found: dict[Specialist, list[Heading]], former_children: set[str]
) -> list[Specialist]:
    given = [it[:1000] for it in (*bound.args, *bound.kwargs.values()) if isinstance(it, str)]
    terms = [bound.internals.role, bound.method, bound.contract.purpose, bound.contract.header]

    def text_of(specialist: Specialist) -> str:
        (role, contract), methods = specialist, (it.key.method for it in found[specialist])
        return " ".join([role, json.loads(contract).get("purpose", ""), *methods])

    task = " ".join(filter(None, [*terms, *given]))
    like = extensions.load().most_like(task, [*found], text_of) if found else []
    chosen = [*dict.fromkeys([*(it for it in found if it[0] in former_children), *like])]
    return chosen[:_ROLES_SHOWN]


def _constructor(role: str, contract: str, pattern: str) -> str:
    terms, given = json.loads(contract), [repr(role)]
    if "purpose" in terms:
        given.append(f"purpose=f{pattern!r}" if pattern else f"purpose={terms['purpose']!r}")
    if text := terms.get("deliverable"):
        given.append(f"deliverable={json.loads(text) if text[0] == '{' else text}")
    return "\n".join([*terms.get("classes", ()), f"Agent.for_({', '.join(given)})"])


def _code(bound: BoundCall, stored: StoredProgram, key: Key, room: int) -> str:
    """The code shows what it returns, but may quote data that only its own model should see."""
    code = stored.program.code.rstrip()
    is_own_model = stored.entry.current.model == bound.internals.model
    if is_own_model and stored.program.function and len(code) <= room and not stored.only_for:
        return code
    parameters = ["self", *_names(stored, key), *(f"{keyword}=..." for keyword in key.keywords)]
    return f"def {function_name(key.method)}({', '.join(parameters)}): ..."


def _names(stored: StoredProgram, key: Key) -> list[str]:
    named = {slot: name for slot, (name, _) in stored.program.places(key[2:4]).items()}
    return [named.get(at, f"argument_{at}") for at in range(key.positional)]


def _pattern(stored: StoredProgram, key: Key) -> str:
    """For a purpose that quoted its call's arguments: the text of an f-string that names them."""
    known, names = stored.entry.current.confirmed, dict(enumerate(_names(stored, key)))
    pattern = known.purposes[0] if known and known.purposes else ""
    return re.sub(r"(?<={)\d+(?=})", lambda it: names.get(int(it[0]), it[0]), pattern)


def _record(method_store: MethodStore, fared: Counter[tuple[str, str, bool]]) -> str:
    succeeded, failed = (fared[*method_store.key[:2], outcome] for outcome in (True, False))
    facts = [
        f"{succeeded} of {succeeded + failed} recent calls succeeded."
        if succeeded or failed
        else "It has no recent calls.",
        "Its last failure was not repaired." * bool(failures.load(method_store)),
        "A person has checked it." * method_store.is_protected,
    ]
    return " ".join(filter(None, facts))
