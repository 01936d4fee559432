"""Kinds of field that judges' answers share. All are bounded, since a small model rambles."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

Phrase = Annotated[str, Field(min_length=1, max_length=200)]
Sentence = Annotated[str, Field(min_length=1, max_length=600)]
Paragraph = Annotated[str, Field(min_length=1, max_length=1500)]
Points = Annotated[
    list[Sentence], Field(max_length=3), AfterValidator(lambda said: [*dict.fromkeys(said)])
]

#: Models choose among words more steadily than among numbers.
Grade = Literal["very low", "low", "medium", "high", "very high"]
Level = Literal["low", "medium", "high"]


def share(grade: Grade) -> float:
    """The middle of the grade's fifth of the way from 0 to 1."""
    return (2 * get_args(Grade).index(grade) + 1) / 10
