"""OpenAI's Responses API, with structured output. It caches repeated prefixes by itself."""

from __future__ import annotations

from typing import Any

import openai

from .base import Provider, ProviderError, Reply, Request, explained, price
from .structured import Format

# Reasoning counts against it, so it is far above the length of a program.
MAX_TOKENS = 16_000


class OpenAIResponses(Provider):
    def __init__(self, api_key: str, base_url: str | None = None) -> None:
        self.client = openai.OpenAI(api_key=api_key, base_url=base_url)
        self._key = api_key

    def complete(self, request: Request) -> Reply:
        form, limit = Format.of(request), MAX_TOKENS * request.room
        output: Any = {
            "type": "json_schema",
            "name": "reply",
            "strict": True,
            "schema": form.strict,
        }
        with explained(openai, "OpenAI", request, self._key):
            response = self.client.responses.create(
                model=request.model,
                instructions=form.system(),
                input=request.turns(),
                text={"format": output} if form.strict else openai.omit,
                max_output_tokens=limit,
                store=False,
                timeout=request.seconds,
            )
            return _reply(response, request.model, form, limit)


def _reply(response: Any, model: str, form: Format, limit: int) -> Reply:
    if response.status not in ("completed", "incomplete"):
        reason = getattr(response.error, "message", response.status)
        raise ProviderError(f"OpenAI gave no usable reply: {reason}", retriable=True)
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    refusals = [part.refusal or "a refusal" for part in parts if part.type == "refusal"]
    if getattr(response.incomplete_details, "reason", None) == "content_filter":
        refusals.append("its content filter stopped the reply")
    input_tokens = getattr(response.usage, "input_tokens", 0)
    output_tokens = getattr(response.usage, "output_tokens", 0)
    reads = getattr(getattr(response.usage, "input_tokens_details", None), "cached_tokens", 0)
    cut = response.status == "incomplete"
    return Reply(
        text=form.unwrap(response.output_text),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        usd=price(model, input_tokens, output_tokens, reads or 0),
        cut_at=f"the limit of {limit:,} output tokens (max_output_tokens)" if cut else None,
        refusal=refusals[0] if refusals else None,
    )
