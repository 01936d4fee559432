"""A store in a repository merges, stays clean, and keeps private files out."""

import json
import os
import re
from pathlib import Path

import pytest

import recurgent
from portable import has_mode
from recurgent import ContractViolationError, FrozenError, UsageError

SERVICE = '''
from datetime import date
from decimal import Decimal

@dataclass
class Line:
    day: date
    total: Decimal

class Parser(Agent):
    """Reads invoices."""

    def line(self, text: str, sep: str = " ") -> Line:
        """
        >>> line("2024-01-02 5").total
        Decimal('5')
        """
'''
LINE = "def line(self, text, sep):\n    day, total = text.split(sep)\n    return Line(day, total)\n"
FILE = Path("programs/parser/line.py")


@pytest.fixture(autouse=True)
def written(repo):
    repo.declare(SERVICE)
    repo.agent(LINE).line("2024-03-04 7")
    repo.commit()


def teach(repo, total, answer=None):
    parser = repo.agent()
    line = {"day": "2024-02-29", "total": answer or total}
    recurgent.teach(parser.line, (f"2024-02-29 {total}",), returns=line)
    return parser


def examples():
    return sorted(Path("programs/parser/line.examples").iterdir())


def test_only_the_program_its_record_and_the_ignore_file_are_committed(repo):
    repo.agent(LINE.replace("text.split", "text.strip().split")).line(" 2024-03-04 7")
    repo.run("programs", "approve", "Parser")
    with pytest.raises(recurgent.ExecutionError, match="waits"):
        repo.agent(LINE.replace(".split(sep)", ".split()[:2]")).line("2024-03-04 7 Acme")
    teach(repo, "1")
    teach(repo, "1", answer="2")
    repo.commit()
    assert {".old", ".waiting", ".deleted"} < {file.suffix for file in Path("programs").rglob("*")}
    tracked = repo.git("ls-files", "programs").split()
    assert tracked == [
        "programs/.gitignore",
        str(examples()[0]),
        str(FILE)[:-2] + "json",
        str(FILE),
    ]
    record = FILE.with_suffix(".json").read_text()
    assert record.count("\n") < 50 and not re.search("2024-03-04|Acme|created", record)


def test_an_ignore_file_of_the_users_keeps_its_lines(repo):
    Path("programs/.gitignore").write_text("notes.txt\n*.calls.json")
    teach(repo, "1")
    lines = Path("programs/.gitignore").read_text().splitlines()
    assert (lines[0], lines.count("*.calls.json"), "*.waiting" in lines) == ("notes.txt", 1, True)


def test_running_changes_no_tracked_file_here_or_in_a_clone(repo, monkeypatch, tmp_path):
    recurgent.teach(
        repo.agent().remember(user="Ann").line,
        ("2024-01-01 1",),
        returns={"day": "2024-01-01", "total": 1},
    )
    FILE.write_text(f"# Reviewed.\n{LINE}")
    repo.commit()
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    for folder in (Path.cwd(), tmp_path / "clone"):
        monkeypatch.chdir(folder)
        parser = repo.agent()
        parser.line("2024-05-06 8")
        assert len(recurgent.map(parser.line, [f"2024-05-06 {n}" for n in range(50)])) == 50
        repo.run("programs", "check")
        assert repo.changes() == []


def test_two_branches_that_each_teach_merge_and_both_examples_bind(repo):
    for branch, total in (("ann", "1.50"), ("bob", "2.50")):
        repo.git("checkout", "-qb", branch, "main")
        teach(repo, total).line("2024-03-04 9")
        repo.commit()
    repo.git("merge", "--no-edit", "ann")
    assert examples()[0].read_text().splitlines()[1:] == [
        ">>> line(text='2024-02-29 1.50', sep=' ')",
        "Line(day=date(2024, 2, 29), total=Decimal('1.50'))",
    ]
    for total in ("1.50", "2.50"):
        FILE.write_text(LINE.replace("day, total)", f"day, total.replace('{total}', '0'))"))
        with pytest.raises(ContractViolationError, match=total):
            repo.agent(frozen=True).line("2024-03-04 9")


def test_two_answers_to_one_call_conflict_and_the_error_names_the_file(repo):
    for branch, answer in (("ann", "1"), ("bob", "2")):
        repo.git("checkout", "-qb", branch, "main")
        teach(repo, "1", answer)
        repo.commit()
    assert "CONFLICT" in repo.git("merge", "ann", check=False)
    with pytest.raises(UsageError, match=f"{examples()[0]} has git's conflict markers"):
        repo.agent().line("2024-03-04 9")


