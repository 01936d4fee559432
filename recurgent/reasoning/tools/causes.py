"""The `causes` group."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import tool
from ..engines.causes import Model
from ..engines.graphs import VARIABLE_LIMIT, Graph, Sign
from ..fields import Id, Name, Statement, Success, Text, new_id
from ..judges import consult
from ..judges.formalizer import Formalizer, Study
from . import causal_graphs
from .causal_graphs import GRAPHS, CausalGraph, Mechanism

Setting = bool | float | Annotated[str, Field(max_length=100)]

_UP, _DOWN = ("increase", "introduce"), ("decrease", "remove")
_WORDS = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}
_EFFECTS: dict[int, Any] = {1: "increase", -1: "decrease", 0: "change"}
_UNMOVED = 1e-12


class Built(Success):
    graph: CausalGraph


@tool(
    "build-causal-graph",
    safe=True,
    judges=True,
    related=["simulate-intervention"],
    example={"description": "Summer", "observations": ["heat causes thirst"]},
)
def build_causal_graph(
    description: Annotated[Text, "What the graph is about."],
    observations: Annotated[
        list[Statement] | None,
        Field(max_length=200, description="Such as `heat causes thirst`. Prose needs a model."),
    ] = None,
    model: Annotated[
        dict[Name, Mechanism] | None,
        Field(max_length=VARIABLE_LIMIT, description="In place of `observations`, with numbers."),
    ] = None,
) -> Built:
    """Build and keep a causal graph, with each link's confounders and a Mermaid drawing."""
    if bool(model) == bool(observations):
        raise UsageError("Give either `observations` or `model`.")
    if model:
        return Built(graph=causal_graphs.from_model(description, model))
    return Built(graph=causal_graphs.from_observations(description, observations or []))


@tool("get-causal-graph", read_only=True, example={"graph_id": "causal-graph-1"})
def get_causal_graph(graph_id: Annotated[Id, "As build-causal-graph gave it."]) -> Built:
    """Give a causal graph that was built earlier."""
    return Built(graph=GRAPHS.get(graph_id))


class Effect(BaseModel):
    variable: str
    effect: Literal["increase", "decrease", "change"]
    magnitude: float | None = Field(description="Of the change in expectation, given numbers.")
    path_length: int
    explanation: str
    confounders: list[str]
    adjustment_set: list[str] | None


class Intervention(BaseModel):
    id: str
    graph_id: str
    variable: str
    intervention_type: str
    value: float | None
    predicted_effects: list[Effect]
    unaffected: list[str]
    expectations: dict[str, float] | None = Field(description="Null for a graph without numbers.")
    baseline: dict[str, float] | None = Field(description="The same, with no intervention.")
    metadata: dict[str, Any]


class Simulated(Success):
    intervention: Intervention


