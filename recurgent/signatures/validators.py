"""The source of the caller's own checks, which explains a failure that types and limits do not."""

from __future__ import annotations

import contextlib
import inspect
import textwrap
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from ..sandbox.shared import record_types
from .outlines import classes_in

_HOOKS = ("__post_init__", "model_post_init")


def sources(annotations: Iterable[Any]) -> list[str]:
    """The validators in these annotations, and in the classes that they reach."""
    annotations = [*annotations]
    functions = [found for each in annotations for found in _in_annotation(each)]
    for kind in filter(record_types.is_record, classes_in(annotations)):
        functions += _in_class(kind)
    return [*filter(None, map(_source, dict.fromkeys(functions)))]


def _in_class(kind: Any) -> Iterator[Any]:
    if decorators := getattr(kind, "__pydantic_decorators__", None):
        for table in (decorators.field_validators, decorators.model_validators):
            yield from (each.func for each in table.values())
    yield from (getattr(kind, name, None) for name in _HOOKS)
    for field in getattr(kind, "__pydantic_fields__", {}).values():
        yield from (getattr(each, "func", None) for each in field.metadata)
    for each in record_types.fields_of(kind):
        yield from _in_annotation(each.annotation)


def _in_annotation(kind: Any) -> Iterator[Any]:
    yield from (getattr(each, "func", None) for each in getattr(kind, "__metadata__", ()))
    for argument in typing.get_args(kind):
        yield from _in_annotation(argument)


def _source(function: Any) -> str:
    if not (getattr(function, "__module__", None) or "pydantic").startswith("pydantic"):
        with contextlib.suppress(OSError, TypeError):
            return (
                f"# {function.__qualname__}\n{textwrap.dedent(inspect.getsource(function))}".strip()
            )
    return ""
