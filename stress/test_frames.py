"""Frames and arrays across the sandbox: damaged, large, interrupted, and with killed workers."""

import contextlib
import datetime
import decimal
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recurgent
from interrupting import interrupted, points_in
from recurgent import Agent
from recurgent.sandbox.shared import data
from recurgent.sandbox.shared.wire import Codec, WireError
from recurgent.testing import ScriptedProvider

from .harness import scaled
from .test_killed_workers import sandbox_processes
from .values import spoiled

PROGRAMS = {
    "echo": "def echo(self, value):\n    return value",
    "bump": "def bump(self):\n    self.frame['n'] += 1\n    self.array += 1\n    self.count += 1",
    "slowly": "def slowly(self):\n    self.frame['n'] += 1\n    pause()",
}


def mixed(rows):
    numbers = np.arange(rows)
    columns = {
        "n": numbers,
        "text": [f"é{n}" if n % 5 else None for n in range(rows)],
        "kind": pd.Categorical.from_codes(numbers % 2, ["a", "b"]),
        "at": pd.date_range("2024-03-30", periods=rows, freq="min", tz="Europe/Paris"),
        "maybe": pd.array(numbers, "Int32"),
        "hour": pd.period_range("2024-01", periods=rows, freq="h"),
        (1, "odd"): pd.Series([decimal.Decimal(1), [2], "c"] * rows)[:rows],
    }
    return pd.DataFrame(columns).set_index(["kind", "maybe"], drop=False)


ROWS = {"n": [1, None, 3], "tags": [["a"], [], None], "on": [datetime.date(2024, 2, 29)] * 3}
VALUES = {
    "pandas": lambda: mixed(6),
    "series": lambda: pd.cut(pd.Series([1.0, 5.0], pd.date_range("2024", periods=2)), 2),
    "structured": lambda: np.zeros((2, 2), [("a", "U2"), ("b", "M8[s]"), ("c", "O")]),
    "masked": lambda: np.ma.masked_equal(np.eye(3, order="F"), 1),
    "polars": lambda: pl.DataFrame(ROWS),
    "arrow": lambda: pa.table(ROWS),
}


def with_a_flipped_byte(tree, chance):
    found = Codec().unpack(tree["v"][0])
    at = chance.randrange(len(found))
    return tree | {"v": [found[:at] + chance.randbytes(1) + found[at + 1 :]]}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", VALUES)
def test_a_damaged_value_is_refused_or_can_be_shown_and_sent_again(name, chance):
    tree = Codec().pack(VALUES[name]())
    damage = with_a_flipped_byte if name in ("polars", "arrow") else spoiled
    for _ in range(scaled(200)):
        with contextlib.suppress(WireError):
            value = Codec().unpack(damage(tree, chance))
            data.plain(value), Codec().pack(value)


def till(**settings):
    return Agent("till", provider=ScriptedProvider(PROGRAMS), **settings)


def test_a_taught_frame_is_passed_by_a_frozen_agent(tmp_path):
    agent = till(store=tmp_path / "store")
    values = [make() for make in VALUES.values()]
    recurgent.teach(agent.echo, (values,), returns=values)
    agent.echo(values)
    frozen = Agent("till", store=tmp_path / "store", frozen=True)
    pd.testing.assert_frame_equal(frozen.echo(values)[0], values[0])


def test_ten_times_the_rows_cost_in_proportion(figure, clean_heap):
    def cost(rows):
        frame, started = mixed(rows), time.process_time()
        back = agent.echo(frame)
        seconds = time.process_time() - started
        assert back.equals(frame)
        return seconds

    agent = till()
    cost(10)
    # Both are too large to be recorded, which would add a search for secrets.
    small, large = cost(15_000), cost(150_000)
    figure(f"{large / small:.1f} times, {large:.2f} s")
    assert large < 30 * small


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_change_in_place_is_all_or_nothing(chance):
    frame, array = pd.DataFrame({"n": [0, 0]}), np.zeros(2, int)
    agent = till().remember(frame=frame, array=array, count=0)
    agent.bump(), agent.bump()
    points = points_in(agent.bump)
    # The changes arrive in the second half. Before that, each interrupt costs a new worker.
    for point in chance.sample(range(points * 3 // 4, points), scaled(25)):
        where = interrupted(agent.bump, point)
        assert {*frame["n"], *array} == {agent.count}, where


def test_a_change_is_made_once_although_its_worker_is_killed():
    def pause():
        for worker in sandbox_processes()[1] if is_doomed else ():
            worker.kill()
            victims.append(worker)

    frame, is_doomed, victims = pd.DataFrame({"n": np.zeros(200_000)}), False, []
    agent = till(tools=[pause]).remember(frame=frame)
    agent.slowly()
    is_doomed = True
    agent.slowly()
    assert victims and agent.frame is frame and (frame["n"] == 2).all()
