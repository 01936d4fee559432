"""Has independent programs written for one method, runs them all, and stores the best."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ..errors import ContractViolationError, FrozenError, RecurgentError, UsageError
from ..notices import Progress
from ..programs.program import Program
from ..programs.records import Confirmed
from ..runtime import dispatch, fit, masking, storing
from ..runtime.attempts import Attempt, EffectRefused
from ..runtime.bound_call import BoundCall
from ..runtime.call import Call
from ..runtime.call_locks import writing_lock
from ..runtime.fit import shapes
from ..runtime.generation import Generation, trials
from ..runtime.internals import AgentInternals
from ..runtime.llm import models
from ..runtime.llm.spending import Meter
from ..signatures.previews import preview
from ..signatures.secret_values import learn
from ..storage.secret_names import of_result
from .comparison import Rival


class Rivals:
    """The programs of one audit or review. Each step is one logged call, under one budget."""

    def __init__(self, internals: AgentInternals, method: str, items: list[Any]) -> None:
        self._internals, self._method, self._items = internals, method, items
        self.title = f"{internals.label}.{method}"
        if internals.settings.frozen:
            raise FrozenError(f"{self.title} is frozen, so no programs can be written to compare.")
        self._meter, self.data = Meter(internals.settings.budget), shapes.Data(items)
        #: The stored program, and all that passed the examples when they were written.
        self.stored: Rival | None = None
        self.passing: list[Rival] = []
        #: The first argument of each of the method's examples.
        self.examples: list[Any] = []
        self._written, self._item_name = 0, ""
        self._last_error: RecurgentError | None = None

    def start(self, programs: int) -> None:
        """Bring the number of programs, the stored one included, to `programs`."""

        def step(bound: BoundCall) -> str:
            self._item_name = masking.argument_names(bound.call, 1)[0]
            self.examples += shapes.taught_arguments(bound)
            if (stored := fit.find(bound)) and not stored.only_for:
                self.examples += shapes.first_arguments(bound, stored.entry.examples)
                self._written, self.stored = 1, self._run(bound, stored.program)
                is_right = stored.is_verified or self._passes(bound, Attempt.of(stored.program))
                self.passing += [self.stored] * bool(is_right)
            self._write(bound, programs - self._written, until_one_passes=False)
            return f"audit: {len(self.passing)} different programs"

        self._step(step, self._on_frozen_clone())
        if not (self.stored or self.passing):
            assert self._last_error
            self._last_error.add_note(
                f"None of {programs} programs passed; the log has their code."
            )
            raise self._last_error

    def write_more(self, most: int) -> int:
        """Have programs written until one passes the examples. Gives how many that took."""
        before = self._written

        def step(bound: BoundCall) -> str:
            self._write(bound, most, until_one_passes=True)
            return f"review: {self._written - before} more programs"

        self._step(step, self._on_frozen_clone())
        return self._written - before

    def store(self, rival: Rival) -> None:
        """Make this the method's program, whatever the one before it has answered."""

        def step(bound: BoundCall) -> str:
            writing_lock(bound.method_store).take(bound.call)
            old = fit.find(bound)
            if old and old.program.is_like(rival.program):
                bound.method_store.confirm(old, Confirmed(shapes=shapes.confirmed(bound)))
                return "review: the program was kept"
            why = "lost to another in a review."
            existing = fit.Misfit(old, fit.Reason.SHAPES, why) if old else fit.nearest(bound)
            generation = Generation(bound, existing=None if old else existing)
            bound.call.attempt = attempt = generation.verify(Attempt.of(rival.program, 1))
            if attempt.error:
                raise attempt.error
            attempt = attempt._replace(replaces=old or attempt.replaces)
            if not (new := storing.store(bound, attempt, existing)):
                raise ContractViolationError(
                    f"The best program for {self.title} quotes a secret, so it is not stored."
                )
            if old:
                bound.method_store.drop_calls(new.entry.slot)
            return "the program with most votes was stored"

        self._step(step, self._internals)
        self.stored = rival

    def is_protected(self) -> bool:
        return Call(self._internals, self._method).run(
            lambda call: self._bound(call).method_store.is_protected
        )

    def shown(self) -> tuple[Callable[[Any], str], Callable[[Any], str]]:
        """What puts an item, and what puts an answer, into words."""
        show = functools.partial(preview, redact=self._internals.redact)
        return (
            functools.partial(show, name=self._item_name),
            functools.partial(show, name=of_result(self._method)),
        )

    def note_secrets(self, item: Any) -> None:
        """An answer may repeat a secret of its item, without the name."""
        learn(self._internals.redact, item, self._item_name)

    def _on_frozen_clone(self) -> AgentInternals:
        """Once the method has a program, no rival may have another method written or repaired."""
        clone = self._internals.clone(
            Call(self._internals).run(lambda call: call.transaction.snapshot(self._internals))
        )
        if any(each.programs() for each in clone.method_stores(self._method)):
            clone.settings = dataclasses.replace(clone.settings, frozen="code")
        return clone

    def _step(self, step: Callable[[BoundCall], str], internals: AgentInternals) -> None:
        def answer(call: Call, *_: Any) -> str:
            call.is_batch, call.data = True, self.data
            with trials.without_effects(internals):
                return step(self._bound(call))

        try:
            dispatch.invoke(internals, self._method, (), {}, self._meter, answer)
        except EffectRefused as refused:
            raise UsageError(
                f"{refused} Each program would do that again, so a method with effects cannot "
                "be audited. Move what it computes into a method of its own."
            ) from None

    def _bound(self, call: Call) -> BoundCall:
        """The call for an item of the commonest shape, since the first may be junk."""
        return BoundCall(call, (self.data.usual_item,), {})

    def _write(self, bound: BoundCall, count: int, until_one_passes: bool) -> None:
        numbers = range(self._written + 1, self._written + 1 + count)
        failed, width = list[Attempt](), models.draws_at_once(bound.internals)
        with Progress(f"{self.title}: programs", count) as progress:
            for attempts in Generation(bound).independent(numbers, not until_one_passes):
                passed = [each for each in attempts if self._passes(bound, each, failed)]
                for attempt in passed:
                    self._add(bound, attempt)
                self._written = min(self._written + width, numbers.stop - 1)
                progress.update(self._written - numbers.start + 1)
                if passed and until_one_passes:
                    break
        # They join the call only now, for the log, or a prompt would have shown them.
        bound.call.failures, bound.call.attempt = (*failed,), Attempt()

    def _passes(
        self, bound: BoundCall, attempt: Attempt, failed: list[Attempt] | None = None
    ) -> bool:
        try:
            if attempt.program and attempt.program.ignored(bound.shape):
                raise ContractViolationError(f"The program for {self.title} ignores its argument.")
            attempt = Generation(bound).verify(attempt)
        except EffectRefused:
            if not self.stored:
                raise
            return False
        except RecurgentError as error:
            if isinstance(error, trials.NOT_THE_PROGRAMS_FAULT) or error.needs_a_person:
                raise
            attempt = attempt.failed(error)
        if attempt.error and failed is not None:
            self._last_error = attempt.error
            failed.append(attempt)
        if attempt.passed:
            self.examples += shapes.first_arguments(bound, attempt.passed.calls)
        return not attempt.error

    def _add(self, bound: BoundCall, attempt: Attempt) -> None:
        program = attempt.program
        assert program
        if twin := next((it for it in self.passing if it.program.is_like(program)), None):
            twin.votes += 1
            return
        try:
            self.passing.append(self._run(bound, program))
        except EffectRefused:
            if not self.stored:
                raise

    def _run(self, bound: BoundCall, program: Program) -> Rival:
        with Progress(self.title, len(self._items)) as progress:
            return Rival(program, trials.results(bound, program, self._items, progress.update))
