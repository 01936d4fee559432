import dataclasses
import datetime as dt
import enum
import json
import pathlib
import re
import subprocess
import sys
import typing
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recurgent import UsageError
from recurgent.programs import example_text, standard_values, statements, value_reading, value_text
from recurgent.programs.records import Example
from recurgent.runtime.values.host_codec import HostCodec
from recurgent.sandbox.shared.wire import Codec
from recurgent.signatures.outlines import definition

HEADER = "# Recurgent examples, format 2\n"


class Country(enum.StrEnum):
    US = "us"
    DE = "de"


class Size(str, enum.Enum):  # noqa: UP042
    SMALL = "s"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Holiday(enum.Enum):
    NEW_YEAR = dt.date(2024, 1, 1)
    AT_HOME = Country.US

    def __str__(self):
        return "a holiday"


class Point(typing.NamedTuple):
    x: int
    y: int = 0


@dataclasses.dataclass
class Address:
    street: str
    moved: dt.date | None = None
    tags: set[str] = dataclasses.field(default_factory=set)


@dataclasses.dataclass(order=True)
class Path:
    steps: typing.Any = dataclasses.field(compare=False)


class Open(pydantic.BaseModel, extra="allow"):
    name: typing.Any


Odd = enum.Enum("Odd", {"a b": 1, "class": 2})
lower = dataclasses.make_dataclass("lower", ["a"])
Twin = dataclasses.make_dataclass("Address", ["other"])
KINDS = Country, Size, Access, Holiday, Point, Address, Path, Open, Odd, lower
CLASSES = [*map(definition, KINDS)]


def codec():
    made = HostCodec()
    for kind in (*KINDS, Twin):
        made.classes.pack(kind)
    return made


def pack(value):
    return codec().pack(value)


def canonical(tree, by=codec):
    """The value's tree as a codec makes it, which tells types, 1 from 1.0, and 0.0 from -0.0."""
    made = by()
    return json.dumps(made.pack(made.unpack(tree)), ensure_ascii=False)


def only(text, method="f", classes=CLASSES):
    [written] = example_text.read(text, method, classes)
    return written


zones = st.sampled_from(
    [None, dt.UTC, dt.timezone(dt.timedelta(hours=-3), "BRT"), ZoneInfo("Europe/Paris")]
)
texts = st.text(max_size=5) | st.sampled_from(
    [
        *("$", "v", "class", "ﬁ", "\ud83d\ude00", "\0\r\x85\u2028", "'\"\\", "#"),
        "one\n>>> f(1)\n... two\n<<<<<<< ours\n=======\n>>>>>>> theirs\n" * 3,
    ]
)
hashables = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers(),
    st.integers(-9, 9).map(lambda n: n * 10**5000),
    texts,
    st.binary(max_size=5) | st.decimals(allow_nan=False) | st.fractions() | st.uuids(),
    st.dates()
    | st.datetimes(timezones=zones)
    | st.times(timezones=zones)
    | st.timedeltas()
    | zones,
    st.builds(range, st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([1, -2])),
    st.sampled_from([pathlib.Path("a/b"), *Country, *Size, *Holiday, *Odd, *map(Access, range(4))]),
    st.sampled_from([int, list[Address], Country]),
)


@st.composite
def containers(draw, items):
    lists, pairs = st.lists(items, max_size=4), st.dictionaries(hashables, items, max_size=3)
    named = st.dictionaries(texts, items, max_size=3)
    factories = st.sampled_from([None, list, Decimal, lambda: [0], dt.date.today])
    kinds = st.one_of(
        lists | lists.map(tuple) | lists.map(deque) | lists.map(lambda found: deque(found, 5)),
        pairs | named | pairs.map(OrderedDict) | st.builds(defaultdict, factories, pairs),
        named.map(lambda fields: SimpleNamespace(**fields)),
        st.builds(lambda it: Open(**{"a b": it, "more": 1}, name=it), items),
        *(st.builds(kind, items) for kind in (Point, Address, Path, lower, Twin)),
    )
    return draw(kinds)


values = st.recursive(
    hashables
    | st.sets(texts | st.integers() | st.dates(), max_size=3)
    | st.frozensets(st.tuples(st.integers()), max_size=3)
    | st.lists(texts).map(Counter)
    | st.binary().map(bytearray),
    lambda items: containers(items),
    max_leaves=8,
)


def nested(depth):
    return (nested(depth - 1),) if depth else ["\ud83d\ude00", float("inf"), Point(1)]


