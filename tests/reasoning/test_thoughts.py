import concurrent.futures
import json
import re
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from fake_services import send, serving
from recurgent.reasoning.modes.solution import Solution, Step
from recurgent.tools import ToolError, call


def think(content, **arguments):
    return call("think", {"content": content, **arguments})


def contents(name, **arguments):
    return [thought["content"] for thought in call(name, arguments)["thoughts"]]


def in_branch(branch_id):
    return [
        each["content"] for each in call("branch-history", {"branch_id": branch_id})["Thoughts"]
    ]


def refusal(name, /, **arguments):
    with pytest.raises(ToolError) as caught:
        call(name, arguments)
    return caught.value


def test_a_thought_is_kept_without_a_model_and_is_not_called_valid(no_model):
    reply = think("The kiln cools too fast", type="claim", confidence=0.6, mode=" Linear")
    [kept] = call("history")["thoughts"]
    assert (reply["status"], reply["is_valid"], reply["branch_id"]) == ("success", None, None)
    assert (kept["id"], kept["type"], kept["confidence"]) == (reply["thought_id"], "claim", 0.6)


@pytest.mark.parametrize(
    ("arguments", "mode"),
    [
        ({"force_rebellion": True, "key_points": ["a"]}, "divergent"),
        ({"key_points": ["a"]}, "tree"),
        ({"branch_id": "b", "mode": ""}, "tree"),
        ({"branch_id": "", "parent_id": "", "mode": None}, "linear"),
        ({"mode": "graph", "force_rebellion": True}, "graph"),
    ],
)
def test_auto_follows_the_overrides(arguments, mode):
    assert think("Clay shrinks", **arguments)["mode"] == mode


def test_history_is_newest_first_and_filtered():
    for number in range(5):
        think(f"n{number}", mode="tree" if number % 2 else "linear")
    assert contents("history", limit=2, offset=1) == ["n3", "n2"]
    assert contents("history", mode="tree") == ["n3", "n1"]
    assert refusal("history", branch_id="nowhere").code == "BRANCH_NOT_FOUND"


def test_a_branch_has_the_mean_confidence_and_a_priority():
    think("Use gas", branch_id="gas")
    think("Use wood", branch_id="wood", confidence=0.4, key_points=["cheap", "smoky"])
    link = {"to_branch": "gas", "type": "alternative", "strength": 0.5}
    reply = think("Wood is at hand", branch_id="wood", confidence=0.8, cross_refs=[link])
    assert (reply["priority"], reply["insight_count"]) == (0.75, 1)
    branch = call("branch-history", {"branch_id": "wood"})
    assert (branch["BranchID"], branch["Confidence"]) == ("wood", 0.6)
    assert branch["Insights"][0]["context"] == ["cheap", "smoky"]
    assert link.items() <= branch["CrossRefs"][0].items()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"parent_id": "thought-0"}, "THOUGHT_NOT_FOUND"),
        ({"cross_refs": [{"to_branch": "x", "type": "alternative"}]}, "BRANCH_NOT_FOUND"),
        ({"confidence": 1.5}, "INVALID_PARAMETER"),
        ({"mode": "sideways"}, "INVALID_PARAMETER"),
        ({"type": "\ud800"}, "INVALID_PARAMETER"),
    ],
)
def test_a_refused_thought_leaves_nothing(arguments, code):
    assert refusal("think", content="Clay", branch_id="new", **arguments).code == code
    metrics = call("get-metrics")
    assert (metrics["total_thoughts"], metrics["total_branches"]) == (0, 0)


def test_tree_thoughts_join_the_branch_in_focus_and_children_their_parents():
    first = think("one", mode="tree")
    other = think("two", branch_id="other", parent_id=first["thought_id"])
    assert think("three", mode="tree")["branch_id"] == first["branch_id"]
    assert think("four", parent_id=other["thought_id"])["branch_id"] == "other"
    call("focus-branch", {"branch_id": "other"})
    assert think("five", mode="tree")["branch_id"] == "other"
    recent = call("recent-branches")
    assert recent["active_branch_id"] == "other"
    assert [each["parent_branch_id"] for each in recent["recent_branches"]] == [
        first["branch_id"],
        None,
    ]
    assert "other" in refusal("focus-branch", branch_id="otter").details["recent"]


def test_listing_branches_is_bounded():
    for number in range(8):
        think("short", branch_id=f"b{number}")
        think(f"n{number}", branch_id="long")
    listing = call("list-branches", {"limit": 2})
    long, short = listing["branches"]
    assert (listing["total"], long["thought_count"], short["id"]) == (9, 8, "b7")
    assert [each["content"] for each in long["thoughts"]] == ["n3", "n4", "n5", "n6", "n7"]


