import dataclasses
import threading
import time

import pytest

import recurgent
from recurgent import Agent, Budget


def test_a_sibling_is_written_on_demand_and_shares_the_state(scripted):
    agent, _ = scripted(
        {
            "twice": "result = self.items\nresult.append(0)\nself.push(1)\nself.push(2)",
            "push": "def push(self, x): self.items.append(x)",
        }
    )
    assert agent.remember(items=[]).twice() == agent.items == [0, 1, 2]


def test_a_method_may_call_itself_beyond_the_depth_limit(scripted):
    agent, _ = scripted("def count(self, n): return n and 1 + self.count(n - 1)")
    assert agent.count(200) == 200


def test_a_fault_rolls_back_siblings_and_children_too(scripted):
    body = "self.bump()\nself.child.bump()\nresult = 1 / {}"
    agent, _ = scripted({"work": [body.format(0), body.format(1)], "bump": "self.n += 1"})
    agent.remember(n=0, child=agent.delegate("child").remember(n=0)).work()
    assert (agent.n, agent.child.n) == (1, 1)


def test_children_can_be_kept_and_returned_and_inherit_settings(scripted, log_lines):
    hire = "def hire(self):\n  self.clerk = Agent.for_('clerk').remember(n=1)\n  return self.clerk"
    agent, provider = scripted(
        {"hire": hire, "bump": "self.n += 1", "use": "self.clerk.bump()"}, model="m"
    )
    clerk = agent.hire()
    agent.use()
    clerk.bump()
    assert clerk is agent.clerk and clerk.n == 3
    assert {request.model for request in provider.requests} == {"m"}
    assert (recurgent.usage(agent).model_calls, recurgent.usage(clerk).model_calls) == (3, 1)
    _, inner, outer, _ = log_lines()
    assert (inner["parent_call_id"], inner["trace_id"]) == (outer["call_id"], outer["trace_id"])
    assert (inner["depth"], outer["depth"]) == (1, 0)


def test_a_childs_refusal_can_be_caught_and_its_failure_is_not_the_parents_fault(scripted):
    agent, provider = scripted(
        {
            "careful": "try:\n  Agent('c').no()\nexcept Refused as no:\n  result = str(no)",
            "careless": "result = Agent('c').crash()",
            "no": "raise Refused('never')",
            "crash": "result = 1 / 0",
        }
    )
    assert agent.careful() == "never"
    with pytest.raises(recurgent.ExecutionError, match=r"c\.crash raised ZeroDivisionError"):
        agent.careless()
    assert [request.method for request in provider.requests].count("careless") == 1


SPREAD = """
def spread(self):
    for n in range(3):
        try:
            Agent.for_(f"child {n}").spread()
        except BaseException:
            pass
"""


def test_one_budget_covers_the_tree_and_the_sixth_request_is_never_sent(scripted):
    agent, provider = scripted({"spread": SPREAD}, budget=Budget(model_calls=5))
    with pytest.raises(recurgent.BudgetExceededError, match="5 model requests"):
        agent.spread()
    assert len(provider.requests) == recurgent.usage(agent).model_calls == 5


def test_depth_is_limited_and_each_top_level_call_has_a_fresh_budget(scripted):
    agent, provider = scripted({"spread": SPREAD}, budget=Budget(depth=2, model_calls=3))
    for _ in range(2):
        with pytest.raises(recurgent.BudgetExceededError, match="levels"):
            agent.spread()
    assert len(provider.requests) == 6


def test_parallel_requests_cannot_overshoot_the_budget(scripted):
    code = "with ThreadPoolExecutor(8) as pool: result = list(pool.map(ask, 'abcdefgh'))"
    agent, provider = scripted({"poll": code, "ask": "yes"}, budget=Budget(model_calls=4))
    with pytest.raises(recurgent.BudgetExceededError):
        agent.poll()
    assert len(provider.requests) <= recurgent.usage(agent).model_calls == 4


@pytest.mark.parametrize(
    "setting",
    [
        "read=['/']",
        "write=['.']",
        "hosts=['localhost']",
        "imports=['numpy']",
        "sandbox='inline'",
        "base_url='http://127.0.0.1:9'",
        "log='x'",
        "store='x'",
        "timeout=9999",
        "budget=Budget(model_calls=9999)",
    ],
)
def test_a_program_cannot_widen_what_a_child_gets(scripted, setting):
    agent, _ = scripted(
        f"result = Agent.for_('child', {setting})", read=["."], hosts=["localhost:1"]
    )
    with pytest.raises(recurgent.DeniedError):
        agent.hire()


def test_a_program_can_narrow_what_a_child_gets(scripted):
    hire = "result = Agent.for_('child', read=[], budget=Budget(model_calls=1))"
    agent, _ = scripted(
        {"hire": hire, "look": "result = os.listdir()", "talk": "ask('?')"}, read=["."]
    )
    assert agent.look() == []
    with pytest.raises(recurgent.DeniedError):
        agent.hire().look()
    with pytest.raises(recurgent.BudgetExceededError):
        agent.hire().talk()


def test_a_deliverable_is_shown_checked_and_repaired_but_not_inherited(scripted):
    schema = {"type": "object", "required": ["n"]}
    agent, provider = scripted(
        {"count": ["result = 3", "result = {'n': self.raw()}"], "raw": "result = 3"}
    )
    child = agent.delegate("counter", purpose="count sheep", deliverable=schema)
    assert child.count() == {"n": 3}
    assert "count sheep" in provider.requests[0].user_prompt
    assert "is not of type 'object'" in provider.requests[1].user_prompt
    assert child.delegate("grandchild").raw() == 3


