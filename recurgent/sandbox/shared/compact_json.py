"""The standard JSON encoder, set up once. `docs/adrs/plumbing.md` says why no library does this."""

from __future__ import annotations

import binascii
import json.encoder
from collections.abc import Callable
from typing import Any


def as_base64(data: bytes) -> str:
    """How JSON holds the raw buffers of a wire tree. Anything else raises TypeError."""
    return binascii.b2a_base64(data, newline=False).decode()


def encoder(ensure_ascii: bool, default: Callable[[Any], Any] = as_base64) -> Callable[[Any], str]:
    """Like `json.dumps`, which spends much of a short message's time setting up its encoder."""
    quote = json.encoder.encode_basestring_ascii if ensure_ascii else json.encoder.encode_basestring
    make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
    chunks = make(None, default, quote, None, ":", ",", False, False, True)
    return lambda value: "".join(chunks(value, 0))
