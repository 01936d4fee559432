"""Programs are shared between purposes, and a prompt lists the roles that exist."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import recurgent
from recurgent import Agent, FrozenError
from recurgent.testing import ScriptedProvider

FIND = "def find(self, question):\n    return question.split()[-1]"
QUESTIONS = [f"Which is the cheapest {thing}" for thing in ("tea", "bus", "room", "loan", "plan")]


def finder(provider, purpose, **settings):
    return Agent.for_("finder", purpose=purpose, provider=provider, **settings)


@pytest.mark.parametrize("form", ["{}", "Answer this well: {}."])
def test_purposes_that_differ_only_by_the_arguments_share_a_program(form, home):
    provider = ScriptedProvider({"find": FIND})
    found = [finder(provider, form.format(it)).find(it) for it in QUESTIONS]
    assert (found, len(provider.requests)) == (["tea", "bus", "room", "loan", "plan"], 1)
    assert len([*home.rglob("*.py")]) == 1
    assert "That purpose quotes args[0]" in provider.requests[0].user_prompt
    assert "pass what varies as arguments" in provider.requests[0].system_prompt
    assert finder(None, form.format("a new one"), frozen=True).find("a new one") == "one"


def test_they_share_it_when_they_start_together():
    provider = ScriptedProvider({"find": lambda _: time.sleep(0.2) or FIND})
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda it: finder(provider, it).find(it), QUESTIONS))
    assert len(provider.requests) == 1


def test_any_other_change_of_purpose_has_the_program_reconsidered():
    provider = ScriptedProvider(FIND, FIND.replace("-1", "0"))
    assert finder(provider, "The last word of a b").find("a b") == "b"
    assert finder(provider, "The first word of c d").find("c d") == "c"
    prompt = provider.requests[1].user_prompt
    assert "Its purpose was: The last word of a b" in prompt and FIND in prompt
    with pytest.raises(FrozenError):
        finder(None, "The last word of e f", frozen=True).find("another text")


def test_a_fixed_purpose_that_happens_to_quote_an_argument_costs_no_second_request():
    provider = ScriptedProvider(FIND)
    agent = finder(provider, "Tell spam from ham")
    assert [agent.find(text) for text in ("spam", "hello", "ham")] == ["spam", "hello", "ham"]


def test_a_program_that_has_a_value_of_its_purpose_in_its_code_is_not_shared():
    provider = ScriptedProvider(*(f"def scale(self, n):\n    return n * {k}" for k in (2, 3)))
    assert [finder(provider, f"Multiply by {k}").scale(k) for k in (2, 3)] == [4, 9]


def test_a_shared_program_is_repaired_and_held_to_its_earlier_calls():
    wrong = "def find(self, question):\n    return 'x' + question[:0]"
    right = FIND.replace("question.split()", "(question.split() or [''])")
    provider = ScriptedProvider(FIND, wrong, right)
    assert [finder(provider, f"Read '{it}'").find(it) for it in ("a b", "  ", "c d")] == [
        "b",
        "",
        "d",
    ]
    assert "earlier call" in provider.requests[2].user_prompt


def test_a_lesson_for_one_purpose_does_not_reach_the_others():
    provider = ScriptedProvider(FIND, FIND.replace("[-1]", "[-1].upper()"))
    finder(provider, "a b").find("a b")
    recurgent.teach((taught := finder(provider, "c d")).find, ["c d"], returns="D")
    assert (taught.find("c d"), finder(provider, "a b").find("a b")) == ("D", "b")


def prompt_of(role, method, *args, **settings):
    provider = ScriptedProvider(f"def {method}(self, *args):\n    return len(args)")
    getattr(Agent(role, provider=provider, **settings), method)(*args)
    return provider.requests[0].user_prompt


def test_the_prompt_lists_the_roles_most_like_the_task_with_their_methods_and_record():
    for number in range(12):
        prompt_of(f"pastry chef {number}", "bake", 1)
    code = "def cheapest(self, prices):\n    return min(prices)"
    provider = ScriptedProvider({"cheapest": code})
    analyst = Agent("tariff analyst", purpose="Compare.", deliverable=int, provider=provider)
    analyst.cheapest([2, 1]), analyst.cheapest([3])
    with pytest.raises(ValueError):
        analyst.cheapest([])
    prompt = prompt_of("research lead", "answer", "Which tariff is cheapest?")
    assert (
        "Agent.for_('tariff analyst', purpose='Compare.', deliverable=int)\n"
        "    # 2 of 3 recent calls succeeded. Its last failure was not repaired.\n"
        "    def cheapest(self, prices):\n        return min(prices)"
    ) in prompt
    assert "pastry" not in prompt
    assert prompt_of("head chef", "plan").count("Agent.for_('pastry chef") == 5


def test_a_former_child_is_listed_whatever_its_words():
    for number in range(6):
        prompt_of(f"pastry chef {number}", "bake", 1)
    script = {
        "answer": "def answer(self):\n    return Agent.for_('counter').count('abc')",
        "count": "def count(self, text):\n    return len(text)",
    }
    Agent("lead", provider=ScriptedProvider(script)).answer()
    assert "Agent.for_('counter')" in prompt_of("lead", "report")


def test_another_projects_roles_and_a_calls_data_are_not_listed(tmp_path, monkeypatch):
    code = "def greet(self, name):\n    return 'Dear Philippa Marlowe'"
    Agent("greeter", provider=ScriptedProvider(code)).greet("Philippa Marlowe")
    prompt = prompt_of("host", "greet")
    assert "def greet(self, name): ..." in prompt and "Philippa" not in prompt
    (tmp_path / "other" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "other")
    assert "greeter" not in prompt_of("host", "greet")


def test_a_purpose_that_quoted_an_argument_is_listed_with_its_name():
    finder(ScriptedProvider(FIND), "Answer: Philippa's rent").find("Philippa's rent")
    prompt = prompt_of("host", "find")
    assert "Agent.for_('finder', purpose=f'Answer: {question}')" in prompt and FIND[-20:] in prompt
    assert "Philippa" not in prompt


def test_code_that_another_model_wrote_is_not_shown():
    finder(ScriptedProvider(FIND), None, model="private").find("a b")
    assert "def find(self, question): ...  # It last returned str" in prompt_of("host", "find")


def test_a_shared_program_can_be_exported_audited_and_mapped():
    provider = ScriptedProvider({"find": FIND})
    finder(provider, "a b").find("a b")
    (agent := finder(provider, "c d")).find("c d")
    assert "question.split()[-1]" in recurgent.export(agent)
    assert recurgent.map(agent.find, ["c d", "c d"]) == ["d", "d"] and len(provider.requests) == 1
    assert recurgent.audit(agent.find, ["c d", "e f"], programs=2).results == ["d", "f"]


def test_an_agent_with_a_purpose_takes_an_integer_too_long_to_print():
    provider = ScriptedProvider("def size(self, n):\n    return n.bit_length()")
    assert finder(provider, "Measure numbers.").size(2**20_000) == 20_001
