"""A move keeps every link, changes no other byte, and can be finished and reversed."""

import cProfile
import json
import os
import pstats
import random
import shutil

import pytest

from recurgent import RecurgentError
from recurgent.memory import notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_rename_changes_the_names_in_links_and_no_other_byte(save, files, encoding):
    text = (
        '---\r\nsee: "[[NAME]]"  # é\r\nalso:\r\n\t- [[NAME#^b]]\r\n---\r\n'
        "Draft [[NAME]], [[NAME#Costs|Draft]] ![[NAME]] [Draft](NAME.md#Costs) [[ NAME.md ]]\r\n"
        "\r\n| é | [[NAME\\|Draft]] |\r\n\r\n> - [ ] [[NAME]] `[[Draft]]` [[Draft two]]\r\n"
        "\r\n```\r\n[[Draft]]\r\n```\r\n[x](https://example.com/Draft.md)"
    )
    plan = save("Plan.md", text.replace("NAME", "Draft").encode(encoding))
    save("Draft.md", "---\ntitle: Draft\n---\n[[Draft#Costs]] [[#Costs]]")
    save("Other.md", "Draft")
    before = files()
    moved = notes.move_note("Draft", destination_path="Final.md")
    assert sorted(moved.updated_files) == ["Final.md", "Plan.md"]
    assert plan.read_bytes() == text.replace("NAME", "Final").encode(encoding)
    assert notes.read_note("Final").content == "[[Final#Costs]] [[#Costs]]"
    assert notes.build_context("Final").results[0].total_relations == 4
    notes.move_note("Final", destination_path="Draft.md")
    assert files() == before


@pytest.mark.parametrize(
    ("source", "target", "before", "after"),
    [
        ("a/Draft.md", "b/Draft.md", "[[Draft]] [[a/Draft]]", "[[Draft]] [[b/Draft]]"),
        ("a/Draft.md", "b/Final.md", "[[draft]] [[/a/Draft]]", "[[Final]] [[/b/Final]]"),
        (
            "a/Draft.md",
            "c/Draft.md",
            "[x](../a/Draft.md) [[../a/Draft]]",
            "[x](Draft.md) [[Draft]]",
        ),
        ("a/Draft.md", "a/É (2).md", "[x](a/Draft.md)", "[x](a/É%20%282%29.md)"),
        ("a/Draft.md", "a/É b.md", "[x](<Draft.md> 'T')", "[x](<É b.md> 'T')"),
        ("a/Draft.md", "a/draft.md", "[x](../a/Draft.md)", "[x](../a/draft.md)"),
        ("a/Draft.md", "a/Log.md", "[[Draft]] [[Log]]", "[[a/Log]] [[z/Log]]"),
        ("a/Draft.md", "a/Diary.md", "[[Diary]]", "[[Log]]"),
        ("a/Draft.md", "a/Final.md", "[[Sketch]] [[Final]]", "[[Sketch]] [[Final]]"),
        ("a/Draft.md", "a/It's.md", "---\nk: '[[Draft]]'\n---\n", "---\nk: '[[It''s]]'\n---\n"),
    ],
)
def test_each_link_keeps_its_manner_and_its_note(save, files, source, target, before, after):
    save("z/Log.md", "---\naliases: [Diary]\n---\n")
    save(source, "---\naliases: [Sketch]\n---\n")
    index = save("c/Index.md", before)
    original = files()
    assert notes.move_note(source, destination_path=target).moved
    assert index.read_text() == after
    assert notes.move_note(target, destination_path=source).moved
    assert files() == original


def test_a_moved_note_s_own_links_still_lead_where_they_did(save, vault):
    for path in ("a/README.md", "b/deep/README.md", "a/pic.png", "Top.md"):
        save(path, "")
    save("a/Note.md", "[[README]] ![](pic.png) ![[pic.png]] [x](../Top.md) [y](./README.md)")
    notes.move_note("Note", "b/deep")
    moved = (
        "[[a/README]] ![](../../a/pic.png) ![[pic.png]] [x](../../Top.md) [y](../../a/README.md)"
    )
    assert (vault / "b/deep/Note.md").read_text() == moved


