"""Notes against schemas: whether they fit, which schema would, and how the two have drifted."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel
from pydantic import Field as Described

from .frontmatter import spelled
from .picoschema import Field, Schema

Origin = Literal["observation", "relation"]

REQUIRED_SHARE, OPTIONAL_SHARE, DROPPED_SHARE = 0.95, 0.25, 0.10
_SAMPLES = 5


@dataclass(frozen=True)
class Facts:
    """What a schema can ask of one note."""

    identifier: str
    front_matter: Mapping[str, Any]
    #: Texts by category.
    observations: Mapping[str, list[str]]
    #: Targets by the relation's type.
    relations: Mapping[str, list[str]]
    #: The types of the targets that exist, by the relation's type.
    target_types: Mapping[str, list[str]]

    def of(self, origin: Origin) -> Mapping[str, list[str]]:
        return self.observations if origin == "observation" else self.relations


class FieldResult(BaseModel):
    field_name: str
    field_type: str
    required: bool
    status: Literal["present", "missing", "enum_mismatch"]
    values: list[str]
    message: str | None


class Verdict(BaseModel):
    note_identifier: str
    identifier: str = Described(description="The same as `note_identifier`.")
    schema_entity: str
    passed: bool
    valid: bool = Described(description="The same as `passed`.")
    field_results: list[FieldResult]
    unmatched_observations: dict[str, int]
    unmatched_relations: list[str]
    warnings: list[str]
    errors: list[str]


class Frequency(BaseModel):
    name: str
    source: Origin
    count: int
    total: int
    percentage: float = Described(description="From 0 to 1.")
    sample_values: list[str] = []
    is_array: bool = False
    target_type: str | None = None

    def suggestion(self) -> Field:
        kind = "string" if self.source == "observation" else self.target_type or "Note"
        return Field(self.name, kind, self.percentage >= REQUIRED_SHARE, self.is_array)


def validate(note: Facts, schema: Schema) -> Verdict:
    results = [
        _result(field, note.of(_origin(field)).get(field.name, []), _example(field))
        for field in schema.fields
    ] + [
        _result(field, _listed(note.front_matter.get(field.name)), "a key of the front matter")
        for field in schema.front_matter
    ]
    faults = [result.message for result in results if result.message]
    declared = {(_origin(field), field.name) for field in schema.fields}
    passed = not (faults and schema.is_strict)
    return Verdict(
        note_identifier=note.identifier,
        identifier=note.identifier,
        schema_entity=schema.entity,
        passed=passed,
        valid=passed,
        field_results=results,
        unmatched_observations={
            category: len(texts)
            for category, texts in note.observations.items()
            if ("observation", category) not in declared
        },
        unmatched_relations=[kind for kind in note.relations if ("relation", kind) not in declared],
        warnings=[] if schema.is_strict else faults,
        errors=faults if schema.is_strict else [],
    )


def _result(field: Field, values: list[str], example: str) -> FieldResult:
    status: Any = "present" if values else "missing"
    message = None
    if field.required and not values:
        message = f"Missing required field: {field.name} ({example})"
    elif strays := [value for value in values if field.choices and value not in field.choices]:
        status = "enum_mismatch"
        message = f"{field.name} is {strays[0]!r}, not one of: {', '.join(field.choices)}"
    return FieldResult(
        field_name=field.name,
        field_type=field.type,
        required=field.required,
        status=status,
        values=values,
        message=message,
    )


def _origin(field: Field) -> Origin:
    return "relation" if field.is_reference else "observation"


def _example(field: Field) -> str:
    line = f"{field.name} [[...]]" if field.is_reference else f"[{field.name}] ..."
    return f"a line such as `- {line}`"


def _listed(value: Any) -> list[str]:
    return [*filter(None, map(spelled, value if isinstance(value, list) else [value]))]


def frequencies(notes: Sequence[Facts]) -> list[Frequency]:
    """Of every category and type of relation, the commonest first."""
    users: defaultdict[tuple[Origin, str], list[Facts]] = defaultdict(list)
    origins: tuple[Origin, ...] = ("observation", "relation")
    for note in notes:
        for origin in origins:
            for name in note.of(origin):
                users[origin, name].append(note)
    found = [_frequency(*key, using, len(notes)) for key, using in users.items()]
    return sorted(found, key=lambda each: (-each.count, each.source, each.name))


def _frequency(origin: Origin, name: str, users: list[Facts], total: int) -> Frequency:
    values = [note.of(origin)[name] for note in users]
    targets = (kind for note in users for kind in note.target_types.get(name, ()))
    return Frequency(
        name=name,
        source=origin,
        count=len(users),
        total=total,
        percentage=len(users) / total,
        sample_values=[*dict.fromkeys(value for each in values for value in each)][:_SAMPLES],
        is_array=2 * sum(len(each) > 1 for each in values) > len(users),
        target_type=_commonest(targets) if origin == "relation" else None,
    )


def _commonest(types: Iterable[str]) -> str | None:
    """Capitalised, which is what makes a field a reference."""
    return next((kind[:1].upper() + kind[1:] for kind, _ in Counter(types).most_common(1)), None)


def drift(
    notes: Sequence[Facts], schema: Schema
) -> tuple[list[Frequency], list[Frequency], list[str]]:
    """The new fields, the dropped ones, and a sentence for each change of cardinality."""
    seen = {(each.source, each.name): each for each in frequencies(notes)}
    dropped, changes = [], []
    for field in schema.fields if notes else ():
        origin = _origin(field)
        used = seen.pop((origin, field.name), None) or Frequency(
            name=field.name, source=origin, count=0, total=len(notes), percentage=0
        )
        if used.percentage < DROPPED_SHARE:
            dropped.append(used)
        if used.count and used.is_array != field.is_array:
            declared, usual = ("an array", "one") if field.is_array else ("single", "several")
            changes.append(f"{field.name}: declared {declared}, but usually has {usual}")
    return [each for each in seen.values() if each.percentage >= OPTIONAL_SHARE], dropped, changes
