"""Makes a taught example of a logged call, with the agent's class or with the store alone."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from ..admin.declarations import Loaded, agents_for
from ..errors import UsageError
from ..programs import value_text
from ..programs.method_store import MethodStore
from ..programs.records import Example
from ..programs.store import Store
from ..programs.trash import Trash
from ..programs.value_writing import unmarked
from ..runtime import masking, storing
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.functions.operations import require_small
from ..sandbox.shared.wire import Codec, Tree, WireError
from ..signatures import outlines
from ..signatures.declaration import RESERVED
from ..signatures.validation import Expectation, Mismatch
from ..storage.secret_names import of_result
from . import logged_calls, logged_methods, wording
from .logged_calls import refusal
from .reading import Entry
from .stored_types import StoredTypes

_WITH_CLASS = "Name its class with --agent MODULE:CLASS"


class Teaching:
    """One logged call on its way into a store. Only the store is at hand, not the class."""

    def __init__(self, entry: Entry, store: Store) -> None:
        self.entry, self.store, self.example = entry, store, logged_calls.as_example(entry)
        self.method: str = entry["method"]
        self.method_store = self._method_store()
        self._types = StoredTypes(json.loads(self.method_store.key.contract))
        logged_calls.require_certain(entry, self._types)

    def annotation(self, key: str | None = None) -> Any:
        """What is declared for an entry of the state, or else for the result."""
        return Any if key else self._types.returns(Codec())

    def parse(self, text: str) -> Tree:
        """A value in Python's spelling. Raises ValueError."""
        return value_text.tree(text, self._classes(), [*self.example.places.values()])

    def teach(self, returns: Tree, state: dict[str, list[Tree]], trash: Trash) -> str:
        """Write the example, and give its file. What it replaces goes to the trash."""
        self.method_store.require_whole()
        self._require_state(state)
        example = self._checked(dataclasses.replace(self.example, returns=returns, state=state))
        require_small(example)
        if self._holds_secret(example):
            raise UsageError(
                "An example gets committed, so it may hold no secret, as its result, its state or "
                "its arguments do. For a secret, teach a placeholder such as '<password>'."
            )
        example, unfit = logged_methods.placed(self.method_store, example)
        if unfit:
            raise refusal(self.entry, f"it does not fit the method as it is now ({unfit})")
        return self.method_store.teach(example, trash)

    def _method_store(self) -> MethodStore:
        entry, place = self.entry, self.store.folder.where("")
        if entry.get("error_type") == "usage" and not entry["program_id"]:
            raise refusal(
                entry,
                "it failed before any program ran, perhaps for its arguments",
                f"{_WITH_CLASS}, to have them checked.",
            )
        found = logged_methods.method_stores(self.store, entry, self.example)
        if len(found) == 1:
            return found[0]
        if self.store.damaged:
            raise UsageError("\n".join(self.store.damaged))
        cause = f"{place} has {'several methods that match' if found else 'no program for'} it"
        way = f"{_WITH_CLASS}." if "class_name" in entry else logged_calls.OTHER_WAYS
        raise refusal(entry, cause, f"{way} --store names another store.")

    def _classes(self) -> list[str]:
        return self._types.classes

    def _names_on_host(self) -> set[str]:
        return {*self.method_store.record.owner.get("on_host", ())}

    def _require_state(self, state: dict[str, list[Tree]]) -> None:
        keys, may_read_more = logged_methods.state_read(self.store, self.method_store, self.entry)
        lacking = sorted(keys - RESERVED - self._names_on_host() - state.keys())
        if lacking or (may_read_more and not state):
            named = ", ".join(f"`{key}`" for key in lacking) or "keys that its code does not name"
            key = lacking[0] if lacking else "NAME"
            raise refusal(
                self.entry,
                f"its program reads the state ({named}), which the log does not have",
                f"Give each entry as it was before the call, with --state {key}=VALUE, "
                f"or with --unset {key} if there was none.",
            )

    def _checked(self, example: Example) -> Example:
        """The example with its result converted, as `1.10` is to a declared Decimal."""
        codec = Codec()
        expectation = Expectation(self._types.returns(codec), name=of_result(self.method))
        try:
            converted = codec.pack(expectation.check(codec.unpack(example.returns)))
        except (Mismatch, WireError) as error:
            raise UsageError(f"{self.method} could never return that: {error}") from None
        # A record stays as it was given, since only its class knows its fields' types.
        if '"$": "record"' in json.dumps([converted, example.returns]):
            return example
        return dataclasses.replace(example, returns=converted)

    def _holds_secret(self, example: Example) -> bool:
        programs = [stored.program for stored in self.method_store.programs()]
        return any(masking.shows_secret(self.method, example, each) for each in [None, *programs])


