"""A tool: one typed function, from which its schemas and its description follow."""

from __future__ import annotations

import functools
import inspect
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypedDict, TypeVar, Unpack

from pydantic import BaseModel, TypeAdapter
from pydantic_core import PydanticSerializationError, from_json, to_jsonable_python

from ..errors import RecurgentError, UsageError
from ..pickling import restore
from . import formats
from .annotations import annotation
from .arguments import Parameters
from .errors import NoModel, ToolError, as_tool_error
from .schemas import schema_of
from .sessions import run_recorded

if TYPE_CHECKING:
    from ..runtime.host_tools import HostTool

P = ParamSpec("P")
R = TypeVar("R", bound=BaseModel)

# The model APIs allow fewer names for tools than MCP does, so their rule applies.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Reply(NamedTuple):
    """A tool's result as a client receives it."""

    data: dict[str, Any]
    #: What the result's `as_text()` gave, if it has one: Markdown to show in place of the JSON.
    text: str | None
    #: Whether the result, by its `is_failure`, reports that the work was not done.
    is_failure: bool


class Options(TypedDict, total=False):
    """The keywords of `@tool`, for type checkers."""

    read_only: bool
    safe: bool | None
    additive: bool
    idempotent: bool
    open_world: bool
    judges: bool
    listed: bool
    needs_key: str | None
    related: Iterable[str]
    example: dict[str, Any] | None
    aliases: Iterable[str]
    adapt: Callable[[dict[str, Any]], dict[str, Any]]


