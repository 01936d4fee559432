"""Frames and arrays cross whole, and what a worker sends in their place is checked."""

import datetime as dt
import io
import json
import random
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
import pytz
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from recurgent import Agent, UsageError
from recurgent.sandbox.shared.data_trees import as_json
from recurgent.sandbox.shared.wire import Codec, WireError
from recurgent.testing import ScriptedProvider

DAYS = pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin", name="day")
COLUMNS = {
    "int": np.array([1, 2, 3], "int8"),
    "float": [1.5, np.nan, -0.0],
    "nullable": pd.array([1, None, 3], "Int64"),
    "flag": pd.array([True, None, False], "boolean"),
    "text": ["é", None, ""],
    "python text": pd.array(["a", None, "\0"], "string[python]"),
    "arrow": pd.array([[1], None, []], pd.ArrowDtype(pa.list_(pa.int32()))),
    "category": pd.Categorical(["b", None, "a"], ["b", "a", "unused"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "zoned": DAYS.array,
    "naive": pd.to_datetime(["2020-01-01", None, "2020-01-03"]).as_unit("ns"),
    "span": pd.to_timedelta([1, None, 3], "s"),
    "period": pd.period_range("2024Q1", periods=3, freq="Q"),
    "interval": pd.interval_range(0, 3),
    "sparse": pd.arrays.SparseArray([0, 0, 7]),
    "mixed": np.array([Decimal("1.10"), {"a": [1]}, pd.NA], object),
}
FRAME = pd.DataFrame(COLUMNS)
FRAME.attrs = {"source": "till", "on": dt.date(2024, 1, 1)}
POLARS = pl.DataFrame(
    {
        "n": [1, None],
        "text": ["a long text, which is no inline view", None],
        "enum": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a", "c"])),
        "category": pl.Series(["x", None], dtype=pl.Categorical),
        "zoned": pl.Series([dt.datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
        "nested": [{"a": [1]}, None],
        "money": [Decimal("1.10"), None],
    }
)
TABLE = pa.table(
    {"n": [1, None], "kind": pa.array(["a", "a"]).dictionary_encode()}, metadata={"k": "v"}
)
VALUES = [
    FRAME,
    FRAME.set_index(DAYS),
    FRAME.set_index(["category", "zoned"]),
    FRAME.iloc[::-2],
    FRAME.iloc[:0],
    pd.concat([FRAME] * 500),
    pd.DataFrame(),
    pd.DataFrame([[1, 2, 3, 4]], columns=["a", "a", 0, None]),
    pd.DataFrame(
        [[1, 2]], columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["x", None])
    ),
    pd.DataFrame(np.arange(600.0).reshape(2, 300)),
    pd.Series(["a", 1, None] * 500, dtype=object, name=("a", 1)),
    pd.Series([1, 2], pd.bdate_range("2024-01-05", periods=2)),
    *(FRAME[name] for name in FRAME),
    *(pd.Index(FRAME[name]) for name in FRAME if name != "sparse"),
    *(FRAME[name].array for name in FRAME),
    *(DAYS[0], pd.Timestamp(1), pd.Timedelta(1), pd.Period("2024-01"), pd.Interval(0, 1)),
    *(pd.NaT, pd.NA, np.int8(3), np.float32(0.1), np.True_, np.str_("a"), np.bytes_(b"a")),
    *(np.datetime64("2024-01"), np.complex64(1j), np.uint64(2**64 - 1), np.longdouble(1) / 3),
    np.arange(24).reshape(2, 3, 4).T,
    np.arange(9, dtype=">i2")[::2],
    np.array(5),
    np.rec.array([(1, 2.5)], names="a,b"),
    np.eye(2).view(np.matrix),
    FRAME.dtypes,
    pd.Series(pd.date_range("2024-10-27", periods=4, freq="h", tz=pytz.timezone("Europe/Berlin"))),
    POLARS.dtypes,
    np.empty((0, 3)),
    np.array([[None, "a"], [(1,), 2.5]], object),
    np.array(["a", "bc"], np.dtypes.StringDType()),
    np.ma.array([1, 2], mask=[0, 1], fill_value=9),
    np.array([(1, [2, 3], "a")], [("n", "i4"), ("pair", "f8", 2), ("any", "O")]),
    *(POLARS, POLARS["enum"], POLARS.clear(), pl.DataFrame()),
    *(TABLE, TABLE.to_batches()[0], pa.array([1.5, None])[1:], pa.chunked_array([[1], [2]])),
    pa.scalar(3, pa.int8()),
]


def assert_identical(got, wanted):
    assert type(got) is type(wanted)
    exactly = {"check_exact": True}
    match wanted:
        case pd.DataFrame():
            pd.testing.assert_frame_equal(got, wanted, True, True, True, **exactly)
            assert got.attrs == wanted.attrs
        case pd.Series():
            pd.testing.assert_series_equal(got, wanted, True, True, **exactly)
        case pd.Index():
            pd.testing.assert_index_equal(got, wanted, exact=True)
        case pd.api.extensions.ExtensionArray():
            pd.testing.assert_extension_array_equal(got, wanted)
        case pl.DataFrame():
            pl.testing.assert_frame_equal(got, wanted, **exactly)
        case pl.Series():
            pl.testing.assert_series_equal(got, wanted, **exactly)
        case np.ndarray():
            assert (got.dtype, got.shape, repr(got)) == (wanted.dtype, wanted.shape, repr(wanted))
            assert got.flags.writeable
            assert np.isfortran(got) == np.isfortran(wanted)
            assert wanted.dtype.hasobject or wanted.dtype.names or got.tobytes() == wanted.tobytes()
        case pa.Table():
            assert got.equals(wanted, check_metadata=True)
        case pa.RecordBatch() | pa.Array() | pa.ChunkedArray():
            assert got.equals(wanted)
        case _:
            assert repr(got) == repr(wanted)


@pytest.fixture(scope="module")
def there_and_back():
    """The program returns a copy, so that the result is built from what the worker sent."""
    code = "import copy\ndef echo(self, values: list):\n    return copy.deepcopy(values)"
    provider = ScriptedProvider([code] * 5)

    class Echo(Agent):
        def echo(self, values: list) -> list:
            """The values."""

    agent = Echo(provider=provider, store=False, log=False, max_attempts=1)
    return lambda value: agent.echo([value])[0]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
@pytest.mark.kernel("compiled packages")
def test_a_value_comes_back_as_it_was(there_and_back, value):
    assert_identical(there_and_back(value), value)
    assert_identical(Codec().unpack(json.loads(as_json(Codec().pack(value)))), value)


CELLS = {
    "int64": st.integers(-(2**63), 2**63 - 1),
    "float32": st.floats(width=32),
    "Float64": st.none() | st.floats(allow_nan=False),
    "UInt8": st.none() | st.integers(0, 255),
    "boolean": st.none() | st.booleans(),
    "str": st.none() | st.text(),
    "string[python]": st.none() | st.text(),
    "category": st.none() | st.sampled_from("abc"),
    "datetime64[us]": st.none() | st.datetimes(),
    "datetime64[us, America/New_York]": st.none()
    | st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2100, 1, 1), timezones=st.just(dt.UTC)),
    "timedelta64[us]": st.none() | st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)),
    "object": st.none() | st.text() | st.integers() | st.dates() | st.binary() | st.floats(),
}


