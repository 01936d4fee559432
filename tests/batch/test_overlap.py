"""A `map` whose items ask a model. Replies are scripted."""

import asyncio
import pickle
import random
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import recurgent
from fake_services import Fail, FakeModels, Say, Stall
from recurgent import Agent, Budget, BudgetExceededError, ProviderError, notices
from recurgent.testing import ScriptedProvider


class Triage(Agent):
    @recurgent.judge
    def topic(self, number: int) -> str:
        """The topic of the ticket."""


class Model:
    """Repeats the last number of a question. It can hold replies until `together` are asked."""

    def __init__(self, together=1, jitter=0.0):
        self.together, self.jitter = together, jitter
        self.asked, self.open, self.peak = [], 0, 0
        self.changed, self.chance = threading.Condition(), random.Random(0)

    def __call__(self, request):
        prompt = getattr(request, "user_prompt", None) or request.prompt
        with self.changed:
            self.asked.append(number := int(re.findall(r"\d+", prompt)[-1]))
            self.open += 1
            self.peak = max(self.peak, self.open)
            self.changed.notify_all()
            # A program's first item runs alone, so the first request is never held.
            self.changed.wait_for(lambda: self.peak >= self.together or len(self.asked) < 2, 20)
        time.sleep(self.chance.random() * self.jitter)
        with self.changed:
            self.open -= 1
        return f"no. {number}"


def answers(count):
    return [f"no. {number}" for number in range(count)]


def triage(model, **settings):
    return Triage(provider=ScriptedProvider({"topic": model, "ask": model}), **settings)


def asking(code, model, **settings):
    provider = ScriptedProvider({"label": code, "topic": model, "ask": model})
    return Triage(provider=provider, **settings)


@pytest.fixture
def server(home, monkeypatch):
    with FakeModels() as fake:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        yield fake


@pytest.fixture(params=["claude-sonnet-5-5", "gpt-6.1-sol", "served"])
def hosted(request, server):
    route = {"model": request.param, "api_key": "not-a-real-key"}
    route |= {"base_url": server.url} if request.param == "served" else {}
    return lambda **settings: Triage(**route, **settings)


@pytest.mark.parametrize(
    ("settings", "at_once"), [({}, 8), ({"concurrency": 20}, 20), ({"concurrency": 1}, 1)]
)
def test_a_judge_keeps_concurrency_requests_in_flight_and_ends_in_order(
    log_lines, settings, at_once
):
    model = Model(at_once, jitter=0.01)
    agent = triage(model, **settings)
    assert recurgent.map(agent.topic, range(120)) == answers(120)
    assert (model.peak, sorted(model.asked)) == (at_once, [*range(120)])
    assert [(it["args"], it["model_calls"]) for it in log_lines()] == [([n], 1) for n in range(120)]
    assert recurgent.usage(agent).model_calls == 120


def test_one_slow_item_does_not_hold_up_the_requests_behind_it():
    model, reached = Model(), threading.Event()

    def reply(request):
        if (text := model(request)) == "no. 60":
            reached.set()
        assert text != "no. 0" or reached.wait(30)
        return text

    assert recurgent.map(triage(reply).topic, range(70)) == answers(70)


@pytest.mark.parametrize(
    "items", [lambda: (n for n in range(40)), lambda: pd.Series(range(40)), lambda: [*range(40)]]
)
@pytest.mark.parametrize("with_executor", [False, True])
def test_any_kind_of_items_overlaps(items, with_executor):
    agent = triage(model := Model(jitter=0.05))
    with ThreadPoolExecutor(2) as executor:
        results = recurgent.map(agent.topic, items(), executor if with_executor else None)
    assert [*results] == answers(40) and 4 < model.peak <= 8


@pytest.mark.parametrize(
    "body",
    [
        "return ask(f'{x}')",
        "return self.topic(x)",
        "return ask(f'{self.kinds} {x}')",
        "return ask(f'{x}', returns=str | None)",
        "return self.delegate('helper').label2(x) if x < 0 else ask(f'{x}')",
    ],
)
def test_a_program_that_asks_overlaps_and_asks_nothing_twice(body):
    model = Model(8, jitter=0.005)
    agent = asking(f"def label(self, x):\n    {body}", model).remember(kinds=["a", "b"])
    assert recurgent.map(agent.label, range(80)) == answers(80)
    assert (model.peak, sorted(model.asked)) == (8, [*range(80)])


@pytest.mark.kernel("threads")
def test_questions_side_by_side_within_items_stay_within_concurrency():
    code = """def label(self, x):
    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(ask, [f"{x}"] * 4)][0]"""
    model = Model(jitter=0.02)
    assert recurgent.map(asking(code, model, concurrency=5).label, range(20)) == answers(20)
    assert (model.peak, len(model.asked)) == (5, 80)


