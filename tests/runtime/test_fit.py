"""A program serves only the calls that it fits. Every reply here is scripted."""

import dataclasses
import datetime
import decimal
import pickle
import shutil
from pathlib import Path
from typing import Annotated

import pydantic
import pytest

import recurgent
from recurgent import Agent, FrozenError
from recurgent.admin import declarations
from recurgent.admin.checking import checks
from recurgent.testing import ScriptedProvider

STATELESS = "def add(self, x):\n    return x + 2"
WITH_MEMORY = "def add(self, x):\n    self.memory += x\n    return self.memory"
OF_LIST = "def total(self, values):\n    return sum(values)"
OF_DICT = "def total(self, values):\n    return sum(values.values())"
OF_BOTH = "def total(self, v):\n    return sum(v.values() if isinstance(v, dict) else v)"
YEARS = {2023: 10.0, 2024: 20.0}
SHOW = "def show(self, value):\n    return repr(value)"


def frozen(**state):
    return Agent.for_("helper", frozen=True).remember(**state)


@dataclasses.dataclass
class Point:
    x: object


@dataclasses.dataclass
class Size:
    x: object


# The state.


def test_state_that_the_model_never_saw_has_the_program_reconsidered_once(scripted):
    assert scripted(STATELESS)[0].add(3) == 5
    calc, provider = scripted(WITH_MEMORY)
    calc.memory = 5
    calc.add(3)
    assert (calc.memory, calc.add(1), len(provider.requests)) == (8, 9, 1)
    assert STATELESS in provider.requests[0].user_prompt
    assert "self.memory is new: 5" in provider.requests[0].user_prompt
    assert (frozen(memory=1).add(1), frozen().add(1), frozen(memory=1, n=0).add(1)) == (2, 3, 2)


def test_state_that_is_set_between_two_calls_of_one_agent_counts_too(scripted):
    forgiving = "def add(self, x):\n    return getattr(self, 'memory', 0) + x"
    calc, provider = scripted(STATELESS, forgiving)
    assert [calc.add(1), calc.add(2), calc.remember(memory=10).add(3)] == [3, 4, 13]
    del calc.memory
    assert (calc.add(1), frozen(memory=10, other=1).add(3), len(provider.requests)) == (3, 13, 2)


def test_a_program_that_is_kept_is_not_asked_about_again(scripted, home):
    agent, provider = scripted(STATELESS, "def add(self, x): return (x + 2)  # It is right.")
    agent.add(1)
    for owner in ("Ann", "Bo"):
        assert agent.remember(owner=owner).add(1) == 3
    assert scripted()[0].remember(owner="Cy").add(1) == scripted()[0].add(1) == 3
    assert len(provider.requests) == 2
    assert [file.read_text() for file in home.rglob("*.py")] == [STATELESS + "\n"]
    assert "Ann" not in next(home.glob("programs/*/add.json")).read_text()


def test_state_that_a_program_does_not_use_is_no_cause_for_other_answers(scripted):
    agent, provider = scripted(STATELESS, "def add(self, x): return x + 100", STATELESS)
    assert agent.add(1) == agent.remember(owner="Ann").add(1) == 3
    assert "expected 3, got 101" in provider.requests[2].user_prompt


def test_frozen_the_program_that_uses_the_state_wins_over_one_that_has_seen_more_of_it(scripted):
    scripted(STATELESS)[0].remember(a=1, b=1).add(1)
    scripted(WITH_MEMORY)[0].remember(memory=1).add(1)
    assert frozen(a=1, b=1, memory=5).add(3) == 8


def test_ever_new_keys_cost_a_method_at_most_eight_requests(scripted):
    provider = ScriptedProvider({"add": STATELESS})
    for number in range(30):
        assert Agent("helper", provider=provider).remember(**{f"user{number}": 1}).add(1) == 3
    assert len(provider.requests) == 1 + 8


def test_a_state_of_thousands_of_keys_is_reconsidered_once(scripted):
    agent, provider = scripted({"add": STATELESS})
    agent.add(1)
    agent.remember(**{f"key{number}": number for number in range(5000)})
    assert ([agent.add(1) for _ in range(5)], len(provider.requests)) == ([3] * 5, 2)


