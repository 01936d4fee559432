"""Frames, arrays and other libraries' values in calls. Every reply is scripted."""

import collections
import pickle
import types
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
import sqlalchemy
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import recurgent
from recurgent import Agent, DeniedError, FrozenError, RecurgentError, Refused
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider

SECRET = "tr0ub4dor-and-3"
DOUBLE = "def scale(self, v):\n    return v * 2"
TOTAL = "import pandas as pd\ndef total(self, df):\n    return int(pd.DataFrame(df)['n'].sum())"


def frame(rows=3):
    return pd.DataFrame({"n": range(1, rows + 1), "name": [f"row {n}" for n in range(rows)]})


def everything_written(home, *providers):
    files = [
        path.read_bytes().decode(errors="replace") for path in home.rglob("*") if path.is_file()
    ]
    return "\n".join([*files, *(repr(provider.requests) for provider in providers)])


def recorded(home):
    return [path for path in home.rglob("*.calls.json") if '"args"' in path.read_text()]


@pytest.mark.kernel("compiled packages")
def test_an_array_is_not_a_list(scripted):
    agent, provider = scripted(DOUBLE, DOUBLE)
    assert agent.scale([1, 2]) == [1, 2, 1, 2]
    with pytest.raises(FrozenError, match="never been given a frame or an array of numpy"):
        Agent("helper", frozen=True).scale(np.array([1, 2]))
    assert repr(agent.scale(np.array([1, 2]))) == "array([2, 4])"
    assert repr(agent.scale(np.array([0.5]))) == "array([1.])"
    assert len(provider.requests) == 2


@pytest.mark.kernel("compiled packages")
def test_an_array_is_new_also_under_any_and_in_the_state():
    class Scaler(Agent):
        def scale(self, v: Any) -> Any:
            """Twice `v` and the offset."""

    code = "def scale(self, v):\n    return v * 2 + self.offset"
    assert Scaler(provider=ScriptedProvider(code)).remember(offset=[0]).scale([1]) == [1, 1, 0]
    for v, offset in (np.array([1]), [0]), ([1], np.array([0])):
        with pytest.raises(FrozenError, match="a frame or an array"):
            Scaler(frozen=True).remember(offset=offset).scale(v)


@pytest.mark.kernel("compiled packages")
def test_a_program_for_numbers_keeps_plain_ones_beside_one_for_arrays(scripted):
    agent, _ = scripted(DOUBLE, "def scale(self, v): return v.copy() * 2")
    assert agent.scale(3) == 6 and agent.scale(np.array([1])).tolist() == [2]
    assert agent.scale(np.int64(2**62)) == 2**63


def test_a_program_for_a_number_serves_numpys(scripted, log_lines):
    agent, _ = scripted(DOUBLE)
    assert (agent.scale(3), agent.scale(np.int64(3)), agent.scale(np.float32(0.5))) == (6, 6, 1)
    assert agent.scale(np.int64(2**62)) == 2**63
    assert (log_lines()[1]["args"], log_lines()[1]["result"]) == ([3], 6)


@pytest.mark.kernel("compiled packages")
def test_only_the_columns_that_a_program_names_make_a_new_kind(scripted):
    scripted(TOTAL)[0].total(frame())
    frozen = Agent("helper", frozen=True)
    assert frozen.total(pd.DataFrame({"n": [1.0, 4.0], "other": [True, False]})) == 5
    with pytest.raises(FrozenError, match=r"str as args\[0\]\['n'\]"):
        frozen.total(pd.DataFrame({"n": ["1", "2"]}))


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (frame, "v['x'] = 1; del v['name']; v.loc[1, 'n'] = 9"),
        (lambda: pd.Series([[1], [2]]), "v[0].append(5)"),
        (lambda: np.arange(3), "v[0] = 7"),
        (lambda: pl.DataFrame({"a": [1]}), "v[0, 'a'] = 7"),
    ],
)
@pytest.mark.kernel("compiled packages")
def test_changes_in_place_follow_the_rules_for_lists(scripted, make, change):
    agent, provider = scripted(
        {
            "edit": f"def edit(self, v):\n    {change}",
            "edited": f"def edited(self, v):\n    {change}\n    return v",
            "fail": f"v = self.v\n{change}\nif not args[0]: raise Refused('no')",
        }
    )
    exec(change, {"v": (wanted := make())})
    value = make()
    assert (repr(agent.edited(value)), repr(value)) == (repr(wanted), repr(make()))
    agent.edit(value)
    assert repr(value) == repr(wanted)
    agent.v = held = make()
    with pytest.raises(Refused):
        agent.fail(False)
    assert repr(held) == repr(make())
    agent.fail(True)
    assert agent.v is held
    assert repr(held) == repr(wanted)
    assert len(provider.requests) == 3


