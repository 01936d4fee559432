"""A limit in dollars is kept, or the call stops before it spends anything."""

import copy
import dataclasses
import math
import pickle
from pathlib import Path

import pytest

from recurgent import Agent, Budget, UsageError
from recurgent_providers import DEFAULT_MODELS, Provider, Reply
from recurgent_providers.base import price

ONE = "def one(self): return 1"
UNPRICED = {
    "messages": {"model": "claude-unlisted"},
    "responses": {"model": "gpt-unlisted"},
    "completions": {},
}
RELEASED = Path(__file__).parents[1] / "fixtures/pickles-0.1.0/budget.pickle"


@pytest.mark.parametrize("budget", [Budget(usd=0.01), Budget(usd=5.0), {"usd": 5}])
def test_an_unknown_price_stops_the_call_before_any_request(agent_on, server, api, budget):
    agent = agent_on(api, ONE, budget=budget, **UNPRICED[api])
    for each in (agent, agent.delegate("child"), copy.deepcopy(agent)):
        with pytest.raises(UsageError, match=r"price of .* is unknown.*tokens="):
            each.one()
    assert not server.requests


@pytest.mark.parametrize("source", ["environment", "project", "both files"])
def test_the_limit_may_come_from_anywhere(agent_on, monkeypatch, home, source):
    if source == "environment":
        monkeypatch.setenv("RECURGENT_BUDGET", '{"usd": 5.0}')
    else:
        Path("recurgent.toml").write_text("budget.usd = 5.0")
    if source == "both files":
        home.mkdir()
        (home / "recurgent.toml").write_text("budget.depth = 2")
    with pytest.raises(UsageError, match="price"):
        agent_on("completions", ONE).one()


@pytest.mark.parametrize(
    "budget",
    [
        None,
        Budget(tokens=9000),
        Budget(usd=math.inf),
        dataclasses.replace(Budget(), depth=2),
        pickle.loads(pickle.dumps(Budget(depth=2))),
        pickle.loads(RELEASED.read_bytes()),
    ],
)
def test_the_default_limit_needs_no_price(agent_on, api, budget):
    assert agent_on(api, ONE, budget=budget, **UNPRICED[api]).one() == 1


def test_a_pickle_remembers_that_the_limit_was_given(agent_on):
    agent = pickle.loads(pickle.dumps(agent_on("completions", ONE, budget=Budget(usd=5.0))))
    with pytest.raises(UsageError, match="price"):
        agent.one()


def test_a_programs_child_with_a_budget_of_its_own_needs_no_price(agent_on):
    code = "def two(self): return self.delegate('child', budget={'model_calls': 3}).one() + 1"
    assert agent_on("completions", code, ONE).two() == 2


def test_a_program_can_neither_escape_the_limit_nor_swallow_the_error(agent_on, server):
    code = (
        "def two(self):\n    try:\n"
        "        return self.delegate('child', model='claude-unlisted').one()\n"
        "    except Exception:\n        return 2"
    )
    with pytest.raises(UsageError, match="price of claude-unlisted"):
        agent_on("messages", code, ONE, budget=Budget(usd=1)).two()
    assert len(server.requests) == 1


def test_a_provider_object_must_report_a_price_unless_it_is_scripted(scripted):
    class Gateway:
        def generate_code(self, **request):
            raise AssertionError("No request may be sent.")

    class Metered(Provider):
        def __init__(self, usd):
            self.usd = usd

        def complete(self, request):
            return Reply(text=ONE, usd=self.usd)

    settings = {"budget": Budget(usd=1), "store": False}
    assert scripted(ONE, **settings)[0].one() == 1
    assert Agent("helper", provider=Metered(0.1), **settings).one() == 1
    for provider in (Gateway(), Metered(None)):
        with pytest.raises(UsageError, match=r"price.*model_calls"):
            Agent("helper", provider=provider, **settings).one()


@pytest.mark.parametrize("service", ["anthropic", "openai"])
def test_each_default_model_has_a_price(service):
    assert price(DEFAULT_MODELS[service], 1000, 1000) > 0
