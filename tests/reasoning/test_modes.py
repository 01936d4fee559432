import json
import threading

import pytest
from typer.testing import CliRunner

import recurgent
from judge_scripts import given
from recurgent import Budget, BudgetExceededError, ProviderError, UsageError, tools
from recurgent.reasoning import solve
from recurgent.reasoning.modes.choice import MODES, choose
from recurgent.testing import ScriptedProvider


@pytest.fixture(autouse=True)
def default_models(monkeypatch):
    for name in ("", "_CODE", "_RESEARCH", "_QUICK"):
        monkeypatch.delenv(f"GOT_MODEL{name}", raising=False)
    monkeypatch.delenv("AUTO_VALIDATION_THRESHOLD", raising=False)


def reply(**fields):
    return json.dumps(fields)


def step(answer, finished=True):
    said = dict.fromkeys(("thought", "justification"), f"towards {answer}")
    return {**said, "answer": answer, "finished": finished}


def scores(**by_answer):
    return lambda request: reply(score=by_answer.get(given(request)["steps"][-1]["answer"], 1))


def every_role(answer="a"):
    """Every role has something to say, and says it for ever."""
    heresies = [{"assumption": f"rule {n}", "instead": f"break {n}"} for n in range(3)]
    return {
        "step": reply(**step(answer)),
        "branches": reply(proposals=[step(answer), step(f"{answer}2"), step(f"{answer}3")]),
        "attempt": reply(justification="at once", answer=answer),
        "conclude": reply(justification="together", answer=answer),
        "overturn": reply(assumptions=heresies),
        "review": reply(finding="sound", has_mistake=False),
        "promise": reply(score=7),
        "program": reply(code=""),
    }


def script(answer="a", **replies):
    return ScriptedProvider(every_role(answer) | replies)


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_is_one_call_tree_that_reaches_an_answer(mode, log_lines):
    provider = script()
    solution = solve("p", mode, provider=provider)
    assert (solution.answer, solution.verified, solution.confidence) == ("a", None, 0.7)
    assert (solution.mode, solution.model_calls) == (mode, len(provider.requests))
    assert {line["trace_id"] for line in log_lines()} == {solution.trace_id}
    assert [line["depth"] for line in log_lines()] == [2] * solution.model_calls + [1, 0]
    assert "★ a" in solution.tree()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("finished", [True, False])
def test_no_mode_returns_an_answer_that_fails_the_check(mode, finished):
    three = [step(name, finished) for name in "abc"]
    provider = script(step=reply(**three[0]), branches=reply(proposals=three))
    solution = solve("p", mode, lambda answer: False, provider=provider)
    assert (solution.answer, solution.verified, solution.confidence) == (None, False, 0)
    assert solution.model_calls <= 22


def test_the_first_answer_that_passes_ends_the_search():
    solution = solve("p", "tree", lambda answer: answer == "a2", provider=script())
    assert (solution.answer, solution.verified, solution.model_calls) == ("a2", True, 1)


def test_the_model_hears_why_the_check_raised():
    provider = script(
        attempt=[reply(justification="t", answer="six"), reply(justification="t", answer="6")]
    )
    assert solve("p", "reflection", int, provider=provider).answer == "6"
    assert "invalid literal" in given(provider.requests[1])["steps_so_far"][0]["objection"]


async def later(answer):
    return False


@pytest.mark.parametrize("check", [later, lambda a: "wrong sum", lambda a: (False, "no"), "24"])
def test_a_check_whose_no_would_count_as_yes_is_refused(check):
    with pytest.raises(UsageError, match="check"):
        solve("p", "linear", check, provider=script())


def test_linear_shows_each_step_the_ones_before():
    provider = script(step=[reply(**step("a", False)), reply(**step("b"))])
    assert solve("p", "linear", provider=provider).answer == "b"
    assert given(provider.requests[1])["steps_so_far"] == [{"thought": "towards a", "answer": "a"}]


def test_a_guess_is_worked_out_before_it_is_returned():
    provider = script("whole", step=reply(**step("guess", False)))
    assert solve("p", "linear", provider=provider).answer == "whole"


