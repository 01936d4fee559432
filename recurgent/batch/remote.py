"""A batch as it runs on an executor: in that machine's sandbox, with no model and no store."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import RecurgentError
from ..programs.program import Program, undefined_names
from ..sandbox.backends.base import Profile
from ..sandbox.host import BareHost
from ..sandbox.session import Session, WorkerLost
from ..sandbox.shared.messages import Failure, Job, Report, Source
from ..sandbox.shared.wire import Tree

_NAMES_THAT_NEED_THE_AGENT = frozenset({"ask", "Agent", "recent_calls"})


def needs_its_agent(program: Program, host_tools: Iterable[str]) -> bool:
    """Whether the program uses what only its agent's own process has."""
    defined = {getattr(node, "name", None) for node in program.tree.body}
    calls_siblings = bool({*program.source.called_on_self} - defined)
    names = {*_NAMES_THAT_NEED_THE_AGENT, *host_tools}
    return calls_siblings or bool(undefined_names(program.code) & names)


@dataclass
class BatchResult:
    """What an executor returns for one batch."""

    results: list[Tree] = field(default_factory=list)
    #: Why the item after the results has none.
    failure: str | None = None
    #: The index of the last item that may have acted on the outside.
    last_effect: int = -1
    changes_state: bool = False
    #: Whether an item may have been changed in place by a call that returned None.
    changes_items: bool = False


def run(profile: Profile, timeout: float, source: Source, job: Job) -> BatchResult:
    """Run the job's items until all are done or one fails. A worker may stop early, many times."""
    batch, items = BatchResult(), job.items or []
    size = len(items)
    while batch.failure is None and (done := len(batch.results)) < len(items):
        host = BareHost(profile, timeout)
        try:
            report = Session(host).run(source, job._replace(items=items[done:][:size]))
        except (RecurgentError, WorkerLost) as error:
            report = Report([], Failure("", str(error)))
        batch.results += report.results
        size = 2 * len(report.results) or 1
        if report.failure:
            batch.failure = f"{report.failure.exception} {report.failure.message}".strip()
        if host.has_effects:
            batch.last_effect = len(batch.results) - (not report.failure)
        of_objects, of_state, _ = report.changes or ([], [], [])
        if of_state:
            return BatchResult(changes_state=True)
        if of_objects and None in report.results:
            return BatchResult(last_effect=batch.last_effect, changes_items=True)
    return batch
