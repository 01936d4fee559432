"""A recall sees the files as they are, and indexes only what it may."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import mcp
import pytest
from typer.testing import CliRunner

from recurgent import tools
from recurgent.cli.app import app
from recurgent.tools import context


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_running_server_sees_each_change_with_no_index_call(codebase, home):
    codebase.write({"a.py": "def fire():\n    return 'bisque'"})
    codebase.git("init", "-b", "main")
    codebase.git("add", ".")
    codebase.git("commit", "-m", "first")
    codebase.git("switch", "-c", "other")
    settings = {"RECURGENT_HOME": str(home), "RECURGENT_EMBEDDINGS": "off"}
    server = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "recurgent", "mcp", "--tools", "thoth"],
        env=os.environ | settings,
        cwd=Path.cwd(),
    )

    async def use():
        async with mcp.Client(server) as client:

            async def found():
                reply = await client.call_tool("thoth_recall", {"query": "fire"})
                return {
                    hit["path"]: hit["body"][-7:-1] for hit in reply.structured_content["chunks"]
                }

            assert await found() == {"a.py": "bisque"}
            codebase.write({"a.py": "def fire():\n    return 'glazed'"})
            assert await found() == {"a.py": "glazed"}
            codebase.write({"new/b.py": "fire = 'cooled'"})
            Path("a.py").unlink()
            assert await found() == {"new/b.py": "cooled"}
            codebase.git("add", "-A")
            codebase.git("commit", "-m", "second")
            codebase.git("switch", "main")
            assert await found() == {"a.py": "bisque"}

    asyncio.run(use())


def test_the_command_builds_the_index_at_the_projects_root_and_keeps_it_current(
    codebase, monkeypatch
):
    codebase.git("init")
    codebase.write({"a.py": "kiln = 1", "src/b.py": "clay = 1"})
    monkeypatch.chdir("src")
    assert "kiln = 1" in command("query", "kiln")
    codebase.write({"../a.py": "kiln = 2"})
    assert "kiln = 2" in command("query", "kiln")


@pytest.mark.posix("time of a file's last change, besides the one that can be set")
def test_quick_edits_that_keep_the_size_and_the_time_are_seen(codebase):
    for number in range(10):
        codebase.write({"a.py": f"kiln = {number}"})
        os.utime("a.py", (1, 1))
        assert codebase.hits("kiln")[0]["body"] == f"kiln = {number}"


def test_only_what_was_named_is_kept_current(codebase):
    codebase.write({"src/a.py": "kiln = 1", "other/b.py": "kiln = 1"})
    tools.call("thoth_index", {"path": "src"})
    codebase.write({"src/c.py": "kiln = 1"})
    assert codebase.paths("kiln") == {"src/a.py", "src/c.py"}
    shutil.rmtree("src")
    assert codebase.paths("kiln") == set()


def test_the_home_folder_is_not_indexed_by_accident(codebase, monkeypatch):
    monkeypatch.chdir(Path.home())
    codebase.write({"diary.md": "kiln", "work/a.py": "kiln = 1"})
    assert codebase.paths("kiln") == set()
    with context.within(context.Context()):
        with pytest.raises(tools.ToolError, match="--read"):
            tools.call("thoth_index")
        assert tools.call("thoth_index", {"path": "work"})["files"] == 1


def test_a_folder_outside_the_project_is_read_only_while_somebody_allows_it(
    codebase, tmp_path, monkeypatch
):
    typed, granted = tmp_path / "typed/a.py", tmp_path / "granted/a.py"
    codebase.write({typed: "kiln = 1", granted: "kiln = 1"})
    command("index", str(typed.parent))
    with context.within(context.Context({"read": [str(granted.parent)]})):
        tools.call("thoth_index", {"path": str(granted.parent)})
        assert codebase.paths("kiln") == {typed.as_posix(), granted.as_posix()}
    with context.within(context.Context()):
        assert codebase.paths("kiln") == {typed.as_posix()}
        monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "cloned"))
        assert codebase.paths("kiln") == set()
