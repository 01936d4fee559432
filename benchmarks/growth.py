"""How memory and time grow with the size of the work. Replies are scripted.

python benchmarks/growth.py [batches] [methods] [repairs]
"""

import os
import subprocess
import sys
import tempfile
import time

from speed import report

from recurgent import Agent
from recurgent.testing import ScriptedProvider

MAPPING = """
import resource, sys, recurgent
from recurgent.testing import ScriptedProvider
size = recurgent.Agent("sizer", provider=ScriptedProvider("def size(self, x): return len(x)")).size
items = ({item} for n in range({count}))
recurgent.map(size, items) if sys.argv[1] == "map" else [size(item) for item in items]
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""


def batches():
    for subject, item, count in [
        ("10,000 texts of 100 KB", "f'{n:10}' * 10_000", 10_000),
        ("3,000 rows of 100 KB", "{'id': n, 'text': f'{n:10}' * 10_000}", 3_000),
        (
            "20,000 small texts, then 2,000 of 100 KB",
            "f'{n:10}' * (1 + 9999 * (n > 20_000))",
            22_000,
        ),
    ]:
        script = MAPPING.format(item=item, count=count)
        mapped, looped = (
            int(
                subprocess.check_output([sys.executable, "-c", script, way], stderr=subprocess.PIPE)
            )
            for way in ("map", "loop")
        )
        ratio = mapped / looped
        report(subject, f"map {mapped} MB, a loop {looped} MB", ratio, "1.5x", ratio <= 1.5)


def write_methods(count):
    provider = ScriptedProvider(*(f"def m{n}(self, x):\n    return x + {n}" for n in range(count)))
    agent = Agent("many methods", provider=provider, store=tempfile.mkdtemp(dir=home))
    for n in range(count):
        getattr(agent, f"m{n}")(-1)


def repair(count):
    codes = (f"def half(self, x):\n    assert x < {n + 1}\n    return x / 2" for n in range(count))
    agent = Agent("repaired", provider=ScriptedProvider(*codes), store=tempfile.mkdtemp(dir=home))
    for n in range(count):
        agent.half(n + 0.5)


def tenfold(subject, work, count):
    work(3)
    seconds = []
    for size in (count, 10 * count):
        started = time.process_time()
        work(size)
        seconds.append(time.process_time() - started)
    few, many = seconds
    figures = f"{count} take {few:.2f} s of CPU, {10 * count} take {many:.2f} s"
    report(subject, figures, many / few, "15x", many / few <= 15)


def methods():
    tenfold("methods on one role", write_methods, 50)


def repairs():
    tenfold("repairs of one method", repair, 20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURGENT_HOME"] = home
        for name in sys.argv[1:] or ["batches", "methods", "repairs"]:
            globals()[name]()
