"""What the store writes down, in the form of `contracts/stored-program.schema.json`."""

from __future__ import annotations

import dataclasses
import json
import typing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ..errors import UsageError
from .program import digest

FORMAT = 1

Kind = TypeVar("Kind")


class Key(NamedTuple):
    """What programs are stored under: a role, a method, the arguments' shape and a contract."""

    role: str
    method: str
    positional: int
    keywords: tuple[str, ...]
    #: The `Contract.text` of the method.
    contract: str


@dataclass
class Example:
    """A call and its result, as wire trees."""

    args: list[Any]
    kwargs: dict[str, Any]
    returns: Any
    #: The state before the call: each key as `[value]`, or as `[]` if it was absent.
    state: dict[str, list[Any]] = field(default_factory=dict)
    #: The state's changes, in the same form. None leaves open what the call does to the state.
    changes: dict[str, list[Any]] | None = None

    @property
    def question(self) -> str:
        return json.dumps([self.args, self.kwargs, self.state], sort_keys=True)


@dataclass
class Version:
    """One version of a program: who wrote it and when, and which calls it may serve."""

    #: The state keys that it relied on.
    needs: list[str]
    #: The arguments that it ignores, each with a digest of the only value that it may serve.
    only_for: dict[str, str]
    model: str
    created: str
    #: The `Program.id` that the model wrote; a file with another one was edited by hand.
    written: str
    #: The code, once it is no longer in the `.py` file.
    code: str | None = None


@dataclass
class Entry:
    """One program file's part of a record, with its history."""

    #: Its number among the method's programs, which is part of the file's name.
    slot: int
    current: Version
    earlier: list[Version] = field(default_factory=list)
    #: A digest of the code and the taught examples that last passed together.
    verified: str = ""
    #: The calls that the docstring's examples made, so that they can be rerun without the class.
    examples: list[Example] = field(default_factory=list)


@dataclass
class Record:
    """The JSON file of one `Key`: its taught examples, and an entry for each program."""

    role: str
    method: str
    positional: int
    keywords: list[str]
    contract: dict[str, Any]
    #: Facts about a typed agent's class: its `name`, `on_host` and `defaults`.
    owner: dict[str, Any] = field(default_factory=dict)
    taught: list[Example] = field(default_factory=list)
    programs: list[Entry] = field(default_factory=list)

    @property
    def key(self) -> Key:
        shape = self.positional, tuple(self.keywords)
        return Key(self.role, self.method, *shape, json.dumps(self.contract))


@dataclass
class Calls:
    """Earlier successful calls, by slot. They are in a file of their own, to be left out of git."""

    calls: dict[str, list[Example]] = field(default_factory=dict)


def pin(tree: Any) -> str:
    return digest(json.dumps(tree))


def dump(content: Record | Calls) -> str:
    return json.dumps({"format": FORMAT, **dataclasses.asdict(content)}, indent=1) + "\n"


def load(kind: type[Kind], text: str, name: str) -> Kind:
    """Raises ValueError for damage, and UsageError for a newer format."""
    data = json.loads(text)
    version = data.pop("format", None) if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(
            f"{name} has format {version}, and this Recurgent reads up to {FORMAT}. "
            "Upgrade Recurgent, or use another `store`."
        )
    if version != FORMAT:
        raise ValueError("it names no format")
    built: Kind = _build(kind, data)
    return built


def _build(kind: Any, data: Any) -> Any:
    # pydantic is not used, because importing it would double the start-up of a frozen script.
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (data is None and type(None) in arguments):
        return data
    if type(None) in arguments:
        return _build(arguments[0], data)
    if not isinstance(data, dict if dataclasses.is_dataclass(kind) else origin or kind):
        raise ValueError(f"it holds {type(data).__name__} where {kind.__name__} belongs")
    if origin is list:
        return [_build(arguments[0], item) for item in data]
    if origin is dict:
        return {key: _build(arguments[1], item) for key, item in data.items()}
    if not dataclasses.is_dataclass(kind):
        return data
    try:
        fields = _FIELDS[kind]
        return kind(**{name: _build(fields[name], item) for name, item in data.items()})  # type: ignore[operator]
    except (KeyError, TypeError) as error:
        raise ValueError(f"a field is unknown or missing: {error}") from None


_FIELDS: dict[Any, Any] = {
    kind: typing.get_type_hints(kind) for kind in (Example, Version, Entry, Record, Calls)
}
