"""Records with validators or hidden attributes, which must not be made anew on their way back.

A validator that hashes or parses would do so twice, and private attributes would be lost. So such a
record travels with a mark, and returns as a copy of its original with the program's changes.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..sandbox.shared import classes
from ..sandbox.shared.channel import dumps
from ..sandbox.shared.wire import Tree


@functools.lru_cache(maxsize=1000)
def runs_own_code(kind: Any) -> bool:
    """Whether making an instance does more than check types and store fields."""
    if not classes.is_model(kind):
        return hasattr(kind, "__post_init__")
    return bool(kind.__pydantic_post_init__) or "'function-" in str(kind.__pydantic_core_schema__)


class Original(NamedTuple):
    """A record that a program was sent, kept so that its changes can be made to a copy."""

    record: Any
    #: The record as it was sent: its class's name and family, its fields, and any extra ones.
    payload: Tree

    def updated(self, payload: Tree, unpack: Callable[[Tree], Any]) -> Any:
        """A copy that holds `payload`, or None if it would take more than assigning fields."""
        kind, before, after = type(self.record), self.payload[2], payload[2]
        if [payload[0], {*after}, payload[3:]] != [self.payload[0], {*before}, self.payload[3:]]:
            return None
        is_model = classes.is_model(kind)
        changed = [key for key in after if is_model and dumps(after[key]) != dumps(before[key])]
        if any(kind.model_config.get("frozen") or kind.model_fields[k].frozen for k in changed):
            return None
        record = copy.copy(self.record)
        for key, tree in after.items():
            object.__setattr__(record, key, unpack(tree))
        for key in changed:
            value = classes.checked_field(kind, key, getattr(record, key))
            kind.__pydantic_validator__.validate_assignment(record, key, value)
        return record
