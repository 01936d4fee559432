"""The tools that hold notes against Picoschema."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Annotated

from pydantic import BaseModel, Field

from ...tools import context, tool
from . import frontmatter, names, picoschema, projects, schemas
from .entities import values_of
from .index import Index, index_of
from .lookup import locate, matching, open_note
from .parameters import Identifier, OutputFormat, Place, ProjectName, spelled
from .picoschema import Schema
from .schemas import Facts, Frequency, Verdict
from .tables import Note
from .targets import Targets, linked

_NoteType = Annotated[Place, spelled("note_type entity_type", "The notes' `type`.", pattern=r"\S")]
_SAME = Field(description="The same as `note_type`.")
_ERROR = Field(None, description="Why notes were not checked.")


class Tally(BaseModel):
    note_type: str
    total_notes: int
    valid_count: int
    warning_count: int
    error_count: int


class Validation(BaseModel):
    note_type: str | None
    entity_type: str | None = _SAME
    total_notes: int = Field(description="Those that were checked.")
    total_entities: int = Field(description="Those that were asked about, with a schema or not.")
    valid_count: int
    warning_count: int
    error_count: int
    type_summaries: list[Tally]
    results: list[Verdict]
    error: str | None = _ERROR


class Inference(BaseModel):
    note_type: str
    entity_type: str = _SAME
    notes_analyzed: int
    field_frequencies: list[Frequency]
    suggested_schema: dict[str, str]
    suggested_required: list[str]
    suggested_optional: list[str]
    excluded: list[str]


class Drift(BaseModel):
    note_type: str
    entity_type: str = _SAME
    schema_found: bool
    new_fields: list[Frequency]
    dropped_fields: list[Frequency]
    cardinality_changes: list[str]
    error: str | None = _ERROR


@tool("schema_validate", read_only=True, related=["schema_infer"], example={"note_type": "person"})
def schema_validate(
    note_type: Annotated[Place | None, spelled("note_type entity_type", "Only this type.")] = None,
    identifier: Annotated[Identifier | None, Field(description="Only this note.")] = None,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Validation:
    """Check notes against their schemas: one note, one type, or all that have a schema. A fault
    is a missing required field, a value of another type or outside an enum, or too many values.
    """
    index, name = locate(identifier or "", project, reading=True)
    if identifier:
        notes = [opened.note] if (opened := open_note(index, name, exact=False)) else []
    else:
        notes = _of_type(index, note_type) if note_type else index.notes("1 ORDER BY path")
    known, targets = _Schemas(index), Targets.of(index)
    by_type: defaultdict[str, list[Verdict]] = defaultdict(list)
    for done, note in enumerate(notes):
        context.progress(done, len(notes), "checking notes")
        if schema := known.governing(note):
            by_type[names.snake(note.type)].append(
                schemas.validate(_facts(index, targets, note), schema)
            )
    results = [verdict for verdicts in by_type.values() for verdict in verdicts]
    error = " ".join(known.faults) or None
    if not (results or error):
        asked = identifier or (f"the type {note_type}" if note_type else "any note")
        error = _no_schema(asked) if notes else f"There is nothing to check: no match for {asked}."
    return Validation(
        **_tally("", results).model_dump(exclude={"note_type"}),
        note_type=note_type,
        entity_type=note_type,
        total_entities=len(notes),
        type_summaries=[_tally(kind, verdicts) for kind, verdicts in by_type.items()],
        results=results,
        error=error,
    )


@tool("schema_infer", read_only=True, related=["schema_diff"], example={"note_type": "meeting"})
def schema_infer(
    note_type: _NoteType,
    threshold: Annotated[
        float, Field(ge=0, le=1, description="The share of notes that makes a field optional.")
    ] = schemas.OPTIONAL_SHARE,
    project: ProjectName = None,
    output_format: OutputFormat = "text",
) -> Inference:
    """Suggest a Picoschema from the properties, observations and relations of a type's notes."""
    notes = _facts_of_type(index_of(projects.resolve(project)), note_type)
    found = schemas.frequencies(notes)
    fields = {field.name: field for each, field in found if each.percentage >= threshold}
    return Inference(
        note_type=note_type,
        entity_type=note_type,
        notes_analyzed=len(notes),
        field_frequencies=[each for each, _ in found],
        suggested_schema=dict(field.declaration() for field in fields.values()),
        suggested_required=[name for name, field in fields.items() if field.required],
        suggested_optional=[name for name, field in fields.items() if not field.required],
        excluded=[each.name for each, _ in found if each.name not in fields],
    )


