"""Taking an export document into the database, all or nothing."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import to_json

from ...tools import context
from ..records import THOUGHT_INDEX, database, execute, now, put_record
from . import branches, renaming
from .document import TABLES, Document, Forecast, forecasts, records
from .shapes import Branch

Strategy = Literal["replace", "merge", "append"]

_TIMES = ("timestamp", "created_at", "updated_at", "last_accessed_at")
_BETWEEN_REPORTS = 500


@dataclass
class Conflicts:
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
            _clear()
        _take_thoughts(document, conflicts)
        _take_forecasts(document, conflicts)
        stored = records()
        placed, renamed = renaming.place_records(
            document.records, stored, names, strategy == "append"
        )
        for record in placed:
            put_record(record.kind, record.id, to_json(record.body).decode())
    in_use = {(record.kind, record.id) for record in stored}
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


def _clear() -> None:
    with database().writing() as connection:
        for [number] in connection.execute("SELECT number FROM thoughts").fetchall():
            THOUGHT_INDEX.remove(connection, number)
        for name in ("branches", "predictions", "records", *(table.name for table in TABLES)):
            connection.execute(f"DELETE FROM {name}")


def _take_thoughts(document: Document, conflicts: Conflicts) -> None:
    for branch in document.branches:
        conflicts.count += bool(branches.find(branch.id))
        branches.put(branch)
    items = [(table, item) for table in TABLES for item in getattr(document, table.name)]
    with context.tracking("importing", len(items)) as progress:
        for done, (table, item) in enumerate(items):
            stored = table.find(item.id)
            conflicts.count += bool(stored)
            if stored != item:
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
        # A settled prediction is not unsettled by an older export.
        settled = forecast.thought_id in stored and stored[forecast.thought_id].outcome
        if forecast.outcome or not settled:
            _put_forecast(forecast)


def _put_forecast(forecast: Forecast) -> None:
    outcome = forecast.outcome
    sql = """INSERT INTO predictions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
        SET confidence = ?2, mode = ?3, prediction = ?4, was_correct = ?5, outcome = ?6"""
    made = forecast.confidence, forecast.mode, forecast.model_dump_json(exclude={"outcome"})
    came = (outcome.was_correct, outcome.model_dump_json()) if outcome else (None, None)
    execute(sql, [forecast.thought_id, *made, *came])
