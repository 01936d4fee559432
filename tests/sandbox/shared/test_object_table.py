"""Two tables of numbered objects stay alike, whatever is done to the objects at one end."""

import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from recurgent.sandbox.shared.object_table import ObjectTable
from recurgent.sandbox.shared.objects import contents, survey
from recurgent.sandbox.shared.wire import Codec, WireError

values = st.recursive(
    st.integers(0, 3) | st.sets(st.integers(0, 3)) | st.binary(max_size=2).map(bytearray),
    lambda inner: (
        st.lists(inner, max_size=10)
        | st.tuples(inner)
        | st.dictionaries(st.sampled_from(["a", "$", 1]), inner)
    ),
    max_leaves=12,
)


def picture(root):
    objects = survey([root]).objects
    places = {key: place for place, key in enumerate(objects)}
    lists = [each for each in objects.values() if type(each) is list]
    return Codec().pack(root), [[places.get(id(part)) for part in contents(each)] for each in lists]


@given(values, st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), values), max_size=4))
def test_changes_and_aliases_arrive(value, edits):
    here, there = ObjectTable(Codec(), is_host=False), ObjectTable(Codec(), is_host=True)
    here.watch()
    root = [value]
    copy = there.unpack(json.loads(json.dumps(here.pack(root))))
    for place, other, new in edits:
        objects = [*survey([root]).objects.values()]
        lists = [each for each in objects if type(each) is list]
        target, alias = lists[place % len(lists)], objects[other % len(objects)]
        target[:1] = [new] if id(target) in survey([alias]).objects else [new, alias]
        with here.sending(here.changed()) as changes:
            there.apply(json.loads(json.dumps(changes)))
        assert picture(copy) == picture(root)


@given(st.sampled_from(["known", "new"]), values.map(Codec().pack), st.integers(-1, 1) | st.none())
def test_a_malformed_tree_is_a_wire_error(tag, payload, number):
    table = ObjectTable(Codec(), is_host=True)
    table.add_all([first := []])
    with contextlib.suppress(WireError):
        table.unpack({"$": tag, "v": payload, "number": number})
    assert table.objects[0] is first
