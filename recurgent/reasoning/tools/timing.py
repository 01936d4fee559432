"""Time horizons and the timing of causes, in the `planning` group."""

from __future__ import annotations

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

from ...runtime.hosting import side_by_side
from ...tools import tool
from ..fields import Id, Name, Statements, Success, Text, new_id
from ..judges import consult
from ..judges.forecaster import Forecaster, Horizon
from ..judges.quotes import quoting
from ..records import now
from .causal_graphs import GRAPHS, CausalGraph
from .causes import Effect, simulate_intervention

_TERMS = {"short_term": "days-weeks", "medium_term": "months", "long_term": "years"}
_FRAMES = [*_TERMS.values()]
# The largest graph then takes 14 requests.
_EFFECTS_AT_ONCE = 15
_EXAMPLE = {"situation": "We could mend the old kiln or buy a new one."}


class Temporal(BaseModel):
    id: str
    short_term_view: str
    long_term_view: str
    time_horizon: str
    tradeoffs: list[str]
    recommendation: str
    created_at: str


def _temporal(forecaster: Forecaster, situation: str, horizon: str) -> Temporal:
    outlook = forecaster.outlook(situation, horizon)
    return Temporal(id=new_id("temporal"), time_horizon=horizon, created_at=now(), **dict(outlook))


class Analyzed(Success):
    analysis: Temporal


@tool("analyze-temporal", read_only=True, judges=True, example=_EXAMPLE)
def analyze_temporal(
    situation: Annotated[Text, "What is going on, in words."],
    time_horizon: Annotated[
        Name, Field(description="days-weeks, months, years or decades. A model maps other words.")
    ] = "months",
) -> Analyzed:
    """Weigh a situation's short term against its long term."""

    def work(forecaster: Forecaster) -> Temporal:
        horizon = time_horizon.strip().lower()
        if horizon not in get_args(Horizon):
            horizon = forecaster.horizon(time_horizon).horizon
        return _temporal(forecaster, situation, horizon)

    return Analyzed(analysis=consult(Forecaster, "analyze", situation, work, Forecaster.outlook))


class Compared(Success):
    analyses: dict[str, Temporal]


@tool("compare-time-horizons", read_only=True, judges=True, example=_EXAMPLE)
def compare_time_horizons(situation: Annotated[Text, "What is going on, in words."]) -> Compared:
    """Analyze a situation over days to weeks, over months and over years."""

    def work(parent: Forecaster) -> list[Temporal]:
        return side_by_side(lambda h: _temporal(parent.delegate(Forecaster), situation, h), _FRAMES)

    found = consult(Forecaster, "compare", situation, work, Forecaster.outlook)
    return Compared(analyses={each.time_horizon: each for each in found})


class Advised(Success):
    recommendation: str
    reason: str


@tool("identify-optimal-timing", read_only=True, judges=True, example=_EXAMPLE)
def identify_optimal_timing(
    situation: Annotated[Text, "What is going on, in words."],
    constraints: Annotated[Statements | None, "What must be respected."] = None,
) -> Advised:
    """Recommend when to act, within the constraints."""
    found = consult(
        Forecaster,
        "time",
        situation,
        lambda f: f.timing(situation, constraints or []),
        Forecaster.timing,
    )
    return Advised(**dict(found))


def _arrivals(
    parent: Forecaster, kept: CausalGraph, changed: list[str], effects: list[str]
) -> dict[str, str]:
    """The time frame in which each effect shows: a model's guess, but never before its causes."""

    def guess(batch: list[str]) -> dict[str, int]:
        with quoting(*batch):
            lags = parent.delegate(Forecaster).lags(kept.description, changed, batch).lags
        return {lag.effect: _FRAMES.index(lag.shows_within) for lag in lags}

    batches = [effects[n : n + _EFFECTS_AT_ONCE] for n in range(0, len(effects), _EFFECTS_AT_ONCE)]
    due = {name: at for each in side_by_side(guess, batches) for name, at in each.items()}
    graph, reached = kept.structure(), dict.fromkeys(changed, 0)
    for name in (name for name in graph.order if name not in changed):
        causes = [reached[a] for a, b in graph.links if b == name and a in reached]
        if causes:
            reached[name] = max(due.get(name, 0), min(causes))
    return {name: _FRAMES[reached[name]] for name in effects}


class Term(BaseModel):
    time_frame: str
    direct_effects: list[Effect]
    indirect_effects: list[Effect]


class Unfolding(BaseModel):
    id: str
    graph_id: str
    variable: str
    time_horizons: dict[str, Term] = Field(description="Each effect, where it first shows.")
    overall_pattern: Literal["increasing", "decreasing", "stable", "oscillating"] = Field(
        description="A heuristic: how the number of new effects moves from term to term."
    )
    peak_effect: str | None = Field(description="The term with the most new effects.")
    recommendation: str


