"""Rules from the tasks of an Asana project."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ....errors import UsageError
from .rules import Problem, Rule
from .service import MALFORMED, Service

_URL = "https://app.asana.com/api/1.0"
_FIELDS = (
    "name,notes,permalink_url,modified_at,tags.name,"
    "custom_fields.name,custom_fields.text_value,custom_fields.enum_value.name"
)


def rules(project: str) -> Iterator[Rule | Problem]:
    if not re.fullmatch("[0-9]{1,40}", project := project.strip()):
        raise UsageError("An Asana project's id is the number after /project/ in its address.")
    with Service("Asana", _URL) as asana:
        path = f"projects/{project}/tasks"
        for page in asana.pages(
            lambda offset: asana.ask(path, limit=100, offset=offset, opt_fields=_FIELDS),
            lambda page: (page.get("next_page") or {}).get("offset"),
        ):
            for task in page["data"]:
                try:
                    yield _rule(task)
                except MALFORMED as error:
                    yield Problem.of(str(task["gid"]), error)


def _rule(task: dict[str, Any]) -> Rule:
    custom = {
        field["name"].strip().lower(): (field.get("enum_value") or {}).get("name")
        or field.get("text_value")
        for field in task.get("custom_fields") or ()
    }
    fields = {
        "id": task["gid"],
        "source_uri": task.get("permalink_url"),
        "context": custom.get("thoth.context"),
        "kind": custom.get("thoth.kind"),
        "title": task.get("name"),
        "body": task.get("notes"),
        "updated_at": task.get("modified_at"),
        "tags": [tag["name"] for tag in task.get("tags") or ()],
    }
    return Rule.model_validate({key: value for key, value in fields.items() if value is not None})
