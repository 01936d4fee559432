"""The same calls on an agent and on its export give the same results, errors and state."""

import asyncio
import copy
import dataclasses
import datetime
import inspect
import pickle
import re
import threading
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Literal, NewType

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints
from typing_extensions import TypeAliasType, TypedDict

import recurgent
from recurgent import Agent, Refused
from recurgent.testing import ScriptedProvider


def even(n):
    if n % 2:
        raise ValueError("odd")
    return n


def at_most(limit):
    def check(n):
        assert n <= limit
        return n

    return AfterValidator(check)


class Doubled:
    def __get_pydantic_core_schema__(self, source, handler):
        return AfterValidator(lambda n: n * 2).__get_pydantic_core_schema__(source, handler)


Amount = Annotated[int, Field(gt=0)]
Twice = Annotated[int, Doubled()]
Small = NewType("Small", Annotated[int, Field(lt=5)])
Code = TypeAliasType("Code", Annotated[str, Field(pattern="^[a-z]$")])


class Line(pydantic.BaseModel):
    count: int = Field(ge=0)
    note: Annotated[str, AfterValidator(lambda text: text + "!")] = ""


@dataclasses.dataclass
class Box:
    side: Amount
    area: int = dataclasses.field(init=False, default=0)

    def __post_init__(self):
        self.area = self.side**2


class Row(TypedDict):
    n: Amount


class Bank(Agent):
    """Keeps an account."""

    balance: int = Field(10, ge=0)
    history: list[Annotated[int, Field(lt=7)]] = Field(default_factory=list)
    stamps: Annotated[int, AfterValidator(lambda n: n + 100)] = 0
    lines: list[Line] = [Line(count=2, note="a")]  # noqa: RUF012

    def withdraw(self, n: Amount) -> int: ...
    def overdraw(self, n: int) -> None: ...
    def note(self, n) -> None: ...
    def stamp(self, n: int) -> int: ...
    def both(self, n: int) -> int: ...
    def attempt(self, n: int) -> str: ...
    def take(self, n: int) -> Line: ...


BANK = {
    "withdraw": "def withdraw(self, n):\n self.history.append(n)\n self.balance -= n\n"
    " if self.balance < 0: raise Refused('no')\n return self.balance",
    "overdraw": "def overdraw(self, n):\n self.balance -= n",
    "note": "def note(self, n):\n self.history.append(n)",
    "stamp": "def stamp(self, n):\n context['stamps'] = str(n)\n return 1 // (n + 1)",
    "both": "def both(self, n):\n self.withdraw(1)\n self.stamp(n)\n return self.withdraw(n)",
    "attempt": "def attempt(self, n):\n self.history.append(0)\n try:\n  self.withdraw(n)\n"
    " except Refused:\n  return 'no'\n return 'yes'",
    "take": "def take(self, n):\n line = self.lines[0]\n line.count -= n\n return line",
}
VALUES = st.sampled_from([1, 2, 3, 6, 8, 20, 0, -1, -50, "2", "x", " A ", 2.0, 2.5, True, None])


def plain(value):
    """Text for a value that is the same for a class and for its exported copy."""
    return repr([*value] if type(value).__name__ == "ValidatorIterator" else value)


def outcome(subject, step, *values):
    """What a step gives, and what has become of its values and of the state."""
    values = copy.deepcopy(values)
    try:
        result = plain(step(subject, *values))
    except Refused:
        result = "refused"
    except Exception:
        result = "raised"
    state = subject.runtime_context if isinstance(subject, Agent) else vars(subject)
    return result, plain(values), plain(sorted(state.items()))


def exported(load, agent):
    return getattr(load(recurgent.export(agent)), agent._declaration.name or "Helper")


