"""What large input costs, in processor time, which a busy machine does not distort."""

import itertools
import json
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from recurgent import Agent, tools
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider

from .harness import output_of, python

QUICK_SECONDS = 3
#: Of ten times the input. In proportion it would be 10, and 100 if quadratic.
RATIO = 30


def test_input_past_a_limit_is_refused_quickly_under_a_memory_cap(services, figure):
    with python("-m", "stress.limited") as child:
        costs = [*map(json.loads, output_of(child).splitlines())]
    slowest = max(costs, key=lambda cost: cost[1])
    figure(f"{len(costs)} limits, the slowest {slowest[0]} in {slowest[1]:.2f} s")
    faults = [
        f"{name}: {seconds:.1f} s, {length:,} characters, {said}"
        for name, seconds, length, said in costs
        if said.startswith(("accepted", "INTERNAL")) or seconds > QUICK_SECONDS or length > 20_000
    ]
    assert not faults, "\n".join(faults)


def lines(pattern, count):
    return "".join(pattern.format(number) + "\n" for number in range(count))


def summing():
    code = "def total(self, rows):\n    return len(rows)"
    return Agent("till", provider=ScriptedProvider({"total": code}), store=False).total


def long_note(size, mark):
    content = lines("## Day {0}\n- [temp] Cone {0} #kiln\n- follows [[Day {0}]]", size)
    tools.call("write_note", {"title": mark, "content": content})
    edit = {"operation": "replace_section", "section": "## Day 1", "content": "Cold."}
    tools.call("edit_note", {"identifier": mark, **edit})
    tools.call("build_context", {"url": mark})


def many_notes(size, mark):
    tools.call("create_memory_project", {"project_name": mark, "project_path": mark})
    for number in range(size):
        Path(mark, f"{number}.md").write_text(f"- [temp] Cone six\n- follows [[{number - 1}]]")
    assert tools.call("search_notes", {"query": "cone", "project": mark})["results"]


def many_facts(size, mark):
    Path(".recurgent/MEMORY.md").write_text(lines(f"### Kiln {{0}} {mark}\nIt is hot.\n", size))
    tools.call("thoth_remember_fact", {"text": mark})
    tools.call("thoth_recall", {"query": "kiln"})


def long_source(size, mark):
    Path("kilns.py").write_text(lines(f"def fire_{{0}}():\n    return {mark}(cool_{{0}}())", size))
    tools.call("thoth_index", {})


def long_conversation(size, mark):
    turns = [{"speaker": "User", "text": f"{mark} fires at {n}."} for n in range(size)]
    tools.call("capture_conversation", {"turns": turns})
    tools.call("search_conversations", {"query": mark})


def many_thoughts(size, mark):
    for number in range(size):
        tools.call("think", {"content": f"{mark} fires at {number}", "mode": "tree"})
    tools.call("import-session", {"export_data": tools.call("export-session")["export_data"]})


def long_proof(size, mark):
    chain = " & ".join(f"(p{n} -> p{n + 1})" for n in range(size))
    tools.call("prove", {"premises": [chain, "p0"], "conclusion": f"p{size}"})


def long_causal_chain(size, mark):
    links = [f"v{n} causes v{n + 1}" for n in range(size)]
    tools.call("build-causal-graph", {"description": mark, "observations": links})


def touring(clerks, **settings):
    tour = f"def tour(self, n): return [it.price(2) for it in {clerks}][-1]"
    provider = ScriptedProvider({"tour": tour, "price": "def price(self, day): return day * 120"})
    return Agent("guide", provider=provider, store=False, **settings).tour


def many_children(size, _):
    touring("(Agent.for_('clerk') for _ in range(n))", timeout=120)(size)


def long_trace(size, mark):
    touring("[Agent.for_('clerk')] * n", log=f"{mark}.jsonl")(size)
    written = CliRunner().invoke(app, ["log", "html", "--file", f"{mark}.jsonl", "-o", "-"])
    assert written.stdout.count('"name":"clerk.price"') == size


#: The usual size of each job.
JOBS = {
    "argument": (5000, lambda size, _: summing()([{"n": n, "s": (n,)} for n in range(size)])),
    "map": (5000, lambda size, _: recurgent.map(summing(), ["ab"] * size)),
    "reply": (2000, lambda size, _: tools.call("format-response", {"response": [{"a": 1}] * size})),
    "note": (200, long_note),
    "notes": (100, many_notes),
    "facts": (200, many_facts),
    "source": (200, long_source),
    "conversation": (300, long_conversation),
    "thoughts": (50, many_thoughts),
    "proof": (8, long_proof),
    "children": (300, many_children),
    "log page": (300, long_trace),
    "causes": (10, long_causal_chain),
}


@pytest.mark.parametrize("name", JOBS)
def test_ten_times_the_size_costs_in_proportion(name, figure, clean_heap):
    (usual, job), marks = JOBS[name], (f"mark{n}" for n in itertools.count())

    def cost(size):
        started = time.process_time()
        job(size, next(marks))
        return time.process_time() - started

    cost(usual // 2)  # Imports and first openings.
    small, large = cost(usual), cost(10 * usual)
    figure(f"{large / small:.1f} times, {large:.2f} s")
    if name == "children" and large >= RATIO * small:
        pytest.xfail("Each call of a child compares the state of all the children before it.")
    assert large < RATIO * small