def test_a_thousand_calls_over_ten_methods_that_make_state_cost_ten_requests(scripted):
    def counter(request):
        key = f"n_{request.method}"
        return (
            f"def {request.method}(self, x):\n"
            f"    self.{key} = getattr(self, {key!r}, 0) + x\n    return self.{key}"
        )

    def work(agent):
        return [getattr(agent, f"m{number % 10}")(1) for number in range(1000)][-1]

    agent, provider = scripted([counter] * 10)
    assert (work(agent.remember(owner="Ann")), len(provider.requests)) == (100, 10)
    assert work(scripted()[0].remember(owner="Bo")) == 100
    assert work(pickle.loads(pickle.dumps(agent))) == 200


def test_another_kind_of_value_in_the_state_is_new_too(scripted):
    agent, provider = scripted(
        "def total(self): return sum(self.data)", "def total(self): return sum(self.data.values())"
    )
    totals = [agent.remember(data=data).total() for data in ([1, 2], [0.5], [], YEARS, [4])]
    assert (totals, len(provider.requests)) == ([3, 0.5, 0, 30, 4], 2)
    assert (frozen(data=YEARS).total(), frozen(data=[1]).total()) == (30, 1)


def test_another_kind_of_value_that_a_method_put_in_the_state_is_new_too(scripted):
    agent, provider = scripted(
        {"load": "def load(self, data): self.data = data"},
        "def total(self): return sum(self.data)",
        "def total(self): return sum(self.data.values())",
    )
    totals = [agent.load(data) or agent.total() for data in ([9, 10], [1], YEARS, [2])]
    assert (totals, len(provider.requests)) == ([19, 1, 30, 2], 4)


def test_the_keys_that_a_program_names_are_followed_further_in(scripted):
    top = "def top(self, reply): return max(row['n'] for row in reply['data']['rows'])"
    scripted(top)[0].top({"data": {"rows": [{"n": 9}]}})
    with pytest.raises(FrozenError):
        frozen().top({"data": {"rows": [{"n": "9"}]}})


def test_a_small_model_that_has_no_use_for_the_new_state_keeps_the_program():
    provider = ScriptedProvider(STATELESS, "def add(self, x): return x + 100", WITH_MEMORY)
    provider.small = True
    calc = Agent("helper", provider=provider)
    assert [calc.add(1), calc.remember(owner="Ann").add(1)] == [3, 3]
    assert calc.remember(memory=5).add(3) == 8


# The kinds of argument.


@pytest.mark.parametrize(("amended", "files"), [(OF_DICT, 2), (OF_BOTH, 1)])
def test_a_new_kind_costs_one_request_and_the_old_kind_keeps_its_answers(
    scripted, home, amended, files
):
    agent, provider = scripted(OF_LIST, amended)
    totals = [agent.total(each) for each in ([1, 2], YEARS, [3, 4.5], {1: 1})]
    assert (totals, len(provider.requests)) == ([3, 30, 7.5, 1], 2)
    assert OF_LIST in provider.requests[1].user_prompt
    assert "never been given dict as args[0]" in provider.requests[1].user_prompt
    assert (frozen().total([5]), frozen().total(YEARS)) == (5, 30)
    assert len([*home.rglob("*.py")]) == files


