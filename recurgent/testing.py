"""What tests of code that uses agents need."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .errors import ProviderError
from .runtime.generation.prompts import PROGRAM_HEADING
from .runtime.llm import models
from .runtime.llm.prompts import JUDGE_HEADING
from .threads import ProcessLock

__all__ = ["ScriptedProvider", "ScriptedRequest", "forbid_model_requests"]

_METHOD = re.compile(
    rf"(?m)^(?:{re.escape(PROGRAM_HEADING)}|{re.escape(JUDGE_HEADING)})([^\s(]+)\("
)


@dataclass(frozen=True)
class ScriptedRequest:
    """What a `ScriptedProvider` was asked."""

    model: str
    system_prompt: str
    user_prompt: str
    tool_schema: dict[str, Any]

    @property
    def method(self) -> str | None:
        """The method that is to be written or judged; None for an `ask`."""
        found = _METHOD.search(self.user_prompt)
        return found[1] if found else None


Reply = str | Exception | Callable[[ScriptedRequest], str]


class ScriptedProvider:
    """Gives prepared replies, and keeps what it was asked in `requests`.

    `ScriptedProvider(first, second)` replies in order. `ScriptedProvider({"add": code})` replies
    by method, with "ask" for the questions of programs. A list is used up one reply at a time.
    A reply is text, an exception to raise, or a function of the request.
    """

    scripted = True

    def __init__(self, *replies: Reply | Sequence[Reply] | Mapping[str, Any]) -> None:
        self.requests: list[ScriptedRequest] = []
        self._lock = ProcessLock()
        self._in_order: list[Reply] = []
        self._by_method: dict[str, Reply | list[Reply]] = {}
        for entry in replies:
            if isinstance(entry, Mapping):
                self._by_method |= {
                    name: [*reply] if isinstance(reply, list | tuple) else reply
                    for name, reply in entry.items()
                }
            elif isinstance(entry, str | Exception) or callable(entry):
                self._in_order.append(entry)
            else:
                self._in_order += entry

    @property
    def replies_in_order(self) -> bool:
        """Whether it matters which request comes first. A `map` then sends one at a time."""
        lists = (it for it in (self._in_order, *self._by_method.values()) if isinstance(it, list))
        return any(reply is not each[0] for each in lists for reply in each)

    def generate_code(
        self, model: str, system_prompt: str, user_prompt: str, tool_schema: dict[str, Any]
    ) -> str:
        request = ScriptedRequest(model, system_prompt, user_prompt, tool_schema)
        name = request.method or "ask"
        with self._lock():
            self.requests.append(request)
            reply = self._by_method.get(name, self._in_order)
            if isinstance(reply, list):
                if not reply:
                    raise ProviderError(f"The script has no reply left for `{name}`.")
                reply = reply.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, str) else reply(request)


@contextmanager
def forbid_model_requests() -> Iterator[None]:
    """While this holds, in any thread, only a ScriptedProvider may be asked. Also a decorator."""
    models.prohibitions.append(None)
    try:
        yield
    finally:
        models.prohibitions.pop()
