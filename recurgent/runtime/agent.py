"""The object that users hold."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import sys
import traceback
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, cast

from .. import runtime
from ..errors import RecurgentError, UsageError
from ..pickling import pickled_as, restore
from ..sandbox.shared.handle import Handle
from ..sandbox.shared.objects import TUPLE, kind_of, reuse
from ..settings import Settings, parsing, sources
from ..signatures.declaration import Declaration, Declared
from . import typos
from .call import Call, current
from .transaction import ABSENT, answer_drawn_items
from .values import journal

if TYPE_CHECKING:
    from .internals import AgentInternals


@pickled_as("outcome")
@dataclass(frozen=True)
class Outcome:
    """What a call on a `tolerant` agent gives, in place of a value or an exception."""

    status: Literal["ok", "error"]
    value: Any = None
    error_type: str | None = None
    error_message: str | None = None
    retriable: bool = False

    def __bool__(self) -> bool:
        raise UsageError(
            'An Outcome is neither true nor false. Use `.status == "ok"` to see whether the '
            "call succeeded, or `.value` for its result."
        )


@pickled_as("agent")
class Agent:
    """An object with a role and a state, whose methods a model writes when they are first called.

    Subclass it to declare methods, with types and examples, and state with defaults. Settings
    may be keywords of the class, as in `class Cleaner(Agent, store="programs")`.
    """

    _internals: AgentInternals
    _declaration: ClassVar[Declaration] = Declaration()

    def __init__(self, role: str | None = None, **settings: Any) -> None:
        if "_internals" in vars(self):
            return  # A child, or an example's agent, has been given its settings already.
        declaration = self._declaration
        role = declaration.role if role is None else role
        resolved = Settings.resolve(self._with_keywords(settings))
        if resolved.keep and not role:
            role, resolved = runtime.as_kept(resolved)
        internals = runtime.AgentInternals(self, role, resolved, declaration)
        object.__setattr__(self, "_internals", internals)
        if resolved.keep:
            runtime.Keeper(internals, Agent)

    def __init_subclass__(cls, **settings: Any) -> None:
        mixins = {*cls.__mro__[cls.__mro__.index(Agent) + 1 :]} - {Generic, object}
        takes_others = any("__init_subclass__" in vars(each) for each in mixins)
        others = settings.keys() - parsing.PARSERS.keys() if takes_others else ()
        super().__init_subclass__(**{name: settings.pop(name) for name in others})
        declaration = Declaration.read(cls, Agent, sys._getframe(1))
        declaration.keywords = sources.from_definition(settings, declaration.file, cls.__name__)
        cls._declare(declaration)

    @classmethod
    def _declare(cls, declaration: Declaration) -> None:
        cls._declaration = declaration
        for name, declared in declaration.methods.items():
            setattr(cls, name, _DeclaredMethod(declared))
        for name in declaration.own_defaults:
            delattr(cls, name)  # Reading the name must reach the state, not the default.

    @classmethod
    def _with_keywords(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The keywords of the class and of its bases, under those that are `given`."""
        found: dict[str, Any] = {}
        declarations = filter(None, (vars(each).get("_declaration") for each in cls.__mro__[::-1]))
        given = {k: v for k, v in given.items() if v is not None or k not in parsing.PARSERS}
        for keywords in [*(each.keywords for each in declarations), given]:
            if keywords.get("base_url", found.get("base_url")) != found.get("base_url"):
                found.pop("api_key", None)  # A key belongs to the server that it was given for.
            found |= keywords
        return found

    @classmethod
    def for_(cls, role: str | None = None, **settings: Any) -> Self:
        """An agent in this role. No model is asked until a method is called."""
        return cls(**settings) if role is None else cls(role, **settings)

    def remember(self, /, **entries: Any) -> Self:
        """Put entries in the state, all or none, and return the agent."""
        _change(self._internals, entries)
        return self

    def delegate(self, role: str | type[Agent], **settings: Any) -> Any:
        """A child, by role or by class. It inherits the settings, and its usage counts here too."""
        kind = role if isinstance(role, type) and issubclass(role, Agent) else Agent
        name: Any = role if kind is Agent else kind._declaration.role
        inherited = self._internals.settings.for_child(kind._with_keywords(settings))
        child = self._internals.spawn(kind, name, inherited)
        if inherited.keep:
            runtime.Keeper(child, Agent)
        if not child.initialise():
            raise UsageError(f"{kind.__name__} needs arguments, so it cannot be delegated to.")
        return child.agent

    @property
    def runtime_context(self) -> MutableMapping[str, Any]:
        """The state."""
        return _State(self._internals)

    def __getattr__(self, name: str) -> Any:
        if name == "_internals":
            raise AttributeError("The agent is not set up: call super().__init__() first.")
        if name.startswith("_") or name in self._declaration.computed:
            return object.__getattribute__(self, name)
        internals = self._internals
        value = _read(internals, name)
        if value is not ABSENT:
            return value
        if name in internals.declaration.fields:
            raise AttributeError(f"{internals.label}.{name} has no value yet.")
        return Method(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or hasattr(getattr(type(self), name, None), "__set__"):
            object.__setattr__(self, name, value)
            return
        declaration = self._declaration
        is_new = name not in declaration.fields and name not in self._internals.state
        # `__init__` is where a Python class introduces its attributes, however alike they are.
        if is_new and declaration.name and sys._getframe(1).f_code.co_name != "__init__":
            typos.refuse_as_new_key(self._internals, name)
        if self._internals.settings.smart_setters and current.get() is None:
            Call(self._internals).run(_set_smartly, name, value)
        else:
            _change(self._internals, {name: value})

    def __delattr__(self, name: str) -> None:
        if name.startswith("_"):
            object.__delattr__(self, name)
        elif self.runtime_context.pop(name, ABSENT) is ABSENT:
            raise AttributeError(f"The state has no {name!r}.")

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._internals.state, *self._internals.contracts}
        return sorted(filter(str.isidentifier, names - {"for"}))

    def __repr__(self) -> str:
        internals = vars(self).get("_internals")
        return f"<Agent {internals.label!r}>" if internals else object.__repr__(self)

    def __copy__(self) -> Self:
        return self._copy(lambda value: value, {})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._copy(lambda value: copy.deepcopy(value, memo), memo)

    def _copy(self, duplicate: Any, memo: dict[int, Any]) -> Self:
        internals = self._internals
        clone = internals.clone({})
        memo[id(self)], clone.account.parent = clone.agent, None
        clone.state = duplicate(dict(self.runtime_context))
        clone.recent_calls.extend(internals.recent_calls)
        vars(clone.agent).update(duplicate(self._private()))
        return cast(Self, clone.agent)

    def __getstate__(self) -> dict[str, Any]:
        internals, settings = self._internals, self._internals.settings
        # A provider object may hold a client or a key, so it stays behind like the key itself.
        provider = None if internals.service == "custom" else settings.provider
        return {
            "format": 2,
            "role": internals.role,
            "settings": vars(settings) | {"api_key": None, "provider": provider, "keep": None},
            "had_own_provider": internals.service == "custom",
            "programs": internals.store.contents_in_memory(),
            "state": dict(self.runtime_context),
            "made_by_programs": sorted(internals.made_by_programs),
            "secrets": internals.redact.known.within(internals.state),
            "recent_calls": list(internals.recent_calls),
            "descriptions": internals.descriptions,
            "private": self._private(),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if saved["format"] not in (1, 2):
            raise UsageError("This agent was pickled by a newer Recurgent. Upgrade to load it.")
        ambient = Settings.resolve({}, needed=())
        settings = Settings(**{"samples": ambient.samples, **saved["settings"]})
        if settings.sandbox == "process":  # This machine's kernel may have no lock-down.
            settings = dataclasses.replace(settings, sandbox="auto")
        if saved["had_own_provider"]:
            settings = dataclasses.replace(settings, provider=runtime.ProviderLeftBehind())
        elif ambient.base_url == settings.base_url:
            settings = dataclasses.replace(settings, api_key=ambient.api_key)
        internals = runtime.AgentInternals(self, saved["role"], settings, self._declaration)
        internals.store.restore(saved["programs"])
        internals.state, internals.descriptions = saved["state"], saved.get("descriptions", {})
        internals.made_by_programs = {*saved.get("made_by_programs", ())}
        internals.redact.known.add_all(saved.get("secrets", ()))
        internals.recent_calls.extend(saved["recent_calls"])
        vars(self).update(saved["private"], _internals=internals)

    def _private(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_internals"}

    def _perform(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a method for a program or an example, whatever the state holds under its name."""
        return Method(self, method)(*args, **kwargs)


setattr(Agent, "for", vars(Agent)["for_"])


class Method(Handle):
    """A method of an agent that the model writes or answers."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        internals = self.__self__._internals
        if not internals.settings.tolerant or current.get():
            return runtime.invoke(internals, self.__name__, args, kwargs)
        try:
            return Outcome("ok", runtime.invoke(internals, self.__name__, args, kwargs))
        except RecurgentError as error:
            return failed(error)

    def _refuse_typo(self) -> None:
        typos.refuse_as_value(self.__self__._internals, self.__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        declared = self.__self__._declaration.methods.get(self.__name__)
        return declared.signature if declared else inspect.signature(lambda *args, **kwargs: None)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, ("method", self.__self__, self.__name__)


def failed(error: RecurgentError) -> Outcome:
    return Outcome("error", None, error.error_type, str(error), error.retriable)


class _BoundDeclaredMethod(Method):
    """A declared method of one agent. It carries the declaration's docstring, for `help`."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        declared = self.__self__._declaration.methods.get(self.__name__)
        if declared is None:
            raise UsageError(
                f"{self.__self__._internals.label} overrides `{self.__name__}`, so the model "
                "does not write it. To wrap a declared method, give the wrapper another name."
            )
        if declared.is_async and not current.get():
            from .functions.awaitable import in_thread

            return in_thread(functools.partial(super().__call__, *args, **kwargs))
        return super().__call__(*args, **kwargs)


class _DeclaredMethod:
    """The descriptor that takes the place of a declared method in its class."""

    def __init__(self, declared: Declared) -> None:
        self.declared = declared

        @functools.wraps(declared.function)
        def unbound(agent: Agent, /, *args: Any, **kwargs: Any) -> Any:
            return self.__get__(agent)(*args, **kwargs)

        self._unbound = unbound

    def __get__(self, agent: Agent | None, _owner: type | None = None) -> Any:
        function = self.declared.function
        if agent is None:
            return self._unbound
        method = _BoundDeclaredMethod(agent, self.declared.name)
        method.__doc__ = function.__doc__
        return method


class _State(MutableMapping[str, Any]):
    """An agent's state as a mapping. Within a call it shows that call's own writes."""

    def __init__(self, internals: AgentInternals) -> None:
        self._internals = internals

    def __getitem__(self, key: str) -> Any:
        value = _read(self._internals, key)
        if value is ABSENT:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        _change(self._internals, {key: value})

    def __delitem__(self, key: str) -> None:
        def delete(call: Call) -> None:
            self[key]
            call.write(self._internals, {key: ABSENT})

        Call(self._internals).run(delete)

    def __iter__(self) -> Iterator[str]:
        if self._internals.keeper:
            self._internals.keeper.refresh()
        return iter(Call(self._internals).transaction.snapshot(self._internals))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def _read(internals: AgentInternals, key: str) -> Any:
    if answer := answer_drawn_items.get():
        answer()
    if call := current.get():
        return journal.read_for_host_code(call, internals, key)
    if keeper := internals.keeper:
        keeper.refresh()
        keeper.unread.discard(key)
        if kind_of(type(internals.state.get(key))) >= TUPLE:
            keeper.watch()
    return internals.state.get(key, ABSENT)


def _is_in_init(agent: Agent) -> bool:
    """Whether the agent's own `__init__` is running, perhaps by way of a helper."""
    initialisers = {
        getattr(vars(it).get("__init__"), "__code__", None) for it in type(agent).__mro__
    }
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(
        it.f_code in initialisers and any(each is agent for each in it.f_locals.values())
        for it in frames
    )


def _change(internals: AgentInternals, entries: dict[str, Any]) -> None:
    try:
        checked = {
            key: reuse(value, internals.declaration.admit(key, value), is_checked=True)
            for key, value in entries.items()
        }
    except ValueError as error:
        raise UsageError(f"{internals.label}: {error}") from None

    def write(call: Call) -> None:
        # `__init__` gives starting values, which must not wipe out what was kept.
        unread = internals.keeper.unread if internals.keeper and internals.settings.keep else ()
        spared = unread if unread and _is_in_init(internals.agent) else ()
        call.write(internals, {key: it for key, it in checked.items() if key not in spared})

    Call(internals).run(write)


def _set_smartly(call: Call, name: str, value: Any) -> None:
    _change(call.internals, {name: value})
    runtime.invoke(call.internals, f"set_{name}", (value,), {})
