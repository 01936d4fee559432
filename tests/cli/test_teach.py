import dataclasses
import datetime as dt
import enum
import importlib
import json
import re
import sys
import typing
from collections import Counter
from decimal import Decimal
from pathlib import Path

import jsonschema
import pydantic
import pytest
from typer.testing import CliRunner

import recurgent
from recurgent import RecurgentError, UsageError
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider

SCHEMA = json.loads((Path(__file__).parents[2] / "contracts/log-entry.schema.json").read_text())
KEY = "sk-ant-api03-" + "aB3" * 12
ECHO = "def echo(self, x):\n    return 0 if x is None else 1"
SHOP = '''
import enum
from datetime import date
from decimal import Decimal
from typing import Literal
import pydantic
from recurgent import Agent, judge

class Country(str, enum.Enum):
    US = "us"
    DE = "de"

class Address(pydantic.BaseModel):
    street: str
    country: Country = Country.US

    @pydantic.field_validator("street")
    @classmethod
    def not_empty(cls, street):
        assert street, "it is empty"
        return street

class Shop(Agent):
    """A shop."""

    RATE = 2
    discount: Decimal = Decimal(0)

    def tax(
        self, net: Decimal, country: Country = Country.US, *, on: date | None = None
    ) -> Decimal:
        """The tax."""

    def address(self, text: str) -> Address:
        """The address."""

    def country(self, of: Country) -> Country | None:
        """The neighbour."""

    def total(self, prices: list[int]) -> int:
        """The sum."""

    def label(self, text: str) -> str:
        """A label."""

    def size(self, count: int) -> list[Literal["s", "m"]]:
        """The sizes."""

    def price(self, net: int) -> Decimal:
        """The price."""

    @judge
    def is_nice(self, text: str) -> bool:
        """Whether it is nice."""
'''
PROGRAMS = {
    "tax": "def tax(self, net, country, *, on):\n    return net / 10 if on or country else net",
    "address": "def address(self, text):\n    return Address(street=text)",
    "country": "def country(self, of):\n    return of",
    "total": "def total(self, prices):\n    return sum(prices)",
    "label": "def label(self, text):\n    return text",
    "size": "def size(self, count):\n    return ['s'] * count",
    "price": "def price(self, net):\n    return net * self.RATE - self.discount",
}


class Color(enum.Enum):
    RED = 1
    BLUE = 2


class Point(typing.NamedTuple):
    x: int
    y: int


@dataclasses.dataclass
class Card:
    holder: str
    number: str = dataclasses.field(repr=False)


class Login(pydantic.BaseModel):
    user: str
    password: str


Many = enum.Enum("Many", [f"M{n}" for n in range(300)])
Keys = enum.Enum("Keys", {"NONE": "", "DB_PASSWORD": "hunter2hunter2"})


@pytest.fixture
def store():
    Path("recurgent.toml").write_text('store = "programs"\n')
    return Path("programs").absolute()


@pytest.fixture
def shop(store, monkeypatch):
    """A module of the project, and an agent whose model knows each of its methods."""
    Path("shop.py").write_text(SHOP)
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("shop")
    yield module, module.Shop(provider=ScriptedProvider(PROGRAMS))
    del sys.modules["shop"]


@pytest.fixture
def teach(log_lines):
    """Teach the last logged call, and give the output."""

    def run(value, *options, at=-1):
        line = log_lines()[at]
        jsonschema.validate(line, SCHEMA)
        return command("teach", line["call_id"][:8], "--returns", value, *options)

    return run


@pytest.fixture
def make_old(home, log_lines):
    """Turn the log's lines into those of Recurgent 0.1, and give the option that reads them."""

    def rewrite():
        lines = [
            {k: v for k, v in it.items() if k not in ("exact", "project")} for it in log_lines()
        ]
        (home / "recurgent.jsonl").write_text("".join(f"{json.dumps(it)}\n" for it in lines))
        return "--all-projects"

    return rewrite


def command(*words):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def examples(store):
    return [path.read_text().partition("\n")[2] for path in sorted(store.glob("*/*/*.example"))]


def refused(cause):
    return pytest.raises(UsageError, match=re.escape(cause))


