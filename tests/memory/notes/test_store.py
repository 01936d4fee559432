"""The files are the truth: under other writers, kills, damage and odd paths."""

import asyncio
import os
import shutil
import subprocess
import sys
import time

import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import RecurgentError, tools
from recurgent.memory import notes
from recurgent.memory.notes import frontmatter, markdown, projects
from recurgent.memory.notes.saved import Saved, Splice

KILLER = r"""
import itertools, os, random, signal, sys, time
from pathlib import Path
from recurgent.memory.notes import edit_note, markdown

file, random = Path(sys.argv[1]), random.Random(0)
expected = file.read_text()
edit_note.input_schema, markdown.graph_of("#")  # Once, not in each child.
for round in range(100):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            for number in itertools.count():
                edit_note("Shared", "append", f"{round} {number}")
                os.write(writer, b".")
        finally:
            os._exit(1)
    os.close(writer)
    with open(reader, "rb", buffering=0) as pipe:
        assert pipe.read(1)
        time.sleep(random.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        done = 1 + len(pipe.read())
    expected += "".join(f"{round} {number}\n" for number in range(done))
    assert file.read_text() in (expected, f"{expected}{round} {done}\n")
    expected = file.read_text()
"""


@pytest.mark.posix("fork")
def test_a_hundred_kills_tear_no_note_and_lose_no_acknowledged_edit(save):
    file = save("Shared.md", "walrus " * 5000 + "\n")
    subprocess.run([sys.executable, "-c", KILLER, file], check=True)
    assert notes.read_note("Shared").content == file.read_text()
    assert notes.search_notes("walrus").total == 1


def test_two_servers_with_different_homes_lose_no_edit(save, tmp_path):
    file = save("Shared.md", "")

    async def append(name):
        env = {"RECURGENT_HOME": str(tmp_path / name), "RECURGENT_NOTES": str(file.parent)}
        arguments = ["-m", "recurgent", "mcp", "--tools", "notes"]
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env)
        edit = {"identifier": "Shared", "operation": "append", "output_format": "json"}
        async with mcp.Client(server) as client:
            edits = [edit | {"content": f"{name}{number}"} for number in range(15)]
            replies = await asyncio.gather(*(client.call_tool("edit_note", it) for it in edits))
        assert {reply.structured_content["permalink"] for reply in replies} == {"shared"}

    async def both():
        await asyncio.gather(append("a"), append("b"))

    asyncio.run(both())
    assert sorted(file.read_text().split()) == sorted(f"{n}{i}" for n in "ab" for i in range(15))


def test_outside_changes_show_within_two_seconds(save):
    gone = save("gone.md", "walrus")
    save("changed.md", "seal")
    assert notes.search_notes("walrus").total == 1
    save("changed.md", "walrus too")
    assert notes.read_note("changed").content == "walrus too"
    gone.unlink()
    save("deep/new.md", "walrus")
    save(".recurgentignore", "private/")
    for skipped in ("private", ".obsidian", "node_modules"):
        save(f"{skipped}/x.md", "walrus")
    time.sleep(2)
    assert {it.permalink for it in notes.search_notes("walrus").results} == {"changed", "deep/new"}


@pytest.mark.posix("way to delete an open file")
def test_an_index_that_is_damaged_in_use_is_rebuilt(save):
    save("a.md", "walrus")
    assert notes.search_notes("walrus").total == 1
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('DROP TABLE note_words_data')"
    path = projects.resolve().cache / "notes.db"
    subprocess.run([sys.executable, "-c", code, path], check=True)
    notes.edit_note("a", "append", "seal")
    assert notes.search_notes("seal").results[0].content == "walrus\nseal"
    path.unlink()
    path.write_bytes(b"no database" * 1000)
    assert notes.search_notes("seal").total == 1


