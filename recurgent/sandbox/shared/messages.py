"""What the host and a worker say to each other.

The host sends a `Job`. The worker may then send any number of `Request`s, each of which the host
answers, and ends with a `Report`. They cross as plain sequences, so any channel can carry them.

A repeat needs no host. It is sent as `[(program's id, args, kwargs, state)]`, all plain data, and
is answered with `[result, state]`, or with `[]` if it must be run as a `Job` after all.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, Literal, NamedTuple

from .channel import ChannelClosed
from .wire import Tree

#: What a program can ask for. `Host.handlers` has the function that answers each.
Operation = Literal[
    "get",
    "part",
    "keys",
    "sync",
    "member",
    "spelling",
    "call",
    "delegate",
    "ask",
    "tool",
    "recent_calls",
    "effect",
    "resolve",
    "http",
]


class CallsNotKept(Exception):
    """A program needed a part of `recent_calls()` that has been cut. No other program has it."""


class Source(NamedTuple):
    """A program's code. A worker is sent it once, and afterwards only its `id`."""

    id: str
    code: str
    #: The function to call, or None for a script.
    entry: str | None
    called_on_self: tuple[str, ...]


class Job(NamedTuple):
    """The inputs of one run of a program."""

    #: The number and the label of the agent that is `self`.
    agent: tuple[int, str]
    args: list[Tree]
    kwargs: dict[str, Tree]
    #: Entries sent ahead, each as `[value]`, or as `[]` if the state lacks it.
    state: Mapping[str, list[Tree]]
    #: The host tools and the caller's classes that the program names.
    tools: Sequence[str] = ()
    types: Sequence[Tree] = ()
    #: For a batch: each item in turn takes the place of the first argument.
    items: list[Tree] | None = None
    #: If an object occurs twice in the arguments: each of them and each item, packed by number.
    numbered: list[Tree] | None = None
    #: Whether a batch goes on after an item has failed. Each result is then `[value]` or `[]`.
    goes_on: bool = False


class Request(NamedTuple):
    """A running program's question to the host."""

    number: int
    #: Whether other threads of the program may have questions of their own. For a tool, it is
    #: true only if a thread other than the main one makes the request.
    is_parallel: bool
    operation: Operation
    parameters: Sequence[Any]


class Failure(NamedTuple):
    """The exception that ended a run."""

    exception: str
    message: str
    #: The last line of the program in its traceback.
    line: int | None = None
    #: Set if it was a RecurgentError.
    error_type: str | None = None
    errno: int | None = None
    #: Whether a file or the network was the cause, so that any other program would fail too.
    from_outside: bool = False
    #: The number of the request, if the exception was the host's answer to one.
    host_request: int | None = None
    #: The exception's classes, nearest first, each as `module:name`.
    classes: Sequence[str] = ()
    #: The start of each variable that the program had.
    variables: dict[str, Tree] | None = None

    @property
    def is_out_of_memory(self) -> bool:
        return "builtins:MemoryError" in self.classes


class Report(NamedTuple):
    """How a run ended. A batch may stop early, with fewer results than items."""

    results: list[Tree]
    failure: Failure | None = None
    #: Nothing, or three lists: the changes to objects, as an `ObjectTable` applies them; those to
    #: the state, as `[agent, {key: value}, [deleted key]]`; and the results that hold numbered
    #: objects, as `[index, value]`.
    changes: Sequence[Any] = ()
    output: str = ""
    #: Whether the worker must serve no other run, as it has threads left or ran out of memory.
    is_spent: bool = False


def from_worker(message: Any) -> Report | Request:
    """Raises ChannelClosed if the message has neither shape, since a worker is not trusted."""
    shape = tuple(map(type, message)) if type(message) is list else ()
    if shape == (list, NoneType, list, str, bool):
        return Report._make(message)
    if shape == (list, list, list, str, bool):
        return Report(message[0], _failure(message[1]), *message[2:])
    if shape == (int, bool, str, list):
        return Request._make(message)
    raise ChannelClosed


def _failure(fields: list[Any]) -> Failure:
    match fields:
        case [
            str(),
            str(),
            int() | None,
            str() | None,
            int() | None,
            bool(),
            int() | None,
            [*names],
            dict() | None,
        ]:
            if all(type(name) is str for name in names):
                return Failure(*fields)
    raise ChannelClosed