@settings(max_examples=250)
@given(values, values, texts, st.sampled_from([CLASSES, []]))
@example([pathlib.Path("a"), Path(1)], [Address("a"), Twin(1)], "a-b", [])
@example(nested(120), [*range(500)], "key", CLASSES)
def test_every_value_survives(argument, result, key, classes):
    state = {key: [pack(result)], "gone": []}
    taught = Example([pack(argument)], {key: pack(result)}, pack(result), state)
    text = example_text.write("f", taught, classes)
    found = only(text.encode().decode(), classes=classes).example
    for by in (codec, Codec)[: 1 if classes else 2]:  # With the real classes, and without them.
        assert canonical(found.args, by) == canonical(taught.args, by)
    for tree in (found.kwargs[key], found.returns, found.state[key][0]):
        assert canonical(tree) == canonical(taught.returns)
    assert found.state["gone"] == []
    assert example_text.write("f", found, classes) == text
    assert not re.search(r"(?m)^(<{7}|={7}|>{7})", text)
    alone = value_text.tree(value_text.source(taught.args, classes), classes)
    assert canonical(alone) == canonical(taught.args)


def test_a_file_reads_like_a_doctest():
    result = Address("12 Main St", dt.date(2024, 2, 29), {"a"})
    state = {"rate": [pack(Decimal("0.19"))], "odd key": [1], "memo": []}
    taught = Example(["12 Main St"], {"country": pack(Country.US)}, pack(result), state)
    text = example_text.write("address", taught, CLASSES)
    assert text == HEADER + (
        ">>> self.rate = Decimal('0.19')\n"
        ">>> context['odd key'] = 1\n"
        ">>> del self.memo\n"
        ">>> address('12 Main St', country=Country.US)\n"
        "Address(street='12 Main St', moved=date(2024, 2, 29), tags={'a'})\n"
    )
    written = only(text, "address")
    assert written[1:] == ("", "address('12 Main St', country=Country.US)", range(1, 6))
    assert written.example.returns["mark"] == -1


def test_long_values_are_laid_out_and_their_call_is_still_one_line():
    taught = Example([["a" * 50, "b" * 50]], {}, "c" * 60 + "\n" + "d" * 60)
    text = example_text.write("f", taught, [])
    assert text.splitlines()[1:] == [
        *(">>> f(", "...     [", f"...         '{'a' * 50}',", f"...         '{'b' * 50}',"),
        *("...     ],", "... )", "(", f"    '{'c' * 60}\\n'", f"    '{'d' * 60}'", ")"),
    ]
    assert only(text).call == f"f(['{'a' * 50}', '{'b' * 50}'])"


def test_classes_that_are_not_declared_are_defined_in_the_file():
    taught = Example([pack(Country.DE)], {}, pack(Point(1, 2)))
    text = example_text.write("f", taught, [])
    assert text == HEADER + (
        f"{definition(Country)}\n\nclass Point(NamedTuple):\n    x: Any\n    y: Any\n\n"
        ">>> f(Country.DE)\nPoint(x=1, y=2)\n"
    )
    other = text.replace("'de'", "'germany'")
    first, second = example_text.read(text + other, "f", [])
    assert [each.example.args[0]["v"][1] for each in (first, second)] == ["de", "germany"]


def test_what_a_declaration_does_not_say_of_a_class_is_kept():
    text = example_text.write("f", Example([pack(Size.SMALL)], {}, pack(Access(3))), CLASSES)
    assert "class Size(str, Enum): ...\n" in text
    assert text.endswith("Access.READ | Access.WRITE\n")
    assert str(Codec().unpack(only(text).example.args[0])) == str(Size.SMALL)


@pytest.mark.parametrize("method", ["to-csv", "import", "2nd", "self", "ﬁx", "x²", "größe"])
def test_a_method_may_have_any_name(method):
    taught = Example([1], {}, None)
    assert only(example_text.write(method, taught, []), method).example == taught


def test_a_file_holds_several_examples_each_with_its_own_state():
    lines = [
        "# Rates",
        ">>> self.rate = 2",
        ">>> f(1)  # one",
        "2",
        "",
        "# More",
        ">>> f(",
        "3)",
        "6",
    ]
    first, second = example_text.read("\n".join(lines), "f", [])
    assert first == (Example([1], {}, 2, {"rate": [2]}), "", "f(1)", range(1, 4))
    assert second == (Example([3], {}, 6), "", "f(3)", range(6, 9))
    assert example_text.read(HEADER, "f", []) == example_text.read("", "f", []) == []


@pytest.mark.parametrize(
    "text",
    [
        '>>> f("a\\nb", n=[1, 2])\n"ok"',
        ">>>f('a\\nb',n=[1,2,])\n\n# It is fine.\n'ok'  # Yes\n\n",
        "    >>> self.f('a\\nb',\n    ...        n=[1, 2])\n    'ok'\n",
        "\t>>> await f(\n\t  'a\\nb',  # the text\n\t  n=[1,\n2])\n\t...\n\t'ok'",
        "\ufeff>>> f('a\\nb', n=[1, 2])  \r\n'ok'\r\n",
        "  >>> f('''a\n  ... b''', n=[1, 2])\n  '''ok'''",
        ">>> f('''a\nb''', n=[1, 2])\n('o'\n 'k')",
        ">>> f('a\\nb', \\\n... **{'n': [1, 2]})\n'ok'",
        ">>> f('a\\nb', n=[1, 2])\n...\n'ok'",
    ],
)
def test_what_people_type(text):
    assert only(text).example == Example(["a\nb"], {"n": [1, 2]}, "ok")