def test_any_sequence_of_calls_and_assignments(load):
    writer = Bank(provider=ScriptedProvider(BANK))
    for name in BANK:
        getattr(writer, name)(1)
    kind = exported(load, writer)

    def step(name):
        if name == "remember":
            return lambda bank, value: bank.remember(balance=5, history=[value]) and None
        if name in BANK:
            return lambda bank, value: getattr(bank, name)(n=value)
        return lambda bank, value: setattr(bank, name, value)

    targets = st.sampled_from([*BANK, "balance", "history", "stamps", "remember"])

    @settings(max_examples=120)
    @given(st.lists(st.tuples(targets, VALUES), min_size=2, max_size=6))
    def check(steps):
        agent, export = Bank(frozen=True), kind()
        for name, value in steps:
            if name != "note" or type(value) is int:  # A frozen agent refuses a new kind.
                assert outcome(export, step(name), value) == outcome(agent, step(name), value)

    check()
    with pytest.raises(pydantic.ValidationError, match="greater than 0"):
        kind().withdraw(-50)
    exec(recurgent.export(writer), names := {})
    for each in (kind, names["Bank"]):
        with pytest.raises(pydantic.ValidationError, match="balance"):
            each(balance=-1)
    assert (kind(balance="7").withdraw("2"), pickle.loads(pickle.dumps(kind())).balance) == (5, 10)


@pytest.mark.parametrize(
    ("annotation", "valid"),
    [
        (int, 1),
        (float, 1),
        (bool, 1),
        (Amount | None, 1),
        (pydantic.PositiveFloat, 1),
        (pydantic.StrictInt, 1),
        (pydantic.conint(ge=1, lt=4, multiple_of=2), 2),
        (Annotated[int, "a remark", object(), AfterValidator(even)], 2),
        (Annotated[int, at_most(6), at_most(2)], 2),
        (Annotated[int, AfterValidator(lambda n: n + 1), AfterValidator(lambda n: n * 3)], 2),
        (Annotated[str, BeforeValidator(str), AfterValidator(str.lower)], 2),
        (Annotated[str, StringConstraints(strip_whitespace=True, max_length=1)], "a"),
        (Annotated[str, Field(pattern=re.compile("a", re.I))], "a"),
        (Annotated[Decimal, Field(decimal_places=0, le=Decimal(3))], 1),
        (Annotated[datetime.date, Field(gt=datetime.date(1969, 1, 1))], 0),
        (Twice, 1),
        (Small, 1),
        (Code, "a"),
        (Literal[1, "x"], 1),
        (Annotated[list[Amount], Field(max_length=1)], [1]),
        (dict[str, tuple[Amount, ...]], {"n": [1]}),
        (set[Amount], [1]),
        (Iterable[Amount], [1]),
        (Line, {"count": 1}),
        (Box, {"side": 1}),
        (Row, {"n": 1}),
    ],
    ids=lambda each: re.sub(r" at 0x\w+", "", str(each))[-40:],
)
def test_a_type_checks_and_converts_wherever_it_stands(load, annotation, valid):
    class Echo(Agent):
        kept: annotation = None

        def given(self, value: annotation = None, *more: annotation, **named: annotation): ...

        def returned(self, values: list) -> annotation: ...

    provider = ScriptedProvider(
        {
            "given": "def given(self, value, *more, **named): return [value, more, named]",
            "returned": "def returned(self, values): return values[0]",
        }
    )
    steps = [
        lambda echo, value: echo.given(value),
        lambda echo, value: echo.given(valid, value, other=value),
        lambda echo, value: echo.returned([value]),
        lambda echo, value: echo.given(),
    ]
    for step in steps:
        step(Echo(provider=provider), valid)
    if "Iterable" not in str(annotation):
        steps.append(lambda echo, value: setattr(echo, "kept", value))
    agent = Echo(frozen=True)
    export = exported(load, agent)()
    scalars = [1, 2, 3, 0, -50, "2", "x", " A ", 2.5, None]
    nested = [v for n in (2, "2", 0) for v in ([n], [n, n], {"n": n}, {"n": [n]})]
    for value in [*scalars, *nested, *({"count": n, "side": n} for n in (2, "2", -1))]:
        for step in steps:
            assert outcome(export, step, value) == outcome(agent, step, value), value


