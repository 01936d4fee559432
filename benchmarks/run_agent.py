"""Whether `run-agent` completes tasks that need a tool.

    python benchmarks/run_agent.py [--model local] [TASK_NAME ...]

A task passes if the run completes, a tool returned the expected text, and the answer has it.
Each run gets the default tools and settings, in an empty home.
"""

import argparse
import os
import tempfile

from recurgent import Agent, tools
from recurgent.testing import ScriptedProvider

TASKS = {
    "product": ("What is 48271 * 9973?", str(48271 * 9973)),
    "programs": ("Which method has a stored program? Give its name.", "water_ferns"),
    "power": (
        "What is the remainder when 7 to the power of 222 is divided by 1009?",
        str(7**222 % 1009),
    ),
    "log": ("According to the log, what result did the latest call give?", "4127"),
    "days": ("How many days are there from 1987-03-14 to 2024-11-02?", "13748"),
}


def leave_a_history():
    """One scripted call, so that the store and the log hold something that no model can guess."""
    program = "def water_ferns(self):\n    return 4127"
    Agent("gardener", provider=ScriptedProvider(program)).water_ferns()


def attempt(name):
    task, expected = TASKS[name]
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURGENT_HOME"] = home
        leave_a_history()
        report = tools.call("run-agent", {"task": task})
    calls = [call for step in report["trace"]["iterations"] for call in step["tool_calls"]]
    found = any(expected in str(call["output"]) for call in calls)
    passed = found and expected in report["final_answer"].replace(",", "")
    print(f"{name}: {'pass' if passed else 'FAIL'}, {report['trace']['duration']:.0f} s")
    for call in calls:
        print(f"  {call['name']} {call['input']} -> {str(call['output'] or call['error'])[:200]}")
    print(f"  {report['status']}: {report['final_answer'] or report['error']}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("names", nargs="*", default=[*TASKS])
    arguments = parser.parse_args()
    os.environ["RECURGENT_MODEL"] = arguments.model
    print(f"{sum(map(attempt, arguments.names))} of {len(arguments.names)} passed")


if __name__ == "__main__":
    main()
