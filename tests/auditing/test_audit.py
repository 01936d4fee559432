import itertools
from pathlib import Path

import pandas as pd
import pytest

import recurgent
from amounts import EUROPEAN, NAIVE, PLAIN, RIGHT, SIGNED, amounts, odd_places, value_of
from recurgent import ContractViolationError, FrozenError, UsageError
from recurgent.testing import ScriptedProvider

TEXTS = amounts(2000)


def files(folder="programs"):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def clerk(scripted):
    """`clerk(stored, *rivals)`"""

    def make(stored, *rivals, **settings):
        agent, provider = scripted(stored, *rivals, store="programs", **settings)
        agent.clean("12.50")
        provider.requests.clear()
        return agent, provider

    return make


def test_an_audit_marks_exactly_the_wrong_tenth_of_100_000_amounts(clerk):
    texts = amounts(100_000)
    agent, provider = clerk(NAIVE, SIGNED, EUROPEAN, RIGHT, PLAIN)
    before = files()
    report = recurgent.audit(agent.clean, texts)
    wrong = [at for at, text in enumerate(texts) if report.results[at] != value_of(text)]
    assert report.suspects == wrong == odd_places(texts)
    assert report.programs == 5 and files() == before
    assert {"(" in question.item for question in report.questions} == {True, False}
    for question in report.questions:
        assert (
            texts[question.index] == question.item and value_of(question.item) in question.answers
        )
    prompts = [request.user_prompt for request in provider.requests]
    assert len({*prompts}) == len(prompts) == 4 and not any("def clean" in it for it in prompts)


def test_the_first_question_settles_most(clerk):
    agent, _ = clerk(NAIVE, SIGNED, EUROPEAN)
    texts = ["1.5", "(1.5)", "1.000,5", "2.000,5", "3.000,5"]
    first, second = recurgent.audit(agent.clean, texts, programs=3).questions
    assert (first.index, first.answers, first.votes) == (2, [1.0005, 1000.5], [2, 1])
    assert second.item == "(1.5)"


def test_a_method_with_no_program_gets_the_one_that_most_agree_with(scripted):
    agent, provider = scripted(NAIVE, RIGHT, RIGHT)
    report = recurgent.audit(agent.clean, iter(TEXTS), programs=3)
    assert report.results == recurgent.map(agent.clean, TEXTS) == [*map(value_of, TEXTS)]
    assert (report.programs, len(provider.requests)) == (2, 3)


def test_programs_that_fail_the_checks_or_the_examples_drop_out(log_lines):
    replies = [
        NAIVE,
        "no code",
        "def clean(self, text): return 2.0",
        "def clean(self, text): return len(text)",
    ]

    @recurgent.function(provider=ScriptedProvider(replies, ["no", "no"]))
    def clean(text: str) -> float:
        """
        >>> clean("2")
        2.0
        """

    clean("1")
    report = recurgent.audit(clean, TEXTS, programs=4)
    assert (report.programs, report.suspects) == (1, [])
    assert "Fewer than two different programs were compared" in str(report)
    assert "means nothing" in report._repr_html_()
    assert (log_lines()[-1]["model_calls"], len(log_lines()[-1]["failed_attempts"])) == (3, 3)


def test_a_shape_that_no_example_backs_is_listed_even_if_all_programs_agree(clerk):
    agent, _ = clerk(NAIVE, EUROPEAN)
    recurgent.teach(agent.clean, ("1.50",), returns=1.5)
    report = recurgent.audit(agent.clean, ["2.50", "(3.50)", "(4.50)", "1.000,50"], programs=2)
    assert report.suspects == [3]
    assert [(each.index, each.answers) for each in report.unchecked] == [(1, [3.5])]
    assert str(report).endswith(
        "their shape:\n  index  item      answers (votes)\n      1  '(3.50)'  3.5 (2)"
    )


def test_a_changed_declaration_gets_its_program_in_the_same_file():
    def declared(docstring, *replies):
        def clean(*texts: str) -> float: ...

        clean.__doc__ = docstring
        return recurgent.function(
            provider=ScriptedProvider(replies), store=Path("programs").resolve()
        )(clean)

    declared("The amount.", PLAIN)("1")
    report = recurgent.audit(declared("The signed amount.", RIGHT, RIGHT), ["(2)", "3"], programs=2)
    assert report.results == [-2, 3]
    assert [file.name for file in Path("programs").rglob("*.py")] == ["clean.py"]


def test_copies_of_one_program_are_not_different_programs(clerk):
    agent, _ = clerk(NAIVE, NAIVE + "  # again", NAIVE)
    assert "Fewer than two" in str(recurgent.audit(agent.clean, TEXTS, programs=3))


def test_when_no_program_passes_that_is_the_error(scripted):
    agent, _ = scripted({"clean": PLAIN})
    recurgent.teach(agent.clean, ("1",), returns=5)
    with pytest.raises(ContractViolationError, match="expected 5"):
        recurgent.audit(agent.clean, TEXTS)


