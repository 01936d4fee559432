"""Open sessions, and the tool calls that they see."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from ...errors import RecurgentError
from ...notices import notice_once
from ...project import find_project
from ...settings.places import short_name
from ...tools import ToolError, sessions
from ..callers import caller_id
from ..fields import ThinkingMode
from ..records import Records, database, execute

CALL_LIMIT = 1000
#: A session that was forgotten must not record for ever.
RECORDING_SECONDS = 24 * 3600

_UNRECORDED = ("start-reasoning-session", "complete-reasoning-session")


class Problem(BaseModel):
    description: str
    context: str = ""
    goals: list[str] = []


class ToolCall(BaseModel):
    tool: str
    mode: str | None
    success: bool
    started: float
    seconds: float


class Session(BaseModel):
    session_id: str
    problem: Problem
    domain: str
    complexity: float | None
    problem_type: str
    tags: list[str]
    metadata: dict[str, Any]
    started: float
    #: Who began it, and in which project. A session that is older than these fields has neither.
    caller: str | None = None
    project: str | None = None
    calls: list[ToolCall] = []
    calls_omitted: int = 0

    @property
    def is_recording(self) -> bool:
        return time.time() - self.started < RECORDING_SECONDS


_OPEN = Records("open-session", Session, "SESSION_NOT_FOUND")


def begin(session: Session) -> None:
    id = session.session_id
    with database().writing():
        if (earlier := _OPEN.find(id)) and earlier.is_recording:
            raise ToolError("SESSION_ALREADY_ACTIVE", f"{id!r} is open. Complete it first.")
        _OPEN.put(id, session.model_copy(update=_origin()))
        _mark(id).parent.mkdir(parents=True, exist_ok=True)
        _mark(id).touch()


def end(id: str) -> Session:
    with database().writing():
        session = _OPEN.get(id)
        _OPEN.remove(session.session_id)
        _mark(session.session_id).unlink(missing_ok=True)
    return session


def record_call(name: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
    """Make a call, and note it in the caller's sessions that were open from its start to its end.

    A caller with none may be a command that goes on with one, so those of its project count.
    """
    if name in _UNRECORDED or not _any_open():
        return run()
    started, clock, result = time.time(), time.perf_counter(), None
    try:
        return (result := run())
    finally:
        modes = (getattr(result, "mode", None), arguments.get("mode"))
        call = ToolCall(
            tool=name,
            # Any other `mode` is a caller's own text, which is never recorded.
            mode=next((mode for mode in modes if mode in (*get_args(ThinkingMode), "auto")), None),
            success=bool(result) and getattr(result, "status", None) not in ("failed", "error"),
            started=started,
            seconds=time.perf_counter() - clock,
        )
        try:
            _note(call)
        except RecurgentError as error:
            notice_once(f"A tool call is missing from its reasoning session: {error}")


def _note(call: ToolCall) -> None:
    """Add a call to the open sessions. SQL does it, so the earlier calls are not parsed again."""
    sql = """WITH open AS (
            SELECT id, json_extract(body, '$.caller') IS :caller AS is_own,
                ifnull(json_extract(body, '$.project'), :project) = :project AS is_near
            FROM records
            WHERE kind = :kind AND json_extract(body, '$.started') BETWEEN :since AND :started
        ) UPDATE records SET body = iif(
            json_array_length(body, '$.calls') >= :limit,
            json_set(body, '$.calls_omitted', ifnull(json_extract(body, '$.calls_omitted'), 0) + 1),
            json_insert(body, '$.calls[#]', json(:call))
        ) WHERE kind = :kind AND id IN (
            SELECT id FROM open WHERE iif((SELECT max(is_own) FROM open), is_own, is_near)
        )"""
    span = {"since": time.time() - RECORDING_SECONDS, "started": call.started}
    noted = {"kind": _OPEN.kind, "limit": CALL_LIMIT, "call": call.model_dump_json()}
    execute(sql, span | noted | _origin())


def _origin() -> dict[str, str]:
    project = find_project()
    return {"caller": caller_id(), "project": short_name(project) if project else ""}


def _mark(id: str) -> Path:
    """An empty file, by which other processes know to look at the database."""
    name = hashlib.sha256(f"{database().path}\0{id}".encode(errors="replace")).hexdigest()[:32]
    return sessions.marks() / name


def _any_open() -> bool:
    for mark in sessions.marks().glob("*"):
        with suppress(OSError):  # Its session has just ended.
            if time.time() - mark.stat().st_mtime < RECORDING_SECONDS:
                return True
            mark.unlink()
    return False
