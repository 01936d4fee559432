"""Each project has a store, and copies from the one that Recurgent 0.1 shared between them all."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent, FrozenError
from recurgent.testing import ScriptedProvider

RELEASED = Path(__file__).parents[1] / "fixtures/format-1/home/programs"
DOUBLE = "def double(self, x):\n    return x * 2\n"


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def enter(name):
        folder = tmp_path / (name or "cwd")
        (folder / "src").mkdir(parents=True, exist_ok=True)
        if name:
            (folder / "pyproject.toml").touch()
        monkeypatch.chdir(folder / "src")

    return enter


@pytest.fixture
def shared(home):
    return shutil.copytree(RELEASED, home / "programs")


def calculator(*replies, **settings):
    return Agent("calculator", provider=ScriptedProvider(*replies), **settings)


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def programs(*arguments):
    command = [sys.executable, "-m", "recurgent", "programs", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_two_projects_share_no_program_and_no_record(enter, scripted):
    parse = "def parse_date(self, text):\n    {}, year = map(int, text.split('/'))\n    return day"
    enter("american")
    assert scripted(parse.format("month, day"), role="parser")[0].parse_date("03/04/1987") == 4
    enter("british")
    mended = parse.format("day, month").replace("text.split", "text.replace('.', '/').split")
    parser, provider = scripted(parse.format("day, month"), mended, role="parser")
    assert (parser.parse_date("03/04/2026"), parser.parse_date("5.6.2026")) == (3, 5)
    assert "1987" not in str(provider.requests) and "month, day" not in str(provider.requests)
    enter("american")
    assert Agent("parser", frozen=True).parse_date("03/04/2026") == 4


def test_a_released_program_is_confirmed_for_its_first_call_only(shared):
    calc = calculator(DOUBLE)
    assert (calc.double(4), calc.double(2.5), recurgent.usage(calc).model_calls) == (8, 5, 0)
    assert json.loads((shared / "calculator/double.json").read_text())["format"] == 2
    assert not [*shared.glob("calculator-*/double-*")]
    with pytest.raises(FrozenError):
        calculator(frozen=True).double("ab")
    assert (calc.double("ab"), recurgent.usage(calc).model_calls) == ("abab", 1)


@pytest.mark.parametrize("project", ["shop", None])
def test_frozen_a_released_program_serves_every_call_and_nothing_is_written(
    shared, home, enter, project
):
    enter(project)
    before, calc = files(home), calculator(frozen=True, log=False).remember(other=1)
    assert [calc.double(each) for each in (4, "ab", [1])] == [8, "abab", [1, 1]]
    assert files(home) == before


def test_a_project_copies_a_program_once_and_leaves_its_calls_behind(shared, home, enter):
    enter("shop")
    before = files(shared)
    assert "calculator.double" in programs("list")
    assert calculator().remember(memory=1).add(2) == 3
    [own] = home.glob("project-programs/shop-*")
    [calls] = own.glob("*/*.calls.json")
    assert [each["args"] for each in json.loads(calls.read_text())["calls"]["1"]] == [[2]]
    assert (files(shared), len([*own.glob("*/*.py")])) == (before, 1)
    shutil.rmtree(shared)
    assert calculator(frozen=True).remember(memory=1).add(3) == 4


def test_taught_examples_come_along_unless_they_hold_state(shared, home, enter, capsys):
    [file] = shared.glob("calc*/double-????????.json")
    record = json.loads(file.read_text())
    plain = record["taught"][0] | {"state": {}}
    record["taught"] = [plain, plain | {"args": [1], "returns": 2, "state": {"client": ["Acme"]}}]
    file.write_text(json.dumps(record))
    enter("shop")
    assert calculator().double(4) == 8
    assert "calculator.double comes to this project without 1 taught example with state" in (
        notices := capsys.readouterr().err
    )
    assert str(file) in notices
    [own] = home.glob("project-programs/*/*/double.examples/*")
    assert own.read_text().endswith("\n>>> double(5)\n10\n")


@pytest.mark.parametrize("was_used", [True, False])
def test_a_forgotten_program_is_not_copied_again(shared, enter, was_used):
    enter("shop")
    if was_used:
        calculator().double(1)
    programs("forget", "calculator", "double")
    assert "double" not in programs("list")
    with pytest.raises(FrozenError):
        calculator(frozen=True).double(1)
    assert calculator(DOUBLE.replace("2", "20")).double(1) == 20
    enter("bank")
    assert calculator(frozen=True).double(1) == 2


def test_work_outside_any_project_neither_hides_a_released_program_nor_shares_a_new_one(
    shared, enter
):
    outside = calculator(DOUBLE.replace("x *", "(x or 0) *"), "def half(self, x): return x / 2")
    assert (outside.double(1), outside.double(None), outside.half(1)) == (2, 0, 0.5)
    enter("shop")
    assert calculator(frozen=True).double(3) == 6
    assert "x or 0" not in programs("show", "calculator", "double")
    with pytest.raises(FrozenError):
        calculator(frozen=True).half(1)


def test_a_store_that_the_user_named_copies_nothing(shared, enter):
    enter("shop")
    with pytest.raises(FrozenError):
        calculator(frozen=True, store="programs").double(1)