def test_threads_lose_no_thought():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        branches = set(pool.map(lambda n: think(f"n{n}", mode="tree")["branch_id"], range(20)))
    [branch] = branches
    assert call("branch-history", {"branch_id": branch})["ThoughtCount"] == 20


def test_search_goes_by_words_and_key_points():
    think("The kiln was fired", mode="linear")
    think("A kiln shelf cracked", key_points=["cordierite"])
    assert contents("search", query="firing kilns") == ["The kiln was fired"]
    assert contents("search", query="Cordierite") == ["A kiln shelf cracked"]
    assert contents("search", query="kiln", mode="tree") == ["A kiln shelf cracked"]
    assert len(contents("search", query="kiln", offset=1)) == 1


def test_a_mode_is_found_behind_a_crowd_of_better_matches(monkeypatch):
    monkeypatch.setattr("recurgent.reasoning.thoughts.finding._HANDFUL", 3)
    for _ in range(4):
        think("kiln", mode="linear")
    think("a kiln among many other words", mode="graph")
    assert len(contents("search", query="kiln", mode="graph")) == 1


@hypothesis.settings(max_examples=40)
@hypothesis.given(st.text(min_size=1).filter(lambda text: text.strip()))
def test_any_text_is_kept_as_it_is_and_can_be_searched_for(text):
    think(text)
    assert contents("history", limit=1) == [text]
    call("search", {"query": text})
    call("search-similar-thoughts", {"query": text})


def test_a_thought_brings_back_its_like_from_long_ago_and_loads_no_model(monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "voyage")
    monkeypatch.setattr("recurgent.search.choices.embedder", pytest.fail)
    old = think("The celadon glaze crazes when the kiln cools fast")
    for number in range(20):
        think(f"Order {number} needs the kiln before any glaze arrives")
    matches = think("Why does celadon glaze craze in the kiln?")["context_bridge"]["matches"]
    assert matches[0]["thought_id"] == old["thought_id"]
    assert think("Invoices are due")["context_bridge"] is None


def test_without_a_model_similarity_is_the_share_of_the_words_found():
    think("The puppy chewed my slipper")
    think("A puppy barks")
    reply = call("search-similar-thoughts", {"query": "puppy chewed slippers"})
    assert (reply["matched_by"], [each["similarity"] for each in reply["results"]]) == (
        "words",
        [1],
    )


def test_with_a_model_similarity_is_by_meaning(monkeypatch):
    def scripted(handler):
        texts = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))["input"]
        vectors = [[1, 0] if "dog" in text or "puppy" in text else [0, 1] for text in texts]
        send(handler, {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]})

    puppy = think("The puppy chewed my slipper")
    think("Invoices are due")
    with serving(scripted) as url:
        monkeypatch.setenv("RECURGENT_EMBEDDINGS", "openai:scripted")
        monkeypatch.setenv("RECURGENT_EMBEDDINGS_URL", url)
        reply = call("search-similar-thoughts", {"query": "dog ate shoe"})
    assert reply["matched_by"] == "meaning"
    assert [each["thought_id"] for each in reply["results"]] == [puppy["thought_id"]]


def test_validation_settles_the_prediction_and_is_counted(no_model):
    think("Clay shrinks", mode="graph", confidence=0.5)
    assert think("P & ~P", confidence=0.9, require_validation=True)["is_valid"] is False
    report, metrics = call("get-calibration-report")["report"], call("get-metrics")
    assert (report["total_predictions"], report["overall_accuracy"]) == (2, 0)
    assert (metrics["total_validations"], metrics["average_confidence"]) == (1, 0.7)
    assert metrics["thoughts_by_mode"] == {"linear": 1, "graph": 1}


def test_developed_steps_are_recorded_beneath_the_thought(monkeypatch):
    steps = [
        Step(id=1, parents=[], by="proposer", thought="Slow the cooling", score=0.4),
        Step(id=2, parents=[1], by="synthesizer", thought="Close the vent", answer="the vent"),
    ]
    facts = {"verified": None, "conclusion": 2, "trace_id": "t", "model_calls": 2}
    facts |= {"rests_on": "model", "basis": ""}
    scripted = Solution(answer="the vent", confidence=0.7, mode="tree", steps=steps, **facts)
    monkeypatch.setattr("recurgent.reasoning.modes.solving.develop", lambda *_, **__: scripted)
    reply = think("The glaze crazes", mode="tree", develop=True)
    second, first, root = call("history", {"branch_id": reply["branch_id"]})["thoughts"]
    assert (first["parent_id"], second["parent_id"]) == (root["id"], first["id"])
    assert (first["confidence"], second["metadata"]["answer"]) == (0.4, "the vent")
    assert reply["solution"]["steps"][1]["thought_id"] == second["id"]
    assert call("get-calibration-report")["report"]["total_predictions"] == 1


