"""A person's program changes only with their approval, and a repair may blame the input."""

from pathlib import Path

import pytest

import recurgent
from portable import has_mode
from recurgent import ContractViolationError, ExecutionError, RecurgentError, Refused

SERVICE = '''
import pydantic

class Line(pydantic.BaseModel):
    count: int
    price: int
    total: int

    @pydantic.model_validator(mode="after")
    def adds_up(self):
        if self.count * self.price != self.total:
            raise ValueError("wrong total")
        return self

class Parser(Agent):
    """Reads invoices."""

    def line(self, text: str) -> Line:
        """A count, a price and a total."""
'''
LINE = """def line(self, text):
    count, price, total = map(int, text.split())
    return Line(count=count, price=price, total=total)
"""
COMMAS = LINE.replace("text.split", "text.replace(',', '').split")
GUARD = "    if count * price != total:\n        raise Refused('the total is wrong')\n    return"
FILE = Path("programs/parser/line.py")


@pytest.fixture(autouse=True)
def written(repo):
    repo.declare(SERVICE)
    repo.agent(LINE).line("2 3 6")
    repo.commit()


@pytest.fixture(params=["edited", "approved"])
def reviewed(request, repo):
    if request.param == "edited":
        FILE.write_text(f"# Reviewed.\n{LINE}")
    else:
        repo.run("programs", "approve", "Parser", "line")
    assert request.param in repo.run("programs", "list")
    repo.commit()
    return FILE.read_text()


def test_a_repair_waits_for_approval_and_no_other_is_written_meanwhile(repo, reviewed):
    parser = repo.agent(COMMAS)
    for text in ("1 1,000 1,000", "1 2,000 2,000", "nonsense"):
        with pytest.raises(ExecutionError, match="recurgent programs approve Parser line"):
            parser.line(text)
    assert (parser.line("1 2 2").total, len(repo.asked), repo.changes()) == (2, 1, [])
    pending = repo.run("programs", "pending")
    assert "line('1 1,000 1,000')" in pending and "+" + COMMAS.splitlines()[1] in pending
    repo.run("programs", "approve", "Parser", "line")
    assert (FILE.read_text(), parser.line("1 2,000 2,000").total) == (COMMAS, 2000)
    assert "No change waits" in repo.run("programs", "pending")
    with pytest.raises(ExecutionError, match="waits"):
        repo.agent(COMMAS.replace("','", "'$'").replace(".split", ".replace(',', '').split")).line(
            "1 $2 $2"
        )
    repo.run("programs", "rollback", "Parser", "line")
    assert FILE.read_text() == reviewed


def test_an_amendment_for_a_new_declaration_waits_too(repo, reviewed):
    repo.declare(SERVICE.replace("A count", "With commas, a count"))
    for _ in range(2):
        with pytest.raises(ContractViolationError, match="waits"):
            repo.agent(COMMAS).line("1 2 2")
    assert (repo.asked, FILE.read_text()) == ([], reviewed)
    assert "+" in repo.run("programs", "pending").partition("With commas")[0]
    repo.run("programs", "approve", "Parser")
    assert repo.agent(frozen=True).line("1 1,000 1,000").total == 1000


def test_a_person_may_keep_their_program_for_the_new_declaration(repo, reviewed):
    repo.declare(SERVICE.replace("A count", "One count"))
    with pytest.raises(ContractViolationError, match="waits"):
        repo.agent(COMMAS).line("1 2 2")
    repo.run("programs", "approve", "Parser", "--keep")
    assert (FILE.read_text(), repo.agent(frozen=True).line("1 2 2").total) == (reviewed, 2)


def test_a_model_that_keeps_the_program_needs_no_approval(repo, reviewed):
    repo.declare(SERVICE.replace("A count", "One count"))
    assert (repo.agent(LINE).line("1 2 2").total, FILE.read_text()) == (2, reviewed)
    with pytest.raises(ExecutionError, match="waits"):
        repo.agent(COMMAS).line("1 1,000 1,000")


