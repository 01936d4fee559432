"""Links, tags, properties and folders are read as Obsidian reads them, or a line is named."""

import cProfile
import os
import pstats
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import UsageError
from recurgent.memory import notes
from recurgent.memory.notes import frontmatter, links, markdown


def tagged(*tags):
    return sorted(hit.title for hit in notes.search_notes(tags=[*tags]).results)


@pytest.mark.parametrize(
    ("front", "relations"),
    [
        ('author: "[[Mara Lind]]"', [("author", "mara-lind")]),
        ("author: [[Mara Lind]]", [("author", "mara-lind")]),
        ("author: '[[Mara\n  Lind|her]]'", [("author", "mara-lind")]),
        ('author: "[[Mara\\x20Lind#Life]]"', [("author", "mara-lind")]),
        ('by:\n  - "[[Mara Lind]]"\n  - [[Nobody]]', [("by", "mara-lind"), ("by", "Nobody")]),
        ('by: ["[[Mara Lind]]", "[[Nobody]]"]', [("by", "mara-lind"), ("by", "Nobody")]),
        ('é: é\nbook:\n\tby: "é [her](Mara%20Lind.md)"', [("book.by", "mara-lind")]),
        ("grid: [[1, 2]]\n# see [[Mara Lind]]", []),
    ],
)
def test_a_link_in_a_property_is_a_relation_typed_by_its_key(save, links_of, front, relations):
    save("Mara Lind.md", "")
    save("Book.md", f"---\n{front}\n---\n")
    assert links_of("Book") == relations


@pytest.mark.parametrize(
    "link",
    [
        "[the plan](sub/Plan%20B.md)",
        "[the plan](<sub/Plan B.md> 'Its title')",
        "![](./sub/Plan%20B.md#Costs)",
        "[the plan](Plan%20B)",
        "[[Plan B|see [1]]]",
        '> [b]: Plan%20B "Plan B"',
        '<a class="b" href="sub/Plan%20B.md">the plan</a>',
        "## Tasks\n\t- see [[Plan B]]",
        "[the plan](/sub/Plan%20B.md)",
        "[the plan][b]\n\n[b]: sub/Plan%20B.md",
        "<details>\n[[plan b]]\n</details>",
        "".join("  " * depth + "- deeper\n" for depth in range(15)) + "  " * 15 + "- [[Plan B]]",
    ],
)
def test_every_form_of_link_is_a_relation(save, links_of, link):
    save("sub/Plan B.md", "")
    others = "[a](https://example.com/a.md) [b](#top) [c](c.py) [d](mailto:d) `[e](e.md)` [f](sub/)"
    save("Index.md", f"{link}\n\n{others} $$[[g]]$$\n\n<!-- [[h]] -->\n")
    assert links_of("Index") == [("links_to", "sub/plan-b")]
    assert notes.build_context("Plan B").results[0].related_results[0].from_entity == "Index"


def test_a_link_names_a_file_before_a_title_and_follows_its_path(save, links_of):
    save("Other.md", "---\ntitle: Plan\n---\n")
    for path in ("a/Plan.md", "a/b/Log.md", "Log.md", "c/b/Log.md"):
        save(path, "")
    save("c/Index.md", "[[Plan]] [[../Log]] [[b/Log]] [[a/b/Log.md]] [[/Log#Top]] [[../Nothing]]")
    leads = ["a/plan", "log", "c/b/log", "a/b/log", "../Nothing"]
    assert [to for _, to in links_of("c/Index")] == leads


def test_inline_and_nested_tags_are_tags(save):
    save("Roses.md", "Prune #Garden/roses, then **#rest**.\n\n> - [ ] #сад/розы。")
    save("None.md", "`#garden` [[a #garden]] [b](#garden) c#garden #12 #gardening\n\n    #garden")
    save("Html.md", '<b style="color: #garden">Text</b>')
    assert tagged("garden") == tagged("garden/roses", "rest") == tagged("сад/розы") == ["Roses"]
    assert [hit.title for hit in notes.search_notes("tag:garden/roses").results] == ["Roses"]
    assert tagged("roses") == tagged("12") == []


