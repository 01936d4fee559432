"""One search for everything that is remembered: by words, and by meaning where a model is at hand.

An index is a few tables in its owner's database, and changes in its owner's transactions:

    INDEX = TextIndex("notes_text", title=5, tags=2, body=1)
    database = Database(path, [MY_TABLES + INDEX.schema], derived=True)

    with database.writing() as connection:
        connection.execute("INSERT INTO notes ...")
        INDEX.put(connection, 7, title="Kiln Log", body="Fired to cone six.")
        INDEX.remove(connection, 3)

    logs = Among("SELECT id FROM notes WHERE type = ?", ["log"])
    for hit in INDEX.search(database, "how hot was the firing?", 10, among=logs):
        print(hit.id, hit.score)

Writing never embeds. A search embeds what is new, so call it outside a write transaction.
"""

from .excerpts import excerpt
from .index import Hit, Mode, TextIndex
from .queries import QUERY_LIMIT
from .ranking import Among

__all__ = ["QUERY_LIMIT", "Among", "Hit", "Mode", "TextIndex", "excerpt"]
