"""Which project a folder belongs to, and what each project has to itself."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import recurgent
from portable import IS_WINDOWS, set_user_home
from recurgent import Agent, FrozenError, tools
from recurgent.cli.app import app
from recurgent.project import find_project
from recurgent.tools.groups import Catalog

ONE = "def one(self): return 1"
needs_root = pytest.mark.skipif(
    IS_WINDOWS or os.geteuid() != 0, reason="only root can give a file away, and Windows has none"
)


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """`enter("a/src", "a/.git")` makes these markers, and goes to that folder."""

    def go(folder, *markers):
        for marker in markers:
            (tmp_path / marker).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / marker).touch()
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        return tmp_path / folder

    return go


def cli(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False)


def in_a_process(*args, stdin="", **variables):
    command, env = [sys.executable, "-m", "recurgent", *args], os.environ | variables
    return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("markers", "project"),
    [
        (["a/recurgent.toml", "a/b/.git/HEAD", "a/b/c/pyproject.toml"], "a"),
        (["a/recurgent.toml", "a/b/recurgent.toml"], "a/b"),
        (["a/.git/HEAD", "a/b/c/pyproject.toml"], "a"),
        (["a/.git/HEAD", "a/b/.git"], "a/b"),
        (["a/pyproject.toml", "a/b/pyproject.toml"], "a/b"),
        (["a/.git/HEAD", "a/b/recurgent.toml/a-folder"], "a"),
        ([], None),
    ],
)
def test_the_nearest_folder_with_the_best_marker_is_the_project(enter, tmp_path, markers, project):
    enter("a/b/c", *markers)
    assert find_project() == (project and tmp_path / project)


def test_a_project_reached_through_a_link_is_the_same(enter, tmp_path):
    (tmp_path / "link").symlink_to(enter("a/src", "a/.git"))
    assert find_project(tmp_path / "link") == tmp_path / "a"


def test_the_users_own_file_marks_no_project_and_keeps_its_rights(enter, home, tmp_path, scripted):
    enter("home/work/a", "home/recurgent.toml")
    assert find_project() is None
    enter("home/work/a", "home/work/.git")
    assert find_project() == home / "work"
    enter("home", "home/.git")
    (home / "recurgent.toml").write_text("debug = true")
    assert scripted(ONE)[0].one() == 1


@needs_root
def test_another_users_file_in_a_shared_folder_is_passed_over(enter, tmp_path, scripted, capsys):
    enter("shared/mine")
    (tmp_path / "shared").chmod(0o1777)
    (file := tmp_path / "shared/recurgent.toml").write_text("frozen = true")
    os.chown(file, 4321, 4321)
    assert find_project() is None
    enter("shared/mine", "shared/pyproject.toml")
    assert scripted(ONE)[0].one() == 1
    assert "another user" in capsys.readouterr().err


@needs_root
def test_a_project_that_another_user_owns_keeps_its_settings(enter, tmp_path, scripted):
    enter("app/src")
    (file := tmp_path / "app/recurgent.toml").write_text("frozen = true")
    os.chown(file, 4321, 4321)
    with pytest.raises(FrozenError):
        scripted(ONE)[0].one()


@pytest.mark.posix("modes of folders")
def test_parents_that_cannot_be_searched_are_passed_over(enter, tmp_path):
    folder = enter("locked/a", "locked/recurgent.toml")
    code = (
        "import os, sys; from recurgent.project import find_project\n"
        "os.chmod('..', 0); os.geteuid() or os.seteuid(4321); print(find_project())"
    )
    try:
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "None\n"
    finally:
        folder.parent.chmod(0o700)


@pytest.mark.skipif(sys.platform != "linux", reason="Windows and macOS have no /proc")
def test_a_deleted_working_folder_stays_in_its_project(enter, tmp_path, scripted):
    enter("elsewhere").rmdir()
    assert scripted(ONE)[0].one() == 1
    enter("a/build").rmdir()
    (tmp_path / "a/recurgent.toml").write_text("frozen = true")
    with pytest.raises(FrozenError):
        scripted(ONE)[0].one()


def test_each_project_has_a_store_wherever_in_it_the_work_runs(enter, scripted):
    enter("us/app", "us/app/.git")
    assert scripted("def month(self, text): return text[:2]")[0].month("03/04") == "03"
    enter("uk/app", "uk/app/.git")
    assert scripted("def month(self, text): return text[3:]")[0].month("03/04") == "04"
    enter("us/app/src")
    assert Agent("helper", frozen=True).month("03/04") == "03"


def test_doctor_shows_the_project(enter, tmp_path):
    enter("a/src", "a/.git")
    assert f"project   {tmp_path / 'a'}\n" in cli("doctor").stdout


@pytest.fixture
def calls(enter, scripted, home):
    """A call in each of two projects, one outside any, and one that the release logged."""
    for folder in ("released", "outside", "ä", "ä2"):
        enter(folder, *([f"{folder}/.git"] if "ä" in folder else []))
        scripted("def echo(self, x): return x", store=False)[0].echo(folder)
    log = home / "recurgent.jsonl"
    log.write_text(log.read_text().replace('"project":null,', "", 1))
    return [json.loads(line) for line in log.read_text().splitlines()]


@pytest.mark.parametrize("is_respelled", [False, True])
@pytest.mark.parametrize(
    ("folder", "seen"), [("ä/src", ["ä"]), ("ä2", ["ä2"]), ("cwd", ["released", "outside"])]
)
def test_each_reader_of_the_log_shows_this_project(calls, enter, home, folder, seen, is_respelled):
    if is_respelled:
        (home / "recurgent.jsonl").write_text("".join(json.dumps(it) + "\n" for it in calls))
    enter(folder)
    for wider, expected in (([], seen), (["--all-projects"], [it["result"] for it in calls])):
        listed = cli("log", "--json", *wider).stdout.splitlines()
        assert [json.loads(line)["result"] for line in listed] == expected
        assert json.loads(cli("log", "stats", "--json", *wider).stdout)["calls"] == len(expected)
        read = tools.call("read-log", {"all_projects": bool(wider)})["entries"]
        assert [entry["result"] for entry in read] == expected
        page = cli("log", "html", "-o", "-", *wider).stdout
        assert [it["result"] for it in calls if it["call_id"] in page] == expected


def test_a_call_of_another_project_is_shown_only_on_request(calls):
    done = in_a_process("log", "show", calls[2]["call_id"])
    assert (done.returncode, done.stdout) == (1, "") and "--all-projects" in done.stderr
    assert "echo" in cli("log", "show", calls[2]["call_id"], "--all-projects").stdout


@pytest.mark.parametrize("command", ["", "--json", "stats", "stats --json", "html -o -"])
def test_a_command_that_finds_nothing_here_says_where_else_to_look(calls, enter, command):
    assert "--all-projects" not in in_a_process("log", *command.split()).stderr
    enter("new", "new/.git")
    assert "--all-projects" in in_a_process("log", *command.split()).stderr


def test_following_shows_this_projects_new_calls(calls, enter, scripted):
    enter("new", "new/.git")
    command, pipe = [sys.executable, "-m", "recurgent", "log", "-f", "--json"], subprocess.PIPE
    with subprocess.Popen([*command, "-n", "5"], stdout=pipe, stderr=pipe, text=True) as follower:
        try:
            assert "--all-projects" in follower.stderr.readline()
            for folder in ("ä", "new"):
                enter(folder)
                scripted("def echo(self, x): return x", store=False)[0].echo(folder)
            assert json.loads(follower.stdout.readline())["result"] == "new"
        finally:
            follower.kill()


def test_a_log_that_the_user_named_is_shown_whole(calls, home, monkeypatch):
    shutil.copy(home / "recurgent.jsonl", "production.jsonl")
    assert len(cli("log", "--json", "--file", "production.jsonl").stdout.splitlines()) == 4
    monkeypatch.setenv("RECURGENT_LOG", "production.jsonl")
    assert len(tools.call("read-log", {})["entries"]) == 4


def test_a_prompts_values_stay_in_their_project(enter, tmp_path, monkeypatch):
    set_user_home(monkeypatch, tmp_path)
    (tmp_path / ".map-think-do").mkdir()
    earlier = {"global": {"working_directory": "/earlier"}}
    (tmp_path / ".map-think-do/prompt_values.json").write_text(json.dumps(earlier))
    prompt = Catalog().text("prompts", "code-review")
    prompt.render({"code_path": "outside.py"})
    enter("a", "a/.git")
    assert prompt.complete("code_path", "") == prompt.complete("working_directory", "") == []
    prompt.render({"code_path": "a.py", "working_directory": "/a"})
    enter("b", "b/.git")
    assert prompt.complete("code_path", "") == prompt.complete("working_directory", "") == []
    enter("a/src")
    assert prompt.complete("code_path", "") == ["a.py"]
    assert "/a" not in prompt.render({"code_path": "b.py"})
    enter("cwd")
    assert prompt.complete("code_path", "") == ["outside.py"]


@pytest.mark.parametrize(
    ("markers", "folder"),
    [
        (["a/.git"], "a/.recurgent"),
        (["a/.git", "a/.thoth/MEMORY.md"], "a/.thoth"),
        (["a/.git", "a/.recurgent/MEMORY.md", "a/b/.thoth/MEMORY.md"], "a/b/.thoth"),
        (["a/b/.git", "a/.recurgent/MEMORY.md"], "a/b/.recurgent"),
        (["a/.recurgent/MEMORY.md"], "a/b/c/.recurgent"),
        ([".git", ".recurgent/MEMORY.md"], "a/b/c/.recurgent"),
    ],
)
def test_a_codebases_memory_is_its_projects(enter, tmp_path, monkeypatch, markers, folder):
    set_user_home(monkeypatch, tmp_path)
    enter("a/b/c", *markers)
    tools.call("thoth_remember_fact", {"text": "Kilns cool slowly."})
    assert "Kilns" in (tmp_path / folder / "MEMORY.md").read_text()


def test_the_server_and_the_hooks_alone_start_from_claudes_folder(enter, tmp_path):
    claudes = {"CLAUDE_PROJECT_DIR": str(enter("a/src", "a/.git"))}
    enter("b", "b/.git")
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
    fact = {"name": "thoth_remember_fact", "arguments": {"text": "Kilns cool slowly."}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "a", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": fact},
    ]
    command, pipe = [sys.executable, "-m", "recurgent", "mcp"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | claudes) as server:
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            assert "id" not in message or b"result" in server.stdout.readline()
    assert "Kilns" in (tmp_path / "a/.recurgent/MEMORY.md").read_text()
    assert "Kilns" in in_a_process("hook", "start", stdin="{}", **claudes).stdout
    assert f"project   {tmp_path / 'b'}\n" in in_a_process("doctor", **claudes).stdout
    assert "CLAUDE_PROJECT_DIR" in in_a_process("mcp", CLAUDE_PROJECT_DIR="nowhere").stderr


def test_the_default_log_is_one_for_all_projects(enter, home):
    enter("a", "a/.git")
    assert recurgent.default_log_path() == home / "recurgent.jsonl"
