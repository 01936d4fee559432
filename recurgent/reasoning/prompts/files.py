"""The user's own prompts, a JSON file each."""

from __future__ import annotations

from pathlib import Path

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...notices import notice_once
from ...settings import home
from ...storage.files import read_text
from .templates import Argument, Template, earlier_folder

_FILE_LIMIT = 2**20


class _File(BaseModel):
    """The contents of a prompt's JSON file."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")
    description: str = Field(min_length=1, max_length=1000)
    template: str = Field(min_length=1, max_length=10_000)
    arguments: list[Argument] = Field([], max_length=100)


def custom() -> list[Template]:
    """Of two with one name, the later counts. A bad file is skipped, with a notice."""
    found = []
    for folder in (earlier_folder(), home(platformdirs.user_config_path)):
        for path in sorted(folder.glob("prompts/[!.]*.[jJ][sS][oO][nN]")):
            try:
                found.append(_read(path, folder))
            except ValidationError as error:
                problem = error.errors()[0]
                field = ".".join(map(str, problem["loc"])) or "the file"
                notice_once(f"The prompt {path} is skipped: {field}: {problem['msg']}")
            except (OSError, ValueError, RuntimeError) as error:
                notice_once(f"The prompt {path} is skipped: {error}")
    return found


def _read(path: Path, folder: Path) -> Template:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"it leads out of {folder}")
    if not path.is_file():
        raise ValueError("it is not a file")
    file = _File.model_validate_json(read_text(path, _FILE_LIMIT))
    return Template(file.name, file.description, file.template, file.arguments)
