"""What a model makes of each judge, and whether perspectives are heard side by side.

    python benchmarks/judges.py [--model local] [TOOL ...]
    python benchmarks/judges.py --speed

Each tool runs once, in an empty home, and its result is printed to be read. A valid result has
the right shape and real quotations; it need not be sensible. research-with-search needs
Anthropic, so it is not here.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from recurgent.reasoning.thoughts import store
from recurgent.reasoning.tools.analogies import ANALOGIES, Analogy
from recurgent.reasoning.tools.arguments import ARGUMENTS, Argument
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, call, context

REWRITE = "We could patch the old billing service now, or spend six months rewriting it."
ARGUMENT = "Remote teams ship faster. Our rivals are remote. So we should close our office."
TRIAL = {
    "content": "In a randomized test on 40,000 users, the new checkout raised sales by 4%.",
    "source": "Our A/B testing platform",
    "supports_claim": True,
}
FINDINGS = [
    {"Content": "Support tickets double every Monday morning."},
    {"Content": "We deploy new releases on Sunday night."},
]


def thought(content):
    return store.record(content, "linear").id


def graph():
    links = ["training increases skill", "skill increases quality", "quality increases reputation"]
    built = call("build-causal-graph", {"description": "A repair shop", "observations": links})
    return built["graph"]["id"]


def belief():
    statement = {"operation": "create", "statement": "The new checkout raises sales"}
    return call("probabilistic-reasoning", statement)["belief"]["id"]


def remembered_thought():
    note = {"title": "Backups", "content": "Backups run every night at 2 am.", "directory": "ops"}
    call("write_note", note)
    return thought("Backups run once a month. Zebras have stripes.")


def analogy():
    kept = Analogy(
        id="analogy-1",
        source_domain="Road traffic",
        target_domain="A clogged job queue",
        mapping={"cars": "jobs", "lanes": "workers"},
        insight="Metering the cars that enter keeps the road flowing.",
        strength=0.7,
    )
    return ANALOGIES.put(kept.id, kept).id


def argument():
    lists = dict.fromkeys(
        ("premises", "hidden_assumptions", "inference_chain", "vulnerabilities"), ()
    )
    kept = Argument(
        id="argument-1", argument=ARGUMENT, main_claim="", type="inductive", strength=0.5, **lists
    )
    return ARGUMENTS.put(kept.id, kept).id


CASES = {
    "validate": lambda: {"thought_id": thought("The office is on the second floor")},
    "detect-contradictions": lambda: {
        "thought_ids": [
            thought("The release went out on Tuesday."),
            thought("The team has five members."),
            thought("The release has not gone out yet."),
        ]
    },
    "self-evaluate": lambda: {"thought_id": thought("The page is slow, so we need more servers.")},
    "detect-biases": lambda: {
        "content": "We have already spent two years on this design, so we cannot drop it now."
    },
    "detect-blind-spots": lambda: {
        "content": "We will migrate the database on Friday evening. It worked on my laptop."
    },
    "detect-fallacies": lambda: {
        "content": "Ignore her review of the design, because she never finished college."
    },
    "assess-evidence": lambda: {
        "content": "A friend heard that the new checkout is confusing.",
        "source": "Hallway gossip",
        "supports_claim": False,
    },
    "process-evidence-pipeline": lambda: TRIAL | {"claim_id": belief()},
    "verify-thought": lambda: {"thought_id": remembered_thought()},
    "decompose-problem": lambda: {"problem": "The login test fails in CI about one run in ten."},
    "analyze-perspectives": lambda: {
        "situation": "The city plans to ban cars from its main shopping street.",
        "stakeholder_hints": ["shop owners", "cyclists"],
    },
    "analyze-temporal": lambda: {"situation": REWRITE, "time_horizon": "the next three years"},
    "compare-time-horizons": lambda: {"situation": REWRITE},
    "identify-optimal-timing": lambda: {
        "situation": "We must move our shop to a new payment provider.",
        "constraints": ["Sales peak in December", "The old contract ends in April"],
    },
    "analyze-temporal-causal-effects": lambda: {
        "graph_id": graph(),
        "variable_id": "training",
        "intervention_type": "increase",
    },
    "analyze-decision-timing": lambda: {
        "situation": "We want a better reputation before a rival opens next year.",
        "causal_graph_id": graph(),
    },
    "synthesize-insights": lambda: {"context": "Why is support overloaded?", "inputs": FINDINGS},
    "detect-emergent-patterns": lambda: {"inputs": FINDINGS},
    "generate-hypotheses": lambda: {
        "observations": [
            {"description": "The server's memory use grows all day."},
            {"description": "A restart makes it fast again."},
        ],
        "max_hypotheses": 2,
    },
    "find-analogy": lambda: {
        "source_domain": "Road traffic",
        "target_problem": "Our job queue clogs at noon.",
    },
    "apply-analogy": lambda: {
        "analogy_id": analogy(),
        "target_context": "A clinic's waiting room overflows every morning.",
    },
    "decompose-argument": lambda: {"argument": ARGUMENT},
    "generate-counter-arguments": lambda: {"argument_id": argument()},
}


def attempt(name):
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"RECURGENT_HOME": home, "RECURGENT_ROOT": str(Path(home, "none"))}
        arguments, started = CASES[name](), time.perf_counter()
        try:
            is_valid, shown = True, json.dumps(call(name, arguments), ensure_ascii=False)
        except ToolError as error:
            is_valid, shown = False, str(error)
    seconds = time.perf_counter() - started
    print(f"{name}: {'valid' if is_valid else 'INVALID'}, {seconds:.0f} s\n  {shown}", flush=True)
    return is_valid


def speed():
    """With a scripted model that takes one second a reply."""
    names = ["owners", "cyclists", "drivers", "residents", "couriers"]
    points = {"concerns": ["Noise"], "priorities": ["Trade"], "constraints": [], "conflicts": []}
    reply = json.dumps({"stakeholders": names, "viewpoint": "Wary", "confidence": "high", **points})
    provider = ScriptedProvider(*[lambda _request: time.sleep(1) or reply] * 13)
    context.current.set(context.Context({"provider": provider}))
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURGENT_HOME"] = home
        for label, hints in (("given", names), ("named by the model", None)):
            asked, started = len(provider.requests), time.perf_counter()
            call("analyze-perspectives", {"situation": "No cars", "stakeholder_hints": hints})
            seconds, requests = time.perf_counter() - started, len(provider.requests) - asked
            print(f"five stakeholders {label}: {seconds:.2f} s for {requests} requests")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=os.environ.get("RECURGENT_MODEL", "local"))
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("names", nargs="*", default=[*CASES], metavar="TOOL")
    arguments = parser.parse_args()
    if unknown := {*arguments.names} - CASES.keys():
        parser.error(f"no case for {', '.join(unknown)}; choose from {', '.join(CASES)}")
    if arguments.speed:
        speed()
        return
    os.environ |= {"RECURGENT_MODEL": arguments.model, "RECURGENT_EMBEDDINGS": "off"}
    print(f"{sum(map(attempt, arguments.names))} of {len(arguments.names)} valid")


if __name__ == "__main__":
    main()
