"""An export has its class's own code: constructors, bases, defaults, constants and tools."""

import os
import runpy
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import pydantic
import pytest

import recurgent
from recurgent import Agent, UsageError
from recurgent.testing import ScriptedProvider

FEE = "def fee(self, n): return n * getattr(self, 'rate', 0)"


class Till(Agent):
    rate: int = 0
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)

    def __init__(self, rate=2, **settings):
        super().__init__(**settings)
        self.rate = rate

    def fee(self, n: int) -> int: ...

    def discount(self):
        return 10

    @property
    def title(self):
        return "till"


class Sale(Till):
    def __init__(self, town, **settings):
        super().__init__(**settings)
        self.town = town

    def discount(self):
        return super().discount() / 2 + Till.discount(self)

    @property
    def title(self):
        return f"{super().title} in {self.town}"


def test_constructors_and_bases_do_what_they_did(run_export):
    sale = Sale("Ayr", provider=ScriptedProvider(FEE))
    assert (sale.fee(2), sale.discount(), sale.title) == (4, 15, "till in Ayr")
    script = (
        "s = Sale('Uig'); print(s.fee(2), s.discount(), s.title, Sale(town='', rate='3').fee(2), "
        "Sale('', note=1).note, s.id != Sale('').id)"
    )
    assert run_export(recurgent.export(sale), script) == "4 15.0 till in Uig 6 1 True"


def test_the_command_says_when_it_cannot_make_the_class(load, command):
    load("import recurgent\nclass A(recurgent.Agent):\n def __init__(self, x): pass", "needy")
    with pytest.raises(UsageError, match=r"recurgent\.export\(\)"):
        command("needy:A")


def test_state_that_programs_read_is_written_out_or_required(load):
    class Shop(Agent):
        def fee(self, n: int) -> int: ...

    code = "def fee(self, n): return n * self.rate + len(self.table) + len(self.rows['x'])"
    shop = Shop(provider=ScriptedProvider(code))
    shop.remember(rate=3, table=[float("inf")] * 5000, rows=defaultdict(list), customer="Acme")
    assert shop.fee(2) == 5006
    assert "Acme" not in (source := recurgent.export(shop))
    assert load(source).Shop().fee(2) == 5006
    with pytest.raises(TypeError, match="table"):
        load(recurgent.export(shop.remember(table=object()))).Shop()


def test_a_secret_default_must_be_passed(load, command, monkeypatch):
    monkeypatch.setenv("DOOR", "hunter2-hunter2")

    class Door(Agent):
        def size(self, password: str = os.environ["DOOR"]) -> int: ...

    door = Door(provider=ScriptedProvider("def size(self, password): return len(password)"))
    door.size()
    for source in (recurgent.export(door), command("Door")):
        assert "hunter2" not in source
        assert load(source).Door().size("abc") == 3
        with pytest.raises(TypeError, match="Pass `password`"):
            load(source).Door().size()


def rate_of(town):
    return len(town)


def test_a_function_from_the_tools_grant_is_copied(scripted, run_export):
    agent, _ = scripted("def fee(self, town): return rate_of(town) * 2", tools=[rate_of])
    agent.fee("Ayr")
    assert run_export(recurgent.export(agent), "print(Helper().fee('Oban'))") == "8"


def test_a_method_may_have_the_name_of_a_type(run_export):
    class Shelf(Agent):
        def list(self, n: int) -> "list[int]": ...
        def size(self, items: "list[int]") -> int: ...

    provider = ScriptedProvider("def list(self, n): return [n]", "def size(self, x): return sum(x)")
    shelf = Shelf(provider=provider)
    shelf.size(shelf.list(1))
    assert run_export(recurgent.export(shelf), "print(Shelf().size(['2', 3]))") == "5"


LIMITS = """
from __future__ import annotations
from dataclasses import dataclass
from typing import Annotated
from pydantic import AfterValidator, BaseModel

MOST = {most}

def check(n):
    assert n <= MOST
    return n

Size = Annotated[int, AfterValidator(check)]

@dataclass
class Tree:
    size: Size
    rest: list[Tree]
"""


