import itertools
import json
import math
import random

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import UsageError, tools
from recurgent.reasoning.engines.causes import Model
from recurgent.reasoning.engines.equations import Equation
from recurgent.reasoning.engines.graphs import Graph
from recurgent.tools import ToolError

pytestmark = pytest.mark.usefixtures("no_model")

SUMMER = {
    "heat": {"parents": [], "p": 0.5},
    "sales": {"parents": ["heat"], "p": [0.2, 0.9]},
    "drownings": {"parents": ["heat"], "p": [0.1, 0.3]},
}
LAWN = {
    "rain": {"parents": [], "p": 0.2},
    "sprinkler": {"parents": [], "p": 0.5},
    "wet": {"parents": ["rain", "sprinkler"], "equation": "rain or sprinkler"},
}


def build(given):
    field = "model" if isinstance(given, dict) else "observations"
    return tools.call("build-causal-graph", {"description": "A test", field: given})["graph"]


def intervene(given, variable, kind="set", **value):
    fields = {"graph_id": build(given)["id"], "variable_id": variable, "intervention_type": kind}
    return tools.call("simulate-intervention", fields | value)["intervention"]


def suppose(given, changes, evidence=None):
    fields = {"graph_id": build(given)["id"], "scenario": "What if", "changes": changes}
    return tools.call("generate-counterfactual", fields | {"evidence": evidence})["counterfactual"]


def test_setting_an_effect_of_a_common_cause_moves_nothing_else():
    done = intervene(SUMMER, "SALES", value=1)
    assert done["expectations"] == pytest.approx({"heat": 0.5, "sales": 1, "drownings": 0.2})
    assert (done["predicted_effects"], done["unaffected"]) == ([], ["heat", "drownings"])
    said = intervene(["Heat causes ice cream sales and drownings."], "ice cream sales", value=1)
    assert (said["predicted_effects"], said["expectations"]) == ([], None)


def test_numbers_give_magnitudes_and_a_graph_without_them_only_directions():
    sales, _ = intervene(SUMMER, "var-1", "decrease")["predicted_effects"]
    assert (sales["effect"], sales["magnitude"]) == ("decrease", pytest.approx(0.35))
    said = [
        "tax reduces smoking",
        "smoking causes cancer",
        "tax raises revenue",
        "smoking -> revenue",
    ]
    effects = intervene(said, "tax", "increase")["predicted_effects"]
    found = {each["variable"]: each["effect"] for each in effects}
    assert found == {"smoking": "decrease", "cancer": "decrease", "revenue": "change"}
    assert {each["magnitude"] for each in effects} == {None}
    assert suppose(said, {"smoking": "increase"})["outcomes"]["tax"] == "unchanged"


def test_a_counterfactual_keeps_what_the_evidence_tells_of_the_case():
    assert (
        suppose(LAWN, {"sprinkler": "off"}, {"rain": 1, "sprinkler": True})["outcomes"]["wet"]
        == "1"
    )
    wet_only = suppose(LAWN, {"sprinkler": 0}, {"wet": 1})
    assert wet_only["expectations"]["wet"] == pytest.approx(0.2 / 0.6)
    line = {"x": {}, "y": {"parents": ["x"], "equation": "2 * x"}, "u": {}}
    line["z"] = {"parents": ["y", "u"], "equation": "y + u"}
    assert suppose(line, {"y": 10}, {"x": 1, "u": 3})["expectations"]["z"] == 13
    with pytest.raises(ToolError, match="impossible"):
        suppose(LAWN, {"sprinkler": 0}, {"rain": 1, "wet": 0})


