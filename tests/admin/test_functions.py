"""The commands know plain functions, and the stores that their keywords name."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recurgent import RecurgentError
from recurgent.admin.declarations import load
from recurgent.cli.app import app

MODULE = '''
import recurgent
from shop_model import provider

@recurgent.function(provider=provider{})
def double(n: int) -> int:
    """Twice the number.

    >>> double(2)
    4
    """

@recurgent.function(provider=provider)
def triple(n: int) -> int:
    """
    >>> triple(double(1))
    6
    """
'''
DOUBLE, TRIPLE = "def double(self, n): return 2 * n", "def triple(self, n): return 3 * n"


@pytest.fixture
def built(shop):
    shop.write({"shop.py": MODULE.format("")})
    assert "2 written, 2 requests" in shop.build(double=DOUBLE, triple=TRIPLE)
    return shop


def command(*words):
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def function(shop, name):
    shop.write({})
    load("shop")
    return getattr(__import__("shop"), name)


def test_built_functions_are_listed_and_checked(built):
    assert sorted(path.name for path in Path("programs/shop").glob("*.py")) == [
        "double.py",
        "triple.py",
    ]
    assert (
        "triple" in built.run("list", "shop")[1] and "triple" not in built.run("list", "double")[1]
    )
    assert "shop.double" in built.passes() and "shop.triple" in built.passes("--agent", "shop")
    built.replace("2 * n", "n", "programs/shop/double.py")
    assert "shop.double" in built.fails() and "shop.double" in built.fails("--agent", "shop:double")


def test_a_changed_declaration_fails_the_check_until_it_is_approved(built):
    built.replace("Twice the", "Two times the")
    assert "shop.double" in built.fails()
    assert built.run("approve", "shop:double")[0] == 0
    built.passes()
    built.passes("--agent", "shop")


def test_a_function_that_is_gone_is_pruned(built):
    built.replace("triple", "treble")
    assert "function triple is gone" in built.passes()
    built.run("prune", "shop")
    assert [path.name for path in Path("programs/shop").glob("*.py")] == ["double.py"]


def test_a_function_keeps_its_program_when_its_file_is_renamed(built):
    Path("shop.py").rename("sums.py")
    built.script(double=DOUBLE, triple=TRIPLE)
    assert built.run("build", "sums")[0] == 0
    assert len([*Path("programs").rglob("*.py")]) == 2


@pytest.mark.parametrize("name", ["double", "shop:double"])
def test_an_export_has_the_function(built, name):
    exec(command("export", name), names := {"__name__": "exported"})
    assert names["double"](4) == 8


@pytest.mark.parametrize("words", [(), ("--agent", "shop")])
def test_a_logged_call_is_taught_to_its_own_function(built, log_lines, words):
    function(built, "triple")(5)
    command("teach", log_lines()[-1]["call_id"], "--returns", "16", *words)
    assert len([*Path("programs/shop/triple.examples").iterdir()]) == 1
    assert "shop.triple" in built.fails("--agent", "shop")


def test_a_repair_is_approved_in_the_store_that_a_keyword_names(shop):
    shop.write(
        {
            "shop.py": MODULE.format(", store='own'").partition(
                "\n@recurgent.function(provider=provider)"
            )[0]
        }
    )
    shop.build(double="def double(self, n): return [0, 2, 4][n]")
    assert shop.run("approve", "shop:double")[0] == 0
    shop.script(double=DOUBLE)
    with pytest.raises(RecurgentError, match="approve"):
        function(shop, "double")(9)
    said = shop.run("pending", "shop:double")[1]
    assert shop.run(*shlex.split(said.split("`recurgent programs ")[-1].partition("`")[0]))[0] == 0
    assert function(shop, "double")(9) == 18
    assert json.loads(Path("own/shop/double.json").read_text())["owner"]["function"] == "double"
