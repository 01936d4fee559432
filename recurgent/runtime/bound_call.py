"""Binds a call's arguments to its method, and to the store of programs for their shape."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from ..errors import UsageError
from ..programs import records
from ..programs.program import Slot
from ..sandbox.shared.channel import FRAME_LIMIT, FrameTooLarge
from ..sandbox.shared.sizes import least_size
from ..sandbox.shared.wire import Tree, WireError
from . import masking
from .call import Call
from .transaction import ABSENT

#: A call's positional and keyword arguments, as wire trees.
Packed = tuple[list[Tree], dict[str, Tree]]


class BoundCall:
    """A call with its arguments checked and packed, and the store of programs for their shape."""

    #: If its programs are those of another purpose: the pattern that the two have in common.
    shared_purpose = ""

    def __init__(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        assert call.method is not None
        self.call, self.internals, self.method = call, call.internals, call.method
        self.contract = self.internals.contract(self.method)
        #: The arguments as the caller placed them, and before a check has made copies.
        self.given = args, kwargs
        if self.contract.declared:
            args, kwargs = self.contract.bind(args, kwargs)
        self.shape = len(args), tuple(sorted(kwargs)) if kwargs else ()
        self.method_store = self.internals.method_store(self.method, self.shape)
        contents = self.method_store.contents
        if not (contents.programs or contents.taught or self.contract.declared):
            args, kwargs = self._respelled(args, kwargs)
        self.args, self.kwargs = args, kwargs
        self.packed: Packed = (
            [*map(self._pack, range(len(args)), args)],
            {name: self._pack(name, value) for name, value in kwargs.items()} if kwargs else {},
        )

    @property
    def places(self) -> dict[str, Tree]:
        """The packed arguments, by index or keyword."""
        return records.by_slot(*self.packed)

    def packed_as_given(self) -> Packed:
        """The packed arguments as the caller placed them, without a declaration's defaults."""
        (args, kwargs), (given_args, given_kwargs) = self.packed, self.given
        if kwargs.keys() == given_kwargs.keys() and len(args) == len(given_args):
            return self.packed
        if self.contract.declared and not given_kwargs:
            return args[: len(given_args)], {}
        trees: dict[Any, Tree] = dict(enumerate(args)) | kwargs
        if declared := self.contract.declared:
            trees = dict(zip(declared.signature.parameters, args, strict=False)) | trees
        else:
            given_shape = len(given_args), tuple(sorted(given_kwargs))
            spelling = self.internals.spellings[self.method, given_shape]
            trees = {own: trees[slot] for slot, own in spelling.items()}
        positional = [trees[index] for index in range(len(given_args))]
        return positional, {keyword: trees[keyword] for keyword in given_kwargs}

    def name(self, slot: Slot) -> str:
        """What an argument is called in a message."""
        names = [*self.contract.declared.signature.parameters] if self.contract.declared else []
        if isinstance(slot, str):
            return slot
        return names[slot] if slot < len(names) else f"args[{slot}]"

    def inputs(self, slots: Iterable[str]) -> dict[str, Tree]:
        """These arguments by index or keyword, and as `self.KEY` the state before the call."""
        places, inputs = self.places, {}
        for slot in slots:
            inputs[slot] = places.get(slot)
            if slot.startswith("self."):
                with contextlib.suppress(WireError):
                    state = self.call.transaction.before(self.internals)
                    value = state.get(slot.removeprefix("self."), ABSENT)
                    inputs[slot] = self.internals.codec.pack(value)
        return inputs

    def has_values(self, pins: dict[str, str]) -> bool:
        """Whether the inputs have these digests. A secret that no model saw can be any."""
        return all(
            pins[slot] == records.pin(tree)
            or pins[slot] == records.pin(masking.as_shown(self.call, slot, tree))
            for slot, tree in self.inputs(pins).items()
        )

    def _respelled(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments as a stored program has met them: `mean(values=xs)` as `mean(xs)`."""
        internals, spelling = self.internals, (self.method, self.shape)
        if not (found := internals.spellings.get(spelling) or self._other_spelling()):
            return args, kwargs
        internals.spellings[spelling] = found
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        kwargs = {slot: given[own] for slot, own in found.items() if isinstance(slot, str)}
        args = tuple(given[found[index]] for index in range(len(found) - len(kwargs)))
        self.shape = len(args), tuple(sorted(kwargs))
        self.method_store = internals.method_store(self.method, self.shape)
        return args, kwargs

    def _other_spelling(self) -> dict[Slot, Slot] | None:
        """This call's slot for each slot of another shape that fills the same parameters."""
        for other in self.internals.method_stores(self.method):
            key, own_key = other.key, self.method_store.key
            for stored in other.programs() if key != own_key and key[4:] == own_key[4:] else ():
                found = stored.program.respelling(self.shape, key[2:4])
                if found is not None:
                    return found
        return None

    def _pack(self, slot: int | str, value: Any) -> Tree:
        try:
            if (size := least_size(value)) > FRAME_LIMIT:  # Packing would first copy it all.
                raise FrameTooLarge(size, FRAME_LIMIT)
            return self.internals.codec.pack(value)
        except FrameTooLarge as error:
            raise UsageError(f"The argument `{self.name(slot)}` is too large: {error}") from None
        except WireError as error:
            raise UsageError(
                f"The argument `{self.name(slot)}` of {self.method}() cannot be passed: {error}."
            ) from None


class BoundBatch(BoundCall):
    """The call of a batch's first item. Each item in turn takes the first argument's place."""

    def __init__(self, call: Call, item: Any) -> None:
        super().__init__(call, (item,), {})
        if not self.args:  # The program was written for a keyword, which is its first parameter.
            self.args, self.kwargs, self.packed = (item,), {}, ([*self.packed[1].values()], {})

    def packed_with(self, item: Tree) -> Packed:
        """The arguments of an item's call, in the shape that the store has."""
        args, kwargs = self.packed
        return ([item, *args[1:]], kwargs) if self.shape[0] else ([], {self.shape[1][0]: item})
