import contextlib
import json
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recurgent.memory.codebase import episodes
from recurgent.memory.codebase.root import Root
from recurgent.tools import ToolError, call
from recurgent.tools.groups import Catalog

DAY = 86_400 * 10**9
FAILED = {"kind": "error", "summary": "the kiln cracked"}


@pytest.fixture
def root(monkeypatch):
    monkeypatch.delenv("THOTH_ROOT", raising=False)
    folder = Root(".thoth")
    folder.path.mkdir()
    return folder


def sql(root, statement, *values):
    with contextlib.closing(sqlite3.connect(root.episodes)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def append(kind, **fields):
    return call("thoth_episode_append", {"kind": kind, **fields})["id"]


def hits(query):
    return call("thoth_recall", {"query": query})["chunks"]


def test_a_recall_is_recorded_and_does_not_find_itself(root):
    assert episodes.last_at(root, "query_issued") is None
    append("outcome_observed", outcome=FAILED)
    first = call("thoth_recall", {"query": "cracked kilns"})
    [hit] = first["chunks"]
    assert (hit["source"], hit["body"]) == ("episode", "error: summary=the kiln cracked")
    assert hits("cracked kilns") == [hit] and not hits("payload related")
    asked, answered = (json.loads(p) for [p] in sql(root, "SELECT payload FROM episodes")[1:3])
    assert asked["id"] == answered["id"] == first["correlation_id"] and len(asked["at"]) == 9
    assert (asked["text"], answered["chunk_ids"]) == ("cracked kilns", [hit["id"]])
    assert sql(root, "SELECT access_count FROM episodes WHERE id = 1") == [(2,)]
    assert episodes.last_at(root, "query_issued") > episodes.last_at(root, "outcome_observed")


@pytest.mark.parametrize("query", ['"kiln', "kiln NOT a", "(kiln OR b) AND", "kil*", "kiln: 窯"])
def test_no_query_is_taken_for_search_syntax_that_fails(root, query):
    append("outcome_observed", outcome=FAILED)
    assert len(hits(query)) == 1


def test_an_existing_log_keeps_its_rows_and_triggers(root):
    for statement in (
        "CREATE TABLE episodes (id INTEGER PRIMARY KEY, event_id, kind, at_unix_ns, payload)",
        "CREATE VIRTUAL TABLE episodes_fts USING fts5(kind, payload, content=episodes)",
        "CREATE TRIGGER theirs AFTER INSERT ON episodes BEGIN INSERT INTO episodes_fts "
        "(rowid, kind, payload) VALUES (new.id, new.kind, new.payload); END",
    ):
        sql(root, statement)
    old = '{"kind":"file_deleted","path":"kiln.py","at":"2026-04-16 10:00:00.0 +00:00:00"}'
    for payload in (old, "kiln, but not JSON"):
        sql(root, "INSERT INTO episodes VALUES (NULL, '', 'file_deleted', 5, ?)", payload)
    assert [hit["body"] for hit in hits("kiln")] == ["file_deleted: path=kiln.py"]
    assert sql(root, "SELECT payload FROM episodes WHERE id = 1") == [(old,)]
    assert call("thoth_memory_forget")["episodes_ttl"] == 2
    sql(root, "INSERT INTO episodes_fts (episodes_fts, rank) VALUES ('integrity-check', 1)")


@pytest.mark.parametrize("problem", ["damaged", "newer"])
def test_an_unusable_log_is_left_alone_and_recall_goes_on(root, problem):
    if problem == "newer":
        sql(root, "PRAGMA user_version = 9")
    else:
        root.episodes.write_bytes(b"not a database" * 100)
    before = root.episodes.read_bytes()
    call("thoth_remember_fact", {"text": "Kilns are hot"})
    assert len(hits("kiln")) == 1
    with pytest.raises(ToolError, match=r"damaged|Upgrade"):
        append("file_deleted", path="a")
    assert root.episodes.read_bytes() == before


def test_forgetting_goes_by_age_then_number_then_decay(root):
    root.config.write_text("[memory]\nmax_episodes = 3\ndecay_lambda = 1\n")
    for days in (40, 3, 10, 10, 0):
        row = append("file_changed", path="a")
        sql(
            root,
            "UPDATE episodes SET at_unix_ns = ? WHERE id = ?",
            time.time_ns() - days * DAY,
            row,
        )
    episodes.touch(root, [4])
    done = call("thoth_memory_forget")
    assert [done[f"episodes_{step}"] for step in ("ttl", "cap", "decayed")] == [1, 1, 1]
    assert sql(root, "SELECT id FROM episodes") == [(4,), (5,)]


def test_a_summary_is_recalled_without_its_secrets(root):
    episodes.append(
        root, "file_changed", summary="fixed the kiln with KEY=sk-" + "a1" * 12, path="a.py"
    )
    [hit] = hits("kiln")
    assert hit["body"] == "file_changed: path=a.py; summary=fixed the kiln with KEY=[redacted]"


def test_an_event_needs_its_fields(root):
    with pytest.raises(ToolError, match="needs `path`"):
        append("file_changed")
    with pytest.raises(ToolError, match="suite"):
        append("outcome_observed", outcome={"kind": "test", "passed": True})


def test_the_nudge_prompt_is_recorded_and_shows_the_lessons_that_apply(root):
    for trigger in ("firing kilns", "mixing glaze"):
        call("thoth_remember_lesson", {"trigger": trigger, "advice": "Take care."})
    text = Catalog().text("prompts", "thoth.nudge").render({"intent": "fire the kiln"})
    assert "firing kilns" in text and "glaze" not in text
    assert episodes.last_at(root, "nudge_invoked")


def test_a_bare_interpreter_can_import_it():
    code = "import sys; sys.path[:0] = sys.argv[1:]; import recurgent.memory.codebase.episodes"
    package = Path(episodes.__file__).parents[3]
    subprocess.run([sys.executable, "-S", "-c", code, package], check=True)


def test_an_episode_is_found_by_a_word_that_folding_changes(root):
    episodes.append(root, "file_changed", summary="أصلحت الفرن", path="a.py")
    assert len(hits("أصلحت")) == 1