class TeachingWithClass(Teaching):
    """The class checks the values, and says where a method belongs that has no files yet."""

    def __init__(self, entry: Entry, loaded: Loaded, settings: dict[str, Any]) -> None:
        name, is_logged_role = entry.get("class_name", ""), logged_methods.is_logged_role
        roles = [(kind, kind._declaration.role) for kind in loaded.classes]
        roles += [(type(agent), agent._internals.role) for agent in loaded.instances]
        kinds = [kind for kind, _ in roles if name and kind._declaration.name == name]
        kinds += [kind for kind, role in roles if role and is_logged_role(role, entry)]
        kinds = [kind for kind in kinds if kind._declaration.function in ("", entry["method"])]
        if not kinds:
            maker = f"the class {wording.one_line(name)}" if name else "an agent with no class"
            raise refusal(
                entry, f"it was made by {maker}", "Give that to --agent, or leave it out."
            )
        agents = agents_for(kinds[0], loaded, settings)
        self._internals = max(agents, key=lambda each: is_logged_role(each.role, entry))
        if not self._internals.settings.store:
            raise refusal(entry, "its agent keeps no programs", "Name a store with --store.")
        super().__init__(entry, self._internals.store)

    def annotation(self, key: str | None = None) -> Any:
        if key:
            return self._internals.declaration.field_types.get(key, Any)
        returns = self._internals.contract(self.method).returns
        return returns.spec if returns else Any

    def _method_store(self) -> MethodStore:
        internals = self._internals
        declared = internals.declaration.methods.get(self.method)
        if (declared and declared.is_judge) or self.method in self._names_on_host():
            raise logged_calls.without_program(self.entry)
        contract = internals.contract(self.method)  # This shows its classes to the codec.
        logged_calls.require_certain(self.entry, StoredTypes(json.loads(contract.text)))
        try:
            unpack = internals.codec.unpack_outside_call
            args = tuple(unpack(self.example.args))
            kwargs = {key: unpack(tree) for key, tree in self.example.kwargs.items()}
            bound: BoundCall = Call(internals, self.method).run(BoundCall, args, kwargs)
        except (WireError, UsageError) as error:
            raise refusal(self.entry, str(error).removesuffix(".")) from None
        self.example = Example(*bound.packed, None)
        # An agent may have been given a role, a purpose or a deliverable that its class lacks.
        match logged_methods.method_stores(self.store, self.entry, self.example):
            case [found] if _own_terms(found) not in (None, _own_terms(bound.method_store)):
                return found
        return bound.method_store

    def _classes(self) -> list[str]:
        in_state = outlines.classes_in(self._internals.declaration.field_types.values())
        declared = self._internals.contract(self.method).classes
        return [*map(outlines.definition, [*declared, *in_state])]

    def _names_on_host(self) -> set[str]:
        return {*self._internals.declaration.on_host, *self._internals.declaration.computed}

    def _checked(self, example: Example) -> Example:
        internals, codec = self._internals, self._internals.codec

        def value(tree: Tree) -> Any:
            # Without its mark, a record that a person wrote is built and checked by its class.
            return codec.unpack_outside_call(unmarked(tree))

        try:
            returns = codec.pack(internals.contract(self.method).check(value(example.returns)))
        except (Mismatch, WireError) as error:
            raise UsageError(f"{self.method} could never return that: {error}") from None
        try:
            state = {
                key: [codec.pack(internals.declaration.admit(key, value(tree))) for tree in held]
                for key, held in example.state.items()
            }
        except ValueError as error:
            raise UsageError(f"That cannot be the state: {error}") from None
        return dataclasses.replace(example, returns=returns, state=state)

    def _holds_secret(self, example: Example) -> bool:
        is_storable = Call(self._internals, self.method).run(storing.is_storable, None, example)
        return not is_storable or super()._holds_secret(example)


def _own_terms(method_store: MethodStore) -> tuple[Any, ...] | None:
    """What an agent was given beside its class, or None if there is nothing."""
    contract = json.loads(method_store.key.contract)
    has_own_role = method_store.record.owner.get("file") == ""
    terms = (
        has_own_role and method_store.key.role,
        contract.get("purpose"),
        contract.get("deliverable"),
    )
    return terms if any(terms) else None
