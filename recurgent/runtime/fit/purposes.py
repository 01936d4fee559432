"""Purposes that differ only where they quote the call's arguments share their programs.

A program is stored under the purpose that it was written for, with that purpose's pattern: the
text with the arguments' places instead of their values, as in "Answer {0} in {language}".
"""

from __future__ import annotations

import json
import re

from ...programs import records
from ...programs.method_store import Key, MethodStore
from ...programs.program import Program
from ...storage.redaction import Redactor
from ..bound_call import BoundCall

_SHORTEST_TEXT, _LARGEST_NUMBER = 2, 1e100


def quoted(bound: BoundCall) -> dict[str, str]:
    """The text of each argument that the purpose quotes, by its index or keyword."""
    purpose, found = bound.contract.purpose or "", {}
    for slot, value in records.by_slot(bound.args, bound.kwargs).items() if purpose else ():
        is_text = isinstance(value, str) and _SHORTEST_TEXT <= len(value) <= len(purpose)
        # Python refuses to print a very long integer, which no purpose would quote anyway.
        is_number = type(value) in (int, float) and abs(value) < _LARGEST_NUMBER
        if (is_text or is_number) and _word(str(value)).search(purpose):
            found[slot] = str(value)
    return found


def pattern(bound: BoundCall) -> str:
    """The purpose without the arguments that it quotes, or "" if it quotes none."""
    if not (texts := quoted(bound)):
        return ""
    slots = {text: slot for slot, text in texts.items()}
    parts = _word(*sorted(slots, key=len, reverse=True)).split(bound.contract.purpose or "")
    parts[::2] = (re.sub("([{}])", r"\1\1", text) for text in parts[::2])
    parts[1::2] = (f"{{{slots[text]}}}" for text in parts[1::2])
    return Redactor().code("".join(parts))


def copied(bound: BoundCall, program: Program) -> list[str]:
    """The quoted arguments that the code has too, so that it may be right for no others."""
    return [
        slot for slot, text in quoted(bound).items() if _word(text, flags=re.I).search(program.code)
    ]


def share(bound: BoundCall) -> None:
    """Have a call with no programs of its own use those of a purpose with the same pattern."""
    own, run = bound.method_store, bound.call.example_run
    is_other = run is not None and run.method_store is not own
    if run and is_other and _without_purpose(run.method_store.key) == _without_purpose(own.key):
        # The examples of a shared program have arguments that this purpose does not quote.
        bound.method_store = run.method_store
        return
    if own.recent_programs() or own.taught or not (wanted := pattern(bound)):
        return
    for other in bound.internals.method_stores(bound.method, inherited=False):
        if _without_purpose(other.key) == _without_purpose(own.key):
            versions = (stored.entry.current for stored in other.programs())
            if any(it.confirmed and wanted in it.confirmed.purposes for it in versions):
                bound.method_store, bound.shared_purpose = other, wanted
                bound.internals.shared_stores[bound.method, bound.shape] = other
                return


def lock_owner(bound: BoundCall) -> MethodStore:
    """The same for all calls that could share a program, so that they have only one written."""
    key, wanted = bound.method_store.key, pattern(bound)
    if not wanted:
        return bound.method_store
    terms = json.loads(key.contract) | {"purpose": wanted}
    return bound.internals.store.method_store(key._replace(contract=json.dumps(terms)))


def _without_purpose(key: Key) -> Key:
    return key._replace(contract=json.dumps(json.loads(key.contract) | {"purpose": ""}))


def _word(*texts: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, texts))})(?!\w)", flags)