@pytest.mark.parametrize(
    "value",
    [
        *(dt.date(2024, 2, 29), dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), dt.timedelta(hours=-1)),
        dt.time(1, tzinfo=ZoneInfo("Asia/Tokyo"), fold=1),
        dt.timezone(dt.timedelta(hours=2), "X"),
        *(Decimal("1.10"), Fraction(1, 3), pathlib.Path("a"), float("-inf"), 1 - 2j, range(3)),
        *(Country.US, Size.SMALL, Access(0), Access(3), [Holiday.NEW_YEAR, Holiday.AT_HOME]),
        *(defaultdict(list, a=[1]), OrderedDict(a=1), Counter("aa"), deque([1], 2), set()),
        *(SimpleNamespace(a=1), bytearray(b"a"), Point(1), Address("a"), Open(name="<a: b>")),
    ],
    ids=repr,
)
def test_a_value_may_be_pasted_as_repr_prints_it(value):
    assert canonical(value_text.tree(repr(value), CLASSES)) == canonical(pack(value))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Address('a', tags={'b', 'a'})", Address("a", None, {"a", "b"})),
        ("Point(y=2, x=1)", Point(1, 2)),
        ("Point(1)", Point(1, 0)),
        ("Country('de')", Country.DE),
        ("decimal.Decimal(19)", Decimal(19)),
        ("dt.date.fromisoformat('2024-02-29')", dt.date(2024, 2, 29)),
        ("dict(a=1)", {"a": 1}),
    ],
)
def test_other_spellings_work_without_the_real_classes_too(text, value):
    assert canonical(value_text.tree(text, CLASSES), Codec) == canonical(pack(value), Codec)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("Country.FR", "Country has no member FR"),
        ("{<Country.FR: 'fr'>: 1}", "Country has no member FR"),
        ("Country('fr')", "Country has no member with the value 'fr'"),
        ("Access.READ | Access.RUN", "Access has no member RUN"),
        ("Color.RED", "no enum Color is declared"),
        ("Address(street='a', zip=1)", "Address has no field zip"),
        ("[Address(moved=None)]", "Address lacks its required field street"),
        ("Point(1, 2, 3)", "Point has only 2 fields"),
        ("Gone(1)", "no class Gone is declared, so its fields need their names"),
    ],
)
def test_an_example_that_no_longer_fits_is_named_and_the_next_is_read(value, cause):
    first, second = example_text.read(f">>> f({value})\n1\n>>> f(2)\n2", "f", CLASSES)
    assert (first.example, first.unfit, first.lines) == (None, cause, range(2))
    assert first.call == f"f({value})"
    assert second.example == Example([2], {}, 2)
    with pytest.raises(ValueError, match=re.escape(cause)):
        value_text.tree(value, CLASSES)


def test_a_definition_in_the_file_does_not_bring_back_what_the_declaration_dropped():
    text = example_text.write("f", Example([pack(Country.DE)], {}, None), [])
    assert only(text, classes=["class Country(StrEnum):\n    US = 'us'"]).unfit


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (">>> f(1)\n>>> f(2)\n2", 1, "no result"),
        ("\n>>> f(1)\n", 2, "no result"),
        (">>> f(1)\n1\n2", 3, "`>>> f(...)` belongs here"),
        (">>> f(1)\n1\n>>> self.a = 1", 3, "no call of f follows"),
        (">>> g(1)\n1", 1, "it calls g"),
        (">>> f(1\n1", 1, "never closed"),
        (">>> f(1)\n'a", 2, "never closed"),
        (">>> f(1)\nHello there", 2, "not Python"),
        (">>> f(1)\nhello", 2, "`hello` is not a value"),
        (">>> f(1)\n[\n1,\ndate(2023, 2, 29),\n]", 4, "no date"),
        (">>> f(1)\nDecimal('1,5')", 2, "no Decimal"),
        (">>> f(1)\nZoneInfo('../../x')", 2, "no ZoneInfo"),
        (">>> f(1)\n{[1]}", 2, "cannot be a key"),
        (">>> f(a=1, a=2)\n1", 1, "repeated"),
        (">>> f(1)\n<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs", 2, "conflict markers"),
        (">>> f(1)\n[\n<<<<<<< ours\n1\n]", 3, "conflict markers"),
        (">>> f(1)\nwire({'$': 'tuple', 'v': 1})", 2, "cannot be rebuilt"),
        (">>> f(1)\nwire({'$': 'agent', 'v': [1, 'a']})", 2, "agents"),
        (">>> import os", 1, "this is code"),
        (">>> f(1); f(2)\n1", 1, "one statement"),
        (">>> os.environ = {}\n>>> f(1)\n1", 1, "state is set as"),
        ("class A:\n    def f(self): pass\n", 1, "holds code"),
        ("@print\nclass A: pass\n", 1, "must be an enum"),
    ],
)
def test_a_fault_is_named_with_its_line(text, line, cause):
    with pytest.raises(ValueError, match=f"^line {line}: .*{re.escape(cause)}"):
        example_text.read(text, "f", CLASSES)


