"""Does tree mode beat plain sampling at the Game of 24?

    python benchmarks/game24.py PUZZLES

PUZZLES has four numbers on each line. Every answer is judged by an exact checker. For each puzzle,
tree mode runs with the checker; then a lone proposer gets as many independent tries as the tree
made requests. Its first try, at temperature 0, is the single answer, and the others are sampled.
It needs the embedded model, whose sampling it sets.
"""

import ast
import dataclasses
import operator
import sys
from fractions import Fraction
from pathlib import Path

import recurgent_providers as providers
from recurgent import RecurgentError
from recurgent.reasoning import solve
from recurgent.reasoning.modes.roles import Proposer

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Sampled(providers.Provider):
    small = True

    def __init__(self, sample=0):
        self.sample, self.requests, self.tokens = sample, 0, 0

    def complete(self, request):
        self.requests += 1
        request = dataclasses.replace(request, sample=request.sample + self.sample)
        reply = providers.load("local", None, None).complete(request)
        self.tokens += reply.output_tokens
        return reply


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


def lone_try(problem, check, provider):
    try:
        return check(Proposer(provider=provider, model=MODEL).step(problem, [], []).answer)
    except (RecurgentError, ValueError, SyntaxError, ZeroDivisionError):
        return False


def main(path):
    puzzles = [[*map(int, line.split())] for line in Path(path).read_text().splitlines() if line]
    solved = {"tree": 0, "single": 0, "tries": 0}
    for numbers in puzzles:
        problem = (
            f"Write an arithmetic expression that equals 24, using {', '.join(map(str, numbers))} "
            "exactly once each, with + - * / and brackets. The answer is the expression."
        )
        check, tree, tries = checker(numbers), Sampled(), []
        try:
            solution = solve(problem, "tree", check, provider=tree, model=MODEL)
            solved["tree"] += solution.verified
            print(solution.tree())
        except RecurgentError as error:
            print(error)
        while sum(each.requests for each in tries) < tree.requests:
            tries.append(Sampled(len(tries)))
            if lone_try(problem, check, tries[-1]):
                solved["single"] += len(tries) == 1
                solved["tries"] += 1
                break
        print(
            f"{numbers}: {tree.requests} requests and {tree.tokens} tokens by the tree, "
            f"{sum(each.tokens for each in tries)} tokens in {len(tries)} tries; so far {solved}",
            flush=True,
        )
    print(f"Of {len(puzzles)} puzzles: {solved}")


if __name__ == "__main__":
    main(sys.argv[1])