class Tool(Generic[P, R]):
    """Made by `@tool`. Calling it checks the arguments and returns the function's own result."""

    def __init__(
        self,
        function: Callable[P, R],
        name: str,
        *,
        read_only: bool = False,
        safe: bool | None = None,
        additive: bool = False,
        idempotent: bool = False,
        open_world: bool = False,
        judges: bool = False,
        listed: bool = True,
        needs_key: str | None = None,
        related: Iterable[str] = (),
        example: dict[str, Any] | None = None,
        aliases: Iterable[str] = (),
        adapt: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    ) -> None:
        if not _NAME.fullmatch(name):
            raise UsageError(f"A tool's name is 1 to 64 of A-Z, a-z, 0-9, _ and -, not {name!r}.")
        functools.update_wrapper(self, function)
        self._function, self.name = function, name
        self.read_only, self.safe = read_only, read_only if safe is None else safe
        self.destructive = not (read_only or safe or additive)
        self.idempotent, self.open_world = idempotent or read_only, open_world
        self.judges, self.listed, self.needs_key, self._adapt = judges, listed, needs_key, adapt
        self.related, self.example, self.aliases = tuple(related), example, tuple(aliases)
        self.description = (inspect.getdoc(function) or name) + (
            f"\n\nNeeds {needs_key} in the environment." if needs_key else ""
        )

    # Schemas are built on first use, so that calling one tool does not pay for its whole group.

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._function, eval_str=True)

    @functools.cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self._signature)

    @property
    def input_schema(self) -> dict[str, Any]:
        return self._parameters.schema

    @property
    def spellings(self) -> dict[str, list[str]]:
        return self._parameters.spellings

    @functools.cached_property
    def output_schema(self) -> dict[str, Any]:
        return dict(schema_of(TypeAdapter(self._signature.return_annotation), "serialization"))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._run(self._named(args, kwargs))

    def call(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """JSON in, JSON out. Every failure is a ToolError, and so is the lack of a model."""
        return self._result(arguments, "full").data

    def as_host_tools(self) -> Iterable[HostTool]:
        """This tool as a program calls it, for an agent's `tools` grant."""
        from ..runtime.host_tools import HostTool

        def call(*args: Any, **kwargs: Any) -> dict[str, Any]:
            try:
                return self.call(self._named(args, kwargs))
            except ToolError as error:
                if error.code in ("INVALID_PARAMETER", "MISSING_REQUIRED"):
                    # The program made a wrong call, and a UsageError has it repaired.
                    raise UsageError(f"{self.name} was called wrongly: {error}") from error
                # The runtime tells a spent budget or a denial by its class.
                cause = error.__cause__
                raise (cause if isinstance(cause, RecurgentError) else error) from None

        call.__signature__ = self._signature  # type: ignore[attr-defined]
        name = self.name.replace("-", "_")
        return [HostTool(name, self._stub(), self.description, call, self.read_only)]

    def __repr__(self) -> str:
        return f"<Tool {self.name!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        is_built_in = self.__module__.startswith("recurgent.")
        return (restore, ("tool", self.name)) if is_built_in else self._function.__qualname__

    def reply(self, arguments: dict[str, Any], level: formats.Level = "full") -> Reply:
        """`call` for a client: at `level`, unless the arguments hold a `format_level`."""
        try:
            return self._result(arguments, level)
        except NoModel as error:
            if not self.judges:
                raise
            return Reply({"rubric": error.rubric}, None, is_failure=False)

    def _result(self, arguments: dict[str, Any], level: formats.Level) -> Reply:
        try:
            if not isinstance(arguments, dict):
                raise UsageError("The arguments must be one JSON object.")
            if "format_level" in arguments and "format_level" not in self._signature.parameters:
                arguments = dict(arguments)
                level = formats.level_named(arguments.pop("format_level"), "format_level", level)
            result = run_recorded(self.name, arguments, functools.partial(self._run, arguments))
            data = _data_of(result)
            if level != "full":
                data = formats.shorten(data, level, self.output_schema)
            text = result.as_text() if hasattr(result, "as_text") else None
            return Reply(data, text, getattr(result, "is_failure", False))
        except (Exception, SystemExit) as cause:
            error = as_tool_error(cause)
            error.related_tools = error.related_tools or [*self.related]
            if error.example is None and self.example is not None:
                error.example = {"tool": self.name, "input": self.example}
            if error is cause:
                raise
            raise error from cause

    def _run(self, arguments: dict[str, Any]) -> R:
        keywords = self._parameters.check(self._adapt(arguments))
        if self.needs_key and not os.environ.get(self.needs_key, "").strip():
            raise ToolError(
                "API_KEY_MISSING",
                f"`{self.name}` needs {self.needs_key}, which is not set.",
                recovery_suggestions=[f"Set {self.needs_key} in the server's environment."],
            )
        function: Callable[..., R] = self._function
        return function(**keywords)

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(**self._signature.bind_partial(*args).arguments, **kwargs)
        except TypeError as error:
            raise ToolError("INVALID_PARAMETER", f"{self.name}{self._stub()}: {error}.") from None

    def _stub(self) -> str:
        """The signature as a program sees it, in which a model is a dict."""
        fields = self.input_schema["properties"].values()
        parameters = [
            parameter.replace(annotation=annotation(field, self.input_schema))
            for parameter, field in zip(self._signature.parameters.values(), fields, strict=True)
        ]
        return str(inspect.Signature(parameters, return_annotation=annotation(self.output_schema)))


def _data_of(result: BaseModel) -> Any:
    """The result as JSON data. It goes through text, so that it fails here, not in a transport."""
    return _spelled(from_json(_json_of(result)), result)


def _spelled(data: Any, source: Any) -> Any:
    """`data` with "Infinity", "-Infinity" or "NaN" wherever `source` has such a number."""
    if isinstance(source, BaseModel):
        source = source.model_dump(by_alias=True, warnings=False)
    if data == source:
        return data
    if isinstance(source, float) and not math.isfinite(source):
        return json.dumps(source)
    if isinstance(data, dict) and isinstance(source, dict) and len(data) == len(source):
        return dict(zip(data, map(_spelled, data.values(), source.values()), strict=True))
    if isinstance(data, list) and isinstance(source, Collection) and len(data) == len(source):
        return [*map(_spelled, data, source)]
    return data


def _json_of(result: BaseModel) -> str:
    try:
        return result.model_dump_json(by_alias=True)
    except PydanticSerializationError as error:
        if "surrogate" not in str(error):
            raise
    # Half a character, as a logged value or a file's name may hold, becomes a question mark.
    data = result.model_dump(by_alias=True)
    text = json.dumps(data, ensure_ascii=False, default=to_jsonable_python)
    return text.encode(errors="replace").decode()


def tool(name: str, **options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Make a tool of a typed function that returns a pydantic model.

    docs/recipes/add-a-tool.md says what each option means.
    """
    return lambda function: Tool(function, name, **options)


def entry_of(tool: Tool[..., Any]) -> dict[str, Any]:
    """The tool's entry in a manifest: all that a listing needs."""
    fields = """name aliases description read_only safe destructive idempotent open_world judges
        listed example spellings input_schema output_schema"""
    return {name: getattr(tool, name) for name in fields.split()}
