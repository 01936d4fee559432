"""Processes that are patched, lack an output or a home, are ending, or make very many calls."""

import asyncio
import errno
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import recurgent
from recurgent import Agent, tools
from recurgent.runtime.overlap import worker_queue

linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="Windows and macOS lack Linux's own calls"
)
CALLS = """
agent = Agent("clerk", verbose=True)
print(agent.double(2), agent.shout("x"), *agent.side(1), *recurgent.map(topic, "ab"))
print(*recurgent.stream(topic, "a"))
"""
PRINTED = ["4", *["HELLO"] * 3, *["Weather."] * 3]
#: Root may read anything, unless it gives that right up, for itself and for its children.
AS_A_USER = """
import ctypes, os, struct
if os.geteuid() == 0:
    libc = ctypes.CDLL(None)
    for capability in (1, 2):
        libc.prctl(24, capability, 0, 0, 0)
    assert libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)) == 0
"""
PATCH = "from gevent import monkey; monkey.patch_all()\n"


@pytest.mark.parametrize("is_late", [False, True])
def test_gevent_has_calls_side_by_side_and_their_deadline(run, is_late):
    code = """
import gevent
agent = Agent("clerk", timeout=1)
def spin():
    try:
        agent.spin()
    except recurgent.ProgramTimeoutError:
        return "timeout"
jobs = [gevent.spawn(spin), *(gevent.spawn(agent.double, n) for n in range(20))]
print(*(job.get() for job in jobs))
"""
    late = f"Agent('early').double(1)\nimport warnings; warnings.simplefilter('ignore')\n{PATCH}"
    printed = run(late * is_late + CALLS + code, PATCH * (not is_late))
    assert printed == [*PRINTED, "timeout", *map(str, range(0, 40, 2))]


@linux_only
def test_a_host_that_ignores_its_children_can_end_workers(run):
    code = """
import contextlib
for _ in range(3):
    with contextlib.suppress(recurgent.ProgramTimeoutError):
        Agent("clerk", timeout=0.1).spin()
"""
    before = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    assert run(code + CALLS, before) == PRINTED


@pytest.mark.parametrize("loss", ["sys.stderr.close()", "os.close(2)", "sys.stderr = None", "pipe"])
def test_a_lost_standard_error_fails_no_call(run, log_lines, loss):
    reader, writer = os.pipe()
    os.close(reader)
    slow = "recurgent.notices._QUIET_SECONDS = 0\n"
    code = f"import recurgent.notices\n{slow}{loss * (loss != 'pipe')}{CALLS}"
    assert run(code, stderr=writer) == PRINTED
    os.close(writer)
    assert len(log_lines()) == 6


@linux_only
@pytest.mark.parametrize(
    ("trouble", "notice"),
    [
        ("del os.environ['HOME']; import pwd; pwd.getpwuid = {}.__getitem__", "no home folder"),
        ("os.chmod(os.environ['HOME'], 0)", "cannot be written"),
        ("os.chmod(os.environ['HOME'], 0o500); os.chmod('../notes', 0o500)", "cannot be written"),
        ("os.mkdir('shut'); os.chdir('shut'); os.chmod('.', 0)", None),
        ("os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')", None),
    ],
)
def test_calls_and_searches_work_without_a_home_or_a_working_folder(run, tmp_path, trouble, notice):
    for folder in ("user", "notes"):
        (tmp_path / folder).mkdir()
    (tmp_path / "notes/Kiln.md").write_text("The kiln fires on Fridays.")
    environment = dict.fromkeys(["RECURGENT_HOME", *(it for it in os.environ if "XDG_" in it)])
    environment |= {"HOME": str(tmp_path / "user"), "RECURGENT_NOTES": str(tmp_path / "notes")}
    code = """
print(Agent("clerk").double(2), Agent("other", notes=True).double(3), topic("a"))
print(recurgent.tools.call("search_notes", {"query": "kiln"})["results"][0]["title"])
"""
    assert run(code, AS_A_USER + trouble, environment) == ["4", "6", "Weather.", "Kiln"]
    said = run.said.splitlines()
    assert len(said) == bool(notice)
    assert all(notice in line and "RECURGENT_HOME" in line for line in said)
    assert not Path("~").exists()


@linux_only
def test_a_read_only_home_still_gives_its_programs_and_refuses_to_lose_an_agent(run, server, home):
    tools.call("write_note", {"title": "Kiln", "content": "Fridays.", "directory": "a"})
    run("Agent('clerk').double(1)")
    for path in (home, *home.rglob("*")):
        path.chmod(0o500)
    code = """
print(Agent("clerk").double(4))
print(len(recurgent.tools.call("search_notes", {"query": "kiln"})["results"]))
try:
    Agent("clerk", keep="till")
except recurgent.UsageError as error:
    print("agents.db" in str(error))
"""
    assert run(code, AS_A_USER) == ["8", "1", "True"]
    assert len(server.requests) == len(run.said.splitlines()) == 1


