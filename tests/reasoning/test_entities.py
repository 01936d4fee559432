import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recurgent.tools import ToolError, call

NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch, no_model):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


def store(id, content="Plain.", **more):
    entity = {"entity_id": id, "label": id.title(), "type": "Concept", "content": content}
    return call("store-entity", entity | more)


def relate(first, second, id="r", **more):
    link = {"relationship_id": id, "from_id": first, "to_id": second, "type": "CAUSES"}
    return call("create-relationship", link | {"strength": 0.8, "confidence": 0.9} | more)


def found(query, **more):
    reply = call("search-knowledge-graph", {"query": query, "search_type": "hybrid"} | more)
    return [each["id"] for each in reply["results"]]


def relations(permalink):
    [result] = call("build_context", {"url": f"memory://{permalink}"})["results"]
    related = result["related_results"]
    return [(r["relation_type"], r["to_permalink"]) for r in related if r["type"] == "relation"]


def test_an_entity_is_a_note_and_a_relationship_is_its_relation():
    stored = store("frost", "Water freezes in clay.", description="Cold", metadata={"below": 0})
    store("cracks")
    relate("frost", "cracks", source="a [kiln] log")
    note = call("read_note", {"identifier": "Frost"})
    assert "Water freezes in clay." in note["content"] and "strength: 0.8" in note["content"]
    assert relations(stored["permalink"]) == [("CAUSES", "entities/cracks")]
    first, _ = call("search-knowledge-graph", {"query": "freezing"})["results"]
    assert (first["type"], first["description"], first["metadata"]) == (
        "Concept",
        "Cold",
        {"below": 0},
    )


def test_storing_again_keeps_relations_and_added_text_even_after_a_move(notes):
    store("frost", "Old words.", description="Cold")
    store("cracks")
    relate("frost", "cracks")
    relate("cracks", "frost", "back", type="RELATES_TO")
    path, moved = notes / "entities" / "Frost.md", notes / "Winter.md"
    moved.write_bytes((path.read_text() + "\nMy own remark.\n").replace("\n", "\r\n").encode())
    path.unlink()
    again = store("frost", "New words.", label="Hoar frost")
    text = moved.read_bytes().decode()
    assert again["updated"] and not path.exists()
    assert "Old" not in text and text.count("\n") == text.count("\r\n")
    assert all(part in text for part in ("New words.", "My own remark.", "Hoar frost", "Cold"))
    assert len(relations(again["permalink"])) == 2


def test_entities_with_one_label_stay_apart():
    ids = ["a", "A", "007", "7", "../up", "true"]
    assert len({store(id, "Glaze.", label="Same")["permalink"] for id in ids}) == len(ids)
    assert all(store(id, "Glaze.")["updated"] for id in ids)
    assert sorted(found("glaze")) == sorted(ids)


def test_a_search_finds_ordinary_notes_and_follows_relations_as_far_as_asked():
    call("write_note", {"title": "Kiln Log", "content": "Fired to cone six.", "directory": "logs"})
    store("heat"), store("melting")
    relate("Kiln Log", "heat", "first")
    relate("melting", "heat", "second")
    assert found("cone", search_type="semantic") == ["logs/kiln-log"]
    assert found("cone") == found("cone", max_hops=2, limit=2) == ["logs/kiln-log", "heat"]
    assert found("cone", max_hops=2) == ["logs/kiln-log", "heat", "melting"]


def test_a_relationship_needs_both_ends_and_its_id_replaces_it():
    store("a"), store("b")
    with pytest.raises(ToolError) as raised:
        relate("a", "nothing")
    assert raised.value.code == "ENTITY_NOT_FOUND"
    relate("a", "b")
    relate("a", "b", type="ENABLES")
    assert relations("entities/a") == [("ENABLES", "entities/b")]
    with pytest.raises(ToolError, match="Another entity"):
        relate("b", "a")


PIECES = ["```", "~~~", "\n", "\r", "<!--", "<!-- /content -->", "<pre>", "---", "]]", "(", "#x"]
AWKWARD = st.lists(st.sampled_from([*PIECES, "a: b", " ", "\\1", "é"]), max_size=8).map("".join)


@settings(max_examples=40)
@given(AWKWARD, AWKWARD)
def test_no_text_breaks_a_relation_or_outlives_its_replacement(first, second):
    id, other = f"e{next(NUMBERS)}", f"t{next(NUMBERS)}"
    permalink = store(id, f"{first}\nstale", label=f"L {second}")["permalink"]
    store(other)
    relate(id, other, f"{id}{first}"[:100], source=second, metadata={"k": [first]})
    assert relations(permalink) == [("CAUSES", f"entities/{other}")]
    store(id, f"{second}\nfresh", description=first)
    assert relations(permalink) == [("CAUSES", f"entities/{other}")]
    assert "stale" not in call("read_note", {"identifier": permalink})["content"]
