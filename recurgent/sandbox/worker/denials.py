"""Turns what the kernel would refuse into an error that names the missing grant."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ..shared.grants import Grants, address, denied, is_under
from .runner import ProgramRunner

_os_open = os.open
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NEVER = {
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"),
        "start a process",
    ),
    **dict.fromkeys(("os.kill", "os.killpg"), "signal a process"),
    **dict.fromkeys(("os.chmod", "os.chown"), "change a file's permissions"),
    **dict.fromkeys(("os.symlink", "os.link"), "make links"),
}


class DenialHook:
    """An audit hook with the lock-down's rules. It also notices when a program writes."""

    def __init__(
        self, runner: ProgramRunner, grants: Grants, libraries: list[str], protected: Sequence[str]
    ) -> None:
        self._runner, self._grants, self._libraries = runner, grants, libraries
        #: The kernel cannot leave a part out of a grant, so only this hook guards these paths.
        self._protected = protected
        self._has_written = False
        self._folder, self._has_moved = "/", False
        self._checks: dict[str, Any] = {
            "os.chdir": self._move,
            "open": self._open,
            "os.listdir": self._read,
            "os.scandir": self._read,
            "os.mkdir": self._make_folder,
            "os.remove": self._remove,
            "os.rmdir": self._remove,
            "os.rename": self._rename,
            "shutil.rmtree": self._spare_protected,
            "os.truncate": self._truncate,
            "sqlite3.connect": self._open_database,
            "http.client.connect": lambda _connection, host, port: self._reach(host, port),
            "socket.getaddrinfo": lambda host, port, *_: self._reach(host, port),
            "socket.gethostbyname": self._reach,
            "socket.gethostbyaddr": self._reach,
            "socket.__new__": self._open_socket,
        }

    def install(self) -> None:
        self._runner.before_run = self._begin
        sys.addaudithook(self._audit)
        os.open = _open_by_full_path
        os.supports_dir_fd.add(os.open)
        if self._grants.write:
            import shutil

            # Copies keep their content; the lock-down lets nobody set modes or times.
            shutil.copymode = shutil.copystat = lambda *paths, **options: None

    def _begin(self, new_folder: str | None) -> None:
        self._has_written = False
        if self._has_moved or new_folder:
            self._folder = new_folder or self._folder
            with contextlib.suppress(OSError):
                os.chdir(self._folder)
            self._has_moved = False

    def _move(self, _path: Any) -> None:
        self._has_moved = True

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._checks:
            self._checks[event](*arguments)
        elif event in _NEVER:
            self._deny(_NEVER[event])

    def _open(self, path: Any, mode: str | None, flags: int) -> None:
        if isinstance(path, int) or path == os.devnull:
            return
        # The event does not tell which `dir_fd` a relative path starts from.
        unplaced = mode is None and not os.path.isabs(path)
        if flags & _WRITING:
            self._write(None if unplaced and self._grants.write else path)
        elif not unplaced and not _is_placeholder(path):
            self._read(path)

    def _open_database(self, path: Any) -> None:
        if path not in (":memory:", "") and not os.fsdecode(path).startswith("file:"):
            if is_under(_real(path), self._grants.read) and not self._may_write(path):
                self._read(path)
            else:
                self._write(path)

    def _read(self, path: Any) -> None:
        if isinstance(path, int):
            return
        real = _real(path or ".")
        if not is_under(real, [*self._grants.read, *self._grants.write, *self._libraries]):
            self._deny(f"read {real}", "read", real)

    def _make_folder(self, path: Any, _mode: int, folder: int) -> None:
        if not os.path.isdir(path):
            self._remove(path, folder)

    def _remove(self, path: Any, folder: int) -> None:
        self._write(path if folder == -1 else None)

    def _rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        self._remove(source, source_folder)
        self._remove(target, target_folder)

    def _spare_protected(self, path: Any, *_: Any) -> None:
        """Deny a change within a protected path, or to a whole folder that holds one."""
        real = _real(path) if self._protected else ""
        for protected in self._protected:
            holds_it = is_under(protected, [real]) and os.path.lexists(protected)
            if holds_it or is_under(real, [protected]):
                self._deny(f"change {protected}, which Recurgent relies on", "write", protected)

    def _truncate(self, path: Any, _length: int) -> None:
        if not isinstance(path, int):
            self._write(path)

    def _may_write(self, path: Any) -> bool:
        return is_under(_real(path), self._grants.write)

    def _write(self, path: Any) -> None:
        if path is not None and not self._may_write(path):
            self._deny(f"write {_real(path)}", "write", _real(path))
        if path is not None:
            self._spare_protected(path)
        if not self._has_written:
            self._has_written = True
            self._runner.link.reach_out("effect")

    def _reach(self, host: Any, port: Any = None) -> None:
        target = address(os.fsdecode(host or "localhost"), port or None)
        self._deny(f"reach {target}", "hosts", target)

    def _open_socket(self, _socket: Any, family: int, *_: Any) -> None:
        if family != 1:  # AF_UNIX, of which asyncio makes a pair.
            self._deny("open a socket, only use urllib.request", "hosts", "host:port")

    def _is_in_a_package(self) -> bool:
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_filename != "<program>":
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package not in sys.stdlib_module_names and package != "recurgent":
                return True
            frame = frame.f_back
        return False

    def _deny(self, action: str, grant: str | None = None, value: str = "") -> NoReturn:
        error = denied(action, grant, value)
        if (grant == "hosts" and value != "host:port") or not self._is_in_a_package():
            self._runner.denial = self._runner.denial or error
        raise PermissionError(13, str(error))


def _open_by_full_path(
    path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
) -> int:
    """`os.open`, such that a path is still relative only if it starts from `dir_fd`."""
    if dir_fd is None and path and not os.path.isabs(path):
        path = os.path.join(os.getcwd(), os.fsdecode(path))
    return _os_open(path, flags, mode, dir_fd=dir_fd)


def _is_placeholder(path: Any) -> bool:
    """To quote a syntax error's line, the parser tries to open "<unknown>" or the like."""
    return isinstance(path, str) and path.startswith("<") and path.endswith(">")


def _real(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))
