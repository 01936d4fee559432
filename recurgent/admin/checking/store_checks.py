"""Checks a store without importing the project: by its records, and the source of its classes."""

from __future__ import annotations

import ast
import contextlib
import doctest
import functools
import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...errors import UsageError
from ...programs import value_reading
from ...programs.declarations import without_examples
from ...programs.method_store import MethodStore
from ...programs.program import Function
from ...programs.records import Example
from ...programs.store import Store
from ...runtime.agent import Agent
from ...runtime.internals import AgentInternals
from ...settings import Settings
from ...signatures import outlines
from ...signatures.contract import Contract
from ...storage.redaction import MASK
from .. import catalog
from ..catalog import Listing
from ..source_files import python_files
from . import example_runs, requirements
from .checks import Checker, Verdict, damage
from .class_source import Source, is_stub
from .requirements import BUILD
from .subject import Subject

_PRUNE = "`recurgent programs prune` removes what is left of it."
_NEEDS_AGENT = "so it needs --agent MODULE"


class Definition(NamedTuple):
    """A class statement, in its file."""

    source: Source
    node: ast.ClassDef

    @property
    def functions(self) -> dict[str, Function]:
        return {each.name: each for each in self.node.body if isinstance(each, Function)}

    @property
    def judges(self) -> set[str]:
        return {name for name, each in self.functions.items() if self.source.is_judge(each)}

    @property
    def inherits(self) -> bool:
        return not all(self.source.is_from_recurgent(base, "Agent") for base in self.node.bases)


def check_store(store: Store, role: str | None, overrides: dict[str, Any]) -> Iterator[Verdict]:
    """Check the programs of one role, or all."""
    settings, everything = Settings.resolve(overrides), store.method_stores()
    if not (everything or (settings.store and settings.store.is_dir())):
        where = settings.store or "all, because of store=False"
        yield Verdict(
            "FAIL", "", f"There is no store at {where}. Commit the store, or name it with --store."
        )
    faults = [*damage(store)]
    try:
        chosen = catalog.method_stores(store, role)
    except UsageError:
        yield from faults  # The role's only record may be among them.
        raise
    folders = tuple(
        store.folder.where(each.contents.stem.partition("/")[0]) + "/" for each in chosen
    )
    yield from (each for each in faults if role is None or each.detail.startswith(folders))
    if settings.project:  # `imports` may grant a module of the project's own.
        sys.path += [
            path for it in ("", "src") if (path := str(settings.project / it)) not in sys.path
        ]
    yield from _StoreCheck(settings, overrides, everything).verdicts(chosen)


def obstacle_to_use(
    store: Store, method_store: MethodStore, overrides: dict[str, Any]
) -> str | None:
    """Why these programs must not be put to use, as far as the store and the source can tell."""
    others = [
        each for each in store.method_stores() if each.contents.stem != method_store.contents.stem
    ]
    check = _StoreCheck(Settings.resolve(overrides), overrides, [*others, method_store])
    return check.obstacle_to_use(method_store)


