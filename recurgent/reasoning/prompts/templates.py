"""Prompts made from a template, which offer their last values as completions."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field

from ...notices import notice_once
from ...project import find_project
from ...settings import home
from ...settings.places import short_name
from ...storage.files import read_text, write_atomically
from ...storage.locks import locked
from ...storage.redaction import redact_secrets
from ...tools import ToolError
from ...tools.texts import NOT_GIVEN, Text

VALUE_LIMIT = 20_000

#: Every template takes it, and one value is remembered for all.
_DIRECTORY = "working_directory"
_VALUES_FILE, _VALUES_LIMIT = "prompt_values.json", 32 * 2**20
_PROJECT_VALUES = "project-prompt-values"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Argument(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z0-9_]{1,100}$")
    description: str = Field(min_length=1, max_length=1000)
    required: bool


class Template(Text):
    """A placeholder without a value stays as written, unless `is_terse`: then its line goes."""

    def __init__(
        self, name: str, about: str, text: str, arguments: list[Argument], is_terse: bool = False
    ) -> None:
        super().__init__(self._filled, "prompts", name)
        self._about, self._text, self._is_terse = about, text, is_terse
        directory = Argument(name=_DIRECTORY, description="The project's folder.", required=False)
        self._arguments = {argument.name: argument for argument in arguments}
        self._arguments.setdefault(_DIRECTORY, directory)

    def entry(self) -> dict[str, Any]:
        fields = self._arguments.values()
        schema = {
            "type": "object",
            "properties": {
                a.name: {"type": "string", "description": a.description} for a in fields
            },
            "required": [argument.name for argument in fields if argument.required],
        }
        return {"name": self.name, "description": self._about, "input_schema": schema}

    def render(self, arguments: Mapping[str, Any]) -> str:
        given = self._checked(arguments)
        if missing := [n for n, a in self._arguments.items() if a.required and n not in given]:
            raise ToolError("MISSING_REQUIRED", f"`{self.name}` needs {', '.join(missing)}.")
        _remember(self.name, {name: value for name, value in given.items() if value != NOT_GIVEN})
        return self._filled(given)

    def complete(self, argument: str, typed: str) -> list[str]:
        value = self._remembered().get(argument, "")
        return [value] if value and value.casefold().startswith(typed.strip().casefold()) else []

    def _checked(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        given = {name: str(value).strip() for name, value in arguments.items() if value is not None}
        for name, value in given.items():
            if name not in self._arguments:
                problem = f"is unknown. The arguments are: {', '.join(self._arguments)}"
            elif len(value) > VALUE_LIMIT:
                problem = f"has over {VALUE_LIMIT:,} characters. Shorten it, or name a file"
            else:
                continue
            raise ToolError("INVALID_PARAMETER", f"`{name[:100]}` {problem}.")
        return {name: value for name, value in given.items() if value}

    def _filled(self, values: dict[str, str]) -> str:
        lines = [
            line
            for line in self._text.split("\n")
            if not self._is_terse or values.keys() >= {*_PLACEHOLDER.findall(line)}
        ]
        # In one pass, so that braces in a value stay text.
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), "\n".join(lines))

    def _remembered(self) -> dict[str, str]:
        found: dict[str, str] = {}
        project = find_project()
        # The earlier server's values name no project, so they could be those of any.
        earlier = [] if project else [earlier_folder() / _VALUES_FILE]
        for path in (*earlier, _values_file(project)):
            if values := _read(path):
                found |= values.prompts.get(self.name, {}) | values.shared
        return {name: found[name] for name in self._arguments if found.get(name, "").strip()}


def earlier_folder() -> Path:
    """Where the map-think-do server keeps its files. It is read, and never written."""
    folders = [Path(os.path.expanduser("~"), name) for name in (".map-think-do", ".code-reasoning")]
    return next(filter(Path.is_dir, folders), folders[0])


def _values_file(project: Path | None) -> Path:
    data = home(platformdirs.user_data_path)
    return (
        data / _PROJECT_VALUES / f"{short_name(project)}.json" if project else data / _VALUES_FILE
    )


class _Values(BaseModel):
    """The last values of prompts' arguments, as they are stored."""

    version: Literal[1] = 1
    shared: dict[str, str] = Field(default={}, alias="global")
    prompts: dict[str, dict[str, str]] = {}


def _read(path: Path) -> _Values | None:
    try:
        return _Values.model_validate_json(read_text(path, _VALUES_LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return _Values()
    except (OSError, ValueError):
        notice_once(
            f"{path} cannot be read, so it is left alone. It is damaged, or comes from a newer "
            "Recurgent: mend it, delete it or upgrade."
        )
        return None


def _remember(prompt: str, given: dict[str, str]) -> None:
    # A masked value would come back changed, so one that holds a secret is forgotten instead.
    kept = {name: value if redact_secrets(value) == value else "" for name, value in given.items()}
    path = _values_file(find_project())
    try:
        with locked(path.with_suffix(".lock")):
            if kept and (values := _read(path)):
                if _DIRECTORY in kept:
                    values.shared[_DIRECTORY] = kept.pop(_DIRECTORY)
                values.prompts.setdefault(prompt, {}).update(kept)
                text = values.model_dump_json(by_alias=True, indent=1)
                write_atomically(path, text.encode(), 0o600)
    except (OSError, ValueError) as error:
        notice_once(f"The prompt's values are not remembered: {error}")
