import itertools
import json

import pytest

from judge_scripts import given
from recurgent import tools
from recurgent.tools import ToolError


def got(move, **fields):
    needs_problem = move in ("generate", "aggregate", "refine", "score", "explore")
    return tools.call(
        f"got-{move}", {"graph_id": "g", **fields} | ({"problem": "p"} if needs_problem else {})
    )


def refused(move, **fields):
    with pytest.raises(ToolError) as caught:
        got(move, **fields)
    return caught.value.code


def marks(mark):
    return json.dumps(dict.fromkeys(("confidence", "validity", "relevance", "novelty"), mark))


@pytest.fixture
def model(judged):
    numbers = itertools.count(1)

    def ideas(_request):
        three = [{"thought": f"idea {next(numbers)}", "confidence": c} for c in (9, 6, 1)]
        return json.dumps({"ideas": three})

    return judged(
        {
            "ideas": ideas,
            "merge": '{"thought": "merged", "confidence": 8}',
            "improve": '{"thought": "better", "confidence": 10}',
            "marks": lambda request: marks(1 if "idea 1" in given(request).values() else 8),
        }
    )


def test_a_graph_grows_merges_and_is_drawn(model):
    assert got("initialize", initial_thought='a "root" --> <b>')["root_id"] == "vertex-1"
    grown = got("generate", k=2)
    assert [vertex["content"] for vertex in grown["new_vertices"]] == ["idea 1", "idea 2"]
    merged = got("aggregate", vertex_ids=["vertex-2", "vertex-3"])["aggregated_vertex"]
    assert (merged["depth"], merged["type"]) == (2, "aggregated")
    state = got("get-state")
    assert (state["vertex_count"], state["edge_count"], state["active_ids"]) == (4, 4, ["vertex-4"])
    assert 'v3 -->|"aggregates"| v4' in state["mermaid"]
    assert "<b>" not in state["mermaid"]


def test_a_score_is_the_weighted_sum_and_pruning_keeps_the_graph_connected(model):
    got("initialize", initial_thought="root", config={"max_depth": 4})
    got("generate", k=2)
    got("generate", k=1, source_ids=["vertex-2"])
    assert got("score", vertex_id="vertex-3")["breakdown"]["overall"] == pytest.approx(0.745)
    got("score", vertex_id="vertex-2")
    assert got("prune") | {"graph_id": "g"} == {
        "graph_id": "g",
        "removed_count": 1,
        "remaining_count": 3,
        "threshold": 0.3,
    }
    assert got("get-state")["vertices"][-1]["parents"] == ["vertex-1"]
    assert refused("score", vertex_id="vertex-2") == "THOUGHT_NOT_FOUND"


@pytest.mark.parametrize("again", ["vertex-1", "vertex-2"])
def test_the_cycle_of_refinement_ends_wherever_it_is_entered(model, again):
    got("initialize", initial_thought="root", config={"max_refinements": 2})
    assert got("refine", vertex_id="vertex-1")["refinement_count"] == 1
    assert got("refine", vertex_id=again)["refinement_count"] == 2
    assert refused("refine", vertex_id=again) == "MAX_ITERATIONS_REACHED"


def test_limits_are_refused_before_a_model_is_asked(model):
    limits = {"max_vertices": 5, "max_depth": 1, "max_active_vertices": 2}
    got("initialize", initial_thought="root", config=limits)
    assert refused("generate", k=5) == "TOO_MANY_BRANCHES"
    assert got("generate", k=3)["active_count"] == 2
    assert got("get-state")["active_ids"] == ["vertex-2", "vertex-3"]
    assert refused("generate", k=1, source_ids=["vertex-2"]) == "MAX_DEPTH_REACHED"
    assert refused("aggregate", vertex_ids=["vertex-1", "vertex-1"]) == "INVALID_PARAMETER"
    assert refused("initialize", initial_thought="other") == "ALREADY_EXISTS"
    assert refused("get-state", graph_id="h") == "GRAPH_NOT_FOUND"
    assert len(model.requests) == 1


def test_a_finalized_graph_can_only_be_read(no_model, monkeypatch):
    monkeypatch.setenv("RECURGENT_MODEL", "local")  # With no model at all, the reply is a rubric.
    got("initialize", initial_thought="root")
    assert refused("finalize", terminal_ids=["vertex-9"]) == "THOUGHT_NOT_FOUND"
    assert got("finalize", terminal_ids=["vertex-1"])["conclusions"][0]["content"] == "root"
    assert refused("refine", vertex_id="vertex-1") == refused("prune") == "GRAPH_ALREADY_FINALIZED"
    assert got("get-state")["terminal_ids"] == ["vertex-1"]


def test_a_failed_move_leaves_the_graph_as_it_was(judged):
    judged({"ideas": ['{"ideas": [{"thought": "a", "confidence": 5}]}'] * 2})
    got("initialize", initial_thought="root")
    got("generate", k=1)
    before = got("get-state")
    assert refused("generate", k=1, source_ids=["vertex-1", "vertex-2"]) == "LLM_CALL_FAILED"
    assert got("get-state") == before


def test_explore_makes_every_move_in_one_trace(model, log_lines):
    result = got("explore", initial_thought="root")
    assert [move["action"] for move in result["exploration_path"]] == [
        *("initialize", "generate", "score", "prune", "refine", "finalize")
    ]
    assert (result["total_generated"], result["total_pruned"], result["total_refined"]) == (3, 1, 1)
    assert [vertex["content"] for vertex in result["conclusions"]] == ["better", "idea 2"]
    assert len(model.requests) == 2
    assert len({line["trace_id"] for line in log_lines()}) == 1


def test_explore_can_ask_a_scorer_and_stops_at_the_limits(model):
    config = {"use_fast_scoring": False, "skip_refine": True}
    result = got("explore", initial_thought="root", config=config)
    assert {vertex["content"] for vertex in result["conclusions"]} == {"idea 2", "idea 3"}
    config = {"max_iterations": 10, "prune_threshold": 0}
    long = got("explore", graph_id=None, initial_thought="root", config=config)
    assert 1 < long["iterations"] < 10
    assert got("get-state", graph_id=long["graph_id"])["vertex_count"] <= 50
