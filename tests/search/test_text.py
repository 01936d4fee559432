import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent.errors import UsageError
from recurgent.search import QUERY_LIMIT, Among, TextIndex, excerpt
from recurgent.storage.database import MEMORY, Database

INDEX = TextIndex("text", title=5, body=1)
PUMP = "The pump-7 valve doesn't seal. Flow in L/min, see v2.4, status: open, C++ driver."


def holding(*bodies):
    database = Database(MEMORY, [INDEX.schema])
    with database.writing() as connection:
        for id, body in enumerate(bodies):
            INDEX.put(connection, id, body=body)
    return database


def ids(database, query, **options):
    return [hit.id for hit in INDEX.search(database, query, 10, **options)]


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize(
    ("body", "query"),
    [
        *((PUMP, query) for query in ("pump-7 AND valve", "doesn't", "L/min", "v2.4", "C++")),
        *((PUMP, query) for query in ("status: open", 'valve "seal', "(valve", "valve OR")),
        *((PUMP, query) for query in ("the", "valves", "valve's", "driv", "dr*", "doesn\u2019t")),
        ("明天下午检查仓库温度记录", "仓库"),
        ("明天下午检查仓库温度记录", "温度记录"),
        ("明天下午检查仓库温度记录", "仓库的温度是多少"),
        ("倉庫のおんどを確認する", "おんど"),
        ("창고에서 온도를 확인", "온도"),
        ("用Python写", "python"),
        ("Cafe\u0301 Straße", "CAFÉ AND strasse"),
        ("\uff2b\uff29\uff2c\uff2e \ufb01re", "kiln AND fire"),
        ("Łódź", "lodz"),
        ("Ёлка", "елка"),
        ("यह किताब है", "किताब"),
        ("done🔥", "🔥"),
    ],
)
def test_queries_as_people_type_them(body, query, narrow):
    assert ids(holding("vitamin C, कि 库仓", body), query, narrow=narrow) == [1]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("red AND clay", {0}),
        ("glaze OR blue", {1, 2}),
        ("red NOT clay", {1}),
        ("NOT clay AND red", {1}),
        ("(red OR blue) AND clay", {0, 2}),
        ("clay AND NOT (red OR green)", {2}),
        ("clay AND (NOT red)", {2}),
        ("red AND (glaze OR NOT the)", {1}),
        ("clay NOT (NOT red)", {0}),
        ("blue OR NOT clay", {2}),
        ('"red clay"', {0}),
        ("“clay red”", set()),
        ('"red clay" glaze', {0}),
        ("what is the glaze", {1}),
        ("?!", set()),
    ],
)
def test_operators_and_phrases(query, found):
    assert set(ids(holding("the red clay", "red glaze", "blue clay"), query)) == found


PIECES = ["AND", "OR", "NOT", "NEAR", *"()\"*:^-+'“” \0\ud800\u0301", " ", " a ", "仓库", "'s"]
SOME = holding(PUMP, "a 仓库")


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)), st.sampled_from(["", " "]))
def test_no_query_is_a_syntax_error(pieces, gap):
    query = gap.join(pieces)
    found = ids(SOME, query, narrow=True, mode="text")
    assert len(found) == INDEX.count(SOME, query, narrow=True)
    assert excerpt(PUMP, query, 20) in PUMP


@pytest.mark.parametrize(
    "query",
    [
        "(" * 90 + "valve AND seal",
        "valve " + "OR x AND y NOT ( z " * 30,
        "valve " + " ".join(f"w{n}" for n in range(1500)),
        "valve OR " * 1000,
    ],
    ids=len,
)
def test_long_queries(query):
    assert ids(SOME, query, narrow=True) == [0]


def test_a_query_has_a_limit():
    with pytest.raises(UsageError, match="10,000"):
        ids(SOME, "a" * (QUERY_LIMIT + 1))


def test_narrow_asks_for_all_of_a_name_until_that_finds_nothing():
    database = holding("red clay", "red glaze")
    assert ids(database, "red clay") == [0, 1]
    assert ids(database, "red clay", narrow=True) == [0]
    assert ids(database, "clay kiln", narrow=True) == [0]


def test_weights_fields_and_restriction():
    database = holding("kiln log")
    with database.writing() as connection:
        INDEX.put(connection, 1, title="kiln", body="log")
    assert ids(database, "kiln") == [1, 0]
    assert ids(database, "kiln", field="title") == [1]
    assert ids(database, "kiln", among=Among("SELECT ?", [0])) == [0]


def test_changes_belong_to_the_callers_transaction():
    database = holding("old", "gone")
    with database.writing() as connection:
        INDEX.put(connection, 0, body="new")
        INDEX.remove(connection, 1)
    with pytest.raises(KeyError), database.writing() as connection:
        INDEX.put(connection, 0, body="never")
        raise KeyError
    assert [ids(database, word) for word in ("old", "gone", "never", "new")] == [[], [], [], [0]]


def test_an_old_document_that_dwells_on_a_common_word_is_found():
    filler = " clay" * 150
    database = holding("kiln " * 9 + filler, *["kiln" + filler] * 1100, "unrelated")
    assert ids(database, "kilns")[0] == 0
    assert INDEX.count(database, "kiln") == 1101


def test_an_excerpt_shows_the_match():
    text = "Nothing here.\n" * 50 + "word " * 200 + "the Café was firing " + "word " * 200
    assert "Café was firing" in excerpt(text, "cafe", 100)


def test_text_search_imports_nothing_heavy():
    code = "import sys, recurgent.search; print({'numpy', 'fastembed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
