"""Finds the files of a store that belong to a logged call, without the class that made it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from ..admin import catalog
from ..programs import taught
from ..programs.method_store import MethodStore
from ..programs.records import Example
from ..programs.store import Store
from ..signatures.previews import cut
from ..storage.redaction import Redactor
from .reading import Entry


def method_stores(store: Store, entry: Entry, example: Example) -> list[MethodStore]:
    """Those that match the call best. More than one means that its line cannot tell them apart."""

    def has_role(each: MethodStore) -> bool:
        return is_logged_role(each.key.role, entry)

    def has_class(each: MethodStore) -> bool:
        return each.record.owner.get("name") == entry.get("class_name")

    def has_program(each: MethodStore) -> bool:
        return entry["program_id"] in _program_ids(each)

    def is_meant(each: MethodStore) -> bool:
        # A class may have been renamed or reworded since, or be a subclass. Its program then tells.
        if has_role(each):
            return has_class(each) or has_program(each)
        return "class_name" in entry and has_class(each) and has_program(each)

    everything = catalog.without_superseded(store.method_stores(method=entry["method"]))
    found = [*filter(is_meant, everything)]
    shape = len(example.args), tuple(sorted(example.kwargs))
    tests: list[Callable[[MethodStore], Any]] = [
        *(lambda each: not placed(each, example)[1], has_role, has_class, has_program),
        lambda each: each.key[2:4] == shape,
    ]
    for test in tests:
        found = [*filter(test, found)] or found
    return found


def is_logged_role(role: str, entry: Entry) -> bool:
    return entry["role"] in (cut(role, 500), cut(Redactor()(role), 500))


def _program_ids(method_store: MethodStore) -> set[str]:
    found = set()
    for stored in method_store.programs():
        versions = [stored.entry.current, *(old.version for old in method_store.earlier(stored))]
        found |= {stored.program.id, *(version.written for version in versions)}
    return found


def placed(method_store: MethodStore, example: Example) -> tuple[Example, str]:
    """The example in the shape that the method's files take, and why it does not fit, if so."""
    key, shape = method_store.key, (len(example.args), tuple(sorted(example.kwargs)))
    is_respelled = shape != key[2:4] and "header" not in method_store.record.contract
    for stored in method_store.programs() if is_respelled else ():
        # To its program, `mean(values=xs)` is the same call as `mean(xs)`.
        if (own := stored.program.respelling(shape, key[2:4])) is not None:
            given: dict[Any, Any] = dict(enumerate(example.args)) | example.kwargs
            args = [given[own[index]] for index in range(key.positional)]
            kwargs = {name: given[own[name]] for name in key.keywords}
            example = dataclasses.replace(example, args=args, kwargs=kwargs)
            break
    [written] = taught.read("", taught.as_file("", key, example)[1], key)
    return example, written.unfit


def state_read(store: Store, method_store: MethodStore, entry: Entry) -> tuple[set[str], bool]:
    """The keys that its program reads, also through other methods, and whether it may read more."""
    programs = [stored.program for stored in method_store.programs()]
    programs = [each for each in programs if each.id == entry["program_id"]] or programs
    called = {method_store.key.method}
    for program in programs:
        for name in {*program.source.called_on_self} - called:
            called.add(name)
            siblings = catalog.listings(store.method_stores(method_store.record.role, name))
            programs += [each.stored.program for each in siblings]
    keys = {key for program in programs for key in program.state_read}
    return keys - {"__dict__"}, any(program.reads_any_state for program in programs)
