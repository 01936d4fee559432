"""Each seam takes a new part without a change to dispatch."""

import dataclasses
import os
import types
import typing

import pytest

from recurgent import Agent, ExecutionError, wiring
from recurgent.runtime import dispatch
from recurgent.runtime.bound_call import BoundCall
from recurgent.runtime.generation import Generation
from recurgent.runtime.observers import Memory
from recurgent.runtime.worker_requests import WorkerRequests
from recurgent.sandbox import pool
from recurgent.sandbox.backends import automatic
from recurgent.sandbox.shared.messages import Operation
from recurgent.testing import ScriptedProvider


@dataclasses.dataclass
class Recorder(Memory):
    events: list = dataclasses.field(default_factory=list)

    def briefing(self, call):
        return "Tea is dear."

    def started(self, call):
        self.events.append(("started", call.method))

    def ended(self, call, outcome):
        self.events.append(("ended", call.method, outcome.value, type(outcome.failure).__name__))


@pytest.fixture
def recorder(monkeypatch):
    recorder = Recorder()
    monkeypatch.setattr(wiring, "memories", lambda settings: [recorder])
    return recorder


class Doubler(Agent):
    total: int = 0

    def double(self, x: int) -> int:
        """
        >>> double(2)
        4
        """


def test_an_observer_hears_of_nested_and_failed_calls_but_not_of_examples(recorder):
    programs = {"outer": "result = self.double(3)", "double": "result = 2 * args[0]"}
    provider = ScriptedProvider(programs | {"crash": "result = 1 / 0"})
    agent = Doubler(provider=provider, lessons=True, max_attempts=1)
    agent.outer()
    with pytest.raises(ExecutionError):
        agent.crash()
    assert recorder.events == [
        ("started", "outer"),
        ("started", "double"),
        ("ended", "double", 6, "NoneType"),
        ("ended", "outer", 6, "NoneType"),
        ("started", "crash"),
        ("ended", "crash", None, "ExecutionError"),
    ]
    assert "Tea is dear." in provider.requests[0].user_prompt


@pytest.mark.parametrize("event", ["started", "ended"])
def test_an_observer_that_fails_does_not_fail_the_call(recorder, scripted, log_lines, event):
    setattr(recorder, event, lambda *_: 1 / 0)
    assert scripted("result = 7", lessons=True)[0].seven() == 7
    assert [line["result"] for line in log_lines()] == [7]


def test_generation_proposes_verifies_and_chooses_without_running_or_storing(home):
    wrong, right = "result = args[0] + 1", "self.total += 1\nresult = 2 * args[0]"
    agent = Doubler(provider=ScriptedProvider("def (", wrong, right))

    def generate(call, args, kwargs):
        generation = Generation(BoundCall(call, args, kwargs))
        attempts = [generation.verify(generation.propose(number)) for number in (1, 2, 3)]
        return attempts, generation.choose(attempts)

    attempts, chosen = dispatch.invoke(agent._internals, "double", (5,), {}, answer=generate)
    errors = [attempt.error and attempt.error.error_type for attempt in attempts]
    assert errors == ["invalid_code", "contract_violation", None]
    assert (chosen.number, chosen.code.strip()) == (3, right)
    assert (agent.total, [*home.glob("programs/*/*")]) == (0, [])


def test_a_backend_is_asked_for_workers_by_the_sandbox_setting(scripted, monkeypatch):
    roles, role = [], f"a role of one test on {os.environ['RECURGENT_SANDBOX']}"
    backend = types.SimpleNamespace(start=lambda p: roles.append(p.role) or automatic.start(p))
    monkeypatch.setitem(pool.BACKENDS, "inline", backend)
    agent, _ = scripted("result = 7", role=role, sandbox="inline")
    assert (agent.seven(), agent.seven(), roles) == (7, 7, [role])


def test_every_request_of_a_worker_has_a_handler():
    assert WorkerRequests.handlers.keys() == {*typing.get_args(Operation)}