@pytest.mark.parametrize(
    "front",
    [
        "Tags: [studio, firing]",
        "tag: studio, firing",
        "tags: #studio #firing",
        "tags: studio #firing # a comment",
        "tags: [#studio, #firing]",
        "tags: studio firing",
        'tags: "#studio #firing"',
        "tags:\n\t- studio\n\t- firing",
        "TAGS:\n- #studio/back\n- #firing",
        "tags:\xa0[studio, firing]",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tags_are_read_as_people_type_them(save, front, newline):
    text = f"---\n{front}\nstatus: wet #1\n---\n".replace("\n", newline)
    file = save("Kiln.md", text)
    assert tagged("studio", "firing") == ["Kiln"] and tagged("comment") == []
    notes.edit_note("Kiln", "append", "", metadata={"status": "dry"})
    assert file.read_bytes() == text.replace("wet", "dry").encode()


def test_known_keys_are_read_and_set_in_any_case(save):
    file = save("a.md", "---\nTitle: Kiln\nType: Task\nAliases: [Oven]\nTags: [old]\n---\n")
    assert notes.read_note("Oven").title == "Kiln"
    assert notes.search_notes(note_types=["task"]).total == 1
    notes.edit_note("a", "append", "", metadata={"tags": ["new"]})
    assert "Tags:\n- new\n" in file.read_text() and "old" not in file.read_text()


def test_a_footnote_is_no_observation(save):
    save("a.md", "- [^1] See the appendix\n- [fact] It holds.[^2]\n\n[^2]: Or not.")
    assert [it.category for it in notes.build_context("a").results[0].observations] == ["fact"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("---\ntags: [a]\ntitle: Kiln: log\n---\n", "line 3, `title: Kiln: log`"),
        ('\n---\ntitle: "Kiln\ntags: [a]\nb: c\n---\n', 'line 3, `title: "Kiln`'),
        ("---\ntags: [a\nb: c\n---\n", "line 2, `tags: [a`"),
        ("---\nb: c\ntags:a\nd: e\n---\n", "line 3, `tags:a`"),
        ("---\ntags: [a]\nb: c\ntags: [d]\n---\n", "line 4, `tags: [d]`"),
        ("---\ntags: [a]\n--\nText", "line 1, `---`, the front matter has no closing"),
        ("crème brûlée à é\nb".encode() + b"\xff", "Line 2 is in an unknown encoding"),
    ],
)
def test_what_cannot_be_read_is_named_by_its_line(save, command, content, named):
    file = save("Kiln.md", content)
    assert named in notes.read_note("Kiln").warning
    assert named in command("status") and named in command("read", "Kiln")
    file.write_text("---\ntags: [a]\n---\n")
    assert notes.read_note("Kiln").warning is None and "problem" not in command("status")


def test_only_a_tool_s_folders_are_skipped_and_status_lists_them(save, vault, command):
    ordinary = ["build", "env", "dist", "venv", "Projects/build", "private", "Projects"]
    skipped = ["node_modules", "code/env", "code/target", ".obsidian", "drafts"]
    for folder in ordinary + skipped:
        save(f"{folder}/a.md", "walrus")
    save(".gitignore", "private/")
    save(".recurgentignore", "drafts/")
    save("code/env/pyvenv.cfg", "")
    save("code/target/CACHEDIR.TAG", "")
    os.truncate(save("Huge.md", ""), 9 * 2**20)
    (vault / "Link.md").symlink_to("env/a.md")
    found = notes.search_notes("walrus").results
    assert {hit.file_path for hit in found} == {f"{folder}/a.md" for folder in ordinary}
    status = command("status")
    assert all(f"skipped: {folder}/ (" in status for folder in skipped)
    assert "Huge.md (over 8 MiB)" in status and "Link.md (a symbolic link)" in status
    with pytest.raises(UsageError, match="8 MiB"):
        notes.write_note("Huge", "")
    assert notes.write_note("b", "", "build").action == "created"
    with pytest.raises(UsageError, match="never be found"):
        notes.write_note("b", "", "code/env/lib")


def test_a_cut_list_gives_its_total_and_the_way_to_the_rest(save):
    save("Hub.md", "".join(f"- [[Note {n}]]\n" for n in range(39)) + "word " * 1000)
    save("Back.md", "[[Hub]]")
    page = notes.build_context("Hub")
    [cut] = page.results
    assert (len(cut.related_results), cut.total_relations) == (10, 40)
    assert page.metadata["total_relations"] == 40
    assert "max_related=40" in cut.more and "read_note" in cut.more
    [whole] = notes.build_context("Hub", max_related=40).results
    assert len(whole.related_results) == 41 and "max_related" not in whole.more
    recent = notes.recent_activity(page_size=1)
    assert (recent.total, recent.has_more) == (2, True)


@pytest.mark.posix("way to delete an open file")
def test_one_permalink_in_many_notes_costs_in_proportion(save, home):
    calls = []
    for count in (1, 40, 400):  # The first round loads the modules.
        for number in range(count):
            save(f"{number}.md", "---\npermalink: same\n---\n")
        shutil.rmtree(home / "indexes", ignore_errors=True)
        with cProfile.Profile() as profile:
            found = notes.search_notes(page_size=1000).results
        calls.append(pstats.Stats(profile).total_calls)
        assert {it.permalink for it in found} == {"same", *(f"same-{n}" for n in range(1, count))}
    assert calls[2] < 12 * calls[1]


PIECES = st.sampled_from([*"[]()<>|#`'\"\\:-!$ \t\n", "[[", "]]", "](", "a", "é", "%20", "tags"])


@given(st.lists(PIECES, max_size=12).map("".join), st.lists(PIECES, max_size=25).map("".join))
def test_a_link_of_any_text_stands_where_it_is_said_to(front, body):
    text = f"---\nkey: {front}\n---\n{body}"
    assert isinstance(frontmatter.tags_in(frontmatter.parse(text)), list)
    assert all(each.target for each in markdown.graph_of(text).relations)
    end = 0
    for link in links.in_file("a.md", text):
        assert link.start >= end and text.startswith(link.written, link.start)
        end = link.start + len(link.written)
