"""What a program may touch, and the words for when it may not."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import DeniedError
from .data import ALIASES

FILE_SIZE_LIMIT = 4 * 2**30
OPEN_FILES_LIMIT = 256

# The packages that programs for a library import along with it.
_COMPANIONS = {
    "pandas": ("numpy", "dateutil", "pytz"),
    "scipy": ("numpy",),
    "matplotlib": ("numpy", "mpl_toolkits", "cycler", "PIL"),
    "requests": ("urllib3",),
}


class Grants(NamedTuple):
    """The paths, hosts and packages that an agent's programs may use."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()

    def allows_host(self, host: str, port: int | None) -> bool:
        """Whether `host` may be reached on `port`, or merely looked up if that is None."""
        name = address(host, None)
        if port is None:
            return any(split_address(granted)[0] == name for granted in self.hosts)
        return name in self.hosts or address(host, port) in self.hosts

    def allows_import(self, package: str) -> bool:
        return any(package in (name, *_COMPANIONS.get(name, ())) for name in self.imports)

    def require_within(self, wider: Grants) -> None:
        """Raise unless these grants allow nothing that `wider` does not."""
        excess = {
            "read": [path for path in self.read if not is_under(path, wider.read + wider.write)],
            "write": [path for path in self.write if not is_under(path, wider.write)],
            "hosts": [h for h in self.hosts if not {h, split_address(h)[0]} & {*wider.hosts}],
            "imports": [package for package in self.imports if not wider.allows_import(package)],
        }
        for grant, values in excess.items():
            if values:
                raise denied("give a child more than it has itself", grant, values[0])


def is_under(path: str, roots: Iterable[str]) -> bool:
    if os.name == "nt":
        path, roots = os.path.normcase(path), map(os.path.normcase, roots)
    return any(path == root or path.startswith(root.rstrip(os.sep) + os.sep) for root in roots)


def database_of(path: str) -> str | None:
    """The SQLite database whose journal would have this name, if any would."""
    database, _, suffix = path.rpartition("-")
    return database if suffix in ("journal", "wal", "shm") else None


def address(host: str, port: int | None) -> str:
    """A host, or a host and port, spelled as in a grant or a URL."""
    name = host.lower().rstrip(".").strip("[]")
    name = f"[{name}]" if ":" in name else name
    return name if port is None else f"{name}:{port}"


def split_address(granted: str) -> tuple[str, str]:
    host, _, port = granted.rpartition(":")
    return (host, port) if host and port.isdigit() else (granted, "")


def denied(action: str, grant: str | None = None, value: str = "") -> DeniedError:
    way_out = f"Grant it with {grant}=[{value!r}]." if grant else "No grant allows that."
    return DeniedError(f"The program may not {action}. {way_out}")


def beyond_wasm(action: str, instead: str) -> DeniedError:
    return DeniedError(
        f'The WebAssembly sandbox cannot {action}. {instead}, or use sandbox="process" on Linux, '
        'WSL or macOS. sandbox="inline" can do it anywhere, but has no isolation.'
    )


def compiled(package: str) -> DeniedError:
    instead = "Do without it"
    if package in ALIASES:
        instead = "Pass and return plain lists and dicts, and grant no such package"
    return beyond_wasm(f"load {package}, which has compiled code", instead)
