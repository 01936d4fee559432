"""No tool loses a note's text, whether it was asked to replace it or another program wrote it."""

import os
import shlex
import subprocess
import sys

import pytest

from portable import has_mode, require_git
from recurgent import RecurgentError
from recurgent.memory import notes

TEXT = "---\r\nstatus: wet\r\n---\r\n## Plan\r\nCone 10\r\n"


def test_a_deleted_note_is_in_the_trash_and_the_reply_says_how_to_get_it(
    save, vault, files, command, monkeypatch, tmp_path
):
    save("studio/It's $HOME.md", TEXT)
    before = files()
    deleted = notes.delete_note("It's $HOME")
    assert deleted.trash_path == ".trash/studio/It's $HOME.md"
    assert (vault / deleted.trash_path).read_bytes() == TEXT.encode()
    assert notes.search_notes("cone").total == 0 and deleted.trash_path in command("trash")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("RECURGENT_NOTES", str(tmp_path / "another"))
        command(*shlex.split(deleted.restore_command)[2:])
    assert files() == before and notes.search_notes("cone").total == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda: notes.write_note("Kiln", "New", overwrite=True),
        lambda: notes.edit_note("Kiln", "find_replace", "100", find_text="10"),
        lambda: notes.edit_note("Kiln", "replace_section", "New", section="Plan"),
        lambda: notes.edit_note("Kiln", "append", "", metadata={"status": "dry"}),
    ],
)
def test_replaced_text_can_be_had_back_and_so_can_what_replaced_it(save, command, change):
    file = save("Kiln.md", TEXT)
    file.chmod(0o600)
    reply = change()
    new = file.read_bytes()
    assert ".trash/Kiln~2.md" in command(*shlex.split(reply.restore_command)[2:])
    assert file.read_bytes() == TEXT.encode()
    assert has_mode(file, 0o600)
    command("restore", "Kiln")
    assert file.read_bytes() == new


def test_an_edit_that_only_adds_lines_fills_no_trash(save, vault):
    save("Kiln.md", TEXT)
    for operation in ("append", "prepend", "insert_after_section"):
        edited = notes.edit_note("Kiln", operation, "New", section="Plan", metadata={"a": 1})
        assert edited.trash_path is None
    assert not (vault / ".trash").exists()


def test_versions_and_folders_in_the_trash_are_kept_apart(save, vault, files, command):
    for number in range(12):
        save("a~2/Log~2.md", str(number))
        notes.delete_note("a~2/Log~2.md")
    for path in ("a~2/One.md", "a~2/deep/Two.md", "a~2/pic.png"):
        save(path, path)
    deleted = notes.delete_note("a~2", is_directory=True)
    save("a~2/One.md", "Newer")
    command("restore", deleted.trash_path)
    command("restore", "a~2/Log~2.md")
    assert {path: it for path, it in files().items() if path[0] != "."} == {
        "a~2/Log~2.md": b"11",
        "a~2/One.md": b"Newer",
        "a~2/deep/Two.md": b"a~2/deep/Two.md",
        "a~2/pic.png": b"a~2/pic.png",
    }
    assert len(command("trash").splitlines()) == 12
    with pytest.raises(RecurgentError, match="notes trash"):
        command("restore", "Nothing")


def test_the_trash_stays_out_of_git_and_within_the_project(save, vault, tmp_path):
    save(".gitignore", "/private\n")
    save("private/Pin.md", "1234")
    require_git()
    subprocess.run(["git", "init", "-q", vault], check=True)
    notes.delete_note("Pin")
    status = subprocess.check_output(
        ["git", "status", "--porcelain", "-uall"], cwd=vault, text=True
    )
    assert status == "?? .gitignore\n"
    (vault / ".trash").rename(tmp_path / "outside")
    (vault / ".trash").symlink_to(tmp_path / "outside")
    file = save("Kiln.md", TEXT)
    with pytest.raises(RecurgentError, match="symbolic link"):
        notes.delete_note("Kiln")
    assert file.exists()


def test_titles_that_share_a_file_name_are_separate_notes(links_of, vault):
    titles = [
        "A > B",
        "A < B",
        "A - B",
        "Why?",
        "Why",
        "Maße",
        "Masse",
        "x" * 300 + "1",
        "x" * 300 + "2",
    ]
    for overwrite in (True, False, True):
        replies = [notes.write_note(it, f"Of {it}", overwrite=overwrite) for it in titles]
        assert len({reply.file_path for reply in replies}) == len(titles)
    assert {reply.action for reply in replies} == {"updated"}
    assert [notes.read_note(it).content for it in titles] == [f"Of {it}\n" for it in titles]


def test_an_awkward_title_is_an_alias_that_links_can_use(vault, links_of):
    written = notes.write_note("Q3: plan #2", "---\naliases: [Third]\n---\nText")
    assert notes.read_note(written.file_path).frontmatter["aliases"] == ["Third", "Q3: plan #2"]
    notes.write_note("Index", "[[Q3: plan #2]]")
    assert links_of("Index") == [("links_to", written.permalink)]
    assert "aliases" not in notes.read_note("Index").frontmatter


def test_a_title_means_its_note_whatever_the_file_is_named(save, vault):
    file = save("ferry-times.md", "---\ntitle: Ferry Times\n---\nOld")
    conflict = notes.write_note("ferry times", "New")
    assert (conflict.action, conflict.file_path) == ("conflict", "ferry-times.md")
    assert notes.write_note("Ferry Times", "New", overwrite=True).action == "updated"
    assert file.read_text() == "---\ntitle: Ferry Times\n---\n\nNew\n"
    assert notes.write_note("ferry-times", "Newer").action == "conflict"
    assert notes.write_note("Ferry Times", "Other", "elsewhere").action == "created"