@tool("schema_diff", read_only=True, related=["schema_infer"], example={"note_type": "person"})
def schema_diff(
    note_type: _NoteType, project: ProjectName = None, output_format: OutputFormat = "text"
) -> Drift:
    """Show how the notes of a type have drifted from their schema: new and dropped fields."""
    index = index_of(projects.resolve(project))
    known = _Schemas(index)
    schema = known.of_entity(note_type)
    new, dropped, changes = (
        schemas.drift(_facts_of_type(index, note_type), schema) if schema else ([], [], [])
    )
    return Drift(
        note_type=note_type,
        entity_type=note_type,
        schema_found=schema is not None,
        new_fields=new,
        dropped_fields=dropped,
        cardinality_changes=changes,
        error=None if schema else " ".join(known.faults) or _no_schema(f"the type {note_type}"),
    )


class _Schemas:
    """A project's schemas. One that cannot be read governs nothing, and is told of in `faults`."""

    def __init__(self, index: Index) -> None:
        self._index, self._notes = index, _of_type(index, "schema")
        self._by_entity = {
            names.snake(frontmatter.spelled(values_of(index, note).get("entity"))): note
            for note in reversed(self._notes)
        }
        self._parsed: dict[Note, Schema | None] = {}
        self.faults: list[str] = []

    def governing(self, note: Note) -> Schema | None:
        own = None if note in self._notes else values_of(self._index, note).get("schema")
        if isinstance(own, dict):
            return self._in(note)
        if isinstance(own, str) and own.strip():
            name = names.bare(own)
            named = (each for each in matching(self._index, name) if each in self._notes)
            if holder := self._by_entity.get(names.snake(name)) or next(named, None):
                return self._in(holder)
        return next(filter(None, map(self.of_entity, schemas.types_in(note.type))), None)

    def of_entity(self, entity: str) -> Schema | None:
        holder = self._by_entity.get(names.snake(entity))
        return self._in(holder) if holder else None

    def _in(self, note: Note) -> Schema | None:
        if note not in self._parsed:
            values = values_of(self._index, note)
            entity = frontmatter.spelled(values.get("entity")) or note.type
            try:
                self._parsed[note] = picoschema.parse(values, entity)
            except ValueError as error:
                self._parsed[note] = None
                self.faults.append(f"The schema in {note.path} cannot be read: {error}.")
        return self._parsed[note]


def _of_type(index: Index, kind: str) -> list[Note]:
    types = (row[0] for row in index.query("SELECT DISTINCT type FROM notes"))
    wanted = names.snake(names.bare(kind))
    same = json.dumps([it for it in types if wanted in map(names.snake, schemas.types_in(it))])
    return index.notes("type IN (SELECT value FROM json_each(?)) ORDER BY path", same)


def _facts_of_type(index: Index, kind: str) -> list[Facts]:
    notes, targets, facts = _of_type(index, kind), Targets.of(index), []
    for done, note in enumerate(notes):
        context.progress(done, len(notes), "reading notes")
        facts.append(_facts(index, targets, note))
    return facts


def _facts(index: Index, targets: Targets, note: Note) -> Facts:
    found: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for item in index.items("note = ? ORDER BY id", note.id):
        found[item.kind].setdefault(item.label, []).append(item.text)
        target = linked(index, targets, item.text, note) if item.kind == "relation" else None
        if target and target.type != "note":
            found["target"].setdefault(item.label.casefold(), []).append(target.type)
    values = values_of(index, note)
    return Facts(note.title, values, found["observation"], found["relation"], found["target"])


def _tally(kind: str, verdicts: list[Verdict]) -> Tally:
    return Tally(
        note_type=kind,
        total_notes=len(verdicts),
        valid_count=sum(verdict.passed for verdict in verdicts),
        warning_count=sum(len(verdict.warnings) for verdict in verdicts),
        error_count=sum(len(verdict.errors) for verdict in verdicts),
    )


def _no_schema(subject: str) -> str:
    return (
        f"There is no schema for {subject}. Write a note with `type: schema`, `entity` and "
        "`schema` in its front matter; schema_infer suggests one."
    )
