"""Gets a program from a model. It neither runs the live call nor writes to the store."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...errors import InvalidCodeError
from ...programs import declarations, doctests
from ...programs import program as programs
from ...programs.method_store import StoredProgram
from ...sandbox.pool import pool
from ...signatures.docstrings import require_docstrings
from ..attempts import Attempt, EffectRefused, RepairableError
from ..bound_call import BoundCall
from ..fit import Misfit
from ..llm import cache, models
from ..overlap.in_order import in_order
from ..values import libraries
from . import examples, prompts, replies, trials, unrepaired, voting

# Side by side, four samples take the embedded model about twice as long as one.
_DRAWN_TOGETHER = 4


class Generation:
    """The search for a program that serves one call, and perhaps replaces one that failed it."""

    def __init__(
        self,
        bound: BoundCall,
        replacing: StoredProgram | None = None,
        existing: Misfit | None = None,
    ) -> None:
        self._bound, self._replacing, self._existing = bound, replacing, existing
        self._failures_before = len(bound.call.failures)
        self._earlier, is_repeat = unrepaired.last(bound)
        #: The number of the first sample. The likeliest reply has failed if it is not 0.
        self._first_sample = self._failures_before or int(is_repeat)
        self._kept_replies: list[Path] = []
        examples.require_state(bound.method_store)
        if bound.contract.declared:
            require_docstrings(bound.call.title)
            doctests.parse(bound.contract.declared)  # A malformed example should cost no request.

    def propose(self, number: int) -> Attempt:
        """The model's attempt of this number, counting from 1, after the static checks."""
        return self._request(number, self._first_sample + number - 1, 1)()[0]

    def independent(self, numbers: range, needs_all: bool = True) -> Iterator[list[Attempt]]:
        """An attempt for each number, none knowing of another. Each list took one request."""
        internals = self._bound.internals
        width = models.draws_at_once(internals)
        requests = (
            self._request(first, first, min(width, numbers.stop - first), width == 1)
            for first in numbers[::width]
        )
        if needs_all and width == 1 and models.can_overlap(internals):
            return iter(in_order([*requests], internals.settings.concurrency))
        return (send() for send in requests)

    def _request(
        self, number: int, sample: int, count: int, is_numbered: bool = False
    ) -> Callable[[], list[Attempt]]:
        """Makes the prompt, and gives what sends it and checks the replies."""
        bound, call = self._bound, self._bound.call
        pool.require_sandbox(bound.internals.profile)  # Without one, a request would be wasted.
        libraries.require_supported(bound)
        call.attempt = Attempt(number)
        request = prompts.for_program(bound, self._existing, self._earlier, sample, is_numbered)

        def send() -> list[Attempt]:
            kept_before = len(call.kept_replies)
            texts = models.draw(call, request, count)
            self._kept_replies += call.kept_replies[kept_before:]
            return [self._checked(reply, number, bool(request.prefill)) for reply in texts]

        return send

    def _checked(self, reply: str, number: int, is_small: bool) -> Attempt:
        bound, internals, code = self._bound, self._bound.internals, reply
        try:
            if is_small:
                reply = reply[: replies.function_end(reply)]
            code = replies.code_in(reply, programs.function_name(bound.method))
            given = {*internals.host_tools, *(kind.__name__ for kind in prompts.classes_of(bound))}
            barred = (
                pair
                for pair in replies.ALIASES.items()
                if not libraries.may_import(bound, pair[0].partition(".")[0])
            )
            code = replies.with_imports(code, given.union(*barred))
            declaration = internals.declaration
            code = replies.with_self(code, {*declaration.methods, *declaration.on_host} - given)
            program = programs.check(code, bound.method)
            declarations.require_fit(program, bound.method_store.key)
        except InvalidCodeError as error:
            return Attempt(number, code, error=error)
        # A small model copies a program that it is shown, so it writes afresh. If it then makes
        # no use of the state that is new, it has found no reason to change the one that exists.
        is_fresh = is_small and len(bound.call.failures) == self._failures_before
        existing = self._existing
        if is_fresh and existing and existing.keys and not existing.may_change_answers(program):
            program = existing.stored.program
        return Attempt.of(program, number)

    def verify(self, attempt: Attempt) -> Attempt:
        """The attempt after its examples have run: with the calls that they made, or an error."""
        if attempt.program is None:
            return attempt
        bound, existing, replaces = self._bound, self._existing, self._replacing
        if attempt.program.always_refuses and self._has_failed_on_input():
            return attempt._replace(blames_input=True)
        try:
            passed = examples.verify(bound, attempt.program, replaces)
            if existing and not existing.may_change_answers(attempt.program):
                old, was_shown = existing.stored, not models.is_small(bound.internals)
                is_kept = attempt.program.is_like(old.program)
                if not is_kept and examples.takes_over(bound, attempt.program, old, was_shown):
                    replaces = old
        except RepairableError as failure:
            return attempt.failed(failure.error)
        return attempt._replace(passed=passed, replaces=replaces)

    def _has_failed_on_input(self) -> bool:
        """Whether a program that passes its examples has failed on this call."""
        if self._replacing:
            return self._replacing.is_verified and not self._existing
        return any(each.passed for each in self._bound.call.failures)

    def choose(self, attempts: Iterable[Attempt]) -> Attempt:
        """The first attempt that passed. If none is left, the call's last error is raised."""
        call = self._bound.call
        for attempt in attempts:
            if not attempt.error:
                return attempt
            call.failures += (attempt,)  # The next prompt and the log show it.
        error, count = call.failures[-1].error, len(call.failures) - self._failures_before
        assert error
        cache.discard(call, self._kept_replies)
        blocked = [
            str(each.error) for each in call.failures if examples.OVERRULE in str(each.error)
        ]
        if blocked and str(error) not in blocked:
            error.add_note(f"An earlier attempt: {blocked[-1]}")
        tried = f"{count} programs were" if count > 1 else "One program was"
        error.add_note(f"{tried} tried (`max_attempts`); the log has the code of each.")
        raise error

    def attempts(self, count: int) -> Iterator[Attempt]:
        """Verified attempts from up to `count` tries. A try is made only when it is needed."""
        internals, candidates = self._bound.internals, self._bound.internals.settings.candidates
        for number in range(1, count + 1):
            if number == 1 and candidates > 1 and not self._bound.method_store.programs():
                tried = [*itertools.chain(*self.independent(range(1, candidates + 1)))]
            elif sample := self._first_sample + number - 1:
                width = min(models.draws_at_once(internals), _DRAWN_TOGETHER)
                tried = self._request(number, sample, width)()
            else:
                tried = [self.propose(number)]  # The likeliest reply is the same each time.
            yield from self._verified(tried)

    def _verified(self, attempts: list[Attempt]) -> Iterable[Attempt]:
        """Those that fail, and then the others, starting with the one that most agree with."""
        # Programs with effects cannot be compared, so the first that passes is taken.
        if sum(each.program is not None for each in attempts) > 1:
            with contextlib.suppress(EffectRefused), trials.without_effects(self._bound.internals):
                verified = [*map(self.verify, attempts)]
                passed = voting.ranked(self._bound, [each for each in verified if not each.error])
                return [*(each for each in verified if each.error), *passed]
        return map(self.verify, attempts)
