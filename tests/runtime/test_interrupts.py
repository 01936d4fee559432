import itertools
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from interrupting import interrupted, points_in
from recurgent.storage import locks
from recurgent.storage.database import Database

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

MOVE = "def move(self, n):\n    self.left -= n\n    self.right += n\n    return n"


def at_every_point(work):
    work(), work()
    return (interrupted(work, point) for point in range(points_in(work)))


@pytest.mark.parametrize(
    "work",
    [lambda it: it.move(1), lambda it: it.remember(left=it.left - 1, right=it.right + 1)],
)
def test_an_interrupted_call_is_all_or_nothing_and_later_ones_commit(scripted, work):
    agent, _ = scripted({"move": MOVE}, store=False)
    agent.remember(left=0, right=0)
    for _ in range(300):  # Past the calls that are kept as examples, which take longer.
        agent.move(1)
    with ThreadPoolExecutor(1) as elsewhere:
        for where in at_every_point(lambda: work(agent)):
            assert agent.left == -agent.right, where
            agent.mark = where
            assert elsewhere.submit(lambda: agent.mark).result() == where


def test_an_interrupted_write_leaves_no_transaction_open(tmp_path):
    database = Database(tmp_path / "a.db", ["CREATE TABLE rows (number)"])

    def write():
        with database.writing() as connection:
            connection.execute("INSERT INTO rows VALUES (1)")
        return connection

    connection = write()
    for where in at_every_point(write):
        assert not connection.in_transaction, where


def test_an_interrupted_holder_frees_the_lock(tmp_path):
    def hold():
        with locks.locked(tmp_path / "lock"), locks.attempted(tmp_path / "lock") as is_free:
            assert not is_free

    for where in at_every_point(hold):
        with locks.attempted(tmp_path / "lock") as is_free:
            assert is_free, where


def test_a_kept_interrupt_does_not_keep_the_store_locked(scripted, tmp_path):
    """A prompt keeps its last exception, and with it the frame of a `with` that was cut short."""
    kept = []

    def strike(frame, event, _):
        is_exit = frame.f_code.co_qualname == "_GeneratorContextManager.__exit__"
        if event == "call" and is_exit and next(exits) == number:
            raise KeyboardInterrupt

    for number in itertools.count():
        store, exits = tmp_path / str(number), itertools.count()
        agent, _ = scripted({"move": MOVE}, store=store)
        agent.remember(left=0, right=0)
        sys.setprofile(strike)
        try:
            agent.move(1)
            break
        except KeyboardInterrupt as interrupt:
            kept.append(interrupt)
        finally:
            sys.setprofile(None)
        with locks.attempted(store / ".lock") as is_free:
            assert is_free, number
    assert kept


LAUNCH = """
import signal, sys
from recurgent.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
{}
main()
"""


def test_a_command_interrupted_while_it_loads_shows_no_traceback():
    press = "sys.addaudithook(lambda _, a: a[:1] == ('typer',) and signal.raise_signal(2))"
    command = [sys.executable, "-c", LAUNCH.format(press), "--help"]
    ended = subprocess.run(command, capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"")


@pytest.mark.posix("SIGINT for another process")
def test_an_interrupted_server_does_not_wait_for_its_input():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", LAUNCH.format(""), "mcp"], **pipes) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert (server.wait(60), server.stderr.read()) == (-signal.SIGINT, b"")
