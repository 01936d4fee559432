"""How an agent's values cross the sandbox, on the host's side."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any

from ...sandbox.shared import record_types
from ...sandbox.shared.handle import Handle
from ...sandbox.shared.wire import Codec, Tree, WireError, tagged
from ..call import current
from ..call_locks import mutex
from .originals import Original, built, runs_own_code, updated


class HostCodec(Codec):
    """The host's codec. An agent crosses as a number, valid only in the call that sent it."""

    def __init__(self) -> None:
        super().__init__()
        #: By method, the data libraries that its programs may import without a grant.
        self.importable: dict[str, set[str]] = {}
        #: The programs for which `libraries` has been filled from the state.
        self.surveyed: set[str] = set()

    def pack_record(self, record: Any, pack: Callable[[Any], Tree]) -> Tree:
        tree = Codec.pack_record(self, record, pack)
        if runs_own_code(record.__class__):
            tree["mark"] = -1  # Outside a call, a mark says only that the record has been built.
            if call := current.get():
                with mutex:
                    call.originals = call.originals or []
                    tree["mark"] = len(call.originals)
                    call.originals.append(Original(record, tree["v"]))
        return tree

    def unpack_record(self, tree: Tree, unpack: Callable[[Tree], Any]) -> Any:
        kind, values, extra = self.classes.unpack_fields(tree["v"], unpack)
        if "mark" in tree:
            call = current.get()
            if not (call and call.method):  # With no program running, this is a stored example.
                return record_types.rebuild(kind, values, extra, is_valid=runs_own_code(kind))
            for original in (call.originals or [])[tree["mark"] : tree["mark"] + 1]:
                if type(original.record) is kind:
                    changed = original.changed(tree["v"], values)
                    return updated(original.record, values | extra, changed)
        # A program's own class of this name and shape has run its `__post_init__` already.
        return (record_types.rebuild if "is_built" in tree else built)(kind, values, extra)

    def unpack_outside_call(self, tree: Tree) -> Any:
        """Build records from the tree alone, not from a call's originals, and refuse agents."""
        return contextvars.Context().run(self.unpack, tree)

    def pack_other(self, value: Any) -> Tree:
        if isinstance(value, Handle):
            raise WireError(f"it is the method `{value.__name__}`; call it to get a value")
        internals, call = getattr(value, "_internals", None), current.get()
        if internals is not None and getattr(internals, "agent", None) is value and call:
            call.agents[internals.number] = internals
            return tagged("agent", [internals.number, internals.role])
        if type(value).__name__ == "ValidatorIterator":  # pydantic makes one of an Iterable.
            try:
                return self.pack(list(value))
            except ValueError as error:
                raise WireError(str(error)) from None
        return super().pack_other(value)

    def unpack_agent(self, reference: Tree) -> Any:
        call = current.get()
        if call is None or reference[0] not in call.agents:
            raise WireError("it refers to an agent that this call was not given")
        return call.agents[reference[0]].agent
