"""How a method's declaration has changed since its program was written, and whose method it is."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from .records import Key, Terms

_OPENING = ':\n    """'
# An example runs from its prompt to the next blank line.
_EXAMPLES = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


class Origin(NamedTuple):
    """The class that declares a method. Its programs stay with it when the declaration changes."""

    name: str
    #: Its source file, from `base`, or else its module's name in angle brackets. It is empty for
    #: an agent that was given another role than the class's own.
    file: str
    base: Path | None
    #: The names in its module, or None if a function makes the class.
    neighbours: Container[str] | None
    #: Whether every call of the method has the same shape.
    has_one_shape: bool

    def is_owner(self, owner: dict[str, Any], has_same_role: bool, is_alike: bool = False) -> bool:
        """Whether a record's `owner` is this class, perhaps under another name or in another file.

        A class that is still where the record says is another class, with programs of its own.
        A record of format 1 names no file, so there the role decides, or a method that `is_alike`.
        """
        name, file = owner.get("name", self.name), owner.get("file")
        if not (file and self.file):
            is_reworded = is_alike and file is None and bool(self.file)
            return name == self.name and (has_same_role or is_reworded)
        if name == self.name:
            is_gone = self.base and file[0] != "<" and not (self.base / file).exists()
            return file == self.file or bool(is_gone)
        is_gone = self.neighbours is not None and name not in self.neighbours
        return is_gone and has_same_role and file == self.file


def is_earlier(old: Key, owner: dict[str, Any], new: Key, origin: Origin | None) -> bool:
    """Whether `old` is what `new` was before a change, and not one that lives beside it."""
    before, now = json.loads(old.contract), json.loads(new.contract)
    if old.method != new.method or any(
        before.get(n) != now.get(n) for n in ("purpose", "deliverable")
    ):
        return False
    is_plain = not owner and "header" not in before
    if origin is None or is_plain:
        return origin is None and is_plain and old[:4] == new[:4]
    has_same_calls = old[2:4] == new[2:4] or origin.has_one_shape
    is_alike = "header" in before and before == now
    return has_same_calls and origin.is_owner(owner, old.role == new.role, is_alike)


@functools.lru_cache(maxsize=1024)
def without_examples(key: Key) -> Key:
    """The key without the examples in its docstring, which a program can be tried against."""
    contract = json.loads(key.contract)
    line, opening, doc = contract.get("header", "").partition(_OPENING)
    doc = _EXAMPLES.sub(lambda found: found[0] * ("+SKIP" in found[0]), doc.removesuffix('"""'))
    lines = [
        line if opening else line.removesuffix(":"),
        *filter(None, map(str.strip, doc.split("\n"))),
    ]
    return key._replace(contract=json.dumps(contract | {"header": lines}, sort_keys=True))


def difference(old: list[str], new: list[str]) -> str:
    """The lines that differ, with a few around them, marked as in a diff."""
    import difflib

    lines = difflib.unified_diff("\n".join(old).splitlines(), "\n".join(new).splitlines(), n=2)
    return "\n".join("..." if line.startswith("@@") else line for line in [*lines][3:])


def parts(terms: Terms) -> list[str]:
    contract = terms.contract
    return [terms.role, *contract.get("classes", ()), contract.get("header", "")]
