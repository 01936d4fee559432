"""The tries that a call makes at an answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import DeniedError, RecurgentError

if TYPE_CHECKING:
    from ..programs.method_store import MethodStore, Passed, StoredProgram
    from ..programs.program import Program
    from ..programs.records import Example

#: Ends the error of a program that ran out of memory.
STREAM_ADVICE = "Stream the data: take a row or a chunk at a time, and never hold all of it."
#: The source of a reply that came over the network.
HTTP = "an HTTP request"


class EffectRefused(DeniedError):
    """A program that ran only to be compared was about to act on the outside."""


class Evidence(NamedTuple):
    """What a program had in hand when its run ended."""

    line: int | None
    #: As wire trees, if it failed.
    variables: dict[str, Any]
    replies: tuple[tuple[str, Any], ...]
    #: For a run of an earlier call: all that, as a prompt shows it.
    text: str = ""


class RepairableError(Exception):
    """A failure that another program might not have. If none is found, `error` is raised."""

    def __init__(self, error: RecurgentError) -> None:
        self.error = error


class Attempt(NamedTuple):
    """One try at answering a call."""

    #: 0 for a stored program, and counting from 1 for a model's replies.
    number: int = 0
    #: The model's code, which is known even if it failed the checks and is no program.
    code: str | None = None
    program: Program | None = None
    #: What its examples have shown, once they have passed.
    passed: Passed | None = None
    #: The stored program whose earlier calls it has passed, and whose place it takes.
    replaces: StoredProgram | None = None
    error: RecurgentError | None = None
    #: Whether it is no repair, but the model's answer that the call's input is at fault.
    blames_input: bool = False
    evidence: Evidence | None = None

    @classmethod
    def of(cls, program: Program, number: int = 0) -> Attempt:
        return cls(number, program.code, program)

    def failed(self, error: RecurgentError) -> Attempt:
        return self._replace(error=error)


@dataclass
class ExampleRun:
    """While it lasts, calls of one method go to a candidate, and none is logged or committed."""

    method_store: MethodStore
    candidate: Program
    #: The run that this one is part of, if an example needed another method to be written.
    outer: ExampleRun | None
    calls: list[Example] = field(default_factory=list)

    def candidate_for(self, method_store: MethodStore) -> Program | None:
        if method_store is self.method_store:
            return self.candidate
        return self.outer.candidate_for(method_store) if self.outer else None
