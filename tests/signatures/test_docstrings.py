import subprocess
import sys
from pathlib import Path

import pytest

from recurgent import Agent, UsageError, judge

UNIT = "cents"
SHOP = '''
import sys, pydantic, recurgent
from recurgent.testing import ScriptedProvider

class Price(pydantic.BaseModel):
    """What a thing costs."""
    cents: int = pydantic.Field(description="with tax")

class Till(recurgent.Agent):
    """Reads prices."""

    def price(self, text: str) -> Price:
        """The price.

        >>> price("2").cents
        200
        """

    def label(self, text: str) -> str:
        """In capitals."""

    @recurgent.judge
    def fair(self, text: str) -> bool:
        """Whether it is fair."""

replies = {"price": "def price(self, text): return Price(int(text) * 100)", "fair": "true"}
till = Till(provider=ScriptedProvider(replies), frozen="frozen" in sys.argv)
try:
    print(getattr(till, sys.argv[1])("3"))
except recurgent.RecurgentError as error:
    print(error.error_type, error)
'''


def test_text_that_is_no_docstring_is_refused():
    def plain(self):
        f"""In {UNIT}."""  # noqa: B021

    def without_fields(self):
        f"""In cents."""  # noqa: B021, F541

    def with_a_stub(self):
        f"""In {UNIT}."""  # noqa: B021
        raise NotImplementedError

    def formatted(self):
        """In {}.""".format(UNIT)  # noqa: UP032

    def added(self):
        "In " + UNIT

    scope = {"UNIT": UNIT}
    exec('def typed_in(self):\n    f"In {UNIT}."', scope)
    for method in (plain, without_fields, with_a_stub, formatted, added, scope["typed_in"]):
        with pytest.raises(UsageError, match="f-string"):
            type("Till", (Agent,), {"price": method})
        with pytest.raises(UsageError, match="f-string"):
            judge(method)


def test_a_real_method_may_use_f_strings(capsys):
    class Till(Agent):
        def show(self):
            print(f"In {UNIT}.")

        def unit(self):
            return f"In {UNIT}."

    assert (Till().show(), Till().unit(), capsys.readouterr().out) == (
        None,
        "In cents.",
        "In cents.\n",
    )


def test_without_docstrings_no_model_is_asked_and_stored_programs_run():
    Path("shop.py").write_text(SHOP)

    def run(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True).stdout

    assert run("shop.py", "price") == run("-OO", "shop.py", "price", "frozen") == "cents=300\n"
    for method in ("label", "fair"):
        assert run("-OO", "shop.py", method).startswith(f"usage Till.{method} needs a model, but")