def test_a_folder_moves_with_its_attachments_and_the_canvases_follow(save, vault, files):
    text = "[[NAME/Log]] [[Log]] ![[NAME/img/a.png|30]] ![](<NAME/img/a.png>) [s](<NAME/run.py>)"
    nodes = [{"type": "file", "file": "NAME/Log.md"}, {"type": "text", "text": '"[[NAME/Log]]"\n'}]
    canvas = json.dumps({"nodes": nodes}, indent="\t")
    index, board = (
        save(name, it.replace("NAME", "Work"))
        for name, it in [("I.md", text), ("B.canvas", canvas)]
    )
    save("Work/Log.md", "![](img/a.png) [up](../I.md)")
    save("Work/img/a.png", b"\x89PNG")
    save("Work/run.py", "")
    os.truncate(save("Huge.md", ""), 9 * 2**20)
    before = files()
    moved = notes.move_note("Work", destination_path="Old/Job 1", is_directory=True)
    assert sorted(moved.updated_files) == ["B.canvas", "I.md", "Old/Job 1/Log.md"]
    assert index.read_text() == text.replace("NAME", "Old/Job 1")
    assert board.read_text() == canvas.replace("NAME", "Old/Job 1")
    assert (vault / "Old/Job 1/Log.md").read_text() == "![](img/a.png) [up](../../I.md)"
    notes.move_note("Old/Job 1", destination_path="Work", is_directory=True)
    assert files() == before
    assert notes.move_note("Work/img", destination_path="Pictures", is_directory=True).moved
    assert "![[Pictures/a.png|30]]" in index.read_text()


@pytest.mark.parametrize(
    ("content", "mode", "name", "cause"),
    [
        (b"[[Draft]]", 0o444, "Final", "read-only"),
        (b"[[Draft]]", 0o644, "Final [2]", "cannot name"),
        (b"---\nk: see [[Draft]]\n---\n", 0o644, "A: B", "quotes|on Windows"),
        ("Обжиг назначен на пятницу [[Draft]]".encode("cp1251"), 0o644, "窯", "UTF-8"),
    ],
)
def test_a_move_that_a_link_cannot_follow_changes_nothing(save, files, content, mode, name, cause):
    save("Draft.md", "")
    save("A.md", "[[Draft]]")
    save("Plan.md", content).chmod(mode)
    before = files()
    with pytest.raises(RecurgentError, match=cause):
        notes.move_note("Draft", destination_path=name)
    assert files() == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_asked_again", [True, False])
@pytest.mark.parametrize("survived", range(7))
@pytest.mark.posix("way to delete an open file")
def test_a_move_that_is_cut_short_is_finished(
    save, vault, home, command, monkeypatch, survived, is_asked_again
):
    save("Draft.md", "Text")
    linking = [save(f"{name}.md", "[[Draft]]\n") for name in "AB"]
    notes.read_note("Draft")
    calls = iter(range(survived))

    def dying(real):
        def call(*args):
            if next(calls, None) is None:
                raise Killed
            real(*args)

        return call

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, "rename", dying(os.rename))
        patch.setattr(os, "replace", dying(os.replace))
        notes.move_note("Draft", destination_path="Final.md")
    shutil.rmtree(home / "indexes")
    linking[1].write_text(f"[[New]] {linking[1].read_text()}")
    is_begun = (vault / "Final.md").exists()
    assert not is_begun or "unfinished: the move of Draft.md to Final.md" in command("status")
    if is_asked_again:
        assert notes.move_note("Draft", destination_path="Final.md").updated_files == [
            "A.md",
            "B.md",
        ]
    else:
        notes.write_note("Other", "")
    name = "Final" if is_asked_again or is_begun else "Draft"
    assert [it.read_text() for it in linking] == [f"[[{name}]]\n", f"[[New]] [[{name}]]\n"]
    assert notes.read_note("draft").file_path == f"{name}.md"
    assert "unfinished" not in command("status")


def test_a_move_is_finished_though_an_editor_has_made_the_old_note_again(save, monkeypatch):
    save("Draft.md", "Text")
    linking, rename = save("A.md", "[[Draft]]"), os.rename

    def dying(*args):
        rename(*args)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, "rename", dying)
        notes.move_note("Draft", destination_path="Final.md")
    save("Draft.md", "")
    notes.write_note("Other", "")
    assert linking.read_text() == "[[Final]]"


def test_a_move_that_the_system_refuses_leaves_no_plan_behind(save, files):
    save("Draft.md", "Text")
    save("file", "")
    before = files()
    with pytest.raises(RecurgentError):
        notes.move_note("Draft", destination_path="file/Final.md")
    assert files() == before


@pytest.mark.posix("way to delete an open file")
def test_a_permalink_outlives_a_move_and_the_index(save, vault, home, links_of):
    save("a/Log.md", "Old")
    save("Index.md", "[[Diary]]")
    notes.move_note("Log", destination_path="b/Diary.md")
    notes.move_note("b", destination_path="c", is_directory=True)
    save("a/Log.md", "New")
    shutil.rmtree(home / "indexes")
    assert (vault / "c/Diary.md").read_text() == notes.read_note("memory://a/log").content == "Old"
    assert notes.read_note("a/Log.md").permalink == "a/log-1"
    assert links_of("Index") == [("links_to", "a/log")]


