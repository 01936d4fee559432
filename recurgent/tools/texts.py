"""Prompts and resources: functions that give text, which a group offers beside its tools."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .arguments import Parameters
from .errors import as_tool_error

#: The value of a required argument when a person has typed one sentence for all of them.
NOT_GIVEN = "(not given separately: take it from the rest, or ask)"


class Text:
    """Made by `@prompt` and `@resource`. A resource has a URI for a name, and no arguments."""

    def __init__(self, function: Callable[..., str], kind: str, name: str, **facts: str) -> None:
        self._function, self.kind, self.name, self._facts = function, kind, name, facts

    @functools.cached_property
    def _parameters(self) -> Parameters:
        return Parameters(inspect.signature(self._function, eval_str=True))

    def render(self, arguments: Mapping[str, Any]) -> str:
        """The text for these arguments. Every failure is a ToolError."""
        try:
            return self._function(**self._parameters.check(arguments))
        except Exception as cause:
            error = as_tool_error(cause)
            if error is cause:
                raise
            raise error from cause

    def complete(self, argument: str, typed: str) -> list[str]:
        """Values to offer for an argument, of which the user has `typed` the start."""
        return []

    def entry(self) -> dict[str, Any]:
        """This text's entry in a manifest: all that a listing needs."""
        return {
            "name": self.name,
            "description": inspect.getdoc(self._function) or self.name,
            "input_schema": self._parameters.schema,
            **self._facts,
        }


def prompt(name: str) -> Callable[[Callable[..., str]], Text]:
    """Make an MCP prompt, which clients show as a slash command, of a function that gives text."""
    return lambda function: Text(function, "prompts", name)


def resource(uri: str, mime_type: str = "text/markdown") -> Callable[[Callable[[], str]], Text]:
    """Make an MCP resource of a function that gives its text."""
    return lambda function: Text(function, "resources", uri, mime_type=mime_type)
