"""Runs the programs that the host sends, one after another."""

from __future__ import annotations

import _thread
import abc
import ast
import builtins
import contextvars
import functools
import operator
import sys
import threading
import time
import types
from collections.abc import Callable
from typing import Any, NoReturn

from ...errors import RecurgentError, Refused
from ..shared.channel import Channel, ChannelClosed, FrameTooLarge
from ..shared.messages import CallsNotKept, Job, Report, Source
from ..shared.objects import ATOMS, all_contents, differing, survey
from ..shared.sizes import BATCH_BYTES, size_of
from ..shared.wire import WireError
from . import partial_uses
from . import recent_calls as earlier_calls
from .chance import Generators
from .codec import WorkerCodec
from .compiling import METHOD_PREFIX, Compiled, compile_program
from .failures import EXCEPTION_EVENT, describe
from .link import Link
from .output import Output
from .proxies import AgentProxy, Method, in_part

BATCH_SECONDS = 0.2
_SPARE_BYTES = 4 * 2**20


class Stopped(BaseException):
    """Raised in an inline worker's thread to end it. `except Exception` does not catch it."""


class _Plain:
    """An object whose `__dict__` can be replaced, which a real module's cannot."""


class ProgramRunner:
    """A worker's main loop: it takes a job, runs the program, and sends a report."""

    def __init__(self, isolated: bool = True) -> None:
        self.link = Link(isolated)
        #: What this run was refused, such as a file. Catching the exception does not undo it.
        self.denial: Exception | None = None
        #: Told of each run, with the host's working folder if that has changed.
        self.before_run: Callable[[str | None], None] = lambda folder: None
        #: Told before each item of a batch. True means that the program must be loaded anew.
        self.before_item: Callable[[], bool] = lambda: False
        self.after_run: Callable[[], None] = lambda: None
        #: Each may change a program's syntax tree before it is compiled.
        self.adaptations: list[Callable[[ast.Module], None]] = []
        #: May give a clearer error for one that has ended a run.
        self.explain: Callable[[BaseException], BaseException] = lambda error: error
        #: Asked after each run. True means that this worker must serve no other.
        self.is_spent: Callable[[], bool] = lambda: isolated and threading.active_count() > 1
        self.output = Output()
        self._isolated = isolated
        # A program that runs out of memory may still hold all of it, and the report needs some.
        self._spare_memory = bytes(_SPARE_BYTES)
        self._codec = WorkerCodec(self.link)
        self._generators = Generators(isolated)
        #: The results of this run that are not atoms, by their index.
        self._compound: dict[int, Any] = {}
        self._programs: dict[str, Compiled] = {}
        #: For repeats, the methods of the programs that need not be loaded anew.
        self._lasting: dict[str, Callable[..., Any]] = {}
        # dataclasses and typing find a class's globals through the name of its module.
        self._module: Any = _Plain()
        self._module_name = "recurgent_program" + ("" if isolated else f"_{id(self)}")
        self._namespace = self._shared_names()

    def serve(self, channel: Channel) -> None:
        self.link.channel, self.link.main_thread = channel, threading.get_ident()
        sys.modules[self._module_name] = self._module
        try:
            while True:
                # Each run has a fresh context, so that its decimal precision ends with it.
                message, run = channel.receive(), contextvars.Context().run
                if len(message) == 1:
                    channel.send(run(self._repeat, *message[0]))
                    continue
                report = run(self._run, *message)
                try:
                    channel.send(report)
                except (FrameTooLarge, MemoryError) as error:
                    channel.send(Report([], describe(error)))
                self._codec.clear()  # This is done now, while the host is busy with the report.
        except (ChannelClosed, Stopped):
            channel.close()
        finally:
            del sys.modules[self._module_name]

    def _repeat(self, program_id: str, args: Any, kwargs: Any, state: dict[str, Any]) -> list[Any]:
        """Answer a repeat. Its program only names entries, so `self` can be a plain object."""
        self.denial, agent = None, _Plain()
        self.before_run(None)
        agent.__dict__ = state
        given = [*args, *kwargs.values()] if kwargs else args
        held = None if ATOMS.issuperset(map(type, given)) else all_contents(given)
        try:
            method = self._lasting.get(program_id) or self._load_for_repeat(program_id, state)
            result = method(agent, *args, **kwargs)
            if type(result) in ATOMS:
                answer = [self._codec.pack(result), state]
            else:
                answer = self._compound_answer(result, given, state)
        except BaseException:
            answer = []
        has_changed = held and differing(all_contents(given), held)
        if self.denial or self.output.parts or has_changed or _thread._count():
            self.output.take()
            return []
        return answer if ATOMS.issuperset(map(type, state.values())) else []

    def _load_for_repeat(self, program_id: str, state: dict[str, Any]) -> Callable[..., Any]:
        """The program as a function that takes `self` first."""
        program = self._programs[program_id]
        namespace = self._module.__dict__ = self._namespace | {"context": state}

        def run_script(agent: Any, /, *args: Any, **kwargs: Any) -> Any:
            namespace.update(self=agent, args=[*args], kwargs=kwargs, result=None)
            exec(program.code, namespace)
            return namespace.get("result")

        if (entry := program.entry) is None:
            return run_script
        exec(program.code, namespace)
        if entry not in program.methods:
            return lambda _, /, *args, **kwargs: namespace[entry](*args, **kwargs)
        method: Callable[..., Any] = namespace[METHOD_PREFIX + entry]
        if program.is_one_method:
            self._lasting[program_id] = method
        return method

    def _compound_answer(self, result: Any, given: Any, state: dict[str, Any]) -> list[Any]:
        found = survey([result, *given])
        try:
            is_own = found.is_plain and not found.has_converted
            return [self._codec.pack(result), state] if is_own else []
        finally:
            self._codec.clear()

    def _run(self, program_id: str, source: Any, folder: str | None, job: Any) -> Report:
        self.denial, self.link.reached_out = None, False
        results: list[Any] = []
        changes, failure = [], None
        try:
            try:
                if source:
                    self._programs[program_id] = compile_program(Source(*source), self.adaptations)
                self.before_run(folder)
                program = self._programs[program_id]
                if program.traces.seeds or (program.traces.uses_packages and self._isolated):
                    with self._generators.restored():
                        self._perform(program, Job(*job), results)
                else:
                    self._perform(program, Job(*job), results)
            finally:
                compound, self._compound = self._compound, {}
                changes = self._codec.changes(compound, if_numbered=True)
        except BaseException as error:
            if isinstance(error, MemoryError):
                self._spare_memory = b""
            sys.audit(EXCEPTION_EVENT)
            failure = describe(self.explain(error))
        self.after_run()
        if self.denial:
            failure = describe(self.denial)
        output = self.output.take() if self.output.parts else ""
        return Report(results, failure, changes, output, not self._spare_memory or self.is_spent())

    def _perform(self, program: Compiled, job: Job, results: list[Any]) -> None:
        codec, self._tools = self._codec, job.tools
        for kind in job.types:
            codec.classes.unpack(kind)
        self._self = codec.unpack_agent(job.agent)
        for key, found in job.state.items():
            self._self._state.load(key, found)
        # The program loads first, because the arguments may be instances of its own classes.
        method = self._load(program)
        values = self._unpack_arguments(job)
        count, kwargs = len(job.args), job.kwargs
        if kwargs:
            kwargs = dict(zip(kwargs, values[count:], strict=False))
        if job.items is None:
            results.append(self._pack_result(method(*values[:count], **kwargs), 0))
            return
        rest = values[1:count]

        def run_item(item: Any) -> Any:
            if program.traces.seeds and results:
                self._generators.reseed()
            was_reset = results and program.uses_libraries and self.before_item()
            is_loaded_anew = was_reset or program.has_variables or program.traces.seeds
            return (self._load(program) if is_loaded_anew else method)(item, *rest, **kwargs)

        is_simple = not (rest or kwargs or program.has_variables or program.traces.seeds)
        is_simple = is_simple and not program.uses_libraries
        items = values[count + len(kwargs) :]
        run = method if is_simple else run_item
        self._perform_batch(functools.partial(_tried, run) if job.goes_on else run, items, results)
        if self._compound and not job.numbered:
            self._skip_returned_changes(items[: len(results)])

    def _skip_returned_changes(self, items: list[Any]) -> None:
        """Where each call returned its own item, the host would only undo the changes to them."""
        codec, returned = self._codec, self._compound.values()
        if len(returned) != len(items) or not all(map(operator.is_, returned, items)):
            return
        if not self.link.reached_out and codec.is_state_unchanged() and codec.table.changed():
            self._compound = {}
            codec.forget_objects()

    def _unpack_arguments(self, job: Job) -> list[Any]:
        """The positional arguments, then the keyword arguments, then the items."""
        codec, values = self._codec, job.args
        if job.kwargs or job.items:
            values = [*values, *job.kwargs.values(), *(job.items or ())]
        if job.numbered:
            return [*map(codec.table.unpack, job.numbered)]
        if not ATOMS.issuperset(map(type, values)):
            values = codec.unpack(values)
            codec.table.add_all(survey(values).objects.values(), 0)
        return values

    def _perform_batch(self, method: Callable[[Any], Any], items: Any, results: list[Any]) -> None:
        """Stop after an item that reached the host, so that all before it can safely run again."""
        link, clock, pack = self.link, time.monotonic, self._pack_result
        stop, room = clock() + BATCH_SECONDS, BATCH_BYTES
        for index, item in enumerate(items):
            result = pack(method(item), index)
            if self.denial:
                return
            results.append(result)
            if not index % 16:  # Measuring each result alone would cost more than packing it.
                room -= size_of(results[-16:])
            if link.reached_out or room < 0 or clock() > stop:
                return

    def _pack_result(self, result: Any, index: int) -> Any:
        result = _awaited(result)
        try:
            tree = self._codec.pack(result)
        except WireError as error:
            raise WireError(f"the result cannot be returned: {error}") from None
        if tree is not result and not self.denial:
            self._compound[index] = result
        return tree

    def _load(self, program: Compiled) -> Callable[..., Any]:
        """The program as a callable. Its module runs anew, so no call sees another's globals."""
        agent = self._self
        namespace = self._codec.classes.known | self._namespace
        namespace["context"] = agent._state
        for name in self._tools:
            namespace[name] = functools.partial(self._call_tool, name)

        def method_of_self(name: str) -> Any:
            if METHOD_PREFIX + name in namespace:
                return types.MethodType(namespace[METHOD_PREFIX + name], agent)
            called = name in program.called_on_self
            kind = "method" if called else self.link.request("member", name)
            if kind is None:
                raise AttributeError(f"the state has no {name!r}")
            return Method(agent, name) if kind == "method" else Method(agent, name)()

        def run_script(*args: Any, **kwargs: Any) -> Any:
            own = dict(namespace, self=agent, args=list(args), kwargs=kwargs, result=None)
            self._codec.classes.defined = self._module.__dict__ = own
            exec(program.code, own)
            return own.get("result")

        object.__setattr__(agent, "_method_of_self", method_of_self)
        if program.entry is None:
            return run_script
        self._codec.classes.defined = self._module.__dict__ = namespace
        exec(program.code, namespace)
        for name in program.methods:
            if name not in vars(builtins):
                namespace.setdefault(name, namespace[METHOD_PREFIX + name])
        is_method = program.entry in program.methods
        entry: Callable[..., Any] = (
            method_of_self(program.entry) if is_method else namespace[program.entry]
        )
        return entry

    def _call_tool(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._codec.call("tool", (name,), args, kwargs)

    def _shared_names(self) -> dict[str, Any]:
        def delegate(_kind: type, /, role: str, **settings: Any) -> Any:
            return self._self.delegate(role, **settings)

        def ask(prompt: str, returns: Any = str, tools: bool = False) -> Any:
            question = str(prompt), self._codec.pack(returns), bool(tools)
            return self._codec.unpack(self.link.reach_out("ask", *question))

        def recent_calls() -> Any:
            entries, earlier = self.link.reach_out("recent_calls")
            return earlier_calls.unpacked(entries, earlier, self._codec.unpack, stop)

        def stop(reason: str) -> NoReturn:
            self.denial = self.denial or CallsNotKept(reason)
            raise self.denial

        def import_module(name: str, *rest: Any, **options: Any) -> Any:
            if name == "random":
                return self._generators.random_module()
            return library if name == "recurgent" else __import__(name, *rest, **options)

        # `Agent` is a class here too, so that it works in annotations and `isinstance`.
        agent = abc.ABCMeta("Agent", (), {"__new__": delegate, "for_": classmethod(delegate)})
        agent.register(AgentProxy)
        names = {
            "Agent": agent,
            "Budget": dict,
            "Refused": Refused,
            "RecurgentError": RecurgentError,
            "ask": ask,
            "recent_calls": recent_calls,
        }
        library = types.SimpleNamespace(**names)
        overrides: dict[str, Any] = {"__import__": import_module, "input": _no_input}
        overrides[partial_uses.IN_PART] = in_part
        if not self._isolated:
            overrides["print"] = self._print
        return {**names, "__name__": self._module_name, "__builtins__": vars(builtins) | overrides}

    def _print(self, *values: Any, file: Any = None, **options: Any) -> None:
        """Inline, the standard streams are the host's and cannot be replaced."""
        is_standard = file in (None, sys.stdout, sys.stderr)
        print(*values, file=self.output if is_standard else file, **options)


def _tried(method: Callable[[Any], Any], item: Any) -> list[Any]:
    try:
        return [_awaited(method(item))]
    except Exception:
        return []


def _awaited(result: Any) -> Any:
    if type(result) is not types.CoroutineType:
        return result
    import asyncio

    return asyncio.run(result)


def _no_input(_prompt: object = "") -> str:
    raise EOFError("input() is not available: nobody is there to type")