def test_a_graph_is_kept_with_confounders_adjustment_sets_and_an_inert_drawing():
    graph = build(SUMMER | {'a"] x': {"parents": ["sales", "heat"], "p": [[0.5, 0.5], [0.1, 0.2]]}})
    link = graph["links"][2]
    assert (link["from"], link["type"]) == ("var-2", "negative")
    assert link["confounders"] == link["adjustment_set"] == ["heat"]
    assert 'v4["a#34;#93; x"]' in graph["mermaid"]
    assert tools.call("get-causal-graph", {"graph_id": graph["id"]})["graph"] == graph


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["A causes B", "B causes A"], "A → B → A"),
        (["A causes B, b causes a"], "A → B → A"),
        ({"a": {"parents": ["b"], "p": [0, 1]}}, "`b` of `a` is unknown"),
        ({"a": {"p": 1.5}}, "from 0 to 1"),
        ({"a": {"p": 0.5}, "b": {"parents": ["a"], "p": 0.5}}, "needs a pair"),
        ({"a": {"equation": "b + 1"}}, "not among the parents"),
        ({"a": {"equation": "__import__('os')"}}, "may use only"),
        ({"a": {"equation": "9 ** 9 ** 9"}}, "has no value"),
        (["Coffee never causes cancer"], "forbid_model_requests"),
        (["Price increases reduce demand"], "forbid_model_requests"),
        (["Heat causes lower sales"], "forbid_model_requests"),
        (["Smoking probably causes cancer"], "forbid_model_requests"),
        ({"a": {"equation": "1 xor 0"}}, "It may use numbers"),
        (["Heat cannot cause thirst"], "forbid_model_requests"),
        (["Neither heat nor rain causes thirst"], "forbid_model_requests"),
        (["Rain causes mud and prevents fire"], "forbid_model_requests"),
        (["Rain lowers sales and heat causes thirst"], "forbid_model_requests"),
        (["Heat İncreases thirst"], "forbid_model_requests"),
        (["Lack of sleep causes errors"], "forbid_model_requests"),
    ],
)
def test_what_is_not_a_causal_model_is_refused(given, message, monkeypatch):
    monkeypatch.setenv("RECURGENT_MODEL", "local")  # With no model at all, the reply is a rubric.
    with pytest.raises(ToolError, match=message):
        build(given)


def test_articles_and_chains_of_arrows_join_up():
    graph = build(["A -> rain -> the flood", "A flood causes mud AND the delay"])
    assert [each["name"] for each in graph["variables"]] == ["A", "rain", "flood", "mud", "delay"]
    assert len(graph["links"]) == 4


def test_prose_is_read_by_a_model_and_the_engine_finds_the_confounder(judged):
    links = [{"cause": "rain", "effect": "Traffic", "direction": "raises"}]
    study = {"cause": "sales", "effect": "drownings", "possible_common_causes": ["heat"]}
    judged(
        json.dumps({"links": links}),
        *(json.dumps(study | {"cause_was_randomly_assigned": each}) for each in (False, True)),
    )
    graph = build(["traffic causes delays", "The roads clog whenever it rains"])
    assert len(graph["variables"]) == 3 and len(graph["metadata"]["read_by_model"]) == 1
    seen, tried = (
        tools.call("analyze-correlation-vs-causation", {"observation": "They rise together"})
        for _ in range(2)
    )
    assert (seen["adjustment_set"], tried["adjustment_set"]) == (["heat"], [])


def test_correlation_is_analysed_on_a_graph_with_no_model():
    fields = {"graph_id": build(SUMMER)["id"], "cause": "sales", "effect": "drownings"}
    reply = tools.call("analyze-correlation-vs-causation", fields)
    assert (reply["has_causal_path"], reply["confounders"]) == (False, ["heat"])


def random_model(chance, size, reach, entry):
    def table(depth):
        return [table(depth - 1), table(depth - 1)] if depth else entry()

    model = {}
    for number in range(size):
        earlier = [*model][-reach:]
        parents = chance.sample(earlier, min(len(earlier), chance.randint(size > 9, 2)))
        model[f"v{number}"] = {"parents": parents, "p": table(len(parents))}
    return model


def world(model, draws, do):
    values = {}
    for (name, spec), draw in zip(model.items(), draws, strict=True):
        entry = spec["p"]
        for parent in spec["parents"]:
            entry = entry[values[parent]]
        values[name] = do.get(name, int(draw < entry))
    return values


@given(st.randoms(use_true_random=True), st.integers(1, 5))
def test_inference_agrees_with_enumerating_every_draw(chance, size):
    # With entries in quarters, four draws for each variable are all the cases that there are.
    model = random_model(chance, size, size, lambda: chance.randint(0, 4) / 4)
    do, evidence = (
        {
            name: chance.randint(0, 1)
            for name in chance.sample([*model], chance.randint(0, min(2, size)))
        }
        for _ in range(2)
    )
    cases = [
        world(model, draws, do)
        for draws in itertools.product([0.1, 0.3, 0.6, 0.9], repeat=size)
        if evidence.items() <= world(model, draws, {}).items()
    ]
    if cases:
        means = {name: sum(case[name] for case in cases) / len(cases) for name in model}
        assert Model(model).counterfactual(evidence, do) == pytest.approx(means)
    else:
        with pytest.raises(UsageError, match="impossible"):
            Model(model).counterfactual(evidence, do)


