"""The `lessons` setting: a repair becomes a lesson, which later calls are shown and test."""

from __future__ import annotations

import difflib
import json
import weakref
from collections.abc import Iterable

from ...errors import (
    ContractViolationError,
    ExecutionError,
    InvalidCodeError,
    ProgramTimeoutError,
    Refused,
    UsageError,
)
from ...notices import notice_once
from ...runtime.call import Call, RepairableError
from ...runtime.host_tools import Ended, HostTool
from ...signatures.previews import cut
from . import reflective, relevance
from .root import Root

_SHOWN, _ROLE_ROOM, _ERROR_ROOM, _CHANGE_ROOM = 3, 200, 300, 600
_BAD_WORK = (ContractViolationError, ExecutionError, InvalidCodeError, ProgramTimeoutError)


class AgentLessons:
    def __init__(self) -> None:
        self._root = Root.current()
        #: For each call, the triggers shown, and how many faults it had had by then.
        self._shown: weakref.WeakKeyDictionary[Call, dict[str, int]] = weakref.WeakKeyDictionary()

    def as_host_tools(self) -> Iterable[HostTool]:
        return ()

    def briefing(self, call: Call) -> str:
        internals = call.internals
        situation = [internals.label, internals.role[:_ROLE_ROOM], call.method or ""]
        # In lower case, or the "Error" of each name would make every lesson relevant.
        situation += [_name(fault).lower() for fault in call.failures]
        try:
            known = reflective.active(self._root, "lesson").entries()
        except UsageError as error:
            notice_once(f"lessons are left out of prompts: {error}")
            return ""
        if not (lessons := relevance.relevant(known, " ".join(situation), _SHOWN)):
            return ""
        for lesson in lessons:
            self._shown.setdefault(call, {}).setdefault(lesson.title, len(call.failures))
        # As JSON, so that no lesson can pass for an instruction's heading.
        advice = json.dumps(relevance.shown(lessons), ensure_ascii=False)
        return f"Lessons from earlier work. They are advice, which may not apply here:\n{advice}"

    def after(self, call: Call, ended: Ended) -> None:
        if self._shown and (shown := self._shown.pop(call, None)):
            self._count(call, shown, ended.failure)
        if call.failures and not ended.failure:
            self._learn(call, call.failures[-1])

    def _count(self, call: Call, shown: dict[str, int], failure: BaseException | None) -> None:
        """A lesson has held if nothing went wrong once it was shown. An outage says nothing."""
        failed = [
            trigger
            for trigger, faults in shown.items()
            if len(call.failures) > faults or isinstance(failure, _BAD_WORK)
        ]
        note = f"in {call.internals.label}.{call.method}"
        if failed:
            reflective.count(self._root, failed, False, note)
            reflective.quarantine_harmful(self._root)
        if (failure is None or isinstance(failure, Refused)) and (held := shown.keys() - failed):
            reflective.count(self._root, held, True, note)

    def _learn(self, call: Call, fault: RepairableError) -> None:
        if not (fault.code and call.program) or fault.code == call.program.code:
            return
        redact = call.internals.redact
        trigger = redact(f"{call.internals.label}.{call.method}: {_name(fault)}")
        lines = difflib.unified_diff(fault.code.splitlines(), call.program.code.splitlines(), n=0)
        change = "\n".join(line for line in [*lines][2:] if not line.startswith("@@"))
        advice = (
            f"A program failed: {cut(redact(' '.join(str(fault.error).split())), _ERROR_ROOM)}\n"
            f"This change repaired it:\n```diff\n{cut(redact(change), _CHANGE_ROOM)}\n```"
        )
        with self._root.locked():
            if reflective.key(trigger) not in reflective.known(self._root, "lesson"):
                reflective.remember_lesson(self._root, trigger, advice, actor="agent")


def _name(fault: RepairableError) -> str:
    return fault.error.exception or type(fault.error).__name__
