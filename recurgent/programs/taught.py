"""The taught examples of a method, in the folder `METHOD.examples`.

Each is taught into a file of its own, so that git merges two branches that each teach one.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import inspect
import json
from typing import Any, NamedTuple

from ..storage.folders import Folder, MemoryFolder
from ..storage.redaction import MASK
from . import example_text, held_state, names, records, value_text
from .program import digest, signature_of
from .records import Example, Key
from .trash import Trash

SUFFIX = ".example"
FILE_LIMIT = 8 * 2**20


class Taught(NamedTuple):
    """An example as a file has it."""

    file: str
    #: Its lines in that file, counting from 0, and its call as one line.
    lines: range
    call: str
    #: The example in the method's own shape, or None and the reason why it does not fit.
    example: Example | None
    unfit: str
    #: Differs once the example does.
    digest: str

    def whole(self) -> Example:
        """The example with the state that is still held outside the store."""
        assert self.example
        return held_state.whole(self.file, self.example) or self.example


def read(file: str, text: str, key: Key) -> list[Taught]:
    """Raises ValueError."""
    found = []
    for written in example_text.read(text, key.method, _classes(key)):
        example, unfit = written.example, written.unfit
        identity = records.pin(vars(example) if example else written.call)[:8]
        try:
            example = example and _in_shape(example, key)
        except TypeError as error:
            example, unfit = None, str(error)
        found.append(Taught(file, written.lines, written.call, example, unfit, identity))
    return found


def as_file(stem: str, key: Key, example: Example, held: str = "") -> tuple[str, str]:
    """The name and the text of an example's file. Another answer to its call has the same name."""
    text = example_text.write(key.method, example, _classes(key))
    [written] = example_text.read(text, key.method, _classes(key))
    words = names.slug(written.call.partition("(")[2])
    return f"{stem}.examples/{words}-{digest(example.question + held)[:8]}{SUFFIX}", text


def add(
    folder: Folder,
    stem: str,
    key: Key,
    earlier: list[Taught],
    new: Example,
    needed: set[str],
    trash: Trash,
) -> str:
    """Write an example in place of any for the same call, and give its file.

    It comes with the whole state. What is not known to be `needed` is held outside the store.
    """
    [taught] = read("", as_file(stem, key, new)[1], key)
    new = taught.example or new
    same_calls = [each for each in earlier if each.example and _is_same_call(each, new)]
    if [records.pin(each.whole().returns) for each in same_calls] == [records.pin(new.returns)]:
        return same_calls[0].file
    is_held = not (isinstance(folder, MemoryFolder) or new.state.keys() <= needed)
    shown = held_state.with_state(new, needed) if is_held else new
    file, text = as_file(stem, key, shown, folder.where(new.question) if is_held else "")
    for each in sorted(same_calls, key=lambda each: -each.lines.start):
        trash.copy(each.file)
        _cut_out(folder, each, key)
    if is_held:
        held_state.hold(file, new)
    folder.write(file, text + (f"\n{rest}" if (rest := folder.read(file, FILE_LIMIT)) else ""))
    return file


def settle(folder: Folder, key: Key, taught: Taught, read_keys: set[str]) -> str:
    """Add the held state that a program has read to the example's file, and give its digest."""
    assert taught.example
    settled = held_state.with_state(taught.whole(), {*read_keys, *taught.example.state})
    if settled.state != taught.example.state:
        lines = (folder.read(taught.file, FILE_LIMIT) or "").split("\n")
        text = example_text.write(key.method, settled, _classes(key))
        start = 0 if len(read(taught.file, "\n".join(lines), key)) == 1 else taught.lines.start
        lines[start : taught.lines.stop] = text.rstrip("\n").split("\n")
        folder.write(taught.file, "\n".join(lines))
        [taught] = read(taught.file, text, key)
    held_state.release(taught.file)
    return taught.digest


def _cut_out(folder: Folder, taught: Taught, key: Key) -> None:
    lines = (folder.read(taught.file, FILE_LIMIT) or "").split("\n")
    rest = "\n".join(lines[: taught.lines.start] + lines[taught.lines.stop :])
    if read(taught.file, rest, key):
        folder.write(taught.file, rest)
    else:
        folder.remove(taught.file)
        held_state.release(taught.file)


def _is_same_call(earlier: Taught, new: Example) -> bool:
    """An example that has been passed holds only the state that it needs, so only that counts."""
    whole = earlier.whole()
    again = held_state.with_state(new, {*whole.state}) if whole is earlier.example else new
    return again.question == whole.question


def _classes(key: Key) -> list[str]:
    return list(json.loads(key.contract).get("classes", ()))


def _in_shape(example: Example, key: Key) -> Example:
    """The example with its arguments where the method's calls have them. Raises TypeError."""
    args, kwargs = example.args, example.kwargs
    if signature := _signature(key):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if any(value is ... for value in bound.arguments.values()):
            return example  # Only the class knows that default.
        args, kwargs = [*bound.args], bound.kwargs
    if (len(args), tuple(sorted(kwargs))) != (key.positional, key.keywords):
        raise TypeError("the program takes other arguments")
    return dataclasses.replace(example, args=args, kwargs=kwargs)


@functools.lru_cache(maxsize=256)
def _signature(key: Key) -> inspect.Signature | None:
    """The declared parameters, with their defaults as wire trees."""

    def default(node: ast.expr) -> Any:
        with contextlib.suppress(ValueError):
            if MASK not in (source := ast.unparse(node)):
                return value_text.tree(source, _classes(key))
        return ...

    with contextlib.suppress(SyntaxError, ValueError):
        match ast.parse(
            json.loads(key.contract).get("header", "").partition("\n")[0] + " ..."
        ).body:
            case [ast.FunctionDef() as function]:
                return signature_of(function, default)
    return None
