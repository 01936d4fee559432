import threading

import pytest

from judge_scripts import given, refusal, reply
from recurgent.tools import call, context

SITUATION = {"situation": "The studio opens at night."}
TIMING = reply(reason="It is quiet.", recommendation="Start in May.")


def plan(request):
    stages = given(request)["stages"]
    return reply(**{it: {"how_to_do_it": f"Do: {it}", "complexity": "low"} for it in stages})


def view(request):
    lists = {"concerns": ["Noise"], "priorities": ["Sleep"], "constraints": []}
    return reply(viewpoint=f"As {given(request)['speaking_for']}", confidence="high", **lists)


def outlook(request):
    views = {"short_term_view": "Costs", "long_term_view": "Gains", "tradeoffs": []}
    return reply(recommendation=f"Plan in {given(request)['horizon']}", **views)


def lags(**frames):
    def answer(request):
        names = given(request)["effects"]
        return reply(
            lags=[{"effect": n, "shows_within": frames.get(n, "days-weeks")} for n in names]
        )

    return answer


def graph(*observations):
    built = call("build-causal-graph", {"description": "Shop", "observations": [*observations]})
    return built["graph"]["id"]


@pytest.mark.parametrize(
    ("domain", "count"),
    [("debugging", 6), ("proof", 7), ("architecture", 6), ("research", 7), ("general", 5)],
)
def test_each_domain_has_its_steps_in_an_order_that_can_be_followed(judged, domain, count):
    provider = judged({"plan": plan})
    found = call("decompose-problem", {"problem": "It fails", "domain": domain})
    steps, path = found["decomposition"]["subproblems"], found["decomposition"]["solution_path"]
    assert (len(steps), found["domain_was_explicit"]) == (count, True)
    assert len(provider.requests) == 1
    assert all(each["description"] == f"Do: {each['stage']}" for each in steps)
    assert (steps[0]["priority"], steps[-1]["priority"]) == ("high", "low")
    for link in found["decomposition"]["dependencies"]:
        assert path.index(link["from_subproblem"]) < path.index(link["to_subproblem"])


def test_a_model_chooses_the_domain_where_none_is_given(judged):
    triage = reply(reason="A fault.", domain="debugging", problem_type="decomposable")
    judged({"triage": triage, "plan": plan})
    found = call("decompose-problem", {"problem": "It fails"})
    assert (found["detected_domain"], found["domain_was_explicit"]) == ("debugging", False)


@pytest.mark.parametrize(
    "type", ["meta", "creative", "emotional", "tacit", "chaotic", "value_conflict"]
)
def test_a_problem_that_steps_would_not_help_is_declined_with_real_tools(judged, type):
    judged(reply(reason="Grief.", domain="general", problem_type=type), reply(approach="Talk."))
    found = call("decompose-problem", {"problem": "I miss my dog"})
    assert (found["can_decompose"], found["decomposition"], found["approach"]) == (
        False,
        None,
        "Talk.",
    )
    assert {*found["suggested_tools"]} & {*context.tools()} == {*found["suggested_tools"]} != set()


def test_each_stakeholder_is_a_child_and_all_are_heard_at_once(judged, log_lines):
    names, together = ["potters", "neighbours", "guards", "pupils", "owners"], threading.Barrier(5)
    dispute = {"one_party": "potters", "wants": "more hours"}
    dispute |= {"other_party": "neighbours", "wants_instead": "sleep"}

    def waiting(request):
        together.wait(timeout=30)
        return view(request)

    judged(
        {
            "stakeholders": reply(stakeholders=names),
            "view": waiting,
            "conflicts": reply(conflicts=[dispute]),
        }
    )
    found = call("analyze-perspectives", SITUATION)
    assert [each["viewpoint"] for each in found["perspectives"]] == [f"As {n}" for n in names]
    assert (found["count"], found["conflicts"]) == (5, ["potters: more hours / neighbours: sleep"])
    *children, parent = log_lines()
    assert [line["parent_call_id"] for line in children] == [parent["call_id"]] * 7


