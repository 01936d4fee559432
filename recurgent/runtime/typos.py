"""Notices a name that is one slip of the hand away from a name in an agent's state."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .call import Call

if TYPE_CHECKING:
    from .internals import AgentInternals

# Shorter words are too often one letter apart on purpose, as in `min_x` and `min_y`.
_SHORTEST_WORD = 4


def refuse_as_value(internals: AgentInternals, name: str) -> None:
    """Raise AttributeError, unless the name is near no other or is known as a method."""
    if name in internals.contracts:
        return
    near = _near_name(internals, name)
    if near and not internals.is_method(name):
        raise _error(internals, name, near, f"If it is a method, call it: `{name}()`.")


def refuse_as_new_key(internals: AgentInternals, name: str) -> None:
    if near := _near_name(internals, name):
        raise _error(internals, name, near, f"To add it, use `remember({name}=...)`.")


def _error(internals: AgentInternals, name: str, near: str, way_out: str) -> AttributeError:
    return AttributeError(f"{internals.label} has no `{name}`. Did you mean `{near}`? {way_out}")


def _near_name(internals: AgentInternals, name: str) -> str | None:
    declaration = internals.declaration
    state = Call(internals).transaction.snapshot(internals)
    names: Iterable[str] = (*declaration.fields, *declaration.computed, *state)
    if name in names:
        return None
    return next((known for known in names if _is_slip(name.lower(), known.lower())), None)


def _is_slip(typed: str, known: str) -> bool:
    """Whether case, underscores, or one letter that is added, lost, wrong or swapped part them."""
    if typed[:1] != known[:1] or abs(len(typed) - len(known)) > 2 or len(known) < _SHORTEST_WORD:
        return False
    if typed.replace("_", "") == known.replace("_", ""):
        return not any(map(str.isdigit, typed)) or typed == known
    these, those = typed.split("_"), known.split("_")
    pairs = [pair for pair in zip(these, those, strict=False) if pair[0] != pair[1]]
    if len(these) != len(those) or len(pairs) != 1:
        return False
    short, long = sorted(pairs[0], key=len)
    if len(long) < _SHORTEST_WORD or not (short + long).isalpha():
        return False
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if len(short) != len(long):
        return short[at:] == long[at + 1 :]
    is_swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # Among words of four letters, one wrong letter mostly makes another word: `mode`, `move`.
    return is_swapped or (
        len(long) > _SHORTEST_WORD and at > 0 and short[at + 1 :] == long[at + 1 :]
    )
