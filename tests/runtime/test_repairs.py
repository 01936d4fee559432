import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from portable import has_mode

DOUBLE = "def double(self, x):\n    return 2 * x\n"


def test_a_fault_is_retried_with_its_code_and_error_shown(scripted):
    agent, provider = scripted("def double(self, x): return x * self.factor", DOUBLE)
    assert agent.double(2) == 4
    assert "x * self.factor" in provider.requests[1].user_prompt
    assert "AttributeError at line 1" in provider.requests[1].user_prompt


def test_a_program_that_never_worked_is_not_stored(scripted, home):
    agent, provider = scripted({"fail": "def fail(self): return 1 / 0"})
    with pytest.raises(recurgent.ExecutionError, match="ZeroDivisionError"):
        agent.fail()
    assert (len(provider.requests), [*home.rglob("*.py")]) == (3, [])


def test_a_program_may_not_put_state_under_a_methods_name(scripted):
    agent, provider = scripted(DOUBLE, "self.double = 1", "self.mean = 2", "result = 3")
    agent.double(1)
    assert (agent.mean(), agent.runtime_context) == (3, {})
    assert "`mean` is a method" in provider.requests[-1].user_prompt


def test_a_missing_file_is_no_reason_to_repair(scripted):
    agent, provider = scripted("def load(self, name): return open(name).read()", read=["."])
    with pytest.raises(recurgent.ExecutionError, match="FileNotFoundError"):
        agent.load("absent.txt")
    assert len(provider.requests) == 1


def test_a_program_that_has_written_is_run_again_only_when_the_caller_repeats(scripted):
    note = "def note(self, x):\n    with open('notes', 'a') as f: f.write(str(x))\n    return {}"
    agent, provider = scripted(note.format("1 / x"), note.format("x and 1 / x"), write=["."])
    agent.note(1)
    with pytest.raises(recurgent.ExecutionError):
        agent.note(0)
    assert (Path("notes").read_text(), len(provider.requests)) == ("10", 1)
    assert agent.note(0) == 0
    assert Path("notes").read_text() == "100"


PARSE = "def parse(self, text): return int(text)"
REGRESSES = "def parse(self, text): return int(text.split(',')[0]) * 1000"
MENDS = "def parse(self, text): return int(text.replace(',', ''))"


def test_a_repair_must_reproduce_earlier_calls_even_those_of_another_agent(scripted, home):
    scripted(PARSE)[0].parse("7")
    agent, provider = scripted(REGRESSES, MENDS)
    assert agent.parse("1,000") == 1000
    assert "parse('7'): expected 7, got 7000" in provider.requests[1].user_prompt
    assert [file.read_text().startswith(PARSE) for file in home.rglob("parse.*.old")] == [True]


def test_the_old_program_stays_when_every_repair_regresses(scripted):
    agent, _ = scripted(PARSE, REGRESSES, REGRESSES, REGRESSES)
    agent.parse("7")
    with pytest.raises(recurgent.ContractViolationError, match="expected 7, got 7000"):
        agent.parse("1,000")
    assert agent.parse("8") == 8


def test_a_repair_must_leave_the_same_state(scripted):
    add = "def add(self, x):\n    {} = self.total + {}\n    return {}"
    agent, provider = scripted(
        add.format("self.total", "x", "self.total"),
        add.format("total", "int(x)", "total"),
        add.format("self.total", "int(x)", "self.total"),
    )
    agent.remember(total=1).add(2)
    assert (agent.add("4"), agent.total) == (7, 7)
    assert "expected total to end as 3, got 1" in provider.requests[2].user_prompt


def test_the_call_that_forced_a_repair_binds_the_next_one_though_the_set_is_full(scripted, home):
    forgets = "def parse(self, text): return int(text.lstrip('$'))"
    agent, _ = scripted(PARSE, MENDS, forgets, max_attempts=1)
    for number in range(100):
        agent.parse(str(number))
    agent.parse("1,000")
    with pytest.raises(recurgent.ContractViolationError, match="1,000"):
        agent.parse("$5")
    [calls] = home.glob("programs/*/*.calls.json")
    assert len(json.loads(calls.read_text())["calls"]["1"]) == 25


@pytest.mark.parametrize("varying", ["random.random()", "time.time()", "ask('?', returns=int)"])
def test_calls_that_may_vary_are_not_recorded(scripted, home, varying):
    scripted(f"def draw(self, n): return n * {varying}", "3")[0].draw(2)
    assert not [*home.rglob("*.calls.json")]


