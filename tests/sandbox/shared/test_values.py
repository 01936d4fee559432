import copy
import datetime as dt
import enum
import pickle
from collections import namedtuple
from dataclasses import dataclass, field, make_dataclass
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pydantic
import pytest

from recurgent import RecurgentError


class Colour(enum.Enum):
    RED = "r"
    GREEN = "g"


class Level(enum.IntEnum):
    LOW = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclass(frozen=True, order=True)
class Point:
    x: int
    y: int = 0


@dataclass(slots=True)
class Order:
    place: Point
    price: Decimal = Decimal("1.10")
    colour: Colour = Colour.RED
    origin: Point = Point(0, 0)
    tags: list[str] = field(default_factory=list)
    code: str = field(default_factory=lambda: "made by the host")


@dataclass
class Node:
    value: int
    children: list["Node"] = field(default_factory=list)


@dataclass
class Doubled:
    number: int

    def __post_init__(self):
        self.number *= 2


class User(pydantic.BaseModel):
    full_name: str = pydantic.Field(alias="fullName")
    home: Point | None = None


class Open(pydantic.BaseModel, extra="allow"):
    name: str


class Span(NamedTuple):
    start: int
    end: int = 9


VALUES = {
    "frozen dataclass": Point(1, 2),
    "nested dataclass with slots": Order(Point(1), tags=["a"]),
    "recursive dataclass": Node(1, [Node(2, [Node(3)])]),
    "dataclass with __post_init__": Doubled(2),
    "model with an alias": User(fullName="Ada", home=Point(1)),
    "model with extra fields": Open(name="a", age=3),
    "root model": pydantic.RootModel[list[int]]([1]),
    "enums": [Colour.GREEN, Level.LOW],
    "flags": [Access.READ | Access.WRITE, Access(0)],
    "named tuple": Span(1),
    "named tuple with renamed fields": namedtuple("Row", ["id", "class"], rename=True)(1, 2),
    "zoned time": dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    "decimal": Decimal("1.10"),
    "large integer": -(2**3000),
    "sets": [{1, 2}, frozenset({Point(1)})],
    "keys that are not strings": {1: "a", (1, 2): "b", None: "c", Colour.RED: "d", Point(1): "e"},
}


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_a_value_survives_as_argument_result_and_state(agent_with, value):
    agent = agent_with(
        {"swap": "def swap(self, new):\n    old, self.kept = self.kept, new\n    return [old, new]"}
    )
    agent.kept = value
    for copied in [*agent.swap(value), agent.kept]:
        assert (type(copied), repr(copied), copied) == (type(value), repr(value), value)


@pytest.mark.parametrize("how", ["copy.copy", "copy.deepcopy", "dataclasses.replace"])
def test_a_programs_copy_of_a_record_is_of_the_callers_class(run, how):
    order = Order(Point(1))
    body = f"import copy, dataclasses\nnew = {how}(args[0])\nreturn new, new == args[0], Order"
    assert run(body, order) == (order, True, Order)


def test_an_integer_too_long_to_print_crosses(run):
    assert run("return args[0] + 1", 10**5000) == 10**5000 + 1


def test_a_program_builds_the_callers_classes_with_their_defaults(run):
    assert run("return Order(Point(args[0].place.x + 1))", Order(Point(1))) == Order(Point(2))


def test_a_program_builds_a_model_by_field_names(run):
    made = run("return User(full_name=args[0].full_name.upper())", User(fullName="Ada"))
    assert made == User(fullName="ADA")


def test_a_program_reads_and_changes_a_models_extra_fields(run):
    assert run("args[0].age += 1\nreturn args[0]", Open(name="a", age=3)) == Open(name="a", age=4)


def test_a_class_that_a_program_repeats_is_still_the_callers(agent_with):
    code = """
        from dataclasses import dataclass
        @dataclass
        class Point:
            x: int
            y: int
        def flip(self, point):
            return Point(point.y, point.x), isinstance(point, Point)
    """
    assert agent_with({"flip": code}).flip(Point(1, 2)) == (Point(2, 1), True)


