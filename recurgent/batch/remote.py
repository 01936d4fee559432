"""A batch as it runs on an executor: in that machine's sandbox, with no model and no store."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import DeniedError, ProgramTimeoutError, RecurgentError
from ..programs.program import Program, undefined_names
from ..sandbox import network
from ..sandbox.backends.process.launcher import Profile
from ..sandbox.session import Session, Source, WorkerLost
from ..sandbox.shared.wire import Tree

_HOST_NAMES = frozenset({"ask", "Agent", "recent_calls"})


def needs_host(program: Program, host_tool: Iterable[str]) -> bool:
    """Whether it uses what only its agent's own process has."""
    defined = {getattr(node, "name", None) for node in program.tree.body}
    calls_siblings = bool({*program.source.called_on_self} - defined)
    return calls_siblings or bool(undefined_names(program.code) & {*_HOST_NAMES, *host_tool})


@dataclass
class Report:
    results: list[Tree] = field(default_factory=list)
    #: Why the item after the results has none.
    failure: str | None = None
    #: The last item that may have acted on the outside.
    last_effect: int = -1
    changes_state: bool = False


@dataclass
class Job:
    profile: Profile
    source: Source
    timeout: float
    opening: dict[str, Any]
    items: list[Tree]

    def run(self) -> Report:
        report, size = Report(), len(self.items)
        while report.failure is None and (done := len(report.results)) < len(self.items):
            host = _Host(self)
            job = self.opening | {
                "agent": [0, self.profile.role],
                "items": self.items[done:][:size],
            }
            try:
                outcome = Session(self.profile, host).run(self.source, job)
            except (RecurgentError, WorkerLost) as error:
                outcome = {"results": [], "fault": {"exception": "", "message": str(error)}}
            report.results += outcome["results"]
            size = 2 * len(outcome["results"]) or 1
            if "fault" in outcome:
                report.failure = "{exception} {message}".format(**outcome["fault"]).strip()
            if host.has_effects:
                report.last_effect = len(report.results) - ("fault" not in outcome)
            if outcome.get("changes"):
                return Report(changes_state=True)
        return report


class _Host:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.has_effects = False

    def begin(self) -> None:
        self._deadline = time.monotonic() + self._job.timeout

    def meanwhile(self) -> None:
        pass

    def check(self) -> None:
        if time.monotonic() > self._deadline:
            raise ProgramTimeoutError(f"It was stopped after {self._job.timeout:g} seconds.")

    def serve(self, operation: str, parameters: list[Any]) -> Any:
        grants = self._job.profile.grants
        if operation == "resolve":
            return network.resolve(grants, *parameters)
        if operation == "http":
            *asked, seconds = parameters
            request, self.has_effects = network.prepare(grants, *asked), True
            return network.send(request, min(seconds or self._job.timeout, self._job.timeout))
        if operation == "effect":
            self.has_effects = True
            return None
        raise DeniedError("It needs its agent's own process.")
