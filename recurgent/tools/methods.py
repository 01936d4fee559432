"""A typed agent's methods as tools."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, PydanticUserError, create_model

from ..errors import UsageError
from ..notices import notice
from ..runtime import dispatch
from ..runtime.agent import Agent
from ..signatures.validation import jsonable
from .registry import Tool, entry_of


def tools_of(agent: Agent) -> list[Tool[..., Any]]:
    """A tool for each declared method and each public one with a body. They share one state."""
    declaration, tools = agent._declaration, []
    for name in (*declaration.methods, *declaration.on_host):
        try:
            tool = _as_tool(agent, name)
            entry_of(tool)
        except (PydanticUserError, UsageError, NameError) as error:
            notice(f"`{name}` is not served: {str(error).partition('. ')[0]}")
        else:
            tools.append(tool)
    if not tools:
        raise UsageError(f"{declaration.name} has no method to serve. Declare one, with types.")
    return tools


def _as_tool(agent: Agent, name: str) -> Tool[..., Any]:
    method = getattr(agent, name)
    signature = inspect.signature(method, eval_str=True)
    perform: Callable[..., Any] = method
    if name in agent._declaration.methods:
        perform = functools.partial(_invoke, agent, name)
    returns = signature.return_annotation
    typed = returns not in (signature.empty, Any)
    result = create_model("Result", value=(returns if typed else Any, ...))

    def run(**arguments: Any) -> BaseModel:
        bound = signature.bind_partial()
        bound.arguments.update(arguments)
        value = perform(*bound.args, **bound.kwargs)
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
        return result.model_construct(value=value if typed else jsonable(value))

    parameters = [_by_keyword(parameter) for parameter in signature.parameters.values()]
    run.__signature__ = inspect.Signature(parameters, return_annotation=result)  # type: ignore[attr-defined]
    run.__doc__ = method.__doc__
    return Tool(run, name, open_world=True)


def _invoke(agent: Agent, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call past the method's wrapper, which may be `async`, or `tolerant` of errors."""
    return dispatch.invoke(agent._internals, name, args, kwargs)


def _by_keyword(parameter: inspect.Parameter) -> inspect.Parameter:
    """`*args` becomes an array, and `**kwargs` an object."""
    each: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    named = parameter.replace(kind=parameter.KEYWORD_ONLY)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return named.replace(annotation=list[each], default=[])
    if parameter.kind is parameter.VAR_KEYWORD:
        return named.replace(annotation=dict[str, each], default={})
    return named
