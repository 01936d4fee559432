"""Peak memory and time of each `recurgent log` command, beside a bare `json.loads` loop.

    python benchmarks/log_reading.py [MEGABYTES ...]

Each log repeats the lines of a scripted session under fresh ids and times, in a temporary folder.
The store is empty and the code is in the first lines only, so `show` and `html` must read it all.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

SESSION = """
import sys
from recurgent import Agent
from recurgent.testing import ScriptedProvider

provider = ScriptedProvider({
    "quote": "def quote(self, days): return Agent.for_('calculator').multiply(days, 120)",
    "multiply": "def multiply(self, a, b): return a * b",
})
agent = Agent.for_("planner", provider=provider, log=sys.argv[1], store=False)
agent.quote(2), agent.quote(3)
"""
BARE_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def fill(path: Path, session: list[str], megabytes: int) -> tuple[int, str]:
    """Returns the number of lines and the last trace's id."""
    first, reused = session[:2], "".join(session[2:])
    child, parent = map(json.loads, session[2:])
    rounds, began = megabytes * 10**6 // len(reused), datetime.now(UTC)
    with path.open("w") as file:
        file.writelines(first)
        for number in range(rounds):
            trace, call = os.urandom(8).hex(), os.urandom(8).hex()
            stamp = f"{began + timedelta(seconds=number):%Y-%m-%dT%H:%M:%S.%fZ}"
            text = reused.replace(parent["call_id"], trace).replace(child["call_id"], call)
            file.write(text.replace(child["timestamp"], stamp).replace(parent["timestamp"], stamp))
    return 2 + 2 * rounds, trace


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds, processor seconds and peak megabytes. A follower stops at its first output."""
    started, follows = time.monotonic(), "--follow" in command
    output = subprocess.PIPE if follows else subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
    if process.stdout:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGTERM)
    _, status, usage = os.wait4(process.pid, 0)
    assert follows or status == 0, command
    unit = 1 if sys.platform == "darwin" else 1024
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECURGENT_HOME"] = folder
        log = Path(folder, "calls.jsonl")
        # In another process, because a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, "-c", SESSION, log], check=True, capture_output=True)
        session = log.read_text().splitlines(keepends=True)
        for size in sizes:
            lines, trace = fill(log, session, size)
            print(f"\n{size:,} MB, {lines:,} lines\n{'':24}  wall s   cpu s  cpu ratio  peak MB")
            commands = {"bare json.loads loop": [sys.executable, "-c", BARE_LOOP, str(log)]}
            for words in ("", "--follow", "show ID", "html -o -", "stats", "--json", "--all"):
                arguments = [*words.replace("ID", trace).split(), "--file", str(log)]
                commands[f"log {words}"] = [sys.executable, "-m", "recurgent", "log", *arguments]
            bare = 0.0
            for label, command in commands.items():
                wall, cpu, peak = measure(command)
                bare = bare or cpu
                print(f"{label:24}{wall:8.1f}{cpu:8.1f}{cpu / bare:11.2f}{peak:9.0f}", flush=True)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [100, 1000])
