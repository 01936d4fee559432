"""The page's header and its table by method, which also count the calls that it has no room for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import statistics, wording
from ..reading import Entries, Entry
from ..statistics import Totals
from ..trees import Forest

_COMPARED = ("calls", "errors", "cost")


def of(log: Entries, forest: Forest) -> dict[str, Any]:
    everything, whole = Entries(log.source), Totals()

    def matching() -> Iterator[Entry]:
        for entry in everything:
            whole.add(entry)
            if log.passes(entry):
                yield entry

    report = statistics.summarize(matching())
    log.skipped, log.newer = everything.skipped, everything.newer
    shown = Totals(node.entry for trace in forest.traces for node in trace)
    in_log, filters = statistics.figures(whole.report()), wording.one_line(log.filters)
    return {
        # A filtered figure stands beside the whole log's, so that "errors 0" misleads nobody.
        "figures": [
            [name, value, f"of {in_log[name]} in the log" if filters and name in _COMPARED else ""]
            for name, value in statistics.figures(report).items()
        ],
        "scope": f"All calls that match {filters}" if filters else "All calls in the log",
        "methods": [*map(_method, report["methods"])],
        "left_out": _left_out(whole.report(), shown.report(), forest, filters),
    }


def _method(report: dict[str, Any]) -> dict[str, list[Any]]:
    """Each cell of a method's row, as its text and the value by which it sorts."""
    name = wording.name(report["role"], report["method"])
    texts = statistics.figures(report) | {"method": name, "requests": f"{report['model_calls']:,}"}
    values = {
        "method": name.casefold(),
        "cost": report["known_usd"],
        "calls": report["calls"],
        "errors": report["errors"],
        "requests": report["model_calls"],
        "tokens": report["input_tokens"] + report["output_tokens"],
        "reuse": report["reuse_rate"],
        "p50": report["latency_ms"]["p50"],
        "p99": report["latency_ms"]["p99"],
    }
    return {column: [texts[column], value] for column, value in values.items()}


def _left_out(whole: dict[str, Any], shown: dict[str, Any], forest: Forest, filters: str) -> str:
    calls, errors = whole["calls"] - shown["calls"], whole["errors"] - shown["errors"]
    if calls <= 0:
        return ""
    listed = f"This page lists the last {wording.counted(len(forest.traces), 'trace')}"
    listed += f" with a call that matches {filters}" * bool(filters)
    listed += ", as far as it has room" * forest.is_cut
    failed = f"{errors:,} failed" if errors else "none failed"
    way = " To list failures, run: recurgent log html --status error" * bool(errors)
    return f"{listed}. It leaves out {wording.counted(calls, 'call')}, of which {failed}.{way}"
