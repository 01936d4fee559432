"""Announces the files that polars and Arrow write, as their native code raises no audit event.

The kernel guards these files either way. But a write must also count as an effect, so that a failed
program is not repaired and run again after it.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .import_hooks import ImportHooks

_WRITER = re.compile(r"(write|sink)_(csv|parquet|ipc.*|(nd)?json|avro|table|feather|.*dataset)")
_TARGETS = ("file", "path", "where", "dest", "output_file", "base_dir", "root_path")


def install(hooks: ImportHooks) -> None:
    hooks.after("polars", lambda polars: _announce_writers(polars.DataFrame, polars.LazyFrame))
    for name in ("csv", "dataset", "feather", "orc", "parquet"):
        hooks.after(f"pyarrow.{name}", _announce_writers)
    hooks.after("pyarrow.parquet", lambda parquet: _announce(parquet.ParquetWriter, "__init__"))


def _announce_writers(*owners: Any) -> None:
    for owner in owners:
        for name in filter(_WRITER.fullmatch, [*vars(owner)]):
            _announce(owner, name)


def _announce(owner: Any, name: str) -> None:
    write: Callable[..., Any] = getattr(owner, name)

    @functools.wraps(write)
    def announced(*args: Any, **options: Any) -> Any:
        for target in (*args[:2], *map(options.get, _TARGETS)):
            if isinstance(target, str | os.PathLike):
                sys.audit("open", os.fspath(target), "w", os.O_WRONLY)
        return write(*args, **options)

    setattr(owner, name, announced)
