"""Models behind HTTP: Voyage, and whatever answers as OpenAI's embeddings endpoint does."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from recurgent_providers.base import retry_after

from .. import descriptors
from ..errors import ProviderError
from ..notices import notice
from ..storage.redaction import Redactor, redact_secrets
from .models import Vectors, setting
from .prefixes import Prefixes

if TYPE_CHECKING:
    import httpx2
    import tenacity


class _Service(NamedTuple):
    """A service's usual address, the variable that holds its key, and its default model."""

    url: str
    key_variable: str
    model: str


SERVICES = {
    "voyage": _Service("https://api.voyageai.com/v1", "VOYAGE_API_KEY", "voyage-4"),
    "openai": _Service("https://api.openai.com/v1", "OPENAI_API_KEY", "text-embedding-3-small"),
    "cohere": _Service("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY", "embed-v4.0"),
}
_RERANKER = "rerank-2.5"
_TIMEOUT_SECONDS, _TRIES = 30, 3
_FIRST_PAUSE, _QUIET_SECONDS, _PATIENCE_SECONDS = 0.4, 3, 150
_TOO_MANY = re.compile("tokens|batch", re.IGNORECASE)
#: By address, the number of inputs that a service took after it had refused more.
_batch_sizes: dict[tuple[str, str], int] = {}
# How notes name a value without the one colon that the masker looks for: `- [name] value`,
# `| name | value` and `name:: value`.
_LABEL = re.compile(
    r"^ *(?:[-*+] \[([\w -]+)\]|\| *(\w+(?:[ -]\w+)*) *\||([\w -]+)::) +", re.MULTILINE
)


class _Item(BaseModel):
    """An embedding or a score, for the input at `index`."""

    index: int
    embedding: list[FiniteFloat] = []
    relevance_score: FiniteFloat | None = None


class _Reply(BaseModel):
    """A service's reply to a request for embeddings or scores."""

    data: list[_Item]


class Endpoint:
    """A client of one service. It retries, and splits a batch that the service refuses."""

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

    def embeddings(self, path: str, body: dict[str, Any], batch: str) -> list[list[float]]:
        vectors = [item.embedding for item in self.post(path, body, batch)]
        if not vectors[0] or len(set(map(len, vectors))) != 1:
            raise self.failure("sent vectors that are empty or of different lengths")
        return vectors

    def post(self, path: str, body: dict[str, Any], batch: str) -> list[_Item]:
        """One item for each input in `body[batch]`, in their order."""
        inputs, items = body[batch], list[_Item]()
        while rest := inputs[len(items) :]:
            items += self._post_some(path, body, batch, rest)
        return items

    def _post_some(self, path: str, body: dict[str, Any], batch: str, rest: Any) -> list[_Item]:
        """The items of as many inputs as the service takes at once, which is then remembered."""
        import tenacity

        place = self.url, path
        size = first_size = min(len(rest), _batch_sizes.get(place, len(rest)))
        refusals = 0

        def asks_again(response: httpx2.Response) -> bool:
            nonlocal size, refusals
            refusals += 1
            status = response.status_code
            # A batch that has more tokens than a minute allows gets 429 however long one waits.
            is_too_large = status == 413 or (status == 400 and _TOO_MANY.search(response.text))
            if size > 1 and (is_too_large or (status == 429 and refusals > 1)):
                size, refusals = size // 2, 1
                return True
            return (status == 429 or response.is_server_error) and refusals < _TRIES

        response: httpx2.Response = tenacity.Retrying(
            retry=tenacity.retry_if_result(asks_again),
            wait=_pause,
            stop=tenacity.stop_before_delay(_PATIENCE_SECONDS),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(lambda: self._send(path, body | {batch: rest[:size]}))
        if not response.is_success:
            raise self.failure(f"answered {response.status_code}: {response.text}")
        if size < first_size:
            _batch_sizes[place] = size
        return self._items_in(response, size)

    def _items_in(self, response: httpx2.Response, count: int) -> list[_Item]:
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
        import httpx2

        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            client = _client(os.getpid(), descriptors.check())
            return client.post(f"{self.url}/{path}", json=body, headers=headers)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise self.failure(f"cannot be reached ({type(error).__name__})") from None


def _pause(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    response = state.outcome.result()
    if response.status_code in (400, 413):
        return 0
    if (seconds := retry_after(response.headers)) is None:
        seconds = _FIRST_PAUSE * 2 ** (state.attempt_number - 1)
    if _QUIET_SECONDS < seconds < _PATIENCE_SECONDS:
        notice(f"{response.url.host} is busy, so the search waits {seconds:.0f} seconds", "info")
    return seconds


class Embedder:
    """An embedding model behind HTTP. Secrets are masked before a text is sent."""

    batch_size = 96  # Cohere's limit, and well within the others' limits on tokens.

    def __init__(self, service: str, model: str) -> None:
        self._service, self._model = service, model or SERVICES[service].model
        self._endpoint = Endpoint(service, setting("RECURGENT_EMBEDDINGS_URL"))
        self._prefixes = Prefixes.of(self._model)
        self.identity = self._prefixes.identify(f"{self._endpoint.url} {self._model}")

    def embed(self, texts: Sequence[str], are_queries: bool) -> Vectors:
        import numpy as np

        inputs = self._prefixes.added([*map(_masked, texts)], are_queries)
        body: dict[str, Any] = {"model": self._model, "input": inputs}
        if self._service == "voyage":
            body["input_type"] = "query" if are_queries else "document"
        else:
            body["encoding_format"] = "float"
        return np.array(self._endpoint.embeddings("embeddings", body, "input"), np.float32)


class Reranker:
    """Voyage's reranker. Secrets are masked before a text is sent."""

    def __init__(self, model: str) -> None:
        self._model, self._endpoint = model or _RERANKER, Endpoint("voyage")

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        query, *documents = map(_masked, [query, *texts])
        body = {"model": self._model, "query": query, "documents": documents}
        items = self._endpoint.post("rerank", body, "documents")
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
def _client(_process: int, _era: int) -> httpx2.Client:
    """A forked child, and a daemon that has closed its descriptors, need new connections."""
    import httpx2

    return httpx2.Client(timeout=httpx2.Timeout(_TIMEOUT_SECONDS, connect=5))