def test_a_program_for_another_kind_of_argument_waits_too(repo):
    repo.agent("def size(self, x): return sum(x)").size([1, 2])
    repo.run("programs", "approve", "Parser", "size")
    with pytest.raises(ContractViolationError, match="waits"):
        repo.agent("def size(self, x): return sum(x.values())").size({"a": 1})
    repo.run("programs", "approve", "Parser", "size")
    parser = repo.agent(frozen=True)
    assert (parser.size([4]), parser.size({"a": 5})) == (4, 5)


def test_a_waiting_change_leaves_neither_state_nor_effects(repo, reviewed):
    sent = []

    def send(text):
        sent.append(text)

    acts = COMMAS.replace("    return", "    self.last = text\n    return")
    parser = repo.agent(acts)
    with pytest.raises(ExecutionError, match="waits"):
        parser.line("1 1,000 1,000")
    assert "To get it back" in repo.run("programs", "reject", "Parser")
    acts = acts.replace("self.last = text", "'000' in text and send(text)")
    with pytest.raises(ExecutionError, match="waits"):
        repo.agent(acts, tools=[send]).line("1 1,000 1,000")
    assert (dict(parser.runtime_context), sent, len(repo.asked)) == ({}, [], 1)


def test_a_change_no_longer_waits_once_a_person_has_mended_the_program(repo, reviewed):
    with pytest.raises(ExecutionError, match="waits"):
        repo.agent(COMMAS).line("1 1,000 1,000")
    FILE.write_text(mine := f"# Mine.\n{COMMAS}")
    assert "No change waits" in repo.run("programs", "pending")
    repo.run("programs", "approve", "Parser")
    assert FILE.read_text() == mine


def test_a_waiting_change_can_be_edited_before_it_is_approved(repo, reviewed):
    with pytest.raises(ExecutionError, match="waits"):
        repo.agent(COMMAS).line("1 1,000 1,000")
    waiting = FILE.with_suffix(".waiting")
    assert has_mode(waiting, 0o600)
    waiting.write_text("def (\n" + waiting.read_text())
    assert "not valid Python" in repo.run("programs", "approve", "Parser", status=1)
    waiting.write_text(waiting.read_text().replace("def (", "# Mine."))
    repo.run("programs", "approve", "Parser")
    assert FILE.read_text() == f"# Mine.\n{COMMAS}"


def test_a_caller_is_not_rewritten_because_a_change_waits(repo, reviewed):
    repo.agent("def total(self, text): return self.line(text).total").total("1 2 2")
    parser = repo.agent(COMMAS)
    recurgent.teach(parser.total, ("1 1,000 1,000",), returns=1000)
    with pytest.raises(RecurgentError, match="waits"):
        parser.total("1 3 3")
    assert [request.method for request in repo.asked] == ["line"]


@pytest.mark.parametrize(
    "answer",
    [
        'raise Refused("the total is wrong")',
        'def line(self, text):\n    raise Refused(f"the total is wrong in {text}")',
        LINE.replace("    return", GUARD),
    ],
)
def test_the_model_sees_validators_and_may_blame_the_input(repo, answer):
    parser = repo.agent(answer)
    for _ in range(2):
        with pytest.raises(Refused, match="the total is wrong"):
            parser.line("2 3 7")
    [request] = repo.asked
    assert "self.count * self.price != self.total" in request.user_prompt
    assert "raise Refused(" in request.user_prompt
    assert (repo.changes(), parser.line("2 4 8").total) == ([], 8)


def test_bad_input_is_refused_by_a_reviewed_program_and_by_a_first_one(repo, reviewed):
    with pytest.raises(Refused):
        repo.agent('raise Refused("no figures")').line("none")
    assert "No change waits" in repo.run("programs", "pending")
    repo.run("programs", "forget", "Parser")
    with pytest.raises(Refused):
        repo.agent(LINE, 'raise Refused("the total is wrong")').line("2 3 7")
    assert not FILE.exists()


