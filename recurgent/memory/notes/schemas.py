"""Notes against schemas: whether they fit, which schema would, and how the two have drifted."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel
from pydantic import Field as Described

from . import names
from .frontmatter import spelled
from .picoschema import SCALARS, Field, Schema

Origin = Literal["observation", "property", "relation"]
#: The values that a note gives under one name, by where it gives them.
Uses = dict[Origin, list[Any]]

REQUIRED_SHARE, OPTIONAL_SHARE, DROPPED_SHARE = 0.95, 0.25, 0.10
_SAMPLES = 5
# These keys say how a note is filed, and not what it is about, so they are never suggested.
_OWN_KEYS = {"title", "type", "permalink", "tags", "aliases", "created", "modified", "schema"}
_TAG = re.compile(r"\s#\S+")


@dataclass(frozen=True)
class Facts:
    """What a schema can ask of one note."""

    identifier: str
    front_matter: Mapping[str, Any]
    #: Texts by category.
    observations: Mapping[str, list[str]]
    #: Targets by the relation's type.
    relations: Mapping[str, list[str]]
    #: The types of the targets that exist and have one, by the relation's type in lower case.
    target_types: Mapping[str, list[str]]

    @cached_property
    def uses(self) -> dict[str, Uses]:
        """By name in lower case. A property's links are relations too."""
        found: defaultdict[str, Uses] = defaultdict(dict)
        for name, texts in self.observations.items():
            found[name.casefold()].setdefault("observation", []).extend(texts)
        for name, targets in self.relations.items():
            found[name.casefold()].setdefault("relation", []).extend(targets)
        for key, uses in _properties(self.front_matter).items():
            if key not in _OWN_KEYS or "observation" not in found.get(key, ()):
                found[key] = uses | found[key]
        return dict(found)

    def subjects(self) -> Iterator[str]:
        """The names that a schema might declare, as the note spells them."""
        keys = {key.casefold() for key in self.front_matter}
        yield from self.observations
        yield from (key for key in self.front_matter if key.casefold() not in _OWN_KEYS)
        yield from (it for it in self.relations if it.partition(".")[0].casefold() not in keys)


class FieldResult(BaseModel):
    field_name: str
    field_type: str
    required: bool
    status: Literal["present", "missing", "enum_mismatch", "type_mismatch"]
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
    declared_in: str | None = Described(default=None, description="For a dropped field.")


def validate(note: Facts, schema: Schema) -> Verdict:
    properties = _properties(note.front_matter)
    results = [
        *(result for field in schema.fields for result in _results(field, note.uses, note)),
        *(result for field in schema.front_matter for result in _results(field, properties, note)),
    ]
    faults = [result.message for result in results if result.message]
    declared = {field.name.casefold() for field in (*schema.fields, *schema.front_matter)}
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
            if category.casefold() not in declared
        },
        unmatched_relations=[kind for kind in note.relations if kind.casefold() not in declared],
        warnings=[] if schema.is_strict else faults,
        errors=faults if schema.is_strict else [],
    )


def _results(
    field: Field, named: Mapping[str, Uses], note: Facts, within: str = ""
) -> Iterator[FieldResult]:
    """That of the field, and then those of an object's parts."""
    name, uses = within + field.name, named.get(field.name.casefold(), {})
    # A reference is met by relations first, and any other field by them last.
    meant = {key: it for key, it in uses.items() if (key == "relation") == field.is_reference}
    uses = meant or uses
    values = [value for each in uses.values() for value in each]
    status: Any = "present" if values else "missing"
    message = None
    if field.required and not values:
        line = f"{name} [[...]]" if field.is_reference else f"[{name}] ..."
        example = f", or a line such as `- {line}`" if named is note.uses else ""
        message = f"Missing required field: {name} (a key of the front matter{example})"
    elif fault := next(_faults(field, uses, note.target_types.get(name.casefold(), [])), None):
        status, message = "enum_mismatch" if field.choices else "type_mismatch", f"{name} {fault}"
    yield FieldResult(
        field_name=name,
        field_type=field.type,
        required=field.required,
        status=status,
        values=[*map(spelled, values)],
        message=message,
    )
    for mapping in (value for value in values if isinstance(value, dict)):
        for part in field.parts:
            yield from _results(part, _properties(mapping), note, f"{name}.")


def _faults(field: Field, uses: Uses, target_types: list[str]) -> Iterator[str]:
    for origin, values in uses.items():
        is_known = field.is_reference or field.type in (*SCALARS, "object")
        if is_known and len(values) > 1 and not field.is_array:
            yield f"has {len(values)} values, and is not declared as `{field.name}(array)`"
        for value in values:
            if wanted := _unmet(field, origin, value):
                yield f"is {spelled(value)[:100]!r}, not {wanted}"
    for kind in target_types if field.is_reference and field.type != "Note" and uses else ():
        if names.snake(field.type) not in map(names.snake, types_in(kind)):
            yield f"links to a note of the type {kind}, not {field.type}"


