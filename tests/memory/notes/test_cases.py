"""Faults that people report against note stores, and files as other editors save them."""

import codecs
import shutil
import unicodedata

import pytest

from recurgent.memory import notes
from recurgent.tools import ToolError

KILN = b"\xef\xbb\xbf---\r\ntitle: Kiln Log\r\ntype: log\r\n---\r\n\r\n- [temp] cone six\r\n"


def observed(name):
    return [(it.category, it.content) for it in notes.build_context(name).results[0].observations]


def found(query):
    return [hit.file_path for hit in notes.search_notes(query).results]


def test_dates_and_numbers_stay_as_written(save):
    keys = "title: 2031-03-09\ntags: [2031, true]\ndue: 2031-04-01\nstart: 10:30\nversion: 1.10"
    file = save("day.md", text := f"---\n{keys}\nlit: no\n---\nbody\n")
    note = notes.read_note("2031-03-09")
    assert note.title == "2031-03-09"
    values = [note.frontmatter[key] for key in ("due", "start", "version", "lit")]
    assert values == ["2031-04-01", "10:30", "1.10", "no"]
    assert notes.search_notes(tags=["2031", "true"]).total == 1
    notes.edit_note("day", "append", "more")
    assert file.read_text() == f"{text}more\n"


def test_a_byte_order_mark_and_crlf_are_read_through_and_kept(save):
    file = save("bom.md", KILN)
    assert notes.read_note("bom").frontmatter == {"title": "Kiln Log", "type": "log"}
    assert observed("Kiln Log") == [("temp", "cone six")]
    notes.edit_note("Kiln Log", "append", "- [temp] cone ten")
    assert observed("Kiln Log") == [("temp", "cone six"), ("temp", "cone ten")]
    assert file.read_bytes() == KILN + b"- [temp] cone ten\r\n"


def test_invalid_yaml_is_searched_and_left_alone(save):
    file = save("plan.md", text := "---\ntitle: Plan: phase two\nowner: ops\n---\nWalrus budget.\n")
    save("other.md", "Seal budget.")
    assert (found("Walrus"), found("Seal")) == (["plan.md"], ["other.md"])
    with pytest.raises(Exception, match="front matter"):
        notes.edit_note("plan", "append", "x", metadata={"status": "done"})
    assert file.read_text() == text


def test_unspaced_text_and_punctuation_are_found(save):
    save("cjk.md", "明天下午检查仓库温度记录\n\n倉庫のおんどを確認する\n\n창고에서 온도를 확인")
    save(
        "p.md", "The pump-7 valve doesn't seal. Flow in L/min, see v2.4, status: open, C++ driver."
    )
    for query in ("仓库", "温度记录", "おんど", "온도"):
        assert found(query) == ["cjk.md"], query
    queries = "pump-7 AND valve|doesn't|L/min|v2.4|status: open|C++|valve \"seal|(valve|valve OR"
    for query in queries.split("|"):
        assert found(query) == ["p.md"], query


def test_links_callouts_and_time_codes_are_not_observations(save):
    save(
        "a.md",
        "[Glaze chart](https://example.com/g) lists the mixes.\n\n[[Kiln Log]] has the firings.\n\n"
        "> [!warning] Hot shelf\n\n- [00:01:05] door opened\n- [rule] vent before firing\n\n"
        "```\n- [code] [[No]]\n```\n`[[No]]` \\[[No]]\n",
    )
    assert observed("a") == [("rule", "vent before firing")]
    [link] = notes.build_context("a").results[0].related_results
    assert (link.relation_type, link.to_entity) == ("links_to", "Kiln Log")


def test_checkboxes_are_not_observations(save):
    boxes = "".join(f"- [{mark}] task\n- [{mark}] sweep #studio\n" for mark in " xX/>")
    save("a.md", f"{boxes}- [fact] glaze needs a day to dry")
    assert observed("a") == [("fact", "glaze needs a day to dry")]


def test_colliding_permalinks_are_numbered_the_same_after_reindexing(save, home):
    for name, text in {"Tide Table": "alpha", "tide-table": "beta", "tide_table": "gamma"}.items():
        save(f"{name}.md", text)
    for _ in range(2):
        read = [notes.read_note(f"tide-table{end}").content for end in ("", "-1", "-2")]
        assert read == ["alpha", "beta", "gamma"]
        shutil.rmtree(home / "indexes")


def test_sections_are_replaced_exactly_or_not_at_all(save):
    file = save("t.md", text := "# T\n\n## Open #now\nold\n\n## Done\nd")
    with pytest.raises(ToolError, match="No heading"):
        notes.edit_note("t", "replace_section", "new", section="## Open")
    assert file.read_text() == text
    notes.edit_note("t", "replace_section", "## Open #now\nnew", section="## Open #now")
    notes.edit_note("t", "append", "---\nmore")
    assert file.read_text() == "# T\n\n## Open #now\nnew\n\n## Done\nd\n\n---\nmore"


def test_a_mistyped_name_changes_no_other_note(save):
    file, other = save("bom.md", KILN), save("C++.md", "plus")
    with pytest.raises(ToolError, match="not found"):
        notes.edit_note("Kiln Logg", "find_replace", "ten", find_text="six")
    assert not notes.move_note("Kiln Logg", "elsewhere").moved
    assert not notes.delete_note("Kiln Logg").deleted
    assert notes.edit_note("Kiln Logg", "append", "x").fileCreated
    assert notes.edit_note("C#", "append", "x").fileCreated
    assert (file.read_bytes(), other.read_text()) == (KILN, "plus")


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "unmarked utf-16": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_other_editors_files_read_clean_and_keep_their_bytes(save, way):
    text = "---\ntitle: Café\n# why\nstatus: wet # é\n---\n\n- [dish] crème brûlée\n- [é] thé\n"
    file = save(unicodedata.normalize("NFD", "Café.MD"), SAVED_AS[way](text))
    assert notes.read_note("Café", include_frontmatter=True).content == text
    assert observed("cafe") == [("dish", "crème brûlée"), ("é", "thé")]
    assert notes.search_notes("brûlée").total == 1
    assert notes.write_note("Café", "again").action == "conflict"
    notes.edit_note(
        "Café", "find_replace", "tart\nx", find_text="brûlée", metadata={"status": "dry"}
    )
    assert file.read_bytes() == SAVED_AS[way](
        text.replace("brûlée", "tart\nx").replace("wet", "dry")
    )


def test_a_file_becomes_utf_8_only_when_its_encoding_cannot_hold_the_edit(save):
    file = save("a.md", "é\n".encode("cp1252"))
    notes.edit_note("a", "append", "仓库")
    assert file.read_bytes() == "é\n仓库\n".encode()
