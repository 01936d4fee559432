"""The taught examples of a method, in the folder `METHOD.examples`.

Each is taught into a file of its own, so that git merges two branches that each teach one.
"""

from __future__ import annotations

import dataclasses
import inspect
from typing import NamedTuple

from ..storage.folders import Folder, MemoryFolder
from . import example_text, held_state, names, records
from .declarations import classes, signature
from .program import digest
from .records import Example, Key
from .trash import Trash

SUFFIX = ".example"
FILE_LIMIT = 8 * 2**20
_NAMED = {inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY}
#: Ends the file of an example that may depend on state which only its teacher's machine has.
_INCOMPLETE = (
    "# Incomplete: the state that it was taught in is added once a program has passed it.\n"
)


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
    is_incomplete: bool

    @property
    def lacks_state(self) -> bool:
        """Whether it was taught on another machine, in a state that may be part of its answer."""
        return self.is_incomplete and self.whole() is self.example

    def whole(self) -> Example:
        """The example with the state that is still held outside the store."""
        assert self.example
        return held_state.whole(self.file, self.example) or self.example


def read(file: str, text: str, key: Key) -> list[Taught]:
    """Raises ValueError."""
    found: list[Taught] = []
    for written in example_text.read(text, key.method, classes(key)):
        example, unfit = written.example, written.unfit
        try:
            example = example and _in_shape(example, key)
        except TypeError as error:
            example, unfit = None, str(error)
        identity = records.pin(vars(example) if example else written.call)[:8]
        is_incomplete = not found and _INCOMPLETE.strip() in text
        found.append(
            Taught(file, written.lines, written.call, example, unfit, identity, is_incomplete)
        )
    return found


def as_file(stem: str, key: Key, example: Example, held: str = "") -> tuple[str, str]:
    """The name and the text of an example's file. Another answer to its call has the same name."""
    text = _text(key, example)
    [written] = example_text.read(text, key.method, classes(key))
    words = names.slug(written.call.partition("(")[2])
    return f"{stem}.examples/{words}-{digest(example.question + held)[:8]}{SUFFIX}", text


def add(
    folder: Folder,
    stem: str,
    key: Key,
    earlier: list[Taught],
    new: Example,
    needed: set[str],
    usual: set[str],
    trash: Trash,
) -> str:
    """Write an example in place of any for the same call, and give its file.

    It comes with the whole state. What is not known to be `needed` is held outside the store.
    The `usual` entries are those that any agent of the class starts with.
    """
    [taught] = read("", as_file(stem, key, new)[1], key)
    new = taught.example or new
    same_calls = [each for each in earlier if each.example and _is_same_call(each, new)]
    if [records.pin(each.whole().returns) for each in same_calls] == [records.pin(new.returns)]:
        return same_calls[0].file
    is_held = not (isinstance(folder, MemoryFolder) or new.state.keys() <= needed)
    shown = held_state.with_state(new, needed) if is_held else new
    file, text = as_file(stem, key, shown, folder.where(new.question) if is_held else "")
    replaced = {each.file for each in same_calls}
    rest = {name: folder.read(name, FILE_LIMIT) or "" for name in {file, *replaced}}
    for each in sorted(same_calls, key=lambda each: -each.lines.start):
        trash.copy(each.file)
        rest[each.file] = _without(each, rest[each.file], key)
    if file in replaced and not rest[file]:
        held_state.release(file)
    if is_held:
        held_state.hold(file, new)
        text += _INCOMPLETE * bool(new.state.keys() - needed - usual)
    # The new answer is written before any old one goes, so that an interruption leaves an answer.
    folder.write(file, "\n".join(filter(None, [text, rest.pop(file)])))
    for name, left in rest.items():
        if left:
            folder.write(name, left)
        else:
            folder.remove(name)
            held_state.release(name)
    return file


def settle(folder: Folder, key: Key, taught: Taught, read_keys: set[str], is_new: bool) -> str:
    """Add the held state that a program has read to the example's file, and give its digest.

    Unless the program `is_new`, the file changes only if there is state to add.
    """
    assert taught.example
    settled = held_state.with_state(taught.whole(), {*read_keys, *taught.example.state})
    has_more = settled.state != taught.example.state
    if has_more or (is_new and taught.is_incomplete):
        lines = (folder.read(taught.file, FILE_LIMIT) or "").split("\n")
        if has_more:
            start = 0 if len(read(taught.file, "\n".join(lines), key)) == 1 else taught.lines.start
            lines[start : taught.lines.stop] = (
                (text := _text(key, settled)).rstrip("\n").split("\n")
            )
            [taught] = read(taught.file, text, key)
        folder.write(taught.file, "\n".join(lines).replace(_INCOMPLETE, ""))
    held_state.release(taught.file)
    return taught.digest


def _without(taught: Taught, text: str, key: Key) -> str:
    """The text of the example's file without it. That is empty if no other example is left."""
    lines = text.split("\n")
    rest = "\n".join(lines[: taught.lines.start] + lines[taught.lines.stop :])
    return rest if read(taught.file, rest, key) else ""


def _is_same_call(earlier: Taught, new: Example) -> bool:
    """An example that has been passed holds only the state that it needs, so only that counts."""
    whole = earlier.whole()
    again = held_state.with_state(new, {*whole.state}) if whole is earlier.example else new
    return again.question == whole.question


def _text(key: Key, example: Example) -> str:
    """Several declared arguments go by name, so that they keep their meaning in another order."""
    found = signature(key)
    kinds = {each.kind for each in found.parameters.values()} if found else set()
    if found and len(example.args) > 1 and kinds <= _NAMED:
        named = dict(zip(found.parameters, example.args, strict=False))
        example = dataclasses.replace(example, args=[], kwargs=named | example.kwargs)
    return example_text.write(key.method, example, classes(key))


def _in_shape(example: Example, key: Key) -> Example:
    """The example with its arguments where the method's calls have them. Raises TypeError."""
    args, kwargs = example.args, example.kwargs
    if found := signature(key):
        own = [*found.parameters.values()]
        if {each.kind for each in own} <= _NAMED:
            # A name that is no longer declared stands for the parameter that is now in its place.
            now = dict(zip(kwargs, (each.name for each in own[len(args) :]), strict=False))
            renamed = {
                old: new
                for old, new in now.items()
                if old not in found.parameters and new not in kwargs
            }
            kwargs = {renamed.get(name, name): tree for name, tree in kwargs.items()}
        bound = found.bind(*args, **kwargs)
        bound.apply_defaults()
        if any(value is ... for value in bound.arguments.values()):
            return example  # Only the class knows that default.
        args, kwargs = [*bound.args], bound.kwargs
    if (len(args), tuple(sorted(kwargs))) != (key.positional, key.keywords):
        raise TypeError("the program takes other arguments")
    return dataclasses.replace(example, args=args, kwargs=kwargs)
