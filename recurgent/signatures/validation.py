"""Checks values against annotations, with pydantic, and against JSON Schemas, with jsonschema."""

from __future__ import annotations

import contextlib
import functools
import json
import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Self, get_args, get_origin

from ..errors import UsageError
from ..sandbox.shared import data
from ..sandbox.shared.data_values import as_plain, libraries_in
from ..storage import secret_names
from ..storage.redaction import MASK, Redactor
from .previews import preview
from .secret_values import COLLECTIONS, learn

_PROBLEMS_SHOWN = 4
_REMARKS = (
    *("description", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"),
    *("pattern", "minLength", "maxLength", "minItems", "maxItems"),
)


class Mismatch(ValueError):
    """A value does not meet an `Expectation`. The message says how."""


class Expectation:
    """A type or a JSON Schema that values are checked against.

    `name` is what the values are called. A mismatch does not quote one that has a secret's name.
    """

    def __init__(self, spec: Any, trust_instances: bool = False, name: str = "") -> None:
        self.spec, self._name = spec, name
        self._validator = _schema_validator(spec) if isinstance(spec, dict) else None
        self._adapter = None if self._validator else _adapter(spec, trust_instances)

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        if self._adapter is None:
            return dict(self.spec)
        import pydantic

        try:
            return pydantic.TypeAdapter(self.spec).json_schema()
        except pydantic.PydanticUserError as error:
            raise UsageError(f"A model cannot give a {self.spec!r}: {error.message}") from None

    def remarks(self, place: str) -> list[str]:
        """The limits and descriptions that a type's name and fields do not show, a line each."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return [*_remarks(self.schema, place)] if self._adapter else []
        except UsageError:
            return []

    def check(self, value: Any, strict: bool | None = None) -> Any:
        """The value, converted where a type allows that. Raises Mismatch."""
        if self._adapter is None:
            self._check_schema(value)
            return value
        try:
            checked = self._adapter.validator.validate_python((value,), strict=strict)[0]
            if checked is value or not _is_mistaken_frame(value, checked):
                return checked
            raise TypeError("a frame is not a collection of items")
        except Exception as error:
            mismatch = _mismatch(error, value, self._name)
        if "numpy" in libraries_in([value]):  # An array may be meant as a list of plain numbers.
            with contextlib.suppress(Exception):
                plain = as_plain(value, ["numpy"])
                return self._adapter.validator.validate_python((plain,), strict=strict)[0]
        raise mismatch

    def check_json(self, value: Any) -> Any:
        """`check` for JSON data, in which even a strict type takes text for a date."""
        if self._adapter is None:
            return self.check(value)
        try:
            return self._adapter.validator.validate_json(json.dumps([value]))[0]
        except Exception as error:
            raise _mismatch(error, value, self._name) from None

    def _check_schema(self, value: Any) -> None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        assert self._validator
        try:
            problem = best_match(self._validator.iter_errors(value := jsonable(value)))
        except Unresolvable as error:
            raise UsageError(f"A schema may refer only to its own parts: {error}") from None
        except (ValueError, OverflowError, RecursionError) as error:  # It is too long or too deep.
            raise Mismatch(f"it cannot be checked as JSON ({type(error).__name__})") from None
        if problem:
            redact, name = _masker(value, self._name), _name_at(problem.absolute_path, self._name)
            said = problem.message
            if redact.hides(problem.instance, name):
                said = said.replace(repr(problem.instance), repr(MASK))
            raise Mismatch(f"{problem.json_path}: {redact(said)[-500:]}")


def _is_mistaken_frame(value: Any, checked: Any) -> bool:
    """pydantic makes a list of anything iterable, which of a frame gives only its columns."""
    is_frame = data.library_of(type(value)) and hasattr(type(value), "columns")
    return bool(is_frame) and isinstance(checked, COLLECTIONS)


def jsonable(value: Any) -> Any:
    import pydantic_core

    if libraries_in([value]):  # pydantic would fail on pandas' NaT, which is a datetime.
        value = as_plain(value, data.ALIASES)
    return pydantic_core.to_jsonable_python(value, fallback=repr, bytes_mode="base64")


def _adapter(annotation: Any, trust_instances: bool) -> Any:
    import pydantic

    if annotation is Self:
        annotation = Any
    elif (get_origin(annotation) or annotation) in (Iterator, Generator):
        # What a program yields crosses as a list, of which pydantic makes an iterator again.
        annotation = Iterable[(*get_args(annotation), Any)[0]]  # type: ignore[misc]
    config = pydantic.ConfigDict(
        arbitrary_types_allowed=True,
        revalidate_instances="never" if trust_instances else "always",
    )
    try:
        # The type goes in a tuple, because a dataclass by itself takes no configuration.
        return pydantic.TypeAdapter(tuple[annotation], config=config)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise UsageError(f"{annotation!r} cannot be checked: {error.message}") from None


def _schema_validator(schema: dict[str, Any]) -> Any:
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        json.dumps(schema)
        kind.check_schema(schema)
    except (jsonschema.SchemaError, TypeError) as error:
        reason = getattr(error, "message", error)
        raise UsageError(f"{preview(schema)} is not a JSON Schema: {reason}") from None
    # The registry is empty, because the default one fetches a `$ref` from the network.
    return kind(schema, registry=referencing.Registry())


def _remarks(schema: Any, place: str) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if said := {key: schema[key] for key in _REMARKS if key in schema}:
        yield f"{place}: {json.dumps(said, ensure_ascii=False, default=str)}"
    for name, part in schema.get("properties", {}).items():
        yield from _remarks(part, f"{schema.get('title', place)}.{name}")
    for name, part in schema.get("$defs", {}).items():
        yield from _remarks(part, name)
    for part in schema.get("anyOf", ()):
        yield from _remarks(part, place)
    for key in ("items", "additionalProperties"):
        yield from _remarks(schema.get(key), f"each of {place}")


def _mismatch(error: Exception, value: Any, name: str) -> Mismatch:
    redact = _masker(value, name)
    if not hasattr(error, "errors"):  # A user's validator raised something else.
        got = preview(value, name=name, redact=redact)
        return Mismatch(f"{type(error).__name__}: {redact(str(error))} (got {got})")
    problems = []
    for problem in error.errors()[:_PROBLEMS_SHOWN]:
        path = problem["loc"][1:]
        place = ".".join(map(str, path))
        # The input of a missing field is the record around it.
        own = _name_at(path[:-1] if problem["type"] == "missing" else path, name)
        got = preview(problem["input"], name=own, redact=redact)
        problems.append(
            redact(f"{place + ': ' if place else ''}{problem['msg']}") + f" (got {got})"
        )
    return Mismatch("; ".join(problems))


def _masker(value: Any, name: str) -> Redactor:
    """A masker that knows the value's secrets, which a validator's message may quote."""
    redact = Redactor()
    learn(redact, value, name)
    return redact


def _name_at(path: Iterable[Any], name: str) -> str:
    """The innermost secret name on the way to a part of a value, if there is one."""
    names = [name, *(step for step in path if isinstance(step, str))]
    return next(filter(secret_names.level, reversed(names)), "")