@pytest.mark.kernel("compiled packages")
def test_a_change_is_undone_when_a_caller_fails_later(scripted):
    agent, _ = scripted(
        {
            "outer": "self.inner(args[0])\nif 'x' in args[0]: raise Refused('no')",
            "inner": "def inner(self, df):\n    df['x'] = 1",
        }
    )
    with pytest.raises(Refused):
        agent.outer(df := frame())
    assert_frame_equal(df, frame())


@pytest.mark.kernel("compiled packages")
def test_a_frame_made_from_the_changed_one_costs_no_request(scripted):
    agent, provider = scripted("def mark(self, df):\n    df['x'] = 1\n    return df[df.n > 1]")
    df = frame()
    assert agent.mark(df)["x"].tolist() == [1, 1]
    assert_frame_equal(df, frame())
    assert len(provider.requests) == 1


@pytest.mark.kernel("compiled packages")
def test_passing_a_value_lets_that_method_import_its_library(scripted):
    agent, provider = scripted(
        {
            "total": TOTAL,
            "forgot": "result = len(pd.concat(args * 2)) + int(np.sum([1]))",
            "other": "import pandas\ndef other(self, n):\n    return n",
            "more": "import polars\ndef more(self, df):\n    return len(df)",
        }
    )
    assert (agent.total(frame()), agent.forgot(frame())) == (6, 7)
    assert "It may import: numpy, pandas" in provider.requests[0].user_prompt
    with pytest.raises(DeniedError, match="import pandas"):
        agent.other(3)
    with pytest.raises(DeniedError, match="import polars"):
        agent.more(frame())


@pytest.mark.kernel("compiled packages")
def test_a_stored_program_keeps_its_library(scripted):
    code = "import numpy as np\ndef root(self, x):\n    return float(np.sqrt(x))"
    assert scripted(code, store="programs")[0].root(np.int64(4)) == 2
    assert Agent("helper", frozen=True, store="programs").root(9) == 3
    checked = CliRunner().invoke(app, ["programs", "check", "--store", "programs"])
    assert checked.exit_code == 0, checked.output


def test_a_value_that_turns_up_in_the_state_later_is_loaded(scripted):
    agent, _ = scripted("def count(self):\n    return sum(self.parts)")
    agent.parts = []
    assert agent.count() == 0
    agent.parts.append(np.int64(2))
    assert agent.count() == 2


@pytest.mark.kernel("compiled packages")
def test_what_tools_return(scripted):
    def numbers():
        return {"all": np.array([1, 2])}

    def load() -> pd.DataFrame:
        return frame()

    def untyped():
        return pl.DataFrame({"n": [1]})

    programs = {"a": "result = numbers()", "b": "result = len(load())", "c": "result = untyped()"}
    agent, other = (scripted(programs, tools=[numbers, load, untyped])[0] for _ in range(2))
    assert (agent.a(), other.b()) == ({"all": [1, 2]}, 3)
    assert agent.c().equals(untyped())


