import pytest

from judge_scripts import given, refusal, reply
from recurgent.tools import call

INPUTS = [
    {"ID": "a", "Mode": "causal", "Content": "Tickets double on Monday.", "Confidence": 0.9},
    {"id": "b", "content": "We deploy on Sunday.", "confidence": 0.5},
]
ARGUMENT = "Gas is cheap. So firing costs little. So we should buy a gas kiln."


def test_findings_are_drawn_together_in_either_spelling(judged):
    provider = judged(reply(agreements=["Timing"], conflicts=[], conclusion="Deploys do it."))
    found = call("synthesize-insights", {"context": "Load", "inputs": INPUTS})["synthesis"]
    assert (found["sources"], found["confidence"]) == (["a", "b"], pytest.approx(0.7))
    assert (found["integrated_view"], found["synergies"]) == ("Deploys do it.", ["Timing"])
    assert given(provider.requests[0])["findings"][1]["content"] == "We deploy on Sunday."


def test_inputs_must_be_several_and_distinct(no_model):
    assert "at least 2" in str(refusal("detect-emergent-patterns", {"inputs": INPUTS[:1]}))
    assert "same `ID`" in str(refusal("detect-emergent-patterns", {"inputs": INPUTS[:1] * 2}))


def test_a_pattern_must_draw_on_two_inputs(judged):
    across = {
        "quotes": ["Tickets double", "We deploy"],
        "likely_connection": "Deploys cause tickets",
    }
    within = {"quotes": ["Tickets double", "on Monday"], "likely_connection": "Mondays are busy"}
    judged(reply(patterns=[within, across]))
    found = call("detect-emergent-patterns", {"inputs": INPUTS})
    assert found["patterns"] == ["Deploys cause tickets"]
    assert found["quotes"] == [{"a": "Tickets double", "b": "We deploy"}]


def test_hypotheses_are_limited_filtered_and_ranked(judged):
    ideas = {"Load": (0, "low"), "Ghosts": (4, "high"), "A leak": (1, "high"), "Extra": (0, "high")}

    def workup(request):
        count, grade = ideas[given(request)["hypothesis"]]
        lists = {"explains": ["memory grows"], "assumptions": ["If"] * count, "tests_to_run": []}
        return reply(plausibility=grade, **lists)

    judged({"explanations": reply(possible_causes=[*ideas]), "workup": workup})
    seen = [{"description": "It is slow."}, {"description": "Memory grows daily."}]
    asked = {"observations": seen, "max_hypotheses": 3, "min_parsimony": 0.3}
    found = call("generate-hypotheses", asked)["hypotheses"]
    assert [(each["description"], each["parsimony"]) for each in found] == [
        ("A leak", 0.5),
        ("Load", 1),
    ]
    assert [each["prior_probability"] for each in found] == pytest.approx([0.7, 0.3])
    assert found[0]["observations"] == ["Memory grows daily."]
    rivals = [each | {"likelihoods": [0.5, 0.5]} for each in found]
    ranked = call("evaluate-hypotheses", {"observations": seen, "hypotheses": rivals})
    assert ranked["best_hypothesis"]["description"] == "A leak"


def test_an_analogy_is_kept_and_applied_later(judged):
    pairs = [{"thing_in_source": "cars", "thing_in_target": "jobs"}]
    provider = judged(
        reply(
            counterparts=pairs,
            how_the_source_solves_it="Lights.",
            advice_for_target="Meter.",
            strength="high",
        ),
        reply(
            advice_for_new_context=["Book slots"],
            changes_needed=["Allow emergencies"],
            fit="medium",
        ),
    )
    found = call("find-analogy", {"source_domain": "Roads", "target_problem": "A queue"})["analogy"]
    assert found["mapping"] == {"cars": "jobs"}
    applied = call("apply-analogy", {"analogy_id": found["id"], "target_context": "A clinic"})
    assert applied["result"]["transferred_insights"] == ["Book slots"]
    assert "cars is like jobs" in given(provider.requests[1])["analogy"]


def test_an_argument_is_taken_apart_and_answered_in_its_own_words(judged):
    def premise(quote, supports):
        return {"quote": quote, "supports": supports, "kind": "factual", "certainty": "high"}

    def objection(quote, strength):
        words = {"quote": quote, "objection": f"Not: {quote}", "grounds": []}
        return words | {"strategy": "deny_premise", "strength": strength}

    cheap, costs, buy = "Gas is cheap", "firing costs little", "we should buy a gas kiln"
    premises = [premise(costs, buy), premise(cheap, costs), premise(buy, buy)]
    rest = {"unstated_assumptions": [], "weak_points": ["Prices move"], "kind": "inductive"}
    provider = judged(
        reply(
            what_the_author_urges="Gas",
            conclusion=buy,
            premises=premises,
            strength="medium",
            **rest,
        ),
        reply(objections=[objection("Wood is free", "high")]),
        reply(objections=[objection(costs, "low"), objection(cheap, "high")]),
    )
    found = call("decompose-argument", {"argument": ARGUMENT})["decomposition"]
    chain = [(each["from"], each["to"]) for each in found["inference_chain"]]
    assert chain == [([cheap], costs), ([costs], buy)]
    assert [each["support"] for each in found["premises"]] == [[cheap], []]
    counters = call("generate-counter-arguments", {"argument_id": found["id"]})["counter_arguments"]
    assert [each["target_claim"] for each in counters] == [cheap, costs]
    assert given(provider.requests[1])["weak_points"] == ["Prices move"]


def test_an_unknown_analogy_or_argument_is_named(no_model):
    lost = {"analogy_id": "analogy-7", "target_context": "A clinic"}
    assert refusal("apply-analogy", lost).code == "ANALOGY_NOT_FOUND"
    assert refusal("generate-counter-arguments", {"argument_id": "x"}).code == "ARGUMENT_NOT_FOUND"
