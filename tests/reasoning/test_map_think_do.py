import pytest

from recurgent.tools import ToolError, call, context

pytestmark = pytest.mark.usefixtures("no_model")

POOL = "The connection pool is exhausted"


def step(thought, number, name="map-think-do", **more):
    usual = {"thought_number": number, "total_thoughts": 6, "next_thought_needed": True}
    return call(name, {"thought": thought, **usual, **more})


def revise(thought, number, revised):
    return step(thought, number, is_revision=True, revises_thought=revised)


def fork(thought, number, branch="other"):
    return step(thought, number, branch_from_thought=1, branch_id=branch)


def rules(reply):
    return [each["metadata"]["plugin_id"] for each in reply["cognitive_interventions"]]


def test_null_is_accepted_in_the_optional_fields():
    fields = "is_revision revises_thought branch_from_thought branch_id needs_more_thoughts"
    assert step(POOL, 1, **dict.fromkeys(fields.split()))["status"] == "processed"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"mood": "calm"}, "`mood`: Unknown field"),
        ({"is_revision": True, "revises_thought": 7}, "no thought 7"),
        ({"branch_from_thought": 2, "branch_id": "b"}, "no thought 2"),
        ({"is_revision": True}, "`revises_thought`: Required"),
        ({"revises_thought": 1}, "only when"),
        ({"is_revision": True, "revises_thought": 1, "branch_id": "b"}, "neither"),
        ({"branch_id": "b"}, "both"),
        ({"branch_from_thought": 1, "branch_id": " "}, "branch_id"),
        ({"thought": " \n"}, "`thought`"),
        ({"thought": "x" * 20_001}, "20000"),
        ({"thought_number": 21}, "20"),
        ({"thought_number": True}, "thought_number"),
        ({"next_thought_needed": "yes"}, "next_thought_needed"),
    ],
    ids=range(13),
)
def test_a_broken_rule_is_named_and_nothing_is_kept(arguments, words):
    step(POOL, 1)
    with pytest.raises(ToolError, match=words):
        step(**{"thought": "More", "number": 2} | arguments)
    assert call("get-metrics")["total_thoughts"] == 1


def test_thoughts_go_to_the_thought_store_under_either_name():
    first = step(f"  {POOL} ", 1, name="code-reasoning")
    assert fork("Perhaps DNS", 2, " dns ")["branches"] == ["dns"]
    forked, root = call("history")["thoughts"]
    assert (root["content"], forked["parent_id"]) == (POOL, first["thought_id"])
    listing = call("list-branches")
    assert listing["branches"][0]["parent_branch_id"] == root["branch_id"]
    assert listing["active_branch_id"] is None
    assert call("get-calibration-report")["report"]["total_predictions"] == 0


def test_twenty_thoughts_are_in_view_and_all_are_kept():
    step(POOL, 1)
    for number in range(2, 24):
        reply = step(f"word{number}", min(number, 20))
    assert (reply["thought_history_length"], call("get-metrics")["total_thoughts"]) == (20, 23)
    assert reply["action_ranking"]["primary"]["signals"] == ["limit"]


def test_a_new_problem_or_session_starts_afresh():
    step(POOL, 1)
    step("Raise the limit", 2)
    assert step("Another matter", 1, session_id="apart")["thought_history_length"] == 1
    assert len(step("The glaze crazes", 1)["hypothesis_ledger"]) == 1
    with pytest.raises(ToolError, match="no thought 2"):
        revise("No", 2, 2)


def test_modes_shift_with_the_shape_of_the_chain():
    step(POOL, 1)
    step("Logs show the pool exhausted at noon", 2)
    fork("Perhaps DNS", 3)
    revise("Those logs were stale", 4, 2)
    reply = step("Fix the resolver", 5, next_thought_needed=False)
    assert [(shift["from"], shift["to"]) for shift in reply["recent_mode_shifts"]] == [
        ("exploration", "validation"),
        ("validation", "branching"),
        ("branching", "revision"),
        ("revision", "convergence"),
    ]
    assert (reply["cognitive_flexibility"], reply["metacognitive_awareness"]) == (1, 0.25)
    assert rules(reply) == ["loose_end"]


def test_the_ledger_follows_returns_branches_and_revisions():
    def first(reply):
        entry = reply["hypothesis_ledger"][0]
        return entry["status"], entry["confidence"], entry["last_confidence_update"]["direction"]

    assert first(step(POOL, 1)) == ("active", 0.5, "stable")
    assert first(step("The pool has ten connections", 2)) == ("active", 0.5, "stable")
    assert first(fork("Perhaps DNS", 3)) == ("weakening", 0.333, "decrease")
    reply = revise("A deadlock holds them", 4, 1)
    assert first(reply) == ("revised", 0.25, "decrease")
    assert len(reply["hypothesis_ledger"]) == 3
    assert "thought 2" in reply["action_ranking"]["primary"]["action"]
    assert [each["type"] for each in reply["cognitive_insights"]] == ["paradigm_shift"]


def test_patterns_in_the_counts_are_told_without_naming_a_bias():
    step(POOL, 1, total_thoughts=3)
    for number, word in enumerate(["noon", "night", "Monday", "March", "launch"], 2):
        reply = step(f"{POOL} at {word}", number)
    assert {"overrun", "unchallenged", "anchored"} <= {*rules(reply)}
    early = step("It is the pool", 1, next_thought_needed=False)
    assert "early_end" in rules(early)
    assert reply["detected_biases"] == early["detected_biases"] == []


def test_a_denial_in_the_same_words_is_only_related():
    step("The pool is exhausted", 1)
    [entry] = step("Checked: the pool is not exhausted", 2)["hypothesis_ledger"]
    assert (entry["status"], entry["confidence"], entry["supporting_evidence"]) == (
        "active",
        0.5,
        [],
    )
    assert entry["related_thoughts"] == ["thought 2"]
    assert revise("Nor was the check sound", 3, 2)["hypothesis_ledger"][0]["status"] == "active"


def test_the_reply_says_what_each_of_its_scores_counts():
    reply = step(POOL, 1)
    scores = {name for name, value in reply.items() if isinstance(value, float)}
    assert {"breakthrough_likelihood", "metacognitive_awareness"} <= scores
    assert scores <= reply["what_is_counted"].keys()


def test_the_clients_of_one_server_each_have_their_own_chain():
    for client in ("one", "two"):
        with context.within(context.Context(client=client)):
            assert step(POOL, 2)["thought_history_length"] == 1


def test_repetition_and_synthesis_are_noticed():
    step(POOL, 1)
    step("Retries flood the queue", 2)
    joined = step("Retries flood the connection pool", 3)
    assert [each["evidence"] for each in joined["cognitive_insights"]] == [
        ["thought 1", "thought 2"]
    ]
    again = step(POOL, 4)
    assert (again["creative_pressure"], again["insight_potential"]) == (1, 0)
    assert rules(again) == ["repetition"]
    assert again["cognitive_insights"][0]["type"] == "pattern_recognition"


def test_a_plain_step_has_three_different_actions():
    ranking = step("…", 1)["action_ranking"]
    assert len({each["action"] for each in ranking.values()}) == 3
