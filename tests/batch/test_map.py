import datetime
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import recurgent
from recurgent import Agent
from recurgent.testing import ScriptedProvider

SQUARE = "def square(self, x): return x * x"
PARSE, MENDED = "result = int(args[0])", "result = int(args[0].replace(',', ''))"


@pytest.fixture(params=["here", "threads", "processes"])
def executor(request):
    if request.param == "here":
        yield None
        return
    spawn = {"mp_context": multiprocessing.get_context("spawn")}
    with (
        ThreadPoolExecutor(2)
        if request.param == "threads"
        else ProcessPoolExecutor(2, **spawn) as pool
    ):
        yield pool


def test_map_gives_results_in_order_for_one_request_and_few_log_lines(
    scripted, executor, log_lines
):
    agent, provider = scripted(SQUARE)
    assert recurgent.map(agent.square, iter(range(5000)), executor) == [n * n for n in range(5000)]
    assert recurgent.map(agent.square, [], executor) == []
    assert len(provider.requests) == 1
    assert sum(line.get("batch_size", 1) for line in log_lines()) == 5000
    assert len(log_lines()) < 30


def test_map_repairs_on_the_item_that_fails_and_goes_on(scripted, executor):
    agent, provider = scripted(PARSE, MENDED)
    items = [f"{n:,}" for n in range(2000)]
    assert recurgent.map(agent.parse, items, executor) == [*range(2000)]
    assert "parse('1,000')" in provider.requests[1].user_prompt


def test_map_names_the_item_that_it_cannot_repair(scripted, executor):
    agent, _ = scripted({"parse": PARSE})
    with pytest.raises(recurgent.ExecutionError, match="Item 300, 'many'") as caught:
        recurgent.map(agent.parse, ["1"] * 300 + ["many", "2"], executor)
    assert (caught.value.index, caught.value.results) == (300, [1] * 300)


def test_map_enforces_annotations_and_defaults(executor):
    class Dates(Agent):
        def shift(self, day: datetime.date, by: int = 2) -> datetime.date: ...

    code = "def shift(self, day, by): return str(day + timedelta(by))"
    agent = Dates(provider=ScriptedProvider(code))
    assert (
        recurgent.map(agent.shift, ["2020-01-01"] * 300, executor)
        == [datetime.date(2020, 1, 3)] * 300
    )
    with pytest.raises(recurgent.UsageError, match="Item 2, 'soon'"):
        recurgent.map(agent.shift, ["2020-01-01", "2020-01-02", "soon"], executor)


def test_map_never_repeats_an_effect(scripted, executor):
    code = "with open('seen', 'a') as f: f.write(f'{args[0]} ')\nresult = 1 // (args[0] - 5)"
    agent, provider = scripted(code, write=["."], tolerant=True)
    outcomes = recurgent.map(agent.note, range(9), executor)
    assert [outcome.status for outcome in outcomes] == ["ok"] * 5 + ["error"] + ["ok"] * 3
    assert sorted(map(int, Path("seen").read_text().split())) == [*range(9)]
    assert len(provider.requests) == 1


def test_map_runs_a_program_that_asks_here_and_under_one_budget(scripted, executor):
    script = {"label": "result = ask(args[0])", "ask": lambda request: request.user_prompt.upper()}
    agent, _ = scripted(script, budget=recurgent.Budget(model_calls=5))
    assert recurgent.map(agent.label, "abc", executor) == ["A", "B", "C"]
    with pytest.raises(recurgent.BudgetExceededError, match="Item 5"):
        recurgent.map(agent.label, "abcdefgh", executor)


def test_map_keeps_the_state_of_each_item_but_the_one_that_failed(scripted):
    add = "def add(self, x):\n    self.count += 1\n    self.total += {}\n    return self.total"
    agent, _ = scripted(add.format("x"), add.format("int(x)"))
    agent.remember(total=0, count=0)
    assert recurgent.map(agent.add, [1, 2, 3, "4", 5]) == [1, 3, 6, 10, 15]
    assert agent.count == 5


def test_map_finds_the_item_that_runs_away(scripted):
    agent, _ = scripted("while args[0] == 7: pass\nresult = 0", timeout=0.5)
    with pytest.raises(recurgent.ProgramTimeoutError, match="Item 7"):
        recurgent.map(agent.spin, range(20))


def test_map_never_reuses_a_program_that_ignores_its_item(scripted):
    assert recurgent.map(scripted("result = 1", SQUARE)[0].square, [1, 2, 3]) == [1, 4, 9]


def test_map_shows_progress_on_stderr_when_it_takes_long(scripted, capsys):
    agent, _ = scripted("time.sleep(args[0])")
    recurgent.map(agent.nap, [0.3] * 5)
    out, err = capsys.readouterr()
    assert out == "" and " of 5" in err


def test_an_executor_gets_the_state_and_may_not_change_it(scripted):
    agent, _ = scripted(
        {"look": "result = self.table[args[0]]", "add": "self.table.append(args[0])"}
    )
    agent.table = [*range(5000)]
    with ThreadPoolExecutor(2) as threads:
        assert recurgent.map(agent.look, [3, 4, 5], threads) == [3, 4, 5]
        with pytest.raises(recurgent.UsageError, match="changes the agent's state"):
            recurgent.map(agent.add, [1, 2, 3], threads)


def test_a_dask_cluster_finishes_though_a_worker_is_killed_midway(scripted, tmp_path):
    from distributed import Client, LocalCluster

    code = "def slow(self, x):\n    time.sleep(0.01)\n    return x * x"
    agent, provider = scripted(code)
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=tmp_path, **local
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())

        def items():
            yield from range(1 + 2 * 256)
            while not any(client.processing().values()):
                time.sleep(0.01)
            time.sleep(1)
            psutil.Process(victim).kill()
            yield from range(1 + 2 * 256, 600)

        assert recurgent.map(agent.slow, items(), executor=client) == [n * n for n in range(600)]
        assert victim not in client.run(os.getpid).values()
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "code",
    [
        "seen = []\ndef count(self, x):\n    seen.append(x)\n    return len(seen) * x",
        "n = 0\ndef count(self, x):\n    global n\n    n += 1\n    return n * x",
        "ids = itertools.count(1)\ndef count(self, x): return next(ids) * x",
    ],
)
def test_top_level_variables_start_afresh_for_each_item_as_for_each_call(scripted, code):
    agent, _ = scripted(code)
    assert recurgent.map(agent.count, range(9)) == [*map(agent.count, range(9))] == [*range(9)]
