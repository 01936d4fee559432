import ast
import gc
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import Agent, InvalidCodeError
from recurgent.programs import program
from recurgent.runtime.generation import replies
from recurgent.testing import ScriptedProvider

FINAL = 'def wrap(self, text):\n    return """\n```\n""" + text + "```"'


@pytest.mark.parametrize(
    "reply",
    [
        FINAL,
        json.dumps({"code": FINAL}),
        f"```json\n{json.dumps({'code': FINAL})}\n```",
        f"Draft:\n```python\ndef wrap(self, text): return 0\n```\nFinal:\n```python\n{FINAL}\n```",
        f"```py\n{FINAL}\n```\nUse it so:\n```python\nobj.wrap('a')\n```\n```text\nok\n```",
        f"~~~\n{FINAL}\n~~~".replace("\n", "\r\n"),
        f"Here it is:\n\n{FINAL}\n\nThis wraps the text.",
    ],
)
def test_the_final_function_runs_whole(scripted, reply):
    assert scripted(reply)[0].wrap("a") == "\n```\na```"


@pytest.mark.parametrize(
    "reply",
    [
        "```python\ndef wrap(self, text):\n    text = text.strip()\n",
        "```python\ndef wrap(self, text): return text\n```\nNo:\n```python\ndef wrap(self:\n```",
        "def other(self, text): return text",
        "def wrap(self): return 1",
        "class Helper:\n    def wrap(self, text): return text",
        "Sorry",
        "42",
        "",
        "x = 1\n" * 100_000,
    ],
    ids=range(9),
)
def test_a_reply_without_a_whole_fitting_program_is_invalid(scripted, reply):
    with pytest.raises(InvalidCodeError):
        scripted(reply, max_attempts=1)[0].wrap("a")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("math.floor(1.5)", 1),
        ("sqrt(4)", 2),
        ("Counter('aab')['a']", 2),
        ("datetime(2020, 1, 2).day", 2),
        ("datetime.date(2020, 1, 3).day", 3),
        ("urllib.parse.quote('a b')", "a%20b"),
    ],
)
def test_forgotten_imports_are_supplied(scripted, expression, value):
    assert scripted(f"def get(self): return {expression}")[0].get() == value


@pytest.mark.parametrize(
    "body",
    [
        "return 1 if n < 2 else n * fact(n - 1)",
        "return 1 if n < 2 else n * fact(self, n - 1)",
        "return len('é') if n < 2 else fact(n - 1) * fact(1) * n",
        "return 1 if n < 2 else n * int(f'{fact(n - 1)}')",
        "from math import factorial as fact\n    return fact(n)",
        "fact = lambda k: k * fact(k - 1) if k else 1\n    return fact(n)",
        "def fact(k): return k * fact(k - 1) if k else 1\n    return fact(n)",
    ],
)
def test_a_method_may_call_itself_by_its_bare_name(scripted, body):
    assert scripted(f"def fact(self, n):\n    {body}", max_attempts=1)[0].fact(5) == 120


def test_a_declared_method_may_be_called_bare_and_a_builtin_stays_itself():
    class Till(Agent):
        def tax(self, amount):
            return amount // 10

    provider = ScriptedProvider("def sum(self, prices): return sum(prices) + tax(sum(prices))")
    assert Till(provider=provider, max_attempts=1).sum([40, 60]) == 110


PIECES = ["```", "```python", "\n", "def f(self):", "    return 1", '"""', "result = 1", "{", "\0"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_any_reply_gives_a_program_or_invalid_code(reply):
    try:
        code = replies.with_imports(replies.with_self(replies.code_in(reply, "f"), ()), ())
        assert program.check(code, "f").code == code
    except InvalidCodeError as error:
        assert str(error)


@given(st.text(st.sampled_from("`~\n abc")), st.text(st.sampled_from("\n abc.")))
def test_no_string_in_the_code_and_no_prose_around_it_changes_the_code(inside, prose):
    code = f'def f(self):\n    return """{inside}"""\n'
    assert replies.code_in(f"Well, {prose}:\n```python\n{code}```\n{prose}", "f") == code


def test_a_program_is_read_while_something_else_parses(scripted):
    """A finaliser stands in for the other thread, which the collector would let in."""
    remaining = [3]

    class Garbage:
        def __del__(self):
            frame = sys._getframe(1)
            if frame.f_code is ast.parse.__code__ and remaining[0]:
                remaining[0] -= 1
                ast.parse("1")

    def litter(phase, _):
        if phase == "stop":
            garbage = Garbage()
            garbage.itself = garbage

    agent, _ = scripted("def one(self):\n" + "    x = [1, (2, 3)]\n" * 2000 + "    return 1")
    gc.callbacks.append(litter)
    try:
        assert agent.one() == 1
    finally:
        gc.callbacks.remove(litter)
