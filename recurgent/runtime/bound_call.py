"""Binds a call's arguments to its method, and finds the stored program that fits them."""

from __future__ import annotations

from typing import Any

from ..errors import FrozenError, UsageError
from ..programs import records
from ..programs.method_store import StoredProgram
from ..sandbox.shared.wire import Tree, WireError
from .call import Call
from .transaction import ABSENT

#: A call's positional and keyword arguments, as wire trees.
Packed = tuple[list[Tree], dict[str, Tree]]


class BoundCall:
    """A call with its arguments checked and packed, and the store of programs for their shape."""

    def __init__(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        assert call.method is not None
        self.call, self.internals, self.method = call, call.internals, call.method
        self.contract = self.internals.contract(self.method)
        if self.contract.declared:
            args, kwargs = self.contract.bind(args, kwargs)
        self.args, self.kwargs = args, kwargs
        self.packed: Packed = (
            [*map(self._pack, range(len(args)), args)],
            {name: self._pack(name, value) for name, value in kwargs.items()} if kwargs else {},
        )
        self.shape = len(args), tuple(sorted(kwargs)) if kwargs else ()
        self.method_store = self.internals.method_store(self.method, self.shape)

    def find(self, other_than: StoredProgram | None = None) -> StoredProgram | None:
        """The stored program that serves this agent's state and these arguments."""
        stored = self._first_fit(self.method_store.recent_programs())
        if other_than or not (stored and self.method_store.is_current(stored)):
            stored = self._first_fit(self.method_store.programs())
        is_excluded = stored and other_than and stored.program.id == other_than.program.id
        return None if is_excluded else stored

    def _first_fit(self, programs: list[StoredProgram]) -> StoredProgram | None:
        for stored in programs:
            for key in stored.needs:
                if self.call.transaction.peek(self.internals, key) is ABSENT:
                    break
            else:
                if not stored.only_for or stored.only_for == self.pins(stored.only_for):
                    return stored
        return None

    def frozen_error(self) -> FrozenError:
        """Says why no stored program serves this call."""
        near = self.method_store.programs()
        if near and near[-1].only_for:
            reason = "its stored program ignores an argument, and was written for another value"
        elif near:
            reason = f"its stored program needs the state {', '.join(near[-1].needs)}"
        else:
            store = self.internals.store.folder.where("") or "the store"
            reason = f"{store} has no usable program for these arguments and this declaration"
        message = f"{self.call.title} is frozen, and {reason}. Run it once without `frozen`."
        return FrozenError(message)

    def pins(self, slots: Any) -> dict[str, str]:
        """Digests of these arguments, which tie a program that ignores them to their values."""
        args, kwargs = self.packed
        trees = kwargs | {str(index): tree for index, tree in enumerate(args)}
        return {str(slot): records.pin(trees.get(str(slot))) for slot in slots}

    def _pack(self, slot: int | str, value: Any) -> Tree:
        try:
            return self.internals.codec.pack(value)
        except WireError as error:
            declared = self.contract.declared
            names = [*declared.signature.parameters] if declared else []
            if isinstance(slot, int):
                slot = names[slot] if slot < len(names) else f"args[{slot}]"
            raise UsageError(
                f"The argument `{slot}` of {self.method}() cannot be passed: {error}."
            ) from None
