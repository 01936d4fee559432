"""An agent and the agents in its state, as JSON. They refer to each other by position."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from ...errors import DeniedError, UsageError
from ...sandbox.shared.data_trees import as_json
from ...sandbox.shared.grants import Grants
from ...sandbox.shared.wire import Codec, Tree, WireError, holds_agent, tagged
from ...settings import Budget, Settings, stricter
from ...settings.parsing import CONTRACT, PARSERS, RESTRAINTS
from ...signatures.outlines import classes_in
from ..call import new_id
from ..internals import AgentInternals, ProviderLeftBehind
from ..transaction import Transaction
from ..values.recent_calls import RecentCalls

STATE_LIMIT = 64 * 2**20

_LIMITS = ("timeout", "request_timeout", "max_memory_mb", "samples")
_NEVER_KEPT = ("api_key", "keep", "verbose", "debug")

#: An agent's part of the JSON.
Member = dict[str, Any]


class Family(Codec):
    """The codec of a kept agent and of the agents in its state.

    Each member stays the same object, however often another process changes its state.
    """

    def __init__(self, root: AgentInternals, base: type[Any]) -> None:
        """`base` is the class `Agent`, which lies above this module."""
        super().__init__()
        self._root, self._base = root, base
        self.members = [root]
        self.loaded_keys: set[str] = set()
        #: Of each child that has been stored, the parts that never change: id, class and settings.
        self._fixed: dict[AgentInternals, Member] = {}

    def dump(self, transaction: Transaction) -> str:
        self.members = [self._root]
        try:
            # The list grows as children are met.
            text = as_json([self._member(internals, transaction) for internals in self.members])
        except WireError as error:
            raise UsageError(f"The state of {self._root.label} cannot be kept: {error}.") from None
        if len(text) > STATE_LIMIT:
            raise UsageError(f"A kept agent's state may take {STATE_LIMIT:,} bytes as JSON.")
        return text

    def load(self, text: str, earlier: str) -> None:
        """Take in the changes since `earlier`. Other entries keep their objects."""
        members, before = _by_id(text), _by_id(earlier or "[]")
        known = {fixed["id"]: internals for internals, fixed in self._fixed.items()}
        children = [*members.items()][1:]
        self.members = [self._root, *(known.get(id) or self._child(id, it) for id, it in children)]
        self._fixed = {each: self._fixed[each] for each in self.members[1:]}
        for internals, (id, member) in zip(self.members, members.items(), strict=True):
            self._load_state(internals, member["state"], before.get(id, {}).get("state", {}))
            internals.made_by_programs = {*member.get("made_by_programs", ())}
            internals.redact.known.add_all(member.get("secrets", ()))
            internals.recent_calls = RecentCalls()
            internals.recent_calls.extend(member["recent_calls"])
            for method, description in member.get("descriptions", {}).items():
                internals.describe(method, description)

    def _load_state(self, internals: AgentInternals, tree: Tree, earlier: Tree) -> None:
        declaration, state = internals.declaration, dict(internals.state)
        for kind in classes_in(declaration.field_types.values()):
            self.classes.pack(kind)
        new, old = _entries(tree), _entries(earlier)
        for key in old.keys() - new.keys():
            state.pop(key, None)
        for key, entry in new.items():
            if key not in old or holds_agent(entry) or as_json(entry) != as_json(old[key]):
                if internals is self._root:
                    self.loaded_keys.add(key)
                try:
                    state[key] = declaration.admit(key, self.unpack(entry))
                except ValueError as error:
                    raise UsageError(
                        f"The kept state does not suit {internals.label}: {error} To mend it, open "
                        f"a plain Agent(keep={self._root.settings.keep!r})."
                    ) from None
        internals.state, internals.compared = state, {}

    def pack_other(self, value: Any) -> Tree:
        if not isinstance(value, self._base):
            return super().pack_other(value)
        internals = value._internals
        if internals.keeper not in (None, self._root.keeper):
            raise WireError(f"{internals.label} is kept under another name already")
        if internals not in self.members:
            self.members.append(internals)
        return tagged("agent", self.members.index(internals))

    def unpack_agent(self, reference: Tree) -> Any:
        return self.members[reference].agent

    def _member(self, internals: AgentInternals, transaction: Transaction) -> Member:
        if internals is self._root:
            fixed = {"id": "0", "own_settings": self.pack(_contract_of(internals.settings))}
        elif (fixed := self._fixed.get(internals, {})) == {}:
            own, kind = self.pack(self._own_settings(internals)), _name_of(type(internals.agent))
            fixed = self._fixed[internals] = {"id": new_id(), "class": kind, "own_settings": own}
        return fixed | {
            "role": internals.role,
            "state": self.pack(state := transaction.snapshot(internals)),
            "secrets": internals.redact.known.within(state),
            "made_by_programs": sorted(internals.made_by_programs),
            "recent_calls": [*internals.recent_calls],
            "descriptions": internals.descriptions,
        }

    def _own_settings(self, child: AgentInternals) -> dict[str, Any]:
        ours, roots = vars(child.settings), vars(self._root.settings)
        names = (name for name in PARSERS if name not in (*_NEVER_KEPT, *CONTRACT))
        own = {name: ours[name] for name in names if ours[name] != roots[name]}
        if "tools" in own:
            own["tools"] = [*child.host_tools]
        if "budget" in own:
            own["budget"] = {name: limit + 0 for name, limit in vars(own["budget"]).items()}
        if "provider" in own and child.service == "custom":
            own["provider"] = child.service
        return own | _contract_of(child.settings)

    def _child(self, id: str, member: Member) -> AgentInternals:
        """A class that this process has not imported gives a plain agent in the same role."""
        name = member.get("class", "")
        kind = next((it for it in _subclasses(self._base) if _name_of(it) == name), self._base)
        settings = self._within_root(self.unpack(member["own_settings"]))
        child = self._root.spawn(kind, member["role"], settings)
        child.initialise()
        self._fixed[child] = {"id": id, "class": name, "own_settings": member["own_settings"]}
        return child

    def _within_root(self, own: dict[str, Any]) -> Settings:
        """A child has its own limits and grants, but none beyond those that the root has now."""
        root = self._root
        for name in own.keys() & set(Grants._fields):
            own[name] = tuple(item for item in own[name] if self._is_granted(name, item))
        for name in own.keys() & set(_LIMITS):
            own[name] = min(own[name], getattr(root.settings, name))
        if "tools" in own:
            own["tools"] = tuple(f for n, f in root.host_tools.items() if n in own["tools"])
        if "budget" in own:
            limits = vars(root.settings.budget).items()
            # On a tie the root's own value is taken, which knows whether it was chosen.
            own["budget"] = Budget(**{name: min(n, own["budget"][name]) for name, n in limits})
        for name in own.keys() & RESTRAINTS.keys():
            own[name] = stricter(name, own[name], getattr(root.settings, name))
        if own.get("sandbox") == "inline":
            del own["sandbox"]
        if own.get("provider") == "custom":
            own["provider"] = ProviderLeftBehind()
        if "base_url" in own:  # A key belongs to the server that it was given for.
            own["api_key"] = None
        return dataclasses.replace(root.settings.for_child({}), **own)

    def _is_granted(self, name: str, item: str) -> bool:
        try:
            Grants((), (), (), ())._replace(**{name: (item,)}).require_within(self._root.grants)
        except DeniedError:
            return False
        return True


def stored_terms(text: str) -> tuple[str, dict[str, Any]]:
    """The role of a family's root, and its purpose and deliverable."""
    root = json.loads(text)[0]
    return root["role"], Codec().unpack(root["own_settings"])


def _contract_of(settings: Settings) -> dict[str, Any]:
    return {name: it for name in CONTRACT if (it := getattr(settings, name)) is not None}


def _by_id(text: str) -> dict[str, Member]:
    return {it.get("id", str(position)): it for position, it in enumerate(json.loads(text))}


def _entries(state: Tree) -> dict[str, Tree]:
    """A packed state's entries, each still packed."""
    return dict(state["v"] if "$" in state else state)


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _subclasses(kind: type[Any]) -> Iterator[type[Any]]:
    """The latest first, since a notebook's cell may have defined one name several times."""
    for each in reversed(kind.__subclasses__()):
        yield each
        yield from _subclasses(each)
