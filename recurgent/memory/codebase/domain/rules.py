"""A business rule, as any source delivers it."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator

from ....storage.redaction import redact_secrets

KINDS = ("invariant", "workflow", "glossary", "policy")
BODY_LIMIT = 1_000_000

# Not a row of years, and not part of a link or a longer number: Asana's ids have 16 digits too.
_CARD = re.compile(
    r"(?<![\w/])(?<!\w-)(?<!\d\.)(?!(?:(?:19|20)\d\d\b[ -]?){4})"
    r"\d{4}(?:[ \u00a0-]?\d{4}){3}(?!-?\w)"
)


def in_utc(moment: datetime) -> datetime:
    """A time without a zone is taken to be in UTC."""
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the year is out of range") from None


Moment = Annotated[datetime, AfterValidator(in_utc)]


class Rule(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(pattern=r"\S", max_length=1000)
    source_uri: str = Field("", max_length=10_000)
    context: str = Field("", max_length=1000)
    kind: str = "policy"
    title: str = Field(max_length=10_000)
    body: str = Field("", max_length=BODY_LIMIT)
    updated_at: Moment = Field(default_factory=lambda: datetime.now(UTC))
    tags: list[Annotated[str, Field(max_length=1000)]] = Field([], max_length=1000)
    #: What its source says of it, as `statuses` reads that.
    status: str | None = None

    @field_validator("kind")
    @classmethod
    def _bare_kind(cls, kind: str) -> str:
        return re.sub(r"\A\W+|\W+\Z", "", kind[:100]).lower() or "policy"

    @field_validator("context")
    @classmethod
    def _trimmed(cls, context: str) -> str:
        return context.strip()

    def digest(self) -> str:
        from blake3 import blake3

        content = "\n".join([self.title, self.body, self.kind])
        return f"blake3:{blake3(content.encode()).hexdigest()}"

    def holds_secret(self) -> bool:
        prose = "\n".join([self.title, self.body, self.context, *self.tags])
        whole = "\n".join([self.id, self.source_uri, prose])
        return redact_secrets(whole) != whole or bool(_CARD.search(prose))


class Problem(NamedTuple):
    """Why one record gave no rule. The others are synced all the same."""

    record: str
    reason: str

    @classmethod
    def of(cls, record: str, error: Exception) -> Problem:
        if isinstance(error, ValidationError):  # Its own text quotes the input.
            faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:5])
            return cls(record, "; ".join(faults))
        return cls(record, getattr(error, "strerror", None) or str(error))
