"""Tags in queries, filters on front matter, and parts of a note."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recurgent import tools
from recurgent.memory import notes


def titles(query="", **options):
    page = notes.search_notes(query, **options)
    assert page.total == len(page.results)
    return " ".join(sorted(found.title for found in page.results))


@pytest.fixture
def tagged(save):
    for name, tags, text in [
        ("A", "[]", "kiln"),
        ("B", "[Urgent]", "rent"),
        ("C", "[urgent, studio]", "kiln glaze"),
        ("D", "[studio]", "glaze"),
    ]:
        save(f"{name}.md", f"---\ntags: {tags}\n---\n- [fact] {text}\n")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("kiln OR tag:urgent", "A B C"),
        ("tag:#URGENT OR kiln", "A B C"),
        ("kiln tag:urgent", "C"),
        ("kiln -tag:urgent", "A"),
        ("tag:urgent NOT kiln", "B"),
        ("kiln OR NOT tag:urgent", "A C D"),
        ("(kiln OR tag:urgent) AND glaze", "C"),
        ("(kiln AND tag:urgent) OR (glaze NOT tag:urgent)", "C D"),
        ("rent OR tag:urgent,studio", "B C"),
        ("tag:studio NOT (kiln OR tag:urgent)", "D"),
        ("kiln AND glaze tag:studio", "C"),
        ("(kiln OR rent) tag:urgent", "B C"),
        ('"kiln glaze" OR tag:nothing', "C"),
        ("which glaze suits the kiln AND tag:studio", "C D"),
    ],
)
def test_tags_are_operands(tagged, query, found):
    assert titles(query) == titles(query, entity_types=["observation"]) == found


def test_what_only_a_tag_finds_comes_last_and_pages_join_up(tagged):
    pages = [notes.search_notes("kiln OR tag:urgent", page=n, page_size=1) for n in (1, 2, 3)]
    assert [(it.results[0].title, it.has_more) for it in pages] == [
        *(("A", True), ("C", True), ("B", False))
    ]


PIECES = ["AND", "OR", "NOT", "(", ")", '"', "tag:", "tag:,", "tag:urgent", "kiln", "the", "*"]


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_no_query_with_tags_is_an_error(tagged, pieces):
    titles(" ".join(pieces))


def test_deep_and_long_queries_with_tags(tagged):
    assert titles("tag:urgent OR " + "(x OR y NOT tag:z NOT " * 25 + "x") == "B C"
    assert titles("tag:urgent kiln OR " + "x " * 2000) == "C"


@pytest.mark.parametrize(
    "filters",
    [
        {"status": "in progress"},
        {"STATUS": {"$in": ["IN PROGRESS"]}},
        {"größe.stadt": "MÜNCHEN"},
        {"author": "mara lind"},
        {"author": "[[Mara Lind]]"},
        {"owner": {"$gte": "n"}},
    ],
    ids=str,
)
def test_filters_ignore_case(save, filters):
    front = 'Status: In Progress\nGröße: {Stadt: München}\nauthor: "[[Mara Lind]]"\nowner: Zoe'
    save("A.md", f"---\n{front}\n---\n")
    save("B.md", "---\nstatus: done\nowner: al\n---\n")
    assert titles(metadata_filters=filters) == titles(status="in PROGRESS") == "A"


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ({"from": 2, "lines": 1}, "two\n"),
        ({"from": 2}, "two\nthree"),
        ({"lines": 2}, "one\ntwo\n"),
        ({"from": 9}, "(The note ends at line 3.)"),
    ],
)
def test_memory_get_gives_the_lines_asked_for(save, part, text):
    save("Log.md", "---\ntype: log\n---\none\r\ntwo\r\nthree")
    assert tools.call("memory_get", {"path": "Log", **part})["text"] == f"# Log\n\n{text}"


def test_a_number_that_json_cannot_hold_matches_nothing(save):
    save("A.md", "---\ncone: 6\n---\n")
    assert titles(metadata_filters={"cone": {"$in": [float("nan"), float("inf"), 6]}}) == "A"
