"""`map` beside a loop, with a scripted model that takes a quarter of a second for each reply.

    python benchmarks/concurrency.py

The requests go through OpenAI's SDK to a server on 127.0.0.1.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import recurgent

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fake_services import FakeModels

ITEMS, SECONDS, TARGET = [f"ticket {number}" for number in range(64)], 0.25, 6


def reply(request):
    time.sleep(SECONDS)
    return "def label(self, text): return ask(text)" if request.method == "label" else "billing"


def seconds_of(work):
    started = time.perf_counter()
    assert work() == ["billing"] * len(ITEMS)
    return time.perf_counter() - started


def compare(name, method):
    method("first")  # Neither side pays for the imports, or for writing the program.
    loop = seconds_of(lambda: [method(item) for item in ITEMS])
    mapped = seconds_of(lambda: recurgent.map(method, ITEMS))
    verdict = "met" if loop / mapped >= TARGET else "MISSED"
    print(
        f"{name}: loop {loop:.1f} s, map {mapped:.2f} s, {loop / mapped:.1f}x ({TARGET}x {verdict})"
    )


def main():
    with FakeModels() as server:
        server.script(reply)
        settings = {"base_url": server.url, "model": "scripted"}

        @recurgent.judge(**settings)
        def topic(text: str) -> str:
            """The topic of the ticket."""

        compare("a judge", topic)
        compare("a program that asks", recurgent.Agent("clerk", **settings).label)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
        main()