def test_the_items_of_a_list_have_kinds(scripted):
    largest = "def largest(self, values): return max(values{})"
    agent, _ = scripted(largest.format(""), largest.format(", key=int"))
    assert (agent.largest([9, 10]), agent.largest(["9", "10"])) == (10, "10")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, "1"),
        (1, True),
        (1, decimal.Decimal(1)),
        ("ab", ["a", "b"]),
        ("ab", b"ab"),
        ([], {1: 1}),
        ([1], (1,)),
        ([1], [1] * 5000 + ["1"]),
        ([[1]], [["1"]]),
        ({"a": 1}, {"a": "1"}),
        ({"a": 1}, {1: 1}),
        ([("a", 1)], [(1, "a")]),
        ([["a", 9]], [["a", "9"]]),
        ([{"name": "a", "n": 9}], [{"name": "a", "n": "9"}]),
        (datetime.date(2026, 1, 1), datetime.datetime(2026, 1, 1)),
        (Point(1), Size(1)),
        (Point(1), Point("1")),
    ],
)
def test_a_frozen_agent_refuses_a_new_kind_until_a_model_has_kept_the_program(
    scripted, first, second
):
    agent, provider = scripted({"show": SHOW})
    agent.show(first)
    with pytest.raises(FrozenError, match="has never been given"):
        frozen().show(second)
    assert agent.show(second) == agent.show(second) == frozen().show(second) == repr(second)
    assert (frozen().show(first), len(provider.requests)) == (repr(first), 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 2.5),
        (1.5, 10**700),
        (1, None),
        (None, 1),
        ([], [1]),
        ([1], []),
        ([1], {}),
        ("a", ()),
        ([1], [None, 2.5]),
        ([1, "a"], ["b"]),
        ({"a": 1}, {"b": 2.5}),
        ([{"a": 1}], [{"b": 2.5}]),
        (Point(None), Point(1)),
        ([[[[1]]]], [[[["1"]]]]),
    ],
)
def test_these_are_no_new_kinds(scripted, first, second):
    scripted(SHOW)[0].show(first)
    assert frozen().show(second) == repr(second)


@pytest.mark.parametrize("nothing", [None, []])
def test_where_the_model_saw_nothing_the_first_kind_is_free_and_the_second_is_new(
    scripted, home, nothing
):
    largest = "def largest(self, values): return max(values or [0]{})"
    agent, _ = scripted(largest.format(""))
    agent.largest(nothing)
    record = next(home.glob("programs/*/largest.json")).read_text()
    assert agent.largest([9, 10]) == 10
    shutil.copytree(home / "programs", "copy")
    assert next(Path("copy").glob("*/largest.json")).read_text() == record
    later, _ = scripted(largest.format(", key=str.__len__"), store="copy")
    assert recurgent.map(later.largest, [[], [1], ["9", "10"], [9, 10]]) == [0, 1, "10", 10]
    assert Agent("helper", store="copy", frozen=True).largest(["9", "10"]) == "10"


def test_in_a_row_only_the_keys_that_the_program_names_have_kinds(scripted):
    best = "def best(self, rows): return max(r['score'] + r.get('bonus', 0) for r in rows)"
    scripted(best)[0].best([{"name": "Ann", "score": 9}])
    assert frozen().best([{"score": 1, "bonus": 2, "tags": ["new"], "paid": True}]) == 3
    with pytest.raises(FrozenError, match=r"str as args\[0\]\[\]\['score'\]"):
        frozen().best([{"name": "Bo", "score": "10"}])


def test_each_argument_has_its_own_kinds(scripted):
    scripted("def pad(self, a, b, *, c): return [a, b, c]")[0].pad("a", 1, c=1)
    for args, c in [((1, "a"), 1), (("a", 1), "c")]:
        with pytest.raises(FrozenError):
            frozen().pad(*args, c=c)


def test_a_taught_example_confirms_its_kind_with_no_request(scripted):
    agent, _ = scripted(OF_BOTH)
    agent.total([1])
    recurgent.teach(agent.total, (YEARS,), returns=30)
    assert frozen().total({1: 2}) == agent.total({1: 2}) == 2


def test_only_parameters_without_an_annotation_have_kinds():
    class Printer(Agent):
        def show(self, value: int | str, extra): ...

    provider = ScriptedProvider("def show(self, value, extra): return f'{value}{extra}'")
    Printer(provider=provider).show(1, 2)
    assert Printer(frozen=True).show("a", 3) == "a3"
    with pytest.raises(FrozenError):
        Printer(frozen=True).show(1, "b")


