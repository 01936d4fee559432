"""Presets and built-in workflows, on scripted replies that are made to fit each judge's schema."""

import itertools
import json
import runpy
from pathlib import Path

import pytest

from judge_scripts import given as given_in
from recurgent.errors import ProviderError
from recurgent.tools import ToolError, call

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "presets.py"))
INPUTS, run = BENCHMARK["PRESETS"] | BENCHMARK["WORKFLOWS"], BENCHMARK["run"]
NUMBERS = itertools.count()
QUOTED = {("workup", "explains"), ("anatomy", "conclusion"), ("anatomy", "supports")}


def fitting(request):
    """The costliest reply: lists are full, nothing is ever finished, and every score is low."""
    definitions, last = request.tool_schema.get("$defs", {}), [*given_in(request).values()]
    quote = str(last[0][0] if request.method == "workup" else last[-1])[:30].rpartition(" ")[0]

    def fill(schema, name=""):
        schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
        match schema:
            case {"enum": [first, *_]}:
                return first
            case {"anyOf": [first, *_]}:
                return fill(first, name)
            case {"properties": fields}:
                return {key: fill(field, key) for key, field in fields.items()}
            case {"items": item}:
                return [fill(item, name) for _ in range(schema.get("maxItems", 1))]
            case {"type": "string"}:
                is_quoted = "quote" in name or (request.method, name) in QUOTED
                return quote if is_quoted else f"{request.method} said {next(NUMBERS)}"
        return False if schema["type"] == "boolean" else schema.get("minimum", 0)

    return json.dumps(fill(request.tool_schema))


def texts(value):
    if isinstance(value, dict | list):
        return [
            t
            for part in (value.values() if isinstance(value, dict) else value)
            for t in texts(part)
        ]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("name", INPUTS)
def test_each_runs_to_its_end_within_the_default_budget_and_uses_its_input(name, judged):
    provider = judged([fitting] * 50)
    status, steps, result = run(name)
    # The scripted reply claims a bug, which leaves a review nothing to decide.
    steps = steps[:-1] if name == "code-review" else steps
    assert [(step["status"], step["error"]) for step in steps] == [("success", None)] * len(steps)
    assert status == "success" and next(iter(result.values()))
    assert "program" not in {each.method for each in provider.requests}
    asked = "\n".join(text for each in provider.requests for text in texts(given_in(each)))
    assert "{{" not in asked + json.dumps(result)
    assert [text for text in texts(INPUTS[name]) if text not in asked] == []


def test_presets_are_listed_by_category_with_their_inputs():
    assert {each["id"] for each in call("list-presets")["presets"]} == {*BENCHMARK["PRESETS"]}
    [found] = call("list-presets", {"category": "operations"})["presets"]
    assert (found["step_count"], found["input_schema"]["incident"]["required"]) == (6, True)


def test_a_review_follows_the_scores_that_the_model_gives(judged):
    def scores(request):
        is_approval = given_in(request)["option"]["name"] == "approve"
        quality, risk = ("low", "very high") if is_approval else ("high", "very low")
        return json.dumps({"quality": quality, "risk": risk})

    judged([fitting] * 50, {"scores": scores, "bugs": '{"bugs": []}'})
    assert run("code-review")[2]["recommendation"] == (
        "Choose request_changes, with a total of 0.78. A model estimated the missing scores."
    )


def test_a_preset_can_be_rehearsed_and_then_taken_step_by_step(judged):
    provider = judged([fitting] * 50)
    start = {"preset_id": "research-synthesis", "input": {"topic": "Glazes"}}
    rehearsal = call("run-preset", start | {"dry_run": True})
    assert [step["status"] for step in rehearsal["step_results"]] == ["pending"] * 5
    assert not provider.requests
    replies = [call("run-preset", start | {"step_by_step": True})]
    while replies[-1]["status"] == "paused":
        replies.append(call("run-preset", {"run_id": replies[0]["run_id"], "step_by_step": True}))
    assert [reply["steps_completed"] for reply in replies] == [1, 2, 3, 4, 5]
    assert replies[-1]["final_result"]["synthesis"].startswith("improve said")


@pytest.mark.parametrize(
    ("id", "given", "code"),
    [
        ("code-revue", {}, "PRESET_NOT_FOUND"),
        (None, {}, "MISSING_REQUIRED"),
        ("code-review", {}, "MISSING_REQUIRED"),
        ("code-review", {"code": 5}, "INVALID_PARAMETER"),
        ("code-review", {"code": "x", "fokus": "speed"}, "INVALID_PARAMETER"),
        ("refactoring-plan", {"target": "x", "goals": ["y" * 201]}, "INVALID_PARAMETER"),
        ("refactoring-plan", {"target": "x", "goals": [*"abcdefghijk"]}, "INVALID_PARAMETER"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_asked(id, given, code, no_model):
    with pytest.raises(ToolError) as raised:
        call("run-preset", {"preset_id": id, "input": given})
    assert raised.value.code == code


def test_debugging_goes_on_where_no_cause_is_stated(judged):
    judged([fitting] * 50)
    reply = call(
        "run-preset", {"preset_id": "debug-analysis", "input": {"problem": "It hangs a lot"}}
    )
    statuses = [step["status"] for step in reply["step_results"]]
    assert statuses == ["success", "skipped", "success", "skipped", "success"]
    assert reply["status"] == "success" and len(reply["final_result"]["hypotheses"]) == 5


def test_a_preset_that_fails_closes_its_session_as_a_failure(judged):
    judged([ProviderError("It is down.")] * 50)
    assert run("debug-analysis")[0] == "failed"
    [kept] = call("search-trajectories")["trajectories"]
    assert kept["success_score"] == 0
    assert kept["tools_used"] == ["build-causal-graph", "generate-hypotheses"]


def test_an_argument_with_bad_syntax_is_not_proved(judged):
    judged([fitting] * 50)
    given = INPUTS["critical-thinking"] | {"premises": ["P -> (Q"]}
    reply = call("execute-workflow", {"workflow_id": "critical-thinking", "input": given})
    assert reply["result"]["steps"][2]["status"] == "skipped"
    assert run("critical-thinking")[2]["verdict"] == "proved"


def test_make_decision_has_only_the_missing_scores_estimated_and_only_when_asked(judged):
    provider = judged()
    question = {
        "question": "Which kiln?",
        "options": [
            {"id": "gas", "scores": {"heat": 0.3, "run cost": 0.5}},
            {"id": "wood", "scores": {"heat": 0.1}},
        ],
        "criteria": ["heat", {"id": "run cost", "maximize": False}],
    }
    with pytest.raises(ToolError, match="`wood` has no score for `run cost`"):
        call("make-decision", question)
    assert not provider.requests
    provider = judged('{"run cost": 400}', '{"run cost": "very low"}')
    decision = call("make-decision", question | {"estimate_scores": True})["decision"]
    assert decision["options"][1]["scores"] == {"heat": 0.1, "run cost": 0.1}
    assert (decision["winners"], decision["estimated_by_model"]) == (
        ["wood"],
        {"wood": ["run cost"]},
    )
    assert {given_in(each)["option"]["name"] for each in provider.requests} == {"wood"}