@st.composite
def frames(draw):
    rows = draw(st.integers(0, 6))

    def column():
        dtype = draw(st.sampled_from([*CELLS]))
        return pd.Series(draw(st.lists(CELLS[dtype], min_size=rows, max_size=rows)), dtype=dtype)

    frame = pd.DataFrame({n: column() for n in range(draw(st.integers(0, 4)))}, index=range(rows))
    frame.columns = [draw(st.sampled_from(["a", "b", "", 0, 1.5, None])) for _ in frame]
    if levels := [column() for _ in range(draw(st.integers(0, 2)))]:
        frame.index = pd.MultiIndex.from_arrays(levels) if levels[1:] else pd.Index(levels[0])
    return frame


@settings(max_examples=100)
@given(frame=frames())
@pytest.mark.kernel("compiled packages")
def test_generated_frames_come_back_equal(there_and_back, frame):
    assert_identical(there_and_back(frame), frame)


@settings(max_examples=100)
@given(
    array=arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.array_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    ),
    is_turned=st.booleans(),
)
@pytest.mark.kernel("compiled packages")
def test_generated_arrays_come_back_equal(there_and_back, array, is_turned):
    array = array.T if is_turned else array
    assert_identical(there_and_back(array), array)


@pytest.mark.kernel("compiled packages")
def test_a_lazy_frame_is_refused_as_an_argument_and_collected_as_a_result(run):
    with pytest.raises(UsageError, match=r"\.collect\(\)"):
        run("return 1", POLARS.lazy())
    assert_identical(run("return args[0].lazy().select('n')", POLARS), POLARS.select("n"))


