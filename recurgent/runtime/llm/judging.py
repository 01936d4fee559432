"""Questions that a model answers directly: a program's `ask`, and methods marked `@judge`."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any

from ...errors import ContractViolationError, UsageError
from ...signatures.answers import AnswerReader
from ...signatures.previews import cut
from ...signatures.validation import Expectation, Mismatch
from .. import extensions
from ..attempts import Attempt
from ..call import Call
from ..effects import steps
from . import models, prompts
from .prompts import QUESTION_LIMIT

_JSON_BLOCK = re.compile(r"^```(?:json)?[ \t\r]*\n(.*?)\n```", re.DOTALL | re.MULTILINE | re.I)


def ask(call: Call, question: str, returns: Any, with_tools: bool = False) -> Any:
    expected, tools = Expectation(returns), call.internals.host_tools if with_tools else {}
    if not tools:
        return _recorded_answer(call, question, expected)[0]
    _require_room(question)

    def work() -> Any:
        return extensions.load().answer_with_tools(call, question, expected)

    def describe() -> str:
        return f"ask({cut(call.internals.redact(question), 100)!r}, tools=True)"

    may_act = not all(tool.read_only for tool in tools.values())
    asked = [call.internals.role, question, expected.schema]
    return steps.take(
        call, "ask with tools", asked, work, may_act, describe, acts_only_through_steps=True
    )


def judge(call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    contract = call.internals.contract(call.method or "")
    question = prompts.for_judge(call, contract, contract.named(args, kwargs))
    expected = contract.returns or Expectation(contract.deliverable or str)
    value, attempts = _recorded_answer(call, question, expected, contract.check_delivery)
    call.attempt = Attempt(attempts)
    return value


def json_in(reply: str) -> str:
    """The last fenced block, or else what lies between the outermost brackets."""
    blocks = _JSON_BLOCK.findall(reply)
    opening = re.search(r"[\[{]", reply)
    if blocks or not opening:
        return str(blocks[-1]) if blocks else reply
    return reply[opening.start() : reply.rfind("]" if opening[0] == "[" else "}") + 1]


def _recorded_answer(call: Call, question: str, expected: Expectation, *also: Any) -> Any:
    """A repair gets the same answer, since an effect may have been made of it."""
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
    call: Call, question: str, expected: Expectation, also: Any = lambda value: value
) -> tuple[Any, int]:
    """A valid answer, and how many attempts it took."""
    rejected: tuple[str, str] | None = None
    reader = AnswerReader(expected)
    question = prompts.join([question, reader.legend])
    for attempt in range(1, call.internals.settings.max_attempts + 1):
        request = prompts.for_answer(call, question, expected.schema, rejected, attempt - 1)
        reply = models.complete(call, request)
        try:
            return also(read(reply, reader)), attempt
        except Mismatch as mismatch:
            rejected = cut(call.internals.redact(reply), 1000), str(mismatch)
    assert rejected
    raise ContractViolationError(
        f"The model gave {call.title} no valid answer in {attempt} "
        f"attempts. The last was {rejected[0]!r}: {rejected[1]}"
    )


def read(reply: str, reader: AnswerReader) -> Any:
    is_text = reader.expected.schema.get("type") == "string"
    if is_text and not reply.strip():
        raise Mismatch("it is empty")
    try:
        return reader.read(reply)
    except Mismatch:
        # Text and a member's name need no quotes, and plain servers like to fence their JSON.
        if is_text or (reader.legend and reply.strip().replace(".", "").isidentifier()):
            return reader.read(json.dumps(reply.strip()))
        with contextlib.suppress(Mismatch):
            return reader.read(json_in(reply))
        raise
