"""A store of format 1 is read as it is, and rewritten in format 2 without any loss."""

import itertools
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import recurgent
from recurgent import Agent, ContractViolationError, FrozenError
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider

RELEASED = Path(__file__).parents[1] / "fixtures/format-1/home/programs"
EDITOR = '''
import recurgent

class Editor(recurgent.Agent):
    """Prepares articles for the web."""

    def slug(self, title: str) -> str:
        """
        >>> slug("Green Tea")
        'green-tea'
        """
'''


class Died(BaseException):
    """Stands for a kill: from then on, no file is changed."""


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def calculator(*replies, **settings):
    return Agent("calculator", provider=ScriptedProvider(*replies), **settings).remember(memory=1)


def dies_after(steps, monkeypatch):
    left, ours = iter(range(steps)), threading.current_thread()

    def counted(change):
        def step(*args, **kwargs):
            # A thread that watches an earlier test's notes must not use up a step.
            if threading.current_thread() is ours and next(left, None) is None:
                raise Died
            return change(*args, **kwargs)

        return step

    for name in ("replace", "unlink", "rmdir", "mkdir"):
        monkeypatch.setattr(os, name, counted(getattr(os, name)))


@pytest.mark.parametrize("place", ["named", "shared", "project"])
def test_a_death_at_any_step_of_the_migration_loses_nothing(place, tmp_path, monkeypatch, capsys):
    for steps in itertools.count():
        monkeypatch.setenv("RECURGENT_HOME", str(home := tmp_path / f"home-{steps}"))
        store = shutil.copytree(RELEASED, home / ("own" if place == "named" else "programs"))
        [file] = store.glob("calc*/double-????????.json")
        record = json.loads(file.read_text())
        record["taught"][0]["state"] = {}
        file.write_text(json.dumps(record))
        if place == "named":
            monkeypatch.setenv("RECURGENT_STORE", str(store))
        elif place == "project":
            Path("pyproject.toml").touch()
        calc = calculator(log=False)
        with monkeypatch.context() as patch:
            dies_after(steps, patch)
            try:
                recurgent.teach(calc.double, (0,), returns=0)
                break
            except Died:
                del calc
        for frozen in (True, False):
            assert calculator(frozen=frozen).double(4) == 8
            app(["programs", "diff", "calculator", "double"], standalone_mode=False)
            assert capsys.readouterr().out.count("-    return x + 2") == 1
        [program] = home.rglob("double.py")
        [example] = program.parent.glob("double.examples/5-*")
        assert example.read_text().endswith(">>> double(5)\n10\n")
        assert len([*program.parent.glob("double*.py")]) == 1
        if place != "project":
            calls = json.loads(program.with_suffix(".calls.json").read_text())["calls"]["1"]
            assert len(calls) == 2 and not [*store.glob("calculator-*/double-*")]
    assert steps > 10


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_STORE", str(tmp_path / "store"))
    return shutil.copytree(RELEASED, tmp_path / "store")


def test_reading_and_frozen_calls_write_nothing(store):
    before = files(store)
    assert calculator(frozen="code").double(4) == 8
    for words in (["list"], ["check"], ["pending"], ["diff", "calculator"]):
        assert not app(["programs", *words], standalone_mode=False)
    assert files(store) == before


def test_a_store_that_cannot_be_written_serves_and_binds_as_it_is(store):
    (store / ".lock").mkdir()  # Even root cannot lock this.
    [program] = store.glob("calc*/double-*.py")
    program.write_text("def double(self, x): return x * 3")
    before = files(store)
    calc = calculator("def double(self, x): return x + x")
    assert calc.add(2) == 3
    with pytest.raises(ContractViolationError, match="expected 10"):
        calc.double(4)
    assert files(store) == before


def test_an_edit_made_under_the_released_version_is_protected(store):
    [program] = store.glob("calc*/double-*.py")
    program.write_text(edited := "def double(self, x): return 2 * x  # Mine.\n")
    with pytest.raises(recurgent.ExecutionError, match="waits"):
        calculator("def double(self, x): return 2 * (x or 0)").double(None)
    assert (store / "calculator/double.py").read_text() == edited


def test_a_released_program_is_amended_after_its_declaration_has_changed(store):
    class Editor(Agent):
        """Prepares articles for the web."""

        def slug(self, title: str) -> str:
            """With underscores."""

    with pytest.raises(FrozenError, match="earlier declaration"):
        Editor(frozen=True).slug("a b")
    provider = ScriptedProvider("def slug(self, title): return title.replace(' ', '_')")
    assert Editor(provider=provider).slug("a b") == "a_b"
    assert "'-'.join" in provider.requests[0].user_prompt
    assert [file.name for file in store.rglob("slug*.py")] == ["slug.py"]


@pytest.mark.parametrize("frozen", [False, True])
def test_a_released_program_takes_the_shapes_of_its_first_map(store, no_model, log_lines, frozen):
    exec(EDITOR, names := {"__name__": "editor"})
    assert recurgent.map(names["Editor"](frozen=frozen).slug, ["A B", "(C)"]) == ["a-b", "(c)"]
    assert not any("new_shape_rows" in line for line in log_lines())


def test_after_a_build_no_run_changes_the_record(store, monkeypatch, no_model):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("released_editor.py").write_text(EDITOR)
    assert not app(["programs", "build", "released_editor"], standalone_mode=False)
    record = (store / "editor/slug.json").read_text()
    assert sys.modules.pop("released_editor").Editor().slug("A B") == "a-b"
    assert (store / "editor/slug.json").read_text() == record


def test_an_example_that_a_colleague_taught_in_format_1_meanwhile_is_taken_over(store):
    calculator().double(4)
    shutil.copytree(RELEASED, store, dirs_exist_ok=True)
    [file] = store.glob("calculator-*/double-????????.json")
    record = json.loads(file.read_text())
    record["taught"].append(record["taught"][0] | {"args": [6], "returns": 12})
    file.write_text(json.dumps(record).replace('"returns": 12', '"returns": 13'))
    with pytest.raises(ContractViolationError, match="expected 13"):
        calculator(frozen=True).double(4)
    file.write_text(json.dumps(record))
    assert calculator().double(4) == 8
    assert (len([*store.glob("calculator/double.examples/*")]), file.exists()) == (2, False)


def test_a_released_program_gets_plain_numbers_and_no_array(home):
    shutil.copytree(RELEASED, home / "programs")
    for frozen in (True, False, True):
        assert calculator(frozen=frozen).double(np.int64(2**62)) == 2**63
        with pytest.raises(FrozenError, match="array"):
            calculator(frozen=True).double(np.array([1, 2]))
