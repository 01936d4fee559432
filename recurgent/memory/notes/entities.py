"""Notes that a program keeps by an id of its own, beside whatever people add to them."""

from __future__ import annotations

import json
import re
import textwrap
from typing import Any
from urllib.parse import quote

from ...errors import UsageError
from ...tools import ToolError
from . import frontmatter, markdown, writing
from .edits import Edit
from .filters import Conditions
from .index import Index
from .lookup import open_note
from .saved import Saved, Splice, clean
from .tables import Note
from .targets import Targets, linked

FOLDER = "entities"
FORMAT = 1

_OPENING, _CLOSING = "<!-- content -->", "<!-- /content -->"
_CONTENT = re.compile(f"^{_OPENING}\n.*?^{_CLOSING}$", re.DOTALL | re.MULTILINE)
_MARK = re.compile(r"<(?=!-- /?content -->)")
# What would end a relation's line or its brackets, or be read as a tag, code or another detail.
_UNSAFE = re.compile(r"[\[\]()#`;%|<\x00-\x1f\x85\u2028\u2029]")


def values_of(index: Index, note: Note) -> dict[str, Any]:
    """A note's front matter, as the index holds it."""
    rows = index.query("SELECT metadata FROM contents WHERE note = ?", [note.id])
    return dict(json.loads(rows[0][0])) if rows else {}


def store(index: Index, id: str, content: str, values: dict[str, Any]) -> tuple[Note, bool]:
    """The note, and whether it was there before. Only `values` and the content are replaced."""
    block = f"{_OPENING}\n{_contained(content)}\n\n{_CLOSING}"

    def renew(saved: Saved) -> Saved:
        _require_known_format(saved)
        if old := _CONTENT.search(saved.text):
            saved = saved.spliced([Splice(*old.span(), block)])
        else:
            saved = Edit("prepend", f"{block}\n\n").applied_to(saved)
        return saved.spliced(frontmatter.setting(saved.text, values))

    with index.project.locked():
        if note := _entity(index, id):
            return writing.revise(index, note, renew), True
        title, head = values["title"], {"entity_id": id, "entity_format": FORMAT} | values
        stem = re.sub(r"[\W_]+", " ", title).strip()[:50] or "entity"
        path = writing.write(index, title, block, FOLDER, head, stem=stem).file_path
        return index.notes("path = ?", path)[0], False


def relate(
    index: Index, id: str, source_id: str, kind: str, target_id: str, details: dict[str, Any]
) -> None:
    """Write a relation into its source. One of the same id there is replaced."""
    start = f"id: {_escaped(id)};"
    said = "; ".join(f"{name}: {_escaped(value)}" for name, value in details.items())
    earlier = re.compile(rf"^[-*+] .*\]\] \({re.escape(start)}.*$", re.MULTILINE)

    def add(saved: Saved) -> Saved:
        _require_known_format(saved)
        if old := earlier.search(saved.text):
            return saved.spliced([Splice(*old.span(), line)])
        last = saved.text.rstrip("\n").rpartition("\n")[2]
        appended = Edit("append", line if last.startswith("- ") else f"\n{line}").applied_to(saved)
        if _is_closed(frontmatter.parse(saved.text).body(saved.text)):
            return appended
        return Edit("prepend", f"{line}\n\n").applied_to(saved)

    with index.project.locked():
        source, target = find(index, source_id), find(index, target_id)
        line = f"- {kind} [[{_link(index, source, target)}]] ({start} {said})"
        sql = "kind = 'relation' AND note != ? AND substr(context, 1, length(?2)) = ?2"
        if index.items(sql, source.id, start):
            raise ToolError("ALREADY_EXISTS", f"Another entity has a relationship {id!r}.")
        writing.revise(index, source, add)


def find(index: Index, id: str) -> Note:
    """An entity by its id, or else any note by its permalink, path or title."""
    if note := _entity(index, id):
        return note
    if opened := open_note(index, id, exact=True):
        return opened.note
    raise ToolError("ENTITY_NOT_FOUND", f"No entity or note is named {id!r}. Store it first.")


def _require_known_format(saved: Saved) -> None:
    version = frontmatter.spelled(frontmatter.parse(saved.text).values.get("entity_format"))
    if version not in ("", str(FORMAT)):
        raise UsageError(
            f"That entity has format {version[:20]}, and this Recurgent reads up to {FORMAT}. "
            "Upgrade Recurgent."
        )


def _entity(index: Index, id: str) -> Note | None:
    conditions, id = Conditions(), clean(id)
    conditions.match({"entity_id": id})
    sql, values = conditions.among()

    def indexed() -> Note | None:
        notes = index.notes(f"id IN ({sql}) ORDER BY id", *values)
        # The index is blind to case, and ids are not.
        return next((n for n in notes if _id_in(values_of(index, n)) == id), None)

    if (note := indexed()) and not index.folder.read(note.path):
        index.sync()  # It was moved or deleted a moment ago.
        return indexed()
    return note


def id_of(index: Index, note: Note) -> str:
    return _id_in(values_of(index, note)) or note.permalink


def _id_in(values: dict[str, Any]) -> str:
    return frontmatter.spelled(values.get("entity_id"))


def _link(index: Index, source: Note, target: Note) -> str:
    for name in (target.permalink, f"/{target.path}"):
        found = linked(index, Targets.of(index), name, source)
        if found and found.id == target.id and not re.search(r"[\[\]`]", name):
            return name
    raise UsageError(f"No link can name {target.path}. Give it a plain permalink.")


def _contained(content: str) -> str:
    """The content, changed so that it neither ends its block nor hides the relations below."""
    content = _MARK.sub("&lt;", clean(content).strip("\n"))
    return content if _is_closed(content) else textwrap.indent(content, "    ")


def _is_closed(text: str) -> bool:
    """Whether it leaves no code fence or HTML block open."""
    return ("§", "x", None) in markdown.graph_of(f"{text}\n\n- § [[x]]").relations


def _escaped(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNSAFE.sub(lambda unsafe: quote(unsafe[0]), clean(text))
