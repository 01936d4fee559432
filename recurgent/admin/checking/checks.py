"""Says whether each method can run in production. It asks no model, and writes no store."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ...errors import RecurgentError
from ...programs.method_store import MethodStore, StoredProgram
from ...programs.store import Store
from ...runtime import approval
from ...runtime.agent import Agent
from ...runtime.generation import examples
from ...runtime.internals import AgentInternals
from ...runtime.llm import models
from ..catalog import Listing
from ..declarations import Loaded, agents_for, other_agents_frozen
from . import example_runs, requirements
from .callees import Callees
from .example_runs import ExampleResults
from .requirements import BUILD, Unmet
from .subject import Subject

_NOT_FOR_JUDGES = "asks=False does not help here, since a judge has no program."


@dataclass(frozen=True)
class Verdict:
    """One line of `recurgent programs check`."""

    status: Literal["ok", "FAIL", "note"]
    title: str
    detail: str
    #: Whether something could not be tried.
    is_partial: bool = False
    lacks_examples: bool = False


class Checker:
    """Examines methods. Each program is looked at once, however many others call it."""

    def __init__(
        self, loaded: Loaded | None = None, overrides: dict[str, Any] | None = None
    ) -> None:
        self._instances = loaded.instances if loaded else []
        self._callees = Callees(loaded, overrides or {})
        self._results: dict[tuple[Subject, StoredProgram], ExampleResults | str] = {}

    def verdicts(
        self, subject: Subject, method: str, stores: list[MethodStore] | None = None
    ) -> Iterator[Verdict]:
        """One verdict on a method, or on some of its `stores`, and then any notes."""
        title = f"{subject.label}.{method}"
        try:
            stores = subject.method_stores(method) if stores is None else stores
            yield self._verdict(subject, method, stores)
        except Exception as error:  # Annotations, examples and `__init__` are the user's code.
            yield Verdict("FAIL", title, described(error))
        for method_store in stores or ():
            with contextlib.suppress(RecurgentError):
                for message in examples.taught(subject.internals, method_store)[1]:
                    yield Verdict("note", title, message)
            if method_store.waiting():
                yield Verdict("note", title, waits(subject.internals, method))

    def examine(
        self, subject: Subject, method: str, stores: list[MethodStore]
    ) -> dict[Listing, ExampleResults]:
        """The results of the method's programs. Raises Unmet if production could not run it."""
        for method_store in stores:
            method_store.require_whole()
        found = [each for each in subject.programs(method) if each.method_store in stores]
        if not found:
            raise Unmet(_why_no_program(subject, stores))
        results = {each: self._with_callees(subject, each) for each in found}
        is_declared = any("header" in each.method_store.record.contract for each in found)
        general = [each for each in found if not (is_declared and each.stored.only_for)]
        if not general:
            raise Unmet(
                "its program ignores or quotes an input, so it serves only the value that it has "
                f"seen. Add an example with another value. {BUILD}"
            )
        if all(lacking := [requirements.missing_state(subject, each) for each in general]):
            raise Unmet(
                f"it needs `{lacking[0][0]}` in the state, which nothing declares or writes. "
                f"Declare it in {subject.label}, or mend {general[0].path}."
            )
        return results

    def _verdict(self, subject: Subject, method: str, stores: list[MethodStore]) -> Verdict:
        title = f"{subject.label}.{method}"
        if method in subject.judges:
            if subject.settings.frozen is True:
                raise Unmet(f"{models.frozen_error('a judge', is_program=False)} {_NOT_FOR_JUDGES}")
            if subject.is_whole:
                subject.internals.contract(method).text  # noqa: B018 (its annotations must resolve)
            return Verdict("ok", title, "a judge, which the model answers", is_partial=True)
        results = self.examine(subject, method, stores)
        passed, skipped = (
            max(getattr(each, name) for each in results.values()) for name in ("passed", "skipped")
        )
        left_out = [f"{skipped} skipped, which would need the model"] if skipped else []
        left_out += dict.fromkeys(filter(None, map(subject.left_out, results)))
        lacks_examples = not (passed or skipped or any(map(subject.has_examples, results)))
        details = [
            "no example" if lacks_examples else f"{passed} example{'s' * (passed != 1)}",
            *left_out,
        ]
        if all(each.stored.only_for for each in results):
            details.append(
                "it ignores or quotes an input, so it serves only the value that it has seen"
            )
        return Verdict("ok", title, "; ".join(details), bool(left_out), lacks_examples)

    def _with_callees(self, subject: Subject, listing: Listing) -> ExampleResults:
        """Examine every program that this one may reach, and then run the examples of each."""
        reached = {(subject, listing.stored): (subject, listing, "")}
        waiting = [*reached.values()]
        for agent, each, way in waiting:
            with _prefixed(way):
                if (agent, each.stored) not in self._results:
                    requirements.require_own(agent, each)
                for callee, program in self._callees.of(agent, each):
                    if (callee, program.stored) not in reached:
                        step = callee, program, f"{way}it calls {callee.label}.{program.method}: "
                        waiting.append(reached.setdefault((callee, program.stored), step))
        # An example cannot run without the class if any program on its way needs the class.
        obstacle = next(filter(None, (agent.obstacle(each) for agent, each, _ in waiting)), None)
        if obstacle:
            subject.skipped[listing.stored] = obstacle
        results = ExampleResults()
        for agent, each, way in reversed(waiting):
            with _prefixed(way):
                results = self._examples(agent, each, bool(obstacle))
        return results

    def _examples(self, subject: Subject, listing: Listing, has_obstacle: bool) -> ExampleResults:
        key = subject, listing.stored
        if has_obstacle:
            return ExampleResults()
        if key not in self._results:
            try:
                with other_agents_frozen(self._instances, "code"):
                    self._results[key] = example_runs.run(
                        subject, listing, subject.recorded(listing)
                    )
            except (Unmet, RecurgentError) as error:
                self._results[key] = described(error)
        if isinstance(result := self._results[key], str):
            raise Unmet(result)
        return result