class _StoreCheck:
    """Compares records with the source of their classes, and examines those that are in use."""

    def __init__(
        self, settings: Settings, overrides: dict[str, Any], everything: list[MethodStore]
    ) -> None:
        self._settings, self._overrides, self._checker = settings, overrides, Checker()
        self._source = functools.cache(Source)
        #: Where each record's class is defined: nowhere if it is gone, and None if that is unknown.
        self._classes = {
            each: self._definitions(each.record.owner, each.key.role) for each in everything
        }
        self._changes = {each: _change(each, self._classes[each]) for each in everything}
        self._latest = {*catalog.without_superseded(everything)}
        self._unused = {each: self._why_unused(each) for each in everything}

    def verdicts(self, chosen: list[MethodStore]) -> Iterator[Verdict]:
        for each in chosen:
            title = f"{catalog.label(each)}.{each.key.method}"
            if each.contents.faults:
                continue
            if why := self._unused[each]:
                yield Verdict("note", title, f"{why} {_PRUNE}")
            elif change := self._changes[each]:
                yield Verdict("FAIL", title, f"{change} since its program was written. {BUILD}")
            elif not (each.programs() or "header" in each.record.contract):
                yield Verdict("note", title, "it has examples, and no program yet.")
            else:
                yield from self._checker.verdicts(self._subject(each), each.key.method, [each])
        found = {each: self._classes[each] or [] for each in chosen}
        owners = {found[each][0]: each for each in chosen if len(found[each]) == 1}
        for definition, each in owners.items():
            yield from self._without_records(definition, each)

    def obstacle_to_use(self, method_store: MethodStore) -> str | None:
        if change := self._changes[method_store]:
            return f"{change} since it was written"
        subject = self._subject(method_store)
        subject.internals.use_instead(method_store)
        return example_runs.first_failure(subject, catalog.listings([method_store]))

    def _without_records(self, definition: Definition, some: MethodStore) -> Iterator[Verdict]:
        """The verdicts on a class's declared methods of which the store has nothing."""
        source, node = definition
        roles = {some.key.role, source.role(node)}
        stored = {
            each.key.method
            for each, found in self._classes.items()
            if "header" in each.record.contract
            and (each.key.role in roles or definition in (found or ()))
        }
        # The class may be only a base, whose heirs give a method its body.
        heirs = (
            Definition(source, it)
            for it in source.classes
            if node.name in map(ast.unparse, it.bases)
        )
        stored.update(name for heir in heirs for name in heir.functions)
        if any(each.entry.current.subclass for each in some.programs()):
            stored.update(some.record.owner.get("on_host", ()))
        for name in source.declared(node):
            if name in definition.judges:
                yield from self._checker.verdicts(self._subject(some), name, [])
            elif name not in stored:
                # An agent that is not frozen has the program written at its first call.
                yield Verdict(
                    "FAIL" if self._settings.frozen else "note",
                    f"{node.name}.{name}",
                    f"no program is stored for this declaration. {BUILD}",
                )

    def _definitions(self, owner: dict[str, Any], role: str) -> list[Definition] | None:
        name, file = owner.get("name"), owner.get("file")
        project, store = self._settings.project, self._settings.store
        if not (file and store) or file.startswith("<"):
            return None
        source = self._source((project or store).resolve().joinpath(file).resolve())
        if function := owner.get("function"):
            stubs = [node for node in source.stubs if node.name == function]
            if not stubs and (not source.tree or source.assigns(function)):
                return None
            return [Definition(source, source.as_class(it, role)) for it in stubs]
        if found := [Definition(source, node) for node in source.classes if node.name == name]:
            return found
        if found := [Definition(source, it) for it in source.classes if source.role(it) == role]:
            return found  # A class that is renamed keeps its programs.
        if source.path.exists() and (source.tree is None or source.assigns(str(name))):
            return None
        if project and (store.is_relative_to(project) or "store" not in self._overrides):
            sources = map(self._source, python_files(project))
            # A class that has moved keeps its programs.
            return [
                Definition(it, node)
                for it in sources
                for node in it.classes
                if node.name == name and node.bases
            ]
        return [] if source.tree else None

    def _why_unused(self, method_store: MethodStore) -> str | None:
        record, method = method_store.record, method_store.key.method
        found = self._classes[method_store]
        if found == []:
            function = record.owner.get("function")
            what = f"function {function}" if function else f"class {record.owner['name']}"
            return f"the {what} is gone from {record.owner['file']}."
        is_declared = "header" in record.contract
        if found and all(_has_lost(each, method, is_declared) for each in found):
            return "its class no longer declares it so."
        is_superseded = method_store not in self._latest
        if self._changes[method_store]:
            # No build renews an undeclared method, so any record that fits the class outdates it.
            is_superseded = any(
                not change and (other.key.method == method or not is_declared)
                for other, change in self._changes.items()
                if self._classes[other] == found and (other.programs() or other.contents.faults)
            )
        return "it is for an earlier declaration." if is_superseded else None

    def _subject(self, method_store: MethodStore) -> StoredSubject:
        """An agent that finds the role's programs without having the class that declared them."""
        key, record = method_store.key, method_store.record
        subject = StoredSubject(
            Agent(key.role, **self._overrides)._internals, method_store, self._classes[method_store]
        )

        def closeness(other: MethodStore) -> tuple[Any, ...]:
            is_same_class = other.record.owner.get("name") == record.owner.get("name")
            return other is method_store, not self._changes[other], is_same_class, other.age

        siblings = (
            each
            for each in self._classes
            if each.key.role == key.role and _purpose(each) == _purpose(method_store)
            if each is method_store or not self._unused[each]
        )
        # Where a method has several records, the last in this order wins.
        for each in sorted(siblings, key=closeness):
            subject.internals.contracts[each.key.method] = Contract.from_store(
                each.key.method, each.key.contract
            )
        return subject


