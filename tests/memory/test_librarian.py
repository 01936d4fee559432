import json
import threading

import pytest

import recurgent
from judge_scripts import given
from recurgent import Budget, BudgetExceededError, Librarian, UsageError
from recurgent.memory import notes
from recurgent.memory.librarian import NO_ANSWER, Passage
from recurgent.memory.notebook import Notebook
from recurgent.testing import ScriptedProvider

PAGES = {
    "kiln": "The kiln is electric.\nIt fires to **cone six**.",
    "glaze": "The glaze is celadon.",
    "rent": "Rent is due on the third.",
}
EVIDENCE = ["The glaze is celadon.", "It fires to cone six."]


class Pages:
    def __init__(self, pages=PAGES):
        self.pages, self.reads = pages, []

    def search(self, query, limit):
        return [Passage(reference=name, title=name.title()) for name in self.pages if name in query]

    def read(self, passage):
        self.reads.append(passage.reference)
        return self.pages[passage.reference]


def last_line(request):
    return given(request)["text"].splitlines()[-1].replace("*", "")


def librarian(source=None, quote=last_line, evidence=EVIDENCE, **settings):
    draft = json.dumps({"answer": "Cone six, in celadon.", "evidence": evidence})

    def extract(request):
        return json.dumps({"sentences": [quote(request) if callable(quote) else quote]})

    replies = {"searches": '["kiln", "glaze"]', "quote": extract, "compose": draft}
    provider = ScriptedProvider(replies)
    return Librarian(source=source or Pages(), provider=provider, **settings), provider


def test_an_answer_cites_what_was_read_and_each_passage_is_read_once():
    source = Pages()
    answer = librarian(source)[0].answer("How is the kiln fired?")
    assert answer.text == "Cone six, in celadon."
    assert [(each.reference, each.quote) for each in answer.citations] == [
        ("glaze", "The glaze is celadon."),
        ("kiln", "It fires to cone six."),
    ]
    assert sorted(source.reads) == ["glaze", "kiln"]


def test_researchers_work_side_by_side_in_one_logged_tree(log_lines):
    both = threading.Barrier(2, timeout=60)

    def quote(request):
        both.wait()
        return last_line(request)

    agent, _ = librarian(quote=quote)
    answer = agent.answer("How is it fired?")
    assert {line["trace_id"] for line in log_lines()} == {answer.trace_id}
    depths = {line["method"]: line["depth"] for line in log_lines()}
    assert depths == {"answer": 0, "searches": 1, "search": 1, "read": 2, "quote": 3, "compose": 1}
    assert recurgent.usage(agent).model_calls == 4


def test_one_budget_holds_for_all_of_them():
    agent, provider = librarian(budget=Budget(model_calls=2))
    with pytest.raises(BudgetExceededError):
        agent.answer("How is it fired?")
    assert len(provider.requests) <= 2


@pytest.mark.parametrize("quote", ["", "It fires to cone ten.", "...", "ires to con"])
def test_words_that_are_not_in_a_passage_are_no_evidence(quote):
    agent, provider = librarian(quote=quote)
    answer = agent.answer("How is it fired?")
    assert (answer.text, answer.citations) == (NO_ANSWER, [])
    assert "compose" not in [request.method for request in provider.requests]


@pytest.mark.parametrize("link", ["[the shop](https://example.com/a)", "[[Suppliers|the shop]]"])
def test_a_quotation_may_keep_a_links_target_or_leave_it_out(link):
    text = f"Ask {link} for a kiln."
    for said in (text, "Ask the shop for a kiln."):
        agent, _ = librarian(Pages({"kiln": text}), quote=said, evidence=[said])
        assert [each.quote for each in agent.answer("Who sells one?").citations] == [said]


@pytest.mark.parametrize("evidence", [[], [""], ["Rent is due on the third."]])
def test_an_answer_that_rests_on_nothing_is_withheld(evidence):
    assert librarian(evidence=evidence)[0].answer("How is it fired?").text == NO_ANSWER


@pytest.mark.parametrize("question", ["Which cone was reached?", "How hot did it get?"])
def test_a_long_passage_is_read_where_it_meets_the_question_or_a_search(question):
    text = "Swept the floor.\n" * 5000 + "The kiln reached cone six.\n" + "Swept again.\n" * 5000
    said = "The kiln reached cone six."
    agent, provider = librarian(Pages({"kiln": text}), quote=said, evidence=[said])
    assert agent.answer(question).citations
    assert max(len(request.user_prompt) for request in provider.requests) < 20_000


@pytest.mark.parametrize("question", ["", " ", None, "why " * 1000])
def test_a_bad_question_costs_no_request(question):
    agent, provider = librarian()
    with pytest.raises(UsageError, match="question"):
        agent.answer(question)
    assert not provider.requests


def test_a_sentence_on_the_same_subject_is_no_answer():
    said = "The glaze is celadon."
    draft = json.dumps({"answer": said, "evidence": [said], "is_answered": False})
    replies = {
        "searches": '["glaze"]',
        "quote": json.dumps({"sentences": [said]}),
        "compose": draft,
    }
    agent = Librarian(source=Pages(), provider=ScriptedProvider(replies))
    assert agent.answer("What does the glaze cost?").text == NO_ANSWER


@pytest.mark.parametrize(
    ("said", "cited"), [("The potter built it.", []), ("It is fired to cone six.", ["kiln"])]
)
def test_a_small_model_tells_only_what_was_quoted(said, cited):
    replies = {
        "searches": '["kiln", "glaze"]',
        "quote": lambda request: json.dumps({"sentences": [last_line(request)]}),
        "compose": json.dumps({"answer": said, "evidence": ["The glaze is celadon."]}),
    }
    provider = ScriptedProvider(replies)
    provider.small = True
    answer = Librarian(source=Pages(), provider=provider).answer("What of the kiln?")
    assert [citation.reference for citation in answer.citations] == cited
    assert answer.text == (said if cited else NO_ANSWER)


def test_a_note_that_matches_faintly_is_not_read():
    notes.write_note("Kiln", "The kiln fires on Fridays.")
    notes.write_note("Chores", "Sweep on Fridays. " + "Tidy the shelves. " * 50)
    assert len(notes.search_notes("kiln fires Fridays").results) == 2
    assert [it.title for it in Notebook.of(None).search("kiln fires Fridays", 3)] == ["Kiln"]
