"""How text search grows from 1,000 to 10,000 documents, and that it loses no hit by that.

Documents have 200 words, drawn by Zipf's law from 20,000. Times are of the index alone.
"""

import itertools
import random
import statistics
import tempfile
import time
from pathlib import Path

from recurgent.search import TextIndex
from recurgent.storage.database import Database

INDEX = TextIndex("text", title=3, body=1)
RANKS = {"in nearly all": [0, 1, 2], "common": [10, 20, 40], "usual": [150, 300], "rare": [5000]}

chance = random.Random(1)
WORDS = ["".join(chance.choices("bcdfgklmnprtaeiou", k=7)) for _ in range(20_000)]
WEIGHTS = [*itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1))]
QUERIES = {kind: [WORDS[rank] for rank in ranks] for kind, ranks in RANKS.items()}
QUERIES["two common"] = [f"{WORDS[rank]} {WORDS[2 * rank]}" for rank in (3, 10, 20)]
QUERIES["a question"] = [" ".join(WORDS[rank * 4**n] for n in range(6)) for rank in (1, 3, 10)]


def words(count):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))


def search(database, query, limit=10):
    return INDEX.search(database, query, limit, mode="text", narrow=True)


def seconds(database, query):
    started = time.process_time()
    search(database, query)
    return time.process_time() - started


def agreement(database, query):
    """The share of the hits that score as high as the tenth does when every match is scored."""
    whole = search(database, query, 100_000)
    best = {hit.id for hit in whole if hit.score >= whole[:10][-1].score}
    return statistics.mean(hit.id in best for hit in search(database, query))


def main():
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in (1000, 10_000):
            database = Database(Path(folder, f"{size}.db"), [INDEX.schema])
            documents = [{"title": words(3), "body": words(200)} for _ in range(size)]
            started = time.process_time()
            with database.writing() as connection:
                for id, fields in enumerate(documents):
                    INDEX.put(connection, id, **fields)
            print(f"indexing {size:,}: {time.process_time() - started:.2f} s")
            for kind, queries in QUERIES.items():
                taken = statistics.median(seconds(database, query) for query in queries * 15)
                times.setdefault(kind, []).append(taken * 1000)
        for kind, (few, many) in times.items():
            same = statistics.mean(agreement(database, query) for query in QUERIES[kind])
            print(f"{kind:14} {few:.2f} to {many:.2f} ms, {many / few:.1f}x; top ten {same:.0%}")


if __name__ == "__main__":
    main()
