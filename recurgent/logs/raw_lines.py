"""The lines of the log's files: forwards, backwards, and as they are written."""

from __future__ import annotations

import codecs
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from ..errors import UsageError

LINE_LIMIT = 8 * 2**20
#: Stands in for a line beyond the limit, which is never held whole.
TOO_LONG = b"(too long)"

_BLOCK = 2**16
_POLL_SECONDS = 0.1

File = IO[bytes]


@contextmanager
def opened(paths: list[Path]) -> Iterator[list[File]]:
    """The files that exist, newest first. They stay readable through a rotation."""
    with ExitStack() as stack:
        # A rotation between two opens shows one file under two names.
        files = {_inode(file): stack.enter_context(file) for file in _existing(paths)}
        yield [_as_utf8(file, stack) for file in files.values()]


def size(files: list[File]) -> int:
    return sum(os.fstat(file.fileno()).st_size for file in files)


def forwards(files: list[File]) -> Iterator[bytes]:
    for file in reversed(files):
        while line := file.readline(LINE_LIMIT):
            yield line if len(line) < LINE_LIMIT else _skip_rest(line, file)


def backwards(files: list[File], end: int | None = None) -> Iterator[bytes]:
    """The lines, newest first. `end` is where to start in the newest file."""
    for file in files:
        position, end = size([file]) if end is None else end, None
        pieces: list[bytes] = []
        length = 0
        while position:
            step = min(position, _BLOCK)
            position = file.seek(position - step)
            *lines, last = file.read(step).split(b"\n")
            length += len(last)
            pieces = [last, *pieces] if length < LINE_LIMIT else [TOO_LONG]
            if lines:
                if length:
                    yield b"".join(pieces)
                yield from lines[:0:-1]
                pieces, length = lines[:1], len(lines[0])
        if length:
            yield b"".join(pieces)


class Tail:
    """The lines that come after those now in `files`, through every rotation."""

    def __init__(self, paths: list[Path], files: list[File]) -> None:
        self._paths = paths
        #: Where the newest file's whole lines end.
        self.start = 0
        self._file: File | None = None
        if files:
            self._file = os.fdopen(os.dup(files[0].fileno()), "rb")
            end = size(files[:1])
            offset = files[0].seek(max(end - LINE_LIMIT, 0))
            self.start = offset + files[0].read(end - offset).rfind(b"\n") + 1

    def __iter__(self) -> Iterator[bytes]:
        waiting = [self._file] if self._file else []
        for file in waiting:
            file.seek(0, os.SEEK_END)  # The duplicate descriptor shares, and moved, the offset.
            file.seek(self.start)
        try:
            while True:
                if waiting:
                    yield from _whole_lines(waiting[0])
                if len(waiting) < 2:
                    waiting += self._newer_than(waiting[0] if waiting else None)
                    # The pause also lets a writer who has not yet seen a rotation finish.
                    time.sleep(_POLL_SECONDS)
                if len(waiting) > 1:
                    yield from forwards(waiting[:1])
                    waiting.pop(0).close()
        finally:
            for file in waiting:
                file.close()

    def _newer_than(self, held: File | None) -> list[File]:
        newer: dict[int, File] = {}
        for file in _existing(self._paths):
            if held and _inode(file) == _inode(held):
                file.close()
                break
            # A log that was deleted leaves rotated files behind, which are not news.
            is_rotated = file.name != str(self._paths[0])
            is_old = held and is_rotated and _changed(file) < _changed(held)
            if is_old or newer.setdefault(_inode(file), file) is not file:
                file.close()
        return [*newer.values()][::-1]


def _whole_lines(file: File) -> Iterator[bytes]:
    if size([file]) < file.tell():
        file.seek(0)
    while line := file.readline(LINE_LIMIT):
        if len(line) >= LINE_LIMIT:
            yield _skip_rest(line, file)
        elif line.endswith(b"\n"):
            yield line
        else:
            file.seek(-len(line), os.SEEK_CUR)
            return


def _skip_rest(piece: bytes, file: File) -> bytes:
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(_BLOCK)
    return TOO_LONG


def _existing(paths: list[Path]) -> Iterator[File]:
    for path in paths:
        try:
            if path.exists() and not path.is_file():
                raise UsageError(f"{path} is not a regular file, so it cannot be read as a log.")
            yield _open(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def _open(path: Path) -> File:
    if sys.platform == "win32":  # An ordinary reader there would keep the log from rotating.
        from ..storage import windows

        return open(path, "rb", opener=lambda name, _flags: windows.open_for_reading(name))
    return path.open("rb")


def _as_utf8(file: File, stack: ExitStack) -> File:
    """The file, or a UTF-8 copy: PowerShell saves `recurgent log --json > copy` as UTF-16."""
    is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    file.seek(0)
    if not is_wide:
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    blocks = iter(lambda: file.read(_BLOCK), b"")
    copy.writelines(text.encode() for text in codecs.iterdecode(blocks, "utf-16", "replace"))
    copy.seek(0)
    return copy


def _inode(file: File) -> int:
    return os.fstat(file.fileno()).st_ino


def _changed(file: File) -> int:
    return os.fstat(file.fileno()).st_mtime_ns
