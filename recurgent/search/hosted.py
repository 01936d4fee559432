"""Models behind HTTP: Voyage, and whatever answers as OpenAI's embeddings endpoint does."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from ..errors import ProviderError
from ..storage.redaction import Redactor, redact_secrets
from .models import Vectors, setting

if TYPE_CHECKING:
    import httpx2


class _Service(NamedTuple):
    url: str
    key_variable: str
    model: str


SERVICES = {
    "voyage": _Service("https://api.voyageai.com/v1", "VOYAGE_API_KEY", "voyage-4"),
    "openai": _Service("https://api.openai.com/v1", "OPENAI_API_KEY", "text-embedding-3-small"),
    "cohere": _Service("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY", "embed-v4.0"),
}
_RERANKER = "rerank-2.5"
_TIMEOUT_SECONDS, _TRIES, _LONGEST_PAUSE = 30, 3, 5
# How notes name a value without the one colon that the masker looks for: `- [name] value`,
# `| name | value` and `name:: value`.
_LABEL = re.compile(
    r"^ *(?:[-*+] \[([\w -]+)\]|\| *(\w+(?:[ -]\w+)*) *\||([\w -]+)::) +", re.MULTILINE
)


class _Item(BaseModel):
    index: int
    embedding: list[FiniteFloat] = []
    relevance_score: FiniteFloat | None = None


class _Reply(BaseModel):
    data: list[_Item]


class Endpoint:
    def __init__(self, service: str, url: str = "") -> None:
        """A service's key goes to that service alone, never to a `url` given in its place."""
        usual, variable, _ = SERVICES[service]
        if url:
            self._key = setting("RECURGENT_EMBEDDINGS_KEY")
        elif key := setting(variable):
            self._key = key
        else:
            raise ProviderError(f"{variable} is not set.")
        self.url = (url or setting(f"{service.upper()}_BASE_URL") or usual).rstrip("/")

    def embeddings(self, path: str, body: dict[str, Any], count: int) -> list[list[float]]:
        vectors = [item.embedding for item in self.post(path, body, count)]
        if not vectors[0] or len(set(map(len, vectors))) != 1:
            raise self.failure("sent vectors that are empty or of different lengths")
        return vectors

    def post(self, path: str, body: dict[str, Any], count: int) -> list[_Item]:
        """One item for each of `count` inputs, in their order."""
        response = self._send(path, body)
        if not response.is_success:
            raise self.failure(f"answered {response.status_code}: {response.text}")
        try:
            items = _Reply.model_validate_json(response.content).data
        except ValidationError:
            raise self.failure("sent a reply of an unknown form") from None
        items.sort(key=lambda item: item.index)
        if [item.index for item in items] != [*range(count)]:
            raise self.failure(f"sent {len(items)} results for {count} inputs")
        return items

    def failure(self, what: str) -> ProviderError:
        host = self.url.rpartition("@")[2]
        return ProviderError(Redactor(self._key)(f"{host} {what}")[:400].rstrip(".") + ".")

    def _send(self, path: str, body: dict[str, Any]) -> httpx2.Response:
        """The first response that is not a sign of overload, or else the last."""
        import tenacity

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda r: r.status_code == 429 or r.is_server_error),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=lambda state: _pause(state.outcome.result()) if state.outcome else 0,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        return retrying(self._send_once, path, body)

    def _send_once(self, path: str, body: dict[str, Any]) -> httpx2.Response:
        import httpx2

        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            return _client().post(f"{self.url}/{path}", json=body, headers=headers)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise self.failure(f"cannot be reached ({type(error).__name__})") from None


def _pause(response: httpx2.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    return min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else 0.4


class Embedder:
    batch_size = 96  # Cohere's limit, and well within the others' limits on tokens.

    def __init__(self, service: str, model: str) -> None:
        self._service, self._model = service, model or SERVICES[service].model
        self._endpoint = Endpoint(service, setting("RECURGENT_EMBEDDINGS_URL"))
        self.identity = f"{self._endpoint.url} {self._model}"

    def embed(self, texts: Sequence[str], are_queries: bool) -> Vectors:
        import numpy as np

        body: dict[str, Any] = {"model": self._model, "input": [*map(_masked, texts)]}
        if self._service == "voyage":
            body["input_type"] = "query" if are_queries else "document"
        else:
            body["encoding_format"] = "float"
        return np.array(self._endpoint.embeddings("embeddings", body, len(texts)), np.float32)


class Reranker:
    def __init__(self, model: str) -> None:
        self._model, self._endpoint = model or _RERANKER, Endpoint("voyage")

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        query, *documents = map(_masked, [query, *texts])
        body = {"model": self._model, "query": query, "documents": documents}
        items = self._endpoint.post("rerank", body, len(texts))
        scores = [item.relevance_score for item in items if item.relevance_score is not None]
        if len(scores) != len(texts):
            raise self._endpoint.failure("sent results without scores")
        return scores


def shown_to(model: object, text: str) -> str:
    """Masks a text for a hosted model before it is cut, since half a secret is not recognised."""
    return _masked(text) if isinstance(model, Embedder | Reranker) else text


def _masked(text: str) -> str:
    return redact_secrets(_LABEL.sub(lambda label: f"{label[label.lastindex or 0]}: ", text))


@functools.cache
def _client() -> httpx2.Client:
    import httpx2

    return httpx2.Client(timeout=httpx2.Timeout(_TIMEOUT_SECONDS, connect=5))