def test_a_wrong_answer_is_taught_and_the_next_call_repairs_the_program(scripted, teach, store):
    agent, _ = scripted("def half(self, n): return n // 2", "def half(self, n): return n / 2")
    assert agent.half(3) == 1
    output = teach("1.5")
    [file] = store.glob("helper/half.examples/*.example")
    assert output == (
        f">>> half(3)\n1.5\n\nThe example is in {file}\n"
        "Next, call the method. A program that fails the example is then repaired.\n"
    )
    assert agent.half(5) == 2.5


def test_another_answer_replaces_the_first(scripted, teach, store):
    scripted(ECHO)[0].echo(1)
    teach("2")
    assert "programs restore" not in teach("2")
    assert "programs restore" in teach("-3")
    assert examples(store) == [">>> echo(1)\n-3\n"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("datetime.date(2024, 2, 29)", "'datetime.date(2024, 2, 29)'"),
        ("a... (9 characters) [redacted]", "'a... (9 characters) [redacted]'"),
        ({"$": "date", "v": [1.0, None]}, "{'$': 'date', 'v': [1.0, None]}"),
        (["Color.RED", dt.date(2024, 2, 29)], "['Color.RED', date(2024, 2, 29)]"),
        ({1: (Decimal("1.10"),), "2": {b"a"}}, "{1: (Decimal('1.10'),), '2': {b'a'}}"),
        ([float("nan"), -float("inf"), "NaN"], "[float('nan'), float('-inf'), 'NaN']"),
        (Counter("aa"), "Counter({'a': 2})"),
        (Point(1, 2), "Point(x=1, y=2)"),
        ([Many.M7, Many.M9], "[Many.M7, Many.M9]"),
        (
            dt.datetime(2024, 12, 11, 12, 30, 15, 123456, dt.timezone(dt.timedelta(hours=-5))),
            "datetime(2024, 12, 11, 12, 30, 15, 123456, tzinfo=timezone(timedelta(hours=-5)))",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_arguments_are_taught_exactly(scripted, teach, store, log_lines, value, text):
    agent, _ = scripted(ECHO)
    agent.echo(x=value)
    teach("1")
    [taught] = examples(store)
    assert taught.endswith(f">>> echo(x={text})\n1\n")
    assert len(json.dumps(log_lines()[-1]["exact"], allow_nan=False)) < 300
    assert "1 example" in command("programs", "check")


def test_plain_arguments_add_one_word_to_the_line(scripted, log_lines):
    scripted(ECHO)[0].echo({"a": [1, "two", 3.0, None, True]})
    assert log_lines()[-1]["exact"] is True


def test_arguments_are_taught_as_they_were_before_the_program_changed_them(scripted, teach, store):
    agent, _ = scripted("def push(self, stack):\n    stack.append(1)")
    for stack in ([(0,)], [(2,)]):
        agent.push(stack)
        teach("None")
    assert examples(store) == [">>> push([(0,)])\nNone\n", ">>> push([(2,)])\nNone\n"]


@pytest.mark.parametrize(
    ("value", "cause", "kept_out"),
    [
        ("a" * 2000 + "end", "were cut", "aend"),
        ((*range(20), 98765), "were cut", "98765"),
        ({dt.date(2024, 1, n): n for n in range(1, 22)}, "were cut", "01-21"),
        (Path("a" * 99 + "middle" + "z" * 99), "were cut", "middle"),
        (10**150 + 98765, "were cut", "98765"),
        ((KEY,), "was masked", KEY),
        ({KEY: 1}, "was masked", KEY),
        (Path(KEY), "was masked", KEY),
        (Login(user="ann", password="hunter2hunter2"), "was masked", "hunter2"),
        (Keys.NONE, "was masked", "hunter2"),
        (Card("Ann", "four two"), "repr=False", "four two"),
        (Login, "cannot hold", '"class"'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_the_log_keeps_out_stays_out(
    scripted, teach, store, log_lines, value, cause, kept_out
):
    scripted(ECHO)[0].echo(value)
    assert kept_out not in json.dumps(log_lines())
    with refused(cause) as error:
        teach("1")
    assert "recurgent.teach(agent.echo" in str(error.value)
    assert examples(store) == []


def test_an_argument_is_masked_by_the_name_of_its_parameter(scripted, teach, store, log_lines):
    agent, _ = scripted("def enter(self, day, password):\n    return bool(day and password)")
    agent.enter(dt.date(2024, 1, 1), "open sesame")
    assert "sesame" not in json.dumps(log_lines())
    with refused("was masked"):
        teach("true")


def test_too_many_arguments_are_cut(scripted, teach, store):
    scripted("def total(self, *numbers): return sum(numbers)")[0].total(*range(21))
    with refused("were cut"):
        teach("1")


@pytest.mark.parametrize(
    ("word", "text"),
    [
        *(("1.10", "'1.10'"), ("(1.10)", "1.1"), ("nan", "'nan'"), ("Main St.", "'Main St.'")),
        ('{"a": [true, null]}', "{'a': [True, None]}"),
        ('"date(2024, 1, 1)"', "'date(2024, 1, 1)'"),
        ("[date(2024, 1, 1), Color.BLUE]", "[date(2024, 1, 1), Color.BLUE]"),
        ("<Color.BLUE: 2>", "Color.BLUE"),
        ("Item(name='tea')", "Item(name='tea')"),
    ],
)
def test_how_a_value_is_read(scripted, teach, store, word, text):
    scripted(ECHO)[0].echo(Color.RED)
    assert f">>> echo(Color.RED)\n{text}\n" in teach(word)


@pytest.mark.parametrize(
    "word", ["[1,", "[...]", "Color.GREEN", "date(2024, 2, 30)", "open('a', 'w')"]
)
def test_a_mistyped_value_is_not_taught_as_text(scripted, teach, store, word):
    scripted(ECHO)[0].echo(Color.RED)
    with refused("--returns is no value"):
        teach(word)
    assert not Path("a").exists()


@pytest.mark.parametrize("options", [[], ["--agent", "shop:Shop"]])
class TestADeclaredMethod:
    def test_typed_arguments_and_results(self, shop, teach, store, options):
        module, agent = shop
        agent.tax(Decimal("11.00"), module.Country.DE, on=dt.date(2024, 2, 29))
        assert "recurgent programs build" in teach("1.10", *options)
        agent.country(module.Country.DE)
        teach("de", *options)
        assert [text.split("\n\n")[-1] for text in examples(store)] == [
            ">>> country(Country.DE)\nCountry.DE\n",
            ">>> tax(net=Decimal('11.00'), country=Country.DE, on=date(2024, 2, 29))\n"
            "Decimal('1.10')\n",
        ]
        assert command("programs", "check").count("1 example") == 2
        assert module.Shop(frozen=True).tax(Decimal(5)) == Decimal("0.5")

    @pytest.mark.parametrize(
        "word", ["Address('a', Country.DE)", '{"street": "a", "country": "de"}']
    )
    def test_a_record_binds(self, shop, teach, options, word):
        module, agent = shop
        agent.address(text="a")
        teach(word, *options)
        with pytest.raises(
            RecurgentError, match=r"expected Address\(street='a', country=Country.DE"
        ):
            module.Shop(frozen=True).address("b")

    def test_text_stays_text(self, shop, teach, options):
        shop[1].label("a")
        assert "\n'Decimal(1)'\n" in teach("Decimal(1)", *options)
        assert "\n'12'\n" in teach("12", *options)

    @pytest.mark.parametrize(
        ("method", "argument", "word"),
        [
            *(("tax", 1, "much"), ("total", [1], "[1]"), ("size", 1, '["xl"]')),
            *(("country", "us", "fr"), ("address", "a", "5"), ("address", "a", '{"stret": "a"}')),
        ],
    )
    def test_a_value_that_cannot_fit(self, shop, teach, store, options, method, argument, word):
        getattr(shop[1], method)(argument)
        with refused(f"{method} could never return that"):
            teach(word, *options)
        assert examples(store) == []

    def test_a_secret_is_refused_and_not_shown(self, shop, teach, store, options):
        shop[1].label("a")
        with refused("may hold no secret") as error:
            teach(f"Use {KEY}", *options)
        assert KEY not in str(error.value)
        assert examples(store) == []

    def test_state_is_asked_for_but_constants_are_not(self, shop, teach, store, options):
        shop[1].price(5)
        with refused("reads the state (`discount`)"):
            teach("9", *options)
        teach("9", "--state", "discount=Decimal('1')", *options)
        assert examples(store) == [">>> self.discount = Decimal('1')\n>>> price(5)\nDecimal('9')\n"]

    def test_a_frozen_project_and_a_log_from_production(self, shop, store, log_lines, options):
        shop[1].total([1, 2])
        line = log_lines()[-1] | {"project": "/srv/app", "call_id": "ab" * 8}
        Path("copy.jsonl").write_text(f"torn\n{json.dumps(line)}\n" * 2)
        Path("recurgent.toml").write_text("frozen = true\n")
        places = "--file", "copy.jsonl", "--store", "programs"
        command("teach", "ABAB", "--returns", "4", *places, *options)
        assert examples(store) == [">>> total([1, 2])\n4\n"]

    def test_a_call_with_wrong_arguments(self, shop, teach, options):
        shop[1].total([1])
        with pytest.raises(UsageError):
            shop[1].total("none")
        with refused("does not fit its annotation" if options else "--agent MODULE:CLASS"):
            teach("0", *options)

    def test_an_agent_with_a_role_and_a_purpose_of_its_own(self, shop, teach, store, options):
        module, agent = shop
        agent.total([1])
        given = {"role": "A stall.", "purpose": "to add"}
        module.Shop(**given, provider=ScriptedProvider(PROGRAMS)).total([1])
        teach("2", *options)
        assert module.Shop(frozen=True).total([1]) == 1
        with pytest.raises(RecurgentError, match="expected 2"):
            module.Shop(**given, frozen=True).total([1])

    @pytest.mark.parametrize("replies", [['{"answer": true}', "true"], []])
    def test_a_judge(self, shop, teach, options, replies):
        shop[0].Shop(provider=ScriptedProvider(*replies), tolerant=True).is_nice("a")
        with refused("the judge's docstring"):
            teach("false", *options)


def test_the_class_runs_its_validators(shop, teach):
    shop[1].address("a")
    with refused("it is empty"):
        teach("Address(street='')", "--agent", "shop:Shop")


def test_a_method_with_no_program_needs_the_class(shop, teach, store):
    module, agent = shop
    with pytest.raises(RecurgentError):
        module.Shop(frozen=True).total([1, 2])
    with refused("--agent MODULE:CLASS"):
        teach("3")
    assert "`recurgent programs build shop`" in teach("3", "--agent", "shop:Shop")
    assert examples(store) == [">>> total([1, 2])\n3\n"]
    assert agent.total([4]) == 4


def test_an_agent_without_a_class_is_named_by_its_variable(store, teach, monkeypatch):
    Path("desk.py").write_text("import recurgent\nclerk = recurgent.Agent('clerk', frozen=True)")
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(RecurgentError):
        importlib.import_module("desk").clerk.pick([Many.M7, Many.M9])
    teach("Many.M9", "--agent", "desk:clerk")
    del sys.modules["desk"]
    [text] = examples(store)
    assert text.endswith(">>> pick([Many.M7, Many.M9])\nMany.M9\n")


def test_another_class_is_refused(shop, scripted, teach):
    scripted(PROGRAMS)[0].total([1])
    with refused("an agent with no class"):
        teach("1", "--agent", "shop:Shop")


def test_an_argument_that_the_declaration_has_dropped(shop, teach, store):
    module, agent = shop
    agent.country(module.Country.DE)
    record = store / "shop/country.json"
    record.write_text(record.read_text().replace("DE = 'de'", "FR = 'fr'"))
    with refused("Country has no member DE"):
        teach("None")


def test_a_failed_child_call_under_another_spelling(scripted, teach, store):
    child = (
        "def mean(self, values):\n    if not values: raise Refused('empty')\n    return values[0]"
    )
    parent = "def report(self, xs):\n    c = Agent.for_('clerk')\n"
    parent += "    return c.mean([1]) + c.mean(values=xs)"
    agent, _ = scripted({"report": parent, "mean": child})
    with pytest.raises(recurgent.Refused):
        agent.report([])
    assert str(Path("clerk/mean.examples")) in teach("0", at=-2)
    assert examples(store) == [">>> mean([])\n0\n"]


def test_a_program_that_has_been_replaced_since(scripted, teach, store):
    scripted(ECHO)[0].echo(1)
    (store / "helper/echo.py").write_text("def echo(self, x):\n    return x")
    teach("1")
    assert examples(store) == [">>> echo(1)\n1\n"]


def test_the_same_program_of_another_role_is_not_taught(scripted, teach, store):
    scripted(ECHO, role="first")[0].echo(1)
    scripted(ECHO, role="second", store="elsewhere")[0].echo(1)
    with refused("has no program for it"):
        teach("1")
    assert "elsewhere" in teach("1", "--store", "elsewhere")
    assert examples(store) == []


def test_two_purposes_that_the_line_cannot_tell_apart(scripted, teach, store):
    for purpose in ("one", "two"):
        scripted(ECHO, purpose=purpose)[0].echo(1)
    with refused("several methods"):
        teach("1")


def test_state_is_never_guessed(scripted, teach, store):
    add = "def add(self, x):\n    return x + getattr(self, 'memory', 0) + self.fee()"
    agent, _ = scripted({"add": add, "fee": "def fee(self):\n    return context['the fee']"})
    agent.remember(**{"the fee": 1}).add(3)
    with refused("(`memory`, `the fee`)"):
        teach("4")
    with refused("(`the fee`)"):
        teach("4", "--state", "memory=0")
    with refused("once for each name"):
        teach("4", "--state", "memory=0", "--unset", "memory")
    with refused("may hold no secret"):
        teach("4", "--unset", "memory", "--state", f"the fee={KEY}")
    assert "rest of its state" in teach("5", "--unset", "memory", "--state", "the fee=2")
    assert agent.remember(**{"the fee": 7}).add(1) == 8
    assert examples(store) == [">>> del self.memory\n>>> context['the fee'] = 2\n>>> add(3)\n5\n"]


def test_a_program_that_may_read_any_state_needs_some(scripted, teach, store):
    scripted("def look(self, name):\n    return context[name]")[0].remember(a=1).look("a")
    with refused("keys that its code does not name"):
        teach("1")
    teach("1", "--state", "a=1")


def test_batches_are_refused_even_when_they_fail(scripted, teach, log_lines, store):
    code = "def first(self, xs):\n    if not xs: raise Refused('empty')\n    return xs[0]"
    agent, _ = scripted(code, tolerant=True)
    agent.first([1])
    for items in ([[1], [2]], [[], [2]]):
        recurgent.map(agent.first, items)
        [at, *_] = [at for at, line in enumerate(log_lines()) if line["args"] == [items]]
        with refused("a batch of `recurgent.map`"):
            teach("1", at=at)
    agent.first([])
    teach("None")
    assert examples(store) == [">>> first([])\nNone\n"]


def test_an_ask_is_refused(scripted, teach, store):
    recurgent.ask(scripted("Yes.")[0], "Is it? " * 500)
    with refused("has no program"):
        teach("No.")


def test_ids_that_name_no_call_or_several(scripted, log_lines, store):
    scripted(ECHO)[0].echo(1)
    lines = [log_lines()[0] | {"call_id": f"abc{n:013}"} for n in range(2)]
    lines.append(lines[0] | {"call_id": "d" * 16, "exact": {"args": [{"$": "date", "v": 1}]}})
    Path("log").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    for prefix, cause in [
        ("abc", "Several ids"),
        ("e", "No call"),
        ("", "No call"),
        ("d", "cannot be used"),
    ]:
        with refused(cause):
            command("teach", prefix, "--returns", "1", "--file", "log")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        *((value, None) for value in (1.5, None, "12 Main St (rear)", "Thanks. Bye.")),
        *((value, "another type") for value in (dt.date(2024, 1, 1), Color.RED, b"a", 1j, [1], {})),
        *(("a" * 2001, "were cut"), (KEY, "was masked")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_older_line_is_taught_only_if_it_is_beyond_doubt(
    scripted, teach, make_old, store, value, cause
):
    scripted(ECHO)[0].echo(value)
    if cause:
        with refused(cause):
            teach("1", make_old())
    else:
        assert f">>> echo({value!r})\n" in teach("1", make_old())


def test_an_older_line_may_have_a_list_where_one_is_declared(shop, teach, make_old):
    shop[1].total((1, 2))
    assert ">>> total([1, 2])\n" in teach("3", make_old())


def test_an_older_line_of_a_failure_with_one_list_may_be_a_batch(shop, teach, make_old, store):
    shop[1].total([1])
    (store / "shop/total.py").write_text("def total(self, prices):\n    return prices[5]")
    with pytest.raises(RecurgentError):
        shop[0].Shop(frozen=True).total([1, 2])
    with refused("may be a batch"):
        teach("3", make_old())


def test_a_batch_that_timed_out_is_not_taken_for_one_call(scripted, log_lines):
    agent, _ = scripted("def first(self, xs):\n    while not xs: pass\n    return xs[0]", timeout=1)
    agent.first([1])
    with pytest.raises(recurgent.ProgramTimeoutError):
        recurgent.map(agent.first, [[2], []])
    assert log_lines()[1]["exact"] == "batch"
