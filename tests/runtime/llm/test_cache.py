"""The `cache` setting. Replies are scripted."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recurgent
from fake_services import FakeModels, Say
from portable import has_mode
from recurgent import Agent, ContractViolationError, DeniedError, FrozenError, UsageError
from recurgent.testing import ScriptedProvider


class Triage(Agent):
    @recurgent.judge
    def size(self, text: str) -> int:
        """The size of the job."""


def length(request):
    return str(len(re.search(r'"text": "(.*)"', request.user_prompt)[1]))


def triage(reply=length, **settings):
    provider = ScriptedProvider({"size": reply})
    return Triage(provider=provider, **{"cache": True, **settings}), provider


def test_nothing_is_kept_by_default(home):
    agent, provider = triage(cache=None)
    assert (agent.size("ab"), agent.size("ab"), len(provider.requests)) == (2, 2, 2)
    assert not (home / "replies").exists()


def test_a_reply_is_kept_privately_without_its_question_and_replayed_for_nothing(home, log_lines):
    assert triage()[0].size("confidential") == 12
    agent, provider = triage(budget=recurgent.Budget(model_calls=0))
    assert (agent.size("confidential"), provider.requests) == (12, [])
    assert (recurgent.usage(agent), log_lines()[-1]["model_calls"]) == (recurgent.Usage(), 0)
    [file] = (home / "replies").rglob("*.json")
    assert json.loads(file.read_text())["format"] == 1 and "confidential" not in file.read_text()
    assert has_mode(file, 0o600)


def test_another_model_state_or_purpose_is_another_request():
    triage()[0].size("ab")
    for settings, state in [({"model": "b"}, {}), ({"purpose": "Be strict."}, {}), ({}, {"k": 1})]:
        agent, provider = triage(**settings)
        agent.remember(**state).size("ab")
        assert len(provider.requests) == 1


def test_an_interrupted_map_asks_only_for_the_rest_and_for_equal_items_once():
    texts = ["x" * (1 + number // 2) for number in range(120)]
    with pytest.raises(recurgent.BudgetExceededError):
        recurgent.map(triage(budget={"model_calls": 25})[0].size, texts)
    agent, provider = triage()
    assert recurgent.map(agent.size, texts) == [*map(len, texts)]
    assert len(provider.requests) == 35


def test_a_frozen_agent_replays_a_folder_with_no_key_and_names_what_is_missing(monkeypatch):
    code = "def shout(self, x): return ask(f'Shout {x}')"
    settings = {"model": "claude-sonnet-5-5", "store": "programs"}
    with FakeModels() as server:
        server.script(code, "HEY", "No idea.", '{"value": 7}')
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        agent = Triage(api_key="not-a-real-key", cache="replies", **settings)
        assert (agent.shout("hey"), agent.size("a")) == ("HEY", 7)
    shutil.move("replies", "moved")
    frozen = Triage(frozen=True, cache="moved", **settings)
    assert (frozen.shout("hey"), frozen.size("a")) == ("HEY", 7)
    with pytest.raises(FrozenError, match=r"moved has no reply of claude-sonnet-5-5"):
        frozen.size("b")


def test_a_run_with_tools_is_replayed_turn_by_turn():
    def price(item: str) -> int:
        return 3

    with FakeModels() as server:
        server.script(Say(calls=[("price", {"item": "tea"})]), "It is 3.")
        settings = {"base_url": server.url, "model": "served", "tools": [price], "cache": True}
        for frozen in (False, True):
            agent = Agent("shop", frozen=frozen, **settings)
            assert recurgent.ask(agent, "Tea?", tools=True) == "It is 3."


def test_replies_that_were_of_no_use_are_not_replayed():
    with pytest.raises(ContractViolationError):
        triage("large")[0].size("ab")
    assert triage()[0].size("ab") == 2
    settings = {"cache": True, "store": False}
    with pytest.raises(recurgent.InvalidCodeError):
        Agent("a", provider=ScriptedProvider({"one": "No!"}), **settings).one()
    assert Agent("a", provider=ScriptedProvider("def one(self): return 1"), **settings).one() == 1


def test_an_audit_gets_no_copies_from_the_cache():
    programs = [f"def double(self, x): return {body}" for body in ("2 * x", "x + x", "x * x")]
    agent = Agent("calculator", provider=ScriptedProvider(programs), cache=True)
    assert recurgent.audit(agent.double, [2, 3], programs=3).programs == 3


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"format": 1, "replies": [{"text": 1}]}'])
def test_a_damaged_file_is_asked_for_again(home, damage):
    triage()[0].size("ab")
    next((home / "replies").rglob("*.json")).write_text(damage)
    assert triage()[0].size("ab") == triage(frozen=True)[0].size("ab") == 2


def test_a_newer_format_is_left_alone(home):
    triage()[0].size("ab")
    next((home / "replies").rglob("*.json")).write_text('{"format": 2}')
    with pytest.raises(UsageError, match="Upgrade"):
        triage()[0].size("ab")


def test_a_folder_that_cannot_be_written_costs_no_answer(capsys):
    Path("taken").write_text("")
    assert triage(cache="taken")[0].size("ab") == 2
    assert "replies are not being kept" in capsys.readouterr().err


@given(st.text(st.characters()).filter(str.strip))
def test_any_reply_comes_back_as_it_was(tmp_path_factory, text):
    settings = {"cache": tmp_path_factory.mktemp("replies"), "log": False}
    first = recurgent.ask(Agent("a", provider=ScriptedProvider(f"x{text}"), **settings), "?")
    assert recurgent.ask(Agent("a", provider=ScriptedProvider(), **settings), "?") == first


def test_neither_a_program_nor_a_cloned_project_chooses_where_replies_go(scripted):
    agent, _ = scripted("def go(self): return self.delegate('b', cache='elsewhere')")
    with pytest.raises(DeniedError, match="cache"):
        agent.go()
    Path("recurgent.toml").write_text('cache = "../outside"')
    with pytest.raises(UsageError, match="outside its own folder"):
        Agent("a")
    Path("recurgent.toml").write_text('cache = "replies"')
    assert triage(cache=None)[0].size("ab") == 2 and Path("replies").is_dir()
