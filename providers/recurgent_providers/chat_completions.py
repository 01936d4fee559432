"""Servers that speak OpenAI's Chat Completions, such as Ollama, vLLM and llama.cpp."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Any

import openai

from . import text_calls, thinking
from .base import ProviderError, Reply, Request, ToolCall, ToolsRefused
from .hosted import Hosted, whole_body
from .structured import Format

# Sent only after a reply was cut off: a server with a small window rejects a large limit.
MAX_TOKENS = 2048

#: What a server may not take, each with the words by which its error is recognised.
_FEATURES = {
    "max_tokens": r"max_completion_tokens",
    "system": r"(system|developer)\W+(role|message|prompt|instruction)s?\b.{0,30}\b(not|unsupp)"
    r"|(not support|unsupported|invalid role|unknown role).{0,40}\b(system|developer)\b"
    r"|roles must alternate|only (supports )?user and assistant",
    "temperature": r"temperature",
    "response_format": r"response_format|json_schema",
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream",
    "tools": r"tool",
}
#: These go together when a server rejects a request and names nothing.
_OPTIONAL = {"temperature", "response_format", "stream_options"}
# A whole reply may give no reason. Anything else, such as `error` or `abort`, is no finish.
_FINISHED = (
    None,
    "stop",
    "tool_calls",
    "function_call",
    "eos",
    "eos_token",
    "stop_sequence",
    "end_turn",
)
_CUT = ("length", "model_length", "max_tokens")
# Each of these pieces of text takes a token at least.
_PIECE = re.compile(r"[^\W_]{1,12}")
# Fewer tokens than any window holds mean that the server leaves cached ones out of its count.
_LEAST_WINDOW = 1000


@dataclass
class _Known:
    """What has been learned about one model of the server."""

    lacks: set[str] = field(default_factory=set)
    #: The longest reply that was cut off although no limit had been sent.
    own_limit: int = 0
    #: Whether its replies begin with thinking that only a closing tag marks.
    thinks_unmarked: bool = False


class ChatCompletions(Hosted):
    """The provider for a `base_url`. It learns from a server's errors what that server lacks."""

    def __init__(self, api_key: str, base_url: str | None) -> None:
        super().__init__(openai, openai.OpenAI, api_key, base_url)
        # The SDK takes these from the environment, where they are meant for OpenAI alone.
        self.client.organization = self.client.project = self.client.admin_api_key = None
        self.client._custom_headers = {}
        self._models: dict[str, _Known] = {}

    def knows_price(self, model: str) -> bool:
        return False  # The server may be the user's own, or one that charges what it likes.

    def calls_tools(self, model: str) -> bool:
        return "tools" not in self._known(model).lacks

    def _known(self, model: str) -> _Known:
        return self._models.setdefault(model, _Known())

    def _answer(self, request: Request) -> Reply:
        """What is left out is remembered only once that has brought a reply."""
        known = self._known(request.model)
        lacks = set(known.lacks)
        while True:
            form = Format(request) if "response_format" in lacks else Format.of(request)
            options = self._options(form, lacks)
            try:
                reply = self._tried(request, functools.partial(self._send, form, options))
            except openai.APIStatusError as error:
                if not (blamed := _blamed(error, {"system", *options} - lacks)):
                    self._raise_if_no_room(request, error)
                    raise
                if "tools" in blamed and not request.exchanges:
                    known.lacks.add("tools")
                    raise ToolsRefused(f"{self.name} takes no tools for {request.model}.") from None
                lacks |= blamed
            else:
                known.lacks |= lacks - {"tools"}
                return reply

    def _raise_if_no_room(self, request: Request, error: openai.APIStatusError) -> None:
        if request.room > 1 and error.status_code == 400:
            raise ProviderError(
                f"The reply of {request.model} was cut off, and the server refuses a limit of "
                f"{self._limit(request):,} output tokens (max_tokens). Give the model a larger "
                f"window, or ask for less. {self.quoted(error)}"
            ) from None

    def _limit(self, request: Request) -> int:
        return max(MAX_TOKENS, self._known(request.model).own_limit) * request.room

    def _options(self, form: Format, lacks: set[str]) -> dict[str, Any]:
        request = form.request
        options: dict[str, Any] = {"messages": _messages(form, "system" not in lacks)}
        if form.strict:
            schema = {"name": "reply", "strict": True, "schema": form.strict}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.room > 1:
            name = "max_completion_tokens" if "max_tokens" in lacks else "max_tokens"
            options[name] = self._limit(request)
        if request.temperature is not None and "temperature" not in lacks:
            options["temperature"] = request.temperature
        if request.on_text and "stream" not in lacks:
            options["stream"] = True
            if "stream_options" not in lacks:
                options["stream_options"] = {"include_usage": True}
        if request.tools:
            specs = (
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            )
            options["tools"] = [{"type": "function", "function": spec} for spec in specs]
        return options

    def _send(self, form: Format, options: dict[str, Any], timeout: Any) -> Reply:
        request = form.request
        sent = self.client.chat.completions.create(model=request.model, timeout=timeout, **options)
        if "stream" in options:
            with sent:
                body = whole_body(sent.response) or self._gathered(sent, request)
        else:
            body = sent.to_dict(warnings=False)
        if problem := body.get("error") or body["choices"][0].get("error"):
            raise ProviderError(f"{self.name} failed: {self.quoted(problem)}", retriable=True)
        reply = self._reply(body["choices"][0], body.get("usage") or {}, form)
        self._require_whole_prompt(options["messages"], reply.input_tokens)
        return reply

    def _gathered(self, chunks: Any, request: Request) -> dict[str, Any]:
        """A stream of text, as the body that a whole reply would have had."""
        assert request.on_text
        known, text, refusal = self._known(request.model), "", ""
        finish, usage = "no reason, in the middle of its stream", None
        for chunk in (each.to_dict(warnings=False) for each in chunks):
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or ():
                delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
                text += _text_of(delta)
                refusal += delta.get("refusal") or ""
                if thinking.lone_tag(text):
                    known.thinks_unmarked = True
                if thinking.CLOSING in text or not known.thinks_unmarked:
                    request.on_text(text)
        choice = {"message": {"content": text, "refusal": refusal}, "finish_reason": finish}
        return {"choices": [choice], "usage": usage}

    def _reply(self, choice: dict[str, Any], usage: dict[str, Any], form: Format) -> Reply:
        request, message, finish = form.request, choice["message"], choice.get("finish_reason")
        finish = finish.lower() if finish else None
        if finish not in (*_FINISHED, *_CUT, "content_filter"):
            said = f"{self.name} gave no usable reply: it stopped with {self.quoted(finish)}."
            raise ProviderError(said, retriable=True)
        known, output_tokens = self._known(request.model), int(usage.get("completion_tokens") or 0)
        if finish in _CUT and request.room == 1:
            known.own_limit = max(known.own_limit, output_tokens)
        known.thinks_unmarked |= bool(thinking.lone_tag(written := _text_of(message)))
        text, calls = form.unwrap(written), tuple(map(_tool_call, message.get("tool_calls") or ()))
        if request.tools and not calls:
            calls = text_calls.calls_in(text, [tool.name for tool in request.tools])
            if calls:
                text, message = "", _as_message(calls)
        limit = f"{self._limit(request):,} " if request.room > 1 else ""
        cut_at = f"the limit of {limit}output tokens (max_tokens), or of the server's window"
        filtered = finish == "content_filter" and "its content filter stopped the reply"
        return Reply(
            text=text,
            input_tokens=int(usage.get("prompt_tokens") or 0),
            output_tokens=output_tokens,
            cut_at=cut_at if finish in _CUT else None,
            refusal=filtered or message.get("refusal") or None,
            tool_calls=calls,
            verbatim=(message,),
        )

    def _require_whole_prompt(self, messages: list[Any], tokens: int) -> None:
        """Ollama drops what does not fit its window, and only its count of tokens shows that."""
        if tokens < _LEAST_WINDOW:
            return
        text = " ".join(word for each in messages for word in _text_of(each).split())
        least = 0.9 * len(_PIECE.findall(text))
        # Windows are powers of two, so a count that is one needs less other evidence.
        if any((tokens + slack).bit_count() == 1 for slack in range(-2, 2)):
            least = max(least, len(text) / 5.5)
        if tokens < least:
            raise ProviderError(
                f"{self.name} read only {tokens:,} tokens of a prompt that has at least "
                f"{least:,.0f}, so its reply was not used. Widen the model's context window: for "
                "Ollama, start it with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in a "
                "Modelfile. Or ask about one part at a time."
            )


