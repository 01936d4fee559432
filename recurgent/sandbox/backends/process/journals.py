"""A helper process that opens and removes the journals of a worker's granted SQLite databases.

It is forked before the lock-down, runs no program, and touches no other names. The host cannot do
this job: closing a file drops all the locks that a process has on it, also those of its own SQLite.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import stat
import struct
import threading
from collections.abc import Sequence

from ...shared.grants import Grants, database_of, is_under
from ...worker.databases import Journals
from .. import granted_paths

_MAGIC = b"SQLite format 3\0"
_REQUEST = struct.Struct("i4096s")
_REMOVE = -1
_SAFELY = os.O_NOFOLLOW | os.O_NONBLOCK
# Every connection to a database in WAL mode holds a lock within these bytes.
_LOCKED_BYTES, _FIRST_LOCKED_BYTE = 512, 2**30


def start(grants: Grants, protected: Sequence[str], channel: int) -> Journals | None:
    """Fork the helper, if the grants may hold a database whose folder cannot be written."""
    if not (any(map(_may_hold_a_database, grants.read)) or any(map(_is_database, grants.write))):
        return None
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            ours.close()
            os.close(channel)  # The host learns of the worker's end when the channel closes.
            _serve(theirs, grants, protected)
        finally:
            os._exit(0)
    theirs.close()
    lock = threading.Lock()

    def ask(path: str, flags: int | None) -> int:
        with lock:
            ours.sendall(_REQUEST.pack(_REMOVE if flags is None else flags, os.fsencode(path)))
            answer, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
        if number := answer[0] if answer else errno.EIO:
            raise OSError(number, os.strerror(number))
        return descriptors[0] if descriptors else 0

    return ask


def _serve(worker: socket.socket, grants: Grants, protected: Sequence[str]) -> None:
    while request := worker.recv(_REQUEST.size, socket.MSG_WAITALL):
        flags, padded = _REQUEST.unpack(request)
        path, descriptors, number = os.fsdecode(padded.partition(b"\0")[0]), [], 0
        database = database_of(path) or ""
        may_write = is_under(database, grants.write) and not is_under(database, protected)
        try:
            if path != os.path.normpath(path) or not (may_write or is_under(database, grants.read)):
                raise PermissionError
            descriptors = _act(database, path, flags, may_write)
        except Exception as error:
            number = getattr(error, "errno", None) or errno.EACCES
        socket.send_fds(worker, [bytes([number])], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _act(database: str, path: str, flags: int, may_write: bool) -> list[int]:
    name = os.path.basename(path)
    with granted_paths.opened(os.path.dirname(path)) as folder:
        base = os.path.basename(database)
        owner = os.stat(base, dir_fd=folder, follow_symlinks=False)
        if not _is_database(base, folder) or not (may_write or owner.st_size):
            raise PermissionError
        if flags == _REMOVE:
            os.remove(name, dir_fd=folder) if may_write else _remove_unused_log(base, folder)
            return []
        # Even a reader needs the two files of WAL mode to exist, though they may be empty.
        if flags & os.O_CREAT and (may_write or not name.endswith("-journal")):
            with contextlib.suppress(FileExistsError):
                made = os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
                with contextlib.suppress(OSError):
                    os.fchmod(made, owner.st_mode & 0o666)
                    os.fchown(made, owner.st_uid, owner.st_gid)
                os.close(made)
        is_file = stat.S_ISREG(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
        if not is_file or (flags & os.O_ACCMODE and not may_write):
            raise PermissionError
        return [os.open(name, flags & os.O_ACCMODE | _SAFELY, dir_fd=folder)]


def _remove_unused_log(base: str, folder: int) -> None:
    """Remove what a reader needed as SQLite would: only if it is empty, and nobody is connected."""
    if os.stat(base + "-wal", dir_fd=folder).st_size:
        return
    with open(os.open(base, os.O_RDWR | _SAFELY, dir_fd=folder), "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCKED_BYTES, _FIRST_LOCKED_BYTE)
        if not os.stat(base + "-wal", dir_fd=folder).st_size:
            os.remove(base + "-shm", dir_fd=folder)
            os.remove(base + "-wal", dir_fd=folder)


def _may_hold_a_database(path: str) -> bool:
    return os.path.isdir(path) or _is_database(path)


def _is_database(path: str, folder: int | None = None) -> bool:
    """Whether this is a SQLite file, or an empty file that may become one."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG(os.stat(path, dir_fd=folder, follow_symlinks=False).st_mode):
            with open(os.open(path, os.O_RDONLY | _SAFELY, dir_fd=folder), "rb") as file:
                return file.read(len(_MAGIC)) in (_MAGIC, b"")
    return False
