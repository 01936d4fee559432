"""The WebAssembly sandbox: killed engines and hosts, and programs that pass its limits."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor

import platformdirs
import psutil
import pytest

from recurgent import Agent, RecurgentError, usage
from recurgent.sandbox.pool import pool
from recurgent.testing import ScriptedProvider

from .harness import is_gone, python, scaled, wait_until

pytest.importorskip("wasmtime")

#: Found before a test hides the user's home. The build takes too long to repeat for each test.
CACHE = platformdirs.user_cache_path()
COUNT = "def count(self, step):\n    self.total += step\n    return self.total"
PAST_A_LIMIT = {
    "time": ("while True: pass", "timeout"),
    "sleep": ("import time; time.sleep(1000)", "timeout"),
    "memory": ("kept = [bytes(2**24) + b'a' for _ in range(100)]", "execution"),
    "stack": ("import functools\n    f = functools.cache(lambda n: f(n + 1)); f(0)", "execution"),
    "files": ("import os; kept = [open(os.devnull) for _ in range(1000)]", "execution"),
    "exit": ("import os; os._exit(0)", "execution"),
    "grant": ("open('notes.txt', 'w')", "denied"),
}


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    """The folder for temporary files, in which no engine may leave anything."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    pool.evict()
    assert not engines() and not [*folder.iterdir()]


def engines():
    found = []
    for process in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * any(word.endswith("wasm.engine") for word in process.cmdline())
    return found


def till(programs, **settings):
    agent = Agent("till", provider=ScriptedProvider(programs), sandbox="wasm", **settings)
    return agent.remember(total=0)


def test_killed_engines_lose_no_update(chance):
    agent, tickets, calls = till({"count": COUNT}), [], scaled(2000, least=200)
    agent.count(0)
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(lambda: [tickets.append(agent.count(1)) for _ in range(calls)])
        for moment in sorted(chance.sample(range(calls), scaled(8))):
            # An engine is killed only once it has served a call, since a call has few tries.
            due = min(max(moment, len(tickets) + 2), calls)
            wait_until(lambda due=due: len(tickets) >= due or job.done())
            for engine in engines():
                engine.kill()
        job.result()
    assert tickets == [*range(1, calls + 1)]
    assert usage(agent).model_calls == 1


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_program_past_a_limit_fails_alone(name):
    step, error_type = PAST_A_LIMIT[name]
    programs = {"count": COUNT, "run": f"def run(self):\n    self.total += 100\n    {step}"}
    seconds = 0.3 if error_type == "timeout" else 30
    agent = till(programs, timeout=seconds, max_memory_mb=256, max_attempts=1)
    with pytest.raises(RecurgentError) as failure:
        agent.run()
    assert failure.value.error_type == error_type, failure.value
    assert agent.total == 0
    assert till(programs, max_memory_mb=256).count(1) == 1


BUSY_HOST = """
from stress.test_wasm import till
def started():
    print(flush=True)
till("def run(self):\\n    started()\\n    while True: pass", tools=[started]).run()
"""


def test_a_busy_engine_ends_with_its_host_and_cleans_up():
    with python("-c", BUSY_HOST) as host:
        assert host.stdout.readline()
        [engine] = psutil.Process(host.pid).children()
    wait_until(lambda: is_gone(engine))
