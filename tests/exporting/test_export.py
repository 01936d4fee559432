import abc
import ast
import asyncio
import dataclasses
import datetime
import enum
import subprocess
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Generic, NewType, Self, TypeVar

import pytest

import recurgent
from recurgent import Agent
from recurgent.testing import ScriptedProvider

RATE = Decimal("0.5")
T = TypeVar("T")
Sku = NewType("Sku", int)


class Kind(enum.Enum):
    FOOD = "food"


@dataclasses.dataclass
class Item:
    kind: Kind
    price: Decimal

    def label(self):
        return self.kind.value


class Till(Agent):
    """Rings up sales."""

    sold: int = 0

    def ring(self, price: Decimal, kind: Kind = Kind.FOOD) -> Item:
        """One item, less the discount."""

    def name(self, text: str) -> str:
        """
        >>> name("a")
        'A'
        """

    def discount(self):
        return self._rate()

    def _rate(self):
        return RATE


def test_the_calculator_exports_as_a_clean_class(run_export, scripted):
    calc, _ = scripted(
        "def add(self, x):\n    # running total\n    self.memory += x\n    return self.memory",
        "import math\n\ndef sqrt(self, x):\n    return math.sqrt(x)",
        role="calculator",
    )
    calc.remember(memory=5).add(3)
    calc.sqrt(4)
    source = recurgent.export(calc)
    assert [type(node) for node in ast.parse(source).body] == [ast.Expr, ast.Import, ast.ClassDef]
    assert "# running total" in source
    script = "c = Calculator(); print(c.add(1), c.sqrt(144), Calculator(memory=0).add(1))"
    assert run_export(source, script) == "9 12.0 1"


@pytest.mark.parametrize(
    ("replies", "calls"),
    [
        (["context['n'] = context.get('n', 0) + args[0]\nresult = self.n"], "a.add(1), a.add(2)"),
        (["def f(self, x): return x", "def f(self, x, y): return x * y"], "a.f(2), a.f(2, 3)"),
        (
            [f"def helper(x): return x + {n}\ndef m{n}(self, x): return helper(x)" for n in (1, 2)],
            "a.m1(0), a.m2(0)",
        ),
        (
            [f"def _h(self): return {n}\ndef m{n}(self): return self._h()" for n in (1, 2)],
            "a.m1(), a.m2()",
        ),
        (
            [
                "import datetime\ndef f(self): return datetime.date.min.year",
                "from datetime import datetime\ndef g(self): return datetime.max.year",
            ],
            "a.f(), a.g()",
        ),
        (["seen = []\ndef f(self, x):\n  seen.append(x)\n  return seen"], "a.f(1), a.f(2)"),
        (["n = 0\ndef f(self):\n  global n\n  n += 1\n  return n"], "a.f(), a.f()"),
        (["ids = itertools.count()\ndef f(self): return next(ids)"], "a.f(), a.f()"),
        (["async def f(self, x):\n  await asyncio.sleep(0)\n  return x"], "a.f(1)"),
        (["def f(self, n): yield from range(n)"], "a.f(3)"),
        (["def fact(n): return n * fact(n - 1) if n else 1"], "a.fact(5)"),
        (["def fact(self, n): return n * fact(self, n - 1) if n else 1"], "a.fact(5)"),
        (["def sum(self, xs): return sum(xs)"], "a.sum([1, 2])"),
        (['def f(self):\n    return """a\n  b"""'], "a.f()"),
        (["def f(self): return self.g() + 1", "def g(self): return 1"], "a.f()"),
        (["def f(self, x): return x", "def h(self): return recent_calls()"], "a.f(1), a.h()"),
        (
            ["def f(self):\n  try: raise Refused('no')\n  except Refused as e: return str(e)"],
            "a.f()",
        ),
    ],
)
def test_an_export_does_what_the_agent_did(run_export, scripted, replies, calls):
    agent, _ = scripted(replies)
    expected = repr(eval(calls, {"a": agent}))
    agent.runtime_context.clear()
    assert run_export(recurgent.export(agent), f"a = Helper(); print(repr(({calls})))") == expected


def test_a_typed_export_carries_its_types_real_methods_and_examples(run_export):
    ring = (
        "def ring(self, p, k):\n self.sold += 1\n return {'kind': k, 'price': p * self.discount()}"
    )
    till = Till(provider=ScriptedProvider(ring, "def name(self, text): return text.upper()"))
    till.ring(1)
    till.name("x")
    source = recurgent.export(till)
    assert '    def name(self, text: str) -> str:\n        """>>> name("a")' in source
    script = "t = Till(); item = t.ring('3'); print(item.price, item.label(), t.sold, t.name('b'))"
    assert run_export(source, script) == "1.5 food 1 B"


def test_a_role_stays_text_and_a_pinned_program_is_left_out(run_export, scripted, capsys):
    role = '3 """\nprint("out") \\'
    agent, _ = scripted("def f(self, x): return 1", role=role)
    agent.f(1)
    assert run_export(recurgent.export(agent), "print(hasattr(Role3, 'f'))") == "False"
    assert "left out" in capsys.readouterr().err


