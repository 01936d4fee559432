"""An agent's earlier calls, which its programs may compute from."""

from __future__ import annotations

import contextlib
import functools
import json
import marshal
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ...sandbox.shared.data_trees import storable
from ...sandbox.shared.objects import survey
from ...sandbox.shared.wire import Codec, Tree, WireError, holds_agent
from ...signatures.secret_values import is_in_tree
from ..call_locks import mutex
from . import journal

if TYPE_CHECKING:
    from ...storage.redaction import Redactor
    from ..call import Call
    from ..observers import CallOutcome

CALL_LIMIT = 10_000
BYTE_LIMIT = 8 * 2**20

#: `[method, args, kwargs, result]` with the values as wire trees, or `[method]` if they are cut.
Entry = list[Any]

# Later versions look for repeated objects, which takes three times as long.
_MARSHAL = 2
_WAITING_LIMIT = 16
_FORMAT = 2
# Format 1 had the log's summaries of the last 50 calls, with these marks where a part was missing.
_FORMAT_1_LIMIT = 50
_FORMAT_1_MARK = re.compile(
    r'\.\.\. \([\d,]+ (characters|items)\)"|"\.\.\.": "[\d,]+ items"|\[redacted\]'
    # What JSON cannot hold, or what lay too deep, is there as a short `repr`.
    r"""|"(<[^"]*>|(Decimal|Fraction|UUID|\w*Path|datetime\.\w+)\([^"]*\)|b'[^"]*')"|\.\.\.[\]})]"""
)


class RecentCall(NamedTuple):
    """A successful call, with its values as wire trees."""

    method: str
    args: list[Tree]
    kwargs: dict[str, Tree]
    result: Tree


class Batch(NamedTuple):
    """The calls that a batch of `recurgent.map` answered. It is quicker to keep than entries."""

    method: str
    items: list[Tree]
    results: list[Tree]


@dataclass(slots=True, eq=False)
class _Block:
    """The entries of one call or one batch. As bytes, they cannot change and have a known size."""

    calls: int
    data: bytes
    #: Whether they were loaded, and so have been looked through for secrets already.
    is_loaded: bool
    #: The entries as they are saved, with the number of secrets that were known at the time.
    saved: tuple[int, list[dict[str, Any]]] | None = None

    def entries(self) -> list[Entry]:
        held = marshal.loads(self.data)
        return held if type(held) is list else _entries_of(*held)


def _entries_of(method: str, items: list[Tree], results: list[Tree]) -> list[Entry]:
    return [[method, [item], {}, result] for item, result in zip(items, results, strict=True)]