@pytest.mark.parametrize(
    ("content", "options", "result"),
    [
        ("New", {}, "## Plan\nNew\n\n### Costs\nFive\n#### Tax\nOne\n\n### Risks\nRain\n"),
        (
            "New\n\n### Risks\nSnow\n### Costs\nSix\n",
            {},
            "## Plan\nNew\n\n### Costs\nSix\n#### Tax\nOne\n\n### Risks\nSnow\n",
        ),
        (
            "Old\n### Costs\nSix\n### Staff\n#### Tax\nTwo",
            {},
            "## Plan\nOld\n\n### Costs\nSix\n#### Tax\nOne\n\n### Staff\n#### Tax\nTwo\n"
            "### Risks\nRain\n",
        ),
        ("New", {"replace_subsections": True}, "## Plan\nNew\n"),
    ],
)
def test_subsections_stay_unless_they_are_asked_for(save, content, options, result):
    old = "## Plan\nOld\n\n### Costs\nFive\n#### Tax\nOne\n\n### Risks\nRain\n"
    file = save("a.md", f"{old}\n## Done\n")
    notes.edit_note("a", "replace_section", content, section="Plan", **options)
    assert file.read_text() == f"{result}\n## Done\n"


APPENDER = """
import sys, time
held = open(sys.argv[1], "a", buffering=1) if sys.argv[2] == "held" else None
for number in range(200):
    if held:
        held.write(f"theirs{number}\\n")
    else:
        with open(sys.argv[1], "a") as file:
            file.write(f"theirs{number}\\n")
    time.sleep(0.002)
"""


@pytest.mark.parametrize("way", ["reopened", "held"])
@pytest.mark.posix("atomic appends in its C library")
def test_appending_beside_another_program_loses_no_line_of_either(save, way):
    file, ours = save("Log.md", ""), []
    notes.read_note("Log")
    with subprocess.Popen([sys.executable, "-c", APPENDER, file, way]) as other:
        while other.poll() is None:
            ours.append(f"ours{len(ours)}")
            notes.edit_note("Log", "append", f"{ours[-1]}\n")
    assert sorted(file.read_text().split()) == sorted(ours + [f"theirs{n}" for n in range(200)])


@pytest.mark.parametrize("moment", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("mode", "theirs", "result"),
    [("a", "Theirs\n", "Ours\nOld\nTheirs\n"), ("w", "Theirs\n", "Ours\nTheirs\n")],
)
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace an open file")
def test_an_edit_is_redone_if_another_program_writes_meanwhile(
    save, monkeypatch, moment, mode, theirs, result
):
    file, real = save("Log.md", "Old\n"), getattr(os, moment)
    notes.read_note("Log")

    def interrupted(*args):
        monkeypatch.setattr(os, moment, real)
        with file.open(mode) as opened:
            opened.write(theirs)
        real(*args)

    monkeypatch.setattr(os, moment, interrupted)
    notes.edit_note("Log", "prepend", "Ours")
    assert file.read_text() == result


@pytest.mark.parametrize("new", ["1", "10000"])
def test_a_second_hard_link_survives_an_edit(save, tmp_path, new):
    file = save("Kiln.md", TEXT)
    os.link(file, tmp_path / "twin")
    notes.edit_note("Kiln", "find_replace", new, find_text="10")
    notes.edit_note("Kiln", "prepend", "Top")
    notes.edit_note("Kiln", "append", "End")
    assert file.samefile(tmp_path / "twin")
    assert notes.read_note("Kiln").content == f"Top\n## Plan\nCone {new}\nEnd\n"


def test_extended_attributes_survive_an_edit(save):
    file = save("Kiln.md", TEXT)
    try:
        os.setxattr(file, "user.label", b"red")
    except (AttributeError, OSError):
        pytest.skip("needs a file system with extended attributes")
    os.utime(file, (0, 0))
    notes.write_note("Kiln", "New", overwrite=True)
    assert os.getxattr(file, "user.label") == b"red" and file.stat().st_mtime > 0


def test_conversations_that_arrive_as_edits_are_redacted(save):
    said = "**User:**\nThe password: hunter2-Xk9 is for staging."
    notes.write_note("conversations-2031-03-09", said, "conversations")
    for name in ("conversations-2031-03-09", "conversations-2031-03-10", "Accounts"):
        notes.edit_note(name, "append", said)
        assert ("hunter2" in notes.read_note(name).content) == (name == "Accounts")


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        (
            "## A\n### Mon\n#### Notes\nm\n### Tue\n#### Notes\nt\n",
            "### Tue\n#### Notes\nnew",
            "## A\n### Mon\n#### Notes\nm\n### Tue\n#### Notes\nnew\n",
        ),
        (
            "x[^1]\n## A\nold[^2]\n\n[^1]: One\n[^2]: Two\n",
            "new",
            "x[^1]\n## A\nnew\n\n[^1]: One\n",
        ),
        ("## A\n\t- 1\n- ## B\n\t- 2\n", "new", "## A\nnew\n- ## B\n\t- 2\n"),
    ],
)
def test_a_replaced_section_takes_no_text_of_another(save, old, content, new):
    file = save("a.md", old)
    notes.edit_note("a", "replace_section", content, section="A")
    assert file.read_text() == new


def test_a_permalink_that_is_another_note_s_path_changes_neither(save):
    save("todo.md", "Old")
    notes.move_note("todo", destination_path="archive/2030.md")
    notes.write_note("Todo", "New")
    with pytest.raises(RecurgentError, match=r"Todo\.md, archive/2030\.md"):
        notes.delete_note("todo")
    assert notes.delete_note("Todo").file_path == "Todo.md"
