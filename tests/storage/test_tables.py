import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent.storage.tables import column_in, table_in

CELL = st.text('a1 ,;\t|"\n.').map(lambda text: f"x{text}")


@given(
    rows=st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Amount\n", "Sales, by month\n\n", "sep=;\n"]),
)
def test_a_column_comes_back_as_it_was_written(rows, separator, title):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("Id", " AMOUNT", "Note"), (), *rows])
    assert [cell for _, cell in column_in(title + text.getvalue(), "amount")] == [
        r[1] for r in rows
    ]


@given(st.text('a1 ,;"\n\r\0'))
def test_any_text_is_a_table_or_is_not(text):
    table = table_in(text)
    assert table is None or table.header[1]
    try:
        cells = column_in(text, "a")
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert all(line > 1 for line, _ in cells)


def test_a_lone_column_may_hold_commas_without_quotes():
    assert column_in("amount\n1.204,77\n\n3\n", "amount") == [(2, "1.204,77"), (4, "3")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,price\n1,2\n", "no column 'amount'. It has 'id', 'price'"),
        ("id,amount\n1,2\n2,1,200.50\n", "line 3 has more cells than the header"),
        ("amount,Amount\n1,2\n", "line 1 has two columns named"),
    ],
)
def test_an_ambiguous_file_is_named_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        column_in(text, "amount")
