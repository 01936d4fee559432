import asyncio
import contextlib
import pickle
import sqlite3
import threading
import time
import typing

import pytest

import recurgent
from recurgent import DeniedError, ExecutionError, ProgramTimeoutError, UsageError

QUOTE = "def quote(self, item):\n    return price(item) * 2"


def price(item: str) -> int:
    """The price in cents."""
    return {"tea": 3}[item]


async def stock(item):
    await asyncio.sleep(0)
    return {"tea": 7}[item]


def test_a_host_function_is_described_and_called(scripted):
    agent, provider = scripted(QUOTE, tools=[price])
    assert agent.quote("tea") == 6
    assert "def price(item: str) -> int:" in provider.requests[0].user_prompt
    assert "The price in cents." in provider.requests[0].user_prompt


def test_an_async_function_works_even_under_a_running_loop(scripted):
    agent, _ = scripted("def count(self, item):\n    return stock(item)", tools=[stock])

    async def main():
        return agent.count("tea")

    assert agent.count("tea") == asyncio.run(main()) == 7
    with pytest.raises(ExecutionError, match="KeyError"):
        agent.count("gin")


def test_an_async_function_is_cancelled_at_the_deadline(scripted):
    cancelled = threading.Event()

    async def forever():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    agent, _ = scripted("def go(self):\n    return forever()", tools=[forever], timeout=3)
    with pytest.raises(ProgramTimeoutError):
        agent.go()
    assert cancelled.wait(30)


@pytest.mark.parametrize("ending", ["return 1", "return 1 / 0", "open('/forbidden', 'w')"])
@pytest.mark.kernel("threads")
def test_an_async_function_does_not_outlive_its_call(scripted, ending):
    started, cancelled = threading.Event(), threading.Event()

    async def forever():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    def wait_for_it():
        return started.wait(30)

    agent, _ = scripted(
        "def go(self):\n"
        "    threading.Thread(target=forever, daemon=True).start()\n"
        f"    wait_for_it()\n    {ending}",
        tools=[forever, wait_for_it],
    )
    with contextlib.suppress(ExecutionError, DeniedError):
        agent.go()
    assert cancelled.wait(30)


def test_a_wrong_call_is_repaired_but_one_that_acted_is_not_repeated(scripted):
    sent = []

    def send(text):
        sent.append(text)

    wrong = "def go(self):\n    send('a', 'b')"
    agent, _ = scripted(wrong, "def go(self):\n    send('a')\n    return 1 / 0", tools=[send])
    with pytest.raises(ExecutionError, match="ZeroDivisionError"):
        agent.go()
    assert sent == ["a"]


def test_a_child_gets_only_the_tools_that_it_is_handed(scripted):
    hire = "def hire(self, names):\n    return Agent.for_('clerk', tools=names)"
    agent, provider = scripted({"hire": hire, "quote": QUOTE}, tools=[price, stock])
    child = agent.hire(["price"])
    assert child.quote("tea") == 6
    assert "stock" not in provider.requests[-1].user_prompt
    assert pickle.loads(pickle.dumps(child)).quote("tea") == 6
    with pytest.raises(DeniedError, match="stock"):
        child.hire(["stock"])


@pytest.mark.parametrize("tools", [[lambda: 1], [price, price]])
def test_each_function_needs_a_name_of_its_own(scripted, tools):
    with pytest.raises(UsageError, match="name"):
        scripted(QUOTE, tools=tools)[0].quote("tea")


def test_under_aio_an_async_tool_runs_on_the_callers_loop(scripted):
    async def fetch():
        return await queue.get() if asyncio.get_running_loop() is loop else "another loop"

    async def main():
        nonlocal loop, queue
        loop, queue = asyncio.get_running_loop(), asyncio.Queue()
        loop.call_later(0.05, queue.put_nowait, "from the caller's loop")
        return await recurgent.aio(agent).go()

    loop = queue = None
    script = {
        "go": "def go(self):\n    return Agent.for_('clerk').get()",
        "get": "def get(self):\n    return fetch()",
    }
    agent, _ = scripted(script, tools=[fetch])
    assert asyncio.run(main()) == "from the caller's loop"


def test_such_a_tool_may_call_an_agent_that_has_an_async_tool_of_its_own(scripted):
    async def outer():
        return inner.count("tea")

    inner, _ = scripted("def count(self, item):\n    return stock(item)", tools=[stock])
    agent, _ = scripted("def go(self):\n    return outer()", tools=[outer])
    assert asyncio.run(recurgent.aio(agent).go()) == 7


@pytest.mark.parametrize(
    "sandbox", [pytest.param("process", marks=pytest.mark.kernel("threads")), "inline"]
)
def test_a_tool_runs_on_the_calling_thread_unless_the_programs_threads_call_it(scripted, sandbox):
    def select():
        return connection.execute("SELECT 42").fetchone()[0]

    def meet(_):
        return barrier.wait(10)

    connection, barrier = sqlite3.connect(":memory:"), threading.Barrier(2)
    script = {
        "go": "def go(self):\n"
        "    first = Agent.for_('clerk').get()\n"
        "    with ThreadPoolExecutor(2) as pool:\n"
        "        return [first, sorted(pool.map(meet, 'ab')), select()]",
        "get": "def get(self):\n    return select()",
    }
    with contextlib.closing(connection):
        assert scripted(script, tools=[select, meet], sandbox=sandbox)[0].go() == [42, [0, 1], 42]


def test_a_tool_that_outlasts_the_deadline_ends_the_call_when_it_returns(scripted):
    agent, _ = scripted("def go(self):\n    return sleep(0.6)", tools=[time.sleep], timeout=0.3)
    with pytest.raises(ProgramTimeoutError):
        agent.go()


class Hit(typing.TypedDict):
    doc: str


def test_the_prompt_defines_the_classes_that_a_tools_annotations_name(scripted):
    def search(query: "str", api_key="opaque-credential-0123456789") -> "list[Hit]":
        return [Hit(doc=query)]

    agent, provider = scripted(
        "def go(self):\n    return Hit(**search('a')[0])['doc']", tools=[search]
    )
    assert agent.go() == "a"
    prompt = provider.requests[0].user_prompt
    assert "class Hit(TypedDict):\n    doc: str" in prompt and ") -> list[Hit]:" in prompt
    assert "opaque-credential" not in prompt
