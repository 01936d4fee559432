"""Modes that have programs written and run. The replies are scripted, and the sandbox is real."""

import json

import pytest

from judge_scripts import given, reply
from recurgent import Budget, BudgetExceededError
from recurgent.reasoning import solve
from recurgent.reasoning.modes.choice import MODES
from recurgent.testing import ScriptedProvider
from recurgent_providers import Provider, Reply

STEP = {"thought": "By eye.", "justification": "By eye.", "answer": "words", "finished": True}
IN_WORDS = {
    "route": reply(kind="other", mode="linear"),
    "step": reply(**STEP),
    "attempt": reply(**STEP),
    "branches": reply(proposals=[STEP]),
    "overturn": reply(assumptions=[{"assumption": "a", "instead": "b"}]),
    "promise": reply(score=7),
}


def returning(*expressions):
    """The program with the number n returns the nth expression."""

    def program(request):
        return reply(code=f"def solve():\n    return {expressions[given(request)['number'] - 1]}")

    return ScriptedProvider(IN_WORDS | {"program": program})


@pytest.mark.parametrize("mode", ["auto", *MODES])
def test_programs_that_agree_overrule_the_models_word_in_every_mode(mode):
    solution = solve("p", mode, provider=returning("6 * 3", "36 / 2", "sum([0.1] * 180)"))
    assert (solution.answer, solution.rests_on, solution.confidence) == ("18", "programs", 1)
    assert solution.basis.startswith("3 of 3 independent programs computed it.")
    assert "    return 6 * 3\n" in solution.tree()


def test_auto_spends_nothing_but_the_programs():
    assert solve("p", provider=returning(*["6 * 3"] * 3)).model_calls == 3


def test_a_split_vote_brings_more_programs_and_failures_have_no_vote():
    solution = solve("p", provider=returning("1 + 0", "1 + 1", "2 * 1", "1 / 0", "4 - 2", "0 + 1"))
    assert (solution.answer, solution.confidence, solution.model_calls) == ("2", 0.5, 6)
    assert "ZeroDivisionError" in solution.steps[3].objection


@pytest.mark.parametrize(
    "expressions", [[f"{n % 2} + 1" for n in range(6)], ["1 + 1", *["{}.get(1)"] * 5]]
)
def test_a_tie_or_a_lone_program_settles_nothing_and_the_answer_says_so(expressions):
    solution = solve("p", provider=returning(*expressions))
    assert (solution.answer, solution.rests_on) == ("words", "model")
    assert solution.basis.endswith("Programs were run, and did not agree.")


@pytest.mark.parametrize("expression", ["None", "'Sydney'", "42"])
def test_a_constant_is_no_computation_and_costs_one_request(expression):
    provider = returning(expression)
    assert solve("p", provider=provider).rests_on == "model"
    assert [each.method for each in provider.requests] == ["program", "route", "step", "promise"]


def test_a_check_is_preferred_to_the_vote():
    provider = returning("1 + 1", "1 + 1", "1 + 2")
    solution = solve("p", "tree", lambda answer: answer == "3", provider=provider)
    assert (solution.answer, solution.verified, solution.rests_on) == ("3", True, "check")


def test_eval_takes_exact_arithmetic_and_nothing_else():
    texts = ["1 / 0", "().__class__", "8 / (3 - 8 / 3)"]
    provider = returning(*(f"eval({text!r})" for text in texts))
    solution = solve("p", check=lambda answer: answer == "24", provider=provider)
    assert [step.answer for step in solution.steps] == ["nan", None, "24"]


@pytest.mark.parametrize(
    "expression",
    [
        "open(PATH).read()",
        "open(PATH, 'w').write('x')",
        "secret()",
        "ask('Which?')",
        "self.other()",
    ],
)
def test_programs_get_none_of_the_callers_grants(expression, tmp_path):
    (path := tmp_path / "granted.txt").write_text("kept")

    def secret() -> str:
        pytest.fail("The tool was called.")

    provider = returning(*[expression.replace("PATH", repr(str(path)))] * 6)
    solution = solve("p", provider=provider, read=[path], write=[path], tools=[secret])
    assert [bool(step.objection) for step in solution.steps] == [True] * 6 + [False]
    assert (path.read_text(), solution.model_calls) == ("kept", 9)


def test_what_a_program_prints_goes_nowhere(capfd):
    assert solve("p", provider=returning(*["print('my salary') or 2"] * 3)).answer == "2"
    assert "salary" not in "".join(capfd.readouterr())


def test_a_program_that_never_ends_is_stopped():
    provider = returning("max(0 for _ in iter(int, 1))", "1 + 1", "1 + 1")
    assert solve("p", provider=provider, timeout=1).answer == "2"


def test_frozen_code_has_no_program_written_and_the_budget_covers_them():
    assert solve("p", provider=returning(), frozen="code").rests_on == "model"
    with pytest.raises(BudgetExceededError):
        solve("p", provider=returning(*["1 + 1"] * 3), budget=Budget(model_calls=2))


class Small(Provider):
    """A scripted small model, which writes a batch of programs side by side."""

    small, draws_at_once = True, 8

    def __init__(self, *bodies):
        self.bodies = bodies

    def complete(self, request):
        return Reply(text=json.dumps(STEP))

    def draw(self, request, count):
        return [Reply(text=request.prefill + body) for body in self.bodies[:count]]


def test_a_small_model_writes_its_programs_first_and_in_one_request():
    rambling = "    return 1 + 1\n" + "    # Again and again.\n" * 99
    model = Small("    return 6 * 3\nprint(1)", rambling, "    return 9 + 9")
    solution = solve("p", "tree", provider=model, model="m")
    assert (solution.answer, solution.mode, solution.model_calls) == ("18", "tree", 1)
    assert solution.steps[1].answer is None


def test_a_small_model_is_not_asked_for_a_confidence():
    solution = solve("p", "linear", provider=Small(*["    return None"] * 3), model="m")
    assert (solution.answer, solution.confidence, solution.model_calls) == ("words", None, 2)
