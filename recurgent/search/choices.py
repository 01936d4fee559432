"""Which models a search may use. Nothing heavy is imported unless one is chosen."""

from __future__ import annotations

import functools
import importlib.util

from ..errors import ProviderError
from .models import Embedder, Reranker, setting

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_OFF = ("off", "none", "false", "no", "0")


def embeds() -> bool:
    """Whether embeddings are asked for: by name, or by installing the extra."""
    chosen = setting("RECURGENT_EMBEDDINGS")
    return chosen.lower() not in _OFF if chosen else _has_extra()


def reranks() -> bool:
    return setting("RECURGENT_RERANKER").lower() not in ("", *_OFF)


def embedder() -> Embedder:
    from . import hosted, local

    if not embeds() and setting("RECURGENT_EMBEDDINGS"):
        raise ProviderError("RECURGENT_EMBEDDINGS is off.")
    _require_extra()
    name = setting("RECURGENT_EMBEDDINGS") or DEFAULT_MODEL
    service, _, model = name.partition(":")
    if service in hosted.SERVICES:
        return hosted.Embedder(service, model)
    return local.load_once(local.Embedder, name)


def reranker() -> Reranker:
    from . import hosted, local

    name = setting("RECURGENT_RERANKER")
    service, _, model = name.partition(":")
    if service == "voyage":
        return hosted.Reranker(model)
    _require_extra()
    return local.load_once(local.Reranker, name)


@functools.cache
def _has_extra() -> bool:
    return importlib.util.find_spec("fastembed") is not None


def _require_extra() -> None:
    if not _has_extra():
        raise ProviderError("Models for search need `pip install '.[embeddings]'`.")
