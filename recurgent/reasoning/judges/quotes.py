"""Quotations that are checked against the text that a judge was given."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated

from pydantic import AfterValidator, Field

from ...search.words import wording
from ...signatures.secret_values import learn
from ...storage.redaction import Redactor

#: The texts that the answer being written may quote.
quotable: ContextVar[tuple[str, ...]] = ContextVar("recurgent_quotable")


@contextmanager
def quoting(*texts: str) -> Iterator[None]:
    """While this holds, a `Quote` that is in none of the texts goes back to the model."""
    token = quotable.set(texts)
    try:
        yield
    finally:
        quotable.reset(token)


def locate(quote: str, text: str) -> str | None:
    """The text's own spelling of the quotation, so that not even a sign in it is the model's."""
    quote, words = quote.strip(), wording(quote)
    # Models are shown texts without their secrets, and often without the repeats of those.
    redact = Redactor()
    masked_once = redact(text)
    learn(redact, text)
    for shown in dict.fromkeys([text, masked_once, redact(text)]):
        if not (words.strip() and words in wording(shown)):
            continue
        if quote in shown:
            return quote
        worded = ((run, wording(run[0])) for run in re.finditer(r"\S+", shown))
        runs = [(run, spelled[1:]) for run, spelled in worded if spelled.strip()]
        ends = [*itertools.accumulate(len(spelled) for _, spelled in runs)]
        if (at := "".join([" ", *(spelled for _, spelled in runs)]).find(words)) >= 0:
            first, last = (runs[bisect.bisect(ends, n)][0] for n in (at, at + len(words) - 2))
            return shown[first.start() : last.end()]
    return None


def holders(quote: str, texts: Mapping[str, str]) -> list[str]:
    """The names of the texts that hold a checked quotation, letter for letter if any does."""
    found = [name for name, text in texts.items() if locate(quote, text)]
    return [name for name in found if quote in texts[name]] or found


def checked(quote: str) -> str:
    texts = quotable.get()
    # Of several texts, one that has it letter for letter is the one that was meant.
    for text in sorted(texts, key=lambda text: quote.strip() not in text):
        if found := locate(quote, text):
            return found
    raise ValueError("these words are not in the text; copy words from it exactly")


Quote = Annotated[str, Field(max_length=600), AfterValidator(checked)]
