"""Turns what the kernel would refuse into an error that names the missing grant."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ..shared.grants import Grants, address, denied, is_under
from . import refusals
from .failures import EXCEPTION_EVENT
from .runner import ProgramRunner

_os_open = os.open
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_DEPTH_LIMIT = 16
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
        self,
        runner: ProgramRunner,
        grants: Grants,
        libraries: list[str],
        protected: Sequence[str],
        private: list[str],
        sqlite_denials: Mapping[str, Exception],
    ) -> None:
        self._runner, self._grants, self._libraries = runner, grants, [*libraries, *private]
        #: The worker's temporary folder, if it has one. Writing there is no effect.
        self._private = private
        self._sqlite_denials = sqlite_denials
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
            EXCEPTION_EVENT: self._notice_exception,
            "http.client.connect": lambda _connection, host, port: self._reach(host, port),
            "socket.getaddrinfo": lambda host, port, *_: self._reach(host, port),
            "socket.gethostbyname": self._reach,
            "socket.gethostbyaddr": self._reach,
            "socket.__new__": self._open_socket,
        }

    def install(self) -> None:
        sys.addaudithook(self._audit)
        if os.open in os.supports_dir_fd:
            os.open = _open_by_full_path
            os.supports_dir_fd.add(os.open)

    def begin(self, new_folder: str | None) -> None:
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

    def _notice_exception(self) -> None:
        """Deny the run if the exception that is being handled goes back to a refusal."""
        error = sys.exception()
        for each in refusals.with_causes(error) if error else ():
            self._runner.denial = self._runner.denial or self._denial_in(each)

    def _denial_in(self, error: BaseException) -> Exception | None:
        if isinstance(error, refusals.Refusal):
            return error.denial
        if found := refusals.natively_refused(error):
            path = _real(found)
            is_writing = is_under(path, self._grants.read) or not os.path.exists(path)
            grant = "write" if is_writing else "read"
            is_granted = is_under(path, [*self._grants.write, *self._private])
            return None if is_granted else denied(f"{grant} {path}", grant, path)
        return self._sqlite_denials.get(getattr(error, "sqlite_errorname", ""))

    def _open(self, path: Any, mode: str | None, flags: int) -> None:
        if isinstance(path, int) or path == os.devnull:
            return
        # The event does not tell which `dir_fd` a relative path starts from.
        unplaced = mode is None and not os.path.isabs(path)
        if flags & _WRITING:
            self._write(None if unplaced and self._grants.write else path)
        elif not unplaced and not _is_placeholder(path):
            self._read(path)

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
        # A name within an open folder could be anywhere, but the folder is known by its inode.
        if folder == -1 or os.path.isabs(path):
            self._write(path)
        elif not self._is_private(folder):
            self._write(None)

    def _is_private(self, folder: int) -> bool:
        places, path = [*map(os.stat, self._private)], "."
        with contextlib.suppress(OSError):
            for _ in range(_DEPTH_LIMIT):
                here = os.stat(path, dir_fd=folder)
                if any(os.path.samestat(here, place) for place in places):
                    return True
                path += "/.."
        return False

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
        if is_under(_real(path), self._private) if path is not None else not self._grants.write:
            return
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
            self._deny(
                "open a socket, only use urllib.request, requests or httpx", "hosts", "host:port"
            )

    def _deny(self, action: str, grant: str | None = None, value: str = "") -> NoReturn:
        denial = denied(action, grant, value)
        if not refusals.is_by_a_library():
            self._runner.denial = self._runner.denial or denial
        refusal = refusals.Refusal(errno.EACCES, str(denial))
        refusal.denial = denial
        raise refusal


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