def test_the_class_does_not_hide_an_import_of_the_same_name(run_export, scripted):
    code = (
        "from collections import Counter\ndef top(self, text): return max(Counter(text).values())"
    )
    counter, _ = scripted(code, role="counter")
    counter.top("aab")
    assert run_export(recurgent.export(counter), "print(Counter().top('ccc'))") == "3"


def test_an_exported_remember_returns_the_object(run_export, scripted):
    helper, _ = scripted("def keep(self, x): return self.remember(kept=x).kept")
    helper.keep(1)
    assert run_export(recurgent.export(helper), "print(Helper().keep(2))") == "2"


def test_an_export_keeps_async_special_methods_and_type_variables(run_export):
    class Stock(Agent, abc.ABC, Generic[T]):
        async def pair(self, sku: Sku, label: T) -> tuple[Sku, T]: ...

        def __len__(self):
            return len(self.runtime_context)

    stock = Stock(provider=ScriptedProvider("def pair(self, sku, label): return sku, label"))
    asyncio.run(stock.pair(1, "a"))
    script = "import asyncio; print(asyncio.run(Stock().pair('2', 'b')), len(Stock(a=1)))"
    assert run_export(recurgent.export(stock), script) == "(2, 'b') 1"


@pytest.mark.parametrize(
    "code",
    [
        "import datetime\ndef due(self, at): return at + self.grace + datetime.timedelta(1)",
        "from datetime import datetime, timedelta\n"
        "def due(self, at): return datetime.combine(at + self.grace + timedelta(1), at.time())",
    ],
)
def test_an_export_tells_the_datetime_class_from_its_module(run_export, code):
    class Diary(Agent):
        grace: datetime.timedelta = datetime.timedelta(days=1)

        def due(self, at: datetime.datetime) -> datetime.datetime: ...

    diary = Diary(provider=ScriptedProvider(code))
    diary.due("2020-01-01T00:00")
    script = "print(Diary().due('2021-01-01T09:00'))"
    assert run_export(recurgent.export(diary), script) == "2021-01-03 09:00:00"


def test_an_export_keeps_enums_in_collections_flags_iterators_and_self(run_export):
    class Access(enum.Flag):
        READ = 1
        WRITE = 2

    class Door(Agent):
        kinds: list[Kind] = [Kind.FOOD]  # noqa: RUF012

        def allow(self, access: Access = Access.READ | Access.WRITE) -> Self: ...

        def upto(self, end: int) -> Iterator[int]: ...

    provider = ScriptedProvider(
        "def allow(self, access): return self.remember(level=access.value)",
        "def upto(self, end): yield from range(end)",
    )
    door = Door(provider=provider)
    door.allow().upto(1)
    script = "door = Door().allow(); print(door.level, door.kinds[0].value, *door.upto(2))"
    assert run_export(recurgent.export(door), script) == "3 food 0 1"


@dataclasses.dataclass
class Node:
    children: list["Node"]


def test_a_recursive_class_is_exported_from_the_store(run_export):
    class Forest(Agent):
        def width(self, node: Node) -> int: ...

    provider = ScriptedProvider("def width(self, node): return len(node.children)")
    Forest(provider=provider).width(Node([]))
    command = [sys.executable, "-c", "from recurgent.cli import main; main()", "export", "Forest"]
    source = subprocess.check_output(command, text=True)
    assert run_export(source, "print(Forest().width(Node([Node([])])))") == "1"


def test_a_programs_names_do_not_hide_the_callers(run_export):
    code = "# Per item.\nRATE = 3\ndef fee(self, n): return n * RATE"
    till = Till(provider=ScriptedProvider(code))
    till.fee(1)
    assert run_export(recurgent.export(till), "print(Till().fee(2), Till().discount())") == "6 0.5"


def test_imports_are_merged_and_a_helper_keeps_its_comment(scripted):
    agent, _ = scripted(
        "from math import floor\n# Halves go down.\ndef near(x): return floor(x)\n"
        "def down(self, x): return near(x)",
        "from math import ceil\ndef up(self, x): return ceil(x)",
    )
    agent.down(1.5), agent.up(1.5)
    source = recurgent.export(agent)
    assert "from math import ceil, floor\n" in source
    assert "# Halves go down.\ndef near" in source


def test_a_declared_async_method_awaits_an_async_program(run_export):
    class Clock(Agent):
        async def tick(self, n: int) -> int: ...

        def twin(self, other: "Clock") -> "Clock": ...

    provider = ScriptedProvider(
        "async def tick(self, n): return n + 1", "def twin(self, other): return other"
    )
    clock = Clock(provider=provider)
    asyncio.run(clock.tick(1))
    clock.twin(clock)
    script = "import asyncio; print(asyncio.run(Clock().twin(Clock()).tick(2)))"
    assert run_export(recurgent.export(clock), script) == "3"
