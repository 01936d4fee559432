"""Says which class a method belongs to, in terms that hold in every checkout."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ..settings import Settings
from ..signatures.declaration import Declaration
from ..storage.files import read_text

_SOURCE_LIMIT = 2**26


class Origin(NamedTuple):
    """The class that declares a method. Its programs stay with it when the declaration changes."""

    name: str
    #: Its source file, from `base`, or else its module's name in angle brackets. It is empty for
    #: an agent that was given another role than the class's own.
    file: str
    base: Path | None
    #: Whether a function makes the class, which it may do with several declarations.
    is_local: bool
    #: Whether every call of the method has the same shape.
    has_one_shape: bool
    #: The name of the plain function that the class stands for. `name` is then its module's.
    function: str = ""

    @property
    def owner(self) -> dict[str, Any]:
        """How a record names it."""
        function = {"function": self.function} if self.function else {}
        return {"name": self.name, "file": self.file, **function}

    def is_owner(self, owner: dict[str, Any], has_same_role: bool, is_alike: bool = False) -> bool:
        """Whether a record's `owner` is this class, perhaps under another name or in another file.

        A class that is still where the record says is another class, with programs of its own.
        A record of format 1 names no file, so there the role decides, or a method that `is_alike`.
        """
        if owner and owner.get("function", "") != self.function:
            return False
        name, file = owner.get("name", self.name), owner.get("file")
        if not (file and self.file):
            is_reworded = is_alike and file is None and bool(self.file)
            return name == self.name and (has_same_role or is_reworded)
        if (name, file) == (self.name, self.file):
            return True
        is_moved = name == self.name or (is_alike and bool(self.function))
        is_renamed = (has_same_role or is_alike) and file == self.file
        return (is_moved or is_renamed) and self._is_gone(name, file)

    def _is_gone(self, name: str, file: str) -> bool:
        if self.base is None or file.startswith("<"):
            return False
        start = rf"def\s+{self.function}" if self.function else rf"class\s+{re.escape(name)}"
        try:
            return not re.search(rf"\b{start}\b", read_text(self.base / file, _SOURCE_LIMIT))
        except (OSError, ValueError) as error:
            return isinstance(error, FileNotFoundError)


def origin_of(kind: type, role: str, method: str, settings: Settings) -> Origin | None:
    """The first class that has both the role of `kind` and its declaration of the method."""
    ancestors = (vars(each).get("_declaration") for each in reversed(kind.__mro__))
    declarations: list[Declaration] = [each for each in ancestors if each and each.name]
    if not declarations:
        return None
    own = declarations[-1]
    declared = own.methods.get(method)
    first = next(
        d for d in declarations if d.role == own.role and d.methods.get(method) is declared
    )
    file = _source_file(first, settings) if role == own.role else ""
    base = settings.project or settings.store
    has_one_shape = bool(declared and declared.shape)
    return Origin(first.name, file, base, first.is_local, has_one_shape, first.function)


def _source_file(declaration: Declaration, settings: Settings) -> str:
    if declaration.file and (base := settings.project or settings.store):
        path, base = os.path.realpath(declaration.file), base.resolve()
        # The way from a project to a file outside it would differ between checkouts.
        if Path(path).is_relative_to(base if settings.project else base.anchor):
            return Path(os.path.relpath(path, base)).as_posix()
    return f"<{declaration.module}>"
