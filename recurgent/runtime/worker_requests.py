"""What a running program may call on the host. Nothing that it sends is trusted."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import DeniedError, UsageError
from ..sandbox.shared import record_types
from ..sandbox.shared.grants import denied
from ..sandbox.shared.messages import Operation
from ..sandbox.shared.objects import copy_of, survey
from ..sandbox.shared.wire import Tree, WireError
from ..signatures.declaration import RESERVED
from . import delegation, masking, typos
from .attempts import HTTP
from .effects import steps
from .host_tools.marking import is_read_only
from .llm import judging
from .state_requests import StateRequests
from .values import libraries
from .values.recent_calls import Entry

if TYPE_CHECKING:
    from urllib.request import Request

_REPLIES_KEPT = 4


class WorkerRequests(StateRequests):
    """Adds a program's calls to its state: methods, children, questions, tools and HTTP."""

    #: The latest results of tools, methods and HTTP requests, each with its source.
    replies: tuple[tuple[str, Any], ...] = ()

    def _member(self, name: str) -> str | None:
        internals = self._internals
        if name in internals.declaration.computed:
            return "value"
        return "method" if internals.is_method(name) else None

    def _spelling(self, number: int, name: str) -> None:
        typos.refuse_as_value(self._call.agents[number], name)

    def _call_method(self, number: int, method: str, ticket: int, tree: Tree) -> list[Tree]:
        internals, call = self._call.agents[number], self._call
        positional, named = self._given(ticket, tree)
        if method.startswith("_") or method in RESERVED or method in internals.declaration.fields:
            raise UsageError(f"`{method}` is not a method that a program can call.")
        name = method
        if internals is not self._internals:
            call.note_outside()
            name = f"{internals.label} {internals.number}.{method}"
        if method in internals.declaration.computed:
            value = self._run_on_host(name, lambda: getattr(internals.agent, method))
        elif member := internals.declaration.on_host.get(method):
            function, is_effect = getattr(internals.agent, method), not is_read_only(member)
            value = self._run_on_host(name, function, positional, named, is_effect)
        else:
            value = internals.agent._perform(method, positional, named)
        return self._reply(ticket, self._noted(method, value))

    def _given(self, ticket: int, tree: Tree) -> tuple[tuple[Any, ...], dict[str, Any]]:
        positional, named = self._codec.unpack(tree) if tree else self._passed[ticket][0]
        return tuple(positional), dict(named)

    def _reply(self, ticket: int, value: Any) -> list[Tree]:
        """A call's result as `[tree]`, or `[]` if it is mutable and so goes with the changes."""
        tree = self._codec.pack(value)
        if tree is not value and (found := survey([value])).objects:
            value = self.table.as_it_crosses(value, tree) if found.has_converted else value
            self._passed.setdefault(ticket, [None]).append(value)
            return []
        return [tree]

    def _run_on_host(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] = {},
        is_effect: bool = False,
    ) -> Any:
        try:
            value = steps.call_on_host(self._call, name, function, args, kwargs, is_effect)
        finally:
            for place, held in [*self._held.items()]:
                if any(held is entry.value for entry in self._large):
                    continue
                if survey([held]).has_converted:  # The worker has a list in place of a view.
                    self._held[place] = object()
        # A program must not be able to change the host's other objects, such as a tool's own data.
        copied = copy_of(value, {}, but=self._call.transaction.journal)
        return libraries.from_host_code(self.profile, copied)

    def _delegate(self, number: int, role: Tree, settings: Tree) -> Tree:
        self._call.note_outside()
        masking.learn_quickly(self._call)  # The child's role may quote a secret of this call.
        role, asked = str(self._codec.unpack(role)), self._codec.unpack(settings)
        return self._codec.pack(delegation.child_of(self._call.agents[number], role, asked))

    def _ask(self, prompt: str, returns: Tree, with_tools: bool) -> Tree:
        if not self._internals.settings.asks:
            raise DeniedError("The program may not `ask` a model, because of asks=False.")
        spec = self._codec.unpack(returns)
        delegation.refuse_costly(spec)
        if not (isinstance(spec, dict) or record_types.is_type(spec)):
            raise UsageError("ask(returns=) takes a type or a JSON Schema.")
        return self._codec.pack(judging.ask(self._call, str(prompt), spec, with_tools))

    def _tool(self, name: str, ticket: int, tree: Tree) -> list[Tree]:
        function = self._internals.host_tools.get(name)
        if function is None:
            raise denied(f"call {name}()", "tools", name)
        positional, named = self._given(ticket, tree)
        function.require_fit([*positional], named)
        value = self._run_on_host(name, function.call, positional, named, not function.read_only)
        return self._reply(ticket, self._noted(name, value))

    def send(self, request: Request, seconds: float) -> str:
        return str(self._noted(HTTP, steps.send(self._call, request, seconds)))

    def _noted(self, source: str, reply: Any) -> Any:
        others = [pair for pair in self.replies if pair[0] != source]
        self.replies = (*others[1 - _REPLIES_KEPT :], (source, reply))
        return reply

    def _recent_calls(self) -> Any:
        def repack(entry: Entry) -> Entry:
            try:
                values = self._codec.unpack_outside_call(entry)
                return [*map(self._codec.pack, values)]
            except WireError:
                return entry[:1]

        self._call.require_turn()
        self._call.note_outside()
        recent = self._internals.recent_calls
        return [recent.entries(repack), recent.earlier]

    handlers: ClassVar[Mapping[Operation, Callable[..., Any]]] = {
        **StateRequests.handlers,
        "member": _member,
        "spelling": _spelling,
        "call": _call_method,
        "delegate": _delegate,
        "ask": _ask,
        "tool": _tool,
        "recent_calls": _recent_calls,
    }
