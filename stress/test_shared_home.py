"""Eight processes on one home: left alone, killed, and out of room."""

import json
import re
import sqlite3
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from recurgent import Agent, tools
from recurgent.programs.store import Store
from recurgent.tools import context

from . import writer
from .harness import is_gone, output_of, python, scaled, wait_until

PROCESSES = 8


class Shared:
    def __init__(self, home):
        self.home, self.acknowledged, self.refusals = home, defaultdict(list), []
        tools.call("write_note", {"title": "Shared", "content": "Lines:"})
        made = tools.call("create-agent", {"role": "till", "state": {"total": 0}})
        self.agent_id = made["agent_id"]

    def start(self, stack, prefix, rounds, *limit):
        return [
            stack.enter_context(
                python("-m", "stress.writer", f"{prefix}{n}", self.agent_id, rounds, *limit)
            )
            for n in range(PROCESSES)
        ]

    def run(self, prefix, rounds, *limit):
        with ExitStack() as stack:
            for child in self.start(stack, prefix, rounds, *limit):
                self.hear(output_of(child))

    def hear(self, output):
        for line in output.splitlines():
            kind, _, rest = line.partition(" ")
            (self.refusals if kind == "refused" else self.acknowledged[kind]).append(rest)

    def check(self, unacknowledged=0, is_full=False):
        """All that was acknowledged is there, once, and everything can still be written."""
        heard = self.acknowledged
        for path in [*self.home.rglob("*.db"), *Path().rglob("*.db")]:
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], path
        store = Store.at(Agent("till")._internals.settings.store)
        assert not any(each.contents.faults for each in store.method_stores())
        assert not store.damaged
        for mark in () if is_full else heard["program"]:
            assert getattr(Agent("till", frozen=True).remember(total=1), mark)(2) == 3
        total = tools.call("call-agent", {"agent_id": self.agent_id, "method": "total"})["value"]
        assert 0 <= total - len(heard["agent"]) <= unacknowledged
        for kind, text in {
            "thought": tools.call("export-session")["export_data"],
            "line": str(tools.call("read_note", {"identifier": "Shared", "output_format": "json"})),
            "fact": Path(".recurgent/MEMORY.md").read_text() if heard["fact"] else "",
        }.items():
            found = re.findall(r"[a-z]\d+n\d+x", text)
            assert len(found) == len(set(found)), kind
            assert set(found) >= set(heard[kind]), kind
            assert len(found) - len(heard[kind]) <= unacknowledged, kind
        for mark in heard["note"]:
            # One that was saved but not indexed is found at the next look at the folder.
            wait_until(lambda mark=mark: tools.call("search_notes", {"query": mark})["results"])
        with context.within(context.Context(writer.settings())):
            for _, write in writer.writes("last", self.agent_id):
                write()
        assert self.torn_lines() <= unacknowledged + PROCESSES * is_full
        assert "last" in str(tools.call("read-log", {"method": "last"}))

    def torn_lines(self):
        torn = 0
        for line in (self.home / "recurgent.jsonl").read_bytes().splitlines():
            try:
                json.loads(line)
            except ValueError:
                torn += 1
        return torn

    def check_refusals(self):
        assert self.refusals
        for refusal in self.refusals:
            assert refusal.split()[1] in ("STORAGE_OPERATION", "WRITE_FAILED"), refusal

    def summary(self):
        return f"{sum(map(len, self.acknowledged.values())):,} writes, {len(self.refusals)} refused"


def test_writers_side_by_side_lose_nothing(home, figure):
    shared = Shared(home)
    shared.run("a", scaled(25))
    figure(shared.summary())
    assert not shared.refusals
    shared.check()


def test_killed_writers_leave_everything_whole(home, chance, figure):
    shared, waves = Shared(home), scaled(3)
    for wave in range(waves):
        with ExitStack() as stack:
            children = shared.start(stack, f"k{wave}", 10**6)
            for child in children:
                # By then it has been through every kind of write.
                shared.hear("".join(child.stdout.readline() for _ in range(8)))
            for child in children:
                time.sleep(chance.uniform(0, 0.2))
                family = psutil.Process(child.pid).children(recursive=True)
                child.kill()
                shared.hear(child.stdout.read())
                wait_until(lambda family=family: all(map(is_gone, family)))
    figure(f"{waves * PROCESSES} kills, {shared.summary()}")
    assert not shared.refusals
    shared.check(unacknowledged=waves * PROCESSES)


@pytest.mark.parametrize("file_size", [3000, 150_000])
def test_files_that_cannot_grow_are_left_whole(home, figure, file_size):
    shared = Shared(home)
    shared.run("f", scaled(10, least=3), file_size)
    figure(shared.summary())
    shared.check_refusals()
    shared.check(is_full=True)


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk]
    try:
        subprocess.run(mount, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("This user may not mount a tmpfs.")
    try:
        (disk / "work" / ".recurgent").mkdir(parents=True)
        monkeypatch.setenv("RECURGENT_HOME", str(disk / "home"))
        monkeypatch.chdir(disk / "work")
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_is_left_whole(small_disk, figure):
    shared, ballast = Shared(small_disk / "home"), small_disk / "ballast"
    ballast.write_bytes(bytes(psutil.disk_usage(str(small_disk)).free - 2**20))
    shared.run("d", scaled(10, least=4))
    figure(shared.summary())
    ballast.unlink()
    shared.check_refusals()
    shared.check(is_full=True)