class StoredSubject(Subject):
    """An agent of which only the records, and perhaps the source of its class, are at hand."""

    is_whole = False

    def __init__(
        self, production: AgentInternals, method_store: MethodStore, found: list[Definition] | None
    ) -> None:
        super().__init__(production)
        owner, self._found = method_store.record.owner, found or []
        self.label, self.on_host = catalog.label(method_store), {*owner.get("on_host", ())}
        for each in self._found:
            self.judges |= each.judges
            self.on_host -= each.source.declared(each.node).keys()
            self.on_host |= {
                name
                for name, node in each.functions.items()
                if not is_stub(node) and name[0] != "_"
            }
        self.may_have_other_judges = bool(owner) and (not found or any(it.inherits for it in found))
        self.internals.label = self.label
        # An example's values show neither a record's defaults nor the classes that they lack.
        classes = tuple(method_store.record.contract.get("classes", ()))
        for definition in value_reading.declared(classes).values():
            with contextlib.suppress(ValueError, TypeError):
                self.internals.codec.classes.unpack(definition.spec)
        for key, text in owner.get("defaults", {}).items():
            with contextlib.suppress(ValueError, SyntaxError):
                self.internals.state[key] = ast.literal_eval(text)

    def obstacle(self, listing: Listing) -> str | None:
        used = self.on_host & listing.stored.program.names_on_self
        # A tool's calls are never recorded, so only a taught example can reach one.
        if listing.method_store.taught or not listing.stored.entry.examples:
            used.update(requirements.unknown_names(self, listing))
        return f"skipped: it uses `{min(used)}`, {_NEEDS_AGENT}" if used else None

    def recorded(self, listing: Listing) -> list[Example]:
        before, now = self._docstring_examples(listing)
        return listing.stored.entry.examples if before <= now else []

    def left_out(self, listing: Listing) -> str | None:
        before, now = self._docstring_examples(listing)
        if obstacle := super().left_out(listing):
            return obstacle
        is_short = now != before or (now and not listing.stored.entry.examples)
        return (
            f"the store lacks some of its docstring's examples, {_NEEDS_AGENT}"
            if is_short
            else None
        )

    def has_examples(self, listing: Listing) -> bool:
        return bool(self._docstring_examples(listing)[1]) or super().has_examples(listing)

    def _docstring_examples(
        self, listing: Listing
    ) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
        """The examples in the record's docstring, and those in the class's as it is now."""
        before = _header(listing.method_store)
        now = next(
            filter(None, (each.functions.get(listing.method) for each in self._found)), before
        )
        return _examples_in(before), _examples_in(now)


def _examples_in(function: Function | None) -> set[tuple[str, str]]:
    with contextlib.suppress(ValueError):
        found = doctest.DocTestParser().get_examples(
            (function and ast.get_docstring(function)) or ""
        )
        return {(each.source, each.want) for each in found if not each.options.get(doctest.SKIP)}
    return set()


def _header(method_store: MethodStore) -> Function | None:
    text = method_store.record.contract.get("header", "")
    with contextlib.suppress(SyntaxError, ValueError):
        match ast.parse(text + " ..." * text.endswith(":")).body:
            case [ast.FunctionDef() as function]:
                return function
    return None


def _change(method_store: MethodStore, found: list[Definition] | None) -> str | None:
    """What differs between a record and its class, unless some definition of the class fits it."""
    changes = [_difference(method_store, each) for each in found or ()]
    return changes[0] if changes and all(changes) else None


def _difference(method_store: MethodStore, definition: Definition) -> str | None:
    (source, node), key = definition, method_store.key
    if source.role(node) not in (None, key.role) and MASK not in key.role:
        return f"the docstring of {node.name} has changed"
    now, before = source.declared(node).get(key.method), _header(method_store)
    if not (now and before):
        return None
    if change := source.signature_change(now, before):
        return change
    doc, contract = ast.get_docstring(now), method_store.record.contract
    with contextlib.suppress(SyntaxError):
        for stored in ast.parse("\n".join(contract.get("classes", ()))).body:
            if isinstance(stored, ast.ClassDef) and (change := source.fields_change(stored)):
                return change
    header = contract["header"].partition("\n")[0] + (f"\n{outlines.docstring(doc)}" if doc else "")
    present = key._replace(contract=json.dumps(contract | {"header": header}))
    is_same = without_examples(present) == without_examples(key) or MASK in contract["header"]
    return None if is_same or source.sets_docstrings else "its docstring has changed"


def _has_lost(definition: Definition, method: str, was_declared: bool) -> bool:
    """Whether the class has the method in another way than its record does, or no longer has it."""
    function = definition.functions.get(method)
    if function is None:
        assigned = {getattr(node, "id", "") for node in ast.walk(definition.node)}
        return was_declared and not (definition.inherits or method in assigned)
    return not (was_declared and is_stub(function)) or method in definition.judges


def _purpose(method_store: MethodStore) -> tuple[Any, Any]:
    contract = method_store.record.contract
    return contract.get("purpose"), contract.get("deliverable")
