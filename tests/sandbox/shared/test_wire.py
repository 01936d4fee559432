import contextlib
import datetime as dt
import json
import socket
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recurgent.sandbox.shared.channel import FRAME_LIMIT, ChannelClosed, SocketChannel
from recurgent.sandbox.shared.wire import Codec, WireError

zones = st.sampled_from(
    [None, dt.UTC, dt.timezone(dt.timedelta(hours=-3), "BRT"), ZoneInfo("Europe/Paris")]
)
texts = st.text(max_size=5) | st.sampled_from(["$", "v", "\ud800", "\ud83d\ude00", "\0"])
hashables = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-9, 9).map(lambda n: n * 10**5000),
    st.floats(),
    st.complex_numbers(),
    texts,
    st.binary(max_size=5),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.uuids(),
    st.dates(),
    st.datetimes(timezones=zones),
    st.times(timezones=zones),
    st.timedeltas(),
    st.builds(range, st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([1, -2])),
    st.sampled_from([Path("a/b.txt"), Path("/")]),
)
keys = hashables | st.tuples(hashables, hashables)


def containers(items):
    lists, pairs = st.lists(items, max_size=4), st.dictionaries(keys, items, max_size=3)
    return st.one_of(
        lists,
        lists.map(tuple),
        lists.map(lambda found: deque(found, 5)),
        pairs,
        pairs.map(OrderedDict),
        pairs.map(lambda found: defaultdict(list, found)),
        st.dictionaries(texts, items, max_size=3),
        st.builds(SimpleNamespace, a=items),
    )


values = st.recursive(
    st.one_of(
        hashables,
        st.sets(keys, max_size=3),
        st.frozensets(keys, max_size=3),
        st.lists(texts).map(Counter),
        st.binary().map(bytearray),
    ),
    containers,
    max_leaves=8,
)


def exactly(value):
    """A form in which 1, 1.0 and True differ, and NaN equals itself."""
    if isinstance(value, dict):
        inside = [getattr(value, "default_factory", None), *map(exactly, value.items())]
    elif isinstance(value, set | frozenset):
        inside = sorted(repr(exactly(item)) for item in value)
    elif isinstance(value, list | tuple | deque):
        inside = [getattr(value, "maxlen", None), *map(exactly, value)]
    elif isinstance(value, SimpleNamespace):
        inside = exactly(vars(value))
    else:
        inside = hex(value) if type(value) is int else repr(value)
    return type(value), inside


def received(send):
    """The message that arrives when `send` is given the other end of a connection."""
    ours, theirs = socket.socketpair()

    def send_and_close():
        with theirs, contextlib.suppress(OSError):
            send(theirs)

    sender = threading.Thread(target=send_and_close)
    sender.start()
    try:
        with ours:
            return SocketChannel(ours).receive()
    finally:
        sender.join()


def frame(body):
    return len(body).to_bytes(4) + body


@settings(max_examples=200)
@given(values)
@example([1] * 9 + [10**5000])
@example([1] * 9 + [True, 1.0])
@example({None, 10**5000})
@example({"$": "int", "v": "ff"})
@example("x" * 500_000)
def test_values_keep_their_exact_types_through_a_frame(value):
    sent = Codec().pack(value)
    tree = received(lambda end: SocketChannel(end).send(sent))
    assert exactly(Codec().unpack(tree)) == exactly(value)


TAGS = """int path enum record type agent tuple set frozenset dict ordereddict counter defaultdict
deque namespace bytes bytearray range complex decimal fraction uuid date datetime time timedelta
timezone zoneinfo unknown"""
WORDS = "class generic union literal record enum flagenum tuple dict list int x _x mro ... 1"
trees = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["$", "v", "x"]), inner)
        | st.fixed_dictionaries({"$": st.sampled_from(TAGS.split()), "v": inner})
    ),
    max_leaves=10,
)


@settings(max_examples=200)
@given(st.sampled_from(TAGS.split()), trees)
def test_any_tree_gives_a_value_that_can_travel_or_a_wire_error(tag, payload):
    codec = Codec()
    try:
        value = codec.unpack({"$": tag, "v": payload})
    except WireError as error:
        assert str(error)
    else:
        assert json.dumps(codec.pack(value))


@pytest.mark.parametrize(
    ("tag", "payload"),
    [
        ("pickle", "gA=="),
        ("int", "zz"),
        ("set", [[1]]),
        ("range", [0, 10**12, 1]),
        ("fraction", [{"$": "int", "v": "f" * 60_000}, 3]),
        ("zoneinfo", "../zone"),
        ("agent", [0, "helper"]),
        ("enum", ["int", 1]),
        ("record", ["Point", "record", {"__class__": 1}]),
        ("record", ["Point", "record", {"x=print(1)": 1}]),
        ("record", ["Point", "record", {f"x{n}": 1 for n in range(3000)}]),
    ],
)
def test_a_malformed_tree_is_a_wire_error(tag, payload):
    with pytest.raises(WireError):
        Codec().unpack({"$": tag, "v": payload})


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(WireError, match="contains itself"):
        Codec().pack(loop)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"", id="nothing"),
        pytest.param(b"\0\0", id="half a header"),
        pytest.param(frame(b"[1, 2]")[:-1], id="half a body"),
        pytest.param(frame(b""), id="empty"),
        pytest.param(frame(b"\xff"), id="not UTF-8"),
        pytest.param(frame(b"[1,"), id="not JSON"),
        pytest.param(frame(b"[" * 200_000), id="too deep"),
        pytest.param(frame(b"9" * 100_000), id="too many digits"),
        pytest.param((FRAME_LIMIT + 1).to_bytes(4) + b"1", id="too long"),
    ],
)
def test_a_malformed_frame_closes_the_channel(data):
    with pytest.raises(ChannelClosed):
        received(lambda end: end.sendall(data))


def test_frames_that_arrive_together_are_read_one_by_one():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(frame(b"[1]") + frame(b'"two"'))
        channel = SocketChannel(ours)
        assert [channel.receive(), channel.receive()] == [[1], "two"]


def test_the_deadline_is_looked_at_between_the_parts_of_a_frame():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(frame(b"1" * 2000)[:1000])
        channel = SocketChannel(ours)
        channel.waiting = lambda: 1 / 0
        with pytest.raises(ZeroDivisionError):
            channel.receive()
