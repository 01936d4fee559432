"""Projects from the command line, and the steps that Basic Memory's OpenClaw plugin takes."""

import asyncio
import os
import sys

import mcp
import pytest
from typer.testing import CliRunner

from recurgent import tools
from recurgent.cli.app import app
from recurgent.errors import UsageError
from recurgent.memory import notes
from recurgent.tools import ToolError


def run(*args, status=0):
    done = CliRunner().invoke(app, [*map(str, args)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.fixture
def vault(tmp_path):
    folder = tmp_path / ".sync" / "My Vault"
    folder.mkdir(parents=True)
    (folder / "Rent.md").write_text("Due on the third.")
    return folder


@pytest.mark.parametrize("command", [("notes", "create-project"), ("project", "add")])
def test_a_person_adds_any_folder_and_a_tool_does_not(vault, command):
    with pytest.raises(ToolError, match="not given it"):
        tools.call("create_memory_project", {"name": "home", "path": str(vault)})
    run(*command, "home", "../.sync/My Vault")
    assert "Rent" in run("notes", "search", "third", "--project", "home")


def test_a_name_in_use_takes_only_its_own_folder(vault, tmp_path):
    run("project", "add", "client", vault)
    (tmp_path / "link").symlink_to(vault)
    assert "already" in run("project", "add", "Client", tmp_path / "link")
    assert notes.create_memory_project("client", f"{vault}/").already_exists
    said = run("notes", "create-project", "CLIENT", "other", "--set-default", status=1)
    assert str(vault) in said and "recurgent project remove client" in said
    assert not os.path.exists("other") and notes.list_memory_projects().default_project == "main"


def test_projects_are_listed_chosen_and_removed(vault):
    run("project", "add", "home", vault)
    run("project", "default", "HOME")
    assert run("project", "list").splitlines()[-1].split()[::3] == ["home", "yes"]
    assert "third" in run("notes", "read", "Rent")
    assert str(vault) in run("project", "remove", "home")
    assert (vault / "Rent.md").exists() and "home " not in run("project", "list")
    assert notes.list_memory_projects().default_project == "main"
    with pytest.raises(UsageError, match="RECURGENT_NOTES"):
        run("project", "remove", "main")
    with pytest.raises(ToolError, match="No project"):
        run("project", "default", "home")


TASK_SCHEMA = """---
title: Task
type: schema
entity: Task
schema:
  description: "string, the work"
  status?(enum): "[active, done], how far it is"
  helpers?: "array, who joins in"
---
"""


def test_the_plugins_steps(vault, tmp_path):
    run("project", "add", "agent", vault, "--default")
    args = ["-m", "recurgent", "mcp", "--transport", "stdio"]
    server = mcp.StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))

    async def steps(client):
        async def call(tool, **arguments):
            reply = await client.call_tool(tool, arguments | {"output_format": "json"})
            assert not reply.is_error, reply.content
            return reply.structured_content.get("result", reply.structured_content)

        assert (await call("list_memory_projects"))["default_project"] == "agent"
        start = {"project_name": "agent", "project_path": str(vault), "set_default": True}
        await call("create_memory_project", **start)
        run("project", "add", "second", tmp_path / "second", "--default")  # Another agent starts.

        assert (await call("read_note", identifier="schema/Task"))["title"] is None
        await call("write_note", title="Task", content=TASK_SCHEMA, directory="schema")
        assert (await call("read_note", identifier="schema/Task"))["title"] == "Task"
        task = "---\ntype: Task\nstatus: active\ndescription: Mend it\n---\nThe kiln door."
        await call("write_note", title="Mend Kiln", content=task, directory="tasks")
        assert (vault / "tasks" / "Mend Kiln.md").exists()
        name = {"identifier": "tasks/mend-kiln"}
        await call("edit_note", **name, operation="append", content="Hinge.")
        assert "Hinge." in (await call("read_note", **name))["content"]

        for asked in ({"query": "Mend Kiln"}, {"note_types": ["Task"], "status": "active"}):
            assert (await call("search_notes", **asked))["results"][0]["title"] == "Mend Kiln"
        assert (await call("build_context", url="tasks/*", depth=1))["results"]
        assert "Mend Kiln" in [it["title"] for it in await call("recent_activity", timeframe="1d")]
        assert (await call("schema_validate", note_type="Task"))["warning_count"] == 0
        [dropped] = (await call("schema_diff", note_type="Task"))["dropped_fields"]
        assert dropped["declared_in"]

        turn = "### 14:05\n\n**User:**\nWhere is the walrus?\n\n**Assistant:**\nAshore.\n\n---"
        day = {"identifier": "conversations-2031-03-09"}
        await call("edit_note", **day, operation="append", content=turn)
        assert (await call("search_conversations", query="walrus"))["results"]

        moved = await call("move_note", **name, destination_folder="archive")
        assert moved["moved"] and (vault / "archive" / "Mend Kiln.md").exists()
        assert (await call("delete_note", identifier="archive/Mend Kiln"))["deleted"]
        assert not (vault / moved["file_path"]).exists()

    async def main():
        async with mcp.Client(server) as client:
            await steps(client)

    asyncio.run(main())