def test_a_thought_is_developed_by_its_mode(judged):
    reply = {"thought": "Six sevens", "answer": "42", "finished": True, "score": 9}
    judged(*[json.dumps(reply)] * 5)
    assert think("What is 6 times 7?", mode="linear", develop=True)["solution"]["answer"] == "42"
    assert "Six sevens" in contents("history")


def test_a_failed_model_call_says_where_the_thought_is(judged):
    judged(RuntimeError("down"))
    error = refusal("think", content="The glaze crazes", develop=True)
    [kept] = call("history")["thoughts"]
    assert (error.code, error.details["thought_id"]) == ("LLM_CALL_FAILED", kept["id"])
    assert kept["id"] in error.message


@pytest.mark.parametrize("variable", ["DEBUG", "RECURGENT_DEBUG"])
def test_a_thought_reaches_stderr_only_when_debugging(variable, monkeypatch, capsys):
    monkeypatch.delenv("DEBUG", raising=False)
    think("private")
    monkeypatch.setenv(variable, "true")
    think("shown")
    said = capsys.readouterr().err
    assert "shown" in said
    assert "private" not in said


def test_restoring_a_checkpoint_sets_later_work_aside_and_can_be_undone():
    think("kept", branch_id="b", confidence=1)
    saved = call("create-checkpoint", {"branch_id": "b", "name": "start"})
    link = {"to_branch": "b", "type": "builds_upon"}
    think("later", branch_id="b", confidence=0, key_points=["x"], cross_refs=[link])
    restored = call("restore-checkpoint", {"checkpoint_id": saved["checkpoint_id"]})
    assert (restored["thought_count"], restored["insight_count"]) == (1, 0)
    assert call("branch-history", {"branch_id": "b"})["Priority"] == 1
    assert in_branch(restored["set_aside_branch_id"]) == ["later"]
    think("instead", branch_id="b")
    undone = call("restore-checkpoint", {"checkpoint_id": restored["undo_checkpoint_id"]})
    assert in_branch("b") == ["kept", "later"]
    assert call("branch-history", {"branch_id": "b"})["Priority"] == 0.65
    assert in_branch(undone["set_aside_branch_id"]) == ["instead"]


def test_checkpoints_are_listed_by_branch():
    for name in "ab":
        think("x", branch_id=name)
        saved = call("create-checkpoint", {"branch_id": name, "name": name})
    unchanged = call("restore-checkpoint", {"checkpoint_id": saved["checkpoint_id"]})
    assert unchanged["undo_checkpoint_id"] is None
    assert [each["name"] for each in call("list-checkpoints")["checkpoints"]] == ["b", "a"]
    assert call("list-checkpoints", {"branch_id": "a"})["count"] == 1
    assert refusal("restore-checkpoint", checkpoint_id="x").code == "CHECKPOINT_NOT_FOUND"
    assert refusal("create-checkpoint", branch_id="c", name="x").code == "BRANCH_NOT_FOUND"


@pytest.mark.parametrize("page", ["thoughts.md", "map-think-do.md"])
def test_the_examples_in_the_manual_run(page, no_model):
    text = (Path(__file__).parents[2] / "docs" / "reasoning" / page).read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for block in blocks:
        exec(block, {})
    assert blocks


@pytest.mark.parametrize("name", ["search", "search-similar-thoughts"])
def test_a_search_that_finds_no_thought_points_to_the_notes(name):
    call("write_note", {"title": "Glaze", "content": "Celadon needs reduction"})
    assert "search_notes" in call(name, {"query": "celadon"})["message"]
    think("Celadon is green")
    assert call(name, {"query": "celadon"})["message"] is None


def test_any_of_many_checkpoints_can_be_restored_in_any_order():
    saved = []
    for n in range(4):
        think(f"Step {n}", branch_id="b", key_points=["k"])
        saved.append(call("create-checkpoint", {"branch_id": "b", "name": "c"})["checkpoint_id"])
    listed = call("list-checkpoints")["checkpoints"]
    assert [each["thought_count"] for each in listed] == [4, 3, 2, 1]
    for at in (1, 3, 0, 2):
        restored = call("restore-checkpoint", {"checkpoint_id": saved[at]})
        assert (restored["thought_count"], restored["insight_count"]) == (at + 1, at + 1)
