"""Speed and memory of stored programs, each beside a peer in the same run. Replies are scripted.

python benchmarks/speed.py [warm] [pinned] [state] [roles] [start] [cpu] [batches] [requests]
    [memory] [wasm]
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import types
from unittest import mock

import psutil

import recurgent
from recurgent import Agent
from recurgent.testing import ScriptedProvider

ADD = "def add(self, x):\n    self.memory += x\n    return self.memory"
MONTY_ADD = "memory = 0\ndef add(x):\n    global memory\n    memory += x\n    return memory"
ECHO_SERVER = """
import json, sys
for line in sys.stdin:
    sys.stdout.write(json.dumps({"result": json.loads(line)["args"][0] + 1}) + "\\n")
    sys.stdout.flush()
"""
PRIMES = """
def count_primes(self, limit):
    count = 0
    for n in range(2, limit):
        d = 2
        while d * d <= n and n % d:
            d += 1
        count += d * d > n
    return count
"""


def agent(code, role="benchmark", **settings):
    return Agent(role, provider=ScriptedProvider(code), **settings)


def race(calls, rounds=15, **runners):
    """Median seconds a call. The runners take turns, so that they share the machine's moods."""
    times = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            started = time.perf_counter()
            for n in range(calls):
                run(n)
            times[name].append((time.perf_counter() - started) / calls)
    return types.SimpleNamespace(**{name: statistics.median(t[1:]) for name, t in times.items()})


def report(subject, figures, ratio, target, is_met):
    print(f"{subject}: {figures}; {ratio:.2f}x, target {target}: {'met' if is_met else 'MISSED'}")


def warm():
    from pydantic_monty import Monty
    from smolagents import LocalPythonExecutor

    light = agent(ADD).remember(memory=0)
    heavy = agent(ADD).remember(memory=0, rows=[{"id": n, "name": str(n)} for n in range(10_000)])
    text = agent("def slug(self, text): return text.lower().replace(' ', '-')", "text")
    lister = agent("def add(self, x): self.last = [x]", "lists")
    peer = LocalPythonExecutor([])
    peer.send_tools({})
    peer("memory = 0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", ECHO_SERVER], **pipes) as server,
        Monty() as pool,
        pool.checkout() as monty,
    ):
        monty.feed_run(MONTY_ADD)

        def round_trip(n):
            server.stdin.write(json.dumps({"method": "add", "args": [n]}) + "\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        t = race(
            1000,
            bare=round_trip,
            light=lambda n: light.add(n),
            heavy=lambda n: heavy.add(n),
            text=lambda _: text.slug("Tea and Jam"),
            ordinary=lambda n: lister.add(n),
            monty=lambda n: monty.feed_run("add(x)", inputs={"x": n}),
            peer=lambda n: peer(f"memory += {n}\nmemory"),
        )
    us = {name: f"{seconds * 1e6:.0f} us" for name, seconds in vars(t).items()}
    subject = "warm call, on one core" if len(psutil.Process().cpu_affinity()) == 1 else "warm call"
    ratio = t.light / t.bare
    report(subject, f"{us['light']}, round trip {us['bare']}", ratio, "<= 3x", ratio <= 3)
    report(subject, f"Monty {us['monty']}", t.light / t.monty, "<= 2x", t.light <= 2 * t.monty)
    report(subject, f"smolagents {us['peer']}", t.light / t.peer, "< 1x", t.light < t.peer)
    ratio = t.heavy / t.light
    report("10,000 untouched rows", us["heavy"], ratio, "1x, within 10%", ratio < 1.1)
    for name, title in (("text", "a call on text"), ("ordinary", "a call that is no repeat")):
        print(f"{title}: {us[name]}; {vars(t)[name] / t.bare:.2f}x the round trip")


def pinned():
    """A new process, so that its workers and its peers' workers inherit the one core."""
    core = psutil.Process().cpu_affinity()[-1:]
    command = [sys.executable, __file__, "warm"]
    subprocess.run(command, check=True, preexec_fn=lambda: psutil.Process().cpu_affinity(core))


def state():
    def holding(code, size, kind):
        held = {n: f"name {n}" for n in range(size)} if kind is dict else [*map(str, range(size))]
        keeper = agent(code, f"{kind.__name__} {size}").remember(held=held)
        return lambda n: keeper.use(n)

    for subject, code, kind in (
        ("a look-up", "def use(self, key): return self.held[key]", dict),
        ("an append", "def use(self, item): self.held.append(str(item))", list),
    ):
        t = race(100, small=holding(code, 10_000, kind), large=holding(code, 100_000, kind))
        figures = f"{t.large * 1e6:.0f} us, in 10,000 {t.small * 1e6:.0f} us"
        ratio = t.large / t.small
        report(f"{subject} in 100,000 items", figures, ratio, "<= 3x", ratio <= 3)


def roles():
    def in_turn(count):
        agents = [agent(ADD, f"role {n} of {count}").remember(memory=0) for n in range(count)]
        for each in agents * 200:  # The first calls of a program are recorded, which takes time.
            each.add(1)
        return lambda n: agents[n % count].add(n)

    t = race(600, few=in_turn(6), many=in_turn(60))
    figures, ratio = f"{t.many * 1e6:.0f} us a call, 6 roles {t.few * 1e6:.0f} us", t.many / t.few
    report("60 roles in turn", figures, ratio, "<= 3x", ratio <= 3)