def test_stand_ins_sort_compare_and_combine(run):
    body = "return sorted(args[0]), args[1] is Colour.RED, args[2] | Access.WRITE, args[3].end"
    result = run(body, [Point(2), Point(1)], Colour.RED, Access.READ, Span(1))
    assert result == ([Point(1), Point(2)], True, Access.READ | Access.WRITE, 9)


def test_a_record_changed_in_place_is_changed_in_the_state(agent_with):
    agent = agent_with({"tag": "def tag(self, name):\n    self.order.tags.append(name)"})
    agent.order = Order(Point(1))
    agent.tag("new")
    assert agent.order == Order(Point(1), tags=["new"])


@pytest.mark.parametrize("fields", [["x", "y"], ["x"], ["label"]])
def test_two_classes_of_one_name_stay_apart(run, fields):
    other = make_dataclass("Point", fields)(*range(len(fields)))
    assert run("return args[1], args[0]", Point(1), other) == (other, Point(1))


OWN_CLASSES = """
    import enum
    from dataclasses import dataclass
    from typing import NamedTuple

    class Kind(enum.Enum):
        BOOK = 1

    class Size(NamedTuple):
        width: int

    @dataclass
    class Item:
        name: str
        kind: Kind
        size: Size

        def shout(self):
            return self.name.upper()

    def add(self, name):
        self.stock = [*self.stock, Item(name, Kind.BOOK, Size(2))]
        return [item.shout() for item in self.stock if item.kind is Kind.BOOK]
"""


def test_a_program_finds_its_own_classes_in_the_state_again(agent_with):
    agent = agent_with({"add": OWN_CLASSES}).remember(stock=[])
    assert [agent.add("a"), agent.add("b"), agent.add("c")][-1] == ["A", "B", "C"]
    assert len({type(item) for item in agent.stock}) == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_an_agent_that_holds_a_programs_classes_can_be_copied(agent_with, clone):
    agent = agent_with({"add": OWN_CLASSES}).remember(stock=[])
    agent.add("a")
    (item,) = clone(agent).stock
    assert (item.name, item.kind.name, item.size.width) == ("a", "BOOK", 2)
    assert item == agent.stock[0]
    assert item is not agent.stock[0]


def test_views_iterators_and_library_tuples_return_as_plain_data(run):
    body = "return {1: 2}.keys(), (n for n in [1]), args[0].isocalendar()"
    assert run(body, dt.date(2024, 1, 1)) == ([1], [1], (2024, 1, 1))


def test_an_open_file_is_refused_by_name_before_any_request(scripted, tmp_path):
    agent, provider = scripted()
    with open(tmp_path / "a", "w") as file, pytest.raises(RecurgentError, match="source") as caught:
        agent.load(source=file)
    assert (caught.value.error_type, provider.requests) == ("usage", [])


def test_a_result_that_cannot_cross_is_named(failure):
    assert "type function cannot cross" in str(failure("return lambda: 1"))


def test_a_defaultdict_keeps_a_factory_that_gives_a_constant(agent_with):
    code = """
        def count(self, word):
            if not hasattr(self, "seen"):
                self.seen = collections.defaultdict(lambda: {"times": 0})
            self.seen[word]["times"] += 1
    """
    agent = agent_with({"count": code})
    for word in "aba":
        agent.count(word)
    assert agent.seen == {"a": {"times": 2}, "b": {"times": 1}}
    assert agent.seen["c"] == {"times": 0}


@pytest.mark.parametrize("endless", ["count()", "cycle('ab')"])
def test_an_endless_iterator_is_refused_at_once(failure, endless):
    error = failure(f"import itertools\nreturn itertools.{endless}")
    assert error.error_type == "execution" and endless.partition("(")[0] in str(error)
