"""The `lessons` setting: a repair becomes a lesson, which later calls are shown and test."""

from __future__ import annotations

import ast
import difflib
import json
import re
import weakref

from ...errors import (
    ContractViolationError,
    ExecutionError,
    InvalidCodeError,
    ProgramTimeoutError,
    Refused,
    UsageError,
)
from ...notices import notice_once
from ...runtime.attempts import Attempt
from ...runtime.call import Call
from ...runtime.observers import CallOutcome, Memory
from ...sandbox.shared import syntax
from ...signatures.previews import cut
from . import reflective, relevance
from .root import Root

_SHOWN, _ROLE_ROOM, _CHANGE_ROOM = 3, 200, 600
_BAD_WORK = (ContractViolationError, ExecutionError, InvalidCodeError, ProgramTimeoutError)


class AgentLessons(Memory):
    """An agent's use of the lessons in the codebase's memory."""

    def __init__(self) -> None:
        self._root = Root.current()
        #: For each call, the triggers shown, and how many failures it had had by then.
        self._shown: weakref.WeakKeyDictionary[Call, dict[str, int]] = weakref.WeakKeyDictionary()

    def briefing(self, call: Call) -> str:
        internals = call.internals
        situation = [internals.label, internals.role[:_ROLE_ROOM], call.method or ""]
        # Names are in lower case, or the word "Error" in each would make every lesson relevant.
        situation += [_name(attempt).lower() for attempt in call.failures]
        try:
            known = reflective.active(self._root, "lesson").entries()
        except UsageError as error:
            notice_once(f"lessons are left out of prompts: {error}")
            return ""
        if not (lessons := relevance.relevant(known, " ".join(situation), _SHOWN)):
            return ""
        for lesson in lessons:
            self._shown.setdefault(call, {}).setdefault(lesson.title, len(call.failures))
        # It is JSON, so that no lesson can pass for an instruction's heading.
        advice = json.dumps(relevance.shown(lessons, internals.redact), ensure_ascii=False)
        return f"Lessons from earlier work. They are advice, which may not apply here:\n{advice}"

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        if self._shown and (shown := self._shown.pop(call, None)):
            self._count(call, shown, outcome.failure)
        if call.failures and not outcome.failure:
            self._learn(call, call.failures[-1])

    def _count(self, call: Call, shown: dict[str, int], failure: BaseException | None) -> None:
        """A lesson has held if nothing went wrong once it was shown. An outage says nothing."""
        failed = [
            trigger
            for trigger, failures in shown.items()
            if len(call.failures) > failures or isinstance(failure, _BAD_WORK)
        ]
        note = f"in {call.title}"
        if failed:
            reflective.count(self._root, failed, False, note)
            reflective.quarantine_harmful(self._root)
        if (failure is None or isinstance(failure, Refused)) and (held := shown.keys() - failed):
            reflective.count(self._root, held, True, note)

    def _learn(self, call: Call, attempt: Attempt) -> None:
        repaired = call.attempt.code
        if not (attempt.code and repaired) or attempt.code == repaired:
            return
        redact = call.internals.redact
        trigger = redact(f"{call.title}: {_name(attempt)}")
        # Lessons get committed, and both an error's message and a constant can quote the data.
        lines = difflib.unified_diff(_without_data(attempt.code), _without_data(repaired), n=0)
        change = "\n".join(line for line in [*lines][2:] if not line.startswith("@@"))
        advice = f"A program failed with {_name(attempt)}. " + (
            f"This change repaired it:\n```diff\n{cut(redact.code(change), _CHANGE_ROOM)}\n```"
            if change
            else "Changing its constants repaired it."
        )
        with self._root.locked():
            if reflective.key(trigger) not in reflective.known(self._root, "lesson"):
                reflective.remember_lesson(self._root, trigger, advice, actor="agent")


def _without_data(code: str) -> list[str]:
    """A program's lines, without comments, and with an ellipsis for each word or long number."""
    try:
        tree = syntax.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str):
                node.value = re.sub(r"\w\w+", "...", node.value)
            elif not isinstance(node.value, bool | None) and len(repr(node.value)) > 2:
                node.value = ...
    return ast.unparse(tree).splitlines()


def _name(attempt: Attempt) -> str:
    return getattr(attempt.error, "exception", None) or type(attempt.error).__name__
