"""Every command, grouped by task."""

from __future__ import annotations

import typer

from . import (
    agents,
    claude_code,
    codebase,
    doctor,
    domain,
    log,
    mcp,
    memory,
    notes,
    programs,
    run_agent,
    skills,
    think,
    tool,
)

app = typer.Typer(
    help="Objects whose methods a model writes once, a sandbox runs, and a store keeps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_USE, _SHIP, _INSPECT = "Use agents", "Review and ship programs", "Inspect"
_CODEBASE = "Remember a codebase"

app.command(rich_help_panel=_USE)(agents.demo)
# Unknown options pass, so that -3 is an argument.
app.command(rich_help_panel=_USE, context_settings={"ignore_unknown_options": True})(agents.call)
app.command(rich_help_panel=_USE)(agents.repl)
app.command(rich_help_panel=_USE)(run_agent.run_agent)
app.command(rich_help_panel=_USE)(think.think)
app.command(rich_help_panel=_USE)(mcp.mcp)
app.command(rich_help_panel=_USE)(tool.tool)
app.add_typer(notes.app, name="notes", rich_help_panel="Remember")
for command in (codebase.init, codebase.index, codebase.watch, codebase.query):
    app.command(rich_help_panel=_CODEBASE)(command)
app.command("eval", rich_help_panel=_CODEBASE)(codebase.evaluate)
app.add_typer(memory.app, name="memory", rich_help_panel=_CODEBASE)
app.add_typer(skills.app, name="skills", rich_help_panel=_CODEBASE)
app.add_typer(domain.app, name="domain", rich_help_panel=_CODEBASE)
for wiring in (claude_code.setup, claude_code.install, claude_code.uninstall, claude_code.gate):
    app.command(rich_help_panel=_CODEBASE)(wiring)
app.command(hidden=True)(claude_code.hook)
app.add_typer(programs.app, name="programs", rich_help_panel=_SHIP)
app.command(rich_help_panel=_SHIP)(programs.export)
app.add_typer(log.app, name="log", rich_help_panel=_INSPECT)
app.command(rich_help_panel=_INSPECT)(doctor.doctor)
