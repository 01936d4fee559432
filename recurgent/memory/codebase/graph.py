"""Who defines, calls and mentions a name. Names are matched as written, not resolved by type."""

from __future__ import annotations

import sqlite3
from collections import Counter

from ...storage.database import Database
from .tables import FILE_SHIFT
from .tags import module_of

#: A name with more definitions than this, such as `get`, says little about what is meant.
_AMBIGUOUS = 3
_USES = ("calls", "references")
# The name ?1, and those under which modules pass it on, unless something else has that name.
_NAMES = """WITH RECURSIVE names (name) AS (
    SELECT ?1 UNION
    SELECT substr(link.name, length(names.name) + 2) AS alias FROM names JOIN links AS link
    ON link.name > names.name || ' ' AND link.name < names.name || '!' AND relation = 'aliases'
    WHERE NOT EXISTS (SELECT 1 FROM links WHERE name = alias AND relation = 'defines'))"""
# Of the chunk ?2, whose class is ?3 and whose module is ?4. A common name is likely to mean this
# definition only in its own file, and in those that name its class or import its module.
_USERS = f"""{_NAMES}
    SELECT DISTINCT relation, path, symbol FROM names CROSS JOIN links USING (name)
    JOIN chunks ON chunks.id = chunk JOIN files ON files.id = chunk >> {FILE_SHIFT}
    WHERE relation IN {_USES} AND chunk != ?2 AND (
        NOT EXISTS (SELECT 1 FROM links WHERE name = ?1 AND relation = 'defines'
            LIMIT 1 OFFSET {_AMBIGUOUS})
        OR chunk >> {FILE_SHIFT} IN (SELECT ?2 >> {FILE_SHIFT} UNION ALL
            SELECT chunk >> {FILE_SHIFT} FROM links
            WHERE name = ?3 AND relation IN {_USES} OR name = ?4 AND relation = 'modules'))"""


def linked(database: Database, name: str, limit: int) -> list[int]:
    """Some of the chunks that call a name, and some that refer to it."""
    sql = f"{_NAMES} SELECT chunk FROM names JOIN links USING (name) WHERE relation = ?2 LIMIT ?3"
    return [chunk for use in _USES for [chunk] in database.query(sql, (name, use, limit))]


def definitions(database: Database, symbol: str, limit: int) -> list[int]:
    """The chunks that define `split`, `Parcel.split` or `shipping.split`."""
    owner, _, name = symbol.rpartition(".")
    rows = database.query(
        f"""SELECT chunk FROM links JOIN chunks ON chunks.id = chunk
        JOIN files ON files.id = chunk >> {FILE_SHIFT}
        WHERE name = ?1 AND relation = 'defines'
        AND (?2 = '' OR instr('.' || symbol, '.' || ?2 || '.')
            OR instr('/' || path, '/' || ?2 || '.'))
        LIMIT ?3""",
        (name, owner.rpartition(".")[2], limit),
    )
    return [chunk for [chunk] in rows]


def context(database: Database, chunk: int, symbol: str, path: str) -> dict[str, list[str]]:
    """All of a chunk's neighbours, of each sort."""
    file, (owner, _, name) = chunk >> FILE_SHIFT, symbol.rpartition(".")
    rows = database.query(
        """SELECT relation, name FROM links AS use
        WHERE chunk = ?1 AND relation IN ('calls', 'references') AND name != ?2
        AND EXISTS (SELECT 1 FROM links WHERE name = use.name AND relation = 'defines')
        UNION ALL SELECT DISTINCT relation, name FROM links INDEXED BY imports
        WHERE chunk >= ?3 AND chunk < ?4 AND relation = 'imports'""",
        (chunk, name, file << FILE_SHIFT, (file + 1) << FILE_SHIFT),
    )
    used: dict[str, list[str]] = {"calls": [], "references": [], "imports": []}
    for relation, each in rows:
        used[relation].append(each)
    homes = owner.rpartition(".")[2], module_of(f"/{path}")
    users = database.query(_USERS, (name, chunk, *homes)) if name else []
    return {
        "callers": _labels(users, "calls"),
        "callees": used["calls"],
        "referenced_by": _labels(users, "references"),
        "references": used["references"],
        "imports": used["imports"],
    }


def _labels(users: list[sqlite3.Row], relation: str) -> list[str]:
    """Each user's symbol, or its file if it has none, or both if two files have that symbol."""
    places = [(path, symbol) for kind, path, symbol in users if kind == relation]
    counts = Counter(symbol for _, symbol in places)
    return [
        f"{path}:{symbol}" if symbol and counts[symbol] > 1 else symbol or path
        for path, symbol in places
    ]
