"""Columns and frames of pandas, polars and Arrow, as the items and the result of a `map`."""

from __future__ import annotations

import contextlib
import datetime as dt
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from ..errors import UsageError
from ..notices import notice
from .drawing import Unshared

_ROWS_AT_ONCE = 2048
_SIMPLE = (int, float, bool, str)


class Column(Unshared):
    """Gives a library's column as plain values, or its frame as dicts, with None where missing."""

    def __init__(self, source: Any, skips_blanks: bool) -> None:
        self._source, self._skips_blanks = source, skips_blanks
        self._is_frame = len(getattr(source, "shape", ())) == 2
        #: The positions of the missing values that were passed over, by the start of their part.
        self._blanks: dict[int, list[int]] = {}
        is_arrow = hasattr(type(source), "column_names")
        names = source.column_names if is_arrow else source.columns if self._is_frame else ()
        if len({*names}) < len(names):
            raise UsageError("map() gives each row as a dict, so the columns need different names.")

    @staticmethod
    def of(items: Any, skips_blanks: bool) -> Column | None:
        for library, classes, kind in (
            ("pandas", "Series Index DataFrame", _Pandas),
            ("polars", "Series DataFrame", _Polars),
            ("pyarrow", "Array ChunkedArray Table RecordBatch", _Arrow),
        ):
            module = sys.modules.get(library)
            if isinstance(items, tuple(getattr(module, name, ()) for name in classes.split())):
                return kind(items, skips_blanks)
        return None

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(map(self._part, range(0, len(self), _ROWS_AT_ONCE)))

    def __len__(self) -> int:
        return len(self._source)

    def _part(self, start: int) -> list[Any]:
        values = self._values(slice(start, start + _ROWS_AT_ONCE))
        if not self._skips_blanks:
            return values
        self._blanks[start] = [at for at, value in enumerate(values, start) if value is None]
        return [value for value in values if value is not None]

    def with_blanks(self, results: list[Any], blank: Any) -> list[Any]:
        """The results so far, with `blank` for each missing value before the next item."""
        found: list[Any] = []
        rest = iter(results)
        for position in itertools.chain(*self._blanks.values()):
            found += itertools.islice(rest, position - len(found))
            if len(found) < position:
                break
            found.append(blank)
        return [*found, *rest]

    def _values(self, rows: slice) -> list[Any]:
        raise NotImplementedError

    def of_results(self, results: list[Any], declared: Any) -> Any:
        """The results as a column. `declared` is their type where they do not show one."""
        raise NotImplementedError


class _Pandas(Column):
    """A Series, an Index or a DataFrame."""

    def _values(self, rows: slice) -> list[Any]:
        def plain(series: Any) -> list[Any]:
            values: list[Any] = series.tolist()
            for at in series.isna().to_numpy().nonzero()[0].tolist():
                values[at] = None
            return values

        source = self._source
        part = source.iloc[rows] if hasattr(source, "iloc") else source[rows].to_series()
        if not self._is_frame:
            return plain(part)
        names, columns = part.columns.tolist(), [plain(series) for _, series in part.items()]
        cells = zip(*columns, strict=True) if columns else [()] * len(part)
        return [dict(zip(names, row, strict=True)) for row in cells]

    def of_results(self, results: list[Any], declared: Any) -> Any:
        import numpy as np
        import pandas as pd

        has_blanks, kind = type(None) in map(type, results), _one_type(results, declared)
        dtype: Any = object
        if kind is int and min(ints := [0, *filter(None, results)]) >= -(2**63):
            dtype = ("Int64" if has_blanks else "int64") if max(ints) < 2**63 else object
        elif kind in (bool, float):
            dtype = "boolean" if has_blanks and kind is bool else kind
        elif kind is str:
            dtype = pd.Series([""]).dtype
        elif kind and issubclass(kind, dt.datetime | dt.timedelta):
            dtype = None
        # Lists and frames among the results must each stay one cell.
        cells = np.fromiter(results, object, len(results)) if dtype is object else results
        try:
            series = pd.Series(cells, dtype=dtype)
        except ValueError:  # Arrow's text cannot hold a lone surrogate.
            series = pd.Series(cells, dtype=object)
        name = None if self._is_frame else self._source.name
        if isinstance(self._source, pd.Index):
            return pd.Index(series.array, dtype=series.dtype, name=name, tupleize_cols=False)
        series.index, series.name = self._source.index, name
        return series


class _Polars(Column):
    """A Series or a DataFrame."""

    def _values(self, rows: slice) -> list[Any]:
        part = self._source[rows]
        return [*(part.to_dicts() if self._is_frame else part.to_list())]

    def of_results(self, results: list[Any], declared: Any) -> Any:
        import polars as pl

        name, kind = "" if self._is_frame else self._source.name, _one_type(results, declared)
        with contextlib.suppress(Exception, pl.exceptions.PanicException):
            if kind in _SIMPLE:
                return pl.Series(name, results, dtype=kind)
            if kind and (series := pl.Series(name, results)).to_list() == results:
                return series
        return pl.Series(name, results, dtype=pl.Object if results else None)


class _Arrow(Column):
    """An Array, a ChunkedArray, a Table or a RecordBatch."""

    def _values(self, rows: slice) -> list[Any]:
        return [*self._source[rows].to_pylist()]

    def of_results(self, results: list[Any], declared: Any) -> Any:
        import pyarrow as pa

        kind = _one_type(results, declared)
        types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}
        with contextlib.suppress(Exception):
            array = pa.array(results, types.get(kind))
            is_blank = array.null_count == len(array)
            if kind in _SIMPLE or is_blank or (kind and array.to_pylist() == results):
                is_chunked = isinstance(self._source, pa.ChunkedArray | pa.Table)
                return pa.chunked_array(getattr(array, "chunks", [array])) if is_chunked else array
        notice("no Arrow type holds all of the results as they are, so map() gives them as a list")
        return results


def _one_type(results: list[Any], declared: Any) -> Any:
    """The type of every result but None, if there is one. Floats may hold integers exactly."""
    kinds = {*map(type, results)} - {type(None)}
    if not kinds:
        kinds = {*getattr(declared, "__args__", [declared])} & {*_SIMPLE}
    if kinds == {int, float} and all(abs(n) <= 2**53 for n in results if type(n) is int):
        return float
    return kinds.pop() if len(kinds) == 1 else None
