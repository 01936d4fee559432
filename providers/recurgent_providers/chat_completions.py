"""Servers that speak OpenAI's Chat Completions, such as Ollama, vLLM and llama.cpp."""

from __future__ import annotations

import json
import re
from typing import Any

import openai

from .base import Provider, ProviderError, Reply, Request, ToolCall, ToolsRefused, explained, quoted
from .structured import Format

# Sent only after a reply was cut off: a server with a small window rejects a large limit.
MAX_TOKENS = 2048


class ChatCompletions(Provider):
    def __init__(self, api_key: str, base_url: str | None) -> None:
        self.client = openai.OpenAI(api_key=api_key, base_url=base_url)
        # The SDK takes these from the environment, where they are meant for OpenAI alone.
        self.client.organization = self.client.project = self.client.admin_api_key = None
        self.client._custom_headers = {}
        self._key, self._name = api_key, f"The server at {self.client.base_url.netloc.decode()}"
        self._plain_models: set[str] = set()
        self._toolless_models: set[str] = set()
        #: By model, the longest reply that was cut off although no limit had been sent.
        self._own_limits: dict[str, int] = {}

    def knows_price(self, model: str) -> bool:
        return False  # The server may be the user's own, or one that charges what it likes.

    def calls_tools(self, model: str) -> bool:
        return model not in self._toolless_models

    def complete(self, request: Request) -> Reply:
        with explained(openai, self._name, request, self._key):
            try:
                return self._negotiate(request)
            except openai.BadRequestError as error:
                if request.room == 1:
                    raise
                raise ProviderError(
                    f"The reply of {request.model} was cut off, and the server refuses a limit of "
                    f"{self._limit(request):,} output tokens (max_tokens). Give the model a larger "
                    f"window, or ask for less. {quoted(error, self._key)}"
                ) from None

    def _negotiate(self, request: Request) -> Reply:
        if request.tools:
            return self._offer_tools(request)
        form = Format.of(request)
        if not form.strict or request.model in self._plain_models:
            return self._send(Format(request))
        try:
            return self._send(form)
        except openai.APIStatusError as error:
            blames_format = error.status_code == 500 and "response_format" in str(error)
            if error.status_code not in (400, 422, 501) and not blames_format:
                raise
        reply = self._send(Format(request))
        self._plain_models.add(request.model)
        return reply

    def _offer_tools(self, request: Request) -> Reply:
        try:
            return self._send(Format(request))
        except openai.APIStatusError as error:
            blames_tools = (
                error.status_code in (400, 422, 500, 501) and "tool" in str(error).lower()
            )
            if request.exchanges or not blames_tools:
                raise
        self._toolless_models.add(request.model)
        raise ToolsRefused(f"{self._name} takes no tools for {request.model}.")

    def _limit(self, request: Request) -> int:
        return max(MAX_TOKENS, self._own_limits.get(request.model, 0)) * request.room

    def _send(self, form: Format) -> Reply:
        request = form.request
        options: dict[str, Any] = {}
        if form.strict:
            schema = {"name": "reply", "strict": True, "schema": form.strict}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.room > 1:
            options["max_tokens"] = self._limit(request)
        if request.temperature is not None:
            options["temperature"] = request.temperature
        if request.tools:
            options["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": t.name,
                        "description": t.description,
                        "parameters": t.schema,
                    },
                }
                for t in request.tools
            ]
        system = form.system(enforced=False)
        completion = self.client.chat.completions.create(
            model=request.model,
            messages=[{"role": "system", "content": system}, *_messages(request)],
            timeout=request.seconds,
            **options,
        )
        if problem := getattr(completion, "error", None):
            raise ProviderError(f"{self._name} failed: {quoted(problem, self._key)}", True)
        choice = completion.choices[0]
        output_tokens = int(getattr(completion.usage, "completion_tokens", 0) or 0)
        if choice.finish_reason == "length" and request.room == 1:
            known = self._own_limits.get(request.model, 0)
            self._own_limits[request.model] = max(known, output_tokens)
        text = re.sub(r"\A\s*<think>.*?</think>\s*", "", choice.message.content or "", flags=re.S)
        limit = f"{options['max_tokens']:,} " if "max_tokens" in options else ""
        cut_at = f"the limit of {limit}output tokens (max_tokens), or of the server's window"
        filtered = "its content filter stopped the reply"
        return Reply(
            text=form.unwrap(text),
            input_tokens=int(getattr(completion.usage, "prompt_tokens", 0) or 0),
            output_tokens=output_tokens,
            cut_at=cut_at if choice.finish_reason == "length" else None,
            refusal=filtered
            if choice.finish_reason == "content_filter"
            else choice.message.refusal,
            tool_calls=tuple(map(_tool_call, choice.message.tool_calls or ())),
            verbatim=(choice.message.to_dict(warnings=False),),
        )


def _tool_call(call: Any) -> ToolCall:
    arguments = call.function.arguments or "{}"
    # Some servers send the object itself, where the protocol has its text.
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(call.id or "", call.function.name, text)


def _messages(request: Request) -> list[Any]:
    messages = request.turns()
    for exchange in request.exchanges:
        messages += exchange.reply.verbatim
        messages += [
            {"role": "tool", "tool_call_id": result.call.id, "content": result.text}
            for result in exchange.results
        ]
    return messages