def _unmet(field: Field, origin: Origin, value: Any) -> str | None:
    """What the value should be, if it is not."""
    text = _TAG.sub("", spelled(value)).strip("*_` ")
    if field.choices:
        is_chosen = {spelled(value), text, names.bare(text)} & {*field.choices}
        return None if is_chosen else f"one of: {', '.join(field.choices)}"
    if field.is_reference:
        return None if origin == "relation" else "a [[link]]"
    if field.type == "object":
        return None if origin != "property" or isinstance(value, dict) else "a mapping"
    if pattern := SCALARS.get(field.type):
        items = text.split(", ") if field.is_array else [text]
        fits = not isinstance(value, dict | list) and all(map(pattern.fullmatch, items))
        return None if fits else f"of the type {field.type}"
    return None


def types_in(kind: str) -> list[str]:
    """In Obsidian, a note's `type` may be a list, and its items links."""
    return [names.bare(each) for each in names.WIKILINK.findall(kind) or kind.split(", ")]


def _properties(values: Mapping[str, Any]) -> dict[str, Uses]:
    """By key in lower case, without those that were left empty."""
    found: dict[str, Uses] = {}
    for key, value in values.items():
        if items := [*filter(spelled, value if isinstance(value, list) else [value])]:
            links = [
                names.bare(it)
                for it in items
                if isinstance(it, str) and names.WIKILINK.fullmatch(it)
            ]
            found[key.casefold()] = {"property": items, **({"relation": links} if links else {})}
    return found


def frequencies(notes: Sequence[Facts]) -> list[tuple[Frequency, Field]]:
    """Of every name, the commonest first, each with a field of a type that all its values fit."""
    spellings = {name.casefold(): name for note in reversed(notes) for name in note.subjects()}
    users: defaultdict[str, list[Facts]] = defaultdict(list)
    for note in notes:
        for key in note.uses.keys() & spellings.keys():
            users[spellings[key]].append(note)
    # Picoschema has no way to write some names.
    declarable = (name for name in users if name == name.strip() and re.fullmatch("[^?(]+", name))
    found = [_frequency(name, users[name], len(notes)) for name in declarable]
    return sorted(found, key=lambda each: (-each[0].count, each[0].source, each[0].name))


def _frequency(name: str, users: list[Facts], total: int) -> tuple[Frequency, Field]:
    uses = [note.uses[name.casefold()] for note in users]
    is_linked = all("relation" in each for each in uses)
    given = [
        (origin, values)
        for each in uses
        for origin, values in each.items()
        if (origin == "relation") == (is_linked or [*each] == ["relation"])
    ]
    values = [value for _, each in given for value in each]
    types = [kind for note in users for kind in note.target_types.get(name.casefold(), ())]
    # A capital is what makes a field a reference.
    targets = Counter(kind[:1].upper() + kind[1:] for each in types for kind in types_in(each))
    target = next((kind for kind, _ in targets.most_common(1)), None) if is_linked else None
    repeating = sum(
        isinstance(note.front_matter.get(name), list) or max(map(len, each.values())) > 1
        for note, each in zip(users, uses, strict=True)
    )
    is_array = 2 * repeating > len(users)
    kinds = [*filter(None, [target]), "Note"] if is_linked else ["string", "object", "any"]
    if not (is_linked or any(isinstance(value, str) for value in values)):
        kinds = [*SCALARS, *kinds]
    fields = (Field(name, kind, False, True) for kind in kinds)
    field = next(
        field
        for field in fields
        if field.is_reference == is_linked
        and not any(next(_results(field, note.uses, note)).message for note in users)
    )
    return Frequency(
        name=name,
        source=Counter(origin for origin, _ in given).most_common(1)[0][0],
        count=len(users),
        total=total,
        percentage=len(users) / total,
        sample_values=[*dict.fromkeys(map(spelled, values))][:_SAMPLES],
        is_array=is_array,
        target_type=target,
    ), Field(name, field.type, len(users) / total >= REQUIRED_SHARE, is_array)


def drift(
    notes: Sequence[Facts], schema: Schema
) -> tuple[list[Frequency], list[Frequency], list[str]]:
    """The new fields, the dropped ones, and a sentence for each change of cardinality."""
    seen = {each.name.casefold(): each for each, _ in frequencies(notes)}
    dropped, changes = [], []
    for field in (*schema.fields, *schema.front_matter) if notes else ():
        count = sum(field.name.casefold() in note.uses for note in notes)
        used = seen.pop(field.name.casefold(), None)
        if (share := count / len(notes)) < DROPPED_SHARE:
            origin: Origin = "relation" if field.is_reference else "observation"
            origin = origin if field in schema.fields else "property"
            unused = Frequency(
                name=field.name, source=origin, count=count, total=len(notes), percentage=share
            )
            where = {"declared_in": f"the schema of {schema.entity}"}
            dropped.append((used or unused).model_copy(update=where))
        if used and used.is_array != field.is_array and field.type not in ("enum", "array"):
            declared, usual = ("an array", "one") if field.is_array else ("single", "several")
            changes.append(f"{field.name}: declared {declared}, but usually has {usual}")
    return [each for each in seen.values() if each.percentage >= OPTIONAL_SHARE], dropped, changes
