"""`recurgent programs build` writes what declarations lack, from their examples."""

import json
import shutil
import textwrap
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from recurgent import UsageError
from recurgent.cli.app import app
from recurgent.testing import forbid_model_requests


def method(name, *examples, head="def", parameters="n: int"):
    lines = [f"{head} {name}(self, {parameters}) -> int:", '"""Works out a number.', ""]
    lines += [line for given, wanted in examples for line in (f">>> {name}({given})", str(wanted))]
    return "\n    ".join([*lines, '"""\n'])


DOUBLE, TRIPLE = method("double", (2, 4)), method("triple", (2, 6))
TWICE, THRICE = "def double(self, n): return n + n", "def triple(self, n): return 3 * n"
SQUARE = "def double(self, n): return n * n"
PROGRAM = Path("programs/shop/double.py")


def is_settled(shop):
    before = shop.files()
    said = shop.build()
    assert shop.files() == before and not shop.provider.requests
    return all(line.startswith("up to date") for line in said.splitlines()[:-1])


def test_missing_programs_are_written_and_a_second_build_does_nothing(shop):
    shop.declare(DOUBLE + TRIPLE + '@judge\ndef rate(self, n: int) -> int:\n    """Rates."""')
    assert shop.build(
        double=TWICE, triple=["def triple(self, n): return n", THRICE]
    ).splitlines() == [
        "written     Shop.double (1 request)",
        "written     Shop.triple (2 requests)",
        "2 written, 3 requests",
    ]
    assert is_settled(shop)
    shop.passes("--agent", "shop", "--frozen-code")


@pytest.mark.parametrize(
    ("members", "settings", "code"),
    [
        (method("double", (2, 4), head="async def"), "", TWICE),
        (DOUBLE, "tolerant=True", TWICE),
        (DOUBLE, "frozen=True", TWICE),
        (DOUBLE, "", "def double(self, n): return ask(str(n), returns=int)"),
        (
            method("double", (2, 4), ("1, 2", 6), parameters="*n: int"),
            "",
            "def double(self, *n): return 2 * sum(n)",
        ),
    ],
    ids=["async", "tolerant", "frozen", "asks", "variadic"],
)
def test_any_agent_can_be_built(shop, members, settings, code):
    shop.declare(members, settings)
    assert shop.build(double=code, ask="4").startswith("written")
    assert is_settled(shop)


def test_only_the_environment_freezes_a_build(shop, monkeypatch):
    shop.declare(DOUBLE)
    shop.write({"recurgent.toml": 'store = "programs"\nfrozen = true'})
    for value in ("1", "code"):
        monkeypatch.setenv("RECURGENT_FROZEN", value)
        with pytest.raises(UsageError, match="RECURGENT_FROZEN"):
            shop.build()
    monkeypatch.delenv("RECURGENT_FROZEN")
    shop.build(double=TWICE)
    assert shop.agent().double(5) == 10


@pytest.mark.parametrize("agent", ["shop", "Shop(provider=provider)"])
def test_an_example_may_use_another_agent_of_a_frozen_project(shop, agent):
    shop.declare(DOUBLE.replace(">>> ", f">>> {agent}."))
    shop.write({"recurgent.toml": 'store = "programs"\nfrozen = true'})
    assert shop.build(double=TWICE).startswith("written     Shop.double (1 request)")
    assert "1 example" in shop.passes("--agent", "shop")


def test_a_changed_declaration_is_kept_or_amended(shop):
    shop.declare(DOUBLE)
    shop.build(double=SQUARE)
    shop.replace("Works out", "Computes")
    assert shop.build(double=SQUARE).startswith("kept        Shop.double (1 request)")
    shop.declare(method("double", (2, 4), (0, 0)).replace("Works out", "Computes"))
    assert shop.build().startswith("kept        Shop.double\n")
    assert "2 examples" in shop.passes()
    shop.declare(method("double", (2, 4), (3, 6)))
    assert shop.build(double=TWICE).startswith("amended")
    assert PROGRAM.read_text().strip() == TWICE and is_settled(shop)


