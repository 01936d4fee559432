"""Calls that take the short path, which a frozen agent's do from the second one on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from recurgent import Agent, FrozenError, RecurgentError, Refused, UsageError
from recurgent.testing import ScriptedProvider

ADD = "def run(self, x):\n    self.total += x\n    return self.total"


@pytest.fixture
def warm():
    """A frozen agent, after enough calls of `run` with these arguments for the next to repeat."""

    def make(code, *args, kind=Agent, state=(), **settings):
        kind("helper", provider=ScriptedProvider(code)).remember(**dict(state)).run(*args)
        agent = kind("helper", frozen=True, **settings).remember(**dict(state))
        for _ in range(3):
            agent.run(*args)
        assert agent._internals.repeats
        return agent

    return make


@pytest.mark.parametrize("argument", [3, 2.5, "password=hunter2-hunter2", [1, None], {"a": "b"}])
def test_it_logs_the_line_of_an_ordinary_call(warm, log_lines, argument):
    warm("def run(self, x):\n    return x * 2 if type(x) in (int, str) else [repr(x)]", argument)
    _, ordinary, _, repeated = log_lines()
    varying = {"timestamp", "duration_ms", "trace_id", "call_id"}
    assert {key for key in ordinary | repeated if ordinary[key] != repeated[key]} <= varying
    assert repeated["trace_id"] == repeated["call_id"] != ordinary["call_id"]
    assert "hunter2" not in json.dumps(repeated)


def test_a_failure_changes_nothing_and_is_logged_once(warm, log_lines):
    code = "def run(self, x):\n    self.total += x\n    if x < 0:\n        raise Refused('no')"
    agent = warm(code, 1, state={"total": 0})
    with pytest.raises(Refused):
        agent.run(-1)
    assert agent.total == 3
    assert [line["outcome_status"] for line in log_lines()] == ["ok"] * 4 + ["error"]


def test_threads_lose_no_update(warm):
    agent = warm(ADD, 0, state={"total": 0})
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(agent.run, [1] * 400)) == [*range(1, 401)]


def test_an_edit_of_the_program_or_the_state_counts_at_once(warm, home):
    agent = warm(ADD, 1, state={"total": 0})
    agent.total = 10
    assert [agent.run(1), agent.run(1)] == [11, 12]
    (file,) = home.rglob("run.py")
    file.write_text(file.read_text().replace("+= x", "+= 100 * x"))
    assert agent.run(1) == 112


def test_a_slow_call_has_its_whole_deadline_and_no_more(warm):
    agent = warm("def run(self, x):\n    return sum(range(x))", 3, timeout=2)
    assert agent.run(10_000_000) == 49_999_995_000_000
    with pytest.raises(RecurgentError) as caught:
        agent.run(10**15)
    assert caught.value.error_type == "timeout"


def test_a_changed_or_returned_argument_follows_the_usual_rules(warm):
    agent = warm("def run(self, x):\n    x.sort()\n    return x if len(x) > 2 else None", [1, 2])
    short, long = [2, 1], [1, 2, 3]
    assert agent.run(short) is None and short == [1, 2]
    assert agent.run(long) is long


def test_another_kind_of_item_is_not_served(warm):
    agent = warm("def run(self, x):\n    return max(x)", [1, 2])
    with pytest.raises(FrozenError):
        agent.run(["9", "10"])


def test_what_it_prints_is_shown_once(warm, capsys):
    agent = warm("def run(self, x):\n    if x:\n        print('seen')", 0)
    agent.run(1)
    assert capsys.readouterr().err == "seen\n"


def test_annotations_still_check_and_convert(warm):
    class Halver(Agent):
        left: int = 0

        def run(self, x: float) -> int:
            """Half of it."""

    code = "def run(self, x):\n    self.left = self.left + 1 if x else 'junk'\n    return x / 2"
    agent = warm(code, "4", kind=Halver)
    assert repr(agent.run("8")) == "4"
    for argument in ("3", "0"):
        with pytest.raises(RecurgentError, match="does not fit its"):
            agent.run(argument)
    with pytest.raises(UsageError):
        agent.run("many")
    assert agent.left == 4


def test_its_values_are_among_the_recent_calls_as_they_were(warm):
    lister = "def earlier(self):\n    return [call['args'][0] for call in recent_calls()]"
    Agent("helper", provider=ScriptedProvider(lister)).earlier()
    agent, items = warm("def run(self, x):\n    return len(x)", [0]), [0]
    for items[0] in range(40):
        agent.run(items)
    assert agent.earlier() == [[0]] * 3 + [[n] for n in range(40)]
