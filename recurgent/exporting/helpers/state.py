"""Checks declared state, and the records that a program has changed."""

import contextlib
import dataclasses
import functools
import typing
from copy import deepcopy
from typing import Any

from .calls import _locked
from .checks import _checker, _kept
from .objects import _changed_since, _named_parts, _parts_of, _put_parts, _snapshot, _with_parts


@functools.cache
def _state_checkers(kind: type) -> dict[str, Any]:
    exported = [each for each in kind.__mro__[:-1] if each.__module__ == __name__][-1]
    hints = typing.get_type_hints(exported, globals(), {}, include_extras=True)
    return {name: _checker(name, hint) for name, hint in hints.items()}


def _assign_checked(self: Any, entries: dict[str, Any]) -> None:
    """Assign all or none. What a running method assigns is checked when that method ends."""
    checkers = _state_checkers(self.__class__)
    with _locked(self) as calls:
        for name in () if calls.depth else entries.keys() & checkers.keys():
            entries[name] = _kept(entries[name], checkers[name](entries[name]), [])
        for name, value in entries.items():
            object.__setattr__(self, name, value)


def _checks_state(method: Any) -> Any:
    """Check the declared state that the method, or the one that calls it, has changed."""

    def check(self: Any, before: dict[int, Any]) -> None:
        changed, parts, state = _changed_since(before), before[id(self)][1], vars(self)
        was = dict(zip(parts, parts[len(parts) // 2 :], strict=False))
        for name, checker in _state_checkers(self.__class__).items():
            value = state.get(name, ...)
            is_old = value is was.get(name, ...)
            if name in state and (not is_old or changed.keys() & _snapshot(value).keys()):
                made = _kept(value, checker(value), [])
                is_in_place = is_old and made is not value and type(made) is type(value)
                state[name] = _put_parts(value, _parts_of(made)) if is_in_place else made

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _locked(self) as calls:
            if calls.depth > 1 and calls.checked:
                check(self, calls.checked)
            calls.checked = before = _snapshot(self)
            try:
                result = method(self, *args, **kwargs)
                check(self, calls.checked)
            except BaseException:
                calls.checked = before
                raise
            calls.checked = _snapshot(self) if calls.depth > 1 else {}
            return result

    return call


def _checks_records(*assigned: str) -> Any:
    """Run a record's validators, or its `__post_init__`, for what the method changed in it.

    `assigned` names the attributes that the method sets, which count as changed in a new record.
    """

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            before = _snapshot(self, args, kwargs)
            result = method(self, *args, **kwargs)
            changed = _changed_since(before)
            for key, (record, _) in _snapshot(self, args, kwargs, result).items():
                is_model = hasattr(type(record), "model_fields")
                if not (is_model or hasattr(type(record), "__post_init__")):
                    continue
                old = _with_parts(record, before[key][1]) if key in before else None
                names = [
                    name
                    for name, part in _named_parts(record).items()
                    if (name in assigned if old is None else part is not getattr(old, name, ...))
                    or (old is not None and changed.keys() & _snapshot(part).keys())
                ]
                if names and is_model:
                    _validate_fields(record, names)
                elif names and dataclasses.is_dataclass(record):
                    _initialise_again(record, names, old, changed)
            return result

        return call

    return decorate


def _validate_fields(model: Any, names: Any) -> None:
    for name in type(model).model_fields.keys() & names:
        value = getattr(model, name)
        model.__pydantic_validator__.validate_assignment(model, name, value)
        vars(model)[name] = _kept(value, getattr(model, name), [])


def _initialise_again(record: Any, names: Any, old: Any, changed: dict[int, Any]) -> None:
    """Redo what follows from the fields: all that building the `old` record anew would repeat."""
    fields = {field.name for field in dataclasses.fields(record) if field.init}
    if any("InitVar" in str(each.type) for each in record.__dataclass_fields__.values()):
        return
    fresh = _named_parts(dataclasses.replace(deepcopy(record)))
    follows = fresh.keys() - fields - {*names} if old is None else set()
    with contextlib.suppress(Exception):
        earlier = {key: _with_parts(*was) for key, was in changed.items() if was[0] is not record}
        repeated = _named_parts(dataclasses.replace(deepcopy(old, earlier)))
        follows = {name for name, value in repeated.items() if value == getattr(old, name)}
    for name in (follows - {*names}) | (fields & {*names} if old is not None else set()):
        object.__setattr__(record, name, _kept(getattr(record, name), fresh[name], []))
