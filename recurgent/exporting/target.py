"""The file that an export is written to, which must hold nobody's work."""

from __future__ import annotations

import ast
import contextlib
import sys
from pathlib import Path

from ..errors import UsageError
from ..programs.program import Function
from ..storage.files import read_text, rewrite
from .module import TITLE

#: No export is larger, so a larger file is not read.
_SIZE_LIMIT = 100_000_000


def write(path: Path, source: str, exported: type | None) -> None:
    try:
        _require_replaceable(path, exported)
        rewrite(path, source.encode())
    except (OSError, RuntimeError) as error:  # Before Python 3.13, a loop of links is the latter.
        reason = getattr(error, "strerror", error)
        raise UsageError(f"{path} cannot be written: {reason}.") from None


def _require_replaceable(path: Path, exported: type | None) -> None:
    """Raise unless the file is absent, empty, or an earlier export. A link counts as its target."""
    if not path.exists():
        return
    way_out = "Choose another file, or leave out -o to print the export."
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file. {way_out}")
    for kind in exported.__mro__ if exported else ():
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if file and Path(file).exists() and path.samefile(file):
            raise UsageError(f"{path} defines {kind.__name__}, so it is left as it is. {way_out}")
    if path.stat().st_size and not _is_export(path):
        raise UsageError(
            f"{path} exists and is not an earlier export, so it is left as it is. "
            "Choose another file, or move this one away first."
        )


def _is_export(path: Path) -> bool:
    """Whether its docstring is an export's, and names a function or a plain class in it."""
    with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        tree = ast.parse(read_text(path, _SIZE_LIMIT))
        # A long title is wrapped, also in the middle of the class's name.
        title = "".join((ast.get_docstring(tree) or "").split())
        named = (node for node in tree.body if isinstance(node, ast.ClassDef | Function))
        plain = (node for node in named if not getattr(node, "bases", None))
        return any(title == node.name + TITLE.replace(" ", "") for node in plain)
    return False
