"""polars' frames and series, which cross in Arrow's IPC format. That needs no pyarrow."""

from __future__ import annotations

import functools
import io
from typing import Any

import polars as pl

from . import Column, ipc, refuse, require

_FAMILIES = {"String": "str", "Boolean": "bool"}


def take_apart(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, pl.DataType):
        return "dtype", [pl.Series(dtype=value)]
    if not isinstance(value, pl.DataFrame | pl.Series):
        raise refuse(value)
    frame, sink = _frame(value), io.BytesIO()
    require(pl.Object not in frame.dtypes, "a polars column of Objects cannot cross the sandbox")
    frame.write_ipc_stream(sink, compression="uncompressed")
    ipc.check(stream := sink.getvalue())
    return "DataFrame" if frame is value else "Series", [stream]


def _frame(value: Any) -> Any:
    return value.to_frame() if isinstance(value, pl.Series) else value


def build(form: str, parts: list[Any]) -> Any:
    if form == "dtype":
        return pl.Series(*parts).dtype
    require(form in ("DataFrame", "Series"), "this is no value of polars")
    ipc.check(*parts)
    try:
        frame = pl.read_ipc_stream(io.BytesIO(*parts))
    except pl.exceptions.PanicException as panic:  # `except Exception` would miss it.
        raise ValueError(str(panic)) from None
    return frame if form == "DataFrame" else frame.to_series()


def columns(value: Any) -> list[Column] | None:
    def column(series: Any) -> Column:
        name = series.dtype.base_type().__name__
        is_number = series.dtype.is_integer() or series.dtype.is_float()
        family = "number" if is_number else _FAMILIES.get(name, name.lower())
        # The `repr` of an Enum would list all of its categories.
        dtype = name if name == "Enum" else str(series.dtype)
        return Column(series.name, dtype, family, functools.partial(_head, series))

    is_data = isinstance(value, pl.DataFrame | pl.Series)
    return [*map(column, _frame(value).get_columns())] if is_data else None


def _head(series: Any, count: int | None) -> list[Any]:
    try:
        return [*series[:count].to_list()]
    except (Exception, pl.exceptions.PanicException):  # polars' times reach further than Python's.
        return [*series[:count].to_physical().to_list()]


def item(value: Any) -> Any:
    return value


def is_same(this: Any, that: Any) -> bool | None:
    if not isinstance(this, pl.DataFrame | pl.Series):
        return None
    this, that = _frame(this), _frame(that)
    return bool(this.schema == that.schema and this.equals(that))


def copy(value: Any, _copy_cell: Any) -> Any:
    return value.clone()


def can_overwrite(_target: Any, _source: Any) -> bool:
    return True


def overwrite(target: Any, source: Any) -> None:
    inner = "_s" if isinstance(target, pl.Series) else "_df"
    setattr(target, inner, getattr(source, inner))
