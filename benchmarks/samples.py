"""Choosing samples from a million items, beside a `map` over them. Replies are scripted.

    python benchmarks/samples.py

The program is as quick as one can be. Every `map` first counts the shapes of its texts, so that
time is taken off the peer's, and has a row of its own.
"""

import os
import random
import tempfile

from speed import agent, race, report

import recurgent
from recurgent.programs.shapes import Survey
from recurgent.runtime.generation.samples.choosing import choose

COUNT = 1_000_000


def data():
    chance = random.Random(0)
    sentence = "the kiln fires on Fridays, and cools (slowly) for 12 hours"
    words = sentence.split()
    numbers = [chance.randrange(10**6) for _ in range(COUNT)]
    amounts = [f"({n / 100:.2f})" if n % 10 == 0 else f"{n / 100:,.2f}" for n in numbers]
    yield "amounts", amounts
    yield "numbers", numbers
    yield "random ids", [chance.randbytes(12).hex() for _ in numbers]
    yield "free text", [" ".join(chance.choices(words, k=4 + n % 9)) for n in numbers]
    yield "rows", [{"id": n, "amount": text} for n, text in zip(numbers, amounts, strict=True)]


def measure(subject, items):
    stepper = agent("def step(self, item):\n    return not item", f"samples, {subject}")
    recurgent.map(stepper.step, items)
    t = race(
        1,
        rounds=3,
        ours=lambda _: choose(Survey(items), items, 8),
        counting=lambda _: Survey(items, texts_only=True),
        mapping=lambda _: recurgent.map(stepper.step, items),
    )
    bare = t.mapping - t.counting
    figures = f"{t.ours:.2f} s, map {bare:.2f} s and {t.counting:.2f} s to count shapes"
    report(f"samples of 1,000,000 {subject}", figures, t.ours / bare, "< 1x", t.ours < bare)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
        for subject, items in data():
            measure(subject, items)
