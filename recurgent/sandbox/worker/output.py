"""Stands in for the standard streams of a program."""

from __future__ import annotations

import io

_OUTPUT_LIMIT = 100_000


class Output(io.TextIOBase):
    """What a program prints, kept for its report."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._room = _OUTPUT_LIMIT

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if kept := text[: max(self._room, 0)]:
            self.parts.append(kept)
            self._room -= len(kept)
        return len(text)

    def take(self) -> str:
        parts, self.parts, self._room = self.parts, [], _OUTPUT_LIMIT
        return "".join(parts)
