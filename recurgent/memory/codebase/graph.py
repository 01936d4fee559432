"""Who defines, calls and mentions a name. Names are matched as written, not resolved by type."""

from __future__ import annotations

from ...storage.database import Database
from .index import FILE_SHIFT

_LISTED = 8
#: A name with more definitions than this, such as `get`, says little about what is meant.
_AMBIGUOUS = 3


def linked(database: Database, relation: str, name: str, limit: int) -> list[int]:
    """The chunks that have this relation to a name."""
    sql = "SELECT chunk FROM links WHERE name = ? AND relation = ? LIMIT ?"
    return [chunk for [chunk] in database.query(sql, (name, relation, limit))]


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


def context(database: Database, chunk: int, symbol: str) -> dict[str, list[str]]:
    """A few of a chunk's neighbours of each sort."""
    file, name = chunk >> FILE_SHIFT, symbol.rpartition(".")[2]
    ours = file << FILE_SHIFT, (file + 1) << FILE_SHIFT
    # Of a common name, only the uses in its own file are likely to mean this definition.
    common = len(linked(database, "defines", name, _AMBIGUOUS + 1)) > _AMBIGUOUS
    users = f"""SELECT DISTINCT iif(symbol = '', path, symbol) FROM links
        JOIN chunks ON chunks.id = chunk JOIN files ON files.id = chunk >> {FILE_SHIFT}
        WHERE name = ? AND relation = ? AND chunk >= ? AND chunk < ? AND chunk != ?"""
    used = """SELECT name FROM links AS use WHERE chunk = ? AND relation = ? AND name != ?
        AND EXISTS (SELECT 1 FROM links WHERE name = use.name AND relation = 'defines')"""
    imports = """SELECT DISTINCT name FROM links
        WHERE chunk >= ? AND chunk < ? AND relation = 'imports'"""
    among = *(ours if common else (0, 2**62)), chunk

    def listed(sql: str, *values: object) -> list[str]:
        return [each for [each] in database.query(f"{sql} LIMIT {_LISTED}", values)]

    return {
        "callers": listed(users, name, "calls", *among),
        "callees": listed(used, chunk, "calls", name),
        "referenced_by": listed(users, name, "references", *among),
        "references": listed(used, chunk, "references", name),
        "imports": listed(imports, *ours),
    }
