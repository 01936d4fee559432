"""`@recurgent.function` and `@recurgent.judge` on functions outside any class."""

import asyncio
import functools
import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal

import cloudpickle
import pandas as pd
import pytest

import recurgent
from recurgent import Agent, ContractViolationError, FrozenError, UsageError
from recurgent.testing import ScriptedProvider

AMOUNT = "def amount(self, text): return Decimal(text.strip('$').replace(',', ''))"
DOUBLE = "def double(self, n): return 2 * n"


@recurgent.function(provider=ScriptedProvider({"amount": AMOUNT}), store=False, log=False)
def amount(text: str) -> Decimal:
    """The amount of money in the text.

    >>> amount("$1,200.50")
    Decimal('1200.50')
    """


def doubling(*replies, **settings):
    provider = ScriptedProvider(*replies or [DOUBLE])

    @recurgent.function(provider=provider, **settings)
    def double(n: int) -> int:
        """Twice the number.

        >>> double(2)
        4
        """

    return double, provider


def exported(function):
    exec(recurgent.export(function), names := {"__name__": "exported"})
    return names[function.__name__]


def test_it_is_a_function_to_inspect_pickle_and_pandas():
    assert inspect.isfunction(amount) and amount.__doc__.startswith("The amount")
    assert str(inspect.signature(amount)) == "(text: str) -> decimal.Decimal"
    assert pickle.loads(pickle.dumps(amount)) is amount
    assert pd.Series(["$1", "2,000"]).apply(amount).tolist() == [1, 2000]
    assert amount(text="$3") == 3


def test_its_examples_and_types_bind():
    double, provider = doubling("def double(self, n): return n", DOUBLE)
    with pytest.raises(UsageError, match="`n`"):
        double("many")
    assert not provider.requests
    assert double(5) == 10 and recurgent.usage(double).model_calls == 2


def test_a_bare_decorator_reads_its_settings_at_the_first_call(monkeypatch):
    @recurgent.function
    def double(n: int) -> int: ...

    monkeypatch.setenv("RECURGENT_FROZEN", "1")
    with pytest.raises(FrozenError, match="double"):
        double(1)


def test_map_teach_export_and_aio_take_it():
    capped = "def double(self, n): return min(2 * n, 10)"
    double, _ = doubling(DOUBLE, capped)
    assert recurgent.map(double, [1, 2, 3]) == [2, 4, 6]
    recurgent.teach(double, args=(50,), returns=10)
    assert asyncio.run(recurgent.aio(double)(7)) == 10
    assert exported(double)(n=8) == 10


def test_threads_that_meet_at_the_first_call_share_one_agent():
    double, provider = doubling(store=False)
    with ThreadPoolExecutor(8) as pool:
        assert [*pool.map(double, range(8))] == [*range(0, 16, 2)]
    assert len(provider.requests) == recurgent.usage(double).model_calls == 1


def test_nothing_lasts_between_calls():
    counting = "def count(self):\n    self.n = context.get('n', 0) + 1\n    return self.n"
    provider = ScriptedProvider(counting, "def count(self): return len(recent_calls())")

    @recurgent.function(provider=provider)
    def count() -> int: ...

    assert [count(), count(), count()] == [0, 0, 0]
    assert "a function has no state" in provider.requests[1].user_prompt


def test_any_parameters_and_local_classes_work_and_are_exported():
    @dataclass
    class Line:
        text: str

    code = "def join(self, a, /, *more, sep='-'): return Line(sep.join([a, *more]))"

    @recurgent.function(provider=ScriptedProvider({"join": code}))
    def join(a: str, /, *more: str, sep: str = "-") -> "Line": ...

    assert join("a", "b", sep="+") == Line("a+b")
    assert exported(join)("c", "d").text == "c-d"


