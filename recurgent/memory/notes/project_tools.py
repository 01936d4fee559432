"""The tools that list and add projects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...settings import Settings
from ...tools import ToolError, context, tool
from . import projects
from .parameters import PATH_LIMIT, OutputFormat, spelled
from .projects import NAME_LIMIT, PERSONAL, Project

WorkspaceType = Literal["personal", "organization"]
_Workspace = Annotated[
    str | None, Field(max_length=NAME_LIMIT, description="A local group of projects.")
]


class ListedProject(BaseModel):
    name: str
    path: str
    is_default: bool
    display_name: str
    is_private: bool
    workspace_name: str
    workspace_type: WorkspaceType
    workspace_tenant_id: str


class Projects(BaseModel):
    projects: list[ListedProject]
    default_project: str


class Workspace(BaseModel):
    tenant_id: str = Field(description="Its name.")
    name: str
    workspace_type: WorkspaceType
    role: str = "owner"
    organization_id: None = None
    has_active_subscription: bool = False
    projects: list[str]


class Workspaces(BaseModel):
    workspaces: list[Workspace]


class CreatedProject(BaseModel):
    name: str
    path: str
    is_default: bool
    created: bool
    already_exists: bool


@tool("list_memory_projects", read_only=True, related=["list_workspaces"], example={})
def list_memory_projects(
    workspace: _Workspace = None, output_format: OutputFormat = "text"
) -> Projects:
    """List the projects: the folders of notes that `project` can name."""
    listed = [
        ListedProject(
            name=each.name,
            path=str(each.root),
            is_default=_is_default(each),
            display_name=each.name,
            is_private=each.workspace == PERSONAL,
            workspace_name=each.workspace,
            workspace_type=_type_of(each.workspace),
            workspace_tenant_id=each.workspace,
        )
        for each in projects.listed()
        if not workspace or each.workspace.casefold() == workspace.casefold()
    ]
    return Projects(projects=listed, default_project=projects.default_name())


@tool("list_workspaces", read_only=True, related=["list_memory_projects"], example={})
def list_workspaces(output_format: OutputFormat = "text") -> Workspaces:
    """List the workspaces, which are local groups of projects."""
    groups: dict[str, list[str]] = {PERSONAL: []}
    for each in projects.listed():
        groups.setdefault(each.workspace, []).append(each.name)
    return Workspaces(
        workspaces=[
            Workspace(tenant_id=name, name=name, workspace_type=_type_of(name), projects=members)
            for name, members in groups.items()
        ]
    )


@tool(
    "create_memory_project",
    additive=True,
    idempotent=True,
    related=["list_memory_projects"],
    example={"project_name": "research", "project_path": "~/notes/research"},
)
def create_memory_project(
    project_name: Annotated[
        str, spelled("project_name name", "A new name.", max_length=NAME_LIMIT)
    ],
    project_path: Annotated[
        str,
        spelled("project_path path", "Its folder.", pattern=r"^[^\x00]+$", max_length=PATH_LIMIT),
    ],
    set_default: Annotated[bool, spelled("set_default", "Make it the default project.")] = False,
    workspace: _Workspace = None,
    output_format: OutputFormat = "text",
) -> CreatedProject:
    """Add a project. Its folder must be new or empty, or lie in the server's working directory or
    in a folder that the server may write. A name in use succeeds only with the same folder.
    """
    folder = Path(os.path.realpath(os.path.expanduser(project_path)))
    if not (projects.in_use(project_name) or _is_allowed(folder)):
        raise ToolError(
            "DENIED",
            f"{folder} is hidden or already holds files, and the server was not given it.",
            recovery_suggestions=[
                "Choose a new folder.",
                "A person can add any folder: `recurgent project add NAME FOLDER`.",
                "Whoever starts the server can allow it: `recurgent mcp --write FOLDER`.",
            ],
        )
    project, is_new = projects.add(project_name, folder, workspace, set_default)
    return CreatedProject(
        name=project.name,
        path=str(project.root),
        is_default=_is_default(project),
        created=is_new,
        already_exists=not is_new,
    )


def _is_allowed(folder: Path) -> bool:
    """A project lets its caller read and write Markdown, so a caller may not pick any folder."""
    granted = Settings.resolve(context.settings(), needed=()).write
    if any(folder.is_relative_to(each) for each in granted):
        return True
    given = [each.root for each in projects.listed()]
    # Desktop clients start servers in / or at home, which nobody chose.
    if not Path.home().resolve().is_relative_to(working := Path.cwd().resolve()):
        given.append(working)
    for each in given:
        if folder.is_relative_to(each) and not _is_hidden(folder.relative_to(each)):
            return True
    # Other programs take instructions from Markdown in hidden folders.
    if _is_hidden(folder):
        return False
    try:
        return not os.listdir(folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_default(project: Project) -> bool:
    return project == projects.find(projects.default_name())


def _type_of(workspace: str) -> WorkspaceType:
    return "personal" if workspace == PERSONAL else "organization"