class RecentCalls:
    """The successful calls that others made on one agent, oldest first.

    Iterating gives them as JSON data that holds no secret, which `extend` takes again.
    """

    def __init__(self) -> None:
        self._blocks: deque[_Block] = deque()
        self._calls = self._bytes = 0
        #: How many calls came before those that are kept. None if that is not known.
        self.earlier: int | None = 0
        self._redact: Redactor | None = None
        #: The latest entries, until `catch_up` has the time to make a block of them.
        self._waiting: list[Any] = []

    def add(self, call: Call, outcome: CallOutcome) -> None:
        self._redact = call.internals.redact
        answered = call.transaction.answered or _entry(call, outcome)
        self.catch_up()
        if type(answered) is list and not call.parent:
            self._waiting.append(answered)
            return
        if type(answered) is Batch:
            blocks = self._append_batch(*answered)
        else:
            blocks = [self._append_one(answered, False)]
        if call.parent:
            journal.on_undo(call.parent, functools.partial(self._remove, blocks))

    def add_entry(self, entry: Entry) -> None:
        """Add a call that nothing can roll back. The agent has made an ordinary one before."""
        self._waiting.append(entry)
        if len(self._waiting) > _WAITING_LIMIT:
            self.catch_up()

    def catch_up(self) -> None:
        """Take in the latest calls. This is done while the next program runs, or before reading."""
        if self._waiting:
            with mutex:
                entries = self._waiting.copy()
                del self._waiting[: len(entries)]
                data = marshal.dumps(entries, _MARSHAL) if len(entries) > 1 else b""
                if 0 < len(data) <= BYTE_LIMIT // 64:
                    self._append(_Block(len(entries), data, False))
                    return
                for entry in entries:
                    self._append_one(entry, False)

    def _append_one(self, entry: Any, is_loaded: bool) -> _Block:
        data = marshal.dumps([entry], _MARSHAL)
        data = data if len(data) <= BYTE_LIMIT else marshal.dumps([entry[:1]])
        return self._append(_Block(1, data, is_loaded))

    def _append_batch(self, method: str, items: list[Tree], results: list[Tree]) -> list[_Block]:
        data = marshal.dumps((method, items, results), _MARSHAL)
        if len(data) <= BYTE_LIMIT // 4:
            return [self._append(_Block(len(items), data, False))]
        # A large block would take too many calls with it when it goes.
        return [self._append_one(entry, False) for entry in _entries_of(method, items, results)]

    def _append(self, block: _Block) -> _Block:
        blocks = self._blocks
        with mutex:
            blocks.append(block)
            self._calls += block.calls
            self._bytes += len(block.data)
            while self._bytes > BYTE_LIMIT or self._calls - blocks[0].calls >= CALL_LIMIT:
                oldest = blocks.popleft()
                self._calls -= oldest.calls
                self._bytes -= len(oldest.data)
                if self.earlier is not None:
                    self.earlier += oldest.calls
        return block

    def _remove(self, blocks: list[_Block]) -> None:
        """Forget calls that were rolled back. The caller holds `mutex`."""
        while blocks:
            block, places = blocks.pop(), enumerate(reversed(self._blocks), 1)
            if from_end := next((place for place, each in places if each is block), None):
                del self._blocks[-from_end]
                self._calls -= block.calls
                self._bytes -= len(block.data)
            elif self.earlier:
                self.earlier -= block.calls

    def entries(self, repack: Callable[[Entry], Entry]) -> list[Entry]:
        """All that is kept. `repack` renews the entries that may refer to their own call."""
        self.catch_up()
        found: list[Entry] = []
        for block in [*self._blocks]:
            entries = block.entries()
            may_refer = b"mark" in block.data or b"agent" in block.data or b"record" in block.data
            found += map(repack, entries) if may_refer else entries
        return found

    def latest(self, count: int) -> list[RecentCall]:
        """Those of the last `count` calls whose values were kept, oldest first and not masked."""
        self.catch_up()
        entries: list[Entry] = []
        for block in reversed([*self._blocks]):
            if len(entries) >= count:
                break
            entries[:0] = block.entries()
        return [RecentCall(*entry) for entry in entries[::-1][:count][::-1] if entry[1:]]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.catch_up()
        found, known = [], len(self._redact.known.values) if self._redact else 0
        # A kept agent is saved after each call, which must not search all earlier ones again.
        for block in [*self._blocks]:
            if not (block.saved and (block.is_loaded or block.saved[0] == known)):
                block.saved = known, [self._as_saved(it, block.is_loaded) for it in block.entries()]
            found += block.saved[1]
        found[:1] = (first | {"earlier": self.earlier} for first in found[:1])
        return iter(found)

    def _as_saved(self, entry: Entry, is_loaded: bool) -> dict[str, Any]:
        saved = dict(zip(RecentCall._fields, entry, strict=False))
        if not entry[1:] or not (is_loaded or self._may_be_saved(saved)):
            saved = RecentCall(entry[0], [], {}, None)._asdict() | {"is_cut": True}
        return dict(storable(saved), format=_FORMAT)

    def _may_be_saved(self, saved: dict[str, Any]) -> bool:
        """Whether the call holds no secret and no agent."""
        assert self._redact
        return not (is_in_tree(self._redact, saved) or holds_agent(saved))

    def extend(self, saved: Iterable[dict[str, Any]]) -> None:
        """Take over the calls of another record, or those that iterating over one gave."""
        if isinstance(saved, RecentCalls):
            with mutex:
                saved.catch_up()
                vars(self).update(vars(saved), _blocks=saved._blocks.copy(), _waiting=[])
        elif saved := [*saved]:
            is_full = "format" not in saved[0] and len(saved) >= _FORMAT_1_LIMIT
            self.earlier = None if is_full else saved[0].get("earlier", 0)
            for each in saved:
                block = self._append_one(_loaded(each), True)
                block.saved = (0, [each]) if "format" in each else None


def _loaded(saved: dict[str, Any]) -> Entry:
    entry = [saved[name] for name in RecentCall._fields]
    if "format" in saved:
        return entry[:1] if saved.get("is_cut") else entry
    is_cut = _FORMAT_1_MARK.search(json.dumps(entry))
    return entry[:1] if is_cut else [*map(Codec().pack, entry)]


def _entry(call: Call, outcome: CallOutcome) -> Entry:
    """The entry of a call that no program answered, such as a judge's."""
    values = [[*outcome.args], outcome.kwargs, outcome.value]
    if not survey(values).has_converted:  # Packing an iterator would use it up.
        with contextlib.suppress(WireError):
            return [call.method, *map(call.internals.codec.pack, values)]
    return [call.method]
