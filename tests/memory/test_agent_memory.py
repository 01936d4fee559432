import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent, DeniedError, ExecutionError, RecurgentError, UsageError, judge, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

PROGRAMS = {
    "keep": "def keep(self, title, text):\n    return write_note(title, text, 'kept')['file_path']",
    "look_up": "def look_up(self, q):\n    return search_notes(q)['results'][0]['content']",
    "fetch": "def fetch(self, name, **more):\n    return read_note(name, **more)['content']",
    "amend": "def amend(self, name):\n    return edit_note(name, 'append', 'more')['file_path']",
    "hire": "def hire(self, settings):\n    return Agent.for_('clerk', **settings)",
    "chat": "def chat(self, text):\n    return self.echo(text)",
    "echo": "def echo(self, text):\n    return 'I heard: ' + text",
    "one": "def one(self):\n    return 1",
    "refuse": "def refuse(self, text):\n    raise Refused(text)",
}


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "work"
    tools.call("create_memory_project", {"project_name": "work", "project_path": str(folder)})
    return folder


def write(title, content, **more):
    return tools.call("write_note", {"title": title, "content": content, "folder": "", **more})


def test_what_one_process_keeps_another_finds(scripted):
    agent, _ = scripted(PROGRAMS, notes=True)
    agent.keep("Rent", "Due on the third.")
    assert "third" in agent.look_up("rent")
    code = (
        "from recurgent import Agent\nAgent('helper', notes=True, frozen=True).keep('Kiln', 'Hot')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert agent.fetch("Kiln").strip() == "Hot"
    assert "Hot" in pickle.loads(pickle.dumps(agent)).look_up("kiln")


def test_a_write_that_was_refused_is_not_silent(scripted):
    agent, _ = scripted(PROGRAMS, notes=True)
    agent.keep("Rent", "Due on the third.")
    with pytest.raises(RecurgentError, match="overwrite"):
        agent.keep("Rent", "Due on the fourth.")


def test_without_the_setting_there_are_no_notes(scripted, monkeypatch):
    write("Glaze", "Celadon.")
    agent, provider = scripted(PROGRAMS, max_attempts=1)
    with pytest.raises(ExecutionError, match="search_notes"):
        agent.look_up("glaze")
    assert "Glaze" not in provider.requests[0].user_prompt
    Path("recurgent.toml").write_text("notes = true")
    with pytest.raises(UsageError, match="by keyword"):
        scripted()


def test_memory_and_notes_stay_free_as_state(scripted):
    agent = scripted(notes=True)[0].remember(memory=5, notes=["a"])
    assert (agent.memory, agent.notes) == (5, ["a"])


@pytest.mark.parametrize("settings", [{"notes": "wrok"}, {"notes": 3}, {"capture": True}])
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(UsageError, match=r"project"):
        Agent("helper", **settings)


@pytest.mark.parametrize("name", ["main::Pay", "main/pay", "memory://main/pay", "[[MAIN::Pay]]"])
def test_a_program_stays_in_its_project(scripted, work, notes, name):
    write("Pay", "Private.")
    before = (notes / "Pay.md").read_bytes()
    agent, _ = scripted(PROGRAMS, notes="work")
    assert (work / agent.keep("Plan", "Shared.")).exists()
    assert agent.fetch(name) is None
    assert (work / agent.amend(name)).exists()
    with pytest.raises(DeniedError):
        agent.fetch("Pay", project="main")
    assert (notes / "Pay.md").read_bytes() == before


def test_children_inherit_notes_and_a_program_can_only_take_them_away(scripted, work):
    agent, _ = scripted(PROGRAMS, notes="work")
    assert (work / agent.hire({}).keep("Plan", "Shared.")).exists()
    without = agent.hire({"notes": False})
    for parent, settings in [
        (agent, {"notes": "main"}),
        (agent, {"notes": True}),
        (agent, {"capture": True}),
        (without, {"notes": "work"}),
    ]:
        with pytest.raises(DeniedError):
            parent.hire(settings)


def test_programs_asks_and_judges_start_knowing_tasks_and_recent_notes():
    class Planner(Agent):
        @judge
        def next_step(self) -> str: ...

    write("Mend kiln", "Order an element.", note_type="Task", metadata={"status": "active"})
    write("Sweep", "Find a broom.", note_type="task", metadata={"status": "done"})
    provider = ScriptedProvider(PROGRAMS | {"ask": "fine", "next_step": "order"})
    planner = Planner(provider=provider, notes=True)
    planner.one(), planner.next_step(), recurgent.ask(planner, "Well?")
    assert len(provider.requests) == 3
    for request in provider.requests:
        assert "Order an element." in request.user_prompt and "Sweep" in request.user_prompt
        assert "broom" not in request.user_prompt


def test_an_empty_memory_adds_nothing_to_a_question(scripted):
    agent, provider = scripted("fine", notes=True)
    recurgent.ask(agent, "Well?")
    assert provider.requests[0].user_prompt == "Well?"


def test_only_the_callers_own_exchanges_are_captured_and_only_if_asked(scripted, notes):
    scripted(PROGRAMS, notes=True)[0].chat("This is off the record.")
    assert not [*notes.rglob("*.md")]
    agent, _ = scripted(
        PROGRAMS, notes=True, capture=True, tolerant=True, api_key="hunter2-hunter2"
    )
    agent.chat("The walrus key is hunter2-hunter2"), agent.one(), agent.refuse("a walrus, refused")
    [daily] = notes.rglob("*.md")
    assert "hunter2" not in daily.read_text() and "one()" not in daily.read_text()
    found = tools.call("search_conversations", {"query": "walrus"})["results"]
    assert sorted(turn["speaker"] for turn in found) == ["Assistant", "User"]


def test_a_capture_that_fails_does_not_fail_the_call(scripted, notes, capsys):
    notes.mkdir()
    (notes / "conversations").write_text("a file, where a folder is needed")
    assert scripted(PROGRAMS, notes=True, capture=True)[0].chat("a long question")
    assert "not remembered" in capsys.readouterr().err


def test_recall_needs_no_model(no_model):
    write("Kiln", "It fires on Fridays.")
    reply = tools.call("recall", {"query": "When does the kiln fire?"})
    assert ([hit["title"] for hit in reply["results"]], reply["answer"]) == (["Kiln"], None)


def test_recall_answers_with_citations(work):
    note = write("Kiln", "It is electric.\n\nIt fires on Fridays.", project="work")
    draft = json.dumps({"answer": "On Fridays.", "evidence": ["It fires on Fridays."]})
    provider = ScriptedProvider(
        {"searches": "[]", "quote": '{"sentences": ["It fires on Fridays."]}', "compose": draft}
    )
    token = context.current.set(context.Context({"provider": provider}))
    try:
        asked = {"query": "When does the kiln fire?", "answer": True}
        there, here = tools.call("recall", asked | {"project": "work"}), tools.call("recall", asked)
    finally:
        context.current.reset(token)
    assert (there["answer"], there["citations"][0]["reference"]) == (
        "On Fridays.",
        note["permalink"],
    )
    assert "no answer" in here["answer"] and not here["citations"]


def test_a_briefing_holds_no_secret(scripted):
    token, own = "ghp_" + "a1" * 18, "a-key-of-no-known-shape"
    task = {"note_type": "task", "metadata": {"status": "active"}}
    write("Deploy", f"{own} {f'{token} ' * 30}", **task)
    agent, provider = scripted(PROGRAMS, notes=True, api_key=own)
    agent.one()
    prompt = provider.requests[0].user_prompt
    assert "[redacted] [redacted]" in prompt and "ghp_" not in prompt and own not in prompt
