import os
import subprocess
import sys
import textwrap
import threading
import time

import psutil
import pytest

from recurgent import RecurgentError
from recurgent.sandbox import pool as pools
from recurgent.sandbox.shared import channel

capped = pytest.mark.skipif(sys.platform == "darwin", reason="Seatbelt has no memory cap")

PID = "import os\ndef pid(self):\n    return os.getpid()"
HOST = f"""
from recurgent import Agent
from recurgent.testing import ScriptedProvider
programs = {{"pid": {PID!r}, "spin": "def spin(self):\\n    self.ready()\\n    while True: pass"}}
class Probe(Agent):
    def ready(self):
        print("ready", flush=True)
agent = Probe("probe", provider=ScriptedProvider(programs))
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def parent_of(pid):
    return psutil.Process(pid).ppid()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_own(pid):
    assert psutil.Process() in psutil.Process(pid).parents()
    psutil.Process(pid).kill()
    assert eventually(lambda: is_gone(pid))


@pytest.mark.parametrize("runaway", ["while True: pass", "return 10 ** 10 ** 8"])
def test_runaway_code_times_out_and_leaves_the_state_alone(agent_with, runaway):
    spin = f"def spin(self):\n    self.n = 2\n    {runaway}"
    agent = agent_with({"spin": spin, "peek": "def peek(self):\n    return self.n"}, timeout=1)
    agent.n = 1
    with pytest.raises(RecurgentError) as caught:
        agent.spin()
    assert (caught.value.error_type, agent.n, agent.peek()) == ("timeout", 1, 1)


@capped
def test_the_memory_cap_is_named_and_the_next_call_works(run, failure):
    body = "return len(bytes(args[0] * 2**20))"
    assert "max_memory_mb" in str(failure(body, 400, max_memory_mb=256))
    assert run(body, 1, max_memory_mb=256) == 2**20


def test_a_result_over_the_frame_limit_names_the_limit(run, failure):
    assert f"{channel.JSON_LIMIT:,}" in str(failure("return 'x' * args[0]", channel.JSON_LIMIT))
    assert run("return 'x' * args[0]", 2) == "xx"


def test_an_argument_over_the_frame_limit_is_a_usage_error(failure, monkeypatch):
    monkeypatch.setattr(channel, "FRAME_LIMIT", 50_000)
    assert failure("return len(args[0])", "x" * 60_000).error_type == "usage"


@pytest.mark.parametrize(
    "statement",
    [
        "print('hello')",
        "print('hello', file=sys.stdout)",
        "sys.stdout.write('hello')",
        "pprint.pprint('hello')",
        "logging.Logger('own').warning('hello')",
    ],
)
def test_output_goes_to_standard_error_only(run, capfd, statement):
    run(f"import logging, pprint, sys\n{statement}")
    out, err = capfd.readouterr()
    assert (out, err.count("hello")) == ("", 1)


def test_output_is_capped(run, capfd):
    run("for _ in range(300):\n    print('x' * 1000)")
    assert len(capfd.readouterr().err) == 100_000


@pytest.mark.parametrize("settings", [{}, {"sandbox": "inline"}])
def test_input_fails_at_once(failure, settings):
    assert failure("return input('name? ')", **settings).exception == "EOFError"


@pytest.mark.parametrize("ending", ["os._exit(1)", "sys.exit(1)", "os.abort()"])
def test_a_program_that_ends_its_process_is_an_execution_error(run, failure, ending):
    assert failure(f"import os, sys\n{ending}").error_type == "execution"
    assert run("return 1") == 1


@pytest.mark.kernel("threads")
def test_a_thread_left_running_does_not_reach_the_next_call(run):
    run("import threading, time\nthreading.Thread(target=time.sleep, args=[60]).start()")
    assert run("import threading\nreturn threading.active_count()") == 1


def test_a_killed_worker_is_replaced(agent_with):
    agent = agent_with({"pid": PID})
    first = agent.pid()
    assert agent.pid() == first
    kill_own(first)
    assert agent.pid() != first


@pytest.mark.kernel("a template process")
def test_a_killed_template_is_replaced_however_many_workers_were_idle(scripted):
    nest = "import os\ndef nest(self, n):\n    return [os.getpid(), *(self.down(n) if n else [])]"
    down = "def down(self, n):\n    return self.nest(n - 1)"
    agent, provider = scripted({"nest": nest, "down": down}, role="nest")
    workers = agent.nest(2)
    kill_own(parent_of(workers[0]))
    assert eventually(lambda: all(map(is_gone, workers)))
    requests = len(provider.requests)
    assert agent.nest(0)[0] not in workers
    assert len(provider.requests) == requests


def test_a_busy_worker_and_the_template_die_with_a_killed_host():
    script = HOST + "print(agent.pid(), flush=True)\nagent.spin()"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as host:
        try:
            worker = int(host.stdout.readline())
            template = parent_of(worker)
            assert host.stdout.readline().strip() == b"ready"
        finally:
            host.kill()
    assert eventually(lambda: is_gone(worker) and is_gone(template))


@pytest.mark.posix("fork")
def test_a_forked_host_gets_workers_of_its_own():
    script = HOST + textwrap.dedent("""
        import multiprocessing
        def in_child():
            return agent.pid()
        before = agent.pid()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(in_child) != before, agent.pid() == before)
    """)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True True\n", done.stderr


def test_what_one_role_does_to_a_module_stays_with_that_role(run):
    assert run("import math\nmath.pi = 3\nreturn math.pi", role="vandal") == 3
    assert run("import math\nreturn math.pi", role="bystander") > 3.14


def test_workers_do_not_share_a_random_sequence(run):
    assert len({run("import random\nreturn random.random()", role=role) for role in "ab"}) == 2


def test_idle_workers_are_evicted(agent_with, monkeypatch):
    monkeypatch.setattr(pools, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr("recurgent.sandbox.session.pool", pools.Pool())
    agent = agent_with({"pid": PID})
    first = agent.pid()
    assert eventually(lambda: is_gone(first))
    assert agent.pid() != first


def test_the_longest_idle_worker_makes_room(agent_with, monkeypatch):
    pools.pool.evict()
    monkeypatch.setattr(pools, "IDLE_LIMIT", 2)
    workers = [agent_with({"pid": PID}, role=role).pid() for role in "abc"]
    assert [is_gone(pid) for pid in workers] == [True, False, False]


def test_inline_runs_in_the_host_and_says_so_once():
    script = HOST + "import os\nprint(agent.pid() == agent.pid() == os.getpid())"
    environment = os.environ | {"RECURGENT_SANDBOX": "inline"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.stdout.strip(), done.stderr.count(b"no isolation")) == (b"True", 1)


def test_inline_stops_a_loop_that_catches_exceptions(run, failure):
    body = """
        import threading, time
        threading.current_thread().name = "runaway"
        while True:
            try:
                time.sleep(0.01)
            except Exception:
                pass
    """
    assert failure(body, sandbox="inline", timeout=0.3).error_type == "timeout"
    assert eventually(lambda: all(thread.name != "runaway" for thread in threading.enumerate()))
    assert run("return 1", sandbox="inline") == 1


@capped
@pytest.mark.parametrize(
    "greedy",
    [
        "rows = list(csv.DictReader(file))",
        "rows = []\n        for row in csv.DictReader(file):\n            rows.append(row)",
    ],
)
def test_a_repair_is_told_that_memory_ran_out_and_to_stream(scripted, tmp_path, greedy):
    (path := tmp_path / "wide.csv").write_text(",".join(f"c{n}" for n in range(50)) + "\n")
    path.write_text(path.read_text() * 60_000)
    program = (
        "def count(self, path):\n    with open(path) as file:\n        {}\n    return len(rows)"
    )
    streaming = program.format("rows = [1 for _ in csv.DictReader(file)]")
    agent, provider = scripted(program.format(greedy), streaming, read=[path], max_memory_mb=128)
    assert agent.count(str(path)) == 59_999
    repair = provider.requests[1].user_prompt
    assert "raised MemoryError" in repair  # Python may have no memory left to record the line.
    assert "ran out of memory" in repair and "Stream the data" in repair
