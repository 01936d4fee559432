import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from recurgent import Agent, UsageError, judge
from recurgent.cli.app import app
from recurgent.logs import trees
from recurgent.testing import ScriptedProvider

PLAN = "def plan(self, days):\n    return Agent.for_('clerk').price(days) + 1"
PRICE = "def price(self, days):\n    return days * 120"
MARKUP = "</script><img src=x onerror='document.title=1'><!-- [bold]$data \x1b[2J\u202e"


def log(*args):
    result = CliRunner().invoke(app, ["log", *args], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def listed(*args):
    return [json.loads(line) for line in log("--json", *args).stdout.splitlines()]


@pytest.fixture
def planner(scripted):
    """Five lines: a child and its parent written, both reused, and a refusal."""
    agent, _ = scripted(
        {
            "plan": ["def plan(self, days): return days / 0", PLAN],
            "price": PRICE,
            "book": "def book(self, x):\n    if x: raise Refused('no rooms')",
        },
        role="planner",
    )
    assert (agent.plan(1), agent.plan(2)) == (121, 241)
    with pytest.raises(recurgent.RecurgentError):
        agent.book(1)
    return agent


@pytest.fixture
def marked_up(scripted):
    code = f"def echo(self, x):\n    if not x: raise Refused({MARKUP!r})\n    return x  # {MARKUP}"
    agent, _ = scripted(code, role=f"<b>\x1b[2J{MARKUP}", debug=True)
    agent.echo(MARKUP + "\ud800")
    with pytest.raises(recurgent.RecurgentError):
        agent.echo("")


def test_the_table_and_its_filters(planner, log_lines):
    heading, *rows = log().stdout.splitlines()
    assert heading.split() == ["ended", "id", "status", "source", "took", "call"]
    assert [row.split()[4] for row in rows[:4]] == ["written", "written", "stored", "stored"]
    assert rows[3].endswith("planner.plan(2) -> 241") and "no rooms" in rows[4]
    assert ["┌ clerk.price(" in row for row in rows] == [True, False, True, False, False]
    lines = log_lines()
    assert listed() == lines
    assert listed("-n", "2") == lines[3:]
    assert listed("--role", "CLERK") == listed("--method", "price") == [lines[0], lines[2]]
    assert listed("--status", "error") == listed("--status", "refused") == lines[4:]
    assert listed("--trace", lines[3]["trace_id"][:8]) == lines[2:4]
    assert listed("--since", lines[1]["timestamp"], "--until", lines[2]["timestamp"]) == lines[1:3]
    assert listed("--since", "yesterday") == listed("--since", "99999 years") == lines
    assert (listed("--since", "1h"), listed("--until", "1h")) == (lines, [])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--since", "soon"], "is not a time"),
        (["--since", "500ms"], "is not a time"),
        (["--status", "fine"], "is not a status"),
        (["--file", "absent"], "no log at absent"),
        (["--file", "."], "not a regular file"),
        (["--role", "x", "stats"], "go after `stats`"),
        (["show", "abc"], "No call in"),
        (["html", "-o", "../home/recurgent.jsonl"], "the log itself"),
    ],
)
def test_bad_input_is_named(args, message):
    with pytest.raises(UsageError, match=message):
        log(*args)


def test_every_command_counts_the_lines_that_it_skips(planner, home, log_lines):
    last = log_lines()[-1]
    with (home / "recurgent.jsonl").open("a") as file:
        file.write(f'{json.dumps(last | {"format": 2})}\n\n[1]\n{{"timestamp":"20')
    for args in ([], ["--json"], ["stats"], ["html"], ["show", last["call_id"]]):
        report = log(*args).stderr
        assert "skipped 3 lines" in report and "newer Recurgent wrote 1" in report


def test_show_prints_each_attempt_and_the_children(planner, log_lines):
    child, parent, *_ = log_lines()
    text = log("show", parent["call_id"][:7].upper()).stdout
    parts = ["attempt 1 failed", "days / 0", "ZeroDivision", "attempt 2", "│  ┌ clerk.price(1)"]
    assert sorted(parts, key=text.index) == parts
    text = log("show", child["call_id"]).stdout
    assert "days * 120" in text and "planner" not in text


def test_show_tells_a_failed_stored_program_from_its_repair(scripted, log_lines):
    agent, _ = scripted("def half(self, x): return x / 2", "def half(self, x): return (x or 0) / 2")
    agent.half(2), agent.half(None)
    text = log("show", log_lines()[-1]["call_id"]).stdout
    assert text.index("stored program failed") < text.index("attempt 1,") < text.index("x or 0")


