"""Models that run in this process, through fastembed."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..errors import ProviderError
from ..notices import notice
from ..storage.redaction import redact_secrets
from ..threads import ProcessLock
from .models import Vectors
from .prefixes import Prefixes

T = TypeVar("T")

_WEIGHTS = "onnx/model.onnx"
_SECONDS_BEFORE_RETRY = 600

_loading = ProcessLock()
_loaded: dict[tuple[object, str], Any] = {}
_failed: dict[tuple[object, str], tuple[float, str]] = {}


class Embedder:
    """An embedding model in ONNX, which is downloaded on first use."""

    batch_size = 32

    def __init__(self, name: str) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        known = _listed(TextEmbedding, name)
        folder = _fetch(name, known)
        if not known:
            pooling = folder / "1_Pooling" / "config.json"
            first = pooling.exists() and _json(pooling).get("pooling_mode_cls_token")
            TextEmbedding.add_custom_model(
                name,
                pooling=PoolingType.CLS if first else PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=name),
                dim=_json(folder / "config.json")["hidden_size"],
            )
        self._model = TextEmbedding(name, str(folder), specific_model_path=str(folder))
        # On the hub, the folder is named for the revision.
        self._prefixes = Prefixes.of(name)
        self.identity = self._prefixes.identify(f"{name} {folder.name}")

    def embed(self, texts: Sequence[str], are_queries: bool) -> Vectors:
        import numpy as np

        embed = self._model.query_embed if are_queries else self._model.passage_embed
        return np.array([*embed(self._prefixes.added(texts, are_queries))], np.float32)


class Reranker:
    """A cross-encoder in ONNX, which is downloaded on first use."""

    def __init__(self, name: str) -> None:
        from fastembed.common.model_description import ModelSource
        from fastembed.rerank.cross_encoder import TextCrossEncoder

        known = _listed(TextCrossEncoder, name)
        folder = _fetch(name, known)
        if not known:
            TextCrossEncoder.add_custom_model(name, sources=ModelSource(hf=name))
        self._model = TextCrossEncoder(name, str(folder), specific_model_path=str(folder))

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        logits = self._model.rerank(query, texts, batch_size=8)
        return [(1 + math.tanh(logit / 2)) / 2 for logit in logits]


def load_once(load: Callable[[str], T], name: str) -> T:
    """A failure is remembered for a while, or every search offline would wait for the network."""
    key = load, name
    with _loading():
        if key not in _loaded and (key not in _failed or time.monotonic() > _failed[key][0]):
            try:
                _loaded[key] = load(name)
            except Exception as error:  # The hub, the tokenizer and ONNX share no base class.
                cause = redact_secrets(str(error)).strip().partition("\n")[0][:200].rstrip(".")
                message = f"The model {name} cannot be loaded ({cause})."
                _failed[key] = time.monotonic() + _SECONDS_BEFORE_RETRY, message
        if key not in _loaded:
            raise ProviderError(_failed[key][1])
        model: T = _loaded[key]
        return model


def _listed(kind: Any, name: str) -> dict[str, Any] | None:
    models = kind.list_supported_models()
    return next((each for each in models if each["model"].lower() == name.lower()), None)


def _fetch(name: str, known: dict[str, Any] | None) -> Path:
    weights = [known["model_file"], *known["additional_files"]] if known else [_WEIGHTS]
    if not (folder := Path(name).expanduser()).is_dir():
        folder = _download(known["sources"]["hf"] if known else name, weights)
    if not (folder / weights[0]).exists():
        raise FileNotFoundError(f"it has no {weights[0]}; name a model that was exported to ONNX")
    return folder


def _download(source: str, weights: list[str]) -> Path:
    """fastembed's own download would sleep for 12 seconds when offline."""
    from huggingface_hub import snapshot_download

    patterns = [*weights, "*config.json", "tokenizer.json", "special_tokens_map.json"]
    try:
        folder = Path(snapshot_download(source, allow_patterns=patterns, local_files_only=True))
        if all((folder / file).exists() for file in (*weights, "config.json", "tokenizer.json")):
            return folder
    except OSError:
        pass
    notice(
        f"downloading {source} for search, once (RECURGENT_EMBEDDINGS=off needs no model)", "info"
    )
    return Path(snapshot_download(source, allow_patterns=patterns))


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