@given(st.randoms(use_true_random=True))
def test_confounders_and_adjustment_sets_agree_with_networkx_on_the_whole_graph(chance):
    links = [pair for pair in itertools.combinations("abcdefg", 2) if chance.random() < 0.35]
    graph, whole = Graph("abcdefg", dict.fromkeys(links, "positive")), nx.DiGraph(links)
    for cause, effect in itertools.permutations(whole, 2):
        common = nx.ancestors(whole.subgraph({*whole} - {effect}), cause)
        common &= nx.ancestors(whole.subgraph({*whole} - {cause}), effect)
        assert graph.confounders(cause, effect) == sorted(common)
        back_doors = nx.restricted_view(whole, [], [*whole.out_edges(cause)])
        found = graph.adjustment_set(cause, effect)
        assert (found is None) == whole.has_edge(effect, cause)
        if found is not None:
            assert nx.is_minimal_d_separator(back_doors, cause, effect, {*found})
            assert not nx.descendants(whole, cause) & {*found}


def test_fifty_sparse_variables_are_answered_and_agree_with_sampling():
    chance = random.Random(0)
    model = random_model(chance, 50, 5, chance.random)
    exact = intervene(model, "v3", value=1)["expectations"]
    samples = [world(model, [chance.random() for _ in model], {"v3": 1}) for _ in range(4000)]
    assert exact == pytest.approx({n: sum(s[n] for s in samples) / 4000 for n in model}, abs=0.04)
    assert len(suppose(model, {"v3": 1}, {"v3": 0, "v49": 1})["expectations"]) == 50


def test_too_many_combinations_are_refused():
    coins = {f"c{n}": {"p": 0.5} for n in range(30)}
    with pytest.raises(ToolError, match="too many combinations"):
        build(coins | {"sum": {"parents": [*coins], "equation": " + ".join(coins)}})


@given(
    st.recursive(
        st.sampled_from(["x", "y", "2", "0.5"]),
        lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*/<"), inner),
    )
)
def test_an_equation_has_the_value_that_python_gives(text):
    values = {"x": 3.0, "y": -1.5}
    try:
        expected = eval(text, values.copy())
    except ZeroDivisionError:
        with pytest.raises(UsageError):
            Equation(text)(values)
    else:
        assert math.isclose(Equation(text)(values), expected)


@pytest.mark.parametrize(
    ("text", "value"),
    [("round(yield / 3, 2)", 0.67), ("1 if return else yield", 2), ("0 < return < 1 / return", 0)],
)
def test_an_equation_rounds_to_digits_and_may_have_keywords_as_names(text, value):
    assert Equation(text)({"yield": 2, "return": 0}) == value


def chain(length):
    links = {f"v{n}": {"parents": [f"v{n - 1}"], "p": [0.1, 0.9]} for n in range(1, length)}
    return Model({"v0": {"p": 0.9}} | links)


def test_the_work_on_a_chain_grows_with_its_length_and_no_clock_limits_it(monkeypatch):
    monkeypatch.setattr("recurgent.reasoning.engines.inference.WORK_LIMIT", 200 * 50)
    monkeypatch.setattr("time.monotonic", itertools.count(step=3600).__next__)
    expected = chain(200).expectations()
    assert [*expected.values()] == pytest.approx([0.5 + 0.4 * 0.8**n for n in range(200)])


def test_effects_that_tie_many_causes_together_are_computed_one_by_one():
    causes = {f"c{n}": {"p": 0.5} for n in range(20)}
    pairs = [*itertools.combinations(causes, 2)][:180]
    effects = {a + b: {"parents": [a, b], "equation": f"{a} and {b}"} for a, b in pairs}
    expected = Model(causes | effects).expectations()
    assert [expected[name] for name in effects] == pytest.approx([0.25] * 180)