def test_a_program_that_has_come_to_fail_its_example_is_repaired(shop):
    shop.declare("def factor(self): return 2\n" + DOUBLE)
    shop.build(double="def double(self, n): return n * self.factor()")
    shop.replace("return 2", "return 3")
    assert shop.build(double=TWICE).startswith("amended")


def test_the_repair_of_an_edited_program_waits(shop):
    shop.declare(DOUBLE + TRIPLE)
    shop.build(double=TWICE, triple=THRICE)
    PROGRAM.write_text(SQUARE)
    recurgent.teach(shop.agent().double, (3,), returns=6)
    for requests in (1, 0):
        shop.script(double=TWICE)
        status, said = shop.run("build", "shop")
        assert (status, len(shop.provider.requests), PROGRAM.read_text()) == (1, requests, SQUARE)
        assert said.startswith("waiting") and "programs approve Shop double" in said


def test_a_failure_does_not_stop_the_rest(shop):
    shop.declare(method("half") + DOUBLE + method("same", (1, 1)) + TRIPLE)
    shop.script(
        double="def double(self, n): return n", same="def same(self, n): return 1", triple=THRICE
    )
    status, said = shop.run("build", "shop")
    half, double, same, triple, _ = said.splitlines()
    assert status == 1 and "failed" in half and "Add an example" in half
    assert "(3 requests)" in double and "expected 4" in double
    assert "example with another value" in same and triple.startswith("written")


def test_a_taught_example_or_a_recorded_call_will_do(shop):
    shop.declare("base: int = 0\n" + method("double"))
    recurgent.teach(shop.agent().double, (2,), returns=4)
    assert shop.build(double=TWICE).startswith("written")
    shop.declare("base: int = 0\n" + method("double") + method("triple"))
    shop.script(triple=THRICE)
    shop.agent().triple(7)
    shop.declare(
        "base: int = 0\n" + method("double") + method("triple", parameters="n: int, m: int = 0")
    )
    said = shop.build(triple="def triple(self, n, m): return 3 * n + m")
    assert "amended     Shop.triple" in said and "7" in shop.provider.requests[0].user_prompt


def test_methods_that_call_each_other_end_in_order(shop):
    shop.declare(method("double") + method("quad", (2, 8)))
    said = shop.build(quad="def quad(self, n): return self.double(self.double(n))", double=TWICE)
    assert "2 written" in said and is_settled(shop)
    PROGRAM.unlink()
    assert "written     Shop.double" in shop.build(double=TWICE)


def test_the_options(shop):
    shop.declare(DOUBLE)
    shop.script(double=["def double(self, n): return ask(n, int)", TWICE])
    status, said = shop.run("build", "shop.py", "--budget", '{"model_calls": 1}', "--no-asks")
    assert status == 1 and "budget of 1" in said
    shop.script(double="import yaml\n" + TWICE)
    assert shop.run("build", "shop:Shop", "--store", "other", "--imports", "yaml")[0] == 0
    assert Path("other/shop/double.py").exists() and not PROGRAM.exists()
    shop.declare(DOUBLE, "store=False")
    assert "store=False" in shop.run("build", "shop")[1]


def test_a_store_of_format_1_is_migrated_with_no_request(project):
    fixture = Path(__file__).parents[1] / "fixtures/format-1/home/programs"
    [old] = fixture.glob("prepares-*")
    shutil.copytree(old, Path("programs", old.name))
    record = json.loads(next(old.glob("slug-????????.json")).read_text())
    header = textwrap.indent(record["contract"]["header"], "    ")
    head = f"import recurgent\nclass Editor(recurgent.Agent):\n    {record['role']!r}\n"
    project({"editor.py": head + header})
    with forbid_model_requests():
        said = CliRunner().invoke(app, ["programs", "build", "editor"]).stdout
    assert said.startswith("kept")
    assert json.loads(Path("programs/editor/slug.json").read_text())["owner"]["file"] == "editor.py"
