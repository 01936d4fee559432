"""The earlier calls of one method's programs, which a repair must reproduce.

add.calls.json           the calls of each program, and a list of the large ones
add.1-DIGEST.calls.json  one large call, which only a repair reads
"""

from __future__ import annotations

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from ..errors import UsageError
from ..notices import notice_once
from ..sandbox.shared.channel import dumps
from ..storage.folders import FILE_LIMIT
from . import kinds, records
from .kinds import Kinds
from .records import Calls, Example, LargeCall

if TYPE_CHECKING:
    from .method_files import MethodFiles
    from .trash import Trash

#: The store keeps this many first calls, and as many of the latest that changed the program.
CALLS_KEPT = 24
LARGE = 20_000
#: A process remembers this many calls of a program, since each costs a fifth of a warm call.
#: Every `_CALL_SIZE` characters count as one more.
CALLS_WATCHED = 200
_CALL_SIZE = 160_000
_LARGE_ROOM = CALLS_WATCHED * _CALL_SIZE
_LARGE_FILE_LIMIT = 2**30
_SHORT = 1000

Kept = TypeVar("Kept", bound=Example | LargeCall)


@dataclass
class _Watched:
    """What this process has seen of one program's calls."""

    room: int = CALLS_WATCHED
    #: The calls as JSON, in their order. A short one also has its question and itself, once read.
    texts: dict[str, tuple[str, Example] | None] = field(default_factory=dict)
    #: By question, the calls that were found to hold no secret, with what was then known.
    harmless: dict[str, tuple[Example, Hashable]] = field(default_factory=dict)
    #: Whether the store has all the small calls (False) or the large ones (True) that it takes.
    full: set[bool] = field(default_factory=set)
    first_kinds: dict[str, list[str]] | None = None


