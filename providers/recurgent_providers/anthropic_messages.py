"""Anthropic's Messages API, with structured output and a cached system prompt."""

from __future__ import annotations

import json
from typing import Any

import anthropic

from .base import (
    Citation,
    Provider,
    ProviderError,
    Reply,
    Request,
    Searching,
    ToolCall,
    explained,
    price,
)
from .structured import Format

# Thinking counts against it, so it is far above the length of a program.
MAX_TOKENS = 16_000
# The list price, which comes on top of the tokens.
USD_PER_SEARCH = 0.01


class AnthropicMessages(Provider):
    def __init__(
        self, api_key: str, base_url: str | None = None, third_party: bool = False
    ) -> None:
        self.client = anthropic.Anthropic(api_key=api_key, base_url=base_url)
        self.client.auth_token = None
        self._key, self._third_party = api_key, third_party
        if third_party:
            # From ANTHROPIC_CUSTOM_HEADERS, which often holds a gateway's credentials.
            self.client._custom_headers = {}

    def knows_price(self, model: str) -> bool:
        return price(model, 0, 0) is not None

    def calls_tools(self, model: str) -> bool:
        return True

    def complete(self, request: Request) -> Reply:
        form, limit = Format.of(request), MAX_TOKENS * request.room
        # Current models refuse a forced tool choice, a prefill and a temperature.
        output: Any = {"format": {"type": "json_schema", "schema": form.strict}}
        system = form.system(enforced=not self._third_party)
        tools: Any = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
        if request.web_searches:
            # Later versions search from within code execution.
            search = {"type": "web_search_20250305", "name": "web_search"}
            tools.append(search | {"max_uses": request.web_searches})
        service = f"The server at {self.client.base_url.netloc.decode()}"
        with explained(
            anthropic, service if self._third_party else "Anthropic", request, self._key
        ):
            message = self.client.messages.create(
                model=request.model,
                max_tokens=limit,
                system=[{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
                messages=_messages(request),
                tools=tools or anthropic.omit,
                # Each turn of a tool loop begins with all of the last one.
                cache_control={"type": "ephemeral"} if tools else anthropic.omit,
                output_config=output if form.strict else anthropic.omit,
                timeout=request.seconds,
            )
            return _reply(message, request, form, limit)


def _messages(request: Request) -> list[Any]:
    messages = request.turns()
    for exchange in request.exchanges:
        results = [
            {
                "type": "tool_result",
                "tool_use_id": result.call.id,
                "content": result.text,
                "is_error": result.is_error,
            }
            for result in exchange.results
        ]
        messages.append({"role": "assistant", "content": [*exchange.reply.verbatim]})
        if results:
            messages.append({"role": "user", "content": results})
    return messages


def _reply(message: Any, request: Request, form: Format, limit: int) -> Reply:
    stop, usage = message.stop_reason, message.usage
    limits = {
        "max_tokens": f"the limit of {limit:,} output tokens (max_tokens)",
        "model_context_window_exceeded": "the limit of the model's context window",
    }
    searching = _searching(message) if request.web_searches else Searching()
    usable = ("end_turn", "stop_sequence", "tool_use", "refusal", *limits)
    if stop not in usable and not searching.is_paused:
        raise ProviderError(f"Anthropic gave no usable reply: it stopped with {stop}.", True)
    reads, writes = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    input_tokens = usage.input_tokens + reads + writes
    explanation = getattr(message.stop_details, "explanation", None) or "it gave no reason"
    usd = price(request.model, input_tokens, usage.output_tokens, reads, writes)
    return Reply(
        text=form.unwrap("".join(block.text for block in message.content if block.type == "text")),
        input_tokens=input_tokens,
        output_tokens=usage.output_tokens,
        usd=None if usd is None else usd + searching.searches * USD_PER_SEARCH,
        cut_at=limits.get(stop),
        refusal=explanation if stop == "refusal" else None,
        tool_calls=tuple(
            ToolCall(block.id, block.name, json.dumps(block.input))
            for block in message.content
            if block.type == "tool_use"
        ),
        verbatim=tuple(block.to_dict(warnings=False) for block in message.content),
        searching=searching,
    )


def _searching(message: Any) -> Searching:
    blocks, used = message.content, message.usage.server_tool_use
    results = [block.content for block in blocks if block.type == "web_search_tool_result"]
    return Searching(
        searches=used.web_search_requests if used else 0,
        citations=tuple(
            Citation(cited.url, cited.title or cited.url, cited.cited_text)
            for block in blocks
            if block.type == "text"
            for cited in block.citations or ()
            if cited.type == "web_search_result_location"
        ),
        # A search that fails is no failure of the request.
        errors=tuple(result.error_code for result in results if not isinstance(result, list)),
        is_paused=message.stop_reason == "pause_turn",
    )
