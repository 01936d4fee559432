"""`pytest --recurgent` makes a test of each declared method."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from recurgent.admin.declarations import agent_for, load
from recurgent.testing import ScriptedProvider

CHECKOUT = Path(__file__).parents[2]
EDITOR = '''
from recurgent import Agent, judge

class Editor(Agent):
    """Edits."""

    def slug(self, title: str) -> str:
        """
        >>> slug("A B")
        'a-b'
        """

    @judge
    def rate(self, title: str) -> int:
        """From 1 to 5."""
'''
SLUG = "class Text(str): ...\ndef slug(self, title): return title.lower().replace(' ', '-')"
BOMB = "raise SystemExit('imported')\n"
TESTS = """
from recurgent import Agent
{}

class Fake(Agent):
    def unwritten(self): ...

fake = Fake(store=False)

def test_nothing(): ...
"""


def run(*words, **variables):
    paths = os.pathsep.join([str(CHECKOUT), str(CHECKOUT / "providers")])
    variables |= {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "pytest_recurgent", "-v", *words]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    lines = [line.split() for line in done.stdout.splitlines()]
    results = [tuple(words[:2]) for words in lines if words and "::" in words[0]]
    return done.returncode, sorted(results), done.stdout + done.stderr


@pytest.fixture
def application(project):
    def make(file, others=()):
        project({file: EDITOR, "pytest.ini": "[pytest]\ntestpaths = tests", **dict(others)})
        loaded = load(file)
        agent_for(loaded.classes[0], loaded, {"provider": ScriptedProvider(SLUG)}).agent.slug("x")
        return [(f"{file}::Editor::rate", "SKIPPED"), (f"{file}::Editor::slug", "PASSED")]

    return make


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("app/editor.py", "from app.editor import Editor"),
        ("src/blog/editor.py", ""),
        ("editor.py", "import editor"),
    ],
)
def test_each_declared_method_is_one_test(application, file, line):
    others = {
        "tests/test_it.py": TESTS.format(line),
        "app/script.py": BOMB + "class Plain(dict): ...",
        "app/other.py": BOMB + "from mesa import Agent\nclass Sheep(Agent): ...",
        "src/maker.py": BOMB
        + "import recurgent\ndef make():\n    class Local(recurgent.Agent): ...",
        "env/pyvenv.cfg": "",
        "env/lib/installed.py": BOMB + EDITOR,
    }
    wanted = sorted([*application(file, others), ("tests/test_it.py::test_nothing", "PASSED")])
    assert run("--recurgent")[:2] == (0, wanted)


def test_with_no_tests_at_all(application):
    wanted = application("blog/editor.py", {"build/lib/editor.py": BOMB + EDITOR})
    assert run("--recurgent")[:2] == (0, wanted)
    assert run("--recurgent", "blog/editor.py::Editor::slug")[:2] == (0, wanted[1:])
    Path("tests").mkdir()
    assert run("--recurgent", "-k", "slug")[:2] == (0, wanted[1:])


def test_failures_are_readable(application):
    heir = "from .editor import Editor\nclass Chief(Editor):\n    'Leads.'"
    application("app/editor.py", {"app/chief.py": heir})
    Path("programs/editor/slug.py").write_text("def slug(self, title): return title")
    status, results, said = run("--recurgent", ".", RECURGENT_FROZEN="1")
    assert status == 1 and [outcome for _, outcome in results] == ["FAILED"] * 4
    assert "expected 'a-b', got 'A B'" in said and "Chief.slug: no program" in said
    assert 'frozen="code"' in said and "Traceback" not in said


def test_it_costs_nothing_unless_it_is_asked_for(project):
    test = """
        import sys

        def test_it(pytestconfig):
            assert [name for name in sys.modules if "recurgent" in name] == ["pytest_recurgent"]
            manager = pytestconfig.pluginmanager
            hooks = manager.get_hookcallers(manager.get_plugin("pytest_recurgent"))
            assert {hook.name for hook in hooks} == {"pytest_addoption", "pytest_configure"}
    """
    project({"test_it.py": test, "editor.py": BOMB + EDITOR})
    assert run()[:2] == (0, [("test_it.py::test_it", "PASSED")])


def test_each_plain_function_is_one_test(project):
    stub = '@function\ndef {0}(n: int) -> int:\n    """\n    >>> {0}(1)\n    1\n    """\n'
    project({"sums.py": "from recurgent import function\n" + stub.format("a") + stub.format("b")})
    loaded = load("sums:a")
    provider = ScriptedProvider("def a(self, n): return n")
    agent_for(loaded.classes[0], loaded, {"provider": provider}).agent.a(2)
    assert run("--recurgent")[:2] == (1, [("sums.py::a", "PASSED"), ("sums.py::b", "FAILED")])
