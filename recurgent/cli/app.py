"""Every command, grouped by task."""

from __future__ import annotations

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from . import (
    agents,
    claude_code,
    codebase,
    doctor,
    domain,
    export,
    log,
    mcp,
    memory,
    notes,
    programs,
    project,
    review,
    run_agent,
    skills,
    teach,
    think,
    tool,
)

_PANELS: dict[str, dict[str, Any]] = {
    "Use agents": {"demo": agents.demo, "call": agents.call, "repl": agents.repl},
    "Review and ship programs": {
        "programs": programs.app,
        "review": review.review,
        "teach": teach.teach,
        "export": export.export,
    },
    "Reason and use tools": {
        "think": think.think,
        "run-agent": run_agent.run_agent,
        "tool": tool.tool,
        "mcp": mcp.mcp,
    },
    "Remember": {
        "notes": notes.app,
        "project": project.app,
        "init": codebase.init,
        "index": codebase.index,
        "watch": codebase.watch,
        "query": codebase.query,
        "eval": codebase.evaluate,
        "memory": memory.app,
        "skills": skills.app,
        "domain": domain.app,
    },
    "Give Claude Code a memory": {
        "setup": claude_code.setup,
        "install": claude_code.install,
        "uninstall": claude_code.uninstall,
        "gate": claude_code.gate,
    },
    "Inspect": {"log": log.app, "doctor": doctor.doctor},
}


class _InOrder(TyperGroup):
    """Lists commands in the order of `_PANELS`. Typer would put those with subcommands last."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for panel in _PANELS.values() for name in panel]


app = typer.Typer(
    cls=_InOrder, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"recurgent {version('recurgent')}")
        raise typer.Exit


@app.callback()
def _recurgent(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Objects whose methods a model writes once, a sandbox runs, and a store keeps.

    Start with `recurgent demo`. `recurgent COMMAND --help` says more of each command.
    """


for title, panel in _PANELS.items():
    for name, command in panel.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=title)
        else:
            # For `call`, unknown options pass, so that -3 is an argument.
            options = {"ignore_unknown_options": command is agents.call}
            app.command(name, rich_help_panel=title, context_settings=options)(command)
app.command(hidden=True)(claude_code.hook)
