"""`recurgent demo`, `call` and `repl`."""

from __future__ import annotations

import ast
import code
import contextlib
import itertools
import json
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

import typer

from ..errors import RecurgentError, UsageError
from ..notices import describe, show
from . import options

if TYPE_CHECKING:
    from ..runtime.agent import Agent

_ROLE_HELP = "A role such as `calculator`, or a typed agent as MODULE:CLASS."


@options.with_settings("model", "verbose")
def demo(*, settings: options.Chosen) -> None:
    """Run the calculator, which a model writes the first time."""
    from ..runtime.functions import usage

    started = time.monotonic()
    calc = _agent("calculator", settings)
    print('>>> calc = Agent.for_("calculator")\n>>> calc.memory = 5\n>>> calc.add(3)', flush=True)
    calc.memory = 5
    calc.add(3)
    print(f">>> calc.memory\n{calc.memory!r}\n>>> calc.sqrt(144)", flush=True)
    print(repr(calc.sqrt(144)))
    requests, seconds = usage(calc).model_calls, time.monotonic() - started
    print(
        f"\n{requests} model requests, {seconds:.1f} s. See `recurgent programs show calculator`."
    )


@options.with_settings()
def call(
    role: Annotated[str, typer.Argument(help=_ROLE_HELP)],
    method: str,
    args: Annotated[
        list[str] | None,
        typer.Argument(help="JSON or Python literals, or else text. NAME=VALUE is a keyword."),
    ] = None,
    state: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="State to start with.")
    ] = None,
    *,
    settings: options.Chosen,
) -> None:
    """Call one method of an agent.

    The result is printed as it is if it is text, and otherwise as JSON.
    """
    from ..runtime import dispatch
    from ..signatures.validation import jsonable

    for arg in args or ():
        if arg.startswith("--"):
            raise UsageError(f"There is no option {arg}. To pass it as text, write '\"{arg}\"'.")
    stray, entries = _split(state or [], _value)
    if stray:
        raise UsageError(f"--state takes NAME=VALUE, not {stray[0]!r}.")
    agent = _agent(role, settings).remember(**entries)
    positional, keywords = _arguments(args or [], agent._declaration.methods.get(method))
    if method in agent._declaration.on_host:
        result = getattr(agent, method)(*positional, **keywords)
    else:
        result = dispatch.invoke(agent._internals, method, tuple(positional), keywords)
    text = result if isinstance(result, str) else json.dumps(jsonable(result), ensure_ascii=False)
    show(text)


@options.with_settings()
def repl(
    role: Annotated[str | None, typer.Argument(help=_ROLE_HELP)] = None, *, settings: options.Chosen
) -> None:
    """Open a Python prompt with `agent`, `Agent` and `recurgent` at hand."""
    import recurgent

    agent = _agent(role or "assistant", settings)
    names = {"agent": agent, "Agent": recurgent.Agent, "recurgent": recurgent}
    with contextlib.suppress(ImportError):
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind("tab: complete")
    banner = f"`agent` is {agent!r}. Call any method on it. Ctrl-D leaves."
    _Console(names).interact(banner, exitmsg="")


class _Console(code.InteractiveConsole):
    """A Python prompt that shows Recurgent's errors without a traceback."""

    def showtraceback(self) -> None:
        error = sys.exception()
        if isinstance(error, RecurgentError):
            self.write(f"{describe(error)}\n")
        else:
            super().showtraceback()


def _agent(role: str, settings: dict[str, Any]) -> Agent:
    from ..runtime.agent import Agent

    if options.is_class_path(role):
        return options.agent_class(role)(**settings)
    return Agent.for_(role, **settings)


def _arguments(words: list[str], declared: Any) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments. Where `str` or `Decimal` is declared, 007 and 1.10 stay as typed."""
    positional, keywords = _split(words, str)
    parameters = declared.signature.parameters if declared else {}

    def read(name: str | None, word: str) -> Any:
        kind, value = getattr(parameters.get(name), "annotation", None), _value(word)
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType, Annotated) else (kind,)
        takes_text = int not in kinds and (str in kinds or Decimal in kinds)
        return word if takes_text and isinstance(value, int | float) else value

    names = itertools.chain(parameters, itertools.repeat(None))
    return [*map(read, names, positional)], {k: read(k, word) for k, word in keywords.items()}


def _split(words: list[str], read: Callable[[str], Any]) -> tuple[list[Any], dict[str, Any]]:
    positional, keywords = [], {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name.isidentifier():
            keywords[name] = read(value)
        else:
            positional.append(read(word))
    return positional, keywords


def _value(word: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(word, parse_constant=str)
    # Only a plain Python literal is evaluated: "1,234" and "1_000" stay text.
    if word.startswith(("[", "{", "(", "'")) or word in ("True", "False", "None"):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(word)
    return word
