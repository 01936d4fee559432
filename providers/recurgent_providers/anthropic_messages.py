"""Anthropic's Messages API, with structured output and a cached system prompt."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
from typing import Any

import anthropic
from anthropic.types import Message

from .base import Citation, ProviderError, Reply, Request, Searching, ToolCall, price
from .hosted import Hosted, whole_body
from .structured import Format

# Thinking counts against it, so it is far above the length of a program.
MAX_TOKENS = 16_000
# The list price, which comes on top of the tokens.
USD_PER_SEARCH = 0.01

_FINISHED = ("end_turn", "stop_sequence", "tool_use", "refusal")


class _SchemaNotEnforced(Exception):
    """The service says that its reply does not follow the schema. It is paid for regardless."""

    def __init__(self, spent: Reply) -> None:
        self.spent = spent


class AnthropicMessages(Hosted):
    """The provider for Anthropic, and for other servers that speak its Messages API."""

    def __init__(
        self, api_key: str, base_url: str | None = None, third_party: bool = False
    ) -> None:
        super().__init__(anthropic, anthropic.Anthropic, api_key, base_url)
        self.client.auth_token = None
        self._third_party = third_party
        #: Each model with a schema that it cannot enforce, or with None if it enforces none.
        self._unenforced: set[tuple[str, str | None]] = set()
        if third_party:
            # From ANTHROPIC_CUSTOM_HEADERS, which often holds a gateway's credentials.
            self.client._custom_headers = {}
        else:
            self.name = "Anthropic"

    def knows_price(self, model: str) -> bool:
        return price(model, 0, 0) is not None

    def calls_tools(self, model: str) -> bool:
        return True

    def _answer(self, request: Request) -> Reply:
        """A schema that the service rejects, or fails to enforce, is described in the prompt."""
        form, spent = Format.of(request), Reply(text="", usd=0)
        schema: str | None = json.dumps(form.strict)
        is_known = self._unenforced & {(request.model, schema), (request.model, None)}
        if form.strict and not is_known:
            try:
                return self._tried(request, functools.partial(self._send, form))
            except _SchemaNotEnforced as failure:
                spent = failure.spent
            except anthropic.BadRequestError as error:
                if not re.search("schema|grammar|output_config|output format", str(error), re.I):
                    raise
                schema = schema if re.search("schema|grammar", str(error), re.I) else None
        reply = self._tried(request, functools.partial(self._send, Format(request)))
        if form.strict:
            self._unenforced.add((request.model, schema))
        return dataclasses.replace(
            reply,
            input_tokens=reply.input_tokens + spent.input_tokens,
            output_tokens=reply.output_tokens + spent.output_tokens,
            usd=reply.usd and reply.usd + (spent.usd or 0),
        )

    def _send(self, form: Format, timeout: Any) -> Reply:
        request, limit = form.request, MAX_TOKENS * form.request.room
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
        # A reply that takes minutes must be streamed, or the silent connection may be dropped.
        with self.client.messages.stream(
            model=request.model,
            max_tokens=limit,
            system=[{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            messages=_messages(request),
            tools=tools or anthropic.omit,
            # Each turn of a tool loop begins with all of the last one.
            cache_control={"type": "ephemeral"} if tools else anthropic.omit,
            output_config=output if form.strict else anthropic.omit,
            timeout=timeout,
        ) as stream:
            body = whole_body(stream.response)
            message = _gathered(stream, request) if body is None else Message.construct(**body)
        reply, stop = _reply(message, form, limit), message.stop_reason
        if stop == "schema_enforcement_failed" and form.strict:
            raise _SchemaNotEnforced(reply)
        if stop not in _FINISHED and not (reply.cut_at or reply.searching.is_paused):
            said = f"{self.name} gave no usable reply: it stopped with {stop or 'no reason'}."
            raise ProviderError(said, retriable=True)
        return reply


def _gathered(stream: Any, request: Request) -> Any:
    text = ""
    for piece in stream.text_stream:
        if request.on_text:
            request.on_text(text := text + piece)
    return stream.get_final_message()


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


def _reply(message: Any, form: Format, limit: int) -> Reply:
    request, stop, usage = form.request, message.stop_reason, message.usage
    limits = {
        "max_tokens": f"the limit of {limit:,} output tokens (max_tokens)",
        "model_context_window_exceeded": "the limit of the model's context window",
    }
    searching = _searching(message) if request.web_searches else Searching()
    reads, writes = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    input_tokens = usage.input_tokens + reads + writes
    usd = price(request.model, input_tokens, usage.output_tokens, reads, writes)
    return Reply(
        text=form.unwrap("".join(block.text for block in message.content if block.type == "text")),
        input_tokens=input_tokens,
        output_tokens=usage.output_tokens,
        usd=None if usd is None else usd + searching.searches * USD_PER_SEARCH,
        cut_at=limits.get(stop),
        refusal=_refusal(message.stop_details) if stop == "refusal" else None,
        tool_calls=tuple(
            ToolCall(block.id, block.name, json.dumps(block.input))
            for block in message.content
            if block.type == "tool_use"
        ),
        verbatim=tuple(map(_as_sent, message.content)),
        searching=searching,
    )


def _as_sent(block: Any) -> dict[str, Any]:
    """The SDK adds a field to a streamed text block, which the service would not take back."""
    return {k: v for k, v in block.to_dict(warnings=False).items() if k != "parsed_output"}


def _refusal(details: Any) -> str:
    explanation = getattr(details, "explanation", None) or "it gave no explanation"
    if not (category := getattr(details, "category", None)):
        return explanation
    advice = " Ask for a short justification of the answer, and not for the model's own reasoning."
    return f"{explanation} (category: {category}).{advice * (category == 'reasoning_extraction')}"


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
