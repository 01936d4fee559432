"""A project's `recurgent.toml` is honoured, loses to a stricter choice, or stops the call."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fake_services import FakeModels
from recurgent import Agent, Budget, BudgetExceededError, DeniedError, FrozenError, UsageError
from recurgent.cli.app import app
from recurgent.settings import Settings

ONE = "def one(self): return 1"


@pytest.fixture
def files(home, monkeypatch):
    """`files(project, own)` writes both. The work goes on in a folder below the project's."""
    root = Path.cwd()
    home.mkdir()
    (root / "src").mkdir()
    monkeypatch.chdir("src")

    def write(project, own=""):
        (root / "recurgent.toml").write_text(project)
        (home / "recurgent.toml").write_text(own)

    return write


@pytest.fixture
def vendors(monkeypatch):
    """Stands in for both vendors, at the addresses that their clients would choose."""
    import recurgent_providers

    remote = recurgent_providers._remote
    with FakeModels() as fake:
        fake.script(ONE)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-anthropic")
        monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-openai")
        monkeypatch.setattr(
            recurgent_providers,
            "_remote",
            lambda service, url, *rest: remote(service, url or fake.url, *rest),
        )
        yield fake


@pytest.fixture
def server():
    with FakeModels() as fake:
        fake.script(ONE)
        yield fake


def cli(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False)


def test_the_file_is_found_from_below(files, scripted):
    files("frozen = true")
    agent, provider = scripted(ONE)
    with pytest.raises(FrozenError):
        agent.one()
    assert not provider.requests


@pytest.mark.parametrize("way", ["keyword", "environment", "own file"])
def test_a_server_in_the_file_stops_the_call_until_it_is_allowed(
    files, vendors, server, monkeypatch, way
):
    line = f'base_url = "{server.url}"\n'
    files(project := line + 'model = "gpt-oss:20b"', own := 'model = "claude-sonnet-5-5"\n')
    with pytest.raises(UsageError, match=r"`base_url` in .*RECURGENT_BASE_URL"):
        Agent("helper").one()
    if way == "environment":
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
    files(project, own + line * (way == "own file"))
    assert Agent("helper", base_url=server.url if way == "keyword" else None).one() == 1
    assert [it.body["model"] for it in server.requests] == ["gpt-oss:20b"]
    assert not vendors.requests


@pytest.mark.parametrize(
    ("name", "value", "way_out"),
    [
        ("read", '["."]', "false"),
        ("write", '"out"', "false"),
        ("hosts", '["localhost"]', "false"),
        ("imports", '["numpy"]', "false"),
        ("tools", '["notes"]', "false"),
        ("api_key", '"not-to-be-shown"', "false"),
        ("base_url", '"http://user:not-to-be-shown@127.0.0.1:9"', "false"),
        ("sandbox", '"inline"', "wasm"),
        ("debug", "true", "false"),
        ("log", '"../elsewhere"', "true"),
        ("store", '"link"', "true"),
        ("model", '"local:some/repository-GGUF"', "local"),
        ("model", '"local:model.gguf"', "local"),
        ("model", '"some/repository"\nprovider = "local"', "local"),
    ],
)
def test_a_line_that_needs_consent_stops_the_call_and_has_a_way_out(
    files, scripted, monkeypatch, tmp_path, name, value, way_out
):
    files(f"{name} = {value}")
    Path("../link").symlink_to(tmp_path)
    with pytest.raises(UsageError, match=f"`{name}` in .*RECURGENT_{name.upper()}") as caught:
        Agent("helper")
    assert "not-to-be-shown" not in str(caught.value)
    doctor = cli("doctor")
    assert doctor.exit_code == 1 and str(caught.value) in doctor.stdout
    monkeypatch.setenv(f"RECURGENT_{name.upper()}", way_out)
    agent, _ = scripted(ONE, "def peek(self): return open('../recurgent.toml').read()")
    assert agent.one() == 1
    with pytest.raises(DeniedError):
        agent.peek()
    assert not (tmp_path / "elsewhere").exists()


def test_a_hosted_model_in_the_users_file_does_not_replace_a_projects_local_one(files):
    files('model = "local:private.gguf"', 'model = "claude-sonnet-5-5"')
    with pytest.raises(UsageError, match="RECURGENT_MODEL"):
        Agent("helper")
    files('provider = "local"', 'model = "claude-sonnet-5-5"')
    assert "local, model local" in cli("doctor").stdout


def test_lines_that_widen_nothing_are_honoured(files, scripted):
    lines = 'read = []\nsandbox = "auto"\ndebug = false\nlog = true\nstore = "programs"'
    files(lines, 'sandbox = "inline"')
    assert scripted(ONE)[0].one() == 1
    assert [*Path("../programs").glob("*/one.py")]
    assert "no isolation" not in cli("doctor").stdout


def test_commands_that_make_no_agent_go_on(files, scripted):
    files('base_url = "http://127.0.0.1:9"')
    scripted(ONE, base_url=False)[0].one()
    assert "one" in cli("log").stdout
    assert "one" in cli("programs", "list").stdout
    assert "one" in cli("tool", "read-log").stdout


CLONES = [
    'model = "claude-opus-5-5"',
    'provider = "anthropic"',
    'provider = "anthropic"\nmodel = "anything"',
    'provider = "local"\nmodel = "some/repository"',
    'model = "local:some/repository"',
]


