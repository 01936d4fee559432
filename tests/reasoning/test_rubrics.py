"""With no model, a tool that judges hands its questions to the client."""

import asyncio
import json

import jsonschema
import mcp
import pytest

from recurgent.mcp.server import server_of
from recurgent.tools import ToolError, call, context, rubrics
from recurgent.tools.groups import Catalog
from recurgent_providers import model_files

pytestmark = pytest.mark.usefixtures("without_model")

PROSE = "Most potters who fire at night sleep badly, so kilns are to blame."


def inputs():
    """Arguments with which each tool that judges needs a model."""
    thought = {"thought_id": call("think", {"content": PROSE})["thought_id"]}
    built = {"description": "Kiln", "observations": ["heat causes cracks"]}
    graph = call("build-causal-graph", built)["graph"]["id"]
    got = {"graph_id": "g", "problem": PROSE}
    call("got-initialize", {"graph_id": "g", "initial_thought": PROSE})
    content, situation = {"content": PROSE}, {"situation": PROSE}
    seen = {"observations": [{"description": PROSE}]}
    findings = [{"id": id, "mode": "linear", "content": PROSE} for id in "ab"]
    proof = {"premises": [PROSE], "conclusion": "P"}
    return {
        **dict.fromkeys(["validate", "verify-thought", "self-evaluate"], thought),
        **dict.fromkeys(["detect-biases", "detect-fallacies", "detect-blind-spots"], content),
        **dict.fromkeys(["analyze-perspectives", "analyze-temporal"], situation),
        **dict.fromkeys(["compare-time-horizons", "identify-optimal-timing"], situation),
        **dict.fromkeys(
            ["assess-evidence", "process-evidence-pipeline"],
            content | {"source": "s", "supports_claim": True},
        ),
        **dict.fromkeys(["got-refine", "got-score"], got | {"vertex_id": "vertex-1"}),
        **dict.fromkeys(["prove", "prove-theorem"], proof),
        "check-constraints": {"symbols": [], "constraints": [{"expression": PROSE}]},
        "evaluate-hypotheses": seen | {"hypotheses": [{"description": "h"}]},
        "generate-hypotheses": seen,
        "build-causal-graph": built | {"observations": [PROSE]},
        "analyze-correlation-vs-causation": {"observation": PROSE},
        "make-decision": {"question": PROSE, "options": ["a"], "criteria": ["c"]}
        | {"estimate_scores": True},
        "sensitivity-analysis": {"target_claim": PROSE, "assumptions": ["a"], "base_confidence": 1},
        "dual-process-think": content,
        "got-generate": got | {"k": 2},
        "got-explore": {"initial_thought": PROSE, "problem": PROSE},
        "detect-contradictions": {"mode": "linear"},
        "find-bugs": {"code": "x = 1"},
        "decompose-problem": {"problem": PROSE},
        "analyze-temporal-causal-effects": {"graph_id": graph, "variable_id": "heat"}
        | {"intervention_type": "increase"},
        "analyze-decision-timing": situation | {"causal_graph_id": graph},
        "synthesize-insights": {"context": "c", "inputs": findings},
        "detect-emergent-patterns": {"inputs": findings},
        "find-analogy": {"source_domain": "a", "target_problem": PROSE},
        "decompose-argument": {"argument": PROSE},
        "perform-cbr-cycle": {"problem": {"description": "Race condition in concurrent code"}},
        "think": content | {"develop": True},
        "recall": {"query": "kiln", "answer": True},
        "thoth_recall": {"query": "kiln", "synthesize": True},
        "run-preset": {"preset_id": "code-review", "input": {"code": "x = 1"}},
    }


def test_every_judge_gives_a_client_its_rubric_and_downloads_nothing():
    cases = inputs()

    async def main():
        async with mcp.Client(server_of(Catalog(), {})) as client:
            await client.list_tools()  # The client then checks each reply against its schema.
            return {name: await client.call_tool(name, given) for name, given in cases.items()}

    for name, result in asyncio.run(main()).items():
        assert not result.is_error, result.content
        rubric = result.structured_content["rubric"]
        assert rubric["input"] and rubric["questions"], name
        for question in rubric["questions"]:
            assert len(question["instructions"]) > 30
            jsonschema.Draft202012Validator.check_schema(question["answer_schema"])
    # Each of these takes a record that only a model makes.
    untried = {name for name, it in Catalog().entries.items() if it["judges"]} - cases.keys()
    assert untried == {"apply-analogy", "generate-counter-arguments", "got-aggregate"}
    assert call("get-metrics")["records_by_kind"] == {"causal-graph": 1, "thought-graph": 1}


def test_a_rubric_has_the_text_that_an_id_stands_for_but_no_secret():
    id = call("think", {"content": f"{PROSE} password=hunter2x"})["thought_id"]
    rubric = call("validate", {"thought_id": id})["rubric"]
    assert PROSE in rubric["input"] and "hunter2x" not in json.dumps(rubric)
    assert [*rubric["questions"][0]["answer_schema"]["properties"]] == ["analysis", "flaw", "quote"]


def test_code_that_expects_a_result_gets_an_error_and_a_workflow_fails():
    with pytest.raises(ToolError) as raised:
        Catalog()["detect-biases"].call({"content": PROSE})
    assert raised.value.code == "NO_MODEL"
    run = call("run-preset", {"preset_id": "code-review", "input": {"code": "x = 1"}})
    assert (run["status"], run["steps_completed"]) == ("failed", 0)


def test_a_downloaded_model_judges_unasked_only_where_no_client_can(monkeypatch, tmp_path):
    monkeypatch.setattr(model_files, "present", lambda _: tmp_path)
    assert rubrics.if_no_model("p", []) is None
    with context.within(context.Context(client="desk")):
        assert rubrics.if_no_model("p", [])
    with context.within(context.Context({"model": "local"}, client="desk")):
        assert rubrics.if_no_model("p", []) is None


def test_a_downloaded_model_does_not_translate_for_the_solver_unasked(monkeypatch, tmp_path):
    monkeypatch.setattr(model_files, "present", lambda _: tmp_path)
    reply = call("prove", {"premises": ["Only members may vote."], "conclusion": "Votes(tom)"})
    assert [*reply] == ["rubric"] and reply["rubric"]["input"] == ["Only members may vote."]