TOTAL = "def total(self, rows): return sum(row['amount'] for row in rows)"
ONLY_NEW = "def total(self, rows): return sum(row.get('price', 0) for row in rows)"
EITHER = "def total(self, rows): return sum(row.get('price') or row['amount'] for row in rows)"


@pytest.mark.parametrize("count", [600, 60_000])
def test_a_large_call_binds_a_repair_in_another_process(scripted, home, count):
    rows = [{"amount": 2, "note": f"payment number {n}"} for n in range(count)]
    assert scripted(TOTAL)[0].total(rows) == 2 * count
    shutil.copytree(home / "programs", "copy")
    agent, provider = scripted(ONLY_NEW, EITHER, store="copy")
    assert (agent.total([{"price": 5}]), agent.total(rows)) == (5, 2 * count)
    assert f"expected {2 * count}, got 0" in provider.requests[1].user_prompt
    assert {has_mode(file, 0o600) for file in home.rglob("*.calls.json")} == {True}
    subprocess.run([sys.executable, "-m", "recurgent", "programs", "forget", "helper"], check=True)
    assert not [*home.glob("programs/[!.]*/*")]


def test_a_large_call_is_recorded_though_the_small_ones_are_full(scripted, home):
    agent, _ = scripted(TOTAL)
    for number in range(30):
        agent.total([{"amount": number}])
    agent.total([{"amount": 1, "note": "x" * 50}] * 600)
    shutil.copytree(home / "programs", "copy")
    agent, _ = scripted(EITHER.replace("in rows", "in rows[:100]"), store="copy", max_attempts=1)
    with pytest.raises(recurgent.ContractViolationError, match="expected 600, got 100"):
        agent.total([{"price": 5}])


def test_later_calls_of_this_process_bind_a_repair_too(scripted):
    agent, _ = scripted(PARSE, MENDS.replace("int(", "abs(int(") + ")", MENDS)
    assert [agent.parse(str(number)) for number in range(150, -2, -1)][-1] == -1
    assert (agent.parse("1,000"), agent.parse("-1")) == (1000, -1)


READS = "def total(self, name): return sum(map(int, open(name).read().split({})))"


@pytest.mark.parametrize(("first", "requests"), [("1 2", 3), ("1 2 3", 2), (None, 2)])
def test_a_call_that_read_a_file_binds_while_that_gives_the_same(scripted, first, requests):
    Path("a").write_text("1 2")
    Path("b").write_text("3,4")
    either = READS.format("").replace("read()", "read().replace(',', ' ')")
    agent, provider = scripted(READS.format(""), READS.format("','"), either, read=["."])
    assert agent.total("a") == 3
    Path("a").write_text(first) if first else Path("a").unlink()
    assert (agent.total("b"), len(provider.requests)) == (7, requests)


def test_a_call_that_read_a_file_of_another_agent_binds_no_repair(scripted):
    Path("a").write_text("1 2")
    Path("b").write_text("3,4")
    scripted(READS.format(""), read=["a"])[0].total("a")
    assert scripted(READS.format("','"), read=["b"])[0].total("b") == 7


@pytest.mark.parametrize("wrong", ["-1", "str(x)", "1 / 0", "setattr(self, 'n', 1) or x"])
def test_a_repair_that_breaks_one_of_many_earlier_calls_is_not_kept(scripted, wrong):
    old, right = "def echo(self, x): return [*range(100)][x]", "def echo(self, x): return x"
    agent, provider = scripted(old, f"def echo(self, x): return {wrong} if x == 70 else x", right)
    agent.remember(n=0)
    assert [agent.echo(n) for n in range(101)] == [*range(101)]
    assert "echo(70)" in provider.requests[2].user_prompt


@pytest.mark.parametrize("wrong", ["self.n += 1", "return -1", "del self.n"])
def test_nor_is_one_that_breaks_a_call_with_more_arguments_and_a_state(scripted, wrong):
    code = "def echo(self, x, more):\n    self.n += 1\n    if x == {}: {}\n    return more[0]"
    agent, provider = scripted(
        code.format(100, "1 / 0"), code.format(70, wrong), code.format(-1, "pass")
    )
    agent.remember(n=0)
    assert [agent.echo(n, [n]) for n in range(101)] == [*range(101)]
    assert "echo(70, [70])" in provider.requests[2].user_prompt
