"""Servers that speak OpenAI's Chat Completions, such as Ollama, vLLM and llama.cpp."""

from __future__ import annotations

import re
from typing import Any

import openai

from .base import CODE_SCHEMA, Provider, Reply, Request, explained
from .structured import Format, in_words

# Sent only after a reply was cut off: a server with a small window rejects a large limit.
MAX_TOKENS = 2048


class ChatCompletions(Provider):
    def __init__(self, api_key: str, base_url: str | None) -> None:
        self.client = openai.OpenAI(api_key=api_key, base_url=base_url)
        # The SDK takes these from the environment, where they are meant for OpenAI alone.
        self.client.organization = self.client.project = None
        self._plain_models: set[str] = set()

    def complete(self, request: Request) -> Reply:
        with explained(openai, f"The server at {self.client.base_url.netloc.decode()}", request):
            form = Format.of(request)
            if not form.strict or request.model in self._plain_models:
                return self._send(Format(request))
            try:
                return self._send(form)
            except openai.APIStatusError as error:
                if error.status_code not in (400, 422, 501):
                    raise
            reply = self._send(Format(request))
            self._plain_models.add(request.model)
            return reply

    def _send(self, form: Format) -> Reply:
        request = form.request
        options: dict[str, Any] = {}
        if form.strict:
            schema = {"name": "reply", "strict": True, "schema": form.strict}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.room > 1:
            options["max_tokens"] = MAX_TOKENS * request.room
        # Some servers accept a schema and ignore it, so it is said in words as well.
        system = request.system if request.schema == CODE_SCHEMA else in_words(request)
        completion = self.client.chat.completions.create(
            model=request.model,
            messages=[{"role": "system", "content": system}, *request.turns()],
            timeout=request.seconds,
            **options,
        )
        choice = completion.choices[0]
        text = re.sub(r"\A\s*<think>.*?</think>\s*", "", choice.message.content or "", flags=re.S)
        limit = f"{options['max_tokens']:,} " if "max_tokens" in options else ""
        cut_at = f"the limit of {limit}output tokens (max_tokens), or of the server's window"
        filtered = "its content filter stopped the reply"
        return Reply(
            text=form.unwrap(text),
            input_tokens=getattr(completion.usage, "prompt_tokens", 0) or 0,
            output_tokens=getattr(completion.usage, "completion_tokens", 0) or 0,
            cut_at=cut_at if choice.finish_reason == "length" else None,
            refusal=filtered
            if choice.finish_reason == "content_filter"
            else choice.message.refusal,
        )
