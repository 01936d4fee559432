"""Does tree mode beat plain sampling at the Game of 24?

    python benchmarks/game24.py PUZZLES RESULTS

PUZZLES has four numbers on each line. Every answer is judged by an exact checker. Tree mode runs
with the checker, and then a lone proposer gets as many independent tries as the tree got replies.
RESULTS is a file that keeps what is done, so that a stopped run goes on where it was.
"""

import ast
import operator
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from plain_tries import compare

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def checker(numbers):
    def value(node, used):
        if isinstance(node, ast.Constant) and type(node.value) is int:
            used.append(node.value)
            return Fraction(node.value)
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            return OPERATORS[type(node.op)](value(node.left, used), value(node.right, used))
        raise ValueError("it is not plain arithmetic")

    def check(answer):
        used = []
        result = value(ast.parse(answer.partition("=")[0].strip(), mode="eval").body, used)
        if sorted(used) != sorted(numbers):
            raise ValueError(f"it must be an expression that uses each of {numbers} once")
        if result != 24:
            raise ValueError(f"it makes {result}, not 24")
        return True

    return check


def passes(check, answer):
    with suppress(ValueError, SyntaxError, ZeroDivisionError):
        return check(answer or "")
    return False


def main(path, results):
    checks = {}
    for line in filter(str.strip, Path(path).read_text().splitlines()):
        numbers = [*map(int, line.split())]
        problem = (
            f"Write an arithmetic expression that equals 24, using {', '.join(map(str, numbers))} "
            "exactly once each, with + - * / and brackets. The answer is the expression."
        )
        checks[problem] = checker(numbers)

    def needed(problem, answers, left):
        return 0 if any(passes(checks[problem], answer) for answer in answers) else left

    solved = {"single": 0, "tries": 0, "tree": 0}
    for problem, (found, tries) in compare(checks, "tree", results, needed).items():
        verdicts = [passes(checks[problem], answer) for answer in tries["answers"]]
        solved["single"] += verdicts[0]
        solved["tries"] += any(verdicts)
        solved["tree"] += passes(checks[problem], found["answer"])
    print(f"Solved of {len(checks)}: {solved}")


if __name__ == "__main__":
    main(*sys.argv[1:])