def test_reused_code_comes_from_the_store_or_from_earlier_lines(planner, home, log_lines):
    lines, reused = log_lines(), Path("reused.jsonl")
    reused.write_text("".join(f"{json.dumps(line)}\n" for line in lines[2:4]))
    show = ["show", lines[3]["call_id"]]
    assert "days * 120" in log(*show, "--file", str(reused)).stdout
    shutil.rmtree(next(path for path in home.iterdir() if path.is_dir()))
    assert "no longer in the log or the store" in log(*show, "--file", str(reused)).stdout
    assert "days * 120" in log(*show).stdout


def test_an_unfinished_trace_an_ambiguous_id_and_a_large_tree(planner, log_lines, monkeypatch):
    child, parent, *_ = log_lines()
    twins = [child | {"call_id": f"aaaaaaaaaaaaaaa{n}"} for n in range(2)]
    Path("twins").write_text("\n".join(map(json.dumps, twins)))
    assert log("show", child["trace_id"], "--file", "twins").stdout.count("clerk.price(1)") == 2
    with pytest.raises(UsageError, match="Several ids"):
        log("show", "aaaaaaaa", "--file", "twins")
    monkeypatch.setattr(trees, "CALL_LIMIT", 1)
    result = log("show", parent["call_id"])
    assert "planner.plan" in result.stdout and "left out" in result.stderr


def test_stats_count_a_batch_by_its_items_and_leave_judges_out_of_reuse():
    class Shop(Agent):
        def double(self, x: int) -> int:
            """Twice x."""

        @judge
        def is_rude(self, text: str) -> bool:
            """Whether it is rude."""

    replies = {"double": "def double(self, x): return 2 * x", "is_rude": "false"}
    shop = Shop(provider=ScriptedProvider(replies))
    recurgent.map(shop.double, range(100))
    shop.is_rude("hello")
    report = json.loads(log("stats", "--json").stdout)
    assert (report["calls"], report["reuse_rate"], report["model_calls"]) == (101, 0.99, 2)
    calls = {source: each["calls"] for source, each in report["sources"].items()}
    assert calls == {"stored": 99, "written": 1, "model": 1}
    assert "unknown (2 calls with no price)" in log("stats").stdout


def test_logged_text_cannot_steer_a_terminal(marked_up, log_lines):
    shows = [["show", line["call_id"]] for line in log_lines()]
    for args in ([], ["--json"], ["stats"], *shows):
        text = log(*args).stdout
        assert "<b>" in text and not {"\x1b", "\u202e"} & set(text)
    assert "[bold]$data" in log(*shows[0]).stdout


def test_a_terminal_gets_highlighted_code(planner, log_lines, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "mreturn\x1b[0m" in log("show", log_lines()[1]["call_id"]).stdout
    assert "mstored\x1b[0m" in log().stdout


def test_follow_survives_rotation(planner, home, monkeypatch):
    command = [sys.executable, "-m", "recurgent", "log", "-f", "--json", "-n1", "--method", "plan"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["args"] == [2]
            monkeypatch.setattr("recurgent.storage.journal.ROTATE_BYTES", 1200)
            for days in range(3, 12):
                planner.plan(days)
                assert json.loads(follower.stdout.readline())["args"] == [days]
        finally:
            follower.send_signal(signal.SIGTERM)
    assert (home / "recurgent.jsonl.3").exists()


def test_no_log_yet_is_not_an_error():
    assert "no matching calls" in log().stderr and "no matching calls" in log("stats").stderr


def test_show_gives_the_totals_of_the_tree(planner, log_lines):
    heading = log("show", log_lines()[1]["call_id"]).stdout.splitlines()[0]
    assert ": 2 calls, 3 requests, " in heading


def test_an_audit_is_not_taken_for_a_batch(scripted):
    agent, _ = scripted({"half": "def half(self, x): return x / 2"})
    recurgent.audit(agent.half, [2, 4], programs=2)
    assert "helper.half() -> 'audit: " in log().stdout


def test_a_typed_agent_goes_by_its_class():
    class Clerk(Agent):
        """Prices trips."""

    Clerk(provider=ScriptedProvider(PRICE)).price(2)
    assert "Clerk.price(2)" in log("--role", "clerk").output
    assert "Clerk.price" in log("stats", "--role", "prices trips.").output