def test_failures_are_none_and_suspect_and_a_missing_cell_is_neither():
    provider = ScriptedProvider(
        PLAIN, "def clean(self, text): return float(text) if text != '3' else 'x'"
    )

    @recurgent.function(provider=provider)
    def clean(text: str) -> float:
        """The amount."""

    clean("1")
    report = recurgent.audit(clean, pd.Series(["1", None, "junk", "3", 4], index=[*"abcde"]), 2)
    assert (report.results, report.suspects) == ([1, None, None, 3, None], [2, 3, 4])
    assert (report.questions[0].index, report.questions[0].failures) == (3, 1)


def test_a_program_that_hangs_or_is_denied_fails_only_those_items(clerk):
    hangs = "def clean(self, text):\n    while text == '2': pass\n    return float(text)"
    reads = "def clean(self, text): return float(open('x').read() if text == '4' else text)"
    agent, _ = clerk(PLAIN, hangs, reads, timeout=1)
    assert recurgent.audit(agent.clean, [*"12345"], programs=3).suspects == [1, 3]


def test_a_program_that_is_denied_on_many_items_still_answers_the_others(clerk):
    agent, _ = clerk(PLAIN, "def clean(self, text): return open(text) if text == '4' else 1.0")
    assert recurgent.audit(agent.clean, [*"444444441"], programs=2).suspects == [*range(8)]


def test_the_state_the_items_and_the_store_stay_as_they_were(scripted):
    code = "def add(self, row):\n    self.seen.append(row.pop('n'))\n    return {}"
    rivals = [code.format("sum(self.seen)"), code.format("self.helper(self.seen)")]
    agent, provider = scripted(code.format("len(self.seen)"), rivals, store="programs", samples=8)
    provider.small = True
    agent.remember(seen=[]).add({"n": 1})
    rows, before = [{"n": 1}, {"n": 5}], files()
    report = recurgent.audit(agent.add, rows, programs=3)
    assert (report.results, report.questions[0].failures) == ([2, 3], 1)
    assert (agent.seen, rows, files()) == ([1], [{"n": 1}, {"n": 5}], before)
    assert recurgent.usage(agent).model_calls == 3


@pytest.mark.parametrize("effect", ["open('out/x', 'a').write(text)", "send(text)"])
@pytest.mark.parametrize("is_stored", [True, False])
def test_a_method_with_effects_is_a_usage_error_and_nothing_happens(scripted, effect, is_stored):
    sent = []

    def send(text):
        sent.append(text)

    code = (
        f"def clean(self, text):\n    try:\n        {effect}\n    except Exception:\n        pass"
    )
    agent, _ = scripted({"clean": code}, write=["out"], tools=[send])
    if is_stored:
        agent.clean("a")
    before = files("out"), [*sent]
    with pytest.raises(UsageError, match="with effects cannot be audited"):
        recurgent.audit(agent.clean, ["b", "c"])
    assert (files("out"), sent) == before


def test_a_rival_with_effects_drops_out(clerk):
    agent, _ = clerk(
        PLAIN, "def clean(self, text): return open('out/x', 'w').write(text)", write="out"
    )
    assert recurgent.audit(agent.clean, ["1"], programs=2).programs == 1 and not files("out")


def test_what_cannot_be_audited_says_why(clerk, scripted):
    @recurgent.judge
    def mood(text: str) -> str:
        """The mood."""

    agent, provider = clerk(PLAIN)
    changing, _ = scripted({"mark": "def mark(self, row): row['seen'] = True"})
    for cause, *arguments in [
        ("is a judge", mood, ["a"]),
        ("takes a method", len, ["a"]),
        ("iterable of items, not str", agent.clean, "12.50"),
        ("from 1 to 50", agent.clean, ["1"], 0),
        ("up to 5,000,000 items", agent.clean, itertools.repeat(1)),
        ("in place", changing.mark, [{}]),
    ]:
        with pytest.raises(UsageError, match=cause):
            recurgent.audit(*arguments)
    with pytest.raises(FrozenError, match="no programs can be written"):
        recurgent.audit(scripted(frozen="code")[0].clean, ["1"])
    assert recurgent.audit(agent.clean, []).results == [] and not provider.requests


def test_a_report_prints_as_a_table_whose_text_stays_text(scripted):
    agent, _ = scripted("def tag(self, x): return str(x)", "def tag(self, x): return str(x)[:3]")
    items = ["abc", "<script>\x1b[2J", {"password": "correct-horse"}]
    report = recurgent.audit(agent.tag, items, programs=2)
    assert str(report).splitlines()[:4] == [
        "helper.tag: 2 of 3 results are in doubt, with 2 different programs compared.",
        "Check these first:",
        "  index  item                        answers (votes)",
        r"      1  '<script>\x1b[2J'           '<script>\x1b[2J' (1)   '<sc' (1)",
    ]
    page = report._repr_html_()
    assert "<table>" in page and "&lt;script&gt;" in page and "<script>" not in page
    assert "horse" not in page + repr(report)


def test_a_list_of_mostly_none_is_audited_by_its_other_items():
    @recurgent.function(
        provider=ScriptedProvider({"size": "def size(self, text): return len(text)"})
    )
    def size(text: str) -> int:
        """Its length."""

    report = recurgent.audit(size, [None, None, "tea"], programs=2)
    assert (report.results, report.suspects) == ([None, None, 3], [0, 1])
