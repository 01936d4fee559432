"""The operations of edit_note, each as the least that must change in a note's text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...errors import UsageError
from ...tools.errors import ToolError, nearest
from . import frontmatter
from .folder import refuse_if_large
from .markdown import Heading, headings
from .saved import Saved, Splice, clean

Operation = Literal[
    "append",
    "prepend",
    "find_replace",
    "replace_section",
    "insert_before_section",
    "insert_after_section",
]

_UNDERLINE = re.compile(r" {0,3}(?:-+|=+)[ \t]*(?:\n|\Z)")
_DEFINITION, _MOST_DEFINITIONS = re.compile(r"^(\[[^\[\]\n]+\]): .*(?:\n[ \t]+\S.*)*", re.M), 1000


@dataclass(frozen=True)
class Edit:
    """One operation of `edit_note`, with its arguments."""

    operation: Operation
    content: str
    find_text: str | None = None
    section: str | None = None
    expected_replacements: int = 1
    replace_subsections: bool = False

    def applied_to(self, saved: Saved) -> Saved:
        edited = saved.spliced(self._splices(saved.text, clean(self.content)))
        old, new = frontmatter.parse(saved.text), frontmatter.parse(edited.text)
        if old.values and (new.broken or not new.end):
            raise UsageError("That edit would leave front matter that is not YAML. Quote values.")
        title, lines = old.values.get("title"), edited.text.split("\n")
        if title and title == new.values.get("title") and f"# {title}" not in lines:
            before, after = _first_heading(saved.text, old), _first_heading(edited.text, new)
            if before == title and after:
                return edited.spliced(frontmatter.setting(edited.text, {"title": after}))
        return edited

    def _splices(self, text: str, content: str) -> list[Splice]:
        if self.operation == "find_replace":
            return self._replacements(text, content)
        front = frontmatter.parse(text)
        if self.operation == "append":
            ending = "\n" if text.endswith("\n") and not content.endswith("\n") else ""
            return [_between(text, len(text), len(text), content + ending)] if content else []
        if self.operation == "prepend":
            top = len(text) - len(text[front.end :].lstrip("\n")) if front.end else 0
            return [_between(text, top, top, content)] if content else []
        found = headings(text, front.end)
        heading = self._heading(found)
        if self.operation == "insert_before_section":
            gap = "" if text[: heading.start][-2:] in ("", "\n\n") else "\n"
            padded = gap + content.rstrip("\n") + "\n\n"
            return [_between(text, heading.start, heading.start, padded)]
        if self.operation == "insert_after_section":
            gap = "" if text[heading.end : heading.end + 1] in ("", "\n") else "\n"
            padded = "\n" + content.strip("\n") + "\n" + gap
            return [_between(text, heading.end, heading.end, padded)]
        first, _, rest = content.lstrip("\n").partition("\n")
        content = rest if first.strip() == heading.line else content
        below = found[found.index(heading) + 1 :]
        within = [*itertools.takewhile(lambda it: it.level > heading.level, below)]
        ends = [*(it.start for it in below), len(text)]
        if self.replace_subsections:
            return [_replacing(text, heading.end, ends[len(within)], content)]
        return _by_subsection(text, heading, within, ends[: len(within) + 1], content)

    def _replacements(self, text: str, content: str) -> list[Splice]:
        wanted = clean(self.find_text or "")
        if not wanted.strip():
            raise UsageError("find_replace needs a `find_text` that is not blank.")
        if (count := text.count(wanted)) != self.expected_replacements:
            raise ToolError(
                "REPLACEMENT_COUNT_MISMATCH" if count else "TEXT_NOT_FOUND",
                f"Expected {self.expected_replacements} of {wanted[:100]!r}, and found {count}. "
                "Nothing was changed.",
                recovery_suggestions=["Quote the text exactly, or set `expected_replacements`."],
            )
        refuse_if_large(count * len(content))
        return [Splice(*match.span(), content) for match in re.finditer(re.escape(wanted), text)]

    def _heading(self, found: list[Heading]) -> Heading:
        if not (wanted := clean(self.section or "").strip()):
            raise UsageError(f"{self.operation} needs a `section`, such as `## Plan`.")
        wanted = wanted if wanted.startswith("#") else f"## {wanted}"
        matches = [heading for heading in found if heading.line == wanted]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ToolError(
                "SECTION_AMBIGUOUS",
                f"{len(matches)} headings read {wanted[:100]!r}. Use find_replace.",
            )
        near = nearest(wanted, [heading.line[:200] for heading in found])
        raise ToolError(
            "SECTION_NOT_FOUND",
            f"No heading reads {wanted[:100]!r}. Nothing was changed.",
            recovery_suggestions=[*(f"Try `{line}`." for line in near), "Append a new section."],
        )


def _by_subsection(
    text: str, heading: Heading, within: list[Heading], ends: list[int], content: str
) -> list[Splice]:
    """A subsection stays, unless `content` has its heading under the same parents.

    `ends` has the start of each subsection in `within`, and then the end of the section.
    """
    old: dict[tuple[str, ...], list[int]] = {}
    for at, chain in enumerate(_chains(within)):
        old.setdefault(chain, []).append(at)
    spans, cuts, last = [(heading.end, ends[0])], [0], None
    new = headings(content, 0)
    for it, chain in zip(new, _chains(new), strict=True):
        if old.get(chain):
            last = old[chain].pop(0)
            spans.append((ends[last], ends[last + 1]))
            cuts.append(it.start)
        elif last is not None:
            # A new heading goes after the subsections that stay, or it would become their parent.
            deeper = [
                *itertools.takewhile(it.level.__lt__, (sub.level for sub in within[last + 1 :]))
            ]
            if deeper:
                last += len(deeper)
                spans.append((ends[last + 1], ends[last + 1]))
                cuts.append(it.start)
    parts = (content[start:end] for start, end in itertools.pairwise([*cuts, len(content)]))
    return sorted(_replacing(text, *span, part) for span, part in zip(spans, parts, strict=True))


def _chains(found: list[Heading]) -> Iterator[tuple[str, ...]]:
    """Each heading's line, after those of the headings that it is under."""
    chain: list[Heading] = []
    for heading in found:
        chain = [*(it for it in chain if it.level < heading.level), heading]
        yield tuple(it.line for it in chain)


