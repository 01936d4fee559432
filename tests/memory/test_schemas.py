import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory.notes import picoschema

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
    save("Jug", "[size] Small", front="type: clay-pot\nclay: red\nstatus: lost")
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
    assert [field["name"] for field in reply["dropped_fields"]] == ["size", "cone", "glaze"]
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
