"""Totals over any number of logged calls, in bounded memory."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from . import wording
from .reading import Entry

METHOD_LIMIT = 200
OTHER_METHODS = "(others)"

# Buckets that grow by 2% put each percentile within 1% of the true one.
_BUCKET = math.log(1.02)
_SHORTEST_MS = 0.001
_PERCENTILES = (50, 90, 99)


class Totals:
    """Running counts, costs and latencies of the entries added so far."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._sources: Counter[str] = Counter()
        self._latencies: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._errors = self._batches = self._unpriced = 0
        self._model_calls = self._input_tokens = self._output_tokens = 0
        self._usd = 0.0
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        source = wording.source(entry)
        self._sources[source] += entry.get("batch_size") or 1
        self._errors += entry["outcome_status"] == "error"
        if "batch_size" in entry:
            # A batch's time is not that of any one call.
            self._batches += 1
        else:
            bucket = round(math.log(max(entry["duration_ms"], _SHORTEST_MS)) / _BUCKET)
            self._latencies[source][bucket] += 1
        if entry["model_calls"]:
            self._model_calls += entry["model_calls"]
            self._input_tokens += entry["input_tokens"]
            self._output_tokens += entry["output_tokens"]
            self._usd += entry["usd"] or 0
            self._unpriced += entry["usd"] is None

    def include(self, other: Totals) -> None:
        for source, buckets in other._latencies.items():
            self._latencies[source] += buckets
        for field in vars(self).keys() - {"_latencies"}:
            setattr(self, field, getattr(self, field) + getattr(other, field))

    def report(self) -> dict[str, Any]:
        stored, written = self._sources["stored"], self._sources["written"]
        return {
            "calls": self._sources.total(),
            "errors": self._errors,
            "batches": self._batches,
            # A judge needs no program, so it neither reuses nor fails to.
            "reuse_rate": stored / (stored + written) if stored + written else None,
            "latency_ms": _percentiles(sum(self._latencies.values(), Counter[int]())),
            "sources": {
                source: {"calls": calls, "latency_ms": _percentiles(self._latencies[source])}
                for source, calls in self._sources.most_common()
            },
            "model_calls": self._model_calls,
            "input_tokens": self._input_tokens,
            "output_tokens": self._output_tokens,
            "known_usd": round(self._usd, 9),
            "unpriced_calls": self._unpriced,
        }


def summarize(entries: Iterable[Entry]) -> dict[str, Any]:
    """The totals, and under "methods" the same for each method, the busiest first."""
    groups: defaultdict[tuple[str, str], Totals] = defaultdict(Totals)
    for entry in entries:
        key = wording.agent(entry)[:600], entry["method"][:600]
        has_room = len(groups) < METHOD_LIMIT or key in groups
        groups[key if has_room else (OTHER_METHODS, "*")].add(entry)
    whole = Totals()
    methods: list[dict[str, Any]] = []
    for (role, method), totals in groups.items():
        whole.include(totals)
        methods.append({"role": role, "method": method} | totals.report())
    return whole.report() | {"methods": sorted(methods, key=lambda each: -each["calls"])}


def figures(report: dict[str, Any]) -> dict[str, str]:
    """A report's main figures in words."""
    rate, usd = report["reuse_rate"], report["known_usd"]
    cost = wording.cost(usd)
    if report["unpriced_calls"]:
        cost = f"{cost} + unknown" if usd else "unknown"
    return {
        "calls": f"{report['calls']:,}",
        "errors": f"{report['errors']:,}",
        # The rate is rounded down, so that 100% means that nothing was written.
        "reuse": "-" if rate is None else f"{math.floor(round(rate * 1000, 6)) / 10:g}%",
        "p50": wording.duration(report["latency_ms"]["p50"]),
        "p99": wording.duration(report["latency_ms"]["p99"]),
        "tokens": f"{report['input_tokens'] + report['output_tokens']:,}",
        "cost": cost,
    }


def in_words(report: dict[str, Any]) -> str:
    """A report's calls and cost in one line, such as "3 calls, 1 failed, no requests"."""
    shown = figures(report)
    parts = [wording.counted(report["calls"], "call")]
    parts += [f"{shown['errors']} failed"] * bool(report["errors"])
    if not report["model_calls"]:
        return ", ".join([*parts, "no requests"])
    requests = wording.counted(report["model_calls"], "request")
    return ", ".join([*parts, requests, f"{shown['tokens']} tokens", f"cost {shown['cost']}"])


def _percentiles(buckets: Counter[int]) -> dict[str, float | None]:
    found: dict[str, float | None] = {f"p{share}": None for share in _PERCENTILES}
    total, seen = buckets.total(), 0
    for bucket, count in sorted(buckets.items()):
        for share in _PERCENTILES:
            if 100 * seen < share * total <= 100 * (seen + count):
                found[f"p{share}"] = float(f"{math.exp(bucket * _BUCKET):.4g}")
        seen += count
    return found
