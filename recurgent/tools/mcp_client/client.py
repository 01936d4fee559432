"""Another MCP server's tools, as functions that programs can call."""

from __future__ import annotations

import contextlib
import inspect
import json
import math
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ...errors import ExecutionError, ProgramTimeoutError, RecurgentError, UsageError
from ...pickling import pickled_as
from ...programs.program import PROVIDED
from ...runtime.host_tools import HostTool
from ...signatures.previews import cut
from ...signatures.validation import jsonable
from ...storage.redaction import Redactor
from ..annotations import annotation, lookup
from .failures import ConnectionLost, HttpRefusal
from .parameters import as_one_object, identifiers

if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import CallToolResult, Tool

    from .connection import Connection

    _Send = Callable[[Client], Coroutine[Any, Any, Any]]

TOOL_LIMIT = 1000

_TRIES = 3
_URL = re.compile(r"https?://[^/?#@\s]+([/?#]|$)", re.IGNORECASE)
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


@pickled_as("mcp-server")
class McpServer:
    """An MCP server for the `tools` grant: one at a URL, or a command that serves on stdio.

    It connects on first use, and stays connected until `close()` or the end of the process.
    `timeout` is the number of seconds that connecting, and each request, may take.
    """

    def __init__(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        *,
        token: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> None:
        self._target = target if isinstance(target, str) else [str(word) for word in target]
        self._token, self._env, self._timeout = token and token.strip(), dict(env or {}), timeout
        self._require_valid()
        secrets = [value for name, value in self._env.items() if _SECRET_NAME.search(name)]
        self._redact = Redactor(self._token, *secrets)
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._functions: list[HostTool] | None = None
        self._lost_its_secrets = False
        #: The moment before which the server wants no request, and the status that said so.
        self._postponed = 0.0, 0

    def as_host_tools(self) -> list[HostTool]:
        """The server's tools, as they were listed the first time."""
        if self._functions is None:
            tools = self._request("list its tools", _all_tools)
            names = identifiers([tool.name for tool in tools], taken=PROVIDED)
            self._functions = [_Function(self, tool).host_tool(names[tool.name]) for tool in tools]
        return self._functions

    def close(self) -> None:
        """Disconnect, and end the server's process if it has one. A later call connects again."""
        if self._connection:
            self._drop(self._connection)

    def __enter__(self) -> McpServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<McpServer {self._name}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> McpServer:
        return self

    def __getstate__(self) -> dict[str, Any]:
        had_secrets = bool(self._token or self._env or self._lost_its_secrets)
        return {"target": self._target, "timeout": self._timeout, "had_secrets": had_secrets}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        McpServer.__init__(self, saved["target"], timeout=saved["timeout"])
        self._lost_its_secrets = saved["had_secrets"]

    @property
    def _name(self) -> str:
        """A name for messages, without the path or the arguments, which may hold a key."""
        if isinstance(self._target, str):
            return urlsplit(self._target).netloc
        return os.path.basename(self._target[0])

    def _require_valid(self) -> None:
        target, token = self._target, self._token
        is_url = isinstance(target, str)
        if not target or (is_url and not _URL.match(str(target))):
            raise UsageError(
                "McpServer takes an http(s) URL without a password, or a command as a list, such "
                'as ["python", "server.py"].'
            )
        if self._env if is_url else token:
            raise UsageError("`token` goes with a URL, and `env` with a command.")
        if token and not (token.isascii() and token.isprintable()):
            raise UsageError("`token` holds a line break or a character outside ASCII.")
        if not (isinstance(self._timeout, int | float) and 0 < self._timeout < math.inf):
            raise UsageError("`timeout` must be a number of seconds above 0.")

    def _call(self, name: str, arguments: dict[str, Any], read_only: bool) -> Any:
        def send(client: Client) -> Coroutine[Any, Any, CallToolResult]:
            return client.call_tool(name, arguments)

        if not read_only:
            # A connection that died while idle is replaced now, while that is still safe.
            self._request(f"run {name}", lambda client: client.list_tools(cache_mode="bypass"))
        return self._value(name, self._request(f"run {name}", send, is_repeatable=read_only))

    def _request(self, what: str, send: _Send, is_repeatable: bool = True) -> Any:
        import tenacity

        def may_send_again(error: BaseException) -> bool:
            if not isinstance(error, HttpRefusal):
                return is_repeatable and isinstance(error, ConnectionLost)
            is_safe = error.is_postponement or (is_repeatable and error.is_passing)
            return is_safe and (error.retry_after or 0) <= self._timeout

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_send_again),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=tenacity.wait_exponential(0.1, exp_base=5),
            reraise=True,
        )
        warning = " It may have taken effect, so it was not sent again." * (not is_repeatable)
        try:
            return retrying(self._once, what, send, warning)
        except (ConnectionLost, HttpRefusal) as error:
            is_passing = getattr(error, "is_passing", True)
            warning *= is_passing and not getattr(error, "is_postponement", False)
            tries = retrying.statistics["attempt_number"]
            failure = self._failure(what + f", in {tries} tries" * (tries > 1), error, warning)
            failure.retriable = is_passing and not warning
        raise failure

    def _once(self, what: str, send: _Send, warning: str) -> Any:
        self._wait_as_asked()
        connection = self._connect()
        try:
            return connection.request(send)
        except TimeoutError:
            raise ProgramTimeoutError(
                f"The MCP server {self._name} did not {what} within {self._timeout:g} seconds "
                f"(its `timeout`).{warning}"
            ) from None
        except ConnectionLost:
            self._drop(connection)
            raise
        except HttpRefusal as refusal:
            self._postponed = time.monotonic() + (refusal.retry_after or 0), refusal.status
            raise
        except RecurgentError:
            raise
        except Exception as error:
            raise self._failure(what, error) from None
        finally:
            if not connection.is_ready:
                self._drop(connection)

    def _wait_as_asked(self) -> None:
        """A server's `Retry-After` holds for every request, not only for the one it answered."""
        from ...runtime.host_tools.waiting import wait_for

        moment, status = self._postponed
        if (seconds := moment - time.monotonic()) > self._timeout:
            raise HttpRefusal(status, seconds)
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                wait_for(Future(), seconds)

    def _connect(self) -> Connection:
        from .connection import Connection

        if self._lost_its_secrets:
            raise UsageError(f"{self!r} was unpickled without its `token` or `env`. Make it anew.")
        with self._lock:
            if not self._connection or self._connection.process != os.getpid():
                self._connection = Connection(self._target, self._token, self._env, self._timeout)
                # The finaliser also runs when the process ends.
                weakref.finalize(self, self._connection.close)
            return self._connection

    def _drop(self, connection: Connection) -> None:
        with self._lock:
            if self._connection is connection:
                self._connection = None
        connection.close()

    def _failure(self, what: str, cause: object, warning: str = "") -> ExecutionError:
        why = cut(self._redact(str(cause)), 2000).rstrip(".")
        return ExecutionError(f"The MCP server {self._name} could not {what}: {why}.{warning}")

    def _value(self, name: str, result: CallToolResult) -> Any:
        texts = [part.text for part in result.content if part.type == "text"]
        if result.is_error:
            raise self._failure(f"run {name}", "\n".join(texts) or "it gave no reason")
        value: Any = result.structured_content
        if isinstance(value, dict) and value.keys() == {"result"}:
            value = value["result"]  # Servers wrap any value that is not an object.
        elif value is None and len(texts) == len(result.content):
            value = "\n".join(texts)
        elif value is None:
            value = [part.model_dump(mode="json", exclude_none=True) for part in result.content]
        return json.loads(self._redact.own_keys(json.dumps(value)))