@pytest.mark.parametrize(
    "code",
    [
        *("open('made', 'w')", "open(file='made', mode='w')", "pathlib.Path('made').touch()"),
        *("__import__('os').mkdir('made')", 'f\'{open("made", "w")}\'', "os.environ", "..."),
        *("[x for x in [1]]", "(lambda: 1)()", "(a := 1)", "[*[1]]", "{**{}}", "1 + 1", "'a' * 9"),
        *("10**10**10", "range(10**12)", "range(1000000000000)", "set(range(9999999))"),
        *("bytearray(1000000000000)", "Fraction('1e999999999')", "9" * 5000),
        *("[" * 5000 + "]" * 5000, "-" * 5000 + "1", "1" + "|1" * 5000, "A" + ".a" * 5000),
        f"wire('{'[' * 5000}{']' * 5000}')",
    ],
    ids=lambda code: code[:30],
)
def test_code_is_refused_and_never_run(code):
    with pytest.raises(ValueError, match=r"^line 1: "):
        example_text.read(f">>> f({code})\n1", "f", [])
    assert not pathlib.Path("made").exists()


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (statements, "TEXT_LIMIT", f"'{'a' * 300}'"),
        (statements, "TOKEN_LIMIT", str([1] * 150)),
        (value_reading, "GROWTH_LIMIT", f"[{'Country.US, ' * 5}]"),
        (value_reading, "ESCAPE_LIMIT", f"wire(['{'a' * 300}'])"),
    ],
)
def test_limits(monkeypatch, module, limit, value):
    text = f">>> f(1)\n{value}"
    assert only(text).example
    monkeypatch.setattr(module, limit, 200)
    with pytest.raises(ValueError, match="200"):
        only(text)


@pytest.mark.parametrize("start", ["", "\ufeff\n# Ours\r\n"])
def test_a_newer_format_asks_for_an_upgrade(start):
    with pytest.raises(UsageError, match="Upgrade Recurgent"):
        example_text.read(f"{start}# Recurgent examples, format 3\nsomething new", "f", [])


words = st.sampled_from(
    [
        *"()[]{},:=-+|.'\"#\\\n <>@*\0\ud800",
        *(">>> ", "... ", "\n    ", "'''", "f(", "self.a", "del ", "class A(Enum):", "lambda:"),
        *("1", "1j", "'$'", "None", "Country.US", "<Access.READ: 1>"),
    ]
)
names = [*standard_values.MODULES, "Address", "Country", "Access", "Gone", "__member__"]
expressions = st.recursive(
    st.sampled_from(
        [*names, "1", "-1.5", "'a'", "b''", "None", "Country.US", "Country.X", "Access.READ"]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("{0}({1})", "{0}({1}, {2})", "{0}({1}, maxlen={2})", "{0}(**{1})", "{0}()"),
                *("[{1}, {2}]", "({1},)", "{{{1}}}", "{{{1}: {2}}}", "{1} | {2}", "-{1}", "{1}+1j"),
                *("wire({{'$': 'record', 'v': {1}}})", "lambda: {1}", "<Access: {1}>"),
            ]
        ),
        st.sampled_from(names),
        inner,
        inner,
    ),
    max_leaves=5,
)


@settings(max_examples=600)
@given(
    st.text()
    | st.lists(words).map("".join)
    | expressions.map(">>> f()\n{}".format)
    | expressions.map("class A(Enum):\n  B = {}\n>>> f()\nA.B".format)
)
def test_any_text_gives_examples_or_a_value_error(text):
    try:
        found = example_text.read(text, "f", CLASSES)
    except ValueError as error:
        assert re.match(r"line \d+: ", str(error))
        return
    for written in filter(lambda each: each.example, found):
        again = only(example_text.write("f", written.example, CLASSES))
        assert json.dumps(vars(again.example)) == json.dumps(vars(written.example))


def test_reading_imports_nothing_heavy():
    code = (
        "import sys; from recurgent.programs import example_text;"
        "example_text.read('>>> f()\\n1', 'f', []);"
        "assert not {'pydantic', 'doctest'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
