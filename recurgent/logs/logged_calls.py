"""Finds a call in the log and rebuilds its arguments exactly, or says why that cannot be done."""

from __future__ import annotations

import json
import re
from typing import Any

from ..errors import UsageError
from ..programs import example_text
from ..programs.records import Example
from ..sandbox.shared.wire import Codec, Tree
from ..storage.redaction import MASK
from . import wording
from .reading import Entries, Entry
from .stored_types import StoredTypes

OTHER_WAYS = (
    "Teach it in Python, with recurgent.teach(agent.METHOD, args, returns=VALUE), "
    "or write it in a file in the store's folder METHOD.examples."
)
_IDS_NAMED = 5
# Why a line's arguments are not exact, by the word in its `exact` field.
_CAUSES = {
    "cut": "its arguments were cut in the log",
    "masked": "a secret in its arguments was masked in the log, and an example may hold none",
    "hidden": "the log leaves out a field of its arguments, which has repr=False",
    "unsupported": "the log cannot hold one of its arguments, such as an agent or an iterator",
    "batch": "it is a batch of `recurgent.map`, not one call",
}
# Recurgent 0.1 wrote no `exact` field. These are its marks of a cut, and the forms of its `repr`.
_CUT = re.compile(r'\.\.\. \([\d,]+ (?:characters|items)\)"|"\.\.\.": "[\d,]+ items"')
_REPR = re.compile(
    r"""[\w.<>]*[(\[{].*[)\]}]|<.*>|b?(['"]).*\1|[-\d.e+]+j|-?inf|nan|[^\W\d]\w*\.[\w|]+""",
    re.DOTALL,
)


def find(log: Entries, prefix: str) -> Entry:
    """The call whose id starts with `prefix`, if a program answered it or should have."""
    prefix = prefix.strip().lower()
    found: dict[str, Entry] = {}
    for entry in log.scan(prefix, newest_first=True) if prefix else ():
        if entry["call_id"].startswith(prefix):
            found.setdefault(entry["call_id"], entry)
        if len(found) >= _IDS_NAMED:
            break
    if len(found) > 1:
        raise UsageError(f"Several ids start with {prefix}: {', '.join(found)}. Give more of one.")
    if not found:
        way = "See `recurgent log`, or name another log with --file."
        way += " --all-projects reads other projects' calls too." * log.has_other_projects
        way += " A newer Recurgent wrote some lines, so upgrade." * bool(log.newer)
        raise UsageError(f"No call in {log.path} has the id {prefix!r}. {way}")
    [entry] = found.values()
    exact = "batch" if "batch_size" in entry else entry.get("exact")
    is_answered = entry["outcome_status"] == "ok" or entry["method"] == "ask"
    if exact == "judge" or (is_answered and not entry["program_id"]):
        raise without_program(entry)
    if isinstance(exact, str):
        raise refusal(entry, _CAUSES.get(exact, "the log does not have its arguments whole"))
    return entry


def refusal(entry: Entry, cause: str, way_out: str = OTHER_WAYS) -> UsageError:
    call = f"{entry['call_id'][:8]} of {wording.name(wording.agent(entry), entry['method'])}"
    way_out = way_out.replace("METHOD", wording.one_line(entry["method"]))
    return UsageError(f"The call {call} cannot be taught: {cause}. {way_out}")


def without_program(entry: Entry) -> UsageError:
    return refusal(
        entry,
        "it is a judge's, an `ask` or host code, so it has no program",
        "Put the example in the judge's docstring or in the prompt, or teach its parent call.",
    )


def as_example(entry: Entry) -> Example:
    """The call's arguments, with no result yet. An older line must also pass `require_certain`."""
    exact = entry.get("exact")
    try:
        if not isinstance(exact, dict):
            kwargs = {key: Codec().pack(value) for key, value in entry["kwargs"].items()}
            return Example(Codec().pack(entry["args"]), kwargs, None)
        match json.loads(json.dumps(exact), object_hook=_with_floats):
            case {"args": list(args), "kwargs": dict(kwargs)}:
                Codec().unpack([*args, *kwargs.values()])
                # This joins the members of each enum, which the line may give one at a time.
                text = example_text.write("call", Example(args, kwargs, None), ())
                if example := example_text.read(text, "call", ())[0].example:
                    return example
        raise ValueError("it lacks the arguments")
    except (ValueError, TypeError) as error:
        raise refusal(entry, f"its line cannot be used ({error})") from None


def _with_floats(tree: dict[str, Tree]) -> Tree:
    return float(tree["v"]) if tree.get("$") == "float" and "v" in tree else tree


def require_certain(entry: Entry, types: StoredTypes) -> None:
    """Refuse a line without `exact`, unless its JSON cannot stand for any other arguments."""
    if entry.get("exact") is True or isinstance(entry.get("exact"), dict):
        return
    args, kwargs = entry["args"], entry["kwargs"]
    text = json.dumps([args, kwargs])
    if MASK in text or _CUT.search(text):
        raise refusal(entry, _CAUSES["masked" if MASK in text else "cut"])
    has_failed_as_stored = entry["outcome_status"] == "error" and not entry["generation_attempt"]
    if has_failed_as_stored and entry["program_id"] and [*map(type, args), *kwargs] == [list]:
        raise refusal(
            entry, "an older Recurgent logged it, and it may be a batch of `recurgent.map`"
        )
    typed = types.slots_with_json_types(len(args), [*kwargs])
    for slot, value in [*enumerate(args), *kwargs.items()]:
        if _may_be_repr(value) or (isinstance(value, list | dict) and slot not in typed):
            shown = wording.one_line(repr(value), 60)
            raise refusal(
                entry, f"an older Recurgent logged it, and {shown} may stand for another type"
            )


def _may_be_repr(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(
            map(_may_be_repr, [*value, *(value.values() if isinstance(value, dict) else ())])
        )
    return isinstance(value, str) and bool(_REPR.fullmatch(value))
