"""What a model for search must do, and how its settings are read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

#: In quotes, because numpy is optional and slow to load.
Vectors: TypeAlias = "NDArray[np.float32]"


class Embedder(Protocol):
    """A model that turns texts into vectors."""

    #: Vectors are comparable where this is equal.
    identity: str
    batch_size: int

    def embed(self, texts: Sequence[str], are_queries: bool) -> Vectors: ...


class Reranker(Protocol):
    """A model that scores texts against a query."""

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        """From 0 to 1 for each text."""


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()