@pytest.mark.parametrize(
    ("replies", "calls"),
    [
        # A failure halfway.
        (["def f(self, n):\n self.a = n\n self.b = 1 / n"], ["a.f(1)", "a.f(0)"]),
        (["def f(self, n):\n self.log.append(n)\n return 1 / n"], ["a.f(1)", "a.f(0)"]),
        (["def f(self, n):\n log = self.log\n log += [n]\n 1 / n"], ["a.f(1)", "a.f(0)"]),
        (["def f(self, n):\n heapq.heappush(self.log, n)\n 1 / n"], ["a.f(1)", "a.f(0)"]),
        (["def f(self, n):\n del self.log\n 1 / n\n self.log = []"], ["a.f(1)", "a.f(0)"]),
        (["def f(self, xs):\n xs.append(1 / xs.pop())"], ["a.f(v), v", "a.f(z), z"]),
        (
            ["def f(self, n):\n self.g()\n return 1 / n", "def g(self):\n self.log.append(1)"],
            ["a.f(1)", "a.f(0)"],
        ),
        # Changes to arguments.
        (["def f(self, xs):\n xs.sort()\n return xs"], ["a.f(v), v"]),
        (["def f(self, xs):\n xs.sort()"], ["a.f(v), v"]),
        (["def f(self, rows):\n rows[0].sort()\n return rows"], ["a.f([v, z])[1] is z, v"]),
        (["def f(self, xs):\n xs.sort()\n self.log.append(xs)\n return xs"], ["a.f(v), v"]),
        (["def f(self, xs):\n self.own = xs\n self.own.sort()\n return xs"], ["a.f(v), v"]),
        (["def f(self, xs):\n self.log.append(len(xs))\n return xs"], ["a.f(a.log) is a.log"]),
        # Values that change as they leave the sandbox.
        (["def f(self, xs): return map(str, xs)"], ["a.f(v)"]),
        (["def f(self, xs): return {'n': (x for x in xs), 'k': {1: 2}.keys()}"], ["a.f(v)"]),
        (["def f(self, xs):\n self.own = reversed(xs)"], ["a.f(v)"]),
        (["def f(self, n):\n self.log = n\n return context"], ["a.f(1), a.f(2)"]),
        # What a program leaves behind.
        (
            [
                "import decimal\ndef f(self):\n decimal.getcontext().prec = 2\n return 1",
                "def g(self, n): return Decimal(1) / n",
            ],
            ["a.f(), a.g(3)"],
        ),
        # Refusals.
        (["def f(self, n):\n if n: raise Refused('no')"], ["a.f(0)", "a.f(1)"]),
        (
            ["class Refused(Exception): pass\ndef f(self, n):\n if n: raise Refused('no')"],
            ["a.f(0)", "a.f(1)"],
        ),
        (
            ["from recurgent import Refused as No\ndef f(self, n):\n if n: raise No('no')"],
            ["a.f(0)", "a.f(1)"],
        ),
        # Several programs.
        (
            ["def f(self, x): return x", "def f(self, a, b): return a - b"],
            ["a.f(1)", "a.f(3, 1)", "a.f(x=2), a.f(3, b=2), a.f(b=1, a=5)"],
        ),
        (
            ["def f(self, xs): return sum(xs)", "def f(self, xs): return sum(xs.values())"],
            ["a.f([1])", "a.f({5: 1})", "a.f([]), a.f(xs={2: 3})"],
        ),
        (
            [
                "def f(self, rows): return sum(row['n'] for row in rows)",
                "def f(self, rows): return ''.join(row['n'] for row in rows)",
            ],
            ["a.f([{'n': 1, 'm': 'a'}])", "a.f([{'n': 'b'}])", "a.f([{'n': 2.5, 'm': []}])"],
        ),
        (
            ["def f(self, n): return n", "def f(self, n): return n * self.rate"],
            ["a.f(2)", "setattr(a, 'rate', 3), a.f(2)", "delattr(a, 'rate'), a.f(2)"],
        ),
        # Earlier calls.
        (
            ["def f(self, x): return x", "def g(self): return len(recent_calls())"],
            ["[a.f(n) for n in range(60)]", "a.g()"],
        ),
        (
            [
                "def f(self, xs):\n xs.pop()\n self.h(1 / len(xs))",
                "def h(self, n): return n",
                "def g(self): return recent_calls(), sorted(context)",
            ],
            ["a.f(v), v.clear()", "a.f(z)", "a.g()"],
        ),
        (
            ["def f(self):\n self.n = len(recent_calls())\n return self"],
            ["[a.f() is a for _ in range(40)]"],
        ),
        # Threads of the program's own.
        (
            [
                "from concurrent.futures import ThreadPoolExecutor\ndef f(self, n):\n"
                " with ThreadPoolExecutor(1) as pool: return list(pool.map(self.g, range(n)))",
                "def g(self, n):\n self.log.append(n)\n return n + 1",
            ],
            ["a.f(2)"],
        ),
    ],
)
def test_an_untyped_agent(scripted, load, replies, calls):
    def run(subject):
        def step(call):
            return lambda a, v, z: eval(call, {"a": a, "v": v, "z": z})

        return [outcome(subject, step(call), [3, 1, 2], [0]) for call in calls]

    # A failure must not use up a reply that a later method needs.
    by_method = {}
    for reply in replies:
        by_method.setdefault(re.findall(r"def (\w+)", reply)[0], []).append(reply)
    agent, _ = scripted({name: each + each[-1:] * 9 for name, each in by_method.items()})
    expected = run(agent.remember(log=[]))
    assert expected[0][0] not in ("raised", "refused")
    agent.runtime_context.clear()
    export = exported(load, agent.remember(log=[]))
    assert run(export(log=[])) == expected


