"""What a project's `recurgent.toml` may decide. It may have come with a clone, from anyone."""

from __future__ import annotations

import os
from collections.abc import Container
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..notices import notice_once
from ..project import SETTINGS_FILE, is_marked, own_settings_file
from .parsing import GRANTS, MAY_BE_FALSE, PLACES, RESTRAINTS, SAMPLES, stricter
from .places import default_cache_path, default_log_path, store_of
from .sources import from_file

Values = dict[str, Any]

#: With these values, the user's own file wins over a project's.
_STRICTEST = dict.fromkeys(PLACES)
#: For each setting that only the user may turn on: the value that is off, and what any other does.
_USERS_ALONE = {
    **dict.fromkeys(GRANTS, ((), "widen the sandbox")),
    "base_url": (None, "send your prompts to another server"),
    "api_key": (None, "send your prompts to another account"),
    "debug": (False, "have your prompts and state logged"),
}


def honoured(project: Path, own: Values, given: Values, needed: Container[str]) -> Values:
    """The lines of the project's file that count, over the user's `own` file and under `given`.

    A line that would undo a stricter choice of the user's loses to it. One that needs the user's
    consent loses if the user gives that setting, and otherwise raises if it is `needed`.
    """
    if not is_marked(project, SETTINGS_FILE):
        return {}
    path, users = project / SETTINGS_FILE, own | given
    lines = from_file(path)
    losing = {name for name, value in _STRICTEST.items() if own.get(name, ...) is value}
    losing |= _losing_to_a_private_model(lines, own, given)
    kept = {name: value for name, value in lines.items() if name not in {*losing, *given}}
    for name, value in [*kept.items()]:
        if harm := _harm(name, value, project):
            if name not in own and name in needed:
                raise _refusal(name, path, harm)
            del kept[name]
    if kept.get("provider") == "local" and "model" not in given:
        kept.setdefault("model", "local")  # A model in the user's own file is a hosted one here.
    # The user's own file cannot overrule this line: its hosted model would get the data that
    # the project meant to keep on this machine.
    if kept.get("model", "local") != "local" and _server(own | kept | given) == "local":
        if "model" in needed:
            raise _refusal("model", path, "choose a model file to download or load")
        del kept["model"]
    for name in kept.keys() & own.keys() & RESTRAINTS.keys():
        kept[name] = stricter(name, own[name], kept[name])
    if "samples" in kept:
        kept["samples"] = min(kept["samples"], own.get("samples", SAMPLES))
    if "budget" in kept and "budget" in own:
        kept["budget"] = own["budget"].within(kept["budget"])
    for name, value in lines.items():
        if needed and name not in given and value != kept.get(name, users.get(name)):
            notice_once(f"`{name}` in {path} gives way to your own settings", "info")
    return kept


def _harm(name: str, value: Any, project: Path) -> str | None:
    """What the line would do that needs the user's consent, if anything."""
    if name == "sandbox":
        return "turn the sandbox off" if value == "inline" else None
    if name in _USERS_ALONE:
        off, harm = _USERS_ALONE[name]
        return None if value == off else harm
    defaults = default_log_path(), default_cache_path(), store_of(project)
    if isinstance(value, Path) and value not in defaults:
        is_within = Path(os.path.realpath(value)).is_relative_to(project)
        return None if is_within else "write outside its own folder"
    return None


def _losing_to_a_private_model(lines: Values, own: Values, given: Values) -> set[str]:
    """The lines that would move the user off the embedded model, or off their own server."""
    if not lines.keys() & {"model", "provider", "base_url", "api_key"}:
        return set()
    users, chosen = own | given, {n: lines[n] for n in lines.keys() & {"model", "provider"}}
    if not (server := _server(users)):
        return set()
    if server == "local":
        return {"model", "provider", "base_url", "api_key"}
    if server != _server(own | chosen | given):
        return {"model", "provider"}
    # A project that describes the server in use also knows its model and its protocol.
    if lines.get("base_url") and ("base_url" in given or lines["base_url"] == server):
        return set()
    return own.keys() & {"model", "provider"} | ({"provider"} if users.get("base_url") else set())


def _server(values: Values) -> str | None:
    """Where prompts go: "local" if that was chosen, a server's address, or None for a vendor."""
    import recurgent_providers

    provider = values.get("provider")
    service = provider if isinstance(provider, str) else None
    return recurgent_providers.own_server(service, values.get("model"), values.get("base_url"))


def _refusal(name: str, path: Path, harm: str) -> UsageError:
    variable = f"RECURGENT_{name.upper()}"
    places = f"as a keyword, as {variable} or in {own_settings_file()}"
    if name == "model":
        places = f"as a keyword or as {variable}"
    without = f" To do without it, set {variable}=false." if name in MAY_BE_FALSE else ""
    return UsageError(
        f"`{name}` in {path} cannot be honoured, because a project's file may not {harm}. "
        f"Remove the line, or give `{name}` yourself, {places}: your value then counts.{without}"
    )