def _blamed(error: openai.APIStatusError, used: set[str]) -> set[str]:
    """Which of the features that a request used the server may have rejected it for."""
    if error.status_code not in (400, 422, 500, 501):
        return set()
    said = str(error).lower()
    # The first alone is taken, since an error may go on to quote the request.
    found = {name: re.search(words, said) for name, words in _FEATURES.items() if name in used}
    if named := [(match.start(), name) for name, match in found.items() if match]:
        return {min(named, key=lambda pair: pair[0])[1]}
    return set() if error.status_code == 500 else used & _OPTIONAL


def _text_of(message: dict[str, Any]) -> str:
    """The content may be a list of parts, of which some are thinking."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _tool_call(call: dict[str, Any]) -> ToolCall:
    arguments = text_calls.as_text(call["function"].get("arguments") or "{}")
    return ToolCall(call.get("id") or "", call["function"]["name"], arguments)


def _as_message(calls: tuple[ToolCall, ...]) -> dict[str, Any]:
    """A server rejects the result of a call that the conversation does not show."""
    shown = [
        {"id": it.id, "type": "function", "function": {"name": it.name, "arguments": it.arguments}}
        for it in calls
    ]
    return {"role": "assistant", "content": "", "tool_calls": shown}


def _messages(form: Format, has_system_role: bool) -> list[Any]:
    messages, system = form.request.turns(), form.system(enforced=False)
    if has_system_role:
        messages.insert(0, {"role": "system", "content": system})
    else:
        messages[0]["content"] = f"{system}\n\n{messages[0]['content']}"
    for exchange in form.request.exchanges:
        messages += exchange.reply.verbatim
        messages += [
            {"role": "tool", "tool_call_id": result.call.id, "content": result.text}
            for result in exchange.results
        ]
    return messages
