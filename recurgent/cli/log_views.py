"""The log as a terminal shows it."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from ..logs import statistics, wording
from ..logs.reading import Entry
from ..logs.trees import Forest, Node
from ..notices import notice
from . import terminal

_COLORS = {"stored": "green", "written": "yellow", "model": "magenta", "none": "dim"}
_SOURCES = {
    "stored": ", from a stored program",
    "written": ", from a new program",
    "model": ", from a model",
    "none": "",
}
_ROW = "{:<19}  {:<8}  {:<6}  {:<7}  {:>8}  {}"
_DEEPEST_INDENT = 12


def json_lines(entries: Iterable[Entry], flush: bool) -> int:
    count = 0
    for entry in entries:
        print(json.dumps(entry, separators=(",", ":")), flush=flush)
        count += 1
    return count


def table(entries: Iterable[Entry], flush: bool) -> int:
    """Print a row for each entry as it comes, in fixed columns, and return how many there were."""
    screen, count = terminal.console(), 0
    is_terminal = screen.is_terminal
    for entry in entries:
        if not count:
            screen.print(_ROW.format("ended", "id", "status", "source", "took", "call"), style="b")
        source = wording.source(entry)
        # A child is logged before its parent, so the mark points to the row below.
        depth = min(entry["depth"], _DEEPEST_INDENT)
        branch = "┌ ".rjust(2 * depth) if depth else ""
        row = _ROW.format(
            wording.local_time(entry["timestamp"]),
            entry["call_id"][:8],
            entry["outcome_status"],
            source,
            wording.duration(entry["duration_ms"]),
            f"{branch}{_call(entry)} -> {wording.outcome(entry)}",
        )
        if is_terminal:
            style = "red" if entry["outcome_status"] == "error" else ""
            text = Text(row, style)
            text.stylize("dim", 0, len("2026-03-01 14:30:00"))
            text.stylize(_COLORS[source], row.index(source), row.index(source) + len(source))
            screen.print(text, no_wrap=True, overflow="ellipsis")
        else:
            print(row, flush=flush)
        count += 1
    return count


def trees(forest: Forest) -> None:
    screen = terminal.console()
    for nodes in forest.traces:
        first = nodes[0].entry
        ended = wording.local_time(first["timestamp"])
        totals = statistics.in_words(statistics.Totals(node.entry for node in nodes).report())
        screen.print(f"trace {first['trace_id']}, {ended}: {totals}", style="dim")
        printed: set[str] = set()
        for node in nodes:
            _node(screen, node, printed)
    if forest.is_cut:
        notice("this tree is too large to print whole, so its oldest calls are left out")


def _node(screen: Console, node: Node, printed: set[str]) -> None:
    entry, rail = node.entry, "│  " * min(node.level, _DEEPEST_INDENT)

    def say(text: Text, lead: str = "│  ") -> None:
        lead = rail + lead
        for line in text.wrap(screen, max(screen.width - len(lead), 20)):
            line.rstrip()
            screen.print(Text.assemble((lead, "dim"), line))

    source, took = wording.source(entry), wording.duration(entry["duration_ms"])
    color = "red" if entry["outcome_status"] == "error" else _COLORS[source]
    facts = f"  {entry['call_id'][:8]}, {took}{_SOURCES[source]}"
    say(Text.assemble((_call(entry), f"bold {color}"), (facts, "dim")), "┌ ")
    if entry["model_calls"]:
        say(Text(wording.usage(entry), "dim"))
    for step in node.steps:
        heading = f"{step.label} failed" if step.error else step.label
        if step.code is None:
            heading += " (its code is no longer in the log or the store)"
        elif step.code in printed:
            heading += " (code as above)"
        say(Text(heading, "red" if step.error else "cyan"))
        if step.code and step.code not in printed:
            printed.add(step.code)
            code = textwrap.indent(wording.printable(step.code), "  ")
            text = Syntax("", "python", theme="ansi_dark").highlight(code)
            text.rstrip()
            say(text)
        if step.error:
            say(Text(f"  {step.error}", "red"))
    if entry["outcome_status"] == "ok":
        say(Text(f"-> {wording.printable(repr(entry['result']))}"))
    else:
        say(Text(f"-> {wording.error(entry)}", "red"))


def stats(report: dict[str, Any]) -> None:
    screen, figures = terminal.console(), statistics.figures(report)
    unpriced = wording.counted(report["unpriced_calls"], "call")
    lines = {
        "calls": f"{figures['calls']}, of which {figures['errors']} failed",
        "reuse": figures["reuse"],
        "requests": f"{report['model_calls']:,}",
        "tokens": f"{report['input_tokens']:,} in, {report['output_tokens']:,} out",
        "cost": figures["cost"] + f" ({unpriced} with no price)" * bool(report["unpriced_calls"]),
    }
    if report["batches"]:
        lines["batches"] = f"{report['batches']:,} (their items count as calls, not as latency)"
    for label, value in lines.items():
        screen.print(Text.assemble((f"{label:<10}", "bold"), value))
    print()
    terminal.table(
        ["source", "calls", *report["latency_ms"]],
        (
            [source, f"{each['calls']:,}", *map(wording.duration, each["latency_ms"].values())]
            for source, each in [*report["sources"].items(), ("all", report)]
        ),
    )
    print()
    terminal.table(
        ["method", *figures],
        (
            [wording.name(each["role"], each["method"]), *statistics.figures(each).values()]
            for each in report["methods"]
        ),
    )


def _call(entry: Entry) -> str:
    name = wording.name(wording.agent(entry), entry["method"])
    return name + wording.arguments(entry)
