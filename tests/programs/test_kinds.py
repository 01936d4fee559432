from hypothesis import given
from hypothesis import strategies as st

from recurgent.programs import kinds
from recurgent.sandbox.shared.wire import Codec

leaves = st.none() | st.booleans() | st.integers() | st.text("ab$.", max_size=2) | st.dates()
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.frozensets(leaves, max_size=3)
        | st.dictionaries(leaves, inner, max_size=3)
    ),
    max_leaves=10,
)


def kinds_of(*found, whole=False):
    return kinds.kinds_of({"0": [*map(Codec().pack, found)]}, {"a"}, whole)


@given(values, values)
def test_a_value_fits_what_was_confirmed_for_it_whatever_is_confirmed_later(value, other):
    known = kinds.merged(kinds_of(value, whole=True), kinds_of(other, whole=True))
    assert kinds.missing(kinds_of(value), known) == {}


@given(st.lists(values, max_size=4))
def test_a_batch_has_every_kind_that_its_items_have(batch):
    apart = kinds.merged(*(kinds_of(item) for item in batch))
    assert kinds.merged(kinds_of(*batch)) == apart


@given(values)
def test_kinds_hold_no_data(value):
    assert "private" not in str(kinds_of({"private key": [value, "private text"]}, whole=True))
