"""Reads a method as Recurgent 0.1 stored it, and gives the files that it has in format 2.

calculator-d2d4a592/add-b420bd3a.py     the program; `.2.py` and so on are further ones
calculator-d2d4a592/add-b420bd3a.json   the record, with taught examples and earlier versions
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from . import names, records, taught, versions
from .program import digest, identity
from .records import Entry, Example, Key, Record, Version


@dataclass
class Released:
    """A record of format 1."""

    record: Record
    taught: list[Example]
    #: The code and the facts of each slot's earlier versions.
    earlier: dict[int, list[tuple[str, Version]]]
    #: When its latest program was written.
    created: str
    #: The taught examples as they were written, which are part of each `Entry.verified`.
    _taught_data: list[Any]

    @classmethod
    def of(cls, data: dict[str, Any]) -> Released:
        """Raises ValueError."""
        try:
            terms = {
                name: item for name, item in data.items() if name not in ("taught", "programs")
            }
            record, entries = records.build(Record, terms), data.get("programs", ())
            for entry in entries:
                own = {"current": _facts(entry["current"]), "earlier": None}
                fields = {name: item for name, item in (entry | own).items() if item is not None}
                record.programs.append(records.build(Entry, fields))
            earlier = {
                entry["slot"]: [
                    (each["code"] or "", records.build(Version, _facts(each)))
                    for each in entry.get("earlier", ())
                ]
                for entry in entries
            }
            examples = [records.build(Example, each) for each in data.get("taught", ())]
            created = max((str(entry["current"]["created"]) for entry in entries), default="")
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"a field is missing or of the wrong type: {error}") from None
        return cls(record, examples, earlier, created, data.get("taught", []))

    def files(self, stem: str, code: dict[int, str], owner: dict[str, Any]) -> dict[str, str]:
        """The text of each file, given the `code` of each slot. The record is the last."""
        record, key = records.load(Record, records.dump(self.record), stem), self.record.key
        files: dict[str, str] = {}
        for example in self.taught:
            name, text = taught.as_file(stem, key, example)
            files[name] = text + (f"\n{files[name]}" if name in files else "")
        passed = [each.digest for name in files for each in taught.read(name, files[name], key)]
        for entry in record.programs:
            for number, (old, version) in enumerate(self.earlier[entry.slot], 1):
                name = versions.earlier_file(stem, entry.slot, number)
                files[name] = versions.earlier_text(old, version, records.Terms.of(key))
            id = identity(code.get(entry.slot, ""), key.method)
            is_verified = entry.verified == records.pin([id, *self._taught_data])
            entry.verified, entry.passed = (id, sorted(passed)) if is_verified else ("", [])
            if entry.slot in code:
                files[names.program(stem, entry.slot)] = code[entry.slot]
        record.owner = owner | record.owner
        return files | {f"{stem}.json": records.dump_record(record)}


def stem(key: Key) -> str:
    return f"{role_folder(key.role)}/{slug(key.method)}-{digest(json.dumps(key))[:8]}"


def role_folder(role: str) -> str:
    return f"{slug(role)}-{digest(role)[:8]}"


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text[:40].lower()).strip("-") or "x"


def _facts(version: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in version.items() if name not in ("created", "code")}