class Unfolded(Success):
    result: Unfolding


@tool(
    "analyze-temporal-causal-effects", read_only=True, judges=True, related=["build-causal-graph"]
)
def analyze_temporal_causal_effects(
    graph_id: Annotated[Id, "As build-causal-graph gave it."],
    variable_id: Annotated[Name, Field(description="Its id or its name.")],
    intervention_type: Annotated[
        Literal["increase", "decrease", "remove", "introduce"], "What is done to the variable."
    ],
) -> Unfolded:
    """Compute an intervention's effects in a causal graph, and have a model say when each shows."""
    kept = GRAPHS.get(graph_id)
    simulated = simulate_intervention(graph_id, variable_id, intervention_type).intervention
    name, effects = simulated.variable, simulated.predicted_effects

    def work(forecaster: Forecaster) -> tuple[dict[str, str], str]:
        due = _arrivals(forecaster, kept, [name], [each.variable for each in effects])
        known = [f"{e.variable} will {e.effect} within {due[e.variable]}" for e in effects]
        plan = f"{kept.description}\nThe plan: {intervention_type} {name}."
        return due, forecaster.timing(plan, known).recommendation

    due: dict[str, str] = {}
    advice = f"In this graph, that change to {name} affects nothing."
    if effects:
        due, advice = consult(Forecaster, "unfold", name, work, Forecaster.lags, Forecaster.timing)
    arriving = {term: [e for e in effects if due[e.variable] == at] for term, at in _TERMS.items()}
    first, second, third = map(len, arriving.values())
    moves = {
        later > earlier for earlier, later in [(first, second), (second, third)] if later != earlier
    }
    patterns: dict[Any, Any] = {(): "stable", (True,): "increasing", (False,): "decreasing"}
    return Unfolded(
        result=Unfolding(
            id=new_id("temporal-effects"),
            graph_id=kept.id,
            variable=name,
            time_horizons={
                term: Term(
                    time_frame=_TERMS[term],
                    direct_effects=[each for each in found if each.path_length == 1],
                    indirect_effects=[each for each in found if each.path_length > 1],
                )
                for term, found in arriving.items()
            },
            overall_pattern=patterns.get(tuple(moves), "oscillating"),
            peak_effect=max(arriving, key=lambda term: len(arriving[term])) if effects else None,
            recommendation=advice,
        )
    )


class Window(BaseModel):
    name: str
    timeframe: str
    focus: Literal["act", "watch"]
    variables: list[str]
    priority: int = Field(description="Its place in time, from 1.")


class Schedule(BaseModel):
    graph_id: str
    temporal_analysis: Temporal
    time_sensitive_vars: list[str] = Field(description="First causes with slow effects.")
    timing_windows: list[Window]
    recommendation: str


class Scheduled(Success):
    result: Schedule


@tool("analyze-decision-timing", read_only=True, judges=True, related=["build-causal-graph"])
def analyze_decision_timing(
    situation: Annotated[Text, "What is going on, in words."],
    causal_graph_id: Annotated[Id, "As build-causal-graph gave it."],
) -> Scheduled:
    """Say which first causes in a graph must be moved early, and when to watch for each effect."""
    kept = GRAPHS.get(causal_graph_id)
    graph = kept.structure()
    caused = {effect for _, effect in graph.links}
    levers = [name for name in graph.order if name not in caused]

    def work(forecaster: Forecaster) -> Schedule:
        due = _arrivals(forecaster, kept, levers, [name for name in graph.order if name in caused])
        known = [
            f"A change in {lever} shows in {effect} within {due[effect]}"
            for lever in levers
            for effect in graph.distances(lever)
        ]
        windows: list[Any] = [("now", "now", "act", levers)]
        for term, frame in _TERMS.items():
            if arriving := [name for name, at in due.items() if at == frame]:
                windows.append((term, frame, "watch", arriving))
        return Schedule(
            graph_id=kept.id,
            temporal_analysis=_temporal(forecaster, "\n".join([situation, *known]), "months"),
            time_sensitive_vars=[
                lever
                for lever in levers
                if any(due[effect] != _FRAMES[0] for effect in graph.distances(lever))
            ],
            timing_windows=[
                Window(name=name, timeframe=frame, focus=focus, variables=names, priority=place)
                for place, (name, frame, focus, names) in enumerate(windows, 1)
            ],
            recommendation=forecaster.timing(situation, known).recommendation,
        )

    return Scheduled(
        result=consult(
            Forecaster,
            "schedule",
            situation,
            work,
            Forecaster.lags,
            Forecaster.outlook,
            Forecaster.timing,
        )
    )