@pytest.mark.parametrize("pattern", ["line.py", "line.json", "line.examples/*"])
def test_conflict_markers_are_an_error_that_names_the_file_and_nothing_is_written(repo, pattern):
    teach(repo, "1")
    [file] = FILE.parent.glob(pattern)
    file.write_text(f"<<<<<<< HEAD\n{file.read_text()}=======\n{file.read_text()}>>>>>>> ann\n")
    repo.commit()
    message = f"{file} has git's conflict markers"
    with pytest.raises(UsageError, match=message):
        repo.agent(LINE).line("2024-03-04 9")
    assert repo.asked == []
    with pytest.raises(UsageError, match=message):
        teach(repo, "2")
    with pytest.raises(FrozenError, match=message):
        repo.agent(frozen=True).line("2024-03-04 9")
    for how in ([], ["Parser"], ["--agent", "service:Parser"]):
        assert str(file) in repo.run("programs", "check", *how, status=1)
    assert repo.changes() == []


def test_a_damaged_method_does_not_have_its_caller_rewritten(repo):
    total = "def total(self, text): return self.line(text).total"
    repo.agent(total).total("2024-03-04 9")
    FILE.write_text("<<<<<<< HEAD\n")
    with pytest.raises(UsageError, match="conflict markers"):
        repo.agent(total).total("2024-03-04 9")
    assert repo.asked == []


def test_a_person_adds_changes_and_deletes_examples_in_an_editor(repo):
    teach(repo, "1")
    [file] = examples()
    text = ">>> line(text='2024-01-01;3', sep=';')\nLine(day='2024-01-01', total=Decimal('3'))\n"
    (own := file.with_name("mine.example")).write_text(text)
    assert repo.agent(frozen=True).line("2024-03-04 9").total == 9
    own.write_text(text.replace("'3'", "'4'"))
    with pytest.raises(ContractViolationError, match=f"{own}:1"):
        repo.agent(frozen=True).line("2024-03-04 9")
    own.unlink()
    assert repo.agent(frozen=True).line("2024-03-04 9").total == 9


def test_an_example_is_never_executed(repo):
    teach(repo, "1")
    examples()[0].write_text(">>> line(open('made', 'w').name)\n1\n")
    with pytest.raises(UsageError, match=f"{examples()[0]} is damaged"):
        repo.agent().line("2024-03-04 9")
    assert not Path("made").exists()


def test_teaching_a_call_again_replaces_its_example_in_any_file(repo):
    teach(repo, "1")
    [file] = examples()
    other = ">>> line('2024-02-29 2')\n{'day': '2024-02-29', 'total': 3}\n"
    file.write_text(f"{file.read_text()}\n{other}")
    file.with_name("mine.example").write_text(other.replace("3}", "4}"))
    with pytest.raises(UsageError, match="different answers"):
        repo.agent().line("2024-03-04 9")
    assert teach(repo, "2").line("2024-03-04 9").total == 9
    assert [each.read_text().count(">>>") for each in examples()] == [1, 1]


def test_what_is_forgotten_comes_back_from_the_trash(repo):
    teach(repo, "1")
    FILE.write_text(f"# Reviewed.\n{LINE}")
    repo.commit()
    calls = FILE.with_suffix(".calls.json").read_text()
    said = repo.run("programs", "forget", "Parser")
    assert not FILE.parent.exists() and "No programs" in repo.run("programs", "list")
    repo.agent(LINE).line("2024-03-04 8")
    command = said.splitlines()[-1].partition("recurgent ")[2].split()
    assert command[2] in repo.run("programs", "restore")
    assert "To get it back" in repo.run(*command)  # The program that was written meanwhile.
    assert (repo.changes(), FILE.with_suffix(".calls.json").read_text()) == ([], calls)


def test_a_rollback_puts_the_recorded_calls_in_the_trash(repo):
    repo.agent(LINE.replace("text.split", "text.strip().split")).line(" 2024-03-04 7")
    assert "To get it back" in repo.run("programs", "rollback", "Parser", "line")
    [calls] = Path("programs/.trash").rglob("*.calls.json.deleted")
    assert len(json.loads(calls.read_text())["calls"]["1"]) == 2
    assert has_mode(calls, 0o600)


