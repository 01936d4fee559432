"""The standard JSON encoder, set up once. `docs/adrs/plumbing.md` says why no library does this."""

from __future__ import annotations

import json.encoder
from collections.abc import Callable
from typing import Any


def encoder(ensure_ascii: bool) -> Callable[[Any], str]:
    """Like `json.dumps`, which spends much of a short message's time setting up its encoder."""
    quote = json.encoder.encode_basestring_ascii if ensure_ascii else json.encoder.encode_basestring
    make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
    chunks = make(None, json.JSONEncoder().default, quote, None, ":", ",", False, False, True)
    return lambda value: "".join(chunks(value, 0))
