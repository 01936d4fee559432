"""Taking an export document into the database, all or nothing."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import to_json

from ...tools import context
from ..records import CHANGED_AT, THOUGHT_INDEX, database, execute, now, put_record
from . import branches, renaming
from .document import TABLES, Document, Forecast, Record, forecasts, records
from .shapes import Branch
from .tables import CHECKPOINTS

Strategy = Literal["replace", "merge", "append"]

_TIMES = ("timestamp", "created_at", "updated_at", "last_accessed_at")
_BETWEEN_REPORTS = 500
_OF_A_THOUGHT = "thought_id IN (SELECT id FROM thoughts)"


@dataclass
class Conflicts:
    """The ids of an import that were already in use."""

    #: How many of the document's ids were in use.
    count: int = 0
    #: The new ids of those that named something else here, by the old ones.
    renamed: dict[str, str] = field(default_factory=dict)


def take(document: Document, strategy: Strategy, keeps_times: bool) -> Conflicts:
    _add_missing_branches(document)
    names = {thought.id: thought.id for thought in document.thoughts}
    if strategy == "append":
        document, names = renaming.copied(document)
    if not keeps_times:
        _restamp(document)
    conflicts = Conflicts()
    with database().writing():
        if strategy == "replace":
            _clear(document)
        _take_thoughts(document, conflicts)
        _take_forecasts(document, conflicts)
        stored = records()
        placed, renamed = renaming.place_records(
            document.records, stored, names, strategy == "append"
        )
        in_use = {(record.kind, record.id): record for record in stored}
        for record in placed:
            here = in_use.get((record.kind, record.id))
            if not here or _recency(record) > _recency(here):
                put_record(record.kind, record.id, to_json(record.body).decode())
    conflicts.count += sum((record.kind, record.id) in in_use for record in document.records)
    conflicts.renamed |= renamed
    return conflicts


def _add_missing_branches(document: Document) -> None:
    named = [
        getattr(item, table.columns["branch_id"])
        for table in TABLES
        if "branch_id" in table.columns
        for item in getattr(document, table.name)
    ]
    missing = {*named} - {None, *(branch.id for branch in document.branches)}
    document.branches += [branches.find(id) or Branch(id=id) for id in sorted(missing)]


def _restamp(document: Document) -> None:
    moment = now()
    for part in ("branches", *(table.name for table in TABLES)):
        for item in getattr(document, part):
            for name in vars(item).keys() & _TIMES:
                setattr(item, name, moment)


def _clear(document: Document) -> None:
    """Delete the kinds that the document holds. Thoughts go with all that belongs to them."""
    with database().writing() as connection:
        if document.thoughts:
            for [number] in connection.execute("SELECT number FROM thoughts").fetchall():
                THOUGHT_INDEX.remove(connection, number)
            connection.execute(f"DELETE FROM predictions WHERE {_OF_A_THOUGHT}")
            for name in ("branches", *(table.name for table in TABLES)):
                connection.execute(f"DELETE FROM {name}")
        if {it.thought_id for it in document.predictions} - {it.id for it in document.thoughts}:
            connection.execute(f"DELETE FROM predictions WHERE NOT {_OF_A_THOUGHT}")
        for kind in {record.kind for record in document.records}:
            connection.execute("DELETE FROM records WHERE kind = ?", [kind])


def _take_thoughts(document: Document, conflicts: Conflicts) -> None:
    for branch in document.branches:
        conflicts.count += bool(here := branches.find(branch.id))
        if not here or _moment(branch.updated_at) >= _moment(here.updated_at):
            branches.put(branch)
    exported = {None, *(branch.id for branch in document.branches)}
    items = [(table, item) for table in TABLES for item in getattr(document, table.name)]
    with context.tracking("importing", len(items)) as progress:
        for done, (table, item) in enumerate(items):
            stored = table.find(item.id)
            conflicts.count += bool(stored)
            # What has since been set aside in a branch that the export never saw stays there.
            place = getattr(stored, table.columns.get("branch_id", ""), None)
            if stored != item and place in exported and not (stored and table is CHECKPOINTS):
                table.put(item)
            if done % _BETWEEN_REPORTS == 0:
                progress(done)
    branches.recount()
    if document.active_branch_id and not branches.active_id():
        # `branches.focus` is not used, because it would count as a visit.
        execute("UPDATE branches SET focus = 1 WHERE id = ?", [document.active_branch_id])


def _take_forecasts(document: Document, conflicts: Conflicts) -> None:
    stored = {forecast.thought_id: forecast for forecast in forecasts()}
    thoughts = {thought.id for thought in document.thoughts}
    taken = {forecast.thought_id for forecast in document.predictions}
    for forecast in document.predictions:
        if (name := forecast.thought_id) in stored and name not in thoughts:
            conflicts.count += 1
            forecast = renaming.place_forecast(forecast, stored, taken)
            if forecast.thought_id != name:
                conflicts.renamed[name] = forecast.thought_id
                taken.add(forecast.thought_id)
        here = stored.get(forecast.thought_id)
        if not here or _progress(forecast) > _progress(here):
            _put_forecast(forecast)


def _recency(record: Record) -> tuple[int, float]:
    """Orders two versions of a record: a belief by its evidence, and then any by its time."""
    changed = record.body.get(CHANGED_AT) or record.body.get("updated_at")
    return len(renaming.evidence_of(record)), _moment(changed)


def _progress(forecast: Forecast) -> tuple[float, float]:
    """Orders two versions of a prediction, by when it was settled and then when it was made."""
    return _moment(forecast.outcome and forecast.outcome.timestamp), _moment(forecast.timestamp)


def _moment(time: object) -> float:
    """0 for a time that is missing or unreadable, so that it never passes for the later."""
    try:
        return datetime.datetime.fromisoformat(str(time)).timestamp()
    except (ValueError, OverflowError):
        return 0


def _put_forecast(forecast: Forecast) -> None:
    outcome = forecast.outcome
    sql = """INSERT INTO predictions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
        SET confidence = ?2, mode = ?3, prediction = ?4, was_correct = ?5, outcome = ?6"""
    made = forecast.confidence, forecast.mode, forecast.model_dump_json(exclude={"outcome"})
    came = (outcome.was_correct, outcome.model_dump_json()) if outcome else (None, None)
    execute(sql, [forecast.thought_id, *made, *came])