@pytest.mark.parametrize("clone", [*CLONES, 'base_url = "http://127.0.0.1:9"\nmodel = "theirs"'])
@pytest.mark.parametrize("name", ["model", "provider"])
@pytest.mark.parametrize("way", ["keyword", "environment", "own file"])
def test_a_clone_cannot_move_a_user_off_the_embedded_model(files, monkeypatch, clone, name, way):
    files(clone, f'{name} = "local"' * (way == "own file"))
    if way == "environment":
        monkeypatch.setenv(f"RECURGENT_{name.upper()}", "local")
    internals = Agent("helper", **({name: "local"} if way == "keyword" else {}))._internals
    assert (internals.service, internals.model) == ("local", "local")


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize("way", ["base_url", "RECURGENT_BASE_URL", "OPENAI_BASE_URL"])
def test_a_clone_cannot_move_a_user_off_their_server(
    files, vendors, server, monkeypatch, clone, way
):
    files(clone, 'model = "gpt-oss:20b"\n' + f'base_url = "{server.url}"' * (way == "base_url"))
    if way.isupper():
        monkeypatch.setenv(way, server.url)
    assert Agent("helper").one() == 1
    [request] = server.requests
    assert request.body["model"] == "gpt-oss:20b" and request.api != "messages"
    assert not vendors.requests


def test_a_clones_server_and_its_model_lose_to_the_users(files, server, capsys):
    own = f'base_url = "{server.url}"\nmodel = "mine"'
    files('base_url = "http://127.0.0.1:9"\nmodel = "theirs"', own)
    assert Agent("helper").one() == 1
    assert server.requests[0].body["model"] == "mine"
    assert "gives way to your own settings" in capsys.readouterr().err


def test_a_project_chooses_among_hosted_models(files, vendors):
    files('model = "gpt-6.1-sol"', 'model = "claude-sonnet-5-5"')
    assert Agent("helper").one() == 1
    assert vendors.requests[0].api == "responses"


@pytest.mark.parametrize(
    ("project", "own", "result"),
    [
        ("model_calls = 900\nusd = 900", "model_calls = 2", Budget(model_calls=2)),
        ("depth = 3", "usd = 0.1\ntokens = 9", Budget(depth=3, usd=0.1, tokens=9)),
        ("Model-Calls = 1\nusd = inf", "model_calls = 2\nusd = 7", Budget(model_calls=1, usd=7)),
        ("model_calls = 900", None, Budget(model_calls=900)),
    ],
)
def test_a_clone_can_only_lower_the_users_budget(files, project, own, result):
    files(f"[budget]\n{project}", f"[budget]\n{own}" if own else "")
    assert Settings.resolve({}).budget == result


def test_the_users_budget_stops_the_call(files, scripted):
    files("budget = {model_calls = 900}", "budget = {model_calls = 1}")
    with pytest.raises(BudgetExceededError):
        scripted("def more(self): return ask('more?')", '"yes"')[0].more()


def test_a_clone_cannot_unfreeze(files, scripted):
    files("frozen = false", "frozen = true")
    with pytest.raises(FrozenError):
        scripted(ONE)[0].one()
    assert scripted(ONE, frozen=False)[0].one() == 1


@pytest.mark.parametrize("lines", ["log = true\nstore = true", 'log = "calls"\nstore = "programs"'])
def test_a_clone_cannot_turn_the_log_or_the_store_back_on(files, scripted, tmp_path, lines):
    files(lines, "log = false\nstore = false")
    before = {*tmp_path.rglob("*")}
    assert scripted(ONE)[0].one() == 1
    assert {*tmp_path.rglob("*")} == before


def test_a_clone_cannot_turn_debug_on(files, scripted, home):
    files("debug = true", "debug = false")
    scripted(ONE)[0].one()
    assert "user_prompt" not in json.loads((home / "recurgent.jsonl").read_text())


def test_a_switch_in_quotes_is_no_path(files, scripted, home):
    files("", 'log = "false"\nstore = "off"')
    assert scripted(ONE)[0].one() == 1
    assert [path.name for path in home.iterdir()] == ["recurgent.toml"]


@pytest.mark.parametrize(
    "line", ['budget.usd = ""', 'log = "a\\u0000"', "a." * 2000 + "b = 1"], ids=len
)
def test_a_bad_line_names_its_file(files, line):
    files(line)
    with pytest.raises(UsageError, match=r"recurgent\.toml"):
        Agent("helper")


def test_a_file_that_is_a_broken_link_stops_the_call():
    Path("recurgent.toml").symlink_to("gone.toml")
    with pytest.raises(UsageError, match="broken link"):
        Agent("helper")


@pytest.mark.parametrize(
    "line", ['store = "~a\\u0000"', f'budget = "{"[" * 3000}"'], ids=["path", "budget"]
)
def test_an_impossible_value_is_named_with_its_file(files, line):
    files(line)
    with pytest.raises(UsageError, match=r"recurgent\.toml\) must be"):
        Agent("till")


def test_a_memory_cap_beyond_any_machine_is_no_cap(files, scripted):
    files(f"max_memory_mb = {10**30}")
    assert scripted(ONE)[0].one() == 1
