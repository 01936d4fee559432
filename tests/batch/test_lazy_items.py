"""`map` over an iterable that runs code of its own gives what a loop gives."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recurgent

ADD = "def add(self, x):\n    self.total += x\n    return self.total"


@pytest.fixture(params=[False, True], ids=["here", "threads"])
def executor(request):
    with ThreadPoolExecutor(2) as pool:
        yield pool if request.param else None


def windows():
    window = deque(maxlen=3)
    for number in range(700):
        window.append(number)
        yield window


def buffers():
    buffer = np.zeros(2)
    for number in range(700):
        buffer[0] = number
        yield buffer


def views():
    table = {}
    for number in range(700):
        table[number % 2] = number
        yield table.values()


@pytest.mark.parametrize(
    "items", [windows, pytest.param(buffers, marks=pytest.mark.kernel("compiled packages")), views]
)
def test_an_object_that_is_reused_counts_as_it_was_when_it_was_yielded(scripted, executor, items):
    agent, _ = scripted("def total(self, xs): return sum(xs)")
    assert recurgent.map(agent.total, items(), executor) == [sum(xs) for xs in items()]


def test_an_item_that_needs_a_repair_is_as_it_was_too(scripted, executor):
    broken = "def last(self, xs): return xs[-1] + 0 // (xs[-1] - 300)"
    agent, _ = scripted(broken, "def last(self, xs): return xs[-1]")
    assert recurgent.map(agent.last, windows(), executor) == [*range(700)]


def test_a_generator_sees_the_changes_to_its_item(scripted, executor):
    def items():
        box = [0]
        while box[0] < 5:
            yield box

    agent, _ = scripted("def bump(self, box): box[0] += 1")
    assert recurgent.map(agent.bump, items(), executor) == [None] * 5


def test_a_late_change_to_a_reused_item_is_an_error(scripted):
    agent, _ = scripted("def trim(self, xs):\n    if xs[-1] == 9: xs.clear()")
    with pytest.raises(recurgent.UsageError, match="in a loop"):
        recurgent.map(agent.trim, windows())


def failing(count):
    yield from range(count)
    raise OSError("the disk is gone")


def test_the_items_before_a_generators_error_are_answered(scripted, executor):
    agent, _ = scripted("def double(self, x): return 2 * x")
    with pytest.raises(OSError, match="disk") as caught:
        recurgent.map(agent.double, failing(300), executor)
    assert (caught.value.index, caught.value.results) == (300, [*range(0, 600, 2)])


def test_their_changes_of_state_are_kept(scripted):
    agent, _ = scripted(ADD)
    with pytest.raises(OSError, match="disk"):
        recurgent.map(agent.remember(total=0).add, failing(5))
    assert agent.total == 10


def test_an_earlier_items_failure_comes_before_the_generators(scripted, executor):
    agent, _ = scripted({"invert": "def invert(self, x): return 1 / (x - 2)"})
    with pytest.raises(recurgent.ExecutionError, match="Item 2"):
        recurgent.map(agent.invert, failing(5), executor)


def test_a_generator_that_reads_the_state_sees_every_earlier_item(scripted):
    agent, _ = scripted(ADD)

    def items():
        while agent.total < 20:
            yield from (1, agent.runtime_context["total"])

    assert recurgent.map(agent.remember(total=0).add, items()) == [1, 1, 2, 3, 4, 7, 8, 15, 16, 31]


def test_a_generator_that_sets_the_state_affects_only_later_items(scripted, executor):
    agent, _ = scripted("def scale(self, x): return x * self.rate")

    def items():
        for agent.rate in (1, 10):
            yield from (1, 2, 3)

    assert recurgent.map(agent.scale, items(), executor) == [1, 2, 3, 10, 20, 30]


def test_a_generator_cannot_swallow_an_earlier_items_failure(scripted):
    agent, _ = scripted({"add": ADD})

    def items():
        yield from (1, "x")
        try:
            yield agent.total
        except Exception:
            yield 0

    with pytest.raises(recurgent.ExecutionError, match="Item 1"):
        recurgent.map(agent.remember(total=0).add, items())


def test_a_queue_in_the_state_is_worked_off_to_its_end(scripted):
    agent, _ = scripted("def visit(self, n):\n    if n: self.queue.append(n - 1)\n    return n")
    assert recurgent.map(agent.remember(queue=[2, 1]).visit, agent.queue) == [2, 1, 1, 0, 0]
