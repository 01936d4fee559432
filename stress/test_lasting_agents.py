"""Kept agents, specialists and repairs after effects, under kills, Ctrl-C and damage."""

import contextlib
import json
import shutil
import sqlite3
import time

import pytest

import recurgent
from interrupting import interrupted, points_in
from recurgent import Agent, RecurgentError, UsageError
from recurgent.testing import ScriptedProvider

from .harness import output_of, python, scaled
from .test_interrupts import elsewhere
from .values import damaged_text, spoiled

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

PROGRAMS = {
    "pay": "def pay(self, n):\n    self.paid.append(n)\n    return self.drawer.gain(n)",
    "gain": "def gain(self, n):\n    self.cash += n\n    return self.cash",
}


def till():
    return Agent("till", keep="till", provider=ScriptedProvider(PROGRAMS))


def new_till():
    agent = till()
    agent.remember(paid=[], drawer=agent.delegate("drawer", timeout=20).remember(cash=0)).pay(1)
    return agent


PAYING = f"""
import sys
from recurgent import Agent
from recurgent.testing import ScriptedProvider
agent = Agent("till", keep="till", provider=ScriptedProvider({PROGRAMS!r}))
for _ in range(int(sys.argv[1])):
    print(agent.pay(1), flush=True)
"""


def test_killed_processes_lose_no_call_that_has_returned(chance):
    agent, totals, kills = new_till(), [], scaled(3)
    with python("-c", PAYING, 60) as steady:
        for _ in range(kills):
            with python("-c", PAYING, 10**6) as doomed:
                totals += [doomed.stdout.readline(), agent.pay(1)]
                time.sleep(chance.random() * 0.05)
                doomed.kill()
                totals += doomed.stdout.read().split()
        totals += output_of(steady).split()
    assert len({*map(int, totals)}) == len(totals)  # No two calls saw the same state.
    # A process may be killed after its call is stored, and before it prints.
    assert 0 <= agent.drawer.cash - 1 - len(totals) <= kills
    assert len(agent.paid) == agent.drawer.cash


def test_an_interrupted_call_is_kept_whole_or_not_at_all(chance, figure):
    agent, other = new_till(), till()
    agent.pay(1)
    points = points_in(lambda: agent.pay(1))
    for point in (chosen := chance.sample(range(points), scaled(100))):
        where = interrupted(lambda: agent.pay(1), point)
        cash = agent.drawer.cash
        assert len(agent.paid) == cash == other.drawer.cash, where
        assert elsewhere(lambda: other.pay(1)) == cash + 1, where
    figure(f"{len(chosen)} of {points:,} points")


def test_a_damaged_agent_is_opened_or_refused(home, chance):
    new_till()
    with contextlib.closing(sqlite3.connect(home / "agents.db", isolation_level=None)) as database:
        [(whole,)] = database.execute("SELECT family FROM agents")
        for _ in range(scaled(200)):
            damaged = [json.dumps(spoiled(json.loads(whole), chance)), damaged_text(whole, chance)]
            text = chance.choices(damaged, [9, 1])[0].encode(errors="replace").decode()
            database.execute("UPDATE agents SET family = ?", [text])
            try:
                agent = Agent(keep="till", frozen=True)
            except UsageError:
                assert [*database.execute("SELECT family FROM agents")] == [(text,)]
                continue
            with contextlib.suppress(RecurgentError):
                agent.pay(1)


def test_no_effect_is_repeated_wherever_the_programs_fail(chance):
    def program(steps, fails_at):
        lines = [f"    seen.append({step})" for step in steps]
        lines.insert(fails_at, "    n / 0" * (fails_at <= len(steps)))
        return "\n".join(["def settle(self, n):", "    seen = []", *lines, "    return seen"])

    def charge(amount):
        charges.append(amount)
        return len(charges)

    def balance():
        return len(charges)

    for _ in range(scaled(20)):
        charges = []
        steps = chance.choices(["charge(n)", "charge(amount=n)", "charge([n])", "balance()"], k=6)
        failures = sorted(chance.choices(range(7), k=2))
        provider = ScriptedProvider(program(steps, at) for at in (*failures, 7))
        tools = [charge, recurgent.read_only(balance)]
        seen = Agent("shop", provider=provider, tools=tools, store=False).settle(5)
        assert charges == [[5] if "[" in it else 5 for it in steps if "charge" in it], steps
        assert seen == [sum("charge" in it for it in steps[: at + 1]) for at in range(6)], steps


def test_damage_to_a_specialist_or_a_failure_stops_no_new_program(chance, tmp_path):
    def agent(role, store, code, **settings):
        provider = ScriptedProvider({"count": f"def count(self, text): return {code}"})
        return Agent(role, provider=provider, store=store, max_attempts=1, **settings)

    terms = {"purpose": "Count the words of tea", "deliverable": {"type": "integer"}}
    agent("word counter", whole := tmp_path / "whole", "len(text)", **terms).count("tea")
    with pytest.raises(recurgent.ExecutionError):
        agent("chief word counter", whole, "len(text) / 0").count("tea")
    files = sorted([*whole.glob("word*/count*.json"), *whole.glob("*/*.failure.local")])
    assert len(files) >= 2
    for number in range(scaled(60)):
        store, file = shutil.copytree(whole, tmp_path / str(number)), chance.choice(files)
        damaged = json.dumps(spoiled(json.loads(file.read_text()), chance))
        (store / file.relative_to(whole)).write_text(damaged)
        try:
            assert agent("chief word counter", store, "len(text)").count("tea") == 3
        except UsageError as error:  # Its own file may now claim to be of a newer format.
            assert file.suffix == ".local" and "Upgrade" in str(error)
