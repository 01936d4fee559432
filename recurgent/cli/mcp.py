"""`recurgent mcp`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..errors import UsageError
from . import interrupts, options

if TYPE_CHECKING:
    from ..tools import Tool


def _in_claudes_project(command: options.Command) -> options.Command:
    """Run the command in the folder that Claude Code names, which the hooks start from too."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        if folder := os.environ.get("CLAUDE_PROJECT_DIR"):
            try:
                os.chdir(folder)
            except OSError as error:
                raise UsageError(
                    f"CLAUDE_PROJECT_DIR names {folder}, which cannot be entered: "
                    f"{error.strerror}. Correct it, or unset it."
                ) from None
        command(**values)

    return run


@_in_claudes_project
@options.with_settings()
def mcp(
    tools: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="Offer only these groups or tools, or `essentials`."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="MODULE:CLASS", help="Offer a typed agent's methods instead."),
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="The project of notes to use by default.")
    ] = None,
    root: options.Root = None,
    transport: Annotated[
        Literal["stdio", "http", "streamable-http"],
        typer.Option(metavar="stdio|http", case_sensitive=False, help="How clients connect."),
    ] = "stdio",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For HTTP, on 127.0.0.1; 0 takes a free one.")
    ] = 8765,
    *,
    settings: options.Chosen,
) -> None:
    """Serve the tools to an MCP client.

    No call can widen the grants or the budget given here.
    """
    from ..mcp import essentials
    from ..mcp.server import server_of
    from ..mcp.stdio import serve_stdio
    from ..tools.groups import Catalog

    if project:
        from ..memory.notes import projects

        projects.serve(project)
    chosen = ",".join(tools or ()).replace(",", " ").split()
    methods, essential = _methods(agent, settings) if agent else [], None
    if essentials.NAME in chosen:
        catalog, essential = essentials.catalog([*{*chosen} - {essentials.NAME}], methods)
    else:
        catalog = Catalog(chosen if chosen or agent else None, methods)
    server = server_of(catalog, settings, root, essential)
    if transport == "stdio":
        interrupts.die_on_interrupt()  # The thread that reads standard input cannot be stopped.
        serve_stdio(server)
    else:
        from ..mcp.http import serve_http

        with contextlib.redirect_stdout(sys.stderr):  # A tool's prints go to stderr here too.
            serve_http(server, port)


def _methods(path: str, settings: dict[str, Any]) -> list[Tool[..., Any]]:
    from ..tools.methods import tools_of

    with contextlib.redirect_stdout(sys.stderr):  # The module may print as it loads.
        kind = options.agent_class(path)
        if not kind._declaration.name:
            raise UsageError(f"{path} has no method to serve. Name a subclass that declares some.")
        try:
            inspect.signature(kind).bind(**settings)
        except TypeError as error:
            raise UsageError(f"{path} must be made from settings alone: {error}.") from None
        return tools_of(kind(**settings))
