"""Checks and converts arguments and results, as `signatures.validation` does for an agent."""

import functools
import inspect
import typing
from collections import abc as _abc
from copy import deepcopy
from types import GenericAlias
from typing import Any

from .calls import _locked
from .objects import _are_same, _parts_of, _put_parts, _with_parts


def _checker(name: str, kind: Any, trusts_instances: bool = False) -> Any:
    """A function that converts a value to this type, or raises pydantic's ValidationError."""
    if (typing.get_origin(kind) or kind) in (_abc.Iterator, _abc.Generator):
        kind = GenericAlias(_abc.Iterable, (*typing.get_args(kind), Any)[0])
    is_simple = kind in (str, int, float, bool, bytes, type(None))

    @functools.cache
    def adapter() -> Any:
        import pydantic

        config = pydantic.ConfigDict(title=name, arbitrary_types_allowed=True)
        config["revalidate_instances"] = "never" if trusts_instances else "always"
        # The value goes in a dict, which gives an error its name, and a dataclass the config.
        holder: Any = GenericAlias(dict, (str, Any if kind is typing.Self else kind))
        return pydantic.TypeAdapter(holder, config=config)

    def check(value: Any) -> Any:
        if is_simple and type(value) is kind:
            return value
        return adapter().validate_python({name: value})[name]

    return check


@functools.cache
def _checkers_of(method: Any) -> tuple[list[inspect.Parameter], dict[str, Any]]:
    """A method's parameters after `self`, and a checker for each annotation."""
    hints = typing.get_type_hints(method, include_extras=True)
    checkers = {name: _checker(name, kind, name != "return") for name, kind in hints.items()}
    return [*inspect.signature(method).parameters.values()][1:], checkers


def _converted(method: Any, args: Any, kwargs: Any, keep: Any = lambda _, made: made) -> Any:
    """The arguments checked and converted, each in its place."""
    parameters, checkers = _checkers_of(method)
    places = inspect.Signature(parameters).bind(*range(len(args)), **{key: key for key in kwargs})
    values = dict(enumerate(args)) | kwargs
    for name, taken in places.arguments.items():
        for place in taken if isinstance(taken, tuple | dict) else [taken]:
            if name in checkers:
                values[place] = keep(values[place], checkers[name](values[place]))
    return [values.pop(index) for index in range(len(args))], values


def _call_checked(method: Any, self: Any, args: Any, kwargs: Any, keep: Any) -> Any:
    parameters, checkers = _checkers_of(method)
    args, kwargs = _converted(method, args, kwargs, keep)
    bound = inspect.Signature(parameters).bind(*args, **kwargs)
    for each in parameters:
        if each.name not in bound.arguments and each.default is not each.empty:
            if each.default is ...:
                raise TypeError(f"Pass `{each.name}`: its default was a secret or had no source.")
            bound.arguments[each.name] = deepcopy(each.default)
    bound.apply_defaults()
    result = method(self, *bound.args, **bound.kwargs)
    return keep(result, checkers["return"](result)) if "return" in checkers else result


def _checked(method: Any) -> Any:
    """Check and convert the arguments and the result by their annotations."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _call_checked(method, self, args, kwargs, lambda _, made: made)

    vars(call)["converted"] = functools.partial(_converted, method)
    return call


def _kept(given: Any, made: Any, copies: list[Any]) -> Any:
    """What a check `made`, with the `given` objects wherever it converted nothing in them.

    Each object that a copy stands for is added to `copies`, with the copy and its parts.
    """
    old, new, is_alike = _parts_of(given), _parts_of(made), type(given) is type(made)
    is_equal = is_alike and not (old or new) and (given == made) is True
    if given is made or (is_equal and repr(given) == repr(made)):
        return given
    if isinstance(made, set | frozenset):
        if is_alike and given == made and {*map(type, old)} == {*map(type, new)}:
            return given
    elif new and len(old) == len(new):
        # The check has run `__post_init__` for a second time, which must change no value.
        ran_twice = is_alike and hasattr(made, "__post_init__")
        parts = [
            was if ran_twice and _has_same_types(was, now) else _kept(was, now, copies)
            for was, now in zip(old, new, strict=True)
        ]
        if is_alike and _are_same(old, parts):
            return given
        made = made if _are_same(new, parts) else _with_parts(made, parts)
    if new or not isinstance(made, _abc.Hashable):
        copies.append((given, made, _parts_of(made)))
    return made


def _has_same_types(this: Any, that: Any) -> bool:
    return type(this) is type(that) and all(map(_has_same_types, _parts_of(this), _parts_of(that)))


def _checked_objects(method: Any) -> Any:
    """Check and convert the arguments and the result. Lists, dicts and records stay themselves."""

    @functools.wraps(method)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        copies: list[Any] = []
        result = _call_checked(method, self, args, kwargs, functools.partial(_kept, copies=copies))
        # A method that returns None changes the caller's objects, and not only their copies.
        originals = {id(made): given for given, made, _ in copies}
        for given, made, parts in copies if result is None else ():
            if not _are_same(now := _parts_of(made), parts):
                if not isinstance(given, type(made)):
                    name = type(made).__name__
                    raise TypeError(f"{method.__name__}() changes a {name} in place, so pass one.")
                _put_parts(given, [originals.get(id(part), part) for part in now])
        return result

    vars(call)["converted"] = functools.partial(_converted, method)
    return call


def _delivers(check: Any) -> Any:
    """Check each result that leaves the object. Calls that it makes on itself are exempt."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = method(self, *args, **kwargs)
            with _locked(self) as calls:
                return _kept(result, check(result), []) if calls.depth == 1 else result

        return call

    return decorate


def _schema_checker(schema: dict[str, Any]) -> Any:
    """A function that returns a value if it fits the JSON Schema, or raises ValueError."""
    import jsonschema
    import pydantic_core
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    # The registry is empty, because the default one fetches a `$ref` from the network.
    validator = kind(schema, registry=referencing.Registry())

    def check(value: Any) -> Any:
        data = pydantic_core.to_jsonable_python(value, fallback=repr, bytes_mode="base64")
        for problem in validator.iter_errors(data):
            raise ValueError(f"The result does not fit at {problem.json_path}: {problem.message}")
        return value

    return check
