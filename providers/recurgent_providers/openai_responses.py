"""OpenAI's Responses API, with structured output. It caches repeated prefixes by itself."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import openai
from openai.types.responses import Response

from .base import ProviderError, Reply, Request, ToolCall, price
from .hosted import Hosted, whole_body
from .structured import Format

# Reasoning counts against it, so it is far above the length of a program.
MAX_TOKENS = 16_000
# These take a temperature and have no reasoning to carry over; later ones are the reverse.
_BEFORE_REASONING = re.compile(r"gpt-[34]|chatgpt-")


class OpenAIResponses(Hosted):
    """The provider for OpenAI's own service."""

    def __init__(self, api_key: str, base_url: str | None = None) -> None:
        super().__init__(openai, openai.OpenAI, api_key, base_url)
        self.name = "OpenAI"

    def knows_price(self, model: str) -> bool:
        return price(model, 0, 0) is not None

    def calls_tools(self, model: str) -> bool:
        return True

    def _answer(self, request: Request) -> Reply:
        return self._tried(request, functools.partial(self._send, request))

    def _send(self, request: Request, timeout: Any) -> Reply:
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
        response = self.client.responses.create(
            model=request.model,
            instructions=form.system(),
            input=_input(request),
            text={"format": output} if form.strict else openai.omit,
            max_output_tokens=limit,
            store=False,
            stream=True if request.on_text else openai.omit,
            timeout=timeout,
            **options,
        )
        if request.on_text:
            with response as events:
                body = whole_body(events.response)
                response = (
                    Response.construct(**body) if body else _gathered(events, request.on_text)
                )
        return _reply(response, request.model, form, limit)


def _gathered(events: Any, on_text: Callable[[str], None]) -> Any:
    """The response with which a stream ends."""
    text, commentary, response, problem = "", set(), None, "its stream ended early"
    for event in events:
        if event.type == "response.output_item.added" and _is_commentary(event.item):
            commentary.add(event.output_index)
        elif event.type == "response.output_text.delta" and event.output_index not in commentary:
            on_text(text := text + event.delta)
        elif event.type in ("response.completed", "response.incomplete", "response.failed"):
            response = event.response
        elif event.type == "error":
            problem = event.message
    if response is None:
        raise ProviderError(f"OpenAI gave no usable reply: {problem}", retriable=True)
    return response


def _is_commentary(item: Any) -> bool:
    return getattr(item, "phase", None) == "commentary"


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
    messages = [item for item in response.output if item.type == "message"]
    parts = [part for item in messages for part in item.content]
    # Commentary is no answer, but beside tool calls it tells what they are for.
    has_calls = any(item.type == "function_call" for item in response.output)
    said = [p for item in messages if has_calls or not _is_commentary(item) for p in item.content]
    refusals = [part.refusal or "a refusal" for part in parts if part.type == "refusal"]
    if getattr(response.incomplete_details, "reason", None) == "content_filter":
        refusals.append("its content filter stopped the reply")
    input_tokens = getattr(response.usage, "input_tokens", 0)
    output_tokens = getattr(response.usage, "output_tokens", 0)
    details = getattr(response.usage, "input_tokens_details", None)
    reads, writes = (getattr(details, f"{kind}_tokens", 0) for kind in ("cached", "cache_write"))
    cut = response.status == "incomplete"
    return Reply(
        text=form.unwrap("".join(part.text for part in said if part.type == "output_text")),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        usd=price(model, input_tokens, output_tokens, reads or 0, writes or 0),
        cut_at=f"the limit of {limit:,} output tokens (max_output_tokens)" if cut else None,
        refusal=refusals[0] if refusals else None,
        tool_calls=tuple(
            ToolCall(item.call_id, item.name, item.arguments)
            for item in response.output
            if item.type == "function_call"
        ),
        verbatim=tuple(item.to_dict(warnings=False) for item in response.output),
    )