@tool(
    "simulate-intervention",
    read_only=True,
    related=["build-causal-graph"],
    example={"graph_id": "causal-graph-1", "variable_id": "heat", "intervention_type": "increase"},
)
def simulate_intervention(
    graph_id: Annotated[Id, "As build-causal-graph gave it."],
    variable_id: Annotated[Name, Field(description="Its id or its name.")],
    intervention_type: Annotated[
        Literal["set", "increase", "decrease", "introduce", "remove"],
        "What is done to the variable.",
    ],
    value: Annotated[bool | float | None, Field(description="For `set`.")] = None,
) -> Simulated:
    """Cut the arrows into a variable, fix it, and compute what follows: exact expectations if the
    graph has numbers, and only directions if it has none.
    """
    kept = GRAPHS.get(graph_id)
    name, graph, model = kept.name_of(variable_id), kept.structure(), kept.numbers()
    baseline = model.expectations() if model else {}
    if value is not None and intervention_type != "set":
        raise UsageError("`value` goes with the intervention_type `set`.")
    if value is None and intervention_type == "set" and baseline:
        raise UsageError("`set` needs a `value`.")
    push, value = _change(model, name, intervention_type if value is None else value)
    after = model.expectations({name: value}) if model and value is not None else {}
    directions, effects = graph.directions({name: push}), []
    for effect, length in graph.distances(name).items():
        sign, shift = directions[effect], None
        explanation = f"By the signs of the links from {name}; its size is not known."
        if effect in after and effect in baseline:
            if abs(shift := after[effect] - baseline[effect]) < _UNMOVED:
                continue
            sign = 1 if shift > 0 else -1
            explanation = (
                f"Its expectation goes from {baseline[effect]:.6g} to {after[effect]:.6g}."
            )
        effects.append(
            Effect(
                variable=effect,
                effect=_EFFECTS[sign],
                magnitude=shift and abs(shift),
                path_length=length,
                explanation=explanation,
                confounders=graph.confounders(name, effect),
                adjustment_set=graph.adjustment_set(name, effect),
            )
        )
    moved = {name, *(effect.variable for effect in effects)}
    return Simulated(
        intervention=Intervention(
            id=new_id("intervention"),
            graph_id=kept.id,
            variable=name,
            intervention_type=intervention_type,
            value=value,
            predicted_effects=effects,
            unaffected=[variable for variable in graph.variables if variable not in moved],
            expectations=after if baseline or len(after) > 1 else None,
            baseline=baseline or None,
            metadata={"graph_surgery_applied": True},
        )
    )


class Counterfactual(BaseModel):
    id: str
    graph_id: str
    scenario: str
    changes: dict[str, Setting]
    evidence: dict[str, float]
    outcomes: dict[str, str] = Field(description="The expected value, or else a direction.")
    expectations: dict[str, float] | None


class Supposed(Success):
    counterfactual: Counterfactual


@tool("generate-counterfactual", read_only=True, related=["build-causal-graph"])
def generate_counterfactual(
    graph_id: Annotated[Id, "As build-causal-graph gave it."],
    scenario: Annotated[Text, Field(description="A label.")],
    changes: Annotated[
        dict[Name, Setting],
        Field(min_length=1, description="By variable: a value, `increase` or `decrease`."),
    ],
    evidence: Annotated[
        dict[Name, Setting] | None, Field(description="The values that were really seen.")
    ] = None,
) -> Supposed:
    """What would have happened in this very case, had some variables been different: abduction
    from the evidence, then the change, then prediction. Without numbers, only directions.
    """
    kept = GRAPHS.get(graph_id)
    graph, model = kept.structure(), kept.numbers()
    seen = {kept.name_of(name): _number(name, value) for name, value in (evidence or {}).items()}
    if seen and model is None:
        raise UsageError("`evidence` needs a graph with numbers. Build one with `model`.")
    pushes: dict[str, int] = {}
    values: dict[str, float] = {}
    for given, setting in changes.items():
        name = kept.name_of(given)
        pushes[name], value = _change(model, name, setting)
        values |= {} if value is None else {name: value}
    is_numeric = model and values.keys() == pushes.keys()
    expected = model.counterfactual(seen, values) if model and is_numeric else {}
    directions = graph.directions(pushes)
    outcomes = {}
    for name in (variable for variable in graph.variables if variable not in pushes):
        outcomes[name] = _EFFECTS[directions[name]] if name in directions else "unchanged"
        if name in expected:
            outcomes[name] = f"{expected[name]:.6g}"
    return Supposed(
        counterfactual=Counterfactual(
            id=new_id("counterfactual"),
            graph_id=kept.id,
            scenario=scenario,
            changes=changes,
            evidence=seen,
            outcomes=outcomes,
            expectations=expected if expected.keys() - pushes.keys() else None,
        )
    )


class Analysis(Success):
    analysis: str
    cause: str
    effect: str
    has_causal_path: bool | None = Field(description="Null if no graph was given.")
    confounders: list[str]
    adjustment_set: list[str] | None
    mermaid: str
    formalization: Study | None = Field(description="What a model read in the observation.")


