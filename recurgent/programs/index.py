"""Finds records in a store by what they say, since their names outlast their declarations."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ..errors import UsageError
from ..storage.folders import Folder
from . import damage, declarations, format_1, names, records
from .origins import Origin
from .program import digest
from .records import Key, Record

_ANY_RECORD, _AFTER_METHOD = re.compile(r"[^.]+\.json"), re.compile(r"(-[0-9a-f]{6,8})?\.json")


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

    def stems(self, folders: Iterable[str] | None = None, method: str | None = None) -> list[str]:
        """The records that may be a method's, or all, in these subfolders or in any."""
        slugs = {names.slug(method), format_1.slug(method)} if method else {""}
        subfolders = self.folder.subfolders() if folders is None else {*folders}
        ending = _AFTER_METHOD if method else _ANY_RECORD
        found = {
            name.removesuffix(".json")
            for each, slug in itertools.product(subfolders, slugs)
            for name in self.folder.listing(each, slug)
            if ending.fullmatch(name, len(each) + 1 + len(slug))
        }
        return sorted(found)

    def find(self, key: Key, origin: Origin | None, hint: str) -> Heading | str | None:
        """The record for exactly this key, or else what is wrong with one that may be it."""
        usual = [] if self._is_for(hint, key) else folders_of(key.role, origin)
        near = self.stems(usual, key.method) if usual else [hint]
        headings = [*filter(None, map(self.heading, near))]
        if not any(isinstance(e, Heading) and e.key == key and e.format > 1 for e in headings):
            # A class that has been renamed has its record in another folder.
            far = self._of_method(key.method, [*{*self.folder.subfolders()} - {*usual}])
            headings += [
                each for each in far if isinstance(each, Heading) or damage.CONFLICT in each
            ]
        exact = [each for each in headings if isinstance(each, Heading) and each.key == key]
        damaged = next((each for each in headings if isinstance(each, str)), None)
        return max(exact, key=lambda each: each.format, default=None) or damaged

    def earlier(self, key: Key, origin: Origin | None) -> list[Heading]:
        """The records for what this declaration may have been before, the likeliest first."""
        folders = None if origin else folders_of(key.role, None)
        found = [
            each
            for each in self._of_method(key.method, folders)
            if isinstance(each, Heading)
            and declarations.is_earlier(each.key, each.owner, key, origin)
        ]
        return sorted(found, key=lambda each: (each.key[2:4] == key[2:4], each.age), reverse=True)

    def _of_method(self, method: str, folders: list[str] | None = None) -> Iterator[Heading | str]:
        for stem in self.stems(folders, method):
            try:
                heading = self.heading(stem)
            except UsageError:
                continue  # Another role's file of a newer format does not concern this one.
            if heading:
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
