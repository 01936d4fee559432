"""The workflows, presets and patterns that come as data files, and those that users register."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import yaml

from ...errors import UsageError
from ...tools import ToolError
from ..records import Records, now
from . import references
from .definitions import DEFINITION_LIMIT, Preset, Workflow
from .runs import require_tools

_HERE = Path(__file__).parent
_REGISTERED = Records("workflow", Workflow, "WORKFLOW_NOT_FOUND")


def workflows() -> list[Workflow]:
    return [*_built_in().values(), *_REGISTERED.all()]


def workflow(id: str) -> Workflow:
    if found := _built_in().get(id) or _REGISTERED.find(id):
        return found
    raise ToolError("WORKFLOW_NOT_FOUND", f"There is no workflow {id!r}. See list-workflows.")


def register(new: Workflow) -> bool:
    """Check and keep a workflow, and give whether it took the place of an earlier one."""
    if new.id in _built_in():
        raise ToolError("ALREADY_EXISTS", f"`{new.id}` is built in. Choose another id.")
    new.stages()
    set(references.names_in([new.output, new.metadata]))  # It refuses what is nested too deep.
    if new.input_schema:  # Otherwise any name may be an input, until a run gives them.
        new.require_known_names(new.input_schema)
    if len(new.model_dump_json()) > DEFINITION_LIMIT:
        raise UsageError(
            f"A workflow may have {DEFINITION_LIMIT:,} characters. Pass text as input."
        )
    require_tools(new.steps)
    earlier = _REGISTERED.find(new.id)
    _REGISTERED.put(new.id, new.model_copy(update={"created_at": new.created_at or now()}))
    return earlier is not None


@functools.cache
def presets() -> dict[str, Preset]:
    paths = sorted(_HERE.glob("presets/*.yaml"))
    return {path.stem: Preset(id=path.stem, type="sequential", **_read(path)) for path in paths}


def preset(id: str) -> Preset:
    if found := presets().get(id):
        return found
    raise ToolError("PRESET_NOT_FOUND", f"{id!r} is none of the presets: {', '.join(presets())}.")


def patterns() -> list[dict[str, Any]]:
    return list(_read(_HERE / "patterns.yaml"))


@functools.cache
def _built_in() -> dict[str, Workflow]:
    return {entry["id"]: Workflow(**entry) for entry in _read(_HERE / "workflows.yaml")}


def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())
