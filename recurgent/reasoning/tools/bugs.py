"""`find-bugs`, in the `critique` group: a model claims bugs, and the sandbox tries their inputs."""

from __future__ import annotations

import ast
import json
import math
import textwrap
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...errors import BudgetExceededError, RecurgentError
from ...programs import program
from ...runtime.agent import Agent
from ...signatures.previews import cut
from ...tools import scripts, tool
from ..fields import Remark, Success
from ..judges import consult
from ..judges.bug_finder import BugFinder, Claim, Trial

Outcome = Literal["reproduced", "not_reproduced", "not_run"]

# A name or a module that is missing shows that the code is a fragment, and not that it is wrong.
_TRYING = """{code}

try:
{setup}
    result = ["gives", repr({call})]
except (NameError, ImportError):
    raise
except Exception as _error:
    result = ["raises", f"{{type(_error).__name__}}: {{_error}}"]"""


class Bug(BaseModel):
    line: int | None = Field(description="Null for a failed test that the model did not explain.")
    fault: str
    input: str
    expected: str = Field(description="What a model says that the input should give.")
    outcome: Outcome
    observed: str = Field(description="What the code did with the input, or why it was not run.")


class Bugs(Success):
    bugs: list[Bug]
    dismissed: list[Bug] = Field(description="Claimed, but the code gave the expected value.")
    summary: str
    recommendation: str | None = Field(description="Null if no bug was found.")


@tool(
    "find-bugs",
    read_only=True,
    judges=True,
    listed=False,
    example={"code": "def mean(xs):\n    return sum(xs) / (len(xs) - 1)"},
)
def find_bugs(
    code: Annotated[str, Field(pattern=r"\S", max_length=50_000), "The code to review."],
    purpose: Annotated[Remark, "What it is meant to do."] = "",
) -> Bugs:
    """Review code for bugs, each with its line and an input that shows it. For Python, the inputs
    are run in the sandbox, with no grants, and a claim that they do not bear out is dismissed.
    """
    numbered = "\n".join(f"{at} {line}" for at, line in enumerate(code.rstrip().split("\n"), 1))

    def work(finder: BugFinder) -> list[Bug]:
        trials = finder.trials(purpose, code).trials if _can_run(finder, code) else []
        tested = [_tried(finder, code, trial) for trial in trials]
        failed = [each for each in tested if each.outcome == "reproduced"]
        claims = finder.bugs(purpose, numbered, [*map(_evidence, failed)]).bugs
        found = [_tried(finder, code, claim) for claim in {it.call: it for it in claims}.values()]
        # A failed test stands by itself, unless a claim has been borne out that may explain it.
        return found if any(it.outcome == "reproduced" for it in found) else found + failed

    subject = {"purpose": purpose, "numbered_code": numbered}
    found = consult(BugFinder, "review", subject, work, BugFinder.bugs)
    bugs = [each for each in found if each.outcome != "not_reproduced"]
    told = " ".join(
        f"Line {it.line}: " * bool(it.line) + f"{it.fault} {_evidence(it)}" for it in bugs
    )
    return Bugs(
        bugs=bugs,
        dismissed=[each for each in found if each not in bugs],
        summary=told or "No bug was found, which does not show that there is none.",
        recommendation=f"Choose request_changes. {told}" if bugs else None,
    )


def _can_run(finder: Agent, code: str) -> bool:
    return _ran(finder, code, "None")[0] == "gives"


def _tried(finder: Agent, code: str, claim: Claim | Trial) -> Bug:
    verb, detail = _ran(finder, code, claim.call)
    outcome: Outcome = (
        "not_reproduced" if _agrees(verb, detail, claim.should_give) else "reproduced"
    )
    return Bug(
        line=claim.line if isinstance(claim, Claim) else None,
        fault=claim.fault if isinstance(claim, Claim) else "A test fails.",
        input=claim.call,
        expected=claim.should_give,
        outcome="not_run" if verb == "was not run:" else outcome,
        observed=cut(f"{verb} {detail}", 500),
    )


def _ran(finder: Agent, code: str, call: str) -> tuple[str, str]:
    """Whether the call "gives" or "raises" something, and what; or else why it was not run."""
    try:
        match program.parse(call.strip()).body:
            case [*steps, ast.Expr(expression)]:
                setup = textwrap.indent("\n".join(map(ast.unparse, steps)), "    ")
                script = _TRYING.format(code=code, setup=setup, call=ast.unparse(expression))
                verb, detail = scripts.run_without_grants(finder, script)
                return verb, detail
        return "was not run:", "it does not end in an expression."
    except BudgetExceededError:
        raise
    except RecurgentError as error:
        return "was not run:", str(error)


def _agrees(verb: str, detail: str, expected: str) -> bool:
    if verb == "raises":
        return detail.partition(":")[0] in expected
    actual, wanted = _value(detail), _value(expected)
    if isinstance(actual, float) and isinstance(wanted, int | float):
        return math.isclose(actual, wanted, rel_tol=1e-6)
    # A model may leave the quotes off a text, or write `true` as JSON does.
    spellings = str(actual), json.dumps(actual, default=str, skipkeys=True)
    return bool(actual == wanted) or expected.strip() in spellings


def _value(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text.strip())
    return text.strip()


def _evidence(bug: Bug) -> str:
    return f"`{bug.input}` should give {bug.expected}, and {bug.observed.rstrip('.')}."
