"""How `think` and `search` grow from 1,000 to 100,000 thoughts.

    python benchmarks/thoughts.py [LARGER SIZE]

Thoughts have 30 words, drawn by Zipf's law from 20,000, and half of them are in one branch. A
selective query finds five thoughts. The two stores take turns, so a busy machine slows them alike.
"""

import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from recurgent import tools
from recurgent.notices import Progress
from recurgent.reasoning.records import database
from recurgent.reasoning.thoughts import store

TARGET, SMALLER, ROUNDS = 3, 1000, 100

chance = random.Random(1)
WORDS = ["".join(chance.choices("bcdfgklmnprtaeiou", k=7)) for _ in range(20_000)]
WEIGHTS = [*itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1))]


def words():
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=30))


HELD = {
    "think": lambda: ("think", {"content": words()}),
    "think, in the branch": lambda: ("think", {"content": words(), "branch_id": "long"}),
    "selective search": lambda: ("search", {"query": "zeolite"}),
    "selective search, by mode": lambda: ("search", {"query": "zeolite", "mode": "tree"}),
    "a rare word and a common one": lambda: ("search", {"query": f"zeolite {WORDS[3]}"}),
}
SHOWN = {
    "a common word": lambda: ("search", {"query": WORDS[3]}),
    "list-branches": lambda: ("list-branches", {}),
}


def fill(size):
    with database().writing(), Progress("recording thoughts", size) as progress:
        for number in range(size):
            rare = f" zeolite {WORDS[3]}" if number % (size // 5) == 0 else ""
            mode, branch = ("linear", None) if number % 2 else ("tree", "long")
            store.record(words() + rare, mode, branch_id=branch)
            progress.update(number)
    assert len(tools.call("search", {"query": "zeolite"})["thoughts"]) == 5


def seconds(path, name, arguments):
    os.environ["SQLITE_PATH"] = path
    started = time.perf_counter()
    tools.call(name, arguments)
    return time.perf_counter() - started


def main(larger=100_000):
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"STORAGE_TYPE": "sqlite", "RECURGENT_HOME": folder}
        paths = {str(Path(folder, f"{size}.db")): size for size in (SMALLER, larger)}
        for path, size in paths.items():
            os.environ["SQLITE_PATH"] = path
            fill(size)
        for label, case in (HELD | SHOWN).items():
            calls = [case() for _ in range(ROUNDS)]
            times = [[seconds(path, *call) for path in paths] for call in calls]
            few, many = (statistics.median(each) * 1000 for each in zip(*times, strict=True))
            ratios[label] = many / few
            print(f"{label:30}{few:6.2f} to {many:6.2f} ms  {many / few:.1f}x")
    met = all(ratios[label] <= TARGET for label in HELD)
    print(f"The target of {TARGET}x for the first {len(HELD)} is {'met' if met else 'MISSED'}.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