def test_annotations_that_are_text_keep_their_limits(load):
    declaration = "import recurgent\nclass A(recurgent.Agent):\n def f(self, t: Tree) -> int: ..."
    kind = load(LIMITS.format(most=3) + declaration).A
    kind(provider=ScriptedProvider("def f(self, t): return t.size")).f({"size": 1, "rest": []})
    Path("out.py").write_text(recurgent.export(kind()))
    export = runpy.run_path("out.py")["A"]()
    assert export.f({"size": "3", "rest": []}) == 3
    with pytest.raises(ValueError, match=r"rest\.0\.size"):
        export.f({"size": 1, "rest": [{"size": 4, "rest": []}]})


def test_two_limits_of_one_name_are_never_mixed_up(load):
    small, large = (load(LIMITS.format(most=most)).Size for most in (3, 9))

    class Pair(Agent):
        def add(self, a: small, b: large) -> int: ...

    with pytest.raises(UsageError, match="two different things named `MOST`"):
        recurgent.export(Pair())


def test_a_class_without_source_keeps_its_limits_or_is_refused(load):
    def declaring(kind):
        class Scale(Agent):
            def weigh(self, parcel: kind) -> int: ...

        return Scale(provider=ScriptedProvider("def weigh(self, parcel): return parcel.grams"))

    scale = declaring(pydantic.create_model("Parcel", grams=(int, pydantic.Field(5, gt=0))))
    scale.weigh({})
    export = load(recurgent.export(scale)).Scale()
    assert export.weigh({}) == 5
    with pytest.raises(ValueError, match="greater than 0"):
        export.weigh({"grams": 0})
    with pytest.raises(UsageError, match="source is not to be found"):
        recurgent.export(declaring(Annotated[int, pydantic.AfterValidator(eval("lambda n: n"))]))


def test_a_real_method_catches_the_errors_that_it_caught(load):
    class Counter(Agent):
        def share(self, n: int) -> int: ...

        def safely(self, n):
            try:
                return self.share(n)
            except UsageError:
                return "bad argument"
            except recurgent.RecurgentError as error:
                return error.error_type

    counter = Counter(provider=ScriptedProvider({"share": "def share(self, n): return 6 / n"}))
    expected = [3, "bad argument", "execution", "contract_violation"]
    assert [*map(counter.safely, [2, "x", 0, 4])] == expected
    assert [*map(load(recurgent.export(counter)).Counter().safely, [2, "x", 0, 4])] == expected


def test_the_callers_names_win_over_those_of_recurgent_and_its_helpers(load, run_export):
    code = """
import abc, dataclasses, recurgent
from typing import Iterable

SETTINGS = {"rate": 2}

@dataclasses.dataclass
class Budget:
    cents: int

class Plans(recurgent.Agent):
    def size(self, budgets: Iterable[Budget]) -> int: ...

    def rate(self):
        return SETTINGS["rate"], abc.ABC.__name__
"""
    plans = load(code).Plans(provider=ScriptedProvider("def size(self, xs): return len(xs)"))
    plans.size([])
    script = "print(Plans().size([{'cents': 1}]), *Plans().rate())"
    assert run_export(recurgent.export(plans), script) == "1 2 ABC"


@recurgent.read_only
def marked_rate():
    return 3


def plain_fee():
    return 1


class ReadingTill(Agent):
    @recurgent.read_only
    def tax(self, amount):
        return amount // 10


def test_read_only_functions_and_methods_are_exported(tmp_path):
    program = "def total(self, n):\n    return self.tax(n) * marked_rate() + plain_fee()"
    tools = [marked_rate, recurgent.read_only(plain_fee)]
    agent = ReadingTill(provider=ScriptedProvider(program), tools=tools)
    assert agent.total(50) == 16
    (file := tmp_path / "till.py").write_text(recurgent.export(agent))
    assert runpy.run_path(str(file))["ReadingTill"]().total(50) == 16
