"""The names of a store's folders and files.

They are ASCII and lower case, so that every file system agrees on them. A name is for people: it is
the record inside that says which declaration the files are for.
"""

from __future__ import annotations

import re

from ..storage.files import DEVICE_NAME
from .program import digest

_LENGTH = 40
# pytest would collect a file of such a name, or Python would give it a meaning of its own.
_TAKEN = re.compile(r"test_.*|.*_test|conftest|__.*__")


def slug(text: str) -> str:
    if not text.isascii():
        from anyascii import anyascii

        text = anyascii(text[:_LENGTH])
    name = re.sub(r"[^a-z0-9_]+", "-", text[:_LENGTH].lower()).strip("-") or "x"
    if _TAKEN.fullmatch(name) or DEVICE_NAME.match(name):
        return name.replace("_", "-").strip("-") + "-" * ("_" not in name) or "x"
    return name


def role_folder(role: str) -> str:
    """A role that its name does not spell out in full is told from others by a digest."""
    name = slug(role)
    return name if name.replace("-", " ") == role else f"{name}-{digest(role)[:6]}"


def class_folder(name: str) -> str:
    return slug(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name))


def program(stem: str, slot: int) -> str:
    return f"{stem}.py" if slot == 1 else f"{stem}.{slot}.py"