@pytest.mark.posix("way to delete an open file")
def test_a_cache_folder_that_is_deleted_in_use_is_made_again(save):
    save("a.md", "walrus")
    notes.edit_note("conversations-2031-03-09", "append", "### 14:05\n\n**User:**\nseal\n")
    cache = projects.resolve().cache
    for _ in range(2):
        assert tools.call("search_conversations", {"query": "seal"})["results"]
        assert notes.search_notes("walrus").total == 1
        shutil.rmtree(cache)
    assert notes.write_note("b", "walrus").action == "created"
    assert notes.search_notes("walrus").total == 2
    assert os.name == "nt" or not cache.stat().st_mode & 0o077


def test_the_watcher_sees_a_note_come_and_go_between_two_looks(save):
    root = save("a.md", "seal").parent
    for number in range(250):
        save(f"more/{number}.md", "")
    assert notes.search_notes("seal").total == 1
    time.sleep(1.3)
    notes.write_note("Brief", "walrus")
    (root / "Brief.md").unlink()
    until = time.monotonic() + 2
    while time.monotonic() < until:
        notes.read_note("a")
        time.sleep(0.02)
    assert notes.search_notes("walrus").total == 0


def test_only_what_a_killed_writer_left_is_cleared_away(save):
    left, young = (save(f"deep/.{digit * 16}.partial", "half") for digit in "0a")
    foreign = save(".download.partial", "half")
    for file in (left, foreign):
        os.utime(file, (0, time.time() - 120))
    assert notes.search_notes("half").total == 0
    assert (left.exists(), young.exists(), foreign.exists()) == (False, True, True)


def test_a_template_s_placeholders_stay_text(save):
    save("Daily.md", "---\ntitle: {{title}}\né: [é, {{date:YYYY-MM}}]\nb: {c: {d: 1}}\n---\n")
    notes.edit_note("Daily", "append", "text", metadata={"new": 1})
    values = {"title": "{{title}}", "é": ["é", "{{date:YYYY-MM}}"], "b": {"c": {"d": 1}}, "new": 1}
    assert notes.read_note("Daily").frontmatter == values


def test_a_link_to_a_heading_reads_its_note_but_changes_none(save):
    save("C.md", "# Top")
    save("C# tips.md", "sharp")
    assert notes.read_note("[[C#Top|there]]").file_path == "C.md"
    assert notes.read_note("C# tips").content == "sharp"
    assert not notes.delete_note("C#Top").deleted


def test_a_client_may_send_output_format_with_every_call(save):
    always = {"output_format": "json"}
    tools.call("capture_conversation", {"turns": [{"speaker": "A", "text": "walrus"}]} | always)
    for name in ("search_conversations", "recall"):
        assert len(tools.call(name, {"query": "walrus"} | always)["results"]) == 1


def test_no_path_or_link_leads_out(save, tmp_path):
    root, outside = save("a.md", "a").parent, tmp_path / "outside"
    outside.mkdir()
    (outside / "secret.md").write_text("walrus")
    (root / "door").symlink_to(outside)
    (root / "window.md").symlink_to(outside / "secret.md")
    for folder in ("../../outside", "..\\..\\outside", str(outside), "door", ".git"):
        with pytest.raises(RecurgentError):
            notes.write_note("new", "x", folder)
        with pytest.raises(RecurgentError):
            notes.move_note("a", folder)
        with pytest.raises(RecurgentError):
            notes.delete_note(folder, is_directory=True)
        assert notes.read_note(f"{folder}/secret.md").error
    with pytest.raises(RecurgentError):
        notes.edit_note("window", "append", "x")
    assert notes.search_notes("walrus").total == 0
    assert [(it.name, it.read_text()) for it in outside.iterdir()] == [("secret.md", "walrus")]