def test_map_notices_a_new_kind_in_the_middle_of_a_batch(scripted):
    agent, provider = scripted(OF_LIST, OF_DICT)
    items = [[1, 2]] * 300 + [YEARS] + [[3]] * 300 + [{1: 5}]
    assert recurgent.map(agent.total, items) == [3] * 300 + [30] + [3] * 300 + [5]
    assert len(provider.requests) == 2


# One program, however its arguments are passed.

RATIO = "def ratio(self, top, bottom): return top / bottom"
SPELLINGS = [((6, 3), {}), ((6,), {"bottom": 3}), ((), {"bottom": 3, "top": 6})]


@pytest.mark.parametrize(("args", "kwargs"), SPELLINGS)
def test_by_position_and_by_name_is_one_program(scripted, home, args, kwargs):
    agent, _ = scripted(RATIO)
    assert agent.ratio(*args, **kwargs) == 2
    for each in (agent, frozen()):
        assert [each.ratio(*a, **k) for a, k in SPELLINGS] == [2, 2, 2]
    assert len([*home.rglob("*.py")]) == 1
    with pytest.raises(FrozenError):
        frozen().ratio(top="6", bottom=3)
    with pytest.raises(FrozenError):
        frozen().ratio(6, percent=3)


def test_map_and_teach_reach_a_program_that_was_written_for_a_keyword(scripted, log_lines):
    agent, _ = scripted(OF_LIST, "def total(self, values): return abs(sum(values))")
    agent.total(values=[1])
    assert recurgent.map(agent.total, [[n, 1] for n in range(600)]) == [*range(1, 601)]
    assert len(log_lines()) < 5
    recurgent.teach(agent.total, ([-1],), returns=1)
    assert agent.total(values=[-5]) == 5


# Values that the model has written into the code.


@pytest.mark.parametrize(
    "first",
    [
        "if not values: return 0\n    return sum([1, 2, 3]) / len([1, 2, 3])",
        "data = (1, 2, 3)\n    return sum(data) / len(values)",
    ],
)
def test_a_program_with_a_copy_of_its_argument_serves_no_other(scripted, first):
    right = "def mean(self, values): return sum(values) / len(values)"
    agent, provider = scripted(f"def mean(self, values):\n    {first}", right)
    means = [agent.mean(each) for each in ([1, 2, 3], [1, 2, 3], [10, 20], [4])]
    assert (means, len(provider.requests)) == ([2, 2, 15, 4], 2)


@pytest.mark.parametrize(
    ("body", "first", "second"),
    [
        ("if x < 0: raise Refused('no')\n    return 144 * 2", 144, 4),
        ("assert isinstance(x, str)\n    return 'tea' * 2", "tea", "jam"),
    ],
)
def test_an_argument_that_is_only_tested_pins_a_program_that_quotes_it(
    scripted, body, first, second
):
    agent, _ = scripted(f"def twice(self, x):\n    {body}", "def twice(self, x): return x * 2")
    assert (agent.twice(first), agent.twice(second)) == (first * 2, second * 2)


def test_a_copy_of_the_state_pins_a_program_too(scripted):
    agent, _ = scripted("def top(self): return max([3, 9])", "def top(self): return max(self.data)")
    assert [agent.remember(data=data).top() for data in ([3, 9], [1, 2])] == [9, 2]


@pytest.mark.parametrize(
    ("body", "first", "second", "answer"),
    [
        ("return x / 100", 100, 250, 2.5),
        ("return 'even' if x % 2 == 0 else 'odd'", 2, 3, "odd"),
        ("return 1 if x > 0 else -1", 1, -5, -1),
        ("return x == [1, 2]", [1, 2], [3], False),
        ("'''As in [1, 2].'''\n    return len(x)", [1, 2], [3], 1),
    ],
)
def test_a_constant_that_equals_the_argument_by_chance_pins_nothing(
    scripted, body, first, second, answer
):
    scripted(f"def f(self, x):\n    {body}")[0].f(first)
    assert frozen().f(second) == answer


def test_a_model_that_keeps_a_program_for_another_value_frees_it(scripted):
    agent, provider = scripted({"dot": "def dot(self, v): return sum(map(int.__mul__, v, [1, 2]))"})
    assert [agent.dot([1, 2]), agent.dot([1, 1]), frozen().dot([2, 2])] == [5, 3, 6]
    assert len(provider.requests) == 2


