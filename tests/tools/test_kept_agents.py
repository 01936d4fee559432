import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from recurgent import tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, context

PROGRAMS = {
    "add": "def add(self, n):\n    self.memory += n\n    return self.memory",
    "spoil": "def spoil(self):\n    self.memory = -1\n    raise Refused('no')",
    "pin": """
@dataclass
class Point:
    x: int

def pin(self):
    self.kept = [Point(1), {2}, Decimal("0.1"), (3,)]
""",
    "kinds": "def kinds(self):\n    a, b, c, d = self.kept\n"
    "    return [a.x, b == {2}, c == Decimal('0.1'), d == (3,)]",
    "hire": "def hire(self, folders):\n"
    "    self.clerk = Agent.for_('clerk', read=folders).remember(memory=10, boss=self)",
    "order": "def order(self):\n    return self.clerk.add(1)",
    "fetch": "def fetch(self, path):\n    return self.clerk.load(path)",
    "load": "def load(self, path):\n    return open(path).read()",
}


def use(name, arguments=None, **settings):
    token = context.current.set(
        context.Context({"provider": ScriptedProvider(PROGRAMS)} | settings)
    )
    try:
        return tools.call(name, arguments)
    finally:
        context.current.reset(token)


@pytest.fixture
def agent_id():
    return use("create-agent", {"role": "calculator", "state": {"memory": 5}})["agent_id"]


@pytest.fixture
def call(agent_id):
    def send(method, *args, **settings):
        arguments = {"agent_id": agent_id, "method": method, "args": args}
        return use("call-agent", arguments, **settings)["value"]

    return send


def test_state_lasts_and_a_failed_call_leaves_it(call):
    assert call("add", 3) == 8
    with pytest.raises(ToolError, match="no"):
        call("spoil")
    assert call("memory") == 8


def test_threads_and_other_processes_lose_no_update(call, agent_id):
    call("add", 1)
    arguments = json.dumps({"agent_id": agent_id, "method": "add", "args": [1]})
    code = f"from recurgent import tools\nfor _ in range(10): tools.call('call-agent', {arguments})"
    frozen = "import os; os.environ['RECURGENT_FROZEN'] = '1'\n"
    processes = [subprocess.Popen([sys.executable, "-c", frozen + code]) for _ in range(2)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: call("add", 1), range(20)))
    assert [process.wait() for process in processes] == [0, 0]
    assert call("memory") == 46


def test_values_keep_their_types(call):
    call("pin")
    assert call("kinds") == [1, True, True, True]


def test_children_are_kept_with_their_state(call):
    call("hire", [])
    assert [call("order"), call("order"), call("memory")] == [11, 12, 5]


def test_a_child_has_no_more_than_it_was_given_or_the_server_now_grants(call, tmp_path):
    mine, other = tmp_path / "mine.txt", tmp_path / "other.txt"
    for file in (mine, other):
        file.write_text(file.stem)
    call("hire", [str(mine)], read=[mine, other])
    assert call("fetch", str(mine), read=[mine, other]) == "mine"
    for file, granted in [(other, [mine, other]), (mine, [other])]:
        with pytest.raises(ToolError) as failure:
            call("fetch", str(file), read=granted)
        assert failure.value.code == "DENIED"


def test_an_unknown_id_is_answered_with_the_known_ones(agent_id):
    with pytest.raises(ToolError) as failure:
        use("call-agent", {"agent_id": "agent-1", "method": "add"})
    assert failure.value.details == {
        "newest_agents": [{"agent_id": agent_id, "role": "calculator"}]
    }


def test_programs_and_calls_are_listed_without_arguments(call):
    assert (use("list-programs")["programs"], use("read-log")["entries"]) == ([], [])
    call("add", 3)
    call("add", 4)
    assert [program["method"] for program in use("list-programs")["programs"]] == ["add"]
    assert "+= n" in use("list-programs", {"role": "calculator"})["programs"][0]["code"]
    assert [entry["result"] for entry in use("read-log")["entries"]] == [8, 12]
    assert [entry["result"] for entry in use("read-log", {"limit": 1})["entries"]] == [12]
