"""Questions that a model answers directly: a program's `ask`, and methods marked `@judge`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from ...errors import ContractViolationError, UsageError
from ...signatures.answers import AnswerReader
from ...signatures.contract import Contract
from ...signatures.docstrings import require_docstrings
from ...signatures.previews import cut
from ...signatures.validation import Expectation, Mismatch
from .. import extensions
from ..attempts import Attempt
from ..call import Call
from ..effects import steps
from . import cache, models, prompts
from .prompts import QUESTION_LIMIT

Listener = Callable[[str], None]


def ask(call: Call, question: str, returns: Any, with_tools: bool = False) -> Any:
    expected, tools = Expectation(returns), call.internals.host_tools if with_tools else {}
    if not tools:
        return _recorded_answer(call, question, expected)[0]
    _require_room(question)
    call.require_turn()

    def work() -> Any:
        return extensions.load().answer_with_tools(call, question, expected)

    def describe() -> str:
        return f"ask({cut(call.internals.redact(question), 100)!r}, tools=True)"

    may_act = not all(tool.read_only for tool in tools.values())
    asked = [call.internals.role, question, expected.schema]
    return steps.take(
        call, "ask with tools", asked, work, may_act, describe, acts_only_through_steps=True
    )


def judge(
    call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], on_text: Listener | None = None
) -> Any:
    require_docstrings(call.title)
    contract = call.internals.contract(call.method or "")
    question = prompts.for_judge(call, contract, contract.named(args, kwargs))
    expected = expectation_of(contract)
    value, attempts = _recorded_answer(call, question, expected, contract.check_delivery, on_text)
    call.attempt = Attempt(attempts)
    return value


def expectation_of(contract: Contract) -> Expectation:
    """What a judge answers with. One that declares nothing gives text."""
    return contract.returns or Expectation(contract.deliverable or str)


def _recorded_answer(call: Call, question: str, expected: Expectation, *also: Any) -> Any:
    """As `answer`, but a repair gets the earlier one again, since an effect may rest on it."""
    _require_room(question)
    settings = call.internals.settings
    asked = [call.internals.role, settings.purpose, question, expected.schema]
    return steps.take(call, "ask", asked, lambda: answer(call, question, expected, *also), False)


def _require_room(question: str) -> None:
    if len(question) > QUESTION_LIMIT:
        raise UsageError(
            f"A question to a model may have {QUESTION_LIMIT:,} characters, and this has "
            f"{len(question):,}. Ask about one part at a time."
        )


def answer(
    call: Call,
    question: str,
    expected: Expectation,
    also: Any = lambda value: value,
    on_text: Listener | None = None,
) -> tuple[Any, int]:
    """A valid answer, and how many attempts it took."""
    rejected: tuple[str, str] | None = None
    reader, kept_before = AnswerReader(expected), len(call.kept_replies)
    question = prompts.join([question, reader.legend])
    for attempt in range(1, call.internals.settings.max_attempts + 1):
        request = prompts.for_answer(call, question, expected.schema, rejected, attempt - 1)
        reply = models.complete(call, dataclasses.replace(request, on_text=on_text))
        try:
            return also(reader.read_reply(reply)), attempt
        except Mismatch as mismatch:
            rejected = cut(call.internals.redact(reply), 1000), str(mismatch)
    assert rejected
    cache.discard(call, call.kept_replies[kept_before:])
    raise ContractViolationError(
        f"The model gave {call.title} no valid answer in {attempt} "
        f"attempts. The last was {rejected[0]!r}: {rejected[1]}"
    )
