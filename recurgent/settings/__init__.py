"""An agent's settings: keyword, environment, the project's file, the user's own, the default."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import platformdirs

from ..errors import UsageError
from ..project import SETTINGS_FILE, find_project, home, own_settings_file
from ..storage.journal import ROTATED_FILES
from . import parsing, project_file, sources
from .budget import Budget
from .parsing import SAMPLES, stricter
from .places import default_log_path, default_store_path, store_before_projects, store_of

__all__ = [
    "Budget",
    "Settings",
    "default_log_path",
    "default_store_path",
    "home",
    "store_before_projects",
    "store_of",
    "stricter",
    "with_fixed_grants",
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every setting of one agent, checked and resolved."""

    model: str | None = None
    provider: Any = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    verbose: bool = False
    debug: bool = False
    log: Path | None = field(default_factory=default_log_path)
    store: Path | None = field(default_factory=default_store_path)
    #: "code" forbids writing programs, and True every request to a model.
    frozen: bool | Literal["code"] = False
    asks: bool = True
    tolerant: bool = False
    smart_setters: bool = False
    timeout: float = 30.0
    request_timeout: float = 300.0
    max_attempts: int = 3
    samples: int = SAMPLES
    candidates: int = 1
    concurrency: int = 8
    cache: Path | None = None
    max_memory_mb: int = 2048
    budget: Budget = field(default_factory=Budget)
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    tools: tuple[Any, ...] = ()
    purpose: str | None = None
    deliverable: Any = None
    keep: str | None = None
    notes: bool | str = False
    capture: bool = False
    lessons: bool = False
    sandbox: str = "auto"
    #: Where the agent was made. It is found, and is no setting that a user gives.
    project: Path | None = field(default_factory=find_project)

    def __post_init__(self) -> None:
        if self.capture and not self.notes:
            raise UsageError("`capture` writes to notes, so it needs notes=True or a project.")

    @property
    def own_files(self) -> list[Path]:
        """What decides how later agents behave, or records how earlier ones did."""
        logs = [Path(f"{self.log}.{n + 1}") for n in range(ROTATED_FILES)] if self.log else []
        data = home(platformdirs.user_data_path)
        project = self.project and self.project / SETTINGS_FILE
        named = self.store, self.cache, self.log
        return [*filter(None, [*named, *logs, project, own_settings_file(), data])]

    @classmethod
    def resolve(
        cls, keywords: Mapping[str, Any], needed: Container[str] = parsing.PARSERS
    ) -> Settings:
        """The settings in force here, with `keywords` on top.

        A line of the project's file that cannot be honoured is a `UsageError`. A caller that
        makes no agent names the settings that it reads as `needed`, and only those stop it.
        """
        project, given = find_project(), parsing.parse_all(keywords)
        given |= sources.from_environment(skip=given)
        own = sources.from_file(own_settings_file())
        allowed = project_file.honoured(project, own, given, needed) if project else {}
        chosen = {**own, **allowed, **given}
        if chosen.get("samples") == 0:  # A program's `ask` could show the model any value.
            chosen["asks"] = (own | given).get("asks", False) and chosen["asks"]
        if "store" not in chosen:
            chosen["store"] = store_of(project)
        return cls(**chosen, project=project)

    def for_child(self, keywords: Mapping[str, Any]) -> Settings:
        """What a child inherits, which is all but the contract and `keep`, under `keywords`."""
        given = parsing.parse_all(keywords)
        # A key belongs to the server that it was given for.
        moved = given.get("base_url", self.base_url) != self.base_url
        dropped = dict.fromkeys([*parsing.CONTRACT, "keep", *["api_key"] * moved])
        changes: dict[str, Any] = {**dropped, **given}
        if given.get("samples") == 0:
            changes.setdefault("asks", False)
        if given.get("notes") is False:
            changes.setdefault("capture", False)
        return dataclasses.replace(self, **changes)


def with_fixed_grants(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """`keywords` with the paths that are granted now, for a server that makes agents later."""
    settings = Settings.resolve(keywords, needed=())
    grants = {"read": settings.read, "write": settings.write}
    return {**keywords, **{name: parsing.RealPaths(each) for name, each in grants.items() if each}}
