"""Decides which paths a wasm worker may use. Its safety rests on this, as on a kernel's rules."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ...shared.grants import is_under
from .. import temporary

# These would show the memory, the variables and the open files of other processes, or the engine's.
_HIDDEN = ("/proc", "/dev/fd")


class Access:
    """Each method gives the path that is to be used, with no link in it, or raises OSError."""

    def __init__(
        self, readable: Sequence[str], writable: Sequence[str], protected: Sequence[str], own: str
    ) -> None:
        """`own` is the worker's temporary folder, or "" if it has none."""
        self._own = [own] if own else []
        self._writable = [*writable, *self._own]
        self._readable = [*readable, *self._writable]
        # Letter case is ignored in what is forbidden, because the file system may ignore it too.
        self._protected = [path.casefold() for path in protected]
        roots = os.path.dirname(os.path.dirname(own))
        self._others = os.path.join(roots, temporary.PREFIX).casefold()

    def to_look_at(self, path: str) -> str:
        """Any path on this machine, as it is. Only its metadata may be read."""
        if sys.platform == "win32":
            path = os.path.abspath(path)  # This also turns a name such as COM1 into a device's.
            drive, rest = os.path.splitdrive(path)
            # Windows would send the name of a share, and the user's credentials, to its server.
            shares = [os.path.splitdrive(each)[0].casefold() for each in self._readable]
            if ":" in rest or (drive[1:] != ":" and drive.casefold() not in shares):
                refuse()
        return path

    def to_read(self, path: str) -> str:
        real = os.path.realpath(self.to_look_at(path))
        self._require(real, self._readable)
        return real

    def to_write(self, path: str) -> str:
        real = os.path.realpath(self.to_look_at(path))
        self._require(real, self._writable)
        if is_under(real.casefold(), self._protected):
            refuse()
        return real

    def to_make_or_remove(self, path: str) -> str:
        """A name in a folder that may be written. If it is a link, the link itself is meant."""
        folder, name = os.path.split(self.to_look_at(path).rstrip(os.sep))
        if name in ("", os.curdir, os.pardir):
            refuse(errno.EINVAL)
        entry = os.path.join(self.to_write(folder), name)
        self._require(entry, self._writable)
        # A short name on Windows is another spelling, which only resolving it uncovers.
        for spelled in {entry.casefold(), os.path.realpath(entry).casefold()}:
            holds_one = any(is_under(each, [spelled]) for each in self._protected)
            if spelled in self._protected or (holds_one and os.path.lexists(entry)):
                refuse()
        return entry

    def _require(self, real: str, granted: Sequence[str]) -> None:
        is_anothers = real.casefold().startswith(self._others) and not is_under(real, self._own)
        if is_anothers or is_under(real, _HIDDEN) or not is_under(real, granted):
            refuse()


def refuse(number: int = errno.EACCES) -> NoReturn:
    raise OSError(number, os.strerror(number))
