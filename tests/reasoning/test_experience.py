import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import mcp
import numpy as np
import pytest

from recurgent.mcp.server import server_of
from recurgent.reasoning.experience import recording
from recurgent.search import choices
from recurgent.tools import ToolError, call, context
from recurgent.tools.groups import Catalog

GLAZE = "The glaze cracks after firing"
CALLS = {
    "think": {"content": "Cool the xyzzy slowly", "mode": "tree"},
    "check-syntax": {"statements": ["P"]},
    "get-causal-graph": {"graph_id": "none"},
}
ADAPTED = {
    "approach": "Locking",
    "steps": ["Guard the counter"],
    "description": "Put a mutex around the counter.",
    "strategy": "substitute",
}

pytestmark = pytest.mark.usefixtures("no_model")


def start(id="s", description=GLAZE, **more):
    return call("start-reasoning-session", {"session_id": id, "description": description} | more)


def complete(id="s", status="success", **more):
    return call("complete-reasoning-session", {"session_id": id, "status": status} | more)


def use(*names):
    for name in names:
        with suppress(ToolError):
            call(name, CALLS[name])


def session(*names, begun=None, **ending):
    start(**begun or {})
    use(*names)
    return complete(**ending)


def analyzed(completed):
    return call("analyze-trajectory", {"trajectory_id": completed["trajectory_id"]})


def steps(completed):
    return [(each["tool"], each["mode"], each["success"]) for each in analyzed(completed)["steps"]]


def advice(description=GLAZE, **more):
    return call("get-recommendations", {"description": description} | more)


def cases(description, **more):
    return call("retrieve-similar-cases", {"problem": {"description": description}} | more)["cases"]


def test_a_session_records_the_calls_between_its_start_and_end_but_not_their_text():
    use("check-syntax")
    done = session("think", "get-causal-graph", goals_achieved=["a"], goals_failed=["b"])
    use("check-syntax")
    assert steps(done) == [("think", "tree", True), ("get-causal-graph", None, False)]
    assert (done["success_score"], done["quality_score"]) == (0.75, 0.5)
    kept = recording.database().query("SELECT body FROM records WHERE kind = 'trajectory'")
    assert "xyzzy" not in kept[0][0]


def test_every_open_session_sees_a_call_and_none_is_lost_between_threads():
    start("outer")
    use("think")
    start("inner")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, ["check-syntax"] * 12))
    inner, outer = complete("inner"), complete("outer")
    assert (len(steps(inner)), len(steps(outer))) == (12, 13)


def test_a_session_sees_calls_to_the_server():
    async def client():
        async with mcp.Client(server_of(Catalog(), {})) as it:
            await it.call_tool("start-reasoning-session", {"session_id": "s", "description": GLAZE})
            await it.call_tool("think", CALLS["think"])

    asyncio.run(client())
    assert steps(complete()) == [("think", "tree", True)]


def test_other_commands_are_recorded_and_load_nothing_for_it_once_no_session_is_open():
    start()
    command = ["-m", "recurgent", "tool", "format-response", '{"response": 1}']
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    assert steps(complete()) == [("format-response", None, True)]
    code = "import sys, recurgent.tools as t; t.call('format-response', {'response': 1})"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert b"recurgent.tools.format_response" in loaded and b"recurgent.reasoning" not in loaded


def test_a_forgotten_session_stops_recording_and_a_long_one_counts_the_rest(monkeypatch, home):
    monkeypatch.setattr(recording, "CALL_LIMIT", 2)
    start()
    use(*["check-syntax"] * 3)
    for mark in (home / "sessions").iterdir():
        os.utime(mark, (0, 0))
    use("check-syntax")
    review = analyzed(complete())
    assert (len(review["steps"]), review["summary"]["step_count"]) == (2, 3)


def test_a_session_is_opened_once_and_a_bad_completion_leaves_it_open():
    start()
    with pytest.raises(ToolError, match="is open"):
        start()
    with pytest.raises(ToolError, match="no case"):
        complete(case_id="none")
    assert complete()["quality_score"] is None
    with pytest.raises(ToolError) as raised:
        complete()
    assert raised.value.code == "SESSION_NOT_FOUND"


def test_without_similar_history_there_is_no_advice():
    assert start()["suggestions"] == []
    use("think")
    complete()
    nothing = {"recommendations": [], "similar_cases": 0, "learned_patterns": [], "count": 0}
    assert advice("The invoice total is wrong") == nothing


def test_advice_is_counted_from_similar_sessions():
    session("think", "check-syntax", solution="Cool it slowly")
    assert session("think", "think", "check-syntax")["patterns_found"] == 1
    session("think", "check-syntax", status="failure")
    failures = ["get-causal-graph"] * 2
    session("check-syntax", *failures, status="failure", unexpected_outcomes=["It shattered"])
    reply = advice("Why is my glaze cracking?")
    found = {each["type"]: each for each in reply["recommendations"]}
    route = found["tool_sequence"]
    moves = [(move["tool"], move["mode"]) for move in route["tool_sequence"]]
    assert moves == [("think", "tree"), ("check-syntax", None)]
    assert route["success_rate"] == pytest.approx(2 / 3)
    assert route["based_on"] == ["trajectory-3", "trajectory-2", "trajectory-1"]
    assert route["pattern_id"] == reply["learned_patterns"][0]["id"]
    assert found["approach"]["suggestion"] == "Cool it slowly"
    assert found["warning"]["failure_root_cause"] == "It shattered"
    assert "get-causal-graph" in found["optimization"]["suggestion"]
    assert len(start()["suggestions"]) == reply["similar_cases"] == 4


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ({}, [2, 1]),
        ({"limit": 1}, [2]),
        ({"domain": "Pottery"}, [1]),
        ({"tags": ["urgent", "other"]}, [2]),
        ({"tags": ["tree"]}, [1]),
        ({"min_success": 0.6}, [1]),
        ({"problem_type": "repair"}, [2]),
    ],
)
def test_trajectories_are_found_by_each_filter(filters, numbers):
    session("think", begun={"domain": "pottery"})
    session(begun={"tags": ["urgent"], "problem_type": "repair"}, status="partial")
    found = call("search-trajectories", filters)["trajectories"]
    assert [each["id"] for each in found] == [f"trajectory-{number}" for number in numbers]


