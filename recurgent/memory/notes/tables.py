"""What the index holds of a note, and how a note gets in and out."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from ... import times
from ...search import TextIndex
from ...storage.files import stamp_of
from . import frontmatter, markdown, names
from .filters import fields_of
from .folder import File
from .saved import Saved

NOTES = TextIndex("note_words", title=5, about=2, body=1)
ITEMS = TextIndex("item_words", text=1)

# Links are resolved when they are followed, so no write has to mend other notes' rows.
SCHEMA = f"""
    -- Any change to this schema, even to a comment, rebuilds the index.
    CREATE TABLE files (
        path TEXT PRIMARY KEY, modified, changed, size, kept_permalink
    ) WITHOUT ROWID;
    CREATE TABLE problems (note INTEGER PRIMARY KEY, problem TEXT);
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, permalink TEXT NOT NULL UNIQUE,
        title TEXT, type TEXT, created REAL, modified REAL, declared TEXT, place TEXT,
        aliases TEXT
    );
    CREATE INDEX notes_by_time ON notes (modified);
    CREATE INDEX notes_displaced ON notes (declared, path) WHERE declared != permalink;
    CREATE TABLE contents (note INTEGER PRIMARY KEY, metadata TEXT, body TEXT);
    CREATE TABLE names (key TEXT, note INTEGER, PRIMARY KEY (key, note)) WITHOUT ROWID;
    CREATE INDEX names_by_note ON names (note);
    CREATE TABLE fields (note INTEGER, key TEXT, value TEXT, number REAL);
    CREATE INDEX fields_by_value ON fields (key, value);
    CREATE INDEX fields_by_note ON fields (note);
    CREATE TABLE items (
        id INTEGER PRIMARY KEY, note INTEGER,
        kind TEXT, label TEXT, text TEXT, context TEXT, tags TEXT, key TEXT, page_key TEXT,
        searchable INTEGER
    );
    CREATE INDEX items_waiting ON items (id) WHERE NOT searchable;
    CREATE INDEX items_by_note ON items (note);
    CREATE INDEX items_by_key ON items (key) WHERE key IS NOT NULL;
    CREATE INDEX items_by_page_key ON items (page_key) WHERE page_key IS NOT NULL
    {NOTES.schema} {ITEMS.schema}
"""


class Note(NamedTuple):
    """A row of the table `notes`."""

    id: int
    path: str
    permalink: str
    title: str
    type: str
    created: float
    modified: float
    #: The permalink in its front matter, or else the one that it kept in a move, if any.
    declared: str
    #: Its path as a slug.
    place: str
    #: One a line.
    aliases: str


class Item(NamedTuple):
    """An observation (a category and its text) or a relation (a type and its target)."""

    id: int
    note: int
    kind: str
    label: str
    text: str
    context: str | None
    tags: str
    key: str | None
    #: For a link to a heading, the key of the note that holds it.
    page_key: str | None
    searchable: bool


def put(connection: sqlite3.Connection, path: str, file: File, kept_permalink: str | None) -> None:
    saved = Saved.of(file.data)
    text, front = saved.text, frontmatter.parse(saved.text)
    values, body, graph = front.values, front.body(text), markdown.graph_of(text, front)
    title, kind, declared = (
        frontmatter.spelled(front.get(key)).strip() for key in ("title", "type", "permalink")
    )
    declared = declared or kept_permalink or ""
    if title in ("", "None"):
        title = names.title_from(path)
    old = _note(connection, "path", path)
    if old and old.declared == declared:
        permalink = old.permalink
    else:
        permalink = _claim(connection, declared, path)
    saved_at = file.status.st_mtime
    created = times.stated(front.get("created")) or (old.created if old else saved_at)
    modified = times.stated(front.get("modified")) or saved_at
    if old and modified != saved_at:
        # An edit is activity, even if nobody brought `modified:` up to date.
        same = connection.execute("SELECT body = ? FROM contents WHERE note = ?", (body, old.id))
        modified = max(modified, old.modified if same.fetchone()[0] else saved_at)
    place = names.slug(path)
    aliases = "\n".join(each for each in frontmatter.aliases_of(front) if each != title)
    row = (path, permalink, title, kind or "note", created, modified, declared, place, aliases)
    sql = "INSERT OR REPLACE INTO notes VALUES (?,?,?,?,?,?,?,?,?,?)"
    note = Note(connection.execute(sql, (old and old.id, *row)).lastrowid or 0, *row)
    _name(connection, note)
    connection.execute(
        "INSERT OR REPLACE INTO contents VALUES (?, ?, ?)", (note.id, json.dumps(values), body)
    )
    tags = _with_parents([*frontmatter.tags_in(front), *graph.tags])
    own = {"title": title, "type": note.type, "permalink": permalink, "tags": tags}
    fields = [*fields_of({k: v for k, v in values.items() if k.lower() not in own} | own)]
    connection.execute("DELETE FROM fields WHERE note = ?", (note.id,))
    connection.executemany("INSERT INTO fields VALUES (?,?,?,?)", [(note.id, *f) for f in fields])
    about = [value for key, value, _ in fields if key not in ("title", "type", "permalink")]
    about_text, titles = " ".join([names.stem(path), *about]), f"{title}\n{aliases}".strip()
    NOTES.put(connection, note.id, f"{titles}\n{body}", title=titles, about=about_text, body=body)
    _set_items(connection, note.id, [*_items_of(graph)])
    connection.execute(
        "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
        (path, *stamp_of(file.status), kept_permalink),
    )
    if old:
        connection.execute("DELETE FROM problems WHERE note = ?", (note.id,))
    if problem := front.problem or saved.problem:
        connection.execute("INSERT INTO problems VALUES (?, ?)", (note.id, problem))
    if old and old.permalink != permalink:
        _hand_on(connection, old.permalink)


def remove(connection: sqlite3.Connection, path: str) -> None:
    connection.execute("DELETE FROM files WHERE path = ?", (path,))
    if note := _note(connection, "path", path):
        connection.execute("DELETE FROM notes WHERE id = ?", (note.id,))
        for table in ("contents", "names", "fields", "problems"):
            connection.execute(f"DELETE FROM {table} WHERE note = ?", (note.id,))
        NOTES.remove(connection, note.id)
        _set_items(connection, note.id, [])
        _hand_on(connection, note.permalink)


def rename(connection: sqlite3.Connection, path: str, new_path: str) -> None:
    """Give a note a new path and keep its permalink. The caller then calls `put` for it."""
    remove(connection, new_path)
    connection.execute("DELETE FROM files WHERE path = ?", (path,))
    connection.execute("UPDATE notes SET path = ? WHERE path = ?", (new_path, path))


def make_searchable(connection: sqlite3.Connection, limit: int) -> None:
    """Items' words wait for the first search among them: they would double the indexing."""
    rows = connection.execute("SELECT * FROM items WHERE NOT searchable LIMIT ?", (limit,))
    items = [Item(*row) for row in rows]
    for item in items:
        # With the colon, a secret after a label such as `password` is masked for a hosted model.
        ITEMS.put(connection, item.id, text=f"{item.label}: {item.text} {item.context or ''}")
        connection.execute("UPDATE items SET searchable = 1 WHERE id = ?", (item.id,))


