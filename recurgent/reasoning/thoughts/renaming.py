"""New ids for what is imported, with the references to them kept right."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..fields import new_id
from ..records import CHANGED_AT, number_of
from .document import TABLES, Document, Forecast, Record

#: The fields that never change. Where these differ, it is another record under the same id.
_FIXED_FIELDS = ("created_at", "started", "statement", "problem")
_SUBJECTS = ("question", "description", "content", "solution", "name", "prior_prob")
_TEXTS = ("content", "statement", "description", "name")


def copied(document: Document) -> tuple[Document, dict[str, str]]:
    """A copy with a new id for everything of the thought store, and those ids by the old ones."""
    names = {
        item.id: new_id(table.name.removesuffix("s").replace("_", "-"))
        for table in TABLES
        for item in getattr(document, table.name)
    }
    # A branch's name may be an ordinary word, so it is replaced only where a branch is meant.
    places = {branch.id: new_id("branch") for branch in document.branches}
    data = _replaced(document.model_dump(exclude={"records", "session_id"}), names, places)
    return Document(**data, records=document.records, session_id=document.session_id), names


def place_records(
    records: list[Record], stored: list[Record], names: dict[str, str], appends: bool
) -> tuple[list[Record], dict[str, str]]:
    """The records under ids at which they replace no other record, and the ids that changed."""
    here = {(record.kind, record.id): record for record in stored}
    taken = {*here, *((record.kind, record.id) for record in records)}
    highest: defaultdict[str, int] = defaultdict(int)
    for kind, id in taken:
        highest[kind] = max(highest[kind], number_of(kind, id) or 0)
    in_place = {(r.kind, r.id) for r in records if _is_version(r, here.get((r.kind, r.id)))}
    # An earlier import of the same record may have moved it already.
    elsewhere = defaultdict(list)
    for key, record in here.items():
        if key not in in_place and not appends:
            elsewhere[record.kind, _identity(record)].append(record)

    moves: dict[tuple[str, str], str] = {}
    for record in records:
        key = kind, id = record.kind, record.id
        if id in names:  # It is filed under the thought that it is about.
            moves[key] = names[id]
        elif key not in here or (key in in_place and not appends):
            continue
        elif earlier := _take_version(record, elsewhere[kind, _identity(record)]):
            moves[key] = earlier.id
        elif number_of(kind, id) is not None:
            highest[kind] += 1
            moves[key] = f"{kind}-{highest[kind]}"
        else:
            moves[key] = next(name for name in _variants(id) if (kind, name) not in taken)
            taken.add((kind, moves[key]))
    numbered = {id: new for (kind, id), new in moves.items() if number_of(kind, id) is not None}
    unmistakable = names | numbered
    chosen = {key: new for key, new in moves.items() if key[1] not in unmistakable}
    placed = [_moved(record, moves, chosen, unmistakable) for record in records]
    return placed, {id: new for (_, id), new in moves.items() if id not in names}


def _moved(
    record: Record,
    moves: dict[tuple[str, str], str],
    chosen: dict[tuple[str, str], str],
    names: dict[str, str],
) -> Record:
    body = _replaced(record.body, names, {})
    # A name that the caller chose is replaced only in `id`, or in such as a session's `session_id`.
    for (kind, old), new in chosen.items():
        for field, value in record.body.items():
            is_its_own = field == "id" and kind == record.kind
            if value == old and (is_its_own or (field.endswith("_id") and field[:-3] in kind)):
                body[field] = new
    return Record(kind=record.kind, id=moves.get((record.kind, record.id), record.id), body=body)


def place_forecast(forecast: Forecast, stored: dict[str, Forecast], taken: set[str]) -> Forecast:
    """Rename a prediction if another one here has the name that its caller chose."""

    def fits(name: str) -> bool:
        if other := stored.get(name):
            return (other.timestamp, other.confidence) == (forecast.timestamp, forecast.confidence)
        return name == forecast.thought_id or name not in taken

    name = next(
        filter(fits, itertools.chain([forecast.thought_id], _variants(forecast.thought_id)))
    )
    outcome = forecast.outcome and forecast.outcome.model_copy(update={"thought_id": name})
    return forecast.model_copy(update={"thought_id": name, "outcome": outcome})


def _variants(id: str) -> Iterator[str]:
    return (f"{id[:90]}-{number}" for number in itertools.count(2))


def evidence_of(record: Record) -> set[str]:
    """What a belief has been updated on. Other kinds of record have none."""
    return {*record.body["evidence"]} if record.kind == "belief" else set()


def _is_version(record: Record, other: Record | None) -> bool:
    """Two beliefs that each have evidence of their own are not versions: neither may replace."""
    if not other or _identity(record) != _identity(other):
        return False
    one, another = evidence_of(record), evidence_of(other)
    return one <= another or another <= one


def _take_version(record: Record, candidates: list[Record]) -> Record | None:
    """The first that is a version of `record`. It is removed, so that no other record gets it."""
    for at, candidate in enumerate(candidates):
        if _is_version(record, candidate):
            return candidates.pop(at)
    return None


def _identity(record: Record) -> str:
    body = record.body
    if any(field in body for field in _FIXED_FIELDS):
        return json.dumps([body.get(field) for field in _FIXED_FIELDS + _SUBJECTS], sort_keys=True)
    # Without its ids, which an earlier import may have changed.
    rest = {field: value for field, value in body.items() if field.rpartition("_")[2] != "id"}
    rest.pop(CHANGED_AT, None)
    return json.dumps(rest, sort_keys=True)


def _replaced(value: Any, names: dict[str, str], places: dict[str, str], field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, names, places, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, names, places, field) for item in value]
    if not isinstance(value, str) or field in _TEXTS:
        return value
    if value in places and (field == "id" or "branch" in field):
        return places[value]
    return names.get(value, value)