def test_effects_come_in_order_once_and_on_the_callers_thread():
    database = sqlite3.connect(":memory:")  # It refuses any other thread.
    database.execute("CREATE TABLE saved (topic)")

    def save(topic: str) -> None:
        database.execute("INSERT INTO saved VALUES (?)", [topic])

    code = "def label(self, x):\n    save(topic := ask(f'{x}'))\n    return topic"
    model = Model(8, jitter=0.01)
    assert recurgent.map(asking(code, model, tools=[save]).label, range(40)) == answers(40)
    assert [topic for [topic] in database.execute("SELECT * FROM saved")] == answers(40)
    assert (model.peak, len(model.asked)) == (8, 40)
    database.close()


@pytest.mark.parametrize(
    "change",
    ["self.seen = [*self.seen, x]", "self.seen.append(x)", "x >= 10 and self.seen.append(x)"],
)
def test_a_program_that_changes_the_state_gives_what_a_loop_gives(change):
    code = (
        f"def label(self, x):\n    said = ask(f'{{len(self.seen)}}')\n    {change}\n    return said"
    )
    looped, mapped = (asking(code, Model(jitter=0.005)).remember(seen=[]) for _ in range(2))
    assert recurgent.map(mapped.label, range(40)) == [looped.label(n) for n in range(40)]
    assert mapped.seen == looped.seen
    if "10" not in change:  # Questions are asked in vain only when the first change comes late.
        assert recurgent.usage(mapped).model_calls == 41


def test_items_that_are_changed_in_place_are_changed_as_in_a_loop():
    code = "def label(self, row):\n    row['topic'] = ask(str(row['id']))"
    rows = [{"id": number} for number in range(20)]
    assert recurgent.map(asking(code, model := Model()).label, rows) == [None] * 20
    assert [row["topic"] for row in rows] == answers(20) and len(model.asked) == 20


def test_a_program_that_fails_on_one_item_is_repaired_once_and_asks_nothing_twice():
    broken = "def label(self, x):\n    said = ask(f'{x}')\n    return said * (1 // (x != 15))"
    model = Model(jitter=0.005)
    agent = asking([broken, "def label(self, x): return ask(f'{x}')"], model, store=False)
    provider = agent._internals.settings.provider
    provider.__class__ = type("Unordered", (ScriptedProvider,), {"replies_in_order": False})
    assert recurgent.map(agent.label, range(40)) == answers(40)
    assert sorted(model.asked) == [*range(40)]


def test_a_program_that_seldom_asks_goes_back_to_batches(log_lines):
    code = "def label(self, x): return ask(f'{x}') if x % 2000 == 5 else f'no. {x}'"
    assert recurgent.map(asking(code, Model()).label, range(6000)) == answers(6000)
    assert len(log_lines()) < 600


def test_a_script_in_order_is_followed_in_order():
    agent = Triage(provider=ScriptedProvider(answers(60)))
    assert recurgent.map(agent.topic, range(60)) == answers(60)


def test_a_kept_agent_and_a_map_within_a_call_work_too():
    assert recurgent.map(triage(Model(), keep="desk").topic, range(60)) == answers(60)
    inner = triage(model := Model(8))

    def topics() -> list[str]:
        return recurgent.map(inner.topic, range(30))

    outer = Agent(
        "desk", provider=ScriptedProvider("def all(self): return topics()"), tools=[topics]
    )
    assert (outer.all(), model.peak) == (answers(30), 8)


@pytest.mark.parametrize("budget", [None, Budget(tokens=10**7), {"depth": 3}])
def test_the_default_count_of_requests_grows_with_the_items(budget):
    agent = asking(
        "def label(self, x): return [ask(f'{x}') for _ in 'abc'][0]", Model(), budget=budget
    )
    assert recurgent.map(agent.label, range(100)) == recurgent.map(agent.topic, range(100))


def test_one_item_that_asks_without_end_is_still_stopped():
    code = "def label(self, x):\n    while x == 70: ask('1')\n    return ask(f'{x}')"
    with pytest.raises(BudgetExceededError, match="50 model requests") as raised:
        recurgent.map(asking(code, model := Model()).label, range(1000))
    assert raised.value.results == answers(70) and len(model.asked) < 400


@pytest.mark.parametrize("count", [20, 50])
@pytest.mark.parametrize(
    "through", [lambda it: it, lambda it: pickle.loads(pickle.dumps(it)), vars]
)
def test_a_given_count_binds_and_pays_for_the_first_items(count, through):
    agent = triage(model := Model(jitter=0.01), budget=through(Budget(model_calls=count)))
    with pytest.raises(BudgetExceededError) as raised:
        recurgent.map(agent.topic, range(100))
    assert (raised.value.index, raised.value.results) == (count, answers(count))
    assert len(model.asked) == count


