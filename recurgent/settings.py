"""An agent's settings: keyword, then environment, then `recurgent.toml`, then the default."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from .errors import UsageError
from .notices import notice_once
from .pickling import pickled_as
from .project import find_project
from .storage.files import read_text

FILE_NAME = "recurgent.toml"
FILE_LIMIT = 1_000_000
GRANTS = ("read", "write", "hosts", "imports", "tools")
PROVIDERS = ("anthropic", "openai", "local")

# A folder that was merely cloned must not be able to widen the sandbox or redirect prompts.
_NOT_FROM_WORKING_DIRECTORY = (*GRANTS, "sandbox", "base_url", "api_key")
_PROJECT_STORES = "project-programs"
_CONTRACT = ("purpose", "deliverable")
_KEYWORD_ONLY = (*_CONTRACT, "notes", "capture", "lessons")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?")


@pickled_as("budget")
@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for one top-level call and everything that it sets off."""

    model_calls: int = 50
    tokens: int = 1_000_000
    usd: float = 5.0
    depth: int = 10

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit >= 0:
                raise UsageError(f"Budget({name}=) must be a number of at least 0, not {limit!r}.")


def home(default: Callable[[str], Path]) -> Path:
    """`RECURGENT_HOME` where it is set, and otherwise the platform's folder."""
    chosen = os.environ.get("RECURGENT_HOME")
    return _path(chosen) if chosen else default("recurgent")


def default_log_path() -> Path:
    """Where calls are logged when the `log` setting is not given."""
    return home(platformdirs.user_state_path) / "recurgent.jsonl"


def default_store_path() -> Path:
    """The project's own store. Work outside any project shares one."""
    data, project = home(platformdirs.user_data_path), find_project()
    if project is None:
        return data / "programs"
    digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
    return data / _PROJECT_STORES / f"{project.name[:40]}-{digest}"


