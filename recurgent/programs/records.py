"""What the store writes down, in the form of `contracts/stored-program.schema.json`."""

from __future__ import annotations

import dataclasses
import json
import typing
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field
from typing import Any, NamedTuple, TypeVar

from ..errors import UsageError
from ..sandbox.shared.data_trees import as_json
from . import kinds
from .program import digest

FORMAT = 2
_LINE = 80
_MOST_ARGUMENTS = 10_000_000
#: The types of the facts in `Record.owner`.
_OWNER: dict[str, Any] = {
    **dict.fromkeys(("name", "file", "function", "needs_class"), str),
    "on_host": list[str],
    "defaults": dict[str, str],
}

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

    @property
    def question(self) -> str:
        """A digest of all that the call was given."""
        return digest(json.dumps([self.args, self.kwargs, self.state], sort_keys=True))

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
    #: The data libraries whose values the method was given, and which it may therefore import.
    libraries: list[str] = field(default_factory=list)
    #: A digest of each shape of text in its first argument, or in each column if that is a row.
    shapes: dict[str, list[str]] = field(default_factory=dict)
    #: Each purpose that quoted its call's arguments, with their places instead, as in `{0}`.
    purposes: list[str] = field(default_factory=list)

    def with_(self, earlier: Confirmed | None) -> Confirmed:
        if earlier is None:
            return self
        others = [each for each in earlier.declarations if each not in self.declarations]
        return Confirmed(
            kinds.merged(earlier.kinds, self.kinds),
            sorted({*earlier.state, *self.state}),
            [*others, *self.declarations],
            earlier.changes_arguments or self.changes_arguments,
            sorted({*earlier.libraries, *self.libraries}),
            kinds.merged(earlier.shapes, self.shapes),
            sorted({*earlier.purposes, *self.purposes}),
        )


@dataclass
class Terms:
    """The part of a declaration that a `Key` holds."""

    role: str
    method: str
    positional: int
    keywords: list[str]
    contract: dict[str, Any]

    @classmethod
    def of(cls, key: Key) -> Terms:
        role, method, positional, keywords, contract = key
        return cls(role, method, positional, [*keywords], json.loads(contract))

    @property
    def key(self) -> Key:
        shape = self.positional, tuple(self.keywords)
        return Key(self.role, self.method, *shape, json.dumps(self.contract))


@dataclass
class Version:
    """One version of a program: who wrote it, and which calls it may serve."""

    #: The `Program.id` that the model wrote. A file with another one was edited by a person.
    written: str
    model: str = ""
    #: The `Program.id` that a person approved.
    approved: str = ""
    #: The state keys that it relied on.
    needs: list[str] = field(default_factory=list)
    #: The inputs that it ignores or quotes, each with a digest of the only value that it serves.
    only_for: dict[str, str] = field(default_factory=dict)
    #: None for a program of format 1 that has not been called since.
    confirmed: Confirmed | None = None
    #: The subclass that it was written for, if that is not the class that declares the method.
    subclass: str = ""
    #: What it was written for, if that is not what its record says.
    terms: Terms | None = None

    def widened(self, again: Version) -> Version:
        """This version, once a model has written the same code `again` for another call."""
        return dataclasses.replace(
            self,
            needs=[key for key in self.needs if key in again.needs],
            only_for=again.only_for,
            confirmed=again.confirmed and again.confirmed.with_(self.confirmed),
            terms=None,
        )


@dataclass
class Entry:
    """One program file's part of a record."""

    #: Its number among the method's programs, which is part of the file's name.
    slot: int
    current: Version
    #: The `Program.id` that passed the record's docstring, and the taught examples in `passed`.
    verified: str = ""
    passed: list[str] = field(default_factory=list)
    #: The calls that the docstring's examples made, so that they can be rerun without the class.
    examples: list[Example] = field(default_factory=list)


@dataclass
class Record(Terms):
    """The committed file of one method: its declaration, and an entry for each program."""

    #: Facts about a typed agent's class: its `name`, `file`, `on_host` and `defaults`.
    owner: dict[str, Any] = field(default_factory=dict)
    programs: list[Entry] = field(default_factory=list)


@dataclass
class Change:
    """What goes with a new program into the store, at once or when a person approves it."""

    terms: Terms
    version: Version
    owner: dict[str, Any] = field(default_factory=dict)
    #: The slot of the program whose place it takes, or 0.
    replaces: int = 0
    #: Whether that program was written for an earlier declaration.
    is_redeclared: bool = False
    #: As in `Entry`.
    passed: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    #: The call that caused it, what was wrong, and the type of that error.
    call: str = ""
    cause: str = ""
    error_type: str = "contract_violation"
    #: The `Program.id` of each program that the method had. Once they change, it is out of date.
    basis: list[str] = field(default_factory=list)
    #: The files of the taught examples. Once one is gone, as on another branch, it is out of date.
    taught: list[str] = field(default_factory=list)


