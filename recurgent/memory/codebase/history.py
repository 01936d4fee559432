"""The audit trail: a line of JSON for each change to facts, lessons and skills."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time

from pydantic import BaseModel, Field, ValidationError

from ...errors import UsageError
from ...search.words import storable
from ...storage.redaction import redact_secrets
from .root import Root

_READ_LIMIT = 64 * 2**20


class Change(BaseModel):
    at_unix: int
    at_rfc3339: str = ""
    op: str
    kind: str
    title: str
    actor: str | None = None
    reason: str | None = None
    text: str | None = Field(None, description="What was rejected or overwritten, in full.")

    @property
    def id(self) -> str | None:
        """What `recovery` finds the text by. It stays the same when histories are merged."""
        named = f"{self.kind}\n{self.title}\n{self.text}".encode()
        return hashlib.sha256(named).hexdigest()[:10] if self.text else None

    @property
    def undo(self) -> str | None:
        return self.id and f"recurgent memory recover {self.id}"


def clean(text: str) -> str:
    """`text` as it may be kept in a folder that gets committed."""
    return redact_secrets(storable(text).replace("\0", " "))


def record(root: Root, op: str, kind: str, title: str, **details: str | None) -> Change:
    now = int(time.time())
    change = Change(
        at_unix=now,
        at_rfc3339=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
        op=op,
        kind=kind,
        title=clean(title),
        **{name: clean(text) for name, text in details.items() if text},
    )
    line = f"{change.model_dump_json(exclude_none=True)}\n".encode()
    try:
        with root.locked(), root.history.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            # A line that a crash left unfinished must not swallow this one.
            file.write(line if file.read(1) in (b"", b"\n") else b"\n" + line)
    except OSError as error:
        raise UsageError(f"{root.history} cannot be written: {error.strerror}.") from error
    return change


def read(root: Root) -> list[Change]:
    """Oldest first, without the lines that cannot be read."""
    try:
        with root.history.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _READ_LIMIT))
            lines = file.read().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"{root.history} cannot be read: {error.strerror}.") from error
    changes = []
    for line in lines:
        with contextlib.suppress(ValidationError):
            changes.append(Change.model_validate_json(line.decode("utf-8-sig", "replace")))
    return changes