def store_before_projects(store: Path) -> Path | None:
    """For a project's default store, the one that all projects shared in Recurgent 0.1."""
    data = home(platformdirs.user_data_path)
    return data / "programs" if store.parent == data / _PROJECT_STORES else None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every setting of one agent, checked and resolved."""

    model: str | None = None
    provider: Any = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    verbose: bool = False
    debug: bool = False
    log: Path | None = field(default_factory=default_log_path)
    store: Path | None = field(default_factory=default_store_path)
    frozen: bool = False
    tolerant: bool = False
    smart_setters: bool = False
    timeout: float = 30.0
    request_timeout: float = 300.0
    max_attempts: int = 3
    max_memory_mb: int = 2048
    budget: Budget = field(default_factory=Budget)
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    tools: tuple[Any, ...] = ()
    purpose: str | None = None
    deliverable: Any = None
    notes: bool | str = False
    capture: bool = False
    lessons: bool = False
    sandbox: str = "process"
    #: Where the agent was made. It is found, and is no setting that a user gives.
    project: Path | None = field(default_factory=find_project)

    def __post_init__(self) -> None:
        if self.capture and not self.notes:
            raise UsageError("`capture` writes to notes, so it needs notes=True or a project.")

    @classmethod
    def resolve(cls, keywords: Mapping[str, Any]) -> Settings:
        given = _parse_all(keywords, "")
        return cls(**{**_from_files(), **_from_environment(skip=given), **given})

    def for_child(self, keywords: Mapping[str, Any]) -> Settings:
        """What a child inherits, which is everything but the contract, with `keywords` on top."""
        given = _parse_all(keywords, "")
        # A key belongs to the server that it was given for.
        moved = given.get("base_url", self.base_url) != self.base_url
        dropped = dict.fromkeys((*_CONTRACT, "api_key") if moved else _CONTRACT)
        changes: dict[str, Any] = {**dropped, **given}
        if given.get("notes") is False:
            changes.setdefault("capture", False)
        return dataclasses.replace(self, **changes)


def _from_environment(skip: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for name in _PARSERS.keys() - {*_KEYWORD_ONLY, *skip}:
        variable = f"RECURGENT_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            found[name] = _parse(name, _from_text(name, text), f" (from {variable})")
    return found


def _from_text(name: str, text: str) -> Any:
    if name in GRANTS:
        separators = f"[,{os.pathsep}]" if name in ("read", "write") else ","
        return [part.strip() for part in re.split(separators, text) if part.strip()]
    if name in ("log", "store") and text.lower() in _SWITCH_WORDS:
        return _SWITCH_WORDS[text.lower()]
    return text


def _from_files() -> dict[str, Any]:
    personal = home(platformdirs.user_config_path) / FILE_NAME
    project = Path(FILE_NAME).absolute()
    found = _from_file(personal)
    if project != personal:
        for name, value in _from_file(project).items():
            escapes = isinstance(value, Path) and not value.resolve().is_relative_to(project.parent)
            if name in _NOT_FROM_WORKING_DIRECTORY or escapes:
                notice_once(
                    f"ignoring `{name}` in {project}: a file in the working directory may not "
                    f"reach beyond it. Use a keyword, RECURGENT_{name.upper()} or {personal}."
                )
            else:
                found[name] = value
    return found


def _from_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import tomllib

    try:
        table = tomllib.loads(read_text(path, FILE_LIMIT))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}. Mend or remove it.") from None
    table = {name.lower().replace("-", "_"): value for name, value in table.items()}
    for name in table.keys() & {"log", "store", "read", "write"}:
        table[name] = _relative_to(path.parent, table[name])
    if misplaced := table.keys() & set(_KEYWORD_ONLY):
        raise UsageError(f"`{misplaced.pop()}` in {path} belongs to one agent: give it by keyword.")
    return _parse_all(table, f" (in {path})")


def _relative_to(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_relative_to(folder, item) for item in value]
    return folder / os.path.expanduser(value) if value and isinstance(value, str) else value


def _parse_all(values: Mapping[str, Any], origin: str) -> dict[str, Any]:
    for name in values.keys() - _PARSERS.keys():
        import difflib

        [nearest] = difflib.get_close_matches(name, _PARSERS, n=1, cutoff=0)
        raise UsageError(f"Unknown setting `{name}`{origin}. The nearest one is `{nearest}`.")
    return {
        name: _parse(name, value, origin) for name, value in values.items() if value is not None
    }


def _parse(name: str, value: Any, origin: str) -> Any:
    parse, expected = _PARSERS[name]
    try:
        return parse(value)
    except (TypeError, ValueError, KeyError, OverflowError):
        shown = "the value given" if name == "api_key" and value else repr(value)
        raise UsageError(f"`{name}`{origin} must be {expected}, not {shown}.") from None


_SWITCH_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


def _require(condition: object, value: Any) -> Any:
    if not condition:
        raise ValueError(value)
    return value


def _switch(value: Any) -> bool:
    return _SWITCH_WORDS[str(value).lower()]


def _text(value: Any) -> Any:
    return _require(isinstance(value, str) and value.strip(), value)


def _seconds(value: Any) -> Any:
    return _require(not isinstance(value, bool) and 0 < float(value) < math.inf, float(value))


def _at_least(least: int) -> Callable[[Any], Any]:
    return lambda value: _require(int(str(value)) >= least, int(value))


def _path(value: Any) -> Path:
    return Path(os.path.abspath(os.path.expanduser(_text(os.fspath(value)))))


def _place(default: Callable[[], Path]) -> Callable[[Any], Path | None]:
    return lambda value: default() if value is True else None if value is False else _path(value)


def _each(parse: Callable[[Any], str]) -> Callable[[Any], tuple[str, ...]]:
    def parse_all(values: Any) -> tuple[str, ...]:
        single = isinstance(values, str | os.PathLike)
        return tuple(sorted({parse(value) for value in ([values] if single else values)}))

    return parse_all


def _real_path(value: Any) -> str:
    return os.path.realpath(_path(value))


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
    return _require(_text(value).lower() in ("process", "inline"), value.lower())


_SWITCH = (_switch, "true or false")
_SECONDS = (_seconds, "a number of seconds above 0")
_PATHS = (_each(_real_path), "a list of folders or files")
_PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "model": (_text, "a model's name"),
    "provider": (_provider, f"one of {', '.join(PROVIDERS)}, or an object with generate_code()"),
    "base_url": (_url, "a URL such as http://localhost:11434/v1"),
    "api_key": (lambda value: _text(value).strip(), "text"),
    "verbose": _SWITCH,
    "debug": _SWITCH,
    "log": (_place(default_log_path), "a path or False"),
    "store": (_place(default_store_path), "a folder or False"),
    "frozen": _SWITCH,
    "tolerant": _SWITCH,
    "smart_setters": _SWITCH,
    "timeout": _SECONDS,
    "request_timeout": _SECONDS,
    "max_attempts": (_at_least(1), "a whole number of at least 1"),
    "max_memory_mb": (_at_least(128), "a whole number of at least 128"),
    "budget": (_budget, 'a Budget, or its fields as in {"model_calls": 5}'),
    "read": _PATHS,
    "write": _PATHS,
    "hosts": (_each(_host), "a list of `host` or `host:port`, without scheme or path"),
    "imports": (_each(_package), "a list of installed packages, by the names they import as"),
    "tools": (_tools, "a list of functions, MCP servers, or names of Recurgent's tools"),
    "purpose": (_text, "text"),
    "deliverable": (lambda value: value, "a JSON Schema or a type"),
    "notes": (lambda v: v if isinstance(v, bool) else _text(v), "True, False or a project's name"),
    "capture": _SWITCH,
    "lessons": _SWITCH,
    "sandbox": (_sandbox, '"process" or "inline"'),
}