def test_prune_takes_only_what_this_module_no_longer_declares(repo):
    gone = (
        "\n    def old(self, x: int) -> int: ...\n\nclass Old(Agent):\n    def f(self) -> int: ..."
    )
    repo.declare(SERVICE + gone)
    repo.declare("class Other(Agent):\n    def f(self) -> int: ...", "other.py")
    repo.agent("result = args[0]").old(1)
    repo.agent("result = 1").undeclared()
    repo.agent("result = 1", kind="Old").f()
    repo.agent("result = 1", kind="Other", file="other.py").f()
    recurgent.Agent("helper", provider=recurgent.testing.ScriptedProvider("result = 1")).f()
    assert "Nothing to prune" in repo.run("programs", "prune", "service")
    repo.declare(SERVICE.replace("Reads invoices", "Reads bills"))
    repo.commit()
    assert repo.run("programs", "prune", "service", "--dry-run").count("Would prune") == 2
    assert repo.changes() == []
    said = repo.run("programs", "prune", "service")
    left = sorted(file.as_posix()[9:-3] for file in Path("programs").rglob("*.py"))
    assert left == ["helper/f", "other/f", "parser/line", "parser/undeclared"]
    repo.run(*said.splitlines()[-1].partition("recurgent ")[2].split())
    assert repo.changes() == []


def test_prune_leaves_a_class_that_a_function_makes(repo):
    inner = "def make(**settings):\n    class Inner(Agent):\n        def f(self) -> int: ...\n"
    repo.declare(f"{SERVICE}\n{inner}    return Inner(**settings)")
    repo.agent("result = 1", kind="make").f()
    assert "Nothing to prune" in repo.run("programs", "prune", "service")


def test_two_edits_that_git_can_merge_do_not_conflict_in_the_record(repo):
    for branch, code in (("ann", f"# Ann.\n{LINE}"), ("bob", f"{LINE}# Bob.\n")):
        repo.git("checkout", "-qb", branch, "main")
        FILE.write_text(code)
        repo.run("programs", "build", "service")
        repo.commit()
    repo.git("merge", "--no-edit", "ann")
    assert FILE.read_text() == f"# Ann.\n{LINE}# Bob.\n"


@pytest.mark.parametrize("has_program", [False, True])
def test_no_program_is_bent_to_an_example_whose_state_is_elsewhere(
    repo, monkeypatch, home, has_program
):
    source = "class Parser(Agent):\n    rate: int = 1\n    def gross(self, net: int) -> int: ..."
    repo.declare(source)
    if has_program:
        repo.agent("def gross(self, net): return net").gross(1)
    recurgent.teach(repo.agent().remember(rate=3).gross, (10,), returns=30)
    monkeypatch.setenv("RECURGENT_HOME", str(home / "colleague"))
    with pytest.raises(ContractViolationError, match="state that this machine does not have"):
        repo.agent("def gross(self, net): return net * 3").gross(5)
    assert repo.asked == []
    monkeypatch.setenv("RECURGENT_HOME", str(home))
    assert repo.agent("def gross(self, net): return net * self.rate").gross(5) == 5
    [file] = Path("programs").rglob("*.example")
    assert file.read_text().splitlines()[1:] == [">>> self.rate = 3", ">>> gross(10)", "30"]


@pytest.mark.parametrize(
    "edit",
    [{"owner": {"file": 5}}, {"owner": {"defaults": []}}, {"positional": 10**30}],
    ids=["file", "defaults", "positional"],
)
def test_a_record_with_an_impossible_value_is_named_as_damaged(repo, edit):
    record = FILE.with_suffix(".json")
    record.write_text(json.dumps(json.loads(record.read_text()) | edit))
    with pytest.raises(UsageError, match=r"line\.json is damaged"):
        repo.agent().line("2024-03-04 9")
    assert "line.json is damaged" in repo.run("programs", "check", status=1)


def test_an_answer_stays_if_its_replacement_cannot_be_written(repo, monkeypatch):
    def interrupt(source, target, replace=os.replace):
        if str(target).endswith(".example"):
            raise KeyboardInterrupt
        replace(source, target)

    teach(repo, "1")
    repo.commit()
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        teach(repo, "1", answer="2")
    assert repo.changes() == []
