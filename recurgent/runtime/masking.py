"""Applies an agent's masker to what leaves a call: its requests to a model."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recurgent_providers import Request

    from .call import Call


def masked_request(call: Call, request: Request) -> Request:
    return dataclasses.replace(request, prompt=call.internals.redact(request.prompt))
