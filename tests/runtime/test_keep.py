"""`keep`: an agent whose state and children last between processes."""

import contextlib
import copy
import dataclasses
import pickle
import sqlite3
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest

import recurgent
from recurgent import Agent, DeniedError, Refused, UsageError, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

PROGRAMS = {
    "add": "def add(self, n):\n    self.total = getattr(self, 'total', 0) + n\n"
    "    return self.total",
    "spoil": "def spoil(self):\n    self.total = -1\n    raise Refused('no')",
    "hire": "def hire(self):\n    self.clerk = Agent.for_('clerk').remember(total=10)",
    "order": "def order(self):\n    return self.clerk.add(1)",
    "history": "def history(self):\n    return [call['args'] for call in recent_calls()]",
    "use": "def use(self, other):\n    return other.add(1)",
    "both": "def both(self):\n    with ThreadPoolExecutor() as pool:\n"
    "        return list(pool.map(lambda child: child.meet(), self.children))",
    "meet": "def meet(self):\n    return wait()",
    "adopt": "def adopt(self):\n    return Agent.for_('spy', keep='books').total",
}


def kept(name="books", role="accountant", **settings):
    return Agent.for_(role, keep=name, provider=ScriptedProvider(PROGRAMS), **settings)


def elsewhere(code, wait=True):
    opening = "from recurgent import Agent\nagent = Agent(keep='books', frozen=True)\n"
    command = [sys.executable, "-c", opening + textwrap.dedent(code)]
    if not wait:
        return subprocess.Popen(command)
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def test_state_children_and_earlier_calls_last_and_a_failed_call_leaves_nothing():
    agent = kept()
    agent.total = 5
    agent.add(3), agent.hire(), agent.order()
    with pytest.raises(Refused):
        agent.spoil()
    assert elsewhere("print(agent.total, agent.order())") == "8 12"
    assert kept().history() == [[3], [], [], []]


def test_an_object_sees_what_another_process_did_and_keeps_its_children_and_lists():
    agent = kept().remember(rows=[1])
    agent.hire(), agent.order()
    clerk, rows = agent.clerk, agent.rows
    elsewhere("agent.order(); agent.note = 'seen'")
    assert (clerk.total, agent.note) == (12, "seen")
    assert agent.clerk is clerk and agent.rows is rows
    elsewhere("del agent.note")
    assert "note" not in agent.runtime_context


def test_a_change_through_a_child_or_another_agent_is_kept():
    agent = kept()
    agent.hire()
    agent.clerk.add(5)
    Agent("stranger", provider=ScriptedProvider(PROGRAMS)).use(agent)
    assert elsewhere("print(agent.clerk.total, agent.total)") == "15 1"


def test_a_change_in_place_outside_any_call_is_kept():
    agent = kept().remember(rows=[])
    elsewhere("agent.rows.append('at exit')")
    agent.rows.append("before another object is made")
    assert kept().rows == ["at exit", "before another object is made"]


def test_threads_objects_and_processes_lose_no_update():
    agent = kept()
    agent.add(0), agent.add(0)
    others = [elsewhere("for _ in range(15): agent.add(1)", wait=False) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (agent if n % 2 else kept()).add(1), range(30)))
    assert [other.wait() for other in others] == [0, 0]
    assert agent.total == 60


def test_two_kept_agents_that_call_each_other_from_two_threads_both_finish():
    one, two = kept("one"), kept("two")
    one.use(two), two.use(one)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: one.use(two) if n % 2 else two.use(one), range(40)))
    assert (kept("one").total, kept("two").total) == (21, 21)


def test_a_map_is_kept():
    assert recurgent.map(kept().add, range(500))[-1] == kept().total == 124750


@pytest.mark.kernel("threads")
def test_children_of_one_call_still_run_side_by_side():
    def wait():
        return barrier.wait(10)

    barrier, agent = threading.Barrier(2), kept(tools=[wait])
    agent.children = [agent.delegate("left"), agent.delegate("right")]
    assert sorted(agent.both()) == [0, 1]


def test_they_are_the_agents_of_create_agent():
    def use(name, **arguments):
        with context.within(context.Context({"frozen": True})):
            return tools.call(name, arguments)

    kept(purpose="Count euros.", deliverable=int | Literal["none"]).add(2)
    assert use("call-agent", agent_id="books", method="add", args=[3])["value"] == 5
    made = use("create-agent", role="accountant", state={"total": 7})["agent_id"]
    assert kept(made).add(1) == use("call-agent", agent_id=made, method="total")["value"] == 8
    assert [each["agent_id"] for each in use("list-agents")["agents"]] == [made, "books"]


