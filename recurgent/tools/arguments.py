"""A function's parameters as one JSON object, and what is wrong with an object that is sent."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, NotRequired, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import ErrorDetails, from_json
from typing_extensions import TypedDict

from .errors import ToolError, nearest
from .schemas import schema_of

#: Arguments may nest this deep, which leaves pydantic room for a result that wraps them.
NESTING_LIMIT = 64

_PROBLEMS_SHOWN = 10
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")


class Parameters:
    """The JSON Schema of a function's parameters, and the check of arguments against it."""

    def __init__(self, signature: inspect.Signature) -> None:
        fields: dict[str, Any] = {}
        for name, parameter in signature.parameters.items():
            kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
            # A plain text among the annotations is the parameter's description.
            for note in getattr(kind, "__metadata__", ()):
                if isinstance(note, str):
                    kind = Annotated[kind, Field(description=note)]
            if parameter.default is not parameter.empty:
                kind = NotRequired[Annotated[kind, Field(default=parameter.default)]]
            fields[name] = kind
        # A TypedDict is used because a model's own attributes take names such as `schema`.
        shape = TypedDict("Arguments", fields)  # type: ignore[misc]
        config = ConfigDict(extra="forbid", validate_by_name=True, allow_inf_nan=False)
        self._adapter: TypeAdapter[Any] = TypeAdapter(with_config(config)(shape))
        self.schema: dict[str, Any] = schema_of(self._adapter, "validation")
        shown = zip(self.schema["properties"], signature.parameters.values(), strict=True)
        #: The other names of each field that has any.
        self.spellings = {
            name: [other for other in dict.fromkeys([*aliases, parameter.name]) if other != name]
            for name, parameter in shown
            if (aliases := _aliases(parameter.annotation))
        }
        if self.spellings:
            # The schema shows one spelling, and a client must not refuse the other.
            del self.schema["additionalProperties"]

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The function's keywords.

        A `null` or `""` where none is allowed counts as left out. Some clients send an array or an
        object as JSON in a string, which is read wherever a string is refused.
        """
        _require_shallow(arguments)
        try:
            checked: dict[str, Any] = self._adapter.validate_python(arguments, extra="forbid")
        except ValidationError as error:
            problems = error.errors(include_url=False)
            paths = {problem["loc"] for problem in problems if _may_be_mended(problem)}
            if paths and (mended := _mended(arguments, paths)) != arguments:
                return self.check(mended)
            raise self._refusal(problems) from None
        return checked

    def _refusal(self, problems: list[ErrorDetails]) -> ToolError:
        fields = list(self.schema["properties"])
        found, advice = [], []
        for problem in problems[:_PROBLEMS_SHOWN]:
            field = ".".join(map(str, problem["loc"]))[:200] or "arguments"
            text = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                text = "Required, and missing"
            elif problem.get("ctx", {}).get("pattern") == r"\S":
                text = "Must not be blank"
            elif problem["type"] in _UNKNOWN:
                text = "Unknown field"
                advice += [f"For `{field}`, try `{near}`." for near in nearest(field, fields)[:1]]
            found.append({"field": field, "problem": text.rstrip(".")})
        advice.append(f"The fields are: {', '.join(fields)}." if fields else "Send no fields.")
        only_missing = all(problem["type"] == "missing" for problem in problems)
        refusal = ToolError(
            "MISSING_REQUIRED" if only_missing else "INVALID_PARAMETER",
            " ".join(f"`{entry['field']}`: {entry['problem']}." for entry in found),
            details=found,
            recovery_suggestions=advice,
        )
        refusal.error_type = "usage"
        return refusal


def _require_shallow(arguments: Mapping[str, Any]) -> None:
    level: Iterable[Any] = [arguments]
    for _ in range(NESTING_LIMIT):
        parts = (part for it in level for part in (it.values() if isinstance(it, Mapping) else it))
        # Each is kept once, so that a list that holds itself twice does not double at every level.
        level = {id(it): it for it in parts if isinstance(it, dict | list | tuple)}.values()
        if not level:
            return
    refusal = ToolError(
        "INVALID_PARAMETER", f"The arguments are nested more than {NESTING_LIMIT} levels deep."
    )
    refusal.error_type = "usage"
    raise refusal


def _aliases(annotation: Any) -> list[str]:
    found = (getattr(part, "validation_alias", None) for part in get_args(annotation))
    names = (name for alias in found for name in getattr(alias, "choices", [alias]))
    return [name for name in names if isinstance(name, str)]


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _may_be_mended(problem: ErrorDetails) -> bool:
    is_text_for_more = isinstance(problem["input"], str) and problem["type"].endswith("_type")
    return is_text_for_more or (_blank(problem["input"]) and problem["type"] not in _UNKNOWN)


def _mended(value: Any, paths: set[tuple[int | str, ...]]) -> Any:
    """`value` with the JSON at `paths` read, and the blanks there left out, except in lists."""
    if paths and isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return from_json(value)
    below: defaultdict[int | str, set[tuple[int | str, ...]]] = defaultdict(set)
    for path in filter(None, paths):
        below[path[0]].add(path[1:])
    if below and isinstance(value, list):
        return [_mended(item, below[index]) for index, item in enumerate(value)]
    if below and isinstance(value, Mapping):
        kept = {key: item for key, item in value.items() if not (_blank(item) and below[key])}
        return {key: _mended(item, below[key]) for key, item in kept.items()}
    return value
