"""The time of each editor hook, beside an interpreter that imports json, sqlite3 and tomllib.

    python benchmarks/gate.py [ROUNDS]

The installed `recurgent` command runs in a temporary project in strict mode, whose log is at its
default cap of 50,000 episodes. The commands take turns, so that a busy machine slows them alike.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from recurgent.memory.codebase import episodes
from recurgent.memory.codebase.root import Root

TARGET = 2
BARE = [sys.executable, "-c", "import json, sqlite3, tomllib"]
RECURGENT = str(Path(sys.executable).with_name("recurgent"))


def project(folder, recalled):
    root = Root(folder / ".recurgent")
    episodes.append(root, "file_changed", path="a.py")
    root.config.write_text('[discipline]\nmode = "strict"\ngate_window_secs = 3600\n')
    with closing(sqlite3.connect(root.episodes)) as connection, connection:
        connection.executemany(
            "INSERT INTO episodes (event_id, kind, at_unix_ns, payload) VALUES ('', ?, ?, '{}')",
            [("query_issued" if n % 2 else "file_changed", n) for n in range(49_990)],
        )
    if recalled:
        episodes.append(root, "query_issued", text="parcels")
    return folder


def seconds(command, folder, denies):
    event = {"cwd": str(folder), "tool_input": {"file_path": "a.py", "content": "pass\n" * 2000}}
    # Without the user's settings, and with bytecode cached as in any installation.
    environment = {"PATH": os.defpath, "HOME": str(folder)}
    given, start = json.dumps(event).encode(), time.perf_counter()
    done = subprocess.run(command, input=given, capture_output=True, env=environment, check=True)
    taken = time.perf_counter() - start
    assert (b'"deny"' in done.stdout, done.stderr) == (denies, b""), done
    return taken


def main(rounds=100):
    with tempfile.TemporaryDirectory() as scratch:
        fresh, stale = project(Path(scratch, "a"), True), project(Path(scratch, "b"), False)
        cases = {
            "bare interpreter": (BARE, fresh, False),
            "gate, passing": ([RECURGENT, "gate"], fresh, False),
            "gate, denying": ([RECURGENT, "gate"], stale, True),
            "hook before-edit": ([RECURGENT, "hook", "before-edit"], fresh, False),
            "hook after-edit": ([RECURGENT, "hook", "after-edit"], fresh, False),
        }
        times = [[seconds(*case) for case in cases.values()] for _ in range(rounds + 1)][1:]
    medians = dict(zip(cases, map(statistics.median, zip(*times, strict=True)), strict=True))
    ratios = {name: median / medians["bare interpreter"] for name, median in medians.items()}
    for name, median in medians.items():
        print(f"{name:18}{median * 1000:6.1f} ms  {ratios[name]:.2f}x")
    met = max(ratios["gate, passing"], ratios["gate, denying"]) <= TARGET
    print(f"The gate's target of {TARGET}x is {'met' if met else 'MISSED'}.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
