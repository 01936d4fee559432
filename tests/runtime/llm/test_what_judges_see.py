import dataclasses
import enum
import json
import threading
from collections import deque
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recurgent
from recurgent import Agent, UsageError, judge
from recurgent.signatures.answers import AnswerReader
from recurgent.signatures.validation import Expectation
from recurgent.testing import ScriptedProvider
from recurgent_providers.base import Request
from recurgent_providers.structured import Format


class Priority(enum.IntEnum):
    LOW = 1
    URGENT = 3


class Corner(enum.Enum):
    ORIGIN = (0, 0)
    FAR = (1, 1.5)


@dataclasses.dataclass
class Ticket:
    priority: Priority
    cost: Decimal


class Line(pydantic.BaseModel, strict=True):
    price: Decimal
    day: date
    weight: float
    more: Any = None


class Plain:
    def __init__(self):
        self.rule = "no refunds"


class Desk(Agent):
    @judge
    def triage(self, item: Any) -> Priority:
        """How urgent it is."""

    @judge
    def file(self, text: str) -> list[Ticket]:
        """The tickets."""


def prompt_for(item="x", **state):
    provider = ScriptedProvider("3")
    assert Desk(provider=provider).remember(**state).triage(item) is Priority.URGENT
    return provider.requests[0].user_prompt


def test_a_judge_sees_the_whole_state_without_its_secrets():
    deep = "bottom"
    for _ in range(12):
        deep = [deep]
    state = {"policy": "rule. " * 450 + "last rule", "history": [*range(100)], "deep": deep}
    state |= {f"entry{n}": n for n in range(30)}
    assert json.dumps(state | {"pwd": "[redacted]"}) in prompt_for(**state, pwd="abc")


@pytest.mark.parametrize(
    ("value", "seen"),
    [
        (deque(range(100)), "98, 99]"),
        (numpy.arange(2000), "999, 1000, 1001"),
        (Plain(), '{"rule": "no refunds"}'),
        (b"some text", '"some text"'),
        (10**5000 + 7, "0007"),
        ({1: "a", "1": "b"}, '[[1, "a"], ["1", "b"]]'),
        ([Ticket(Priority.LOW, Decimal("19.90"))], '"Priority.LOW (1)", "cost": "19.90"'),
        ({Corner.FAR: date(2030, 1, 2)}, '"Corner.FAR ((1, 1.5))": "2030-01-02"'),
        ('password = kwargs["password"]\ntoken = tokens[0]', None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_judge_sees_all_of_a_value(value, seen):
    assert (seen or json.dumps(value)) in prompt_for(value)
    assert (seen or json.dumps(value)) in prompt_for(entry=value)


def test_an_entry_that_cannot_be_shown_is_named():
    loop = []
    loop.append(loop)
    for value in ("x" * 1_000_001, threading.Lock(), loop, iter([1]), range(10**9)):
        with pytest.raises(UsageError, match="entry `archive`"):
            prompt_for(small=1, archive=value)


@pytest.mark.parametrize(
    ("kind", "reply", "expected"),
    [
        (Decimal, "19.90", Decimal("19.90")),
        (Decimal, '"19.90"', Decimal("19.90")),
        (Decimal, "```json\n0.123456789012345678\n```", Decimal("0.123456789012345678")),
        (Decimal, "9" * 40, Decimal("9" * 40)),
        (Decimal | None, "1.10", Decimal("1.10")),
        (str | Decimal, "1.10", Decimal("1.10")),
        (dict[str, list[Decimal]], '{"a": [1.10]}', {"a": [Decimal("1.10")]}),
        (tuple[float, Decimal], "[1.10, 1.10]", (1.1, Decimal("1.10"))),
        (int, "12345678901234567891.0", 12345678901234567891),
        (list[Any], "[1.10]", [1.1]),
        ({"type": "number"}, "1.10", 1.1),
        (
            Line,
            '{"price": 1.10, "day": "2030-01-02", "weight": 0.5, "more": 0.5}',
            Line(price=Decimal("1.10"), day=date(2030, 1, 2), weight=0.5, more=0.5),
        ),
        *((Priority, said, Priority.URGENT) for said in ("3", '"URGENT"', "Priority.URGENT")),
        (dict[Priority, int], '{"LOW": 2, "3": 1}', {Priority.LOW: 2, Priority.URGENT: 1}),
        (Literal[Priority.LOW] | None, '"LOW"', Priority.LOW),
        (list[Corner], '[[1, 1.5], "ORIGIN"]', [Corner.FAR, Corner.ORIGIN]),
    ],
)
def test_an_answer_is_read_as_it_was_sent(scripted, kind, reply, expected):
    assert repr(recurgent.ask(scripted(reply)[0], "?", kind)) == repr(expected)


def test_an_integer_may_be_longer_than_python_prints(scripted):
    assert recurgent.ask(scripted("1" + "0" * 5000)[0], "?", int) - 10**5000 == 0


def test_a_program_gets_the_digits_too(scripted):
    program = "from decimal import Decimal\ndef price(self):\n    return str(ask('?', Decimal))"
    assert scripted({"price": program, "ask": "19.90"})[0].price() == "19.90"


def test_the_model_is_told_the_names_of_an_enum():
    assert "1 = LOW, 3 = URGENT" in prompt_for()
    provider = ScriptedProvider('[{"priority": "LOW", "cost": 1.50}]')
    assert repr(Desk(provider=provider).file("x")) == repr([Ticket(Priority.LOW, Decimal("1.50"))])
    assert "1 = LOW, 3 = URGENT" in provider.requests[0].user_prompt


@given(st.lists(st.decimals(allow_nan=False, allow_infinity=False)))
def test_any_decimal_keeps_its_digits(numbers):
    read = AnswerReader(Expectation(list[Decimal])).read(f"[{', '.join(map(str, numbers))}]")
    assert [each.as_tuple()[1:] for each in read] == [each.as_tuple()[1:] for each in numbers]
    assert read == numbers


def test_a_hosted_reply_keeps_its_digits_when_it_is_unwrapped():
    request = Request(model="m", system="", prompt="", schema=Expectation(Decimal).schema)
    assert Format.of(request).unwrap('{"value": 19.90}') == "19.90"
