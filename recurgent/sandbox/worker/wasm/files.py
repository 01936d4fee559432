"""Has the engine open and change all files. Python's `os` and `open` are replaced for that."""

from __future__ import annotations

import _pyio  # type: ignore[import-not-found]
import builtins
import errno
import gc
import io
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import engine

_WRITE_SIZE = 2**20
_open_descriptors: set[int] = set()
_changes: set[str] = set()
_CHANGING = frozenset({"open", "mkdir", "rmdir", "rename"})


class _Entry:
    """Stands for `os.DirEntry`."""

    def __init__(self, folder: Any, name: str, *kinds: bool) -> None:
        self.name = os.fsencode(name) if isinstance(folder, bytes) else name
        self.path = os.path.join(folder, self.name)
        self._is_folder, self._is_file, self._is_link = kinds

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is_folder and (follow_symlinks or not self._is_link)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is_file and (follow_symlinks or not self._is_link)

    def is_symlink(self) -> bool:
        return self._is_link

    def is_junction(self) -> bool:
        return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"


class _Entries:
    """Stands for what `os.scandir` gives."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._rest = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._rest)

    def __enter__(self) -> _Entries:
        return self

    def close(self, *_: object) -> None:
        self._rest = iter(())

    __exit__ = close


class _Calls:
    """Each public method replaces the function of `os` that has its name, audit event included."""

    _folder = os.sep

    def _full(self, path: Any, dir_fd: int | None = None) -> str:
        if dir_fd is not None:
            raise NotImplementedError("dir_fd is unavailable on this platform")
        name = os.fsdecode(path)
        return name if name in ("", os.devnull) else os.path.join(self._folder, name)

    def _call(self, name: str, path: Any, *rest: Any, dir_fd: int | None = None) -> Any:
        if not (full := self._full(path, dir_fd)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), full)
        _changes.update(_CHANGING & {name})
        return engine.call(name, full, *rest, about=os.fspath(path))

    def getcwd(self) -> str:
        return self._folder

    def getcwdb(self) -> bytes:
        return os.fsencode(self._folder)

    def chdir(self, path: Any) -> None:
        sys.audit("os.chdir", path)
        if not os.path.isdir(path):
            self.stat(path)
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
        self._folder = self._realpath(os.fsdecode(path))

    def open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        sys.audit("open", os.fspath(path), "", flags)
        _open_descriptors.add(fd := self._call("open", path, flags, mode, dir_fd=dir_fd))
        return fd

    def close(self, fd: int) -> None:
        _open_descriptors.discard(fd)
        engine.call("close", fd)

    def read(self, fd: int, size: int) -> Any:
        return engine.call("read", fd, size)

    def readinto(self, fd: int, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(fd, len(view))
        view[: len(data)] = data
        return len(data)

    def write(self, fd: int, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view) if fd not in (1, 2) else 0, _WRITE_SIZE):
            part = bytes(view[start : start + _WRITE_SIZE])
            if (written := engine.call("write", fd, part)) < len(part):
                return int(start + written)
        return len(view)

    def lseek(self, fd: int, position: int, whence: int) -> Any:
        return engine.call("lseek", fd, position, whence)

    def ftruncate(self, fd: int, length: int) -> None:
        engine.call("ftruncate", fd, length)

    def truncate(self, path: Any, length: int) -> None:
        if isinstance(path, int):
            self.ftruncate(path, length)
        else:
            with builtins.open(path, "r+b") as file:
                file.truncate(length)

    def fsync(self, fd: Any) -> None:
        engine.call("fsync", fd if isinstance(fd, int) else fd.fileno())

    fdatasync = fsync

    def isatty(self, fd: int) -> bool:
        return False

    def fstat(self, fd: int) -> os.stat_result:
        return _status(*engine.call("stat", fd, True))

    def stat(self, path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
        if isinstance(path, int):
            return self.fstat(path)
        return _status(*self._call("stat", path, follow_symlinks, dir_fd=dir_fd))

    def lstat(self, path: Any, *, dir_fd: int | None = None) -> Any:
        return self.stat(path, dir_fd=dir_fd, follow_symlinks=False)

    def access(self, path: Any, mode: int, **_: Any) -> bool:
        try:
            return bool(self._call("access", path, mode))
        except OSError:
            return False

    def readlink(self, path: Any, *, dir_fd: int | None = None) -> Any:
        return _like(path, self._call("readlink", path, dir_fd=dir_fd))

    def _realpath(self, path: Any, *, strict: Any = False) -> Any:
        if strict is True:
            self.stat(path)
        try:
            return _like(path, self._call("realpath", os.fspath(path) or "."))
        except OSError:
            return os.path.abspath(path)

    def scandir(self, path: Any = None) -> _Entries:
        folder = "." if path is None else os.fspath(path)
        sys.audit("os.scandir", folder)
        return _Entries([_Entry(folder, *found) for found in self._call("scandir", folder)])

    def listdir(self, path: Any = None) -> list[Any]:
        return [entry.name for entry in self.scandir(path)]

    def mkdir(self, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        sys.audit("os.mkdir", path, mode, -1)
        self._call("mkdir", path, mode, dir_fd=dir_fd)

    def remove(self, path: Any, *, dir_fd: int | None = None) -> None:
        sys.audit("os.remove", path, -1)
        self._call("remove", path, dir_fd=dir_fd)

    unlink = remove

    def rmdir(self, path: Any, *, dir_fd: int | None = None) -> None:
        sys.audit("os.rmdir", path, -1)
        self._call("rmdir", path, dir_fd=dir_fd)

    def rename(self, src: Any, dst: Any, *, replaces: bool = False) -> None:
        sys.audit("os.rename", src, dst, -1, -1)
        self._call("rename", src, self._full(dst), replaces)

    def replace(self, src: Any, dst: Any) -> None:
        self.rename(src, dst, replaces=True)


def _status(fields: Any, more: dict[str, Any]) -> os.stat_result:
    # A field that WASI's `stat_result` lacks would be refused.
    known = {name: value for name, value in more.items() if hasattr(os.stat_result, name)}
    return os.stat_result(fields, known)


def _like(path: Any, text: str) -> Any:
    return os.fsencode(text) if isinstance(os.fspath(path), bytes) else text


def may_have_changed() -> bool:
    """Whether a file may have changed since the last call. Listing a folder is far slower."""
    has_changed = bool(_changes)
    _changes.clear()
    return has_changed


def are_left_open() -> bool:
    if _open_descriptors:
        gc.collect()
    return bool(_open_descriptors)


def install() -> None:
    """This comes before most imports, since modules keep their own references to these."""
    calls = _Calls()
    for name in vars(_Calls):
        if not name.startswith("_"):
            setattr(os, name, getattr(calls, name))
    os.path.realpath = calls._realpath  # type: ignore[assignment]
    os.DirEntry = _Entry  # type: ignore[assignment,misc]
    for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        abilities.clear()
    os.supports_follow_symlinks.add(os.stat)
    # The library's `open` in Python builds on `os`. Its buffers and decoding can stay compiled.
    for name in ("BufferedRandom", "BufferedReader", "BufferedWriter", "TextIOWrapper"):
        setattr(_pyio, name, getattr(io, name))
    builtins.open = io.open = sys.modules["tokenize"]._builtin_open = _pyio.open  # type: ignore[attr-defined]
    io.FileIO = _pyio.FileIO  # type: ignore[misc]
    io.open_code = lambda path: builtins.open(path, "rb")  # noqa: SIM115


def serve_imports() -> None:
    """Have further modules imported from the host's folders, in place of the builder's."""
    finder: Any = sys.modules["importlib._bootstrap_external"]
    finder._os, finder._io = os, types.SimpleNamespace(**vars(io))
    finder._path_isabs, finder.path_separators = os.path.isabs, f"/{os.sep}"
    # The host's bytecode is for another version of Python.
    sys.implementation.cache_tag = None  # type: ignore[assignment]
    sys.path.clear()
    sys.path_importer_cache.clear()
    for module in sys.modules.values():
        if isinstance(loader := getattr(module, "__loader__", None), finder.SourceFileLoader):
            loader.get_source = lambda name: None  # A traceback would ask for the builder's file.
