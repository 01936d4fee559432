"""A project is a name and a folder of notes. This is the list of them, and which is the default."""

from __future__ import annotations

import functools
import hashlib
import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel

from ...errors import UsageError
from ...settings import home
from ...storage import files
from ...storage.locks import folder_locked, locked
from ...tools import ToolError

MAIN, PERSONAL = "main", "personal"
NAME_LIMIT = 200
_LIST_LIMIT = 4 * 2**20

_served: str | None = None
# The default that this process chose, by list and RECURGENT_NOTES. Each of two servers that set a
# default, as Basic Memory's plugin has them do, must go on writing to its own project.
_own_defaults: dict[tuple[Path, str], str] = {}


@dataclass(frozen=True)
class Project:
    """A named folder of notes."""

    name: str
    root: Path
    #: A private folder for derived databases. It belongs to `root`, under whatever name.
    cache: Path
    workspace: str = PERSONAL

    def locked(self) -> AbstractContextManager[None]:
        """Exclude every other writer to the folder, in any process. A thread may nest it."""
        return folder_locked(self.root, self.cache / "write.lock")


class _Entry(BaseModel):
    """One project in `projects.json`."""

    path: str
    workspace: str = PERSONAL


class _List(BaseModel):
    """The contents of `projects.json`."""

    version: Literal[1] = 1
    projects: dict[str, _Entry] = {}
    #: By the value of RECURGENT_NOTES, so that a choice made elsewhere does not override it.
    defaults: dict[str, str] = {}


def serve(name: str | None) -> None:
    """Make `name` this process's default, as `--project` does. It need not exist yet."""
    global _served
    _served = name


def resolve(project: str | None = None) -> Project:
    """The project of that name, in any case, or else the default."""
    name = project or default_name()
    if found := find(name):
        return found
    raise ToolError(
        "PROJECT_NOT_FOUND",
        f"No project is named `{name[:NAME_LIMIT]}`. There are: "
        f"{', '.join(each.name for each in listed())}.",
        related_tools=["list_memory_projects", "create_memory_project"],
    )


def find(name: str) -> Project | None:
    return next((each for each in listed() if _key(each.name) == _key(name)), None)


def in_use(name: str) -> Project | None:
    """The built-in `main` gives its name up for as long as it holds nothing."""
    found = find(name)
    if found and found.name == MAIN and not (_chosen_folder() or MAIN in _read().projects):
        return found if any(found.root.glob("*")) else None
    return found


def default_name() -> str:
    own = _own_defaults.get((_list_path(), _chosen_folder())) if _own_defaults else None
    return _served or own or _read().defaults.get(_chosen_folder(), MAIN)


def listed() -> list[Project]:
    entries, chosen = _read().projects, _chosen_folder()
    if chosen or MAIN not in entries:
        main = _Entry(path=chosen or str(data_folder() / "notes"))
        entries = {MAIN: main} | {name: each for name, each in entries.items() if name != MAIN}
    cache = home(platformdirs.user_cache_path)
    return [_project(name, each.path, each.workspace, cache) for name, each in entries.items()]


def add(
    name: str, folder: Path, workspace: str | None = None, default: bool = False
) -> tuple[Project, bool]:
    """List any folder as a project. Also says if it is new. A name cannot change its folder."""
    name = name.strip()
    if not (name and name.isprintable() and len(name) <= NAME_LIMIT) or {"/", ":"} & set(name):
        raise UsageError(f"A project's name is 1 to {NAME_LIMIT} characters, without / or :.")
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    with _changing() as known:
        name, taken = MAIN if _key(name) == MAIN else name, in_use(name)
        if taken and not _is_same(taken.root, root):
            raise ToolError(
                "ALREADY_EXISTS",
                f"The project `{taken.name}` is the folder {taken.root}, not {root}. Choose "
                f"another name, or free it: `recurgent project remove {shlex.quote(taken.name)}`.",
            )
        if not taken:
            try:
                root.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(f"{root} cannot be a folder: {error.strerror}.") from error
            known.projects[name] = _Entry(path=str(root), workspace=workspace or PERSONAL)
    return set_default(name) if default else resolve(name), not taken


def set_default(name: str) -> Project:
    with _changing() as known:
        project = resolve(name)
        known.defaults[_chosen_folder()] = project.name
    _own_defaults[_list_path(), _chosen_folder()] = project.name
    return project


def remove(name: str) -> Project:
    """Take a project off the list. Its notes stay, and if it was the default, `main` is now."""
    with _changing() as known:
        project = resolve(name)
        if project.name == MAIN and (_chosen_folder() or MAIN not in known.projects):
            raise UsageError("`main` is always there. Set RECURGENT_NOTES to choose its folder.")
        del known.projects[project.name]
        known.defaults = {key: it for key, it in known.defaults.items() if it != project.name}
    if _own_defaults.get(key := (_list_path(), _chosen_folder())) == project.name:
        del _own_defaults[key]
    return project


@contextmanager
def _changing() -> Iterator[_List]:
    with locked(data_folder() / "projects.lock"):
        known = _read().model_copy(deep=True)
        yield known
        files.write_atomically(_list_path(), known.model_dump_json(indent=2).encode(), 0o600)


def _is_same(one: Path, other: Path) -> bool:
    """A file system may know one folder by names that differ in case."""
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def of_folder(folder: Path) -> Project:
    """A folder as a project, whether it is listed or not."""
    return _project(MAIN, str(folder), PERSONAL, home(platformdirs.user_cache_path))


def data_folder() -> Path:
    return home(platformdirs.user_data_path)


def _list_path() -> Path:
    return data_folder() / "projects.json"


def _chosen_folder() -> str:
    chosen = os.environ.get("RECURGENT_NOTES", "")
    return chosen and os.path.abspath(os.path.expanduser(chosen))


def _key(name: str) -> str:
    return name.strip().casefold().replace(" ", "-").replace("_", "-")


@functools.lru_cache(maxsize=1024)
def _project(name: str, path: str, workspace: str, cache: Path) -> Project:
    root = Path(path).resolve()
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return Project(name, root, cache / "indexes" / digest, workspace)


def _read() -> _List:
    path = _list_path()
    return _parsed(path, files.stamp_of(path.stat())) if os.path.exists(path) else _List()


@functools.lru_cache(maxsize=4)
def _parsed(path: Path, _stamp: object) -> _List:
    try:
        return _List.model_validate_json(files.read_text(path, _LIST_LIMIT))
    except (ValueError, OSError) as error:
        raise UsageError(
            f"{path} is damaged, or comes from a newer Recurgent. Upgrade, repair it or move it "
            "away; it holds only the names and folders of projects."
        ) from error
