"""`recent_calls()` as a program sees it. Where the record is cut, using it ends the call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ..shared.wire import Tree

_KEYS = ("method", "args", "kwargs", "result")

Stop = Callable[[str], NoReturn]


def unpacked(
    entries: list[list[Tree]], earlier: int | None, unpack: Callable[[Tree], Any], stop: Stop
) -> Sequence[Mapping[str, Any]]:
    """`earlier` counts the calls before the entries, and is None if their number is unknown."""
    calls = [
        dict(zip(_KEYS, map(unpack, entry), strict=True)) if entry[1:] else CutCall(entry[0], stop)
        for entry in entries
    ]
    return calls if earlier == 0 else LatestCalls(calls, earlier, stop)


class CutCall(Mapping[str, Any]):
    """A call of which only the method's name was kept."""

    def __init__(self, method: str, stop: Stop) -> None:
        self._method, self._stop = method, stop

    def __getitem__(self, key: str) -> Any:
        if key in _KEYS[1:]:
            self._stop(
                f"the values of an earlier call of {self._method} were not kept, as they were too "
                "large, or held an agent or a secret"
            )
        return {"method": self._method}[key]

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def __repr__(self) -> str:
        return repr(dict(self))


class LatestCalls(Sequence[Any]):
    """All of an agent's calls, of which only the latest can be read."""

    def __init__(self, calls: list[Any], earlier: int | None, stop: Stop) -> None:
        self._calls, self._earlier, self._stop = calls, earlier, stop

    def _cut(self) -> NoReturn:
        self._stop(f"only the latest {len(self._calls):,} calls were kept")

    def __getitem__(self, index: Any) -> Any:
        # Any large number serves an index from the end, and puts all others out of reach.
        earlier = 2**40 if self._earlier is None else self._earlier
        places = range(earlier + len(self._calls))[index]
        if isinstance(places, int):
            return self._calls[places - earlier] if places >= earlier else self._cut()
        if places and min(places[0], places[-1]) < earlier:
            self._cut()
        return [self._calls[place - earlier] for place in places]

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(self._calls)
        self._cut()

    def __len__(self) -> int:
        return self._cut() if self._earlier is None else self._earlier + len(self._calls)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        self._cut()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(name)
        self._cut()
