import contextlib
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory.notes import projects

NOTE = "conversations/conversations-2031-03-09.md"
PLUGINS = "# Day\n\n### 14:05\n\n**User:**\nWhich café?\n\n**Assistant:**\nA\n\n---\n\nB\n\n---\n"


def capture(*texts, at="2031-03-09T14:05", speaker="User", **rest):
    turns = [{"speaker": speaker, "text": text} for text in texts]
    return tools.call("capture_conversation", {"turns": turns, "at": at, **rest})


def found(query, field="text", **rest):
    results = tools.call("search_conversations", {"query": query, **rest})["results"]
    return [turn[field] for turn in results]


@pytest.fixture
def note():
    path = projects.resolve().root / NOTE
    path.parent.mkdir(parents=True)
    return path


def test_an_answer_is_found_by_its_question():
    assert found("anything") == []
    turns = [
        {"speaker": "User", "text": "How hot was the kiln?", "id": "D1:1 -->"},
        {"speaker": "Assistant", "text": "Cone six.", "id": 2},
    ]
    assert tools.call("capture_conversation", {"turns": turns})["ids"] == ["D1:1 -->", "2"]
    assert found("kilns", "id") == ["D1:1 -->", "2"]
    assert found("kilns", "id", limit=1) == ["D1:1 -->"]


def test_dates_and_speakers_count():
    capture("We fired mugs.", at="1:56 pm on 8 May, 2031", speaker="Potter")
    capture("We fired bowls.", at="2031-06-08", speaker="Glazer")
    assert found("fired in May", "at")[0] == "2031-05-08T13:56"
    assert found("fired in June")[0] == found("What did the glazer fire?")[0] == "We fired bowls."


def test_secrets_reach_no_file(home):
    assert capture("kiln KEY=sk-1234567890abcdefgh", "fine")["redacted"] == 1
    assert found("kiln")[0] == "kiln KEY=[redacted]"
    assert not any(b"1234567890" in path.read_bytes() for path in home.rglob("*") if path.is_file())


LINES = ["---", "\\---", "### 10:00", "**Other:**", "**A:** <!-- id: 1 -->", "", " x ", "```"]


@given(st.lists(st.lists(st.sampled_from(LINES)).map("\n".join), min_size=1, max_size=3))
def test_no_text_passes_for_another_turn(texts):
    (projects.resolve().root / NOTE).unlink(missing_ok=True)
    ids = capture(*texts)["ids"]
    kept = dict(zip(found("March", "id"), found("March"), strict=True))
    assert kept == {id: text.strip() for id, text in zip(ids, texts, strict=True)}


def test_the_markdown_is_the_truth(note):
    capture("The walrus sleeps.")
    assert found("walrus") == ["The walrus sleeps."]
    note.write_text(note.read_text().replace("walrus", "badger"))
    assert (found("walrus"), found("badger")) == ([], ["The badger sleeps."])
    note.unlink()
    assert found("badger") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_plugins_notes_are_read_and_continued_as_they_were_saved(note, encoding):
    note.write_bytes(saved := PLUGINS.replace("\n", "\r\n").encode(encoding))
    assert found("cafe") == ["Which café?", "A\n\n---\n\nB"]
    capture("Crème brûlée")
    assert note.read_bytes().startswith(saved)
    assert note.read_bytes().decode(encoding).endswith("Crème brûlée\r\n\r\n---\r\n")
    assert found("creme")[0] == "Crème brûlée"


@pytest.mark.parametrize(
    "harm",
    [pytest.param("deleted", marks=pytest.mark.posix("way to delete an open file")), "damaged"],
)
def test_the_index_rebuilds_itself(harm):
    capture("walrus")
    assert found("walrus") == ["walrus"]
    index = projects.resolve().cache / "conversations.db"
    if harm == "deleted":
        index.unlink()
    else:
        with contextlib.closing(sqlite3.connect(index)) as connection, connection:
            connection.execute("UPDATE turns_text_data SET block = x'ffffffffffff' WHERE id = 10")
    assert found("walrus") == ["walrus"]
    assert index.exists()


def test_a_newer_format_is_left_untouched(note):
    note.write_text(newer := "---\nconversation_format: 2\n---\n")
    with pytest.raises(tools.ToolError, match="newer"):
        capture("hello")
    assert note.read_text() == newer


def test_no_link_leads_out(note, tmp_path):
    (tmp_path / "outside.md").write_text(PLUGINS)
    note.symlink_to(tmp_path / "outside.md")
    with pytest.raises(tools.ToolError, match="link"):
        capture("hello")
    assert found("cafe") == []


def test_projects_are_apart(tmp_path):
    projects.add("studio", tmp_path / "studio")
    assert capture("walrus", project="studio")["file_path"] == NOTE
    assert (found("walrus"), found("walrus", project="studio")) == ([], ["walrus"])


def test_a_time_that_is_none_is_refused():
    with pytest.raises(tools.ToolError, match=r"is not a time.*2026-03-09T14:30"):
        capture("hello", at="soon")


def test_processes_lose_no_turn():
    code = """if True:
        import sys
        from recurgent.tools import call
        for n in range(15):
            turns = [{"speaker": "User", "text": f"line {sys.argv[1]}{n}"}]
            call("capture_conversation", {"turns": turns, "at": "2031-03-09"})
            call("search_conversations", {"query": "line"})
    """
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(found("line", limit=99)) == sorted(
        f"line {w}{n}" for w in "ab" for n in range(15)
    )