@pytest.mark.kernel("compiled packages")
def test_the_prompt_and_the_log_are_bounded_and_masked(scripted, home, log_lines):
    df = frame(50_000).assign(password=SECRET).set_index("name")
    agent, provider = scripted(
        "def f(self, df):\n    raise ValueError(df.iloc[-1, -1])", TOTAL.replace("total", "f")
    )
    assert agent.f(df) == df["n"].sum()
    prompt = provider.requests[0].user_prompt
    assert "shape=(50000, 2)" in prompt
    assert "'n': int64, [1, 2, 3," in prompt
    assert "'index:name': str" in prompt
    assert len(prompt) < 2000
    assert log_lines()[0]["args"][0].startswith("pd.DataFrame(shape=(50000, 2)")
    assert SECRET not in everything_written(home, provider)
    assert not recorded(home)


@pytest.mark.parametrize(
    "value",
    [
        pd.DataFrame({"password": [SECRET]}),
        pd.Series([SECRET], name="api_key"),
        pd.Series({"user": "ann", "password": SECRET}),
        pd.Series([1], pd.Index([SECRET], name="password")),
        pl.DataFrame({"user": [{"password": SECRET}]}),
        pa.table({"note": ["fine"] * 200 + [f"password={SECRET}"]}),
        np.array([(SECRET,)], [("password", "U20")]),
        {"password": np.array([SECRET])},
        {"password": np.str_(SECRET)},
        pd.DataFrame(
            {"at": pd.date_range("2024", periods=99), "note": [*"x" * 98, f"password={SECRET}"]}
        ),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.kernel("compiled packages")
def test_a_secret_in_a_buffer_is_not_kept(scripted, home, value):
    agent, provider = scripted("def size(self, v):\n    return len(v)")
    assert agent.size(value) == len(value)
    assert SECRET not in everything_written(home, provider)
    assert not recorded(home)
    assert b"is_cut" in pickle.dumps(agent)
    with pytest.raises(RecurgentError, match="no secret"):
        recurgent.teach(agent.size, args=(value,), returns=1)


@pytest.mark.kernel("compiled packages")
def test_a_repair_is_held_to_earlier_calls_with_frames(scripted):
    first = "def half(self, df):\n    assert len(df)\n    return df[['n']] / 2"
    right = first.replace("assert len(df)", "pass")
    agent, provider = scripted(first, right.replace("/ 2", "/ 3"), right)
    agent.half(frame(300))
    assert agent.half(frame(0)).empty
    assert "earlier call" in provider.requests[2].user_prompt


@pytest.mark.kernel("compiled packages")
def test_frames_can_be_taught(scripted):
    head = "def head(self, df):\n    return df.head({})"
    teacher, _ = scripted()
    recurgent.teach(teacher.head, args=(frame(300),), returns=frame(2))
    agent, provider = scripted(head.format(1), head.format(2))
    assert_frame_equal(agent.head(frame()), frame(2))
    assert len(provider.requests) == 2


class Sums(Agent):
    def table(self, rows: int) -> pd.DataFrame:
        """
        >>> self.table(2)
           n
        0  0
        1  1
        >>> self.table(3).n.sum() == 3
        """

    def twice(self, v: npt.NDArray[np.float64]) -> np.ndarray:
        """
        >>> self.twice(np.array([1.0]))
        array([2.])
        """

    def types(self, v: list[int], n: int, flag: bool, x: float) -> list[str]:
        """The names of the types."""


@pytest.mark.kernel("compiled packages")
def test_annotations_and_doctests():
    table = "def table(self, rows):\n    return pd.DataFrame({'n': range(%s)})"
    names = "def types(self, v, *rest):\n    return [type(a).__name__ for a in (v, v[0], *rest)]"
    provider = ScriptedProvider(table % 2, table % "rows", DOUBLE.replace("scale", "twice"), names)
    sums = Sums(provider=provider)
    assert sums.table(4).n.tolist() == [0, 1, 2, 3]
    assert "-> pd.DataFrame" in provider.requests[0].user_prompt
    assert sums.twice(np.array([3.0])).tolist() == [6]
    got = sums.types(np.array([1, 2]), np.int8(1), np.True_, np.float32(1))
    assert got == ["list", "int", "int", "bool", "float"]
    with pytest.raises(RecurgentError, match="does not fit its annotation"):
        sums.twice([1.0])
    with pytest.raises(RecurgentError, match="a frame is not a collection"):
        sums.types(pd.DataFrame([[5, 6]]), 1, True, 1.0)


@pytest.mark.kernel("compiled packages")
def test_a_pickled_agent_keeps_its_frames_and_calls(scripted):
    agent, _ = scripted(
        {
            "keep": "def keep(self, df):\n    self.df = df",
            "sizes": "def sizes(self):\n    return len(self.df), len(recent_calls()[0]['args'][0])",
        }
    )
    agent.keep(frame(300))
    assert agent.sizes() == pickle.loads(pickle.dumps(agent)).sizes() == (300, 300)


@pytest.mark.kernel("compiled packages")
def test_a_frame_is_json_for_a_schema_and_so_for_a_client(scripted):
    df = pd.DataFrame({"n": [1, 2], "at": pd.to_datetime(["2024-01-02", None])})
    columns = {"n": {"const": [1, 2]}, "at": {"const": ["2024-01-02T00:00:00", None]}}
    agent, _ = scripted("result = args[0]", deliverable={"type": "object", "properties": columns})
    assert agent.same(df) is df


@pytest.mark.kernel("compiled packages")
def test_map_over_frames_and_arrays(scripted):
    agent, _ = scripted({"total": TOTAL, "scale": DOUBLE})
    assert recurgent.map(agent.total, [frame(1), frame(2), frame(3)]) == [1, 3, 6]
    assert np.array_equal(recurgent.map(agent.scale, np.eye(3)), 2 * np.eye(3))


def test_subclasses_mappings_and_rows_cross_as_their_base(scripted):
    with sqlalchemy.create_engine("sqlite://").connect() as database:
        row = database.execute(sqlalchemy.text("select 1 as a, 'x' as b")).one()
    plain = ["a", 1, {"a": 1}, [1]]
    values = [type("Own", (type(each),), {})(each) for each in plain]
    values += [types.MappingProxyType({"a": 1}), collections.ChainMap({"a": 1}), row, row._mapping]
    agent, _ = scripted("result = [(type(v).__name__, v) for v in args[0]]")
    plain += [{"a": 1}, {"a": 1}, (1, "x"), {"a": 1, "b": "x"}]
    assert agent.look(values) == [(type(each).__name__, each) for each in plain]


class Account(pydantic.BaseModel):
    site: pydantic.HttpUrl
    word: pydantic.SecretStr
    visits: int = 0


def test_a_model_with_a_url_and_a_secret(scripted, home):
    code = """def visit(self, account):
    assert account.site.host == "example.org" and "*" in str(account.word)
    visits = len(account.word.get_secret_value())
    return Account(site=account.site, word=account.word, visits=visits)
"""
    failing = "def visit(self, account):\n    raise ValueError(account.word.get_secret_value())"
    agent, provider = scripted(failing, code, debug=True)
    account = Account(site="https://example.org/a", word=SECRET)
    assert agent.visit(account) == account.model_copy(update={"visits": len(SECRET)})
    assert SECRET not in everything_written(home, provider)
    assert SECRET.encode() not in pickle.dumps(agent)


USES = {
    "Series.apply": lambda f, df: df.n.apply(f),
    "Series.map": lambda f, df: df.n.map(f),
    "Series.transform": lambda f, df: df.n.transform(f),
    "Index.map": lambda f, df: df.index.map(f),
    "DataFrame.apply": lambda f, df: df.apply(f),
    "DataFrame.apply to rows": lambda f, df: df.apply(f, axis=1),
    "DataFrame.map": lambda f, df: df.map(f),
    "DataFrame.pipe": lambda f, df: df.pipe(f),
    "DataFrame.assign": lambda f, df: df[["n"]].assign(m=f),
    "groupby.apply": lambda f, df: df.groupby("key").apply(f),
    "groupby.transform": lambda f, df: df.groupby("key").n.transform(f),
    "groupby.agg": lambda f, df: df.groupby("key").n.agg(f),
    "groupby.agg by name": lambda f, df: df.groupby("key").agg(m=("n", f)),
    "groupby.agg of a list": lambda f, df: df.groupby("key").agg([f, "sum"]),
    "map_elements": lambda f, df: pl.Series([1, 2]).map_elements(f, pl.Int64),
    "map_elements of a column": lambda f, df: pl.DataFrame({"n": [1, 2]}).select(
        pl.col("n").map_elements(f, pl.Int64)
    ),
    "vectorize": lambda f, df: np.vectorize(f)(np.array([1, 2])),
}


@pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")
@pytest.mark.parametrize("use", USES)
@pytest.mark.kernel("compiled packages")
def test_a_method_is_a_function_to_the_libraries(scripted, use):
    code = f"def clean(self, v):\n    return {'v.max()' if 'agg' in use else 'v * 2'}"
    exec(code.replace("self, ", ""), names := {})
    agent, _ = scripted(*[code] * 3)
    df = pd.DataFrame({"key": [1, 1, 2], "n": [1, 2, 3]})
    assert repr(USES[use](agent.clean, df)) == repr(USES[use](names["clean"], df))


@pytest.mark.kernel("compiled packages")
def test_an_export_treats_frames_and_arrays_as_its_agent_does(scripted):
    mark = "def mark(self, v):\n    v[{}] = 9\n    return {}"
    agent, _ = scripted(mark.format("'x'", "pd.concat([v])"), mark.format("[0]", "v.view()"))
    agent.mark(frame())
    agent.mark(np.arange(2))
    exec(recurgent.export(agent), names := {"__name__": "exported"})
    df, array = frame(), np.arange(2)
    assert names["Helper"]().mark(df)["x"].tolist() == [9, 9, 9]
    assert names["Helper"]().mark(array).tolist() == [9, 1]
    assert_frame_equal(df, frame())
    assert array.tolist() == [0, 1]


FAR = np.array([10**13, -(10**12)], "M8[s]")


@pytest.mark.parametrize(
    "value",
    [
        pd.Timestamp(FAR[0]),
        pd.Timedelta(np.timedelta64(10**17, "s")),
        pd.Series([1, 2], FAR),
        pd.Series(np.array(["9999-12-31T23"], "M8[s]"))
        .dt.tz_localize("UTC")
        .dt.tz_convert("Japan"),
        pd.Series([1], pd.Index([[1]], object, tupleize_cols=False)),
        pd.timedelta_range("1D", periods=2, freq="100000D"),
        pl.Series([10**8]).cast(pl.Date).to_frame("a"),
        pa.table({"a": pa.array([10**13], pa.timestamp("s"))}),
        pa.array([(1, 2)], pa.struct([("a", pa.int8()), ("a", pa.int8())])),
        np.array([1], np.longdouble),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.kernel("compiled packages")
def test_a_cell_that_python_has_no_value_for_is_shown_logged_and_taught(scripted, value):
    agent, _ = scripted("def wrap(self, x): return [x]")
    recurgent.teach(agent.wrap, args=(value,), returns=[value])
    [got] = agent.wrap(value)
    assert got.equals(value) if hasattr(value, "equals") else got == value


def test_a_query_that_is_refused_is_not_run_for_the_log(scripted):
    runs = []
    query = pl.LazyFrame({"a": [1]}).map_batches(lambda part: runs.append(1) or part)
    with pytest.raises(RecurgentError, match="collect"):
        scripted(DOUBLE)[0].scale(query)
    assert not runs
