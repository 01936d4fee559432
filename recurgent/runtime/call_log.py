"""The call log: one JSON line for each call. `contracts/log-entry.schema.json` has its form."""

from __future__ import annotations

import functools
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import RecurgentError
from ..sandbox.shared import compact_json
from ..signatures.previews import brief, cut
from ..storage import unkept
from ..storage.journal import journal_at
from .call import Call
from .masking.requests import masked_texts
from .observers import CallOutcome, Observer

if TYPE_CHECKING:
    from .internals import AgentInternals

FORMAT = 1

_CODE_LIMIT = 20_000
_PROMPT_LIMIT = 50_000
_NO_USAGE = '"model_calls":0,"input_tokens":0,"output_tokens":0,"usd":0'
_NO_DETAILS = f'"code":null,{_NO_USAGE}'

_dumps = compact_json.encoder(ensure_ascii=True)


class CallLog(Observer):
    """Appends a line for each call that ends."""

    def __init__(self, path: Path, project: Path | None) -> None:
        self._path, self._project = str(path), str(project) if project else None
        #: The fields that name the agent, and how many secrets were known when they were masked.
        self._identity, self._known = "", -1

    def look_ahead(self) -> None:
        """Look at the file now, while the host is idle, and spare `ended` that `stat`."""
        journal_at(self._path).look_ahead()

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        try:
            fields = self.fields_of(call, outcome.failure)
        except Exception as error:
            self._give_up(error)
            return
        exact, ids = _no_single_call(call) or outcome.exact, (_root(call).id, call.id)
        self.write(call.internals, outcome.summary, exact, outcome.seconds, *ids, fields)

    def fields_of(self, call: Call, failure: BaseException | None) -> str:
        """The fields, as JSON, that are the same for every repeat of this call."""
        attempt, details = call.attempt, _NO_DETAILS
        used_a_model = attempt.number or call.budget.account
        has_counts = call.batch_size or call.new_shape_rows
        if used_a_model or has_counts or failure or call.internals.settings.debug:
            details = _dumps(_details(call, failure))[1:-1]
        program_id = f'"{attempt.program.id}"' if attempt.program else "null"
        parent_id = f'"{call.caller.id}"' if call.caller else "null"
        return (
            f'"parent_call_id":{parent_id},"depth":{call.depth},'
            f'"outcome_status":"{"error" if failure else "ok"}",'
            f'"generation_attempt":{attempt.number},"program_id":{program_id},{details}'
        )

    def write(
        self,
        internals: AgentInternals,
        summary: dict[str, Any],
        exact: str,
        seconds: float,
        trace_id: str,
        call_id: str,
        fields: str,
    ) -> None:
        """Append a line, which is spliced from text because most of its fields never change."""
        try:
            if self._known != len(internals.redact.known.values):
                self._known = len(internals.redact.known.values)
                self._identity = _identity(internals, self._project)
            now = str(time.time_ns())
            line = (
                f'{{"timestamp":"{_second(now[:-9])}.{now[-9:-3]}Z",{self._identity},'
                f'{_dumps(summary)[1:-1]},"exact":{exact},"duration_ms":{seconds * 1e3:.3f},'
                f'"trace_id":"{trace_id}","call_id":"{call_id}",{fields}}}\n'
            )
            journal_at(self._path).append(line.encode())
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        unkept.tell(self._path, f"calls are not being logged to {self._path}: {error}")


def _root(call: Call) -> Call:
    return _root(call.caller) if call.caller else call


def _no_single_call(call: Call) -> str | None:
    """The `exact` field of a line that is not about one call of a program."""
    if call.is_batch:
        return '"batch"'
    declared = call.internals.declaration.methods.get(call.method or "")
    return '"judge"' if declared and declared.is_judge else None


def _details(call: Call, failure: BaseException | None) -> dict[str, Any]:
    internals = call.internals

    def text(value: str | None, limit: int) -> str | None:
        return value and cut(internals.redact(value), limit)

    def source(code: str | None) -> str | None:
        return code and cut(internals.redact.code(code), _CODE_LIMIT)

    code = call.attempt.code or (call.failures[-1].code if call.failures else None)
    shows_code, account = call.attempt.number or failure, call.budget.account
    details: dict[str, Any] = {"code": source(code) if shows_code else None}
    details |= vars(account.usage) if account else json.loads(f"{{{_NO_USAGE}}}")
    if call.batch_size:
        details["batch_size"] = call.batch_size
    if call.new_shape_rows:
        details["new_shape_rows"] = call.new_shape_rows
    if failure:
        known = isinstance(failure, RecurgentError)
        details["error_type"] = getattr(failure, "error_type", None) if known else "interrupted"
        details["error_message"] = text(str(failure) or type(failure).__name__, 4000)
    if call.failures:
        details["failed_attempts"] = [
            {
                "code": source(failed.code),
                "error_type": failed.error.error_type,
                "error_message": text(str(failed.error), 4000),
            }
            for failed in call.failures
            if failed.error
        ]
    if internals.settings.debug:
        # The request is masked again, since its program may have told which argument is a secret.
        request = call.last_request and masked_texts(call, call.last_request)
        details["system_prompt"] = request and cut(request.system, _PROMPT_LIMIT)
        details["user_prompt"] = request and cut(request.prompt, _PROMPT_LIMIT)
        details["context"] = brief(call.transaction.snapshot(internals), internals.redact)
    return details


@functools.lru_cache(maxsize=1)
def _second(epoch: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(epoch)))


def _identity(internals: AgentInternals, project: str | None) -> str:
    fields: dict[str, Any] = {"format": FORMAT, "runtime": "python", "project": project}
    fields |= {"role": cut(internals.redact(internals.role), 500), "model": internals.model}
    class_name = internals.declaration.name
    return _dumps(fields | {"class_name": class_name} if class_name else fields)[1:-1]
