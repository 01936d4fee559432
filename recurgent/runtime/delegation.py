"""Makes the children that programs ask for. Such a child never has more than its parent."""

from __future__ import annotations

import json
from typing import Any

from ..errors import UsageError
from ..sandbox.shared.grants import denied
from ..settings import stricter
from .internals import AgentInternals

_HOST_ONLY = ("sandbox", "base_url", "api_key", "provider", "log", "store", "cache", "keep")
_MAY_ONLY_SHRINK = ("timeout", "request_timeout", "max_memory_mb", "samples", "concurrency")
# Each of these keywords would let a program make the host compute without limit.
_COSTLY_KEYWORDS = ("pattern", "patternProperties", "$ref", "$dynamicRef")


def child_of(parent: AgentInternals, role: str, asked: dict[str, Any]) -> Any:
    """A child agent with the settings that a program `asked` for, which are not trusted."""
    for name in asked.keys() & _HOST_ONLY:
        raise denied(f"set `{name}` for a child")
    refuse_costly(asked.get("deliverable"))
    if asked.get("tools") is not None:
        asked["tools"] = _own_tools(parent, asked["tools"])
    if isinstance(asked.get("budget"), dict):
        asked["budget"] = vars(parent.settings.budget) | asked["budget"]
    child = parent.agent.delegate(role, **asked)
    _require_narrower(child._internals, parent)
    return child


def refuse_costly(schema: Any) -> None:
    text = json.dumps(schema, default=repr) if isinstance(schema, dict) else ""
    for keyword in _COSTLY_KEYWORDS:
        is_keyword = f'"{keyword}": "' in text if keyword == "pattern" else f'"{keyword}":' in text
        if is_keyword:
            raise UsageError(f"A program's JSON Schema may not use `{keyword}`.")


def _own_tools(parent: AgentInternals, names: Any) -> list[Any]:
    """A program hands tools to a child by their names, and only those that it has itself."""
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in parent.host_tools:
            raise denied("give a child more than it has itself", "tools", str(name))
    return [parent.host_tools[name] for name in names]


def _require_narrower(child: AgentInternals, parent: AgentInternals) -> None:
    ours = child.settings
    child.grants.require_within(parent.grants)
    for name in _MAY_ONLY_SHRINK:
        if getattr(ours, name) > getattr(parent.settings, name):
            raise denied(f"raise `{name}` for a child")
    for name, limit in vars(ours.budget).items():
        if limit > getattr(parent.settings.budget, name):
            raise denied(f"give a child a larger budget of `{name}`")
    for name in ("notes", "capture", "lessons"):
        if getattr(ours, name) not in (False, getattr(parent.settings, name)):
            raise denied(f"set `{name}` for a child to anything but False")
    if ours.frozen != stricter("frozen", ours.frozen, parent.settings.frozen):
        raise denied("unfreeze a child")
    if ours.asks and not parent.settings.asks:
        raise denied("turn `asks` on for a child")
    # Another service would get the prompts, and another local model would be downloaded.
    if child.model != parent.model and (
        child.service != parent.service or child.service == "local"
    ):
        raise denied(f"move a child to the model {child.model}")
