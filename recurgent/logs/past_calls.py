"""How a project's latest calls fared. A prompt needs this, so it is read without pydantic."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..runtime.extensions import PastCall
from . import raw_lines

_LINES_READ = 1000


def latest(log: Path, project: Path | None) -> list[PastCall]:
    """The project's calls among the log's last lines, the newest first."""
    roles, found, wanted = dict[str, str](), [], project and str(project)
    for entry in _entries(log):
        match entry:
            case {"role": str(role), "method": str(method), "call_id": str(id)}:
                if entry.get("project") == wanted:
                    roles[id] = role  # A call is logged after its children, so it is read first.
                    caller = roles.get(str(entry.get("parent_call_id")))
                    is_ok = entry.get("outcome_status") == "ok"
                    found.append(PastCall(role, method, is_ok, entry.get("result"), caller))
    return found


def _entries(log: Path) -> Iterator[Any]:
    """A log that cannot be read is no reason for a call to fail."""
    with contextlib.suppress(OSError, UsageError), raw_lines.opened([log]) as files:
        for line in itertools.islice(raw_lines.backwards(files), _LINES_READ):
            with contextlib.suppress(ValueError, RecursionError):
                yield json.loads(line)
