"""Has the programs written that a module's declarations lack, from their examples."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ..errors import RecurgentError, UsageError
from ..notices import Progress
from ..programs import doctests
from ..programs.method_store import MethodStore
from ..programs.records import Example
from ..runtime.call import Call
from ..runtime.generation import examples
from ..runtime.internals import AgentInternals
from ..sandbox.shared.objects import copy_of
from ..sandbox.shared.wire import WireError
from ..settings import sources
from .catalog import Listing
from .checking import example_runs
from .checking.checks import Checker, described, waits
from .checking.example_runs import ExampleResults
from .checking.requirements import BUILD, Unmet
from .checking.subject import UNOBSERVED, Subject
from .declarations import Loaded, agents_for, other_agents_frozen

Status = Literal["written", "amended", "kept", "up to date", "waiting", "failed"]

_ADD_AN_EXAMPLE = (
    "there is nothing from which to write its program. Add an example to its docstring."
)


class Built(NamedTuple):
    """One line of `recurgent programs build`."""

    status: Status
    title: str
    requests: int
    detail: str = ""


def require_unfrozen() -> None:
    if sources.from_environment(skip={}).get("frozen"):
        raise UsageError(
            "RECURGENT_FROZEN forbids writing programs here. Unset it to build, or use "
            "`recurgent programs check`, which writes nothing."
        )


def build(loaded: Loaded, overrides: dict[str, Any]) -> Iterator[Built]:
    """Build each declared method that is no judge. A failure does not stop the others."""
    overrides = overrides | {"frozen": False, **UNOBSERVED}
    methods: list[Method] = []
    for kind in loaded.in_use:
        try:
            agents = agents_for(kind, loaded, overrides)
        except RecurgentError as error:
            yield Built("failed", kind.__name__, 0, described(error))
            continue
        names = [name for name, each in kind._declaration.methods.items() if not each.is_judge]
        methods += [Method(agent, name, loaded, overrides) for agent in agents for name in names]
    with Progress("methods", len(methods)) as progress:
        for done, method in enumerate(methods, 1):
            method.build()
            progress.update(done)
    if any(method.requests for method in methods):
        # One method's examples may have had another written, or have changed what another returns.
        for method in methods:
            method.build(may_ask=not (method.problem and method.requests))
    yield from (method.result() for method in methods)


class Method:
    """One declared method on its way through a build."""

    def __init__(
        self, internals: AgentInternals, name: str, loaded: Loaded, overrides: dict[str, Any]
    ) -> None:
        self._internals, self._name = internals, name
        self._loaded, self._overrides = loaded, overrides
        self.requests, self.problem = 0, ""
        self._before = self._snapshot()

    def build(self, may_ask: bool = True) -> None:
        account = self._internals.account
        spent = account.usage.model_calls
        try:
            if self._internals.settings.store is None:
                raise Unmet("store=False keeps no program. Name a store with --store.")
            results = self._if_in_order()
            if results is None:
                if not may_ask:
                    return
                with other_agents_frozen(self._loaded.instances, False):
                    self._make_calls()
                results = self._examine()
            for listing, result in results.items():
                listing.method_store.record_examples(listing.stored, result.calls)
            self.problem = ""
        except Exception as error:  # Annotations, examples and `__init__` are the user's code.
            self.problem = described(error).replace(f" {BUILD}", "")
        finally:
            self.requests += account.usage.model_calls - spent

    def result(self) -> Built:
        label, (programs, files) = self._internals.label, self._snapshot()
        title, (old_programs, old_files) = f"{label}.{self._name}", self._before
        store = self._internals.settings.store
        if store and any(
            each.folder is not self._internals.store.folder for each in self._stores()
        ):
            problem = f"{store} cannot be written, so nothing was saved."
            return Built("failed", title, self.requests, problem)
        if self.problem and any(each.waiting() for each in self._stores()):
            return Built("waiting", title, self.requests, waits(self._internals, self._name))
        if self.problem:
            is_outdated = (
                old_programs and self.requests and not Subject(self._internals).programs(self._name)
            )
            kind = type(self._internals.agent)
            target = kind._declaration.function or f"{kind.__name__} {self._name}"
            command = f"recurgent programs approve {kind.__module__}:{target}"
            way_out = f"\nIf the stored program is still right, run `{command}`."
            return Built("failed", title, self.requests, self.problem + way_out * bool(is_outdated))
        if programs != old_programs:
            return Built("amended" if old_programs else "written", title, self.requests)
        return Built("up to date" if files == old_files else "kept", title, self.requests)

    def _stores(self) -> list[MethodStore]:
        with contextlib.suppress(Exception):  # `build` meets the same error, and reports it.
            return Subject(self._internals).method_stores(self._name)
        return []

    def _snapshot(self) -> tuple[set[str], list[dict[str, str]]]:
        stores = self._stores()
        programs = {stored.program.id for each in stores for stored in each.programs()}
        return programs, [each.contents.files for each in stores]

    def _examine(self) -> dict[Listing, ExampleResults]:
        subject = Subject(self._internals)
        checker = Checker(self._loaded, self._overrides)
        return checker.examine(subject, self._name, subject.method_stores(self._name))

    def _if_in_order(self) -> dict[Listing, ExampleResults] | None:
        """The results of the method's programs, unless a model is needed to get them right."""
        try:
            results = self._examine()
        except Unmet:
            for method_store in self._stores():
                method_store.forget_passes()  # What its program calls may have changed.
            return None
        for listing, result in results.items():
            if listing.stored.entry.current.confirmed is None:
                return None  # A program of format 1 is confirmed by its first ordinary call.
            if result.lacks_program or (result.skipped and not listing.stored.is_verified):
                return None
        return results

    def _make_calls(self) -> None:
        """Make the examples' calls as a user would, which has programs written and repaired."""
        internals, declared = self._internals, self._internals.declaration.methods[self._name]
        if failure := example_runs.in_ordinary_calls(internals, declared):
            raise Unmet(failure)
        taught = [it for each in self._stores() for it in examples.taught(internals, each)[0]]
        for example in taught:
            self._call(example.whole())
        is_called = (
            taught or doctests.parse(declared) or any(map(self._call, self._recorded_calls()))
        )
        if not (is_called or Subject(internals).programs(self._name)):
            raise Unmet(_ADD_AN_EXAMPLE)

    def _recorded_calls(self) -> Iterator[Example]:
        for each in self._stores():
            for slot in sorted({1, *(entry.slot for entry in each.record.programs)}):
                yield from each.calls.stored(slot)

    def _call(self, example: Example) -> bool:
        """Make an example's call on a fresh agent. False if the declaration no longer takes it."""
        internals, unpack = self._internals, self._internals.codec.unpack_outside_call
        contract = internals.contract(self._name)
        fresh = internals.clone(copy_of(internals.state, {}))
        try:
            args = tuple(unpack(example.args))
            kwargs = {name: unpack(tree) for name, tree in example.kwargs.items()}
            contract.bind(args, kwargs)
            for key, found in example.state.items():
                fresh.state.pop(key, None)
                if found:
                    fresh.state[key] = internals.declaration.admit(key, unpack(found[0]))
        except (UsageError, ValueError, WireError):
            return False
        Call(fresh).run(lambda _: fresh.agent._perform(self._name, args, kwargs))
        return True
