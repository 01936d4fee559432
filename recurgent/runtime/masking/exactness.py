"""The log's `exact` field, which lets `recurgent teach` rebuild a call's arguments.

It is `true` if the line's JSON is the arguments, or else their wire trees, or else a word for the
reason why the log may not have them.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...sandbox.shared import record_types
from ...sandbox.shared.wire import Codec, Tree, tagged

if TYPE_CHECKING:
    from ..call import Call

AS_SHOWN, CUT, MASKED = "true", '"cut"', '"masked"'
_HIDDEN, _UNSUPPORTED = '"hidden"', '"unsupported"'
_TEXT_LIMIT = 50_000
_MEMBERS_SHOWN = 20

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Withheld(Exception):
    """The arguments may not be logged whole. Its message is the field that says why."""


class _LogCodec(Codec):
    """Packs one call's arguments, and refuses what their summary keeps out of the log."""

    def __init__(self, call: Call) -> None:
        # The agent's own codec would mark the records and the agents as sent to a program.
        self.classes, self._redact = call.internals.codec.classes, call.internals.redact
        self.libraries = set()
        contract = call.internals.contracts.get(call.method or "")
        self._declared = contract.classes if contract else []

    def pack_record(self, record: Any, pack: Callable[[Any], Tree]) -> Tree:
        if _hides_fields(record.__class__):
            raise _Withheld(_HIDDEN)
        return super().pack_record(record, pack)

    def _pack_by_family(self, value: Any) -> Tree:
        if record_types.is_type(value):  # A class travels with its defaults, which may be secrets.
            raise _Withheld(_UNSUPPORTED)
        tree = super()._pack_by_family(value)
        if not isinstance(value, enum.Enum):
            return tree
        (*head, members), packed = tree["v"]
        is_needless = type(value) in self._declared or len(members) > _MEMBERS_SHOWN
        if is_needless and not isinstance(value, enum.Flag):
            members = [[value.name, packed]]
        # A member such as `PASSWORD = "password"` tells no more than its name.
        telling = {
            key: v for key, v in members if str(v).lower() != key.lower() and type(v) is not int
        }
        if self._redact.tree(telling) != telling:
            raise _Withheld(MASKED)
        return tagged("enum", [[*head, members], packed])


@functools.lru_cache(maxsize=1000)
def _has_hidden_field(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) and not all(f.repr for f in dataclasses.fields(kind))


_hides_fields: Callable[[Any], bool] = _has_hidden_field


def with_types(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], names: list[str]) -> str:
    """The field for arguments that the summary has whole, but without their types."""
    codec, redact = _LogCodec(call), call.internals.redact
    try:
        trees = [*map(codec.pack, (*args, *kwargs.values()))]
    except _Withheld as withheld:
        return str(withheld)
    except Exception:  # A user's class may raise anything, which is no reason for a call to fail.
        return _UNSUPPORTED
    if [*map(redact.tree, trees, names)] != trees:
        return MASKED
    keywords = dict(zip(kwargs, trees[len(args) :], strict=True))
    text = _dumps({"args": trees[: len(args)], "kwargs": keywords})
    if "NaN" in text or "Infinity" in text:  # The log is strict JSON, which has neither.
        text = _dumps(json.loads(text, parse_constant=functools.partial(tagged, "float")))
    return text if len(text) <= _TEXT_LIMIT else CUT
