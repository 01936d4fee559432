"""What a model is told when it answers a question itself, and writes no program."""

from __future__ import annotations

import json
from typing import Any

from recurgent_providers import Request

from ...signatures.contract import Contract
from ...signatures.previews import brief
from ...signatures.validation import jsonable
from ..call import Call

#: The method's name follows this heading, which is how `recurgent.testing` tells judges apart.
JUDGE_HEADING = "Task: "


def for_answer(
    call: Call, question: str, schema: Any, rejected: tuple[str, str] | None, sample: int
) -> Request:
    internals = call.internals
    purpose = internals.settings.purpose
    retry = rejected and f"Your last reply was {rejected[0]}\nThat is not valid: {rejected[1]}"
    return Request(
        model=internals.model,
        system=join([f"Your role: {internals.role}", purpose and f"Your purpose: {purpose}"]),
        prompt=internals.redact(join([*briefings(call), question, retry])),
        schema=schema,
        sample=sample,
        seconds=internals.settings.request_timeout,
    )


def for_judge(call: Call, contract: Contract, arguments: dict[str, Any]) -> str:
    assert contract.declared
    state = call.transaction.snapshot(call.internals)
    # The inputs are JSON, so that no text among them can pass for an instruction's heading.
    return join(
        [
            f"{JUDGE_HEADING}{contract.method}({', '.join(arguments)})",
            contract.declared.doc,
            state and f"What you know, as JSON: {_json(brief(state, call.internals.redact))}",
            arguments and f"The input, as JSON: {_json(jsonable(arguments))}",
        ]
    )


def briefings(call: Call) -> list[str]:
    return [memory.briefing(call) for memory in call.internals.memories]


def join(parts: list[Any]) -> str:
    return "\n\n".join(part for part in parts if part)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
