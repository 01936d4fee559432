"""The order of hits, in small indexes and in large ones, and the folding of marks."""

# ruff: noqa: RUF001

import functools
import random

import pytest

from recurgent.search import Among, TextIndex
from recurgent.storage.database import MEMORY, Database

INDEX = TextIndex("text", title=5, body=1)
FILLER = " ".join(f"errand{n}" for n in range(60))


def holding(documents):
    database = Database(MEMORY, [INDEX.schema])
    with database.writing() as connection:
        for id, (title, body) in enumerate(documents):
            INDEX.put(connection, id, title=title, body=body)
    return database


def ids(database, query, limit=10, **options):
    return [hit.id for hit in INDEX.search(database, query, limit, narrow=True, **options)]


@pytest.mark.parametrize(("poor", "others"), [(1, 0), (1, 2), (15, 15), (40, 0), (1600, 100)])
@pytest.mark.parametrize(
    "query",
    [
        "stoneware kiln cooling schedule glaze tomorrow",
        "What is the kiln's cooling schedule for stoneware glaze tomorrow?",
        "How is the kiln tomorrow?",
    ],
)
def test_a_question_finds_the_page_that_lacks_one_of_its_words(poor, others, query):
    database = crowded(poor, others)
    found = ids(database, query, limit=poor + 1)
    assert 0 in found and INDEX.count(database, query, narrow=True) == poor + 1
    assert found[0] == ids(database, query)[0] == 0 or query.startswith("How")


@functools.cache
def crowded(poor, others):
    best = "Kiln cooling schedule", "Cool the kiln slowly, so that stoneware keeps its glaze."
    diary = "Diary", f"stoneware kiln cooling schedule glaze tomorrow {FILLER}"
    return holding([best, *[diary] * poor, *[("Errands", FILLER)] * others])


@functools.cache
def varied(length):
    chance, words = random.Random(length), [f"w{n}" for n in range(60)]
    words[2:5] = "fire", "fired", "firing"
    weights = [1 / rank for rank in range(1, 61)]

    def text(most):
        return " ".join(chance.choices(words, weights, k=chance.randint(1, most)))

    return holding((text(3), text(length)) for _ in range(1800))


@pytest.mark.parametrize("length", [15, 120])
@pytest.mark.parametrize(
    "query", ["w0", "fires", "w9", "w0 w1", "w1 firing", "w0 w1 fire", "w0 w7 w20 w50", "w0 W0"]
)
def test_the_first_hits_are_those_of_scoring_every_match(length, query):
    database, some = varied(length), Among("SELECT id FROM text_meaning WHERE id % 3 = 0")
    for options in ({}, {"among": some}, {"field": "title"}):
        whole = ids(database, query, 10_000, **options)
        assert len(whole) == INDEX.count(database, query, narrow=True, **options)
        for limit in (1, 10):
            assert ids(database, query, limit, **options) == whole[:limit]


def test_the_oldest_of_a_crowd_is_first_if_it_dwells_on_both_words():
    crowd = [("Meeting", "notes and errands"), ("Notes", "meeting and errands")] * 900
    assert ids(holding([("Meeting notes", "and some errands"), *crowd]), "meeting notes")[0] == 0


@pytest.mark.parametrize(
    ("marked", "bare"),
    [
        ("שָׁלוֹם", "שלום"),
        ("בְּרֵאשִׁ֖ית", "בראשית"),
        ("\ufb2aלום", "שלום"),
        ("ייִדיש װאָרט", "יידיש ווארט"),
        ("مُحَمَّد", "محمد"),
        ("أَحْمَد", "احمد"),
        ("ٱلرَّحْمَٰنِ", "الرحمن"),
        ("كتـــاب", "كتاب"),
        ("کِتابی", "كتابي"),
        ("ܫܠܵܡܵܐ", "ܫܠܡܐ"),
        ("за́мок", "замок"),
    ],
)
def test_marks_that_writers_may_leave_out_are_ignored(marked, bare):
    database = holding([("", marked), ("", bare), ("", "other")])
    assert ids(database, f'"{bare}"') == ids(database, f'"{marked}"') == [0, 1]


@pytest.mark.parametrize("words", [("काम", "कम"), ("ข้าว", "ขาว"), ("かぎ", "かき"), ("ބަސް", "ބިސް")])
def test_marks_that_are_letters_tell_words_apart(words):
    database = holding([("", word) for word in words])
    assert [ids(database, f'"{word}"') for word in words] == [[0], [1]]


@pytest.mark.parametrize("is_written_first", [False, True])
def test_an_index_with_the_first_folding_rebuilds_itself(is_written_first):
    database = holding([("", "kiln")])
    with database.writing() as connection:
        for table in ("state", "tiers", "prominent"):
            connection.execute(f"DROP TABLE text_{table}")
        connection.execute("CREATE VIRTUAL TABLE text_prominent USING fts5(tier1, tier2)")
        connection.execute("UPDATE text SET body = 'ש\u05c1לום'")
        if is_written_first:
            INDEX.put(connection, 1, body="glaze")
    assert ids(database, "שלום") == [0]