@pytest.mark.parametrize("name", ["remember", "delegate", "_hidden", "ask", "sorted"])
def test_a_function_may_have_a_name_that_an_agent_or_python_uses(name):
    code = f"def {name}(self, n): return n + 1"
    exec(f"def {name}(n: int) -> int: ...", names := {"__name__": "odd"})
    assert recurgent.function(provider=ScriptedProvider(code))(names[name])(1) == 2


def test_an_async_function_is_awaited():
    @recurgent.function(provider=ScriptedProvider(DOUBLE))
    async def double(n: int) -> int: ...

    assert inspect.iscoroutinefunction(double)
    assert asyncio.run(double(2)) == asyncio.run(exported(double)(2)) == 4
    assert recurgent.map(double, [1, 2]) == [2, 4]


def test_a_tolerant_function_gives_outcomes():
    double, _ = doubling(tolerant=True)
    assert (double(1).value, double("many").error_type) == (2, "usage")


def test_a_scripts_function_is_pickled_by_value_without_its_agent():
    source = "@recurgent.function(frozen=True)\ndef half(n: int) -> int: ..."
    exec(source, names := {"__name__": "__main__", "recurgent": recurgent})
    with pytest.raises(FrozenError):
        names["half"](1)
    with pytest.raises(FrozenError):
        recurgent.map(cloudpickle.loads(cloudpickle.dumps(names["half"])), [1])


def test_a_secret_is_known_by_its_parameters_name(home):
    provider = ScriptedProvider("def is_long(self, a, b): return len(a) > b")

    @recurgent.function(provider=provider)
    def is_long(password: str, limit: int) -> bool: ...

    assert is_long("tea for two", 3)
    written = [path.read_text() for path in home.rglob("*") if path.is_file()]
    assert "tea for two" not in "".join([*written, provider.requests[0].user_prompt])


def test_a_judge_answers_each_call():
    provider = ScriptedProvider('"happy"', '"sad"', '"cross"')

    @recurgent.judge(provider=provider, max_attempts=1)
    def mood(review: str) -> Literal["happy", "sad"]:
        """How the writer feels."""

    assert recurgent.map(mood, ["Good", "Bad"]) == ["happy", "sad"]
    assert "How the writer feels." in provider.requests[0].user_prompt
    with pytest.raises(ContractViolationError):
        mood("Hm")


def with_body(n):
    return n


def generator(n):
    yield n


class Plain:
    def method(self): ...


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (lambda n: None, "written with `def`"),
        ("programs", "settings by keyword"),
        (Plain, "written with `def`"),
        (Plain.method, "is a method"),
        (with_body, "has a body"),
        (generator, "has a body"),
        (amount, "below that one"),
    ],
)
def test_what_cannot_be_such_a_function_is_refused(given, said):
    with pytest.raises(UsageError, match=said):
        recurgent.function(given)


def test_mistakes_in_its_use_are_named():
    with pytest.raises(UsageError, match="timeout"):
        doubling(timeuot=3)
    with pytest.raises(UsageError, match="__wrapped__"):
        recurgent.map(functools.cache(amount), ["1"])
    with pytest.raises(UsageError, match="keyword of the class"):

        class Critic(Agent):
            @recurgent.judge(model="other")
            def mood(self, review: str) -> str: ...


SCRIPT = '''
import recurgent
from recurgent.testing import ScriptedProvider

@recurgent.function(provider=ScriptedProvider("def scale(self, n): return {} * n"))
def scale(n: int) -> int:
    """Scales."""

if __name__ == "__main__":
    print(scale(1))
'''


def test_a_script_shares_its_program_with_its_import_and_not_with_another_module():
    def run(*words):
        return subprocess.check_output([sys.executable, *words], text=True).strip()

    Path("one.py").write_text(SCRIPT.format(2))
    Path("two.py").write_text(SCRIPT.format(3))
    assert run("one.py") == "2"
    Path("one.py").write_text(SCRIPT.format(100))
    assert run("-c", "import one, two; print(one.scale(1), two.scale(1))") == "2 3"
