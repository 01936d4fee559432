from __future__ import annotations

import asyncio
import dataclasses
import re

import pytest

import recurgent
from recurgent import Agent, ContractViolationError, UsageError
from recurgent.testing import ScriptedProvider
from typed_shop import NEARLY, SLUG, TAKE, Shop, shop


def test_a_program_that_fails_an_example_is_never_used(log_lines):
    agent, provider = shop(NEARLY, SLUG)
    assert agent.slug("A  B") == "a-b"
    assert "expected 'chai', got '-chai-'" in provider.requests[1].user_prompt
    assert len(log_lines()) == 1


def test_when_no_program_passes_the_error_shows_expected_against_got(home):
    with pytest.raises(ContractViolationError, match="expected 'chai', got '-chai-'"):
        shop({"slug": NEARLY})[0].slug("x")
    assert not [*home.rglob("*.py")]


def test_examples_run_on_a_fresh_agent_and_an_expected_exception_is_a_refusal():
    agent, provider = shop(TAKE)
    agent.remember(total=100).take(1)
    with pytest.raises(recurgent.Refused, match="negative"):
        agent.take(-5)
    assert (agent.total, len(provider.requests)) == (101, 1)


def test_a_hand_edit_must_pass_the_examples_too(home):
    shop(SLUG)[0].slug("x")
    next(home.rglob("*.py")).write_text(NEARLY)
    with pytest.raises(ContractViolationError):
        Shop(frozen=True).slug("x")


def test_a_malformed_example_costs_no_request():
    class Sloppy(Agent):
        def one(self) -> int:
            """
            >>> one(
            1
            """

    with pytest.raises(UsageError, match="malformed"):
        Sloppy(provider=ScriptedProvider()).one()


def test_a_taught_example_holds_from_then_on_and_overrules_earlier_calls(scripted):
    agent, provider = scripted(
        "result = args[0] + 2", "result = args[0] * 3", "result = args[0] * 2"
    )
    assert [agent.double(2), agent.double(4)] == [4, 6]
    recurgent.teach(agent.double, args=(3,), returns=6)
    assert len(provider.requests) == 1
    assert Agent("helper", provider=provider).double(4) == 8
    assert re.search(r"double\(3\).*\b6\b", provider.requests[1].user_prompt)


def test_a_taught_example_that_only_crashes_the_old_program_leaves_earlier_calls_binding(scripted):
    agent, provider = scripted(
        "result = int(args[0])", "result = args[0] and 0", "result = int(args[0] or 0)"
    )
    agent.parse("7")
    recurgent.teach(agent.parse, args=(None,), returns=None)
    recurgent.teach(agent.parse, args=(None,), returns=0)
    assert agent.parse("8") == 8
    assert len(provider.requests) == 3


def test_a_taught_example_keeps_the_state_that_it_was_taught_in(scripted):
    agent, _ = scripted("self.memory += args[0]\nresult = self.memory")
    recurgent.teach(agent.remember(memory=5).add, (3,), returns=8)
    assert agent.remember(memory=100).add(1) == agent.memory == 101


def test_teach_refuses_what_could_never_hold():
    for method, options in [
        (Shop().slug, {"args": "title", "returns": "x"}),
        (Shop().slug, {"args": ("title",), "returns": 3}),
        (Shop().note, {"returns": 1}),
        (Shop().sizes, {"args": ("x",), "returns": []}),
    ]:
        with pytest.raises(UsageError):
            recurgent.teach(method, **options)


def test_examples_may_await_use_the_last_value_and_show_a_local_class():
    @dataclasses.dataclass
    class Point:
        x: int

    class Mover(Agent):
        async def step(self, point: Point) -> Point:
            """
            >>> await step(Point(1))
            Point(x=2)
            >>> step(_)
            Point(x=3)
            """

    provider = ScriptedProvider(
        "def step(self, point): return Point(point.x * 2)",
        "def step(self, point): return Point(point.x + 1)",
    )
    assert asyncio.run(Mover(provider=provider).step(Point(5))) == Point(6)
