"""A call's arguments, checked and packed, and the shelf of the programs that may serve them."""

from __future__ import annotations

from typing import Any

from ..errors import UsageError
from ..sandbox.wire import Tree, WireError
from . import records
from .call import ABSENT, Call
from .shelf import Kept

NAME_LIMIT = 200


class Outdated(Exception):
    """The file of the program that was started has changed."""


class Task:
    _unconfirmed: Kept | None = None

    def __init__(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        assert call.method is not None
        self.call, self.core, self.method = call, call.core, call.method
        if not 0 < len(self.method) <= NAME_LIMIT:
            raise UsageError(f"A method's name has 1 to {NAME_LIMIT} characters.")
        self.contract = self.core.contract(self.method)
        self.args, self.kwargs = args, kwargs = self.contract.bind(args, kwargs)
        self.packed: tuple[list[Tree], dict[str, Tree]] = (
            [*map(self._pack, range(len(args)), args)],
            {name: self._pack(name, value) for name, value in kwargs.items()} if kwargs else {},
        )
        self.shape = len(args), tuple(sorted(kwargs)) if kwargs else ()
        self.shelf = self.core.shelf(self.method, self.shape)

    def find(self) -> Kept | None:
        """The stored program that serves this agent's state and these arguments."""
        return self._choose(self.shelf.kept())

    def find_quickly(self) -> Kept | None:
        """The same, but a program in frequent use is taken on trust until `confirm`."""
        kept = self._choose(self.shelf.recently_kept())
        self._unconfirmed = kept if kept and kept.is_warm else None
        return self._unconfirmed or self.find()

    def confirm(self) -> None:
        kept, self._unconfirmed = self._unconfirmed, None
        if kept and not self.shelf.is_current(kept):
            kept.is_warm = False
            raise Outdated

    def _choose(self, candidates: list[Kept]) -> Kept | None:
        for kept in candidates:
            for key in kept.needs:
                if self.call.peek(self.core, key) is ABSENT:
                    break
            else:
                if not kept.only_for or kept.only_for == self.pins(kept.only_for):
                    return kept
        return None

    def pins(self, slots: Any) -> dict[str, str]:
        args, kwargs = self.packed
        trees = kwargs | {str(index): tree for index, tree in enumerate(args)}
        return {str(slot): records.pin(trees.get(str(slot))) for slot in slots}

    def _pack(self, slot: int | str, value: Any) -> Tree:
        try:
            return self.core.codec.pack(value)
        except WireError as error:
            declared = self.contract.declared
            names = [*declared.signature.parameters] if declared else []
            if isinstance(slot, int):
                slot = names[slot] if slot < len(names) else f"args[{slot}]"
            raise UsageError(
                f"The argument `{slot}` of {self.method}() cannot be passed: {error}."
            ) from None
