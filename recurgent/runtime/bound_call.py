"""A call's arguments, checked and packed, and the shelf of the programs that may serve them."""

from __future__ import annotations

from typing import Any

from ..errors import UsageError
from ..programs import records
from ..programs.method_store import StoredProgram
from ..sandbox.shared.wire import Tree, WireError
from .call import ABSENT, Call

NAME_LIMIT = 200


class Outdated(Exception):
    """The file of the program that was started has changed."""


class BoundCall:
    _unconfirmed: StoredProgram | None = None

    def __init__(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        assert call.method is not None
        self.call, self.internals, self.method = call, call.internals, call.method
        if not 0 < len(self.method) <= NAME_LIMIT:
            raise UsageError(f"A method's name has 1 to {NAME_LIMIT} characters.")
        self.contract = self.internals.contract(self.method)
        self.args, self.kwargs = args, kwargs = self.contract.bind(args, kwargs)
        self.packed: tuple[list[Tree], dict[str, Tree]] = (
            [*map(self._pack, range(len(args)), args)],
            {name: self._pack(name, value) for name, value in kwargs.items()} if kwargs else {},
        )
        self.shape = len(args), tuple(sorted(kwargs)) if kwargs else ()
        self.method_store = self.internals.method_store(self.method, self.shape)

    def find(self) -> StoredProgram | None:
        """The stored program that serves this agent's state and these arguments."""
        return self._choose(self.method_store.programs())

    def find_quickly(self) -> StoredProgram | None:
        """The same, but a program in frequent use is taken on trust until `confirm`."""
        stored = self._choose(self.method_store.recently_kept())
        self._unconfirmed = stored if stored and stored.is_warm else None
        return self._unconfirmed or self.find()

    def confirm(self) -> None:
        stored, self._unconfirmed = self._unconfirmed, None
        if stored and not self.method_store.is_current(stored):
            stored.is_warm = False
            raise Outdated

    def _choose(self, candidates: list[StoredProgram]) -> StoredProgram | None:
        for stored in candidates:
            for key in stored.needs:
                if self.call.peek(self.internals, key) is ABSENT:
                    break
            else:
                if not stored.only_for or stored.only_for == self.pins(stored.only_for):
                    return stored
        return None

    def pins(self, slots: Any) -> dict[str, str]:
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
