import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent.testing import ScriptedProvider

SLUGS = '''
from recurgent import Agent

class Slugs(Agent):
    """Makes slugs."""

    def slug(self, title: str) -> str:
        """
        >>> slug("A B")
        'a-b'
        """
'''


def cli(*args, stdin=""):
    command = [sys.executable, "-m", "recurgent", *args]
    return subprocess.run(command, capture_output=True, text=True, input=stdin)


@pytest.fixture
def calculator(scripted):
    calc, _ = scripted(
        "def add(self, x):\n    self.memory += x\n    return self.memory",
        "def sqrt(self, x): return math.sqrt(x)",
        "def sqrt(self, x): return math.sqrt(float(x))",
        role="calculator",
    )
    calc.remember(memory=0).add(1)
    calc.sqrt(4)
    calc.sqrt("9")
    return calc


@pytest.fixture
def slugs(home):
    Path("slugs.py").write_text(SLUGS)
    provider = ScriptedProvider("def slug(self, title): return title.lower().replace(' ', '-')")
    runpy.run_path("slugs.py")["Slugs"](provider=provider).slug("x")
    return next(home.rglob("slug.py"))


def test_demo_needs_no_model_once_its_programs_are_stored(calculator):
    out = cli("demo").stdout
    assert "calc.memory\n8\n" in out and "calc.sqrt(144)\n12.0\n" in out
    assert "0 model requests" in out


def test_call_reads_literals_text_keywords_and_state(scripted, calculator):
    assert cli("call", "calculator", "add", "-3", "--state", "memory=5").stdout == "2\n"
    scripted("result = [args, kwargs]")[0].echo("a", "b", ["c"], "d", by=False)
    out = cli("call", "helper", "echo", "007", "1,234", "['a']", "NaN", "by=true").stdout
    assert out == '[["007", "1,234", ["a"], "NaN"], {"by": true}]\n'


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["call", "calculator", "cube", "2", "--frozen"], "recurgent: frozen: "),
        (["call", "calculator", "add", "--frozn"], "no option --frozn"),
        (["programs", "show", "abacus"], "Its roles: calculator"),
        (["programs", "show", "calculator", "cube"], "Its methods: add, sqrt"),
        (["programs", "rollback", "calculator", "add"], "no earlier version"),
        (["programs", "check", "--store", "typo"], "no store at"),
        (["export", "nowhere:Class"], "cannot be loaded"),
    ],
)
def test_an_error_is_one_message_and_no_traceback(calculator, args, message):
    done = cli(*args)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_repl_carries_on_after_an_error(calculator):
    done = cli("repl", "calculator", "--frozen", stdin="agent.cube(2)\nagent.sqrt(81)\n")
    assert "9.0" in done.stdout and "recurgent: frozen" in done.stderr


def test_doctor_shows_provider_sandbox_and_paths(home, monkeypatch):
    sandbox = {"linux": "seccomp", "darwin": "Seatbelt", "win32": "WebAssembly"}[sys.platform]
    done = cli("doctor")
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("local", sandbox, str(home / "programs")))
    monkeypatch.setenv("RECURGENT_MODEL", "claude-sonnet-5-5")
    done = cli("doctor")
    assert done.returncode == 1 and "ANTHROPIC_API_KEY" in done.stdout


def test_programs_can_be_listed_shown_compared_rolled_back_and_forgotten(calculator):
    assert "needs memory" in cli("programs", "list").stdout
    assert "float(x)" in cli("programs", "show", "Calculator", "sqrt").stdout
    assert (
        "+def sqrt(self, x): return math.sqrt(float(x))"
        in cli("programs", "diff", "calculator").stdout
    )
    cli("programs", "rollback", "calculator", "sqrt")
    with pytest.raises(recurgent.FrozenError, match="never been given str"):
        recurgent.Agent("calculator", frozen=True).sqrt("9")
    cli("programs", "rollback", "calculator", "sqrt")
    assert calculator.sqrt("9") == 3
    cli("programs", "forget", "calculator", "sqrt")
    listed = cli("programs", "list").stdout
    assert "add" in listed and "sqrt" not in listed


@pytest.mark.parametrize("how", [[], ["--agent", "slugs:Slugs"]])
def test_check_reruns_examples_and_fails_on_a_bad_edit(slugs, how):
    done = cli("programs", "check", *how)
    assert done.returncode == 0 and "1 example" in done.stdout
    slugs.write_text("def slug(self, title): return title")
    done = cli("programs", "check", *how)
    assert done.returncode == 1 and "expected 'a-b', got 'A B'" in done.stdout
    slugs.write_text("def slug(")
    assert cli("programs", "check", *how).returncode == 1


def test_check_reruns_taught_examples(calculator):
    recurgent.teach(calculator.sqrt, (16,), returns=5)
    assert "expected 5, got 4.0" in cli("programs", "check").stdout


def test_export_by_role_and_by_class(calculator, slugs):
    cli("export", "calculator", "-o", "out.py")
    assert runpy.run_path("out.py")["Calculator"](memory=5).add(3) == 8
    for name in ("Slugs", "slugs:Slugs"):
        Path("out.py").write_text(cli("export", name).stdout)
        assert runpy.run_path("out.py")["Slugs"]().slug("C D") == "c-d"


def test_text_may_begin_with_a_dash_and_an_ascii_terminal_gets_escapes(monkeypatch):
    assert cli("notes", "write", "Kiln", "- [glaze] céladon").returncode == 0
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "- [glaze] c\\u00e9ladon" in cli("notes", "read", "Kiln").stdout


BOOKS = """
from decimal import Decimal
from recurgent import Agent

class Books(Agent):
    RATE = 2

    def entry(self, code: str, sum: Decimal | None, count: int) -> str: ...
"""


@pytest.fixture
def books():
    Path("books.py").write_text(BOOKS)
    provider = ScriptedProvider(
        "def entry(self, code, sum, count): return f'{code} {sum} {count * self.RATE}'"
    )
    runpy.run_path("books.py")["Books"](provider=provider).entry("a", None, 1)


def test_call_keeps_a_number_as_typed_where_text_or_a_decimal_is_declared(books):
    assert (
        cli("call", "books:Books", "entry", "1e3", "sum=1.10", "count=2").stdout == "1e3 1.10 4\n"
    )


def test_a_program_that_reads_a_class_constant_needs_its_class(books):
    assert "it uses `RATE`, so it needs --agent" in cli("programs", "check").stdout
    assert "Export it as MODULE:Books" in cli("export", "Books").stderr
