"""The error of a program can be caught by the class of the exception that the program raised."""

import decimal
import json
import pickle

import pytest

import recurgent
from recurgent import Agent, ExecutionError, Refused
from recurgent.testing import ScriptedProvider


def failing(scripted, expression):
    code = f"import decimal, json\ndef parse(self, text):\n    return {expression}"
    return scripted(code, max_attempts=1)[0]


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("int(text)", ValueError),
        ("{}[text]", KeyError),
        ("{}[text]", LookupError),
        ("len(text) / 0", ZeroDivisionError),
        ("json.loads(text)", json.JSONDecodeError),
        ("decimal.Decimal(text)", decimal.InvalidOperation),
        ("text.encode('utf-16').decode()", UnicodeDecodeError),
    ],
)
def test_it_is_both_that_class_and_an_execution_error(scripted, expression, kind):
    with pytest.raises(kind) as caught:
        failing(scripted, expression).parse("x")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, kind) and isinstance(error, ExecutionError)
        assert error.error_type == "execution"
        assert str(error).startswith("helper.parse raised")


@pytest.mark.parametrize(
    ("expression", "kind"),
    [("next(iter(text[1:]))", StopIteration), ("text.nothing", AttributeError)],
)
def test_it_is_never_one_that_python_swallows(scripted, expression, kind):
    with pytest.raises(ExecutionError) as caught:
        [*map(failing(scripted, expression).parse, ["x"])]
    assert caught.value.exception == kind.__name__
    assert not isinstance(caught.value, kind)


def test_a_documented_exception_is_a_refusal_of_that_class_in_a_batch_too():
    class Parser(Agent):
        def parse(self, text: str) -> int:
            """The number.

            >>> self.parse("")
            Traceback (most recent call last):
            ValueError: ...
            """

    agent = Parser(provider=ScriptedProvider("def parse(self, text):\n    return int(text)"))
    with pytest.raises(ValueError) as caught:
        recurgent.map(agent.parse, ["1", "2", "3", "x"])
    assert isinstance(caught.value, Refused)
    assert caught.value.results == [1, 2, 3]


def test_it_is_still_caught_once_a_repair_refuses_that_input(scripted):
    plain = "def parse(self, text):\n    return int(text)"
    careful = (
        "def parse(self, text):\n    if not text.isdigit():\n        raise Refused('no number')\n"
        "    return int(text)"
    )
    agent, _ = scripted(plain, careful)
    assert agent.parse("1") == 1
    for _ in range(2):
        with pytest.raises(ValueError, match="no number"):
            agent.parse("x")


def test_a_programs_except_value_error_does_not_hide_a_siblings_refusal(scripted):
    outer = "def outer(self):\n    try:\n        self.inner()\n    except ValueError:\n        pass"
    agent, _ = scripted(outer, "def inner(self):\n    raise Refused('no')")
    with pytest.raises(Refused):
        agent.outer()
