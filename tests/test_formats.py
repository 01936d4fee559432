"""What an earlier release stored opens whole, and what a later one stored is left untouched."""

import contextlib
import datetime
import decimal
import hashlib
import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from portable import set_user_home
from recurgent import Agent, UsageError
from recurgent.reasoning.records import CHANGED_AT, MODELS
from recurgent.storage.database import Database
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, call, context

FIXTURES = sorted(Path(__file__).with_name("fixtures").glob("format-*"))
NEWER = 999
SYNC = ("domain", "sync", "--source", "file", "--from", "rules", "--context", "billing")

pytestmark = pytest.mark.usefixtures("no_model")


class Editor(Agent):
    """Prepares articles for the web."""

    def slug(self, title: str) -> str:
        """
        >>> slug("Green Tea")
        'green-tea'
        """
        raise NotImplementedError


@pytest.fixture(autouse=True, params=FIXTURES, ids=lambda fixture: fixture.name)
def folder(request, home, monkeypatch):
    """A copy of a fixture, as the working directory, whose `home` is the test's."""
    folder = shutil.copytree(request.param, home.parent, dirs_exist_ok=True).resolve()
    [receipt] = home.glob("installs/*.json")
    for file in (receipt, home / "projects.json"):
        replace(file, '"/fixture/', f'"{folder.as_posix()}/')
    servers = bytes(folder / "claude/.claude.json")
    receipt.rename(receipt.with_stem(hashlib.sha256(servers).hexdigest()[:16]))
    set_user_home(monkeypatch, folder)
    monkeypatch.setenv("RECURGENT_ROOT", str(folder / "memory"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder / "claude"))
    for name in ("SQLITE_PATH", "STORAGE_TYPE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def ids(folder):
    return json.loads((folder / "ids.json").read_text())


def tool(name, /, **arguments):
    return call(name, arguments)


def command(*arguments, status=0):
    ran = subprocess.run(
        [sys.executable, "-m", "recurgent", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"COLUMNS": "200"},
    )
    assert bool(ran.returncode) == bool(status) and "Traceback" not in ran.stderr, ran.stderr
    return ran


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def the(pattern):
    [path] = Path().glob(pattern)
    return path


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def holds(new, old):
    """Whether `new` has all that `old` had. It may have gained fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(k in new and holds(new[k], old[k]) for k in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old


# What an earlier release stored.


def test_programs_run_frozen_and_pass_their_examples():
    calc = Agent.for_("calculator", frozen=True).remember(memory=1)
    assert (calc.add(4), calc.double(21)) == (5, 42)
    assert Editor(frozen=True).slug("Old But Good") == "old-but-good"
    assert command("programs", "check").stderr == ""
    assert "return x + 2" in command("programs", "diff", "calculator", "double").stdout
    assert "def double" in recurgent.export(calc)


def test_a_taught_example_and_earlier_calls_still_bind_a_program():
    replace(the("home/programs/calculator*/double*.py"), "x * 2", "x * 3")
    assert "10" in command("programs", "check", status=1).stdout
    wrong = "def add(self, x):\n    self.memory -= int(x)\n    return self.memory"
    provider = ScriptedProvider(wrong, wrong.replace("-=", "+="))
    assert Agent.for_("calculator", provider=provider).remember(memory=1).add("2") == 3


@pytest.mark.parametrize("folder", FIXTURES[1:], indirect=True, ids=lambda fixture: fixture.name)
def test_an_approval_a_waiting_change_and_the_trash_are_there(folder):
    assert "half(None)" in command("programs", "pending").stdout
    command("programs", "approve", "calculator", "half")
    command("programs", "restore", the("home/programs/.trash/*").name)
    calc = Agent.for_("calculator", frozen=True)
    assert (calc.half(None), calc.spare()) == (0, 1)


def test_the_log_is_listed_shown_summed_and_drawn(log_lines):
    lines = log_lines()
    assert len(tool("read-log", limit=100)["entries"]) == len(lines)
    [child] = [line for line in lines if line["role"] == "clerk"]
    for arguments in (["show", child["trace_id"]], ["stats"], ["--role", "clerk"]):
        ran = command("log", *arguments)
        assert "clerk" in ran.stdout and ran.stderr == ""
    command("log", "html")
    assert child["call_id"] in Path("recurgent-log.html").read_text()


def test_a_kept_agent_has_its_typed_state_and_its_child(ids):
    def shop(method, *args):
        return tool("call-agent", agent_id=ids["agent"], method=method, args=[*args])["value"]

    assert (shop("name"), shop("year"), shop("pay", 3)) == ("Kiln & Co", 2024, 123)


def test_a_pickle_has_its_state_and_its_programs():
    till = pickle.loads(Path("till.pickle").read_bytes())
    assert till.days == {datetime.date(2024, 2, 29)}
    assert till.add(1) == decimal.Decimal("3.50")


def test_thoughts_keep_their_branches_checkpoints_and_predictions(ids):
    [found] = tool("search", query="kiln")["thoughts"]
    assert (found["id"], found["content"]) == (ids["thought"], "The kiln cools too fast")
    logic = tool("branch-history", branch_id="logic")
    assert [len(logic[part]) for part in ("Thoughts", "Insights", "CrossRefs")] == [1, 1, 1]
    [checkpoint] = tool("list-checkpoints")["checkpoints"]
    assert tool("restore-checkpoint", checkpoint_id=checkpoint["id"])["thought_count"] == 1
    assert tool("get-calibration-report")["report"]["total_outcomes"] == 2


def test_the_database_and_its_export_hold_the_same(monkeypatch, folder):
    def exported():
        return json.loads(tool("export-session", compress=False)["export_data"]) | timeless

    timeless, text = {"exported_at": ""}, Path("export.json").read_text()
    assert holds(exported(), json.loads(text) | timeless)
    monkeypatch.setenv("RECURGENT_HOME", str(folder / "empty"))
    assert tool("import-session", export_data=text)["status"] == "success"
    assert holds(exported(), json.loads(text) | timeless)


def test_no_record_loses_a_field_and_the_latest_fixture_has_every_kind(request):
    # Checking an export loads the model of every kind, if it has one that is unknown.
    export = json.loads(tool("export-session", compress=False)["export_data"])
    export["records"] = [{"kind": "unknown", "id": "1", "body": {}}]
    tool("import-session", export_data=json.dumps(export), validate_only=True)
    rows = sql("home/reasoning.db", "SELECT kind, body FROM records")
    for kind, body in rows:
        again = MODELS[kind].model_validate_json(body).model_dump_json(by_alias=True)
        # The time of a record's last change is renewed whenever it is written.
        assert holds(json.loads(again) | {CHANGED_AT: 0}, json.loads(body) | {CHANGED_AT: 0}), kind
    if request.node.callspec.params["folder"] == FIXTURES[-1]:
        ours = {kind for kind, model in MODELS.items() if model.__module__.startswith("recurgent")}
        assert {kind for kind, _ in rows} == ours


def test_a_belief_takes_its_kept_evidence():
    evidence = {"content": "9 of 10 tiles cracked.", "source": "Kiln log", "supports_claim": True}
    result = tool("process-evidence-pipeline", claim_id="belief-1", **evidence)["result"]
    assert result["evidence"]["reasons"][0] == "It is a first-hand count."
    [belief] = result["updated_beliefs"]
    assert belief["statement"] == "It cracks" and belief["probability"] > 0.3


def test_graphs_decisions_and_reports_are_given_back(ids):
    graph = tool("get-causal-graph", graph_id="causal-graph-1")["graph"]
    assert [link["evidence"] for link in graph["links"]] == [["frost causes cracks"]]
    assert "The glaze cracks as it cools" in str(tool("got-get-state", graph_id="glaze"))
    assert "Choose gas" in str(tool("sensitivity-analysis", decision_id="decision-1"))
    report = tool("get-hallucination-report", thought_id=ids["thought"])["report"]
    assert [claim["text"] for claim in report["claims"]] == ["The kiln cools too fast"]


@pytest.mark.parametrize(
    ("name", "arguments", "kept"),
    [
        ("apply-analogy", {"analogy_id": "analogy-1", "target_context": "Glazing"}, "Meter the"),
        ("generate-counter-arguments", {"argument_id": "argument-1"}, "Gas stays cheap."),
    ],
)
def test_an_analogy_and_an_argument_reach_the_model(name, arguments, kept):
    provider = ScriptedProvider(recurgent.ProviderError("Only the question matters here."))
    with context.within(context.Context({"provider": provider})), pytest.raises(ToolError):
        call(name, arguments)
    assert kept in provider.requests[0].user_prompt


def test_a_workflow_runs_and_a_paused_run_goes_on(ids):
    for arguments in ({"run_id": ids["run"]}, {"workflow_id": "follows"}):
        run = tool("execute-workflow", input={"premises": ["P -> Q", "P"]}, **arguments)
        assert (run["status"], [*run["result"]["step_results"]]) == ("success", ["syntax", "proof"])


def test_sessions_and_their_cases_are_found_and_an_open_one_is_completed():
    [past] = tool("search-trajectories")["trajectories"]
    assert past["session_id"] == "cracks"
    found = tool("retrieve-similar-cases", problem={"description": "Why does the glaze crack?"})
    assert found["cases"][0]["solution"]["description"] == "Cool slowly"
    tool("complete-reasoning-session", session_id="open", status="partial")
    assert len(tool("search-trajectories")["trajectories"]) == 2


def code_review(**values):
    return context.tools().text("prompts", "code-review").render(values)


def test_a_prompt_remembers_its_values():
    assert context.tools().text("prompts", "code-review").complete("code_path", "") == ["kiln.py"]


def test_notes_projects_entities_and_conversations_are_found():
    assert "Due in March." in str(tool("read_note", identifier="Rent", project="studio"))
    assert "Tenmoku wants cone ten" in str(tool("search_notes", query="cone"))
    near = tool("search-knowledge-graph", query="Gas")["results"]
    assert [entity["id"] for entity in near] == ["gas", "kiln"]
    assert store_kiln()["updated"] and relate("gas", "kiln")
    assert the("home/notes/entities/Gas.md").read_text().count("(id: fuel;") == 1
    [turn] = tool("search_conversations", query="Fridays")["results"]
    assert (turn["id"], turn["speaker"], turn["text"]) == ("turn-1", "User", "We fire on Fridays.")


@pytest.mark.parametrize("folder", FIXTURES[1:], indirect=True, ids=lambda fixture: fixture.name)
def test_a_moved_note_keeps_its_permalink_and_a_deleted_one_comes_back(folder):
    assert tool("read_note", identifier="draft", project="studio")["file_path"] == "Lease.md"
    tool("move_note", identifier="Lease", destination_path="Draft.md", project="studio")
    assert "See [[draft]]." in Path("studio/Index.md").read_text()
    command("notes", "restore", "Old", "--project", "studio")
    assert "Due in June." in Path("studio/Old.md").read_text()


@pytest.mark.parametrize("folder", FIXTURES[1:], indirect=True, ids=lambda fixture: fixture.name)
@pytest.mark.parametrize("name", [".recurgent-permalinks.json", ".trash/.last-move.json"])
def test_a_newer_record_of_moves_is_refused(folder, name):
    make_newer(path := Path("studio", name), '"version": ')
    with untouched(path), pytest.raises(ToolError, match="Upgrade"):
        tool("move_note", identifier="Rent", destination_folder="old", project="studio")


def store_kiln():
    return tool("store-entity", entity_id="kiln", label="Kiln", type="Tool", content="Rebuilt.")


def relate(source, target):
    link = {"from_id": source, "to_id": target, "type": "ENABLES"}
    return tool("create-relationship", relationship_id="fuel", strength=1, confidence=1, **link)


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("how are invoices numbered", "per tenant"),
        ("changing the invoice template", "Regenerate the samples."),
        ("how to release", "Tag, then build."),
        ("refund cap", "500 euros"),
        ("tariffs", "billing/tariffs.py"),
    ],
)
def test_a_codebase_recalls_its_facts_lessons_skills_rules_and_episodes(query, kept):
    assert kept in str(tool("thoth_recall", query=query))


def test_a_codebase_keeps_its_counts_its_history_and_what_is_pending():
    tool("thoth_lesson_outcome", signal="success", triggers=["changing the invoice template"])
    assert "success: 2" in Path("memory/LESSONS.md").read_text()
    assert "Refunds may need approval" in str(tool("thoth_memory_pending"))
    assert "Invoices are numbered" in str(tool("thoth_memory_history"))
    assert "unchanged=1" in command(*SYNC).stdout


@pytest.mark.posix("POSIX paths, which these receipts hold")
def test_a_receipt_undoes_its_install_exactly():
    command("uninstall", "--scope", "user")
    assert [*Path("claude").iterdir()] == [Path("claude/settings.json")]
    assert Path("claude/settings.json").read_text() == '{"theme":   "dark"}'


# What a later release stored.


@contextlib.contextmanager
def untouched(*paths):
    """No file at or under these paths changes, comes or goes."""

    def contents():
        files = [file for path in map(Path, paths) for file in [path, *path.rglob("*")]]
        return {file: file.read_bytes() for file in files if file.is_file()}

    before = contents()
    yield
    assert contents() == before != {}


def make_newer(path, field):
    """Raise the version that follows the first `field`."""
    head, found, rest = path.read_text().partition(field)
    assert found and rest[0].isdigit()
    path.write_text(f"{head}{field}{NEWER}{rest.lstrip('0123456789')}")


def test_a_newer_program_is_neither_run_nor_replaced_nor_set_aside():
    make_newer(
        record := the("home/programs/calculator*/add*.py").with_suffix(".json"), '"format": '
    )
    provider = ScriptedProvider()
    calc = Agent.for_("calculator", provider=provider).remember(memory=1)
    with untouched(record.parent):
        for use in (calc.add, lambda x: recurgent.teach(calc.add, args=(x,), returns=2)) * 2:
            with pytest.raises(UsageError, match="Upgrade"):
                use(1)
        for verb in (["check"], ["forget", "calculator"], ["rollback", "calculator", "add"]):
            assert "Upgrade" in command("programs", *verb, status=1).stderr
    assert provider.requests == []


def test_newer_earlier_calls_are_kept_and_do_not_fail_a_call_that_worked():
    make_newer(calls := the("home/programs/calculator*/add*.calls.json"), '"format": ')
    repair = "def add(self, x):\n    self.memory += int(x)\n    return self.memory"
    calc = Agent.for_("calculator", provider=ScriptedProvider(repair)).remember(memory=1)
    with untouched(calls.parent):
        assert [calc.add(1), calc.add(2)] == [2, 4]
        with pytest.raises(UsageError, match="Upgrade"):
            calc.add("3")
        assert "Upgrade" in command("programs", "forget", "calculator", "add", status=1).stderr


@pytest.mark.parametrize("folder", FIXTURES[1:], indirect=True, ids=lambda fixture: fixture.name)
@pytest.mark.parametrize(
    ("pattern", "field"), [("double.examples/*", "format "), ("half.waiting", '"format": ')]
)
def test_a_newer_example_or_waiting_change_is_refused(folder, pattern, field):
    make_newer(file := the(f"home/programs/calculator/{pattern}"), field)
    with untouched(file), pytest.raises(UsageError, match="Upgrade"):
        getattr(Agent.for_("calculator"), pattern.partition(".")[0])(None)


def test_a_newer_line_of_the_log_is_skipped_with_a_notice():
    make_newer(log := Path("home/recurgent.jsonl"), '"format":')
    with untouched(log):
        ran = command("log", "--role", "calculator")
    assert "a newer Recurgent wrote 1" in ran.stderr
    assert "double" in ran.stdout and "add" not in ran.stdout


def test_a_newer_pickle_is_refused():
    field = b"\x8c\x06format\x94K"
    head, _, rest = Path("till.pickle").read_bytes().partition(field)
    with pytest.raises(UsageError, match="Upgrade"):
        pickle.loads(head + field + b"\xff" + rest[1:])


@pytest.mark.parametrize(
    ("path", "name", "arguments"),
    [
        ("home/agents.db", "create-agent", {"role": "shop"}),
        ("home/reasoning.db", "think", {"content": "Anything"}),
        ("memory/episodes.db", "thoth_episode_append", {"kind": "query_issued", "text": "a"}),
        ("memory/episodes.db", "thoth_memory_forget", {}),
    ],
)
def test_a_newer_database_is_refused(path, name, arguments):
    sql(path, f"PRAGMA user_version = {NEWER}")
    with untouched(path), pytest.raises(ToolError, match="Upgrade"):
        call(name, arguments)


def test_a_newer_export_is_refused():
    make_newer(export := Path("export.json"), '"version":"')
    with untouched("home/reasoning.db"), pytest.raises(ToolError, match=f"version '{NEWER}"):
        tool("import-session", export_data=export.read_text())


def capture():
    turns = [{"speaker": "User", "text": "And on Mondays."}]
    return tool("capture_conversation", turns=turns, at="2024-02-29T11:00")


def create_project():
    return tool("create_memory_project", project_name="shed", project_path=str(Path.cwd() / "shed"))


@pytest.mark.parametrize(
    ("pattern", "field", "use"),
    [
        ("home/projects.json", '"version": ', create_project),
        ("home/notes/conversations/*.md", "conversation_format: ", capture),
        ("home/notes/entities/Kiln.md", "entity_format: ", store_kiln),
        ("home/notes/entities/Gas.md", "entity_format: ", lambda: relate("gas", "kiln")),
    ],
)
def test_a_newer_list_of_projects_conversation_or_entity_is_refused(pattern, field, use):
    make_newer(path := the(pattern), field)
    with untouched(path), pytest.raises(ToolError, match=r"newer|Upgrade"):
        use()


def test_newer_values_of_prompts_are_passed_over_with_a_notice(capsys):
    make_newer(path := Path("home/prompt_values.json"), '"version": ')
    with untouched(path):
        assert "wheel.py" in code_review(code_path="wheel.py")
    assert "newer" in capsys.readouterr().err


def test_a_newer_snapshot_of_a_rule_is_not_synced_over():
    make_newer(the("memory/domain/**/*.md"), "version = ")
    replace(Path("rules/refunds.md"), "500", "900")
    with untouched("memory/domain"):
        ran = command(*SYNC, status=1)
    assert "Upgrade" in ran.stdout + ran.stderr


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_a_newer_receipt_is_refused(verb):
    make_newer(receipt := the("home/installs/*.json"), '"version":')
    with untouched(receipt, "claude"):
        assert "Upgrade" in command(verb, "--scope", "user", status=1).stderr


def test_a_derived_database_starts_afresh_whenever_its_sql_differs():
    def rows(schema):
        with contextlib.closing(Database("index.db", [schema], derived=True)) as database:
            database.query("INSERT INTO words DEFAULT VALUES")
            return [tuple(row) for row in database.query("SELECT * FROM words")]

    narrow, wide = "CREATE TABLE words (a)", "CREATE TABLE words (a, b)"
    assert [len(rows(narrow)), len(rows(narrow))] == [1, 2]
    assert rows(wide) == [(None, None)]
