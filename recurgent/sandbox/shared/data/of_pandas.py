"""pandas' values. A frame crosses column by column, each as the numpy or Arrow array behind it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from copy import deepcopy
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from . import UNBACKED_LIMIT, Column, library_of, of_numpy, refuse, require

_ARRAYS = pd.arrays
_MASKED = {"b": _ARRAYS.BooleanArray, "f": _ARRAYS.FloatingArray}
_MASKED |= dict.fromkeys("iu", _ARRAYS.IntegerArray)
_Array = np.ndarray | pd.api.extensions.ExtensionArray
# pandas warns of a frame that has over 100 separate blocks.
_FEW_COLUMNS = 50


def take_apart(value: Any) -> tuple[str, list[Any]]:
    match value:
        case pd.DataFrame():
            arrays = [_values(column) for _, column in value.items()]
            return "DataFrame", [value.columns, _axis(value.index), arrays, value.attrs]
        case pd.Series():
            return "Series", [value.name, _axis(value.index), _values(value), value.attrs]
        case pd.RangeIndex():
            return "RangeIndex", _axis(value)
        case pd.MultiIndex():
            return "MultiIndex", [[*value.levels], [*map(np.asarray, value.codes)], [*value.names]]
        case pd.Index():
            is_timed = isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex)
            return "Index", [_values(value), value.name, value.freq if is_timed else None]
        case pd.api.extensions.ExtensionArray():
            return _take_array_apart(value)
        case pd.api.extensions.ExtensionDtype():
            return "dtype", [pd.array([], value)]
        case pd.Timestamp():
            return "Timestamp", [value.asm8, _zone(value.tz)]
        case pd.Timedelta():
            return "Timedelta", [value.asm8]
        case pd.Period():
            return "Period", [value.ordinal, value.freq]
        case pd.Interval():
            return "Interval", [value.left, value.right, value.closed]
        case pd.offsets.BaseOffset() if hasattr(pd.offsets, name := type(value).__name__):
            options = {key: item for key, item in value.kwds.items() if key != "calendar"}
            return "offset", [name, value.n, value.normalize, options]
    if value is pd.NaT or value is pd.NA:
        return "NaT" if value is pd.NaT else "NA", []
    raise refuse(value)


def _values(holder: Any) -> Any:
    return np.asarray(holder.array) if isinstance(holder.dtype, np.dtype) else holder.array


def _zone(zone: Any) -> Any:
    """A zone of pytz crosses by name. pandas 2 uses those, and takes no other for the same."""
    return getattr(zone, "zone", None) or zone


def _axis(index: Any) -> Any:
    is_range = isinstance(index, pd.RangeIndex)
    return [index.start, index.stop, index.step, index.name] if is_range else index


def _take_array_apart(array: Any) -> tuple[str, list[Any]]:
    match array:
        case pd.Categorical():
            return "Categorical", [array.codes, array.categories, bool(array.ordered)]
        case _ARRAYS.DatetimeArray():
            return "DatetimeArray", [array.asi8.view(f"M8[{array.unit}]"), _zone(array.tz)]
        case _ARRAYS.TimedeltaArray():
            return "TimedeltaArray", [np.asarray(array)]
        case _ARRAYS.PeriodArray():
            return "PeriodArray", [array.asi8, array.freq]
        case _ARRAYS.IntervalArray():
            return "IntervalArray", [array.left, array.right, array.closed]
        case _ARRAYS.BooleanArray() | _ARRAYS.IntegerArray() | _ARRAYS.FloatingArray():
            return "MaskedArray", [array._data, array._mask]
        case _ if isinstance(array.dtype, pd.StringDtype):
            is_arrow = array.dtype.storage != "python"
            texts = array.__arrow_array__() if is_arrow else np.asarray(array)
            return "StringArray", [texts, array.dtype.na_value is pd.NA]
        case _ARRAYS.ArrowExtensionArray():
            return "ArrowExtensionArray", [array.__arrow_array__()]
        case _ARRAYS.SparseArray():
            dense = np.asarray(array, array.dtype.subtype)
            return "SparseArray", [dense, array.fill_value, array.kind]
        case _ARRAYS.NumpyExtensionArray():
            return "NumpyExtensionArray", [np.asarray(array)]
    raise ValueError(f"a column of the dtype {array.dtype} cannot cross the sandbox; convert it")


def build(form: str, parts: list[Any]) -> Any:
    match form, parts:
        case "DataFrame", [pd.Index() as labels, axis, list(arrays), dict(attrs)]:
            index = _index(axis, len(arrays[0]) if arrays else 0)
            series = dict(enumerate(_series(array, len(index)) for array in arrays))
            rows = pd.RangeIndex(len(index))
            made = pd.DataFrame(series, index=rows, copy=len(series) > _FEW_COLUMNS)
            made.index, made.columns, made.attrs = index, labels, _attrs(attrs)
            return made
        case "Series", [name, axis, array, dict(attrs)]:
            made = _series(array, len(array))
            made.index, made.name, made.attrs = _index(axis, len(array)), name, _attrs(attrs)
            return made
        case "RangeIndex", _:
            return _index(parts, 0)
        case "MultiIndex", [list(levels), list(codes), list(names)]:
            require(all(isinstance(level, pd.Index) for level in levels), "a level is no index")
            return pd.MultiIndex(levels, [*map(_integers, codes)], names=names)
        case "Index", [array, name, None | pd.offsets.BaseOffset() as freq]:
            made = pd.Index(_flat(array), array.dtype, copy=False, name=name, tupleize_cols=False)
            with contextlib.suppress(ValueError):  # pandas can keep a freq that no longer fits.
                made = made if freq is None else type(made)(made, freq=freq)
            return made
        case "dtype", [array]:
            return _flat(array).dtype
        case "Timestamp", [np.datetime64() as moment, zone]:
            return _in_zone(pd.Timestamp(moment), zone)
        case "Timedelta", [np.timedelta64() as span]:
            return pd.Timedelta(span)
        case "Period", [int(ordinal), pd.offsets.BaseOffset() as freq]:
            return pd.Period(ordinal=ordinal, freq=freq)
        case "Interval", [left, right, str(closed)]:
            return pd.Interval(left, right, closed)
        case "offset", [str(name), int(count), bool(normalize), dict(options)]:
            kind = vars(pd.offsets)[name]
            require(issubclass(kind, pd.offsets.BaseOffset), "this is no offset")
            is_fixed = issubclass(kind, pd.offsets.Tick | pd.offsets.Day)
            require(is_fixed or abs(count) <= 10_000, "it is too long")
            return kind(count, normalize, **options)
        case "NaT" | "NA", []:
            return getattr(pd, form)
    return _build_array(form, parts)


def _build_array(form: str, parts: list[Any]) -> Any:
    match form, parts:
        case "Categorical", [codes, pd.Index() as categories, bool(ordered)]:
            return pd.Categorical.from_codes(_integers(codes), categories, ordered)
        case "DatetimeArray", [np.ndarray() as moments, zone] if moments.dtype.kind == "M":
            return _in_zone(pd.array(_flat(moments), copy=False), zone)
        case "TimedeltaArray", [np.ndarray() as spans] if spans.dtype.kind == "m":
            return pd.array(_flat(spans), copy=False)
        case "PeriodArray", [ordinals, pd.offsets.BaseOffset() as freq]:
            return _ARRAYS.PeriodArray(_integers(ordinals), dtype=pd.PeriodDtype(freq))
        case "IntervalArray", [pd.Index() as left, pd.Index() as right, str(closed)]:
            return _ARRAYS.IntervalArray.from_arrays(left, right, closed)
        case "MaskedArray", [np.ndarray() as numbers, np.ndarray() as mask]:
            return _MASKED[numbers.dtype.kind](_flat(numbers), mask)
        case "StringArray", [texts, bool(has_na)]:
            is_arrow = library_of(type(texts)) == "pyarrow"
            options = {} if has_na else {"na_value": np.nan}
            dtype = pd.StringDtype("pyarrow" if is_arrow else "python", **options)
            require(not is_arrow or "string" in str(texts.type)[:12], "this is no text")
            return dtype.__from_arrow__(texts) if is_arrow else pd.array(_flat(texts), dtype)
        case "ArrowExtensionArray", [array]:
            return _ARRAYS.ArrowExtensionArray(array)
        case "SparseArray", [np.ndarray() as dense, fill, str(kind)]:
            dtype = pd.SparseDtype(dense.dtype, fill)
            return _ARRAYS.SparseArray(_flat(dense), kind=kind, dtype=dtype)
        case "NumpyExtensionArray", [np.ndarray() as array]:
            return _ARRAYS.NumpyExtensionArray(_flat(array))
    raise ValueError("this is no value of pandas")


def _attrs(attrs: dict[Any, Any]) -> dict[Any, Any]:
    deepcopy(attrs)  # pandas does this at nearly every step, so all would fail if this does.
    return attrs


def _flat(array: Any) -> Any:
    require(isinstance(array, _Array) and array.ndim == 1, "this is no column")
    return array


def _integers(array: Any) -> Any:
    require(type(array) is np.ndarray and array.dtype.kind == "i", "these are no codes")
    return _flat(array)


def _series(array: Any, length: int) -> Any:
    require(len(_flat(array)) == length, "a column has another length than its index")
    return pd.Series(array, dtype=array.dtype, copy=False)


def _index(axis: Any, backed: int) -> Any:
    if isinstance(axis, pd.Index):
        return axis
    start, stop, step, name = axis
    require(len(range(start, stop, step)) <= max(backed, UNBACKED_LIMIT), "the index is too long")
    return pd.RangeIndex(start, stop, step, name=name)


def _in_zone(utc: Any, zone: Any) -> Any:
    if isinstance(zone, str):  # pandas itself could take a text for the name of a file to read.
        try:
            import pytz  # type: ignore[import-untyped]

            zone = pytz.timezone(zone)
        except ImportError:
            zone = ZoneInfo(zone)
    require(zone is None or hasattr(zone, "utcoffset"), "this is no time zone")
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(zone)


def columns(value: Any) -> list[Column] | None:
    if isinstance(value, pd.DataFrame):
        dtypes = enumerate(zip(value.columns, value.dtypes, strict=True))
        return [
            Column(label, str(dtype), _family(dtype), functools.partial(_head, value, place))
            for place, (label, dtype) in dtypes
        ]
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        head = functools.partial(_head, value, None)
        return [Column(getattr(value, "name", None), str(value.dtype), _family(value.dtype), head)]
    return None


def index_of(value: Any) -> Column | None:
    if not isinstance(value, pd.DataFrame | pd.Series):
        return None
    index = value.index
    if isinstance(index, pd.RangeIndex) and (index.start, index.step, index.name) == (0, 1, None):
        return None
    label = ", ".join(str(name) for name in index.names if name is not None) or "index"
    return Column(label, str(index.dtype), "", functools.partial(_head, index, None))


def _family(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype):
        return str(dtype.name).partition("[")[0]
    # Text has the dtype `object` in pandas 2, so the two are not told apart.
    family = of_numpy.FAMILIES.get(dtype.kind, "str")
    return f"{family} with a zone" if getattr(dtype, "tz", None) else family


def _head(value: Any, place: int | None, count: int | None) -> list[Any]:
    value = value if place is None else value.iloc[:, place]
    return [*(value.array if isinstance(value, pd.Series) else value)[:count].astype(object)]


def item(value: Any) -> Any:
    if value is pd.NaT or value is pd.NA:
        return None
    try:
        if isinstance(value, pd.Timestamp):
            return value.to_pydatetime(warn=False)
        return value.to_pytimedelta() if isinstance(value, pd.Timedelta) else value
    except (ValueError, OverflowError):  # pandas' times reach further than Python's.
        return str(value.asm8)


def copy(value: Any, copy_cell: Callable[[Any], Any]) -> Any:
    made = value.copy()
    if isinstance(made, pd.DataFrame | pd.Series):
        for block in made._mgr.blocks:
            if isinstance(block.values, np.ndarray):
                of_numpy.copy_cells(block.values, copy_cell)
    return made


def can_overwrite(target: Any, source: Any) -> bool:
    is_array = isinstance(target, pd.api.extensions.ExtensionArray)
    return not is_array or (target.dtype == source.dtype and not getattr(target, "_readonly", 0))


def overwrite(target: Any, source: Any) -> None:
    if isinstance(target, pd.Index):
        target.names = source.names
    elif isinstance(target, pd.DataFrame | pd.Series):
        target._update_inplace(source)  # This is how pandas' own `inplace=True` ends.
        target.attrs = source.attrs
        if isinstance(target, pd.Series):
            target.name = source.name
    else:
        target[:] = source