def _with_parents(tags: list[str]) -> list[str]:
    """A note tagged `garden/roses` has the tag `garden` too."""
    nested = (tag.strip("/").split("/", frontmatter.DEPTH_LIMIT) for tag in tags)
    return [*{"/".join(parts[: n + 1]): None for parts in nested for n in range(len(parts))}]


def _claim(connection: sqlite3.Connection, declared: str, path: str) -> str:
    holder = _note(connection, "permalink", declared)
    if holder and holder.path != path and holder.declared != declared:
        # What a note says of itself beats what was made up for another, whichever came first.
        _set_permalink(connection, holder, _free(connection, declared, ""))
    return _free(connection, declared or names.permalink_for(path), path)


def _free(connection: sqlite3.Connection, wanted: str, path: str) -> str:
    sql = "SELECT 1 FROM notes WHERE permalink = ? AND path != ?"
    return names.first_free(wanted, lambda each: connection.execute(sql, (each, path)).fetchone())


def _hand_on(connection: sqlite3.Connection, permalink: str) -> None:
    """A freed permalink goes to a note that declares it, as after a copy and a deletion."""
    sql = "SELECT * FROM notes WHERE declared = ? AND declared != permalink ORDER BY path"
    if row := connection.execute(sql, (permalink,)).fetchone():
        _set_permalink(connection, Note(*row), permalink)


def _set_permalink(connection: sqlite3.Connection, note: Note, permalink: str) -> None:
    connection.execute("UPDATE notes SET permalink = ? WHERE id = ?", (permalink, note.id))
    connection.execute(
        "UPDATE fields SET value = ? WHERE note = ? AND +key = 'permalink'",
        (permalink.casefold(), note.id),
    )
    _name(connection, note._replace(permalink=permalink))


def _name(connection: sqlite3.Connection, note: Note) -> None:
    keys = {*map(names.key, [note.title, note.permalink, note.path, *note.aliases.splitlines()])}
    connection.execute("DELETE FROM names WHERE note = ?", (note.id,))
    connection.executemany("INSERT INTO names VALUES (?, ?)", [(key, note.id) for key in keys])


def _note(connection: sqlite3.Connection, column: str, value: str) -> Note | None:
    row = connection.execute(f"SELECT * FROM notes WHERE {column} = ?", (value,)).fetchone()
    return Note(*row) if row else None


def _items_of(graph: markdown.Graph) -> Iterator[tuple[Any, ...]]:
    for category, text, tags, context in graph.observations:
        yield "observation", category, text, context, " ".join(tags), None, None
    for kind, target, context in graph.relations:
        page = names.page_of(target)
        page_key = names.key(page) if page != target else None
        yield "relation", kind, target, context, "", names.key(names.bare(target)), page_key


def _set_items(connection: sqlite3.Connection, note: int, items: list[tuple[Any, ...]]) -> None:
    """Those at the start that are unchanged stay, so that appending to a long note is cheap."""
    old = connection.execute("SELECT * FROM items WHERE note = ? ORDER BY id", (note,)).fetchall()
    kept = 0
    while kept < min(len(old), len(items)) and old[kept][2:-1] == items[kept]:
        kept += 1
    for row in old[kept:]:
        connection.execute("DELETE FROM items WHERE id = ?", (row[0],))
        ITEMS.remove(connection, row[0])
    connection.executemany(
        "INSERT INTO items VALUES (NULL,?,?,?,?,?,?,?,?,0)", [(note, *it) for it in items[kept:]]
    )
