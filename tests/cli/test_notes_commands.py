import asyncio
import json
import os
import subprocess
import sys

import mcp
import pytest
from typer.testing import CliRunner

from recurgent.cli.app import app
from recurgent.tools import context, groups


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


def notes(*args, stdin=None, status=0):
    done = CliRunner().invoke(app, ["notes", *args], input=stdin, catch_exceptions=False)
    assert (done.exit_code, context.current.get()) == (status, None), done.output
    return done.output


def test_every_tool_has_a_command_under_its_own_name():
    for name in groups.Catalog(["notes", "conversations"]):
        assert "--json" in notes(name, "--help")
    assert "remember" in notes("--help")


def test_fields_come_in_order_or_as_options_in_any_spelling(folder):
    piped = "Cone six, café.\r\n".encode("utf-16")
    notes("write", "Kiln Log", "-", "--folder", "studio", "--tags", "a", "--tags", "b", stdin=piped)
    notes("edit", "Kiln Log", "--operation", "append", "--content", "- [temp] ten")
    notes("write", "12", "[1, 2]", "--metadata", '{"status": "wet"}')
    assert "café.\n- [temp] ten" in notes("read", "Kiln", "Log")
    assert "- a\n- b" in notes("read", "Kiln Log", "--raw")
    assert "status: wet" in (folder / "12.md").read_text() and "[1, 2]" in notes("read", "12")
    found = json.loads(notes("search", "cone", "six", "--limit", "1", "--json"))
    assert [hit["title"] for hit in found["results"]] == ["Kiln Log"]
    assert "notes: 2" in notes("status")


def test_changes_and_turns_are_told_in_words():
    assert notes("write", "Kiln", "hot") == "Created Kiln.md\n"
    assert notes("edit", "Kiln", "append", "dry") == "Updated Kiln.md\n"
    assert notes("move", "Kiln", "--to", "old/") == "Moved Kiln.md to old/Kiln.md\n"
    assert notes("delete", "Kiln").startswith("Deleted old/Kiln.md\n")
    turns = '[{"speaker": "A", "text": "walrus", "id": "t1"}]'
    notes("capture-conversation", turns, "--at", "2031-03-09T14:05")
    assert notes("search-conversations", "walrus") == "2031-03-09T14:05 A  (t1)\n    walrus\n"


def test_failures_say_why_and_exit_with_1():
    assert "Required" in notes("write", "Title", status=1)
    assert "not JSON" in notes("write", "a", "b", "--metadata", "{a", status=1)
    assert notes("read", "Nothing", status=1)
    assert "too many" in notes("delete", "Kiln", "Log", status=1)


def test_a_note_cannot_steer_the_terminal(folder):
    folder.mkdir()
    (folder / "Loud.md").write_text("walrus \x1b[2J")
    assert "\x1b" not in notes("read", "Loud") + notes("recall", "walrus")


def test_remember_loses_nothing_and_repeats_nothing(folder):
    opening = "The kiln in the back room of the studio fires only on the days named here:"
    for day in ("Friday", "Monday", "Friday", "Monday"):
        notes("remember", *opening.split(), day)
    assert len([*(folder / "agent" / "memories").iterdir()]) == 2
    assert notes("recall", "Monday").startswith("1. The kiln")


def test_remember_repeats_nothing_that_has_windows_line_ends(folder):
    for _ in range(2):
        notes("remember", "Rent\r\nis due")
    assert len([*(folder / "agent" / "memories").iterdir()]) == 1


def test_other_commands_load_no_tools():
    code = (
        "import sys, recurgent.cli.app as a\ntry: a.app(['--help'])\nfinally: print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "recurgent.cli.notes" in loaded and "recurgent.tools" not in loaded


def test_a_server_remembers_and_recalls_in_its_project(tmp_path):
    notes("create-project", "work", str(tmp_path / "work"))
    args = ["-m", "recurgent", "mcp", "--transport", "stdio", "--project", "work"]
    server = mcp.StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))

    async def main():
        async with mcp.Client(server) as client:
            assert "long-term memory" in client.instructions
            await client.get_prompt("remember", {"text": "Rent is due on the third."})
            return await client.get_prompt("recall", {"query": "rent"})

    assert "due on the third" in asyncio.run(main()).messages[0].content.text
    assert len([*(tmp_path / "work").rglob("*.md")]) == 1


def test_a_change_or_a_read_that_fails_is_told_in_words():
    notes("write", "Kiln log", "Cone six.")
    notes("write", "Glaze", "Blue.")
    assert "Try kiln-log." in notes("read", "cone six", status=1)
    assert "no such note" in notes("delete", "Nope", status=1)
    assert "give --overwrite" in notes("write", "Glaze", "Red.", status=1)
    assert "Glaze.md exists" in notes("move", "Kiln log", "Glaze.md", status=1)
    assert "to archive/Glaze.md" in notes("move", "Glaze", "archive/")
    assert json.loads(notes("read", "Nope", "--json", status=1))["error"] == "NOTE_NOT_FOUND"
    assert "Must not be blank" in notes("search-conversations", " ", status=1)
