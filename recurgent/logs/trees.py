"""Logged calls put back into their trees, with the code that served them."""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from ..admin import catalog
from ..errors import RecurgentError, UsageError
from ..programs.program import identity
from ..programs.store import Store
from ..storage.redaction import Redactor
from . import wording
from .reading import Entries, Entry

CALL_LIMIT = 5000
TEXT_LIMIT = 16 * 2**20

_CANDIDATES_NAMED = 5
# Lines are in the order of their ends, give or take a stalled writer or a corrected clock.
_DISORDER_SECONDS = 60


@dataclass(frozen=True)
class Step:
    """One piece of code that a call tried. `code` is None if it is nowhere to be found."""

    label: str
    code: str | None
    error: str | None = None


@dataclass(frozen=True)
class Node:
    """One call in a trace, with how deep it is shown and the code that it tried."""

    entry: Entry
    level: int
    steps: list[Step]


@dataclass
class Forest:
    """Traces, the newest first. Each lists its calls depth first."""

    traces: list[list[Node]] = field(default_factory=list)
    #: Whether older calls were left out to stay within the limits.
    is_cut: bool = False


def tree(log: Entries, prefix: str, store: Store) -> Forest:
    """The call or trace whose id starts with `prefix`, with everything below it."""
    target, trace = _identify(log, prefix)

    def members() -> Iterator[Entry]:
        wanted = {target}
        for entry in _of_traces(log, {trace}):
            if target in (trace, entry["call_id"]) or entry["parent_call_id"] in wanted:
                wanted.add(entry["call_id"])
                yield entry

    return _forest(log, members(), store)


def latest(log: Entries, count: int, store: Store) -> Forest:
    """The newest traces with a call that passes the log's filters, each of them whole."""
    traces: set[str] = set()
    for entry in log.scan(newest_first=True):
        traces.add(entry["trace_id"])
        if len(traces) >= count:
            break
    return _forest(log, _of_traces(log, traces), store) if traces else Forest()


def is_finished(trace: list[Node]) -> bool:
    """Whether the top call is there. A call that is running, or was killed, has no line."""
    return any(node.entry["call_id"] == node.entry["trace_id"] for node in trace)


def start(entry: Entry) -> float:
    """When the call began, in seconds since the epoch."""
    return end(entry) - float(entry["duration_ms"]) / 1000


def end(entry: Entry) -> float:
    return datetime.fromisoformat(entry["timestamp"]).timestamp()


def _identify(log: Entries, prefix: str) -> tuple[str, str]:
    """The id that starts with `prefix`, and the id of its trace."""
    prefix = prefix.strip().lower()
    found: dict[str, str] = {}
    for entry in log.scan(prefix, newest_first=True) if prefix else ():
        ids = entry["call_id"], entry["trace_id"]
        found |= {each: entry["trace_id"] for each in ids if each.startswith(prefix)}
        if len(found) >= _CANDIDATES_NAMED:
            break
    if not found:
        whose = " of this project" if log.has_other_projects else ""
        raise UsageError(
            f"No call{whose} in {log.path} has the id {prefix!r}. See `recurgent log`."
        )
    if len(found) > 1:
        raise UsageError(f"Several ids start with {prefix}: {', '.join(found)}. Give more of one.")
    return found.popitem()


def _of_traces(log: Entries, traces: set[str]) -> Iterator[Entry]:
    """The calls of these traces, newest first, which puts a call before its children."""
    everything, unseen, earliest = Entries(log.source), set(traces), float("inf")
    try:
        for entry in everything.scan(min(traces) if len(traces) == 1 else "", newest_first=True):
            if entry["trace_id"] in traces:
                unseen.discard(entry["call_id"])  # A trace has the id of its root call.
                earliest = min(earliest, start(entry))
                yield entry
            elif not unseen and end(entry) < earliest - _DISORDER_SECONDS:
                return
    finally:
        log.skipped = max(log.skipped, everything.skipped)


def _forest(log: Entries, members: Iterator[Entry], store: Store) -> Forest:
    forest, room = Forest(), TEXT_LIMIT
    calls: dict[str, Entry] = {}
    for entry in members:
        room -= len(json.dumps(entry))
        if len(calls) == CALL_LIMIT or (calls and room < 0):
            forest.is_cut = True
            break
        calls.setdefault(entry["call_id"], entry)
    programs = _programs(Entries(log.path), calls.values(), store)
    traces = defaultdict(list)
    for entry in calls.values():
        traces[entry["trace_id"]].append(entry)
    for trace in traces.values():
        nodes = [Node(e, level, [*_steps(e, programs)]) for e, level in _depth_first(trace)]
        forest.traces.append(nodes)
    return forest


def _depth_first(trace: list[Entry]) -> Iterator[tuple[Entry, int]]:
    """Each call with its level. One whose parent is unfinished or rotated away is a root."""
    depths = {entry["call_id"]: entry["depth"] for entry in trace}
    children: defaultdict[str | None, list[Entry]] = defaultdict(list)
    for entry in sorted(trace, key=start, reverse=True):
        parent = entry["parent_call_id"]
        has_parent = parent in depths and depths[parent] < entry["depth"]
        children[parent if has_parent else None].append(entry)
    waiting = [(entry, 0) for entry in children[None]]
    while waiting:
        entry, level = waiting.pop()
        yield entry, level
        waiting += [(child, level + 1) for child in children[entry["call_id"]]]


def _steps(entry: Entry, programs: dict[str, str]) -> Iterator[Step]:
    failures = entry.get("failed_attempts", [])
    attempt, program = entry["generation_attempt"], entry["program_id"]
    is_ok = entry["outcome_status"] == "ok"
    # The last attempt of a failed call is among the failures only if its program was at fault.
    shares_error = not is_ok and entry.get("error_type") in (f["error_type"] for f in failures)
    ends_listed = shares_error and failures[-1]["code"] == entry["code"]
    # Failures beyond the attempts are those of stored programs, which were tried first.
    stored = max(len(failures) + (not ends_listed) - attempt, 0)
    for index, failure in enumerate(failures):
        label = "stored program" if index < stored else f"attempt {index - stored + 1}"
        yield Step(label, failure["code"] or "", wording.error(failure))
    if program and not ends_listed:
        label = f"attempt {attempt}" if attempt else "stored program"
        yield Step(f"{label}, {program[:8]}", entry["code"] or programs.get(program))


def _programs(log: Entries, calls: Iterable[Entry], store: Store) -> dict[str, str]:
    """The code of the calls' programs by id, since a line omits the code of a stored one."""
    wanted = {entry["program_id"] for entry in calls if not entry["code"]} - {None}
    found: dict[str, str] = {}
    room = TEXT_LIMIT
    for program, code in _known_programs(log, store) if wanted else ():
        if program in wanted:
            wanted.remove(program)
            found[program], room = code, room - len(code)
            if not wanted or room < 0:
                break
    return found


def _known_programs(log: Entries, store: Store) -> Iterator[tuple[str, str]]:
    redact = Redactor().code
    # The log can stand in for a store that cannot be read.
    with contextlib.suppress(RecurgentError, OSError):
        for listing in catalog.listings(store.method_stores()):
            stored = listing.stored
            yield stored.program.id, redact(stored.program.code)
            for version in listing.method_store.earlier(stored):
                yield identity(version.code, listing.method), redact(version.code)
    for entry in log.scan('"code":"', newest_first=True):
        if entry["program_id"] and entry["code"]:
            yield entry["program_id"], entry["code"]
