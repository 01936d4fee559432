import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory.notes import picoschema, schemas

POT = """\
---
title: Pot Schema
type: schema
entity: ClayPot
schema:
  clay: string, the body used
  size?(enum): "[small, large], how big"
  cone?(enum, the firing): [6, 10]
  glaze?(array): string
  fired_in?: Kiln
settings:
  validation: {mode}
  frontmatter:
    status?(enum): [wet, fired]
---
"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    (tmp_path / "notes").mkdir()

    def save(name, *lines, front="type: clay_pot", text=None, encoding="utf-8"):
        text = text or f"---\n{front}\n---\n" + "".join(f"- {line}\n" for line in lines)
        (tmp_path / "notes" / f"{name}.md").write_bytes(text.encode(encoding))

    return save


def statuses(result):
    return {field["field_name"]: field["status"] for field in result["field_results"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_note_that_fits(save, encoding):
    save("schema", text=POT.format(mode="strict").replace("\n", "\r\n"), encoding=encoding)
    save("Jug", "[clay] red", "[cone] 6", "[mood] calm", "fired_in [[Big]]", "like [[Cup]]")
    reply = tools.call("schema_validate", {"noteType": "ClayPot"})
    [result] = reply["results"]
    assert (reply["valid_count"], reply["entity_type"], result["valid"]) == (1, "ClayPot", True)
    assert [name for name, status in statuses(result).items() if status == "present"] == [
        *("clay", "cone", "fired_in")
    ]
    assert (result["unmatched_observations"], result["unmatched_relations"]) == (
        {"mood": 1},
        ["like"],
    )


@pytest.mark.parametrize(("mode", "warnings", "errors"), [("warn", 3, 0), ("error", 0, 3)])
def test_faults_are_warnings_unless_the_schema_is_strict(save, mode, warnings, errors):
    save("schema", text=POT.format(mode=mode))
    save("Jug", "[size] Small", front="type: clay-pot\nclay:\nstatus: lost")
    reply = tools.call("schema_validate", {"identifier": "Jug"})
    assert (reply["warning_count"], reply["error_count"]) == (warnings, errors)
    assert reply["results"][0]["passed"] is (not errors)
    expected = {"clay": "missing", "size": "enum_mismatch", "status": "enum_mismatch"}
    assert expected.items() <= statuses(reply["results"][0]).items()


def test_a_notes_own_schema_comes_first_and_a_broken_one_stops_no_other(save):
    save("schema", text=POT.format(mode="warn"))
    save("broken", front="type: schema\nentity: Tile\nschema:\n  size(enum):")
    save("Own", "[lid] yes", front="type: clay_pot\nschema:\n  lid: boolean")
    save("Named", front="schema: Pot Schema")
    save("Tile", front="type: tile")
    save("Free", front="type: note")
    reply = tools.call("schema_validate", {})
    firsts = {r["identifier"]: r["field_results"][0]["field_name"] for r in reply["results"]}
    assert firsts == {"Own": "lid", "Named": "clay"}
    assert "broken.md" in reply["error"] and "enum" in reply["error"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("schema_validate", {}),
        ("schema_validate", {"note_type": "cup"}),
        ("schema_validate", {"note_type": "clay_pot"}),
        ("schema_validate", {"identifier": "Jugg"}),
        ("schema_diff", {"note_type": "clay_pot"}),
    ],
)
def test_nothing_to_check_is_said(save, name, arguments):
    save("Jug", "[clay] red")
    assert tools.call(name, arguments)["error"]


@pytest.fixture
def typed_notes(save):
    save("Big", front="type: kiln")
    for n in range(20):
        lines = [f"[clay] mix {n}", "[clay] grog"] * (n < 19) + ["fired_in [[Big]]"] * (n < 10)
        save(f"Pot {n}", *lines, *["[lid] yes"] * (n < 5), *["[size] small"] * (n < 1))


def test_a_schema_is_inferred_from_use(typed_notes):
    reply = tools.call("schema_infer", {"noteType": "clay_pot"})
    suggested = {"clay(array)": "string", "fired_in?": "Kiln", "lid?": "string"}
    assert (reply["suggested_schema"], reply["excluded"]) == (suggested, ["size"])
    clay = reply["field_frequencies"][0]
    assert (clay["percentage"], len(clay["sample_values"])) == (0.95, 5)
    reply = tools.call("schema_infer", {"note_type": "clay_pot", "threshold": 0.5})
    assert (reply["suggested_required"], reply["suggested_optional"]) == (["clay"], ["fired_in"])
    assert tools.call("schema_infer", {"note_type": "cup"})["field_frequencies"] == []


def test_drift_is_found(save, typed_notes):
    save("schema", text=POT.format(mode="warn"))
    reply = tools.call("schema_diff", {"noteType": "clay_pot"})
    assert [field["name"] for field in reply["new_fields"]] == ["lid"]
    dropped = {field["name"]: field["declared_in"] for field in reply["dropped_fields"]}
    assert dropped == dict.fromkeys(["size", "cone", "glaze", "status"], "the schema of ClayPot")
    assert [change.partition(":")[0] for change in reply["cardinality_changes"]] == ["clay"]


names = st.from_regex(r"[a-z][a-z_ ]{0,8}[a-z]", fullmatch=True)
values = st.recursive(
    st.none() | st.integers() | st.text("aK[], "),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("a?(),"), inner),
    max_leaves=5,
)


@given(names, st.sampled_from(["string", "any", "Kiln"]), st.booleans(), st.booleans())
def test_a_suggested_field_reads_back(name, kind, required, is_array):
    field = picoschema.Field(name, kind, required, is_array)
    assert picoschema.parse({"schema": dict([field.declaration()])}, "x").fields == (field,)


@given(st.sampled_from(["a", "a?(enum)", "a(array, b)", "(", ""]), values, values)
def test_anything_is_read_or_refused_with_a_reason(key, value, settings):
    with contextlib.suppress(ValueError):
        [field] = picoschema.parse({"schema": {key: value}, "settings": settings}, "x").fields
        assert field.name == "a" and bool(field.choices) == ("enum" in key)


def faults(save, declared, *lines, front=""):
    save("schema", front=f"type: schema\nentity: pot\nsettings: {{validation: strict}}\n{declared}")
    save("Jug", *lines, front=f"type: pot\n{front}")
    [result] = tools.call("schema_validate", {"identifier": "Jug"})["results"]
    assert result["valid"] is (not result["errors"])
    return result["errors"]


SCALAR_VALUES = {
    "integer": (
        ["12", "-3", "+3", "007", "1,200", "1 200", "1.200.000", "1,20,000", "12.0"],
        ["banana", "1.5", "1.250", "7,5", "12 kg", "true", "1,2,3"],
    ),
    "number": (["12", "1.10", "3,5", ".5", "1,200.50", "1.200,50", "1e3"], ["nan", "1.2.3", "x"]),
    "boolean": (["true", "False", "yes", "No", "off"], ["maybe", "2"]),
    "string": (["banana", "12", "true"], []),
}


@pytest.mark.parametrize("kind", SCALAR_VALUES)
@pytest.mark.parametrize("place", ["observation", "property"])
def test_scalars_are_read_as_people_write_them(save, kind, place):
    good, bad = SCALAR_VALUES[kind]
    save("schema", front=f"type: schema\nentity: pot\nschema:\n  weight: {kind}")
    for n, value in enumerate([*good, *bad]):
        lines = [f"[weight] {value} #studio (dry)"] * (place == "observation")
        save(f"{n:02}", *lines, front="type: pot" + f"\nWeight: {value}" * (not lines))
    results = tools.call("schema_validate", {"note_type": "pot"})["results"]
    expected = ["present"] * len(good) + ["type_mismatch"] * len(bad)
    assert [statuses(each)["weight"] for each in results] == expected


@pytest.mark.parametrize(
    ("field", "lines", "front", "fault"),
    [
        ("weight: integer", ["[weight] banana"], "", "weight is 'banana', not of the type integer"),
        ("weight: integer", ["[weight] 2"], "weight: banana", "banana"),
        ("weight: integer", ["[weight] 2"], "weight: 2", None),
        ("weight: integer", ["[weight] 2", "[weight] 3"], "", "has 2 values"),
        ("cones(array): integer", ["[cones] 6, 10"], "cones: [6, 10]", None),
        ("cones(array): integer", [], "cones: [6, ten]", "'ten'"),
        ("clay: string", [], "clay: {a: 1}", "string"),
        ("size: {height: number}", [], "size: {height: 2.5}", None),
        ("size: {height: number}", [], "size: {height: tall}", "size.height is 'tall'"),
        ("size: {height: number}", [], "size: {width: 2}", "Missing required field: size.height"),
        ("size: {height: number}", [], "size: big", "a mapping"),
        ("lid(enum): [true, false]", [], "lid: true", None),
        ("type(enum): [jug]", ["[type] jug #new"], "", None),
        ("fired_in: Kiln", ["fired_in [[Big]]"], "", None),
        ("fired_in: Kiln", ["fired_in [[Unwritten]]"], "", None),
        ("fired_in: Oven", ["fired_in [[Big]]"], "", "the type kiln, not Oven"),
        ("fired_in: Kiln", [], 'fired_in: "[[Big]]"', None),
        ("fired_in: Kiln", [], "fired_in: Big", "a [[link]]"),
        ("people: array, as the plugin writes", [], "people: [a, b]", None),
    ],
)
def test_counts_items_parts_and_targets_are_checked(save, field, lines, front, fault):
    save("Big", front="type: kiln")
    found = faults(save, f"schema:\n  {field}", *lines, front=front)
    assert [fault in each for each in found] == [True] * bool(fault)


def test_the_types_of_front_matter_fields_are_checked(save):
    declared = "type: schema\nentity: pot\nschema: {}\nsettings:\n  frontmatter: {weight: integer}"
    save("schema", front=declared)
    save("Jug", front="type: pot\nweight: banana")
    assert tools.call("schema_validate", {})["warning_count"] == 1


def test_properties_are_inferred_and_drift(save):
    save("schema", front="type: schema\nentity: Books\nschema: {author: Note, year: integer}")
    for n in range(2):
        front = f'type:\n- "[[Books]]"\nauthor: "[[Mara Lind]]"\nyear: 199{n}\nrating: {n}.5\n'
        save(f"Book {n}", "author [[Mara Lind]]", front=f"{front}genre: [sea]\nread: true\nisbn:")
    reply = tools.call("schema_infer", {"note_type": "books"})
    assert reply["suggested_schema"] == {
        "author": "Note",
        "year": "integer",
        "rating": "number",
        "genre(array)": "string",
        "read": "boolean",
    }
    assert [each["count"] for each in reply["field_frequencies"]] == [2] * 5
    reply = tools.call("schema_diff", {"note_type": "books"})
    assert [each["name"] for each in reply["new_fields"]] == ["genre", "rating", "read"]
    assert reply["dropped_fields"] == reply["cardinality_changes"] == []


keys = st.sampled_from(["a", "A", "b", "b.c", "tags", "why?"])
scalars = st.sampled_from([None, "", 1, 2.5, True, "x", "[[X]]", "by [[X]]", {"c": 1}, [1]])
texts = st.dictionaries(keys, st.lists(st.sampled_from(["1", "x"]), min_size=1, max_size=2))
facts = st.builds(
    schemas.Facts,
    st.just("note"),
    st.dictionaries(keys, scalars | st.lists(scalars, max_size=2)),
    texts,
    texts,
    st.dictionaries(keys, st.lists(st.sampled_from(["kiln", "pot", "窯", "[[A]], [[B]]"]))),
)


@given(st.lists(facts, max_size=3))
def test_a_suggested_schema_has_types_that_its_notes_meet(notes):
    declared = dict(field.declaration() for _, field in schemas.frequencies(notes))
    schema = picoschema.parse({"schema": declared}, "pot")
    faults = [fault for note in notes for fault in schemas.validate(note, schema).warnings]
    assert all("(array)" in fault for fault in faults)  # A few notes may repeat a single field.
    assert schemas.drift(notes, schema) == ([], [], [])
