"""Linked notes over MCP with text search, beside Basic Memory; then ours with ten times as many.

Each server gets its own copy of the same generated notes and a scratch home, and runs alone.
Indexing is the time from launching the server until a search reaches the last note. Calls are
timed once the server has gone quiet, and medians are shown. Each reply is checked.

Basic Memory 0.24 has no switch for semantic search, but does without it when sqlite-vec is absent:

    uv venv --python 3.12 bm && uv pip install --python bm basic-memory
    uv pip uninstall --python bm sqlite-vec fastembed
    python benchmarks/notes.py [--basic-memory bm] [--notes 1000]

Needs psutil, from the `bench` group.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

VOCABULARY, GROWTH = 5000, 10
# Searches and reads go on for seconds, so that they meet a fair share of background work.
LOOKUPS, WRITES = 500, 50
TARGETS = {"indexing": 50, "search": 5, "read": 5, "write": 20}
SEARCH_GROWTH_TARGET = 4
# Linear, give or take the noise of one run.
INDEXING_GROWTH_TARGET = 1.25 * GROWTH
QUIET_BASIC_MEMORY = {
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_NO_PROMOS": "1",
    "BASIC_MEMORY_CLOUD_PROMO_OPT_OUT": "true",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "HF_HUB_OFFLINE": "1",
}


class Corpus:
    """Notes of about 150 words in Zipf's proportions, with three observations and three links."""

    def __init__(self, count):
        self.count, self.random = count, random.Random(0)
        syllables = [a + b for a in "bdfgklmnprtvz" for b in "aiou"]
        spelled = ["".join(parts) for parts in itertools.product(syllables, repeat=3)]
        self.words = self.random.sample(spelled, VOCABULARY)
        self.weights = [*itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1))]
        self.bodies = [self.body() for _ in range(count)]

    def text(self, length):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=length))

    def body(self):
        observations = [f"- [{kind}] {self.text(10)}" for kind in ("fact", "idea", "risk")]
        links = [f"- relates_to [[Note {n}]]" for n in self.random.sample(range(self.count), 3)]
        return "\n".join(
            [f"Everywhere {self.text(60)}.\n\n{self.text(60)}.\n", *observations, *links]
        )

    def save(self, folder):
        for number, body in enumerate(self.bodies):
            path = folder / f"topic-{number % 20}" / f"Note {number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"---\ntitle: Note {number}\ntype: note\n---\n\n{body}\n")

    def query(self):
        """Two words of one note, common or rare as they come."""
        paragraph = self.random.choice(self.bodies).partition(".")[0]
        return " ".join(self.random.sample(paragraph.split()[1:], 2))


class Server:
    def __init__(self, command, home, environment):
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), **environment}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(command, env=environment, cwd=home, **pipes)
        client = {"name": "benchmark", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send(id=time.monotonic_ns(), method=method, params=params)
        while "id" not in (reply := json.loads(self.process.stdout.readline())):
            pass  # A notification.
        return reply["result"]

    def call(self, name, **arguments):
        reply = self.ask("tools/call", name=name, arguments=arguments | {"output_format": "json"})
        assert not reply.get("isError"), reply
        return reply["structuredContent"].get("result", reply["structuredContent"])

    def search(self, query, **options):
        found = self.call("search_notes", query=query, search_type="text", **options)
        return found["results"] if isinstance(found, dict) else []

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:4])

    def settle(self):
        before = -1
        while (now := self.cpu_seconds()) - before > 0.2:
            before = now
            time.sleep(1)


def measure(command, environment, count):
    """Seconds for each thing. `environment` is a function of the folder of notes."""
    corpus = Corpus(count)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        corpus.save(home / "notes")
        launched = time.perf_counter()
        server = Server(command, home, environment(home / "notes"))
        try:
            seconds = {"start": time.perf_counter() - launched}
            while not server.search("everywhere", page=count, page_size=1):
                time.sleep(2)
            seconds["indexing"] = time.perf_counter() - launched
            seconds["indexing, CPU"] = server.cpu_seconds()
            server.settle()
            return seconds | time_calls(server, corpus)
        finally:
            server.process.kill()
            server.process.communicate()


def time_calls(server, corpus):
    def search(query):
        assert server.search(query), query

    def read(title):
        assert server.call("read_note", identifier=title)["title"] == title

    def write(note):
        assert server.call("write_note", directory="new", **note)["action"] == "created"

    def median(action, inputs):
        times = []
        for each in inputs:
            started = time.perf_counter()
            action(each)
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    numbers = corpus.random.choices(range(corpus.count), k=LOOKUPS)
    notes = [{"title": f"New {n}", "content": corpus.body()} for n in range(WRITES)]
    return {
        "search": median(search, [corpus.query() for _ in range(LOOKUPS)]),
        "read": median(read, [f"Note {number}" for number in numbers]),
        "write": median(write, notes),
    }


def ours(count):
    return measure(
        [sys.executable, "-m", "recurgent", "mcp"],
        lambda notes: {"RECURGENT_NOTES": str(notes), "RECURGENT_EMBEDDINGS": "off"},
        count,
    )


def theirs(venv, count):
    if any(venv.glob("lib/*/site-packages/sqlite_vec")):
        sys.exit(f"Uninstall sqlite-vec from {venv}, or Basic Memory will fetch a model and embed.")
    return measure(
        [venv.absolute() / "bin" / "basic-memory", "mcp", "--transport", "stdio"],
        lambda notes: {"BASIC_MEMORY_HOME": str(notes), **QUIET_BASIC_MEMORY},
        count,
    )


def show(what, first, second, verdict=None):
    note = "" if verdict is None else " (met)" if verdict else " (MISSED)"
    print(f"  {what}: {first * 1e3:,.2f} ms, {second * 1e3:,.2f} ms, {second / first:.1f}x{note}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--basic-memory", type=Path, metavar="VENV")
    parser.add_argument("--notes", type=int, default=1000)
    options = parser.parse_args()
    peer = options.basic_memory and theirs(options.basic_memory, options.notes)
    if peer:
        print("Basic Memory, in seconds:", json.dumps(peer), flush=True)
    small = ours(options.notes)
    if peer:
        print(f"{options.notes:,} notes: ours, Basic Memory")
        for what, seconds in small.items():
            target = TARGETS.get(what)
            show(what, seconds, peer[what], target and peer[what] / seconds >= target)
    large = ours(options.notes * GROWTH)
    print(f"ours: {options.notes:,} notes, {options.notes * GROWTH:,} notes")
    # Without the server's start, which would flatter the growth.
    before, after = (run["indexing"] - run["start"] for run in (small, large))
    show("indexing, after the start", before, after, after / before <= INDEXING_GROWTH_TARGET)
    for what in ("search", "read", "write"):
        met = large[what] / small[what] < SEARCH_GROWTH_TARGET if what == "search" else None
        show(what, small[what], large[what], met)


if __name__ == "__main__":
    main()
