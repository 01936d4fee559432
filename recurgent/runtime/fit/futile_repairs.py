"""Limits the repairs for each kind of failure, since a tolerant agent may meet much bad input."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Iterator
from typing import Any

from ...errors import (
    ContractViolationError,
    ExecutionError,
    InvalidCodeError,
    RecurgentError,
    Refused,
)
from ...programs.records import pin
from ...programs.shapes import shapes_in
from .. import approval
from ..bound_call import BoundCall
from ..call import Call

#: How often the repair of one kind of failure may come to nothing.
_MOST_TRIES = 3
#: The errors that say that a model was asked, and that no program came of it for this input.
IN_VAIN = (ContractViolationError, ExecutionError, InvalidCodeError, Refused)


@contextlib.contextmanager
def limited(bound: BoundCall) -> Iterator[None]:
    """Raises the stored program's own error in place of a repair that has proved futile.

    In a `map`, each shape of item has one try. The tries are remembered for this checkout.
    """
    call, error = bound.call, approval.failure_of_stored(bound)
    if not (error and error.headline and bound.internals.settings.tolerant and not call.caller):
        yield
        return
    # A repair for other input can move the line, and it is still the same one.
    kind = pin([bound.internals.model, re.sub(r" at line \d+", "", error.headline)])
    shape = pin([[*shapes_in(value).values()] for value in (*bound.args, *bound.kwargs.values())])
    tried = bound.method_store.contents.local.unrepaired.get(kind, [])
    if len(tried) >= _MOST_TRIES or (call.data and shape in tried):
        error.add_note(
            "A model could not repair this for other items, so it was not asked again. "
            "Teach the right result, or make the call without `tolerant`."
        )
        raise error from error.__cause__
    try:
        yield
    except IN_VAIN as failure:
        if not failure.needs_a_person:
            bound.method_store.note_unrepaired(kind, shape)
        raise


@contextlib.contextmanager
def first_tries_limited(call: Call, item: Any, errors: dict[str, RecurgentError]) -> Iterator[None]:
    """As `limited`, for a `map` with no program yet. `errors` has each failed shape's error."""

    def lacks_program() -> bool:
        return not BoundCall(call, (item,), {}).method_store.programs()

    shape = repr(shapes_in(item))
    is_futile = shape in errors
    if len(errors) >= _MOST_TRIES and call.data and not is_futile:
        # Junk at the start must not cost the usual items their program.
        is_futile = shape != repr(shapes_in(call.data.usual_item))
    if is_futile and lacks_program():
        raise copy.copy(errors.get(shape) or [*errors.values()][-1])
    try:
        yield
    except IN_VAIN as error:
        if call.failures and lacks_program():
            errors[shape] = error
        raise
