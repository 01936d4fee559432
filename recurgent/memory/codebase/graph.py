"""Who defines, calls and mentions a name. Names are matched as written, not resolved by type."""

from __future__ import annotations

import json
from collections import Counter

from ...storage.database import Database
from .tables import FILE_SHIFT
from .tags import module_of

#: A name with more definitions than this, such as `get`, says little about what is meant.
_AMBIGUOUS = 3
_MOST_ALIASES = 50


def linked(database: Database, name: str, limit: int) -> list[int]:
    """Some of the chunks that call a name, and some that refer to it."""
    sql = "SELECT chunk FROM links WHERE name = ? AND relation = ? LIMIT ?"
    return [
        chunk
        for each in _names(database, name)
        for relation in ("calls", "references")
        for [chunk] in database.query(sql, (each, relation, limit))
    ]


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
    users = _users(database, chunk, name, homes) if name else []
    return {
        "callers": _labels(users, "calls"),
        "callees": used["calls"],
        "referenced_by": _labels(users, "references"),
        "references": used["references"],
        "imports": used["imports"],
    }


def _names(database: Database, name: str) -> list[str]:
    """The name, and those under which modules pass it on, unless something else has that name."""
    names = [name]
    for each in names:
        rows = database.query(
            """SELECT DISTINCT substr(name, length(?1) + 2) AS alias FROM links
            WHERE name > ?1 || ' ' AND name < ?1 || '!' AND relation = 'aliases'
            AND NOT EXISTS (SELECT 1 FROM links WHERE name = alias AND relation = 'defines')""",
            [each],
        )
        names += [alias for [alias] in rows if alias not in names][: _MOST_ALIASES - len(names)]
    return names


def _users(
    database: Database, chunk: int, name: str, homes: tuple[str, str]
) -> list[tuple[str, str, str]]:
    """The relation, path and symbol of each use. `homes` are the name's class and module."""
    rows = database.query(
        f"""SELECT DISTINCT relation, files.path, symbol FROM json_each(?1) CROSS JOIN links
        JOIN chunks ON chunks.id = chunk JOIN files ON files.id = chunk >> {FILE_SHIFT}
        WHERE name = value AND relation IN ('calls', 'references') AND chunk != ?2 AND (
            NOT EXISTS (SELECT 1 FROM links WHERE name = ?3 AND relation = 'defines'
                LIMIT 1 OFFSET {_AMBIGUOUS})
            -- A common name is likely to mean this definition only where its home is known.
            OR chunk >> {FILE_SHIFT} IN (
                SELECT ?2 >> {FILE_SHIFT} UNION
                SELECT chunk >> {FILE_SHIFT} FROM links WHERE name = ?4 AND relation != 'defines'
                UNION SELECT chunk >> {FILE_SHIFT} FROM links
                WHERE name = ?5 AND relation = 'modules'))""",
        (json.dumps(_names(database, name)), chunk, name, *homes),
    )
    return [(relation, path, symbol) for relation, path, symbol in rows]


def _labels(users: list[tuple[str, str, str]], relation: str) -> list[str]:
    """Each user's symbol, or its file if it has none, or both if two files have that symbol."""
    places = [(path, symbol) for kind, path, symbol in users if kind == relation]
    counts = Counter(symbol for _, symbol in places)
    return [
        f"{path}:{symbol}" if symbol and counts[symbol] > 1 else symbol or path
        for path, symbol in places
    ]