@pytest.mark.parametrize("is_first_use", [False, True])
def test_a_call_from_an_atexit_handler_works(run, is_first_use):
    """Python 3.12.0 to 3.12.2 start no thread by then. Any other is made to refuse as they do."""
    before = f"""
import atexit, threading
def refuse(thread):
    raise RuntimeError("can't create new thread at interpreter shutdown")
@atexit.register
def last():
    threading.Thread.start = refuse
    exec({CALLS!r})
    print(recurgent.audit(Agent("clerk").double, [1, 2], programs=2).results[1])
    print(len(recurgent.tools.call("search_notes", {{"query": "kiln"}})["results"]))
"""
    assert run("" if is_first_use else "Agent('early').double(1)", before) == [*PRINTED, "4", "0"]


def workers():
    return len(psutil.Process().children(recursive=True))


def test_a_thousand_awaited_calls_share_a_bounded_number_of_workers(scripted):
    counts = []

    def count():
        counts.append(workers() if len(counts) % 50 == 0 else 0)

    code = {
        "slow": "def slow(self, x):\n    time.sleep(0.02)\n    count()\n    return self.inner(x)",
        "inner": "def inner(self, x): return 2 * x",
    }
    agent, before = scripted(code, tools=[recurgent.read_only(count)])[0], workers()

    async def gather():
        return await asyncio.gather(*map(recurgent.aio(agent).slow, range(1000)))

    assert asyncio.run(gather()) == [*range(0, 2000, 2)]
    assert max(counts) - before < 3 * worker_queue.LIMIT


def test_awaited_calls_that_wait_for_each_other_outside_the_queue_still_end(scripted):
    meeting = threading.Barrier(worker_queue.LIMIT + 2)

    def meet(x):
        return x and meeting.wait(60)

    agent, _ = scripted("def join(self, x):\n    meet(x)\n    return x", tools=[meet])
    agent.join(0)

    async def gather():
        return await asyncio.gather(*map(recurgent.aio(agent).join, [1] * meeting.parties))

    assert asyncio.run(gather()) == [1] * meeting.parties


def test_a_queued_call_can_be_cancelled_and_a_state_loses_no_update(scripted):
    code = "def add(self, x):\n    self.total += x\n    time.sleep(0.003)\n    return x"
    agent = scripted(code)[0].remember(total=0)

    async def gather():
        tasks = [asyncio.ensure_future(recurgent.aio(agent).add(1)) for _ in range(200)]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks[100:]:
            task.cancel()
        return await asyncio.gather(*tasks[:100])

    assert asyncio.run(gather()) == [1] * 100
    assert 100 <= agent.total <= 200 and agent.add(0) == 0


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_json_stays_valid_on_a_narrow_output(encoding):
    title = "Céladon 青 🏺"
    tools.call("write_note", {"title": title, "content": title, "directory": "glazes"})
    for command in (
        ["notes", "search", "celadon", "--json"],
        ["tool", "search_notes", '{"query": "celadon"}'],
    ):
        environment = os.environ | {"PYTHONIOENCODING": encoding}
        printed = subprocess.check_output(
            [sys.executable, "-m", "recurgent", *command], env=environment
        )
        assert json.loads(printed.decode(encoding))["results"][0]["title"] == title


def test_notes_dated_far_in_the_future_are_indexed_with_the_others(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_NOTES", str(folder := tmp_path / "notes"))
    folder.mkdir()
    (folder / "now.md").write_text("kiln")
    (folder / "stated.md").write_text("---\nmodified: 9999-12-31T23:59:59Z\n---\nkiln")
    (folder / "stamped.md").write_text("kiln")
    os.utime(folder / "stamped.md", (2**33 + 2**32, 2**33 + 2**32))
    found = tools.call("search_notes", {"query": "kiln"})["results"]
    assert {each["title"] for each in found} == {"now", "stated", "stamped"}


@linux_only
def test_a_kernel_without_landlock_gets_wasm_or_is_refused_before_any_request(run, server):
    before = f"""
import ctypes, struct
lacking, allowed = (6, 0, 0, 0x50000 | {errno.ENOSYS}), (6, 0, 0, 0x7FFF0000)
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), lacking, allowed]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
"""
    code = """
for work in (lambda: Agent("clerk").double(1), lambda: recurgent.audit(Agent("a").double, [1])):
    try:
        work()
    except recurgent.UsageError as error:
        print("Landlock" in str(error) and "recurgent[wasm]" in str(error))
print(topic("a"))
"""
    without_wasm = "import sys; sys.modules['wasmtime'] = None"
    assert run(code, before + without_wasm) == ["True", "True", "Weather."]
    assert [each.method for each in server.requests] == ["topic"]
    fallen_back = """
from recurgent.testing import ScriptedProvider
print(Agent("clerk", provider=ScriptedProvider("import sys\\nresult = sys.platform")).platform())
"""
    assert run(fallen_back, before) == ["wasi"]


@linux_only
def test_a_file_is_copied_within_a_grant_as_python_3_14_does_it(scripted):
    code = """def copy(self, source, target):
    if hasattr(Path, "copy"):
        return Path(source).copy(target).read_text()
    with open(source) as old, open(target, "w") as new:
        try:
            os.copy_file_range(old.fileno(), new.fileno(), 100)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            new.write(old.read())
    return Path(target).read_text()"""
    Path("a.txt").write_text("content")
    agent = Agent("clerk", provider=scripted(code)[1], write=["."], max_attempts=1)
    assert agent.copy("a.txt", "b.txt") == "content"