def test_a_name_belongs_to_its_project(tmp_path, monkeypatch):
    for total, name in enumerate(["one", "two", "one"]):
        (tmp_path / name / ".git").mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        agent = kept()
        agent.totals = [*agent.runtime_context.get("totals", ()), total]
    assert agent.totals == [0, 2]
    assert tools.call("list-agents")["total_count"] == 1


@dataclasses.dataclass
class Entry:
    amount: int


class Ledger(Agent):
    entries: list[Entry] = []  # noqa: RUF012

    def __init__(self, **settings):
        super().__init__(**settings)
        self.opened = 0
        self.remember(closed=0)

    def book(self, amount):
        self.entries = [*self.entries, Entry(amount)]


def test_a_typed_agent_and_a_typed_child_come_back_as_their_classes_and_init_wipes_nothing():
    first = Ledger(keep="ledger")
    first.opened, first.closed, first.branch = 1, 2, first.delegate(Ledger)
    first.book(5), first.branch.book(6)
    first.branch.opened = 3
    again = Ledger(keep="ledger")
    assert (again.opened, again.closed, again.entries) == (1, 2, [Entry(5)])
    assert (type(again.branch), again.branch.opened, again.branch.entries) == (
        Ledger,
        3,
        [Entry(6)],
    )


class Visits(Agent):
    opened: int = 0

    def __init__(self, meanwhile=lambda: None):
        super().__init__(keep="visits")
        meanwhile()
        self.total = 0
        self.opened += 1


def test_init_can_change_what_it_has_read_and_wipes_nothing_that_came_meanwhile():
    Visits(meanwhile=lambda: Agent(keep="visits").remember(total=7))
    assert dict(Visits().runtime_context) == {"opened": 2, "total": 7}


def test_a_state_that_no_longer_suits_the_class_is_refused_and_stays():
    kept("ledger").entries = "text"
    with pytest.raises(UsageError, match=r"`entries` does not fit(.|\n)*Agent\(keep='ledger'\)"):
        Ledger(keep="ledger")
    assert Agent(keep="ledger").entries == "text"


def test_a_child_keeps_its_model_and_never_gains_a_grant(tmp_path):
    agent = Agent("boss", keep="boss", read=[tmp_path], model="claude-sonnet-5-5")
    agent.child = agent.delegate("clerk", read=[], model="local", samples=0)
    Agent("boss", keep="boss", model="local").note = "saved where the child is like its parent"
    child = Agent("boss", keep="boss", read=[tmp_path], model="claude-sonnet-5-5").child
    settings = child._internals.settings
    assert (settings.read, settings.model, settings.samples, settings.keep) == (
        (),
        "local",
        0,
        None,
    )


def test_what_cannot_be_kept_is_refused_and_changes_nothing():
    agent = kept().remember(total=1)
    for value, why in [(threading.Lock(), "cannot be kept"), (kept("other"), "another name")]:
        with pytest.raises(UsageError, match=why):
            agent.remember(total=2, thing=value)
    assert dict(agent.runtime_context) == dict(kept().runtime_context) == {"total": 1}


def test_a_copy_is_independent():
    agent = kept().remember(total=1)
    for twin in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
        twin.total += 1
    assert kept().total == 1


def test_a_program_cannot_open_a_kept_agent():
    with pytest.raises(DeniedError, match="keep"):
        kept("other").adopt()


def test_two_objects_for_one_name_in_one_call_are_an_error_and_no_deadlock():
    with pytest.raises(UsageError, match="two agent objects"):
        kept().use(kept())


@pytest.mark.parametrize("name", ["", " ", "x" * 101, "a\nb", 3, True])
def test_a_bad_name_is_refused(name):
    with pytest.raises(UsageError, match="`keep`"):
        kept(name)


def test_a_name_is_no_path(home):
    kept("../../x y/é").total = 1
    assert kept("../../x y/é").total == 1
    assert all(file.name.startswith("keep-") for file in (home / "agent-locks").iterdir())


def test_without_a_role_the_agent_must_exist():
    with pytest.raises(UsageError, match="Give a role"):
        Agent(keep="nobody")


@pytest.mark.parametrize("family", ["[{", "[]", '[{"role": "accountant"}]'])
def test_a_damaged_row_is_a_usage_error(home, family):
    kept()
    with contextlib.closing(sqlite3.connect(home / "agents.db")) as database, database:
        database.execute("UPDATE agents SET family = ?", [family])
    for role in ("accountant", None):
        with pytest.raises(UsageError, match=r"agents\.db is damaged"):
            kept(role=role)


def test_a_role_may_have_half_of_a_character():
    kept(role="caf\udce9").total = 1
    assert kept(role=None).total == 1
