import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent

DOUBLE = "def double(self, x):\n    return 2 * x\n"


def run_python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def files(home):
    return {file: file.read_bytes() for file in home.glob("programs/**/*") if file.is_file()}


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


@pytest.mark.parametrize("name", ["double.py", "double.json"])
@pytest.mark.parametrize("damage", [b"def double(self", b"\x81\x00\xff", b'{"format": 2}'])
def test_a_damaged_file_is_named_and_never_written_over(scripted, home, name, damage):
    agent, provider = scripted({"double": DOUBLE})
    agent.double(1)
    file = home / "programs/helper" / name
    whole, _ = file.read_bytes(), file.write_bytes(damage)
    with pytest.raises(recurgent.UsageError, match=re.escape(f"{file} is damaged")):
        agent.delegate("helper").double(2)
    with pytest.raises(recurgent.FrozenError, match=re.escape(f"{file} is damaged")):
        Agent("helper", frozen=True).double(2)
    assert file.read_bytes() == damage
    file.write_bytes(whole)
    assert (agent.double(2), len(provider.requests)) == (4, 1)


@pytest.mark.parametrize("remove", [Path.unlink, lambda file: file.write_text("")])
def test_a_program_that_is_deleted_or_emptied_is_written_again(scripted, home, remove):
    agent, provider = scripted({"double": DOUBLE})
    agent.double(1)
    remove(program_file(home))
    assert (agent.double(2), len(provider.requests), program_file(home).name) == (4, 2, "double.py")


def test_damaged_recorded_calls_are_set_aside(scripted, home, capsys):
    agent, _ = scripted(DOUBLE)
    agent.double(1)
    (home / "programs/helper/double.calls.json").write_text("{")
    assert agent.double(2) == 4
    assert "double.calls.json is damaged" in capsys.readouterr().err
    assert [aside.read_text() for aside in home.rglob("*.damaged-*")] == ["{"]


@pytest.mark.parametrize(
    ("role", "method", "name"),
    [
        ("csv explorer", "read_rows", "csv-explorer/read_rows.py"),
        ("helper", "test_connection", "helper/test-connection.py"),
        ("helper", "aux", "helper/aux-.py"),
        ("helper", "größe", "helper/grosse.py"),
        ("../Helper", "go", "helper-??????/go.py"),
    ],
)
def test_names_are_readable_and_safe_for_file_systems_and_pytest(
    scripted, home, role, method, name
):
    getattr(scripted("result = 1", role=role)[0], method)()
    assert program_file(home).match(f"programs/{name}")


def test_methods_whose_names_differ_only_in_case_have_files_of_their_own(scripted):
    agent, _ = scripted("result = 1", "result = 2")
    assert (agent.getName(), agent.getname()) == (1, 2)
    frozen = Agent("helper", frozen=True)
    assert (frozen.getname(), frozen.getName()) == (2, 1)


def test_a_store_from_a_newer_version_is_refused_untouched(scripted, home):
    agent, _ = scripted({"double": DOUBLE})
    agent.double(1)
    [file] = home.glob("programs/*/double.json")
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
    before = files(home)
    frozen = Agent("helper", frozen=True)
    with pytest.raises(recurgent.FrozenError, match="needs the state n"):
        frozen.get(1)
    recurgent.teach(frozen.remember(n=1).get, (2,), returns=3)
    assert frozen.get(5) == 6
    assert files(home) == before
    recurgent.teach(Agent("helper").remember(n=1).get, (7,), returns=8)
    assert files(home) != before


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
    record = json.loads((home / "programs/shared/inc.json").read_text())
    taught = [*home.glob("programs/shared/inc.examples/*")]
    assert (len(taught), len(record["programs"]), len(log_lines())) == (20, 1, 400)
