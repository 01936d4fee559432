"""Records behave in a program as their class says, or the call fails clearly."""

import enum
import pickle
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

import pydantic
import pytest

import recurgent
from recurgent import Agent
from recurgent.sandbox.shared.wire import Codec
from recurgent.testing import ScriptedProvider


@dataclass
class Line:
    qty: int
    price: int
    total: int = field(init=False)

    def __post_init__(self):
        if self.qty < 0:
            raise ValueError("a quantity is not negative")
        self.total = self.qty * self.price


@dataclass
class Basket:
    lines: list[Line]
    secret: str = "a"
    status: str = field(init=False)

    def __post_init__(self):
        self.secret, self.status = f"#{self.secret}", "new"
        self.sum = sum(line.total for line in self.lines)


@dataclass
class Scaled:
    value: int
    factor: InitVar[int]

    def __post_init__(self, factor):
        self.value *= factor


@pytest.mark.parametrize(
    "body",
    [
        "return Line(args[0].qty * 2, 10)",
        "import dataclasses\nreturn dataclasses.replace(args[0], qty=4)",
        "args[0].qty = 4\nreturn args[0]",
        "import copy\nnew = copy.copy(args[0])\nnew.qty = 4\nreturn new",
    ],
)
def test_a_record_that_a_program_makes_or_changes_is_built_by_its_class(run, body):
    assert vars(run(body, given := Line(2, 10))) == {"qty": 4, "price": 10, "total": 40}
    assert given == Line(2, 10)


def test_its_class_may_refuse_it(failure):
    assert "not negative" in str(failure("args[0].qty = -1", given := Line(2, 10)))
    assert "not negative" in str(failure("return Line(-args[0].qty, 1)", given))
    assert given == Line(2, 10)


def test_only_what_follows_from_a_change_is_computed_again(run):
    basket = Basket([line := Line(2, 10)])
    basket.status = "paid"
    run("args[0].lines[0].qty = 3", basket)
    assert (line.total, basket.sum, basket.secret, basket.status) == (30, 30, "#a", "paid")
    assert basket.lines[0] is line


def test_a_record_that_needs_more_than_its_fields_can_be_changed_but_not_made(run, failure):
    run("args[0].value += 1", given := Scaled(2, 3))
    assert given.value == 7
    assert "factor" in str(failure("return Scaled(args[0].value)", given))


def test_a_declared_type_does_not_initialise_a_record_again():
    class Shop(Agent):
        kept: list[Basket] = []  # noqa: RUF012

        def make(self, basket: Basket) -> list[Basket]: ...

    code = (
        "def make(self, basket):\n    self.kept += [basket, Basket([], 'b')]\n    return self.kept"
    )
    shop = Shop(provider=ScriptedProvider(code))
    shop.kept = [Basket([], "c")]
    assert [each.secret for each in shop.make(Basket([]))] == ["#c", "#a", "#b"]


def test_a_programs_own_class_is_not_initialised_again_by_the_callers(agent_with):
    code = """
        import dataclasses
        @dataclasses.dataclass
        class Basket:
            lines: list
            secret: str
            status: str = "new"
            def __post_init__(self):
                self.secret = "#" + self.secret
        def make(self, like):
            return Basket(like.lines, "b")
    """
    assert agent_with({"make": code}).make(Basket([])).secret == "#b"


def test_records_in_a_map_and_from_the_state_are_built_once(scripted):
    agent, _ = scripted(
        "def make(self, n): return Line(n, self.basket.lines[0].price), self.basket"
    )
    agent.basket = Basket([Line(1, 10)])
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            made = recurgent.map(agent.make, range(200), executor)
            assert [(line.total, b.secret) for line, b in made] == [
                (n * 10, "#a") for n in range(200)
            ]


def test_an_attribute_that_is_no_field_is_not_silently_lost(failure):
    assert "no field `note`" in str(failure("args[0].note = 1", Line(1, 1)))


@dataclass(order=True, unsafe_hash=True)
class Job:
    priority: int
    name: str = field(compare=False)


@dataclass(eq=False)
class Token:
    kind: str


def test_comparison_is_honoured(run):
    body = "return args[0] == args[1], args[1] < args[0], len({*args})"
    assert run(body, Job(1, "b"), Job(1, "a")) == (True, False, 1)
    tokens = [first := Token("x"), Token("x")]
    run("args[0].remove(args[0][1])", tokens)
    assert tokens == [first]


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "r"


class Access(enum.Flag):
    READ = 1


def test_an_enum_prints_as_it_does_on_the_host(run):
    members = Colour.RED, Access.READ
    assert run("return [f'{x} {x!s}' for x in args]", *members) == [f"{x} {x!s}" for x in members]


def with_method(family, name):
    def special(self, *_):
        return {"__len__": 0, "__hash__": 0, "__bool__": False}.get(name, "own")

    class Pair(NamedTuple):
        n: int

    if family == "enum":
        return enum.Enum("Own", {"A": 1, name: special}).A
    base = {"dataclass": Token, "tuple": Pair, "model": pydantic.create_model("M", n=int)}[family]
    kind = type(base)("Own", (base,), {name: special, "__module__": __name__})
    return kind(kind="x") if family == "dataclass" else kind(n=1)


@pytest.mark.parametrize("family", ["dataclass", "tuple", "model", "enum"])
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("__bool__", "1 if x else 0"),
        ("__len__", "not x"),
        ("__str__", "f'{x}'"),
        ("__repr__", "f'{x!r}'"),
        ("__format__", "f'{x}'"),
        ("__eq__", "x == 1"),
        ("__lt__", "x < x"),
        ("__hash__", "len({x})"),
    ],
)
def test_a_special_method_that_the_stand_in_lacks_raises(run, failure, family, name, use):
    value = with_method(family, name)
    assert f"Own has its own {name}" in str(failure(f"x = args[0]\nreturn {use}", value))
    assert run("return args[0]", value) is value or family == "tuple"


def test_a_tree_of_the_release_unpacks_to_a_class_that_has_traits():
    codec = Codec()
    codec.classes.pack(Job)
    tree = {"$": "record", "v": ["Job", "ordered", {"priority": 1, "name": "a"}]}
    assert vars(codec.unpack(tree)) == {"priority": 1, "name": "a"}
    assert type(codec.unpack(tree)) is Job


def test_a_factory_that_cannot_cross_raises_when_needed_and_is_not_lost(run, failure):
    table = defaultdict(lambda: Line(1, 1), a=1)
    body = "try: return args[0]['b']\nexcept KeyError: return 0"
    assert "factory" in str(failure(body, table))
    run("args[0]['a'] += 1", table)
    assert (table["a"], table["b"]) == (2, Line(1, 1))
    copied = pickle.loads(pickle.dumps(run("return args[0].copy()", table)))
    with pytest.raises(NotImplementedError, match="factory"):
        copied["c"]
