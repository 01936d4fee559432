"""A word of a command line becomes a number only if nothing is lost."""

import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from recurgent.cli.app import app
from recurgent.signatures.words import value_of

TEXTS = ["1.10", "007", "1e3", "1E3", "1_000", "+5", "-0", "nan", "NaN", "-Infinity", "1e999"]
TEXTS += [" 5", "5\n", ".5", "5.", "0x10", "12345678901234567890.5", "1234e5678", "9" * 5000]
NUMBERS = {"5": 5, "-3": -3, "1.1": 1.1, "2.0": 2.0, "0.00001": 1e-5, "1e-07": 1e-7}
NUMBERS |= {"12345678901234567891": 12345678901234567891, "(1.10)": 1.1, "(1e3)": 1000.0}
TILL = """
from recurgent import Agent

class Till(Agent):
    rate: float = 0.0
    code: str = ""

    def show(self, price: float, *tags: str, **sizes: float) -> list:
        return [self.rate, self.code, price, tags, sizes]
"""


def call(*args):
    return json.loads(CliRunner().invoke(app, ["call", *args], catch_exceptions=False).stdout)


@pytest.mark.parametrize(
    ("word", "value"),
    [*zip(TEXTS, TEXTS, strict=True), *NUMBERS.items()],
    ids=lambda it: str(it)[:9],
)
def test_arguments_keywords_and_state_are_read_alike(scripted, word, value):
    code = "def tag(self, first, to): return [first, to, self.last]"
    scripted(code, role="release")[0].remember(last=value).tag(value, to=value)
    found = call("release", "tag", word, f"to={word}", "--state", f"last={word}", "--frozen")
    assert repr(found) == repr([value] * 3)


def test_a_declared_type_decides(monkeypatch):
    Path("till_of_words.py").write_text(TILL)
    monkeypatch.setattr(sys, "path", [*sys.path])
    state = ["--state", "rate=0.50", "--state", "code=42"]
    found = call("till_of_words:Till", "show", "1.10", "1", "2", "box=2.50", *state)
    assert found == [0.5, "42", 1.1, ["1", "2"], {"box": 2.5}]


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (Annotated[float, "metres"] | None, [1.1, 5]),
        (Decimal | None, ["1.10", "5"]),
        (int | str, ["1.10", 5]),
    ],
)
def test_so_does_a_union(annotation, values):
    assert [value_of(word, annotation) for word in ("1.10", "5")] == values


@given(st.text("0123456789.-+eE_ "))
def test_no_digit_or_sign_is_lost(word):
    value = value_of(word)
    assert word in (value, repr(value)) or word == f"{Decimal(repr(value)):f}"


@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_that_was_printed_is_read_back(number):
    assert repr(value_of(json.dumps(number))) == repr(number)
