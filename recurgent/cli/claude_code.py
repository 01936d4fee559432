"""`recurgent setup`, `install`, `uninstall`, `gate` and `hook`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from ..errors import UsageError
from ..notices import inert
from . import options

Scope = Annotated[
    Literal["project", "user"],
    typer.Option(case_sensitive=False, help="This folder, or every project of yours."),
]

_QUESTIONS = {
    "mode": "Without a recent recall, remind (soft) or deny the edit (strict)?",
    "gate_window_secs": "For how many seconds does a recall count?",
    "gate_require_nudge": "Ask for the thoth.nudge prompt as well?",
    "memory_mode": "Do new facts and lessons count at once (auto) or wait for you (review)?",
    "reflect_cadence": "Reflect at the end of a turn, or after every edit?",
}


def setup(
    show: Annotated[bool, typer.Option("--show", help="Only print the settings.")] = False,
    accept_defaults: Annotated[
        bool, typer.Option("--accept-defaults", help="Ask nothing, and keep what is set.")
    ] = False,
    root: options.Root = None,
) -> None:
    """Choose how firmly this codebase's memory is enforced."""
    from ..memory.codebase import config
    from ..memory.codebase.claude_code.setup import set_discipline
    from ..memory.codebase.scaffold import config_text

    folder = options.root_at(root)
    current = config.load(folder)
    if show:
        print(inert(config_text(current)), end="")
        return
    try:
        keys = () if accept_defaults else _QUESTIONS
        answers = {key: _ask(key, getattr(current.discipline, key)) for key in keys}
    except typer.Abort:
        raise UsageError("Nothing was changed. --accept-defaults needs no answers.") from None
    set_discipline(folder, answers)
    print(inert(f"{folder.config} is ready. Next: `recurgent install`."))


def install(scope: Scope = "project") -> None:
    """Add the memory's MCP server, skills and hooks to Claude Code."""
    from ..memory.codebase.claude_code.installation import Installation

    print(inert("\n".join(Installation(scope).install())) or "It is installed already.")


def uninstall(scope: Scope = "project") -> None:
    """Take out what `install` added. The memory itself stays."""
    from ..memory.codebase.claude_code.installation import Installation

    print(inert("\n".join(Installation(scope).uninstall())) or "It is not installed in this scope.")


def gate() -> None:
    """The hook that, in strict mode, denies a change made without a recall."""
    hook("gate")


def hook(
    name: Annotated[str, typer.Argument(help="start, before-edit, promote, after-edit or stop.")],
) -> None:
    """Answer another of Claude Code's events, given on stdin."""
    from ..memory.codebase.claude_code.hooks import run

    run(name)


def _ask(key: str, current: str | int) -> str | int:
    from ..memory.codebase.config import CHOICES

    if isinstance(current, bool):
        return typer.confirm(_QUESTIONS[key], current)
    while True:
        answer = str(typer.prompt(_QUESTIONS[key], str(current))).strip().lower()
        if answer in CHOICES.get(key, ()):
            return answer
        if key not in CHOICES and answer.isdecimal() and len(answer) < 10:
            return int(answer)
        print(f"Answer {' or '.join(CHOICES.get(key, ['with a whole number']))}.")
