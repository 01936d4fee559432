"""`audit` and `review` on recorded programs for the even tasks of HumanEval. No model is needed.

    python benchmarks/doubt.py SOLUTIONS.jsonl HumanEvalPlus-Mini.jsonl.gz

SOLUTIONS is CodeGen-16B's `..._code_solution.jsonl` from microsoft/CodeT (Chen et al., 2022). The
first 20 programs for each task are replayed as the model's replies, and any later reply is empty.
The items are the task's inputs in HumanEval+ (Liu et al., 2023), of which the first is the example.
The reference solution gives the right results, and answers the questions. All code runs sandboxed.
"""

import argparse
import collections
import difflib
import gzip
import json
import math
import tempfile
from pathlib import Path

import recurgent
from recurgent import Agent, RecurgentError
from recurgent.testing import ScriptedProvider

PROGRAMS, QUESTIONS = 20, 3
LARGEST_INPUT = 2000


def as_method(task, source):
    return (
        f"{source}\n\ndef solve(self, arguments):\n    return {task['entry_point']}(*arguments)\n"
    )


def solver(replies, store=False, **settings):
    remaining = iter(replies)
    provider = ScriptedProvider({"solve": lambda _: next(remaining, "")})
    return Agent("solver", provider=provider, store=store, log=False, timeout=1, **settings)


def right_results(task):
    """The inputs on which the reference is quick and small, each with its result."""
    pairs = []
    for arguments in task["base_input"] + task["plus_input"]:
        reference = solver([as_method(task, task["prompt"] + task["canonical_solution"])])
        try:
            pair = arguments, reference.solve(arguments)
            pairs += [pair] * (len(repr(pair)) <= LARGEST_INPUT)
        except (RecurgentError, ValueError):
            continue
    return pairs


def wrong_rows(results, pairs):
    def is_right(got, wanted):
        are_numbers = isinstance(wanted, float) and isinstance(got, int | float)
        return math.isclose(got, wanted, abs_tol=1e-6) if are_numbers else got == wanted

    return {at for at, (_, wanted) in enumerate(pairs) if not is_right(results[at], wanted)}


def measure(task, recorded, totals):
    if not (pairs := right_results(task)):
        totals["left out, as the sandbox refuses the reference"] += 1
        return
    items, example = [arguments for arguments, _ in pairs], pairs[0]
    replies = iter(
        [as_method(task, recorded["prompt"] + s) for s in recorded["samples"][:PROGRAMS]]
    )
    with tempfile.TemporaryDirectory() as store:
        first = solver(replies, store, max_attempts=PROGRAMS)
        recurgent.teach(first.solve, (example[0],), returns=example[1])
        try:
            first.solve(example[0])
        except RecurgentError:
            totals.update(["before: refused", "after: refused"])
            return
        rest = [*replies]
        report = recurgent.audit(solver(rest, store).solve, items, programs=len(rest) + 1)
        wrong = wrong_rows(report.results, pairs)
        totals["before: silently wrong" if wrong else "before: right"] += 1
        totals["audit: wrong programs with a suspect"] += bool(wrong and report.suspects)
        totals["audit: wrong programs with a wrong row marked"] += bool(wrong & {*report.suspects})
        totals["audit: right programs with a suspect"] += bool(not wrong and report.suspects)
        totals["rows"] += len(items)
        totals["rows: wrong"] += len(wrong)
        totals["rows: marked"] += len(report.suspects)
        totals["rows: wrong and marked"] += len(wrong & {*report.suspects})

        def answer(question):
            totals["questions"] += 1
            return pairs[question.index][1]

        try:
            method = solver(rest, store).solve
            report = recurgent.review(method, items, answer, QUESTIONS, programs=len(rest) + 1)
        except recurgent.ContractViolationError:
            totals["after: refused"] += 1
        else:
            totals[
                "after: silently wrong" if wrong_rows(report.results, pairs) else "after: right"
            ] += 1


def recorded_for(task, recorded):
    """The recorded file has no ids, and its prompts lack the examples. Some names occur twice."""

    def likeness(each):
        return difflib.SequenceMatcher(None, each["prompt"], task["prompt"]).ratio()

    named = (each for each in recorded if f"def {task['entry_point']}(" in each["prompt"])
    return max(named, key=likeness)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions", type=Path)
    parser.add_argument("tasks")
    options = parser.parse_args()
    with gzip.open(options.tasks, "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    recorded = [json.loads(line) for line in options.solutions.read_text().splitlines()]
    totals = collections.Counter()
    for task in tasks:
        if int(task["task_id"].split("/")[1]) % 2 == 0:
            measure(task, recorded_for(task, recorded), totals)
            print(f"  {task['task_id']}", flush=True)
    for name, count in sorted(totals.items()):
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
