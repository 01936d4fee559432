"""`ask(..., tools=True)`, on scripted replies through a real SDK."""

import dataclasses
import datetime
import json

import pytest

import recurgent
from fake_services import FakeModels, Say
from recurgent import Agent, ContractViolationError, UsageError, read_only, tools


@pytest.fixture
def server():
    with FakeModels() as fake:
        yield fake


@pytest.fixture
def lead(server):
    def make(*replies, **settings):
        server.script(*replies)
        return Agent("research lead", model="served", base_url=server.url, **settings)

    return make


@dataclasses.dataclass
class Tariff:
    name: str
    since: datetime.date


def tariffs(since: datetime.date, limit: int = 3) -> list[Tariff]:
    """The tariffs since a day."""
    return [Tariff("Night Owl", since + datetime.timedelta(limit))]


def test_the_model_calls_the_agents_tools_and_no_others(lead, server, log_lines):
    calls = [("tariffs", {"since": "2026-01-01"}), ("compute", {"code": "1"})]
    agent = lead(Say(calls=calls), "Night Owl.", tools=[tariffs], purpose="Save money.")
    assert recurgent.ask(agent, "Which tariff is cheapest?", tools=True) == "Night Owl."
    first, second = server.requests
    [offered] = (tool["function"] for tool in first.body["tools"])
    assert (offered["description"], offered["parameters"]["required"]) == (
        tariffs.__doc__,
        ["since"],
    )
    assert "research lead" in first.system and "Save money." in first.system
    results = [json.loads(turn["content"]) for turn in second.body["messages"][-2:]]
    assert results[0]["result"][0]["since"] == "2026-01-04"
    assert results[1]["code"] == "TOOL_NOT_FOUND"
    assert [(line["method"], line["depth"]) for line in log_lines()][::2] == [
        ("tariffs", 1),
        ("ask", 0),
    ]


def test_without_it_or_without_tools_none_is_offered(lead, server):
    recurgent.ask(lead("One.", tools=[tariffs]), "Which?")
    recurgent.ask(lead("Two."), "Which?", tools=True)
    assert not any("tools" in request.body for request in server.requests)
    with pytest.raises(UsageError, match="True or False"):
        recurgent.ask(lead(), "Which?", tools=[tariffs])


@pytest.mark.parametrize(
    "endings", [['["Night Owl"]'], ["It is Night Owl.", '{"value": ["Night Owl"]}']]
)
def test_the_answer_has_its_type(lead, endings):
    agent = lead(Say(calls=[("tariffs", {"since": "2026-01-01"})]), *endings, tools=[tariffs])
    assert recurgent.ask(agent, "Which?", list[str], tools=True) == ["Night Owl"]


def test_errors_are_shown_and_secrets_are_not(lead, server):
    def odd(connection: "NotDefined", /, **options):  # noqa: F821
        if options:
            raise LookupError("no options")
        return {"api_key": "opaque-credential-0123456789"}

    calls = [("odd", {"connection": 1, "x": 2}), ("odd", {}), ("odd", {"connection": 1})]
    recurgent.ask(lead(Say(calls=calls), "Done.", tools=[odd]), "Try.", tools=True)
    raised, missing, given = (turn["content"] for turn in server.requests[1].body["messages"][-3:])
    assert "LookupError: no options" in raised and "MISSING_REQUIRED" in missing
    assert given == '{"result": {"api_key": "[redacted]"}}'


def test_a_model_that_never_answers_is_stopped(lead):
    agent = lead(Say(calls=[("tariffs", {"since": "2026-01-01"})]), tools=[tariffs])
    with pytest.raises(ContractViolationError, match="20 rounds"):
        recurgent.ask(agent, "Which?", tools=True)


def test_in_a_program_its_effects_happen_once_across_a_repair(lead, server):
    def send(to: str):
        mails.append(to)

    mails, first = [], "def tell(self):\n    return ask('Tell Ann.', tools=True).nonsense()"
    replies = Say(calls=[("send", {"to": "ann"})]), "sent", first.replace("nonsense", "upper")
    assert (lead(first, *replies, tools=[send]).tell(), mails) == ("SENT", ["ann"])
    assert "tools=True" in server.requests[0].system


def test_a_question_that_had_no_effect_may_be_put_otherwise_by_a_repair(lead):
    first = "def tell(self):\n    return ask('One?', tools=True).nonsense()"
    replies = first, "1", "def tell(self):\n    return ask('Two?', tools=True)", "2"
    assert lead(*replies, tools=[tariffs, read_only(abs)]).tell() == "2"


def test_a_child_can_offer_only_the_tools_that_it_was_given(lead, server):
    agent = lead("Done.", tools=[tariffs, abs])
    recurgent.ask(agent.delegate("clerk", tools=[abs]), "Go.", tools=True)
    assert [tool["function"]["name"] for tool in server.requests[0].body["tools"]] == ["abs"]


def test_such_a_program_is_not_exported_without_its_tools(lead):
    agent = lead("def go(self):\n    return ask('Go.', tools=True)", "Gone.", tools=[tariffs])
    agent.go()
    with pytest.raises(UsageError, match="only an agent has tools"):
        recurgent.export(agent)


def test_recurgents_own_tools_and_an_agents_notes_are_offered_too(lead, tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    calls = [
        ("write_note", {"title": "Kiln", "content": "Cone six."}),
        ("check_syntax", {"statements": ["P -> Q"]}),
    ]
    agent = lead(Say(calls=calls), "Done.", tools=["check-syntax"], notes=True)
    recurgent.ask(agent, "Note it.", tools=True)
    assert "Cone six." in (tmp_path / "notes" / "Kiln.md").read_text()
    assert not tools.call("read-log", {"status": "error"})["entries"]
