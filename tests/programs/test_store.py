import json
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent

DOUBLE = "def double(self, x):\n    return 2 * x\n"


def run_python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def program_file(home):
    [file] = home.glob("programs/*/*.py")
    return file


def test_a_program_is_a_readable_file_that_serves_another_process(scripted, home):
    scripted(DOUBLE)[0].double(1)
    assert program_file(home).read_text() == DOUBLE
    later = run_python(
        "from recurgent import Agent; print(Agent('helper', frozen=True).double(21))"
    )
    assert later.communicate()[0] == "42\n"


def test_a_program_belongs_to_a_role_and_a_shape(scripted):
    agent, provider = scripted({"double": "def double(self, x, y=0): return 2 * x + y"})
    assert [agent.double(1), agent.double(1, 1), agent.double(x=1), agent.double(5)] == [
        2,
        3,
        2,
        10,
    ]
    agent.delegate("another").double(1)
    assert len(provider.requests) == 3


def test_without_a_store_programs_serve_only_the_agents_tree(scripted, home):
    agent, provider = scripted({"double": DOUBLE}, store=False)
    agent.double(1)
    agent.delegate("helper").double(2)
    assert len(provider.requests) == 1
    Agent("helper", provider=provider, store=False).double(3)
    assert len(provider.requests) == 2
    assert not (home / "programs").exists()


@pytest.mark.parametrize(
    "first",
    [
        "def add(self, a, b): return a + 2",
        "def add(self, a, b):\n    b = 2\n    return a + b",
        "def add(self, *numbers): return numbers[0] + 2",
        "result = args[0] + 2",
        "result = 3",
    ],
)
def test_an_ignored_argument_pins_a_program(scripted, first):
    agent, provider = scripted(first, "def add(self, a, b): return a + b")
    assert [agent.add(1, 2), agent.add(1, 2), agent.add(10, 20), agent.add(3, 4)] == [3, 3, 30, 7]
    assert len(provider.requests) == 2


def test_a_hand_edit_is_honoured_at_once_however_it_was_saved(scripted, home):
    agent, _ = scripted(DOUBLE)
    agent.double(1)
    program_file(home).write_bytes("def double(self, x):\r\n\treturn 'é' * x\r\n".encode("utf-16"))
    assert agent.double(2) == Agent("helper", frozen=True).double(2) == "éé"


def test_a_stored_program_gets_the_same_checks_and_sandbox(scripted, home):
    scripted(DOUBLE)[0].double(1)
    program_file(home).write_text("def double(self, x): return open('/etc/hostname').read() * x")
    with pytest.raises(recurgent.DeniedError):
        Agent("helper", frozen=True).double(1)
    program_file(home).write_text("def double(self, x): return eval('x')")
    with pytest.raises(recurgent.FrozenError):
        Agent("helper", frozen=True).double(1)


@pytest.mark.parametrize("pattern", ["*.py", "*-????????.json"])
@pytest.mark.parametrize("damage", [b"def double(self", b"\x81\x00\xff", b'{"format": 1}', b""])
def test_a_damaged_file_is_reported_and_set_aside(scripted, home, capsys, pattern, damage):
    agent, _ = scripted({"double": DOUBLE})
    agent.double(1)
    [file] = home.glob(f"programs/*/{pattern}")
    file.write_bytes(damage)
    assert agent.delegate("helper").double(2) == Agent("helper", frozen=True).double(2) == 4
    assert f"{file} is damaged" in capsys.readouterr().err
    assert [aside.read_bytes() for aside in home.rglob("*.damaged-*")] == [damage]


def test_a_store_from_a_newer_version_is_refused_untouched(scripted, home):
    agent, _ = scripted({"double": DOUBLE})
    agent.double(1)
    [file] = home.glob("programs/*/*-????????.json")
    file.write_text('{"format": 3}')
    with pytest.raises(recurgent.UsageError, match="Upgrade"):
        agent.delegate("helper").double(1)
    assert file.read_text() == '{"format": 3}'


def test_a_store_that_cannot_be_written_does_not_fail_the_call(scripted, capsys):
    Path("file").touch()
    agent, provider = scripted(DOUBLE, store="file/programs")
    assert (agent.double(1), agent.double(2), len(provider.requests)) == (2, 4, 1)
    assert "cannot be written" in capsys.readouterr().err


def test_frozen_writes_nothing_and_says_what_is_missing(scripted, home):
    scripted("def get(self, x): return self.n + x")[0].remember(n=1).get(1)
    before = {file: file.read_bytes() for file in home.glob("programs/*/*")}
    frozen = Agent("helper", frozen=True)
    with pytest.raises(recurgent.FrozenError, match="needs the state n"):
        frozen.get(1)
    recurgent.teach(frozen.remember(n=1).get, (2,), returns=3)
    assert frozen.get(5) == 6
    assert {file: file.read_bytes() for file in home.glob("programs/*/*")} == before
    recurgent.teach(Agent("helper").remember(n=1).get, (7,), returns=8)
    assert {file: file.read_bytes() for file in home.glob("programs/*/*")} != before


def test_processes_that_share_a_store_and_a_log_corrupt_neither(home, log_lines):
    code = """
import os, recurgent
from recurgent.testing import ScriptedProvider
agent = recurgent.Agent("shared", provider=ScriptedProvider({"inc": "result = args[0] + 1"}))
for n in range(5):
    recurgent.teach(agent.inc, (os.getpid() * 10 + n,), returns=os.getpid() * 10 + n + 1)
print(sum(agent.inc(n) for n in range(100)))
"""
    processes = [run_python(code) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == ["5050\n"] * 4
    [record] = (json.loads(f.read_text()) for f in home.glob("programs/*/inc-????????.json"))
    assert (len(record["taught"]), len(record["programs"]), len(log_lines())) == (20, 1, 400)
