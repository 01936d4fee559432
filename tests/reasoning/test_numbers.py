import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import tools
from recurgent.reasoning.engines import decisions
from recurgent.tools import ToolError

pytestmark = pytest.mark.usefixtures("no_model")


def believe(operation, **fields):
    return tools.call("probabilistic-reasoning", {"operation": operation, **fields})


def updated(prior, **numbers):
    id = believe("create", statement="It is so", prior_prob=prior)["belief"]["id"]
    return believe("update", belief_id=id, evidence_id="test", **numbers)["belief"]


@pytest.mark.parametrize("base_rate", [{"evidence_prob": 0.0585}, {"likelihood_if_false": 0.05}])
def test_an_update_follows_bayes_rule_is_kept_and_counts_evidence_once(base_rate):
    belief = updated(0.01, likelihood=0.9, **base_rate)
    assert belief["probability"] == pytest.approx(0.1538, abs=1e-4)
    assert believe("get", belief_id=belief["id"])["belief"] == belief
    with pytest.raises(ToolError, match="already"):
        believe("update", belief_id=belief["id"], evidence_id="test", likelihood=0.9, **base_rate)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({"likelihood": 0.9, "evidence_prob": 0.1}, "cannot all be true"),
        ({"likelihood": 0.1, "evidence_prob": 0.9}, "cannot all be true"),
        ({"likelihood": 0.9, "evidence_prob": 0.9, "likelihood_if_false": 0}, "cannot all be true"),
        ({"likelihood": 0, "likelihood_if_false": 0}, "impossible"),
        ({"likelihood": 0.9}, "needs `evidence_prob`"),
        ({"evidence_prob": 0.9}, "`likelihood` is required"),
    ],
)
def test_impossible_numbers_are_refused_and_change_nothing(numbers, message):
    with pytest.raises(ToolError, match=message):
        updated(0.9, **numbers)
    assert believe("get", belief_id="belief-1")["belief"]["probability"] == 0.9


def test_beliefs_combine_as_independent_and_each_counts_once():
    ids = [believe("create", statement="x", prior_prob=p)["belief"]["id"] for p in (0.5, 0.2)]
    both, either = (believe("combine", belief_ids=ids * 2, combine_op=op) for op in ("and", "or"))
    assert (both["combined_prob"], either["combined_prob"]) == pytest.approx((0.1, 0.6))
    with pytest.raises(ToolError) as caught:
        believe("get", belief_id="belief-9")
    assert (caught.value.code, caught.value.details) == ("BELIEF_NOT_FOUND", {"newest": ids[::-1]})


def test_posteriors_are_normalised_and_only_missing_likelihoods_are_estimated(judged):
    provider = judged('{"percent": 10}')
    hypotheses = [
        {"description": "sprinkler", "prior_probability": 0.6, "likelihoods": {"wet": 0.9}},
        {"description": "rain", "prior_probability": 0.2, "likelihoods": [0.9, 0.9]},
    ]
    observations = [{"description": "wet"}, {"description": "cloudy"}]
    reply = tools.call(
        "evaluate-hypotheses", {"observations": observations, "hypotheses": hypotheses}
    )
    found = [
        (each["description"], each["estimated_by_model"]) for each in reply["ranked_hypotheses"]
    ]
    assert found == [("rain", False), ("sprinkler", True)]
    assert reply["best_hypothesis"]["posterior_probability"] == pytest.approx(0.75)
    assert len(provider.requests) == 1


def decide(**options):
    fields = {
        "question": "Which?",
        "options": [
            {"id": id, "scores": {"speed": speed, "cost": cost}}
            for id, (speed, cost) in options.items()
        ],
        "criteria": [{"id": "speed", "weight": 3}, {"id": "cost", "weight": 1, "maximize": False}],
    }
    return tools.call("make-decision", fields)["decision"]


def analyse(**fields):
    return tools.call("sensitivity-analysis", fields)["analysis"]


def test_a_decision_reports_dominated_options_and_what_would_flip_it():
    decision = decide(quick=(0.9, 0.9), cheap=(0.5, 0.1), poor=(0.4, 0.5))
    assert (decision["winners"], decision["dominated"]) == (["quick"], {"poor": ["cheap"]})
    assert [each["total_score"] for each in decision["options"]] == pytest.approx([0.7, 0.6, 0.425])
    flips = {flip["criterion"]: flip["new_weight"] for flip in decision["flips"]}
    assert flips == pytest.approx({"speed": 2 / 3, "cost": 1 / 3})
    assert "cheap wins" in analyse(decision_id=decision["id"])["variations"][0]["impact"]


def test_equal_totals_are_a_tie():
    decision = decide(a=(0.1, 0.1), b=(0.3, 0.7))
    assert decision["is_tie"] and "tie between a and b" in decision["recommendation"]
    assert analyse(decision_id=decision["id"])["robustness"] == 0


SHARE = st.integers(0, 10).map(lambda tenths: tenths / 10)


@given(st.lists(st.tuples(SHARE, SHARE, SHARE), min_size=2, max_size=4))
def test_the_winner_changes_just_beyond_each_flip_and_not_before(rows):
    scores = {f"o{n}": dict(zip("abc", row, strict=True)) for n, row in enumerate(rows)}
    choice = decisions.decide(scores, {"a": 5, "b": 3, "c": 2})

    def winners(criterion, weight):
        scale = (1 - weight) / (1 - choice.weights[criterion])
        weights = {name: share * scale for name, share in choice.weights.items()}
        return decisions.decide(scores, weights | {criterion: weight}).winners

    for flip in choice.flips:
        step = 1e-4 if flip.new_weight > flip.weight else -1e-4
        assert winners(flip.criterion, flip.new_weight - step) == choice.winners
        assert choice.winners[0] not in winners(flip.criterion, flip.new_weight + step)
    for criterion in {*"abc"} - {flip.criterion for flip in choice.flips}:
        if len(choice.winners) == 1:
            assert winners(criterion, 0.001) == winners(criterion, 0.999) == choice.winners


