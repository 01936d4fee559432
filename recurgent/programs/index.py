"""Finds records in a store by what they say, since their names outlast their declarations."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ..errors import UsageError
from ..storage.folders import Folder
from . import damage, declarations, format_1, names, records
from .declarations import Origin
from .program import digest
from .records import Key, Record

_RECORD = re.compile(r"[^./]+/[^./]+\.json")


class Heading(NamedTuple):
    """Whose record a file holds."""

    stem: str
    key: Key
    owner: dict[str, Any]
    format: int
    #: A later record sorts higher.
    age: tuple[int, Any]


class Index:
    """The records of one folder. Each is read once, and again only when its file changes."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._known: dict[str, tuple[Hashable, Heading | str]] = {}

    def heading(self, stem: str) -> Heading | str | None:
        """What a record is for, or else what is wrong with it. Raises for a newer format."""
        stamp = self.folder.stamp(name := f"{stem}.json")
        if stamp is None:
            return None
        known = self._known.get(stem)
        if known is None or known[0] != stamp:
            try:
                known = stamp, self._read(stem)
            except FileNotFoundError:
                return None
            except (OSError, ValueError) as error:
                known = stamp, damage.described(self.folder, name, error)
            self._known[stem] = known
        return known[1]

    def stems(self, folders: Iterable[str] = ("*",), method: str | None = None) -> list[str]:
        """The records in these subfolders that may be a method's, or all."""
        slugs = {names.slug(method), format_1.slug(method)} if method else {""}
        own = re.compile(
            rf".*/(?:{'|'.join(slugs)})(?:-[0-9a-f]{{6,8}})?\.json" if method else ".*"
        )
        found = {
            n for f in folders for slug in slugs for n in self.folder.names(f"{f}/{slug}*.json")
        }
        return sorted(
            n.removesuffix(".json") for n in found if _RECORD.fullmatch(n) and own.fullmatch(n)
        )

    def find(self, key: Key, origin: Origin | None, hint: str) -> Heading | str | None:
        """The record for exactly this key, or else what is wrong with one that may be it."""
        near = (
            [hint]
            if self._is_for(hint, key)
            else self.stems(folders_of(key.role, origin), key.method)
        )
        headings = [*filter(None, map(self.heading, near))]
        exact = [each for each in headings if isinstance(each, Heading) and each.key == key]
        if not any(each.format > 1 for each in exact):
            exact += [each for each in self.of_method(key.method) if each.key == key]
        damaged = next((each for each in headings if isinstance(each, str)), None)
        return max(exact, key=lambda each: each.format, default=None) or damaged

    def earlier(self, key: Key, origin: Origin | None) -> list[Heading]:
        """The records for what this declaration may have been before, the likeliest first."""
        found = [
            each
            for each in self.of_method(key.method)
            if declarations.is_earlier(each.key, each.owner, key, origin)
        ]
        return sorted(found, key=lambda each: (each.key[2:4] == key[2:4], each.age), reverse=True)

    def of_method(self, method: str) -> Iterator[Heading]:
        for stem in self.stems(method=method):
            try:
                heading = self.heading(stem)
            except UsageError:
                continue  # Another role's file of a newer format does not concern this one.
            if isinstance(heading, Heading):
                yield heading

    def free_stems(self, key: Key, folder: str) -> Iterator[str]:
        """Names for a new record, the plainest first.

        Purposes live side by side, so each gets the same name on every branch.
        """
        plain, suffix = f"{folder}/{names.slug(key.method)}", digest(repr(key))
        has_purpose = records.Terms.of(key).contract.keys() & {"purpose", "deliverable"}
        stem = f"{plain}-{suffix[:6]}" if has_purpose else plain
        while True:
            if self.folder.stamp(f"{stem}.json") is None:
                yield stem
            stem, suffix = f"{plain}-{suffix[:6]}", digest(suffix)

    def _is_for(self, stem: str, key: Key) -> bool:
        heading = self.heading(stem) if stem else None
        return isinstance(heading, Heading) and heading.key == key

    def _read(self, stem: str) -> Heading:
        if (text := self.folder.read(name := f"{stem}.json")) is None:
            raise FileNotFoundError(name)
        data = records.parse(text, self.folder.where(name))
        if data["format"] == 1:
            released = format_1.Released.of(data)
            return Heading(
                stem, released.record.key, released.record.owner, 1, (1, released.created)
            )
        record = records.build(Record, data)
        return Heading(stem, record.key, record.owner, 2, (2, self.folder.modified(name)))


def folders_of(role: str, origin: Origin | None) -> list[str]:
    """The subfolders in which a method's record usually is. A new one goes in the first."""
    own = [names.class_folder(origin.name)] if origin and origin.file else []
    return [*own, names.role_folder(role), format_1.role_folder(role)]