def test_a_default_budget_stays_one_through_a_pickle_and_a_projects_file():
    assert not pickle.loads(pickle.dumps(Budget(usd=1))).gives_model_calls
    assert not Budget(usd=1).within(Budget(depth=2)).gives_model_calls
    assert Budget().within(Budget(model_calls=50)).gives_model_calls


@pytest.mark.parametrize(
    ("usage", "limit"),
    [({"input_tokens": 25_000}, "tokens"), ({"output_tokens": 15_000}, "dollars")],
)
def test_the_default_limits_on_tokens_and_money_still_bind(server, usage, limit):
    model = Model()
    server.script(lambda request: Say(model(request), **usage))
    with pytest.raises(BudgetExceededError, match=limit) as raised:
        recurgent.map(Triage(model="claude-sonnet-5-5", api_key="no-real-key").topic, range(500))
    assert raised.value.results == answers(raised.value.index)
    assert 20 < raised.value.index <= len(model.asked) < 60


def test_a_failure_has_the_results_before_it_and_closes_the_requests_behind_it(hosted, server):
    model, stall = Model(8), Stall()

    def reply(request):
        number = int(model(request)[4:])
        return Fail(400) if number == 5 else stall if number > 5 else f"no. {number}"

    server.script(reply)
    with pytest.raises(ProviderError, match="Item 5") as raised:
        recurgent.map(hosted().topic, range(100))
    assert raised.value.results == answers(5)
    assert stall.hung_up.wait(10) and len(model.asked) < 16


def test_a_tolerant_agent_goes_on_past_a_failure(hosted, server):
    model = Model()
    server.script(lambda request: Fail(400) if (text := model(request)) == "no. 5" else text)
    outcomes = recurgent.map(hosted(tolerant=True).topic, range(60))
    assert [each.value for each in outcomes] == [*answers(5), None, *answers(60)[6:]]


def test_one_rate_limit_pauses_every_request(hosted, server):
    model, arrivals, limited, first_eight = Model(), [], [], threading.Barrier(8)

    def reply(request):
        arrivals.append(time.monotonic())
        if len(arrivals) <= 8:
            first_eight.wait(20)
        if (text := model(request)) == "no. 3" and not limited:
            limited.append(time.monotonic())
            return Fail(429, headers={"Retry-After": 2})
        time.sleep(1 if len(arrivals) <= 8 else 0)  # The limit is known before these end.
        return text

    server.script(reply)
    agent = hosted()
    assert recurgent.map(agent.topic, range(30)) == answers(30)
    assert min(arrivals[8:]) >= limited[0] + 2
    assert (len(arrivals), recurgent.usage(agent).model_calls) == (31, 30)


def test_a_service_that_takes_only_a_few_at_once_still_answers_all(hosted, server):
    model, places = Model(jitter=0.02), threading.Semaphore(2)

    def reply(request):
        if not places.acquire(blocking=False):
            return Fail(429, headers={"retry-after-ms": 30})
        try:
            return model(request)
        finally:
            places.release()

    server.script(reply)
    assert recurgent.map(hosted().topic, range(60)) == answers(60)


def test_a_map_outlasts_a_limit_that_would_end_one_call_and_ends_if_it_lasts(hosted, server):
    server.script(*[Fail(429)] * 10, Model())
    assert recurgent.map(hosted(concurrency=2).topic, range(4)) == answers(4)
    server.script(Fail(429))
    with pytest.raises(ProviderError, match="limiting the rate") as raised:
        recurgent.map(hosted().topic, range(1000))
    assert raised.value.retriable and len(server.requests) < 100


def test_progress_shows_the_cost_so_far(server, monkeypatch, capsys):
    monkeypatch.setattr(notices, "_QUIET_SECONDS", 0)
    server.script(Model())
    recurgent.map(Triage(model="gpt-6.1-sol", api_key="not-a-real-key").topic, range(10))
    assert re.search(r"topic: 1 of 10 \(\d+ requests?, \$0\.\d+\)", capsys.readouterr().err)


def test_cancelling_a_map_closes_its_requests(hosted, server):
    server.script(stall := Stall())

    class Desk(Agent):
        def all(self):
            return recurgent.map(hosted().topic, range(100))

    async def cancel():
        task = asyncio.ensure_future(recurgent.aio(Desk()).all())
        while len(server.requests) < 8:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert stall.hung_up.wait(10) and len(server.requests) == 8


def test_an_audit_has_its_programs_written_side_by_side():
    meeting = threading.Barrier(5)

    def write(request):
        meeting.wait(20)
        return "def double(self, x): return x + x"

    agent = Agent("calculator", provider=ScriptedProvider({"double": write}))
    assert recurgent.audit(agent.double, [1, 2], programs=5).results == [2, 4]
