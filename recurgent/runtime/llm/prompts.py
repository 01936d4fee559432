"""What a model is told when it answers a question itself, and writes no program."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from recurgent_providers import Request
from recurgent_providers.structured import is_plain_text

from ...errors import UsageError
from ...signatures.contract import Contract
from ...signatures.secret_values import learn
from ...signatures.whole_values import Unshowable, whole
from ...storage import secret_names
from .. import masking
from ..call import Call

if TYPE_CHECKING:
    from ..internals import AgentInternals

QUESTION_LIMIT = 1_000_000

#: The method's name follows this heading, which is how `recurgent.testing` tells judges apart.
JUDGE_HEADING = "Task: "

_ONE_STEP = "The question may be only one step toward that. Answer just what it asks."
_BARE = "Reply with the result of the task alone, as plain text. Do not wrap it in JSON."


def for_answer(
    call: Call, question: str, schema: Any, rejected: tuple[str, str] | None, sample: int
) -> Request:
    internals = call.internals
    # Shown its input as JSON, a model is apt to wrap a text in JSON too.
    is_text_judge = question.startswith(JUDGE_HEADING) and is_plain_text(schema)
    is_one_step = internals.settings.purpose and call.attempt.program
    retry = rejected and f"Your last reply was {rejected[0]}\nThat is not valid: {rejected[1]}"
    return Request(
        model=internals.model,
        system=join([role_of(internals), is_one_step and _ONE_STEP, is_text_judge and _BARE]),
        prompt=join([*briefings(call), question, retry]),
        schema=schema,
        sample=sample,
        seconds=internals.settings.request_timeout,
    )


def role_of(internals: AgentInternals) -> str:
    purpose = internals.settings.purpose
    return join([f"Your role: {internals.role}", purpose and f"Your purpose: {purpose}"])


def for_judge(call: Call, contract: Contract, arguments: dict[str, Any]) -> str:
    """The question, with the whole input and the whole state. Only secrets are left out."""
    assert contract.declared
    redact, state = masking.masker(call), call.transaction.snapshot(call.internals)
    names = {key: secret_names.of_argument(contract.method, key) for key in arguments}
    for key, value in arguments.items():
        learn(redact, value, names[key])
    known = {key: _shown(call, f"The state's entry `{key}`", v, key) for key, v in state.items()}
    given = {
        key: _shown(call, f"The argument `{key}`", value, names[key], may_consume=True)
        for key, value in arguments.items()
    }
    _require_room(call, {"the state's entry": known, "the argument": given})
    # The inputs are JSON, so that no text among them can pass for an instruction's heading.
    return join(
        [
            f"{JUDGE_HEADING}{contract.method}({', '.join(arguments)})",
            contract.declared.doc,
            state and f"What you know, as JSON: {_object(known)}",
            arguments and f"The input, as JSON: {_object(given)}",
        ]
    )


def _shown(call: Call, title: str, value: Any, name: str, may_consume: bool = False) -> str:
    redact = call.internals.redact
    try:
        return _json(redact.tree(whole(value, may_consume), name))
    except (Unshowable, RecursionError) as error:
        why = error if isinstance(error, Unshowable) else "it contains itself, or is too deep"
        raise UsageError(
            f"{title} cannot be shown to the judge {call.title}: {why}. Use plain data, or keep "
            "it in an attribute whose name begins with an underscore."
        ) from None


def _require_room(call: Call, groups: dict[str, dict[str, str]]) -> None:
    sizes = [(len(text), f"{kind} `{k}`") for kind in groups for k, text in groups[kind].items()]
    if (total := sum(size for size, _ in sizes)) > QUESTION_LIMIT:
        size, largest = max(sizes)
        raise UsageError(
            f"A judge sees its whole input and state, of up to {QUESTION_LIMIT:,} characters. "
            f"{call.title} would see {total:,}, of which {largest} has {size:,}. Ask about one "
            "part at a time, or move the judge to an agent with less state."
        )


def _object(entries: dict[str, str]) -> str:
    return "{" + ", ".join(f"{_json(key)}: {text}" for key, text in entries.items()) + "}"


def briefings(call: Call) -> list[str]:
    return [memory.briefing(call) for memory in call.internals.memories]


def join(parts: list[Any]) -> str:
    return "\n\n".join(part for part in parts if part)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
