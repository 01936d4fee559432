import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent.sandbox.shared import compact_json
from recurgent.sandbox.shared.channel import ChannelClosed
from recurgent.sandbox.shared.messages import Failure, Report, Request, from_worker

texts = st.text(st.characters(), max_size=5) | st.just("a\ud800")
atoms = st.none() | st.booleans() | st.integers() | texts
data = st.recursive(
    atoms | st.floats(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
)
numbers = st.none() | st.integers()
variables = st.none() | st.dictionaries(texts, atoms, max_size=2)
failures = st.builds(
    Failure, texts, texts, numbers, st.none() | texts, numbers, st.booleans(), variables=variables
)
lists = st.lists(atoms, max_size=3)
messages = st.one_of(
    st.builds(Report, lists, st.none() | failures, lists, texts, st.booleans()),
    st.builds(Request, st.integers(), st.booleans(), texts, lists),
)


def sent(message):
    return json.loads(compact_json.encoder(ensure_ascii=False)(message))


@given(data, st.booleans())
def test_the_encoder_writes_what_the_standard_one_does(value, ensure_ascii):
    expected = json.dumps(value, ensure_ascii=ensure_ascii, separators=(",", ":"))
    assert compact_json.encoder(ensure_ascii)(value) == expected


@given(messages)
def test_a_message_arrives_as_it_was_sent(message):
    received = from_worker(sent(message))
    assert (type(received), received) == (type(message), message)


@given(messages, st.integers(0, 5))
def test_a_message_with_a_field_missing_or_of_another_kind_closes_the_channel(message, place):
    fields, place = sent(message), place % len(message)
    for middle in ([], [{}], [1.5]):
        with pytest.raises(ChannelClosed):
            from_worker(fields[:place] + middle + fields[place + 1 :])


@given(data)
def test_anything_else_is_a_message_or_closes_the_channel(message):
    with contextlib.suppress(ChannelClosed):
        assert isinstance(from_worker(message), Report | Request)
