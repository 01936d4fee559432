"""What the store writes down, in the form of `contracts/stored-program.schema.json`."""

from __future__ import annotations

import dataclasses
import json
import typing
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ..errors import UsageError
from . import kinds
from .program import digest

FORMAT = 2

Kind = TypeVar("Kind")


class Key(NamedTuple):
    """What programs are stored under: a role, a method, the arguments' shape and a contract."""

    role: str
    method: str
    positional: int
    keywords: tuple[str, ...]
    #: The `Contract.text` of the method.
    contract: str


def label(class_name: str | None, role: str) -> str:
    """What people see an agent as: the name of its class, or else its role's first line."""
    return class_name or role.partition("\n")[0][:60]


def by_slot(args: Iterable[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments under the names that the store gives them: the index, or the keyword."""
    return {str(index): value for index, value in enumerate(args)} | kwargs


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
    #: The arguments that the call changed in place, as they ended, by index or keyword.
    changed_arguments: dict[str, Any] | None = None
    #: For a taught example, the name under which `held_state` has the rest of its state.
    held: str | None = None

    @property
    def question(self) -> str:
        """A digest of all that the call was given."""
        return digest(json.dumps([self.args, self.kwargs, self.state, self.held], sort_keys=True))

    @property
    def places(self) -> dict[str, Any]:
        """The arguments by index or keyword."""
        return by_slot(self.args, self.kwargs)


@dataclass
class Confirmed:
    """What a model had before it when it wrote a program, or chose to keep it."""

    #: The kinds of the arguments and of the state that it reads, by place.
    kinds: dict[str, list[str]] = field(default_factory=dict)
    #: A digest of each key of the state, since keys can be data.
    state: list[str] = field(default_factory=list)
    #: For each declaration, the parts that it relies on and that `Key.contract` does not hold.
    declarations: list[dict[str, str]] = field(default_factory=list)
    #: Whether a model has been told that the program's changes to an argument are dropped.
    changes_arguments: bool = False

    def with_(self, earlier: Confirmed | None) -> Confirmed:
        if earlier is None:
            return self
        others = [each for each in earlier.declarations if each not in self.declarations]
        return Confirmed(
            kinds.merged(earlier.kinds, self.kinds),
            sorted({*earlier.state, *self.state}),
            [*others, *self.declarations],
            earlier.changes_arguments or self.changes_arguments,
        )


@dataclass
class Version:
    """One version of a program: who wrote it and when, and which calls it may serve."""

    #: The state keys that it relied on.
    needs: list[str]
    #: The inputs that it ignores or quotes, each with a digest of the only value that it serves.
    only_for: dict[str, str]
    model: str
    created: str
    #: The `Program.id` that the model wrote; a file with another one was edited by hand.
    written: str
    #: The code, once it is no longer in the `.py` file.
    code: str | None = None
    #: None for a program of format 1 that has not been called since.
    confirmed: Confirmed | None = None

    def widened(self, again: Version) -> Version:
        """This version, once a model has written the same code `again` for another call."""
        return dataclasses.replace(
            self,
            needs=[key for key in self.needs if key in again.needs],
            only_for=again.only_for,
            confirmed=again.confirmed and again.confirmed.with_(self.confirmed),
        )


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
    #: How often a model has been asked only because the state was new.
    state_requests: int = 0
    #: The format of the file that it was read from.
    format: int = FORMAT

    @property
    def key(self) -> Key:
        shape = self.positional, tuple(self.keywords)
        return Key(self.role, self.method, *shape, json.dumps(self.contract))


@dataclass
class LargeCall:
    """Stands for an earlier call that is in a file of its own."""

    question: str
    size: int


@dataclass
class Calls:
    """Earlier successful calls, by slot. They are in a file of their own, to be left out of git."""

    calls: dict[str, list[Example]] = field(default_factory=dict)
    large: dict[str, list[LargeCall]] = field(default_factory=dict)
    #: The kinds that came first to places where the model saw none.
    kinds: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    format: int = FORMAT


def pin(tree: Any) -> str:
    return digest(json.dumps(tree))


def dump(content: Record | Calls) -> str:
    """A record is laid out for people. Calls are not, since they can be many megabytes."""
    fields = {name: value for name, value in vars(content).items() if name != "format"}
    indent = 1 if isinstance(content, Record) else None
    return json.dumps({"format": FORMAT} | fields, default=as_data, indent=indent) + "\n"


def as_data(part: Any) -> dict[str, Any]:
    """The fields of a part of a record. Those that few examples have are left out when empty."""
    rare = ("changed_arguments", "held")
    return {name: value for name, value in vars(part).items() if value or name not in rare}


def load(kind: type[Kind], text: str, name: str) -> Kind:
    """Raises ValueError for damage, and UsageError for a newer format."""
    data = json.loads(text)
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(
            f"{name} has format {version}, and this Recurgent reads up to {FORMAT}. "
            "Upgrade Recurgent, or use another `store`."
        )
    if version not in range(1, FORMAT + 1):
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
    kind: typing.get_type_hints(kind)
    for kind in (Example, Confirmed, Version, Entry, Record, LargeCall, Calls)
}
