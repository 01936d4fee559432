"""`recent_calls()` has whole values, or says where it is cut."""

import copy
import json
import pickle
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

import recurgent
from recurgent import Agent, UsageError
from recurgent.runtime.values import recent_calls
from recurgent.testing import ScriptedProvider

PROGRAMS = {
    "pay": "def pay(self, x): return x",
    "total": "result = sum(c['args'][0] for c in recent_calls() if c['method'] == 'pay')",
    "careless": "try: result = len([*recent_calls()])\nexcept Exception: result = 0",
    "last": "result = recent_calls()[-1]",
    "tail": "result = [c['args'] for c in recent_calls()[-2:]], next(reversed(recent_calls()))",
    "first": "result = recent_calls()[0]['args']",
}
KEY = "sk-" + "a1" * 12


@dataclass
class Doubled:
    number: int

    def __post_init__(self):
        self.number *= 2


@pytest.fixture
def till(scripted):
    return scripted(PROGRAMS)[0]


@pytest.mark.parametrize(
    "value", ["x" * 5000, [*range(500)], (Decimal("1.10"), {1: {2}}), KEY, Doubled(1)], ids=type
)
def test_values_are_whole_and_keep_their_types(till, value):
    till.pay(x=value)
    assert till.last() == {"method": "pay", "args": [], "kwargs": {"x": value}, "result": value}


def test_values_are_as_they_were_at_the_time(scripted):
    agent, _ = scripted(PROGRAMS, {"grow": "def grow(self, xs): xs.append(2)"})
    agent.grow(given := [1])
    given.clear()
    assert agent.last()["args"] == [[1]]


def test_a_declared_call_is_as_it_was_made_with_its_values_converted():
    class Diary(Agent):
        def shift(self, day: date, by: int = 1, note: str = "") -> date: ...

    shift = "def shift(self, day, by, note): return str(day + timedelta(by)) + note[:0]"
    diary = Diary(provider=ScriptedProvider(PROGRAMS, {"shift": shift}))
    diary.shift("2020-01-01", note="n")
    expected = ["shift", [date(2020, 1, 1)], {"note": "n"}, date(2020, 1, 2)]
    assert [*diary.last().values()] == expected


def test_payments_sum_rightly_also_those_of_a_map(till):
    for amount in range(60):
        till.pay(amount)
    recurgent.map(till.pay, range(60, 5000))
    assert till.total() == sum(range(5000))


def test_each_item_of_a_map_sees_those_before_it(scripted):
    agent, _ = scripted("result = len(recent_calls()) if args[0] else 0")
    assert recurgent.map(agent.count, [0, 0, 0, 1, 0, 1]) == [0, 0, 0, 3, 0, 5]


def test_a_childs_call_that_was_rolled_back_is_forgotten(scripted):
    parent, _ = scripted(PROGRAMS, {"order": ["args[0].pay(5)\n1 / 0", "args[0].pay(5)"]})
    parent.order(child := parent.delegate("till"))
    assert child.total() == 5


@pytest.mark.parametrize("method", ["total", "careless", "first"])
def test_a_program_that_needs_calls_beyond_the_limit_fails_without_a_repair(scripted, method):
    till, provider = scripted(PROGRAMS)
    recurgent.map(till.pay, range(count := 3 * recent_calls.CALL_LIMIT))
    with pytest.raises(UsageError, match=r"only the latest [\d,]+ calls"):
        getattr(till, method)()
    assert len(provider.requests) == 2
    assert till.tail()[0] == [[count - 2], [count - 1]]


def test_memory_is_bounded_and_a_call_that_is_too_large_is_cut(till, monkeypatch):
    monkeypatch.setattr(recent_calls, "BYTE_LIMIT", 10_000)
    till.pay("x" * 20_000)
    with pytest.raises(UsageError, match="call of pay were not kept"):
        till.last()
    for letter in "abcdefghij":
        till.pay(letter * 2000)
    assert len(json.dumps([*till._internals.recent_calls])) < 25_000
    assert till.last()["result"] == "j" * 2000


def reloaded(agent):
    saved = json.loads(json.dumps([*agent._internals.recent_calls]))
    fresh = agent.delegate("helper")
    fresh._internals.recent_calls.extend(saved)
    return fresh


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, reloaded, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_copies_have_the_whole_record(till, clone):
    till.total()
    recurgent.map(till.pay, [Decimal("0.10")] * 250)
    assert clone(till).total() == Decimal("25.00")


def test_a_saved_record_holds_no_secret_and_remembers_where_it_is_cut(till):
    till.pay(KEY)
    assert KEY.encode() not in pickle.dumps(till)
    with pytest.raises(UsageError, match="secret"):
        reloaded(till).total()
    recurgent.map(till.pay, range(3 * recent_calls.CALL_LIMIT))
    with pytest.raises(UsageError, match="only the latest"):
        reloaded(till).first()


def saved_by_the_release(till, *amounts):
    entries = [{"method": "pay", "args": [x], "kwargs": {}, "result": None} for x in amounts]
    till._internals.recent_calls.extend(entries)
    return till


def test_the_releases_entries_are_read(till):
    assert saved_by_the_release(till, 1, {"$": "wait..."}).last()["args"] == [{"$": "wait..."}]


@pytest.mark.parametrize(
    "amounts",
    [
        ["ab... (5,000 characters)"],
        [[1, "... (30 items)"]],
        [{"...": "30 items"}],
        ["[redacted]"],
        ["Decimal('1.10')"],
        [1] * 50,
    ],
)
def test_the_releases_entries_that_may_be_cut_count_as_cut(till, amounts):
    with pytest.raises(UsageError, match="recent_calls"):
        saved_by_the_release(till, *amounts).total()


def test_the_latest_calls_are_at_hand_for_a_prompt(till):
    recurgent.map(till.pay, [1, 2, 3, (4,)])
    four = {"$": "tuple", "v": [4]}
    assert till._internals.recent_calls.latest(2) == [
        ("pay", [3], {}, 3),
        ("pay", [four], {}, four),
    ]