def test_tree_follows_the_two_best_branches_and_scores_side_by_side():
    together = threading.Barrier(3, timeout=20)

    def branches(request):
        so_far = given(request)["steps_so_far"]
        stem = so_far[-1]["answer"] if so_far else ""
        return reply(proposals=[step(stem + name, bool(stem)) for name in "abc"])

    def promise(request):
        if len(given(request)["steps"]) == 1:
            together.wait()
        return scores(b=6, c=8, ba=9, cc=5)(request)

    solution = solve("p", "tree", provider=script(branches=branches, promise=promise))
    assert solution.answer == "ba"
    assert not [each for each in solution.steps if each.parents == [1]]


def test_a_branch_that_repeats_a_step_is_not_scored_again():
    provider = script(branches=reply(proposals=[step(name, finished=False) for name in "abb"]))
    solution = solve("p", "tree", provider=provider)
    assert [each.answer for each in solution.steps] == ["a", "b", "a"]
    [first, second, _] = [given(each) for each in provider.requests if each.method == "branches"]
    assert (first["already_tried"], second["already_tried"]) == ([], ["towards a", "towards b"])


def test_under_a_check_no_model_scores_and_no_answer_is_checked_twice():
    rounds = [reply(proposals=[*map(step, names)]) for names in ("ab", "bc", "ac")]
    provider, checked = script(branches=rounds), []
    solve("p", "tree", checked.append, provider=provider)
    assert checked == ["a", "b", "c"]
    assert "promise" not in [request.method for request in provider.requests]
    assert given(provider.requests[-1])["already_tried"] == ["a", "b", "c"]


def test_the_model_hears_that_a_guess_on_its_way_was_wrong():
    provider = script(step=reply(**step("a", finished=False)))
    solve("p", "linear", int, provider=provider)
    [so_far] = given(provider.requests[1])["steps_so_far"]
    assert "invalid literal" in so_far["answer_is_wrong"]


def test_divergent_follows_each_heresy_and_the_ordinary_way():
    provider = script(conclude=reply(justification="t", answer="both"), promise=scores(both=9))
    solution = solve("p", "divergent", provider=provider)
    assert [each.parents for each in solution.steps if each.by == "proposer"] == [[1], [2], [3], []]
    assert solution.answer == "both"


def test_reflection_revises_until_the_critic_is_content():
    provider = script(
        attempt=[
            reply(justification="t", answer="draft"),
            reply(justification="t", answer="final"),
        ],
        review=[
            reply(finding="off by one", has_mistake=True),
            reply(finding="ok", has_mistake=False),
        ],
    )
    solution = solve("p", "reflection", provider=provider)
    assert (solution.answer, solution.steps[0].objection) == ("final", "off by one")


def test_backtracking_gives_up_a_step_after_two_dead_ends():
    def review(request):
        return reply(finding="no", has_mistake=given(request)["steps"][-1]["answer"] in "xy")

    steps = [step("a", False), step("x"), step("y"), step("b")]
    provider = script(step=[reply(**each) for each in steps], review=review)
    solution = solve("p", "backtracking", provider=provider)
    assert solution.answer == "b"
    assert [each.parents for each in solution.steps] == [[], [1], [1], []]
    last = [request for request in provider.requests if request.method == "step"][-1]
    assert [each["answer"] for each in given(last)["dead_ends"]] == ["a"]


def test_graph_feeds_criticism_into_another_round():
    provider = script(
        branches=[reply(proposals=[*map(step, names)]) for names in ("abc", "def")],
        conclude=[
            reply(justification="t", answer="first"),
            reply(justification="t", answer="second"),
        ],
        review=[reply(finding="thin", has_mistake=True), reply(finding="ok", has_mistake=False)],
    )
    solution = solve("p", "graph", provider=provider)
    assert solution.answer == "second"
    assert len(solution.steps[-1].parents) == 3
    assert solution.tree().count("synthesizer of") == 2


