"""A logged call in words, for a terminal or a page. All that comes out of here is inert."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from ..notices import inert
from ..signatures.previews import call_text, cut, preview
from .reading import Entry

Source = Literal["stored", "written", "model", "none"]


def source(entry: Entry) -> Source:
    """What answered: a stored program, one written for this call, or a model without one."""
    if entry["program_id"]:
        return "written" if entry["generation_attempt"] else "stored"
    if entry["generation_attempt"] and entry["outcome_status"] == "error":
        return "written"
    return "model" if entry["model_calls"] or entry["generation_attempt"] else "none"


def printable(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).encode(errors="backslashreplace").decode()


def one_line(text: str, limit: int = 300) -> str:
    return printable(" ".join(cut(text, limit).split("\n")).replace("\t", " "))


def agent(entry: Entry) -> str:
    """A typed agent's role is its docstring, so its class is the better name."""
    return str(entry.get("class_name") or entry["role"])


def name(agent: str, method: str) -> str:
    first_line = agent.strip().partition("\n")[0].removesuffix(".")
    shown = first_line if len(first_line) <= 40 else f"{first_line[:39]}…"
    return one_line(f"{shown}.{method}", 120)


def is_batch(entry: Entry) -> bool:
    """Whether it is a batch of `map`. The line of an audit has the same mark, but no items."""
    return bool(entry.get("batch_size") or (entry.get("exact") == "batch" and entry["args"]))


def arguments(entry: Entry) -> str:
    size, unseen = entry.get("batch_size"), entry.get("new_shape_rows")
    if is_batch(entry):
        shown = f"(a batch of {size:,})" if size else "(a batch that answered no item)"
    else:
        shown = call_text("", entry["args"], entry["kwargs"])
    return one_line(shown) + (f" [in this map, {unseen:,} of new shapes]" if unseen else "")


def outcome(entry: Entry) -> str:
    return preview(entry["result"]) if entry["outcome_status"] == "ok" else one_line(error(entry))


def error(failure: Entry) -> str:
    """The error of a call, or of one attempt."""
    return printable(f"{failure.get('error_type', 'error')}: {failure.get('error_message', '')}")


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().isoformat(" ")[:19]


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "-"
    if milliseconds < 999.5:
        return f"{milliseconds:.3g} ms"
    return f"{milliseconds / 1000:,.{2 if milliseconds < 10_000 else 0}f} s"


def cost(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return "< $0.0001" if 0 < usd < 0.0001 else f"${usd:,.{4 if 0 < usd < 1 else 2}f}"


def usage(entry: Entry) -> str:
    return (
        f"{counted(entry['model_calls'], 'request')} to {one_line(entry['model'])}, "
        f"{entry['input_tokens']:,} tokens in, {entry['output_tokens']:,} out, "
        f"cost {cost(entry['usd'])}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
