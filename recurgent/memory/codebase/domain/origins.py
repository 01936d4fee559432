"""Which folders, databases and projects give each rule, so that a sync misses only its own."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ....errors import UsageError
from ....storage.files import read_text, rewrite
from ..root import Root

_FILE_LIMIT = 64 * 2**20
#: Marks a folder that was read with --context, without which some of its files give no rule.
_WIDER = "/*"


class _Record(BaseModel):
    """The contents of `domain/origins.json`."""

    version: Literal[1] = 1
    #: By source and by a rule's id. A folder is relative to the memory folder, as in each clone.
    places: dict[str, dict[str, list[str]]] = {}


class Origin:
    """One place that is synced, and what `domain/origins.json` says of it."""

    def __init__(self, root: Root, source: str, place: str, has_context: bool = False) -> None:
        self._root, self.source, self._path = root, source, root.domain / "origins.json"
        self.is_whole = source != "file" or os.path.isdir(place)
        if source == "file":
            folder = Path(place if self.is_whole else os.path.dirname(place)).resolve()
            is_near = folder.anchor == root.path.anchor
            place = Path(os.path.relpath(folder, root.path) if is_near else folder).as_posix()
        self._place, self._name = place, place + _WIDER * has_context
        self.recorded = self._read().places.get(source, {})
        #: The rules that this place gave when it was last read.
        self.own = {id for id, names in self.recorded.items() if {place, self._name} & {*names}}

    def others(self, id: str) -> list[str]:
        """The other places that give a rule. A folder that is gone gives none."""
        places = {name.removesuffix(_WIDER) for name in self.recorded.get(id, ())} - {self._place}
        return sorted(p for p in places if self.source != "file" or (self._root.path / p).is_dir())

    def save(self, given: set[str], gone: set[str]) -> None:
        with self._root.locked():
            places = (record := self._read()).places.setdefault(self.source, {})
            for id in sorted(given | gone):
                others = [it for it in places.get(id, ()) if it.removesuffix(_WIDER) != self._place]
                places[id] = sorted(others + [self._name] * (id in given))
            rewrite(self._path, f"{record.model_dump_json(indent=1)}\n".encode())

    def _read(self) -> _Record:
        try:
            text = read_text(self._path, _FILE_LIMIT) if self._path.exists() else "{}"
            return _Record.model_validate_json(text)
        except ValueError:
            fault = "is damaged or in a newer format. Mend it, or upgrade Recurgent"
            raise UsageError(f"{self._path} {fault}.") from None
