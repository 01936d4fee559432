"""An agent's state and settings."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import recurgent_providers

from ..errors import UsageError
from ..programs import names, records
from ..programs.index import folders_of
from ..programs.method_store import Key, MethodStore, StoredProgram
from ..programs.origins import Origin, origin_of
from ..programs.program import Slot
from ..programs.store import Store
from ..sandbox.backends.base import Profile
from ..settings import Settings
from ..signatures.contract import Contract, Shape
from ..signatures.declaration import Declaration
from ..signatures.outlines import classes_in
from ..storage.redaction import Redactor
from . import extensions
from .call_locks import CallLock
from .call_log import CallLog
from .host_tools import HostTools
from .llm.spending import Account
from .observers import Memory, Observer
from .transaction import ABSENT
from .values.host_codec import HostCodec
from .values.recent_calls import RecentCalls

if TYPE_CHECKING:
    from .agent import Agent
    from .fit import Misfit
    from .kept.keeper import Keeper
    from .repeats import Repeat

NAME_LIMIT = 200
ROLE_LIMIT = 20_000

_PLAIN = (int, float, str, bool)
_numbers = itertools.count()


class AgentInternals:
    """An agent's state and settings, kept off `Agent` so that its names stay free for users."""

    #: Set if it is kept, by its own name or as a part of a kept agent's state.
    keeper: Keeper | None = None

    def __init__(
        self,
        agent: Agent,
        role: str,
        settings: Settings,
        declaration: Declaration,
        parent: AgentInternals | None = None,
    ) -> None:
        if not isinstance(role, str) or not role.strip() or len(role) > ROLE_LIMIT:
            raise UsageError(
                f'An agent needs a role, such as "calculator", of up to {ROLE_LIMIT:,} characters.'
            )
        self.agent, self.role, self.settings, self.declaration = agent, role, settings, declaration
        self.redact: Redactor = Redactor(settings.api_key, parent=parent.redact if parent else None)
        self.masked_role = self.redact(role)
        #: A short name for messages.
        self.label = records.label(declaration.name, self.masked_role)
        self.number = next(_numbers)
        self.state: dict[str, Any] = declaration.fresh_state()
        self.lock = CallLock()
        self.recent_calls = RecentCalls()
        self.account: Account = Account(parent.account if parent else None)
        self.codec = HostCodec()
        self.service, self.model = _choose_model(settings)
        same_store = parent and parent.settings.store == settings.store
        self.store: Store = parent.store if parent and same_store else Store.at(settings.store)
        self.profile = Profile.of(role, settings)
        self.grants = self.profile.grants
        has_memory = settings.notes or settings.lessons
        self.memories: list[Memory] = [*extensions.load().memories(settings)] if has_memory else []
        self.log = CallLog(settings.log, settings.project) if settings.log else None
        self.observers: list[Observer] = [*filter(None, [self.log]), *self.memories]
        self.contracts: dict[str, Contract] = {}
        #: What an MCP client has said that each method must do.
        self.descriptions: dict[str, str] = {}
        #: Whether its programs can have effects.
        self.may_act = bool(
            settings.write or settings.hosts or settings.tools or settings.notes
        ) or bool(declaration.on_host)
        #: The programs that `verbose` has printed.
        self.shown: set[str] = parent.shown if parent else set()
        #: The keys of the state that its own programs made, and that the user has not set since.
        self.made_by_programs: set[str] = set()
        #: How programs fit its declaration and state, until an entry is next replaced.
        self.compared: dict[StoredProgram, Misfit | None] = {}
        #: For a shape of call that is another's by other names, its slot for each of the other's.
        self.spellings: dict[tuple[str, Shape], dict[Slot, Slot]] = {}
        self._method_stores: dict[tuple[str, Shape], MethodStore] = {}
        #: The method stores of other purposes that have served its calls.
        self.shared_stores: dict[tuple[str, Shape], MethodStore] = {}
        #: The calls that can be repeated by a short path, until the user next changes the state.
        self.repeats: dict[Hashable, Repeat] = {}
        self._origins: dict[str, Origin | None] = {}
        self._new_contract("", None).require_valid_deliverable()

    @functools.cached_property
    def host_tools(self) -> HostTools:
        tools = HostTools(self.settings.tools, self.memories)
        for kind in tools.classes:
            self.codec.classes.pack(kind)
        return tools

    def contract(self, method: str) -> Contract:
        if method not in self.contracts:
            if not 0 < len(method) <= NAME_LIMIT:
                raise UsageError(f"A method's name has 1 to {NAME_LIMIT} characters.")
            contract = self._new_contract(method, self.declaration.methods.get(method))
            # A program may name these classes, or define look-alikes that must return as them.
            for kind in (*contract.classes, *classes_in(self.declaration.field_types.values())):
                self.codec.classes.pack(kind)
            self.contracts[method] = contract
        return self.contracts[method]

    def _new_contract(self, method: str, declared: Any) -> Contract:
        purpose = self.settings.purpose
        if not declared and (description := self.descriptions.get(method)):
            purpose = "\n".join(filter(None, [purpose, f"`{method}` must do this: {description}"]))
        return Contract(method, declared, purpose, self.settings.deliverable)

    def describe(self, method: str, description: str) -> None:
        """The description is a part of the purpose, so a new one has the program reconsidered."""
        if self.descriptions.get(method) != description:
            self.descriptions = self.descriptions | {method: description}
            self.contracts.pop(method, None)
            self._method_stores = {k: v for k, v in self._method_stores.items() if k[0] != method}

    def method_store(self, method: str, shape: Shape) -> MethodStore:
        found = self._method_stores.get((method, shape))
        if found is None:
            key = self.key(method, shape)
            found = self._method_stores[method, shape] = self.store.method_store(
                key, self.origin(method)
            )
        return found

    def method_stores(self, method: str | None = None, **options: Any) -> list[MethodStore]:
        """The method stores of the agent's role, for any shape and purpose."""
        role = self.stored_role
        classes = [names.class_folder(kind.__name__) for kind in type(self.agent).__mro__[:-2]]
        return self.store.method_stores(
            role, method, [*classes, *folders_of(role, None)], **options
        )

    def origin(self, method: str) -> Origin | None:
        if method not in self._origins:
            self._origins[method] = origin_of(type(self.agent), self.role, method, self.settings)
        return self._origins[method]

    def key(self, method: str, shape: Shape) -> Key:
        """What a method's programs are stored under, which leaves secrets out."""
        contract = self.contract(method)
        masked = Key(self.stored_role, method, *shape, contract.text_without_secrets)
        plain = Key(self.stored_role, method, *shape, contract.text)
        # Recurgent 0.1 left them in, and what it stored must still be found.
        return plain if plain != masked and self.store.method_store(plain).programs() else masked

    @functools.cached_property
    def stored_role(self) -> str:
        """The role without its secrets, unless Recurgent 0.1 has stored it with them."""
        is_stored = self.masked_role != self.role and self.store.method_stores(self.role)
        return self.role if is_stored else self.masked_role

    def use_instead(self, copy: MethodStore) -> MethodStore:
        """From now on this agent uses a copy in memory, in place of the store's own files."""
        self._method_stores[copy.key.method, copy.key[2:4]] = copy
        return copy

    def note_write(self, key: str, old: Any, new: Any, is_own_program: bool) -> None:
        """Tell the user's keys from those of programs, and notice when the state may be new."""
        is_alike = old is new or (type(old) is type(new) and type(new) in _PLAIN)
        if is_own_program and old is ABSENT:
            self.made_by_programs.add(key)
        elif not is_own_program and (key in self.made_by_programs or type(new) not in _PLAIN):
            self.made_by_programs.discard(key)
            is_alike = False
        if not is_alike:
            self.compared = {}
        if not (is_alike and is_own_program):
            self.repeats = {}

    def is_method(self, name: str) -> bool:
        declaration = self.declaration
        known = name in self.contracts or name in declaration.methods or name in declaration.on_host
        return known or any(each.programs() for each in self.method_stores(name))

    def spawn(self, kind: type[Agent], role: str, settings: Settings) -> AgentInternals:
        """A child of this class, whose own `__init__` has not run."""
        agent = object.__new__(kind)
        internals = AgentInternals(agent, role, settings, kind._declaration, parent=self)
        object.__setattr__(agent, "_internals", internals)
        return internals

    def initialise(self) -> bool:
        """Run the class's own `__init__`, if it can do without arguments."""
        initialiser = type(self.agent).__init__
        try:
            inspect.signature(initialiser).bind(self.agent)
        except TypeError:
            return False
        initialiser(self.agent)
        return True

    def clone(self, state: Mapping[str, Any]) -> AgentInternals:
        """A fresh agent like this one, with `state` on top of the declared defaults."""
        settings = dataclasses.replace(self.settings, keep=None) if self.keeper else self.settings
        clone = self.spawn(type(self.agent), self.role, settings)
        clone.descriptions = self.descriptions
        vars(clone.agent).update({**vars(self.agent), "_internals": clone})
        clone.codec, clone.contracts = self.codec, self.contracts
        clone._method_stores = self._method_stores
        clone.state.update(state)
        clone.made_by_programs = set(self.made_by_programs)
        return clone


class ProviderLeftBehind:
    """Takes the place of a provider object, which is neither pickled nor kept with its agent."""

    def generate_code(self, **_request: Any) -> str:
        raise UsageError(
            "This agent was unpickled or loaded without its provider object, so it runs only "
            "stored programs. Make a new agent and give it this one's state with remember()."
        )


def _choose_model(settings: Settings) -> tuple[str, str]:
    if not isinstance(settings.provider, str | None):
        return "custom", settings.model or "custom"
    try:
        return recurgent_providers.choose(settings.provider, settings.model, settings.base_url)
    except recurgent_providers.ProviderError as error:
        raise UsageError(str(error)) from None
