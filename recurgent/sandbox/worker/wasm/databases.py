"""Gives a program a copy of a SQLite file to read. WASI has no locks, so none can be changed."""

from __future__ import annotations

import os
import sqlite3
import sys
from typing import Any
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from ...shared.grants import beyond_wasm
from ..databases import Databases
from . import engine

_INSTEAD = "Have the program return the rows"
# These two bytes of the header say that a database has a write-ahead log, which a copy has not.
_LOG_MODE = slice(18, 20)


class Copies(Databases):
    """Connections in memory, which need neither locks nor closing."""

    def adapt(self, module: Any) -> None:
        connect = module.connect
        self.denials["SQLITE_READONLY"] = beyond_wasm("change a SQLite file", _INSTEAD)
        self.denials["SQLITE_CANTOPEN"] = beyond_wasm("make or attach a SQLite file", _INSTEAD)

        def connect_to_a_copy(database: Any, *args: Any, **options: Any) -> Any:
            path = _path(os.fsdecode(database), options.pop("uri", False))
            connection = connect(":memory:", *args, **options)
            if path:
                if content := self._content(path):
                    connection.deserialize(content)
                connection.execute("PRAGMA query_only = true")
                connection.set_authorizer(_stay_read_only)
            return connection

        module.connect = sqlite3.connect = connect_to_a_copy

    def _content(self, path: str) -> bytearray:
        sys.audit("open", path, "r", os.O_RDONLY)
        try:
            content = bytearray(engine.call("database", os.path.realpath(path), about=path))
        except FileNotFoundError:
            return bytearray()  # SQLite would make the file, and find no table in it.
        except ValueError as error:
            raise sqlite3.DatabaseError(*error.args) from None
        if content:
            content[_LOG_MODE] = b"\1\1"
        return content


def _path(name: str, is_uri: bool) -> str | None:
    """None for a database in memory."""
    if is_uri and name.startswith("file:"):
        address = urlsplit(name)
        if parse_qs(address.query).get("mode") == ["memory"] or address.path == ":memory:":
            return None
        name = url2pathname(name.removeprefix("file:").partition("?")[0])
    return None if name in ("", ":memory:") else name


def _stay_read_only(action: int, first: str | None, *_: Any) -> int:
    """A change to the copy would be lost unnoticed."""
    is_the_switch = action == sqlite3.SQLITE_PRAGMA and str(first).lower() == "query_only"
    return sqlite3.SQLITE_IGNORE if is_the_switch else sqlite3.SQLITE_OK
