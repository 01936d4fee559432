from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent.programs.shapes import FREE, WHOLE, Survey, shape_of
from recurgent.runtime.generation.samples.choosing import choose

ITEMS = st.lists(
    st.text("019aZé .,-(\0\ud800")
    | st.text(min_size=190, max_size=210)
    | st.none()
    | st.integers()
    | st.floats()
    | st.dictionaries(st.sampled_from("abc"), st.text("1a.") | st.none()),
    max_size=30,
)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("12.50", "1200.5"),
        ("1,200.50", "12,000,000.75"),
        ("Ann Lee", "MARY ann  Zoë"),
        ("3f9a1c", "b7e2d40a"),
        ("1/2/2024", "31/12/24"),
    ],
)
def test_other_letters_and_digits_make_no_other_shape(one, other):
    assert shape_of(one) == shape_of(other)


def test_what_changes_the_meaning_changes_the_shape():
    texts = ["12.50", "(12.50)", "-12.50", "1.204,77", "1,204", "12,50", "€12", "$12", "12 kg", ""]
    texts += ["2024-01-31", "31-01-2024", " 12.50", "Ann", "Ann Lee", "We met in the spring."]
    assert len({*map(shape_of, texts)}) == len(texts)
    assert shape_of(texts[-1]) == FREE


@given(ITEMS)
def test_a_survey_counts_what_one_would_count_item_by_item(items):
    counted = {shape: it.count for shape, it in Survey(items).columns.get(WHOLE, {}).items()}
    assert counted == Counter(map(shape_of, items))


@given(ITEMS, st.integers(1, 40))
def test_samples_are_few_and_real_and_cover_every_shape_that_there_is_room_for(items, count):
    chosen = choose(Survey(items), items, count)
    assert len(chosen) <= count
    assert all(items[each.position] is each.item for each in chosen)
    if count >= len(items):
        assert {shape_of(each.item) for each in chosen} == {*map(shape_of, items)}
