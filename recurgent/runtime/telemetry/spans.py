"""Calls, tools and model requests, in OpenTelemetry's conventions for generative AI."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace

from recurgent_providers import Reply, Request

from ...errors import RecurgentError
from ...signatures.previews import brief, cut
from ...storage.secret_names import of_result
from .. import masking
from ..call import Call
from ..observers import CallOutcome, Observer

#: The variable with which OpenTelemetry's own instrumentations are asked for content.
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_TEXT_LIMIT = 50_000
_tracer = trace.get_tracer("recurgent")


class CallSpan(Observer):
    """The span of one call. It is current meanwhile, so that a tool's own spans come under it."""

    def started(self, call: Call) -> None:
        label, method = call.internals.label, call.internals.redact(call.method or "")
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": label,
            "gen_ai.provider.name": call.internals.service,
            "recurgent.method": method,
            "recurgent.call_id": call.id,
        }
        self._span = _tracer.start_span(f"invoke_agent {label}", attributes=attributes)
        self._token = context.attach(trace.set_span_in_context(self._span))

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        span = self._span
        context.detach(self._token)
        span.set_attribute("recurgent.generation_attempt", call.attempt.number)
        if call.attempt.program:
            span.set_attribute("recurgent.program_id", call.attempt.program.id)
        if call.batch_size:
            span.set_attribute("recurgent.batch_size", call.batch_size)
        if _shows_values():
            for name in ("args", "kwargs", "result"):
                span.set_attribute(f"recurgent.{name}", _json(outcome.summary[name]))
        if outcome.failure:
            _fail(span, call, outcome.failure)
        span.end()


@contextmanager
def of_tool(call: Call, name: str, arguments: Any) -> Iterator[list[Any]]:
    results, name = list[Any](), call.internals.redact(name)
    with _span(call, "execute_tool", name, {"gen_ai.tool.name": name}) as span:
        if _shows_values():
            shown = brief(arguments, masking.masker(call))
            span.set_attribute("gen_ai.tool.call.arguments", _json(shown))
        yield results
        if results and _shows_values():
            shown = brief(results[0], call.internals.redact, of_result(name))
            span.set_attribute("gen_ai.tool.call.result", _json(shown))


@contextmanager
def of_request(call: Call, request: Request) -> Iterator[list[Reply]]:
    """The span of a request to a model, which has been masked already."""
    replies, redact = list[Reply](), call.internals.redact
    about = {"gen_ai.provider.name": call.internals.service, "gen_ai.request.model": request.model}
    with _span(call, "chat", request.model, about, trace.SpanKind.CLIENT) as span:
        if _shows_values():
            turns = [_message(turn["role"], turn["content"]) for turn in request.turns()]
            for exchange in request.exchanges:
                turns.append(_message("assistant", redact(exchange.reply.text)))
                turns += [_message("tool", result.text) for result in exchange.results]
            span.set_attribute("gen_ai.system_instructions", _json(_parts(request.system)))
            span.set_attribute("gen_ai.input.messages", _json(turns))
        yield replies
        reasons = [*map(_finish_reason, replies)]
        span.set_attribute("gen_ai.response.finish_reasons", reasons)
        if read := replies[0].input_tokens:  # A custom provider reports none.
            span.set_attribute("gen_ai.usage.input_tokens", read)
            span.set_attribute("gen_ai.usage.output_tokens", sum(r.output_tokens for r in replies))
        if _shows_values():
            said = [
                _message("assistant", redact(reply.text)) | {"finish_reason": reason}
                for reply, reason in zip(replies, reasons, strict=True)
            ]
            span.set_attribute("gen_ai.output.messages", _json(said))


@contextmanager
def _span(
    call: Call,
    operation: str,
    subject: str,
    attributes: dict[str, str],
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
) -> Iterator[trace.Span]:
    # By default OpenTelemetry records an exception's message, which may quote any value.
    with _tracer.start_as_current_span(
        f"{operation} {subject}",
        kind=kind,
        attributes={"gen_ai.operation.name": operation, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except BaseException as error:
            _fail(span, call, error)
            raise


def _fail(span: trace.Span, call: Call, error: BaseException) -> None:
    kind = error.error_type if isinstance(error, RecurgentError) else type(error).__name__
    span.set_attribute("error.type", kind)
    said = cut(call.internals.redact(str(error)), 2000) if _shows_values() else None
    span.set_status(trace.StatusCode.ERROR, said)


def _shows_values() -> bool:
    return os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")


def _finish_reason(reply: Reply) -> str:
    if reply.refusal or reply.cut_at:
        return "content_filter" if reply.refusal else "length"
    return "tool_call" if reply.tool_calls else "stop"


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": _parts(text)}


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": cut(text, _TEXT_LIMIT)}]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
