"""The call log: one JSON line for each call. `contracts/log-entry.schema.json` has its form."""

from __future__ import annotations

import functools
import json
import time
from typing import Any

from ..errors import RecurgentError
from ..notices import notice_once
from ..signatures.previews import brief, cut
from ..storage import fast_json
from ..storage.journal import journal_at
from .call import Call
from .internals import AgentInternals

FORMAT = 1

_CODE_LIMIT = 20_000
_PROMPT_LIMIT = 50_000
_NO_USAGE = '"model_calls":0,"input_tokens":0,"output_tokens":0,"usd":0'

_dumps = fast_json.encoder(ensure_ascii=True)


def write(
    call: Call, summary: dict[str, Any], failure: BaseException | None, seconds: float
) -> None:
    """A failure to log never fails a call."""
    path = call.internals.settings.log
    assert path
    try:
        journal_at(str(path)).append(
            call.internals.redact(_line(call, summary, failure, seconds)).encode()
        )
    except Exception as error:
        notice_once(f"calls are not being logged to {path}: {error}")


def get_ready(internals: AgentInternals) -> None:
    """Do now what `write` would otherwise do first."""
    if internals.settings.log:
        journal_at(str(internals.settings.log)).look_ahead()


def _line(
    call: Call, summary: dict[str, Any], failure: BaseException | None, seconds: float
) -> str:
    # Spliced by hand: a warm call takes microseconds, and most of its line never changes.
    internals, program, root = call.internals, call.program, call
    while root.caller:
        root = root.caller
    second, nanoseconds = divmod(time.time_ns(), 10**9)
    parent_id = f'"{call.caller.id}"' if call.caller else "null"
    program_id = f'"{program.id}"' if program else "null"
    is_usual = not (
        call.attempt or call.account or call.batch or failure or internals.settings.debug
    )
    rest = f'"code":null,{_NO_USAGE}' if is_usual else _dumps(_details(call, failure))[1:-1]
    return (
        f'{{"timestamp":"{_second(second)}.{nanoseconds // 1000:06}Z",'
        f"{_identity(internals.role, internals.declaration.name, internals.model)},{_dumps(summary)[1:-1]},"
        f'"outcome_status":"{"error" if failure else "ok"}","duration_ms":{seconds * 1e3:.3f},'
        f'"generation_attempt":{call.attempt},"program_id":{program_id},"trace_id":"{root.id}",'
        f'"call_id":"{call.id}","parent_call_id":{parent_id},"depth":{call.depth},{rest}}}\n'
    )


def _details(call: Call, failure: BaseException | None) -> dict[str, Any]:
    internals = call.internals

    def text(value: str | None, limit: int) -> str | None:
        return value and cut(internals.redact(value), limit)

    code = call.program.code if call.program else call.failures[-1].code if call.failures else None
    details: dict[str, Any] = {"code": text(code, _CODE_LIMIT) if call.attempt or failure else None}
    details |= vars(call.account.usage) if call.account else json.loads(f"{{{_NO_USAGE}}}")
    if call.batch:
        details["batch_size"] = call.batch
    if failure:
        known = isinstance(failure, RecurgentError)
        details["error_type"] = getattr(failure, "error_type", None) if known else "interrupted"
        details["error_message"] = text(str(failure) or type(failure).__name__, 4000)
    if call.failures:
        details["failed_attempts"] = [
            {
                "code": text(fault.code, _CODE_LIMIT),
                "error_type": fault.error.error_type,
                "error_message": text(str(fault.error), 4000),
            }
            for fault in call.failures
        ]
    if internals.settings.debug:
        system, prompt = call.prompt or (None, None)
        details["system_prompt"] = text(system, _PROMPT_LIMIT)
        details["user_prompt"] = text(prompt, _PROMPT_LIMIT)
        details["context"] = brief(call.snapshot(internals), internals.redact)
    return details


@functools.lru_cache(maxsize=1)
def _second(epoch: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch))


@functools.lru_cache(maxsize=256)
def _identity(role: str, class_name: str, model: str) -> str:
    fields = {"format": FORMAT, "runtime": "python", "role": cut(role, 500), "model": model}
    return _dumps(fields | {"class_name": class_name} if class_name else fields)[1:-1]