def test_a_program_may_give_a_type_as_a_deliverable(scripted):
    lead = """
@dataclass
class Score:
    points: int

def lead(self):
    return Agent.for_("scorer", deliverable=list[Score]).score()[0].points
"""
    agent, _ = scripted({"lead": lead, "score": ["result = [1]", "result = [{'points': '4'}]"]})
    assert agent.lead() == 4


def test_a_schema_is_never_fetched(scripted):
    agent, _ = scripted("result = 1", deliverable={"$ref": "file:///schema.json"})
    with pytest.raises(recurgent.UsageError, match="its own parts"):
        agent.one()


def test_ask_keeps_the_program_but_not_the_answer(scripted):
    agent, provider = scripted("def chat(self, text): return ask(text)", '"Hello"', "Fine, thanks")
    assert [agent.chat("Hi"), agent.chat("Well?")] == ["Hello", "Fine, thanks"]
    assert provider.requests[1].tool_schema == {"type": "string"}
    assert provider.requests[2].user_prompt == "Well?"


@dataclasses.dataclass
class Vote:
    yes: bool


@pytest.mark.parametrize(
    ("returns", "reply", "value"),
    [
        ("int", "7", 7),
        ("str", "7", "7"),
        ("list[str]", '```json\n["a"]\n```', ["a"]),
        ("list[int]", "Here you go: [2, 3].", [2, 3]),
        ("list[int]", "```json\r\n[1]\r\n```\r\nor rather\r\n```json\r\n[2]\r\n```", [2]),
        ("Literal['a', 'b']", "b", "b"),
        ("int | None", "null", None),
        ("Optional[int]", "1", 1),
        ("{'type': 'array'}", "[1]", [1]),
        ("Vote", '{"yes": true}', Vote(True)),
    ],
)
def test_ask_gives_the_type_asked_for_and_retries_an_invalid_reply(scripted, returns, reply, value):
    agent, provider = scripted(
        f"def poll(self, like): return like and ask('?', {returns})", "", reply
    )
    assert agent.poll(Vote(False)) == value
    _, first, retry = (request.user_prompt for request in provider.requests)
    assert first in retry and first != retry


@pytest.mark.parametrize("member", ["ask(str(n))", "Agent.for_('panelist').argue(str(n))"])
@pytest.mark.kernel("threads")
def test_five_members_wait_for_the_model_at_the_same_time(scripted, member):
    together = threading.Barrier(5, timeout=30)
    panel = (
        f"with ThreadPoolExecutor(5) as pool: result = [*pool.map(lambda n: {member}, range(5))]"
    )

    def answer(request):
        if request.user_prompt != "warm":
            together.wait()
        return f"view {request.user_prompt}"

    agent, _ = scripted({"panel": panel, "argue": "result = ask(str(args[0]))", "ask": answer})
    agent.delegate("panelist").argue("warm")
    assert agent.panel() == [f"view {n}" for n in range(5)]


def test_parallel_calls_on_one_agent_lose_no_update(scripted):
    many = "with ThreadPoolExecutor(4) as pool: [*pool.map(lambda _: self.bump(), range(20))]"
    agent, _ = scripted({"many": f"self.n = 100\n{many}\nresult = self.n", "bump": "self.n += 1"})
    assert agent.many() == agent.n == 120


def test_waiting_for_a_model_is_not_running_time_but_a_childs_work_is(scripted):
    def slowly(_request):
        time.sleep(1.5)
        return "done"

    script = {"wait": "result = ask('?')", "ask": slowly, "nap": "time.sleep(0.2)"}
    agent, _ = scripted(script | {"loop": "while True: self.nap()"}, timeout=1)
    assert agent.wait() == "done"
    with pytest.raises(recurgent.ProgramTimeoutError, match="loop"):
        agent.loop()


def test_a_provider_that_fails_gives_a_provider_error(scripted):
    with pytest.raises(recurgent.ProviderError, match="RuntimeError: down"):
        scripted(RuntimeError("down"))[0].anything()


def test_usage_starts_at_nothing_and_a_custom_providers_price_is_unknown(scripted):
    agent, _ = scripted('"yes"')
    assert recurgent.usage(agent) == recurgent.Usage(0, 0, 0, 0.0)
    assert recurgent.ask(agent, "Ready?") == "yes"
    assert recurgent.usage(agent) == recurgent.Usage(1, 0, 0, None)
    assert isinstance(agent, Agent)


def test_a_program_catches_by_its_kind_what_a_sibling_raised(scripted):
    agent, _ = scripted(
        {
            "safely": "def safely(self, text):\n"
            "    try: return self.parse(text)\n"
            "    except ValueError: return None",
            "parse": "def parse(self, text): return int(text)",
        },
        max_attempts=1,
    )
    assert (agent.safely("1"), agent.safely("one")) == (1, None)


def test_a_sibling_may_be_handed_to_map_or_sorted(scripted):
    agent, provider = scripted(
        "def rank(self, xs): return sorted(map(self.size, xs), key=self.size)",
        "def size(self, x): return abs(x)",
    )
    assert (agent.rank([-3, 2]), agent.rank([1])) == ([2, 3], [1])
    assert len(provider.requests) == 2


def test_in_a_program_agent_is_a_class(scripted):
    agent, _ = scripted(
        "def hire(self, other: Agent | None = None) -> list[Agent]:\n"
        "    return [isinstance(each, Agent) for each in (Agent('clerk'), self, 1)]"
    )
    assert agent.hire() == [True, True, False]