def test_auto_asks_for_the_mode_and_takes_the_model_of_the_kind(monkeypatch):
    monkeypatch.setenv("GOT_MODEL", "general")
    monkeypatch.setenv("GOT_MODEL_CODE", "coder")
    provider = script(route=reply(kind="code", mode="reflection"))
    assert solve("p", provider=provider).mode == "reflection"
    assert [request.model for request in provider.requests] == ["general", *["coder"] * 4]
    provider.requests.clear()
    assert solve("p", "linear", provider=provider, models={"code": "mine"}).mode == "linear"
    assert provider.requests[-1].model == "mine"
    solve("p", "linear", provider=provider, model="chosen")
    assert provider.requests[-1].model == "chosen"


@pytest.mark.parametrize(
    ("content", "overrides", "mode"),
    [
        ("Compare the options", {"force_rebellion": True, "has_structure": True}, "divergent"),
        ("Brainstorm", {"has_structure": True}, "tree"),
        ("Comparing our alternatives", {}, "linear"),
    ],
)
def test_without_a_model_the_overrides_come_before_the_content(content, overrides, mode, no_model):
    assert choose(content, **overrides)[0] == mode


def test_a_judge_chooses_the_mode_of_a_thought_and_without_one_it_is_linear(judged):
    def thought():
        found = tools.call("think", {"content": "Book a review meeting"})
        return found["mode"], found["mode_reason"]

    assert thought() == ("linear", "No model is configured to choose a mode, so it is linear.")
    judged(reply(kind="other", mode="graph"), ProviderError("It is down."))
    assert thought() == ("graph", "A model chose it.")
    assert thought() == ("linear", "No model could choose a mode, so it is linear: It is down.")


def test_one_budget_covers_all_the_children():
    provider = script()
    with pytest.raises(BudgetExceededError):
        solve("p", "divergent", provider=provider, budget=Budget(model_calls=3))
    assert len(provider.requests) <= 3


@pytest.mark.parametrize(
    "arguments", [{"problem": " "}, {"mode": "lateral"}, {"models": {"poetry": "m"}}, {"modle": 1}]
)
def test_bad_arguments_cost_no_request(arguments, no_model):
    with pytest.raises(UsageError):
        solve(**{"problem": "p"} | arguments)


def test_the_package_offers_reasoning_by_name():
    assert recurgent.reasoning.solve is solve


def test_a_weak_thought_is_challenged_and_redone_once(judged):
    provider = judged(every_role() | {"promise": reply(score=2)})
    result = tools.call("dual-process-think", {"content": "p", "force_system": "system2"})
    methods = [request.method for request in provider.requests]
    assert methods == ["step", "program", "promise", "overturn", "step", "promise"]
    assert result["confidence"] == 0.2


@pytest.mark.parametrize(
    ("complexity", "confidence", "force", "system", "escalated"),
    [
        (1, 9, None, "system1", False),
        (1, 2, None, "system2", True),
        (4, 9, None, "system2", False),
        (9, 1, "system1", "system1", False),
    ],
)
def test_dual_process_reasons_only_when_a_glance_will_not_do(
    judged, complexity, confidence, force, system, escalated
):
    glance = reply(answer="quick", confidence=confidence, complexity=complexity)
    judged({"glance": glance, "step": reply(**step("slow")), "promise": reply(score=8)})
    result = tools.call("dual-process-think", {"content": "p", "force_system": force})
    assert (result["system_used"], result["escalated"]) == (system, escalated)
    [thought] = tools.call("history")["thoughts"]
    assert (
        thought["content"] == result["content"] == {"system1": "quick", "system2": "slow"}[system]
    )


def test_the_command_shows_the_tree_and_the_answer(monkeypatch, tmp_path):
    from recurgent.cli import options
    from recurgent.cli.app import app

    (tmp_path / "cwd" / "verifiers.py").write_text("def second(a):\n    return a == 'a2'\n")
    serving, settings = options.serving, {"provider": script()}
    monkeypatch.setattr(options, "serving", lambda label, _: serving(label, settings))
    result = CliRunner().invoke(
        app, ["think", "p", "--mode", "tree", "--check", "verifiers:second"]
    )
    assert result.exit_code == 0
    assert "├─ 1. proposer: towards a\n" in result.stdout
    assert result.stdout.endswith("\na2\n")
