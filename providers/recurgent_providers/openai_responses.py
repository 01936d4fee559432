"""OpenAI's Responses API, with structured output. It caches repeated prefixes by itself."""

from __future__ import annotations

import re
from typing import Any

import openai

from .base import Provider, ProviderError, Reply, Request, ToolCall, explained, price
from .structured import Format

# Reasoning counts against it, so it is far above the length of a program.
MAX_TOKENS = 16_000
# These take a temperature and have no reasoning to carry over; later ones are the reverse.
_BEFORE_REASONING = re.compile(r"gpt-[34]|chatgpt-")


class OpenAIResponses(Provider):
    def __init__(self, api_key: str, base_url: str | None = None) -> None:
        self.client = openai.OpenAI(api_key=api_key, base_url=base_url)
        self._key = api_key

    def knows_price(self, model: str) -> bool:
        return price(model, 0, 0) is not None

    def calls_tools(self, model: str) -> bool:
        return True

    def complete(self, request: Request) -> Reply:
        form, limit = Format.of(request), MAX_TOKENS * request.room
        output: Any = {
            "type": "json_schema",
            "name": "reply",
            "strict": True,
            "schema": form.strict,
        }
        options: dict[str, Any] = {}
        reasons = not _BEFORE_REASONING.match(request.model)
        if request.temperature is not None and not reasons:
            options["temperature"] = request.temperature
        if request.tools:
            options["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "strict": False,
                }
                for tool in request.tools
            ]
            # Nothing is stored there, so the reasoning has to travel with the conversation.
            options["include"] = ["reasoning.encrypted_content"] if reasons else openai.omit
        with explained(openai, "OpenAI", request, self._key):
            response = self.client.responses.create(
                model=request.model,
                instructions=form.system(),
                input=_input(request),
                text={"format": output} if form.strict else openai.omit,
                max_output_tokens=limit,
                store=False,
                timeout=request.seconds,
                **options,
            )
            return _reply(response, request.model, form, limit)


def _input(request: Request) -> list[Any]:
    items = request.turns()
    for exchange in request.exchanges:
        items += exchange.reply.verbatim
        items += [
            {"type": "function_call_output", "call_id": result.call.id, "output": result.text}
            for result in exchange.results
        ]
    return items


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
        tool_calls=tuple(
            ToolCall(item.call_id, item.name, item.arguments)
            for item in response.output
            if item.type == "function_call"
        ),
        verbatim=tuple(item.to_dict(warnings=False) for item in response.output),
    )
