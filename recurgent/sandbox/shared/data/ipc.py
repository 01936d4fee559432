"""Checks an Arrow IPC stream before a library reads it.

Readers believe the sizes that a stream states, inflate what is compressed, and hand an extension
type to whatever code has registered it. The numbers here are those of the fields in Arrow's
`Message.fbs` and `Schema.fbs`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from . import UNBACKED_LIMIT, require

_SCHEMA, _DICTIONARY, _BATCH = 1, 2, 3
_FIXED_SIZE_TYPES = (15, 16)
_HARMLESS_EXTENSIONS = (
    *(b"arrow.uuid", b"arrow.json", b"arrow.bool8", b"arrow.fixed_shape_tensor"),
    *(b"pandas.period", b"pandas.interval"),
)
_DEPTH_LIMIT = 60


class _Table:
    """A FlatBuffers table, given the place of the offset that points to it."""

    def __init__(self, data: memoryview, pointer: int) -> None:
        self._data = data
        self._start = pointer + self._read("I", pointer)
        self._slots = self._start - self._read("i", self._start)

    def _read(self, code: str, place: int) -> int:
        require(place >= 0, "an offset is negative")
        return int(struct.unpack_from(f"<{code}", self._data, place)[0])

    def place(self, field: int) -> int:
        """Where the field is, or 0 if it is absent."""
        slot = 4 + 2 * field
        offset = slot < self._read("H", self._slots) and self._read("H", self._slots + slot)
        return offset and self._start + offset

    def number(self, field: int, code: str) -> int:
        return (place := self.place(field)) and self._read(code, place)

    def table(self, field: int) -> _Table:
        require(self.place(field), "a part is missing")
        return _Table(self._data, self.place(field))

    def _vector(self, field: int, width: int) -> range:
        if not (place := self.place(field)):
            return range(0)
        start = place + self._read("I", place) + 4
        end = start + width * self._read("I", start - 4)
        require(end <= len(self._data), "a list is cut short")
        return range(start, end, width)

    def tables(self, field: int) -> Iterator[_Table]:
        return (_Table(self._data, place) for place in self._vector(field, 4))

    def raw(self, field: int, width: int = 1) -> memoryview:
        places = self._vector(field, width)
        return self._data[places.start : places.stop]

    def structs(self, field: int, code: str) -> list[Any]:
        return [*struct.iter_unpack(code, self.raw(field, struct.calcsize(code)))]


def check(stream: bytes) -> None:
    """Raises ValueError or struct.error."""
    rest, room = memoryview(stream), 8 * len(stream) + UNBACKED_LIMIT
    while True:
        marker, size = struct.unpack_from("<iI", rest)
        require(marker == -1 and size <= len(rest) - 8, "this is no Arrow stream")
        if not size:
            return
        message, rest = _Table(rest[8 : 8 + size], 0), rest[8 + size :]
        kind, header, body = message.number(1, "B"), message.table(2), message.number(3, "q")
        require(
            0 <= body <= len(rest) and kind in (_SCHEMA, _DICTIONARY, _BATCH), "it is cut short"
        )
        if kind == _SCHEMA:
            _check_schema(header, size)
        else:
            room -= _check_batch(header.table(1) if kind == _DICTIONARY else header, body)
            require(room >= 0, "it claims more items than it holds")
        rest = rest[body:]


def _check_schema(schema: _Table, room: int) -> None:
    """Parts can be shared, so each is counted against the schema's size whenever it is met."""
    waiting = [(schema, 0)]
    while waiting:
        part, depth = waiting.pop()
        for entry in part.tables(6 if depth else 2):
            key, value = entry.raw(0), entry.raw(1)
            room -= 4 + len(key) + len(value)
            if key == b"ARROW:extension:name" and value not in _HARMLESS_EXTENSIONS:
                name = bytes(value[:60]).decode(errors="replace")
                raise ValueError(f"the extension type {name} cannot cross the sandbox")
        children = [(child, depth + 1) for child in part.tables(5 if depth else 1)]
        room -= 4 * len(children) + (len(part.raw(0)) if depth else 0)
        require(room >= 0 and depth <= _DEPTH_LIMIT, "its schema is too large")
        if depth and part.number(2, "B") in _FIXED_SIZE_TYPES:
            require(0 <= part.table(3).number(0, "i") <= UNBACKED_LIMIT, "a type is too wide")
        waiting += children


def _check_batch(batch: _Table, body: int) -> int:
    """Gives the length of its longest array."""
    require(not batch.place(3), "a compressed stream is not allowed")
    nodes, buffers = batch.structs(1, "<qq"), batch.structs(2, "<qq")
    is_inside = all(0 <= start <= start + size <= body for start, size in buffers)
    require(is_inside and sum(size for _, size in buffers) <= body, "a buffer is out of bounds")
    counts = [count for (count,) in batch.structs(4, "<q")]
    require(all(0 <= count <= len(buffers) for count in counts), "a buffer is missing")
    rows = batch.number(0, "q")
    require(rows >= 0 and all(0 <= nulls <= size for size, nulls in nodes), "a length is wrong")
    return max([rows, *(size for size, _ in nodes)])