@pytest.mark.parametrize("name", ["units", "the number of units that we really do expect to sell"])
def test_an_impact_is_computed_and_owes_nothing_to_the_wording(name):
    ranges = {"price": [8, 12], name: {"low": 50, "base": 100, "high": 200}}
    analysis = analyse(expression=f"price * {name.replace(' ', '_')}", ranges=ranges)
    assert [each["impact_magnitude"] for each in analysis["variations"]] == [1500, 400]
    assert (analysis["base_value"], analysis["key_assumptions"]) == (1000, [name])


def test_a_peak_inside_a_range_is_found():
    [swing] = analyse(expression="x * (10 - x)", ranges={"x": [0, 1, 10]})["variations"]
    assert swing["impact_magnitude"] == 25


def test_prose_assumptions_have_the_impact_that_the_judge_estimates(judged):
    judged({"survival": json.dumps({"percent": 30})})
    same = ["Demand holds", "Demand for the product stays at least as high as it is at present"]
    analysis = analyse(target_claim="We profit", assumptions=same, base_confidence=0.8)
    assert [each["impact_magnitude"] for each in analysis["variations"]] == [0.5, 0.5]
    assert analysis["estimated_by_model"]


def predict(id, confidence, was_correct=None, mode="linear"):
    tools.call("record-prediction", {"thought_id": id, "confidence": confidence, "mode": mode})
    if was_correct is not None:
        outcome = {"was_correct": was_correct, "actual_confidence": 1, "source": "validation"}
        tools.call("record-outcome", {"thought_id": id, **outcome})


def test_calibration_gives_the_brier_score_the_error_and_only_a_real_bias():
    assert tools.call("get-calibration-report")["report"]["brier_score"] is None
    for number in range(10):
        predict(f"sure-{number}", 0.9, number < 4)
        predict(f"fair-{number}", 0.3, number < 3, mode="tree")
    predict("open", 1.0)
    report = tools.call("get-calibration-report")["report"]
    assert (report["total_predictions"], report["total_outcomes"]) == (21, 20)
    assert (report["brier_score"], report["calibration"]) == pytest.approx((0.35, 0.25))
    assert [bucket["count"] for bucket in report["buckets"]] == [0, 0, 0, 10, 0, 0, 0, 0, 0, 10]
    assert report["bias"]["type"] == "overconfident"
    assert report["recommendations"] == ["In the mode linear, be less sure, by about 0.50."]
    with pytest.raises(ToolError, match="has an outcome"):
        predict("sure-9", 0.1)


def test_processes_share_the_database_and_lose_no_update(monkeypatch):
    monkeypatch.setenv("SQLITE_PATH", "data/mine.db")
    believe("create", statement="Shared")
    code = """
import os
from recurgent.reasoning.tools.probability import probabilistic_reasoning as believe
for n in range(20):
    believe("update", belief_id="belief-1", evidence_id=f"{os.getpid()} {n}", likelihood=0.5,
            likelihood_if_false=0.5)
"""
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(believe("get", belief_id="belief-1")["belief"]["evidence"]) == 60
    assert Path("data/mine.db").exists()


def test_memory_storage_writes_no_file(monkeypatch, home):
    monkeypatch.setenv("STORAGE_TYPE", "Memory")
    assert believe("create", statement="Fleeting")["belief"]["statement"] == "Fleeting"
    assert not (home / "reasoning.db").exists()


def test_another_programs_database_is_refused_untouched(monkeypatch):
    monkeypatch.setenv("SQLITE_PATH", "theirs.db")
    with closing(sqlite3.connect("theirs.db")) as connection:
        connection.execute("CREATE TABLE thoughts (id)")
    before = Path("theirs.db").read_bytes()
    with pytest.raises(ToolError, match="another program"):
        believe("create", statement="x")
    assert Path("theirs.db").read_bytes() == before


def test_a_program_can_use_an_engine(scripted):
    code = "result = prove([f'x > {args[0]}'], 'x > 1')['verdict']"
    assert scripted(code, tools=["logic"])[0].follows(2) == "proved"


@pytest.mark.parametrize(("confidence", "first"), [(0, 0.25), (0.5, 0.5), (1, 0.75), (None, 0.75)])
def test_an_observation_moves_the_priors_as_far_as_it_is_sure(confidence, first, no_model):
    hypotheses = [
        {"description": "a", "prior_probability": 0.25, "likelihoods": [0.9]},
        {"description": "b", "prior_probability": 0.75, "likelihoods": [0.1]},
    ]
    if confidence == 0:
        del hypotheses[0]["likelihoods"]
    seen = [{"description": "o", "confidence": confidence}]
    ranked = tools.call("evaluate-hypotheses", {"observations": seen, "hypotheses": hypotheses})
    found = {it["description"]: it["posterior_probability"] for it in ranked["ranked_hypotheses"]}
    assert found == pytest.approx({"a": first, "b": 1 - first})


def test_a_missing_score_is_an_error_that_names_the_gap():
    options = [
        {"id": "gas", "scores": {"heat": 1, "cost": 1}},
        {"id": "wood", "scores": {"cost": 1}},
    ]
    criteria = [{"id": "heat", "weight": 9}, {"id": "cost"}]
    with pytest.raises(ToolError, match="`wood` has no score for `heat`"):
        tools.call(
            "make-decision", {"question": "Which?", "options": options, "criteria": criteria}
        )
