"""numpy's arrays and scalars. Items cross as a raw buffer, unless they are Python objects."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from . import UNBACKED_LIMIT, Column, refuse, require

# These dtypes hold no pointers, so any bytes are safe to read as one of them.
_RAW = re.compile(r"[<>|]([biufcSUV]\d{1,9}|[mM]8(\[([1-9]\d{0,5})?[A-Za-z]{1,2}\])?)")
_FEW_CELLS = 1000
FAMILIES = dict.fromkeys("iuf", "number") | dict.fromkeys("UT", "str")
FAMILIES |= {"b": "bool", "c": "complex", "S": "bytes", "M": "datetime", "m": "timedelta"}


def take_apart(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, np.dtype):
        return "dtype", [np.empty(0, value)]
    if isinstance(value, np.recarray | np.matrix):
        return "matrix" if isinstance(value, np.matrix) else "recarray", [np.asarray(value)]
    if isinstance(value, np.generic):
        if value.dtype.kind in "biu" or value.dtype.char in "efd":
            return "number", [value.dtype.str, value.item()]
        if isinstance(value, str):
            return "text", [str.__str__(value)]
        return "scalar", [type(value).__name__, np.asarray(value)]
    if not isinstance(value, np.ndarray):
        raise refuse(value)
    if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):
        if value is np.ma.masked:
            return "masked", []
        mask = None if value.mask is np.ma.nomask else value.mask
        # Reading `fill_value` would set it, and the default does not fit a narrow integer.
        fill = value._fill_value  # type: ignore[attr-defined]
        return "MaskedArray", [np.asarray(value), mask, fill, value.hardmask]
    array, dtype = np.asarray(value), value.dtype
    shape, order = [*array.shape], "F" if np.isfortran(array) else "C"
    if dtype.names is not None:
        fields = [[name, dtype.fields[name][1:], array[name]] for name in dtype.names]
        return "structured", [shape, order, fields, dtype.itemsize, dtype.isalignedstruct]
    if dtype.kind == "T":
        missing = [dtype.na_object] if hasattr(dtype, "na_object") else []
        return "strings", [array.astype(object), missing]
    if dtype.kind == "O":
        return "objects", [shape, order, *_split_cells(array.ravel(order).tolist())]  # type: ignore[arg-type]
    if not _RAW.fullmatch(dtype.str):
        raise ValueError(f"an array of {dtype} cannot cross the sandbox")
    return "ndarray", [shape, order, dtype.str, array.tobytes(order)]  # type: ignore[arg-type]


def _split_cells(cells: list[Any]) -> list[Any]:
    """The cells; or the other cells, their places, and all the texts in one buffer."""
    if len(cells) <= _FEW_CELLS or str not in (kinds := {*map(type, cells)}):
        return [cells]
    places = [] if len(kinds) == 1 else [i for i, c in enumerate(cells) if type(c) is not str]
    texts = cells.copy() if places else cells
    for place in places:
        texts[place] = ""
    if (text := "\0".join(texts)).count("\0") >= len(cells):
        return [cells]
    others = [cells[place] for place in places]
    return [others, np.array(places, np.int64), text.encode("utf-8", "surrogatepass")]


def build(form: str, parts: list[Any]) -> Any:
    match form, parts:
        case "number", [str(dtype), int() | float() as number]:
            require(_dtype(dtype).kind in "biuf", "this is no number")
            return _dtype(dtype).type(number)
        case "dtype", [np.ndarray() as array]:
            return array.dtype
        case "matrix" | "recarray", [np.ndarray() as array]:
            return array.view(getattr(np, form))
        case "text", [str(text)]:
            return np.str_(text)
        case "scalar", [str(name), np.ndarray(ndim=0) as array] if array.dtype.kind != "O":
            return (array.view(np.recarray) if name == "record" else array)[()]
        case "masked", []:
            return np.ma.masked
        case "MaskedArray", [np.ndarray() as array, None | np.ndarray() as mask, fill, bool(hard)]:
            masked = np.ma.MaskedArray(
                array, np.ma.nomask if mask is None else mask, hard_mask=hard
            )
            if fill is not None:
                masked.fill_value = fill
            return masked
        case "strings", [np.ndarray() as array, [*missing]] if array.dtype.kind == "O":
            options = {"na_object": missing[0]} if missing else {}
            return array.astype(np.dtypes.StringDType(**options))
        case "objects", [shape, order, list(cells)]:
            return _shaped(np.fromiter(cells, object, len(cells)), shape, order)
        case "objects", [shape, order, list(others), np.ndarray() as places, bytes(text)]:
            array = np.array(text.decode("utf-8", "surrogatepass").split("\0"), object)
            array[places] = np.fromiter(others, object, len(others))
            return _shaped(array, shape, order)
        case "ndarray", [shape, order, str(dtype), bytes(data)]:
            return _shaped(_from_buffer(data, _dtype(dtype)), shape, order)
        case "structured", [list(shape), order, list(fields), int(size), bool(is_aligned)]:
            return _structured(shape, order, fields, size, is_aligned)
    raise ValueError("this is no value of numpy")


@functools.lru_cache(maxsize=200)
def _dtype(text: str) -> Any:
    require(_RAW.fullmatch(text), f"the dtype {text!r:.40} is not allowed")
    require(np.dtype(text).itemsize <= UNBACKED_LIMIT, "the dtype is too wide")
    return np.dtype(text)


def _from_buffer(data: bytes, dtype: Any) -> Any:
    if dtype.kind == "b":  # numpy assumes that no byte is over 1.
        return np.frombuffer(data, np.uint8).astype(bool)
    if dtype.kind == "U" and data:
        require(np.frombuffer(data, f"{dtype.str[0]}u4").max() <= 0x10FFFF, "this is no text")
    return np.frombuffer(data, dtype).copy()


def _shaped(flat: Any, shape: list[int], order: str) -> Any:
    _require_backed(shape, flat.size)
    return flat.reshape(shape, order=order)


def _require_backed(shape: list[int], items: int) -> None:
    is_shape = len(shape) <= 64 and all(type(size) is int and size >= 0 for size in shape)
    require(is_shape, "this is no shape")
    require(math.prod(filter(None, shape)) <= max(items, UNBACKED_LIMIT), "the shape is too large")


def _structured(shape: list[int], order: Any, fields: Any, size: int, is_aligned: bool) -> Any:
    arrays = [array for _, _, array in fields]
    fits = all(type(a) is np.ndarray and [*a.shape[: len(shape)]] == shape for a in arrays)
    require(fits, "a field has another shape")
    _require_backed(shape, max((array.size for array in arrays), default=0))
    room = 64 * sum(array.nbytes for array in arrays) + UNBACKED_LIMIT
    require(max(math.prod(shape), 1) * size <= room, "the fields lie too far apart")
    layout: Any = {
        "names": [name for name, _, _ in fields],
        "offsets": [offset for _, (offset, *_), _ in fields],
        "titles": [title[0] if title else None for _, (_, *title), _ in fields],
        "formats": [(array.dtype, array.shape[len(shape) :]) for array in arrays],
        "itemsize": size,
    }
    made = np.zeros(shape, np.dtype(layout, align=is_aligned), order)
    for name, _, array in fields:
        made[name] = array
    return made


def columns(value: Any) -> list[Column] | None:
    if not isinstance(value, np.ndarray) or value is np.ma.masked:
        return None

    def column(label: Any, array: Any) -> Column:
        family = FAMILIES.get(array.dtype.kind, "object")
        family += f" in {array.ndim} dimensions" * (array.ndim != 1)
        return Column(label, str(array.dtype), family, functools.partial(_head, array))

    return [column(name, value[name]) for name in value.dtype.names or ()] or [column(None, value)]


def _head(array: Any, count: int | None) -> list[Any]:
    array = np.atleast_1d(array)
    if count is not None:  # Further dimensions are cut too, and past the second to one item.
        array = array[(slice(count), slice(20), *[slice(1)] * array.ndim)[: array.ndim]]
    return _in_standard_precision(array).tolist()  # type: ignore[no-any-return]


def _in_standard_precision(value: Any) -> Any:
    """`tolist` would give a time in nanoseconds as a bare integer, and keep a long double."""
    if value.dtype.char in "gG":
        return value.astype(complex if value.dtype.kind == "c" else float)
    is_fine = value.dtype.kind in "mM" and np.datetime_data(value.dtype)[0] == "ns"
    return value.astype(f"{value.dtype.kind}8[us]") if is_fine else value


def item(value: Any) -> Any:
    return (
        _in_standard_precision(value).tolist()
        if isinstance(value, np.generic | np.ndarray)
        else value
    )


def is_same(this: Any, that: Any) -> bool | None:
    """Compares raw arrays bit for bit, with no copy. None leaves any others to their parts."""
    if type(this) is not np.ndarray or type(that) is not np.ndarray:
        return None
    if (this.dtype, this.shape) != (that.dtype, that.shape):
        return False
    if this.dtype.kind not in "biufmM" or this.itemsize > 8:
        return None
    return bool((this.view(bits := f"u{this.itemsize}") == that.view(bits)).all())


def copy(value: Any, copy_cell: Callable[[Any], Any]) -> Any:
    made = value.copy("K")
    copy_cells(np.asarray(made), copy_cell)
    return made


def copy_cells(array: Any, copy_cell: Callable[[Any], Any]) -> None:
    """A list in a cell belongs to its array, so a copy of the array needs its own."""
    for name in array.dtype.names or ():
        copy_cells(array[name], copy_cell)
    if array.dtype.kind == "O" and not {*map(type, array.flat)} <= {str, int, float, type(None)}:
        array[...] = np.fromiter(map(copy_cell, array.flat), object).reshape(array.shape)


def can_overwrite(target: Any, source: Any) -> bool:
    return bool(target.flags.writeable) and (target.shape, target.dtype) == (
        source.shape,
        source.dtype,
    )


def overwrite(target: Any, source: Any) -> None:
    if target.shape != source.shape:  # A real method has reshaped it, and is being undone.
        target.resize(source.shape)
    np.asarray(target)[...] = np.asarray(source)
    if hasattr(source, "mask"):
        target.soften_mask().mask = source.mask
        vars(target).update(_fill_value=source._fill_value, _hardmask=source.hardmask)
