"""`recurgent demo`, `call` and `repl`."""

from __future__ import annotations

import code
import contextlib
import inspect
import itertools
import json
import sys
import time
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import RecurgentError, UsageError
from ..notices import describe, show
from ..signatures.words import value_of
from . import options

if TYPE_CHECKING:
    from ..runtime.agent import Agent

_ROLE_HELP = "A role such as `calculator`, or a typed agent as MODULE:CLASS."


@options.with_settings("model", "verbose")
def demo(*, settings: options.Chosen) -> None:
    """Run the calculator, which a model writes the first time."""
    from ..runtime.functions.operations import usage

    started = time.monotonic()
    calc = agent_for("calculator", settings)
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

    A word is a number only if it reads back the same: 1.10 and 007 stay text. Parentheses force
    a number, as in '(1.10)'. The result is printed as it is if it is text, and otherwise as JSON.
    """
    from ..runtime import dispatch
    from ..signatures.validation import jsonable

    for arg in args or ():
        if arg.startswith("--"):
            raise UsageError(f"There is no option {arg}. To pass it as text, write '\"{arg}\"'.")
    stray, entries = _split(state or [])
    if stray:
        raise UsageError(f"--state takes NAME=VALUE, not {stray[0]!r}.")
    agent = agent_for(role, settings)
    kinds = agent._declaration.field_types
    agent.remember(**{name: value_of(word, kinds.get(name)) for name, word in entries.items()})
    positional, keywords = _arguments(args or [], _signature(agent, method))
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

    agent = agent_for(role or "assistant", settings)
    names = {"agent": agent, "Agent": recurgent.Agent, "recurgent": recurgent}
    with contextlib.suppress(ImportError):
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind("tab: complete")
    banner = f"`agent` is {agent!r}. Call any method on it. exit() leaves."
    _Console(names).interact(banner, exitmsg="")


class _Console(code.InteractiveConsole):
    """A Python prompt that shows Recurgent's errors without a traceback."""

    def showtraceback(self) -> None:
        error = sys.exception()
        if isinstance(error, RecurgentError):
            self.write(f"{describe(error)}\n")
        else:
            super().showtraceback()


def agent_for(role: str, settings: dict[str, Any]) -> Agent:
    from ..runtime.agent import Agent

    if options.is_class_path(role):
        return options.agent_class(role)(**settings)
    return Agent.for_(role, **settings)


def _arguments(words: list[str], signature: Signature | None) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments, each read as its parameter's annotation asks."""
    positional, keywords = _split(words)
    parameters = signature.parameters.values() if signature else ()
    by_name = {each.name: each.annotation for each in parameters}
    by_kind = {each.kind: each.annotation for each in parameters}
    in_order = itertools.chain(
        (each.annotation for each in parameters if each.kind < Parameter.VAR_POSITIONAL),
        itertools.repeat(by_kind.get(Parameter.VAR_POSITIONAL)),
    )
    return [*map(value_of, positional, in_order)], {
        name: value_of(word, by_name.get(name, by_kind.get(Parameter.VAR_KEYWORD)))
        for name, word in keywords.items()
    }


def _signature(agent: Agent, method: str) -> Signature | None:
    if declared := agent._declaration.methods.get(method):
        return declared.signature
    if method in agent._declaration.on_host:
        with contextlib.suppress(NameError, TypeError, ValueError):
            return inspect.signature(getattr(agent, method), eval_str=True)
    return None


def _split(words: list[str]) -> tuple[list[str], dict[str, str]]:
    positional, keywords = [], {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name.isidentifier():
            keywords[name] = value
        else:
            positional.append(word)
    return positional, keywords
