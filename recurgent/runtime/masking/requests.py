"""Masks a request to a model."""

from __future__ import annotations

import dataclasses
import re
from typing import TYPE_CHECKING, Any

from ...storage.redaction import Redactor
from . import masker

if TYPE_CHECKING:
    from recurgent_providers import Request

    from ..call import Call


def masked_request(call: Call, request: Request) -> Request:
    """The request as it may be sent. Every request to a model passes through here."""
    redact, last = masker(call), call.last_request
    if last and len(request.exchanges) == len(last.exchanges) + 1:
        # Services reject a conversation whose earlier part changed, and that part has been sent.
        kept = {name: getattr(last, name) for name in ("system", "prompt", "examples", "tools")}
        request, sent = dataclasses.replace(request, **kept), last.exchanges
    else:
        tools = [
            dataclasses.replace(
                tool,
                description=redact(tool.description),
                schema=_masked_schema(tool.schema, redact),
            )
            for tool in request.tools
        ]
        request, sent = dataclasses.replace(masked_texts(call, request), tools=tuple(tools)), ()
    exchanges = [
        dataclasses.replace(
            exchange,
            results=tuple(dataclasses.replace(r, text=redact(r.text)) for r in exchange.results),
        )
        for exchange in request.exchanges[len(sent) :]
    ]
    schema = _masked_schema(request.schema, redact)
    return dataclasses.replace(request, exchanges=(*sent, *exchanges), schema=schema)


def masked_texts(call: Call, request: Request) -> Request:
    redact = call.internals.redact
    # Programs are masked as code, or the model would copy the masks.
    programs = sorted(filter(None, call.shown_code), key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, programs)) or '(?!)'})", request.prompt)
    prompt = "".join(redact.code(p) if at % 2 else redact(p) for at, p in enumerate(parts))
    return dataclasses.replace(
        request,
        system=redact(request.system),
        # A failed reply may have held half of a character, with which no request could be sent.
        prompt=prompt.encode(errors="backslashreplace").decode(),
        examples=tuple((redact(asked), redact(reply)) for asked, reply in request.examples),
        prefill=redact(request.prefill),
    )


def _masked_schema(schema: Any, redact: Redactor, name: str = "") -> Any:
    """Only what a schema says about values is masked, so that it still describes the same ones."""
    if isinstance(schema, list):
        return [_masked_schema(part, redact, name) for part in schema]
    if not isinstance(schema, dict):
        return schema
    masked = {}
    for word, part in schema.items():
        if word == "properties" and isinstance(part, dict):
            masked[word] = {key: _masked_schema(each, redact, key) for key, each in part.items()}
        elif word in ("description", "default", "examples"):
            masked[word] = redact.tree(part, "" if word == "description" else name)
        else:
            masked[word] = _masked_schema(part, redact, name)
    return masked
