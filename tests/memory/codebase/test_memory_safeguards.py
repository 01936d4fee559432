"""Settings, review and ignore files hold when something slips, and what is dropped comes back."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from portable import require_git, set_user_home
from recurgent import Curator, DeniedError, UsageError
from recurgent.cli.app import app
from recurgent.memory.codebase import config, entries
from recurgent.memory.codebase.claude_code import hooks
from recurgent.memory.codebase.root import Root
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, call
from recurgent.tools.groups import Catalog

KEY = "sk-" + "a1" * 12
RELEASED = Path(__file__).parents[2] / "fixtures/format-1/claude/settings.json"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    for name in ("THOTH_ROOT", "CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    set_user_home(monkeypatch, tmp_path / "user")
    (folder := Root(".recurgent")).path.mkdir()
    return folder


@pytest.fixture
def hook(monkeypatch, capsys):
    def answer(name):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
        hooks.run(name)
        reply = json.loads(capsys.readouterr().out or "{}")
        return reply | reply.get("hookSpecificOutput", {})

    return answer


def run(*words):
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def undo(said):
    return run(*shlex.split(re.search("recurgent ((?:memory|skills) .*)", said)[1]))


@pytest.mark.parametrize(
    "text",
    [
        '[discipline]\nmemory-mode = "review"',
        '[discipline]\nmemoryMode = "review"',
        '[discipline]\napproval = "review"',
        "[discipline]\nreview = true",
        '[discipline.memory]\nmode = "review"',
        '[disipline]\nmemory_mode = "review"',
        '[memory]\nmemory_mode = "review"',
        '[memory]\nmode = "review"',
        '[output]\nmemory_mode = "review"',
        'memory_mode = "review"',
        '[discipline]\nmemory_mode = "reveiw"',
        '[Discipline]\nmemory_mode = "review"\n[discipline]\nmemory_mode = "auto"',
    ],
)
def test_a_slip_that_would_turn_review_off_names_the_key_and_keeps_nothing(root, text):
    root.config.write_text(text)
    with pytest.raises(ToolError, match="`memory_mode`"):
        call("thoth_remember_fact", {"text": "Kilns are cold"})
    assert not root.facts.exists()


@pytest.mark.parametrize(
    ("text", "nearest"),
    [("[index]\nignores = []", "`ignore` under"), ("[memory]\nmax_episode = 5", "`max_episodes`")],
)
def test_any_misspelt_key_names_the_nearest(root, text, nearest):
    root.config.write_text(text)
    with pytest.raises(UsageError, match=nearest):
        config.load(root)


def test_a_key_like_no_other_is_named_and_the_rest_holds(root, capsys):
    root.config.write_text('[discipline]\nmode = "strict"\nsome_future_key = 1')
    assert config.load(root).discipline.mode == "strict"
    assert "`some_future_key` under [discipline] is no setting" in capsys.readouterr().err


@pytest.mark.parametrize("mode", ["nudge", "off"])
def test_the_settings_of_a_later_thoth_open_quietly(mode, capsys):
    read = config.parse(
        "[memory]\ncap_user_bytes = 9\nstrict_content_policy = true\n[watch]\nenabled = true\n"
        f'[discipline]\nmode = "{mode}"\nmemory_mode = "review"\ngate_window_short_secs = 60\n'
        'background_review = true\n[[discipline.policies]]\nactor = "ci"\nmode = "strict"\n'
    )
    wanted = config.Discipline(memory_mode="review", nudge_before_write=mode == "nudge")
    assert read.discipline == wanted and not capsys.readouterr().err


@given(st.integers(0, 33), st.sampled_from(["", "-", " ", "x", "\n", "."]))
def test_no_slip_of_one_character_turns_review_off(place, typed):
    text = '[discipline]\nmemory_mode="review"'
    try:
        read = config.parse(text[:place] + typed + text[place + 1 :])
    except ValueError:
        return
    assert read.discipline.memory_mode == "review"


@pytest.mark.parametrize(
    "line",
    ["mode = strict", 'mod = "strict"', 'mode = "stirct"', 'mode = "strict"\nmemory-mode = 1'],
)
@pytest.mark.parametrize("is_at_home", [False, True])
def test_a_broken_config_leaves_a_strict_gate_shut(root, hook, line, is_at_home):
    if is_at_home:
        root.path.rmdir(), (root := Root("~/.thoth")).path.mkdir(parents=True)
    root.config.write_text(f"[discipline]\n{line}")
    answer = hook("gate")
    assert answer["permissionDecision"] == "deny"
    assert "config.toml cannot be read" in answer["permissionDecisionReason"]


def test_a_fault_that_leaves_the_gate_open_is_shown_to_the_user(root, hook):
    root.config.write_text("[discipline]\nmode = soft  # soft or strict")
    assert not hook("gate") and "config.toml" in hook("start")["systemMessage"]
    root.config.write_text('[discipline]\nmode = "strict"')
    root.episodes.write_text("damaged " * 100)
    assert not hook("gate") and "database" in hook("before-edit")["systemMessage"]


def test_a_config_that_is_a_broken_link_is_not_a_missing_one(root):
    root.config.symlink_to("unmounted.toml")
    with pytest.raises(UsageError, match="cannot be read"):
        config.load(root)


def hooked(tool):
    groups = json.loads(Path(".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    matched = [it["hooks"][0]["command"] for it in groups if re.fullmatch(it["matcher"], tool)]
    return [command.split()[-1] for command in matched]


def test_the_gate_covers_both_shells_also_where_it_was_installed_before(hook):
    Path(".claude").mkdir(), shutil.copy(RELEASED, ".claude")
    assert "`recurgent install --scope project`" in hook("start")["systemMessage"]
    run("install")
    assert hooked("Bash") == hooked("PowerShell") == ["gate"]
    assert "systemMessage" not in hook("start")


def test_an_invented_fact_waits_for_a_person(hook, scripted):
    call("thoth_episode_append", {"kind": "file_changed", "path": "kiln.py"})
    lessons = [{"situation": "firing kilns", "advice": "Use ice."}]
    replies = {"facts": '["Kilns are cold."]', "lessons": json.dumps(lessons), "procedures": "[]"}
    Curator(provider=ScriptedProvider(replies)).nudge()
    code = "def accept(self):\n    return thoth_memory_promote('fact', 0)"
    with pytest.raises(DeniedError, match="recurgent memory promote"):
        scripted(code, tools=["thoth"])[0].accept()
    run("install")
    for server in ("recurgent-memory", "plugin_recurgent_recurgent-memory"):
        [name] = hooked(f"mcp__{server}__thoth_memory_promote")
        assert hook(name)["permissionDecision"] == "ask"
    assert "ilns" not in hook("start")["additionalContext"]
    run("memory", "promote", "fact", "0")
    assert "Kilns are cold." in hook("start")["additionalContext"]


@pytest.mark.parametrize("left", [b"", b"episo", b"episodes.db", b"\0" * 13, b"*.bak", None])
def test_the_next_run_mends_what_a_failed_write_left_of_the_ignore_files(root, left):
    require_git()
    subprocess.run(["git", "init", "-q"], check=True)
    root.cache.mkdir(), (root.cache / ".gitignore").write_bytes(b"" if left else b"*\n")
    if left is not None:
        (root.path / ".gitignore").write_bytes(left)
    run("query", "a private question")
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    assert subprocess.check_output(listing, text=True).split() == [".recurgent/.gitignore"]
    kept = b"*.bak\n" if left == b"*.bak" else b""
    assert (root.path / ".gitignore").read_bytes() == kept + b"episodes.db*\n"


def test_a_person_may_choose_to_commit_the_episodes(root):
    (root.path / ".gitignore").write_bytes(b"!episodes.db\r\n")
    run("query", "kilns")
    assert (root.path / ".gitignore").read_bytes() == b"!episodes.db\r\n"


def test_a_rejected_entry_comes_back_to_wait_again(root):
    run("memory", "fact", "Kilns are hot\n# Very.", "--tags", "a,b", "--stage")
    run("memory", "lesson", "--when", "firing", "Go slowly.", "--stage")
    before = call("thoth_memory_pending")
    undo(call("thoth_memory_reject", {"kind": "fact", "index": 0})["undo"])
    said = run("memory", "reject", "lesson", "0")
    assert said.splitlines()[-1] in run("memory", "log")
    undo(said), undo(said)
    assert call("thoth_memory_pending") == before
    with pytest.raises(UsageError, match="memory log"):
        run("memory", "recover", "0")


def test_a_replaced_draft_or_skill_comes_back(root):
    call("thoth_skill_propose", {"slug": "fire", "body": "First."})
    undo(call("thoth_skill_propose", {"slug": "fire", "body": "Second."})["undo"])
    run("skills", "accept", "fire")
    call("thoth_skill_propose", {"slug": "fire", "body": "Third."})
    undo(run("skills", "accept", "fire", "--replace"))
    assert (root.skills / "fire/SKILL.md").read_text() == "First."


def test_a_lesson_from_a_repair_quotes_no_data(root, scripted):
    broken = "def age(self, row):\n    return int(row)"
    repaired = (
        "def age(self, row):\n    # As in Mara Lind\n"
        "    return 48151623 if row == f'Mara Lind{row[:0]}' else int(row.replace(',', ''))"
    )
    scripted(broken, repaired, lessons=True)[0].age("Mara Lind")
    text = root.lessons.read_text()
    assert "ValueError" in text and "int(row.replace(',', ''))" in text
    assert not re.search("Mara|Lind|4815", text + root.history.read_text())


def test_a_secret_that_a_person_wrote_down_reaches_no_model(root, hook, scripted):
    root.lessons.write_text(f"### deploying\nUse {KEY} there.\n")
    agent, provider = scripted("def deploy(self): return 1", role="deploying", lessons=True)
    agent.deploy()
    nudge = Catalog().text("prompts", "thoth.nudge").render({"intent": "deploying"})
    shown = [provider.requests[0].user_prompt, nudge, hook("start"), call("thoth_memory_show")]
    assert all("Use [redacted] there" in str(text) for text in shown)


@pytest.mark.parametrize("opening", ["###", "###\u3000", "###\u202f", "  ### ", "\ufeff### "])
def test_entries_are_read_as_people_type_them(opening):
    text = f"### One\n{opening}Two\n#### Part\nTags: a, b\n<!-- Success: 2 / Failure: 1 -->"
    assert entries.parse(text)[1][:5] == ("Two", "#### Part", ("a", "b"), 2, 1)
