"""The export document: everything in the reasoning database, as one JSON text."""

from __future__ import annotations

import base64
import gzip
import io
import json
import zlib
from collections import Counter
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from ...storage.encoding import decode
from ...tools import ToolError
from ...tools.groups import groups
from ..fields import Id, Probability
from ..predictions import Outcome, Prediction
from ..records import MODELS, database, now
from . import branches, layout
from .shapes import Branch, Checkpoint, CrossRef, Insight, Thought, Validation
from .tables import CHECKPOINTS, CROSS_REFS, INSIGHTS, THOUGHTS, VALIDATIONS, Table

#: The second is written only if a checkpoint extends another, which the first cannot say.
VERSION, VERSION_WITH_EXTENDS = "1.0", "1.1"
#: Of the JSON, whether or not it is compressed.
BYTES_LIMIT = 256 * 2**20
TABLES: list[Table[Any]] = [THOUGHTS, INSIGHTS, CROSS_REFS, CHECKPOINTS, VALIDATIONS]

_PROBLEMS_SHOWN = 20
_GZIP_IN_BASE64 = "H4sI"


class Record(BaseModel):
    kind: Id
    id: Annotated[str, Field(min_length=1, max_length=1000)]
    body: dict[str, Any]


class Forecast(Prediction):
    confidence: Probability
    outcome: Outcome | None = None


class Document(BaseModel):
    version: str = VERSION
    exported_at: str = Field(default_factory=now)
    session_id: Id
    active_branch_id: str | None = None
    thoughts: list[Thought] = []
    branches: list[Branch] = []
    insights: list[Insight] = []
    cross_refs: list[CrossRef] = []
    checkpoints: list[Checkpoint] = []
    validations: list[Validation] = []
    predictions: list[Forecast] = []
    records: list[Record] = []


def gather(session_id: str, without: set[str]) -> Document:
    """All that is stored, but for the kinds of record in `without`."""
    with database().writing():  # So that it is all of one moment.
        contents: dict[str, Any] = {table.name: table.select() for table in TABLES}
        extends = any(checkpoint.extends for checkpoint in contents["checkpoints"])
        return Document(
            version=VERSION_WITH_EXTENDS if extends else VERSION,
            session_id=session_id,
            active_branch_id=branches.active_id(),
            branches=branches.every(),
            predictions=forecasts(),
            records=[record for record in records() if record.kind not in without],
            **contents,
        )


def records() -> list[Record]:
    rows = database().query("SELECT kind, id, body FROM records ORDER BY rowid")
    return [Record(kind=kind, id=id, body=json.loads(body)) for kind, id, body in rows]


def forecasts() -> list[Forecast]:
    rows = database().query("SELECT prediction, outcome FROM predictions ORDER BY rowid")
    return [Forecast(**json.loads(made), outcome=json.loads(came or "null")) for made, came in rows]


def write(document: Document, options: dict[str, bool]) -> str:
    data = to_json(layout.spread(document.model_dump(mode="json")) | {"export_options": options})
    if len(data) > BYTES_LIMIT:
        raise _too_large("The store")
    return (base64.b64encode(gzip.compress(data, 6)) if options["compress"] else data).decode()


def read(text: str) -> Document:
    """Raises a ToolError whose details list what is wrong."""
    data = _parsed(text.strip().removeprefix("\ufeff"))
    if isinstance(inner := data.get("export_data"), str):  # It is the tool's whole reply.
        data = _parsed(inner)
    version = str(data.get("version", ""))
    if version.partition(".")[0] != VERSION.partition(".")[0]:
        found = f"has version {version[:20]!r}" if version else "has no `version`"
        raise _refusal("INVALID_VERSION", f"It {found}, and this Recurgent reads {VERSION}")
    try:
        document = Document.model_validate(layout.gathered(data) | {"version": version})
    except ValidationError as error:
        raise _refusal("INVALID_FORMAT", *_problems(error)) from None
    if problems := [
        *_repeated(document),
        *_unfounded(document.checkpoints),
        *_unreadable(document.records),
    ]:
        raise _refusal("INVALID_FORMAT", *problems)
    return document


def _parsed(text: str) -> dict[str, Any]:
    try:
        if text.startswith(_GZIP_IN_BASE64):
            with gzip.open(io.BytesIO(base64.b64decode(text))) as file:
                unpacked = file.read(BYTES_LIMIT + 1)
            if len(unpacked) > BYTES_LIMIT:
                raise _too_large("The export")
            text = decode(unpacked)
        data = from_json(text.encode(), allow_inf_nan=False)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        problem = f"It is neither whole JSON nor gzipped JSON in base64 ({error})"
        raise _refusal("INVALID_JSON", problem) from None
    if not isinstance(data, dict):
        raise _refusal("INVALID_FORMAT", "It is not a JSON object")
    return data


def _repeated(document: Document) -> list[str]:
    names = [f"{record.kind} {record.id!r}" for record in document.records]
    names += [f"the prediction {each.thought_id!r}" for each in document.predictions]
    for part in ("branches", *(table.name for table in TABLES)):
        names += [f"{item.id!r} among its {part}" for item in getattr(document, part)]
    return [f"It has {name} twice" for name, count in Counter(names).items() if count > 1]


def _unfounded(checkpoints: list[Checkpoint]) -> list[str]:
    place = {checkpoint.id: at for at, checkpoint in enumerate(checkpoints)}
    return [
        f"{each.id!r} extends {each.extends!r}, which is not among the checkpoints before it"
        for at, each in enumerate(checkpoints)
        if each.extends and place.get(each.extends, at) >= at
    ]


def _unreadable(records: list[Record]) -> list[str]:
    """One bad record would fail every later listing of its kind. Unknown kinds pass unread."""
    if {record.kind for record in records} - MODELS.keys():
        for group in groups().values():
            list(group.modules())  # A tool's module registers its kinds of record as it loads.
    problems = []
    for record in records:
        try:
            if model := MODELS.get(record.kind):
                model.model_validate_json(to_json(record.body))
        except ValidationError as error:
            problems += [f"In {record.id}, {problem}" for problem in _problems(error)]
    return problems


def _problems(error: ValidationError) -> list[str]:
    shown = error.errors(include_input=False)[:_PROBLEMS_SHOWN]
    return [f"`{'.'.join(map(str, problem['loc']))[:200]}`: {problem['msg']}" for problem in shown]


def _refusal(code: str, *problems: str) -> ToolError:
    return ToolError(
        code,
        f"Nothing was imported from the export. {problems[0]}.",
        [*problems[:_PROBLEMS_SHOWN]],
        ["Give the `export_data` that export-session returned, whole and unchanged."],
    )


def _too_large(what: str) -> ToolError:
    problem = f"{what} is over {BYTES_LIMIT // 2**20} MiB as JSON"
    return ToolError("QUOTA_EXCEEDED", f"{problem}. Copy the database's file instead.", [problem])
