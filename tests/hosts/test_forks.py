"""A fork, a daemon, and real gunicorn."""

import json
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")

IN_CHILD = """
import faulthandler, signal, threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def in_child(work):
    if not (pid := os.fork()):
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(10)
        print(work(), flush=True)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
"""


@pytest.mark.parametrize("settings", ["", "keep='diary'"])
def test_a_child_has_neither_the_locks_nor_the_changes_of_another_threads_call(run, settings):
    code = f"""
is_held, may_go = threading.Event(), threading.Event()
def pause():
    if os.getpid() == parent:
        is_held.set()
        may_go.wait()
parent = os.getpid()
agent = Agent("diary", tools=[pause], {settings}).remember(notes=[])
thread = threading.Thread(target=agent.note, args=["parent"])
thread.start()
is_held.wait()
if {bool(settings)}:  # The parent still holds the stored agent, so the child must wait for it.
    threading.Timer(1, may_go.set).start()
in_child(lambda: "+".join(agent.note("child")))
may_go.set()
thread.join()
print("+".join(agent.notes))
"""
    assert run(IN_CHILD + code) == (["parent+child"] * 2 if settings else ["child", "parent"])


@pytest.mark.parametrize("delay", [0.02, 0.15, 0.5])
def test_a_child_works_whatever_another_threads_first_call_was_importing(run, delay):
    code = f"""
agent = Agent("clerk")
thread = threading.Thread(target=lambda: [agent.double(n) + len(topic("a")) for n in range(30)])
thread.start()
time.sleep({delay})
for _ in range(4):
    in_child(lambda: (agent.double(2), topic("b")) == (4, "Weather."))
thread.join()
"""
    assert run(IN_CHILD + code) == ["True"] * 4


def test_a_child_works_while_another_thread_looks_for_the_temporary_folder(run):
    code = """
import tempfile
agent, parent, is_looking = Agent("clerk"), os.getpid(), threading.Event()
def pause(event, arguments):
    if event == "open" and tempfile._once_lock.locked() and os.getpid() == parent:
        is_looking.set()
        time.sleep(0.5)
sys.addaudithook(pause)
tempfile.tempdir = None
thread = threading.Thread(target=lambda: agent.double(1))
thread.start()
is_looking.wait()
in_child(lambda: agent.double(2))
thread.join()
"""
    assert run(IN_CHILD + code) == ["4"]


@pytest.mark.parametrize("forks", [False, True])
@pytest.mark.parametrize("lowest", [0, 3])
def test_a_daemon_that_closes_every_descriptor_has_its_new_files_left_alone(
    run, log_lines, forks, lowest
):
    code = f"""
import gc
agent = Agent("clerk")
for n in range(30):
    agent.double(n), topic("a") if n < 2 else 0
if {forks} and (pid := os.fork()):
    sys.exit(os.waitpid(pid, 0)[1])
os.closerange({lowest}, 256)
if not {lowest}:
    sys.stdout = sys.stderr = None
    results = [agent.double(1)]
files = [open(f"file{{n}}", "w") for n in range(20)]
results = [agent.double(21), topic("b"), Agent("other").double(2)]
gc.collect()
for file in files:
    file.write(str(results))
    file.close()
"""
    run(code)
    assert {file.read_text() for file in Path().glob("file*")} == {"[42, 'Weather.', 4]"}
    assert log_lines()[-1]["role"] == "other"


APP = """
import json, os
import recurgent

calculator = recurgent.Agent("calculator", timeout=1)

@recurgent.judge
def topic(text: str) -> str:
    "The topic."

calculator.double(1), topic("warm")  # The master now has a sandbox, a log and a connection.

def app(environ, respond):
    number = int(environ["QUERY_STRING"])
    try:
        doubled = calculator.double(number) if number else calculator.spin()
    except recurgent.RecurgentError as error:
        doubled = error.error_type
    respond("200 OK", [])
    return [json.dumps([doubled, recurgent.map(topic, "abc"), os.getpid()]).encode()]
"""


@pytest.mark.parametrize("kind", ["sync", "gthread", "gevent"])
def test_gunicorn_with_preloading_serves_calls(server, log_lines, kind):
    Path("shop.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener, open("said", "w") as said:
        options = ["--preload", "-w2", f"-k{kind}", f"--threads={4 if kind == 'gthread' else 1}"]
        command = [sys.executable, "-m", "gunicorn", *options, f"-bfd://{listener.fileno()}"]
        command += ["--no-control-socket", "shop:app"]
        gunicorn = subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=said)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def get(number):
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/?{number}"
            with opener.open(address, timeout=60) as response:
                return json.load(response)

        try:
            with ThreadPoolExecutor(8) as clients:
                doubled, topics, pids = zip(*clients.map(get, range(40)), strict=True)
        finally:
            gunicorn.terminate()
            gunicorn.wait(60)
    assert doubled == ("timeout", *range(2, 80, 2)), Path("said").read_text()
    assert topics == (["Weather."] * 3,) * 40
    assert gunicorn.pid not in pids
    assert [each.method for each in server.requests].count("double") == 1
    assert sum(line["method"] == "double" for line in log_lines()) == 40
