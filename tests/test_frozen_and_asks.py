"""`frozen="code"` freezes only the programs, and `asks=False` keeps programs from the model."""

import itertools
import pickle
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from recurgent import Agent, DeniedError, FrozenError, InvalidCodeError, UsageError, judge, tools
from recurgent.admin import health
from recurgent.cli.app import app
from recurgent.settings import Settings
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, context

ASKING = "def mood(self, text): return ask(text)"
PLAIN = "def mood(self, text): return text.upper()"
LEVELS = [False, "code", True]


class Critic(Agent):
    @judge
    def rate(self, text: str) -> int:
        """From 1 to 5."""


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_frozen_code_asks_and_judges_but_writes_nothing(scripted, tmp_path):
    store = tmp_path / "programs"
    scripted({"mood": ASKING, "ask": "glad"}, store=store)[0].mood("hi")
    scripted("def half(self, n): return 1 / n", store=store)[0].half(2)
    before = files_in(store)
    agent, provider = scripted({"ask": "sad", "rate": "4"}, store=store, frozen="code")
    assert (agent.mood("oh"), recurgent.ask(agent, "Well?"), agent.half(4)) == ("sad", "sad", 0.25)
    assert Critic(provider=provider, store=store, frozen="code").rate("fine") == 4
    with pytest.raises(FrozenError):
        agent.other(1)
    with pytest.raises(recurgent.ExecutionError):
        agent.half(0)
    recurgent.teach(agent.half, (5,), returns=0.2)
    assert len(provider.requests) == 3 and files_in(store) == before


def test_the_frozen_error_names_the_ways_out(scripted):
    scripted({"mood": ASKING, "ask": "glad"})[0].mood("hi")
    with pytest.raises(FrozenError, match=r'frozen="code".*asks=False'):
        scripted(frozen=True)[0].mood("hi")
    with pytest.raises(FrozenError, match='frozen="code"') as failure:
        Critic(frozen=True).rate("fine")
    assert "asks" not in str(failure.value).partition("forbids")[2]


@pytest.mark.parametrize(
    "code",
    [
        ASKING,
        "def mood(self, text): return [*map(ask, [text])][0]",
        "from recurgent import ask as query\ndef mood(self, text): return query(text)",
        "import recurgent as r\ndef mood(self, text): return r.ask(text)",
        "def mood(self, text): return text if text else ask(text)",
        "result = ask(args[0])",
    ],
)
def test_a_new_program_that_asks_is_written_again(scripted, code):
    agent, provider = scripted({"mood": [code, PLAIN]}, asks=False)
    assert agent.mood("hi") == "HI"
    assert "asks=False" in provider.requests[1].user_prompt


@pytest.mark.parametrize(
    "code",
    [
        "def mood(self, text):\n    bid, ask = text, text.upper()\n    return ask",
        "def ask(text): return text.upper()\ndef mood(self, text): return ask(text)",
    ],
)
def test_a_name_of_the_programs_own_is_no_ask(scripted, code):
    assert scripted(code, asks=False)[0].mood("hi") == "HI"


def test_a_stored_program_that_asks_is_written_again_or_refused(scripted):
    scripted({"mood": ASKING, "ask": "glad"})[0].mood("hi")
    for frozen in ("code", True):
        with pytest.raises(InvalidCodeError, match="asks=False"):
            scripted(asks=False, frozen=frozen)[0].mood("hi")
    assert scripted(PLAIN, asks=False)[0].mood("hi") == "HI"
    assert scripted(frozen=True)[0].mood("ho") == "HO"


def test_the_host_refuses_an_ask_that_the_code_does_not_spell_out(scripted):
    code = "def mood(self, text): return globals()['a' + 'sk'](text)"
    agent, provider = scripted({"mood": code, "ask": "glad"}, asks=False)
    with pytest.raises(DeniedError, match="asks=False"):
        agent.mood("hi")
    assert [request.method for request in provider.requests] == ["mood"]


def test_judges_and_the_users_own_questions_are_no_programs(scripted):
    agent, provider = scripted({"ask": "yes", "rate": "4"}, asks=False)
    assert recurgent.ask(agent, "Well?") == "yes"
    assert Critic(provider=provider, asks=False).rate("fine") == 4


