"""The page's traces: each call with its place in the waterfall, its values and its code."""

from __future__ import annotations

import itertools
import json
import re
from typing import Any

from rich.syntax import Syntax

from .. import statistics, trees, wording
from ..reading import Entry
from ..statistics import Totals
from ..trees import Forest, Node
from ..wording import printable

# The first of these that a token's type names is its class in page.css.
_TOKEN_KINDS = ("Comment", "String", "Number", "Keyword", "Word", "Function", "Class", "Builtin")
_PROMPTS = ("system_prompt", "user_prompt")
# The log ends a list that it has cut with this text.
_CUT = re.compile(r"\.\.\. \([\d,]+ items\)")


def of(forest: Forest) -> dict[str, Any]:
    steps = (step for trace in forest.traces for node in trace for step in node.steps)
    codes = {step.code: None for step in steps if step.code}
    numbers = {code: number for number, code in enumerate(codes)}
    return {
        "traces": [_trace(trace, numbers) for trace in forest.traces],
        "programs": [_highlighted(code) for code in codes],
    }


def _trace(nodes: list[Node], numbers: dict[str, int]) -> dict[str, Any]:
    began = min(trees.start(node.entry) for node in nodes)
    span = max((max(trees.end(node.entry) for node in nodes) - began) * 1000, 0.001)
    return {
        "id": nodes[0].entry["trace_id"],
        "is_finished": trees.is_finished(nodes),
        "time": wording.local_time(nodes[0].entry["timestamp"]),
        "ticks": ["0", wording.duration(span / 2), wording.duration(span)],
        **_totals(Totals(node.entry for node in nodes)),
        "calls": [
            _call(node, numbers)
            | _totals(totals)
            | {"left": (trees.start(node.entry) - began) * 1000 / span}
            | {"width": node.entry["duration_ms"] / span}
            for node, totals in zip(nodes, _with_children(nodes), strict=True)
        ],
    }


def _with_children(nodes: list[Node]) -> list[Totals]:
    """For each call, its totals with those of all the calls below it."""
    totals = [Totals([node.entry]) for node in nodes]
    # The nodes are depth first, so in reverse each call comes right after its children.
    waiting: list[tuple[int, Totals]] = []
    for node, own in zip(reversed(nodes), reversed(totals), strict=True):
        while waiting and waiting[-1][0] > node.level:
            own.include(waiting.pop()[1])
        waiting.append((node.level, own))
    return totals


def _totals(totals: Totals) -> dict[str, Any]:
    report = totals.report()
    return {
        "totals": statistics.in_words(report),
        "size": report["calls"],
        "failures": report["errors"],
        "cost": statistics.figures(report)["cost"] if report["model_calls"] else "",
    }


def _call(node: Node, numbers: dict[str, int]) -> dict[str, Any]:
    entry = node.entry
    values, remark = _batch(entry) if wording.is_batch(entry) else (_single(entry), "")
    values |= {"context": _json(entry["context"])} if entry.get("context") else {}
    name = wording.name(wording.agent(entry), entry["method"])
    if not name.startswith(f"{entry['role']}."):
        values["role"] = printable(entry["role"])
    return {
        "id": entry["call_id"],
        "level": node.level,
        "name": name,
        "arguments": wording.arguments(entry),
        "source": wording.source(entry),
        "duration": wording.duration(entry["duration_ms"]),
        "usage": wording.usage(entry) if entry["model_calls"] else None,
        "error": wording.error(entry) if entry["outcome_status"] == "error" else None,
        "values": values,
        "remark": remark,
        "prompts": {name: printable(str(entry[name])) for name in _PROMPTS if entry.get(name)},
        "steps": [
            {
                "label": step.label,
                "error": step.error,
                "program": numbers.get(step.code or ""),
                "is_lost": step.code is None,
            }
            for step in node.steps
        ],
    }


def _single(entry: Entry) -> dict[str, str]:
    names = [name for name in ("args", "kwargs") if entry[name]]
    names += ["result"] * (entry["outcome_status"] == "ok")
    return {name: _json(entry[name]) for name in names}


def _batch(entry: Entry) -> tuple[dict[str, str], str]:
    """A batch's items beside their results, and a remark on those that are not shown.

    Its line has all the items that it was offered. It may have stopped before the last of them,
    which later calls then answered.
    """
    size, items = entry.get("batch_size", 0), _logged_items(next(iter(entry["args"]), None))
    if not size:
        return {"unanswered": "\n".join(items)}, ""
    pairs = itertools.zip_longest(items, _logged_items(entry["result"]), fillvalue="…")
    lines = [f"{item} → {result}" for item, result in itertools.islice(pairs, size)]
    remark = f"The log keeps only the first {len(lines)} of these {size:,} items."
    return {"items": "\n".join(lines)}, remark * (len(lines) < size)


def _logged_items(value: Any) -> list[str]:
    items = value if isinstance(value, list) else []
    return [*map(_json, items[:-1] if items and _CUT.fullmatch(str(items[-1])) else items)]


def _json(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def _highlighted(code: str) -> list[list[list[str]]]:
    """Each line of the code as runs of text, and each run after its class."""
    lexer = Syntax("", "python").lexer
    assert lexer
    lines: list[list[list[str]]] = [[]]
    for token, text in lexer.get_tokens(printable(code).rstrip()):
        kind = next((kind.lower() for kind in _TOKEN_KINDS if kind in tuple(token)), "")
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == kind:
                lines[-1][-1][1] += piece
            else:
                lines[-1].append([kind, piece])
    return lines[:-1]  # The lexer ends the text with a line break.
