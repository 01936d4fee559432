"""Runs a stored program's examples with no model, and writes nothing."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...errors import DeniedError, FrozenError, RecurgentError, UsageError
from ...programs import doctests
from ...programs.records import Example
from ...runtime.call import Call
from ...runtime.generation import examples
from ...runtime.internals import AgentInternals
from ...runtime.llm import models
from ...signatures.declaration import Declared
from ..catalog import Listing
from .requirements import Unmet
from .subject import Subject


@dataclass
class ExampleResults:
    """What came of one program's examples, none of which failed."""

    passed: int = 0
    #: How many would need a model, or follow from one that would.
    skipped: int = 0
    #: Whether one of those would need a program to be written.
    lacks_program: bool = False
    #: The calls that the docstring's examples made.
    calls: list[Example] = field(default_factory=list)


def run(subject: Subject, listing: Listing, recorded: list[Example]) -> ExampleResults:
    """Run the taught examples, the `recorded` ones and the docstring's. Raises Unmet."""
    return _Run(subject, listing).all(recorded)


def first_failure(subject: Subject, listings: list[Listing]) -> str | None:
    """An example that one of these programs has yet to pass, and fails here for certain."""
    for listing in listings:
        if not (listing.stored.is_verified or listing.stored.outdated or subject.obstacle(listing)):
            try:
                run(subject, listing, subject.recorded(listing))
            except Unmet as unmet:
                if isinstance(unmet.__cause__, examples.Disagreement):
                    return f"it fails {unmet}"
            except (DeniedError, UsageError) as error:  # The agent may have other grants.
                if error.needs_a_person:
                    raise
    return None


def in_ordinary_calls(internals: AgentInternals, declared: Declared) -> str | None:
    """Run a docstring's examples as a user's calls on a fresh agent. Gives the first failure."""
    fresh = internals.clone({})
    fresh.initialise()

    def is_refusal(error: RecurgentError) -> bool:
        return error.error_type == "refused"  # Other errors name the example that they failed.

    # Within a call, a tolerant agent raises and an `async` method gives its value.
    return Call(fresh).run(lambda _: doctests.first_failure(declared, fresh.agent, is_refusal))


class _Run:
    """One program's way through its examples."""

    def __init__(self, subject: Subject, listing: Listing) -> None:
        self._subject, self._listing, self._internals = subject, listing, subject.internals
        self._results = ExampleResults()

    def all(self, recorded: list[Example]) -> ExampleResults:
        internals, method_store = self._internals, self._listing.method_store
        given = internals, method_store, self._listing.stored.program
        taught, _ = examples.taught(internals, method_store)
        runs = [functools.partial(examples.replay_taught, *given, each) for each in taught]
        runs += [functools.partial(examples.replay, *given, each, "example") for each in recorded]
        count, passed = len(runs), sum(map(self._passes, runs))
        if declared := internals.declaration.methods.get(self._listing.method):
            count += len(doctests.parse(declared))
            passed += self._docstring(declared)
        self._results.passed, self._results.skipped = passed, count - passed
        return self._results

    def _docstring(self, declared: Declared) -> int:
        """How many of its examples passed. Those that need a model are left out, one by one."""
        found = doctests.parse(declared)
        if self._passes(functools.partial(self._only, declared, found)):
            shape = self._listing.method_store.key[2:4]
            if self._internals.contract(declared.name).untyped_slots(shape):
                # A program that passes an example may not be confirmed for its kinds of value.
                self._passes(lambda: in_ordinary_calls(self._internals, declared), is_a_call=True)
            return len(found)
        kept: list[Any] = []
        writes_state = any(uses.may_change_state for _, uses in self._subject.uses)
        for example in found:
            if self._passes(functools.partial(self._only, declared, [*kept, example])):
                kept.append(example)
            elif writes_state or not (
                example.want and isinstance(ast.parse(example.source).body[0], ast.Expr)
            ):
                break  # The later ones may depend on what this one would have done.
        return len(kept)

    def _only(self, declared: Declared, chosen: list[Any]) -> None:
        """Run these examples of the docstring."""
        lines = declared.doc.split("\n")
        trimmed, view = copy.copy(declared), copy.copy(self._internals)
        parts = (lines[it.lineno :][: (it.source + it.want).count("\n")] for it in chosen)
        trimmed.doc = "\n\n".join(map("\n".join, parts))
        view.declaration = dataclasses.replace(view.declaration, methods={declared.name: trimmed})
        listing = self._listing
        self._results.calls = examples.run_doctests(
            view, listing.method_store, listing.stored.program
        )

    def _passes(self, example: Callable[[], Any], is_a_call: bool = False) -> bool:
        """False if it would need a model that production has. Raises Unmet if it fails."""
        subject, failure = self._subject, None
        with models.withheld() as wanted:
            try:
                if is_a_call:
                    example()
                else:
                    Call(self._internals, self._listing.method).run(lambda _: example())
            except (examples.Disagreement, FrozenError) as error:
                failure = error
        frozen = subject.settings.frozen
        if wanted and frozen is True:
            raise Unmet(str(models.frozen_error(wanted[0], is_program=True)))
        if wanted or failure is None:
            return not wanted
        may_be_served = not frozen or (frozen == "code" and not subject.is_whole)
        if isinstance(failure, FrozenError) and may_be_served and not failure.needs_a_person:
            self._results.lacks_program = True
            return False
        raise Unmet(str(failure)) from failure