def test_a_review_compares_a_trajectory_with_its_like():
    assert analyzed(session("think"))["comparative_analysis"]["percentile_rank"] is None
    session(begun={"description": "An invoice is wrong"})
    review = analyzed(
        session("check-syntax", "get-causal-graph", status="failure", goals_failed=["Mend it"])
    )
    comparison = review["comparative_analysis"]
    assert (comparison["worse_than_count"], comparison["percentile_rank"]) == (1, 0)
    assert review["summary"]["overall_assessment"] == "poor"
    assert [each["suggestion"] for each in review["improvements"]] == [
        "Take up again: Mend it",
        "Check the input of get-causal-graph.",
        "Try think.",
    ]
    assert {name: each["score"] for name, each in review["detailed_metrics"].items()} == {
        "reliability_analysis": 0.5,
        "completeness_analysis": 0,
        "efficiency_analysis": 0.5,
    }


@pytest.mark.parametrize(
    ("description", "found"),
    [
        ("Two threads race on a shared counter", ["case-race-condition-fix"]),
        ("Our test is failing only in CI", ["case-ci-test-failure"]),
        ("The search service is too slow", ["case-performance-optimization"]),
        (GLAZE, []),
    ],
)
def test_three_cases_are_there_from_the_start_with_no_success_rate(description, found):
    assert [(c["case_id"], c["success_rate"]) for c in cases(description)] == [
        (id, None) for id in found
    ]


def test_with_an_embedding_model_a_case_is_found_without_a_shared_word(monkeypatch):
    class Scripted:
        identity, batch_size = "scripted", 2

        def embed(self, texts, are_queries):
            alike = [are_queries or "latency" in text for text in texts]
            return np.array([[each, not each] for each in alike], np.float32)

    assert cases("It takes ages") == []
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "scripted")
    monkeypatch.setattr(choices, "embedder", Scripted)
    assert [each["case_id"] for each in cases("It takes ages")] == ["case-performance-optimization"]


def test_a_successful_solution_becomes_a_case_whose_rate_follows_later_reports():
    assert session(status="partial", solution="Hope")["case_id"] is None
    id = session(begun={"domain": "pottery"}, solution="Cool it slowly")["case_id"]
    session(status="failure", case_id=id)
    [case] = cases("cracked glazes")
    assert (case["solution"]["description"], case["success_rate"]) == ("Cool it slowly", 0.5)
    assert cases("cracked glazes", domain="baking") == []


def test_a_cycle_adapts_the_best_case_and_retains_the_result_as_untried(judged):
    provider = judged({"adapt": json.dumps(ADAPTED)})
    problem = {"description": "Two threads race on a shared counter", "constraints": ["No queue"]}
    assert call("perform-cbr-cycle", {"problem": problem, "retain": False})["case_id"] is None
    first, second = (call("perform-cbr-cycle", {"problem": problem}) for _ in range(2))
    assert first == second
    assert first["best_case"]["case_id"] == "case-race-condition-fix"
    assert first["adapted_solution"]["steps"] == ["Guard the counter"]
    assert all(text in provider.requests[0].user_prompt for text in ("No queue", "race detector"))
    new, _ = cases(problem["description"])
    assert (new["case_id"], new["origin"], new["success_rate"]) == (first["case_id"], "cycle", None)


def test_a_cycle_with_no_similar_case_asks_no_model():
    reply = call("perform-cbr-cycle", {"problem": {"description": GLAZE}})
    assert (reply["retrieved"], reply["adapted_solution"]) == (0, None)


@pytest.mark.parametrize("page", ["workflows", "experience"])
def test_the_manuals_example_runs(page):
    text = (Path(__file__).parents[2] / "docs" / "reasoning" / f"{page}.md").read_text()
    exec(text.partition("```python\n")[2].partition("```")[0], {})
    assert call("get-metrics")["records_by_kind"]


def test_a_session_records_neither_another_clients_calls_nor_another_projects(
    tmp_path, monkeypatch
):
    def as_client(client, name, **arguments):
        with context.within(context.Context(client=client)):
            return call(name, arguments)

    for client in ("one", "two"):
        as_client(client, "start-reasoning-session", session_id=client, description="Kiln")
    as_client("one", "history")
    as_client("two", "get-metrics")
    as_client("a later command", "list-branches")
    (tmp_path / "other" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "other")
    as_client("a stranger", "recent-branches")
    for client in ("one", "two"):
        as_client(client, "complete-reasoning-session", session_id=client, status="success")
    used = sorted(each["tools_used"] for each in call("search-trajectories")["trajectories"])
    assert used == [["get-metrics", "list-branches"], ["history", "list-branches"]]
