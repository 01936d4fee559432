import asyncio
import threading
from pathlib import Path

import pytest

import recurgent


def test_aio_is_the_same_agent_and_its_calls_overlap(scripted):
    together = threading.Barrier(12, timeout=30)
    answer = lambda request: "ok" if request.user_prompt == "warm" else str(together.wait())  # noqa: E731
    agent, _ = scripted({"chat": "result = ask(args[0])", "ask": answer})

    async def main():
        awaitable = recurgent.aio(agent)
        awaitable.name = "same"
        await awaitable.chat("warm")
        return await asyncio.gather(*(awaitable.chat("hi") for _ in range(12)))

    assert sorted(map(int, asyncio.run(main()))) == [*range(12)]
    assert agent.name == "same"


@pytest.mark.parametrize("work", ["while True: pass", "ask('?')"])
def test_cancelling_stops_the_call_and_commits_nothing(scripted, work, log_lines):
    release = threading.Event()
    script = {
        "busy": f"self.n += 1\nopen('started', 'w').close()\n{work}",
        "get": "result = self.n",
        "ask": lambda _: str(release.wait(60)),
    }
    agent, _ = scripted(script, write=["."], timeout=120)

    async def main():
        task = asyncio.create_task(recurgent.aio(agent.remember(n=0)).busy())
        while not Path("started").exists():
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await recurgent.aio(agent).get()

    assert asyncio.run(main()) == 0
    release.set()
    assert log_lines()[0]["error_type"] == "interrupted"
