"""Traces as one web page that needs nothing else.

Logged text travels as JSON and reaches the document as text nodes, never as markup. The page's
policy allows its own script and style by their hashes, and no request.
"""

from __future__ import annotations

import base64
import hashlib
import json
from importlib import resources
from string import Template
from typing import Any

from rich.syntax import Syntax

from .. import statistics, trees, wording
from ..trees import Forest, Node
from ..wording import printable

# The first of these that a token's type names is its class in page.css.
_TOKEN_KINDS = ("Comment", "String", "Number", "Keyword", "Word", "Function", "Class", "Builtin")
_VALUES = ("args", "kwargs", "result", "system_prompt", "user_prompt", "context")


def render(forest: Forest) -> str:
    nodes = [node for trace in forest.traces for node in trace]
    codes = {step.code: None for node in nodes for step in node.steps if step.code}
    numbers = {code: number for number, code in enumerate(codes)}
    data = {
        "figures": statistics.figures(statistics.summarize(node.entry for node in nodes)),
        "is_cut": forest.is_cut,
        "traces": [_trace(trace, numbers) for trace in forest.traces],
        "programs": [_highlighted(code) for code in codes],
    }
    page, style, script = (
        resources.files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _trace(nodes: list[Node], numbers: dict[str, int]) -> dict[str, Any]:
    began = min(trees.start(node.entry) for node in nodes)
    span = max((max(trees.end(node.entry) for node in nodes) - began) * 1000, 0.001)
    return {
        "time": wording.local_time(nodes[0].entry["timestamp"]),
        "ticks": ["0", wording.duration(span / 2), wording.duration(span)],
        "calls": [_call(node, began, span, numbers) for node in nodes],
    }


def _call(node: Node, began: float, span: float, numbers: dict[str, int]) -> dict[str, Any]:
    entry = node.entry
    return {
        "id": entry["call_id"],
        "level": node.level,
        "name": wording.name(wording.agent(entry), entry["method"]),
        "arguments": wording.arguments(entry),
        "source": wording.source(entry),
        "duration": wording.duration(entry["duration_ms"]),
        "left": (trees.start(entry) - began) * 1000 / span,
        "width": entry["duration_ms"] / span,
        "usage": wording.usage(entry) if entry["model_calls"] else None,
        "error": wording.error(entry) if entry["outcome_status"] == "error" else None,
        "values": {
            name: printable(_spelled(name, entry[name]))
            for name in _VALUES
            if entry.get(name) or (name == "result" and entry["outcome_status"] == "ok")
        },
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


def _spelled(name: str, value: Any) -> str:
    return str(value) if name.endswith("_prompt") else json.dumps(value, ensure_ascii=False)


def _highlighted(code: str) -> list[list[str]]:
    """Runs of text, each after its class."""
    lexer = Syntax("", "python").lexer
    assert lexer
    runs: list[tuple[str, list[str]]] = []
    for token, text in lexer.get_tokens(printable(code)):
        kind = next((kind.lower() for kind in _TOKEN_KINDS if kind in tuple(token)), "")
        if not runs or runs[-1][0] != kind:
            runs.append((kind, []))
        runs[-1][1].append(text)
    return [[kind, "".join(texts)] for kind, texts in runs]


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