@pytest.mark.parametrize(
    ("name", "order"), [("frozen", LEVELS), ("asks", [True, False])], ids=["frozen", "asks"]
)
def test_a_program_may_only_tighten_its_child(scripted, name, order):
    code = f"def hire(self, how): return Agent('clerk', {name}=how[0])"
    writer, _ = scripted({"hire": code})
    writer.hire([True]), writer.hire(["code" if name == "frozen" else False]), writer.hire([None])
    for own, wanted in itertools.product(order, order):
        agent, _ = scripted({"hire": code}, **{name: own})
        assert getattr(agent.hire([None])._internals.settings, name) == own
        if order.index(wanted) < order.index(own):
            with pytest.raises(DeniedError):
                agent.hire([wanted])
        else:
            assert getattr(agent.hire([wanted])._internals.settings, name) == wanted


@pytest.mark.parametrize(
    ("name", "order"), [("frozen", LEVELS), ("asks", [True, False])], ids=["frozen", "asks"]
)
def test_a_projects_file_may_only_tighten(home, name, order):
    home.mkdir()
    for own, project in itertools.product(order, order):
        for folder, value in [(home, own), (Path.cwd(), project)]:
            (folder / "recurgent.toml").write_text(f"{name} = {str(repr(value)).lower()}")
        assert getattr(Settings.resolve({}), name) == max(own, project, key=order.index)


def test_the_environment_and_pickles(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RECURGENT_FROZEN", "Code")
        patch.setenv("RECURGENT_ASKS", "0")
        pickled = pickle.dumps(Agent("helper"))
    settings = pickle.loads(pickled)._internals.settings
    assert (settings.frozen, settings.asks) == ("code", False)
    with pytest.raises(UsageError, match='"code", true or false'):
        Agent("helper", frozen="programs")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--frozen-code", "--no-asks"], InvalidCodeError),
        (["--frozen-code", "--frozen"], FrozenError),
        (["--frozen-code"], recurgent.ProviderError),
    ],
)
def test_the_options_of_a_command(scripted, no_model, options, error):
    scripted({"mood": ASKING, "ask": "glad"})[0].mood("hi")
    with pytest.raises(error):
        CliRunner().invoke(app, ["call", "helper", "mood", "hi", *options], catch_exceptions=False)


@pytest.mark.parametrize(
    ("child", "server", "code"),
    [
        ("frozen='code'", {"frozen": True}, "FROZEN"),
        ("frozen=True", {"frozen": "code"}, "FROZEN"),
        ("frozen='code', asks=False", {}, "INVALID_CODE"),
        ("frozen='code'", {"asks": False}, "INVALID_CODE"),
    ],
)
def test_a_kept_child_has_the_stricter_of_its_own_and_the_servers(scripted, child, server, code):
    programs = {
        "hire": f"def hire(self): self.clerk = Agent('clerk', {child})",
        "order": "def order(self, text): return self.clerk.mood(text) if text else ''",
        "mood": ASKING,
        "ask": "glad",
    }
    scripted(programs, role="clerk")[0].mood("hi")

    def use(name, settings, **arguments):
        with context.within(context.Context({"provider": ScriptedProvider(programs)} | settings)):
            return tools.call(name, arguments)

    agent_id = use("create-agent", {}, role="boss")["agent_id"]
    use("call-agent", {}, agent_id=agent_id, method="hire")
    use("call-agent", {}, agent_id=agent_id, method="order", args=[""])
    with pytest.raises(ToolError) as failure:
        use("call-agent", server, agent_id=agent_id, method="order", args=["hi"])
    assert failure.value.code == code


def test_doctor_asks_of_a_frozen_machine_only_what_it_needs(scripted, monkeypatch):
    def failing():
        return [each.subject for each in health.examine() if not each.is_ok]

    monkeypatch.setenv("RECURGENT_MODEL", "claude-sonnet-5-5")
    monkeypatch.setenv("RECURGENT_FROZEN", "code")
    assert failing() == ["provider", "store"]
    scripted(PLAIN, frozen=False)[0].mood("hi")
    monkeypatch.setenv("RECURGENT_FROZEN", "1")
    assert failing() == []


@pytest.mark.parametrize("asks", [True, False])
def test_a_model_is_told_of_ask_only_where_programs_may_use_it(scripted, asks):
    agent, provider = scripted("result = 1", asks=asks)
    agent.one()
    words = re.findall(
        r"\w+", provider.requests[0].system_prompt + provider.requests[0].user_prompt
    )
    assert bool({"ask", "asks"} & {*words}) is asks
