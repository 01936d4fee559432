import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from amounts import EUROPEAN, NAIVE, PLAIN, RIGHT, SIGNED, amounts, value_of
from fake_services import FakeModels
from recurgent import ContractViolationError, RecurgentError, Refused, UsageError
from recurgent.cli.app import app

TEXTS = amounts(500)
VALUES = [*map(value_of, TEXTS)]
MODULE = '''
import recurgent

@recurgent.function(store="programs")
def clean(text: str) -> float:
    """The amount."""
'''


class Oracle(list):
    def __call__(self, question):
        self.append(question.item)
        if question.item == "junk":
            raise Refused("That is no amount.")
        return value_of(question.item)


def taught():
    return "".join(file.read_text() for file in Path("programs").rglob("*.examples/*"))


@pytest.fixture
def clerk(scripted):
    """Makes agents whose stored program has given, and recorded, wrong results."""
    recurgent.map(scripted(NAIVE, store="programs")[0].clean, TEXTS)
    return lambda *replies, **settings: scripted(*replies, store="programs", **settings)


def test_two_answers_find_the_right_program_which_is_stored(clerk):
    (agent, provider), asked = clerk(SIGNED, EUROPEAN, RIGHT, RIGHT.replace("text", "t")), Oracle()
    report = recurgent.review(agent.clean, TEXTS, asked)
    assert (len(asked), len(provider.requests)) == (2, 4)
    assert (report.results, report.suspects, report.programs) == (VALUES, [], 2)
    assert all(repr(item) in taught() for item in asked)
    assert recurgent.map(clerk(frozen=True)[0].clean, TEXTS) == VALUES


def test_the_last_program_left_is_asked_about_where_it_had_rivals(clerk):
    (agent, provider), asked = clerk(SIGNED, EUROPEAN, "no code", RIGHT), Oracle()
    assert recurgent.review(agent.clean, TEXTS, asked, programs=3).results == VALUES
    assert len(asked) == 2 and len(provider.requests) == 4
    assert all(
        f"obj.clean({it!r}) must return" in provider.requests[-1].user_prompt for it in asked
    )


def test_no_more_questions_are_put_than_allowed_and_the_doubt_is_reported(clerk):
    (agent, _), asked = clerk(SIGNED, EUROPEAN, RIGHT), Oracle()
    report = recurgent.review(agent.clean, TEXTS, asked, questions=1, programs=4)
    assert len(asked) == 1 and report.suspects and report.questions
    assert report.results == recurgent.map(agent.clean, TEXTS)


def test_nothing_is_asked_where_all_agree(clerk):
    (agent, _), asked = clerk(NAIVE.replace("text", "t")), Oracle()
    assert "no result of 500 is in doubt" in str(recurgent.review(agent.clean, TEXTS, asked, 5, 2))
    assert not asked and not [*Path("programs").rglob("*.old")]


def test_when_no_program_fits_the_answers_are_kept(clerk):
    (agent, provider), asked = clerk({"clean": PLAIN}), Oracle()
    with pytest.raises(ContractViolationError, match="The answers are kept"):
        recurgent.review(agent.clean, TEXTS, asked, programs=3)
    assert len(provider.requests) == 2 + 3 and repr(asked[0]) in taught()
    assert recurgent.map(clerk(RIGHT)[0].clean, TEXTS) == VALUES


def test_an_item_without_an_answer_is_passed_over_and_stays_suspect(clerk):
    (agent, _), asked = clerk(RIGHT), Oracle()
    report = recurgent.review(agent.clean, [*TEXTS, "junk", "junk"], asked, programs=2)
    assert asked.count("junk") == 1 and report.suspects == [500, 501]
    assert report.results == [*VALUES, None, None]


