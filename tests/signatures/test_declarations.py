from __future__ import annotations

import asyncio
import copy
import dataclasses
import functools
import inspect
import os
import pickle
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, ClassVar, Self

import pydantic
import pytest

import recurgent
from recurgent import Agent, ContractViolationError, UsageError
from recurgent.testing import ScriptedProvider
from typed_shop import SLUG, Line, Order, Shop, Size, shop


def test_annotations_convert_both_ways_and_one_program_serves_every_spelling():
    code = "def order(self, due, size): return Order(due.replace(day=9), [Line(size, '1.10')])"
    agent, provider = shop(code)
    expected = Order(due="2020-01-09", lines=[Line(Size.LARGE, Decimal("1.10"))])
    assert agent.order("2020-01-01", "l") == agent.order(size="l", due="2020-01-02") == expected
    assert agent.order("2020-01-01").lines[0].size is Size.SMALL
    [request] = provider.requests
    for shown in ("Takes orders.", "size: Size = Size.SMALL) -> Order:", "LARGE = 'l'"):
        assert shown in request.user_prompt


@pytest.mark.parametrize(("args", "message"), [(("soon",), "`due`"), ((), "missing")])
def test_a_bad_argument_is_the_callers_error_and_costs_no_request(args, message):
    agent, provider = shop()
    with pytest.raises(UsageError, match=message):
        agent.order(*args)
    assert not provider.requests


@pytest.mark.parametrize("result", ["None", "Line('huge', 1)", "{'size': 's'}"])
def test_a_result_of_the_wrong_type_is_repaired_or_refused(result):
    agent, _ = shop({"line": f"def line(self): return {result}"})
    with pytest.raises(ContractViolationError):
        agent.line()


def test_declared_state_has_defaults_of_its_own_and_keeps_its_type():
    agent, _ = shop("self.total = 'plenty'", "self.total = '2.5'")
    agent.notes.append("mine")
    assert (Shop().notes, Shop.CURRENCY) == ([], "EUR")
    with pytest.raises(UsageError, match="`total`"):
        agent.total = "plenty"
    agent.undeclared()
    assert repr(agent.total) == "Decimal('2.5')"


def test_programs_call_real_methods_and_properties_on_the_host():
    code = (
        "self.notes.append('a')\nself.total = 2\nresult = self.note('b'), self.notes, self.doubled"
    )
    agent, provider = shop(code)
    assert agent.work() == (2, ["a", "b"], 4)
    assert (agent.notes, agent.hook(), len(provider.requests)) == (["a", "b"], None, 1)


def test_subclasses_inherit_and_override_and_classes_may_be_local():
    @dataclasses.dataclass
    class Receipt:
        total: Decimal

    class Kiosk(Shop):
        total = Decimal(5)

        def slug(self, title):
            return "by hand"

        def receipt(self) -> Receipt: ...

    kiosk = Kiosk(provider=ScriptedProvider("def receipt(self): return Receipt(self.total)"))
    assert (kiosk.slug("x"), kiosk.receipt(), kiosk.notes) == ("by hand", Receipt(5), [])
    assert Shop().total == 0


def test_signatures_and_docstrings_are_real_and_agents_copy():
    assert str(inspect.signature(Shop().slug)) == "(title: str) -> str"
    assert Shop().order.__doc__ == Shop.order.__doc__ == "An order of one line."
    agent = Shop().remember(total=3)
    for twin in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
        assert (type(twin), twin.total) == (Shop, 3)


TYPED = """\
from typing import assert_type
from recurgent import Agent, aio, function, judge, map
class Slugs(Agent, store="programs"):
    def slug(self, title: str) -> str:
        raise NotImplementedError
@function(store="programs")
def size(text: str) -> int:
    raise NotImplementedError
@judge
def is_kind(text: str) -> bool:
    raise NotImplementedError
Slugs().undeclared(1)
assert_type(map(size, ["a"]), list[int])
async def wait() -> None:
    assert_type(await aio(is_kind)("a"), bool)
Slugs.for_().slug(1)
size(1)
is_kind(1)
"""


