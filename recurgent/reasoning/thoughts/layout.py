"""Where format 1.0 puts things. The unified-thinking server writes it too, in its own manner."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ...errors import RecurgentError
from ...tools import ToolError
from ..records import now

Json = dict[str, Any]

#: The kinds of record that have a list of their own. All others are under `records`.
_LISTS = {"belief": "beliefs", "decision": "decisions", "causal-graph": "causal_graphs"}
_PARTS = ("thoughts", "insights", "cross_refs")
_OBJECTS = TypeAdapter(list[Json])


def spread(document: Json) -> Json:
    """Lay out a Document's fields as an export has them."""
    records = document["records"]
    for kind, name in _LISTS.items():
        document[name] = [record["body"] for record in records if record["kind"] == kind]
    return document | {
        "records": [record for record in records if record["kind"] not in _LISTS],
        "thought_count": len(document["thoughts"]),
        "branch_count": len(document["branches"]),
    }


def gathered(data: Json) -> Json:
    """Turn an export's JSON into a Document's fields."""
    document = _given(data) | {
        name: _items(data, name) for name in (*_PARTS, "branches", "checkpoints", "records")
    }
    for part in _PARTS:
        _lift(document, part)
    document["checkpoints"] = [
        each for given in document["checkpoints"] for each in _by_branch(given, document)
    ]
    readers: dict[str, Callable[[Json], Json]] = {
        "belief": _belief,
        "decision": _decision,
        "causal-graph": _causal_graph,
    }
    for kind, name in _LISTS.items():
        for at, body in enumerate(_objects(data, name)):
            try:
                record = {"kind": kind, "id": body.get("id"), "body": readers[kind](body)}
            except (KeyError, TypeError, ValueError, AttributeError, RecurgentError) as error:
                raise _malformed(f"`{name}.{at}` cannot be read ({error!r:.200})") from None
            document["records"].append(record)
    return document


def _given(item: Json) -> Json:
    """Go writes null for an empty list, and an empty string for a missing id."""
    return {
        key: value
        for key, value in item.items()
        if value is not None and (value != "" or not key.endswith(("_id", "state")))
    }


def _objects(holder: Json, name: str) -> list[Json]:
    try:
        return _OBJECTS.validate_python(holder.get(name) or [])
    except ValidationError:
        raise _malformed(f"`{name}` is not a list of objects") from None


def _items(holder: Json, name: str) -> list[Json]:
    return [*map(_given, _objects(holder, name))]


def _malformed(problem: str) -> ToolError:
    return ToolError("INVALID_FORMAT", f"Nothing was imported: {problem}.", [problem])


def _lift(document: Json, part: str) -> None:
    """What a branch holds may be written inside it, beside it, or both."""
    listed = {str(item.get("id")): item for item in document[part]}
    field = "from_branch" if part == "cross_refs" else "branch_id"
    for branch in document["branches"]:
        for item in _items(branch, part):
            if (known := listed.setdefault(str(item.get("id")), item)) is item:
                document[part].append(item)
            known.setdefault(field, branch.get("id"))
        branch[part] = []


def _by_branch(checkpoint: Json, document: Json) -> list[Json]:
    """A checkpoint of several branches becomes one for each."""
    names, ids = checkpoint.get("branch_ids"), checkpoint.get("thought_ids", [])
    if "branch_id" in checkpoint or not isinstance(ids, list):
        return [checkpoint]
    if not (isinstance(names, list) and names):
        return [checkpoint | {"branch_id": checkpoint.get("id")}]

    def held(part: str, field: str, name: str) -> list[Any]:
        return [item.get("id") for item in document[part] if item.get(field) == name]

    wanted = set(map(str, ids))
    return [
        checkpoint
        | {
            "id": f"{checkpoint.get('id')}-{at + 1}" if at else checkpoint.get("id"),
            "branch_id": name,
            "thought_ids": [id for id in held("thoughts", "branch_id", name) if str(id) in wanted],
            "insight_ids": held("insights", "branch_id", name),
            "cross_ref_ids": held("cross_refs", "from_branch", name),
        }
        for at, name in enumerate(names)
    ]


def _belief(body: Json) -> Json:
    usual = {"evidence": [], "updated_at": now(), "metadata": {}}
    return body | {field: body.get(field) or value for field, value in usual.items()}


def _decision(body: Json) -> Json:
    if "winners" in body:
        return body
    totals = sorted(option.get("total_score", 0) for option in _items(body, "options"))
    return {
        "id": body["id"],
        "question": body["question"],
        "options": _items(body, "options"),
        "criteria": _items(body, "criteria"),
        "recommendation": body.get("reasoning") or body.get("selected_option") or "",
        "winners": [body["selected_option"]] if body.get("selected_option") else [],
        "is_tie": len(totals) > 1 and totals[-1] == totals[-2],
        "margin": totals[-1] - totals[-2] if len(totals) > 1 else 0,
        "dominated": {},
        "flips": [],
        "confidence": body.get("confidence", 0),
        "created_at": body.get("created_at") or now(),
    }


def _causal_graph(body: Json) -> Json:
    if "variables" in body:
        return body
    from ..engines.graphs import Graph

    names = {node["id"]: node["name"] for node in _items(body, "nodes")}
    edges = _items(body, "edges")
    signs: dict[tuple[str, str], Any] = {
        (edge["from"], edge["to"]): (
            edge["type"] if edge.get("type") in ("positive", "negative") else "dependency"
        )
        for edge in edges
    }
    graph = Graph(names.values(), {(names[a], names[b]): sign for (a, b), sign in signs.items()})
    links = [
        {
            "id": f"link-{number}",
            "from": cause,
            "to": effect,
            "type": sign,
            "evidence": [],
            "confounders": graph.confounders(names[cause], names[effect]),
            "adjustment_set": graph.adjustment_set(names[cause], names[effect]),
        }
        for number, ((cause, effect), sign) in enumerate(signs.items(), 1)
    ]
    return {
        "id": body["id"],
        "description": body.get("description", ""),
        "variables": [{"id": id, "name": name, "type": None} for id, name in names.items()],
        "links": links,
        "model": None,
        "mermaid": graph.mermaid(),
        "metadata": {"nodes": body.get("nodes"), "edges": edges},
        "created_at": body.get("created_at") or now(),
    }