def start():
    """New interpreters, with their bytecode cached as it is in an installed package."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": os.environ["RECURGENT_HOME"]}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def running(code):
        return lambda _: subprocess.run([sys.executable, "-c", code], env=environment, check=True)

    t = race(
        1,
        bare=running("pass"),
        imported=running("from recurgent import Agent"),
        made=running("from recurgent import Agent; Agent('calculator')"),
    )
    ms = {name: f"{seconds * 1e3:.0f} ms" for name, seconds in vars(t).items()}
    figures = f"{ms['imported']}, with a first agent {ms['made']}, a bare interpreter {ms['bare']}"
    report("import", figures, t.imported / t.bare, "<= 8x", t.imported / t.bare <= 8)


def cpu(subject="CPU-bound program", target=1.5, **settings):
    sandboxed, names = agent(PRIMES, **settings), {}
    exec(PRIMES, names)
    t = race(
        1,
        ours=lambda _: sandboxed.count_primes(60_000),
        plain=lambda _: names["count_primes"](None, 60_000),
    )
    figures, ratio = f"{t.ours * 1e3:.0f} ms, CPython {t.plain * 1e3:.0f} ms", t.ours / t.plain
    report(subject, figures, ratio, f"<= {target}x", ratio <= target)


def batches():
    squarer = agent("def square(self, x): return x * x")
    t = race(
        1,
        rounds=5,
        single=lambda _: [squarer.square(n) for n in range(2000)],
        small=lambda _: recurgent.map(squarer.square, range(100_000)),
        large=lambda _: recurgent.map(squarer.square, range(1_000_000)),
    )
    single, small, large = t.single / 2000, t.small / 100_000, t.large / 1_000_000
    figures = f"{small * 1e6:.2f} us an item, single calls {single * 1e6:.0f} us"
    report("map over 100,000", figures, single / small, ">= 20x", single / small >= 20)
    figures, ratio = f"{large * 1e6:.2f} us an item", large / small
    report("map over 1,000,000", figures, ratio, "1x, within 25%", ratio < 1.25)


def workload(subject):
    assert [getattr(subject, f"step_{n % 10}")(n) for n in range(1000)] == [*range(1, 1001)]


def count_requests():
    counted = Agent("steps", provider=ScriptedProvider(["result = args[0] + 1"] * 1000))
    workload(counted)
    print(recurgent.usage(counted).model_calls)


def requests():
    from gremllm import Gremllm

    command = [sys.executable, __file__, "count_requests"]
    first, second = (int(subprocess.check_output(command)) for _ in range(2))
    model = mock.Mock()
    model.prompt.return_value.text.return_value = json.dumps({"code": "result = args[0] + 1"})
    with mock.patch("llm.get_model", return_value=model):
        workload(Gremllm("steps"))
    print(
        f"1,000 calls over 10 methods: {first} requests, then {second} in a second process; "
        f"gremllm {model.prompt.call_count}; target 10 and 0: "
        + ("met" if (first, second) == (10, 0) else "MISSED")
    )


def hold_agents():
    agents = [agent(ADD, f"role {n % 100}").remember(memory=n) for n in range(1000)]
    assert [each.add(1) for each in agents] == [*range(1, 1001)]
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    # Proportional set size: a page that workers share with the template counts once.
    print(sum(process.memory_full_info().pss for process in processes), len(processes))


def memory():
    bare = "import psutil; print(psutil.Process().memory_full_info().pss)"
    peer = int(subprocess.check_output([sys.executable, "-c", bare])) / 1e6
    size, count = map(
        int, subprocess.check_output([sys.executable, __file__, "hold_agents"]).split()
    )
    figures = f"{size / 1e6:.0f} MB in {count} processes, a bare interpreter {peer:.0f} MB"
    report("1,000 live agents in 100 roles", figures, size / 1e6 / peer, "< 300 MB", size < 300e6)


def wasm():
    def in_both(code, role):
        return [agent(code, role, sandbox=kind).remember(memory=0) for kind in ("process", "wasm")]

    adders, listers = in_both(ADD, "adder"), in_both("def add(self, x): self.last = [x]", "lists")
    for subject, (process, ours) in (("warm call", adders), ("call that is no repeat", listers)):
        t = race(1000, process=lambda n, a=process: a.add(n), ours=lambda n, a=ours: a.add(n))
        figures = f"{t.ours * 1e6:.0f} us, the process sandbox {t.process * 1e6:.0f} us"
        report(f"wasm, a {subject}", figures, t.ours / t.process, "<= 5x", t.ours <= 5 * t.process)

    cpu("wasm, a CPU-bound program", 4, sandbox="wasm")

    def first_call(kind):
        made = f"recurgent.Agent('adder', frozen=True, sandbox={kind!r}).remember(memory=0)"
        command = [sys.executable, "-c", f"import recurgent; {made}.add(1)"]
        return lambda _: subprocess.run(command, check=True)

    t = race(1, rounds=7, process=first_call("process"), ours=first_call("wasm"))
    figures = f"{t.ours:.2f} s, with the process sandbox {t.process:.2f} s"
    subject = "wasm, a new Python up to its first result"
    report(subject, figures, t.ours / t.process, "< 1 s", t.ours < 1)


if __name__ == "__main__":
    if sys.argv[1:] in (["count_requests"], ["hold_agents"]):
        globals()[sys.argv[1]]()
    else:
        for part in sys.argv[1:] or re.findall(r"\[(\w+)\]", __doc__):
            with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
                globals()[part]()
