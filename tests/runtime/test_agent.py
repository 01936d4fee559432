import asyncio
import copy
import dataclasses
import datetime
import inspect
import pickle
import pydoc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent, Outcome, UsageError
from recurgent.testing import ScriptedProvider

ADD = "def add(self, amount):\n    self.memory += amount\n    return self.memory"


@dataclasses.dataclass
class Sale:
    at: datetime.datetime
    price: Decimal


def test_the_calculator(scripted):
    calc, provider = scripted(ADD, "def sqrt(self, x): return math.sqrt(x)", role="calculator")
    calc.memory = 5
    assert not provider.requests
    calc.add(3)
    assert calc.memory == 8
    assert repr(calc.sqrt(144)) == "12.0"


def test_agent_has_four_public_names_and_three_constructors():
    public = {name for name in dir(Agent("x")) if not name.startswith("_")}
    assert public == {"for_", "remember", "delegate", "runtime_context"}
    assert repr(Agent("x")) == repr(Agent.for_("x")) == repr(getattr(Agent, "for")("x"))
    with pytest.raises(UsageError, match="needs a role"):
        Agent()


def test_state_is_attributes_and_a_mapping():
    agent = Agent("x")
    assert agent.remember(a=1, self=2) is agent
    agent.runtime_context["b"] = 3
    del agent.a
    assert (agent.runtime_context, agent.b) == ({"self": 2, "b": 3}, 3)
    with pytest.raises(AttributeError):
        del agent.a
    with pytest.raises(AttributeError):
        _ = agent._unknown
    with pytest.raises(UsageError, match="another name"):
        agent.remember = 1


def test_a_list_that_the_caller_changes_is_seen_as_it_is(scripted):
    agent, _ = scripted("def total(self): return sum(self.items)")
    agent.items = items = [1]
    assert agent.total() == 1
    items.append(2)
    assert (agent.total(), agent.items is items) == (3, True)


def test_changes_in_place_and_deletions_come_back(scripted):
    agent, _ = scripted("def tidy(self): self.rows[0]['n'] = True; del self.old; del context['x']")
    agent.remember(rows=[{"n": 1}], old=1, x=2).tidy()
    assert repr(agent.runtime_context) == "{'rows': [{'n': True}]}"


def test_a_handle_used_as_a_value_runs_without_arguments(scripted):
    agent, provider = scripted({"mean": "def mean(self): return 2.5", "rows": "result = [7, 8]"})
    assert (str(agent.mean), f"{agent.mean:.2f}") == ("2.5", "2.50")
    assert (agent.mean + 1, 10 / agent.mean, -agent.mean, round(agent.mean)) == (3.5, 4, -2.5, 2)
    assert agent.mean > 2 and agent.mean == 2.5 and agent.mean != 3
    assert (list(agent.rows), agent.rows[1], 7 in agent.rows) == ([7, 8], 8, True)
    assert len(provider.requests) == 2


def test_probing_never_reaches_a_model(scripted):
    from IPython.core.formatters import DisplayFormatter

    agent, provider = scripted()
    for subject in (agent, agent.anything):
        assert DisplayFormatter().format(subject)[0] == {"text/plain": repr(subject)}
        assert dir(subject) and pydoc.render_doc(subject) and inspect.getmembers(subject)
        assert inspect.unwrap(subject) is subject
        assert not hasattr(subject, "__len__")
        for duplicate in (copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
            assert repr(duplicate(subject)) == repr(subject)
    assert hasattr(agent, "anything")
    assert str(inspect.signature(agent.anything)) == "(*args, **kwargs)"
    with pytest.raises(UsageError, match=r"anything\(\)"):
        bool(agent.anything)
    assert not provider.requests


def test_module_level_agents_survive_doctest_collection(home):
    Path("module.py").write_text(
        '"""\n>>> 1\n1\n"""\nfrom recurgent import Agent\n'
        'agent = Agent("x", frozen=True)\nhandle = agent.anything\n'
    )
    command = [sys.executable, "-m", "pytest", "--doctest-modules", "module.py"]
    assert "1 passed" in subprocess.check_output(command, text=True)
    assert not (home / "recurgent.jsonl").exists()


def test_self_name_and_role_are_ordinary_keywords(scripted):
    agent, _ = scripted("def echo(self, **kwargs): return kwargs")
    assert agent.echo(self=1, name=2, role=3) == {"self": 1, "name": 2, "role": 3}


def test_a_method_may_have_a_name_that_no_function_can(scripted):
    agent, provider = scripted("def do_import(self, x): return x")
    assert getattr(agent, "import")(1) == 1
    assert "do_import" in provider.requests[0].user_prompt


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
@pytest.mark.parametrize("store", [True, False])
def test_a_copy_is_independent_and_keeps_its_programs(scripted, duplicate, store):
    calc, provider = scripted(ADD, store=store)
    calc.remember(memory=4, child=calc.delegate("child").remember(parent=calc)).add(1)
    clone = duplicate(calc)
    assert (clone.add(10), calc.memory, len(provider.requests)) == (15, 5, 1)
    assert clone.child.parent is clone


def test_a_pickle_holds_no_key_and_no_provider(scripted):
    calc, _ = scripted(api_key="a-very-secret-key")
    data = pickle.dumps(calc.remember(memory=5))
    assert b"a-very-secret-key" not in data and b"Scripted" not in data
    with pytest.raises(UsageError, match="without its provider"):
        pickle.loads(data).add(1)


def test_rich_values_keep_their_types_both_ways(scripted):
    agent, provider = scripted("def double(self, sale): return Sale(sale.at, sale.price * 2)")
    at = datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)
    assert repr(agent.double(Sale(at, Decimal("1.10")))) == repr(Sale(at, Decimal("2.20")))
    assert "class Sale:\n    at: datetime" in provider.requests[0].user_prompt


