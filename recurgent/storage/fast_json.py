"""Compact JSON for hot paths."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any


def encoder(ensure_ascii: bool) -> Callable[[Any], str]:
    """Like `json.dumps`, which spends most of a short message's time setting up its encoder."""
    plain = json.JSONEncoder(ensure_ascii=ensure_ascii, check_circular=False, separators=(",", ":"))
    make = getattr(json.encoder, "c_make_encoder", None)
    if make is None:
        return plain.encode
    quote = json.encoder.encode_basestring_ascii if ensure_ascii else json.encoder.encode_basestring
    chunks = make(None, plain.default, quote, None, ":", ",", False, False, True)
    return lambda value: "".join(chunks(value, 0))