def test_a_client_adds_only_folders_that_expose_nothing_new(save, tmp_path):
    for folder in (tmp_path / "private", tmp_path / "cwd" / "vault"):
        folder.mkdir()
        (folder / "a.md").write_text("a")
    for path in (tmp_path / "private", tmp_path / ".hidden" / "new"):
        with pytest.raises(RecurgentError, match="was not given"):
            notes.create_memory_project("p", str(path))
    assert notes.create_memory_project("new", str(tmp_path / "new"), workspace="team").created
    assert notes.create_memory_project("vault", "vault").created
    assert notes.read_note("vault::a").content == notes.read_note("vault/a").content == "a"
    assert notes.read_note("vault::a", project="main").error
    again = notes.create_memory_project("vault", "vault", set_default=True)
    assert again.already_exists and again.is_default and again.path.endswith("vault")
    assert [it.name for it in notes.list_memory_projects("team").projects] == ["new"]
    assert [it.name for it in notes.list_workspaces().workspaces] == ["personal", "team"]


def test_notes_are_overwritten_moved_linked_filtered_and_deleted(save):
    save("Studio.md", "---\ntype: Task\nstatus: active\nkiln: {cone: 10}\n---\nFire pots.")
    file = save("a/Log.md", "---\ntitle: Log\nat: 10:30 # sharp\n---\nold")
    notes.write_note("Log", '- "part of" [[Studio#Top|it]] (x)', folder="a", overwrite=True)
    assert file.read_text().startswith("---\ntitle: Log\nat: 10:30 # sharp\n---\n\n- ")
    assert notes.move_note("Log", newFolder="b").permalink == "a/log"
    assert notes.move_note("Log", to="Studio.md").error == "DESTINATION_EXISTS"
    link, log = notes.build_context("memory://main/stud*").results[0].related_results
    assert (link.relation_type, link.to_entity, log.file_path) == ("part of", "Studio", "b/Log.md")
    assert (
        notes.build_context("memory://a/log/part-of/*").results[0].primary_result.type == "relation"
    )
    assert notes.search_by_metadata({"kiln.cone": {"$between": [9, 11]}}).total == 1
    assert notes.search_by_metadata({"kiln.cone": {"$lt": "9"}}).total == 0
    assert "## Active Tasks\n- **Studio**" in notes.memory_search("pots").text
    assert notes.memory_get("studio").text == "# Studio\n\nFire pots."
    assert notes.delete_note("b", is_directory=True).deleted
    assert [it.title for it in notes.recent_activity("24h").result] == ["Studio"]


@given(st.binary(max_size=40))
def test_any_bytes_are_given_back(data):
    assert bytes(Saved.of(data)) == data


@given(st.lists(st.sampled_from(["a", "e\u0301", "\r\n", "\0", "한"])), st.integers(0, 9))
def test_a_splice_lands_where_the_clean_text_says(pieces, at):
    saved = Saved("".join(pieces))
    at = min(at, len(saved.text))
    assert saved.spliced([Splice(at, at, "X")]).text == f"{saved.text[:at]}X{saved.text[at:]}"


@given(st.dictionaries(st.text("ab: #", min_size=1), st.text("a1.:-#\n '\"") | st.integers(0, 99)))
def test_front_matter_reads_as_it_was_set(values):
    saved = Saved("---\na: [1]\n# note\nkept: 1.10\n---\nbody")
    text = saved.spliced(frontmatter.setting(saved.text, values)).text
    assert frontmatter.parse(text).values == {"a": [1], "kept": "1.10"} | values


@given(st.text("[]{}-:#&*?>|`\"'a \n"))
def test_any_text_can_be_parsed(text):
    assert isinstance(frontmatter.parse(f"---\n{text}\n---\n").values, dict)
    assert all(link.target for link in markdown.graph_of(text)[1])


def test_observations_are_searched_by_category_as_they_change(save):
    save("a.md", "- [temp] cone six\n- [glaze] cone five\n")
    for old, new in (("six", "ten"), ("ten", "two")):
        notes.edit_note("a", "find_replace", new, find_text=old)
        found = notes.search_notes("cone", categories=["Temp"]).results
        assert [(it.type, it.content) for it in found] == [("observation", f"cone {new}")]