@tool(
    "analyze-correlation-vs-causation", read_only=True, judges=True, related=["build-causal-graph"]
)
def analyze_correlation_vs_causation(
    observation: Annotated[Text | None, Field(description="Prose, which a model reads.")] = None,
    graph_id: Annotated[Id | None, Field(description="With `cause` and `effect`.")] = None,
    cause: Annotated[Name | None, "A variable of the graph."] = None,
    effect: Annotated[Name | None, "Another variable of the graph."] = None,
) -> Analysis:
    """Say what besides causation could explain an association, and what to adjust for."""
    study = None
    if graph_id and cause and effect:
        kept = GRAPHS.get(graph_id)
        graph, cause, effect = kept.structure(), kept.name_of(cause), kept.name_of(effect)
    elif observation and not (graph_id or cause or effect):
        study = consult(
            Formalizer, "formalize", observation, lambda f: f.study(observation), Formalizer.study
        )
        cause, effect, graph = study.cause, study.effect, _graph_of(study)
    else:
        raise UsageError("Give an `observation`, or else `graph_id`, `cause` and `effect`.")
    if cause == effect:
        raise UsageError(f"The cause and the effect are both `{cause}`.")
    confounders, adjust = graph.confounders(cause, effect), graph.adjustment_set(cause, effect)
    has_path = None if study else effect in graph.distances(cause)
    findings = [
        (has_path, f"In the graph, {cause} is a cause of {effect}."),
        (has_path is False, f"In the graph, {cause} does not cause {effect}."),
        (cause in graph.distances(effect), f"The influence runs from {effect} to {cause}."),
        (confounders, f"Both could be due to: {', '.join(confounders)}."),
        (adjust, f"To isolate an effect, adjust for: {', '.join(adjust or ())}."),
    ]
    if study and study.cause_was_randomly_assigned:
        findings.append((True, f"As {cause} was assigned at random, nothing else causes both."))
    elif study:
        findings.append((True, f"Nor is it ruled out that {effect} causes {cause}."))
    return Analysis(
        analysis=" ".join(text for applies, text in findings if applies),
        cause=cause,
        effect=effect,
        has_causal_path=has_path,
        confounders=confounders,
        adjustment_set=adjust,
        mermaid=graph.mermaid(),
        formalization=study,
    )


def _graph_of(study: Study) -> Graph:
    if study.cause == study.effect:
        return Graph([study.cause], {})
    # Random assignment is graph surgery: nothing points at the cause.
    reached = [study.effect, *([] if study.cause_was_randomly_assigned else [study.cause])]
    others = [
        name for name in study.possible_common_causes if name not in (study.cause, study.effect)
    ]
    pairs = [(study.cause, study.effect), *((other, each) for other in others for each in reached)]
    links: dict[tuple[str, str], Sign] = dict.fromkeys(pairs, "dependency")
    return Graph((), links)


def _change(model: Model | None, name: str, setting: Setting) -> tuple[int, float | None]:
    """Which way a setting pushes a variable, if that is known, and to what value, if that is."""
    domain = model.domains.get(name) if model else None
    is_binary = domain is not None and {*domain} <= {0, 1}
    word = setting.strip().lower() if isinstance(setting, str) else None
    if word == "set":
        return 0, None
    if word in (*_UP, *_DOWN):
        push = 1 if word in _UP else -1
        return push, float(push > 0) if is_binary or (domain and word == "remove") else None
    value = _number(name, setting)
    if model and model.has_table(name) and value not in (0, 1):
        raise UsageError(f"`{name}` is 0 or 1, so it cannot be {value:g}.")
    return 0, value


def _number(name: str, setting: Setting) -> float:
    try:
        number = float(_WORDS.get(str(setting).strip().lower(), setting))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"`{name}` takes a number, true or false, not {setting!r}.")
    return number
