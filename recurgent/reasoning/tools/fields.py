"""Kinds of field that several tools share."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Id = Annotated[str, Field(min_length=1, max_length=100)]
Name = Annotated[str, Field(pattern=r"\S", max_length=200)]
Statement = Annotated[str, Field(pattern=r"\S", max_length=10_000)]
Text = Annotated[str, Field(pattern=r"\S", max_length=100_000)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Success(BaseModel):
    status: Literal["success"] = "success"


Rated = Annotated[float, Field(description="A model's rating from 0 to 1, not a measurement.")]
Remarks = Annotated[list[Statement], Field(max_length=50)]