def check_modules(modules: Iterable[Loaded], overrides: dict[str, Any]) -> Iterator[Verdict]:
    """Check the agents of these modules, and look for damage in their stores."""
    stores: dict[Store, None] = {}
    for loaded in modules:
        for kind in loaded.in_use:
            yield from check_class(kind, loaded, overrides, stores=stores)
    for store in stores:
        yield from damage(store)


def check_class(
    kind: type[Agent],
    loaded: Loaded,
    overrides: dict[str, Any],
    method: str | None = None,
    stores: dict[Store, None] | None = None,
) -> Iterator[Verdict]:
    """Check a class, or one method, under the settings of each of its agents."""
    checker = Checker(loaded, overrides)
    try:
        with models.withheld():
            subjects = [*map(Subject, agents_for(kind, loaded, overrides))]
        methods = {each: [method] if method else each.methods for each in subjects}
    except RecurgentError as error:
        yield Verdict("FAIL", kind.__name__, described(error))
        return
    for subject in subjects:
        if stores is not None:
            stores[subject.internals.store] = None
        for name in methods[subject]:
            if name in kind._declaration.methods or subject.programs(name):
                yield from checker.verdicts(subject, name)
        for caller, name in () if method else subject.undeclared_calls():
            if subject.settings.frozen and not subject.programs(name):
                detail = f"it calls `{name}`, which has no program. Declare it. {BUILD}"
                yield Verdict("FAIL", f"{subject.label}.{caller}", detail)


def damage(store: Store) -> Iterator[Verdict]:
    """A failure for each file of a store that cannot be read."""
    faults = [fault for each in store.method_stores() for fault in each.contents.faults]
    for fault in dict.fromkeys([*store.damaged, *faults]):
        yield Verdict("FAIL", "", fault)


def waits(internals: AgentInternals, method: str) -> str:
    return f"a change waits for approval. {approval.how_to_approve(internals, method)}"


def described(error: Exception) -> str:
    is_ours = isinstance(error, Unmet | RecurgentError)
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


def _why_no_program(subject: Subject, stores: list[MethodStore]) -> str:
    folder = subject.settings.store
    if any(each.programs() for each in stores):
        return f"its program was written for an earlier declaration. {BUILD}"
    if folder is None:
        return "no program is stored, because of store=False."
    if not folder.is_dir():
        return f"there is no store at {folder}. Commit the store, or name it with --store. {BUILD}"
    return f"no program is stored for this declaration. {BUILD}"


@contextlib.contextmanager
def _prefixed(way: str) -> Iterator[None]:
    """Say through which calls a failure is reached."""
    try:
        yield
    except (Unmet, RecurgentError) as error:
        raise Unmet(f"{way}{error}") from None