def test_a_stakeholder_named_twice_is_heard_once_and_has_no_conflict(judged):
    judged({"view": view})
    found = call("analyze-perspectives", SITUATION | {"stakeholder_hints": ["Ops", " ops"]})
    assert (found["count"], found["conflicts"]) == (1, [])


def test_the_most_stakeholders_fit_the_budget_even_at_the_third_attempt(judged):
    def third_time(answer):
        asked = []
        return lambda r: (
            asked.append(key := given(r)) or (answer(r) if asked.count(key) == 3 else "")
        )

    judged({"view": third_time(view), "conflicts": third_time(lambda _: reply(conflicts=[]))})
    hints = [f"group {number}" for number in range(16)]
    assert call("analyze-perspectives", SITUATION | {"stakeholder_hints": hints[1:]})["count"] == 15
    assert "15" in str(refusal("analyze-perspectives", SITUATION | {"stakeholder_hints": hints}))


def test_a_horizon_in_other_words_is_mapped_by_a_model(judged):
    provider = judged({"outlook": outlook, "horizon": reply(horizon="decades")})
    for words, horizon, requests in (" Years", "years", 1), ("a generation", "decades", 3):
        found = call("analyze-temporal", SITUATION | {"time_horizon": words})["analysis"]
        assert (found["recommendation"], len(provider.requests)) == (f"Plan in {horizon}", requests)


def test_three_horizons_are_compared(judged):
    judged({"outlook": outlook})
    found = call("compare-time-horizons", SITUATION)["analyses"]
    assert {name: each["recommendation"] for name, each in found.items()} == {
        name: f"Plan in {name}" for name in ("days-weeks", "months", "years")
    }


def test_timing_heeds_the_constraints(judged):
    provider = judged(TIMING)
    found = call("identify-optimal-timing", SITUATION | {"constraints": ["Not in April"]})
    assert found["recommendation"] == "Start in May."
    assert given(provider.requests[0])["known"] == ["Not in April"]


def unfold(id, variable):
    change = {"graph_id": id, "variable_id": variable, "intervention_type": "increase"}
    return call("analyze-temporal-causal-effects", change)["result"]


def test_effects_come_from_the_engine_and_never_before_their_causes(judged):
    id = graph("training increases skill", "skill reduces errors", "age increases skill")
    incomplete = reply(lags=[{"effect": "skill", "shows_within": "years"}])
    judged({"lags": [incomplete, lags(skill="months")], "timing": TIMING})
    found = unfold(id, "training")
    term = found["time_horizons"]["medium_term"]
    assert [(each["variable"], each["effect"]) for each in term["direct_effects"]] == [
        ("skill", "increase")
    ]
    assert [(each["variable"], each["effect"]) for each in term["indirect_effects"]] == [
        ("errors", "decrease")
    ]
    assert found["peak_effect"] == "medium_term"


def test_a_change_without_effects_needs_no_model(no_model):
    found = unfold(graph("heat causes sales", "heat causes drownings"), "sales")
    assert (found["overall_pattern"], found["peak_effect"]) == ("stable", None)


def test_the_largest_graph_fits_the_budget(judged):
    provider = judged({"lags": lags(), "timing": TIMING})
    found = unfold(graph(*(f"heat causes v{number}" for number in range(199))), "heat")
    assert len(found["time_horizons"]["short_term"]["direct_effects"]) == 199
    assert (found["overall_pattern"], len(provider.requests)) == ("decreasing", 15)


def test_causes_with_slow_effects_are_the_time_sensitive_ones(judged):
    id = graph("training increases skill", "discounts increase sales")
    judged({"lags": lags(skill="years"), "timing": TIMING, "outlook": outlook})
    found = call("analyze-decision-timing", SITUATION | {"causal_graph_id": id})["result"]
    assert found["time_sensitive_vars"] == ["training"]
    assert [(each["timeframe"], sorted(each["variables"])) for each in found["timing_windows"]] == [
        ("now", ["discounts", "training"]),
        ("days-weeks", ["sales"]),
        ("years", ["skill"]),
    ]
