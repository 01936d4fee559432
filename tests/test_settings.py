import codecs
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent, Budget, UsageError

ONE = "def one(self): return 1"


def model_used(scripted, **settings):
    agent, provider = scripted(ONE, store=False, **settings)
    agent.one()
    return provider.requests[0].model


def test_keyword_beats_environment_beats_project_file_beats_own_file(scripted, monkeypatch, home):
    home.mkdir()
    (home / "recurgent.toml").write_text('model = "own"')
    assert model_used(scripted) == "own"
    Path("recurgent.toml").write_text('model = "project"')
    assert model_used(scripted) == "project"
    monkeypatch.setenv("RECURGENT_MODEL", "environment")
    assert model_used(scripted) == "environment"
    assert model_used(scripted, model="keyword") == "keyword"


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + 'model = "café"\r\n'.encode(),
        'model = "café"\r\n'.encode("utf-16"),
        'model = "café"\n'.encode("utf-16-be"),
        'model = "café"\r'.encode("cp1252"),
        'MODEL = "café"\nMax-Attempts = 2'.encode(),
    ],
)
def test_the_file_reads_however_it_was_saved(scripted, content):
    Path("recurgent.toml").write_bytes(content)
    assert model_used(scripted) == "café"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_attemps": 2}, "nearest one is `max_attempts`"),
        ({"timeout": 0}, "seconds above 0"),
        ({"timeout": float("nan")}, "seconds above 0"),
        ({"max_attempts": 1.5}, "whole number"),
        ({"hosts": ["https://localhost/x"]}, "without scheme"),
        ({"sandbox": "none"}, "inline"),
        ({"provider": object()}, "generate_code"),
        ({"frozen": "maybe"}, "true or false"),
        ({"budget": {"calls": 1}}, "a Budget"),
        ({"model": "mystery"}, "base_url"),
    ],
)
def test_a_bad_setting_says_what_is_wanted(settings, message):
    with pytest.raises(UsageError, match=message):
        Agent("helper", **settings)


def test_a_bad_setting_says_where_it_came_from(monkeypatch):
    Path("recurgent.toml").write_text("timout = 3")
    with pytest.raises(UsageError, match=r"recurgent\.toml.*`timeout`"):
        Agent("helper")
    Path("recurgent.toml").write_text("timeout = ")
    with pytest.raises(UsageError, match=r"recurgent\.toml cannot be read"):
        Agent("helper")
    Path("recurgent.toml").unlink()
    monkeypatch.setenv("RECURGENT_TIMEOUT", "soon")
    with pytest.raises(UsageError, match="RECURGENT_TIMEOUT"):
        Agent("helper")


def test_the_environment_gives_switches_lists_and_budgets(scripted, monkeypatch, home):
    Path("a.txt").write_text("a")
    monkeypatch.setenv("RECURGENT_LOG", "False")
    monkeypatch.setenv("RECURGENT_READ", "a.txt, b.txt")
    monkeypatch.setenv("RECURGENT_BUDGET", '{"model_calls": 1}')
    agent, _ = scripted("def peek(self): return open('a.txt').read()", "result = ask('more?')")
    assert agent.peek() == "a"
    with pytest.raises(recurgent.BudgetExceededError):
        agent.more()
    assert not (home / "recurgent.jsonl").exists()


def test_a_budget_refuses_nonsense():
    with pytest.raises(UsageError, match="model_calls"):
        Budget(model_calls=-1)


@pytest.mark.skipif(sys.platform != "linux", reason="Windows and macOS have no XDG folders")
def test_the_log_is_in_the_state_folder_unless_there_is_a_home(monkeypatch, home, tmp_path):
    assert recurgent.default_log_path() == home / "recurgent.jsonl"
    monkeypatch.delenv("RECURGENT_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert recurgent.default_log_path() == tmp_path / "recurgent" / "recurgent.jsonl"


def test_importing_agent_loads_no_sdk_no_mcp_and_no_model_runtime():
    code = "import sys; from recurgent import Agent; Agent('x'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = "anthropic openai mcp xllamacpp numpy huggingface_hub pydantic structlog typer rich"
    assert not {*heavy.split()} & {*loaded}
