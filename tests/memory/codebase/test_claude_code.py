import asyncio
import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path

import mcp
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from portable import has_mode
from recurgent import UsageError
from recurgent.cli import main
from recurgent.cli.app import app
from recurgent.memory.codebase import config, episodes
from recurgent.memory.codebase.claude_code import documents
from recurgent.memory.codebase.claude_code.installation import PLUGIN
from recurgent.memory.codebase.root import Root

SETTINGS, SERVERS = Path(".claude/settings.json"), Path(".mcp.json")
OWN = {
    "permissions": {"allow": ["Bash(ls:*)"]},
    "hooks": {
        "Stop": [],
        "PreToolUse": [{"hooks": [{"type": "command", "command": "lint && bin/recurgent gate"}]}],
    },
    "env": {"GREETING": "olé"},
}


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A scratch HOME, and nothing in the environment that leads to the real one."""
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "THOTH"))]:
        monkeypatch.delenv(name)
    (folder := tmp_path / "user").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    rest = os.environ["PATH"] if os.name == "nt" else os.defpath  # Windows finds DLLs by it.
    monkeypatch.setenv("PATH", os.pathsep.join([sysconfig.get_path("scripts"), rest]))
    return folder


@pytest.fixture
def hook(monkeypatch, capsys):
    def answer(*args, stdin=None, **event):
        data = json.dumps({"session_id": "../s1", **event}).encode() if stdin is None else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        monkeypatch.setattr(sys, "argv", ["recurgent", *args])
        monkeypatch.setattr(signal, "getsignal", lambda _: signal.SIG_IGN)  # Ctrl-C stays pytest's.
        main()
        out, answer.stderr = capsys.readouterr()
        return json.loads(out) if out else None

    return answer


def run(*args, stdin=None):
    done = CliRunner().invoke(app, args, input=stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def memory(*lines, folder=".recurgent", encoding="utf-8"):
    root = Root(folder)
    root.path.mkdir(exist_ok=True)
    root.config.write_text("\r\n".join(["[discipline]", *lines]), encoding)
    return root


def tree(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def denial(answer):
    assert answer["hookSpecificOutput"].pop("hookEventName") == "PreToolUse"
    assert answer["hookSpecificOutput"].pop("permissionDecision") == "deny"
    return answer["hookSpecificOutput"]["permissionDecisionReason"]


def context(answer):
    assert [*answer["hookSpecificOutput"]] == ["hookEventName", "additionalContext"]
    return answer["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_strict_gate_wants_a_recent_recall(hook, encoding):
    root = memory('mode = "Strict"', folder=".thoth", encoding=encoding)
    before = tree()
    for stdin in (b"", b"[1]", b"\xff{", b"{}"):
        assert "No recall is recorded. Call thoth_recall" in denial(hook("gate", stdin=stdin))
    assert tree() == before
    run("query", "parcels")
    assert hook("gate") is None
    with closing(sqlite3.connect(root.episodes)) as connection, connection:
        connection.execute("UPDATE episodes SET at_unix_ns = at_unix_ns - 200000000000")
    assert "one lasts 180 s" in denial(hook("gate"))


def test_the_gate_can_want_a_nudge_too(hook):
    root = memory('mode = "strict"', "gate_require_nudge = true")
    run("query", "parcels")
    assert "thoth.nudge" in denial(hook("gate"))
    episodes.append(root, "nudge_invoked", intent="split parcels")
    assert hook("gate") is None


def test_a_soft_gate_is_silent_and_the_reminder_grants_nothing(hook):
    assert [hook("gate"), hook("hook", "start"), hook.stderr, tree()] == [None, None, "", {}]
    memory()
    assert hook("gate") is None
    assert "thoth_recall" in context(hook("hook", "before-edit"))
    memory('mode = "strict"', "nudge_before_write = false")
    assert hook("gate") is None


@pytest.mark.parametrize("name", ["config.toml", "episodes.db"])
def test_the_gate_fails_open_and_says_so(hook, name):
    (memory('mode = "strict"').path / name).write_text("damaged " * 100)
    assert hook("gate") is None and "gate was skipped" in hook.stderr


def test_which_folder_governs(hook, user, tmp_path, monkeypatch):
    memory('mode = "strict"', folder=user / ".thoth")
    assert denial(hook("gate"))
    memory('mode = "strict"', "global_fallback = false", folder=user / ".thoth")
    assert hook("gate") is None
    memory('mode = "strict"')
    assert hook("gate", cwd=str(tmp_path)) is None
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", os.getcwd())
    assert denial(hook("gate", cwd=str(tmp_path)))


def test_the_gate_loads_nothing_heavy():
    memory('mode = "strict"')
    command = [sys.executable, "-X", "importtime", "-m", "recurgent", "gate"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert denial(json.loads(done.stdout)) and "tomllib" in loaded
    assert not loaded & {"typer", "pydantic", "structlog", "rich"}


def test_a_session_starts_with_the_newest_lessons_and_facts_that_fit(hook):
    root = memory('mode = "strict"')
    root.lessons.write_text("".join(f"### case {n}\nMind it 🙂.\n" for n in range(2000)), "utf-8")
    root.facts.write_text("### Invoices are numbered per tenant\n")
    text = context(hook("hook", "start"))
    assert "> ### case 1999\n" in text and "case 1000" not in text and "per tenant" in text
    assert 9000 < len(text.encode("utf-16-le")) / 2 <= 10_000
    assert denial(hook("gate"))


def test_a_stop_captures_the_edits_and_asks_once_for_reflection(hook):
    root, edit = memory(), {"file_path": os.path.abspath("split.py")}
    assert hook("hook", "stop") is None
    assert "thoth_lesson_outcome" in context(hook("hook", "after-edit", tool_input=edit))
    assert hook("hook", "after-edit", tool_input=edit) is None
    assert hook("hook", "stop", session_id="another") is None
    answer = hook("hook", "stop", last_assistant_message="Parcels now split. KEY=sk-" + "a" * 20)
    assert "decision" not in answer and answer["hookSpecificOutput"]["hookEventName"] == "Stop"
    assert "thoth_remember_lesson" in answer["hookSpecificOutput"]["additionalContext"]
    assert [episode.text for episode in episodes.recent(root, 9)] == [
        "file_changed: path=split.py; summary=Parcels now split. KEY=[redacted]"
    ]
    hook("hook", "after-edit", tool_input=edit)
    assert hook("hook", "stop", stop_hook_active=True) is None
    assert "[episode]" in run("query", "parcels")


@pytest.mark.parametrize("name", ["plans/split.md", "projects/-shop/memory/MEMORY.md"])
def test_claudes_own_plans_and_memory_are_no_edits_of_the_code(hook, user, name):
    root, edit = memory(), {"file_path": str(user / ".claude" / name)}
    for event in ("before-edit", "after-edit", "stop"):
        assert hook("hook", event, tool_input=edit) is None
    assert not episodes.recent(root, 9)


def test_reflection_after_every_edit_replaces_that_at_the_stop(hook):
    memory('reflect_cadence = "every"')
    for _ in range(2):
        assert "Reflect" in context(hook("hook", "after-edit", tool_input={"notebook_path": "n"}))
    assert hook("hook", "stop") is None


def test_what_is_installed_is_the_plugin_and_it_works():
    memory('mode = "strict"')
    run("install")
    assert "already" in run("install")
    hooks = json.loads(SETTINGS.read_text())["hooks"]
    assert hooks == json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]
    assert json.loads((PLUGIN / ".claude-plugin/plugin.json").read_text())["name"]
    skills = {path.parent.name: path.read_text() for path in Path(".claude").rglob("SKILL.md")}
    assert [yaml.safe_load(text.split("---")[1])["name"] for text in skills.values()] == [*skills]

    def answers():
        commands = [group["hooks"][0]["command"] for groups in hooks.values() for group in groups]
        done = [subprocess.run(c, shell=True, input=b"{}", capture_output=True) for c in commands]
        assert {(each.returncode, each.stderr) for each in done} == {(0, b"")}
        return b"".join(each.stdout for each in done)

    async def recall():
        [entry] = json.loads(SERVERS.read_text())["mcpServers"].values()
        async with mcp.Client(mcp.StdioServerParameters(**entry, env=dict(os.environ))) as client:
            await client.call_tool("thoth_recall", {"query": "parcels"})
            return {tool.name for tool in (await client.list_tools()).tools}

    assert b'"deny"' in answers()
    offered = asyncio.run(recall())
    assert b'"deny"' not in answers()
    named = {word for word in "".join(skills.values()).split("`") if word.startswith("thoth_")}
    assert named and named <= offered


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_uninstalling_restores_every_byte(encoding):
    if encoding:
        SETTINGS.parent.mkdir()
        SETTINGS.write_text(json.dumps(OWN) + "\r\n", encoding)
        SERVERS.write_text('{ "mcpServers":{"recurgent": {"command": "recurgent"}} }', encoding)
    before = tree()
    run("install"), run("install")
    assert tree() != before
    run("uninstall")
    assert tree() == before and "not installed" in run("uninstall")


def test_changes_since_installing_are_kept():
    SETTINGS.parent.mkdir()
    SETTINGS.write_text(json.dumps(OWN, indent="\t"))
    run("install")
    SETTINGS.write_text(SETTINGS.read_text().replace("olé", "salut"))
    (skill := Path(".claude/skills/thoth-reflect/SKILL.md")).write_text("mine")
    assert "kept" in run("install") and "kept" in run("uninstall")
    left = json.loads(SETTINGS.read_text())
    assert left["hooks"] == {"PreToolUse": OWN["hooks"]["PreToolUse"]}
    assert left["env"] == {"GREETING": "salut"} and '\n\t"env"' in SETTINGS.read_text()
    assert skill.read_text() == "mine"


def test_an_installation_from_another_machine_comes_out_too(monkeypatch, tmp_path):
    run("install")
    monkeypatch.setenv("RECURGENT_HOME", str(tmp_path / "other"))
    run("uninstall")
    assert not any(tree().values())


def test_the_user_scope_keeps_links_and_modes(user):
    (real := user / "dotfiles.json").write_text('{"numStartups": 3}')
    real.chmod(0o600)
    (user / ".claude.json").symlink_to(real)
    before = tree(user)
    run("install", "--scope", "user")
    [entry] = json.loads(real.read_text())["mcpServers"].values()
    assert Path(entry["command"]).is_absolute() and has_mode(real, 0o600)
    assert (user / SETTINGS).exists() and tree() == {}
    run("uninstall", "--scope", "user")
    assert tree(user) == before and (user / ".claude.json").is_symlink()


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize(
    "text",
    ['{"a": 1,}', "[]", '{"mcpServers": []}', '{"a": 1, "a": 2}', '{"a": 1e999}', "[" * 9999],
)
def test_damaged_json_is_refused_and_nothing_is_touched(command, text):
    if command == "uninstall":
        run("install")
    SERVERS.write_text(text)
    before = tree()
    with pytest.raises(UsageError, match=r"Nothing was changed.*\.mcp\.json"):
        run(command)
    assert tree() == before


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(
    st.dictionaries(st.text(max_size=4), VALUES, max_size=4),
    st.sampled_from(["recurgent", "/my tools/recurgent", "/o'neill/recurgent"]),
)
def test_any_settings_survive(document, program):
    ours = json.loads((PLUGIN / "hooks/hooks.json").read_text())
    written = documents.render(documents.added(document, ours, program), None)
    assert documents.removed(documents.parse(written), ours) == document


def test_setup_changes_only_what_is_answered():
    root = memory("# Ours.", 'Mode = "soft"', "later_key = 1", encoding="utf-16")
    assert "Answer soft or strict" in run("setup", stdin="firm\nSTRICT\n60\n\nreview\n\n")
    assert config.load(root).discipline == config.Discipline(
        mode="strict", gate_window_secs=60, memory_mode="review"
    )
    assert "# Ours." in (text := root.config.read_text()) and "later_key = 1" in text
    run("setup", "--accept-defaults")
    assert root.config.read_text() == text and 'mode = "strict"' in run("setup", "--show")


def test_setup_writes_nothing_until_it_has_its_answers():
    run("setup", "--show")
    with pytest.raises(UsageError, match="--accept-defaults"):
        run("setup", stdin="strict\n")
    assert tree() == {}
    run("setup", "--accept-defaults")
    assert config.parse(Root.find().config.read_text()) == config.Config()