def _replacing(text: str, start: int, end: int, content: str) -> Splice:
    """The blank lines before the next heading stay, and so do footnotes that other text uses."""
    old = text[start:end]
    ending = old[len(old.rstrip("\n")) :] if content.strip() or not old.strip() else ""
    shared = [
        found[0]
        for found in itertools.islice(_DEFINITION.finditer(old), _MOST_DEFINITIONS)
        if f"{found[1]}:" not in content and text.count(found[1]) > old.count(found[1])
    ]
    content = "\n\n".join(filter(None, [content.rstrip("\n"), "\n".join(shared)]))
    return _between(text, start, end, content + ending)


def _between(text: str, start: int, end: int, content: str) -> Splice:
    """`content` on lines of its own, where no rule turns the line above it into a heading."""
    if content:
        above = text[:start]
        gap = "\n" if above and not above.endswith("\n") else ""
        if _UNDERLINE.match(content) and (above + gap)[:-1].rpartition("\n")[2].strip():
            gap += "\n"
        if end < len(text):
            content += "" if content.endswith("\n") else "\n"
            following = "".join(text[end:].split("\n", 2)[1:2])
            if _UNDERLINE.match(text, end) or _UNDERLINE.match(following):
                content += "" if content.endswith("\n\n") else "\n"
        content = gap + content
    return Splice(start, end, content)


def _first_heading(text: str, front: frontmatter.FrontMatter) -> str | None:
    if "# " not in text:
        return None
    return next((it.line[2:].strip() for it in headings(text, front.end) if it.level == 1), None)
