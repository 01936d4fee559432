"""Graphs drawn in Mermaid's language, in which every label stays text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping


def flowchart(
    direction: str, labels: Mapping[str, str], arrows: Iterable[tuple[str, str, str]]
) -> str:
    """`labels` are by node, and an arrow has a tail, a head and perhaps a label."""
    ids = {node: f"v{number}" for number, node in enumerate(labels, 1)}
    lines = [f"{ids[node]}[{_quoted(label)}]" for node, label in labels.items()]
    for tail, head, label in arrows:
        lines.append(f"{ids[tail]} -->{label and f'|{_quoted(label)}|'} {ids[head]}")
    return "\n    ".join([f"flowchart {direction}", *lines])


def _quoted(text: str) -> str:
    return '"' + "".join(c if c.isalnum() or c in " _" else f"#{ord(c)};" for c in text) + '"'
