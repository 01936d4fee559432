"""Permalinks, file names, and the ways of writing a note's name."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable

from ...errors import UsageError
from ...storage.files import DEVICE_NAME
from .saved import clean

#: The name of the file that holds a day's conversations.
DAILY_CONVERSATIONS = re.compile(r"conversations-(\d{4}-\d\d-\d\d)\.md", re.IGNORECASE)
WIKILINK = re.compile(r"\[\[[^\[\]]+\]\]")

# By default Windows allows a whole path only 260 characters.
_FILE_NAME_BYTES = 100 if os.name == "nt" else 240
_HAN = "\u3000-\u303f\u3400-\u4dbf\u4e00-\u9fff"
_FOREIGN = re.compile(f"[^\x00-\x7f{_HAN}]+")
_WORD_BREAK = re.compile(
    f"(?<=[a-z0-9])(?=[A-Z])|(?<=[{_HAN}])(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?=[{_HAN}])"
)
_SEPARATORS = re.compile(f"[^a-z0-9/.{_HAN}]+")
_HAS_HAN, _FULL_WIDTH = re.compile(f"[{_HAN}]"), re.compile("[\uff00-\uffef]")


@functools.lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """`specs/myAPI_v2.md` gives `specs/my-api-v2`."""
    name = stem(clean(name))
    if not name.isascii():
        from anyascii import anyascii

        name = _FULL_WIDTH.sub("", name) if _HAS_HAN.search(name) else name
        name = _FOREIGN.sub(lambda run: anyascii(run[0]), name)
    name = _SEPARATORS.sub("-", _WORD_BREAK.sub("-", name).lower().replace("'", ""))
    return "/".join(segment.strip("-") for segment in name.split("/"))


def key(name: str) -> str:
    """A key that all spellings of a name share. Others may too, so it only narrows a search."""
    return slug(name.rpartition("/")[2]).replace("-", "")


def plain(name: str) -> str:
    """A name in lower case, with one kind of gap between words. `C++` is still not `C#`."""
    return re.sub(r"[\s_-]+", "-", stem(clean(name)).lower())


def stem(path: str) -> str:
    return path[:-3] if path[-3:].lower() == ".md" else path


def title_from(path: str) -> str:
    """The title of a note that states none."""
    return clean(stem(path.rpartition("/")[2]))


def bare(identifier: str) -> str:
    """The identifier without `memory://`, `./`, `[[ ]]` and `|label`."""
    name = clean(identifier).strip()
    if name.startswith("[[") and name.endswith("]]"):
        name = name[2:-2]
    return name.partition("|")[0].strip().removeprefix("memory://").removeprefix("./")


def page_of(target: str) -> str:
    """A link's target without its `#heading`. `C# basics` and `Issue #12` have none."""
    return heading[1] if (heading := re.match(r"([^#]*[^#\s])#\S", target)) else target


def snake(kind: str) -> str:
    """How types compare: `MeetingNote` is `meeting_note`."""
    return re.sub(r"[\s_-]+|(?<=[a-z0-9])(?=[A-Z])", "_", kind.strip()).casefold()


def first_free(name: str, is_taken: Callable[[str], object]) -> str:
    """`name`, or else `name-1`, `name-2` and so on, found by halving as thousands may be taken."""
    if not is_taken(name):
        return name
    taken, free = 0, 1
    while is_taken(f"{name}-{free}"):
        taken, free = free, 2 * free
    while free - taken > 1:
        middle = (taken + free) // 2
        taken, free = (middle, free) if is_taken(f"{name}-{middle}") else (taken, middle)
    return f"{name}-{free}"


def permalink_for(path: str) -> str:
    """What a note is given if it declares none. A name such as an emoji has no slug."""
    return place if (place := slug(path)).strip("/") else f"{place}note"


def stem_for(title: str) -> str:
    name = re.sub(r'[-/\\<>:"|?*\x00-\x1f\x7f]+', "-", stem(title)).strip(".- ")
    # A title may be longer than a file system allows. The front matter holds all of it.
    return name.encode()[:_FILE_NAME_BYTES].decode(errors="ignore")


def file_name(title: str) -> str:
    if not (name := stem_for(title)):
        raise UsageError(f"The title {title[:100]!r} has nothing that a file could be named by.")
    return DEVICE_NAME.sub("_", f"{name}.md")