def test_a_small_model_gets_no_chance_to_bend_a_value(repo, monkeypatch):
    monkeypatch.setattr(recurgent.testing.ScriptedProvider, "small", True, raising=False)
    with pytest.raises(ContractViolationError, match="wrong total"):
        repo.agent(LINE.replace("total=total", "total=count * price")).line("2 3 7")
    assert (repo.asked, repo.changes()) == ([], [])


def test_a_failing_example_cannot_be_blamed_on_the_input(repo):
    parser = repo.agent('raise Refused("no")', COMMAS)
    recurgent.teach(
        parser.line, ("1 1,000 1,000",), returns={"count": 1, "price": 1000, "total": 1000}
    )
    assert (parser.line("1 2 2").total, FILE.read_text()) == (2, COMMAS)


def test_a_program_that_crashed_gains_a_refusal_of_its_own(repo):
    guarded = LINE.replace(
        "    count,", "    if not text:\n        raise Refused('empty')\n    count,"
    )
    for parser in (repo.agent(guarded), repo.agent(frozen=True)):
        with pytest.raises(Refused, match="empty"):
            parser.line("")


def test_a_wrong_recorded_result_is_shown_and_teach_overrules_it(scripted):
    right = "def amount(self, text): return float(text.strip('$').replace(',', '.'))"
    agent, _ = scripted(
        "def amount(self, text): return float(text.replace(',', ''))", right, right, "(", right
    )
    assert agent.amount("1,5") == 15
    with pytest.raises(RecurgentError) as failure:
        agent.amount("$2")
    assert failure.match(r"earlier call amount\('1,5'\): expected 15.0, got 1.5.*recurgent.teach")
    recurgent.teach(agent.amount, ("1,5",), returns=1.5)
    assert agent.amount("$2") == 2


def test_a_change_for_another_branchs_declaration_is_not_accepted(repo, reviewed):
    repo.declare(SERVICE.replace("A count", "With commas, a count"))
    with pytest.raises(ContractViolationError, match="waits"):
        repo.agent(COMMAS).line("1 2 2")
    repo.git("checkout", "service.py")
    assert "docstring has changed" in repo.run("programs", "approve", "Parser", status=1)
    assert repo.changes() == []


def test_a_change_is_accepted_only_with_the_examples_that_it_passes(repo, reviewed):
    parser = repo.agent(COMMAS)
    line = {"count": 1, "price": 1000, "total": 1000}
    recurgent.teach(parser.line, ("1 1,000 1,000",), returns=line)
    with pytest.raises(ContractViolationError, match="waits"):
        parser.line("1 2 2")
    assert "1,000" in repo.run("programs", "approve", "Parser", "--keep", status=1)
    waiting = FILE.with_suffix(".waiting")
    waiting.write_text(waiting.read_text().replace("replace(',', '')", "replace(',', '0')"))
    assert "1,000" in repo.run("programs", "approve", "Parser", status=1)
    assert FILE.read_text() == reviewed
    repo.git("clean", "-fdq")
    assert "No change waits" in repo.run("programs", "pending")


def test_the_commands_in_the_error_name_a_store_that_they_would_not_find(repo, reviewed):
    Path("recurgent.toml").write_text("")
    with pytest.raises(ExecutionError, match="waits") as failure:
        repo.agent(COMMAS, store="programs").line("1 1,000 1,000")
    for command in str(failure.value).split("`")[-4::2]:
        repo.run(*command.split()[1:])
    assert FILE.read_text() == COMMAS


@pytest.mark.parametrize("name", ["Parser", "service:Parser"])
def test_what_the_agent_would_not_run_is_not_exported(repo, name):
    repo.declare("class Parser(Agent):\n    def size(self, text: str) -> int: ...")
    repo.run("programs", "forget", "Parser")
    parser = repo.agent("def size(self, text): return len(text)")
    parser.size("a")
    recurgent.teach(parser.size, ("a b",), returns=2)
    assert "size('a b')" in repo.run("export", name, status=1)
    FILE.with_stem("size").write_text("<<<<<<< HEAD\n")
    assert "conflict markers" in repo.run("export", name, status=1)
