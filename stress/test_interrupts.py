"""Ctrl-C at any point of a library call, and of a command."""

import gc
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import recurgent
from fake_services import FakeModels
from interrupting import interrupted, points_in
from recurgent import Agent, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

from .furnishing import WORDS
from .harness import HANG_SECONDS, is_gone, python, scaled, wait_until
from .values import Sampler

# Python drops an interrupt that strikes in a finaliser.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

PROGRAMS = {
    "move": "def move(self, n):\n    self.left -= n\n    self.right += n\n    return n",
    "spread": """
from concurrent.futures import ThreadPoolExecutor

def spread(self, n):
    self.left -= 3 * n
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: self.child.gain(n), range(3)))
    return n
""",
    "gain": "def gain(self, n):\n    self.right += n\n    return n",
}


def elsewhere(work):
    """In another thread, which a lock that was left taken would stop."""
    threads = ThreadPoolExecutor(1)
    try:
        return threads.submit(work).result(HANG_SECONDS)
    finally:
        threads.shutdown(wait=False)


def till(**settings):
    agent = Agent("till", provider=ScriptedProvider(PROGRAMS), **settings)
    return agent.remember(left=0, right=0, child=agent.delegate("drawer").remember(right=0))


CALLS = {
    "kept": lambda agent: agent.move(1),
    "children": lambda agent: agent.spread(1),
    "map": lambda agent: recurgent.map(agent.move, [1, 2, 3]),
    "remember": lambda agent: agent.remember(left=agent.left - 1, right=agent.right + 1),
    "teach": lambda agent: recurgent.teach(agent.move, (0,), returns=0),
}


@pytest.mark.parametrize("name", [*CALLS, "first"])
def test_an_interrupted_call_is_all_or_nothing(name, chance, figure, tmp_path):
    agent, work = till(), CALLS.get(name, CALLS["kept"])
    for _ in range(2):
        work(agent)
    agent = till(store=tmp_path / "new") if name == "first" else agent
    points = points_in(lambda: work(agent))
    chosen = chance.sample(range(points), min(points, scaled(100 if name == "first" else 400)))
    for point in chosen:
        agent = till(store=tmp_path / str(point)) if name == "first" else agent
        where = interrupted(lambda agent=agent: work(agent), point)
        assert agent.left + agent.right + agent.child.right == 0, where
        before = agent.right
        agent.move(1)
        assert elsewhere(lambda agent=agent: agent.move(1) and agent.right) == before + 2, where
    figure(f"{len(chosen)} of {points:,} points")


@pytest.mark.parametrize("name", ["think", "edit_note", "thoth_remember_fact", "call-agent"])
def test_an_interrupted_tool_leaves_nothing_locked_or_half_written(name, chance, figure):
    tools.call("write_note", {"title": "Log", "content": "Lines:"})
    made = tools.call("create-agent", {"role": "till", "state": {"left": 0, "right": 0}})
    situation = context.Context({"provider": ScriptedProvider(PROGRAMS)})

    def write():
        text = chance.randbytes(8).hex()
        arguments = {
            "think": {"content": text},
            "edit_note": {"identifier": "Log", "operation": "append", "content": text},
            "thoth_remember_fact": {"text": text},
            "call-agent": {"agent_id": made["agent_id"], "method": "move", "args": [1]},
        }
        with context.within(situation):
            return tools.call(name, arguments[name])

    write(), write()
    points = points_in(write)
    for point in (chosen := chance.sample(range(points), min(points, scaled(150)))):
        where = interrupted(write, point)
        gc.collect(1)
        try:
            write(), elsewhere(write)
        except Exception as error:
            raise AssertionError(where) from error
    figure(f"{len(chosen)} of {points:,} points")
    sides = [{"agent_id": made["agent_id"], "method": side} for side in ("left", "right")]
    assert sum(tools.call("call-agent", side)["value"] for side in sides) == 0


@pytest.fixture
def slow_model(monkeypatch, chance):
    def reply(request):
        time.sleep(0.2)
        if [*(request.schema or {}).get("properties", ())] == ["code"]:
            return "def wait(self):\n    import time\n    time.sleep(1)\n    return 1"
        return json.dumps(Sampler(chance, lambda _: WORDS)(request.schema or {"type": "string"}))

    with FakeModels() as server:
        server.script(reply)
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        yield


def message(method, **rest):
    return json.dumps({"jsonrpc": "2.0", "method": method, **rest}) + "\n"


CLIENT = {"protocolVersion": "2025-06-18", "capabilities": {}}
SESSION = (
    message("initialize", id=1, params=CLIENT | {"clientInfo": {"name": "a", "version": "1"}})
    + message("notifications/initialized")
    + message("tools/call", id=2, params={"name": "run-agent", "arguments": {"task": "Wait."}})
)
COMMANDS = {
    "help": ["--help"],
    "call": ["call", "sleeper", "wait"],
    "think": ["think", "Why does the glaze crack?", "--mode", "tree"],
    "tool": ["tool", "write_note", '{"title": "Log", "content": "Hot.", "overwrite": true}'],
    "mcp": ["mcp"],
}
# As the installed command does, but it says when Python's own start is over.
LAUNCH = """
import os, signal
from recurgent.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # Even in a background job.
os.write(2, b"\\n")
main()
"""


def interrupt_command(arguments, after):
    """How long it ran. With `after` None, it is left to end or to answer."""
    with python("-c", LAUNCH, *arguments, start_new_session=True) as child:
        child.stderr.readline()
        started = time.monotonic()
        child.stdin.write(SESSION), child.stdin.flush()  # And it stays open.
        if after is None:
            child.stdout.readline(), child.stdout.readline()
        else:
            time.sleep(0.01 + after)
        seconds, family = time.monotonic() - started, psutil.Process(child.pid).children(True)
        os.killpg(child.pid, signal.SIGINT)  # As a terminal does.
        threading.Thread(target=child.stdout.read, daemon=True).start()
        status, errors = child.wait(HANG_SECONDS), child.stderr.read()
    assert "Traceback" not in errors and "KeyboardInterrupt" not in errors, errors[-3000:]
    assert status in (0, 130, -signal.SIGINT), errors
    wait_until(lambda: all(map(is_gone, family)))
    return seconds


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interrupted_command_ends_without_a_traceback(name, slow_model, chance, figure):
    seconds, times = interrupt_command(COMMANDS[name], None), scaled(8, least=2)
    for step in range(times):
        interrupt_command(COMMANDS[name], seconds * (step + chance.random()) / times)
    figure(f"{times + 1} interrupts")