@pytest.mark.kernel("compiled packages")
def test_a_librarys_own_containers_cross_as_their_base(run):
    body = "return args[0].index.names, args[0].groupby('int').groups.keys(), args[1].flat"
    assert run(body, FRAME, np.eye(1)) == ([None], [1, 2, 3], [1])


def compressed():
    sink = io.BytesIO()
    POLARS.write_ipc_stream(sink, compression="zstd")
    return sink.getvalue()


def buffer(content):
    return {"$": "bytes", "v": content}


@pytest.mark.parametrize(
    ("tag", "parts"),
    [
        ("numpy.ndarray", [[1], "C", "|O", buffer(bytes(8))]),
        ("numpy.ndarray", [[2], "C", "<i8", buffer(bytes(8))]),
        ("numpy.ndarray", [[0, 10**12], "C", "<i8", buffer(b"")]),
        ("numpy.ndarray", [[1], "C", "<U1", buffer(b"\xff" * 4)]),
        ("pandas.RangeIndex", [0, 10**12, 1, None]),
        ("pandas.offset", ["__builtins__", 1, False, {}]),
        ("pandas.Categorical", [Codec().pack(np.array([5])), Codec().pack(pd.Index(["a"])), False]),
        ("polars.DataFrame", [buffer(compressed())]),
        ("pyarrow.Table", [buffer(b"not Arrow")]),
        ("antigravity.fly", []),
    ],
)
def test_a_tree_that_packing_never_makes_is_refused(tag, parts):
    with pytest.raises(WireError):
        Codec().unpack({"$": tag, "v": parts})
    assert "antigravity" not in sys.modules


@pytest.mark.parametrize("value", [POLARS, TABLE], ids=["polars", "arrow"])
def test_a_damaged_buffer_is_an_error_or_another_table(value):
    tree, chance, refused = (
        Codec().pack(
            pl.concat([value] * 200) if value is POLARS else pa.concat_tables([value] * 5)
        ),
        random.Random(1),
        0,
    )
    whole = tree["v"][0]["v"]
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(min(len(whole), 3000))] = chance.randrange(256)
        try:
            assert type(Codec().unpack(tree | {"v": [buffer(bytes(damaged))]})) is type(value)
        except WireError:
            refused += 1
    assert refused > 30
    with pytest.raises(WireError):
        Codec().unpack(tree | {"v": [buffer(whole[:-20])]})


@pytest.mark.kernel("compiled packages")
def test_pandas_crosses_without_pyarrow_and_no_library_is_imported_unasked():
    script = """if True:
        import sys
        from recurgent import Agent
        from recurgent.testing import ScriptedProvider
        agent = Agent("echo", provider=ScriptedProvider(["result = args[0] * 2"] * 2))
        assert agent.double(2) == 4
        assert not {"numpy", "pandas", "polars", "pyarrow"} & set(sys.modules)
        sys.modules["pyarrow"] = None
        import pandas as pd
        frame = pd.DataFrame({"text": ["a", None], "n": [1, 2]})
        pd.testing.assert_frame_equal(agent.double(frame), frame * 2)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
