"""What each setting takes, and the error for a value that it does not take."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .budget import Budget
from .places import default_cache_path, default_log_path, default_store_path

GRANTS = ("read", "write", "hosts", "imports", "tools")
CONTRACT = ("purpose", "deliverable")
#: False gives one of these as nothing, which is how a user overrules a file that sets it.
MAY_BE_FALSE = (*GRANTS, "base_url", "api_key")
PROVIDERS = ("anthropic", "openai", "local")
#: The values of each setting that limits the use of a model, from the loosest to the strictest.
RESTRAINTS: dict[str, tuple[Any, ...]] = {"frozen": (False, "code", True), "asks": (True, False)}
#: The default of `samples`, which is also the most that a project's file may ask for.
SAMPLES = 8
#: How many programs may be written to be compared.
MOST_PROGRAMS = 50
KEEP_LIMIT = 100
MOST_CONCURRENCY = 128
#: Each of these is a path, True for its default path, or False.
PLACES = frozenset({"log", "store", "cache"})

_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?")


class RealPaths(tuple[str, ...]):
    """Granted paths whose links have been resolved once, so that a newer link is not followed."""


def stricter(name: str, one: Any, other: Any) -> Any:
    """Of two values of `frozen` or of `asks`, the one that allows less."""
    return max(one, other, key=RESTRAINTS[name].index)


def parse_all(values: Mapping[str, Any], origin: str = "") -> dict[str, Any]:
    for name in values.keys() - PARSERS.keys():
        import difflib

        [nearest] = difflib.get_close_matches(name, PARSERS, n=1, cutoff=0)
        raise UsageError(f"Unknown setting `{name}`{origin}. The nearest one is `{nearest}`.")
    return {name: parse(name, value, origin) for name, value in values.items() if value is not None}


def parse(name: str, value: Any, origin: str) -> Any:
    if value is False and name in MAY_BE_FALSE:
        return () if name in GRANTS else None
    read, expected = PARSERS[name]
    try:
        return read(value)
    except UsageError as error:
        raise UsageError(f"`{name}`{origin}: {error}") from None
    except FileNotFoundError:
        gone = "the working folder has been deleted. Give an absolute path."
        raise UsageError(f"`{name}`{origin} cannot be found from here, because {gone}") from None
    except (TypeError, ValueError, KeyError, OverflowError, RecursionError):
        shown = "the value given" if name == "api_key" and value else repr(value)
        raise UsageError(f"`{name}`{origin} must be {expected}, not {shown}.") from None


SWITCH_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


def _require(condition: object, value: Any) -> Any:
    if not condition:
        raise ValueError(value)
    return value


def _switch(value: Any) -> bool:
    return SWITCH_WORDS[str(value).lower()]


def _frozen(value: Any) -> bool | str:
    return "code" if str(value).lower() == "code" else _switch(value)


def _text(value: Any) -> Any:
    return _require(isinstance(value, str) and value.strip(), value)


def _name(value: Any) -> Any:
    return _require(len(_text(value)) <= KEEP_LIMIT and value.isprintable(), value)


def _seconds(value: Any) -> Any:
    return _require(not isinstance(value, bool) and 0 < float(value) < math.inf, float(value))


def _at_least(least: int, most: float = math.inf) -> Callable[[Any], Any]:
    return lambda value: _require(least <= int(str(value)) <= most, int(value))


def _path(value: Any) -> Path:
    _require(b"\0" not in os.fsencode(value), value)
    return Path(os.path.abspath(os.path.expanduser(_text(os.fspath(value)))))


def _place(default: Callable[[], Path]) -> Callable[[Any], Path | None]:
    return lambda value: default() if value is True else None if value is False else _path(value)


def _each(read: Callable[[Any], str]) -> Callable[[Any], tuple[str, ...]]:
    def read_all(values: Any) -> tuple[str, ...]:
        single = isinstance(values, str | os.PathLike)
        return tuple(sorted({read(value) for value in ([values] if single else values)}))

    return read_all


def _real_paths(values: Any) -> tuple[str, ...]:
    if isinstance(values, RealPaths):
        return tuple(values)
    return _each(lambda value: os.path.realpath(_path(value)))(values)


def _host(value: Any) -> Any:
    host = _text(value).lower().rstrip(".")
    return _require(_HOST.fullmatch(host), host)


def _package(value: Any) -> Any:
    package = _text(value).partition(".")[0]
    return _require(package.isidentifier(), package)


def _tools(values: Any) -> tuple[Any, ...]:
    def is_tool(value: Any) -> bool:
        return isinstance(value, str) or callable(value) or hasattr(type(value), "as_host_tools")

    tools = (values,) if is_tool(values) else tuple(values)
    return tuple(_require(is_tool(tool), tool) for tool in tools)


def _provider(value: Any) -> Any:
    if isinstance(value, str):
        return _require(value.lower() in PROVIDERS, value.lower())
    return _require(callable(getattr(value, "generate_code", None)), value)


def _budget(value: Any) -> Budget:
    if isinstance(value, Budget):
        return value
    return Budget(**(json.loads(value) if isinstance(value, str) else value))


def _url(value: Any) -> Any:
    return _require(_text(value).lower().startswith(("http://", "https://")), value)


def _sandbox(value: Any) -> Any:
    return _require(_text(value).lower() in ("auto", "process", "wasm", "inline"), value.lower())


_SWITCH = (_switch, "true or false")
_SECONDS = (_seconds, "a number of seconds above 0")
_PATHS = (_real_paths, "a list of folders or files")
PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "model": (_text, "a model's name"),
    "provider": (_provider, f"one of {', '.join(PROVIDERS)}, or an object with generate_code()"),
    "base_url": (_url, "a URL such as http://localhost:11434/v1"),
    "api_key": (lambda value: _text(value).strip(), "text"),
    "verbose": _SWITCH,
    "debug": _SWITCH,
    "log": (_place(default_log_path), "a path or False"),
    "store": (_place(default_store_path), "a folder or False"),
    "frozen": (_frozen, '"code", true or false'),
    "asks": _SWITCH,
    "tolerant": _SWITCH,
    "smart_setters": _SWITCH,
    "timeout": _SECONDS,
    "request_timeout": _SECONDS,
    "max_attempts": (_at_least(1), "a whole number of at least 1"),
    "samples": (_at_least(0, 100), "a whole number from 0 to 100"),
    "candidates": (_at_least(1, MOST_PROGRAMS), f"a whole number from 1 to {MOST_PROGRAMS}"),
    "concurrency": (_at_least(1, MOST_CONCURRENCY), f"a whole number from 1 to {MOST_CONCURRENCY}"),
    "cache": (_place(default_cache_path), "True, a folder or False"),
    "max_memory_mb": (_at_least(128), "a whole number of at least 128"),
    "budget": (_budget, 'a Budget, or its fields as in {"model_calls": 5}'),
    "read": _PATHS,
    "write": _PATHS,
    "hosts": (_each(_host), "a list of `host` or `host:port`, without scheme or path"),
    "imports": (_each(_package), "a list of installed packages, by the names they import as"),
    "tools": (_tools, "a list of functions, MCP servers, or names of Recurgent's tools"),
    "purpose": (_text, "text"),
    "deliverable": (lambda value: value, "a JSON Schema or a type"),
    "keep": (_name, f"a name of up to {KEEP_LIMIT} printable characters"),
    "notes": (lambda v: v if isinstance(v, bool) else _text(v), "True, False or a project's name"),
    "capture": _SWITCH,
    "lessons": _SWITCH,
    "sandbox": (_sandbox, '"auto", "process", "wasm" or "inline"'),
}
