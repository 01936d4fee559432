"""What several commands take."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError
from ..notices import Progress, notice

if TYPE_CHECKING:
    from ..memory.codebase.root import Root as MemoryRoot
    from ..programs.store import Store as Programs
    from ..runtime.agent import Agent

Command = Callable[..., None]
Chosen = dict[str, Any]

Store = Annotated[str | None, typer.Option(metavar="FOLDER", help="The folder of kept programs.")]
Root = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="The codebase's memory folder, if not the project's own."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]


def _grant(metavar: str, what: str) -> Any:
    option = typer.Option(metavar=metavar, help=f"Let programs {what}.", rich_help_panel="Grants")
    return Annotated[list[str] | None, option]


_SETTINGS = {
    "model": Annotated[str | None, typer.Option(help="A model's name, or `local`.")],
    "budget": Annotated[
        str | None,
        typer.Option(metavar="JSON", help='Limits for each call, such as {"model_calls": 5}.'),
    ],
    "store": Store,
    "frozen": Annotated[
        bool, typer.Option("--frozen", help="Run only stored programs, and ask no model.")
    ],
    "frozen_code": Annotated[
        bool,
        typer.Option("--frozen-code", help="Run only stored programs, while ask and judges work."),
    ],
    "no_asks": Annotated[bool, typer.Option("--no-asks", help="Let no program ask a model.")],
    "verbose": Annotated[
        bool, typer.Option("--verbose", help="Print each program before it runs.")
    ],
    "debug": Annotated[
        bool, typer.Option("--debug", help="Log prompts, and show thoughts on stderr.")
    ],
    "read": _grant("PATH", "read a file or folder"),
    "write": _grant("PATH", "write a file or folder"),
    "hosts": _grant("HOST[:PORT]", "reach a host"),
    "imports": _grant("PACKAGE", "import a package"),
}
GRANTS = ("read", "write", "hosts", "imports")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command an option for each of these agent settings, or for all.

    Its `settings` parameter gets those that were set, parsed. The environment and
    `recurgent.toml` decide the rest.
    """
    return gathering("settings", {name: _SETTINGS[name] for name in names or _SETTINGS}, parsed)


def gathering(
    parameter: str, options: Mapping[str, Any], combine: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Give a command these options, and pass it `combine(**their values)` as one `parameter`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            gathered = combine(**{name: values.pop(name) for name in options})
            command(**{parameter: gathered}, **values)

        own = inspect.signature(command, eval_str=True).parameters.values()
        declare(run, options, [each for each in own if each.name != parameter])
        return run

    return decorate


def declare(
    command: Command, options: Mapping[str, Any], own: Iterable[inspect.Parameter] = ()
) -> None:
    """Set the signature that Typer reads: `own`, then a keyword for each annotation."""
    parameters = [*own] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in options.items()
    ]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]


def parsed(frozen_code: bool = False, no_asks: bool = False, **settings: Any) -> dict[str, Any]:
    from ..settings import Settings

    chosen: Chosen = {"frozen": "code"} if frozen_code else {}
    chosen |= {"asks": False} if no_asks else {}
    chosen |= {name: value for name, value in settings.items() if value}
    resolved = Settings.resolve(chosen, needed=())
    return {name: getattr(resolved, name) for name in chosen}


@contextmanager
def serving(label: str, settings: dict[str, Any], root: str | None = None) -> Iterator[None]:
    """Run tools with these settings. Their progress is a bar, or with no total a line a step."""
    from ..settings import with_fixed_grants
    from ..tools import context

    def report(done: float, total: float | None, step: str | None) -> None:
        if total:
            progress.update(int(done), int(total))
        elif step:
            notice(step)

    with (
        Progress(label) as progress,
        context.within(context.Context(with_fixed_grants(settings), report=report, root=root)),
    ):
        yield


def is_class_path(text: str) -> bool:
    return re.fullmatch(r"[\w.]+:\w+", text) is not None


def imported(path: str) -> Any:
    """What `module:name` names. The working directory is searched too."""
    if not is_class_path(path):
        raise UsageError(f"{path!r} does not name a class or function as MODULE:NAME does.")
    module, name = path.split(":")
    sys.path.insert(0, os.getcwd())
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"{path} cannot be loaded: {error}.") from None


def agent_class(path: str) -> type[Agent]:
    from ..admin.declarations import kind_of
    from ..runtime.agent import Agent

    kind = kind_of(imported(path))
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise UsageError(f"{path} is not a subclass of Agent, nor a @recurgent.function.")
    return kind


def store_at(folder: str | os.PathLike[str] | None) -> Programs:
    from ..programs.store import Store as Programs
    from ..settings import Settings

    path = Settings.resolve({"store": folder or None}, needed=["store"]).store
    if folder and not (path and path.is_dir()):
        raise UsageError(f"There is no store at {path}.")
    return Programs.at(path)


def root_at(folder: str | None) -> MemoryRoot:
    from ..memory.codebase.root import Root as MemoryRoot

    return MemoryRoot.find(folder)