class RecordedCalls:
    """Keeps calls by their program's slot: the first in the store, and later ones in memory."""

    def __init__(self, files: MethodFiles) -> None:
        self._store = files
        self._watched: dict[int, _Watched] = defaultdict(_Watched)

    @property
    def file(self) -> str:
        return f"{self._store.contents.stem}.calls.json"

    def require_readable(self) -> None:
        """Refuse a newer format before anything is changed."""
        with contextlib.suppress(OSError, ValueError):
            records.parse(
                self._store.folder.read(self.file) or "", self._store.folder.where(self.file)
            )

    def room(self, slot: int) -> int:
        """How many more calls of this program this process will look at."""
        return self._watched[slot].room

    def first_kinds(self, slot: int, met: Kinds) -> dict[str, list[str]]:
        """The kinds that came first to each place, with `met` for the places that had none.

        They are kept with the calls, because a mere run must not change a committed file.
        """
        watched = self._watched[slot]
        if watched.first_kinds is None or not met.keys() <= watched.first_kinds.keys():
            watched.first_kinds = kinds.merged(met) | (watched.first_kinds or {})
            with contextlib.suppress(OSError, UsageError), self._store.locked():
                content = self._read(is_writer=True)
                watched.first_kinds |= content.kinds.get(str(slot), {})
                if watched.first_kinds != content.kinds.get(str(slot), {}):
                    content.kinds[str(slot)] = watched.first_kinds
                    self._write(self.file, content)
        return watched.first_kinds

    def stored(self, slot: int) -> Iterator[Example]:
        content = self._read()
        yield from content.calls.get(str(slot), ())
        for large in content.large.get(str(slot), ()):
            yield from self._read(self._large_file(slot, large)).calls.get(str(slot), ())

    def remembered(self, slot: int) -> Iterator[tuple[str, Example]]:
        """The calls in memory, with their questions. They may hold secrets."""
        texts = self._watched[slot].texts
        for text, read in [*texts.items()]:
            if read is None:
                read = (example := Example(*json.loads(text))).question, example
                texts[text] = read if len(text) <= _SHORT else None
            yield read

    def without_secrets(
        self, slot: int, calls: dict[str, Example], known: Hashable, is_free: Callable[..., bool]
    ) -> dict[str, Example]:
        """The calls that are free of secrets. Each is searched again only once `known` changes."""
        harmless, found = self._watched[slot].harmless, {}
        for question, example in calls.items():
            if harmless.get(question) == (example, known):
                found[question] = example
            elif is_free(example):
                found[question] = example
                if len(dumps([*vars(example).values()])) <= _SHORT:
                    harmless[question] = example, known
        return found

    def add(
        self,
        slot: int,
        examples: Sequence[Example | None],
        may_store: Callable[[Example], bool],
        changed_program: bool,
    ) -> None:
        """Take these calls, of which None stands for one that cannot be repeated."""
        watched, new = self._watched[slot], []
        watched.room -= len(examples)
        for example in filter(None, examples):
            text = dumps([*vars(example).values()])
            watched.room -= len(text) // _CALL_SIZE
            if changed_program or text not in watched.texts:
                if watched.room > 0:
                    watched.texts[text] = None
                is_wanted = changed_program or (len(text) > LARGE) not in watched.full
                if is_wanted and may_store(example):
                    new.append((example, len(text)))
                elif is_wanted:
                    # The search for secrets is slow, so it ends if it keeps finding them.
                    watched.room -= CALLS_WATCHED // CALLS_KEPT
        if new:
            # Recorded calls only guard later repairs, so a read-only or newer store goes without.
            with contextlib.suppress(OSError, UsageError), self._store.locked():
                self._add(slot, new, changed_program)

    def drop(self, slot: int, trash: Trash | None = None) -> None:
        """The caller holds the store's lock."""
        self._watched.pop(slot, None)
        content = self._read()
        large = content.large.pop(str(slot), [])
        if any([content.calls.pop(str(slot), None), content.kinds.pop(str(slot), None), large]):
            if trash:
                trash.copy(self.file)
            self._write(self.file, content)
        for each in large:
            (trash.move if trash else self._store.folder.remove)(self._large_file(slot, each))

    def forget(self) -> None:
        self._watched.clear()

    def _add(self, slot: int, new: list[tuple[Example, int]], changed_program: bool) -> None:
        content, key = self._read(is_writer=True), str(slot)
        small, large = old_small, old_large = content.calls.get(key, []), content.large.get(key, [])
        for example, size in new:
            if size <= LARGE:
                small = _with(small, example, changed_program)
            elif changed_program or sum(each.size for each in large) < _LARGE_ROOM:
                listed, earlier = LargeCall(example.question, size), large
                large = _with(large, listed, changed_program)
                if listed in large and (changed_program or listed not in earlier):
                    self._write(self._large_file(slot, listed), Calls({key: [example]}))
        if (small, large) != (old_small, old_large):
            content.calls[key], content.large[key] = small, large
            self._write(self.file, content)
        for each in old_large:
            if all(each.question != kept.question for kept in large):
                self._store.folder.remove(self._large_file(slot, each))
        if len(small) >= CALLS_KEPT:
            self._watched[slot].full.add(False)
        if len(large) >= CALLS_KEPT or sum(each.size for each in large) >= _LARGE_ROOM:
            self._watched[slot].full.add(True)

    def _large_file(self, slot: int, large: LargeCall) -> str:
        return f"{self._store.contents.stem}.{slot}-{records.pin(large.question)}.calls.json"

    def _read(self, large: str = "", is_writer: bool = False) -> Calls:
        """The calls in the main file, or in that of a `large` one. A writer sets damage aside."""
        folder, name = self._store.folder, large or self.file
        try:
            text = folder.read(name, _LARGE_FILE_LIMIT if large else FILE_LIMIT)
            return Calls() if text is None else records.load(Calls, text, folder.where(name))
        except PermissionError:
            pass  # Recorded calls are private, and may be another user's.
        except (OSError, ValueError) as error:
            notice_once(f"{folder.where(name)} is damaged and will not be used: {error}")
            if is_writer:
                folder.rename(name, f"{name}.damaged-{time.time_ns()}")
        return Calls()

    def _write(self, name: str, content: Calls) -> None:
        self._store.folder.write(name, records.dump(content), private=True)


def _with(calls: list[Kept], new: Kept, changed_program: bool) -> list[Kept]:
    """The first calls are kept, and beyond them the latest that each changed the program."""
    merged = [*{each.question: each for each in [*calls, new]}.values()]
    if not changed_program:
        return merged[: max(CALLS_KEPT, len(calls))]
    return merged[:CALLS_KEPT] + merged[CALLS_KEPT:][-CALLS_KEPT:]