def test_records_keep_their_identity_and_their_rules(load):
    class Shop(Agent):
        def grow(self, box: Box, by: int) -> None: ...
        def first(self, lines: list[Line]) -> Line: ...
        def make(self, count: int) -> Line: ...
        def shift(self, numbers: list[int]) -> None: ...
        def collect(self, n: int, into: list = []) -> int: ...  # noqa: B006

    programs = {
        "grow": "def grow(self, box, by):\n box.side += by",
        "first": "def first(self, lines): return lines[0]",
        "make": "def make(self, count):\n line = Line(1, 'a')\n line.count = count\n return line",
        "shift": "def shift(self, numbers):\n numbers.append(numbers.pop(0))",
        "collect": "def collect(self, n, into):\n into.append(n)\n self.n = len(into)\n return 1",
    }
    calls = [
        "a.grow(box := Box(2), 1), box",
        "a.first(lines := [Line(count=1, note='a')]) is lines[0], lines",
        "a.make(3)",
        "a.shift(v := [1, 2]), v",
        "a.collect(1), a.collect(2)",
        "a.shift(v := ['1', 2]), v",
        "a.shift((1, 2))",
        "a.make(-1)",
    ]

    def run(subject, names):
        return [outcome(subject, lambda a, c=c: eval(c, names | {"a": a})) for c in calls]

    expected = run(Shop(provider=ScriptedProvider(programs)), globals())
    module = load(recurgent.export(Shop()))
    assert run(module.Shop(), vars(module)) == expected
    assert [each[0] for each in expected[:2]] == [
        f"(None, {Box(3)})",
        f"(True, [{Line(count=1, note='a')!r}])",
    ]