@pytest.mark.parametrize(
    "checker",
    ["mypy --follow-imports=silent --no-site-packages --ignore-missing-imports", "pyright"],
)
def test_type_checkers_see_declared_signatures(checker):
    Path("use.py").write_text(TYPED)
    root = str(Path(recurgent.__file__).parents[1])
    variables = {"MYPYPATH": root, "PYTHONPATH": root, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    if checker == "pyright" and not shutil.which("node"):
        pytest.skip("pyright would download Node.js")
    checked = subprocess.run(
        [sys.executable, "-m", *checker.split(), "use.py"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert re.findall(r"use\.py:(\d+).* error:", checked.stdout) == ["16", "17", "18"]


def test_a_changed_docstring_gets_its_own_program():
    class Changed(Shop):
        def slug(self, title: str) -> str:
            """Upper case."""

    shop(SLUG)[0].slug("x")
    with pytest.raises(recurgent.FrozenError):
        Changed(frozen=True).slug("x")


def test_a_method_declared_async_is_awaited():
    assert asyncio.run(shop("def later(self, x): return x + 1")[0].later("1")) == 2


def test_a_typed_agent_can_be_a_child(scripted):
    parent, _ = scripted(SLUG)
    assert parent.delegate(Shop).slug("A B") == "a-b"
    assert recurgent.usage(parent).model_calls == 1


def test_a_class_of_its_own_init_is_set_up_for_examples_and_as_a_child(scripted):
    class Scaler(Agent):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.factor = 3

        def scale(self, x: int) -> int:
            """
            >>> scale(2)
            6
            """

    parent, _ = scripted("def scale(self, x): return self.factor * x")
    assert parent.delegate(Scaler).scale(5) == 15


def test_a_declared_method_can_be_called_through_its_class():
    class Doubler(Agent):
        def double(self, x: int) -> int: ...

    class Wrapper(Doubler):
        def double(self, x):
            return super().double(x) + 1

    provider = ScriptedProvider("def double(self, x): return 2 * x")
    assert Doubler.double(Doubler(provider=provider), 4) == 8
    with pytest.raises(UsageError, match="overrides `double`"):
        Wrapper(provider=provider).double(4)


def passed_through(function):
    return functools.wraps(function)(lambda *args: function(*args))


@pytest.mark.parametrize(
    "decorator",
    [
        staticmethod,
        classmethod,
        property,
        functools.cached_property,
        functools.cache,
        passed_through,
    ],
)
def test_a_decorated_method_without_a_body_is_refused(decorator):
    with pytest.raises(UsageError, match="only plain methods"):

        class Oracle(Agent):
            @decorator
            def answer(self) -> int: ...


def test_a_method_may_return_an_iterator_or_self():
    class Tally(Agent):
        total: int = 0

        def upto(self, end: int) -> Iterator[int]: ...

        def add(self, amount: int) -> Self: ...

    provider = ScriptedProvider(
        "def upto(self, end): yield from range(end)",
        "def add(self, amount):\n    self.total += amount\n    return self",
    )
    tally = Tally(provider=provider)
    assert [[*tally.upto(end)] for end in (2, 3, 2)] == [[0, 1], [0, 1, 2], [0, 1]]
    assert tally.add(2).add(3).total == 5


def test_a_bad_item_in_an_iterable_argument_is_a_usage_error():
    class Adder(Agent):
        def total(self, numbers: Iterable[int]) -> int: ...

    with pytest.raises(UsageError, match="valid integer"):
        Adder(provider=ScriptedProvider()).total([1, "x"])


def test_the_model_is_shown_limits_and_descriptions():
    class Clerk(Agent):
        def order(self, days: Annotated[int, pydantic.Field(description="from today")]) -> Order:
            raise NotImplementedError

    provider = ScriptedProvider(
        "def order(self, days): return {'due': date(2026, 1, days), 'lines': []}"
    )
    assert Clerk(provider=provider).order(2).due.day == 2
    prompt = provider.requests[0].user_prompt
    assert 'days: {"description": "from today"}' in prompt
    assert 'Order.count: {"exclusiveMinimum": 0}' in prompt


def test_limits_given_with_field_hold_for_the_state():
    class Purse(Agent):
        coins: int = pydantic.Field(1, ge=0)

    provider = ScriptedProvider("def spend(self, n): self.coins -= n")
    purse = Purse(provider=provider, max_attempts=1)
    with pytest.raises(UsageError, match="coins"):
        purse.coins = -1
    with pytest.raises(recurgent.RecurgentError, match="coins"):
        purse.spend(2)
    assert purse.coins == 1


def test_the_model_is_shown_the_value_of_a_class_constant():
    class Shop(Agent):
        VAT: ClassVar[float] = 0.25

    provider = ScriptedProvider("def gross(self, net): return net * (1 + self.VAT)")
    assert Shop(provider=provider).gross(4) == 5
    assert "VAT = 0.25" in provider.requests[0].user_prompt


@dataclasses.dataclass
class Span:
    days: int


@pytest.mark.parametrize(
    "copy_of_class",
    [
        "@dataclass\nclass Span:\n    days: int",
        "class Span(NamedTuple):\n    days: int",
        "Span = namedtuple('Span', 'days')",
    ],
)
def test_a_program_that_repeats_a_declared_class_returns_the_real_one(copy_of_class):
    class Calendar(Agent):
        last: Span | None = None

        def weeks(self, count: int) -> Span: ...

    code = "def weeks(self, count):\n    self.last = Span(count)\n    return Span(7 * count)"
    calendar = Calendar(provider=ScriptedProvider(f"{copy_of_class}\n{code}"))
    assert (calendar.weeks(2), calendar.last) == (Span(14), Span(2))
    assert Calendar(frozen=True).weeks(1) == Span(7)
