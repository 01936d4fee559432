"""HumanEval (Chen et al., 2021), from `HumanEval.jsonl.gz` of openai/human-eval.

    python benchmarks/humaneval.py sandbox FILE    the reference solutions, inside the sandbox
    python benchmarks/humaneval.py typed FILE      the first 50 tasks as typed methods, on a model

With RECURGENT_SANDBOX=wasm, either runs in that sandbox.
Whatever a model wrote is judged by the task's hidden tests, and runs in the sandbox there too.
"""

import argparse
import ast
import collections
import gzip
import json
import tempfile
import textwrap
from pathlib import Path

from recurgent import Agent, RecurgentError
from recurgent.testing import ScriptedProvider


def passes(task, program, is_method=False):
    """Whether the task's function, as `program` defines it, passes the hidden tests."""
    name = task["entry_point"]
    binding = f"{name} = self.{name}" if is_method else "pass"
    runner = ast.parse(f"def run_tests(self):\n {binding}\n check({name})\n return True")
    runner.body[0].body[1:1] = ast.parse(task["test"]).body
    provider = ScriptedProvider(f"{program}\n\n{ast.unparse(runner)}")
    try:
        return Agent(
            "tester", provider=provider, store=False, log=False, max_attempts=1
        ).run_tests()
    except RecurgentError:
        return False


def sandbox(tasks, _options):
    failed = [
        task["task_id"]
        for task in tasks
        if not passes(task, task["prompt"] + task["canonical_solution"])
    ]
    print(f"{len(tasks) - len(failed)} of {len(tasks)} pass; not: {failed}")


def declare(task):
    """The task as a class. Helpers that its docstring names become methods with real bodies."""
    tree, name = ast.parse(task["prompt"]), task["entry_point"]
    [stub] = [node for node in tree.body if getattr(node, "name", None) == name]
    tree.body.remove(stub)
    stub.args.args.insert(0, ast.arg("self"))
    stub.body[-1] = ast.Expr(ast.Constant(ast.get_docstring(stub) or ""))
    names = {"Agent": Agent}
    exec(ast.unparse(tree), names)
    exec(f'class Solver(Agent):\n    "Python utilities"\n    {_indented(stub)}', names)
    return names["Solver"], ast.unparse(tree)


def _indented(stub):
    docstring = stub.body.pop().value.value
    stub.body = [ast.Pass()]
    header = ast.unparse(stub).rpartition("\n")[0]
    return f"{header}\n{textwrap.indent(repr(docstring), ' ' * 8)}"


def first_arguments(task, preamble):
    """The input of the first hidden test. Its answer is never shown."""

    class Seen(BaseException):
        pass

    def candidate(*args):
        raise Seen(*args)

    names = {}
    exec(preamble + "\n" + task["test"], names)
    try:
        names["check"](candidate)
    except Seen as seen:
        return seen.args


def typed(tasks, options):
    ours, greedy = [], collections.Counter()
    for task in tasks[: options.tasks]:
        name, (solver, preamble) = task["entry_point"], declare(task)
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log.jsonl")
            agent = solver(
                model=options.model, store=False, log=log, timeout=5, max_attempts=options.attempts
            )
            try:
                getattr(agent, name)(*first_arguments(task, preamble))
                accepted = True
            except RecurgentError:
                accepted = False
            line = json.loads(log.read_text().splitlines()[-1])
        # The first sample is the greedy one, so the peer needs no request of its own.
        first = [*line.get("failed_attempts", []), line][0]["code"]

        def is_right(code, task=task, preamble=preamble):
            return bool(code) and passes(task, f"{preamble}\n{code}", is_method=True)

        verdict = (
            "refused" if not accepted else "right" if is_right(line["code"]) else "silently wrong"
        )
        ours.append((verdict, line["generation_attempt"]))
        greedy[peer := "right" if is_right(first) else "wrong"] += 1
        note = f"{line['model_calls']} requests, {line.get('error_message', '')[:150]!r}"
        print(f"  {task['task_id']}: {verdict}; greedy {peer}; {note}", flush=True)
    print(f"One greedy sample: {dict(greedy)}")
    for most in range(1, options.attempts + 1):
        verdicts = collections.Counter(v if attempt <= most else "refused" for v, attempt in ours)
        print(f"Within {most} attempts: {dict(verdicts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["sandbox", "typed"])
    parser.add_argument("file")
    parser.add_argument("--model", default="local")
    parser.add_argument("--tasks", type=int, default=50)
    parser.add_argument("--attempts", type=int, default=3)
    options = parser.parse_args()
    with gzip.open(options.file, "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    {"sandbox": sandbox, "typed": typed}[options.mode](tasks, options)


if __name__ == "__main__":
    main()
