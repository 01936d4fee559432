"""The small JSON files that Recurgent keeps beside a project's notes, never inside one."""

from __future__ import annotations

from typing import Literal, TypeVar

from pydantic import BaseModel

from ...errors import UsageError
from ...storage.files import read_text, write_atomically
from .folder import Folder

_LIMIT = 256 * 2**20


class Record(BaseModel):
    """The contents of one such file, with the version of its format."""

    version: Literal[1] = 1


R = TypeVar("R", bound=Record)


def read(folder: Folder, name: str, kind: type[R]) -> R | None:
    path = folder.own(name)
    try:
        return kind.model_validate_json(read_text(path, _LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, OSError) as error:
        raise UsageError(
            f"{path} is damaged, or comes from a newer Recurgent. Upgrade, repair it or move it "
            "away; no note's text is in it."
        ) from error


def write(folder: Folder, name: str, record: Record) -> None:
    write_atomically(folder.own(name), f"{record.model_dump_json(indent=1)}\n".encode())