@dataclass
class Local:
    """What one checkout has learned about a method. It is never committed, and can be deleted."""

    #: A digest of each pair of a program and an example that have passed together.
    passed: list[str] = field(default_factory=list)
    #: How often a model has been asked only because the state was new.
    state_requests: int = 0
    #: A digest of each declaration that the method's files were for earlier.
    earlier_terms: list[str] = field(default_factory=list)
    #: For a digest of each kind of failure, one of each item for which its repair was in vain.
    unrepaired: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Failed:
    """A program and its error, without secrets."""

    code: str
    error_type: str
    message: str
    #: As on `RecurgentError`.
    headline: str = ""
    exception: str | None = None
    classes: list[str] = field(default_factory=list)
    #: What the program had in hand, as a prompt shows it.
    evidence: str = ""


@dataclass
class Unrepaired:
    """How a call ended that no repair could save."""

    #: The stored program's failure if it had one, and then that of the last new program.
    attempts: list[Failed]
    #: A digest of the call's arguments. It is empty if the stored program failed an example.
    arguments: str = ""
    #: Whether the stored program would have its effects again, only to fail again.
    fails_after_effects: bool = False
    #: A digest of the method's `Key`.
    terms: str = ""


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


def pin(tree: Any) -> str:
    return digest(as_json(tree))


def dump(content: Any) -> str:
    """One line of JSON."""
    return json.dumps({"format": FORMAT} | as_data(content), default=as_data) + "\n"


def dump_record(record: Record) -> str:
    """JSON that is laid out for people, and for git, which merges line by line."""
    data = json.loads(dump(record))
    data["contract"] = _with_source(record.contract, lambda text: text.split("\n"))
    return _laid_out(data, "") + "\n"


def _laid_out(data: Any, margin: str) -> str:
    line, inner = json.dumps(data), margin + "  "
    if not isinstance(data, list | dict) or len(line) <= _LINE or "returns" in data:
        return line
    if isinstance(data, list):
        items = [inner + _laid_out(item, inner) for item in data]
    else:
        items = [f"{inner}{json.dumps(key)}: {_laid_out(v, inner)}" for key, v in data.items()]
    return f"{line[0]}\n" + ",\n".join(items) + f"\n{margin}{line[-1]}"


def _with_source(contract: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """The contract with its Python source converted, which a record's file has as lines."""
    converters: dict[str, Any] = {"header": convert, "classes": lambda each: [*map(convert, each)]}
    # The order is part of a key, and a formatter may have sorted the file.
    terms = (name for name in ("header", "classes", "purpose", "deliverable") if name in contract)
    return {name: converters.get(name, str)(contract[name]) for name in terms}


def as_data(part: Any) -> dict[str, Any]:
    """The fields of a part of a record, without those that are at their default."""
    defaults = _DEFAULTS[type(part)]
    return {name: v for name, v in vars(part).items() if v != defaults.get(name, MISSING)}


def parse(text: str, name: str) -> dict[str, Any]:
    """Raises ValueError for damage, and UsageError for a newer format."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(
            f"{name} has format {version}, and this Recurgent reads up to {FORMAT}. "
            "Upgrade Recurgent, or use another `store`."
        ).for_a_person()
    if version not in range(1, FORMAT + 1):
        raise ValueError("it names no format")
    return dict(data)


def load(kind: type[Kind], text: str, name: str) -> Kind:
    """Raises as `parse` does."""
    return build(kind, parse(text, name))


def build(kind: type[Kind], data: dict[str, Any]) -> Kind:
    built: Any = _build(kind, {name: item for name, item in data.items() if name != "format"})
    if kind is Record:
        _require_usable(built)
        try:
            built.contract = _with_source(built.contract, _joined)
        except TypeError:
            raise ValueError("its `contract` holds something other than text") from None
    return typing.cast(Kind, built)


def _require_usable(record: Record) -> None:
    """Checks what the types of a record's fields leave open."""
    for name in _OWNER.keys() & record.owner.keys():
        _build(_OWNER[name], record.owner[name])
    if not 0 <= record.positional <= _MOST_ARGUMENTS:
        raise ValueError("its `positional` is no number of arguments")
    if any(entry.slot < 1 for entry in record.programs):
        raise ValueError("a program's `slot` is below 1")


def _joined(lines: Any) -> str:
    return lines if isinstance(lines, str) else "\n".join(lines)


def _build(kind: Any, data: Any) -> Any:
    # pydantic is not used, because importing it would double the start-up of a frozen script.
    if kind is Any:
        return data
    origin, arguments = getattr(kind, "__origin__", None), [*getattr(kind, "__args__", ())]
    if type(None) in arguments:
        return None if data is None else _build(arguments[0], data)
    if not isinstance(data, dict if dataclasses.is_dataclass(kind) else origin or kind):
        raise ValueError(f"it holds {type(data).__name__} where {kind.__name__} belongs")
    if arguments[-1:] == [Any]:
        return data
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


_PARTS = (
    *(Example, Confirmed, Terms, Version, Entry, Record, Change),
    *(Local, Failed, Unrepaired, LargeCall, Calls),
)
_FIELDS: dict[Any, Any] = {kind: typing.get_type_hints(kind) for kind in _PARTS}
_DEFAULTS = {
    kind: {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in dataclasses.fields(kind)
    }
    for kind in _PARTS
}
