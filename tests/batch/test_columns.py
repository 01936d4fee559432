"""`map` over a column or a frame gives a column."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recurgent
from recurgent import ExecutionError, UsageError
from recurgent.testing import ScriptedProvider


def function(body, takes=str, gives=int, **settings):
    def work(x): ...

    work.__annotations__ = {"x": takes, "return": gives}
    provider = ScriptedProvider({"work": f"def work(self, x): return {body}"})
    return recurgent.function(work, provider=provider, max_attempts=1, **settings)


def test_a_series_keeps_its_index_its_name_and_its_missing_values():
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2)], names=["k", "n"])
    found = recurgent.map(function("len(x)"), pd.Series(["ab", None, "c"], index, name="word"))
    pd.testing.assert_series_equal(found, pd.Series([2, None, 1], index, "Int64", "word"))


def test_an_index_gives_an_index():
    found = recurgent.map(function("len(x)"), pd.Index(["ab", "c"], name="word"))
    pd.testing.assert_index_equal(found, pd.Index([2, 1], name="word"))


@pytest.mark.parametrize(
    "make",
    [lambda values: pl.Series("word", values), pa.array, lambda values: pa.chunked_array([values])],
)
def test_polars_and_arrow_columns_give_their_own_kind(make):
    found = recurgent.map(function("len(x)"), make(["ab", None, "c"]))
    assert found.equals(wanted := make([2, None, 1]))
    assert getattr(found, "name", None) == getattr(wanted, "name", None)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_a_function_that_takes_none_gets_it_for_each_missing_value(missing):
    series = pd.Series(["a", missing], dtype=object)
    assert recurgent.map(function("x is None", str | None, bool), series).tolist() == [False, True]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_its_rows_as_dicts(make):
    frame = make({"n": [1, 2], "price": [0.5, None]})
    found = recurgent.map(function("repr(x)", dict, str), frame)
    assert [*map(str, found)] == ["{'n': 1, 'price': 0.5}", "{'n': 2, 'price': None}"]


def test_columns_of_the_same_name_are_refused():
    with pytest.raises(UsageError, match="different names"):
        recurgent.map(function("1", dict), pd.DataFrame([[1, 2]], columns=["a", "a"]))


@pytest.mark.parametrize(
    "values",
    [
        [2**70, 1],
        [2**60 + 1, None],
        [1, "a"],
        [True, 2],
        [[1, 2], [3, 4]],
        [{"a": 1}, {"b": 2}],
        [Decimal("1.5"), Decimal("2.25")],
        [dt.date(2024, 2, 29), None],
    ],
    ids=str,
)
def test_no_library_changes_a_result_to_fit_it_in(values):
    work = function(f"{values!r}[x]", int, object)
    found = recurgent.map(work, pd.Series([0, 1])).tolist()
    assert [None if each is pd.NA else each for each in found] == values
    assert recurgent.map(work, pl.Series([0, 1])).to_list() == values
    found = recurgent.map(work, pa.array([0, 1]))
    assert (found if isinstance(found, list) else found.to_pylist()) == values


def test_an_empty_column_has_the_declared_type():
    assert recurgent.map(function("1"), pd.Series([], dtype=str)).dtype == "int64"
    assert recurgent.map(function("1"), pl.Series([None], dtype=str)).dtype == pl.Int64


def test_a_failure_names_its_place_among_the_missing_values():
    series = pd.Series(["1", None, "2", None, "x", "3"])
    with pytest.raises(ExecutionError, match="Item 4") as raised:
        recurgent.map(function("int(x)"), series)
    assert raised.value.results == [1, None, 2, None]
    found = recurgent.map(function("int(x)", tolerant=True), series)
    assert [each.value for each in found] == [1, None, 2, None, None, 3]
    assert [each.status for each in found].index("error") == 4


def test_a_long_column_stays_in_order_on_an_executor():
    series = pd.Series([None if n % 7 == 0 else float(n) for n in range(5000)])[::-1]
    with ThreadPoolExecutor(2) as executor:
        found = recurgent.map(function("2 * x", float, float), series, executor)
    pd.testing.assert_series_equal(found, 2 * series)