async def _all_tools(client: Client) -> list[Tool]:
    """Only a missing cursor ends the list: an empty one is a cursor like any other."""
    from mcp import MCPError

    tools: dict[str, Tool] = {}
    cursors: list[str | None] = [None]
    while len(tools) <= TOOL_LIMIT and len(cursors) <= TOOL_LIMIT:
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except MCPError as error:
            if cursors[-1] != "" or type(error) is not MCPError:
                raise
            return [*tools.values()]  # This server meant the empty cursor as the end.
        tools |= {tool.name: tool for tool in page.tools}
        if page.next_cursor in cursors and len(tools) <= TOOL_LIMIT:
            return [*tools.values()]
        cursors.append(page.next_cursor)
    raise ValueError(f"it lists more than {TOOL_LIMIT:,}")


@pickled_as("mcp-function")
class _Function:
    """One of a server's tools as a Python function."""

    def __init__(self, server: McpServer, tool: Tool) -> None:
        self._server, self._tool = server, tool
        self._read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        self.input_schema = schema = as_one_object(tool.input_schema)
        fields, required = schema["properties"], schema["required"]
        names = identifiers(sorted(fields, key=lambda name: name not in required))
        #: The field that each parameter stands for: `from` and `max-age` are no identifiers.
        self._fields = {parameter: name for name, parameter in names.items()}
        empty = inspect.Parameter.empty
        parameters = [
            inspect.Parameter(
                parameter,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=empty if name in required else lookup(fields[name], "default"),
                annotation=annotation(fields[name], tool.input_schema),
            )
            for parameter, name in self._fields.items()
        ]
        if (others := schema["additionalProperties"]) is not False:
            name, kind = identifiers(["more"], self._fields)["more"], inspect.Parameter.VAR_KEYWORD
            parameters.append(inspect.Parameter(name, kind, annotation=annotation(others, schema)))
        result = lookup(tool.output_schema, "properties")
        is_wrapped = isinstance(result, dict) and result.keys() == {"result"}
        returns = annotation(
            result["result"] if is_wrapped else tool.output_schema, tool.output_schema
        )
        self.__signature__ = inspect.Signature(parameters, return_annotation=returns)
        notes = {name: lookup(fields[field], "description") for name, field in self._fields.items()}
        self._description = "\n".join(
            [inspect.cleandoc(tool.description or "").strip()]
            + [schema.get("description", "")]
            + [f"{name}: {note}" for name, note in notes.items() if note]
        ).strip()

    def host_tool(self, name: str) -> HostTool:
        redact = self._server._redact
        signature, description = redact(str(self.__signature__)), redact(self._description)
        return HostTool(name, signature, description, self, self._read_only)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(self._fields, args, strict=False)) | kwargs
        arguments = {self._fields.get(name, name): value for name, value in given.items()}
        return self._server._call(self._tool.name, jsonable(arguments), self._read_only)