def test_a_vote_does_not_replace_an_approved_program_and_an_answer_has_it_wait(clerk):
    approve = ["programs", "approve", "helper", "clean", "--store", "programs"]
    assert CliRunner().invoke(app, approve).exit_code == 0
    agent, _ = clerk({"clean": RIGHT})
    assert recurgent.review(agent.clean, TEXTS, Oracle(), questions=0).results != VALUES
    with pytest.raises(RecurgentError, match="waits for approval"):
        recurgent.review(agent.clean, TEXTS, Oracle())
    assert CliRunner().invoke(app, approve).exit_code == 0
    assert recurgent.map(agent.clean, TEXTS) == VALUES


@pytest.mark.parametrize("given", [{"answer": 5}, {"questions": -1}, {"programs": 51}])
def test_a_bad_argument_costs_no_request(clerk, given):
    with pytest.raises(UsageError, match=f"`{min(given)}`"):
        recurgent.review(clerk()[0].clean, TEXTS, **given)


def test_without_a_function_the_person_is_asked(clerk, monkeypatch, capsys):
    typed = iter("ba")
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    assert recurgent.review(clerk(RIGHT)[0].clean, ["1", "(2.50)"], programs=2).results == [1, -2.5]
    assert "Item 1: '(2.50)'\n  a) 2.5  (1 program)\n  b) -2.5" in capsys.readouterr().out


def test_a_person_is_also_shown_each_shape_on_which_all_programs_share_a_mistake(
    clerk, monkeypatch
):
    typed = iter(["a", "-2.5"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    agent, _ = clerk(NAIVE.replace("text", "t"), RIGHT)
    report = recurgent.review(agent.clean, ["1.5", "3.5", "(2.50)"], programs=2)
    assert (report.results, report.unchecked) == ([1.5, 3.5, -2.5], [])


def run_review(typed, *replies, arguments=("cleaning:clean", "sales.csv", "--column", "amount")):
    Path("cleaning.py").write_text(MODULE)
    with FakeModels() as server, pytest.MonkeyPatch.context() as patch:
        server.script(*replies)
        patch.setenv("RECURGENT_BASE_URL", server.url)
        patch.setenv("RECURGENT_MODEL", "scripted")
        patch.setenv("RECURGENT_CONCURRENCY", "1")  # The script is in order.
        command = [sys.executable, "-m", "recurgent", "review", *arguments, "--programs", "3"]
        return subprocess.run(command, input=typed, capture_output=True, text=True)


def test_the_command_takes_a_choice_or_a_typed_value_and_teaches_it():
    rows = "Café;\n\nId;Amount\n1;12.50\n2;(3.25)\n3;\n4;(4.00)\n5;1.204,77\n"
    Path("sales.csv").write_text(rows, "cp1252")
    done = run_review("b\nmuch\n1204.77\n", NAIVE, SIGNED, PLAIN, RIGHT)
    assert done.returncode == 0, done.stderr
    assert "Line 5: '(3.25)'\n  a) 3.25  (1 program)\n  b) -3.25  (1 program)" in done.stdout
    assert "Line 8: '1.204,77'" in done.stdout and "could never return that" in done.stdout
    assert "cleaning.clean, after 2 answers" in done.stdout
    assert "-3.25" in taught() and "1204.77" in taught()


@pytest.mark.parametrize("typed", ["", "q\n", "\n\n"])
def test_the_command_can_be_left_and_names_the_lines_in_doubt(typed):
    Path("sales.csv").write_text("amount\n1\n(2)\n")
    arguments = ["clerk", "sales.csv", "--column", "amount", "--method", "clean"]
    done = run_review(typed, NAIVE, SIGNED, RIGHT, arguments=arguments)
    assert done.returncode == 0 and done.stdout.endswith("Lines in doubt: 3\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b\n1,2\n", "It has 'a', 'b'"), ("amount\n", "is empty"), (None, "No such")],
)
def test_the_command_names_what_is_wrong_with_the_file(text, cause):
    if text:
        Path("sales.csv").write_text(text)
    done = run_review("")
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
