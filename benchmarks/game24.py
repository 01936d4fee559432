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
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import recurgent_providers as providers
from recurgent import RecurgentError
from recurgent.reasoning import solve
from recurgent.reasoning.modes.roles import Proposer
from recurgent_providers.embedded import Embedded

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
# Batches make better use of a processor than one reply at a time.
AT_ONCE = 6
EMBEDDED = Embedded(turns=AT_ONCE)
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
        reply = EMBEDDED.complete(request)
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
        proposer = Proposer(provider=provider, model=MODEL, request_timeout=3600)
        return check(proposer.step(problem, [], []).answer)
    except (RecurgentError, ValueError, SyntaxError, ZeroDivisionError):
        return False


def play(numbers):
    problem = (
        f"Write an arithmetic expression that equals 24, using {', '.join(map(str, numbers))} "
        "exactly once each, with + - * / and brackets. The answer is the expression."
    )
    check, tree, tries, tally = checker(numbers), Sampled(), [], Counter()
    try:
        solution = solve(problem, "tree", check, provider=tree, model=MODEL, request_timeout=3600)
        tally["tree"], drawn = solution.verified, solution.tree()
    except RecurgentError as error:
        tally["tree's errors"], drawn = 1, error
    while not tally["tries"] and sum(each.requests for each in tries) < tree.requests:
        tries.append(Sampled(len(tries)))
        tally["tries"] = lone_try(problem, check, tries[-1])
    tally["single"] = tally["tries"] and len(tries) == 1
    tally["tree's requests"], tally["tree's tokens"] = tree.requests, tree.tokens
    tally["tries' tokens"] = sum(each.tokens for each in tries)
    print(f"{drawn}\n{numbers}: {dict(tally)}", flush=True)
    return tally


def main(path):
    puzzles = [[*map(int, line.split())] for line in Path(path).read_text().splitlines() if line]
    Proposer(provider=Sampled(), model=MODEL).step("1 + 1?", [], [])  # It loads in one thread.
    total = Counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for tally in pool.map(play, puzzles):
            total.update(tally)
    print(f"Of {len(puzzles)} puzzles: {dict(total)}")


if __name__ == "__main__":
    main(sys.argv[1])
