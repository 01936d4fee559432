"""Kinds of field that several parts of reasoning share."""

from __future__ import annotations

import json
import secrets
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

METADATA_LIMIT = 100_000


def _small(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(metadata, default=str)) > METADATA_LIMIT:
        raise ValueError(f"It may take {METADATA_LIMIT:,} characters as JSON")
    return metadata


Id = Annotated[str, Field(min_length=1, max_length=100)]
Name = Annotated[str, Field(pattern=r"\S", max_length=200)]
Label = Annotated[str, Field(max_length=200)]
Remark = Annotated[str, Field(max_length=10_000)]
Statement = Annotated[str, Field(pattern=r"\S", max_length=10_000)]
Statements = Annotated[list[Statement], Field(max_length=50)]
Text = Annotated[str, Field(pattern=r"\S", max_length=100_000)]
Background = Annotated[str, Field(max_length=100_000)]
KeyPoints = Annotated[list[Annotated[str, Field(max_length=1000)]] | None, Field(max_length=50)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Metadata = Annotated[dict[str, Any], AfterValidator(_small)]
Probability = Annotated[float, Field(ge=0, le=1)]
Rated = Annotated[float, Field(description="A model's rating from 0 to 1, not a measurement.")]
ThinkingMode = Literal["linear", "tree", "divergent", "reflection", "backtracking", "graph"]


class Success(BaseModel):
    status: Literal["success"] = "success"


def new_id(kind: str) -> str:
    """Random, so that what two machines made can be merged."""
    return f"{kind}-{secrets.token_hex(8)}"
