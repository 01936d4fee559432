"""Runs presets and built-in workflows once each, and prints what they give.

    python benchmarks/presets.py [--model local] [NAME ...]

A run is valid if it ends in success or partial. Whether its result is any good is for the reader.
Each gets the default budget, in an empty home.
"""

import argparse
import json
import os
import tempfile
import time

from recurgent import default_log_path, tools

CODE = "def mean(values):\n    return sum(values) / len(values)"
SKIPS_THE_LAST = """def total(prices):
    amount = 0
    for i in range(len(prices) - 1):
        amount += prices[i]
    return amount"""
PRESETS = {
    "code-review": {"code": SKIPS_THE_LAST, "focus": "correctness", "context": "It sums a bill."},
    "debug-analysis": {
        "problem": "Uploads time out in the evening.",
        "observations": ["traffic increases queue length", "queue length causes timeouts"],
    },
    "refactoring-plan": {
        "target": "A billing module of 3,000 lines, whose global state makes the tests flaky.",
        "goals": ["Remove the global state", "Split it into three files"],
        "constraints": ["The public functions must not change."],
    },
    "architecture-decision": {
        "decision": "Where should a desktop app for one user keep its data?",
        "options": ["SQLite", "A Cassandra cluster"],
        "constraints": ["It must work offline."],
    },
    "research-synthesis": {"topic": "Why do caches serve stale data?", "focus_areas": ["expiry"]},
    "test-strategy": {"target": "A function that parses dates such as 2024-02-29."},
    "documentation-gen": {"code": CODE, "audiences": ["beginners"]},
    "incident-investigation": {
        "incident": "An expired certificate took the shop offline for two hours.",
        "timeline": ["A missed reminder led to the expiry.", "A customer reported the outage."],
        "severity": "high",
    },
}
WORKFLOWS = {
    "causal-analysis": {
        "problem": "Does ice cream cause sunburn?",
        "observations": ["sunshine increases ice cream sales", "sunshine causes sunburn"],
    },
    "critical-thinking": {
        "content": "All men are mortal, and Socrates is a man, so Socrates is mortal.",
        "premises": ["All men are mortal", "Socrates is a man"],
        "conclusion": "Socrates is mortal",
    },
    "multi-perspective-decision": {
        "situation": "A bakery has a queue every Saturday.",
        "decision": "Open on Sundays too.",
        "assumptions": ["Staff will work on Sundays.", "Customers will come on Sundays."],
        "criteria": ["profit", {"id": "strain on staff", "maximize": False}],
    },
}


def run(name):
    """The status, each step, and the final result."""
    if name in PRESETS:
        reply = tools.call("run-preset", {"preset_id": name, "input": PRESETS[name]})
        return reply["status"], reply["step_results"], reply["final_result"]
    reply = tools.call("execute-workflow", {"workflow_id": name, "input": WORKFLOWS[name]})
    return reply["status"], reply["result"]["steps"], reply["result"]["final_result"]


def attempt(name):
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURGENT_HOME"] = home
        started = time.perf_counter()
        status, steps, result = run(name)
        lines = map(json.loads, default_log_path().read_text().splitlines())
        asked = sum(line["model_calls"] for line in lines)
    print(f"\n{name}: {status}, {asked} requests, {time.perf_counter() - started:.0f} s")
    for step in steps:
        print(f"  {step['step_id']}: {step['status']} {(step['error'] or {}).get('message', '')}")
    print(json.dumps(result, indent=2, ensure_ascii=False), flush=True)
    return status in ("success", "partial")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="If left out, the configured one.")
    parser.add_argument("names", nargs="*", default=[*PRESETS, *WORKFLOWS])
    arguments = parser.parse_args()
    if unknown := {*arguments.names} - {*PRESETS, *WORKFLOWS}:
        parser.error(f"{unknown.pop()} is none of: {', '.join([*PRESETS, *WORKFLOWS])}")
    if arguments.model:
        os.environ["RECURGENT_MODEL"] = arguments.model
    print(f"\n{sum(map(attempt, arguments.names))} of {len(arguments.names)} were valid")


if __name__ == "__main__":
    main()
