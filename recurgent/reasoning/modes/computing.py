"""Has independent programs written for a problem, and runs each without grants."""

from __future__ import annotations

import ast
import functools
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from recurgent_providers import Request

from ...errors import BudgetExceededError, ContractViolationError, ProviderError, RecurgentError
from ...programs import program
from ...runtime.agent import Agent
from ...runtime.call import Call
from ...runtime.generation import replies
from ...runtime.hosting import logged, side_by_side
from ...runtime.llm import models
from ...signatures.declaration import judge
from ...signatures.previews import cut
from ...tools import scripts

BATCH, MOST_PROGRAMS, TEMPERATURE = 3, 6, 0.6

_ANSWER_LIMIT, _MOST_WORDS = 10_000, 220
_OPERATIONS = (ast.BinOp, ast.Call, ast.Compare, ast.Subscript, ast.For, ast.While)

# The sandbox forbids `eval`, which a search over expressions needs, so it gets one for arithmetic
# alone. That is exact, and gives NaN for a division by zero so that the search goes on. What a
# program prints is dropped, since it may quote the problem and clients log standard error.
_EVAL = re.compile(r"(?<![\w.])eval(?=\()")
_SCRIPT = """import ast as _ast, fractions as _fractions, operator as _op
print = lambda *_values, **_options: None

def _arithmetic(text, *_scopes):
    signs = {{_ast.Add: _op.add, _ast.Sub: _op.sub, _ast.Mult: _op.mul, _ast.Div: _op.truediv}}
    signs |= {{_ast.FloorDiv: _op.floordiv, _ast.Mod: _op.mod, _ast.Pow: _op.pow}}

    def value(node):
        if isinstance(node, _ast.BinOp):
            return signs[type(node.op)](value(node.left), value(node.right))
        if isinstance(node, _ast.UnaryOp) and isinstance(node.op, _ast.USub):
            return -value(node.operand)
        return _fractions.Fraction(str(_ast.literal_eval(node)))

    try:
        return float(value(_ast.parse(text.strip(), mode="eval").body))
    except ZeroDivisionError:
        return float("nan")

{}

result = solve()"""


class Program(BaseModel):
    code: str


class Programmer(Agent):
    """Solves problems with short, correct Python programs."""

    @judge
    def program(self, problem: str, number: int) -> Program:
        """If calculation or a search can settle the whole problem from the facts that it gives,
        write a Python function `solve()` that returns the answer alone, in the form that the
        problem asks for. Have the code do the work: do not return a result that you worked out
        yourself. It has ten seconds and the standard library, and no files or network; `eval` takes
        plain arithmetic only. Others write programs too, and the answers are compared as text.
        Your `number` is from 1 to 6: the higher, the less obvious your method should be. If the
        problem needs knowledge, judgement or ideas, give an empty `code`.
        """
        raise NotImplementedError


class Run(NamedTuple):
    """A program, with its answer or the reason why it gave none."""

    code: str
    answer: str | None
    failure: str | None


def batches(leader: Agent, problem: str, is_checked: bool) -> Iterator[list[Run]]:
    """Programs with what they gave, for as long as the model takes the problem to be computable."""
    written = 0
    while written < MOST_PROGRAMS and not leader._internals.settings.frozen:
        try:
            codes = _write(leader, problem, written, is_checked)
        except (ProviderError, ContractViolationError):
            return  # The mode can still answer in words, and its next request reports an outage.
        computing = [*filter(_computes, codes)]
        # Under a check, one program is enough to be worth running. A vote needs a majority.
        if not computing or (not is_checked and 2 * len(computing) <= len(codes)):
            return
        written += len(codes)
        yield side_by_side(lambda code: _run(leader, code), computing)


def _write(leader: Agent, problem: str, written: int, is_checked: bool) -> list[str]:
    if models.is_small(leader._internals):
        programmer = leader.delegate(Programmer)
        return logged(programmer, "program", problem, lambda call: _draw(call, problem, is_checked))
    # The first request goes alone, so that a problem that needs no program costs only one.
    count = BATCH - written % BATCH if written else 1
    numbers = range(written + 1, written + count + 1)
    answers = side_by_side(lambda n: leader.delegate(Programmer).program(problem, n), numbers)
    return [each.code for each in answers]


def _draw(call: Call, problem: str, is_checked: bool) -> list[str]:
    """A small model writes a batch side by side, and follows examples better than instructions."""
    prompt = _small_prompt()["checked" if is_checked else "unchecked"]
    request = Request(
        model=call.internals.model,
        system=prompt["system"],
        examples=tuple((it["problem"], it["program"]) for it in prompt["examples"]),
        prompt=problem,
        prefill="def solve():\n",
        enough=lambda text: replies.function_end(text) is not None or _rambles(text),
        temperature=TEMPERATURE,
        seconds=call.internals.settings.request_timeout,
    )
    texts = models.draw(call, request, min(BATCH, models.draws_at_once(call.internals)))
    ended = (text[: replies.function_end(text)] for text in texts)
    return [f"{code}\n(It was cut off here.)" if _rambles(code) else code for code in ended]


def _rambles(code: str) -> bool:
    """The whole batch waits for its longest program, and one this long is repeating itself."""
    return len(code.split()) > _MOST_WORDS


@functools.cache
def _small_prompt() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _computes(code: str) -> bool:
    """Code that only returns a constant is the model's word, and must not pass for a result."""
    try:
        tree = program.parse(replies.code_in(code, "solve"))
    except RecurgentError:
        return True  # It was meant as a program, and running it will say what is wrong.
    return any(isinstance(node, _OPERATIONS) for node in ast.walk(tree))


def _run(leader: Agent, reply: str) -> Run:
    code = reply
    try:
        code = replies.code_in(reply, "solve").strip()
        value = scripts.run_without_grants(leader, _SCRIPT.format(_EVAL.sub("_arithmetic", code)))
        answer = "" if value is None else _as_text(value)
    except BudgetExceededError:
        raise
    except (RecurgentError, ValueError) as error:  # Python will not print a huge integer.
        return Run(code, None, cut(str(error), 300))
    if not 0 < len(answer) <= _ANSWER_LIMIT:
        return Run(code, None, f"It gave no answer of 1 to {_ANSWER_LIMIT:,} characters.")
    return Run(code, answer, None)


def _as_text(value: Any) -> str:
    """One spelling for each number, so that 18, 18.0 and 17.999999999999996 vote together."""
    if isinstance(value, float):
        value = value if value.is_integer() else float(f"{value:.12g}")
        return str(int(value) if value.is_integer() else value)
    return str(value).strip()
