"""A private file of lines that many processes append to, rotated when it grows large."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path

from .. import descriptors
from ..threads import ProcessLock
from .files import open_for_appending
from .locks import locked

ROTATE_BYTES = 64 * 2**20
ROTATED_FILES = 3

_TRUSTED_SECONDS = 0.001


class Journal:
    """Each line is one write to a file opened for appending, so processes do not interleave."""

    _descriptor = _inode = -1

    def __init__(self, name: str) -> None:
        self._path, self._name = Path(name), name
        self._lock = ProcessLock()
        self._trusted_until, self._era = 0.0, descriptors.era

    def look_ahead(self) -> None:
        """Check the file now, so that an `append` that follows at once need not."""
        self._trusted_until = time.monotonic() + _TRUSTED_SECONDS if self._is_current() else 0.0

    def append(self, line: bytes) -> None:
        with self._lock():
            is_trusted = time.monotonic() <= self._trusted_until and self._descriptor >= 0
            if not (is_trusted or self._is_current()):
                self._reopen()
            self._trusted_until = 0.0
            if os.write(self._descriptor, line) < len(line):
                self._inode = -1
                raise OSError("the disk is full")
            if sys.platform == "win32":  # There an open file keeps its folder from being removed.
                self.close()

    def _is_current(self) -> bool:
        """Whether the open file still has the name, and still has room."""
        try:
            status = os.stat(self._name)
        except OSError:
            return False
        is_ours = status.st_ino == self._inode and self._era == descriptors.era
        return is_ours and status.st_size <= ROTATE_BYTES

    def _reopen(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._rotate()
        descriptor = open_for_appending(self._name, os.O_RDWR | os.O_CREAT)
        self.close()
        self._descriptor, status = descriptor, os.fstat(descriptor)
        self._inode, self._era = status.st_ino, descriptors.era
        if stat.S_ISREG(status.st_mode):
            if status.st_mode & 0o077 and os.name == "posix":
                with contextlib.suppress(OSError):
                    os.chmod(self._name, 0o600)
            self._end_torn_line(status.st_size)

    def _end_torn_line(self, size: int) -> None:
        """A line that a crash left unfinished must not swallow the next one."""
        if size:
            os.lseek(self._descriptor, size - 1, os.SEEK_SET)
            if os.read(self._descriptor, 1) != b"\n":
                # A file that is still growing merely has another process's write under way.
                time.sleep(0.02)
                if os.fstat(self._descriptor).st_size == size:
                    os.write(self._descriptor, b"\n")

    def _rotate(self) -> None:
        def is_full() -> bool:
            try:
                return os.stat(self._name).st_size > ROTATE_BYTES
            except FileNotFoundError:
                return False

        if is_full():
            # Windows refuses while another program has one of them open, so a later line tries.
            in_use = [PermissionError] if os.name == "nt" else []
            with locked(Path(f"{self._name}.lock")), contextlib.suppress(*in_use):
                names = [self._name, *(f"{self._name}.{n + 1}" for n in range(ROTATED_FILES))]
                # Files move only as far as the first gap, so that such a try drops no more.
                moving = [*itertools.takewhile(os.path.exists, names[:-1])] if is_full() else []
                for newer, older in [*zip(moving, names[1:], strict=False)][::-1]:
                    with contextlib.suppress(FileNotFoundError):
                        os.replace(newer, older)

    def close(self) -> None:
        descriptor, self._descriptor, self._inode = self._descriptor, -1, -1
        if descriptor >= 0 and self._era == descriptors.check():
            os.close(descriptor)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # When Python ends, the modules that `close` needs may be gone, and the system closes all.
        if not is_finalizing():
            self.close()


journal_at = functools.lru_cache(maxsize=16)(Journal)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=journal_at.cache_clear)
