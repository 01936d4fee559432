import json

import pytest

from recurgent import Curator, DeniedError, ExecutionError, ProviderError, UsageError
from recurgent.memory.codebase import entries
from recurgent.memory.codebase.root import Root
from recurgent.testing import ScriptedProvider
from recurgent.tools import call, context

BROKEN = "def mean(self, xs):\n    return sum(xs) / len(xs)"
REPAIRED = "def mean(self, xs):\n    return sum(xs) / len(xs) if xs else 0"
TRIGGER = "averager.mean: ZeroDivisionError"


@pytest.fixture
def root(monkeypatch):
    monkeypatch.delenv("THOTH_ROOT", raising=False)
    folder = Root(".thoth")
    folder.path.mkdir()
    return folder


@pytest.fixture
def learner(scripted, root):
    return lambda *replies, role="averager", **more: scripted(
        *replies, role=role, lessons=True, **more
    )


def lessons(path):
    return [(it.title, it.successes, it.failures) for it in entries.parse(path.read_text())]


def test_a_repair_becomes_a_lesson_that_is_shown_and_counted(learner, scripted, root):
    agent, _ = learner(BROKEN, REPAIRED)
    assert (agent.mean([]), agent.mean([2])) == (0, 2)
    assert lessons(root.lessons) == [(TRIGGER, 0, 0)]
    later, provider = learner("def median(self, xs): return 0", ProviderError("down"))
    later.median([]), later.median([])
    assert "+    return sum(xs) / len(xs) if xs else 0" in provider.requests[0].user_prompt
    with pytest.raises(ProviderError):
        later.mode([])
    assert lessons(root.lessons) == [(TRIGGER, 1, 0)]
    other, provider = learner("def greet(self): return 'hi'", role="greeter")
    other.greet()
    unaware, plain = scripted("def greet(self): return 'hi'", role="greeter", store=False)
    unaware.greet()
    assert provider.requests[0].user_prompt == plain.requests[0].user_prompt


def test_a_lesson_that_keeps_failing_is_quarantined(learner, root):
    call("thoth_remember_lesson", {"trigger": "taking a mean", "advice": "Just divide."})
    agent, _ = learner([BROKEN] * 3, max_attempts=1)
    for _ in range(3):
        with pytest.raises(ExecutionError):
            agent.mean([])
    assert (lessons(root.lessons), lessons(root.quarantine)) == ([], [("taking a mean", 0, 3)])


def test_in_review_mode_a_repair_waits(learner, root):
    root.config.write_text('[discipline]\nmemory_mode = "review"')
    learner(BROKEN, REPAIRED)[0].mean([])
    assert lessons(root.pending_lessons) == [(TRIGGER, 0, 0)] and not root.lessons.exists()


def test_only_a_keyword_turns_lessons_on(scripted, root, monkeypatch):
    monkeypatch.setenv("RECURGENT_LESSONS", "true")
    agent, _ = scripted(BROKEN, REPAIRED, "def hire(self): self.delegate('b', lessons=True)")
    agent.mean([])
    assert not [*root.path.iterdir()]
    with pytest.raises(DeniedError, match="lessons"):
        agent.hire()


def curator():
    replies = {
        "facts": ["Kilns crack when wet.", " "],
        "lessons": [{"situation": "firing", "advice": "Dry it first."}],
        "procedures": [{"name": "Dry Pots", "description": "How: slowly", "steps": ["1. Wait."]}],
    }
    provider = ScriptedProvider({name: json.dumps(it) for name, it in replies.items()})
    return Curator(provider=provider), provider


@pytest.mark.parametrize("mode", ["auto", "review"])
def test_the_curator_has_children_propose_from_new_episodes(root, mode, log_lines):
    root.config.write_text(f'[discipline]\nmemory_mode = "{mode}"')
    agent, provider = curator()
    assert agent.nudge() == [] and not provider.requests
    outcome = {"kind": "error", "summary": "a wet pot cracked"}
    call("thoth_episode_append", {"kind": "outcome_observed", "outcome": outcome})
    assert [(it.title, it.staged) for it in agent.nudge()] == [
        ("Kilns crack when wet.", True),
        ("firing", True),
        ("dry-pots", True),
    ]
    assert all("a wet pot cracked" in request.user_prompt for request in provider.requests)
    assert all("maxItems" in json.dumps(request.tool_schema) for request in provider.requests)
    assert len({line["trace_id"] for line in log_lines()[-4:]}) == 1
    assert call("thoth_skills_list")["skills"][0]["description"] == "How: slowly"
    assert (root.skills / "dry-pots.draft/SKILL.md").read_text().endswith("\n1. Wait.\n")
    call("thoth_memory_reject", {"kind": "fact", "index": 0})
    assert agent.nudge() == [] and len(provider.requests) == 3
    assert agent.nudge(again=True) == [] and len(provider.requests) == 6


def test_the_config_can_forbid_a_nudge(root):
    root.config.write_text("[memory]\nenable_nudge = false")
    with pytest.raises(UsageError, match="enable_nudge"):
        curator()[0].nudge()


def test_a_recall_can_add_a_cited_answer(root):
    fact = "Tokens expire after 15 minutes"
    call("thoth_remember_fact", {"text": fact})
    replies = {
        "searches": [],
        "quote": {"sentences": [fact]},
        "compose": {"answer": "15 minutes.", "evidence": [fact]},
    }
    provider = ScriptedProvider({name: json.dumps(reply) for name, reply in replies.items()})
    token = context.current.set(context.Context({"provider": provider}))
    try:
        found = call("thoth_recall", {"query": "when do tokens expire?", "synthesize": True})
    finally:
        context.current.reset(token)
    assert found["synthesized"] == f"15 minutes.\n[.thoth/MEMORY.md:3-3] {fact}"
