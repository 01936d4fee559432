"""How memory and time grow with the size of the work. Replies are scripted.

python benchmarks/growth.py [large_items] [methods] [repairs] [reasoning]
"""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time

from speed import report

from recurgent import Agent
from recurgent.testing import ScriptedProvider
from recurgent.tools import call

# The peak is read from /proc, because `ru_maxrss` includes that of the parent process.
MAPPING = """
import re, sys, recurgent
from recurgent.testing import ScriptedProvider
provider = ScriptedProvider("def work(self, x): return {result}")
work = recurgent.Agent("worker", provider=provider, store=False).work
items = ({item} for n in range({count}))
recurgent.map(work, items) if sys.argv[1] == "map" else [work(item) for item in items]
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""
TEXT = "f'{n:10}' * 10_000"


def large_items():
    for subject, item, result, count in [
        ("10,000 texts of 100 KB", TEXT, "len(x)", 10_000),
        ("3,000 rows of 100 KB", f"dict(id=n, text={TEXT})", "len(x)", 3_000),
        ("1,000 results of 100 KB", "n", "f'{x:10}' * 10_000", 1_000),
    ]:
        command = [sys.executable, "-c", MAPPING.format(item=item, result=result, count=count)]
        mapped, looped = (
            int(subprocess.check_output([*command, way], stderr=subprocess.PIPE))
            for way in ("map", "loop")
        )
        ratio = mapped / looped
        report(subject, f"map {mapped} MB, a loop {looped} MB", ratio, "<= 1.5x", ratio <= 1.5)


def new_store():
    return tempfile.mkdtemp(dir=os.environ["RECURGENT_HOME"])


def write_methods(count):
    provider = ScriptedProvider(*(f"def m{n}(self, x):\n    return x + {n}" for n in range(count)))
    agent = Agent("many methods", provider=provider, store=new_store())
    for n in range(count):
        getattr(agent, f"m{n}")(-1)


def repair(count, more=()):
    codes = (
        f"def half(self, x, *more):\n    assert x < {n + 1}\n    return x / 2" for n in range(count)
    )
    agent = Agent("repaired", provider=ScriptedProvider(*codes), store=new_store())
    for n in range(count):
        agent.half(n + 0.5, *more)


def tenfold(subject, work, count, prepare=int):
    def seconds(size):
        prepare(size)
        gc.collect()  # Otherwise one run pays for the garbage of those before it.
        started = time.process_time()
        work(size)
        return time.process_time() - started

    few, many = statistics.median(seconds(count) for _ in range(3)), seconds(10 * count)
    figures = f"{count} take {few:.2f} s of the host's CPU, {10 * count} take {many:.2f} s"
    report(subject, figures, many / few, "10x, within 50%", many / few <= 15)


def methods():
    tenfold("methods on one role", write_methods, 50)


def repairs():
    tenfold("repairs of one method", repair, 20)
    tenfold("repairs of a method with two arguments", lambda count: repair(count, [0]), 20)


def causal_chain(length):
    model = {"v0": {"p": 0.9}}
    model |= {f"v{n}": {"parents": [f"v{n - 1}"], "p": [0.1, 0.9]} for n in range(1, length)}
    graph = call("build-causal-graph", {"description": "A chain", "model": model})["graph"]
    change = {"variable_id": f"v{length // 4}", "intervention_type": "remove"}
    call("simulate-intervention", {"graph_id": graph["id"], **change})


def checkpointed_store(count):
    os.environ["SQLITE_PATH"] = os.path.join(os.environ["RECURGENT_HOME"], f"{count}.db")
    for n in range(call("get-metrics")["total_thoughts"], count):
        call("think", {"content": "A step", "branch_id": "b"})
        if n % 5 == 0:
            call("create-checkpoint", {"branch_id": "b", "name": "c"})


def reasoning():
    causal_chain(2)  # The engine loads here, and not in a timed run.
    tenfold("variables of a causal chain", causal_chain, 20)
    tenfold(
        "thoughts in an export with checkpoints",
        lambda _: call("export-session"),
        200,
        checkpointed_store,
    )


def main(parts=()):
    for part in parts or ["large_items", "methods", "repairs", "reasoning"]:
        with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
            globals()[part]()


if __name__ == "__main__":
    main(sys.argv[1:])