# The declaration.


def by_result(unit):
    class Till(Agent):
        def price(self, text: str) -> Annotated[float, pydantic.Field(description=unit)]: ...

    return Till


def by_parameter(unit):
    class Till(Agent):
        def price(self, text: Annotated[str, pydantic.Field(description=unit)]) -> float: ...

    return Till


def by_field_of_a_model(unit):
    class Price(pydantic.BaseModel):
        amount: float = pydantic.Field(description=unit)

    class Till(Agent):
        def price(self, text: str) -> Price | float: ...

    return Till


def by_state(unit):
    class Till(Agent):
        fee: float = pydantic.Field(0, description=unit)

        def price(self, text: str) -> float: ...

    return Till


@pytest.mark.parametrize("till", [by_result, by_parameter, by_field_of_a_model, by_state])
def test_a_description_is_part_of_the_declaration(till):
    dollars = "def price(self, text): return float(text) + getattr(self, 'fee', 0)"
    provider = ScriptedProvider(dollars, dollars.replace("float(text)", "float(text) * 100"))
    assert till("in dollars")(provider=provider).price("12.5") == 12.5
    with pytest.raises(FrozenError, match=r"(?s)earlier declaration.*in dollars"):
        till("in cents")(frozen=True).price("12.5")
    verdicts = checks.check_class(till("in cents"), declarations.Loaded.of([]), {})
    assert [verdict.status for verdict in verdicts] == ["FAIL"]
    assert till("in cents")(provider=provider).price("12.5") == 1250
    assert dollars in provider.requests[1].user_prompt
    assert "in cents" in provider.requests[1].user_prompt
    # A declaration that a function makes again lives beside the other.
    assert till("in dollars")(provider=ScriptedProvider(dollars)).price("2") == 2
    assert [till(u)(frozen=True).price("1") for u in ("in dollars", "in cents")] == [1, 100]


def test_a_program_that_is_kept_serves_both_declarations(home):
    provider = ScriptedProvider({"price": "def price(self, text): return float(text)"})
    for unit in ("in dollars", "in US dollars") * 2:
        assert by_result(unit)(provider=provider).price("2") == 2
    assert (len(provider.requests), len([*home.rglob("*.py")])) == (2, 1)


@pytest.mark.parametrize(("rate", "answers"), [("0.25", [5, 10]), ("self.RATE", [5, 10])])
def test_a_constant_that_the_program_copied_is_part_of_the_declaration(rate, answers):
    def taxed(share):
        class Shop(Agent):
            RATE = share

            def tax(self, price: float) -> float: ...

        return Shop(provider=provider).tax(20)

    code = "def tax(self, price): return price * {}"
    provider = ScriptedProvider(code.format(rate), code.format("0.5"))
    assert [taxed(0.25), taxed(0.5)] == answers
    assert len(provider.requests) == (1 if "RATE" in rate else 2)


def test_the_model_is_shown_the_program_of_an_earlier_header():
    class Before(Agent):
        """Edits."""

        def slug(self, title: str) -> str:
            """With hyphens."""

    class After(Agent):
        """Edits."""

        def slug(self, title: str) -> str:
            """With underscores."""

    old = "def slug(self, title): return title.replace(' ', '-')"
    provider = ScriptedProvider(old, old.replace("-", "_"))
    assert [kind(provider=provider).slug("a b") for kind in (Before, After)] == ["a-b", "a_b"]
    assert old in provider.requests[1].user_prompt
    assert "With hyphens" in provider.requests[1].user_prompt


def test_recent_calls_have_the_arguments_as_they_were_passed(scripted):
    agent, _ = scripted(RATIO, "def last(self): return recent_calls()[-1]")
    assert agent.ratio(6, 3) == agent.ratio(6, bottom=3)
    assert agent.last() == {"method": "ratio", "args": [6], "kwargs": {"bottom": 3}, "result": 2}
