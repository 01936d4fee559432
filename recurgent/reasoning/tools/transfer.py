"""The `thoughts` group: moving the whole reasoning store."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...storage.database import MEMORY
from ...storage.files import write_atomically
from ...tools import ToolError, tool
from ..fields import Id, new_id
from ..records import database
from ..thoughts import document, importing


class Exported(BaseModel):
    export_data: str
    size_bytes: int
    thought_count: int
    branch_count: int
    export_version: str
    compressed: bool


@tool(
    "export-session",
    read_only=True,
    safe=False,
    related=["import-session"],
    example={"compress": True},
)
def export_session(
    session_id: Annotated[Id, Field(description="A label; it selects nothing.")] = "default",
    include_decisions: Annotated[bool, "False leaves decisions out."] = True,
    include_causal_graphs: Annotated[bool, "False leaves causal graphs out."] = True,
    compress: Annotated[bool, Field(description="Gzip, in base64.")] = False,
) -> Exported:
    """Export the whole reasoning store as JSON: thoughts, branches, beliefs, graphs and all."""
    wanted = {"decision": include_decisions, "causal-graph": include_causal_graphs}
    contents = document.gather(session_id, {kind for kind in wanted if not wanted[kind]})
    options = {
        "include_decisions": include_decisions,
        "include_causal_graphs": include_causal_graphs,
        "include_checkpoints": True,
        "include_beliefs": True,
        "compress": compress,
    }
    text = document.write(contents, options)
    return Exported(
        export_data=text,
        size_bytes=len(text.encode()),
        thought_count=len(contents.thoughts),
        branch_count=len(contents.branches),
        export_version=contents.version,
        compressed=compress,
    )


class Imported(BaseModel):
    session_id: str
    status: Literal["success", "validation_failed"]
    imported_thoughts: int = 0
    imported_branches: int = 0
    imported_records: int = Field(default=0, description="Beliefs, decisions, graphs and so on.")
    conflicts_resolved: int = Field(default=0, description="How many of its ids were in use.")
    renamed: dict[str, str] = Field(
        default={}, description="New ids, where the old named something else."
    )
    validation_errors: list[str] = []
    validated_only: bool = False
    backup: str | None = Field(default=None, description="After replace: an export of what was.")


class _Rehearsal(Exception):
    """Rolls the import back."""


def _as_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Takes export-session's whole reply, or the bare document, in place of the arguments."""
    options = {key: given[key] for key in given.keys() & import_session.input_schema["properties"]}
    if "export_data" not in given and "version" in given:
        options["export_data"] = {key: given[key] for key in given.keys() - options.keys()}
    else:
        options |= {key: given[key] for key in given.keys() - Exported.model_fields.keys()}
    if isinstance(options.get("export_data"), dict):
        options["export_data"] = json.dumps(options["export_data"])
    return options


@tool(
    "import-session",
    adapt=_as_arguments,
    related=["export-session"],
    example={"export_data": '{"version": "1.0", "session_id": "default"}', "validate_only": True},
)
def import_session(
    export_data: Annotated[
        str, Field(max_length=document.BYTES_LIMIT), "What export-session gave."
    ],
    merge_strategy: Annotated[
        importing.Strategy,
        Field(description="merge keeps the later version; append copies; replace backs up first."),
    ] = "merge",
    validate_only: Annotated[bool, Field(description="Report, and change nothing.")] = False,
    preserve_timestamps: Annotated[bool, "False renews the thoughts' times."] = True,
) -> Imported:
    """Import what export-session gave, all or nothing."""
    try:
        contents = document.read(export_data)
    except ToolError as error:
        if not validate_only:
            raise
        return Imported(
            session_id="",
            status="validation_failed",
            validation_errors=error.details,
            validated_only=True,
        )
    with suppress(_Rehearsal), database().writing():
        backup = _backup() if merge_strategy == "replace" and not validate_only else None
        conflicts = importing.take(contents, merge_strategy, preserve_timestamps)
        if validate_only:
            raise _Rehearsal
    return Imported(
        session_id=contents.session_id,
        status="success",
        imported_thoughts=len(contents.thoughts),
        imported_branches=len(contents.branches),
        imported_records=len(contents.records),
        conflicts_resolved=conflicts.count,
        renamed=conflicts.renamed,
        validated_only=validate_only,
        backup=backup,
    )


def _backup() -> str | None:
    """The path of an export of the whole store, beside it. A store in memory leaves no file."""
    if (store := str(database().path)) == MEMORY:
        return None
    path = Path(f"{store}.backups", f"{new_id(time.strftime('%Y%m%d-%H%M%S'))}.json")
    write_atomically(path, export_session().export_data.encode(), 0o600)
    return str(path)
