"""Synced rules on disk, in Thoth's format: `domain/<context>/_remote/<source>/<id>.md`."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ....storage.files import DEVICE_NAME, read_text, write_atomically
from .. import history
from ..root import Root
from . import statuses

if TYPE_CHECKING:
    from .rules import Rule

#: Thoth's own files name no version, and are of this one.
_VERSION = 1
_FILE_LIMIT = 8 * 2**20
# By default Windows allows a whole path only 260 characters, and two such names are in it.
_NAME_BYTES = 50 if os.name == "nt" else 200
_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_UNSAFE = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f-\x9f]|\A\.|[. ]\Z')

#: The key under which a snapshot that a sync retired keeps the status that it had.
_EARLIER = "status_before_removal"

Change = Literal["created", "updated", "unchanged"]


class Snapshot(NamedTuple):
    """The file of one synced rule: its TOML front matter, and its text."""

    fields: dict[str, Any]
    #: All that follows the closing `+++`.
    text: str

    @classmethod
    def parse(cls, text: str) -> Snapshot | None:
        """None for a file without front matter. Raises ValueError."""
        if not (match := _FRONT_MATTER.match(text)):
            if text.lstrip().startswith("+++"):
                raise ValueError("its front matter has no closing +++")
            return None
        try:
            fields = {key.lower(): value for key, value in tomllib.loads(match[1]).items()}
        except RecursionError:
            raise ValueError("its front matter is nested too deeply") from None
        if fields.get("version", _VERSION) != _VERSION:
            raise ValueError("it is in a newer format. Upgrade Recurgent")
        return cls(fields, text[match.end() :])

    @property
    def status(self) -> str:
        return statuses.of_value(str(self.fields.get("status", ""))) or "proposed"

    def render(self) -> str:
        lines = [f"{_key(key)} = {_value(value)}" for key, value in self.fields.items()]
        return "\n".join(["+++", *lines, "+++"]) + self.text


def markdown_files(root: Root) -> Iterator[Path]:
    for folder, _, names in os.walk(root.domain):
        for name in sorted(names):
            if name.lower().endswith(".md") and not name.startswith("."):
                yield Path(folder, name)


class SnapshotFolder:
    """The snapshots of one source. They are known by the id within, wherever they lie."""

    def __init__(self, root: Root, source: str) -> None:
        self._root, self._source = root, source
        self.paths: dict[str, Path] = {}
        self.accepted: set[str] = set()
        #: For each rule that was overwritten, the command that brings it back.
        self.undo: dict[str, str | None] = {}
        # The key is the folded path, as some file systems ignore case.
        self._owners: dict[str, str] = {}
        for path in markdown_files(root):
            if path.parent.parts[-2:] == ("_remote", source):
                with contextlib.suppress(OSError, ValueError):  # Reported if its rule comes up.
                    id = str((snapshot := _read(path)).fields.get("id", path.stem))
                    self._register(id, path)
                    self.accepted |= {id} if snapshot.status == "accepted" else set()

    def get(self, id: str) -> Snapshot | None:
        return _read(path) if (path := self.paths.get(id)) and path.exists() else None

    def put(self, rule: Rule) -> Change:
        """Raises ValueError or OSError, and then has changed nothing."""
        with self._root.locked():
            known = self.paths.get(rule.id) or self._place(rule.context, rule.id)
            old = _read(known) if known.exists() else None
            if (new := self._snapshot(rule, old)) == old:
                return "unchanged"
            self.write(rule.id, new, old)
        return "updated" if old else "created"

    def retire(self, id: str) -> bool:
        """Deprecate a rule until its source gives it again. False if there was nothing to do."""
        with self._root.locked():
            if not (old := self.get(id)) or old.status == "deprecated" or _EARLIER in old.fields:
                return False
            change = {"status": "deprecated", _EARLIER: old.status}
            self.write(id, old._replace(fields=old.fields | change), old)
        return True

    def write(self, id: str, new: Snapshot, old: Snapshot | None) -> Path:
        """Hold the folder's lock. A text that is overwritten goes into the history first."""
        context = str(new.fields.get("context", ""))
        known = self.paths.get(id) or self._place(context, id)
        moves = old and str(old.fields.get("context", "")) != context
        path = self._place(context, id) if moves else known
        if path != known and path.exists() and not path.samefile(known):
            raise ValueError(f"{path} is in the way. Move or delete it")
        for each in (known, path):
            if not each.parent.resolve().is_relative_to(self._root.domain.resolve()):
                raise ValueError(f"a link leads {each.parent} out of the domain folder")
        is_demoted = old and (old.status, new.status) == ("accepted", "proposed")
        if old and (moves or is_demoted or old.text != new.text):
            text = old._replace(fields={"id": id, "source": self._source} | old.fields).render()
            self.undo[id] = history.record(self._root, "replace", "rule", id, text=text).undo
        write_atomically(path, new.render().encode())
        if old and not path.samefile(known):
            known.unlink()
        self._register(id, path)
        return path

    def _snapshot(self, rule: Rule, old: Snapshot | None) -> Snapshot:
        if old and _EARLIER in old.fields:
            kept = dict(old.fields)
            earlier = {"status": kept.pop(_EARLIER)}
            old = old._replace(fields=kept | earlier if old.status == "deprecated" else kept)
        content = {"source_hash": rule.digest(), "context": rule.context}
        if old and content.items() <= old.fields.items():
            # What was reviewed still stands, so the status and any edits by hand do too.
            if old.fields.get("tags", []) == rule.tags:
                return old
            return old._replace(fields=old.fields | {"tags": rule.tags})
        fields = {
            "id": rule.id,
            "source": self._source,
            "source_uri": rule.source_uri,
            **content,
            "kind": rule.kind,
            "status": "proposed",
            "last_synced": _timestamp(datetime.now(UTC)),
            "remote_updated_at": _timestamp(rule.updated_at),
            "tags": rule.tags,
            "version": _VERSION,
        }
        title = " ".join(rule.title.split()) or "Untitled"
        text = f"\n\n# {title}\n\n{rule.body}".rstrip() + "\n"
        return Snapshot((old.fields if old else {}) | fields, text)

    def _place(self, context: str, id: str) -> Path:
        path = self._root.domain / _name(context) / "_remote" / self._source / f"{_name(id)}.md"
        if self._owners.get(_folded(path), id) == id:
            return path
        return path.with_stem(f"{path.stem}-{_tag(id)}")

    def _register(self, id: str, path: Path) -> None:
        self.paths[id], self._owners[_folded(path)] = path, id


def _read(path: Path) -> Snapshot:
    try:
        if snapshot := Snapshot.parse(read_text(path, _FILE_LIMIT)):
            return snapshot
        raise ValueError("it has no front matter")
    except ValueError as error:
        raise ValueError(f"{path} is left as it is: {error}") from error


def _name(text: str) -> str:
    """One harmless part of a path, on any system."""
    name = DEVICE_NAME.sub("_", _UNSAFE.sub("_", text))
    if len(name.encode()) <= _NAME_BYTES:
        return name
    return f"{name.encode()[:_NAME_BYTES].decode(errors='ignore')}-{_tag(text)}"


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _value(key)


def _value(value: Any) -> str:
    """As TOML 1.0, on one line, so that no value can close the front matter."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(k)} = {_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)
