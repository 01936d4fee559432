"""OpenTelemetry spans, where the host has configured a tracer. Otherwise nothing is imported."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recurgent_providers import Reply, Request

    from ..call import Call
    from ..observers import Observer


def is_on() -> bool:
    """Whether there is a tracer. Each call asks, since a host may set one up at any time."""
    api = sys.modules.get("opentelemetry.trace")
    if not hasattr(api, "get_tracer_provider"):
        return False
    assert api
    return type(api.get_tracer_provider()) not in (api.ProxyTracerProvider, api.NoOpTracerProvider)


def observer() -> Observer:
    """Makes the span of one call."""
    from . import spans

    return spans.CallSpan()


def tool_span(call: Call, name: str, arguments: Any) -> AbstractContextManager[list[Any]]:
    """Gives a list, in which the caller puts the tool's result."""
    if not is_on():
        return nullcontext([])
    from . import spans

    return spans.of_tool(call, name, arguments)


def request_span(call: Call, request: Request) -> AbstractContextManager[list[Reply]]:
    """Gives a list, in which the caller puts the model's replies."""
    if not is_on():
        return nullcontext([])
    from . import spans

    return spans.of_request(call, request)
