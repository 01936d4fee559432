"""What is said of a committed file that cannot be read.

Such a file may hold a person's work, so nothing is written in its place.
"""

from __future__ import annotations

import contextlib
import re

from ..storage.folders import Folder

_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def described(folder: Folder, name: str, error: Exception) -> str:
    where = folder.where(name)
    if isinstance(error, PermissionError):
        return f"{where} may not be read by this user."
    with contextlib.suppress(OSError, ValueError):
        if _CONFLICT.search(folder.read(name) or ""):
            return f"{where} has git's conflict markers. Resolve the conflict in it."
    return f"{where} is damaged: {str(error).rstrip('.')}. Mend it, restore it, or delete it."
