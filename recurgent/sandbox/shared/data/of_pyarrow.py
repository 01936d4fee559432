"""Arrow's tables and arrays, which cross in its IPC format. None of them can change in place."""

from __future__ import annotations

import functools
import io
from typing import Any

import pyarrow as pa

from . import Column, ipc, refuse, require

_FORMS = ("Table", "RecordBatch", "ChunkedArray", "Array", "Scalar")
_FAMILIES = {"integer": "number", "floating": "number", "boolean": "bool", "timestamp": "datetime"}
_FAMILIES |= dict.fromkeys(("string", "large_string", "string_view"), "str")


def take_apart(value: Any) -> tuple[str, list[Any]]:
    form = next((form for form in _FORMS if isinstance(value, getattr(pa, form))), None)
    if form is None:
        raise refuse(value)
    if form == "Scalar":
        value = pa.repeat(value, 1)
    if form not in ("Table", "RecordBatch"):
        value = (pa.table if form == "ChunkedArray" else pa.record_batch)([value], names=[""])
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, value.schema, options=pa.ipc.IpcWriteOptions()) as writer:
        writer.write(value)
    ipc.check(stream := sink.getvalue())
    return form, [stream]


def build(form: str, parts: list[Any]) -> Any:
    require(form in _FORMS, "this is no value of Arrow")
    ipc.check(*parts)
    reader = pa.ipc.open_stream(*parts, options=pa.ipc.IpcReadOptions(use_threads=False))
    made = reader.read_all() if form in ("Table", "ChunkedArray") else reader.read_next_batch()
    made.validate(full=True)
    if form in ("Table", "RecordBatch"):
        return made
    return made.column(0)[0] if form == "Scalar" else made.column(0)


def columns(value: Any) -> list[Column] | None:
    def column(label: Any, array: Any) -> Column:
        kind = array.type
        found = (name for test, name in _FAMILIES.items() if getattr(pa.types, f"is_{test}")(kind))
        family = next(found, str(kind).replace("[", "<").replace("(", "<").partition("<")[0])
        return Column(label, str(kind), family, functools.partial(_head, array))

    if isinstance(value, pa.Table | pa.RecordBatch):
        return [*map(column, value.column_names, value.columns)]
    return [column(None, value)] if isinstance(value, pa.Array | pa.ChunkedArray) else None


def _head(array: Any, count: int | None) -> list[Any]:
    try:
        return [*array[:count].to_pylist()]
    except Exception:
        return [*map(item, array[:count])]


def item(value: Any) -> Any:
    try:
        return value.as_py() if isinstance(value, pa.Scalar) else value
    except Exception:  # Python has no value for some, such as a date after the year 9999.
        return pa.repeat(value, 1).to_string(skip_new_lines=True)[1:-1]