def test_earlier_calls_have_their_converted_values(load):
    class Diary(Agent):
        def add(self, n: int, more: Iterable[int] = ()) -> float: ...
        def past(self): ...

    def run(diary):
        return diary.add("1"), diary.add(n="2", more=["3"]), diary.past()

    programs = (
        "def add(self, n, more): return n + len(more)",
        "def past(self): return recent_calls()",
    )
    expected = run(Diary(provider=ScriptedProvider(programs)))
    assert repr(run(exported(load, Diary())())) == repr(expected)


@pytest.mark.parametrize(
    "deliverable", [int, Amount, list[int], {"type": "integer", "minimum": 1}], ids=str
)
def test_a_deliverable_holds_for_results_that_leave_the_agent(scripted, load, deliverable):
    programs = {
        "outer": "def outer(self, xs):\n self.n = self.inner('x')\n return xs[0]",
        "inner": "def inner(self, x): return x",
    }
    agent, _ = scripted(programs, deliverable=deliverable)
    values = [[1], ["2"], [0], [["3"]], ["x"]]
    steps = [(lambda a, v: a.runtime_context.clear() or a.outer(v), value) for value in values]
    expected = [outcome(agent, *step) for step in steps]
    export = exported(load, agent)()
    assert [outcome(export, *step) for step in steps] == expected
    assert 0 < sum(each[0] == "raised" for each in expected) < len(values)


class Meter(Agent):
    total: int = 0

    async def add(self, n: Amount) -> int: ...

    def twice(self, n: int) -> int: ...

    def root(self, n: int) -> int:
        """
        >>> root(-1)
        Traceback (most recent call last):
        ValueError: negative
        """

    def move(self, other: "Meter", n: int) -> None: ...


@pytest.fixture
def meter(load):
    programs = {
        "add": "def add(self, n):\n self.total += n\n return self.total",
        "twice": "async def twice(self, n):\n self.add(n)\n return self.add(n)",
        "root": "def root(self, n):\n if n < 0: raise ValueError('negative')\n return n",
        "move": "def move(self, other, n):\n other.total += n\n self.total -= n\n"
        " if n > 5: raise Refused('much')",
    }
    agent = Meter(provider=ScriptedProvider(programs))
    assert (agent.twice(1), agent.root(1), agent.move(Meter(), 1)) == (2, 1, None)
    return exported(load, agent)


def test_an_async_method_is_awaited_by_callers_and_called_by_programs(meter):
    async def main(subject):
        with pytest.raises(ValueError, match="greater than 0"):
            await subject.add(0)
        return await subject.add("2"), subject.twice(3)

    assert inspect.iscoroutinefunction(meter.add)
    assert asyncio.run(main(meter())) == (2, 8)


@pytest.mark.parametrize("caught", [Refused, ValueError])
def test_an_exception_that_an_example_expects_is_a_refusal(meter, caught):
    with pytest.raises(caught, match="negative"):
        meter().root(-1)


def test_a_refusal_in_one_thread_undoes_nothing_of_another(meter):
    def work(this, that):
        for n in [1, 9] * 150:
            outcome(this, lambda _, n=n: this.move(that, n))

    a, b = meter(), meter()
    threads = [threading.Thread(target=work, args=pair) for pair in [(a, b), (b, a), (a, b)]]
    [*map(threading.Thread.start, threads)], [*map(threading.Thread.join, threads)]
    assert (a.total, b.total) == (-150, 150)


def test_an_export_needs_neither_recurgent_nor_unused_helpers(run_export):
    class Slugs(Agent):
        def slug(self, title: str) -> str: ...

    code = (
        "def slug(self, title):\n words = []\n for word in title.split(): words.append(word)\n"
        " if not words: raise Refused('empty')\n return '-'.join(words)"
    )
    agent = Slugs(provider=ScriptedProvider(code))
    agent.slug("a")
    source = recurgent.export(agent)
    script = (
        "sys.modules['pydantic'] = None\ntry: Slugs().slug('')\n"
        "except Refused: print(Slugs().slug('a b'))"
    )
    assert run_export(source, script) == "a-b"
    assert "_snapshot" not in source