def test_an_open_file_is_refused_by_name_before_any_request(scripted):
    agent, provider = scripted()
    with open(__file__) as file, pytest.raises(UsageError, match=r"`source`.*TextIOWrapper"):
        agent.count(source=file)
    assert not provider.requests


def test_state_that_cannot_cross_matters_only_when_touched(scripted):
    agent, provider = scripted("result = 1", "result = self.handle")
    agent.handle = object()
    assert agent.one() == 1
    with pytest.raises(UsageError, match="handle cannot reach a program"):
        agent.touch()
    assert len(provider.requests) == 2


def test_large_values_reach_the_program_but_not_the_prompt(scripted):
    agent, provider = scripted("def size(self, text): return len(text) + len(self.rows)")
    agent.remember(
        rows=[{"n": n} for n in range(10_000)], **{f"k{n}": "x" * 999 for n in range(500)}
    )
    assert agent.size("x" * 1_000_000) == 1_010_000
    [request] = provider.requests
    assert len(request.system_prompt + request.user_prompt) < 5000


def test_plain_calls_work_inside_an_event_loop(scripted):
    calc, _ = scripted(ADD)

    async def main():
        return calc.remember(memory=0).add(1), calc.add(2)

    assert asyncio.run(main()) == (1, 3)


def test_twenty_threads_share_one_generation_and_lose_no_update(scripted):
    counter, provider = scripted("def increment(self): self.n = getattr(self, 'n', 0) + 1")
    with ThreadPoolExecutor(20) as threads:
        [*threads.map(lambda _: counter.increment(), range(20))]
    assert (counter.n, len(provider.requests)) == (20, 1)


def test_agents_that_call_each_other_from_two_threads_do_not_deadlock():
    provider = ScriptedProvider(
        {
            "pay": "def pay(self): self.coins -= 1; self.other.receive()",
            "receive": "def receive(self): self.coins += 1",
        }
    )
    left, right = (Agent("purse", provider=provider).remember(coins=100) for _ in range(2))
    left.other, right.other = right, left
    with ThreadPoolExecutor(4) as threads:
        [*threads.map(lambda purse: purse.pay(), [left, right] * 30 + [left])]
    assert (left.coins, right.coins) == (99, 101)


def test_the_model_is_told_of_each_grant_and_of_its_kind(scripted, tmp_path):
    def prompt_with(**grants):
        agent, provider = scripted("def one(self): return 1", store=False, **grants)
        agent.one()
        return provider.requests[0].user_prompt

    folder = tmp_path.resolve() / "cwd"
    reading, writing = prompt_with(read=[folder]), prompt_with(write=[folder])
    assert str(folder) in reading and str(folder) in writing and reading != writing
    assert "localhost:8000" in prompt_with(hosts=["localhost:8000"])
    assert str(folder) not in prompt_with()


def test_an_agent_knows_its_recent_calls(scripted):
    calc, provider = scripted(ADD, "def history(self): return recent_calls()")
    calc.remember(memory=4).add(3)
    assert calc.history() == [{"method": "add", "args": [3], "kwargs": {}, "result": 7}]
    assert "obj.add(int) -> int" in provider.requests[1].user_prompt
    assert "self.memory += amount" in provider.requests[1].user_prompt


def test_tolerant_calls_give_outcomes_but_not_inside_programs(scripted):
    agent, _ = scripted(
        {"outer": "result = self.inner() + 1", "inner": "result = 1", "no": "raise Refused('no')"},
        tolerant=True,
    )
    assert agent.outer() == Outcome("ok", 2)
    assert agent.no() == Outcome("error", None, "refused", "no", False)
    assert agent.inner(object()).error_type == "usage"


def test_smart_setters_keep_state_in_step_or_change_nothing(scripted):
    code = """
def set_celsius(self, value):
    if value < -273:
        raise Refused("too cold")
    self.fahrenheit = value * 9 / 5 + 32
"""
    thermometer, _ = scripted(code, smart_setters=True)
    thermometer.celsius = 100
    with pytest.raises(recurgent.Refused):
        thermometer.celsius = -500
    assert thermometer.runtime_context == {"celsius": 100, "fahrenheit": 212}


def test_verbose_prints_each_program_once_on_stderr(scripted, capsys):
    calc, _ = scripted(ADD, verbose=True)
    calc.remember(memory=0).add(1)
    calc.add(1)
    out, err = capsys.readouterr()
    assert (out, err.count("self.memory += amount")) == ("", 1)


def test_model_requests_can_be_forbidden(no_model, scripted):
    with pytest.raises(recurgent.ProviderError, match="forbid_model_requests"):
        Agent("x").anything()
    assert scripted("result = 1")[0].one() == 1
