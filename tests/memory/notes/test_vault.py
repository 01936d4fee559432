"""Notes as Obsidian and Basic Memory leave them."""

import pytest

from recurgent import UsageError
from recurgent.memory import notes
from recurgent.tools import ToolError
from recurgent.tools.groups import Catalog


def relations(url):
    [found] = notes.build_context(url).results
    related = [each for each in found.related_results if each.type == "relation"]
    return [(each.from_entity, each.to_permalink or each.to_entity) for each in related]


def titles(query, **options):
    return [hit.title for hit in notes.search_notes(query, **options).results]


@pytest.mark.parametrize(
    "front",
    ["aliases:\n  - Ada\n  - AC/DC", "aliases: [AC/DC, Ada, null]", "alias: Ada, AC/DC"],
)
def test_an_alias_names_its_note_in_links_reads_edits_and_searches(save, front):
    file = save("People/Lovelace.md", f"---\n{front}\n---\nWrote note G.\n")
    save("Babbage.md", "Knew [[ada#Life|her]].")
    assert relations("Babbage") == relations("Lovelace") == [("Babbage", "people/lovelace")]
    assert notes.read_note("ac/dc").title == "Lovelace"
    assert titles("ada", search_type="title") == ["Lovelace"]
    assert not notes.edit_note("Ada", "append", "More.").fileCreated
    assert file.read_text().endswith("More.\n")


def test_an_alias_yields_to_a_real_name_and_may_be_ambiguous_or_withdrawn(save):
    save("One.md", "---\naliases: [Ada, Countess, 'King, A.']\n---\n")
    save("Two.md", "---\naliases: [Countess]\n---\n")
    save("Languages/ada.md", "A language.")
    assert notes.read_note("Ada").content == "A language."
    assert (notes.read_note("King, A.").title, notes.read_note("King").title) == ("One", None)
    with pytest.raises(ToolError, match="names 2 notes"):
        notes.delete_note("Countess")
    notes.edit_note("One", "append", "", metadata={"aliases": []})
    assert notes.read_note("Countess").title == "Two"


def test_a_file_s_name_finds_a_note_that_has_another_title(save):
    save("A/README.md", "a")
    save("B/README.md", "---\ntitle: Beta\n---\n")
    save("B/Loom.md", "---\ntitle: Weaving\n---\nSee [[README]].\n")
    assert relations("Loom") == [("Weaving", "b/readme")]
    assert notes.edit_note("Loom", "append", "More.").file_path == "B/Loom.md"


def test_attachments_and_links_to_headings_do_not_crowd_out_notes(save):
    images = "".join(f"![[Pasted image {n}.PNG|300]]\n" for n in range(12))
    links = "![[a.pdf#page=3]] [[Mill#Top]] ![[Mill#^b]] [[Node.js]]\n\n- datasheet [[b.pdf]]"
    save("Ada.md", images + links)
    save("Mill.md", "# Top")
    assert [to for _, to in relations("Ada")] == ["mill", "Node.js", "b.pdf"]


def test_a_hash_in_a_name_is_not_taken_for_a_heading(save):
    save("C.md", "# Top")
    save("Issue.md", "A template.")
    assert notes.read_note("C# basics").error and notes.read_note("Issue #12").error
    assert notes.edit_note("Issue #12", "append", "New.").fileCreated
    with pytest.raises(ToolError, match="give a `section`"):
        notes.edit_note("C#Top", "append", "More.")


def test_names_that_differ_in_case_alone_are_one_name(save):
    file = save("People/Old Friends/Ada.md", "First.")
    assert notes.write_note("ada", "Second.", "people/old friends/").action == "conflict"
    assert notes.write_note("Bob", "", "people/New").file_path == "People/New/Bob.md"
    assert notes.move_note("Bob", "people").destination == "People/Bob.md"
    assert notes.move_note("Bob", destination_path="People/bob.md").moved
    assert file.read_text() == "First."


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("kiln tag:a tag:b", "ab"),
        ("tag:a OR tag:b", "a ab b"),
        ("(tag:a OR tag:b) AND kiln", "a ab b"),
        ("kiln NOT tag:a", "b none"),
        ("tag:b AND NOT tag:a", "b"),
        ("NOT (tag:a OR tag:b)", "none"),
    ],
)
def test_operators_apply_to_tags(save, query, found):
    for title, tags in {"a": "a", "b": "b", "ab": "a, b", "none": ""}.items():
        save(f"{title}.md", f"---\ntags: [{tags}]\n---\nkiln")
    assert sorted(titles(query)) == found.split()


def test_relations_match_by_path_where_permalinks_begin_with_another_project(save):
    save("studio/Kiln.md", "---\npermalink: art/studio/kiln\n---\n- part_of [[Studio]]")
    for start in ("studio/kiln", "art/studio/kiln", "*/kiln"):
        assert relations(f"memory://{start}/part-of/*") == [("Kiln", "Studio")]


def test_the_tools_are_functions_too(save):
    assert {*notes.__all__, "recall"} == {*Catalog(["notes"])}
    save("Jug.md", "---\ntype: pot\n---\n- [clay] red")
    assert notes.schema_infer("pot").suggested_required == ["clay"]


def test_a_search_says_when_the_vault_is_not_there(save, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "mistyped"))
    assert titles("kiln") == []
    assert "mistyped is not a folder" in capsys.readouterr().err


CODE_PAGES = [
    ("cp1251", "# Печь\r\n\r\n- Обжиг назначен на пятницу.\r\n", "пятницу", "Глазурь готова."),
    ("gbk", "# 窑炉\r\n\r\n我们星期五烧制陶瓷。\r\n", "陶瓷", "釉料准备好了。"),
    ("shift_jis", "# 窯\r\n\r\n金曜日に陶器を焼きます。\r\n", "陶器", "釉薬ができました。"),
]


@pytest.mark.parametrize(("encoding", "text", "word", "more"), CODE_PAGES)
def test_a_note_in_a_code_page_is_found_and_stays_in_it(save, encoding, text, word, more):
    file = save("Kiln.md", text.encode(encoding))
    assert titles(word) == ["Kiln"]
    notes.edit_note("Kiln", "append", more)
    assert file.read_bytes() == f"{text}{more}\r\n".encode(encoding)
    assert titles(more) == ["Kiln"]


@pytest.mark.parametrize(("encoding", "text"), [each[:2] for each in CODE_PAGES])
def test_text_that_a_note_s_code_page_cannot_hold_is_refused(save, encoding, text):
    file = save("Kiln.md", text.encode(encoding))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        notes.edit_note("Kiln", "append", "🔥")
    assert file.read_bytes() == text.encode(encoding)
