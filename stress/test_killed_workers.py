"""Many calls from many threads, while the sandbox's processes are killed under them."""

import contextlib
import gc
import itertools
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from recurgent import Agent, usage
from recurgent.sandbox.pool import pool
from recurgent.testing import ScriptedProvider

from .harness import is_gone, scaled, wait_until

THREADS = 16
PROGRAMS = {
    "echo": "def echo(self, value):\n    return [value, value * 2]",
    "count": "def count(self, step):\n    self.total += step\n    return self.total",
    "give": "def give(self, other, amount):\n"
    "    self.total -= amount\n    other.count(amount)\n    return amount",
}


def sandbox_processes():
    """The templates that this process started, and the workers forked from them."""
    templates, workers = [], []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            (templates if process.ppid() == os.getpid() else workers).append(process)
    return templates, workers


@contextlib.contextmanager
def killing(chance, victims):
    done = threading.Event()

    def kill():
        while not done.wait(chance.uniform(0, 0.1)):
            templates, workers = sandbox_processes()
            if candidates := templates if workers and chance.random() < 0.01 else workers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    (victim := chance.choice(candidates)).kill()
                    victims.append(victim)

    with ThreadPoolExecutor(1) as killer:
        job = killer.submit(kill)
        try:
            yield
        finally:
            done.set()
        job.result()


def footprint():
    pool.evict()
    gc.collect()
    return psutil.Process().memory_info().rss, psutil.Process().num_fds()


def test_no_value_update_process_or_descriptor_is_lost(chance, figure, home):
    provider, victims, tickets = ScriptedProvider(PROGRAMS), [], []
    counter, left, right = (Agent("till", provider=provider).remember(total=0) for _ in range(3))
    counter.echo(0), counter.count(0), left.give(right, 0)

    def work(numbers):
        for number in numbers:
            if number % 50 == 0:
                assert left.give(right, 1) == 1
            elif number % 2:
                tickets.append(counter.count(1))
            else:
                assert counter.echo(number) == [number, number * 2]

    def run(numbers):
        shares = [chance.sample(numbers, len(numbers))] * THREADS
        with killing(chance, victims), ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(work, (share[n::THREADS] for n, share in enumerate(shares))))
        return footprint()

    calls = scaled(100_000, least=1000)
    (memory, descriptors), after = run(range(calls // 5)), run(range(calls // 5, calls))
    growth = (after[0] - memory) / 2**20
    figure(f"{calls:,} calls, {len(victims):,} kills, memory {growth:+.1f} MiB")

    assert victims
    assert sorted(tickets) == [*range(1, calls // 2 + 1)]
    assert right.total == -left.total == len(range(0, calls, 50))
    assert sum(usage(agent).model_calls for agent in (counter, left, right)) == len(PROGRAMS)
    # The tickets and the shuffled numbers account for some. The template may be down at a count.
    assert growth < 16
    assert after[1] <= descriptors + 1
    wait_until(lambda: all(map(is_gone, victims)))
    assert len(sandbox_processes()[0]) <= 1
    assert not sandbox_processes()[1]
    lines = itertools.chain(*(path.read_bytes().splitlines() for path in home.glob("*.jsonl*")))
    assert sum(json.loads(line)["depth"] == 0 for line in lines) == calls + len(PROGRAMS)