@pytest.mark.parametrize("text", ['{"version": 2, "permalinks": {}}', "<<<<<<< HEAD"])
def test_a_record_of_permalinks_that_cannot_be_read_is_left_alone(save, files, vault, text):
    save("Log.md", "Text")
    save(".recurgent-permalinks.json", text)
    before = files()
    assert notes.read_note("Log").content == "Text"
    with pytest.raises(RecurgentError, match="newer Recurgent"):
        notes.move_note("Log", "old")
    assert files() == before
    # The index still looks at this folder from its thread, and would tell a later test of the file.
    (vault / ".recurgent-permalinks.json").unlink()


@pytest.mark.parametrize("seed", range(8))
def test_any_moves_keep_every_link_and_the_last_can_be_reversed(save, files, links_of, seed):
    draw = random.Random(seed)
    places = [f"{a}{b}" for a in ("", "a/", "b/", "a/b/") for b in ("X", "Y z", "W", "V")]
    paths = draw.sample(places, 8)

    def link(source):
        path = draw.choice(paths)
        relative = os.path.relpath(path, os.path.dirname(source) or ".").replace(os.sep, "/")
        name = draw.choice([path, f"/{path}", relative, os.path.basename(path), path.lower()])
        return draw.choice(
            [f"[[{name}]]", f"[[{name}#h|l]]", f"[l]({name.replace(' ', '%20')}.md)"]
        )

    for number, path in enumerate(paths):
        body = "".join(f'  k{n}: "{link(path)}"\n' for n in range(4))
        save(f"{path}.md", f"---\npermalink: n{number}\nto:\n{body}---\n{link(path)}")

    def graph():
        return [links_of(f"n{number}") for number in range(len(paths))]

    expected = graph()
    for _ in range(4):
        before, number = files(), draw.randrange(len(paths))
        source, target = paths[number], draw.choice(sorted({*places} - {*paths}))
        assert notes.move_note(f"{source}.md", destination_path=f"{target}.md").moved
        assert graph() == expected
        paths[number] = target
    notes.move_note(f"{target}.md", destination_path=f"{source}.md")
    assert files() == {path: it for path, it in before.items() if not path.startswith(".trash")}


def test_links_to_folders_and_to_hidden_or_ignored_files_follow(save, vault, files):
    text = '![](UP.assets/i.png =9x) <img src="UPimg/i.png"> [d](UPimg/) [n](No.md) ![[img/i.png]]'
    for path in (".assets/i.png", "img/i.png"):
        save(path, "")
    save(".recurgentignore", "*.png")
    save("A.md", text.replace("UP", ""))
    before = files()
    notes.move_note("A", "sub")
    assert (vault / "sub/A.md").read_text() == text.replace("UP", "../")
    notes.move_note("A", destination_path="A.md")
    assert files() == before
    notes.move_note("img", destination_path="pics", is_directory=True)
    assert (vault / "A.md").read_text() == text.replace("UP", "").replace("img/", "pics/")


def test_a_move_does_not_uncover_ignored_notes(save):
    save("a/private/Pin.md", "1234")
    save(".recurgentignore", "a/private/")
    with pytest.raises(RecurgentError, match="List that too"):
        notes.move_note("a", destination_path="b", is_directory=True)
    save(".recurgentignore", "private/")
    assert notes.move_note("a", destination_path="b", is_directory=True).moved


def test_files_that_share_their_names_cost_in_proportion(save):
    calls = []
    for count in (1, 10, 100):  # The first round loads the modules.
        for number in range(count):
            save(f"{count}/{number}/index.md", "[[notes]] [[index]]")
            save(f"{count}/{number}/sub/notes.md", "")
        notes.read_note(f"{count}/0/index.md")
        with cProfile.Profile() as profile:
            notes.move_note(str(count), destination_path=f"to {count}", is_directory=True)
            assert notes.build_context(f"to {count}/0/sub/notes.md").results[0].total_relations == 1
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[2] < 12 * calls[1]


def test_a_canvas_with_an_escaped_emoji_follows_and_one_too_large_is_named(save):
    save("😀.md", "")
    board = save("B.canvas", json.dumps({"nodes": [{"file": "😀.md"}]}))
    notes.move_note("😀.md", "a")
    assert json.loads(board.read_bytes()) == {"nodes": [{"file": "a/😀.md"}]}
    os.truncate(board, 9 * 2**20)
    with pytest.raises(RecurgentError, match=r"Split B\.canvas"):
        notes.move_note("a/😀.md", "b")


def test_no_note_is_moved_into_an_ignored_folder_by_a_pattern_that_takes_it_back(save):
    save("Keep.md", "")
    save(".recurgentignore", "private/\n!Keep.md")
    with pytest.raises(RecurgentError, match="never be found"):
        notes.move_note("Keep", "private")
